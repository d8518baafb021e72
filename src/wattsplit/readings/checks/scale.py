"""Whether a meter's unit may be a thousand times off, throughout or for a period."""

import math

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.readings.checks.faults import LEAST_PEAK_W, LEAST_SPIKE_W, too_low_for_watts
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS, METER
from wattsplit.readings.resample import DAY, HOUR, Floats
from wattsplit.readings.steps import DAY_US, HOUR_US, Flags, Ticks
from wattsplit.readings.types import Readings
from wattsplit.readings.wallclock import to_ticks

_SAMPLE_ROWS = 50_000
_LEAST_LARGE_W = 20_000  # a thousand times the mean of an empty home
_LEAST_GRID_W = 2e9  # a country, and more than a thousand times any building
_LEAST_DAILY_WH = 3_000  # and more than an estimate spreads over each hour
_UNIT_DECADES = 2.55  # a thousandfold, less what the weather and holidays may do
_CENT_DECADES = 1.7  # likewise a hundredfold, which only tells if it goes beyond any home
_MOST_SMALL_W = 1_000  # a peak that any business passes, and most homes


def _unit_of(readings: Readings) -> str:
    return next((origin.unit for origin in readings.origins if origin.column in METER), "W")


def _as_written(readings: Readings, watts: Floats) -> Floats:
    """Return watts in the unit in which the source gave its meter."""
    unit = _unit_of(readings)
    hours = readings.step / HOUR if unit.endswith("h") else 1
    return watts * hours / {"k": 1e3, "M": 1e6}.get(unit[0], 1)


def _are_whole(values: Floats) -> Flags:
    return np.abs(values - values.round()) < 1e-4


