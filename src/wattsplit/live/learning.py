"""Keeping a site's profile up to date, from its last weeks."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from pydantic import JsonValue, ValidationError

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.live.estimating import Estimator, Learnt
from wattsplit.live.timeline import MainsRows, MainsStretch
from wattsplit.readings import DAY, MAINS, Grid, Readings, resample
from wattsplit.readings.checks.plausibility import check_meter
from wattsplit.readings.steps import round_step
from wattsplit.splitting import Site, SiteProfile
from wattsplit.splitting.part import offered
from wattsplit.splitting.pipeline import MIN_SECONDS, check_site, find_profile, known_names

log = logging.getLogger(__name__)

_DAYS = 28
_MAX_ROWS = 500_000  # fewer days at a step under 5 s


class Learner:
    """Learns from a file's `earlier` readings and the stream's, unless the profile is `fixed`."""

    def __init__(
        self,
        estimator: Estimator,
        step: int,
        earlier: Readings | None,
        fixed: SiteProfile | None,
        has: Iterable[str],
        has_not: Iterable[str],
        site: Site | None,
    ) -> None:
        self._estimator, self._model, self._fixed = estimator, estimator.model, fixed
        self._has, self._has_not = known_names(self._model, has, has_not)
        self._site = check_site(site)
        self.seconds = min(_DAYS * DAY, _MAX_ROWS * step)
        self._step, self._file = step, earlier and earlier.name
        self._noted: set[str] = set()
        pieces = (
            [(s.grid, earlier.column(MAINS)[s.rows]) for s in earlier.stretches] if earlier else []
        )
        self.earlier = self._recent(pieces)
        parts = offered(self._model, fixed).values()
        self.signs = {part.name: part.sign for part in parts if part.name not in self._has_not}

    def restore(
        self, saved: JsonValue, earlier: Sequence[MainsStretch], history: MainsRows, pace: float
    ) -> None:
        """Take up a saved profile, or learn again if the model or the user's word has changed.

        The saved `earlier` readings serve until a file gives others.
        """
        self.earlier = self.earlier or self._recent(earlier)
        basis, learnt = self._basis(), None
        with suppress(ValidationError):
            learnt = Learnt.model_validate(saved)
        if learnt is None or learnt.basis != basis:
            learnt = self._start().model_copy(update={"basis": basis})
        self.learnt: Learnt = learnt
        if not self.learnt.due:
            self.refresh(history, pace)

    def refresh(self, history: MainsRows, pace: float) -> None:
        """Learn again if that is due: every two hours in the first week, and then daily."""
        if self._fixed or history.end < self.learnt.due:
            return
        history = history.since(history.end - self.seconds)
        observed = np.count_nonzero(history.rows[1]) * history.step
        if observed < max(MIN_SECONDS, 4 * history.step):
            return
        step = max(history.step, round_step(max(pace, 1)))
        seen = self._model.card.appliances_at
        if seen(step) == seen(history.step) and not self._model.looks_again:
            step = history.step  # a second look needs the edges as the meter gave them
        grid = history.grid.at_step(step)
        recent = grid, resample(history.rows[0], history.grid, grid)
        pieces, learnt = [*_before(self.earlier, grid.start), recent], self.learnt
        try:
            learnt = self._learn(_latest(pieces, self.seconds))
        except WattsplitError as error:
            log.warning("Cannot learn about the site: %s", error)
        due = history.end + (DAY if observed >= 7 * DAY else MIN_SECONDS)
        changes = {"step": max(step, learnt.step), "basis": self.learnt.basis, "due": due}
        self.learnt = learnt.model_copy(update=changes)

    def _recent(self, pieces: Sequence[MainsStretch]) -> list[MainsStretch]:
        """Return as much as is learnt from, in rows no shorter than the stream's."""
        grids = [grid.at_step(max(self._step, grid.step)) for grid, _ in pieces]
        rows = [(to, resample(w, grid, to)) for (grid, w), to in zip(pieces, grids, strict=True)]
        return _latest(rows, self.seconds)

    def _start(self) -> Learnt:
        if self.earlier and not self._fixed:
            try:
                return self._learn(self.earlier, self._file or "")
            except WattsplitError:
                if self._file:  # else they were saved for another model
                    raise
        return Learnt(profile=self._fixed or self._first_guess(), step=self._step)

    def _learn(self, pieces: Sequence[MainsStretch], name: str = "") -> Learnt:
        readings = self._estimator.readings(pieces, name or "the meter")
        profile = find_profile(readings, self._model, self._has, self._has_not, self._site)
        if not profile.home:
            log.info(
                "This looks like no home, so no appliance is sought. Check that the readings "
                "are read in the right unit, or set %s.",
                wording.option("site", "home"),
            )
        # For less than a day, a main meter may well only export.
        for finding in check_meter(readings).findings if readings.span_seconds >= DAY else ():
            if finding.name not in self._noted:
                self._noted.add(finding.name)
                log.warning("Note: %s", finding.message)
        return Learnt(profile=profile, step=min(grid.step for grid, _ in pieces))

    def _first_guess(self) -> SiteProfile:
        """A site's own model is taken at its word. One for any home shows only what is owned."""
        card = self._model.card
        ready = {name for n in card.networks if n.min_seconds <= MIN_SECONDS for name in n.names}
        unsure = [name for name in card.appliances if name not in ready.intersection(self._has)]
        return SiteProfile(
            absent=tuple(self._has_not), ruled_out=tuple(unsure) if card.for_homes else ()
        )

    def _basis(self) -> str:
        settings = (
            self._model.digest,
            self._has,
            self._has_not,
            self._site,
            self._fixed,
            self.seconds,
        )
        digest = hashlib.sha256(repr((settings, *SiteProfile.model_fields)).encode())
        for _, mains in self.earlier:
            digest.update(mains.tobytes())
        return digest.hexdigest()


def _before(pieces: Sequence[MainsStretch], time: int) -> list[MainsStretch]:
    cut = [(grid, mains[: max(0, (time - grid.start) // grid.step)]) for grid, mains in pieces]
    return [(grid._replace(size=len(mains)), mains) for grid, mains in cut if len(mains)]


def _latest(pieces: Sequence[MainsStretch], seconds: int) -> list[MainsStretch]:
    """Return the last rows, which together last that long."""
    kept: list[MainsStretch] = []
    for grid, mains in reversed(pieces):
        if size := min(grid.size, seconds // grid.step):
            rest = Grid(grid.end - size * grid.step, grid.step, size)
            kept.insert(0, (rest, mains[-size:].astype(np.float32)))
            seconds -= size * grid.step
    return kept
