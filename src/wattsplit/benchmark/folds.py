"""The protocols: what is trained on, and what is tested on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.evaluation import fingerprint, matching_share
from wattsplit.evaluation.calibration import row_seconds
from wattsplit.readings import MAINS, Finding, Grid, Readings, from_table
from wattsplit.readings.types import stretches_on

TRAINING_SHARE = 0.8


@dataclass(frozen=True, eq=False)
class Fold:
    """One site to test on, and all that a model for it may learn from."""

    training: tuple[Readings, ...]
    test: Readings
    site: Readings  # all that there is of the test site
    findings: tuple[Finding, ...] = ()
    on_w: dict[str, float] = field(default_factory=dict)  # what all methods get, once it is settled
    max_step: float = np.inf  # likewise, the coarsest readings [s] that are scored

    @property
    def scorable(self) -> NDArray[np.bool_]:
        """Whether each row of the test site is scored."""
        rows = self.test.table[MAINS].notna().to_numpy(copy=True)
        for stretch in self.test.stretches:
            rows[stretch.rows] &= stretch.step <= self.max_step
        return rows


def slice_time(readings: Readings, start: float = -np.inf, end: float = np.inf) -> Readings:
    """Return the rows that begin from `start` and before `end`, in the stretches' Unix seconds."""
    rows, grids = [np.arange(0)], []
    for stretch in readings.stretches:
        origin, step, size = stretch.grid
        first, last = np.ceil((np.array([start, end]) - origin) / step).clip(0, size).astype(int)
        if first < last:
            grids.append(Grid(origin + int(first) * step, step, int(last - first)))
            rows.append(stretch.first_row + np.arange(first, last))
    table = readings.table.iloc[np.concatenate(rows)]
    return Readings(table, stretches_on(grids), readings.name, readings.sources)


def by_time(sites: Sequence[Readings]) -> list[Fold]:
    """Give each site a model of its own, trained on its past and tested on what follows."""
    cuts = [(site, _cut(site)) for site in sites]
    return [Fold((slice_time(s, end=cut),), slice_time(s, start=cut), s) for s, cut in cuts]


def leave_one_site_out(sites: Sequence[Readings]) -> list[Fold]:
    """Test on each site in turn, trained on all that are not the same recording."""
    homes = recordings(sites)
    if len(set(homes)) < 2:
        given = "there is only one" if len(sites) == 1 else "these are all the same recording"
        raise WattsplitError(
            f"leave-one-site-out needs two sites or more, and {given}. "
            f"Add a site, or use {wording.option('protocol', 'time')}."
        )
    folds = []
    for test, own in zip(sites, homes, strict=True):
        training = [site for site, home in zip(sites, homes, strict=True) if home != own]
        twins = [site.name for site in sites if site is not test and site not in training]
        message = (
            f"{test.name} is the same recording as {', '.join(twins)}, "
            "so its models were trained on neither."
        )
        findings = (Finding("same_recording", message),) if twins else ()
        if max(site.step for site in training) < test.step:
            # No model splits a coarser meter than it was trained on.
            training = [averaged(site, test.step) for site in training]
        folds.append(Fold(tuple(training), test, test, findings))
    return folds


PROTOCOLS: dict[str, Callable[[Sequence[Readings]], list[Fold]]] = {
    "time": by_time,
    "leave-one-site-out": leave_one_site_out,
}


def _cut(site: Readings) -> int:
    """Return the time before which lies the training share of the mains' sub-metered time."""
    known = site.table[MAINS].notna() & site.table[site.appliances].notna().any(axis=1)
    starts = row_seconds(site)
    steps = np.concatenate([np.full(s.grid.size, s.step) for s in site.stretches])
    seconds = (steps * known.to_numpy()).cumsum()
    row = seconds.searchsorted(TRAINING_SHARE * seconds[-1], "right")
    if not 0 < row < len(starts):
        raise WattsplitError(
            f"{site.name} has too few sub-meter readings at the same times as its mains. "
            "Check them, or leave the site out."
        )
    return int(starts[row])


def recordings(sites: Sequence[Readings]) -> list[int]:
    """Number the sites, so that files linked by shared hours of one recording share a number."""
    clocks, zoned = [sites], [site for site in sites if pd.DatetimeIndex(site.table.index).tz]
    if 0 < len(zoned) < len(sites):  # a copy may have lost its zone
        wall = {site: from_table(site.table[[MAINS]].tz_localize(None)) for site in zoned}
        clocks.append([wall.get(site, site) for site in sites])
    homes = list(range(len(sites)))
    for copies in clocks:
        marks = [fingerprint(site) for site in copies]
        for a, b in combinations(range(len(sites)), 2):
            if homes[a] != homes[b] and matching_share(marks[a], [marks[b]]):
                homes = [homes[a] if home == homes[b] else home for home in homes]
    return homes


def averaged(site: Readings, step: int) -> Readings:
    """Return a site's means over each `step` seconds."""
    means = site.table.resample(f"{step}s", origin="epoch").mean()
    return replace(from_table(means, site.name), sources=site.sources)
