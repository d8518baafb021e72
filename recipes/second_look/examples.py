"""What the judges learn from: the candidate runs of composed homes, with the truth about each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from second_look.homes import FORMLESS, Composed
from wattsplit.model import Network
from wattsplit.model.judges import Judge, Tracer
from wattsplit.model.network import run_network
from wattsplit.readings import DAY, MAINS, Array, Grid, Readings, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import lowest
from wattsplit.readings.steps import Ticks
from wattsplit.readings.types import stretches_on
from wattsplit.second_look import grouping
from wattsplit.second_look.candidates import (
    APPLIANCES,
    FINE_STEP,
    Candidates,
    Pairs,
    likely_runs,
)
from wattsplit.second_look.tracing import FRIDGE, Scene, Trace, traced
from wattsplit.second_look.verdicts import KINDS, group_features, run_features

NONE, REST = -1, 0  # in place of a device: the candidate is no run; it is one of the real rest
_WINDOW = 480  # rows
_LEAST_SIZE = 0.007  # of the mains: a smaller group is never a load
_CUTS_A_DAY = 1.0  # at which a stream would not yet have seen the end of a run


class Examples(NamedTuple):
    """Cases are the last axis. A target is a chance, and counts by its weight."""

    features: Floats
    targets: Floats
    weights: Floats


class Labelled(NamedTuple):
    """One home's likely runs."""

    runs: Candidates
    extent: grouping.Extent
    device: Ticks  # behind each run
    kinds: list[str]  # of each device
    unmetered: list[str]
    scene: Scene
    truth: Floats  # [devices, rows of the scene]: the watts above standby


def _pairs(home: Composed, rng: Generator) -> Pairs:
    size = len(home.mains)
    cuts = rng.integers(1, size, rng.poisson(_CUTS_A_DAY * size * home.step / DAY))
    return Pairs(home.mains, Grid(0, home.step, size), 1.0, not home.business, cuts.tolist())


def _devices(home: Composed, runs: Candidates) -> Ticks:
    """Return the device that made both edges of each run, and was on all through it."""
    first, last = ((own / home.step).round().astype(int) for own in (runs.starts, runs.ends))
    first, last = first.clip(0, len(home.mains) - 1), last.clip(max=len(home.mains))
    last = np.maximum(last, first + 1)
    watts, near = np.stack([device.watts for device in home.devices]), np.array([[-1], [0], [1]])
    inside = (
        watts.take(first + near[1:], 1, mode="clip"),
        watts.take(last - 1 - near[1:], 1, mode="clip"),
    )
    outside = (
        watts.take(first - 1 - near[1:], 1, mode="clip"),
        watts.take(last + near[1:], 1, mode="clip"),
    )
    before, after = outside[0].min(axis=1), outside[1].min(axis=1)
    after = np.where(runs.going_on, before, after)
    rise, fall = (inside[0].max(axis=1) - before), (inside[1].max(axis=1) - after)
    fit = np.minimum(rise / runs.watts[0], fall / runs.watts[1])
    found = np.where(fit.max(axis=0) > 0.55, fit.argmax(axis=0), NONE)
    for number in np.unique(found[found != NONE]):
        own = np.flatnonzero((found == number) & (last - first > 2))
        least = lowest(watts[number], first[own] + 1, last[own] - 1)
        floor = np.minimum(before[number, own], after[number, own])
        found[own[least - floor < 0.4 * runs.level[own]]] = NONE
    return np.where(np.isin(found, _formless(home)), NONE, found)


def _formless(home: Composed) -> list[int]:
    return [n for n, device in enumerate(home.devices) if device.kind in FORMLESS]


def _sample(examples: Examples, count: int, rng: Generator) -> Examples:
    """Draw cases by their weight, so that every home counts alike."""
    total = examples.weights.sum(axis=0, dtype=float)
    kept = (total * count / (total.sum() + 1e-9)).clip(max=1)
    which = np.flatnonzero(rng.random(len(total)) < kept)
    features, targets, weights = (own.take(which, axis=1) for own in examples)
    weights = (weights / total[which]).astype(np.float16)
    return Examples(features.astype(np.float16), targets.astype(np.float16), weights)


def _importance(runs: Candidates) -> Array:
    """Users pay for kWh, but a short run must be learnt too."""
    return (runs.level * runs.seconds) ** 0.5


