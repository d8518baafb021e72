"""Values that are a logger's fault and no reading: sentinels such as -9999, and spikes."""

import re
from collections.abc import Iterator

import numpy as np

from wattsplit.readings.checks.doubt import Doubt
from wattsplit.readings.resample import Floats, bounds
from wattsplit.readings.runs import runs
from wattsplit.readings.steps import Flags, Ticks

LEAST_PEAK_W = 25  # of any site that is in use
LEAST_SPIKE_W = 50_000  # more than a home's connection carries
_NINES = [round(10**whole - 10.0**-part, part) for whole in range(3, 10) for part in range(4)]
_SHORT = [-99, -99.9, -99.99, -9.999, -7777, -8888]
_REPEATS = [int(digit * count) for digit in "5678" for count in range(5, 10)]  # such as 88888
_SENTINELS = np.array(_SHORT + [-n for n in _NINES + _REPEATS] + _NINES[4:] + _REPEATS)
_CODES = np.divide.outer([8888, 88888, 9999, 99999], [1, 10, 100, 1000])  # within a site's range
# The ends of a logger's integers, in its tenths, hundredths or thousandths too.
_OVERFLOWS = np.sort(np.outer([2**15, 2**16, 2**31, 2**32], [1, 0.1, 0.01, 0.001]), axis=None)
_MOST_BRIEF_W, MOST_STEADY_W, _MOST_DAILY_WH = 12_000, 25_000, 150_000  # of one load in a home
_FEW_ROWS = 5  # that do not set the usual peak, however short the series


def too_low_for_watts(watts: Floats) -> bool:
    """Return whether a main meter is lively but never passes a few watts, as one in kW does."""
    if any((np.abs(some) >= LEAST_PEAK_W).any() for some in (watts[:1000], watts)):
        return False
    levels = np.unique(watts[:50_000].round(6))
    return len(levels[levels % 1 > 0]) >= 12  # standby in whole watts is no such meter


def has_readings(values: Floats) -> bool:
    """Return whether any value is not NaN."""
    return not all(np.isnan(some).all() for some in (values[:1000], values))


def _peak(watts: Floats) -> float:
    return max(map(abs, bounds(watts)))


def screened(values: Floats, power: bool) -> tuple[Floats, Flags]:
    """Return a source's values, unwrapped if they are power, and which of them are sentinels."""
    limits = bounds(values)
    if power and limits[1] > 2**15:
        values = unwrapped(values)
        limits = bounds(values)
    return values, sentinels(values, limits)


def sentinels(values: Floats, limits: tuple[float, float] | None = None) -> Flags:
    """Return which values, as the source wrote them, stand for a missing reading.

    Such a number could also be a reading, so it must lie well beyond all the others.
    """
    low, high = limits or bounds(values)
    for marked in _extreme_codes(values, low, high):
        if marked.any():
            return marked | sentinels(np.where(marked, np.nan, values))
    if not _is_sentinel(np.array([low, high])).any():
        return np.zeros(len(values), bool)
    exact, marked = np.isin(values, _SENTINELS), _is_sentinel(values)
    rest = values[~marked & ~np.isnan(values)]
    if not len(rest):
        return np.zeros(len(values), bool)
    most = np.abs(rest).max()
    apart = (values > 1.25 * most) | (values < min(1.25 * rest.min(), 0))
    return marked & np.where(exact | (values < -30_000), apart, np.abs(values) > 4 * most)


