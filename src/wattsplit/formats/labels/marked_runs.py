"""A table of marked runs: for each, an appliance, a start and an end."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.options import Options, UnclearError, listed
from wattsplit.formats.tables.cells import as_text, holds_numbers, sample
from wattsplit.formats.tables.dates import NO_TIME
from wattsplit.formats.tables.sheet import Sheet
from wattsplit.formats.tables.stamps import Stamps, kind_of, number_scale, to_clock, to_stamps
from wattsplit.formats.vocabulary import fold, meaning_of
from wattsplit.formats.zones import zone_in
from wattsplit.readings import Readings
from wattsplit.readings.steps import DAY_US, Ticks
from wattsplit.readings.wallclock import localised, to_index, to_ticks

MAX_MARKS = 2_000
_NAME_HEADERS = ("appliance|gerat|apparaat|appareil|aparato", "device|label|load|name|what")
_EXAMPLE = "Give it the columns appliance, start and end, with times like 2024-01-31 18:30."


class Mark(NamedTuple):
    """One run. Its times have a zone if the meter's do."""

    appliance: str
    start: pd.Timestamp
    end: pd.Timestamp

    def __str__(self) -> str:
        start, end = (f"{time:%Y-%m-%d %H:%M:%S}".removesuffix(":00") for time in self[1:])
        return f"{self.appliance} from {start} to {end}"


class Columns(NamedTuple):
    """Where a table keeps each thing. A time is one column, or a date's and a clock's."""

    start: list[int]
    end: list[int]
    name: int | None


def find_columns(sheet: Sheet) -> Columns | None:
    """Return the columns of a table of runs, or None if it has no start and end."""
    kinds = list(map(_kind, sheet.header, sheet.columns))
    timed = [at for at, kind in enumerate(kinds) if kind in ("date", "clock")]
    start = [at for at in timed if meaning_of(sheet.header[at]).has("start")]
    end = [at for at in timed if at not in start and meaning_of(sheet.header[at]).has("end")]
    plain = [at for at in timed if at not in start + end]
    if not (start or end) and [kinds[at] for at in plain] == ["date", "date"]:
        start, end, plain = plain[:1], plain[1:], []
    elif not end and [kinds[at] for at in plain] == ["date", "clock", "clock"]:
        start, end = plain[1:2], plain[2:]
    if not (start and end):
        return None
    if all(kinds[at] == "clock" for at in start):
        start = [at for at in plain if kinds[at] == "date"][:1] + start
    start, end = (sorted(own, key=lambda at: kinds[at] == "clock")[:2] for own in (start, end))
    worded = [at for at, kind in enumerate(kinds) if kind == "text"]
    named = [
        at
        for words in _NAME_HEADERS
        for at, header in enumerate(sheet.header)
        if at not in timed and re.search(words, fold(header))
    ]
    unheaded = [at for at in worded if not meaning_of(sheet.header[at]).has("other")]
    return Columns(start, end, next(iter(named + unheaded), None))


def is_log(sheet: Sheet, columns: Columns) -> bool:
    """Return whether the rows are a plug's readings, each of which ends as the next begins."""
    timed = columns.start + columns.end
    rest = [cells for at, cells in enumerate(sheet.columns) if at not in timed]
    starts, ends = (as_text(sheet.columns[own[-1]][:500]).to_pylist() for own in columns[:2])
    following = sum(map(set(starts).__contains__, ends))
    return any(map(holds_numbers, rest)) and 2 * following > len(ends)


def read_marks(
    sheet: Sheet, columns: Columns, meter: Readings, appliance: str | None, options: Options
) -> list[Mark]:
    """Return the runs. Stamps with no zone are on the meter's wall clock."""
    if len(sheet.columns[0]) > MAX_MARKS:
        raise WattsplitError(f"{sheet.name} marks over {MAX_MARKS:,} runs. Ten of each will do.")
    try:
        return _marks(sheet, columns, meter, appliance, options)
    except UnclearError as error:
        if error.option != "date_order":
            raise
        first, last = meter.table.index[[0, -1]]
        fitting = []
        for order in error.choices:
            marks = _marks(sheet, columns, meter, appliance, replace(options, date_order=order))
            if all(first <= mark.end and mark.start <= last for mark in marks):
                fitting.append(marks)
        if len(fitting) != 1:
            raise
        return fitting[0]


