"""An appliance that is being taught, with its watts wherever the labels give them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import maximum_filter1d

from wattsplit.appliances import kind_of
from wattsplit.readings import Array
from wattsplit.readings.runs import Run, level_of, run_slices
from wattsplit.readings.steps import Flags
from wattsplit.teaching.pairing import Mains
from wattsplit.teaching.signature import Signature
from wattsplit.training.sites import Site

_NEAR_ROWS = 6  # beside a marked run, in which the appliance is taken to be off
_PAUSE_SECONDS = 600  # in a logged run; and a kind that may pause for this long runs programmes
_LEAST_W = 5.0  # above standby, for a plug's appliance to be running
_MOST_MARKS = 40  # of which a signature is made
_LEAST_UNLOGGED = 0.2  # of the time, for runs to be matched in it
# A load may draw far more than it switches by, since it ramps or has stages. That shows in its
# cycles, or as a share of its level besides them in each of more marks than agree by chance.
_RAMP, _BEYOND, _FEW_MARKS = 1.5, 0.25, 2
_COARSER, _LEAST_ROWS = 5, 4  # it is then looked at in such means, while its runs fill those rows


@dataclass(frozen=True, eq=False)
class Subject:
    """Watts here are sizes above standby, also for generation."""

    name: str
    sign: int  # -1 for generation
    runs: Sequence[Run]
    known: Array  # its watts in each row, NaN where they were neither marked nor logged
    signature: Signature | None  # a logged appliance may have none
    factor: int = 1  # rows to each of the signature's
    logged: bool = False
    standby_w: float = 0.0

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


def from_marks(name: str, marks: Sequence[slice], site: Site) -> Subject | None:
    """Return the subject, or None if the mains does not rise and fall in any mark."""
    if not (signature := _signature(name, marks, site)):
        return None
    size, factor = len(site.mains), signature.mains.step // site.timeline.step
    runs = [finer(run, factor, size) for run in _marked_runs(signature)]
    known = np.full(size, np.nan, np.float32)
    for run in runs:
        near = min(_NEAR_ROWS, len(run.watts) // 4)
        known[max(0, run.first - near) : run.rows.stop + near] = 0
    for run in runs:
        known[run.rows] = np.maximum(known[run.rows], run.watts)
    known[~site.observed] = np.nan
    if not signature.programme:
        runs = [finer(signature.measured(rows), factor, size) for rows in _cycles(signature)]
    return Subject(name, 1, runs, known, signature, factor) if (known > 0).any() else None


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
    matched = sign > 0 and np.isnan(known[site.observed]).mean() > _LEAST_UNLOGGED
    signature = _signature(name, enough(spans), site) if matched else None
    factor = signature.mains.step // site.timeline.step if signature else 1
    return Subject(name, sign, runs, known, signature, factor, True, standby)


def enough(marks: Sequence[slice]) -> list[slice]:
    """Return as many as a signature needs, evenly spread."""
    places = np.linspace(0, len(marks) - 1, min(len(marks), _MOST_MARKS))
    return [marks[round(place)] for place in places]


def finer(run: Run, factor: int, size: int) -> Run:
    """Return a run in rows that are `factor` times as short, of which there are `size`."""
    return Run(run.first * factor, run.watts.repeat(factor)[: size - run.first * factor])


def runs_of(signature: Signature, on: Flags) -> list[Run]:
    """Return the runs whose cycles fill those rows. A programme's also have its quiet stages."""
    cycles = [signature.measured(rows) for rows in run_slices(on, 0)]
    if not signature.programme:
        return cycles
    watts, (lead, trail, pause) = np.zeros(len(on), np.float32), _quiet_rows(signature)
    spans = [slice(max(0, r.start - lead), r.stop + trail) for r in run_slices(on, pause)]
    quiet = signature.mains.room.clip(max=_quiet_w(signature))
    for rows in spans:
        watts[rows] = quiet[rows]
    for run in cycles:
        watts[run.rows] = np.maximum(watts[run.rows], run.watts)
    return [Run(rows.start, watts[rows]) for rows in spans]


