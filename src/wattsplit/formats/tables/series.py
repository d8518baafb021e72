"""The general table reader: from a sheet in any layout to its fields."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count, pairwise, takewhile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.errors import WattsplitError
from wattsplit.formats.fields import Field
from wattsplit.formats.options import NoReadingsError, Options, listed
from wattsplit.formats.tables.cells import (
    as_text,
    categories,
    decimal_mark,
    holds_numbers,
    is_text,
    looks_like_number,
    matches,
    sample,
    to_numbers,
)
from wattsplit.formats.tables.dates import NO_TIME
from wattsplit.formats.tables.long import is_identifier, split_rows
from wattsplit.formats.tables.sheet import Row, Sheet
from wattsplit.formats.tables.stamps import kind_of
from wattsplit.formats.tables.timing import Timing, find_timing
from wattsplit.formats.tables.wide import unfold
from wattsplit.formats.vocabulary import Meaning, Unit, meaning_of, parse_unit
from wattsplit.readings.columns import MAINS
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags, mode

_MOST_HEADERS = 200  # that differ, among a table's rows
_TIMELY = {"time", "start", "end", "other", "changed"}  # what a column of dates may be
_SIGNS = {"+": 1, "+1": 1, "1": 1, "pos": 1, "": 1, "-": -1, "\u2212": -1, "-1": -1, "neg": -1}


def read_table(sheet: Sheet, options: Options) -> tuple[list[Field], str]:
    """Return every series of numbers in the sheet, and the header of its time."""
    if not sheet.columns or not len(sheet.columns[0]):
        raise NoReadingsError(
            f"{sheet.name} has no rows of readings. Export a period that has some."
        )
    if len(tables := _side_by_side(sheet)) > 1:
        return [field for table in tables for field in read_table(table, options)[0]], ""
    timing, used = find_timing(sheet, options)
    time_header = sheet.header[used[0]]
    if wide := unfold(sheet, timing, used, options):
        return list(_fields(*wide, [], options)), ""
    good = (timing.ticks != NO_TIME) & ~_totals(sheet, timing, used)
    if good.all():
        return list(_fields(sheet, timing, used, options)), time_header
    _check_skipped(sheet, timing.ticks == NO_TIME, used, options)
    fields: list[Field] = []
    for block, rows in _blocks(sheet, good, timing.ticks != NO_TIME, used[0]):
        fields += _fields(block.take(rows), timing.take(rows), used, options)
    return fields, time_header


def _side_by_side(sheet: Sheet) -> list[Sheet]:
    """Return the tables in a sheet: another begins at a column of other dates, after readings."""
    if not 4 <= len(sheet.columns) <= 60 or sheet.typed:
        return [sheet]
    dated = [at for at, c in enumerate(sheet.columns) if "date" in map(kind_of, sample(c, 8)[:2])]
    cuts = [0]
    for before, at in pairwise(dated):
        valued = any(map(holds_numbers, sheet.columns[before + 1 : at]))
        alike = len({meaning_of(sheet.header[n]).concepts & _TIMELY for n in (dated[0], at)}) == 1
        if valued and alike and not sheet.columns[at].equals(sheet.columns[dated[0]]):
            cuts.append(at)
    parts = [slice(*ends) for ends in pairwise([*cuts, None])]
    return [replace(sheet, header=sheet.header[p], columns=sheet.columns[p]) for p in parts]


def _totals(sheet: Sheet, timing: Timing, used: list[int]) -> Flags:
    """Return the rows that have a stamp, but sum up others."""
    totals = np.zeros(len(timing.ticks), bool)
    for at, cells in enumerate(sheet.columns):
        if at not in used and is_text(cells) and not holds_numbers(cells):
            codes, names = categories(cells)
            if len(names) <= 50 and not meaning_of(sheet.header[at]).has("entity"):
                meanings = [meaning_of(name) for name in names]
                rows = np.array([m.has("total") and len(m.unknown) < 2 for m in meanings])[codes]
                counts = np.bincount(codes)
                totals |= rows & (counts[codes] * 5 < counts.max())
    if timing.lengths is not None and len(timing.lengths) > 2:
        long = np.flatnonzero(timing.lengths >= 4 * mode(timing.lengths))
        if len(long):
            stamps, starts = np.sort(timing.ticks), timing.ticks[long]
            inside = stamps.searchsorted(starts + timing.lengths[long])
            totals[long[inside - stamps.searchsorted(starts, "right") >= 3]] = True
    return totals


def _check_skipped(sheet: Sheet, skipped: Flags, used: list[int], options: Options) -> None:
    """Speak up about rows that have readings and no readable time. Totals and titles may go."""
    rest = sheet.take(np.flatnonzero(skipped))
    has_value = np.zeros(np.count_nonzero(skipped), bool)
    worded = has_value.copy()
    for at, cells in enumerate(rest.columns):
        if at not in used:
            has_value |= matches(cells, r"^\s*-?[\d.,]+\s*$")
        if is_text(cells):
            codes, names = categories(cells)
            some = [meaning_of(name).has("total", "statistic") for name in names[:500]]
            worded |= np.isin(codes, np.flatnonzero(some))
    stamps = rest.columns[used[0]]
    garbled = matches(stamps, r"^\W*\d|\d[:/.-]\d|^#+$")
    last = np.flatnonzero(~skipped).max(initial=-1)
    blank = np.asarray(pc.is_null(stamps)) & (np.flatnonzero(skipped) < last)
    lost = np.flatnonzero(has_value & ~worded & (garbled | blank))
    if skipped.all() or len(lost):
        examples = [cell or "" for cell in as_text(stamps).take(lost[:2]).to_pylist()]
        cause = (
            f"{sheet.name} has {len(lost) or len(skipped):,} row(s) whose time cannot be read, "
            f"such as {listed(examples or sample(stamps)[:1])}"
        )
        few = len(lost) <= max(2, len(skipped) // 100) or not garbled[lost].any()
        if skipped.all() or not few or len(lost) > len(skipped) // 5:
            raise WattsplitError(f"{cause}. Write the times like 2024-01-31 18:30.")
        options.note("unread_rows", f"{cause}; they are left out.", rows=len(lost))


def _blocks(
    sheet: Sheet, good: Flags, stamped: Flags, time: int
) -> Iterator[tuple[Sheet, np.ndarray]]:
    """Yield the rows under each distinct header. The title above a block becomes a column."""
    firsts = np.flatnonzero(good[1:] & ~good[:-1]) + 1
    above = np.unique(np.clip(firsts[:, None] - np.arange(1, 4), 0, None))
    above = above[~stamped[above]]
    cells = zip(*(as_text(column.take(above)).to_pylist() for column in sheet.columns), strict=True)
    text = {
        at: [(c or "").strip() for c in row] for at, row in zip(above.tolist(), cells, strict=True)
    }
    headers, titles = [tuple(sheet.header)], [""]
    spellings = {_plain(sheet.header): headers[0]}
    for first in firsts.tolist():
        rows = [text[at] for at in takewhile(text.__contains__, count(first - 1, -1))]
        rows = [row for row in rows if any(row)]
        is_header = bool(rows) and _is_header(rows[0], sheet.header, time)
        header = spellings.setdefault(_plain(rows[0]), tuple(rows[0])) if is_header else None
        headers.append(header or headers[-1])
        title = [row for row in rows[is_header:] if not meaning_of(" ".join(row)).has("total")]
        titles.append(_title(title[0]) if title else titles[-1])
    block = firsts.searchsorted(np.arange(len(good)), "right")
    if any(titles):
        alike = [row for row in sheet.titles if _title(row)[:4] == max(titles[1:2])[:4]]
        first_title = _title((alike or sheet.titles or [[""]])[-1])
        column = pa.array([title or first_title for title in titles]).take(block)
        sheet = replace(sheet, columns=[*sheet.columns, column])
    distinct = {header: at for at, header in enumerate(dict.fromkeys(headers))}
    if len(distinct) > _MOST_HEADERS:
        raise WattsplitError(f"{sheet.name} holds too many different tables. Export one to a file.")
    which = np.array([distinct[header] for header in headers])[block]
    for header, at in distinct.items():
        if len(rows_under := np.flatnonzero(good & (which == at))):
            yield replace(sheet, header=[*header, *["title"] * any(titles)]), rows_under


def _plain(header: Row) -> tuple[str, ...]:
    return tuple(
        "".join(filter(str.isalnum, cell)).casefold() + "-" * bool(re.search(r"-(?!\w)", cell))
        for cell in header
    )


def _is_header(row: Row, header: list[str], time: int) -> bool:
    filled = [at for at, cell in enumerate(row) if cell]
    same_places = filled == [at for at, cell in enumerate(header) if cell]
    plain = not any(map(looks_like_number, row)) and not re.search(r"\d\d", row[time])
    return len(filled) > 1 and same_places and plain and not meaning_of(row[time]).has("total")


def _title(row: Row) -> str:
    """Return a block's title without the dates, which differ from block to block of one meter."""
    return " ".join(re.sub(r"\d+[-/.:]\d+([-/.:]\d+)?", "", " ".join(row)).split())


