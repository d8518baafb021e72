"""The power by which a marked appliance switches.

A mark says when, and the mains says how much; but other appliances run at the same time. They do
so differently each time, so the power by which the mains switches in most marks, and seldom
elsewhere, is the appliance's own. A judge weighs that evidence for every power in turn.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple, Self

import numpy as np

from wattsplit.model.judges import Judge
from wattsplit.readings import Array
from wattsplit.readings.edges import Switchings, find_switchings
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags
from wattsplit.training.sites import Site

LEAST_W = 20.0  # of a switching
SLACK_SECONDS = 300  # how far off a mark's start or end may be
_CAREFUL_SECONDS, _ROUGH_SECONDS = 45, 150  # how far they usually are, from two kinds of people
_APART = 0.03  # the powers that are tried, as a logarithm
_NARROW, _WIDE = 0.045, 0.15  # how far a switching may seem from its power, likewise
_MOST_MARKS = 40
_FACTORS = 1, 2, 3, 6, 12, 30  # readings that may be averaged into one row
_MINUTE_ROWS, _MOST_ROWS = 24, 80  # that a usual mark keeps: in rows up to a minute, and longer


@dataclass(frozen=True, eq=False)
class Mains:
    """A site's watts, with the last reading held through gaps."""

    watts: Array
    step: int
    _coarser: dict[int, "Mains"] = field(default_factory=dict)

    @cached_property
    def switchings(self) -> tuple[Switchings, Switchings]:
        return find_switchings(self.watts, LEAST_W)

    def coarser(self, factor: int) -> "Mains":
        if factor not in self._coarser:
            self._coarser[factor] = Mains(pooled(self.watts, factor), self.step * factor)
        return self._coarser[factor]


class Marked(NamedTuple):
    """Marks on a mains that is averaged until they are some dozens of rows long."""

    mains: Mains
    spans: Floats  # [marks, 2]: where each starts and ends, in rows
    factor: int  # readings to a row

    @classmethod
    def of(cls, mains: Mains, spans: Floats, most: int = max(_FACTORS)) -> Self:
        """`spans` are in the readings of `mains`, of which a row holds at `most` so many."""
        usual = float(np.median(np.diff(spans)))
        wanted = max(1, min(usual / _MINUTE_ROWS, 60 / mains.step), usual / _MOST_ROWS)
        factor = max(own for own in _FACTORS if own <= min(wanted, most))
        return cls(mains.coarser(factor), spans / factor, factor)

    @classmethod
    def on(cls, site: Site, marks: Sequence[slice], most: int = max(_FACTORS)) -> Self:
        """Return as many of a site's marks as are needed, evenly spread."""
        places = np.linspace(0, len(marks) - 1, min(len(marks), _MOST_MARKS)).round().astype(int)
        spans = np.array([(marks[at].start, marks[at].stop) for at in places], float)
        return cls.of(Mains(site.mains, site.timeline.step), spans, most)

    @property
    def rows(self) -> list[slice]:
        """The rows that each mark touches."""
        return [slice(int(start), int(np.ceil(end))) for start, end in self.spans]

    def timely(self, away: Floats, seconds: float = _ROUGH_SECONDS) -> Floats:
        """Return from 1 to 0 how well a moment fits a mark's end that is so many rows `away`."""
        return np.exp(-np.minimum((away / max(seconds / self.mains.step, 1.2)) ** 2 / 2, 30))

    def sides(self, rows: slice) -> Array:
        """Return the lowest reading around a mark's start, and around its end."""
        near = 2 + _ROUGH_SECONDS // self.mains.step
        ends = np.array([[rows.start], [rows.stop - 1]]) + np.arange(-near, near + 1)
        return self.mains.watts.take(ends, mode="clip").min(axis=1)


class Level(NamedTuple):
    watts: float
    chance: float  # that it is right
    traits: Array  # the evidence for it, and the marks' lengths