def pair_examples(home: Composed, rng: Generator) -> Examples:
    runs = _pairs(home, rng).described(slice(None))
    device = _devices(home, runs)
    weights = (device != REST) * _importance(runs) ** 0.7
    return _sample(Examples(runs.features, 1.0 * (device[None] > REST), weights[None]), 1500, rng)


def labelled(home: Composed, network: Network, judge: Judge, rng: Generator) -> Labelled:
    grid, estimates = Grid(0, home.step, len(home.mains)), []
    if home.step <= FINE_STEP and not home.business:
        table = pd.DataFrame({MAINS: home.mains}, grid.starts.astype("datetime64[s]"))
        readings = Readings(table, stretches_on([grid]))
        estimates.append(run_network(network, readings, readings.stretches[0]))
    runs = likely_runs(_pairs(home, rng), judge, estimates)
    extent = grouping.Extent(grid.end / DAY, float(np.abs(home.mains).mean()))
    kinds = [device.kind for device in home.devices]
    scene = Scene.of(home.mains, grid, estimates)
    watts = np.stack([d.watts - d.watts[::7].min() * (d.kind != "fridge") for d in home.devices])
    truth = np.nan_to_num(resample(watts, grid, scene.grid)).astype(np.float16)
    about = kinds, home.unmetered, scene, truth
    return Labelled(runs, extent, _devices(home, runs), *about)


def _held(home: Labelled, weights: Array) -> Array:
    """Return `[groups, devices]`: the energy of each device's runs in each group."""
    energy = home.runs.level * home.runs.seconds * ~home.runs.going_on
    return (weights * energy) @ np.eye(len(home.kinds) + 1, dtype=np.float32)[home.device, :-1]


def rounds(home: Labelled, judge: Judge | None) -> Iterator[tuple[Array, Array]]:
    """Yield the weights and the signatures of each round of grouping."""
    weights = grouping.seeds(home.runs)
    yield weights, (signatures := grouping.summed_up(home.runs, weights, home.extent))
    if judge is None:
        return
    for _ in range(grouping.ROUNDS):
        weights = grouping.regrouped(home.runs, signatures, judge)
        yield weights, (signatures := grouping.summed_up(home.runs, weights, home.extent))


def member_examples(home: Labelled, weights: Array, signatures: Array, rng: Generator) -> Examples:
    """A signature's machine is the one with most energy in it."""
    groups, which = grouping.within_reach(home.runs, signatures)
    main, own = _held(home, weights).argmax(axis=1)[groups], home.device[which]
    weight = _importance(home.runs)[which] * np.sqrt(home.runs.chance[which]) * (main != REST)
    drawn = np.flatnonzero(rng.random(len(which)) < weight * 400 / (weight.sum() + 1e-9))
    features = grouping.member_features(home.runs, signatures, groups[drawn], which[drawn])
    targets = (own == main)[None, drawn].astype(np.float16)
    return Examples(features.astype(np.float16), targets, np.ones_like(targets))


def group_examples(home: Labelled, signatures: Array, chances: Array, tracer: Tracer) -> Examples:
    """The targets are each kind's share of a group, and its main machine's share of the trace.

    Each group is a case twice: before it is traced, and after.
    """
    ended, scene = np.flatnonzero(~home.runs.going_on), home.scene
    kinds = np.eye(len(KINDS))[[KINDS.index(k if k in KINDS else "unknown") for k in home.kinds]]
    features, targets, weights = [], [], []
    for signature, own, held in zip(signatures.T, chances, _held(home, chances), strict=True):
        size, level_w = np.exp(signature[[grouping.STATISTICS.index("size"), 0]])
        if size < _LEAST_SIZE:
            continue
        inputs = scene.inputs(home.runs.take(ended), own[ended], level_w, False)
        whole = traced(tracer, inputs, np.append(signature, np.float32(0)), level_w)
        trace, main = (
            Trace(*(row[scene.rows] for row in whole)),
            held.argmax() if held.any() else NONE,
        )
        purity = np.minimum(whole.watts, home.truth[main]).sum() / (whole.watts.sum() + 1)
        purity *= main != NONE
        weight = np.full(len(KINDS) + 1, (size / 0.05) ** 0.3 * (0.3 if main == REST else 1))
        weight[-1] *= 3
        if main == REST:
            weight[[*map(KINDS.index, home.unmetered), KINDS.index("unknown"), -1]] = 0
        for shown in (None, trace):
            features.append(group_features(signature, shown, scene.grid.step, home.extent.mean_w))
            targets.append(np.append(held @ kinds / (held.sum() + 1e-9), purity))
            weights.append(weight)
    return Examples(*(np.array(own, np.float32).T for own in (features, targets, weights)))