def _fields(sheet: Sheet, timing: Timing, used: list[int], options: Options) -> Iterator[Field]:
    rest = [at for at in range(len(sheet.columns)) if at not in used]
    own = [header.lower() for header in sheet.header].count(MAINS) == 1
    if own and len(rest) == 1:  # the fast path, which needs no vocabulary
        numbers = to_numbers(sheet.columns[rest[0]], sheet.decimal_mark, sheet.name)
        meaning = Meaning(frozenset([MAINS]), numbers.unit)
        header = sheet.header[rest[0]]
        yield Field(header, meaning, timing, numbers.values, spoilt=numbers.spoilt)
        return
    signs = {at: found for at in rest if (found := _signs(sheet, at)) is not None}
    rest = [at for at in rest if at not in signs]
    valued = [at for at in rest if holds_numbers(sheet.columns[at])]
    valued = [at for at in valued if not is_identifier(sheet.header[at], sheet.columns[at])]
    written = [cells for at in valued if is_text(cells := sheet.columns[at])]
    mark = decimal_mark([t for cells in written for t in sample(cells, 40)]) or sheet.decimal_mark
    title_unit, fuel = _title_unit(sheet.titles), _title_fuel(sheet.titles)
    units = {at: meaning_of(sheet.header[at]).unit for at in valued}
    parsed = {}
    for at in valued:
        try:
            parsed[at] = to_numbers(sheet.columns[at], mark, f'{sheet.name}: "{sheet.header[at]}"')
        except WattsplitError:
            if meaning_of(sheet.header[at]).quantity == "active":
                raise
    values = {at: numbers.values for at, numbers in parsed.items()}
    for at, sign in signs.items():  # of the reading beside it, or else of every one
        nearest = [n for n in (at - 1, at + 1) if n in values][: len(signs) > 1]
        for n in nearest or [n for n in values if meaning_of(sheet.header[n]).quantity == "active"]:
            values[n] = np.where(sign < 0, -np.abs(values[n]), values[n])
    labelled = [at for at in rest if at not in valued]
    for group in split_rows(sheet, timing, labelled, values, options):
        rows = timing if group.rows is None else timing.take(group.rows)
        for at, numbers in parsed.items():
            header = sheet.header[at] or f"column {at + 1}"
            part = values[at] if group.rows is None else values[at][group.rows]
            if at in group.columns or (not own and np.isnan(part).all()):
                continue
            meaning = group.meaning(sheet.header[at], alone=len(parsed) == 1)
            own_unit, beside = units[at], _unit_beside(sheet, at)
            unit = numbers.unit or (meaning.unit if own_unit else beside or meaning.unit)
            concepts = meaning.concepts if unit or title_unit else meaning.concepts | fuel
            meaning = meaning._replace(unit=unit, concepts=concepts)
            titled = beside or (None if own_unit and title_unit in units.values() else title_unit)
            label = f"{group.label} {header}".strip() if len(parsed) > 1 else group.label or header
            number = header if group.label.isdigit() else str(at + 1)  # not to clash with a label
            names, in_rows = (header, number, *group.names), bool(group.label)
            field = Field(label, meaning, rows, part, names, in_rows, titled, numbers.spoilt)
            yield field if own or sheet.typed else _at_own_step(field)


