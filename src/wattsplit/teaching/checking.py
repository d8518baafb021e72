"""Labels against the meter that they describe."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.appliances import kind_of
from wattsplit.errors import WattsplitError
from wattsplit.evaluation.calibration import row_seconds
from wattsplit.formats.labels import Labels
from wattsplit.formats.labels.marked_runs import Mark
from wattsplit.model import Model
from wattsplit.readings import (
    MAINS,
    Finding,
    Readings,
    check_submeters,
    describe_seconds,
    is_appliance,
)
from wattsplit.readings.names import name_key
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US, Ticks
from wattsplit.readings.wallclock import to_ticks
from wattsplit.teaching.levels import LEAST_W, SLACK_SECONDS
from wattsplit.training.sites import Site

MAX_APPLIANCES = 16  # in one lesson
_LEAST_READ = 0.5  # of a marked run
_LEAST_TO_SHIFT = 4  # marks that it takes to show a wrong clock
_LEAST_LOG_SECONDS = 2 * 3600

Marks = dict[Mark, tuple[float, float]]  # in the seconds of the meter's grids


def spelt(labels: Labels, model: Model) -> Labels:
    """Return the labels with one spelling for each appliance: the model's, or else the first."""
    spelling = {name_key(name): name for name in model.appliances}

    def spell(name: str) -> str:
        name = " ".join(unicodedata.normalize("NFKC", name).split())
        if (
            not name.isprintable()
            or not is_appliance(key := name_key(name))
            or not key
            or kind_of(key).steady
        ):
            raise WattsplitError(f'{labels.name}: "{name}" cannot name an appliance. Rename it.')
        return spelling.setdefault(key, name)

    marks = tuple(dict.fromkeys(m._replace(appliance=spell(m.appliance)) for m in labels.marks))
    logs = {spell(name): watts for name, watts in labels.logs.items()}
    if (count := len({mark.appliance for mark in marks} | {*logs})) > MAX_APPLIANCES:
        raise WattsplitError(
            f"{labels.name} names {count} appliances, and {MAX_APPLIANCES} can be taught at once. "
            "Teach some first, and the others to that model."
        )
    return replace(labels, marks=marks, logs=logs)


def marked_spans(labels: Labels, meter: Readings) -> dict[str, Marks]:
    """Return each appliance's marks in order, or say why one cannot be right."""
    index = pd.DatetimeIndex(meter.table.index)
    stamps = np.maximum.accumulate(to_ticks(index)) / SECOND_US  # a wall clock repeats an hour
    seconds, step = row_seconds(meter), meter.stretches[-1].step
    read = np.append(0, np.cumsum(~np.isnan(meter.column(MAINS))))
    spans: dict[str, Marks] = defaultdict(dict)
    for mark in sorted(labels.marks):
        what = f"{labels.name} marks {mark}"
        times = to_ticks(pd.DatetimeIndex([mark.start, mark.end])) / SECOND_US
        if mark.end < mark.start:
            raise WattsplitError(f"{what}, which ends before it starts. Correct or swap the times.")
        if times[1] <= stamps[0] or times[0] >= stamps[-1] + step:
            raise WattsplitError(
                f"{what}, but {meter.name} covers {index[0]:%Y-%m-%d %H:%M} to "
                f"{index[-1]:%Y-%m-%d %H:%M}. Correct the date, or remove that run."
            )
        rows = (stamps.searchsorted(times, "right") - 1).clip(min=0)
        start, end = seconds[rows] + times - stamps[rows]
        own = next(s.step for s in meter.stretches if rows[0] < s.rows.stop)
        first = rows[0] + (start - seconds[rows[0]] >= own)
        if (read[rows[1] + 1] - read[first]) * own <= _LEAST_READ * (end - start):
            raise WattsplitError(f"{what}, where {meter.name} has a gap. Remove that run.")
        spans[mark.appliance][mark] = start, max(end, start + 1)
    for own_spans in spans.values():
        for earlier, later in pairwise(own_spans):
            if later.start < earlier.end:
                what = f"{labels.name} marks {earlier} and {later}"
                raise WattsplitError(f"{what}, which overlap. Join them into one run.")
    return spans


