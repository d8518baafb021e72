"""Ways to make a real year of one load, or of a home's rest, into another that is as likely."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hourly.years import COOLING, HOURS, LAUNDRY, SOLAR, WATER_HEATER, weekly_means
from wattsplit.readings import Array
from wattsplit.simulate.appliances import between
from wattsplit.simulate.weather import drift


def mean_w(watts: Array) -> float:
    seen = watts[::5][watts[::5] == watts[::5]]
    return float(np.abs(seen).mean()) if len(seen) else 0.0


def quantile(watts: Array, share: float) -> np.float32:
    """Return a quantile, roughly and quickly."""
    seen = np.sort(watts[::5][watts[::5] == watts[::5]])
    return seen[int(share * len(seen))] if len(seen) else np.float32(0)


def some_months(rng: Generator, least: float = 0.2, most: float = 0.8) -> NDArray[np.bool_]:
    """Return one span of the year, with a share of it between these."""
    return np.roll(np.arange(HOURS) < rng.uniform(least, most) * HOURS, rng.integers(HOURS))


def calm_weeks(rng: Generator, rest: Array, winter: float, summer: float) -> NDArray[np.int64]:
    """Replace the weeks in which a rest must hold heating or cooling that is not metered.

    A network can tell that from metered heating only by learning each home by heart. `winter` and
    `summer` are the most that a week may use, in times a mild one.
    """
    weekly, number = weekly_means(rest), np.arange(52)
    if np.count_nonzero(seen := weekly == weekly) < 4:
        return number
    most = np.where(np.abs(number - 28) < 10, summer, winter)
    mild = np.quantile(weekly[seen], 0.25)
    kept = weekly <= mild * (1 + (most - 1) * rng.uniform(0.4, 1)) + 40
    apart = np.abs((number[:, None] - number[kept] + 26) % 52 - 26)
    nearest = number[kept][(apart + rng.uniform(0, 12, apart.shape)).argmin(axis=1)]
    return np.where(kept | ~seen, number, nearest)


def nearby_weeks(rng: Generator, rest: Array) -> NDArray[np.int64]:
    """Draw each week from a few weeks away, or in the spring for the autumn."""
    weeks = np.arange(52) + rng.integers(-4, 5, 52) + rng.integers(-3, 4)
    weeks = (2 - weeks if rng.random() < 0.5 else weeks) % 52
    return np.where(np.isnan(rest.reshape(52, 168)[weeks, 84]), np.arange(52), weeks)


def in_order(watts: Array, weeks: NDArray[np.int64]) -> Array:
    return watts.reshape(52, 168)[weeks].ravel()


def shifted(rng: Generator, watts: Array, use: int, simulated: bool = False) -> Array:
    """Move a load by some days, and people's habits by an hour or two."""
    if use <= COOLING and rng.random() < 0.4:
        watts = np.roll(watts, rng.integers(-2, 3))
    if (use <= COOLING or (simulated and use == SOLAR)) and rng.random() < 0.6:
        return watts  # in its own weather, which homes of one study share
    if use in (WATER_HEATER, LAUNDRY):
        return np.roll(watts, 168 * rng.integers(-3, 4) + rng.integers(-1, 2))
    moved = np.roll(watts, 24 * rng.integers(-14, 15))
    late = np.float32(rng.uniform(-0.6, 0.6) if use == SOLAR else 0)
    return moved + abs(late) * (np.roll(moved, 1 if late > 0 else -1) - moved)


def blended(rng: Generator, watts: Array, other: Array) -> Array:
    share = np.float32(rng.uniform(0.15, 0.6))
    mixed = (1 - share) * watts + share * np.where(other == other, other, watts)
    return mixed * np.float32(1.1)


