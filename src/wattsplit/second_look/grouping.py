"""Grouping a site's runs by machine. A group is summed up in a signature: a row of statistics."""

from typing import NamedTuple

import numpy as np

from wattsplit.model.judges import Judge, relu
from wattsplit.readings import DAY, Array
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import places
from wattsplit.readings.steps import Ticks
from wattsplit.second_look.candidates import APPLIANCES, JUMPS, TRAITS, Candidates

_HABITS = ("count", "rate", "days", "punctuality", "size", "clarity", "crowding", "belonging")
STATISTICS = (
    *TRAITS,
    *(f"{trait}_spread" for trait in TRAITS),
    *APPLIANCES,
    "taught",
    *_HABITS,
    "step",
)
SPREADS = slice(len(TRAITS), 2 * len(TRAITS))
_SHARES = slice(SPREADS.stop, SPREADS.stop + len(APPLIANCES) + 1)
MOST_GROUPS = 20
_LEAST_SPREADS = np.array([0.015, 0.1, 0.02, 0.03, 0.05, 0.15, 0.15, 0.15])[:, None]
_REACH = 0.42  # as a logarithm: how far from a signature's level a run of it may seem
_LEVELS, _LENGTHS = np.arange(3.4, 11, 0.02), np.arange(1.5, 11, 0.5)  # logarithms of W and s
_SEED_SPREADS = 0.05, 0.8
_LEAST_RUNS = 1.8
_SAME = 0.7  # of a group's energy
ROUNDS = 2
_AT_ONCE = 1 << 11


class Extent(NamedTuple):
    """Of the readings that are grouped."""

    days: float
    mean_w: float  # of the mains' magnitude, at a home's size


def signatures_of(runs: Candidates, extent: Extent, judge: Judge) -> Array:
    """Return `[statistics, groups]`: seeded where runs crowd, then drawn to one machine each."""
    weights = seeds(runs)
    for _ in range(ROUNDS):
        weights = regrouped(runs, summed_up(runs, weights, extent), judge)
    return summed_up(runs, weights, extent)


def appliance_signatures(runs: Candidates, extent: Extent) -> Array:
    """Return a signature for each of the fine network's appliances: that of its surest runs."""
    return summed_up(runs, runs.shares[:-1] ** 2 * (runs.chance * ~runs.going_on), extent)


def seeds(runs: Candidates) -> Array:
    """Return `[groups, runs]`: each run's weight around the densest levels and lengths."""
    level, length = runs.features[:2]
    chance = runs.chance * ~runs.going_on
    axes = _LEVELS, _LENGTHS
    bins = [
        ((own - axis[0]) / (axis[1] - axis[0])).round().clip(0, len(axis) - 1).astype(int)
        for own, axis in zip((level, length), axes, strict=True)
    ]
    mass = chance * np.exp((level + length) / 2)  # between counting runs and counting energy
    counted = np.bincount(bins[1] * len(_LEVELS) + bins[0], mass, len(_LEVELS) * len(_LENGTHS))
    density = np.pad(_blurred(counted.astype(float).reshape(-1, len(_LEVELS))).T, 1)
    middle, peaks = density[1:-1, 1:-1], density[1:-1, 1:-1] > 1
    for rows, columns in np.ndindex(3, 3):
        peaks &= middle >= density[rows:, columns:][: len(_LEVELS), : len(_LENGTHS)]
    best = np.argwhere(peaks)[np.argsort(-middle[peaks])[: 2 * MOST_GROUPS]]
    away = sum(
        ((own - axis[at, None].astype(np.float32)) / np.float32(1.3 * spread)) ** 2
        for own, axis, at, spread in zip((level, length), axes, best.T, _SEED_SPREADS, strict=True)
    )
    weights = chance * np.exp(-np.minimum(away, 40) / 2) * (away < 9)
    return weights[weights.sum(axis=1) > _LEAST_RUNS / 2][:MOST_GROUPS]


def _blurred(density: Floats) -> Floats:
    """Spread a density `[lengths, levels]` over nearby lengths and levels."""

    def bell(away: Floats) -> Floats:
        return np.exp(-(away.clip(-5, 5) ** 2) / 2) * (np.abs(away) < 5)

    spread = _SEED_SPREADS[0] / (_LEVELS[1] - _LEVELS[0])
    levels = bell(np.arange(-int(5 * spread), int(5 * spread) + 1) / spread)
    rows = [np.convolve(row, levels, "same") if row.any() else row for row in density]
    return bell((_LENGTHS[:, None] - _LENGTHS) / _SEED_SPREADS[1]) @ np.array(rows)