def _extreme_codes(values: Floats, low: float, high: float) -> Iterator[Flags]:
    """Yield the lowest or highest values, where how they occur shows that they are no readings."""
    if low < 0 and low % 1 == 0 and not ((values < 0) & (values > low)).any():  # no real export
        yield (same := values == low) & ((low == -1 or same.sum() > 2) and (values % 1 > 0).any())
    if low < -20 * high < 0:  # such as a new meter's reading less the old one's
        wild, drawn = values < -high, np.count_nonzero(values > 0)
        yield wild & (wild.sum() <= _FEW_ROWS < drawn / 2 and values[wild].max() < -20 * high)
    some = values[:: 1 + len(values) // 2000]
    for code in [-999, -9999] * (low < -999) + [*{*some[np.isin(some, _CODES)]}]:
        yield _among_readings(values, code)
    if re.fullmatch(r"255|(\d)\1\1+", f"{high:.9g}".replace(".", "")) or _is_sentinel(
        np.array(high)
    ):
        top, rest = values == high, np.unique(values[values < high])
        yield top & (top.sum() > 2 and len(rest) > 20 and 0 < 1.25 * rest[-1] < high)


def unwrapped(values: Floats) -> Floats:
    """Return power with its export negative, where a logger wrapped that around to the top."""
    high = np.fmax.reduce(values, initial=0)
    for end in (2**16, 2**32):
        if end - 2**14 < high < end:
            wrapped = values > 2**14
            varied = len(np.unique(values[wrapped])) > max(20, len(values) ** 0.5)
            if varied and values[wrapped].min() > end - 2**14 and (values < 2**12).mean() > 0.2:
                return np.where(wrapped, values - end, values)
    return values


def _among_readings(values: Floats, code: float) -> Flags:
    """Return the rows with a sentinel, if it comes far more often than the readings around it."""
    count = np.count_nonzero(same := values == code)
    near = np.count_nonzero(np.abs(values - code) <= (10 if code < 0 else code / 100)) - count
    return same & bool(count > 2 and count > 2 * near and (code < 0 or count < len(values) / 2))


def _is_sentinel(values: Floats) -> Flags:
    """A small negative number that wraps around comes to lie just under an integer's end."""
    size = np.abs(values)
    nearest = _OVERFLOWS[_OVERFLOWS[:-1].searchsorted(size * (1 - 1e-9))]
    return np.isin(values, _SENTINELS) | (np.abs(size / nearest - 1) < 0.002)


def outliers(watts: Floats, hours: float) -> tuple[Doubt, float, float]:
    """Weigh whether the highest readings are faults; with the peak [W] without and with them."""
    most = _MOST_DAILY_WH / hours
    if (peak := _peak(watts)) < min(_MOST_BRIEF_W, most):
        return Doubt.NONE, peak, peak
    likely = _below_faults(watts, most)
    rest = likely or _below_rare_peaks(watts, peak)
    return Doubt.of(rest, likely), rest or peak, peak


def _below_rare_peaks(watts: Floats, peak: float) -> float:
    """Return the peak without a few rows that a fast charger could have drawn as well; or 0."""
    if peak < 0.8 * MOST_STEADY_W or len(watts) > 20_000:  # among which a few hold little
        return 0
    size = np.sort(np.abs(watts[~np.isnan(watts)]))
    top = size[-1 - min(_FEW_ROWS, len(size) // 4) :]
    leaps = np.flatnonzero(top[1:] > np.maximum(1.4 * top[:-1], _MOST_BRIEF_W))
    matter = len(leaps) and top[leaps[0] + 1 :].sum() > 0.02 * size.sum()
    in_a_home = matter and top[leaps[0]] < MOST_STEADY_W
    return float(top[leaps[0]]) if in_a_home and peak > 4 * np.median(size) else 0


def _below_faults(watts: Floats, most: float) -> float:
    """Return the peak without the readings that are more likely a fault than a load; or 0.

    They are few or all the same, stand far above the rest, are more than a home's appliance draws
    in such rows, and hold enough energy to matter.
    """
    least = min(_MOST_BRIEF_W, most)
    size = np.abs(watts)
    some = np.nan_to_num(size[:: 1 + len(size) // 20_000])  # with no leap in these, there is none
    if not len(_leaps(np.unique(np.append(some, size[size > some.max()])), least)):
        return 0
    seen = size[size > 0]
    levels, counts = np.unique(seen, return_counts=True)
    for at in _leaps(levels, least):
        high, rows = levels[at + 1 :], counts[at + 1 :]
        few = rows.sum() <= max(
            len(seen) // 10, min(_FEW_ROWS, len(seen) // 3, len(seen) - _FEW_ROWS)
        )
        codes = len(high) <= 3 and len(np.unique(seen[seen <= levels[at]][:1000])) > 20
        steady = len(high) > 1 and high[0] > 0.85 * high[-1]  # as a car's charger is
        steady &= not np.nanmin(watts) < -levels[at] < levels[at] < np.nanmax(watts)  # one way
        beyond = not steady or high[0] > min(MOST_STEADY_W, most)
        if (few or codes) and beyond and high @ rows > 0.02 * seen.sum():
            return float(levels[at])
    return 0


def _leaps(levels: Floats, least: float) -> Ticks:
    """Return the sorted levels after which the next is far higher, and at least so high.

    In a home a shorter leap will do, if a few levels beyond it reach further than a load does.
    """
    wild = (levels[-1] > np.maximum(3 * levels[:-1], MOST_STEADY_W)) & (levels[:-1] < MOST_STEADY_W)
    wild[:-_FEW_ROWS] = False
    ratio = np.where(wild, 1.5, 2.5)
    return np.flatnonzero((levels[1:] > ratio * levels[:-1]) & (levels[1:] >= least))


def spikes(watts: Floats) -> Flags:
    """Return the few readings [W] that are beyond a home, and far beyond all the site's others.

    A real load starts and stops within rows, and so leaves readings of every size below its own.
    """
    if (peak := _peak(watts)) <= LEAST_SPIKE_W:
        return np.zeros(len(watts), bool)
    size = np.abs(watts)
    seen = size[size > 0]
    # One value far above the rest. The first rows nearly always show that there is none.
    next_highest = (some[some < peak].max(initial=0) for some in (seen[:1000], seen))
    if all(100 * level < peak for level in next_highest) and seen.min() < peak:
        return (size == peak) | spikes(np.where(size == peak, np.nan, watts))
    far = int(np.count_nonzero(seen > 1000 * np.median(seen[:: 1 + len(seen) // 1000])))
    first = max(len(seen) - 2 - max(len(seen) // 20, min(3, len(seen) // 8), far), 0)
    seen.partition(first)
    top = np.sort(seen[first:])
    usual_peak = top[max(-len(top), -2 - max(len(seen) // 1000, _FEW_ROWS - 1))]
    below_a_leap = top[:-1][top[1:] > np.maximum(10 * top[:-1], LEAST_SPIKE_W)]
    limit = below_a_leap.min(initial=max(100 * usual_peak, 2 * LEAST_SPIKE_W))
    high = size > limit
    if (np.abs(size[high] / 2**16 - 0.97) <= 0.03).all():
        return high  # export of a few kilowatts, wrapped around in 16 bits
    if len(runs(high, 3)) and np.median(size[high]) < 30 * limit and np.ptp(size[high]) > 0:
        return high & False  # it runs for a while and varies, as a rare large load would
    return high