def _signs(sheet: Sheet, at: int) -> Floats | None:
    """Return each row's sign, if a column holds nothing else. A lone dash was read as a blank."""
    cells, meaning = sheet.columns[at], meaning_of(sheet.header[at])
    named, some = meaning.has("sign", "direction"), set(sample(cells, 40))
    if not (named or "+" in some or some <= {"1", "-1"}) or meaning.unit or meaning.has("scale"):
        return None
    codes, texts = categories(cells)
    texts = [text.strip().lower()[:3] or "-" * (not named) for text in texts]
    if set(texts) <= {*_SIGNS} and (named or {"+", "-1"} & set(texts)):
        return np.array([_SIGNS[text] for text in texts])[codes]
    if meaning.has("sign") and not meaning.unknown and len(texts) > 1:
        raise WattsplitError(f"{sheet.name} has the signs {listed(texts)}. Write them as + and -.")
    return None


def _unit_beside(sheet: Sheet, at: int) -> Unit | None:
    """Return the unit in the next column, where a table has a column of units for each reading."""
    beside = sheet.columns[at + 1 : at + 2]
    if not beside or not is_text(beside[0]) or not parse_unit("".join(sample(beside[0], 8)[:1])):
        return None
    units = {parse_unit(text) for text in categories(beside[0])[1] if text.strip("- ")}
    return units.pop() if len(units) == 1 else None


