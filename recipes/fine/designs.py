"""More designs of each appliance, beside the simulator's usual one.

Each is one run in watts for each second, as in `wattsplit.simulate.appliances`: `make` draws what
is fixed for a device, and `use` the rest. The figures are wide ranges of ratings and programmes.
"""

import numpy as np
from numpy.random import Generator

from wattsplit.readings import HOUR
from wattsplit.simulate.appliances import MINUTE, Watts, between, level, pulses, settle, wander


def minutes(rng: Generator, low: float, high: float) -> int:
    return int(between(rng, low, high) * MINUTE)


def _opened(use: Generator, watts: Watts, lamp: float, an_hour: float) -> Watts:
    """Add the light of a door that is opened now and then."""
    for start in use.integers(0, len(watts), use.poisson(an_hour * len(watts) / HOUR)):
        watts[start : start + int(between(use, 5, 90))] += lamp
    return watts


def frost_free_fridge(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """One cycle, with a fan that runs on, a defrost heater, a door light and an ice maker."""
    power = between(make, 75, 220) if low_volts else between(make, 42, 150)
    on, duty = minutes(make, 6, 70), make.uniform(0.22, 0.68)
    quick = make.uniform(-0.1, 0.45), between(make, 8, 90)
    slow = make.normal(0.07, 0.08), between(make, 150, 1500)
    dip, surge = make.choice([0, 0, make.uniform(0, 0.2)]), between(make, 1.1, 10)
    fan, run_on = make.choice([0, 0, make.uniform(4, 18)]), between(make, 30, 400)
    heater = make.uniform(170, 650) if low_volts else make.uniform(110, 300)
    defrosts, pulsed = make.random() < (0.9 if low_volts else 0.4), make.random() < 0.15
    lamp = make.choice([3, make.uniform(25, 100) if low_volts else make.uniform(10, 25)])
    ice = make.uniform(100, 300) * (make.random() < 0.35 * low_volts)
    uneven, ripple = between(make, 0.05, 0.45), between(make, 0.003, 0.025)

    pieces, rest = [], level(0, on * (1 - duty) / duty * use.lognormal(0, uneven))
    if defrosts and use.random() < on / duty / (20 * HOUR):
        heat = level(heater, minutes(use, 6, 28))
        pieces += [heat * pulses(use, len(heat), 45, 15 * pulsed, 0), level(0, minutes(use, 1, 9))]
        on = int(on * use.uniform(1.5, 4))
    seconds = int(on * use.lognormal(0, uneven) * (use.uniform(2, 5) if use.random() < 0.05 else 1))
    running = power * settle(seconds, *quick) * settle(seconds, *slow) * settle(seconds, -dip, 100)
    running *= wander(use, seconds, ripple, 90) * use.normal(1, 0.02)
    running[: use.integers(0, 3)] *= surge
    rest[: int(run_on)] += fan
    watts = np.concatenate([*pieces, running, rest])
    if use.random() < len(watts) / (4 * HOUR):
        start = use.integers(len(watts))
        watts[start : start + minutes(use, 1, 4)] += ice
    return _opened(use, watts, lamp, use.choice([0, 0, 1, 4]))


def inverter_fridge(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """One long cycle of a compressor that starts softly and changes its speed."""
    power = between(make, 45, 140) if low_volts else between(make, 28, 85)
    on, off = minutes(make, 20, 150), minutes(make, 10, 60)
    boost, boosted, soft = make.uniform(0.8, 1.8), between(make, 30, 400), between(make, 3, 90)
    heater, changes = make.uniform(130, 400 if low_volts else 250), make.integers(0, 4)
    seconds, pieces = int(on * use.lognormal(0, 0.3)), []
    if use.random() < (on + off) / (24 * HOUR):
        pieces = [level(heater, minutes(use, 12, 35)), level(0, minutes(use, 3, 10))]
    speed = level(use.lognormal(0, 0.1), seconds)
    for moment in use.integers(0, seconds, changes):
        speed[moment:] *= use.lognormal(0, 0.18)
    speed[: int(boosted)] *= boost
    running = power * speed * settle(seconds, -0.7, soft) * wander(use, seconds, 0.025, 200)
    return np.concatenate([*pieces, running, level(0, off * use.lognormal(0, 0.2))])


def timed_microwave(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """It is set to a round time, and may be an inverter, which turns its power down."""
    power = make.triangular(950, 1600, 2000) if low_volts else make.triangular(950, 1300, 1700)
    fan, droop, period = make.uniform(25, 110), make.uniform(0.01, 0.12), make.uniform(15, 32)
    inverter, ripple = make.random() < 0.15, between(make, 0.003, 0.025)
    cooling, lamp = make.choice([0, 0, 0, 60]), make.uniform(0, 40)
    pieces = [level(lamp, use.uniform(2, 12))]
    for _ in range(use.choice([1, 1, 1, 2, 2, 3, 4])):
        seconds = int(use.choice([15, 20, 30, 30, 40, 45, 60, 60, 60, 90, 90, 120, 120, 180, 240]))
        seconds = minutes(use, 2, 9) if use.random() < 0.12 else seconds
        heat = settle(seconds, droop, 120) / (1 + droop) * use.normal(1, 0.015)
        if use.random() < 0.08:
            duty, seconds = use.uniform(0.3, 0.8), 3 * min(seconds, 200)
            on, off = period * duty, period * (1 - duty)
            heat = level(duty, seconds) if inverter else pulses(use, seconds, on, off, 0)
        heat *= wander(use, seconds, ripple, 6)
        heat[: 4 if inverter else 2] *= 0.2
        pieces += [fan + (power - fan) * heat, level(lamp, use.uniform(2, 15))]
        pieces.append(level(0, between(use, 3, 150)))
    return np.concatenate([*pieces, level(fan / 2, cooling)])


def any_dishwasher(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """Any number of baths, of which some are heated, and perhaps a heated drying."""
    heater = make.triangular(450, 850, 1550) if low_volts else make.triangular(1200, 2000, 2400)
    pump = between(make, 50, 400) if low_volts else between(make, 25, 170)
    drain, filling = between(make, 15, 130), make.uniform(50, 130)
    ripple, arms = between(make, 0.01, 0.12), make.choice([0, 0, make.uniform(0.1, 0.4)])
    count, slow = make.integers(3, 8 if low_volts else 6), between(make, 0.5, 2)
    main, eager = make.integers(0, count - 1), make.choice([0, 0.2, 0.8 if low_volts else 0.3])
    pace, pieces = use.lognormal(0, 0.15), []
    for number in range(count):
        before, after = between(make, 0.1, 7), between(make, 0.2, 4)
        heating = between(make, 2, 7) * (make.random() < eager)
        if number == main or (number == count - 1 and make.random() < 0.9):
            heating = between(make, 4, 35) if low_volts else between(make, 5, 22)
            after = between(make, 0.3, 35) * slow if number == main else after
        elif not heating:
            before = between(make, 2, 8) * slow
        lengths = [int(m * pace * use.lognormal(0, 0.1) * MINUTE) for m in (before, heating, after)]
        water = pump * wander(use, sum(lengths), ripple, 20)
        water *= 1 - arms * pulses(use, len(water), 70, 70, 0)
        water[lengths[0] : lengths[0] + lengths[1]] += heater
        if number == main and make.random() < 0.3 and lengths[2] > 600:  # it keeps the water hot
            start = len(water) - int(lengths[2] * use.uniform(0.3, 0.8))
            water[start : start + minutes(use, 1, 4)] += heater
        pieces += [level(8, filling), water, level(drain, make.uniform(20, 110))]
    seconds, share = minutes(make, 8, 40), make.choice([1, make.uniform(0.55, 1)])
    on, off = between(make, 40, 900), make.choice([0, between(make, 30, 200)])
    if use.random() < (0.65 if low_volts else 0.08):
        drying = pulses(use, seconds, on, off, 0.02) if off else level(1, seconds)
        pieces += [level(2, make.uniform(5, 300)), heater * share * drying]
    return np.concatenate(pieces)


def hot_washer(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """A front loader that heats its water, at once or in steps, and may keep it hot."""
    if low_volts and make.random() < 0.7:
        return cold_washer(make, use, low_volts)
    heater = make.uniform(700, 1200) if low_volts else make.triangular(1500, 2050, 2500)
    motor, spin, pump = between(make, 35, 330), make.uniform(200, 750), make.uniform(20, 50)
    ripple, keeps, steps = between(make, 0.05, 0.35), make.random() < 0.45, make.random() < 0.35
    turn, pause = between(make, 5, 45), between(make, 3, 20)

    def tumbling(seconds: int) -> Watts:
        on, off, speed = use.lognormal(0, [0.3, 0.3, 0.2]) * [turn, pause, motor]
        return 6 + speed * pulses(use, seconds, on, off, 0.03) * wander(use, seconds, ripple, 5)

    def spinning(seconds: int, top: float) -> Watts:
        speeds = np.sort(use.uniform(0.25, 1, use.integers(1, 5))) * top
        held = speeds[np.arange(seconds) * len(speeds) // seconds]
        ramps = np.linspace(0.4, use.uniform(1, 4), seconds).clip(max=1)
        whirling = pump + held * ramps * wander(use, seconds, 0.12, 20)
        return np.concatenate([pump + tumbling(minutes(use, 0.5, 5)) / 2, whirling, level(6, 40)])

    heat = [level(0, minutes(use, 0.3, 12)), level(1, minutes(use, 2.5, 28))]
    for _ in range(use.integers(1, 3) * steps):
        heat[-1] = heat[-1][: max(120, len(heat[-1]) // 2)]
        heat += [level(0, minutes(use, 0.5, 12)), level(1, minutes(use, 2, 10))]
    for _ in range(use.integers(1, 7) * keeps):
        heat += [level(0, minutes(use, 2, 10)), level(1, between(use, 20, 130))]
    heating = np.concatenate([*heat, level(0, minutes(use, 4, 70))])
    pieces = [tumbling(len(heating)) + heater * heating * (use.random() < 0.95)]
    for _ in range(use.integers(1, 4)):
        pieces += [spinning(minutes(use, 1, 4), 0.8 * spin), level(10, use.uniform(20, 120))]
        pieces.append(tumbling(minutes(use, 3, 12)))
    return np.concatenate([*pieces, spinning(minutes(use, 3, 12), spin), tumbling(60)])


def cold_washer(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """A machine that takes its hot water from the tap: an agitator, or a slow drum."""
    agitator = low_volts and make.random() < 0.5
    motor = make.uniform(300, 750) if agitator else between(make, 60, 300)
    spin = motor * make.uniform(0.7, 1.2) if agitator else make.uniform(250, 750)
    turn, pause = between(make, 4, 30), between(make, 2, 12)
    ripple, heater = between(make, 0.03, 0.25), make.uniform(800, 1100) * (make.random() < 0.15)

    def washing(seconds: int) -> Watts:
        turning = 1 if agitator else pulses(use, seconds, turn, pause)
        return 10 + motor * turning * wander(use, seconds, ripple, 5)

    def spinning(seconds: int) -> Watts:
        if agitator:
            return spin * settle(seconds, 0.5, 40) * wander(use, seconds, 0.02, 20)
        speed = np.minimum(np.linspace(0.2, use.uniform(1, 2.5), seconds), 1)
        return np.concatenate([level(45, 50), spin * speed * wander(use, seconds, 0.12, 25)])

    wash = washing(minutes(use, 6, 16) if agitator else minutes(use, 10, 35))
    wash[90 : 90 + minutes(use, 5, 25)] += heater * (not agitator)
    pieces = [level(8, minutes(use, 1, 5)), wash]
    for _ in range(1 if agitator else use.integers(1, 4)):
        pieces += [level(5, use.uniform(2, 70)), spinning(minutes(use, 2, 5))]
        pieces += [level(8, minutes(use, 1, 5)), washing(minutes(use, 2, 6))]
    return np.concatenate([*pieces, level(5, use.uniform(2, 70)), spinning(minutes(use, 5, 12))])


def any_dryer(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """Its heater is on for less and less as the clothes dry. Some have two, or turn one down."""
    heater = make.triangular(3000, 5000, 5900) if low_volts else make.uniform(1400, 2700)
    drum, kind = make.uniform(150, 350 if low_volts else 250), make.random()
    lower, fading = make.uniform(0.3, 0.6), make.uniform(0, 1.3)
    on, off = between(make, 35, 300) * use.lognormal(0, 0.3), between(make, 30, 170)
    seconds = minutes(use, 20, 75 if low_volts else 110)
    pieces = [level(0, use.uniform(1, 15)), level(1, min(minutes(use, 2, 45), 0.7 * seconds))]
    while (elapsed := sum(map(len, pieces))) < seconds:
        dry = elapsed / seconds
        low = lower if kind < 0.1 or (kind < 0.3 and dry < fading) else 0
        high = lower if kind < 0.2 and dry >= fading else 1
        pieces.append(level(low, off * (1 + fading * dry / 2) * use.lognormal(0, 0.06)))
        pieces.append(level(high, on * np.exp(-fading * dry) * use.lognormal(0, 0.08)))
        pieces[-1] *= settle(len(pieces[-1]), 0.04, 10)
    heat = np.concatenate(pieces)
    if kind > 0.95:
        heat = np.interp(np.linspace(0, 1, elapsed), [use.uniform(0.2, 0.7), 1], [1, lower])
    heat = np.concatenate([heat, level(0, minutes(use, 1.5, 10))])
    watts = drum * wander(use, len(heat), 0.03, 15) + heater * heat
    creases = drum * pulses(use, minutes(use, 5, 60), 15, 280, 0)[::-1]
    return np.concatenate([watts, creases]) if use.random() < 0.2 else watts


def relay_oven(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """It heats up with two elements in turn, and then keeps the heat with pulses."""
    bake = make.uniform(2200, 3700) if low_volts else make.uniform(1000, 2600)
    broil, fan = bake * make.uniform(0.9, 1.5), make.choice([0, 25, 45, 80])
    period, turn, gap = make.uniform(40, 75), make.uniform(0.1, 0.5), make.choice([0, 0, 8])
    on, off = between(make, 15, 150), between(make, 60, 420)
    seconds = minutes(use, 5, 16)
    heating = bake + (broil - bake) * pulses(use, seconds, period * turn, period * (1 - turn), 0)
    heating *= pulses(use, seconds, period - gap, gap, 0) if gap else 1
    holding = bake * pulses(use, minutes(use, 8, 100), on, max(off, on), 0.2)[::-1]
    return fan + np.concatenate([heating, holding])


def heat_pump_dryer(make: Generator, use: Generator, low_volts: bool) -> Watts:
    """Its compressor draws more as it warms up, and its drum stops to turn the other way."""
    power, drum = make.uniform(350, 850), make.uniform(80, 200)
    warming, turn = (make.uniform(-0.5, -0.2), between(make, 600, 2400)), between(make, 90, 900)
    seconds = minutes(use, 50, 180)
    running = power * settle(seconds, *warming) * wander(use, seconds, 0.015, 200)
    watts = np.concatenate([level(0, 60), running, level(0, minutes(use, 1, 8))])
    return watts + drum * pulses(use, len(watts), turn, 8, 0) * wander(use, len(watts), 0.05, 10)
