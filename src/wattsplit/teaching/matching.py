"""Finding an appliance's unmarked cycles: first all near its level, then which are its own."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_opening
from scipy.spatial import KDTree
from scipy.special import expit

from wattsplit.appliances import Kind
from wattsplit.readings import HOUR, Array
from wattsplit.readings.resample import Floats
from wattsplit.teaching.pairing import Cycles, commonness, density, means
from wattsplit.teaching.signature import Signature

_TRIES, _ROUNDS = 30, 3  # falls for each rise; and rounds of expectation and maximisation
_LONGEST_SECONDS = 8 * HOUR  # of a cycle, unless the marks are nearly as long
_ANY_LENGTH = 0.15  # of cycles: those that are of no length seen so far
_STEADY_SECONDS = 300  # the height of the mains says something new about this often
_CROWD_SECONDS = 600  # on either side of a switching, in which others make a crowd
_FOUND = 0.8  # of the marked cycles must be found again


class Habit(NamedTuple):
    """How closely an appliance keeps to its marked cycles, in log-odds that a cycle is its own."""

    odds: float  # of one that is just like them
    longer: float  # less, for each time that it is e times as long as the longest
    strange: float  # and for being unlike them in all of `_traits`
    crowded: float  # and for coming among more switchings of its size than they do


_PROGRAMME = Habit(1.7, 1.2, 1.3, 0.5)
_BRIEF = Habit(1.4, 0.9, 0.3, 1.2)  # a kettle or a shower
_DEMAND = Habit(2.6, 0.3, 0.45, 1.1)  # it runs until a room, a tank or a battery has had enough
_UNKNOWN = Habit(2.2, 0.4, 0.4, 1.1)


def chance_of_running(signature: Signature, kind: Kind, seen: Array) -> Array:
    """Return the chance that the appliance is in a cycle, for each row.

    `seen` is the watts that the model has given it so far.
    """
    size = len(signature.mains.watts)
    candidates, marked = _candidates(signature), signature.cycles.in_rows(1, size)
    for eagerness in (1, 2.5, 4):  # the noisier a home, the less a cycle stands out
        upper = _decoded(signature, candidates, eagerness, np.zeros(len(candidates.room)))
        chances = upper + _decoded(signature, candidates, eagerness, upper)
        cycles, chances = candidates.take(kept := chances > 0.01), chances[kept].clip(max=1)
        if cycles.in_rows(chances, size) @ marked > _FOUND * marked.sum():
            break
    if not kept.any():
        return marked
    return cycles.in_rows(chances * _belonging(signature, cycles, chances, kind, seen), size)


def _candidates(signature: Signature) -> Cycles:
    mains, steps = signature.mains, signature.steps
    cycles = Cycles.of(mains, steps.near(mains), _TRIES)
    longest = max(mains.rows(_LONGEST_SECONDS), 3 * signature.cycles.lengths.max())
    return cycles.take((cycles.lengths < longest) & (steps.odds(cycles, mains) > -3.5))


def _decoded(signature: Signature, cycles: Cycles, eagerness: float, upper: Floats) -> Floats:
    """Return each cycle's chance, with their rate and lengths learnt from the whole file.

    A look-alike may cycle on top of a long run. So this is done twice, the second time with the
    switchings that the `upper` chances leave.
    """
    mains, steps, level = signature.mains, signature.steps, signature.steps.level_w
    size, near, usual = len(mains.watts), steps.near(mains), np.median(signature.cycles.lengths)

    def unused(chances: Floats) -> list[Floats]:
        return [np.float64(1) - np.bincount(own.rows, chances, size + 1) for own in cycles.sides]

    sides = zip(unused(upper), cycles.sides, strict=True)
    prior = eagerness + sum(np.log(left[own.rows].clip(min=1e-3)) for left, own in sides)
    marked = found = _lengths(signature.cycles, signature.weights, cycles)
    rate = min(0.5 / usual, commonness(near[0], np.array([level]))[0] * level / size / 4)
    room = grey_opening(mains.room, max(1, int(0.3 * usual)))
    chances, on = 0 * upper, np.zeros(size, np.float32)
    for _ in range(_ROUNDS):
        sides = zip(unused(upper + chances), near, strict=True)
        odds = steps.odds(cycles, mains, [left[own.rows].clip(min=0.1) for left, own in sides])
        looks = (cycles.lengths * mains.step / _STEADY_SECONDS) ** 0.7
        odds += looks * (cycles.mean(_height_odds(room, level, on) + 3) - 3)
        lengths = _ANY_LENGTH / 6 + (1 - _ANY_LENGTH) * (marked + found) / 2
        chances = cycles.chances(prior + odds + np.log(rate * lengths / cycles.lengths)) + 1e-9
        on = cycles.take(kept := chances > 0.01).in_rows(chances[kept], size)
        found = _lengths(cycles, chances, cycles)
        rate = (chances.sum() + 1e-9) / max(size - float(on.sum()), 0.2 * size)
    return chances


def _lengths(known: Cycles, weights: Floats, at: Cycles) -> Floats:
    """Return the density of the logarithm of the length: exact, as by a timer, or roughly."""
    both = np.log(known.lengths), np.log(at.lengths)
    exact, rough = (density(*both, width, weights) for width in (0.015, 0.3))
    return (0.3 * exact + 0.7 * rough) / weights.sum()


def _height_odds(room: Array, level_w: float, on: Array) -> Floats:
    """Return, within ±3, how much more usual the rest of the home is with the appliance running."""
    heights = np.arcsinh(2 * np.concatenate([room, room - level_w]) / level_w)
    usual = density(heights, heights, 0.15, np.concatenate([(1 - on).clip(min=0.02), on]))
    off, running = np.split((usual / len(room) + 1e-4) / np.cosh(heights), 2)
    return np.log(running / off).clip(-3, 3)


def _belonging(
    signature: Signature, cycles: Cycles, chances: Floats, kind: Kind, seen: Array
) -> Floats:
    """Return the chance that each cycle is the appliance's own, and no look-alike's.

    The weights are rounded from logistic regressions on the design loads of benchmarks/teach.py.
    """
    steps, marked, size = signature.steps, signature.cycles, len(seen)
    sizes = np.array([cycles.rises.watts, cycles.falls.watts]).T
    misfit = (np.abs(np.log(sizes / steps.sizes_w)) / steps.spreads).min(axis=1).clip(max=8)
    lengths, known = np.log(cycles.lengths), np.log(marked.lengths)
    unusual = np.abs(lengths[:, None] - np.quantile(known, np.linspace(0, 1, 9))).min(axis=1)
    alike = chances / (1 + (misfit / 2) ** 4) * np.exp(-((unusual / 0.7) ** 2) / 2)
    on = cycles.in_rows(alike, size)
    examples = KDTree(_traits(signature, marked, on))
    strange = np.log1p(examples.query(_traits(signature, cycles, on))[0] ** 2)
    habit = _PROGRAMME if signature.programme else _habit_of(kind)
    odds = habit.odds - habit.longer * (lengths - known.max()).clip(min=0) - habit.strange * strange
    crowded = (_crowd(signature, cycles) - np.quantile(_crowd(signature, marked), 0.75)).clip(min=0)
    odds -= 0.27 * misfit + habit.crowded * crowded
    odds -= 0.8 * _on_top(cycles, chances, alike * (lengths > known.max() - 0.5), size)
    share = (seen / steps.level_w).clip(0, 1)
    sees = np.average(marked.mean(share), weights=signature.weights)
    odds += 5 * sees * (cycles.mean(share) - sees / 2)  # the model counts as far as it is right
    return expit(odds)


def _habit_of(kind: Kind) -> Habit:
    if kind.seasonal or kind.flexible or kind.group == "refrigeration":
        return _DEMAND
    return _BRIEF if kind.year_round else _UNKNOWN


def _traits(signature: Signature, cycles: Cycles, on: Array) -> Floats:
    """Return each cycle's length, company of like ones, and roughness around and within it.

    They are logarithms, scaled so that those of one machine differ by about 1.
    """
    watts, level = signature.mains.watts, signature.steps.level_w
    run = int(np.median([rows.stop - rows.start for rows in signature.marks]))
    first, stop, near = cycles.rises.rows, cycles.falls.rows, max(3, run // 4)
    known = signature.cycles.lengths
    few = (0.15 * np.median(known) + 0.1 * known.sum() / len(signature.marks)) / run
    company = means(on, first - run, first - 1) + means(on, stop + 1, stop + run)
    jumps = np.abs(np.diff(watts, prepend=watts[0]) / level).clip(max=0.1)
    around = means(jumps, first - near, first - 2) + means(jumps, stop + 2, stop + near)
    within = means(jumps, first + 1, stop - 1)
    traits = cycles.lengths, company + few, around + 0.003, within + 0.003
    return np.log(traits).T / [0.4, 0.5, 0.6, 0.6]


def _crowd(signature: Signature, cycles: Cycles) -> Floats:
    """Return the logarithm of how often the mains switches by as much, around each cycle's ends."""
    rows = np.sort(np.hstack([own.rows for own in signature.steps.near(signature.mains)]))
    near = max(signature.mains.rows(_CROWD_SECONDS), 4)
    counts = (
        np.diff(rows.searchsorted([o.rows - near, o.rows + near]), axis=0) for o in cycles.sides
    )
    return np.log(sum(counts, np.ones(1)))[0]


def _on_top(cycles: Cycles, chances: Floats, long: Floats, size: int) -> Floats:
    """Return how far cycles of each one's length also come during the `long` ones, from 0 to 1.

    No machine runs on top of itself.
    """
    under, lengths = cycles.in_rows(long, size), np.log(cycles.lengths)
    during, all_ = (
        density(lengths, lengths, 0.3, chances * share)
        for share in (cycles.mean(under) * (long == 0), 1)
    )
    return (during / all_ / max(float(under.mean()), 0.1)).clip(max=1) * (long == 0)