def warped(rng: Generator, watts: Array) -> Array:
    """Change how a load is spread over the day, the weeks and its own levels."""
    turns = np.arange(24) * 2 * np.pi / 24
    by_hour = sum(rng.normal(0, 0.2) * np.cos(n * turns + rng.uniform(0, 7)) for n in (1, 2, 3))
    by_day = 0.08 * drift(rng, HOURS // 24, 1) + 0.08 * drift(rng, HOURS // 24, 60)
    usual = mean_w(watts) + 1
    bent = usual * (watts / usual) ** np.float32(rng.uniform(0.88, 1.12))
    return (bent * np.exp(by_day[:, None] + by_hour).ravel()).astype(np.float32)


def mean_of(watts: Array, hours: int) -> Array:
    """Return the mean of the hours around, with the year's ends joined."""
    padded = np.pad(np.nan_to_num(watts), (hours // 2 + 1, (hours - 1) // 2), "wrap")
    total = padded.cumsum(dtype=float)
    return ((total[hours:] - total[:-hours]) / hours).astype(np.float32).clip(0)


def reweathered(rng: Generator, watts: Array, wanted: Array) -> Array:
    """Put a real heater's or cooler's days in the order that another climate asks for."""
    days, asked = (np.roll(own, -4).reshape(-1, 24) for own in (watts, wanted))  # from 04:00
    days = days[np.isfinite(days).all(axis=1)]
    days = days[days.mean(axis=1).argsort()]
    energy, asked = days.mean(axis=1), asked.mean(axis=1)
    if len(days) < 30 or not asked.any():
        return watts
    asked = asked * np.quantile(energy, 0.98) / asked.max() * rng.uniform(0.7, 1.1)
    nearest = energy.searchsorted(asked) + rng.integers(-4, 4, len(asked)) * (asked > 0)
    return np.roll(days[nearest.clip(0, len(days) - 1)].ravel(), 4)


def stored(rng: Generator, watts: Array) -> Array:
    """Return storage heaters that take in, by night, the heat that another heating gives."""
    need = watts.reshape(-1, 24).mean(axis=1)
    need = np.convolve(need - np.quantile(need, 0.15), [0.2, 0.5, 0.3], "same").clip(0)
    opens, hours = rng.choice([20, 21, 22, 22, 23, 24, 24.5, 25]), rng.uniform(6, 10)
    shares = need / (need.max() + 1) * rng.uniform(0.6, 1.5, (rng.integers(1, 5), 1))
    lengths = hours * shares.clip(max=1)[..., None]
    starts = (hours - lengths) * rng.choice([0, 0, 0.5, 1])  # some are timed to be full at dawn
    edges = np.arange(25) - opens % 1
    heaters = np.diff((edges - starts).clip(0, lengths)).mean(axis=0)
    if rng.random() < 0.3:  # and are topped up in the afternoon
        heaters[:, rng.integers(14, 17) :][:, :2] += (shares.mean(axis=0)[:, None] - 0.5).clip(0, 1)
    return (np.roll(heaters, int(opens)).ravel() * between(rng, 2500, 14000)).astype(np.float32)


def regulated(rng: Generator, watts: Array) -> Array:
    """Give heating or cooling a steadier thermostat, another set point, or days off."""
    daily = mean_of(watts, 24) + 1
    if rng.random() < 0.4:
        steady = mean_of(watts, rng.choice([2, 3, 6, 24]))
        watts = watts + np.float32(rng.uniform(0.3, 1)) * (steady - watts)
    if rng.random() < 0.5:
        peak = quantile(daily, 0.95)
        wanted = (daily / peak) ** np.float32(rng.uniform(0.7, 1.3)) - rng.uniform(-0.05, 0.25)
        watts = watts * (wanted * peak / daily).clip(0, 1.5).astype(np.float32)
    if rng.random() < 0.2:
        watts = watts * (drift(rng, HOURS, between(rng, 24, 400)) > rng.uniform(-1.2, 0))
    return watts


def varied_rest(rng: Generator, rest: Array) -> Array:
    """Rescale what is not metered, move its floor, and add loads that look like the uses."""
    floor = quantile(rest, 0.03)
    rest = (
        rest + (rng.lognormal(0, 0.25) - 1) * (rest - floor) + floor * (rng.lognormal(0, 0.3) - 1)
    )
    if rng.random() < 0.25:  # something that is always on comes or goes
        rest = rest + some_months(rng, 0.15, 0.85) * between(rng, 30, 300)
    if rng.random() < 0.1:  # a pool's pump, for longer in summer
        hours = rng.uniform(2, 9) - rng.uniform(0, 3) * np.cos(np.arange(HOURS) * 2 * np.pi / HOURS)
        since = (np.arange(HOURS) - rng.normal(9, 4)) % 24
        rest = rest + between(rng, 250, 1900) * (np.repeat(hours[::728], 728) - since).clip(0, 1)
    if rng.random() < 0.2:
        rest = (rest * (1 + 0.08 * drift(rng, HOURS, 24 * 20))).astype(np.float32)
    return rest.clip(0).astype(np.float32)
