"""Designs of the other loads in a home, which the network must not take for its appliances.

Each is one run in watts for each second, as in `fine.designs`.
"""

import numpy as np
from numpy.random import Generator

from fine.designs import minutes
from wattsplit.simulate.appliances import Watts, between, level, pulses, settle, wander


def hob(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """A ring or two, at settings that the cook changes. An induction ring does not pulse."""
    induction, period = make.random() < 0.25, between(make, 10, 60)
    total = np.zeros(minutes(use, 6, 60))
    for _ in range(use.choice([1, 1, 2, 3])):
        power, start = between(use, 1000, 2600), use.integers(len(total) // 2)
        for duty in (use.choice([1, 1, 0.7]), *use.uniform(0.12, 0.7, use.integers(0, 3))):
            own = total[start : start + minutes(use, 2, 14)]
            on, off = period * duty, period * (1 - duty)
            share = duty if induction or duty == 1 else pulses(use, len(own), on, off, 0.05)
            own += power * share
            start += len(own)
    return total


def coffee_maker(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """It brews, and then keeps a plate or a boiler hot with short pulses."""
    power, brewing = between(make, 650, 1500), minutes(make, 1, 10) * use.lognormal(0, 0.2)
    on, off, keeps = between(make, 6, 45), between(make, 60, 400), make.random() < 0.7
    warm = pulses(use, minutes(use, 5, 120) * keeps, on, off)[::-1]
    return power * np.concatenate([level(1, brewing), warm])


def small_heater(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """An iron, a toaster oven, a fryer or a grill: it heats up, and then a thermostat cycles it."""
    power = between(make, 700, 1700) if low_volts else between(make, 700, 2500)
    on, off = between(make, 8, 100), between(make, 20, 200)
    holding = pulses(use, minutes(use, 3, 40), on, off, 0.3)[::-1]
    return power * np.concatenate([level(1, minutes(make, 0.7, 7)), holding])


def hand_tool(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """A hair dryer, a vacuum cleaner, a blender or a door: in bursts, at one speed or two."""
    power = between(make, 300, 1800 if low_volts else 2200)
    seconds, ripple = between(make, 8, 400), between(make, 0.003, 0.08)
    lower, pieces = make.choice([1, make.uniform(0.3, 0.7)]), []
    for _ in range(use.choice([1, 1, 2, 3, 5])):
        burst = wander(use, 2 + int(seconds * use.lognormal(0, 0.6)), ripple, 10)
        pieces += [power * use.choice([1, 1, lower]) * burst, level(0, between(use, 1, 120))]
    return np.concatenate(pieces)


def small_cycler(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """One cycle of what is like a fridge and is none: a dehumidifier, a room's air conditioner,
    an aquarium's heater or a boiler's pump."""
    if make.random() < 0.6:
        power, fan = between(make, 300, 1400), make.choice([0, make.uniform(30, 130)])
        shape = make.normal(-0.12, 0.1), between(make, 60, 500)
    else:
        power, fan, shape = between(make, 40, 300), 0, (0.0, 1.0)
    on, uneven = minutes(make, 1, 40), between(make, 0.05, 0.9)
    off, seconds = on * between(make, 0.4, 6), 3 + int(on * use.lognormal(0, uneven))
    running = power * settle(seconds, *shape) * wander(use, seconds, 0.008, 60)
    running[0] *= use.uniform(1, 4) if shape[0] else 1
    return fan + np.concatenate([running, level(0, off * use.lognormal(0, uneven))])


def lamp(make: Generator, use: Generator, low_volts: bool) -> Watts:
    return level(between(make, 12, 400 if low_volts else 250), minutes(use, 0.5, 240))


def hair_dryer(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """Or a vacuum cleaner, whose load sways. Both have a microwave's power, and its minutes."""
    power, sways = make.uniform(800, 1800 if low_volts else 2200), make.random() < 0.4
    ripple = between(make, 0.015, 0.1) if sways else between(make, 0.002, 0.015)
    lower, seconds, pieces = make.uniform(0.4, 0.8), between(make, 40, 240), []
    for _ in range(use.choice([1, 1, 1, 2, 2, 3, 4, 7])):
        burst = wander(use, 5 + int(seconds * use.lognormal(0, 0.7)), ripple, 12)
        burst[0] *= 1 + sways
        if use.random() < 0.25:
            burst[use.integers(len(burst)) :] *= lower
        pieces += [power * burst, level(0, between(use, 2, 150))]
    return np.concatenate(pieces)


def espresso_maker(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """A small boiler or block that heats up within a minute or two, and again for each cup."""
    power, pump = make.uniform(900, 1550), make.uniform(30, 70)
    on, off = between(make, 2, 15), between(make, 20, 150)
    pieces = [level(power, between(make, 20, 150) * use.lognormal(0, 0.15))]
    for _ in range(use.integers(1, 4)):
        pieces.append(power * pulses(use, between(use, 10, 400), on, off)[::-1])
        pieces.append(level(pump + power * use.uniform(0.5, 1), use.uniform(20, 70)))
    return np.concatenate(pieces)


def gas_burner(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """A gas oven or dryer: an igniter that glows each time that it lights, and perhaps a drum."""
    igniter, drum = make.uniform(300, 480), make.choice([20, make.uniform(200, 350)])
    on, off = between(make, 15, 150), between(make, 60, 400)
    glowing = pulses(use, minutes(use, 20, 80), on, off)
    glowing[: minutes(use, 5, 12) * (drum < 100)] = 1
    return drum * wander(use, len(glowing), 0.03, 15) + igniter * glowing


def screen(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """A large television or a computer at play, as restless as a washing machine's drum."""
    power, spread, every = between(make, 60, 450), between(make, 0.05, 0.4), between(make, 3, 60)
    seconds = minutes(use, 15, 240)
    return power * wander(use, seconds, spread, every) * wander(use, seconds, spread / 2, 400)


def rooms(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """The lamps and fans of a household that goes from room to room."""
    total, largest = np.zeros(minutes(use, 40, 330)), between(make, 40, 500 if low_volts else 350)
    for _ in range(make.integers(2, 8)):
        power, stay = between(make, largest / 8, largest), between(make, 60, 2400)
        on = np.zeros(len(total), bool)
        for start in use.integers(0, len(total), use.integers(1, 7)):
            on[start : start + int(stay * use.lognormal(0, 0.9))] = True
        total += power * on
    return total


def inverter(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """One cycle of a room's heat pump, which starts softly and changes its speed."""
    power, soft, fan = between(make, 200, 1600), between(make, 15, 300), make.uniform(5, 50)
    seconds, spread = minutes(use, 8, 200), between(make, 0.03, 0.35)
    running = power * settle(seconds, -0.9, soft) * wander(use, seconds, spread, 600)
    return fan + np.concatenate([running, level(0, minutes(use, 3, 60))])
