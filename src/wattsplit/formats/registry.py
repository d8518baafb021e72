"""The one list of file formats. A new format is a reader, and a line in `FORMATS`."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import TypeVar

from wattsplit.formats.containers import Document
from wattsplit.formats.containers.text import to_utf8
from wattsplit.formats.containers.workbooks import read_workbook
from wattsplit.formats.fields import Field
from wattsplit.formats.meaning.channels import to_channels
from wattsplit.formats.meaning.multipliers import check_multiplier
from wattsplit.formats.options import NoReadingsError, Options, UnclearError
from wattsplit.formats.overlaps import ChannelSet
from wattsplit.formats.standards.green_button import read_green_button
from wattsplit.formats.standards.nem12 import is_nem12, read_nem12
from wattsplit.formats.tables.delimited import read_delimited
from wattsplit.formats.tables.series import read_table
from wattsplit.formats.tables.sheet import Sheet, from_rows
from wattsplit.formats.tables.typed import read_parquet
from wattsplit.formats.vocabulary import fold, meaning_of

T = TypeVar("T")
Reader = Callable[[Options], Sequence[T]]
Contents = Sequence[Sheet | list[Field]]  # plain tables, or a standard's fields

# How to know each format, and how to read it. The first that matches is used.
FORMATS: list[tuple[Callable[[Document], object], Callable[[Document, Options], Contents]]] = [
    (lambda file: file.kind == "parquet", lambda file, _: [read_parquet(file)]),
    (lambda file: re.match(rb"\s*<", file.data), read_green_button),
    (is_nem12, read_nem12),
    (lambda file: file.rows, lambda file, _: [from_rows(file.name, [[file.title], *file.rows])]),
    (lambda _: True, lambda file, options: [read_delimited(file.name, file.data, options)]),
]


def _contents(document: Document, options: Options) -> Contents:
    if document.kind == "text":
        document = document._replace(data=to_utf8(document.name, document.data))
    return next(read for matches, read in FORMATS if matches(document))(document, options)


def sheets_in(document: Document, options: Options) -> list[Sheet]:
    """Return the plain tables in a file that need not be a meter's, such as prices or marks."""
    pages = read_workbook(document) if document.kind == "workbook" else [document]
    found = read_each([partial(_contents, page) for page in pages], options)
    if sheets := [content for content in found if isinstance(content, Sheet)]:
        return sheets
    raise NoReadingsError(f"{document.name} is a meter's file, and not a table. Give a CSV file.")


def read_document(document: Document, options: Options) -> list[ChannelSet]:
    """Return the channels of each table in a file."""
    if document.kind == "workbook":
        return read_each([partial(read_document, s) for s in read_workbook(document)], options)
    return [interpret(document.name, found, options) for found in _contents(document, options)]


def interpret(name: str, content: Sheet | list[Field], options: Options) -> ChannelSet:
    """Return what one table says about a site."""
    if not isinstance(content, Sheet):
        accounts = {"id": content[0].account} if content and content[0].account else {}
        return ChannelSet(name, to_channels(name, content, options), accounts)
    fields, time_header = read_table(content, options)
    channels = to_channels(name, fields, options, time_header=time_header, typed=content.typed)
    check_multiplier(channels, content, fields, options)
    stated = content.stated(lambda label: meaning_of(label).has("supply"))
    ids = {fold(label): cells[0].strip("'=\"") for label, cells in stated if len(set(cells)) == 1}
    accounts = {label: cell for label, cell in ids.items() if re.search(r"\d{4}", cell)}
    return ChannelSet(name, channels, accounts)


def read_each(readers: Iterable[Reader[T]], options: Options) -> list[T]:
    """Run the readers of files or sheets, and pass over those with no electricity in them."""
    tables: list[T] = []
    passed: list[NoReadingsError] = []
    later: list[Reader[T]] = []
    used: set[str] = set()
    for reader in chain(readers, later):
        own = replace(options, used=set())
        try:
            tables.extend(reader(own))
        except NoReadingsError as error:
            passed.append(error)
        except UnclearError as error:
            if error.option != "date_order" or reader in later:
                raise
            later.append(reader)  # another may show the order
        used.update(own.used)
    if not tables:
        raise next(iter(passed), NoReadingsError("found no meter file there. Give a CSV file."))
    for cause in passed:
        options.note("passed_over", f"Left out: {re.split(r'[.] (?=[A-Z])', str(cause))[0]}.")
    options.used.update(used)
    return tables
