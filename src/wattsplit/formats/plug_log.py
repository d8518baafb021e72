"""A long log of plug meters: `appliance`, `device`, `time`, `watts`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath
from wattsplit.formats.containers import open_documents
from wattsplit.formats.options import Options
from wattsplit.formats.registry import sheets_in
from wattsplit.formats.tables.cells import categories, to_numbers
from wattsplit.formats.tables.sheet import Sheet
from wattsplit.formats.tables.stamps import to_stamps
from wattsplit.formats.tables.typed import read_frame
from wattsplit.readings import Readings, is_appliance
from wattsplit.readings.assembly.clock import from_channels
from wattsplit.readings.channel import Channel
from wattsplit.readings.wallclock import to_index

_COLUMNS = ("appliance", "device", "time", "watts")


def read_plug_log(source: pd.DataFrame | StrPath, options: Options) -> list[Readings]:
    """Return Readings for each device, or nothing if the source has another layout."""
    sheet = _open(source, options)
    if sheet is None or not set(_COLUMNS) <= {header.lower() for header in sheet.header}:
        return []
    cells = dict(zip((header.lower() for header in sheet.header), sheet.columns, strict=True))
    kind, appliances = categories(cells["appliance"])
    which, devices = categories(cells["device"])
    stamps = to_stamps(cells["time"], "time", sheet.name, options)
    time = to_index(stamps.ticks, stamps.zone)
    watts = to_numbers(cells["watts"], sheet.decimal_mark, sheet.name).values
    name, sources = sheet.name, () if isinstance(source, pd.DataFrame) else (Path(source),)
    del sheet, cells
    found = []
    code = kind.astype(np.int64) * len(devices) + which
    order = np.argsort(code, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(code[order])) + 1):
        if len(rows) < 2:
            continue
        appliance, device = appliances[kind[rows[0]]], devices[which[rows[0]]]
        if not appliance or not is_appliance(appliance):
            raise WattsplitError(f'{name}: "{appliance}" cannot name an appliance. Rename it.')
        channel = Channel("watts", appliance, time[rows], watts[rows])
        readings = from_channels([channel], f"{name}: {device}", options.zone)
        found.append(replace(readings, sources=sources))
    pa.default_memory_pool().release_unused()
    return found


def _open(source: pd.DataFrame | StrPath, options: Options) -> Sheet | None:
    """Return the table, unless a glance shows that it is no log of plugs."""
    if isinstance(source, pd.DataFrame):
        return read_frame(source, "the data") if "device" in source else None
    document = next(open_documents(Path(source)), None) if Path(source).is_file() else None
    if not document or document.kind == "workbook":
        return None
    names = document.data[-(1 << 16) :] if document.kind == "parquet" else document.data[:200]
    return sheets_in(document, options)[0] if b"appliance" in names.lower() else None
