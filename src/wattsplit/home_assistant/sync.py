"""One update: read the meters, split them, and bring wattsplit's statistics into line.

Home Assistant itself is the record of what was written. Each update compares that with what should
be there, so it does not matter how the last one ended.
"""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.home_assistant import dashboard, detail, shares
from wattsplit.home_assistant.connection import Server
from wattsplit.home_assistant.dashboard import Setup
from wattsplit.home_assistant.folder import Folder, Told, Written
from wattsplit.home_assistant.hours import LONGEST, Hours, horizon
from wattsplit.home_assistant.ids import statistic_id
from wattsplit.home_assistant.readings import assemble
from wattsplit.home_assistant.recorder import Recorder, Rows
from wattsplit.home_assistant.revising import revisions
from wattsplit.model import Model, load_model
from wattsplit.readings import DAY, HOUR
from wattsplit.splitting import Split, parts_of
from wattsplit.splitting.measured import split_measured
from wattsplit.splitting.naming import with_names_of
from wattsplit.splitting.part import offered

REVISED = 7 * DAY  # for which an hour's figures follow the latest split
_MARGIN = 4 * DAY  # of fine readings on each side of the older days that are split again
_TRIES = 3


class Update(NamedTuple):
    """What an update did."""

    split: Split
    setup: Setup
    statistics: list[str]
    changed: pd.DatetimeIndex  # the hours that were written or revised
    shown: bool = False  # the Energy dashboard has all of the statistics


class _Read(NamedTuple):
    """The meters' hours, and wattsplit's own statistics from `start` on."""

    hours: Hours
    start: int
    stored: dict[str, Rows]


