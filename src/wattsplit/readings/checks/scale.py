"""Whether a meter's unit may be off, throughout or for a period."""

import math

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.readings.checks.business import (
    day_above,
    odds_of_business,
    usual_power,
    weekend_rest,
)
from wattsplit.readings.checks.doubt import DOUBTFUL, Doubt
from wattsplit.readings.checks.faults import LEAST_PEAK_W, LEAST_SPIKE_W, too_low_for_watts
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS, METER
from wattsplit.readings.resample import HOUR, Floats
from wattsplit.readings.runs import runs
from wattsplit.readings.steps import DAY_US, HOUR_US, Flags, Ticks
from wattsplit.readings.types import Finding, Readings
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


def too_large(readings: Readings, wall: Ticks, watts: Floats) -> Doubt:
    """Weigh whether a meter in kW or kWh is a home's in W or Wh, which come as whole numbers."""
    if not _LEAST_LARGE_W / 4 < (size := usual_power(watts)) < _LEAST_GRID_W:
        return Doubt.NONE
    whole = np.mean(_are_whole(_as_written(readings, watts))) > 0.9
    least = _LEAST_LARGE_W * (1 if whole else 10)  # many a workshop is as restless as a home
    if size < least / 4:
        return Doubt.NONE
    odds = odds_of_business(wall, watts / 1000, readings.step)
    plausible, likely = (5.5, 1) if whole else (-4, -7.5)
    shows = size > least and len(np.unique(watts)) > 5
    return Doubt.of(odds < plausible, shows and odds < likely)


def too_small(readings: Readings, wall: Ticks, watts: Floats, stated: bool) -> Doubt:
    """Weigh whether a meter is in a unit that is a thousand times larger than `stated` or assumed.

    A site that draws so little is empty, and so keeps no working hours and exports nothing.
    """
    in_kilo = _unit_of(readings)[0] == "k"  # whose decimals say nothing
    steady = _MOST_SMALL_W * np.clip(3 * np.abs(watts).mean() / _MOST_SMALL_W, 1, 10)
    most = LEAST_PEAK_W if in_kilo else steady  # a home that uses more has peaks
    if np.abs(watts).max() >= most or (peak := np.nanmax(np.abs(readings.column(MAINS)))) >= most:
        return Doubt.NONE
    fractions = len(np.unique(watts[~_are_whole(_as_written(readings, watts))])) >= 5
    if peak < LEAST_PEAK_W:
        lively = (readings.step <= HOUR or not in_kilo) and too_low_for_watts(watts)
        return Doubt.of(False, (peak < 5 and fractions) or lively)
    if np.ptp(wall) < DAY_US / 2 or len(np.unique(watts)) < 6:
        return Doubt.NONE
    odds, small = odds_of_business(wall, watts, readings.step), peak < _MOST_SMALL_W
    empty = watts.max() < _MOST_SMALL_W / 3
    by_day = min(day_above(wall, watts, dark) for dark in (range(5), range(19, 24))) > 1.5
    exports = watts.min() < 0 and bool(readings.sources)  # a pandas Series is watts by contract
    at_work = small and ((empty and by_day) or exports or weekend_rest(wall, watts) > 0.5)
    likely = at_work and (odds > 3.5 if fractions else empty and odds > 7)
    return Doubt.of(odds > (3 if stated else -3), likely)


def repeats_each_day(readings: Readings, wall: Ticks, watts: Floats) -> bool:
    """Return whether each day has one value in all its rows, of a size that suits a whole day."""
    days, changes = np.ptp(wall) / DAY_US, np.count_nonzero(np.diff(watts))
    repeats = readings.step <= HOUR and max(days / 2, 2) <= changes <= days + 1
    return bool(repeats and np.median(np.abs(watts)) * readings.step / HOUR > _LEAST_DAILY_WH)


def spans_an_hour(readings: Readings) -> Doubt:
    """Weigh whether each row is a whole hour's: repeated, or summed over the hour before it.

    Either wipes out all that recurs about once an hour, and no site's own use lacks that.
    """
    rows, odd = divmod(HOUR, readings.step)
    watts = readings.column(MAINS)[: 400 * rows]
    moves = np.nan_to_num(np.diff(watts))
    if odd or rows > 60 or len(np.unique(moves[: 50 * rows])) < 12:
        return Doubt.NONE
    if not np.ptp(np.flatnonzero(moves) % rows):
        # A utility that shares out an hour's reading leaves the digits of that division.
        written = _as_written(readings, watts[~np.isnan(watts)])
        least = np.gcd.reduce(np.round(written * 1e7).astype(np.int64))
        return Doubt.of(False, str(least).rstrip("0") not in ("5", "25"))
    off = np.abs(np.fft.rfftfreq(len(moves), 1 / rows) - 1)  # from one cycle an hour
    if np.count_nonzero(off < 0.04) < 5:  # fewer frequencies are often all weak by chance
        return Doubt.NONE
    power = np.abs(np.fft.rfft(moves * np.hanning(len(moves)))) ** 2
    near, around = power[off < 0.04].mean(), np.median(power[(off > 0.15) & (off < 0.35)])
    return Doubt.of(near < 0.06 * around, near < 0.03 * around)