def _kind(header: str, cells: pa.Array) -> str | None:
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "date"
    texts = sample(cells)
    kinds = [kind for text in texts if (kind := kind_of(text))]
    says_time = meaning_of(header).has("start", "end", "time", "day")
    if kinds and (says_time or 2 * len(kinds) > len(texts)):
        return max(sorted(set(kinds)), key=kinds.count)
    if texts and holds_numbers(cells) and not re.match(r"\W*[^\W\d]", texts[0]):
        return "date" if says_time and number_scale(texts) else None
    return "text" if texts else None


def _marks(
    sheet: Sheet, columns: Columns, meter: Readings, appliance: str | None, options: Options
) -> list[Mark]:
    if columns.name is None and not appliance:
        raise WattsplitError(
            f"{sheet.name} does not say which appliance ran. "
            f"Add a column `appliance`, or name it with {wording.option('appliance')}."
        )
    texts = [[(c or "").strip() for c in as_text(cells).to_pylist()] for cells in sheet.columns]
    starts = _times(sheet, columns.start, None, options)
    ends = _times(sheet, columns.end, starts, options)
    marks = []
    for row, (start, end) in enumerate(zip(*(_on(meter, s) for s in (starts, ends)), strict=True)):
        name = appliance or "" if columns.name is None else texts[columns.name][row]
        written = [" ".join(texts[at][row] for at in own).strip() for own in columns[:2]]
        if pd.isna(start) or pd.isna(end):
            if not any(re.search(r"\d[:./-]\d|\d{5}|^#", text) for text in written):
                continue  # a note, a total or the header again
            raise WattsplitError(
                f"{sheet.name} has a run whose {'start' if pd.isna(start) else 'end'} is missing "
                f"or cannot be read: {listed([', '.join([name, *written])])}. {_EXAMPLE}"
            )
        if start == end == start.normalize():
            raise WattsplitError(f"{sheet.name} has no time of day at {written[0]}. {_EXAMPLE}")
        if not name:
            raise WattsplitError(f"{sheet.name} names no appliance at {written[0]}. Fill it in.")
        marks.append(Mark(name, start, end))
    if not marks:
        raise WattsplitError(f"{sheet.name} marks no runs. {_EXAMPLE}")
    return list(dict.fromkeys(marks))


def _times(sheet: Sheet, own: Sequence[int], starts: Stamps | None, options: Options) -> Stamps:
    """Read a start or an end. An end with no date is the next such time after its start."""
    header, cells = sheet.header[own[0]], sheet.columns[own[0]]
    if _kind(header, cells) == "clock":
        if starts is None:
            raise WattsplitError(f"{sheet.name} has times of day and no dates. {_EXAMPLE}")
        clock, known = to_clock(cells), starts.ticks != NO_TIME
        wall = replace(starts, ticks=np.where(known, starts.ticks, 0)).wall
        return replace(starts, ticks=_add(starts.ticks, (clock - wall) % DAY_US, clock))
    stamps = to_stamps(cells, header, sheet.name, options)
    if own[1:]:
        clock = to_clock(sheet.columns[own[1]])
        stamps = replace(stamps, ticks=_add(stamps.ticks, clock, clock))
    if stamps.zone is None and (zone := zone_in(" ".join(sheet.header[at] for at in own))):
        return Stamps(to_ticks(localised(to_index(stamps.ticks), zone)), zone)
    return stamps


def _add(ticks: Ticks, more: Ticks, clock: Ticks) -> Ticks:
    return np.where((ticks == NO_TIME) | (clock == NO_TIME), NO_TIME, ticks + more)


def _on(meter: Readings, stamps: Stamps) -> pd.DatetimeIndex:
    """Return stamps as the meter would write them."""
    times, zone = to_index(stamps.ticks, stamps.zone), pd.DatetimeIndex(meter.table.index).tz
    if zone is None and str(stamps.zone) == "UTC":
        cause = f"the runs are marked in UTC, and {meter.name} does not say its time zone"
        raise UnclearError(f"{cause}. {wording.add_zone()}.", "tz")
    if zone is None:
        return times.tz_localize(None)
    return localised(times, zone) if stamps.zone is None else times.tz_convert(zone)
