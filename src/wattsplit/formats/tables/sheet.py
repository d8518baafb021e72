"""Finding the table in a grid of cells: its title rows, its header and its first row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise, zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.errors import WattsplitError
from wattsplit.formats.options import NoReadingsError, check_limit, listed
from wattsplit.formats.tables.cells import BLANKS, Cells, looks_like_number, matches, sample
from wattsplit.formats.tables.dates import is_compact
from wattsplit.formats.tables.stamps import kind_of, number_scale
from wattsplit.formats.vocabulary import meaning_of, parse_unit
from wattsplit.readings.limits import MAX_COLUMNS, MAX_ROWS, MAX_VALUES
from wattsplit.readings.runs import runs

Row = Sequence[str]
HEAD_ROWS = 200  # in which the table must begin
LEAST_WIDE = 23  # columns of readings in a row per day


@dataclass(frozen=True)
class Sheet:
    """A table's columns. Rows that are not readings may still lie among the others."""

    name: str
    header: list[str]  # blank for a column that has none
    columns: list[Cells]
    titles: list[Row] = field(default_factory=list)  # the rows above the header
    decimal_mark: str | None = "."  # for numbers that do not show theirs
    typed: bool = False  # from Parquet or pandas

    def take(self, rows: np.ndarray) -> "Sheet":
        return replace(self, columns=[column.take(rows) for column in self.columns])

    def stated(self, wanted: Callable[[str], bool]) -> Iterator[tuple[str, list[str]]]:
        """Yield each wanted label, of a column or in the titles, with some of its values."""
        for header, cells in zip(self.header, self.columns, strict=True):
            if header not in ("time", "mains") and wanted(header):
                yield header, sample(cells)
        for row in self.titles:
            parts = [part.strip() for cell in row for part in re.split(r"(?<!\d)[:=]", cell)]
            yield from ((a, [b]) for a, b in pairwise(filter(None, parts)) if wanted(a))


class Layout(NamedTuple):
    """Where the table begins."""

    titles: list[Row]
    header: list[str]
    first_row: int

    @property
    def blanks(self) -> list[str]:
        """The cells that stand for no reading. Beside a column of signs, a dash is none of them."""
        signed = any(meaning_of(name).has("sign", "direction") for name in self.header[:LEAST_WIDE])
        return [blank for blank in BLANKS if blank != "-" or not signed]


def check_size(name: str, rows: int, columns: int) -> None:
    """Refuse a table that is past the limits."""
    check_limit(name, columns, MAX_COLUMNS, "columns")
    check_limit(name, rows, MAX_ROWS, "rows")
    check_limit(name, rows * columns, MAX_VALUES, "values")


def no_time_column(name: str, header: Iterable[str]) -> NoReadingsError:
    found = listed(filter(None, header))
    begins = f" (it begins {found})" if found else ""
    return NoReadingsError(
        f"{name} has no time column, or no rows under it{begins}. "
        "Export the readings with their stamps, such as a column `time` with 2024-01-31 18:30."
    )


def find_layout(head: Sequence[Row]) -> Layout | None:
    """Find the table in a grid's first rows, or return None if it has no times."""
    rows = [(at, [cell.strip() for cell in row]) for at, row in enumerate(head)]
    rows = [(at, row) for at, row in rows if any(row)]
    filled = [row for _, row in rows]
    dated = _written_dates(filled) or _numeric_dates(filled)
    if not dated:
        return None
    weights = np.array([sum(map(bool, row)) * (len(row) > 1) for row in filled])
    candidates = [
        (int(weights[first:last].sum()), -column, int(first), int(last))
        for column, flags in dated.items()
        for first, last in runs(np.array(flags))
    ]
    weight, column, first, last = max(candidates)
    shape = Counter(map(_shape, filled[first:last][:20])).most_common(1)[0][0]
    for at in range(first - 1, -1, -1):  # short blocks of the same table, above the longest
        if dated[-column][at] and (at == first - 1 or _shape(filled[at]) == shape):
            first = at
    own = zip(_shape(filled[first]), shape, strict=False)
    if any(usual and kind == "date" != usual for kind, usual in own):
        first += 1  # a record that opens the file, with dates of its own
    elif first and _is_garbled(filled[first - 1], shape, -column):
        first -= 1
    titles, header = _find_header(filled[:first], len(shape))
    return Layout(titles, header, rows[first][0]) if weight else None


