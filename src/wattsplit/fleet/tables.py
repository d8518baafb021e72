"""The fleet's tables, written as the batches come in, so that none is held in memory."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wattsplit.fleet.inputs import as_text
from wattsplit.fleet.output import Output
from wattsplit.splitting.output import as_spreadsheet_text

_TEXT, _NUMBER, _TEXTS = pa.string(), pa.float64(), pa.list_(pa.string())
_GROUP_ROWS = 10_000

SUMMARY_SCHEMA = pa.schema(
    dict.fromkeys(("meter", "appliance"), _TEXT)
    | dict.fromkeys(("kwh", "kwh_low", "kwh_high", "cost", "cost_low", "cost_high"), _NUMBER)
    | {"found": pa.bool_(), "validated_on": _TEXT, "start": _TEXT, "end": _TEXT}
    | {"chance": _NUMBER, "source": _TEXT}
)
METERS_SCHEMA = pa.schema(
    dict.fromkeys(("meter", "start", "end", "zone"), _TEXT)
    | {"step_seconds": pa.int64()}
    | dict.fromkeys(("coverage", "mains_kwh", "import_kwh", "export_kwh"), _NUMBER)
    | {"bills": pa.list_(_NUMBER)}
    | dict.fromkeys(("found", "cannot_be_seen", "notes", "note_messages"), _TEXTS)
    | {"file": _TEXT, "measured": _TEXTS}
)


@contextmanager
def parquet_rows(
    out: Output, path: str, schema: pa.Schema
) -> Iterator[Callable[[list[dict[str, Any]]], None]]:
    """Yield the function that adds rows to a table."""
    held = [schema.empty_table()]

    def add(rows: list[dict[str, Any]]) -> None:
        held.append(pa.Table.from_pylist(rows, schema))
        if sum(map(len, held)) >= _GROUP_ROWS:
            writer.write_table(pa.concat_tables(held))
            del held[1:]

    with out.writing(path) as draft, pq.ParquetWriter(draft, schema) as writer:
        yield add
        writer.write_table(pa.concat_tables(held))


@contextmanager
def csv_rows(
    out: Output, path: str, header: Sequence[str]
) -> Iterator[Callable[[Iterable[Sequence[str]]], None]]:
    """Yield the function that adds rows of text to a file that a spreadsheet may open."""
    with out.writing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        yield lambda rows: writer.writerows(
            [as_spreadsheet_text(as_text(cell)) for cell in row] for row in rows
        )
