"""How far a lesson from marks can be trusted: its range, and whether to keep it.

Marks cannot show false runs. So judges have learnt from composed homes, where the truth is known,
how a lesson's doubts and its check on marks left out foretell its error. Correcting
the energy by their median helps only the worst lessons, and spoils their watts, so it is not done.
"""

from typing import NamedTuple, Self

import numpy as np

from wattsplit.model.card import Spread
from wattsplit.readings import DAY, Array
from wattsplit.readings.runs import runs, sums
from wattsplit.splitting.ranges import LEVEL_ERROR
from wattsplit.teaching.levels import pooled
from wattsplit.teaching.matching import LeftOut, Match, Matcher

# The verdict gives the chance that each of these is passed.
RATIOS = np.sinh(np.linspace(-3.6, 3.6, 25)) / 6  # the true energy over the found, as a logarithm
ERRORS = np.array([0.25, 0.5, 0.9])  # as `error_share` gives them
# The chance from which a lesson is dropped. At 0.5 many good real ones would be: composed homes are
# harder for a lesson than real ones, and easier for a model that was trained on their devices.
_LIKELY = 0.7
_SAME = 0.1  # an estimate that differs from a lesson by less need not be replaced
_OF_A_DAY = 1.7  # times as wide as the range of a longer period, as a logarithm
LONG_DAYS = 14  # that period is this long, or as long as a shorter file
_COMPARED_SECONDS = 300  # in whose means two estimates are compared


class Verdict(NamedTuple):
    """What is to be expected of a lesson."""

    found: Match
    less: float  # the 90% range is from e^-less to e^more times its energy
    more: float
    errors: Array  # the chance that it is further off than each of `ERRORS`

    @classmethod
    def of(cls, found: Match, matcher: Matcher) -> Self:
        chances = matcher.verdict(verdict_features(found)[:, None])[:, 0]
        (ratios, errors), (factor, term) = np.split(chances, [len(RATIOS)]), matcher.widening
        low, high = np.interp([0.05, 0.95], np.sort(1 - ratios), RATIOS).tolist()
        less = max(-factor * low, found.gained, 0)  # down to what the user's marks gave alone
        return cls(found, less + term, factor * max(high, 0) + term, errors)

    @property
    def useless(self) -> bool:
        """Whether it is likely no better than "always off", or may be and failed its check."""
        failed = self.found.left_out and not self.found.left_out.recovered
        return bool(self.errors[-1] > (0.5 if failed else _LIKELY))


def verdict_features(found: Match) -> Array:
    """Return what a lesson shows of itself, with no truth to compare it with."""
    marked, (watts, expected, chance), level = found.marked, found.trace, found.level
    mains, step, rows = marked.mains.watts, marked.mains.step, marked.rows
    ends, least = np.array([(own.start, own.stop) for own in rows]).T, 0.1 * level.watts
    total, own = watts.sum() + least, sums(watts, *ends) + least
    peaks = np.array([chance[own].max() for own in rows])
    heights = [(mains[own] - marked.sides(own).mean()).clip(0).sum() + least for own in rows]
    left_out = found.left_out or LeftOut(peaks / 2, own / 2, np.full(1, level.watts))
    # Runs of the marks' length, so that a programme's stages count as one.
    spans = runs(chance > 0.5, pause=int(np.median(np.diff(ends, axis=0)) / 2))
    energies = np.log(np.append(sums(watts, *spans.T), own[0]) + least)
    weighted, bins = watts * chance, np.minimum(chance * 5, 4).astype(int)
    ratios = [
        (expected.sum() + least) / total,
        total / own.sum(),
        total / (np.abs(mains[found.observed]).sum() + least),
        np.median(own / heights),
        (left_out.watts + least).sum() / own.sum(),
        total / (level.watts * chance.sum() + least),
        (chance.sum() + 1) / (found.observed.sum() + 1),
        len(energies),
        found.observed.sum() * step / DAY + 0.1,
        min(level.watts, 8000),
        step,
        marked.factor,
        np.median(np.diff(marked.spans)),
        min(len(rows), 8),
    ]
    others = [
        *np.sqrt(np.bincount(bins, expected, 5) / (expected.sum() + least)),
        weighted.sum() / total,
        sums(weighted, *ends).sum() / own.sum(),
        *(f(values) for values in (peaks, left_out.chance) for f in (np.mean, np.min)),
        np.abs(np.log(left_out.level_w / level.watts)).clip(max=0.5).mean(),
        *level.traits[-2:],
        np.log(own).std(),
        energies.std(),
        np.clip(energies.mean() - np.log(own).mean(), -3, 3),
    ]
    return np.hstack([np.log(np.array(ratios)).clip(-9, 9), others], dtype=np.float32)


def rival_features(seen: Array, verdict: Verdict) -> Array:
    """Return how the model's estimate so far, in the lesson's rows, compares with the lesson."""
    found = verdict.found
    new, old, least = found.trace.watts, seen * found.observed, found.level.watts
    marks = np.r_[tuple(found.marked.rows)]
    both, sizes = np.minimum(old, new), (old.sum() + least, new.sum() + least)
    shares = [
        *(both.sum() / size for size in sizes),
        both[marks].sum() / (new[marks].sum() + 1),
        (old * found.trace.chance).sum() / sizes[0],
        old[found.trace.chance < 0.05].sum() / sizes[0],
        min(error_share(old, new, found.marked.mains.step), 2),
        np.log(sizes[0] / sizes[1]).clip(-2, 2),
    ]
    return np.hstack([shares, verdict.errors], dtype=np.float32)


def model_is_better(seen: Array, verdict: Verdict, matcher: Matcher) -> bool:
    """Return whether the model's estimate so far is as good as the lesson, or likely better."""
    if error_share(seen, verdict.found.trace.watts, verdict.found.marked.mains.step) < _SAME:
        return True
    features = rival_features(seen, verdict)
    return bool(seen.any() and matcher.rival(features[:, None])[0, 0] > _LIKELY)


def error_share(estimate: Array, known: Array, step: int) -> float:
    """Return the absolute error over the known energy, by five minutes: 1 for "always off"."""
    wrong = pooled(np.nan_to_num(estimate - known), factor := max(1, _COMPARED_SECONDS // step))
    total = np.nansum(known + 0 * estimate, dtype=float)
    return float(np.abs(wrong).sum() * factor / total) if total else 1.0


def spreads_of(less: float, more: float, days: float) -> tuple[Spread, ...]:
    """Return the factors for a range from e^-less to e^more times the estimate of so many days.

    A network with no doubt is taken to say a quarter of its watts falsely, and to miss a quarter of
    those and of its usual ones (`model.network.run_network`).
    """
    return tuple(
        Spread(
            days=round(own, 1),
            below=round(-float(np.expm1(-wider * less)) / (0.25 + LEVEL_ERROR), 3),
            above=round(float(np.expm1(wider * more)) / (0.5 + LEVEL_ERROR), 3),
        )
        for own, wider in ((1, _OF_A_DAY), (float(np.clip(days, 2, LONG_DAYS)), 1))
    )
