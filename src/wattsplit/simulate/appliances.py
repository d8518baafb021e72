"""One run of each kind of appliance, in watts for each second.

The figures are ranges of typical rated powers and programme lengths; none is fitted to a site.
`make` draws what is fixed for one device, and starts from the same state for each of its runs.
`use` draws what differs from run to run. `low_volts` is a 120 V country.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Watts = NDArray[np.float64]
MINUTE = 60


def between(rng: Generator, low: float, high: float) -> float:
    """Draw a value whose logarithm is uniform."""
    return float(low * (high / low) ** rng.random())


def level(watts: float, seconds: float) -> Watts:
    return np.full(max(1, int(seconds)), float(watts))


def wander(use: Generator, seconds: int, spread: float, every: float) -> Watts:
    """Return a factor near 1 that drifts to a new value about `every` seconds."""
    knots = 1 + spread * use.standard_normal(int(seconds / every) + 2)
    return np.interp(np.arange(seconds) / every, np.arange(len(knots)), knots).clip(0)


def pulses(use: Generator, seconds: float, on: float, off: float, jitter: float = 0.15) -> Watts:
    """Return ones and zeros, as a thermostat or a reversing drum switches."""
    count = int(seconds / (on + off) * 2) + 2
    lengths = (np.array([on, off]) * use.lognormal(0, jitter, (count, 2))).astype(int) + 1
    return np.resize(np.repeat(np.tile([1.0, 0.0], count), lengths.ravel()), max(1, int(seconds)))


def settle(seconds: int, extra: float, time_constant: float) -> Watts:
    return 1 + extra * np.exp(-np.arange(seconds) / time_constant)


def kettle(make: Generator, use: Generator, low_volts: bool) -> Watts:
    power = make.uniform(1150, 1550) if low_volts else make.uniform(1750, 3100)
    return level(power * use.normal(1, 0.015), between(use, 90e3, 620e3) / power)


def toaster(make: Generator, use: Generator, low_volts: bool) -> Watts:
    return level(between(make, 650, 1650), make.uniform(100, 220) * use.uniform(0.7, 1.3))


def microwave(make: Generator, use: Generator, low_volts: bool) -> Watts:
    power = make.uniform(1200, 1950) if low_volts else make.uniform(1000, 1650)
    fan, droop, period = make.uniform(30, 90), make.uniform(0.02, 0.1), make.uniform(18, 32)
    pieces = []
    for _ in range(use.choice([1, 1, 1, 2, 3])):
        seconds = int(between(use, 20, 480))
        heat = settle(seconds, droop, 90) / (1 + droop)
        if use.random() < 0.12:  # reduced power, in pulses
            duty = use.uniform(0.3, 0.7)
            heat = pulses(use, 2 * seconds, period * duty, period * (1 - duty), 0)
        heat *= wander(use, len(heat), 0.012, 8)  # the turntable
        heat[:2] = 0.15  # the magnetron warms up
        pieces += [fan + (power - fan) * heat, level(0, use.uniform(5, 60))]
    return np.concatenate(pieces)


def fridge(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """One cycle of the compressor, with the rest that follows it."""
    power = between(make, 95, 260) if low_volts else between(make, 45, 160)
    on, duty = between(make, 7, 55) * MINUTE, make.uniform(0.2, 0.65)
    if make.random() < 0.12:  # worn, or in a hot room
        on, duty = on * make.uniform(1, 2.5), make.uniform(0.6, 0.9)
    extra, settling = make.uniform(0.03, 0.35), between(make, 20, 300)
    surge, idle = between(make, 1.2, 9), make.choice([0, 0, 1, 3, 6])
    heater = make.uniform(330, 500) if low_volts else make.uniform(130, 300)
    defrosts = make.random() < (0.9 if low_volts else 0.35)
    rest = level(idle, on * (1 - duty) / duty * use.lognormal(0, 0.15))
    pieces = []
    if defrosts and use.random() < 0.04:
        pieces = [level(heater, use.uniform(8, 25) * MINUTE), level(idle, use.uniform(60, 480))]
        on *= 2.2
    seconds = int(on * use.lognormal(0, 0.2))
    running = power * settle(seconds, extra, settling) * wander(use, seconds, 0.012, 120)
    running[: use.integers(0, 3)] *= surge
    return np.concatenate([*pieces, running, rest])


def dishwasher(make: Generator, use: Generator, low_volts: bool) -> Watts:
    heater = make.uniform(600, 1300) if low_volts else make.uniform(1600, 2500)
    pump = make.uniform(130, 330) if low_volts else between(make, 25, 150)
    drain, pace = make.uniform(15, 60), make.uniform(0.7, 1.3) * use.uniform(0.8, 1.2)
    # Each bath: minutes of pumping before the heater, with it, and after it.
    baths = [
        (make.uniform(3, 12), make.uniform(2, 6) * (make.random() < 0.25), 1),
        (make.uniform(1, 6), make.uniform(8, 20), between(make, 4, 20 if low_volts else 45)),
        (make.uniform(3, 9), make.uniform(2, 6) * (make.random() < 0.25), 1),
        (make.uniform(1, 4), make.uniform(8, 19), make.uniform(0.5, 4)),
    ]
    pieces = []
    for bath in baths:
        before, heating, after = (int(m * pace * use.lognormal(0, 0.1) * MINUTE) for m in bath)
        water = pump * wander(use, before + heating + after, 0.04, 25)
        water[before : before + heating] += heater
        pieces += [
            level(drain / 3, use.uniform(30, 100)),
            water,
            level(drain, use.uniform(30, 90)),
        ]
    drying = make.uniform(10, 28) * MINUTE
    if low_volts and make.random() < 0.7:
        on, off = between(make, 60, 1200), make.uniform(40, 150)
        pieces.append(heater * make.uniform(0.6, 1) * pulses(use, drying, on, off))
    else:
        pieces += [level(make.uniform(1, 9), drying), level(drain, 30)]
    return np.concatenate(pieces)


def washing_machine(make: Generator, use: Generator, low_volts: bool) -> Watts:
    heater, motor = make.uniform(1600, 2500), between(make, 50, 380)
    turn, pause, spin = make.uniform(6, 28), make.uniform(3, 12), make.uniform(280, 650)
    agitator = make.uniform(350, 700) if low_volts and make.random() < 0.6 else 0

    def tumble(minutes: float) -> Watts:
        if agitator:  # a top loader fills, then runs its motor steadily
            beating = agitator * wander(use, int(minutes * MINUTE / 2.5), 0.04, 6)
            return np.concatenate([level(10, use.uniform(100, 240)), beating])
        turning = pulses(use, minutes * MINUTE, turn, pause)
        return 8 + motor * turning * wander(use, len(turning), 0.25, 8)

    def spin_dry(minutes: float) -> Watts:
        seconds = int(minutes * MINUTE)
        speed = np.linspace(1.2, 0.8, seconds) if agitator else np.linspace(0.35, 1, seconds)
        whirling = (agitator or spin) * speed * wander(use, seconds, 0.1, 20)
        return np.concatenate([level(35, use.uniform(20, 70)), whirling])

    wash = tumble(between(use, 18, 75))
    if not low_volts and use.random() < 0.92:
        start, heating = int(use.uniform(2, 8) * MINUTE), int(between(use, 4, 24) * MINUTE)
        wash[start : start + heating] += heater
        for again in use.integers(0, len(wash), use.choice([0, 0, 1, 3])):
            if again > start + heating:
                top_up = wash[again : again + int(use.uniform(40, 150))]
                top_up[top_up < heater] += heater
    pieces = [level(10, use.uniform(20, 90)), wash]
    for _ in range(1 if agitator else use.integers(2, 4)):
        pieces += [spin_dry(use.uniform(1.5, 4)), tumble(use.uniform(4, 10))]
    return np.concatenate([*pieces, spin_dry(use.uniform(4, 11))])


def dryer(make: Generator, use: Generator, low_volts: bool) -> Watts:
    heater = make.uniform(2400, 5900) if low_volts else make.uniform(1500, 2700)
    then = make.choice([1, 1, 1, make.uniform(0.4, 0.7)])  # some switch only half the heater
    drum, on, off = make.uniform(130, 330), between(make, 50, 400), between(make, 30, 200)
    if not low_volts and make.random() < 0.2:  # a heat pump
        seconds = int(use.uniform(70, 160) * MINUTE)
        return make.uniform(550, 950) * settle(seconds, -0.4, 1200) * wander(use, seconds, 0.02, 30)
    warming = level(1, between(use, 4, 35 if low_volts else 70) * MINUTE)
    cycling = pulses(use, use.uniform(10, 60) * MINUTE, on, off)
    cycling = np.maximum(cycling, 1 - then) if make.random() < 0.5 else cycling * then
    heat = np.concatenate([warming, cycling, level(0, use.uniform(2, 10) * MINUTE)])
    return drum * wander(use, len(heat), 0.03, 15) + heater * heat


def oven(make: Generator, use: Generator, low_volts: bool) -> Watts:
    power = make.uniform(2400, 4600) if low_volts else make.uniform(1500, 3300)
    on, fan = between(make, 20, 200), make.choice([0, 25, 45, 70])
    off, then = on * make.uniform(1.2, 5), make.choice([1, 1, make.uniform(0.55, 0.9)])
    holding = then * pulses(use, between(use, 8, 100) * MINUTE, on, off, make.uniform(0.08, 0.35))
    return fan + power * np.concatenate([level(1, use.uniform(4, 15) * MINUTE), holding])


def stove(make: Generator, use: Generator, low_volts: bool) -> Watts:
    period, duty = between(make, 12, 70), use.uniform(0.2, 0.8)
    simmer = pulses(use, between(use, 4, 35) * MINUTE, period * duty, period * (1 - duty))
    return between(use, 700, 2300) * np.concatenate([level(1, between(use, 40, 400)), simmer])


def shower(make: Generator, use: Generator, low_volts: bool) -> Watts:
    seconds = int(between(use, 2.5, 18) * MINUTE)
    return make.uniform(6500, 11000) * wander(use, seconds, 0.01, 30)


def space_heater(make: Generator, use: Generator, low_volts: bool) -> Watts:
    on, off = between(make, 60, 1500), between(make, 60, 900)
    return between(make, 450, 2100) * pulses(use, between(use, 15, 240) * MINUTE, on, off, 0.3)


def lighting(make: Generator, use: Generator, low_volts: bool) -> Watts:
    total = np.zeros(int(between(use, 20, 300) * MINUTE))
    for lamp in use.choice([between(make, 8, 200) for _ in range(5)], use.integers(1, 6)):
        first, last = np.sort(use.integers(0, len(total), 2))
        total[first:last] += lamp
    return total


def electronics(make: Generator, use: Generator, low_volts: bool) -> Watts:
    seconds = int(between(use, 15, 300) * MINUTE)
    spread, every = between(make, 0.01, 0.25), between(make, 5, 200)
    return between(make, 30, 260) * wander(use, seconds, spread, every)


def unknown(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """Any other load: a pump, an iron, a hair dryer, a tool, a short-cycling compressor."""
    power = between(make, 25, 300) if make.random() < 0.35 else between(make, 300, 3500)
    seconds = between(make, 15, 5000) * use.lognormal(0, 0.5)
    pieces = []
    for stage in range(make.choice([1, 1, 1, 2, 3, 4])):
        share = make.uniform(0.1, 1) if stage else 1
        shape = level(share, seconds * between(make, 0.3, 2) * use.lognormal(0, 0.3))
        if make.random() < 0.35:
            on, off, jitter = between(make, 4, 400), between(make, 8, 500), between(make, 0.03, 0.7)
            switched = pulses(use, min(4 * len(shape), 3 * 3600), on, off, jitter)
            shape = share * np.maximum(switched, make.choice([0, 0, make.uniform(0.02, 0.5)]))
        pieces.append(shape)
    shape = np.concatenate(pieces)
    shape *= settle(len(shape), make.normal(0, 0.1), between(make, 5, 300)).clip(0)
    drift = wander(use, len(shape), between(make, 0.003, 0.2), between(make, 4, 200))
    return power * shape * drift
