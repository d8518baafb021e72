"""Pseudo-labels: what to believe of the time that a plug did not log.

It cannot be taken as off. But it holds the look-alikes, and the runs that are longer or shorter
than any logged one. So the logged runs serve as marks, and their like are matched there.
"""

from typing import NamedTuple

import numpy as np

from wattsplit.readings import Array
from wattsplit.teaching.levels import Marked
from wattsplit.teaching.matching import builtin_matcher, match
from wattsplit.teaching.subject import Subject
from wattsplit.teaching.validating import error_share
from wattsplit.training.sites import Site

_LEAST_UNLOGGED = 0.2  # of the time, for runs to be matched in it
_TRUSTED = 0.4  # the most error against the log, over its energy, for matching to count
_UNSURE = 0.25, 0.6  # a row whose chance lies between these is left to the network


class PseudoLabels(NamedTuple):
    """A subject, with its unlogged time filled in as far as can be trusted."""

    subject: Subject
    watts: Array  # NaN where it may or may not have run


def pseudo_label(subject: Subject, site: Site) -> PseudoLabels:
    """Believe the runs that are like the logged ones, if matching gets the logged time right."""
    known = subject.known
    if subject.sign < 0 or np.isnan(known[site.observed]).mean() <= _LEAST_UNLOGGED:
        return PseudoLabels(subject, known)
    marked = Marked.on(site, [run.rows for run in subject.runs])
    trace = match(marked, site.observed, builtin_matcher()).trace
    watts, _, chance = (own.repeat(marked.factor)[: len(known)] for own in trace)
    if error_share(watts, known, site.timeline.step) > _TRUSTED:
        return PseudoLabels(subject, known)
    watts[((chance > _UNSURE[0]) & (chance < _UNSURE[1])) | ~site.observed] = np.nan
    return PseudoLabels(subject, np.where(known == known, known, watts))
