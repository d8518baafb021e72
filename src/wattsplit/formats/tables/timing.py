"""Which columns of a table give the time, and what time they give each row."""

import re
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.formats.options import Options
from wattsplit.formats.tables.cells import Cells, as_text, categories, matches, sample
from wattsplit.formats.tables.dates import NO_TIME, is_compact
from wattsplit.formats.tables.periods import add_periods, numbered_column
from wattsplit.formats.tables.sheet import Sheet, no_time_column
from wattsplit.formats.tables.stamps import (
    Stamps,
    kind_of,
    number_scale,
    rounded,
    split_range,
    to_clock,
    to_stamps,
)
from wattsplit.formats.vocabulary import Meaning, meaning_of
from wattsplit.formats.zones import zone_in
from wattsplit.readings.steps import (
    DAY_US,
    HOUR_US,
    MINUTE_US,
    SECOND_US,
    Ticks,
    mode,
    waits_between,
)
from wattsplit.readings.wallclock import on_wall, to_index

_OFFSET = r":\d\d.*(Z|[+-]\d\d:?\d\d)$"


@dataclass(frozen=True, eq=False)
class Timing:
    """When each row was. The columns of one table share it."""

    ticks: Ticks  # NO_TIME for a row that has no stamp
    zone: tzinfo | None = None  # if the ticks are in UTC
    named_zone: tzinfo | None = None  # of ticks on the wall clock, where the file names it
    lengths: Ticks | None = None
    ends: bool | None = None  # whether stamps end their rows; None where the file does not say
    held: bool = False

    def take(self, rows: np.ndarray) -> "Timing":
        lengths = None if self.lengths is None else self.lengths[rows]
        return replace(self, ticks=self.ticks[rows], lengths=lengths)

    @cached_property
    def time(self) -> pd.DatetimeIndex:
        return to_index(self.ticks, self.zone)

    @cached_property
    def order(self) -> Ticks | slice:
        rising = (self.ticks[1:] >= self.ticks[:-1]).all()
        return slice(None) if rising else np.argsort(self.ticks, kind="stable")

    @cached_property
    def end_stamps(self) -> bool:
        return self.evidence_of_ends() > 0 if self.ends is None else self.ends

    @cached_property
    def step(self) -> float:
        """The usual seconds between the first stamps; 0 if there is only one."""
        waits = waits_between(self.ticks[:5000])
        return round(float(np.median(waits)) / SECOND_US, 1) if len(waits) else 0

    def evidence_of_ends(self) -> int:
        """Downloads are whole days: from 00:00 to 23:30 with start stamps, else 00:30 to 00:00."""
        ticks = self.ticks[self.order]
        if self.held or not len(waits := waits_between(ticks[:50])) > 1:
            return 0
        step, (opens, closes) = mode(waits), on_wall(ticks[[0, -1]], self.zone) % DAY_US
        slow = 5 * MINUTE_US <= step < DAY_US  # a fast log starts and stops at any time
        late = int(0 < opens == step) + int(closes == 0 < opens)
        return late - (not slow) - int(opens == 0) - int(closes == DAY_US - step)


class _Column(NamedTuple):
    at: int
    header: str
    cells: Cells
    kind: str  # date or clock

    @property
    def meaning(self) -> Meaning:
        return Meaning() if self.header == "time" else meaning_of(self.header)

    @property
    def is_end(self) -> bool:
        return self.meaning.has("end") and not self.meaning.has("start")


def find_timing(sheet: Sheet, options: Options) -> tuple[Timing, list[int]]:
    """Return the rows' times, and the columns that are about time, the date's first."""
    columns, used = _time_columns(sheet)
    dates = [column for column in columns if column.kind == "date"]
    clocks = [column for column in columns if column.kind == "clock"]
    if not dates:
        raise no_time_column(sheet.name, sheet.header)
    date = min(dates, key=lambda column: _rank(column, bool(clocks))) if dates[1:] else dates[0]
    stamps = to_stamps(date.cells, date.header, sheet.name, options)
    if date.header != "time" and (edges := rounded(stamps.ticks)) is not stamps.ticks:
        stamps = Stamps(edges, stamps.zone, bool(np.mean(edges > stamps.ticks) > 0.9))
    giving, counted = [date], None
    if _all_midnight(stamps):
        if clocks:
            giving.append(min(clocks, key=lambda column: column.is_end))
            stamps = _add_clock(stamps, date, giving[1])
        elif counted := add_periods(sheet, stamps, used, options):
            stamps = counted
    ends: bool | None = None
    if counted is None and (stamps.ends or any(column.is_end for column in giving)):
        ends = True
    elif counted or any(column.meaning.has("start") for column in giving):
        ends = False
    closing = [c for c in columns if not ends and c.is_end and all(c is not g for g in giving)]
    lengths = _lengths(sheet, stamps, closing, options) if closing else None
    named = None if stamps.zone else _named_zone(sheet, giving, used)
    ends = ends if lengths is None else False
    timing = Timing(stamps.ticks, stamps.zone, named, lengths, ends, date.meaning.has("changed"))
    return timing, [date.at, *used]


