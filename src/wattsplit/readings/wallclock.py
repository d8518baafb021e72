"""Local time without offsets: the hour that comes twice in autumn, and never in spring."""

import calendar
from collections.abc import Iterator, Sequence
from datetime import date, timedelta, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import DAY_US, HOUR_US, Flags, Ticks

_EPOCH = date(1970, 1, 1)


def to_ticks(time: pd.DatetimeIndex) -> Ticks:
    """Return microseconds since 1970: in UTC, or on the wall clock where there is no zone."""
    plain = time if time.tz is None else time.tz_convert(None)
    return plain.to_numpy().astype("datetime64[us]", copy=False).view(np.int64)


def on_wall(ticks: Ticks, zone: tzinfo | None) -> Ticks:
    """Return what the wall clock showed at stamps that are in UTC if they have a zone."""
    return ticks if zone is None else to_ticks(to_index(ticks, zone).tz_localize(None))


def to_index(ticks: Ticks, zone: tzinfo | None = None) -> pd.DatetimeIndex:
    """Undo `to_ticks`."""
    kind = "datetime64[us]" if zone is None else pd.DatetimeTZDtype("us", zone)
    return pd.DatetimeIndex(ticks, dtype=kind, name="time", copy=False)


def localised(wall: pd.DatetimeIndex, zone: tzinfo) -> pd.DatetimeIndex:
    """Return wall-clock times in a zone: of two that an autumn night repeats, the first."""
    return wall.tz_localize(zone, np.ones(len(wall), bool), "shift_forward")


def _change_nights(ordered: Ticks) -> Iterator[tuple[date, int]]:
    """Yield each Sunday on which some country changes its clocks, with its midnight."""
    first, last = int(ordered[0]) // DAY_US, int(ordered[-1]) // DAY_US + 1
    for day in range(first + (3 - first) % 7, last + 1, 7):
        sunday = _EPOCH + timedelta(day)
        if (3, 8) <= (sunday.month, sunday.day) <= (4, 8) or (
            (9, 2) <= (sunday.month, sunday.day) <= (11, 7)
        ):
            yield sunday, day * DAY_US


def second_passes(wall: Ticks, values: Floats) -> Flags:
    """Return which rows, in the file's order, belong to the second pass of a repeated hour."""
    second = np.zeros(len(wall), bool)
    if (wall[1:] > wall[:-1]).all():
        return second
    order = np.argsort(wall, kind="stable")
    ordered = wall[order]
    newest_first = np.mean(wall[1:] < wall[:-1]) > 2 * np.mean(wall[1:] > wall[:-1])
    for sunday, midnight in _change_nights(ordered):
        low, high = ordered.searchsorted([midnight - 3 * HOUR_US, midnight + 7 * HOUR_US])
        rows = np.sort(order[low:high])[:: -1 if newest_first else 1]
        if len(rows) > 1:
            usual = sunday.day >= 25 if sunday.month == 10 else sunday.month in (4, 11)
            second[rows] = _second_pass(wall[rows] - midnight, values[rows], usual)
    return second