def _signature(name: str, marks: Sequence[slice], site: Site) -> Signature | None:
    """Return the signature at the finest step at which its switchings explain its power."""
    mains, found = Mains(site.mains, site.timeline.step), None
    programme = kind_of(name).pause_seconds >= _PAUSE_SECONDS
    while True:
        own = Signature.of(mains, marks, programme)
        if own and not _is_more(own):
            return own
        found = found or own
        if np.median([rows.stop - rows.start for rows in marks]) < _COARSER * _LEAST_ROWS:
            return found
        mains = mains.coarser(_COARSER)
        marks = [slice(rows.start // _COARSER, -(-rows.stop // _COARSER)) for rows in marks]


def _is_more(signature: Signature) -> bool:
    """Return whether the appliance draws far more than its switchings show."""
    watts, marks, level = signature.mains.watts, signature.marks, signature.steps.level_w
    sides = watts.take([(rows.start - 1, rows.stop) for rows in marks], mode="clip").max(axis=1)
    on = signature.cycles.in_rows(1, len(watts))
    beyond = np.array([np.median(watts[rows] - level * on[rows]) for rows in marks]) - sides
    in_every_mark = len(marks) > _FEW_MARKS and beyond.min() > _BEYOND * level
    return bool(in_every_mark) or signature.plateau_w >= _RAMP * level


def _cycles(signature: Signature) -> list[slice]:
    ends = signature.cycles.rises.rows.tolist(), signature.cycles.falls.rows.tolist()
    return [slice(*own) for own in zip(*ends, strict=True)]


def _marked_runs(signature: Signature) -> list[Run]:
    """Return the watts of each mark that shows a cycle, from its first row to its last."""
    cycles, quiet_w, runs = _cycles(signature), _quiet_w(signature), []
    for number in np.unique(signature.mark_of):
        own = [signature.measured(cycles[at]) for at in np.flatnonzero(signature.mark_of == number)]
        spans = [run.rows for run in own] + [signature.marks[number]] * signature.programme
        first, stop = min(rows.start for rows in spans), max(rows.stop for rows in spans)
        watts = np.zeros(stop - first, np.float32)
        if signature.programme:
            watts[:] = _height(signature, slice(first, stop)).clip(0, 1.5 * quiet_w)
        for run in own:
            rows = watts[run.first - first :][: len(run.watts)]
            np.maximum(rows, run.watts, out=rows)
        runs.append(Run(first, watts))
    return runs


def _height(signature: Signature, rows: slice) -> Array:
    """Return the mains above the lowest readings just before and after a mark."""
    watts, near = signature.mains.watts, signature.mains.rows(180)
    sides = (watts[max(0, end - near) : end + near] for end in (rows.start, rows.stop))
    return watts[rows] - np.float32(min(side.min() for side in sides))


def _quiet_w(signature: Signature) -> float:
    """Return what a programme draws between its cycles. Other loads add, so take a low figure."""
    on = maximum_filter1d(signature.cycles.in_rows(1, len(signature.mains.watts)) > 0, 3)
    quiet = [_height(signature, rows)[~on[rows]] for rows in signature.marks]
    usual = np.quantile([np.median(own) for own in quiet if len(own)] or [0], 0.25)
    return float(np.clip(usual, 0, 0.5 * signature.plateau_w))


def _quiet_rows(signature: Signature) -> tuple[int, int, int]:
    """Return a programme's usual rows before its first cycle, after its last, and between two."""
    found = []
    for number in np.unique(signature.mark_of):
        own, rows = signature.cycles.take(signature.mark_of == number), signature.marks[number]
        starts, ends = np.sort(own.starts), np.sort(own.ends)
        pause = 1.3 * (starts[1:] - ends[:-1]).max(initial=0)
        found.append([starts[0] - rows.start, rows.stop - ends[-1], pause])
    lead, trail, pause = np.median(found, axis=0).clip(min=0).astype(int).tolist()
    return lead, trail, pause
