"""A year, by the hour, of the loads that are simulated anew for each composed home."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hourly.varying import mean_of, quantile
from hourly.years import HOURS
from wattsplit.readings import Array
from wattsplit.simulate.appliances import between
from wattsplit.simulate.weather import drift

TOP_UP_WH = 150, 1000  # what a tank loses before it heats again
_CHARGERS_W = {1300: 0.16, 2200: 0.08, 3400: 0.38, 6800: 0.24, 10000: 0.14}


def tank(rng: Generator, busy: Array) -> Array:
    """Return the watts of a water heater whose taps run when the home's other loads are `busy`."""
    awake = np.sqrt((np.nan_to_num(busy) - quantile(busy, 0.25)).clip(0, 3000))
    awake = awake + 0.4 * np.roll(awake, -1)
    hour = np.arange(24)
    habit = 0.35 + sum(
        rng.uniform(0, most)
        * np.exp(-(((hour - rng.normal(usual, 1.3)) / rng.uniform(0.8, 2.5)) ** 2))
        for usual, most in ((7, 3), (19.5, 1.3))
    )
    rate = awake * np.resize(habit, HOURS)
    rate /= 24 * rate.mean() + 1e-6
    showers = rng.poisson(rate * between(rng, 0.25, 3.5))
    taps = rng.poisson(rate * between(rng, 1, 10))
    drawn = showers * rng.uniform(1100, 2200) * rng.lognormal(0, 0.35, HOURS)
    drawn += taps * rng.uniform(100, 300) * rng.lognormal(0, 0.6, HOURS)
    winter = 1 + rng.uniform(0.1, 0.3) * np.cos((np.arange(HOURS) / HOURS - 0.1) * 2 * np.pi)
    power, deadband = rng.choice([2000, 3000, 3800, 4500, 4500, 4500]), between(rng, *TOP_UP_WH)
    lost = ((drawn + between(rng, 35, 110)) * winter).tolist()
    allowed = np.ones(24)
    if rng.random() < 0.2:  # it waits for the cheap hours, and perhaps for a few at noon
        opens, power = rng.choice([21, 22, 22.5, 23, 24, 25, 25.5]), between(rng, 1800, 5000)
        allowed = ((hour + 1 - opens) % 24).clip(max=1) * ((hour + 1 - opens) % 24 < 8)
        allowed[rng.integers(12, 16) :][:2] = rng.random() < 0.3
    most, first = np.resize(allowed, HOURS) * power, rng.random(HOURS)
    lacking, heating, watts = 0.0, False, []
    for wh, whole, left in zip(lost, most.tolist(), (most * first).tolist(), strict=True):
        lacking += wh
        given = min(lacking, whole if heating else left) if heating or lacking > deadband else 0
        lacking -= given
        heating = lacking > 0 and (heating or given > 0 or not whole)
        watts.append(given)
    return np.array(watts, np.float32)


def hydronic(rng: Generator, heating: Array) -> Array:
    """Return a heat pump that warms floors or radiators as `heating` is needed, and a tank too."""
    coldest_w = between(rng, 500, 3500)
    watts = heating * coldest_w / (quantile(mean_of(heating, 24), 0.95) + 50)
    if rng.random() < 0.5:  # it modulates
        hunting = 1 + between(rng, 0.04, 0.3) * drift(rng, HOURS, between(rng, 0.3, 2))
        watts = mean_of(watts, rng.choice([6, 12, 24])) * hunting.clip(0) + 0 * heating
    if (kind := rng.random()) < 0.6:  # it turns to the tank whenever that has cooled
        drawn = rng.gamma(0.5, 1, HOURS) * np.where(np.arange(HOURS) % 24 < 6, 0.3, 1)
        runs = np.linspace(0, drawn.sum(), int(364 * between(rng, 0.7, 3)), endpoint=False)
        starts = np.interp(runs, drawn.cumsum(), np.arange(HOURS))
        lengths = between(rng, 0.4, 1.3) * rng.lognormal(0, 0.2, len(starts))
        watts += _runs(starts, lengths) * (coldest_w * between(rng, 1.4, 3.2) - watts).clip(0)
    if kind > 0.45:
        watts += _timed_water(rng)
    return watts.astype(np.float32)


