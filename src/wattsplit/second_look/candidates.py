"""Candidate runs: a rise of the mains with a like fall after it, and what is known of each.

Candidates may overlap and share an edge. Each has a chance, so none has to be chosen, and what is
said of one depends only on the readings around it.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from wattsplit.model.answering import providers
from wattsplit.model.judges import Judge
from wattsplit.model.network import Estimate
from wattsplit.readings import DAY, HOUR, Array, Grid
from wattsplit.readings.edges import Alike, Switchings, find_switchings
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import first_below, lowest, sums
from wattsplit.readings.steps import Flags, Ticks

# The fine network's appliances, of which the judges have learnt how it errs.
APPLIANCES = (
    *("fridge", "kettle", "microwave", "dishwasher", "washing_machine", "dryer", "oven", "shower"),
)
FINE_STEP = 60  # seconds; on coarser meters only large loads show their edges
LONGEST = 14 * HOUR  # of a run
NEARBY = 2 * HOUR  # how far before and after a run its features look
# What a machine's runs have in common. They are the first rows of a candidate's features.
TRAITS = ("level", "length", "droop", "surge", "softness", "roughness", "rest_before", "rest_after")
JUMPS = slice(len(TRAITS), len(TRAITS) + 2)  # then the share of each edge that two rows hold
_STEP_ROW = JUMPS.stop  # and then the step
# The least switching: in a home, in a business that is shown at a home's size, on a coarse meter.
_LEAST_W, _LEAST_BUSINESS_W, _LEAST_COARSE_W = 35.0, 150.0, 300.0
_WIDE, _NARROW, _TRIES = 0.24, 0.07, 2  # the next few falls in each of two bands are tried
_MOST_FALLS = 1023  # of any size, within a run
_LEAST_HELD = 0.55  # of its rise: how far above the floor nearby the mains stays all through a run
_LEAST_CHANCE = 0.25
_LEAST_JOULES = 15_000  # of a run: 20 seconds of a microwave are more, and a drum's turn is less
_AT_ONCE = 1 << 13  # pairs, which keeps their part of the estimates in the cache


@dataclass(frozen=True, eq=False)
class Candidates:
    """Runs that may have happened. They are the last axis of each field."""

    starts: Floats  # Unix seconds
    ends: Floats
    watts: Array  # [2, runs]: the rise and the fall
    going_on: Flags  # the readings end before it does
    chance: Array  # that it is one run of one machine
    features: Array  # of the mains
    heard: Array  # [5, appliances + 1, runs]: what the networks said, as in `_heard`
    shares: Array  # of each run, that they gave to each appliance, and to all the taught ones

    @cached_property
    def level(self) -> Array:
        return np.sqrt(self.watts[0] * self.watts[1])

    @cached_property
    def days(self) -> Floats:
        """When each starts, in days since 1970."""
        return self.starts / DAY

    @cached_property
    def seconds(self) -> Array:
        return (self.ends - self.starts).astype(np.float32)

    @cached_property
    def first_of_days(self) -> Ticks:
        """The first run of each day."""
        return np.flatnonzero(np.diff(np.floor(self.days), prepend=np.nan) != 0)

    @cached_property
    def to_average(self) -> Floats:
        """`[values, runs]`: all of which a signature has a mean, and a last row of ones."""
        traits = self.features[: len(TRAITS)]
        angle = ((self.days - np.floor(self.days)) * (2 * np.pi)).astype(np.float32)
        values = [traits, traits**2, self.shares, np.cos(angle), np.sin(angle), self.chance]
        return np.vstack([*values, self.features[_STEP_ROW], np.ones_like(angle)], dtype=float)

    def __getitem__(self, which: slice) -> Self:
        return type(self)(*(field[..., which] for field in self._fields()))

    def take(self, which: Ticks) -> Self:
        return type(self)(*(field.take(which, axis=-1) for field in self._fields()))

    def _fields(self) -> list[Any]:
        return [getattr(self, field.name) for field in fields(self)]

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        if len(pieces) == 1:
            return pieces[0]
        each = zip(*(piece._fields() for piece in pieces), strict=True)
        return cls(*(np.concatenate(own, axis=-1) for own in each))


class Pairs:
    """The rises and falls of a stretch, paired in every likely way.

    A run that is still going on at one of the `cuts` is paired with that row. `scale` is how many
    times a home's size the site is.
    """

    def __init__(
        self, mains: Array, grid: Grid, scale: float, home: bool, cuts: Sequence[int]
    ) -> None:
        self.grid, self.scale = grid, scale
        mains = mains / np.float32(scale)
        least_w = _LEAST_W if grid.step <= FINE_STEP else _LEAST_COARSE_W
        least_w = least_w if home else _LEAST_BUSINESS_W
        self.rises, self.falls = rises, falls = find_switchings(mains, least_w)
        ups, downs = (Alike(own, _NARROW) for own in (rises, falls))
        narrow = downs.around(rises, range(-1, _TRIES))
        wide = Alike(falls, _WIDE).around(rises, range(_TRIES))
        # A long run may outlast many like falls. It ends with the first that goes below it.
        later = falls.rows.searchsorted(rises.rows, "right")
        below = first_below(falls.outside, later, rises.outside + rises.watts / 2, _MOST_FALLS)
        unlike = np.abs(np.log(np.append(falls.watts, 1)[below] / rises.watts)) > 2 * _WIDE
        below[unlike] = -1
        tried = np.vstack([narrow[1:], wide, below])
        new = tried >= 0
        for place in range(_TRIES, len(tried)):
            new[place] &= (tried[:place] != tried[place]).all(axis=0)
        listed = np.flatnonzero(new.T)
        on, off = listed // len(tried), tried.T.take(listed).astype(np.int64)
        self._gaps = (
            self._gaps_of(rises, ups.around(rises, range(-2, 1, 2)), falls, narrow[:2]),
            self._gaps_of(
                falls, downs.around(falls, range(-2, 1, 2)), rises, ups.around(falls, range(-1, 1))
            ),
        )
        last, longest = falls.rows[off], LONGEST // grid.step
        for cut in cuts:
            own = np.arange(*rises.rows.searchsorted([cut - longest, cut]))
            on, off = np.append(on, own), np.append(off, np.full(len(own), -1))
            last = np.append(last, np.full(len(own), cut))

        rows = last - rises.rows[on]
        kept = np.flatnonzero(
            (rows <= longest) & (rows * rises.watts[on] * grid.step > _LEAST_JOULES)
        )
        kept = kept[on[kept].argsort(kind="stable")]
        on, off, last = on[kept], off[kept], last[kept]
        first, near = rises.rows[on], max(4, NEARBY // 2 // grid.step)
        long = last - first >= 3  # then the two outermost rows, maybe partly filled, are left out
        spans = (
            (first + long, np.maximum(first + 1, last - 1)),
            ((rises.rows - near).clip(0), rises.rows),
            (falls.rows, (falls.rows + near).clip(max=len(mains))),
        )
        least = lowest(mains, *map(np.concatenate, zip(*spans, strict=True)))
        inside, before, after = np.split(least, np.cumsum([len(on), len(rises.rows)]))
        floor = np.minimum(before[on], np.append(after, np.inf)[off]).astype(np.float32)
        kept = np.flatnonzero(inside - floor > _LEAST_HELD * rises.watts[on])
        self.on, self.off, self.first, self.last = on[kept], off[kept], first[kept], last[kept]
        self._inside, self._floor, self._mains = inside[kept], floor[kept], mains
        self._mean = sums(mains, self.first, self.last) / (self.last - self.first)
        inner = self.first + 1, np.maximum(self.first + 1, self.last - 2)  # clear of both edges
        self._rough = sums(np.abs(np.diff(mains)), *inner) / (self.last - self.first)

    def _gaps_of(self, own: Switchings, same: Any, other: Switchings, opposite: Any) -> Array:
        """Return how long before and after each switching there is a like one, and an opposite."""
        rows = [np.append(s.rows, -(1 << 30)).take(n) for s, n in ((own, same), (other, opposite))]
        seconds = np.abs(np.vstack(rows) - own.rows).astype(np.float32) * self.grid.step
        return np.log(seconds.clip(self.grid.step, NEARBY))

    def described(self, which: slice) -> Candidates:
        """Return some pairs with their features, but with no chance yet and nothing heard."""
        on, off, first, last = (own[which] for own in (self.on, self.off, self.first, self.last))
        rises, falls, step, going_on = self.rises, self.falls, self.grid.step, off < 0

        def at_fall(values: Floats, otherwise: Floats | Ticks | float) -> Floats:
            shape = *values.shape[:-1], len(off)
            own = values.take(off, axis=-1) if values.size else np.empty(shape, values.dtype)
            np.copyto(own, otherwise, where=going_on)
            return own

        rise, before, shape = rises.watts[on], rises.outside[on], rises.shape.take(on, axis=1)
        fall, last_shape = at_fall(falls.watts, rise), at_fall(falls.shape, shape)
        after = at_fall(falls.outside, self._mains[last - 1] - rise)
        start, end = rises.moments[on], at_fall(falls.moments, last)
        end = np.maximum(end, start + 0.5)
        level, length = np.sqrt(rise * fall), np.log((end - start).astype(np.float32) * step)
        droop, inside, outside = np.log(rise / fall), self._inside[which], (before + after) / 2
        mean, rough = self._mean[which], self._rough[which]
        gaps = self._gaps[0].take(on, axis=1), at_fall(self._gaps[1], math.log(NEARBY))
        heights = [after - before, inside - before, inside - after, inside - self._floor[which]]
        heights += [mean - outside, outside]
        rows = [
            np.log(level),
            length,
            droop,
            np.log1p(-shape[4:6].sum(axis=0).clip(max=0)),
            shape[[2, 4]].clip(0).sum(axis=0),
            np.log(rough / level + 0.003),
            gaps[0][2],
            gaps[1][3],
            *(own[3] + own[[2, 4]].max(axis=0).clip(0) for own in (shape, last_shape)),
            np.full(len(on), np.log(step)),
            np.sqrt(np.abs(droop)),
            going_on,
            last - first < 3,
            shape,
            last_shape,
            np.arcsinh(2 * np.array(heights, np.float32) / level),
            (gaps[0] - length).clip(-3, 3),
            (gaps[1] - length).clip(-3, 3),
        ]
        watts, nothing = (
            np.array([rise, fall], np.float32) * self.scale,
            np.zeros((0, len(on)), np.float32),
        )
        starts, ends = (self.grid.start + own * step for own in (start, end))
        features = np.vstack(rows, dtype=np.float32, casting="unsafe")
        return Candidates(starts, ends, watts, going_on, nothing, features, nothing, nothing)


def likely_runs(pairs: Pairs, judge: Judge, estimates: Sequence[Estimate]) -> Candidates:
    """Return the pairs that may well be runs. Of those between the same rows, the likeliest."""
    pieces = []
    edges = pairs.first.searchsorted(pairs.first[_AT_ONCE::_AT_ONCE]).tolist()
    for which in map(slice, [0, *edges], [*edges, None]):
        own = pairs.described(which)
        own = replace(own, chance=judge(own.features)[0])
        kept = np.flatnonzero(own.chance > _LEAST_CHANCE)
        kept = kept[np.argsort(-own.chance[kept])]
        rows = (pairs.first[which][kept] << 32) + pairs.last[which][kept]
        order = rows.argsort()
        likeliest = np.minimum.reduceat(order, np.flatnonzero(np.diff(rows[order], prepend=-1)))
        own = own.take(kept[likeliest])
        heard = _heard(own, pairs.grid.step, estimates)
        pieces.append(replace(own, heard=heard, shares=heard[:3].mean(axis=0)))
    return Candidates.joined(pieces)


def _probes(runs: Candidates, step: int) -> Floats:
    """Return `[7, runs]`: a moment just before each run, five within it, and one just after.

    For a run that is still going on, the last is the first again.
    """
    seconds = runs.ends - runs.starts
    inward = np.minimum(1.5 * step, seconds / 2)
    within = runs.starts + seconds * np.array([[0.25], [0.5], [0.75]])
    before = runs.starts - 1.5 * step
    after = np.where(runs.going_on, before, runs.ends + 1.5 * step)
    return np.vstack([before, runs.starts + inward, within, runs.ends - inward, after])


def _heard(runs: Candidates, step: int, estimates: Sequence[Estimate]) -> Array:
    """Return what the fine networks said of each run, over its level.

    For each appliance: how far it rose with the run, stood higher within it, and fell with it; what
    it drew outside; and the share of its watts that is doubted. The last is all other appliances.
    """
    heard = np.zeros((5, len(APPLIANCES) + 1, len(runs.starts)), np.float32)
    if not any(map(is_heard, estimates)):
        return heard
    moments, level = _probes(runs, step), runs.level
    for estimate in filter(is_heard, estimates):
        grid, blocks = estimate.grid, estimate.blocks
        # In the order of time, which is how the memory is quickest to read.
        rows = ((moments.T - grid.start) / grid.step).astype(np.int64, order="C")
        watts = np.array([own.take(rows, mode="clip").T for own in estimate.watts])
        rows = ((moments[3] - blocks.start) / blocks.step).astype(np.int64)
        mean, false = estimate.doubt[:2].take(rows, axis=2, mode="clip")
        outside = np.minimum(watts[:, 0], watts[:, 6])
        within = (watts[:, 2] + watts[:, 3] + watts[:, 4]) / 3 - outside
        ends = watts[:, 1] - watts[:, 0], watts[:, 5] - watts[:, 6]
        said = np.array([ends[0], within, ends[1], outside, false / (mean + 0.02 * level)])
        for name, (source, row) in providers(estimates).items():
            if source is estimate:
                own = heard[:, APPLIANCES.index(name) if is_revised(name, estimate) else -1]
                own[:4] += said[:4, row]
                own[4] = said[4, row]
    heard[:4] /= level
    heard.clip(0, 1, out=heard)
    heard[3] = np.sqrt(heard[3])
    return heard


def is_heard(estimate: Estimate) -> bool:
    """Return whether an estimate says anything of single runs."""
    return estimate.card.step <= FINE_STEP or estimate.card.taught


def is_revised(name: str, estimate: Estimate) -> bool:
    """Return whether the second look may change an estimate. What was taught stays as it is."""
    return name in APPLIANCES and estimate.card.step <= FINE_STEP and not estimate.card.taught
