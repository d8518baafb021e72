"""An appliance that is taught from a plug's log, with its watts wherever the log gives them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wattsplit.readings import Array
from wattsplit.readings.runs import Run, level_of, run_slices
from wattsplit.training.sites import Site

_PAUSE_SECONDS = 600  # in a run
_LEAST_W = 5.0  # above standby, for the appliance to be running
_LEFT_OUT = 0.3  # of the log's energy, at its end, on which a lesson is checked


@dataclass(frozen=True, eq=False)
class Subject:
    """Watts here are sizes above standby, also for generation."""

    name: str
    sign: int  # -1 for generation
    runs: Sequence[Run]
    known: Array  # its watts in each row, NaN where they were not logged
    standby_w: float

    @cached_property
    def level_w(self) -> float:
        return level_of(self.known[self.known > 0])

    @cached_property
    def length(self) -> int:
        """The rows of its usual run."""
        return int(np.median([len(run.watts) for run in self.runs]))

    @cached_property
    def steady(self) -> bool:
        """Whether most of its runs show one level, so that a run at another is not its own."""
        levels = np.array([level_of(run.watts) for run in self.runs[:200] if run.watts.any()])
        return self.length > 4 and bool(np.median(np.abs(np.log(levels / self.level_w))) < 0.12)


def from_log(name: str, watts: Array, site: Site) -> Subject | None:
    """Return the subject, or None if the appliance never runs in the log."""
    watts = np.where(site.observed, watts, np.nan)
    if np.isnan(watts).all():
        return None
    sign = -1 if np.nansum(watts) < 0 else 1
    standby = max(0.0, float(np.nanquantile(watts * sign, 0.05)))
    known = (watts * sign - standby).clip(min=0)
    above = np.nan_to_num(known)
    if above.max() <= _LEAST_W:
        return None
    level = level_of(above[above > _LEAST_W])
    on = above > max(_LEAST_W, 0.02 * level)
    often = on.sum() > 0.2 * np.count_nonzero(known == known)  # then a pause parts two runs
    spans = run_slices(on, 0 if often else _PAUSE_SECONDS // site.timeline.step)
    spans = [rows for rows in spans if above[rows].max() > 0.3 * level]
    runs = [Run(rows.start, above[rows]) for rows in spans]
    return Subject(name, sign, runs, known, standby)


def without_its_end(subject: Subject, site: Site) -> Subject | None:
    """Return the appliance without its last runs, or None if it has only one."""
    if len(subject.runs) < 2 and subject.length < len(site.mains) // 10:
        return None
    energy = np.nancumsum(subject.known, dtype=float)
    cut = int(energy.searchsorted((1 - _LEFT_OUT) * energy[-1]))
    cut = max((run.first for run in subject.runs[1:] if run.first <= cut), default=cut)
    watts = subject.sign * (subject.known + np.float32(subject.standby_w))
    watts[cut:] = np.nan
    return from_log(subject.name, watts, site)
