"""Ways to change a home that are common enough, but that few labelled homes show.

It may stand empty, have a battery, gain or lose a load, steer one by prices or the sun, or heat its
water with its heat pump. A function that takes a year's `uses` changes them in place.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from hourly.loads import TOP_UP_WH, battery, hydronic
from hourly.varying import mean_w, quantile, some_months
from hourly.years import COOLING, EV, FRIDGE, HEATING, HOURS, LAUNDRY, SOLAR, WATER_HEATER, Site
from wattsplit.readings import Array
from wattsplit.simulate.appliances import between
from wattsplit.simulate.weather import drift

_HOUR, _DAYS = np.arange(HOURS), HOURS // 24


def ways(site: Site) -> dict[str, float]:
    """Return the ways to change a home, each with a weight, which is 0 if it lacks the loads."""
    has = _has(site)
    return {
        "empty": 4,
        "battery": 3.5,
        "new battery": 1 + has[SOLAR],
        "new solar": 5 * has[SOLAR],
        "other load": 2 * has[:EV].any(),
        "pump heats water": 6 * has[HEATING],
        "slots": 1.5 * has[EV],
        "car on surplus": 6 * has[EV] * has[SOLAR],
        "tank on surplus": 5 * has[WATER_HEATER] * has[SOLAR],
    }


def changed(rng: Generator, site: Site, way: str) -> Site:
    """Return a home that is changed in one of its `ways`."""
    site = site._replace(uses=site.uses.copy())
    uses, has = site.uses, _has(site)
    match way:
        case "empty":
            return site._replace(rest=_left_empty(rng, site.rest, uses))
        case "battery" | "new battery":
            flow = battery(rng, site.mains, has[SOLAR])
            return site._replace(battery=flow * (way == "battery" or some_months(rng)))
        case "new solar":
            uses[SOLAR] *= some_months(rng)
        case "other load":
            uses[rng.choice(np.flatnonzero(has[:EV]))] *= some_months(rng)
        case "pump heats water":  # which is then part of the heat pump's figure
            uses[HEATING] = hydronic(rng, uses[HEATING])
            uses[WATER_HEATER] *= 0
            return site._replace(heat_pump=True)
        case "slots":
            _in_slots(rng, uses)
        case _:
            _on_surplus(rng, site.mains, uses, EV if way == "car on surplus" else WATER_HEATER)
    return site


def _has(site: Site) -> NDArray[np.bool_]:
    return np.array([mean_w(own) > 20 for own in site.uses])


def _absences(rng: Generator) -> NDArray[np.bool_]:
    """Return the hours of one long absence, of several, or of all but the visits to a home."""
    if (kind := rng.random()) < 0.5:
        return some_months(rng, 0.05, 0.7)
    away = drift(rng, HOURS, between(rng, 100, 900)) > rng.uniform(-0.8, 1.1)
    if kind < 0.85:
        return away
    weekend = (_HOUR - 24 * 4 - 18) % 168 < 48
    return ~(weekend & np.roll(np.repeat(rng.random(52) < 0.6, 168), 48)) & away


def _left_empty(rng: Generator, rest: Array, uses: Array) -> Array:
    """Let the home stand empty for weeks or months, and return its rest."""
    away, powered = _absences(rng), rng.random() > 0.06
    floor = quantile(rest, 0.03) * rng.uniform(0.3, 1.1)
    idle = floor * (1 + between(rng, 0.005, 0.15) * drift(rng, HOURS, between(rng, 1, 6)))
    if rng.random() < 0.3:  # a lamp on a timer
        idle += between(rng, 10, 200) * ((_HOUR - rng.integers(17, 21)) % 24 < rng.integers(2, 12))
    top_up = between(rng, *TOP_UP_WH)  # of a tank that is left on
    lost = (between(rng, 35, 110) * (1 + 0.1 * drift(rng, HOURS, 5))).cumsum()
    left = {
        HEATING: uses[HEATING] * rng.uniform(-0.3, 0.8),
        COOLING: uses[COOLING] * rng.uniform(-0.6, 0.6),
        WATER_HEATER: np.diff(lost // top_up, prepend=0) * top_up * (rng.random() < 0.55),
        EV: 0 * rest,
        FRIDGE: uses[FRIDGE] * rng.uniform(0.75, 1) * (rng.random() < 0.85),
        LAUNDRY: 0 * rest,
    }
    for use, watts in left.items():
        if mean_w(uses[use]):
            uses[use] = np.where(away, powered * watts.clip(0) + 0 * uses[use], uses[use])
    uses[SOLAR] *= ~away | powered
    return np.where(away, powered * idle.clip(0) + 0 * rest, rest).astype(np.float32)


def _in_slots(rng: Generator, uses: Array) -> None:
    """Charge the car in the half hours of each night that its supplier picks."""
    power, first = quantile(uses[EV][uses[EV] > 0], 0.9), rng.integers(18, 25)
    needed = np.roll(np.nan_to_num(uses[EV]), -12).reshape(_DAYS, 24).sum(axis=1)  # from noon
    prices = drift(rng, _DAYS * 48, between(rng, 0.5, 8)).reshape(_DAYS, 48)
    prices += 10 * ((np.arange(48) - first) % 48 > rng.integers(12, 20))
    slots = (2 * needed[:, None] / power - prices.argsort().argsort()).clip(0, 1)
    uses[EV] = np.roll(power * slots.reshape(HOURS, 2).mean(axis=1), 12) + 0 * uses[EV]


def _on_surplus(rng: Generator, mains: Array, uses: Array, use: int) -> None:
    """Run the car or the water heater on what would be exported, and that much less after."""
    own = np.roll(np.nan_to_num(uses[use]), -6).reshape(_DAYS, 24)  # from 06:00
    surplus = np.roll(np.nan_to_num(uses[use] - mains), -6).reshape(_DAYS, 24)
    surplus = (surplus - rng.uniform(0, 100)).clip(0, 7000 if use == EV else 3000)
    needed = own.sum(axis=1, keepdims=True)
    wanted = needed
    if use == EV:  # it is at home on some days, and takes no less than 6 A
        at_home = rng.random((_DAYS, 1)) < rng.uniform(0.2, 0.7)
        surplus *= (surplus / 1000 - 0.8).clip(0, 1) * at_home
        wanted = needed + needed.mean() * rng.uniform(0, 3, (_DAYS, 1))
    taken = np.diff(np.minimum(surplus.cumsum(axis=1), wanted), prepend=0)
    # The day's first runs make way, and the later ones keep their full power.
    kept = (own.cumsum(axis=1) - taken.sum(axis=1, keepdims=True)).clip(0, own)
    uses[use] = np.roll((taken + kept).ravel(), 6) + 0 * uses[use]
