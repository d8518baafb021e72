"""Which columns of a table give the time, and what time they give each row."""

import re
from dataclasses import dataclass, replace
from datetime import tzinfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.formats.cells import Cells, as_text, categories, holds_numbers, sample, to_numbers
from wattsplit.formats.options import Options
from wattsplit.formats.sheet import Sheet, no_time_column
from wattsplit.formats.stamps import (
    NO_TIME,
    Stamps,
    is_compact,
    kind_of,
    number_scale,
    split_range,
    to_clock,
    to_stamps,
)
from wattsplit.formats.vocabulary import Meaning, meaning_of
from wattsplit.formats.zones import zone_in
from wattsplit.readings.steps import DAY, HOUR, SECOND, Ticks, mode
from wattsplit.readings.wallclock import springs_forward, to_index, to_ticks

_MINUTE = 60 * SECOND


@dataclass(frozen=True)
class Timing:
    """When each row was."""

    ticks: Ticks  # NO_TIME for a row that has no stamp
    zone: tzinfo | None = None  # if the ticks are in UTC
    named_zone: tzinfo | None = None  # of ticks on the wall clock, where the file names it
    lengths: Ticks | None = None
    ends: bool | None = None  # whether stamps end their rows; None where the file does not say
    held: bool = False

    def take(self, rows: np.ndarray) -> "Timing":
        lengths = None if self.lengths is None else self.lengths[rows]
        return replace(self, ticks=self.ticks[rows], lengths=lengths)


@dataclass(frozen=True)
class _Column:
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
    first = min(dates, key=lambda column: _rank(column, bool(clocks))) if dates[1:] else dates[0]
    clock = min(clocks, key=lambda column: column.is_end, default=None)
    stamps = _read(sheet, first, clock, options)
    ends = stamps.ends or None
    if (
        clock is None
        and _all_midnight(stamps)
        and (counted := _counted(sheet, stamps, used, options))
    ):
        stamps, ends = counted, False
    elif (clock or first).is_end or first.is_end:
        ends = True
    elif first.meaning.has("start") or (clock and clock.meaning.has("start")):
        ends = False
    lengths = None
    if not ends and len(columns) > 1:
        end_date = next((c for c in dates if c is not first and c.is_end), None)
        end_clock = next((c for c in clocks if c is not clock and c.is_end), None)
        lengths = _lengths(sheet, stamps, end_date, end_clock, options)
    named = None if stamps.zone else _named_zone(sheet, [first, *filter(None, [clock])], used)
    ends = False if lengths is not None else ends
    timing = Timing(stamps.ticks, stamps.zone, named, lengths, ends, first.meaning.has("changed"))
    return timing, [first.at, *used]


def _time_columns(sheet: Sheet) -> tuple[list[_Column], list[int]]:
    columns, numeric = [], []
    for at, (header, cells) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            columns.append(_Column(at, header, cells, "date"))
            continue
        texts = sample(cells, 40)[:80]
        kinds = [kind_of(text) for text in texts]
        kind = max(("date", "clock"), key=kinds.count)
        if 2 * kinds.count(kind) <= len(kinds) - (len(kinds) < 8) or not kinds.count(kind):
            if texts and (number_scale(texts) or 2 * sum(map(is_compact, texts)) > len(texts)):
                numeric.append((_Column(at, header, cells, "date"), texts))
        elif all(re.match(r"1899-12-3|1900-01-0", text) for text in texts):
            columns.append(_Column(at, header, cells, "clock"))  # a spreadsheet's time of day
        elif pair := split_range(cells):
            ends = kind_of(sample(pair[1], 8)[0]) or "clock"
            columns += [
                _Column(at, f"start {header}", pair[0], kind),
                _Column(at, "end", pair[1], ends),
            ]
        else:
            columns.append(_Column(at, header, cells, kind))
    used = [column.at for column in columns]
    timely = ("time", "start", "end", "day", "changed")
    named = [
        c
        for c, _ in numeric
        if c.header == "time" or (c.meaning.has(*timely) and not c.meaning.unit)
    ]
    named = [c for c in named if not c.meaning.has("value", "energy", "consumption")]
    used += [column.at for column in named]
    if not any(column.kind == "date" for column in columns):
        varied = [c for c, texts in numeric if len(set(texts)) > 1 or is_compact(texts[0])]
        columns += named or _dates_in_parts(sheet, used) or varied[:1]
    columns = [
        c for c in columns if not c.meaning.has("other") or c.meaning.has("start", "end")
    ] or columns
    return _mark_ends(columns), [*used, *(column.at for column in columns)]


