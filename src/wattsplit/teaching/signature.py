"""What an appliance's marked runs have in common.

A mark says when, and the mains says how much; but other appliances run at the same time. They do
so differently each time, so the power by which the mains switches in most marks, and seldom
elsewhere, is the appliance's own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from wattsplit.readings import Array
from wattsplit.readings.edges import Switchings
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import Run, typical
from wattsplit.readings.steps import Ticks
from wattsplit.teaching.pairing import LEAST_W, Cycles, Mains, commonness, likelihood, means, some

SLACK_SECONDS = 300  # how far off a mark's start or end may be
_CAREFUL_SECONDS, _ROUGH_SECONDS = 40, 150  # how far they usually are, from two kinds of people
_UNSEEN = 0.15  # of the marks' ends show nothing
_SURE = 40  # the odds from which one switching adds little more
_CONTROLS = 400  # unmarked periods, with which each mark is compared
_PROGRAMME, _EXPECTED_PROGRAMME = 2.3, 1.8  # the evidence of `_inner_level` that makes one
_LEAST_SPREAD, _FIRST_SPREAD = 0.04, 0.1
_FILLED = 0.7  # of the marks: cycles that take more are no stages, but the runs themselves
_SLIVER = 0.1  # of a mark's longest cycle: a shorter one is more likely noise
_TRIES = 100  # falls for each rise, within a mark


class Steps(NamedTuple):
    """By how much an appliance switches on and off [W], and each one's spread as a logarithm."""

    sizes_w: Sequence[float]
    spreads: Sequence[float]

    @property
    def level_w(self) -> float:
        return float(np.sqrt(np.prod(self.sizes_w)))

    def near(self, mains: Mains) -> list[Switchings]:
        """Return the rises and the falls that could be its own, some with another on top."""
        return mains.switchings(0.4 * self.level_w, 3 * self.level_w)

    def odds(self, cycles: Cycles, mains: Mains, weights: Sequence[Floats] = ()) -> Floats:
        """Return the log-odds of each cycle's shape, against two switchings by chance.

        `weights` say how far each of those that are `near` still counts as chance.
        """
        level = self.level_w
        odds = -2 * (0.8 - cycles.held / level).clip(min=0)
        odds -= 20 * (0.9 - cycles.room / level).clip(min=0)
        for side, (own, near) in enumerate(zip(cycles.sides, self.near(mains), strict=True)):
            rate = commonness(near, own.watts, weights[side] if weights else None)
            size = likelihood(own, self.sizes_w[side], self.spreads[side])
            odds += np.log(size * len(mains.watts) / rate)
        return odds