def _timed_water(rng: Generator) -> Array:
    """Return the watts with which a heat pump and its immersion rod heat a tank, on a timer."""
    days = np.arange(364)
    wh = between(rng, 1200, 7000) * rng.lognormal(0, rng.uniform(0.1, 0.5), 364)
    wh *= rng.random(364) < rng.uniform(0.5, 1.5)
    if rng.random() < 0.5:  # hotter once a week, against legionella
        wh[rng.integers(7) :: 7] += between(rng, 2000, 7000)
    power, hour = between(rng, 2000, 10_000), rng.integers(42, 57) / 2
    return _runs(24 * days + hour + rng.normal(0, 0.1, 364), wh / power) * np.float32(power)


def car(rng: Generator, cars: Sequence[NDArray[np.float64]]) -> Array:
    """Charge a real car's sessions at a new power: at once, or when a timer says so."""
    hours, wh = cars[int(rng.integers(len(cars)))]
    period = np.ceil(hours[-1] / 168) * 168
    repeats = np.arange(-1, HOURS // period + 1)[:, None] * period
    hours = (hours + repeats + 168 * rng.integers(period // 168)).ravel()
    hours = hours + rng.normal(0.5, 1.2) + rng.normal(0, 0.3, len(hours))
    wh = np.tile(wh, len(repeats)) * rng.lognormal(-0.15, 0.3) * rng.lognormal(0, 0.15, len(hours))
    power = rng.choice(list(_CHARGERS_W), p=list(_CHARGERS_W.values())) * rng.uniform(0.9, 1.12)
    if power < 4000 and rng.random() < 0.6:  # a small battery is filled more often
        hours = np.r_[hours, hours + 24 * rng.integers(1, 4) + rng.normal(0, 2, len(hours))]
        wh = np.minimum(np.r_[wh, rng.permutation(wh) * 0.6], rng.uniform(5000, 15000))
    if rng.random() < 0.3:
        timer = rng.choice([21, 22, 23, 24, 24.5, 25, 26, 27])
        waits = (timer - hours) % 24
        hours = np.where((waits < 13) & (rng.random(len(hours)) < 0.9), hours + waits, hours)
    first, last = (rng.uniform(-4, 0.8) * HOURS, HOURS + rng.uniform(-0.5, 6) * HOURS)
    order = np.argsort(hours)
    order = order[(hours[order] > first) & (hours[order] < last)]
    starts, lengths = hours[order], np.minimum(wh[order] / power, 16)
    taper = rng.choice([0, 0, 0.2, 0.5]) * rng.random(len(starts))  # hours, at half the power
    running = (_runs(starts, (lengths - taper).clip(0)) + _runs(starts, lengths + taper)) / 2
    voltage = 1 + rng.uniform(0, 0.025) * drift(rng, HOURS, 6)
    return (running * power * voltage).astype(np.float32)


def commutes(rng: Generator) -> NDArray[np.float64]:
    """Return a year of simulated sessions, as `car_sessions` does."""
    days, share = np.arange(364), between(rng, 0.12, 1.1)
    weekend = days % 7 > 4
    evenings = days[rng.random(364) < share * np.where(weekend, rng.uniform(0.4, 1), 1)]
    errands = days[rng.random(364) < share * rng.uniform(0, 0.4) * (1 + weekend)]
    home = rng.normal(rng.normal(19, 2), rng.uniform(0.7, 3.5), len(evenings))
    hours = np.r_[24 * evenings + home, 24 * errands + rng.normal(13.5, 3, len(errands))]
    usual = between(rng, 4000, 11000) / min(share, 1) ** 0.6
    wh = usual * rng.lognormal(0, rng.uniform(0.2, 0.6), len(hours))
    wh[len(evenings) :] *= 0.6
    order = np.argsort(hours)
    return np.stack([hours[order], wh[order].clip(max=usual * rng.uniform(1.1, 3))])


def dryer(rng: Generator) -> Array:
    """Return a simulated dryer's watts, often load after load. It looks much like a car."""
    busy = between(rng, 0.1, 0.6) * np.where(np.arange(364) % 7 > 4, rng.uniform(1, 2.5), 1)
    days = np.flatnonzero(rng.random(364) < busy)
    starts = 24 * days + rng.normal(rng.normal(15, 2.5), 3.5, len(days))
    for _ in range(2):
        again = starts[rng.random(len(starts)) < 0.3]
        starts = np.r_[starts, again + rng.uniform(1, 2.5, len(again))]
    lengths = rng.uniform(0.6, 1.2) * rng.lognormal(0, 0.3, len(starts))
    return _runs(np.sort(starts), lengths) * np.float32(rng.uniform(1800, 4500))


def _runs(starts: NDArray[np.float64], lengths: NDArray[np.float64]) -> Array:
    """Return the share of each hour that lies in a run. The starts are in order, in hours."""
    lengths = np.minimum(lengths, np.diff(starts, append=np.inf))
    running = np.interp(
        np.arange(HOURS + 1),
        np.r_[-1e6, np.c_[starts, starts + lengths].ravel()],
        np.r_[0, np.c_[lengths.cumsum() - lengths, lengths.cumsum()].ravel()],
    )
    return np.diff(running).astype(np.float32)


def battery(rng: Generator, mains: Array, has_solar: bool) -> Array:
    """Return a battery's watts. It holds the mains near 0, and fills from the sun or by night."""
    mains, hours = np.nan_to_num(mains), np.arange(HOURS)
    capacity = between(rng, 4000, 16000)
    if rng.random() < 0.5:  # it was bought to last for about a day
        capacity = min(24 * mains.clip(0).mean() * between(rng, 0.5, 2) + 1000, 45_000)
    power = max(between(rng, 2400, 6000), capacity * rng.uniform(0.15, 0.35))
    missed = rng.choice([0, 0, 10, 30]) + np.zeros(HOURS)
    if rng.random() < 0.5:  # it follows each load a moment late
        missed += rng.normal(0, between(rng, 2, 15) + rng.uniform(0, 0.02) * np.abs(mains))
    wanted = (missed - mains).clip(-power * rng.choice([1, 1, 1, 0.3]), power)
    by_night = not has_solar or rng.random() < 0.4
    if by_night and rng.random() < 0.25:  # it is kept for the dear hours
        wanted[(wanted < 0) & ((hours - rng.uniform(14, 18)) % 24 > 7)] = 0
    elif by_night and rng.random() < 0.25:  # it sells in the evening
        selling = (hours - rng.integers(16, 23)) % 24 < rng.integers(1, 4)
        days = np.repeat(rng.random(HOURS // 24) < rng.uniform(0.3, 1.5), 24)
        wanted[selling & days] = -power * rng.uniform(0.6, 1)
    length = int(rng.integers(3, 8))
    since = (hours + 1 - rng.integers(44, 53) / 2) % 24
    cheap = np.minimum(since, length + 1 - since).clip(0, 1) * by_night  # a share of each hour
    spread, rate = rng.random() < 0.3, power * rng.uniform(0.5, 1)
    stored, watts = 0.0, []
    for wish, share in zip(wanted.tolist(), cheap.tolist(), strict=True):
        room = (capacity - stored) / 0.9
        if spread and not share:  # it will charge just fast enough to be full
            rate = min(power, room / length)
        taken = min(share * rate + (1 - share) * max(wish, 0), room)
        given = min((1 - share) * max(-wish, 0), stored)
        stored += 0.9 * taken - given
        watts.append(taken - given)
    return np.array(watts, np.float32)