def _mark_ends(columns: list[_Column]) -> list[_Column]:
    """Take the second of two unnamed columns of one kind as the rows' ends."""
    for kind in ("date", "clock"):
        same = [column for column in columns if column.kind == kind]
        if len(same) == 2 and not any(c.meaning.concepts or c.header == "time" for c in same):
            return [replace(c, header="end") if c is same[1] else c for c in columns]
    return columns


def _dates_in_parts(sheet: Sheet, used: list[int]) -> list[_Column]:
    parts = [_integer_column(sheet, part, used) for part in ("year", "month", "day")]
    if None in parts:
        return []
    places = [at for at in parts if at is not None]
    used += places
    joined = pc.binary_join_element_wise(
        *(pc.cast(sheet.columns[at], pa.string()) for at in places), "-"
    )
    return [_Column(places[0], "date", joined, "date")]


def _integer_column(sheet: Sheet, concept: str, used: list[int]) -> int | None:
    for at, header in enumerate(sheet.header):
        meaning = meaning_of(header)
        if at not in used and meaning.has(concept) and not meaning.unit:
            texts = sample(sheet.columns[at])
            if sum(bool(re.fullmatch(r"\d{1,4}(\.0)?", text)) for text in texts) > 0.8 * len(texts):
                return at
    return None


def _rank(column: _Column, has_clock: bool) -> tuple[bool, ...]:
    """Order columns of dates: one that changes, has the time, starts the row and has a zone."""
    texts = sample(column.cells, 40)
    timed = any(
        re.search(r"[1-9]\d?:\d\d|:\d?[1-9]", text) or number_scale([text]) for text in texts
    )
    zoned = zone_in(column.header) or any(
        re.search(r":\d\d.*(Z|[+-]\d\d:?\d\d)$", t) for t in texts
    )
    return len(set(texts)) < 2 and not has_clock, not (timed or has_clock), column.is_end, not zoned


def _all_midnight(stamps: Stamps) -> bool:
    some = stamps.ticks[:5000]
    some = some[some != NO_TIME]
    return len(some) > 0 and not (_wall(replace(stamps, ticks=some)) % DAY).any()


def _wall(stamps: Stamps) -> Ticks:
    return to_ticks(to_index(stamps.ticks, stamps.zone).tz_localize(None))


def _read(sheet: Sheet, date: _Column, clock: _Column | None, options: Options) -> Stamps:
    """Read a column of dates, with the time of day from another if it has none."""
    stamps = to_stamps(date.cells, date.header, sheet.name, options)
    if clock is None or not _all_midnight(stamps):
        return stamps
    time = to_clock(clock.cells)
    days = _wall(stamps)
    if date.cells.null_count:  # written once for all of a day's rows
        above = np.maximum.accumulate(np.where(days != NO_TIME, np.arange(len(days)), 0))
        days = np.where(np.asarray(pc.is_null(date.cells)), days[above], days)
    good = (days != NO_TIME) & (time != NO_TIME)
    late = good & (time >= DAY - _MINUTE)
    if late.any() and not (time[good & ~late] % (5 * _MINUTE)).any():
        time = np.where(late, DAY, time)  # 23:59 for 24:00
    # A day whose stamps end their rows may close with 00:00 under its own date.
    zeros = np.flatnonzero(good[1:] & (time[1:] == 0)) + 1
    closing = zeros[(days[zeros] == days[zeros - 1]) & (time[zeros - 1] >= 22 * HOUR)]
    if len(closing) and good[0] and time[0] > 0:
        time[zeros[days[zeros] == days[zeros - 1]]] = DAY
    return Stamps(np.where(good, days + time, NO_TIME), None, bool((time[good] == DAY).any()))


def _counted(sheet: Sheet, dates: Stamps, used: list[int], options: Options) -> Stamps | None:
    """Add the time of day to dates, from a column of hours, period numbers or times like 0030."""
    days = _wall(dates)
    at = _integer_column(sheet, "hour", used) or _integer_column(sheet, "time", used)
    at = _counting_column(sheet, days, used) if at is None else at
    if at is None:
        return None
    used.append(at)
    number = to_numbers(sheet.columns[at], ".", sheet.name).values
    good = (days != NO_TIME) & ~np.isnan(number)
    number = np.nan_to_num(number).astype(np.int64)
    ticks = np.full(len(days), NO_TIME)
    if (minutes := _integer_column(sheet, "minute", used)) is not None:
        used.append(minutes)
        minute = np.nan_to_num(to_numbers(sheet.columns[minutes], ".", sheet.name).values)
        number = number * 100 + minute.astype(np.int64)
    if number.max() > 300 and (number % 100 < 60).all():
        clock = number // 100 * HOUR + number % 100 * _MINUTE
        step = np.diff(np.unique(clock[good])).min(initial=HOUR) if clock.max() == DAY else 0
        ticks[good] = (days + clock - step)[good]
    elif good.any():
        first = min(number[good].min(), 1)
        ticks[good] = period_starts(days[good], number[good] - first, options.zone)
    return Stamps(ticks)