def summed_up(runs: Candidates, weights: Array, extent: Extent) -> Array:
    """Return the signatures `[statistics, groups]` of runs that are weighted so."""
    traits = runs.features[: len(TRAITS)]
    # Long runs matter more. Those far from the usual level had another load switch with them.
    pull = weighted = weights * np.sqrt(runs.seconds)
    for width in (0.12, 0.08):
        usual = pull @ traits[0] / (pull.sum(axis=1) + 1e-9)
        pull = weighted / (1 + (traits[0] / width - usual[:, None] / width) ** 2)
    sums = runs.to_average @ pull.T.astype(float)
    sums /= sums[-1] + 1e-9
    means, squares, shares = sums[: len(TRAITS)], sums[SPREADS], sums[_SHARES]
    cos, sin, clarity, step, _ = sums[_SHARES.stop :]
    count = weights.sum(axis=1) + 1e-3
    near = np.abs(traits[0] - means[0, :, None].astype(np.float32)) < _REACH / 2
    days_run = np.add.reduceat(weights, runs.first_of_days, axis=1).clip(max=1).sum(axis=1)
    habits = [
        np.log(count),
        np.log(count / extent.days),
        (days_run / extent.days).clip(max=1),
        np.hypot(cos, sin),
        np.log(
            weights @ (np.exp(traits[0]) * runs.seconds) / (extent.days * DAY * extent.mean_w)
            + 1e-4
        ),
        clarity,
        (count / (near @ runs.chance + 1e-3)).clip(max=1.5),
        np.einsum("gr,gr->g", weights, weights) / count,
    ]
    spreads = np.log(np.sqrt((squares - means**2).clip(0)) + _LEAST_SPREADS)
    return np.vstack([means, spreads, shares, *habits, step], dtype=np.float32)


def within_reach(runs: Candidates, signatures: Array) -> tuple[Ticks, ...]:
    """Return the pairs of a signature and a run that are near enough in level to be judged."""
    near = np.abs(runs.features[0] - signatures[0, :, None]) < _REACH
    return places(near)


def member_features(runs: Candidates, signatures: Array, groups: Ticks, which: Ticks) -> Array:
    """Return a run's features, its signature's, and how far the two lie apart."""
    own, apart = _own(runs).take(which, axis=1), _apart(runs, signatures, groups, which)
    return np.vstack([own, signatures.take(groups, axis=1), apart])


def _own(runs: Candidates) -> Array:
    return np.vstack([runs.features, runs.shares, np.log(runs.chance)])


def _apart(runs: Candidates, signatures: Array, groups: Ticks, which: Ticks) -> Array:
    own, spreads = runs.features[: JUMPS.stop].take(which, axis=1), np.exp(signatures[SPREADS])
    away, spreads = (
        own[: len(TRAITS)] - signatures[: len(TRAITS)].take(groups, axis=1),
        spreads.take(groups, axis=1),
    )
    ends = away[0] + np.stack([away[2], -away[2]]) / 2  # the rise, and the fall
    ends = np.vstack([ends, ends + np.log(own[JUMPS].clip(0.1))]) / spreads[0]
    shares = runs.shares.take(which, axis=1) - signatures[_SHARES].take(groups, axis=1)
    apart = np.log(1 + np.abs(np.vstack([away / spreads, ends])))
    return np.vstack([apart, away[:2], np.abs(shares).sum(axis=0)])


def memberships(runs: Candidates, signatures: Array, judge: Judge) -> Array:
    """Return `[groups, runs]`: the chance that each run is one of each signature's machine."""
    return _contested(_judged(runs, signatures, judge))


def regrouped(runs: Candidates, signatures: Array, judge: Judge) -> Array:
    """Return new weights for the groups. One whose runs a larger group would take joins that."""
    chances = _judged(runs, signatures, judge) * ~runs.going_on
    weights = _contested(chances * (chances > 0.15))
    taken = (weights * (runs.level * runs.seconds)) @ chances.T  # of each group's runs, by each
    sizes, counts, kept = taken.diagonal(), weights.sum(axis=1), list[int]()
    for group in np.argsort(-sizes).tolist():
        by_each = taken[group].tolist()
        best = max(kept, key=by_each.__getitem__, default=group)
        if kept and by_each[best] > _SAME * by_each[group]:
            np.maximum(weights[best], weights[group], out=weights[best])
        elif counts[group] > _LEAST_RUNS:
            kept.append(group)
    return weights[kept]


def _judged(runs: Candidates, signatures: Array, judge: Judge) -> Array:
    """Return what the judge says of `member_features`. Its first layer is a sum of three shares."""
    chances, own = np.zeros((signatures.shape[1], len(runs.starts)), np.float32), _own(runs)
    layer = judge.layers[0].T
    of_run, of_signature, of_both = np.split(layer[:-1], np.cumsum([len(own), len(signatures)]))
    by_run, by_signature = own.T @ of_run, signatures.T @ of_signature + layer[-1]
    pairs = within_reach(runs, signatures)
    for first in range(0, len(pairs[0]), _AT_ONCE):
        groups, which = (values[first : first + _AT_ONCE] for values in pairs)
        hidden = _apart(runs, signatures, groups, which).T @ of_both
        hidden += by_run.take(which, axis=0)
        hidden += by_signature.take(groups, axis=0)
        chances[groups, which] = judge.rest(relu(hidden, hidden).T)[0]
    return chances


def _contested(chances: Array) -> Array:
    """A run counts little in a group if it fits another better. Else a busy one draws in all."""
    share = chances / (chances.max(axis=0, initial=0) + 1e-6)
    share *= share
    return chances * share * share
