"""What a user knows about their appliances: marked runs, or a smart plug's log."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.formats.containers import open_documents, stem_of
from wattsplit.formats.labels.marked_runs import Mark, find_columns, is_log, read_marks
from wattsplit.formats.options import NoReadingsError, Options, UnclearError
from wattsplit.formats.registry import sheets_in
from wattsplit.formats.sources import Source, read, read_site
from wattsplit.formats.tables.sheet import Sheet
from wattsplit.formats.tables.typed import read_frame
from wattsplit.readings import MAINS, Finding, Readings
from wattsplit.readings.checks.doubt import DOUBTFUL
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US
from wattsplit.readings.wallclock import to_ticks

_SOLAR, _ONE_WAY = "solar_register", ("only_export", "only_import")
_FOR_METERS = ("no_zone", "one_appliance", "one_register", *_ONE_WAY, _SOLAR, DOUBTFUL)
_WHAT = (
    "Give a table with the columns appliance, start and end, such as "
    "kettle,2024-01-31 18:30,2024-01-31 18:33; or a smart plug's log of time and watts."
)


@dataclass(frozen=True, eq=False)
class Labels:
    """Marked runs, and each logged appliance's watts in the meter's rows (NaN where unknown)."""

    name: str
    marks: tuple[Mark, ...]
    logs: dict[str, Floats]
    sources: tuple[Path, ...] = ()
    findings: tuple[Finding, ...] = ()


def read_labels(
    source: Source | Labels,
    meter: Readings,
    appliance: str | None = None,
    date_order: str | None = None,
) -> Labels:
    """Read marks or a plug's log onto a meter's clock. `appliance` names a nameless one."""
    if isinstance(source, Labels):
        return source
    options = Options.checked(date_order=date_order)
    path = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    sheet = _table(source if path is None else path, options)
    if sheet and (columns := find_columns(sheet)) and not is_log(sheet, columns):
        marks = read_marks(sheet, columns, meter, appliance, options)
        return Labels(sheet.name, tuple(marks), {}, (path,) if path else ())
    if isinstance(source, pd.Series) and isinstance(source.name, str):
        appliance = appliance or source.name
    try:
        plugs = read_site(source, date_order=date_order)
    except UnclearError as error:
        if error.option == "date_order":
            raise
        raise WattsplitError(
            f"{error.cause}. For a plug's log, name the appliance and the "
            'unit in the header, such as "kettle (W)". Marked runs need appliance, start and end.'
        ) from error
    except NoReadingsError as error:
        raise WattsplitError(f"{error.cause}. {_WHAT}") from error
    return _logs(plugs, meter, appliance, stem_of(path.name) if path else None)


def _table(source: Any, options: Options) -> Sheet | None:
    """Return the first table in a file, if it is one that could hold marks."""
    if isinstance(source, pd.DataFrame):
        return read_frame(source, "the labels")
    with suppress(NoReadingsError, StopIteration):  # as a plug's log, it may still be read
        if isinstance(source, Path) and source.is_file():
            return sheets_in(next(open_documents(source)), options)[0]
    return None


def _logs(plugs: list[Readings], meter: Readings, given: str | None, stem: str | None) -> Labels:
    logs: dict[str, Floats] = {}
    for plug in plugs:
        sunny = any(finding.name == _SOLAR for finding in plug.findings)
        unnamed = "solar" if sunny and np.nansum(plug.column(MAINS)) < 0 else stem or ""
        columns = {name: name for name in plug.appliances} or {MAINS: unnamed}
        if given and len(columns) == len(plugs) == 1:
            columns = dict.fromkeys(columns, given)
        for column, name in columns.items():
            if not name:
                raise WattsplitError("the plug's log names no appliance. Name its column of watts.")
            watts = _in_rows_of(meter, plug, column)
            if name in logs:  # two plugs, perhaps at different times
                watts = np.where(np.isnan(watts), logs[name], watts + np.nan_to_num(logs[name]))
            logs[name] = watts
    return Labels(
        plugs[0].name,
        (),
        logs,
        tuple(dict.fromkeys(path for plug in plugs for path in plug.sources)),
        tuple(f for plug in plugs for f in plug.findings if f.name not in _FOR_METERS),
    )


def _in_rows_of(meter: Readings, plug: Readings, column: str) -> Floats:
    """Return a plug's mean watts in each of the meter's rows that it mostly covers."""
    zone = pd.DatetimeIndex(meter.table.index).tz
    if zone is not None:
        plug = read(plug, tz=zone)
    else:
        plug = replace(plug, table=plug.table.tz_localize(None))
    (starts, steps), (own_starts, own_steps) = _seconds(meter), _seconds(plug)
    watts = plug.column(column)
    edges = np.maximum.accumulate(np.stack([own_starts, own_starts + own_steps], 1).ravel())
    lengths = np.where(np.isnan(watts), 0, edges[1::2] - edges[::2])

    def integral(values: Floats) -> Floats:
        running = np.append(0, values.cumsum()).repeat(2)[1:-1]
        return np.interp(starts + steps, edges, running) - np.interp(starts, edges, running)

    covered = integral(lengths)
    return integral(np.nan_to_num(watts) * lengths) / np.where(2 * covered > steps, covered, np.nan)


def _seconds(readings: Readings) -> tuple[Floats, Floats]:
    """Return each row's start, in UTC or on the wall clock, and its length."""
    grids = [stretch.grid for stretch in readings.stretches]
    steps = np.repeat([float(grid.step) for grid in grids], [grid.size for grid in grids])
    return to_ticks(pd.DatetimeIndex(readings.table.index)) / SECOND_US, steps