def _is_garbled(row: Row, shape: tuple[str, ...], date: int) -> bool:
    """Return whether a row is a reading but for its stamp, and so must not pass for a title."""
    own = list(_shape(row))
    if len(own) != len(shape):
        return False
    own[date] = "date"
    return tuple(own) == shape and "True" in shape and any(map(str.isdigit, row[date]))


def _shape(row: Row) -> tuple[str, ...]:
    kinds = [cell and (kind_of(cell) or str(looks_like_number(cell))) for cell in row]
    while kinds and not kinds[-1]:
        kinds.pop()
    return tuple(kinds)


def _written_dates(rows: list[list[str]]) -> dict[int, list[bool]]:
    """Return which rows have a date, for each column that has any."""
    columns = list(enumerate(zip_longest(*rows, fillvalue="")))
    outer = columns if len(columns) <= 40 else columns[:20] + columns[-20:]
    dated = {at: [kind_of(cell) == "date" for cell in cells] for at, cells in outer}
    best = max(map(sum, dated.values()), default=0)
    if best <= 3 and max(map(sum, _numeric_dates(rows).values()), default=0) > 2 * best + 2:
        return {}  # the few dates are in the titles
    return {at: flags for at, flags in dated.items() if any(flags)}


def _numeric_dates(rows: list[list[str]]) -> dict[int, list[bool]]:
    """Likewise for Unix time, 20240131, a spreadsheet's days, and the year in its own column."""
    dated = {}
    for at, cells in enumerate(islice(zip_longest(*rows, fillvalue=""), 12)):
        numbers = [cell for cell in cells if cell[:1].isdigit()]
        words = [meaning_of(cell) for cell in cells[:30] if cell[:1].isalpha()]
        named = any(word.has("time", "start", "end", "day", "changed") for word in words)
        scale = number_scale(numbers)
        if numbers and any(word.has("year") for word in words):
            dated[at] = [len(cell) == 4 and cell.isdigit() for cell in cells]
        elif (
            scale and (named or ((scale <= 1e6 or not (at or words)) and len(set(numbers)) > 1))
        ) or (2 * sum(map(is_compact, numbers)) > len(numbers)):
            dated[at] = [cell[:1].isdigit() and looks_like_number(cell) for cell in cells]
    return {at: flags for at, flags in dated.items() if any(flags)}


def _find_header(above: list[list[str]], width: int) -> tuple[list[Row], list[str]]:
    """Return the title rows and the header, which may take two rows or none."""
    above = [["" if cell in ("-", "[-]", "[]") else cell for cell in row] for row in above]
    for at in range(len(above) - 1, max(len(above) - 5, -1), -1):
        row = above[at]
        numbers = sum(map(looks_like_number, row))
        if not any(row[1:]) or (0 < numbers < LEAST_WIDE and _is_summary(row)):
            continue
        if any(row[width - 1 :]) or 2 * sum(map(bool, row)) > width:
            if at and _continues(above[at - 1], row):
                pairs = zip_longest(_spread(above[at - 1], row), row, fillvalue="")
                return [*above[: at - 1]], [" ".join(pair).strip() for pair in pairs]
            return [*above[:at], *above[at + 1 :]], row
    return [*above], []


def _is_summary(row: Row) -> bool:
    """Return whether a row with numbers is a total or a setting, and not a header of meter ids."""
    return not meaning_of(row[0]).has("time") or row[0].endswith(":")


def _continues(upper: Row, lower: Row) -> bool:
    """Return whether a header's row is only the units, or the rest, of the row above it."""
    names = [cell for cell in lower[1:] if cell]
    units = sum(bool(parse_unit(cell)) or cell[0] in "[(" for cell in names)
    fits = any(upper[1:]) and not any(upper[len(lower) :]) and not any(map(kind_of, upper))
    if not fits or len(names) >= LEAST_WIDE > sum(map(bool, upper)):
        return False
    readings = [name for name in names if not meaning_of(name).has("other")]
    if len(set(readings)) < len(readings) < LEAST_WIDE:
        return True
    whole = all(top for top, cell in zip_longest(upper[1:], lower[1:]) if cell)
    timed = not lower[0] or not upper[0] or meaning_of(upper[0]).has("time", "day", "start")
    return 2 * units > len(names) and whole and timed


