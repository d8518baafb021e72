"""Tables whose cells have types: Parquet and pandas."""

from contextlib import suppress
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.formats.containers import Document, damaged
from wattsplit.formats.containers.workbooks import cell_text
from wattsplit.formats.options import check_limit
from wattsplit.formats.tables.cells import Cells
from wattsplit.formats.tables.sheet import Sheet, check_size
from wattsplit.readings.limits import MAX_BYTES


def _sheet(name: str, header: list[str], columns: list[Cells]) -> Sheet:
    types = pa.types
    plain = [pc.cast(c, c.type.value_type) if types.is_dictionary(c.type) else c for c in columns]
    odd = [types.is_nested(c.type) or isinstance(c.type, pa.BaseExtensionType) for c in plain]
    keep = [at for at, cells in enumerate(plain) if not (odd[at] or "binary" in str(cells.type))]
    return Sheet(name, [header[at] for at in keep], [plain[at] for at in keep], typed=True)


def read_parquet(document: Document) -> Sheet:
    import pyarrow.parquet as pq

    with damaged(document.name, "Parquet"):
        file = pq.ParquetFile(pa.BufferReader(document.data))
        about = file.metadata
        check_size(document.name, about.num_rows, about.num_columns)
        groups = (about.row_group(at) for at in range(about.num_row_groups))
        size = sum(group.total_byte_size for group in groups)
        check_limit(document.name, size / 2**30, MAX_BYTES >> 30, "GB unpacked")
        table = file.read(use_threads=False)
    header = ["" if name.startswith("__index_level_") else name for name in table.column_names]
    return _sheet(document.name, header, table.columns)


def read_frame(frame: pd.DataFrame, name: str) -> Sheet:
    """Return a DataFrame's columns, after its index unless that only counts the rows."""
    check_size(name, *frame.shape)
    index = frame.index.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame.index
    named: list[tuple[Any, Any]] = list(frame.items())
    if isinstance(index, pd.MultiIndex):
        levels = map(index.get_level_values, range(index.nlevels))
        named[:0] = [(level.name or "", level) for level in levels]
    elif index.name is not None or not pd.api.types.is_integer_dtype(index):
        named.insert(0, (index.name or ("" if "time" in frame else "time"), index))
    return _sheet(name, [str(label) for label, _ in named], [_cells(values) for _, values in named])


def _cells(values: Any) -> Cells:
    if values.dtype.kind == "f":  # NaN stays NaN, so nothing is copied
        return pa.array(values.to_numpy(float, na_value=float("nan")), from_pandas=False)
    with suppress(pa.ArrowException, OverflowError):  # objects of several types
        cells = pa.array(values)
        # Among times with a zone, Arrow would take one that has none for UTC.
        times = values if values.dtype == object and pa.types.is_timestamp(cells.type) else ()
        if len({time.tzinfo is None for time in times if not pd.isna(time)}) < 2:
            return cells
    return pa.array([None if pd.isna(cell) else cell_text(cell) for cell in values], pa.string())
