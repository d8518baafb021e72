"""Whether the same numbers are a business's kilowatts or a home's watts."""

import numpy as np

from wattsplit.readings.resample import DAY, Floats
from wattsplit.readings.steps import HOUR_US, Ticks
from wattsplit.readings.wallclock import is_weekend

# The log-odds of an empty home, and of one that is lived in, against a business: a weight for each
# of `traits`. They are a logistic regression's, which benchmarks/misreading_weights.py fits.
_BY_THE_HOUR = np.array(
    [
        [6.0, -2.1, 0.9, 1.3, -8.1, -2.2, 4.2, 5.2, -1.4],
        [2.4, 5.9, 6.5, 1.6, -1.4, -2.6, 4.3, 3.5, -1.0],
    ]
)
_BY_THE_DAY = np.array(
    [[2.0, -2.6, -0.1, -0.9, -5.9, -5.5, -2.0], [3.1, 5.0, -2.0, 0.9, 0.8, -4.9, 4.4]]
)


def odds_of_business(wall: Ticks, numbers: Floats, step: int) -> float:
    """Return the log-odds that numbers are a business's kW, against a home's watts."""
    homes = (_BY_THE_HOUR if step < DAY else _BY_THE_DAY) @ traits(wall, numbers, step)
    return float(-np.logaddexp(*homes))


def traits(wall: Ticks, numbers: Floats, step: int) -> list[float]:
    """Return what tells them apart, each within the range that real sites show.

    A business rests at weekends, changes smoothly and draws most by day; and the larger, the rarer.
    An empty home is small, has no peaks and exports nothing.
    """
    hours, which = np.unique(wall // HOUR_US, return_inverse=True)
    hourly, size = np.bincount(which, numbers) / np.bincount(which), usual_power(numbers) or 1
    low, middle, high = np.quantile(hourly, [0.05, 0.5, 0.95])
    found = [
        1,
        _decades(size / 100, -1, 2),
        _decades((high - low) / size, -1.3, 0.5),
        (high + low - 2 * middle) / (high - low or 1),
        float(hourly.min() < 0),
        np.clip(weekend_rest(wall, numbers), -0.5, 2.5),
    ]
    if step >= DAY:  # a day's total hides the switching
        moves = np.abs(np.diff(hourly, prepend=hourly[-1]))
        return [*found, _decades(np.quantile(moves, 0.75) / size, -1.7, 0)]
    return [
        *found,
        _decades(_roughness(hours, hourly, numbers), -1.5, 0),
        _decades(_restlessness(hourly), -0.8, 0.3),
        np.clip(day_above(wall, numbers, range(5)), 0, 5),
    ]


def usual_power(watts: Floats) -> float:
    """Return a site's usual power, of which its solar says little."""
    return float(max(watts.clip(min=0).mean(), np.abs(watts).mean() / 3))


def _decades(ratio: float, least: float, most: float) -> float:
    return float(np.log10(np.clip(ratio, 10**least, 10**most)))


def _restlessness(hourly: Floats) -> float:
    """Return the hours' moves against their spread. A large site swings only once a day."""
    if len(hourly) < 12 or not np.ptp(hourly):
        return 0.5  # which says nothing
    return float(np.mean(np.diff(hourly) ** 2) / hourly.var())


def _roughness(hours: Ticks, hourly: Floats, watts: Floats) -> float:
    """Return how far an hour lies from its neighbours, for its size, while no sun plays a part."""
    if np.count_nonzero(dark := (hours % 24 >= 19) | (hours % 24 < 7)) >= 8:
        watts = hourly[dark]
    bends = np.abs(np.diff(watts, 2)) if len(watts) > 2 else np.abs(watts)
    return float(np.quantile(bends, 0.6) / (np.abs(watts).mean() or 1))


def day_above(wall: Ticks, watts: Floats, hours: range) -> float:
    """Return how clearly the working hours draw more than these others."""
    hour = wall // HOUR_US % 24
    others = watts[(hour >= hours.start) & (hour < hours.stop)]
    return _contrast(watts[(hour >= 9) & (hour < 16)], others) if others.any() else 0


def weekend_rest(wall: Ticks, watts: Floats) -> float:
    """Return how clearly working days draw more than weekends. A home seldom passes 1."""
    days, hour = np.divmod(wall // HOUR_US, 24)
    at_work = ((hour >= 8) & (hour < 17)) | (not np.ptp(hour))
    days, which = np.unique(days[at_work], return_inverse=True)
    means = np.bincount(which, watts[at_work]) / np.bincount(which)
    weekend = is_weekend(days)
    return _contrast(means[~weekend], means[weekend]) / (0.8 + 3 / max(weekend.sum(), 1))


def _contrast(high: Floats, low: Floats) -> float:
    """Return how far one group's median lies above another's, in their usual deviations."""
    if min(len(high), len(low)) < 2:
        return 0
    spread = np.concatenate([np.abs(side - np.median(side)) for side in (high, low)]).mean()
    return float((np.median(high) - np.median(low)) / (spread + 0.03 * abs(np.median(high)) or 1))
