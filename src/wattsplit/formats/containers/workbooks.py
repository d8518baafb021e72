"""The sheets of an xlsx or xls file."""

import io
import re
import zipfile
from datetime import datetime, timedelta
from typing import Any

from wattsplit.formats.containers import Document, damaged
from wattsplit.formats.options import check_limit
from wattsplit.readings.limits import MAX_SHEET_CELLS


def read_workbook(document: Document) -> list[Document]:
    """Return each sheet that has any rows, with its cells as text."""
    from python_calamine import CalamineWorkbook

    with damaged(document.name, "a workbook"):
        _check_extent(document)
        book = CalamineWorkbook.from_filelike(io.BytesIO(document.data))
        sheets = {
            title: [list(map(cell_text, row)) for row in sheet.iter_rows()]
            for title in book.sheet_names
            if (sheet := book.get_sheet_by_name(title, load_merged_cells=False)).height
        }
    return [
        Document(document.name + f"/{title}" * (len(sheets) > 1), "sheet", b"", rows, title)
        for title, rows in sheets.items()
    ]


def _check_extent(document: Document) -> None:
    """Refuse a sheet with a cell so far out that the grid up to it would fill the memory."""
    if not document.data.startswith(b"PK"):
        return
    archive = zipfile.ZipFile(io.BytesIO(document.data))
    far = rb"r=[\"'][A-Z](?:[A-Z]|\d{7})"  # a sheet that ends by Z999999 is within the limit
    for part in filter(re.compile(r"(?s)xl/.*\.xml").fullmatch, archive.namelist()):
        if archive.getinfo(part).file_size < 32 << 20 and not re.search(far, archive.read(part)):
            continue
        rows = columns = 0
        with archive.open(part) as file:
            tail = b""
            while chunk := file.read(1 << 22):
                cells = re.findall(rb"\sr=[\"']([A-Z]{1,3})(\d{1,9})[\"'][^>/]*>", tail + chunk)
                rows = max([rows, *map(int, {row for _, row in cells})])
                columns = max([columns, *map(_column_number, {column for column, _ in cells})])
                tail = chunk[-200:]
        check_limit(document.name, rows * columns, MAX_SHEET_CELLS, "cells", "Save it as CSV")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def cell_text(cell: Any) -> str:
    """Write a cell so that it reads back one way, whatever marks the text cells around it use."""
    if isinstance(cell, float):
        text = repr(cell)
        return text.removesuffix(".0") if cell.is_integer() or "e" in text else text + "e0"
    if isinstance(cell, datetime) and cell.microsecond and not 1000 < cell.microsecond < 999_000:
        return str((cell + timedelta(milliseconds=1)).replace(microsecond=0))
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
