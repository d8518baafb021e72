"""What follows the weather or the clock over weeks: sun, heating, cooling, hot water, charging.

Each function draws a new device and its own weather, and returns its watts for each of `minutes`,
from midnight. The figures are ranges of typical ratings and habits; none is fitted to a site.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wattsplit.simulate.appliances import Watts, between

MINUTES_A_DAY = 1440


def _hours(minutes: int) -> Watts:
    return np.arange(minutes) % MINUTES_A_DAY / 60


def _drift(rng: Generator, minutes: int, every: float) -> Watts:
    """Return standard normal noise that takes a new value about `every` minutes."""
    knots = rng.standard_normal(int(minutes / every) + 3)
    return np.interp(np.arange(minutes) / every + rng.random(), np.arange(len(knots)), knots)


def _during(minutes: int, start: float, hours: float) -> NDArray[np.bool_]:
    return (_hours(minutes) - start) % 24 < hours


def _warmth(rng: Generator, minutes: int, warmest_hour: float) -> Watts:
    """Return the air's temperature [K] around its mean: spells of weather, and day and night."""
    swing = rng.uniform(1, 6) * (1 + 0.35 * _drift(rng, minutes, MINUTES_A_DAY))
    spells = rng.uniform(1.5, 4) * _drift(rng, minutes, 2.5 * MINUTES_A_DAY)
    day = np.cos((_hours(minutes) - warmest_hour) * np.pi / 12)
    return spells + swing * day + 0.6 * _drift(rng, minutes, 180)


def _thermostat(rng: Generator, duty: Watts, cycle: float) -> Watts:
    """Switch on for that share of the time, with a cycle of `cycle` minutes at half load."""
    pace = (4 * duty * (1 - duty)).clip(0.25) / cycle
    phase = np.cumsum(pace * np.exp(0.25 * _drift(rng, len(duty), cycle))) + rng.random()
    return (phase % 1 < duty).astype(float)


def _compressor(rng: Generator, duty: Watts, cycle: float, inverter: bool) -> Watts:
    """Return the share of full power: on or off, or modulated down to a least speed."""
    duty = duty.clip(0, 1)
    if not inverter:
        return _thermostat(rng, duty, cycle)
    least = rng.uniform(0.15, 0.5)
    hunting = 1 + between(rng, 0.02, 0.2) * _drift(rng, len(duty), between(rng, 10, 90))
    return _thermostat(rng, (duty / least).clip(max=1), cycle) * duty.clip(least) * hunting.clip(0)


def _runs(minutes: int, starts: Watts, lengths: Watts) -> Watts:
    """Return 1 during the runs and 0 outside them."""
    first = starts.astype(int).clip(0, minutes)
    last = (starts + lengths).astype(int).clip(0, minutes)
    edges = np.bincount(first, minlength=minutes + 1) - np.bincount(last, minlength=minutes + 1)
    return (edges.cumsum()[:minutes] > 0).astype(float)