@dataclass(frozen=True, eq=False)
class Signature:
    """An appliance's switchings, and its cycles in the marks."""

    mains: Mains
    marks: Sequence[slice]
    steps: Steps
    cycles: Cycles
    mark_of: Ticks  # each cycle's
    programme: bool  # its cycles are stages of a longer run, as a dishwasher's heating is

    @classmethod
    def of(cls, mains: Mains, marks: Sequence[slice], expect_programme: bool) -> Self | None:
        """Return None if the mains does not rise and fall again in any mark."""
        level, evidence = _end_level(mains, marks)
        inner, evidence = _inner_level(mains, marks, 1.6 * level if evidence > 1 else 100)
        stages = evidence > (_EXPECTED_PROGRAMME if expect_programme else _PROGRAMME)
        steps = Steps([inner if stages else level] * 2, [_FIRST_SPREAD] * 2)
        near, slack, programme = steps.near(mains), mains.rows(SLACK_SECONDS), stages
        programme |= expect_programme
        around = [(rows.start - slack, rows.stop + slack + 1) for rows in marks]
        sides = ([some(s, _between(s, *own)) for s in near] for own in around)
        pairs = [Cycles.of(mains, own, _TRIES) for own in sides]
        which = np.arange(len(marks)).repeat([len(own.room) for own in pairs])
        timely = np.hstack(
            [_timely(*own, mains.step, programme) for own in zip(pairs, marks, strict=True)]
        )
        candidates = Cycles.joined(pairs)
        for _ in range(2):
            if not (chosen := candidates.likeliest(timely + steps.odds(candidates, mains))).any():
                return None
            longest = np.zeros(len(marks))
            np.maximum.at(longest, which[chosen], candidates.lengths[chosen])
            chosen &= candidates.lengths > _SLIVER * longest[which]
            cycles, mark_of = candidates.take(chosen), which[chosen]
            weights = cycles.lengths / np.bincount(mark_of, cycles.lengths)[mark_of]
            sizes = [
                typical(np.append(own.watts, size), np.append(weights, 1))
                for own, size in zip(cycles.sides, steps.sizes_w, strict=True)
            ]
            away = np.abs(np.log([cycles.rises.watts / sizes[0], cycles.falls.watts / sizes[1]]))
            spreads = [min(1.2 * typical(own, weights), 0.2) for own in away]
            steps = Steps(sizes, np.hypot(_LEAST_SPREAD, spreads).tolist())
        lengths = np.array([rows.stop - rows.start for rows in marks])
        filled = np.bincount(mark_of, cycles.lengths, len(marks)) / lengths
        programme &= bool(np.median(filled[filled > 0]) < _FILLED)
        return cls(mains, marks, steps, cycles, mark_of, programme)

    @property
    def weights(self) -> Floats:
        """What each cycle counts for, so that every mark counts alike."""
        return 1 / np.bincount(self.mark_of)[self.mark_of]

    @cached_property
    def plateau_w(self) -> float:
        """What it draws between its switchings: more than they, if it warms up or modulates."""
        cycles = self.cycles
        spans = zip(cycles.rises.rows, cycles.falls.rows, strict=True)
        middles = np.array([np.median(self.mains.watts[first:stop]) for first, stop in spans])
        heights = middles - (cycles.rises.outside + cycles.falls.outside) / 2
        return max(self.steps.level_w, float(np.quantile(heights, 0.25)))

    def measured(self, rows: slice) -> Run:
        """Return the appliance's share of the mains in a cycle, and in a row on either side."""
        watts, peak = self.mains.watts, 1.1 * self.plateau_w
        first, stop = max(0, rows.start - 1), min(rows.stop + 1, len(watts))
        span, (before, after) = (
            watts[first:stop],
            watts[[max(0, first - 1), min(stop, -1 % len(watts))]],
        )
        before, after = min(before, span[0]), min(after, span[-1])
        own = (span - np.linspace(before, after, len(span))).clip(0.9 * self.steps.level_w, peak)
        ends = min(2, len(span) // 2)
        if len(span) < 5:
            own = span - min(before, after)
        else:
            own[:ends], own[-ends:] = span[:ends] - before, span[-ends:] - after
        own[[0, -1]] = own[[0, -1]].clip(max=peak / 2)
        return Run(first, np.minimum(own.clip(0, peak), self.mains.room[first:stop], dtype="f"))


def _between(switchings: Switchings, first: float, stop: float) -> slice:
    return slice(*switchings.rows.searchsorted([first, stop]))


def _timely(cycles: Cycles, rows: slice, step: int, programme: bool) -> Floats:
    """Return the log-odds, before its shape is seen, that each cycle is of a marked run."""
    length, error = rows.stop - rows.start, max(_ROUGH_SECONDS / step, 1)
    inside = (np.minimum(cycles.ends, rows.stop) - np.maximum(cycles.starts, rows.start)).clip(0)
    odds = -np.log((length + 2 * error) * (cycles.lengths + 1)) - 20 * (inside == 0)
    odds += 6 * inside / length - (cycles.lengths - inside) / error
    if not programme:  # it begins and ends with the mark, and is likelier one cycle than several
        for own, end in ((cycles.starts, rows.start), (cycles.ends, rows.stop)):
            odds += np.log1p(length / error * np.exp(-np.abs(own - end) / error)) - 0.5
    return odds


def _end_level(mains: Mains, marks: Sequence[slice]) -> tuple[float, float]:
    """Return the likeliest power by which the mains rises and falls at the marks' ends.

    With it comes the evidence in each mark: the log-odds against switchings by chance.
    """
    levels = _levels(mains, 1.5 * LEAST_W, 0.02)[:, None]
    slack, inward = mains.rows(SLACK_SECONDS) + 1, 0.5 * (mains.step > 60)
    errors = np.maximum(np.array([_CAREFUL_SECONDS, _ROUGH_SECONDS]) / mains.step, 0.8)
    evidence = np.zeros((len(levels), len(errors)))
    ends = [rows.start + inward for rows in marks], [rows.stop - inward for rows in marks]
    for switchings, moments in zip(mains.switchings(), ends, strict=True):
        rates = commonness(switchings, switchings.watts) / len(mains.watts)
        for moment in moments:
            near = some(switchings, own := _between(switchings, moment - slack, moment + slack))
            timely = np.exp(-(((near.moments[:, None] - moment) / errors) ** 2) / 2) / errors / 2.5
            odds = likelihood(near, levels, 0.07) / rates[own] @ timely
            evidence += np.log(_UNSEEN + (1 - _UNSEEN) * _SURE * np.log1p(odds / _SURE))
    for rows in marks:  # one mark may be wrong, so one without room does not decide
        evidence -= 8 * (0.9 - np.quantile(mains.room[rows], 0.8) / levels).clip(0, 0.3)
    best = evidence.max(axis=1)
    return float(levels[best.argmax(), 0]), float(best.max()) / len(marks)


def _inner_level(mains: Mains, marks: Sequence[slice], least_w: float) -> tuple[float, float]:
    """Return the power at which the marks spend far more time in cycles than other periods do.

    The evidence is Fisher's: the mean over the marks of -log p, which is 1 by chance.
    """
    firsts, stops = np.array([(rows.start, rows.stop) for rows in marks]).T
    lengths, size = (stops - firsts)[:, None], len(mains.watts)
    controls = (np.linspace(0, 1, _CONTROLS) * (size - lengths)).astype(np.int64)
    apart = ((controls[..., None] >= stops) | ((controls + lengths)[..., None] <= firsts)).all(-1)
    marked = np.zeros(size, np.float32)
    for rows in marks:
        marked[rows] = 1
    best = 0.0, least_w, 0.0
    for level in _levels(mains, least_w, 0.08):
        cycles = Cycles.of(mains, mains.switchings(level / 1.2, level * 1.2), tries=1)
        cycles = cycles.take((cycles.held > 0.6 * level) & (cycles.lengths < 1.5 * lengths.max()))
        if not (inside := cycles.mean(marked) * cycles.lengths).any():
            continue
        on = cycles.in_rows(1, size)
        own, usual = means(on, firsts, stops), means(on, controls, controls + lengths)
        as_much = ((usual >= own[:, None] - 1e-3) & apart).sum(axis=1)
        evidence = -np.log((as_much + 1) / (apart.sum(axis=1) + 1)).clip(min=-3.5).mean()
        score = evidence + np.log1p(np.median(own) * level) / 2  # of two, the one that uses more
        best = max(best, (score, typical(cycles.falls.watts, inside), evidence))
    return best[1], float(best[2])


def _levels(mains: Mains, least_w: float, apart: float) -> Array:
    most_w = max(float(mains.room.max()), least_w)
    return np.exp(np.arange(np.log(least_w), np.log(most_w) + apart, apart))
