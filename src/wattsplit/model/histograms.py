"""How often, and when, a whole file's mains rises, falls or holds by each power.

A charger or a heating element draws one power, which piles up in these histograms over months,
even if no single week shows it. Training and splitting both call this.
"""

import numpy as np
from numpy.typing import NDArray

from wattsplit.readings import Array

BINS, HEIGHTS = 56, 16
# Events a day. `cos` and `sin` weigh them by their time, and `rhythm` is the length of the two.
# The last four are their excess over an even spread. The mild days are the lowest third.
CHANNELS = (
    *("count", "hour_cos", "hour_sin", "rhythm", "busiest_hour", "again_next_day"),
    *("season_cos", "season_sin", "weekend", "mild_days"),
)
_LEAST_W, _MOST_W = 40.0, 16_000.0  # the bins are 11% wide
_MONTHS = 12


def histograms(rows: Array) -> Array:
    """Return `[CHANNELS, HEIGHTS, BINS]` for the hourly network's rows."""
    mains, least, median, mean, _, _, floor = rows[:7]
    clock, weekday, season = rows[-3:]
    seen, has_clock = mains == mains, clock[0] == clock[0]
    heights = np.fmax(_heights(mains, least, median, floor), 1)
    bins = np.log(heights / _LEAST_W) * np.float32(BINS / np.log(_MOST_W / _LEAST_W)) + 1
    bins = bins.clip(0, BINS).astype(np.int32)  # the first is for no event
    again = np.pad(np.abs(bins[:, 24:] - bins[:, :-24]) <= 1, ((0, 0), (0, min(24, len(mains)))))
    bins += np.arange(HEIGHTS, dtype=np.int32)[:, None] * (BINS + 1)

    def counted(classes: NDArray[np.generic], count: int) -> Array:
        places = (bins * count + classes.astype(np.int32)).ravel()
        table = np.bincount(places, minlength=HEIGHTS * (BINS + 1) * count)
        return table.reshape(HEIGHTS, BINS + 1, count)[:, 1:].astype(np.float32)

    by_hour = counted(clock if has_clock else np.arange(len(mains)) % 24, 24)
    cos, sin = np.inner(_circle(24), by_hour)
    of_hours = [by_hour.sum(2), cos * has_clock, sin * has_clock, np.hypot(cos, sin)]
    of_hours += [by_hour.max(2), counted(again, 2)[..., 1]]

    level = np.convolve(mean, np.ones(24))[12 : 12 + len(mean)]
    mild = level <= np.quantile(level[seen], 1 / 3)
    days = (season * _MONTHS // 1 % _MONTHS).astype(int) * 4 + (weekday > 4.5) * 2 + mild
    kinds = np.arange(4 * _MONTHS)
    weights = np.vstack([_circle(_MONTHS, 0.5)[:, kinds // 4], kinds // 2 % 2, kinds % 2])
    weights -= weights @ np.bincount(days[seen], minlength=len(kinds))[:, None] / seen.sum()
    of_days = np.inner(weights.astype(np.float32), counted(days, len(kinds)))
    return np.vstack([of_hours, of_days], dtype=np.float32) * np.float32(24 / seen.sum())


def _circle(parts: int, offset: float = 0) -> Array:
    angles = (np.arange(parts, dtype=np.float32) + offset) * (2 * np.pi / parts)
    return np.stack([np.cos(angles), np.sin(angles)])


def _heights(mains: Array, least: Array, median: Array, floor: Array) -> Array:
    """Return each hour's steps, peaks and excesses [W]. Only the positive ones are events."""
    padded = np.pad(mains, 6, constant_values=np.nan)
    at = {hours: padded[6 + hours :][: len(mains)] for hours in range(-2, 7)}
    two = np.minimum(mains, at[1])  # what is held for so many hours
    three = np.minimum(two, at[2])
    five = np.minimum(three, np.minimum(at[3], at[4]))
    flat = np.abs(at[1] - mains) < 0.04 * (mains - floor) + 30
    steps = [mains - at[-1], at[-1] - mains, two - at[-2], two - at[3]]
    peaks = [mains - np.maximum(at[-1], at[1])]
    peaks += [held - np.maximum(at[-2], at[end]) for held, end in ((two, 3), (three, 4), (five, 6))]
    plateaus = [(two - floor) * flat, (two - at[-2]) * flat]
    excesses = [mains - floor, mains - median, mains - least, median - floor, median - mains]
    return np.stack([*steps, *peaks, *plateaus, *excesses, -mains])
