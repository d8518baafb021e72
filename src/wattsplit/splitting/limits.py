"""What a part's energy cannot pass, however its range was calibrated."""

import numpy as np
import pandas as pd

from wattsplit.model.card import Sign
from wattsplit.readings import DAY, MAINS, QUARTER, Grid, Readings
from wattsplit.readings.resample import Floats
from wattsplit.splitting.always_on import DUSK, daily_floors, near_export
from wattsplit.splitting.profile import mean_by_step

Bounds = tuple[float, float]
_FLOOR_STEP = 300  # seconds: short enough to fall between a fridge's runs, and long for noise
_MONTH_DAYS = 30


def by_sign(sign: Sign, most: float) -> Bounds:
    """No part changes its sign, or is larger than `most`."""
    return 0.0 if sign == "load" else -most, 0.0 if sign == "generation" else most


def within(kwh: float, bounds: Bounds, limits: Bounds) -> Bounds:
    """Cut a range down to its limits. It still holds the estimate."""
    return min(kwh, max(bounds[0], limits[0])), max(kwh, min(bounds[1], limits[1]))


def meter_floors(readings: Readings, sources: list[Floats], circuits: list[Floats]) -> pd.Series:
    """Return the watts that the meter, less those circuits, hardly drops below on each day.

    Days count from 1970. While `sources` generate, the meter hides its floor.
    """
    step = _FLOOR_STEP if readings.step < QUARTER else QUARTER
    means = mean_by_step(readings, readings.column(MAINS), step)
    seconds, mains = means.index.to_numpy(), means.to_numpy()
    hidden = near_export(readings, mains, step) | np.isnan(mains)
    for watts in sources:
        own = mean_by_step(readings, watts, step).to_numpy()
        hidden |= own < DUSK * np.fmin.reduce(own, initial=0)
    for watts in circuits:
        mains = mains - mean_by_step(readings, watts, step).fillna(0).to_numpy()
    return daily_floors(seconds[~hidden], mains[~hidden])


def most_always_on(floors: pd.Series, period: Grid) -> float:
    """Return the most [W] that can have been always on in a period: the meter's own floor.

    What is always on may change from one month to the next, but a few days of a higher floor are
    the weather.
    """
    own = floors.loc[period.start // DAY : (period.end - 1) // DAY].to_numpy()
    if not len(own):
        return np.inf
    months = np.array_split(own, max(1, round(len(own) / _MONTH_DAYS)))
    return float(min(own.mean(), sum(np.median(month) * len(month) for month in months) / len(own)))