def _second_pass(clock: Ticks, values: Floats, usual_date: bool) -> Flags:
    """Find the repeated hour in one night's rows; `clock` counts from midnight."""
    second = np.zeros(len(clock), bool)
    back = np.flatnonzero(np.diff(clock) < 0)
    if len(back) == 1:  # a log in order, whose stamps need not fall the same way twice
        top, bottom = clock[back[0]], clock[back[0] + 1]
        if HOUR_US // 2 <= top - bottom < HOUR_US and -HOUR_US <= bottom <= 4 * HOUR_US:
            second[back[0] + 1 :] = clock[back[0] + 1 :] < bottom + HOUR_US
            once, twice = values[~second & (clock >= bottom)], values[second]
            return second & (usual_date or not np.array_equal(once, twice, equal_nan=True))
    stamps, which, counts = np.unique(clock, return_inverse=True, return_counts=True)
    extra = np.flatnonzero(counts > counts.min())
    if not len(extra) or stamps[extra[-1]] - stamps[extra[0]] >= HOUR_US:
        return second
    whole_hour = len(extra) * np.diff(stamps).min() >= HOUR_US // 2
    if not (whole_hour and -HOUR_US <= stamps[extra[0]] <= 4 * HOUR_US + HOUR_US // 2):
        return second
    differs = False
    for stamp in extra:
        rows = np.flatnonzero(which == stamp)
        other = rows[np.nan_to_num(values[rows]) != np.nan_to_num(values[rows[0]])]
        differs |= len(other) > 0
        second[other if len(other) else rows[len(rows) // 2 :]] = True
    return second & (usual_date or differs)


class WallClock(NamedTuple):
    """The changes seen on a clock whose zone is unknown. Without them, it runs steadily."""

    repeated: tuple[int, ...]  # where each repeated hour begins
    skipped: tuple[int, ...]  # and each hour that never came

    @classmethod
    def fit(cls, logs: Sequence[tuple[Ticks, Flags]]) -> "WallClock":
        """Find the changes in some logs' stamps, given with their second passes."""
        twice = np.sort(np.concatenate([wall[second] for wall, second in logs]))
        repeated = twice[np.diff(twice, prepend=twice[:1] - DAY_US) >= DAY_US].tolist()
        wall = logs[0][0] if len(logs) == 1 else np.concatenate([wall for wall, _ in logs])
        if not (wall[1:] > wall[:-1]).all():
            wall = np.sort(wall)
        skipped = []
        for sunday, midnight in _change_nights(wall):
            low, high = wall.searchsorted([midnight - HOUR_US, midnight + 6 * HOUR_US])
            night = wall[low:high][np.diff(wall[low:high], prepend=midnight - DAY_US) > 0]
            if len(night) < 4 or not springs_forward(sunday):
                continue
            waits = np.diff(night)
            step, at = int(np.median(waits)), int(waits.argmax())
            if step <= HOUR_US and abs(waits[at] - HOUR_US - step) <= step // 2 + HOUR_US // 600:
                start = min(int(night[at]) + step, int(night[at + 1]) - HOUR_US)
                if start > night[at] and HOUR_US - step <= start - midnight <= 3 * HOUR_US + step:
                    skipped.append(start)
        return cls(tuple(repeated), tuple(skipped))

    def steady(self, wall: Ticks, second: Flags) -> Ticks:
        """Return the stamps on a clock that is never changed."""
        if not (self.repeated or self.skipped):
            return wall
        passed = np.searchsorted(np.array(self.repeated, np.int64) + HOUR_US, wall, "right")
        skipped = np.searchsorted(np.array(self.skipped, np.int64) + HOUR_US, wall, "right")
        return wall + (passed + second - skipped) * HOUR_US

    def wall(self, steady: Ticks) -> Ticks:
        """Undo `steady` for the starts of rows, in order."""
        changes = [(at + HOUR_US, -HOUR_US) for at in self.repeated] + [
            (at, HOUR_US) for at in self.skipped
        ]
        wall, shift = steady.copy() if changes else steady, 0
        for at, change in sorted(changes):
            wall[steady.searchsorted(at // HOUR_US * HOUR_US - shift) :] += change
            shift += change
        return wall


def springs_forward(sunday: date) -> bool:
    """Return whether summer time begins then in North America, Europe, New Zealand or Australia."""
    weeks = {3: (*range(8, 15), *range(25, 32)), 9: range(24, 31), 10: range(1, 8)}
    return sunday.day in weeks.get(sunday.month, ())


def in_zone(wall: Ticks, second: Flags, values: Floats, zone: tzinfo) -> tuple[Ticks, Flags, bool]:
    """Return the stamps in UTC, which rows to keep, and whether the clock ignored summer time."""
    misfits, ticks, unreal = _localize(wall, second, zone)
    if misfits:  # the last row before a change may end at the time that the clock would have shown
        fewer, early, still_unreal = _localize(wall - 1, second, zone)
        if fewer < misfits:
            ticks, unreal = early + 1, still_unreal
    clash = unreal & np.isin(ticks, ticks[~unreal]) if unreal.any() else unreal
    if np.nan_to_num(values[clash]).any():
        year = to_index(wall[clash][:1])[0].year
        offsets = [pd.Timestamp(year, month, 15, tz=zone).utcoffset() for month in (1, 7)]
        standard = min(offset or timedelta() for offset in offsets) // timedelta(microseconds=1)
        return wall - standard, np.ones(len(wall), bool), True
    return ticks, ~clash, False


def _localize(wall: Ticks, second: Flags, zone: tzinfo) -> tuple[int, Ticks, Flags]:
    """Return how many stamps do not fit the zone, all of them in UTC, and those that it skips."""
    index = to_index(wall)
    unreal = np.asarray(index.tz_localize(zone, ambiguous=~second, nonexistent="NaT").isna())
    local = index.tz_localize(zone, ambiguous=~second, nonexistent=timedelta(hours=1))
    once = index[second].tz_localize(zone, ambiguous="NaT", nonexistent="NaT").notna()
    return int(unreal.sum() + np.sum(once)), to_ticks(local), unreal


def weekday_of(days: Ticks) -> Ticks:
    """Return the weekday of days since 1970, which began on a Thursday. Monday is 0."""
    return (days + 3) % 7


def is_weekend(days: Ticks) -> Flags:
    return weekday_of(days) >= calendar.SATURDAY