@dataclass(frozen=True)
class Sync:
    """What to split, and where to. The folder must be locked."""

    server: Server
    folder: Folder
    model: Model
    sensors: tuple[str, ...] = ()
    told: Told = field(default_factory=Told)
    on_dashboard: bool = False

    def as_taught(self) -> "Sync":
        """Add what the page was taught and told. This one's own options come first."""
        model = self.model
        if self.folder.model.exists():
            taught = load_model(self.folder.model)
            if any(network.taught for network in taught.card.networks):
                model = taught
            else:  # names alone are carried over to a newer model
                model = with_names_of(taught, model)
        told = self.told.over(self.folder.record(Told) or Told(), offered(model))
        return replace(self, model=model, told=told)

    def remember(self, model: Model, told: Told) -> bool:
        """Keep the page's model and settings for `as_taught`. Return whether they are new."""
        now = self.as_taught()
        if taught := model.digest != now.model.digest:
            model.save(self.folder.model)
        if told != now.told:
            self.folder.keep(told)
        return taught or told != now.told

    def update(self) -> Update:
        with self.server.connected() as connection:
            recorder = Recorder(connection)
            setup = dashboard.read_setup(recorder, self.sensors)
            recorder.claim()
            last, basis = self.folder.record(Written), self._basis(setup)
            last = last if last and last.basis == basis else None
            recent = last and self._read_recent(recorder, setup, last)
            hours, start, stored = recent or _read_all(recorder, setup)
            end = hours.grid.end
            for day, table in detail.new_days(recorder, setup, self.folder, end):
                self.folder.keep_day(day, table)
            result = self._split(hours)
            found = result.profile.survey.found if result.profile.survey else ()
            # What the site is now found to have holds for its past too.
            since = min(last.end, end) - REVISED if last and (recent or last.found == found) else 0
            wanted, names = self._wanted(hours, result, stored, start, since)
            changed, stored = _store(recorder, stored, wanted, names, start)
            ids = self._tidy(recorder, stored)
            shown = self.on_dashboard or dashboard.shown(recorder) >= {*ids}
        if not (last and recent):
            self.folder.keep_hours(hours.table)
            last = Written(basis=basis, found=found, checked=time.time(), cached=end)
        totals = {id: stored[id].total for id in recorder.own}
        self.folder.keep(last.model_copy(update={"end": end, "totals": totals}))
        when = pd.to_datetime(changed, unit="s", utc=True).tz_convert(setup.zone)
        return Update(result, setup, ids, when, shown)

    def _basis(self, setup: Setup) -> str:
        """A change in any of these makes the past worth splitting again."""
        facts = self.model.digest, setup.meters, setup.zone, self.told
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def _read_recent(self, recorder: Recorder, setup: Setup, last: Written) -> _Read | None:
        """Read only the last days, if all hours were read within a day and none seems changed."""
        if not 0 <= time.time() - last.checked < DAY:
            return None
        start = last.cached - REVISED
        stored = {id: recorder.rows(id, start) for id in recorder.own}
        if {id: rows.total for id, rows in stored.items()} != last.totals:
            return None
        hours = Hours.read_on(recorder, setup, self.folder.hours(), start)
        return _Read(hours, start, stored) if hours else None

    def _split(self, hours: Hours, fine_end: int | None = None) -> Split:
        readings = assemble(hours, self.folder.day, fine_end)
        told = self.told
        return split_measured(readings, self.model, told.has, told.has_not, told.site)

    def _wanted(
        self, hours: Hours, result: Split, stored: Mapping[str, Rows], start: int, since: int
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        """Return each id's energy from `start` on, and its name.

        An hour before `since` stays as it is stored, if it adds up. So does one that was split
        from fine readings which are now lost.
        """
        old = pd.DataFrame({id: rows.energy for id, rows in stored.items()}, dtype=float)
        use = hours.unmetered_use.loc[start:]
        use = use.reindex(use.index.union(old.index.astype(int)), fill_value=0)
        old, times = old.reindex(use.index).fillna(0), use.index.to_series()
        parts = parts_of(self.model) | offered(self.model)
        fine = [statistic_id(name) for name, part in parts.items() if not part.sees(HOUR)]
        days, kept_days = times // DAY * DAY, self.folder.days()
        lost = old.filter(fine).any(axis=1).groupby(days).transform("any") & ~days.isin(kept_days)
        keep = ((times < since) | lost) & shares.adds_up(old, use)
        keep |= times >= horizon() - HOUR

        supplies = [meter.column for meter in hours.setup.supplies]
        estimates, names = shares.estimates_of(result, supplies, stored)
        end = detail.fine_start(hours.grid.end)
        due = {*days[~keep & (times < end)]} & {*kept_days} if hours.setup.grid.power else set()
        while due:  # older fine readings are split some weeks at a time, which bounds the memory
            end = max(due) + DAY
            first = end + 2 * _MARGIN - detail.FINE_SECONDS
            older = self._split(hours, end + _MARGIN)
            own, own_names = shares.estimates_of(older, supplies, {*stored, *estimates.columns})
            own = own.loc[first : end - 1]
            estimates = pd.concat([estimates.drop(range(first, end, HOUR), errors="ignore"), own])
            names, due = own_names | names, {day for day in due if day < first}
        new = shares.fitted(estimates, use[~keep])
        return pd.concat([old[keep], new]).fillna(0).sort_index(), names

    def _tidy(self, recorder: Recorder, stored: Mapping[str, Rows]) -> list[str]:
        """Delete statistics that have become empty, unless the dashboard would then miss them."""
        ids = [id for id, rows in stored.items() if rows.total]
        if self.on_dashboard:
            dashboard.show_only(recorder, ids)
        if empty := {*stored} - {*ids}:
            recorder.finish(deleting=sorted(empty - dashboard.shown(recorder)))
        return ids


def _read_all(recorder: Recorder, setup: Setup) -> _Read:
    hours = Hours.read(recorder, setup)
    start = hours.grid.end - LONGEST
    return _Read(hours, start, {id: recorder.rows(id, start) for id in recorder.own})


def _store(
    recorder: Recorder,
    stored: Mapping[str, Rows],
    wanted: pd.DataFrame,
    names: Mapping[str, str],
    start: int,
) -> tuple[list[int], dict[str, Rows]]:
    """Write until what is read back is as wanted. Return the hours that changed, and the rows."""
    stored, changed = dict(stored), set[int]()
    for _ in range(_TRIES):
        sent = set[str]()
        for id, sums in revisions(stored, wanted):
            recorder.write(id, names.get(id) or recorder.statistics[id]["name"], sums)
            sent.add(id)
            changed.update(sums.index)
        if not sent:
            return sorted(changed), stored
        recorder.finish()
        stored = {id: recorder.rows(id, start) for id in recorder.own}
    raise WattsplitError(
        "Home Assistant did not store the statistics that it accepted. Check its log and its disk."
    )


def remove(server: Server) -> list[str]:
    """Delete every statistic of wattsplit's, and take it off the dashboard. Return their ids."""
    with server.connected() as connection:
        recorder = Recorder(connection)
        recorder.claim()
        ids = recorder.own
        dashboard.show_only(recorder, [])
        recorder.finish(deleting=ids)
    return ids
