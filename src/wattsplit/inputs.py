"""What Python callers hand over, as the paths and pandas objects that the readers take."""

import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Protocol

import pandas as pd
import pyarrow as pa

from wattsplit.errors import WattsplitError
from wattsplit.readings.limits import MAX_BYTES

_CHUNK = 1 << 20


class ArrowTable(Protocol):
    """A table of Polars, PyArrow, DuckDB or any other library that can export to Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class LazyTable(Protocol):
    """A query for such a table: Polars's `LazyFrame`."""

    def collect(self) -> Any: ...


class OpenFile(Protocol):
    """Anything that `open` returns, in text or binary mode, or the like of `io.BytesIO`."""

    def read(self, size: int, /) -> str | bytes: ...


Foreign = ArrowTable | LazyTable | OpenFile


class Plain(NamedTuple):
    """A source that the readers take."""

    source: Any
    originals: dict[Path, Path | None]  # of temporary copies: the file that was open, if any

    def lasting(self, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        """Return the files that were read, with each temporary copy's original in its place."""
        return tuple(filter(None, (self.originals.get(path, path) for path in paths)))


@contextmanager
def made_plain(source: object) -> Iterator[Plain]:
    """Yield a table as a DataFrame, and open files as private copies that last for the block."""
    originals: dict[Path, Path | None] = {}

    def plain(one: Any) -> Any:
        if isinstance(one, pd.Series | pd.DataFrame):
            return one
        if hasattr(one, "collect") or hasattr(one, "__arrow_c_stream__"):
            return _as_frame(one)
        if not hasattr(one, "read"):
            return one
        name = getattr(one, "name", None)
        original = Path(name) if isinstance(name, str | os.PathLike) else Path()
        folder = Path(folders.enter_context(TemporaryDirectory(prefix="wattsplit-copy-")))
        copy = folder / (original.name.strip(".") or "the file")
        _copy(one, copy)
        originals[copy] = original if os.path.isfile(original) else None  # noqa: PTH113
        return copy

    with ExitStack() as folders:
        several = isinstance(source, list | tuple)
        yield Plain([*map(plain, source)] if several else plain(source), originals)  # type: ignore[call-overload]


def _as_frame(table: Any) -> pd.DataFrame:
    table = table.collect() if hasattr(table, "collect") else table
    try:
        return pa.table(table).to_pandas()
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise WattsplitError(
            f"cannot read this {type(table).__name__}. "
            "Give a table with a column of times and a column of readings."
        ) from error


def _copy(file: OpenFile, copy: Path) -> None:
    """Copy what is left of a file. Past the limit it stops, and the reader refuses the copy."""
    try:
        with copy.open("wb") as target:
            while target.tell() <= MAX_BYTES and (chunk := file.read(_CHUNK)):
                target.write(chunk.encode() if isinstance(chunk, str) else chunk)
            empty = not target.tell()
    except (OSError, ValueError, EOFError, TypeError) as error:
        raise WattsplitError(
            f'cannot read {copy.name}: {str(error).rstrip(".")}. Give its path, or open it as "rb".'
        ) from error
    if empty and isinstance(file, io.IOBase) and file.seekable() and file.tell():
        raise WattsplitError(f"{copy.name} is open at its end. Call `seek(0)` on it first.")
