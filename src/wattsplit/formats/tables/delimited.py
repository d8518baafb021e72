"""Text with separators: CSV, as any program or country writes it."""

import csv
import re
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from wattsplit.errors import WattsplitError
from wattsplit.formats.containers.text import rows_of
from wattsplit.formats.options import NoReadingsError, Options
from wattsplit.formats.tables.cells import BLANKS, NUMBER, Cells, decimal_mark
from wattsplit.formats.tables.sheet import (
    HEAD_ROWS,
    Layout,
    Sheet,
    check_size,
    find_layout,
    from_columns,
    from_rows,
    times_across,
)
from wattsplit.formats.tables.stamps import from_iso, split_range
from wattsplit.formats.tables.truncation import check_ending
from wattsplit.readings.limits import MAX_LINE_BYTES

_SEPARATORS = "\t;|,"  # in a tie the rarer wins, since commas also mark decimals
_LARGE = 4 << 20  # bytes, above which Arrow converts plain columns as it reads


def read_delimited(name: str, data: bytes, options: Options) -> Sheet:
    """Return the table in UTF-8 text."""
    if re.match(rb'\s*(\{\s*"|\[\s*[{\[])', data):
        raise NoReadingsError(f"{name} is JSON, which wattsplit does not read. Export it as CSV.")
    if said := re.match(rb'(?i)"?sep=(.)"?[,;]*\r?\n', data):
        data = data[said.end() :]
    _check_lines(name, data)
    top = next(re.finditer(rb"(?:[^\r\n]*\r?\n?){%d}" % HEAD_ROWS, data[: 2 * MAX_LINE_BYTES]))[0]
    heads = {s: list(rows_of(name, top, s)) for s in _SEPARATORS if s.encode() in top}
    layouts = {s: layout for s, head in heads.items() if (layout := find_layout(head))}
    if not layouts and not any(map(times_across, heads.values())):
        spaced = _tabs_for_spaces(top)
        if spaced != top and find_layout(list(rows_of(name, spaced, "\t"))):
            return read_delimited(name, _tabs_for_spaces(data), options)
    separator = max(
        layouts or heads or ",",
        key=lambda s: _tidiness(heads[s], layouts[s]) if layouts else top.count(s.encode()),
    )
    check_ending(name, data, separator, options)
    mark = "," if separator == ";" and not re.search(rb"\d\.\d{3}\s*(;|\n)", top) else None
    layout = layouts.get(separator)
    if layout and not times_across(heads[separator]):
        width = len(heads[separator][layout.first_row])
        check_size(name, 0, width)
        if columns := _even_columns(data, top, separator, layout, width):
            check_size(name, len(columns[0]), width)
            return from_columns(name, layout, columns, mark)
    return from_rows(name, rows_of(name, data, separator), mark)


def _check_lines(name: str, data: bytes) -> None:
    for start in range(0, len(data) - MAX_LINE_BYTES, MAX_LINE_BYTES // 2):
        if all(data.find(end, start, start + MAX_LINE_BYTES) < 0 for end in (b"\n", b"\r")):
            raise WattsplitError(
                f"{name} has a line of over {MAX_LINE_BYTES >> 20} MB, which is the limit. "
                "Check that it is a table of readings."
            )
    if len(data) > 100 << 20:  # a smaller file cannot have too many rows
        check_size(name, data.count(b"\n"), 1)


def _tabs_for_spaces(data: bytes) -> bytes:
    return re.sub(rb" +", b"\t", re.sub(rb"(?m)^ +| +(?=[(\[])", b"", data))


def _tidiness(head: list[list[str]], layout: Layout) -> int:
    """Count the cells that this separator leaves free of the others."""
    cells = [cell for row in head[layout.first_row :][:20] for cell in row]
    return sum(not re.search(r"[\t;|]", cell) for cell in cells)


def _even_columns(
    data: bytes, top: bytes, separator: str, layout: Layout, width: int
) -> list[Cells]:
    """Read at Arrow's speed if every row has the same length; return nothing if not."""
    if f'{separator} "'.encode() in top:
        return []
    lines = top.splitlines(keepends=True)
    reader = csv.reader((line.decode(errors="replace") for line in lines), delimiter=separator)
    list(islice(reader, layout.first_row))  # a row above the table may take several lines
    start = sum(map(len, lines[: reader.line_num]))
    end = _before_footer(data, start)
    names = [str(number) for number in range(width)]
    attempts = [[pa.string()] * width]
    if len(data) > _LARGE:
        attempts.insert(0, _plain_types(data, start, separator, width))
    for types in attempts:
        with suppress(pa.ArrowInvalid):
            return arrow_csv.read_csv(
                pa.py_buffer(data).slice(start, end - start),
                arrow_csv.ReadOptions(column_names=names, block_size=2 * MAX_LINE_BYTES),
                arrow_csv.ParseOptions(delimiter=separator),
                arrow_csv.ConvertOptions(
                    column_types=dict(zip(names, types, strict=True)),
                    null_values=layout.blanks,
                    strings_can_be_null=True,
                    check_utf8=False,
                ),
            ).columns
    return []


def _before_footer(data: bytes, start: int) -> int:
    """Return where the readings end: a total or a note below them would force the slow path."""
    stamp, end = re.compile(rb"\d[:/-]\d"), len(data)
    if end > _LARGE and stamp.search(data[start : start + 4096].splitlines()[0]):
        for line in data[-4096:].splitlines(keepends=True)[:0:-1]:
            if stamp.search(line) or not re.match(rb'[\s",;|]*([A-Za-z]|$)', line):
                break
            end -= len(line)
    return max(end, start)


def _plain_types(data: bytes, start: int, separator: str, width: int) -> list[Any]:
    """Return the types of a large file's columns, where rows from all through it are plain."""
    places = range(start, len(data), len(data) // 200)
    found = [re.compile(rb"\n(.*)\n").search(data, at, at + MAX_LINE_BYTES) for at in places]
    rows = [line[1].decode().strip("\r").split(separator) for line in found if line]
    rows = [row for row in rows if len(row) == width]
    types = [pa.string()] * width
    for at, cells in enumerate(zip(*rows, strict=True)):
        texts = [cell for cell in cells if cell not in BLANKS]
        if texts and all(re.fullmatch(r"-?(0|[1-9]\d{0,12})", text) for text in texts):
            types[at] = pa.int64()
        elif all(map(re.compile(NUMBER).match, texts)) and decimal_mark(texts) == ".":
            types[at] = pa.float64()
        elif texts and not split_range(pa.array(texts)):  # 00:00-00:15 would pass for an offset
            with suppress(pa.ArrowException):
                types[at] = pa.timestamp("us", from_iso(pa.array(texts), texts).zone)
    return types