def _time_columns(sheet: Sheet) -> tuple[list[_Column], list[int]]:
    columns, numeric = [], []
    for at, (header, cells) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            columns.append(_Column(at, header, cells, "date"))
            continue
        texts = sample(cells, 40)[:80]
        if _is_dotted_clock(header, texts):
            cells = pc.replace_substring(as_text(cells), ".", ":")
            texts = sample(cells, 40)[:80]
        kinds = [kind_of(text) for text in texts]
        kind = max(("date", "clock"), key=kinds.count)
        if 2 * kinds.count(kind) <= len(kinds) - (len(kinds) < 8) or not kinds.count(kind):
            if texts and (number_scale(texts) or 2 * sum(map(is_compact, texts)) > len(texts)):
                numeric.append((_Column(at, header, cells, "date"), texts))
        elif all(re.match(r"1899-12-3|1900-01-0", text) for text in texts):
            columns.append(_Column(at, header, cells, "clock"))  # a spreadsheet's time of day
        elif kinds[0] == "date" != kind:  # each day's date stands above its times
            days = pc.if_else(matches(cells, ":"), None, cells)
            columns += [_Column(at, header, days, "date"), _Column(at, header, cells, kind)]
        elif pair := split_range(cells):
            ends = "date" if "date" in map(kind_of, sample(pair[1], 8)) else "clock"
            columns += [
                _Column(at, f"start {header}", pair[0], kind),
                _Column(at, "end", pair[1], ends),
            ]
        else:
            columns.append(_Column(at, header, cells, kind))
    used = [column.at for column in columns]
    timely = ("time", "start", "end", "day", "changed")
    named = [c for c, _ in numeric if c.header == "time" or c.meaning.has(*timely)]
    readings = ("value", "energy", "consumption")
    named = [c for c in named if not (c.meaning.unit or c.meaning.has(*readings))]
    used += [column.at for column in named]
    if not any(column.kind == "date" for column in columns):
        varied = [c for c, texts in numeric if len(set(texts)) > 1 or is_compact(texts[0])]
        columns += named or _dates_in_parts(sheet, used) or varied[:1]
    plain = [c for c in columns if not c.meaning.has("other") or c.meaning.has("start", "end")]
    columns = plain or columns
    return _mark_ends(columns), [*used, *(column.at for column in columns)]


def _is_dotted_clock(header: str, texts: list[str]) -> bool:
    """Return whether a column has times such as 18.30, and not hours such as 18.50."""
    if not texts or not all(re.fullmatch(r"([01]?\d|2[0-4])\.[0-5][05]", text) for text in texts):
        return False
    meaning, minutes = meaning_of(header), {text[-2:] for text in texts}
    named = meaning.has("time", "hour") and not (meaning.unit or meaning.flow or meaning.unknown)
    return named and ("50" not in minutes or "40" in minutes)


def _mark_ends(columns: list[_Column]) -> list[_Column]:
    """Take the second of two unnamed columns of one kind as the rows' ends."""
    for kind in ("date", "clock"):
        same = [column for column in columns if column.kind == kind]
        if len(same) == 2 and not any(c.meaning.concepts or c.header == "time" for c in same):
            return [c._replace(header="end") if c is same[1] else c for c in columns]
    return columns


def _dates_in_parts(sheet: Sheet, used: list[int]) -> list[_Column]:
    parts = [numbered_column(sheet, part, used) for part in ("year", "month", "day")]
    if len(places := [at for at in parts if at is not None]) < len(parts):
        return []
    used += places
    joined = pc.binary_join_element_wise(*(as_text(sheet.columns[at]) for at in places), "-")
    return [_Column(places[0], "date", joined, "date")]