def _at_own_step(field: Field) -> Field:
    """Give a column with a reading in every so many rows, such as a day's total, those alone."""
    if not 3 <= np.count_nonzero(seen := ~np.isnan(field.values)) <= len(seen) / 2 + 1:
        return field
    apart = np.diff(rows := np.flatnonzero(seen))
    if apart.min() < 2 or np.mean(apart == mode(apart)) < 0.9:
        return field
    timing = replace(field.rows.take(rows), lengths=None)
    return replace(field, rows=timing, values=field.values[rows])


def _title_fuel(titles: list[Row]) -> set[str]:
    """Return the concept of fuel, if the titles give it alone, as "British Gas" does not."""
    texts = [text for row in titles for cell in row for text in cell.split(":")]
    said = any(m.has("fuel", "water") and not m.unknown for m in map(meaning_of, texts))
    return {"fuel"} if said and not re.search("(?i)ele[ck]tr|stroo?m", " ".join(texts)) else set()


def _title_unit(titles: list[Row]) -> Unit | None:
    """Return the unit of the readings, if the rows above the header name just one."""
    alone, inside = set(), set()
    for row in titles:
        text = _title(row)
        if meaning_of(text).has("money", "statistic") and len(row) <= 3:
            continue
        filled = [cell for cell in row if cell]
        for before, cell in zip(["", *filled], filled, strict=False):
            if (unit := parse_unit(cell)) and not looks_like_number(before):
                alone.add(unit)
        if not re.search(r"(?i)\d\s*[km]?w|\d$", text) and (unit := meaning_of(text).unit):
            inside.add(unit)
    units = [unit for unit in alone or inside if unit.quantity == "active"]
    return units[0] if len(units) == 1 else None
