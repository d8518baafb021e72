"""Pairing the rises and falls of the mains into the cycles of one appliance.

A *cycle* is one stay at the appliance's level: a kettle's run has one, a dishwasher's two or three.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from wattsplit.readings import DAY, Array
from wattsplit.readings.edges import Switchings, find_switchings
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import lowest, row_means, stacked, sums
from wattsplit.readings.steps import Flags, Ticks

LEAST_W = 20.0  # of a switching
_HIDDEN = 0.03  # of an appliance's switchings: they meet another, and may seem of any size
_NOISE = 0.4  # of the jumps around a switching: how far they blur its size
_BINS = 4  # to a bandwidth


@dataclass(frozen=True, eq=False)
class Mains:
    """A site's watts, with the last reading held through gaps."""

    watts: Array
    step: int

    @cached_property
    def room(self) -> Array:
        """The watts above the day's lowest: all that an appliance can be drawing."""
        return self.watts - minimum_filter1d(self.watts, max(3, DAY // self.step))

    @cached_property
    def _switchings(self) -> tuple[Switchings, Switchings]:
        return find_switchings(self.watts, LEAST_W)

    def switchings(self, least_w: float = 0, most_w: float = np.inf) -> list[Switchings]:
        """Return the rises and the falls within those sizes."""
        return [some(s, (s.watts >= least_w) & (s.watts <= most_w)) for s in self._switchings]

    def rows(self, seconds: float) -> int:
        return max(1, round(seconds / self.step))

    def coarser(self, factor: int) -> "Mains":
        """Return the means of that many rows at a time, in which a slow ramp is one switching."""
        return Mains(pooled(self.watts, factor), self.step * factor)


class Cycles(NamedTuple):
    """Pairs of a rise and a later fall. They may overlap, and share either."""

    rises: Switchings
    falls: Switchings
    room: Array  # the least of `Mains.room` between the two
    held: Array  # how far the mains stays above the lower of its two sides

    @classmethod
    def of(cls, mains: Mains, sides: Sequence[Switchings], tries: int) -> Self:
        """Pair each rise with that many of the next falls, if the mains stays up in between."""
        rises, falls = sides
        off = falls.rows.searchsorted(rises.rows, "right")[:, None] + np.arange(tries)
        on, place = np.nonzero(off < len(falls.rows))
        off = off[on, place]
        first, stop = rises.rows[on], falls.rows[off]
        short = stop - first < 3  # else the two outermost rows may be partly filled
        top = np.where(mains.watts[first] > mains.watts[stop - 1], first, stop - 1)
        inner = np.where(short, top, first + 1), np.where(short, top + 1, stop - 1)
        inside = lowest(mains.watts, *inner)
        room = inside - (mains.watts - mains.room)[first]
        kept = room > 0.5 * np.minimum(rises.watts[on], falls.watts[off])
        held = inside - np.minimum(rises.outside[on], falls.outside[off])
        return cls(some(rises, on[kept]), some(falls, off[kept]), room[kept], held[kept])

    @property
    def sides(self) -> tuple[Switchings, Switchings]:
        return self.rises, self.falls

    @property
    def starts(self) -> Floats:
        return self.rises.moments

    @property
    def ends(self) -> Floats:
        return np.maximum(self.falls.moments, self.starts + 0.5)

    @property
    def lengths(self) -> Floats:
        return self.ends - self.starts

    def take(self, which: Flags | Ticks) -> Self:
        rises, falls = (some(own, which) for own in self.sides)
        return type(self)(rises, falls, self.room[which], self.held[which])

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        rises, falls, room, held = zip(*pieces, strict=True)
        sides = (Switchings._make(map(np.hstack, zip(*own, strict=True))) for own in (rises, falls))
        return cls(next(sides), next(sides), np.hstack(room), np.hstack(held))

    def in_rows(self, chances: Floats | float, size: int) -> Array:
        """Return the chance that one of the cycles runs, in each row."""
        levels = stacked(self.starts, self.ends, np.broadcast_to(chances, self.room.shape))
        return row_means(*levels, size).clip(0, 1)

    def mean(self, values: Floats) -> Floats:
        """Return the mean of a value for each row, over each cycle."""
        return means(values, self.rises.rows, self.falls.rows)

    def chances(self, odds: Floats) -> Floats:
        """Return each cycle's chance, given its log-odds alone and that no two can overlap.

        This is the forward-backward algorithm of a hidden semi-Markov model.
        """
        chances, kept = np.zeros(len(odds)), odds > -7
        first, stop, odds = self.rises.rows[kept], self.falls.rows[kept], odds[kept]
        (before, total), (after, _) = _forward(first, stop, odds), _forward(-stop, -first, odds)
        chances[kept] = np.exp(before + odds + after - total)
        return chances

    def likeliest(self, odds: Floats) -> Flags:
        """Return the likeliest choice of cycles that do not overlap.

        With the odds magnified, it has all the chance. A little is taken off to break ties.
        """
        return self.chances(1e6 * odds - 20 * (np.arange(len(odds)) % 10_000)) > 0.5


def _forward(first: Ticks, stop: Ticks, odds: Floats) -> tuple[Floats, float]:
    """Return the summed odds of every choice of cycles before each, and of any, as logarithms."""
    order = stop.argsort(kind="stable")
    ended, totals = stop[order].searchsorted(first, "right"), [0.0]
    for earlier, own in zip(ended[order].tolist(), odds[order].tolist(), strict=True):
        without, beside = totals[-1], totals[earlier] + own
        totals.append(max(without, beside) + math.log1p(math.exp(-abs(without - beside))))
    return np.array(totals)[ended], totals[-1]


def pooled(values: Array, factor: int) -> Array:
    return np.pad(values, (0, -len(values) % factor), "edge").reshape(-1, factor).mean(axis=1)


def means(values: Floats, firsts: Ticks, stops: Ticks) -> Floats:
    """Return the mean of values that are never negative, in each span of rows; 0 if it is empty."""
    firsts, stops = firsts.clip(0, len(values)), stops.clip(0, len(values))
    return sums(values, firsts, stops).clip(min=0) / np.maximum(stops - firsts, 1)


def some(switchings: Switchings, which: Flags | Ticks | slice) -> Switchings:
    return Switchings._make(field[..., which] for field in switchings)


def likelihood(switchings: Switchings, level_w: Floats | float, spread: float) -> Floats:
    """Return the density [1/W] of each size, for an appliance that switches by about `level_w`."""
    around = np.abs(switchings.shape[[0, 1, 5, 6]]).mean(axis=0) * switchings.watts
    scale = np.hypot(spread * level_w, _NOISE * around)
    student = 0.354 / scale * (1 + ((switchings.watts - level_w) / scale) ** 2 / 2) ** -1.5
    return (1 - _HIDDEN) * student + _HIDDEN / (2 * np.maximum(level_w, switchings.watts))


def commonness(switchings: Switchings, sizes: Floats, weights: Floats | None = None) -> Floats:
    """Return how many switchings there are for each watt of size, at those `sizes`."""
    return (density(np.log(switchings.watts), np.log(sizes), 0.08, weights) + 2) / sizes


def density(values: Floats, at: Floats, width: float, weights: Floats | None = None) -> Floats:
    """Return the kernel density of `values`, times their number or weight, in linear time."""
    both = np.concatenate([values, at])
    bins = ((both - both.min(initial=0)) * _BINS / width + 0.5).astype(np.int64)
    counts = np.bincount(bins[: len(values)], weights, bins.max(initial=0) + 1) * (_BINS / width)
    return gaussian_filter1d(counts, _BINS, mode="constant")[bins[len(values) :]]
