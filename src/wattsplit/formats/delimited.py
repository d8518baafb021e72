"""Text with separators: CSV, as any program or country writes it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import pyarrow as pa
from pyarrow import csv as arrow_csv

from wattsplit.errors import WattsplitError
from wattsplit.formats.cells import BLANKS, Cells, looks_like_number
from wattsplit.formats.options import NoReadingsError, Options
from wattsplit.formats.sheet import (
    HEAD_ROWS,
    Layout,
    Sheet,
    check_size,
    days_across,
    find_layout,
    from_columns,
    from_rows,
)
from wattsplit.readings.limits import MAX_LINE_BYTES

_SEPARATORS = "\t;|,"  # in a tie the rarer wins, since commas also mark decimals
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252", "cp1250", "cp1251", "cp932", "gb18030"]


def to_utf8(name: str, data: bytes) -> bytes:
    """Return a text file's content in UTF-8, without a byte order mark."""
    if not data.isascii() or b"\0" in data[:4096]:
        from charset_normalizer import from_bytes

        text = from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5).best()
        data = b"\0" if text is None else str(text).lstrip("\ufeff").encode()
    if re.search(rb"[\x00-\x08]|^%PDF", data[:4096]):
        raise NoReadingsError(
            f"{name} is not a meter file that wattsplit knows. "
            "Give a CSV, Excel, Parquet, Green Button or NEM12 file."
        )
    if not data or data.isspace():
        raise NoReadingsError(f"{name} is empty. Download or save it again.")
    return data


def rows_of(name: str, data: bytes, separator: str) -> Iterator[list[str]]:
    """Yield the rows, whatever their lengths."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", "replace", newline="")
    try:
        yield from csv.reader(text, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise WattsplitError(
            f"{name} has a quote that is never closed, or a cell that is far too long. "
            "Download or save it again."
        ) from error


def read_delimited(name: str, data: bytes, options: Options) -> Sheet:
    """Return the table in UTF-8 text."""
    if said := re.match(rb'(?i)"?sep=(.)"?[,;]*\r?\n', data):
        data = data[said.end() :]
    _check_lines(name, data)
    top = b"".join(data[: 2 * MAX_LINE_BYTES].splitlines(keepends=True)[:HEAD_ROWS])
    heads = {s: list(rows_of(name, top, s)) for s in _SEPARATORS if s.encode() in top}
    layouts = {s: layout for s, head in heads.items() if (layout := find_layout(head))}
    if not layouts and not any(days_across(head) is not None for head in heads.values()):
        spaced = _tabs_for_spaces(top)
        if spaced != top and find_layout(list(rows_of(name, spaced, "\t"))):
            return read_delimited(name, _tabs_for_spaces(data), options)
    separator = max(
        layouts or heads or ",",
        key=lambda s: _tidiness(heads[s], layouts[s]) if layouts else top.count(s.encode()),
    )
    _check_ending(name, data, separator, options)
    mark = "," if separator == ";" and not re.search(rb"\d\.\d{3}\s*(;|\n)", top) else None
    layout = layouts.get(separator)
    if layout and days_across(heads[separator]) is None:
        width = len(heads[separator][layout.first_row])
        check_size(name, 0, width)
        if columns := _even_columns(data, top, separator, layout.first_row, width):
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


def _even_columns(data: bytes, top: bytes, separator: str, first: int, width: int) -> list[Cells]:
    """Read at Arrow's speed if every row has the same length; return nothing if not."""
    lines = top.splitlines(keepends=True)
    reader = csv.reader((line.decode(errors="replace") for line in lines), delimiter=separator)
    for _ in islice(reader, first):
        pass
    if f'{separator} "'.encode() in top:
        return []
    names = [str(number) for number in range(width)]
    try:
        table = arrow_csv.read_csv(
            pa.py_buffer(data).slice(sum(map(len, lines[: reader.line_num]))),
            arrow_csv.ReadOptions(column_names=names, block_size=4 * MAX_LINE_BYTES),
            arrow_csv.ParseOptions(delimiter=separator),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()),
                null_values=BLANKS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return []
    return table.columns


def _check_ending(name: str, data: bytes, separator: str, options: Options) -> None:
    """Refuse a file that stops in the middle of a row. Many whole files lack the last newline."""
    if data.endswith((b"\n", b"\r")):
        return
    lines = data[-(1 << 17) :].splitlines()[1:][-1000:]
    rows = [next(rows_of(name, line, separator), []) for line in lines]
    before = [row for row in rows[:-1] if re.search(r"\d", "".join(row[:3]))]
    if len(before) < 2 or not any(rows[-1]):
        return
    last, usual = rows[-1], before[-1]
    if (
        re.search(r"\d", usual[0])
        and not re.match(r"\W*\d", last[0])
        and last[0] != usual[0][: len(last[0])]
    ):
        return  # a total or a footnote
    cut = lines[-1].count(b'"') % 2 == 1 or len(last) < min(map(len, before[-50:]))
    if cut and not re.search(r"\d", usual[0]) and not usual[0].startswith(last[0]):
        return
    others = [row[len(last) - 1].strip() for row in before if len(row) == len(last)]
    numbers = [text for text in others if looks_like_number(text)]
    value = last[-1].strip()
    if not cut and len(numbers) >= 10 and not lines[-1].endswith(b'"'):
        cut = _is_cut(value, numbers) if value else len(numbers) == len(others)
        if not cut and value.isdigit() and len(value) < _digits(numbers[-1])[0]:
            message = f'{name} ends in "{value}" with no line break: check that it is not cut off.'
            options.note("perhaps_cut_off", message)
    if cut:
        raise WattsplitError(
            f'{name} is cut off: its last line is "{lines[-1].decode(errors="replace")[-60:]}". '
            "Download it again, or delete that line."
        )


def _digits(number: str) -> tuple[int, int]:
    """Count the digits before and after the decimal mark."""
    whole, *decimals = re.split(r"[.,](?=\d*$)", number.lstrip("+-"))
    return len(whole), len("".join(decimals))


def _is_cut(value: str, numbers: list[str]) -> bool:
    """Return whether a number is shorter than any of those above it."""
    if not looks_like_number(value):
        return value in ("-", ".") and numbers[-1].startswith(value)
    wholes, decimals = zip(*map(_digits, numbers), strict=True)
    whole, decimal = _digits(value)
    short_whole = value.lstrip("-").isdigit() and whole < min(wholes) and value != "0"
    return value[-1] in ".," or decimal < min(decimals) or short_whole
