"""Tables that pandas wrote to HDF5, read with nothing executed and no other file opened."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError, needs_extra
from wattsplit.formats.containers import damaged, most_unpacked
from wattsplit.readings.limits import MAX_BYTES, MAX_EXPANSION, MAX_ROWS
from wattsplit.readings.resample import Floats

SIGNATURE = b"\x89HDF\r\n\x1a\n"


@contextmanager
def open_hdf5(path: Path) -> Iterator[Any]:
    """Yield the root group. Whatever a damaged file raises in the block becomes one line."""
    with needs_extra("research", f"reading {path.name}"):
        import h5py
        import hdf5plugin  # noqa: F401 - registers blosc, with which NILMTK compresses
    with damaged(path.name, "NILMTK's HDF5"), h5py.File(path, "r", locking=False) as file:
        yield file


def member(group: Any, *names: str) -> Any:
    """Return what lies at a path below a group, or None. Only what the file itself holds counts."""
    import h5py

    for name in names:
        if (link := group.get(name, getlink=True)) is None:
            return None
        node = group[name] if isinstance(link, h5py.HardLink) else None
        if node is None or (isinstance(node, h5py.Dataset) and (node.external or node.is_virtual)):
            raise WattsplitError(
                f"{_where(group)} points to data elsewhere, which wattsplit does not follow. "
                "Give a file as NILMTK's converters write it."
            )
        group = node
    return group


def attribute(node: Any, name: str) -> Any:
    """Return the plain data in a pickled attribute, or None if there is no such attribute."""
    from wattsplit.formats.research.plain_pickle import plain_data

    value = node.attrs.get(name)
    return plain_data(bytes(value)) if isinstance(value, bytes) else None


def read_table(table: Any) -> tuple[pd.DatetimeIndex, dict[tuple[str, str], Floats]]:
    """Return a table's times, and its columns of numbers by (quantity, type)."""
    rows = max(table.size, *(table.chunks or [0]))
    if rows > MAX_ROWS or rows * table.dtype.itemsize > most_unpacked(table.file.id.get_filesize()):
        raise WattsplitError(
            f"{_where(table)} unpacks to more than the limit ({MAX_ROWS:,} rows, {MAX_EXPANSION} "
            f"times the file's size, {MAX_BYTES >> 30} GB). Convert a shorter period."
        )
    blocks = [n for n in table.dtype.names if n != "index" and table.dtype[n].base.kind in "iuf"]
    kind = re.fullmatch(rb"datetime64(?:\[(s|ms|us|ns).*)?", table.attrs["index_kind"])
    if kind is None or table.ndim != 1 or table.dtype["index"].kind != "i":
        raise ValueError("the table is not indexed by time")
    content = table.fields(["index", *blocks])[:]
    unit = (kind[1] or b"ns").decode()
    time = pd.DatetimeIndex(content["index"].astype(f"datetime64[{unit}]")).tz_localize(UTC)
    columns = {}
    for block in blocks:
        values = content[block].reshape(len(time), -1 if len(time) else 0)
        for (quantity, sort), column in zip(
            attribute(table, f"{block}_kind"), values.T, strict=False
        ):
            columns[text(quantity), text(sort)] = column.astype(np.float64)
    return time, columns


def text(value: Any) -> str:
    """Return a value from an attribute if it is text, cut to a sensible length."""
    return value[:100] if isinstance(value, str) else ""


def _where(node: Any) -> str:
    return f"{Path(node.file.filename).name} at {node.name}"
