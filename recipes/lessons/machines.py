"""More machines than were ever recorded, so that the network must look at the marks.

With a dozen real dishwashers it would learn those by heart, and with unlike powers it would go by
the power alone.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from second_look.homes import Device

from lessons import loads
from wattsplit.appliances import kind_of
from wattsplit.readings import DAY, HOUR, Array
from wattsplit.readings.runs import level_of
from wattsplit.simulate.appliances import between

_LONGEST_SECONDS = 6 * HOUR  # by which a run may go on
_HOUSEWORK = "cooking", "laundry", "dishes"
_PARTS = 8  # of an invented stage, which may cycle or wander


def power_of(watts: Array) -> float:
    running = watts[watts > 10]
    return max(level_of(running[:: 1 + len(running) // 500]), 10)


def alike(devices: Sequence[Device], rng: Generator) -> list[Device]:
    """Return a home's machines, with those that heat for housework at nearly one power."""
    common, spread, made = between(rng, 1200, 3000), between(rng, 0.02, 0.15), []
    for kind, watts in devices:
        housework = kind_of(kind).group in _HOUSEWORK
        gain = common * rng.lognormal(0, spread) / power_of(watts) if housework else 1
        made.append(Device(kind, watts * np.float32(gain) if 0.4 < gain < 2.5 else watts))
    return made


def varied(device: Device, step: int, rng: Generator) -> Device:
    """Return a device whose runs differ more: in power, by a second stage, or by going on.

    Simulated machines and short plug logs repeat themselves more than real circuits do.
    """
    on_demand = kind_of(device.kind).group not in _HOUSEWORK
    uneven, staged, lasting = rng.random(3) < [0.3, 0.2, 0.45 * on_demand]
    if not (uneven or staged or lasting):
        return device
    watts = loads.above_standby(device.watts)
    standby, spans = device.watts - watts, loads.runs_of(watts, device.kind, step)
    spread, share = uneven * between(rng, 0.03, 0.2), lasting * between(rng, 0.04, 0.3)
    stage, after, free = staged * rng.uniform(0.15, 0.7), rng.uniform(-0.3, 1), 0
    for first, stop in spans.tolist():
        if first < free:
            continue
        run = watts[first:stop] * rng.lognormal(0, spread)
        if rng.random() < share:
            rows = int(min(len(run) * between(rng, 2, 14), _LONGEST_SECONDS / step))
            wander = 1 + between(rng, 0.003, 0.04) * np.sin(np.arange(rows) * between(rng, 0.02, 2))
            run = np.insert(run, (len(run) + 1) // 2, np.sort(run)[len(run) * 7 // 10] * wander)
        if stage:
            longer = int(len(run) * max(0, after) * rng.lognormal(0, 0.4))
            run = np.append(run, np.zeros(longer)) + stage * run.max()
        free = first + len(run)
        watts[first:free] = run[: len(watts) - first]
    return Device(device.kind, (watts + standby).astype(np.float32))


def invented(power: float, size: int, step: int, rng: Generator) -> Device:
    """Return a machine with a few programmes, whose stages are steady, cycle or wander."""
    stages = int(rng.choice([1, 1, 2, 2, 3, 4, 5, 6, 8]))
    usual = between(rng, max(3 * step, 120 * stages), max(3 * HOUR, 10 * step))
    idle = min(usual * between(rng, 1, 80), 3 * DAY)
    count = 2 + int(size * step / (usual + idle))

    def spread(least: float, most: float, *shape: int) -> Array:
        own = np.exp(rng.uniform(np.log(least), np.log(most), (stages, 1)))
        return np.exp(own * rng.standard_normal((*shape[:1], stages, *shape[1:])))

    # Both are [runs, stages, parts].
    heights = [rng.normal(1, 0.02, stages), 0.2 * 0.1 ** rng.random(stages), rng.random(stages)]
    level = np.choose(rng.choice(3, stages, p=[0.3, 0.5, 0.2]), heights)
    level[rng.integers(stages)] = 1
    resting = (rng.random((stages, 1)) < 0.25) & (np.arange(_PARTS) % 2 == 1)
    trend = np.exp(rng.normal(0, between(rng, 0.005, 0.3), (stages, 1)) * np.linspace(0, 1, _PARTS))
    shape = level[:, None] * trend * np.where(resting, 0.6 * 0.03 ** rng.random((stages, 1)), 1)
    watts = power * shape * spread(0.002, 0.08, count, _PARTS)
    watts *= rng.lognormal(0, between(rng, 0.004, 0.15), (count, 1, 1))
    seconds = usual / _PARTS * rng.dirichlet(np.full(stages, 1.5))[:, None] * spread(0.1, 1, 1, 1)
    seconds = seconds * np.where(resting, between(rng, 0.3, 3), 1) * spread(0.01, 0.5, 1, _PARTS)
    programmes = spread(0.05, 0.8, 3, 1)[rng.choice(3, count, p=rng.dirichlet([2, 0.5, 0.2]))]
    seconds = seconds * programmes * spread(0.01, 0.5, count, 1) * spread(0.005, 0.3, count, _PARTS)
    seconds *= rng.lognormal(0, between(rng, 0.01, 0.9 / stages**0.5), (count, 1, 1))

    regular = between(rng, 0.7, 20)
    pauses = rng.gamma(regular, idle / regular, (count, 1))
    seconds = np.hstack([pauses, seconds.reshape(count, -1)]).ravel()
    watts = np.hstack([0 * pauses, watts.reshape(count, -1)]).ravel()
    energy = np.interp(np.arange(size + 1) * step, seconds.cumsum(), (seconds * watts).cumsum())
    means = (np.diff(energy) / step).astype(np.float32)
    restless = np.minimum(means, np.float32(power * between(rng, 0.01, 1)))
    means += restless * between(rng, 0.005, 0.3) * rng.standard_normal(size, np.float32)
    return Device("dishwasher" if stages > 2 and rng.random() < 0.8 else "unknown", means.clip(0))