def shown_marks(name: str, spans: Marks, site: Site, notes: list[Finding]) -> list[slice]:
    """Return the rows of the marks in which the mains rises. Most of them must."""
    marks = {mark: site.timeline.rows(*span) for mark, span in spans.items()}
    _check_clock(name, list(marks.values()), site)
    slack = 1 + SLACK_SECONDS // site.timeline.step
    flat = [
        mark
        for mark, rows in marks.items()
        if not site.observed[rows].any()
        or np.ptp(site.mains[max(0, rows.start - slack) : rows.stop + slack]) < LEAST_W
    ]
    if 2 * len(flat) > len(marks):
        raise WattsplitError(
            f"the mains does not rise in {len(flat)} of the {len(marks)} marked runs of {name}, in "
            f"readings {describe_seconds(site.timeline.step)} apart. "
            "Check the times and their time zone."
        )
    if flat:
        message = (
            f"Left out: {len(flat)} marked run(s) in which the mains does not rise, "
            f"such as {flat[0]}."
        )
        notes.append(Finding("flat_marks", message, {"runs": len(flat)}))
    return [rows for mark, rows in marks.items() if mark not in flat]


def _check_clock(name: str, marks: Sequence[slice], site: Site) -> None:
    """Refuse marks that plainly fit the mains some whole hours from where they are."""
    spans = np.array([(rows.start, rows.stop) for rows in marks if rows.stop > rows.start])
    if len(spans) < _LEAST_TO_SHIFT:
        return
    hours, total = np.arange(-14, 15), np.append(0, site.mains.cumsum(dtype=float))
    first, stop = (edge + hours[:, None] * 3600 // site.timeline.step for edge in spans.T)

    def mean(first: Ticks, stop: Ticks) -> Floats:
        first, stop = first.clip(0, len(total) - 1), stop.clip(0, len(total) - 1)
        return (total[stop] - total[first]) / np.maximum(stop - first, 1)

    sides = mean(2 * first - stop, first), mean(stop, 2 * stop - first)
    leads = mean(first, stop) - np.maximum(*sides)  # [hours, marks]
    most = np.quantile(leads, 0.25, axis=1)
    chance = max(np.median(leads[hours == 0]), np.quantile(np.abs(leads), 0.75), 10)
    if (shift := hours[most.argmax()]) and most.max() > 3 * chance:
        raise WattsplitError(
            f"the marked runs of {name} show in the mains {abs(shift)} h "
            f"{'later' if shift > 0 else 'earlier'} than marked. {wording.add_zone()}, "
            "or correct their times."
        )


def with_logs(labels: Labels, meter: Readings) -> Readings:
    """Return the meter with the plugs as its sub-meters, mended and in step with it."""
    mains = meter.column(MAINS)
    for name, watts in labels.logs.items():
        if (shared := meter.observed_seconds(watts + mains)) < _LEAST_LOG_SECONDS:
            first, last = meter.table.index[[0, -1]]
            raise WattsplitError(
                f"{labels.name} logs {name} for {describe_seconds(shared)} of the time that "
                f"{meter.name} covers, {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}. "
                "Give a log and readings of the same days."
            )
        if np.nansum(np.abs(watts - mains)) < 0.01 * np.nansum(np.abs(watts + 0 * mains)):
            raise WattsplitError(
                f"{labels.name} holds the same readings as the main meter. "
                "Give the meter first, and then the marked runs or the plug's log."
            )
    table = meter.table.drop(columns=meter.appliances).copy(deep=False)
    for name, watts in labels.logs.items():
        table[name] = watts
    return check_submeters(replace(meter, table=table, findings=()))