class Evidence(NamedTuple):
    """What speaks for each of the `powers`, which are the last axis."""

    marked: Marked
    powers: Floats  # logarithms of watts
    in_marks: Array  # [marks, features, powers]
    in_file: Array

    @classmethod
    def of(cls, marked: Marked) -> Self:
        watts, step = marked.mains.watts, marked.mains.step
        highest = max(float(np.ptp(watts[max(0, r.start - 40) : r.stop + 40])) for r in marked.rows)
        count = 32 * (1 + int(np.log(1.5 * max(highest / LEAST_W, 1)) / _APART) // 32)
        powers, blurs = np.log(LEAST_W) + _APART * np.arange(count), _blurs(count)
        sizes = (_counts(own.watts, None, count) for own in marked.mains.switchings)
        rates = np.stack([*sizes]) @ blurs / len(watts)  # [blurs, rises and falls, powers]
        in_marks = [_in_mark(marked, at, powers, rates) for at in range(len(marked.spans))]
        in_file = [
            np.log(rates.reshape(4, -1) + 1e-4),
            powers.clip(max=9),
            0 * powers + np.log(step),
        ]
        return cls(marked, powers, np.stack(in_marks), np.vstack(in_file, dtype=np.float32))

    def features(self, which: Flags | slice = slice(None)) -> Array:
        """Return `[features, powers]` from some of the marks."""
        own, lengths = self.in_marks[which], np.log(np.diff(self.marked.spans[which]))
        marks = np.median(lengths), lengths.min(), lengths.max(), min(len(own), 8) ** -0.5
        same = np.repeat(np.array(marks)[:, None], len(self.powers), axis=1)
        return np.vstack([own.mean(axis=0), own.std(axis=0), self.in_file, same], dtype=np.float32)

    def level(self, judge: Judge, which: Flags | slice = slice(None)) -> Level:
        """Return the likeliest power, from some of the marks."""
        features = self.features(which)
        chances = judge(features)[0].astype(float) + 1e-9
        best = int(chances.argmax())
        near = slice(max(0, best - 2), best + 3)
        watts = np.exp(np.average(self.powers[near], weights=chances[near] ** 2))
        traits = np.append(features[:, best], [chances[best], chances[near].sum() / chances.sum()])
        return Level(float(watts), float(chances[best]), traits.astype(np.float32))


def pooled(values: Array, factor: int) -> Array:
    """Return the means of so many values at a time."""
    rows = np.pad(values, (0, -len(values) % factor), "edge").reshape(-1, factor)
    return rows @ np.full(factor, 1 / factor, np.float32)


def _in_mark(marked: Marked, at: int, powers: Floats, rates: Floats) -> Array:
    """Return how often one mark shows each power, as a switching and as a height."""
    (start, end), rows, count = marked.spans[at], marked.rows[at], len(powers)
    slack, found = 2 + SLACK_SECONDS / marked.mains.step, []
    for side, (own, moment) in enumerate(zip(marked.mains.switchings, (start, end), strict=True)):
        near = slice(*own.rows.searchsorted([start - slack, end + slack]))
        moments = own.moments[near]
        weights = [marked.timely(moments - moment, s) for s in (_CAREFUL_SECONDS, _ROUGH_SECONDS)]
        weights.append(marked.timely(moments - moments.clip(start, end), _CAREFUL_SECONDS))
        counts = np.stack([_counts(own.watts[near], w, count) for w in weights]) @ _blurs(count)
        by_chance = rates[:, side] * (end - start + 2)
        found += [*np.tanh(counts[:, :2]), np.log1p(counts[:, 2])]
        found.append(np.log((counts[:, 2] + 0.1) / (by_chance + 0.1)))
    for side in np.sort(marked.sides(rows)):
        heights = (marked.mains.watts[rows] - side).clip(1)
        above = _counts(heights / 0.85, None, count)[::-1].cumsum()[::-1] / len(heights)
        energy = _counts(heights, heights / heights.sum(), count) @ _blurs(count)[1]
        beyond = powers - np.log([[heights.mean()], [heights.max()]])
        found += [np.sqrt([above, energy]), beyond.clip(-2, 2)]
    return np.vstack(found, dtype=np.float32)


def _counts(watts: Floats, weights: Floats | None, count: int) -> Floats:
    """Return how many of the watts lie at each power."""
    places = (np.log(watts / LEAST_W) / _APART + 1.5).clip(0, count + 1).astype(int)
    return np.bincount(places, weights, count + 2)[1:-1].astype(np.float32)


@cache
def _blurs(count: int) -> Array:
    away = _APART * (np.arange(count) - np.arange(count)[:, None])
    spreads = np.abs(away / np.array([_NARROW, _WIDE])[:, None, None])
    return (np.exp(-(spreads.clip(max=5) ** 2) / 2) * (spreads < 5)).astype(np.float32)
