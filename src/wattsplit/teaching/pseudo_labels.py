"""Pseudo-labels: what to believe of the time that was neither marked nor logged.

It cannot be taken as off, since people mark a few runs of many. But it holds the look-alikes, and
the runs that are longer or shorter than any marked one.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from wattsplit.appliances import kind_of
from wattsplit.readings import Array
from wattsplit.readings.runs import Run
from wattsplit.readings.steps import Flags
from wattsplit.teaching.matching import chance_of_running
from wattsplit.teaching.pairing import pooled
from wattsplit.teaching.subject import Subject, finer, runs_of

SURE, ON, _LEFT_OPEN = 0.7, 0.45, 0.25  # chances of a cycle
# A row between the last two is left to the network, which tends to take it in. Among look-alikes it
# counts as off instead: that is, unless this share of the believed rows is sure.
_MOSTLY = 0.55
_TRUSTED = 0.4  # the most error against a plug's log, over its energy, for matching to count


class PseudoLabels(NamedTuple):
    """A subject, with its unlabelled time filled in as far as can be trusted."""

    subject: Subject
    watts: Array  # NaN where it may or may not have run
    found: list[Run]  # runs that are like the known ones
    chance: Array | None = None  # that it is in a cycle, in each row, if runs were matched


def pseudo_label(subject: Subject, observed: Flags, seen: Array) -> PseudoLabels:
    """Believe the runs that are like the known ones. `seen` is the model's estimate so far."""
    known, size = subject.known, len(observed)
    if not (signature := subject.signature):
        return PseudoLabels(subject, known, [])
    factor = subject.factor
    chance = chance_of_running(signature, kind_of(subject.name), pooled(seen, factor))
    found = [finer(run, factor, size) for run in runs_of(signature, chance > ON)]
    chance, watts = chance.repeat(factor)[:size], np.zeros(size, np.float32)
    for run in found:
        watts[run.rows] = np.maximum(watts[run.rows], run.watts)
    if subject.logged and np.nansum(np.abs(watts - known)) > _TRUSTED * np.nansum(known):
        return PseudoLabels(subject, known, [])
    unsure = (chance > _LEFT_OPEN) & ~maximum_filter1d(chance > ON, 2 * factor + 1)
    unsure &= (chance > SURE).sum() > _MOSTLY * (chance > ON).sum()
    watts[unsure | ~observed] = np.nan
    return PseudoLabels(subject, np.where(known == known, known, watts), found, chance * observed)