def sample_of(readings: Readings) -> tuple[Ticks, Floats]:
    """Return the wall-clock times and the watts of some of the meter's readings."""
    every = slice(None, None, 1 + len(readings.table) // _SAMPLE_ROWS)
    watts = readings.column(MAINS)[every]
    wall = to_ticks(pd.DatetimeIndex(readings.table.index[every]).tz_localize(None))
    return wall[seen := ~np.isnan(watts)], watts[seen]


def looks_too_large(readings: Readings, wall: Ticks, watts: Floats) -> bool:
    """Return whether a meter in kW or kWh is more likely a home's in W or Wh.

    Few sites are that large. Those that are change smoothly, rest at weekends, and have meters
    that give decimals, where a home's gives whole watts. No one sign is enough.
    """
    mean = max(watts.clip(min=0).mean(), np.abs(watts).mean() / 3)  # solar says little of the size
    if not _LEAST_LARGE_W < mean < _LEAST_GRID_W or len(np.unique(watts)) < 6:
        return False
    whole = np.mean(_are_whole(_as_written(readings, watts))) > 0.9
    evidence = (0.9 if whole else -1.2) + 1.5 * np.log10(mean / 100_000)
    if readings.step < DAY:  # a day's total hides the switching
        hours, which = np.unique(wall // HOUR_US, return_inverse=True)
        hourly = np.bincount(which, watts) / np.bincount(which)
        evidence += 2 * np.clip(
            np.log10(_roughness(hours, hourly, watts) + 1e-3) + 0.55, -0.75, 0.25
        )
        evidence += 2.5 * whole * np.clip(np.log10(_restlessness(hourly)) + 0.28, -0.25, 0.6)
        evidence -= 2 * (watts[wall // HOUR_US % 24 < 3] < 0).any()  # a power plant of its own
    return bool(evidence > 2 * np.clip(_weekend_rest(wall, watts) - 0.4, 0, 1))


def looks_too_small(readings: Readings, wall: Ticks, watts: Floats) -> bool:
    """Return whether a meter is more likely in a unit that is a thousand times larger.

    A site that draws so little is empty, and so keeps no working hours.
    """
    in_kilo = _unit_of(readings)[0] == "k"  # whose decimals say nothing
    most = LEAST_PEAK_W if in_kilo else _MOST_SMALL_W
    if np.abs(watts).max() >= most or (peak := np.nanmax(np.abs(readings.column(MAINS)))) >= most:
        return False
    fractions = len(np.unique(watts[~_are_whole(_as_written(readings, watts))]))
    if peak < LEAST_PEAK_W:
        lively = (readings.step <= HOUR or not in_kilo) and too_low_for_watts(watts)
        return (peak < 5 and fractions >= 5) or lively
    hour = wall // HOUR_US % 24
    day, night = watts[(hour >= 9) & (hour < 16)], watts[hour < 5]
    empty = peak < _MOST_SMALL_W / 4
    by_day = empty and _contrast(day, night) > 2.5 and np.median(night) > 0
    return fractions >= 5 and bool(by_day or _weekend_rest(wall, watts) > (1 if empty else 1.5))


def repeats_each_day(readings: Readings) -> bool:
    """Return whether each day has one value in all its rows, of a size that suits a whole day."""
    wall, watts = sample_of(readings)
    days, changes = np.ptp(wall) / DAY_US, np.count_nonzero(np.diff(watts))
    repeats = readings.step <= HOUR and max(days / 2, 2) <= changes <= days + 1
    return bool(repeats and np.median(np.abs(watts)) * readings.step / HOUR > _LEAST_DAILY_WH)


def check_one_unit(readings: Readings, wall: Ticks, watts: Floats) -> None:
    """Refuse a meter that goes on as before for a period, but at a thousand times the size."""
    wall, size = wall[watts != 0], np.abs(watts[watts != 0])
    if len(size) < 8 or np.ptp(decades := np.log10(size)) < _CENT_DECADES:
        return
    changed = _by_digits(_as_written(readings, size))
    changed = changed if changed.any() else _by_size(wall, decades)
    if changed.any():
        when = str(wall[np.flatnonzero(np.diff(changed))[0] + 1].astype("M8[us]"))[:16]
        ratio = abs(np.median(decades[changed]) - np.median(decades[~changed]))
        raise WattsplitError(
            f"{readings.name} changes its size about {10 ** round(ratio):,}-fold near "
            f"{when.replace('T', ' ')}, as if its unit changed. Export each period apart, with its "
            "unit in its header, or delete the rows that are no readings."
        )


def check_registers(readings: Readings) -> None:
    """Refuse an export that is a copy of the import, or a power plant's beside a home's import."""
    if EXPORT not in readings.table or IMPORT not in readings.table:
        return
    every = slice(None, None, 1 + len(readings.table) // _SAMPLE_ROWS)
    taken, given = (np.nan_to_num(readings.column(name)[every]) for name in (IMPORT, EXPORT))
    if len(np.unique(given[:: 1 + len(given) // 997])) <= 5:
        return
    if np.array_equal(taken, given):
        raise WattsplitError(
            f"{readings.name} has the same readings for its import and its export. "
            f"Name the import alone with {wording.option('column')}."
        )
    if given.mean() > max(_LEAST_LARGE_W, 300 * taken.mean()) and taken.any():
        peak = wording.option("max_kw", str(math.ceil(np.nanmax(readings.column(EXPORT)) / 1000)))
        raise WattsplitError(
            f"{readings.name} exports {given.mean() / taken.mean():,.0f} times what it imports, as "
            f"if their units differed. Correct the export's header; for a power plant, set {peak}."
        )


def _by_digits(values: Floats) -> Flags:
    """Return the rows, however few, that are whole like the others only at a thousand times."""
    broken = ~_are_whole(values)
    if not 0 < np.mean(broken) < 0.5 or not _are_whole(1000 * values[broken]).all():
        return broken & False
    low, high = np.quantile(values[~broken], [0.1, 0.99])
    return broken & (max(low / 3, 10) < 1000 * np.median(values[broken]) < 3 * high)


def _by_size(wall: Ticks, decades: Floats) -> Flags:
    """Return a period that is too long, and too like the rest, for a fault or a power cut."""
    # A running sum turns where the level changes, and cubes let a short period show.
    apart = decades - decades.mean()
    cubes = apart * apart**2  # a third power takes NumPy many times as long
    drift = np.append(0, np.cumsum(cubes - cubes.mean()))
    first, last = sorted([int(drift.argmin()), int(drift.argmax())])
    period = np.zeros(len(wall), bool)
    period[first:last] = True
    sides = [decades[period], decades[~period]]
    hours = (few := min(map(len, sides))) * np.median(np.diff(wall)) / HOUR_US
    if hours < 1 or (few < 6 and hours < 72):
        return period & False
    sides.sort(key=np.mean)
    low, high = (np.quantile(np.sort(side), [0.1, 0.5, 0.9]) for side in sides)  # quicker sorted
    beyond_a_home = 10 ** high[1] > LEAST_SPIKE_W / 2
    if beyond_a_home and len(sides[0]) > few:  # stuck or wild values are dropped as spikes
        alike = np.ptp(high) > 0 and high[1] - low[1] < 4
    else:  # a power cut or a standby is as small, but is brief or steady
        lasts = hours >= (48 if 0 < first < last < len(wall) else 6)
        alike = lasts and min(np.ptp(low), np.ptp(high)) > (0 if beyond_a_home else 0.15)
    lively = beyond_a_home and few >= 24 and 10 ** low[1] > LEAST_PEAK_W and np.ptp(low) > 0.3
    least = _CENT_DECADES if lively and np.ptp(high) > 0.3 else _UNIT_DECADES
    return period & bool(alike and np.mean(high - low) > least and high[0] - low[-1] > 1)


def _restlessness(hourly: Floats) -> float:
    """Return the hours' moves against their spread. A large site swings only once a day."""
    if len(hourly) < 12 or not np.ptp(hourly):
        return 0.5  # which says nothing
    return float(np.mean(np.diff(hourly) ** 2) / hourly.var())


def _roughness(hours: Ticks, hourly: Floats, watts: Floats) -> float:
    """Return how far an hour lies from its neighbours, for its size, while no sun plays a part."""
    if np.count_nonzero(dark := (hours % 24 >= 19) | (hours % 24 < 7)) >= 8:
        watts = hourly[dark]
    return float(np.quantile(np.abs(np.diff(watts, 2)), 0.6) / (np.abs(watts).mean() or 1))


def _weekend_rest(wall: Ticks, watts: Floats) -> float:
    """Return how clearly working days draw more than weekends. A home seldom passes 1."""
    days, hour = np.divmod(wall // HOUR_US, 24)
    at_work = ((hour >= 8) & (hour < 17)) | (not np.ptp(hour))
    days, which = np.unique(days[at_work], return_inverse=True)
    means = np.bincount(which, watts[at_work]) / np.bincount(which)
    weekend = (days + 3) % 7 >= 5  # 1970 began on a Thursday
    return _contrast(means[~weekend], means[weekend]) / (0.8 + 3 / max(weekend.sum(), 1))


def _contrast(high: Floats, low: Floats) -> float:
    """Return how far one group's median lies above another's, in their usual deviations."""
    if min(len(high), len(low)) < 2:
        return 0
    spread = np.concatenate([np.abs(side - np.median(side)) for side in (high, low)]).mean()
    return float((np.median(high) - np.median(low)) / (spread + 0.03 * abs(np.median(high)) or 1))
