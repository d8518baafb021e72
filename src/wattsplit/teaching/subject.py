"""An appliance that is being taught: its known runs, and what is believed of the other time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from wattsplit.model.network import Array
from wattsplit.readings.steps import Flags
from wattsplit.teaching.home import Home
from wattsplit.teaching.runs import Habit, Run, find_runs, measure
from wattsplit.teaching import X

_NEAR_ROWS = 6  # beside a marked run, in which the appliance is taken to be off
_LOGGED_LULL_SECONDS = 600


@dataclass(frozen=True, eq=False)
class Subject:
    """Watts are sizes here, also for generation."""

    name: str
    sign: int  # -1 for generation
    runs: Sequence[Run]  # marked or logged
    habit: Habit
    known: Array  # its watts in each row, NaN where they were neither marked nor logged
    alone: Array  # the mains, less the appliances that are never taken for this one
    believed: Array  # as `known`, with the rest filled in as far as can be trusted
    logged: bool = False
    standby_w: float = 0.0
    found: Sequence[Run] = ()  # unmarked runs that are like the known ones
    rivals: Sequence[slice] = ()  # where a network saw it, and something else ran


def from_marks(
    name: str, marks: Sequence[slice], home: Home, others: Mapping[str, Array]
) -> tuple[Subject | None, list[int]]:
    """Return the subject, and the marks in which the mains does not rise."""
    alone = _without_bystanders(home, marks, others)
    measured = [measure(alone, rows, home.step) for rows in marks]
    flat = [at for at, run in enumerate(measured) if run is None]
    if not (runs := [run for run in measured if run]):
        return None, flat
    habit = Habit.of(runs)
    runs = [habit.capped(run) for run in runs]
    known = np.full(len(alone), np.nan, np.float32)
    near = min(_NEAR_ROWS, 1 + habit.length // 4)
    for run in runs:
        known[max(0, run.first - near) : run.rows.stop + near] = 0
    for run in runs:
        known[run.rows] = run.watts
    known[~home.observed] = np.nan
    return Subject(name, 1, runs, habit, known, alone, known), flat


def from_log(name: str, watts: Array, home: Home, others: Mapping[str, Array]) -> Subject | None:
    """Return the subject, or None if the appliance never runs in the log."""
    watts = np.where(home.observed, watts, np.nan)
    if np.isnan(watts).all():
        return None
    sign = -1 if np.nansum(watts) < 0 else 1
    size = (watts * sign).clip(min=0)
    standby = float(np.nanquantile(size, 0.05))
    above = np.nan_to_num(size - standby).clip(min=0)
    running = above[above > 5]
    if not len(running):
        return None
    level = Run(0, running).level
    spans = find_runs(above > max(5, 0.02 * level), _lull(above, level, home.step))
    runs = [Run(rows.start, above[rows]) for rows in spans if above[rows].max() > 0.3 * level]
    alone = sign * _without_bystanders(home, [run.rows for run in runs], others)
    known = (size - standby).clip(min=0)
    return Subject(name, sign, runs, Habit.of(runs), known, alone, known, True, standby)


def reviewed(subject: Subject, home: Home, estimate: Array) -> Subject:
    """Judge each run that a network sees in the unlabelled time by the known runs.

    One like them is believed, and one plainly unlike is a look-alike. The rest stay unknown.
    """
    habit, known = subject.habit, subject.known
    believed = np.zeros(len(known), np.float32)
    found, rivals = [], []
    on = np.isnan(known) & home.observed & (estimate > habit.on_w)
    faint = estimate > 0.02 * habit.level_w
    for rows in find_runs(on, habit.lull):
        rows = _with_faint_ends(rows, faint, habit.length // 2)
        run = measure(subject.alone, rows, home.step)
        strangeness = (
            np.inf if run is None else min(map(habit.strangeness, (run, habit.capped(run))))
        )
        if run and habit.strangeness(run) < X.accept:
            run = habit.capped(run)
            found.append(run)
            believed[run.rows] = run.watts
        elif strangeness > X.reject:
            rivals.append(rows)
        else:
            believed[max(0, rows.start - 2) : rows.stop + 2] = np.nan
    believed = np.where(np.isnan(known), np.where(home.observed, believed, np.nan), known)
    return replace(subject, believed=believed, found=found, rivals=rivals)


def _with_faint_ends(rows: slice, faint: Flags, most: int) -> slice:
    """Take in a programme's quiet start and end, such as a dishwasher's pump."""
    before, after = faint[max(0, rows.start - most) : rows.start][::-1], faint[rows.stop :][:most]
    lead, trail = (int(np.append(side, False).argmin()) for side in (before, after))
    return slice(rows.start - lead, rows.stop + trail)


def _lull(watts: Array, level: float, step: int) -> int:
    """Return the rows of a pause within a logged run. What runs much of the time has none."""
    return 0 if np.mean(watts > 0.02 * level) > 0.2 else _LOGGED_LULL_SECONDS // step


def _without_bystanders(home: Home, spans: Sequence[slice], others: Mapping[str, Array]) -> Array:
    """Take off the mains each appliance that the model sees no more in the runs than near them.

    One that it sees mostly in them is this appliance, under a wrong name.
    """
    inside = np.zeros(len(home.mains), bool)
    for rows in spans:
        inside[rows] = True
    reach = max(3600 // home.step, 3 * int(np.median([r.stop - r.start for r in spans])))
    near = maximum_filter1d(inside, 2 * reach + 1) & ~inside
    alone = home.mains.copy()
    for watts in others.values() if near.any() else ():
        if np.abs(watts[inside]).mean() < X.bystander * np.abs(watts[near]).mean():
            alone -= watts
    return alone
