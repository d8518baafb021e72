"""Large and cycling loads with the detail that a fine meter shows: surges, ramps and short runs.

The figures are ranges of typical ratings and habits; none is fitted to a site.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from wattsplit.readings import DAY, HOUR, Array
from wattsplit.readings.runs import row_means, stacked
from wattsplit.simulate import seasonal
from wattsplit.simulate.appliances import MINUTE, Watts, between
from wattsplit.simulate.weather import Weather, drift

STEP = 10  # seconds, at which homes are composed


def _on(starts: Watts, seconds: Watts, size: int) -> Array:
    """Return the share of each row that lies in a run."""
    moments, count = stacked(starts / STEP, (starts + seconds) / STEP, np.ones(len(starts)))
    return row_means(moments, count.clip(max=1), size)


def _awake(rng: Generator, size: int, a_day: float) -> Watts:
    """Return seconds at which people do something: mostly at a few times of the day."""
    days = size * STEP // DAY + 1
    count, peaks = rng.poisson(a_day * days), rng.normal([7.5, 12.5, 18.5, 21], 1)
    hours = rng.normal(
        rng.choice(peaks, count, p=rng.dirichlet([3, 1, 3, 2])), between(rng, 0.6, 3)
    )
    return rng.integers(0, days, count) * DAY + hours % 24 * HOUR


def _cycles(rng: Generator, size: int, period: float, jitter: float) -> Watts:
    return (period * rng.lognormal(0, jitter, int(1.5 * size * STEP / period) + 2)).cumsum()


def _from_minutes(rng: Generator, watts: Watts, size: int) -> Array:
    """Play minutes a little too slowly, so that switchings fall anywhere in a row."""
    moments = np.arange(len(watts)) * (MINUTE / STEP) * 1.0007 + rng.uniform(0, MINUTE / STEP)
    return row_means(moments + rng.uniform(0, 0.99 * MINUTE / STEP, len(watts)), watts, size)


def _as_motor(rng: Generator, watts: Array, settling: float = 0.15) -> Array:
    """Add a surge at each start, and let the power settle up or down after it."""
    rows, on = np.arange(len(watts)), watts > 0.1 * watts.max()
    since = (rows - np.maximum.accumulate(np.where(on, 0, rows))).astype(np.float32)
    shape = 1 + np.float32(rng.normal(0, settling)).clip(-0.5, 0.5) * np.exp(
        -np.minimum(since / np.float32(between(rng, 30, 900) / STEP), 20)
    )
    shape[since == 1] += between(rng, 0.02, 1) * rng.exponential(1, np.count_nonzero(since == 1))
    return watts * np.where(on, shape, 1)


def water_heater(rng: Generator, weather: Weather, size: int) -> Array:
    """A tank that reheats after draws, and now and then for its own losses; or one on a timer."""
    if rng.random() < 0.3:
        return _from_minutes(rng, seasonal.water_heater(rng, weather), size)
    power = rng.choice([1500, 2000, 3000, 3000, 3500, 3800, 4500, 4500, 4500, 5500])
    draws = _awake(rng, size, between(rng, 1.2, 14))
    losses = _cycles(rng, size, between(rng, 2, 14) * HOUR, 0.25)
    least = between(rng, 150, 900) * HOUR / power  # seconds: the thermostat's dead band
    drawn = between(rng, 3000, 18000) * HOUR / power * size * STEP / DAY / max(1, len(draws))
    spread = rng.uniform(0.4, 1.2)
    seconds = [
        least + drawn * rng.lognormal(-(spread**2) / 2, spread, len(draws)),
        least * rng.lognormal(0, 0.12, len(losses)),
    ]
    return (
        power * rng.uniform(0.85, 1.08) * _on(np.r_[draws, losses], np.concatenate(seconds), size)
    )


def compressor(rng: Generator, weather: Weather, size: int) -> Array:
    """A heat pump or an air conditioner, perhaps with a blower that runs on, or a soft start."""
    warm = weather.temperature.mean() > 17
    by_minute = (seasonal.air_conditioner if warm else seasonal.heat_pump)(rng, weather)
    if rng.random() < 0.25:  # oversized: it cycles every few minutes for hours
        period, top = between(rng, 6, 25), np.quantile(by_minute, 0.98)
        duty = uniform_filter1d(by_minute, 120) / (top + 1) * rng.uniform(0.5, 1)
        phase = np.cumsum(np.exp(0.2 * drift(rng, len(duty), 60)) / period)
        cycling = drift(rng, len(duty), 400) > rng.uniform(-2, 0.5)
        by_minute = top * np.where(cycling, phase % 1 < duty, duty)
    watts = _as_motor(rng, _from_minutes(rng, by_minute * between(rng, 0.5, 1.1), size))
    if rng.random() < 0.35:
        return uniform_filter1d(watts, int(between(rng, 20, 240) / STEP))
    if rng.random() < 0.5:
        on = watts > 0.2 * watts.max()
        watts += between(rng, 100, 700) * (on | np.roll(on, rng.integers(0, 12)))
    return watts


def ev(rng: Generator, weather: Weather, size: int) -> Array:
    """A car that stops at its limit, or tapers off when it is full."""
    watts = seasonal.ev(rng, weather)
    if rng.random() < 0.7:
        watts *= watts > 0.97 * watts.max()
    return uniform_filter1d(_from_minutes(rng, watts, size), rng.integers(1, 5))


def space_heater(rng: Generator, weather: Weather, size: int) -> Array:
    """Resistance heating on a thermostat, used for hours on end."""
    starts = _cycles(rng, size, period := between(rng, 3, 50) * MINUTE, between(rng, 0.03, 0.3))
    need = rng.uniform(0.1, 0.6) * np.exp(0.4 * drift(rng, len(starts), 6 * HOUR / period))
    used = drift(rng, len(starts), 5 * HOUR / period) > rng.uniform(-1.5, 1)
    return between(rng, 500, 5000) * _on(starts[used], (period * need)[used], size)


def pump(rng: Generator, weather: Weather, size: int) -> Array:
    """A pool's pump on a timer, a well's on demand, or a sump's at all hours."""
    if (kind := rng.random()) < 0.4:
        return _as_motor(rng, _from_minutes(rng, seasonal.pool_pump(rng, weather), size), 0.04)
    if kind < 0.75:
        starts = _awake(rng, size, between(rng, 4, 40))
    else:
        starts = _cycles(rng, size, between(rng, 15, 240) * MINUTE, between(rng, 0.05, 0.6))
    seconds = between(rng, 25, 240) * rng.lognormal(0, between(rng, 0.05, 0.5), len(starts))
    return _as_motor(rng, between(rng, 400, 1900) * _on(starts, seconds, size), 0.05)