def run_examples(home: Labelled, signatures: Array, chances: Array, rng: Generator) -> Examples:
    """For each appliance: whether the run is its own. That is unknown if the rest may hold one."""
    runs, kinds = home.runs, np.array([*home.kinds, ""])[home.device]
    weights = np.ones((len(APPLIANCES), len(kinds)), np.float32)
    for at in map(APPLIANCES.index, home.unmetered):
        possible = (runs.shares[at] > 0.2) | (APPLIANCES[at] == FRIDGE) & (runs.level < 300)
        weights[at, possible & (home.device == REST)] = 0
    heard = runs.shares.sum(axis=0).clip(max=0.5)
    weights *= _importance(runs) * np.sqrt(runs.chance) * (0.15 + heard)
    appliances = grouping.appliance_signatures(runs, home.extent)
    features = run_features(runs, signatures, chances, appliances)
    return _sample(Examples(features, kinds == np.array(APPLIANCES)[:, None], weights), 500, rng)


class Windows(NamedTuple):
    """What the tracer learns from."""

    inputs: Floats  # [windows, rows, inputs]
    signatures: Floats
    targets: Floats  # [windows, rows but for the context]: watts over the level; NaN past the end


def _windows(
    home: Labelled, inputs: Array, signature: Array, watts: Array, count: int, rng: Generator
) -> Iterator[Windows]:
    """Most windows lie where the machine runs, or seems to."""
    size, margin = _WINDOW + 2 * Tracer.CONTEXT, Tracer.CONTEXT
    targets = np.full(len(watts) + size, np.nan, np.float32)
    targets[home.scene.rows] = (watts[home.scene.rows] / np.exp(signature[0])).clip(0, 4)
    inputs = np.pad(inputs.T, ((0, size), (0, 0)))
    busy = (np.nan_to_num(targets).clip(max=1) + inputs[:, 5] + 0.15 * (targets >= 0)).cumsum()
    for middle in busy.searchsorted(rng.uniform(0, busy[-1], count)):
        first = max(0, middle - margin - rng.integers(_WINDOW))
        own = inputs[first : first + size], signature, targets[first + margin :][:_WINDOW]
        yield Windows(*(values[None].astype(np.float16) for values in own))


def tracer_examples(
    home: Labelled, signatures: Array, chances: Array, run: Judge, rng: Generator
) -> Iterator[Windows]:
    """Yield windows of the groups that might become loads, and of the fridge."""
    mains, ended = _held(home, chances).argmax(axis=1), np.flatnonzero(~home.runs.going_on)
    runs, chances = home.runs.take(ended), chances[:, ended]
    count = int(np.clip(home.scene.grid.size / _WINDOW, 2, 8))
    for own, signature, main in zip(chances, signatures.T, mains, strict=True):
        statistics = dict(zip(grouping.STATISTICS, signature, strict=True))
        known = home.kinds[main] in APPLIANCES and rng.random() < 0.75
        if main != REST and not known and statistics["size"] > np.log(_LEAST_SIZE):
            inputs = home.scene.inputs(runs, own, np.exp(signature[0]), False)
            more = 1 + (statistics["size"] > np.log(0.05))
            watts = home.truth[main].astype(np.float32)
            yield from _windows(home, inputs, np.append(signature, 0), watts, more * count, rng)
    if home.scene.fridge.any() and FRIDGE not in home.unmetered and FRIDGE in home.kinds:
        appliances = grouping.appliance_signatures(runs, home.extent)
        own = run(run_features(runs, signatures, chances, appliances))[APPLIANCES.index(FRIDGE)]
        if own.sum() > 3:
            signature = grouping.summed_up(runs, own[None], home.extent)[:, 0]
            inputs = home.scene.inputs(runs, own, np.exp(signature[0]), True)
            watts = home.truth[np.array(home.kinds) == FRIDGE].sum(axis=0, dtype=np.float32)
            yield from _windows(home, inputs, np.append(signature, 1), watts, 3 * count, rng)