def check_one_unit(readings: Readings, wall: Ticks, watts: Floats) -> list[Finding]:
    """Refuse a meter that goes on as before for a period, but at many times the size.

    Ten times could be the site's own doing. Unless the digits show it, that is only pointed out.
    """
    wall, size = wall[watts != 0], np.abs(watts[watts != 0])
    if len(size) < 8 or np.ptp(decades := np.log10(size)) < 0.7:
        return []
    written = _as_written(readings, size)
    changed = _by_digits(written)
    changed, doubt = (changed, Doubt.LIKELY) if changed.any() else _by_size(wall, decades)
    if doubt is not Doubt.LIKELY:
        changed, doubt = max(_by_last_digit(written), (changed, doubt), key=lambda it: it[1])
    if not doubt:
        return []
    when = str(wall[np.flatnonzero(np.diff(changed))[0] + 1].astype("M8[us]"))[:16]
    ratio = abs(np.median(decades[changed]) - np.median(decades[~changed]))
    cause = (
        f"{readings.name} changes its size about {10 ** max(round(ratio), 1):,}-fold near "
        f"{when.replace('T', ' ')}, as if its unit changed."
    )
    fix = "each period apart, with its unit in its header"
    if doubt is Doubt.LIKELY:
        peak = str(math.ceil(np.nanmax(np.abs(readings.column(MAINS))) / 1000))
        real = f"{wording.add('max_kw', peak)} if all are right"
        raise WattsplitError(f"{cause} Export {fix}, or delete the false rows. {real}.")
    taken = f"It was read in {_unit_of(readings)} throughout: {readings.import_kwh:,.0f} kWh."
    return [Finding(DOUBTFUL, f"{cause} {taken} If the site's use did not change, export {fix}.")]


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


def _by_last_digit(values: Floats) -> tuple[Flags, Doubt]:
    """Return a period whose decimal point has slipped: it is ten times the size, and ends in 0."""
    every = slice(None, None, 1 + len(values) // 500)
    if values.max() < 1e8 and _are_whole(1e4 * values[every]).all():  # not a calculation's digits
        counts = np.round(1e4 * values).astype(np.int64)
        for place in np.array([10, 100]) * (np.gcd.reduce(counts[every]) or 1):
            period, doubt = _tenfold(values, ends_in_0 := counts % place == 0)
            if doubt or ends_in_0.mean() < 0.7:  # or a few estimates have a digit more
                return period, doubt
    return np.zeros(len(values), bool), Doubt.NONE


def _tenfold(values: Floats, ends_in_0: Flags) -> tuple[Flags, Doubt]:
    """Weigh the digits of such a period, and its size: beside all the rest, and at its edges.

    A meter that is changed for one with more digits leaves as many zeros, but no step in size.
    """
    period = np.zeros(len(values), bool)
    found, places = runs(ends_in_0, 2 + math.ceil(math.log10(len(values)))), len(values)
    if not len(found):  # a shorter run is no fluke, if it is the one that dwarfs all else
        found, places = runs(values > 3 * values[~ends_in_0].max(initial=0)), 1
        if len(found) != 1 or values[slice(*found[0])].sum() < values.sum() / 3:
            return period, Doubt.NONE
    for first, last in found:
        period[first:last] = True
    if not len(runs(~period, 4)):  # single rows with a digit more are estimates
        return period, Doubt.NONE
    first, last = found[np.diff(found).argmax()]
    levels = len(np.unique(values[first:last][:1000]))
    others = ends_in_0[~period]
    chance = max((others.sum() + 3) / (len(others) + 30), 0.1)  # of a 0, in any one row
    flukes = places * chance**levels  # runs as varied as the longest, by chance alone
    if chance > 0.4 or flukes > 0.02:
        return period, Doubt.NONE
    reach = min(max((last - first) // 3, 2), 48)
    edges = [slice(max(at - reach, 0), at + reach) for at in (first, last) if 0 < at < len(values)]
    near = min(_off_tenfold(values[edge], period[edge]) for edge in edges)
    off = (near + _off_tenfold(values, period)) / 2
    sure = flukes < 0.001
    return period, Doubt.of(off < (0.7 if sure else 0.5), off < (0.55 if sure else 0.25))


def _off_tenfold(values: Floats, period: Flags) -> float:
    """Return by how many decades a period misses ten times the size of the rest."""
    return float(abs(np.log10(np.median(values[period]) / np.median(values[~period])) - 1))


def _by_size(wall: Ticks, decades: Floats) -> tuple[Flags, Doubt]:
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
        return period, Doubt.NONE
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
    likely = alike and np.mean(high - low) > least and high[0] - low[-1] > 1
    # A holiday or a heater changes a site's floor and its peaks by different factors.
    tenfold = few >= 48 and hours >= 48 and np.abs(high - low - 1).max() < 0.2
    burst = hours >= 72 and few == len(sides[1]) < 12 and high[0] - low[-1] > 0.4  # of some days
    tenfold |= burst and abs(high[1] - low[1] - 1) < 0.2
    return period, Doubt.of(tenfold, likely)