def furnace(rng: Generator, weather: Weather, size: int) -> Array:
    """A blower or a circulator that follows a thermostat, after a burner's small fan."""
    starts = _cycles(rng, size, period := between(rng, 12, 150) * MINUTE, between(rng, 0.03, 0.5))
    swing = between(rng, 0.05, 0.7) * drift(rng, len(starts), 5 * HOUR / period)
    used = drift(rng, len(starts), 8 * HOUR / period) > rng.uniform(-2.5, 0.5)
    on = _on(starts[used], (period * rng.uniform(0.1, 0.6) * np.exp(swing))[used], size)
    burner = between(rng, 30, 200) * int(rng.integers(2)) * np.roll(on, -rng.integers(2, 9))
    return _as_motor(rng, between(rng, 90, 900) * on, 0.08) + burner


def plant(rng: Generator, weather: Weather, size: int) -> Array:
    """Anything that is switched on for the working day, or for the night."""
    days = np.flatnonzero(rng.random(size * STEP // DAY + 1) < rng.uniform(0.5, 1.1))
    starts = days * DAY + HOUR * rng.normal(rng.normal(9, 5), between(rng, 0.01, 1.5), len(days))
    seconds = between(rng, 1, 12) * HOUR * rng.lognormal(0, between(rng, 0.01, 0.4), len(days))
    wander = 1 + between(rng, 0.003, 0.08) * drift(rng, size, between(rng, 3, 300))
    return np.asarray(between(rng, 80, 2500) * _on(starts, seconds, size) * wander, np.float32)


# By the kind that the second look names: how to simulate it, and the share of homes with one.
MACHINES: dict[str, tuple[Callable[[Generator, Weather, int], Array], float]] = {
    "water_heater": (water_heater, 0.3),
    "compressor": (compressor, 0.4),
    "ev": (ev, 0.18),
    "space_heater": (space_heater, 0.15),
    "pump": (pump, 0.25),
    "furnace": (furnace, 0.35),
    "plant": (plant, 0.3),
}
