"""The always-on load: each day's floor, and the level that those make through time."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from wattsplit.model.network import Estimate
from wattsplit.readings import DAY, HOUR, MAINS, QUARTER, Readings, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.rounding import unrounded
from wattsplit.readings.steps import Flags, Ticks
from wattsplit.splitting.profile import EXPORT_W, SiteProfile, mean_by_step

DUSK = 0.01  # of the highest generation
_QUIET_W, _QUIET_SHARE = 300.0, 1 / 8  # of the appliances, for that much of a day
_FLOOR_QUANTILE = 0.1  # of a day's steps: not the least, which an outage would set
_LEVEL_DAYS = 15  # a median over these keeps a lasting step sharp, and passes over a short one


def with_always_on(
    profile: SiteProfile, readings: Readings, given: Sequence[tuple[Estimate, int]], step: int
) -> SiteProfile:
    """Return the profile with the always-on power that the given appliances leave in such steps."""
    rounding = profile.survey.rounding_w if profile.survey and step == HOUR else 0.0
    # Smoothing as far as the rounding allows would lift a floor, and none would sink it.
    floors = always_on_by_day(readings, given, step, max(0.3 * rounding, rounding - 350))
    if floors.empty:
        return profile.model_copy(update={"always_on_w": 0.0})
    levels = floors.rolling(_LEVEL_DAYS, 1, center=True).median().round(1)
    (_, first), *changes = levels[levels.diff() != 0].items()
    return profile.model_copy(update={"always_on_w": first, "always_on_changes": (*changes,)})


def near_export(readings: Readings, mains: Floats, step: int) -> Flags:
    """Return which steps lie within two hours of an export. A meter of import alone shows 0 W."""
    reach = 2 * HOUR // step
    hidden = any(finding.name == "only_import" for finding in readings.findings)
    exports = mains < (-EXPORT_W if hidden else EXPORT_W)
    return np.convolve(exports, np.ones(2 * reach + 1))[reach:-reach] > 0


def always_on_by_day(
    readings: Readings,
    given: Iterable[tuple[Estimate, int]],
    step: int = QUARTER,
    rounding_w: float = 0.0,
) -> pd.Series:
    """Return each day's floor [W] of what the given appliances leave of the mains.

    Daylight at a site that generates says little about it, and is left out.
    """
    mains = mean_by_step(readings, readings.column(MAINS), step)
    starts, left = mains.index.to_numpy(), unrounded(mains.to_numpy(), rounding_w)
    light = near_export(readings, left, step)
    taken, busy = np.zeros((2, len(left)))
    for estimate, row in given:
        grid = estimate.grid.at_step(step)
        rows = slice(*np.searchsorted(starts, [grid.start, grid.end]))
        watts = resample(estimate.watts[row], estimate.grid, grid)
        watts = watts[(starts[rows] - grid.start) // step]
        if (sign := estimate.card.appliances[row].sign) == "generation":
            light[rows] |= watts < min(EXPORT_W * estimate.scale, DUSK * watts.min(initial=0))
        else:
            taken[rows] += watts.clip(min=0) if sign == "load" else watts
            busy[rows] += np.abs(watts) / estimate.scale
    kept = ~(light | np.isnan(left))
    # What is left of a large load is mostly the error of its estimate.
    quiet, day = kept & (busy < _QUIET_W), np.unique(starts // DAY, return_inverse=True)[1]
    quiet &= (np.bincount(day, quiet) >= _QUIET_SHARE * np.bincount(day, kept))[day]
    if quiet.sum() > _FLOOR_QUANTILE * kept.sum():
        kept = quiet
    return daily_floors(starts[kept], (left - taken)[kept])


def daily_floors(seconds: Ticks, watts: Floats) -> pd.Series:
    """Return the level that each day hardly drops below. `seconds` are in order.

    This is a quantile by day, several times as fast as that of pandas.
    """
    days, count = np.unique(seconds // DAY, return_counts=True)
    table = np.full((len(days), count.max(initial=0)), np.inf)
    table[np.arange(table.shape[1]) < count[:, None]] = watts
    table.sort()
    place, each = (count - 1) * _FLOOR_QUANTILE, np.arange(len(days))
    below, above = table[each, place.astype(int)], table[each, np.ceil(place).astype(int)]
    return pd.Series((below + (above - below) * (place % 1)).clip(min=0), days)
