"""Splitting a few rows, with only as much of the history as bears on them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.live.timeline import MainsRows, MainsStretch
from wattsplit.model import Model, Network, OnnxNetwork
from wattsplit.model.answering import averaged
from wattsplit.model.card import FROM_MARKS, Record, Step
from wattsplit.model.inputs import CALENDAR
from wattsplit.model.network import Estimate
from wattsplit.readings import DAY, MAINS, OTHER, Grid, Readings, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import LONGEST_GAP_ROWS
from wattsplit.readings.types import stretches_on
from wattsplit.second_look.look import reach
from wattsplit.splitting import SiteProfile
from wattsplit.splitting.balance import MIXED_SECONDS, balance
from wattsplit.splitting.looking import with_look
from wattsplit.splitting.part import Part, offered, sought

FAST_STEP = 60  # seconds; a slower network reads means, which one reading hardly moves
_CHUNK_STEPS = 4096
_COLUMNS = pd.Index([MAINS])
_RUNS_A_STEP = 5  # of a slow network, for provisional figures


class Learnt(Record):
    """A site's profile, and the step at which its meter can be split."""

    profile: SiteProfile
    step: Step
    basis: str = ""  # a hash of what they were learnt with
    due: int = 0  # the Unix time at which they are learnt again


class Estimator:
    """Runs a model's networks and balances them, as `split` does.

    With `forecast`, a slow network is shown the last day again as the days to come. Shown the last
    reading instead, as at the end of a file, it misses much of the sun and of a heat pump. A lesson
    from marks disowns a run that never ends, so it is shown the last hours in reverse.
    """

    def __init__(self, model: Model, zone: tzinfo | None, forecast: bool) -> None:
        self.model = replace(model, networks=tuple(map(_in_small_chunks, model.networks)))
        self._zone, self._forecast = zone or UTC, forecast
        cards = [network.card for network in model.networks]
        if zone is None and any(set(c.inputs) & set(CALENDAR) and not c.zone for c in cards):
            raise WattsplitError(
                f"the model reads the local clock, and knows no time zone. {wording.add_zone()}."
            )
        self._longest = max(card.step for card in cards)
        # The furthest [s] that a reading bears on a row: balancing mixes a network's whole step.
        # The second look reaches less far than the hourly network does.
        self.reach = max(card.context * card.step for card in cards) + 2 * self._longest
        self.reach += 2 * MIXED_SECONDS if model.surveyor else 0
        self._offered: tuple[SiteProfile | None, Iterable[Part]] = None, ()
        self._recent: dict[int, tuple[int, Estimate]] = {}

    def found(self, site: Learnt) -> list[Part]:
        if self._offered[0] is not site.profile:
            self._offered = site.profile, offered(self.model, site.profile).values()
        parts, has = sought(self._offered[1], site.profile, site.step), site.profile.has
        return [p for p in parts if p.loads or p.source == "floor" or any(map(has, p.holds))]

    def split(
        self, window: MainsRows, rows: Grid, site: Learnt, provisional: bool = False
    ) -> dict[str, Floats]:
        """Return the watts of the mains, each part that was found and `other`, in some `rows`."""
        mixed = MIXED_SECONDS if site.profile.rounded else self._longest
        around = window.since(rows.start // mixed * mixed)
        size = min(around.grid.size, rows.size + 2 * -(-mixed // rows.step))
        grid, mains = around.grid._replace(size=size), around.rows[0, :size].astype(np.float64)
        found = self.found(site)
        names = [part.name for part in found]
        look, wanted = site.profile.look, {name for part in found for name in part.holds}
        seen = _around(window, grid, look.step) if look else around
        estimates = averaged(
            self._estimate(network, window, grid, seen.grid.start, site, provisional)
            for network in self.model.networks
            if site.step <= network.card.max_step
            and {*network.card.names} - {*site.profile.ruled_out}
            and (look or wanted & {*network.card.names})
        )
        said = with_look(seen.rows[0], seen.grid, site.step, estimates, site.profile, self.model)
        parts = [mains, *balance(mains, grid, said, site.profile, found)]
        first = (rows.start - grid.start) // rows.step
        columns = (part[first : first + rows.size] for part in parts)
        return dict(zip([MAINS, *names, OTHER], columns, strict=True))

    def readings(self, pieces: Sequence[MainsStretch], name: str = "the meter") -> Readings:
        """Return stretches of mains as Readings."""
        grids, mains = zip(*pieces, strict=True)
        table = pd.DataFrame(np.concatenate(mains), self.index(*grids), _COLUMNS, copy=False)
        return Readings(table, stretches_on(grids), name)

    def index(self, *grids: Grid) -> pd.DatetimeIndex:
        starts = np.concatenate([grid.starts for grid in grids]).view("datetime64[s]")
        return pd.DatetimeIndex(starts, tz=UTC, name="time").tz_convert(self._zone)

    def _estimate(
        self,
        network: Network,
        window: MainsRows,
        grid: Grid,
        looked_at: int,
        site: Learnt,
        provisional: bool,
    ) -> Estimate:
        """Estimate the `grid`, and all that the second look reads from the time `looked_at`."""
        card = network.card
        if provisional and card.step > FAST_STEP and id(network) in self._recent:
            made, estimate = self._recent[id(network)]
            covers = estimate.grid.start <= grid.start and grid.end <= estimate.grid.end
            if covers and 0 <= window.end - made < card.step / _RUNS_A_STEP:
                return estimate
        first = grid.start if card.survey else looked_at
        start = _last_reading(window, first - (card.context + 1) * card.step)
        context = window.since(start // card.step * card.step)
        own = context.grid.at_step(card.step)
        mains = resample(context.rows[0], context.grid, own)
        day = DAY // card.step
        if self._forecast and not card.survey and card.step > FAST_STEP and 0 < day <= len(mains):
            mains = np.append(mains, np.resize(mains[-day:], card.context))
        elif self._forecast and card.architecture == FROM_MARKS:
            mains = np.pad(mains, (0, card.context), "symmetric")
        readings = self.readings([(own._replace(size=len(mains)), mains)])
        estimate = site.profile.run(network, readings, readings.stretches[0])
        estimate = estimate._replace(meter_step=site.step)
        if provisional:
            self._recent[id(network)] = window.end, estimate
        return estimate


def _in_small_chunks(network: Network) -> Network:
    """ONNX Runtime keeps the memory of its largest chunk for good, and a stream runs for years."""
    if not isinstance(network, OnnxNetwork):
        return network
    chunk = min(network.card.chunk, _CHUNK_STEPS)
    return replace(network, card=network.card.model_copy(update={"chunk": chunk}))


def _around(window: MainsRows, grid: Grid, step: int) -> MainsRows:
    """Return the rows that bear on the second look at a grid. As in a file, a reading leads."""
    rows = window.since(_last_reading(window, grid.start - reach(step)) // step * step)
    first = rows.grid.start + int(rows.rows[1].astype(bool).argmax()) * rows.step
    return rows.since(min(grid.start, first))


def _last_reading(window: MainsRows, time: int) -> int:
    """Return `time`, or in a gap the time of the reading that a network holds through it."""
    before = window.since(time - LONGEST_GAP_ROWS * window.step)
    seen = np.flatnonzero(before.rows[1, : max(0, (time - before.grid.start) // window.step + 1)])
    return before.grid.start + int(seen[-1]) * window.step if len(seen) else time