def _rank(column: _Column, has_clock: bool) -> tuple[bool, ...]:
    """Order columns of dates: one that changes, has the time, starts the row and has a zone."""
    texts = sample(column.cells, 40)
    clocks = [re.sub(r"23:59[:.\d]*|[+-]\d\d:\d\d$", "", text) for text in texts]
    timed = any(re.search(r"[1-9]\d?:\d\d|:\d?[1-9]", t) or number_scale([t]) for t in clocks)
    zoned = zone_in(column.header) or any(re.search(_OFFSET, text) for text in texts)
    return len(set(texts)) < 2, not (timed or has_clock), column.is_end, not zoned


def _all_midnight(stamps: Stamps) -> bool:
    some = stamps.ticks[:5000]
    some = some[some != NO_TIME]
    return len(some) > 0 and not (on_wall(some, stamps.zone) % DAY_US).any()


def _add_clock(stamps: Stamps, date: _Column, clock: _Column) -> Stamps:
    """Add the time of day to dates."""
    time = rounded(to_clock(clock.cells))
    days = stamps.wall
    if date.cells.null_count:  # written once for all of a day's rows
        above = np.maximum.accumulate(np.where(days != NO_TIME, np.arange(len(days)), 0))
        days = np.where(np.asarray(pc.is_null(date.cells)), days[above], days)
    good = (days != NO_TIME) & (time != NO_TIME)
    # A day whose stamps end their rows may close with 00:00 under its own date.
    onward = slice(None, None, 1 if 2 * np.sum(np.diff(time) < 0) <= len(time) else -1)
    day, at = days[onward], time[onward]  # views, from the oldest row
    zeros = np.flatnonzero((at[1:] == 0) & (day[1:] == day[:-1])) + 1
    if (at[zeros - 1] >= 22 * HOUR_US).any() and at[good[onward]][:1].any():
        at[zeros] = DAY_US
    return Stamps(np.where(good, days + time, NO_TIME), None, bool((time[good] == DAY_US).any()))


def _lengths(
    sheet: Sheet, starts: Stamps, closing: list[_Column], options: Options
) -> Ticks | None:
    """Return how long each row lasts, from the columns that give its end."""
    date, clock = (next((c for c in closing if c.kind == kind), None) for kind in ("date", "clock"))
    if date is not None:
        ends = to_stamps(date.cells, date.header, sheet.name, options)
        ends = _add_clock(ends, date, clock) if clock and _all_midnight(ends) else ends
        ticks, origin = ends.ticks, starts.ticks
        if (ends.zone is None) != (starts.zone is None):
            ticks, origin = ends.wall, starts.wall
    else:
        ticks, origin = to_clock(closing[0].cells), starts.wall
    ticks, good = rounded(ticks), (ticks != NO_TIME) & (starts.ticks != NO_TIME)
    if not good.any():
        return None
    lengths = ticks - origin if date else (ticks - origin - 1) % DAY_US + 1
    whole_days = date is not None and not (lengths[good] % DAY_US).any()
    stamps = np.unique(starts.ticks[good][:5000])
    wait = mode(waits_between(stamps)) if len(stamps) > 1 else 0
    if whole_days and (wait < DAY_US - HOUR_US or mode(lengths[good]) < wait):
        return None  # the dates of a billing period, or last days that are included
    usual = mode(lengths[good])
    billed = wait and np.median(lengths[good]) >= max(4 * wait, DAY_US)
    if billed or not SECOND_US <= usual <= 400 * DAY_US:
        return None
    off = np.abs(lengths - usual)
    changed = (off == HOUR_US) | ((off == DAY_US - HOUR_US) & (date is None))
    changed &= not starts.zone and np.sum(changed & good) <= max(2, 0.001 * len(lengths))
    return np.where(~good | changed | (lengths <= 0), usual, lengths)


def _named_zone(sheet: Sheet, columns: list[_Column], used: list[int]) -> tzinfo | None:
    """Return the zone in the time's header, in a column of its own, or in a title."""
    for column in columns:
        if column.header != "time" and (zone := zone_in(column.header)):
            return zone
    for at, header in enumerate(sheet.header):
        if re.search("(?i)zone|tz", header) and meaning_of(header).has("zone"):
            used.append(at)
            names = [name for name in categories(sheet.columns[at])[1] if name.strip()]
            if len(names) == 1 and (zone := zone_in(names[0])):
                return zone
    for title in map(" ".join, sheet.titles):
        if meaning_of(title).has("zone") and (zone := zone_in(title)):
            return zone
    return None
