"""A table of watts to a Parquet or CSV file."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath, atomic_output, check_output
from wattsplit.readings.resample import Floats


def check_table_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse a name that says neither format, or a place that cannot be written."""
    if check_output(path, inputs).suffix.lower() not in (".parquet", ".csv"):
        raise WattsplitError(f"{path} names no known format. End it in .parquet or .csv.")


def write_table(table: pd.DataFrame, path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Write `time` and the table's columns; a gap is an empty cell."""
    check_table_output(path, inputs)
    columns = {"time": pa.array(table.index)}
    columns |= {str(name): arrow_column(table[name].to_numpy()) for name in table}
    with atomic_output(path) as draft:
        (_write_csv if Path(path).suffix.lower() == ".csv" else _write_parquet)(columns, draft)


def arrow_column(watts: Floats) -> pa.Array:
    """Return watts with nulls for their gaps. NumPy finds that there are none sooner than Arrow."""
    return pa.array(watts, from_pandas=bool(np.isnan(watts).any()))


def as_spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _write_parquet(columns: dict[str, pa.Array], path: Path) -> None:
    from pyarrow import parquet

    # Watts rarely repeat, so a dictionary only costs time; regular stamps pack to almost nothing.
    parquet.write_table(
        pa.table(columns),
        path,
        use_dictionary=False,
        column_encoding={"time": "DELTA_BINARY_PACKED"},
        write_statistics=["time"],
    )


def _write_csv(columns: dict[str, pa.Array], path: Path) -> None:
    from pyarrow import csv

    time = columns["time"]
    columns = columns | {"time": time.cast(pa.timestamp("s", time.type.tz), safe=False)}
    names = [as_spreadsheet_text(name) for name in columns]
    csv.write_csv(pa.table(list(columns.values()), names=names), path)