def _counting_column(sheet: Sheet, days: Ticks, used: list[int]) -> int | None:
    """Return a column that counts each day's rows, whatever it is called."""
    if len(np.unique(days[:200])) > len(days[:200]) / 10:
        return None
    for at, cells in enumerate(sheet.columns):
        if at not in used and holds_numbers(cells):
            texts = as_text(cells.slice(0, 200)).to_pylist()
            number = np.array(
                [int(text) if text and text.isdigit() else -9 for text in texts[:200]]
            )
            by_day = number[np.argsort(days[:200], kind="stable")]
            if np.mean(np.abs(np.diff(by_day)) == 1) > 0.9 and 0 <= number.min() <= 1:
                return at
    return None


def period_starts(days: Ticks, period: Ticks, zone: tzinfo | None) -> Ticks:
    """Return the wall-clock start of each day's periods, numbered from 0.

    The day of a clock change has an hour's more or fewer of them.
    """
    dates, which = np.unique(days, return_inverse=True)
    counts = np.zeros(len(dates), np.int64)
    np.maximum.at(counts, which, period + 1)
    most = counts.max()
    per_day = next((n for n in (24, 48, 96, 144, 288, 1440) if most <= n * 25 // 24), most)
    step = DAY // per_day
    elapsed = period * step
    starts = days + elapsed
    for at in np.flatnonzero(np.abs(counts * step - DAY) == HOUR):
        rows, day = which == at, to_index(dates[at : at + 1])
        long = counts[at] > per_day
        if not long and not springs_forward(day[0].date()):
            continue
        # Without a zone: at 01:00 in Britain's half-hours and America's autumn, else at 02:00.
        change = HOUR if per_day == 48 or day[0].month == 11 else 2 * HOUR
        shift = np.where(elapsed[rows] >= change + long * HOUR, -HOUR if long else HOUR, 0)
        if zone is not None:
            midnight = day.tz_localize(
                zone, ambiguous=np.ones(1, bool), nonexistent="shift_forward"
            )
            local = _wall(Stamps(to_ticks(midnight)[0] + elapsed[rows], zone))
            shift = local - starts[rows] if (local != starts[rows]).any() else shift
        starts[rows] += shift
    return starts


def _lengths(
    sheet: Sheet, starts: Stamps, date: _Column | None, clock: _Column | None, options: Options
) -> Ticks | None:
    """Return how long each row lasts, from its end."""
    if date is not None:
        ends = _read(sheet, date, clock, options)
        ticks, origin = ends.ticks, starts.ticks
        if (ends.zone is None) != (starts.zone is None):
            ticks, origin = _wall(ends), _wall(starts)
    elif clock is not None:
        ticks, origin = to_clock(clock.cells), _wall(starts)
    else:
        return None
    good = (ticks != NO_TIME) & (starts.ticks != NO_TIME)
    if not good.any():
        return None
    lengths = ticks - origin if date else (ticks - origin - 1) % DAY + 1
    whole_days = date is not None and not (lengths[good] % DAY).any()
    stamps = np.unique(starts.ticks[good][:5000])
    wait = mode(np.diff(stamps)) if len(stamps) > 1 else 0
    if whole_days and (wait < DAY - HOUR or mode(lengths[good]) < wait):
        return None  # the dates of a billing period, or last days that are included
    for short in (1000, SECOND, _MINUTE):  # 00:59 for 01:00
        rounder = (lengths + short) % (5 * _MINUTE if short == _MINUTE else _MINUTE) == 0
        if np.mean(rounder[good]) > 0.9 and wait != mode(lengths[good]):
            lengths = np.where(rounder, lengths + short, lengths)
        elif short == _MINUTE:
            lengths = np.where(rounder & (lengths + short == wait), wait, lengths)
    usual = mode(lengths[good])
    if not SECOND <= usual <= 400 * DAY or (usual == DAY and wait and wait < HOUR * 23):
        return None
    changed = np.isin((lengths - usual) % DAY, (HOUR, DAY - HOUR)) & (starts.zone is None)
    changed &= np.count_nonzero(changed & good) <= max(2, 0.001 * len(lengths))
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
