"""From one file to its tables of channels, whatever its format."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from wattsplit.formats.channels import to_channels
from wattsplit.formats.containers import Document
from wattsplit.formats.fields import Field
from wattsplit.formats.multipliers import check_multiplier
from wattsplit.formats.options import NoReadingsError, Options, UnclearError
from wattsplit.formats.pieces import Table
from wattsplit.formats.sheet import Row, Sheet, from_rows
from wattsplit.formats.table import read_table
from wattsplit.formats.typed import read_parquet, read_workbook

Reader = Callable[[Options], list[Table]]


def read_each(readers: Iterable[Reader], options: Options) -> list[Table]:
    """Run the readers of files or sheets, and pass over those with no electricity in them."""
    tables: list[Table] = []
    passed: list[NoReadingsError] = []
    later: list[Reader] = []
    used: set[str] = set()

    def run(reader: Reader) -> None:
        own = replace(options, used=set())
        try:
            tables.extend(reader(own))
        except NoReadingsError as error:
            passed.append(error)
        used.update(own.used)

    for reader in readers:
        try:
            run(reader)
        except UnclearError as error:
            if error.option != "date_order":
                raise
            later.append(reader)  # another may show the order
    for reader in later:
        run(reader)
    if not tables:
        raise (
            passed[0] if passed else NoReadingsError("found no meter file there. Give a CSV file.")
        )
    for cause in passed:
        options.note("passed_over", f"Left out: {re.split(r'[.] (?=[A-Z])', str(cause))[0]}.")
    options.used.update(used)
    return tables


def read_sheet(sheet: Sheet, options: Options) -> list[Table]:
    fields, time_header = read_table(sheet, options)
    channels = to_channels(sheet.name, fields, options, time_header=time_header, typed=sheet.typed)
    check_multiplier(channels, sheet, fields, options)
    return [Table(sheet.name, channels)]


def read_document(document: Document, options: Options) -> list[Table]:
    """Return the tables in a file."""
    name = document.name
    if document.kind == "parquet":
        return read_sheet(read_parquet(document), options)
    if document.kind == "workbook":
        return read_each(_sheets(document), options)

    from wattsplit.formats.delimited import read_delimited, rows_of, to_utf8

    data = to_utf8(name, document.data)
    if re.match(rb"\s*<", data):
        from wattsplit.formats.green_button import read_green_button

        return _standard(name, read_green_button(name, data, options), options)
    if re.match(rb'\s*(\{\s*"|\[\s*[{\[])', data):
        raise NoReadingsError(f"{name} is JSON, which wattsplit does not read. Export it as CSV.")
    if found := re.search(rb'(?m)^"?[12]00"?([,;\t|])', data[:2000]):
        from wattsplit.formats.nem12 import is_nem, read_nem12

        rows = partial(rows_of, name, data, found[1].decode())
        if is_nem(list(islice(rows(), 20))):
            return _standard(name, [read_nem12(name, rows(), options)], options)
    return read_sheet(read_delimited(name, data, options), options)


def _standard(name: str, tables: list[list[Field]], options: Options) -> list[Table]:
    return [Table(name, to_channels(name, fields, options)) for fields in tables]


def _sheets(document: Document) -> Iterator[Reader]:
    def read(name: str, rows: list[Row], options: Options) -> list[Table]:
        from wattsplit.formats.nem12 import is_nem, read_nem12

        if is_nem([list(row) for row in rows[:20]]):
            return _standard(name, [read_nem12(name, map(list, rows), options)], options)
        return read_sheet(from_rows(name, rows, None), options)

    sheets = read_workbook(document)
    for title, rows in sheets.items():
        yield partial(read, f"{document.name}/{title}" if len(sheets) > 1 else document.name, rows)