def _spread(upper: Row, lower: Row) -> list[str]:
    """Repeat each group's name over its columns, as merged cells show it."""
    spread: list[str] = []
    for top, cell in zip_longest(upper, lower, fillvalue=""):
        grouped = spread[1:] or (spread and meaning_of(spread[0]).unit)  # not the time's own name
        spread.append(top or (spread[-1] if cell and grouped else ""))
    return spread


def from_rows(name: str, rows: Iterable[Row], decimal_mark: str | None = None) -> Sheet:
    """Return the table in rows of any lengths."""
    rows = iter(rows)
    head = list(islice(rows, HEAD_ROWS))
    if across := times_across(head):
        top, labels = across
        body = [row for row in chain(head[top:], rows) if any(row)]
        check_size(name, max(map(len, body)), len(body))
        body = [[_series_name(row[:labels]), *row[labels:]] for row in body]
        body[0] = ["time", *body[0][1:]] if labels > 1 else body[0]
        head = [*head[:top], *zip_longest(*body, fillvalue="")]
    if not (layout := find_layout(head[:HEAD_ROWS]) or find_layout(head := _dated(name, head))):
        raise no_time_column(name, next((row for row in head if any(row)), []))
    rows = filter(any, chain(head[layout.first_row :], rows))
    chunks: list[list[Cells]] = []
    count = 0
    while block := list(islice(rows, 20_000)):
        width = max(len(chunks), *map(len, block))
        check_size(name, count + len(block), width)
        chunks += [[pa.nulls(count, pa.string())] for _ in range(width - len(chunks))]
        for parts, cells in zip_longest(chunks, zip_longest(*block)):
            text = pa.array(cells or [None] * len(block), pa.string())
            parts.append(pc.if_else(pc.is_in(text, pa.array(layout.blanks)), None, text))
        count += len(block)
    return from_columns(name, layout, [pa.chunked_array(parts) for parts in chunks], decimal_mark)


def _dated(name: str, head: list[Row]) -> list[Row]:
    """Put the date in the name of one day's file above its times."""
    day = re.search(r"(20\d\d)\D?([01]\d)\D?([0-3]\d)(?!\d)", name)
    timed = [at for at, row in enumerate(head) if row and kind_of(row[0]) == "clock"]
    if day and timed and len(head) < HEAD_ROWS:
        head.insert(timed[0], ["-".join(day.groups()), ""])
    return head[:HEAD_ROWS]


def _series_name(labels: Row) -> str:
    """Join a row's labels. Where its type says import or export, its own name may only mislead."""
    name, rest = labels[0], " ".join(labels[1:])
    typed = meaning_of(rest).flow in ("import", "export", "production")
    part = "" if meaning_of(name).has("letter") else meaning_of(name).part
    return f"{part if typed else name} {rest}".strip()


def from_columns(name: str, layout: Layout, columns: list[Cells], mark: str | None) -> Sheet:
    """Put the header on the columns."""
    extra = columns[len(layout.header) :] if layout.header else []
    if len(columns) < LEAST_WIDE and any(matches(cells, r"^\s*\d+\s*$").any() for cells in extra):
        raise WattsplitError(
            f"{name} has rows with more values than its header has names. If commas mark both its "
            "columns and its decimals, save it with semicolons between the columns."
        )
    header = [*layout.header, *[""] * len(columns)][: len(columns)]
    return Sheet(name, header, columns, layout.titles, mark)


def times_across(head: Sequence[Row]) -> tuple[int, int] | None:
    """Return the header's row and how many labels start it, if each column is a day or a time."""
    for at, row in enumerate(head[:30]):
        kinds = [kind_of(cell.strip()) for cell in row[:9]]
        labels = kinds.index("date") if "date" in kinds else 0
        if not labels or "clock" in kinds:
            continue
        below = [[kind_of(cell.strip()) for cell in row[:9]] for row in head[at + 1 :][:LEAST_WIDE]]
        by_day = len(below) == LEAST_WIDE and all(r[:2] == ["clock", None] for r in below)
        by_series = kinds[labels:][:3] == ["date"] * 3 and below and not any(map(any, below))
        if by_day or by_series:
            return at, labels
    return None