def _daily(
    rng: Generator, minutes: int, hour: float, spread: float, length: float, share: float = 1
) -> Watts:
    """Return runs of about `length` minutes, near one hour of the day, on a share of the days."""
    days = np.arange(-1, minutes // MINUTES_A_DAY + 1)
    days = days[rng.random(len(days)) < share]
    starts = days * MINUTES_A_DAY + 60 * rng.normal(hour, spread, len(days))
    return _runs(minutes, starts, length * rng.lognormal(0, rng.uniform(0.12, 0.5), len(days)))


def solar(rng: Generator, minutes: int) -> Watts:
    """Panels on one or two roofs under a clear sky, times the cloud. Generation is negative."""
    latitude, declination = np.radians([rng.uniform(20, 58), 23.4 * np.sin(rng.uniform(0, 7))])
    angle = (_hours(MINUTES_A_DAY) - rng.uniform(11.6, 13.8)) * np.pi / 12
    across = np.cos(declination) * np.cos(angle)
    up = np.sin(latitude) * np.sin(declination) + np.cos(latitude) * across
    south = np.sin(latitude) * across - np.cos(latitude) * np.sin(declination)
    west = np.cos(declination) * np.sin(angle)
    beam = 0.7 ** (up.clip(0.02) ** -0.678) * (up > rng.uniform(0, 0.15))  # Meinel's air mass
    tilt, facing = rng.uniform(0.1, 0.8), rng.normal(0, 0.7)
    roofs = (facing, facing + np.pi) if rng.random() < 0.15 else (facing,)
    on_panels = [
        (up * np.cos(tilt) + np.sin(tilt) * (south * np.cos(roof) + west * np.sin(roof))).clip(0)
        for roof in roofs
    ]
    direct, diffuse = (
        np.resize(light, minutes) for light in (1.2 * beam * np.mean(on_panels, 0), up.clip(0))
    )
    sky = rng.uniform(-1, 2) + _drift(rng, minutes, 900) + 0.5 * _drift(rng, minutes, 120)
    passing = 0.4 * _drift(rng, minutes, 25) + 0.3 * _drift(rng, minutes, 4)
    clear = (0.5 + 1.2 * (sky + passing)).clip(0, 1)
    light = direct * clear + diffuse * 0.3 * np.exp(0.6 * sky.clip(max=0) - 0.8 * clear + passing)
    return -between(rng, 900, 12000) * light.clip(max=rng.uniform(0.65, 1.2))


def heat_pump(rng: Generator, minutes: int) -> Watts:
    """Heating that follows the cold, with blocked hours, hot water and a backup heater."""
    power = between(rng, 800, 6500)
    warmth = _warmth(rng, minutes, 15)
    duty = rng.uniform(-0.05, 0.9) - warmth * rng.uniform(0.01, 0.05)
    if rng.random() < 0.4:  # set back at night, and made up for in the morning
        wake, depth = rng.uniform(4, 7), rng.uniform(0.3, 1)
        duty *= 1 - depth * _during(minutes, wake - 7, 7) + depth * _during(minutes, wake, 2)
    watts = _compressor(rng, duty, between(rng, 25, 260), rng.random() < 0.35)
    watts *= 1 + rng.uniform(-0.02, 0.015) * warmth + 0.04 * _drift(rng, minutes, 30)
    if rng.random() < 0.65:
        for _ in range(rng.integers(1, 3)):
            spread, length = rng.choice([0.03, 0.03, 1, 4]), between(rng, 30, 130)
            water = _daily(rng, minutes, rng.normal(1, 6), spread, length, rng.uniform(0.6, 1.3))
            level = rng.uniform(0.95, 1.5) + 0.08 * _drift(rng, minutes, 20)
            watts = np.where(water, level, watts)
    if rng.random() < 0.15:
        backup = _daily(rng, minutes, rng.normal(3, 3), 1, between(rng, 20, 120), rng.random())
        watts += backup * rng.uniform(2000, 7000) / power
    for _ in range(rng.choice([0, 0, 1, 2])):  # the utility blocks it
        watts[_during(minutes, rng.choice([11, 11, 17, 18, 22]), rng.choice([1, 1, 2]))] = 0
    return power * watts.clip(0) + between(rng, 3, 110)


def air_conditioner(rng: Generator, minutes: int) -> Watts:
    """Cooling that peaks late in the afternoon, all day or only while people are in."""
    warmth = _warmth(rng, minutes, rng.uniform(15, 18.5))
    warmth += rng.uniform(2, 5) * np.cos((_hours(minutes) - 17) * np.pi / 12)
    duty = rng.uniform(-0.1, 0.42) + warmth * rng.uniform(0.04, 0.08)
    if rng.random() < 0.35:
        hour, length = rng.uniform(12, 18), between(rng, 180, 600)
        duty = (duty + 0.3) * _daily(rng, minutes, hour, 1.5, length, rng.uniform(0.5, 1))
    watts = _compressor(rng, duty, between(rng, 15, 70), rng.random() < 0.3)
    return between(rng, 700, 5000) * watts * (1 + 0.012 * warmth)


def water_heater(rng: Generator, minutes: int) -> Watts:
    """A tank's element: released at night by a timer, or topping up after each draw."""
    power = rng.choice([1200, 2000, 2400, 3000, 3600, 4500, 4500, 6000]) * rng.uniform(0.9, 1.1)
    a_day = 60 * between(rng, 3500, 14000) / power  # minutes
    if rng.random() < 0.5:
        hour, spread = rng.uniform(21.5, 27), rng.choice([0.01, 0.01, 0.3])
        on = _daily(rng, minutes, hour, spread, a_day)
        if rng.random() < 0.35:
            hour += rng.uniform(4, 15)
            on += _daily(rng, minutes, hour, spread, a_day / 4, rng.uniform(0.3, 1))
    else:
        on = _thermostat(rng, np.full(minutes, 0.15 * a_day / MINUTES_A_DAY), rng.uniform(40, 110))
        for hour, share in ((7.5, 0.35), (13, 0.1), (18.5, 0.2), (21, 0.25)):
            on += _daily(rng, minutes, hour + rng.normal(), 1.3, a_day * share, 0.85)
    return power * on.clip(max=1) * (1 + 0.015 * _drift(rng, minutes, 120))


def ev(rng: Generator, minutes: int) -> Watts:
    """A car that charges on coming home, or on a timer, on some days."""
    power = rng.choice([1400, 2200, 3400, 3700, 6600, 7200, 7200, 9600, 11000])
    hour, spread = rng.uniform(22, 26), 0.01
    if rng.random() < 0.6:
        hour, spread = rng.uniform(17, 22), rng.uniform(1, 4)
    share = rng.uniform(0.15, 0.8)
    length = min(60 * between(rng, 4000, 12000) / share / power, 600)
    on = _daily(rng, minutes, hour, spread, length, share)
    on += _daily(rng, minutes, 14, 4, length / 2, share * rng.uniform(0, 0.5))
    taper = np.ones(rng.integers(1, 40))
    tail = np.convolve(on.clip(max=1), taper / len(taper))[:minutes]
    return power * rng.uniform(0.92, 1.05) * np.maximum(on.clip(max=1), tail)


def pool_pump(rng: Generator, minutes: int) -> Watts:
    """Any motor on a timer."""
    power = between(rng, 250, 1600)
    return np.where(_during(minutes, rng.normal(9, 4), rng.uniform(2, 10)), power, 0.0)


SEASONAL = {
    kind.__name__: kind for kind in (solar, heat_pump, air_conditioner, water_heater, ev, pool_pump)
}
