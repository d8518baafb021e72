"""A lesson's check of itself on labels that were left out, and the range that follows from it."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from wattsplit.model.card import Spread
from wattsplit.readings import Array
from wattsplit.splitting.ranges import LEVEL_ERROR
from wattsplit.teaching.pseudo_labels import ON, SURE, PseudoLabels, pseudo_label
from wattsplit.teaching.subject import Subject, from_log, from_marks
from wattsplit.training.sites import Site

_FOLDS = 3
_LOG_LEFT_OUT = 0.3  # of its energy, at its end
_POSSIBLE = 0.15  # a chance of a cycle
_OF_A_DAY = 1.7  # times as wide as the range of two weeks, as a logarithm
_UNDERSTATED = 1.5  # a motor may draw this many times the step that a meter of volt-amperes shows
_USELESS = 0.9  # an estimate with this error is never kept: "always off" has 1


class Check(NamedTuple):
    """An estimate against known watts. Both figures are shares of the known energy."""

    error: float  # absolute, row by row
    found: float

    @classmethod
    def of(cls, estimate: Array, known: Array) -> Self:
        total = float(np.nansum(known + 0 * estimate, dtype=float))
        if not total:
            return cls(1, 0)
        error, found = np.abs(estimate - known), np.minimum(estimate, known)
        return cls(float(np.nansum(error)) / total, float(np.nansum(found)) / total)


UNCHECKED = Check(1, 0.25)  # what is assumed of a single run


def cross_checked(subject: Subject, marks: Sequence[slice], site: Site, seen: Array) -> Check:
    """Match runs without a third of the marks, three times, and look for the ones left out."""
    if len(marks) < 2:
        return UNCHECKED
    left_out = np.full(len(seen), np.nan, np.float32)
    for fold in range(min(_FOLDS, len(marks))):
        others = [rows for number, rows in enumerate(marks) if number % _FOLDS != fold]
        own = from_marks(subject.name, others, site)
        watts = pseudo_label(own, site.observed, seen).watts if own else 0 * seen
        for rows in marks[fold::_FOLDS]:
            left_out[rows] = np.nan_to_num(watts[rows])
    shown = np.mean([(subject.known[rows] > 0).any() for rows in marks])
    check = Check.of(left_out, subject.known)
    return Check(1 + shown * (check.error - 1), shown * check.found)


def without_its_end(subject: Subject, site: Site) -> Subject | None:
    """Return a logged appliance without its last runs, or None if it has only one."""
    if len(subject.runs) < 2 and subject.length < len(site.mains) // 10:
        return None
    energy = np.nancumsum(subject.known, dtype=float)
    cut = int(energy.searchsorted((1 - _LOG_LEFT_OUT) * energy[-1]))
    cut = max((run.first for run in subject.runs[1:] if run.first <= cut), default=cut)
    watts = subject.sign * (subject.known + np.float32(subject.standby_w))
    watts[cut:] = np.nan
    return from_log(subject.name, watts, site)


def model_is_better(seen: Array, labels: PseudoLabels, check: Check) -> bool:
    """Return whether the model's estimate so far beats that of a lesson from marks.

    Marks cannot show false runs. So the model also answers for what it says where no cycle is
    possible, and the lesson for the cycles that it cannot decide. The watts in the marks are
    measured just as the lesson finds them: an estimate that is truly as good seems 0.3 worse.
    """
    assert labels.chance is not None
    impossible = (labels.watts == 0) & (labels.chance < 0.1)
    known = labels.subject.known
    forgiven = np.minimum(seen, np.maximum(seen / _UNDERSTATED, known))
    old = Check.of(forgiven, known).error + seen[impossible].sum() / (seen.sum() + 1)
    new = 0.3 + 0.6 * check.error + 0.3 * min(_doubts(labels.chance)[1], 1)
    return bool(old < min(new, _USELESS))


def spreads_of(labels: PseudoLabels, check: Check, estimate: Array) -> tuple[Spread, ...]:
    """Return the 90% range of a lesson whose network gives this `estimate` at the site.

    The factors were set on the design loads of benchmarks/teach.py, which shows how they hold.
    """
    if labels.subject.logged or labels.chance is None:
        less = more = 0.15 + 0.7 * min(check.error, 1.5)
    else:
        missed, (unsure, passed_over) = 1 - check.found, _doubts(labels.chance)
        less = 0.2 + 0.15 * missed + 0.6 * unsure + 0.2 * passed_over
        more = 0.3 - 0.55 * np.log(max(check.found, 0.1)) + 0.5 * passed_over
    labelled = labels.watts == labels.watts
    unlearnt = np.log((labels.watts[labelled].sum() + 1) / (estimate[labelled].sum() + 1))
    less, more = less + max(-unlearnt, 0), more + min(max(unlearnt, 0), 3)
    return _spread(1, _OF_A_DAY * less, _OF_A_DAY * more), _spread(14, less, more)


def _doubts(chance: Array) -> tuple[float, float]:
    """Return the logarithms of the believed time over the sure, and of the possible over that."""
    sure, believed, possible = ((chance > least).sum() + 1 for least in (SURE, ON, _POSSIBLE))
    return min(np.log(believed / sure), 2), min(np.log(possible / believed), 2)


def _spread(days: float, less: float, more: float) -> Spread:
    """Return the factors for a range from e^-less to e^more times the estimate.

    A network with no doubt is taken to say a quarter of its watts falsely, and to miss a quarter of
    those and of its usual ones (`model.network.run_network`).
    """
    below, above = -np.expm1(-less) / (0.25 + LEVEL_ERROR), np.expm1(more) / (0.5 + LEVEL_ERROR)
    return Spread(days=days, below=round(float(below), 3), above=round(float(above), 3))
