"""The door: whatever a user hands over, as Readings."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath
from wattsplit.formats.containers import Document, is_clutter, open_documents, stem_of
from wattsplit.formats.documents import Reader, read_document, read_each, read_sheet
from wattsplit.formats.joining import Table, join
from wattsplit.formats.options import Options
from wattsplit.formats.plugs import read_plug_log
from wattsplit.formats.research import read_research
from wattsplit.formats.typed import read_frame
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings import MAINS, Readings, is_appliance
from wattsplit.readings.channel import Channel
from wattsplit.readings.clock import from_channels
from wattsplit.readings.columns import EXPORT, METER
from wattsplit.readings.limits import MAX_FILES
from wattsplit.readings.looks import check_meter

Source = Readings | pd.Series | pd.DataFrame | StrPath | Sequence[StrPath]


def read(
    source: Source,
    *,
    unit: str | None = None,
    cumulative: bool = False,
    meter: str | None = None,
    column: str | None = None,
    tz: str | tzinfo | None = None,
    date_order: str | None = None,
) -> Readings:
    """Return the readings of one site, as mean watts on a regular clock.

    `source` is a file as it was downloaded, several files, a folder (`mains.*` and a file for each
    load), a Series of watts indexed by time, or a DataFrame. The options say what a file does
    not; without one that is needed, `UnclearError` names it.

    - `unit`: W, kW, MW, Wh, kWh or MWh.
    - `cumulative`: the values are a running total.
    - `meter`, `column`: which of several to read. `"A+B"` adds two.
    - `tz`: the site's time zone, such as `"Europe/Berlin"`.
    - `date_order`: `"dmy"` or `"mdy"`.
    """
    options = Options.checked(unit, cumulative, meter, column, tz, date_order)
    return (_research(source, options) or [_read(source, options)])[0]


def read_site(source: Source, **options: Any) -> list[Readings]:
    """Return training data: as `read`, but a file of appliances alone is not taken for a meter.

    A long log of plugs (`appliance`, `device`, `time`, `watts`) gives Readings for each device.
    """
    checked = replace(Options.checked(**options), plugs=True)
    if houses := _research(source, checked):
        return houses
    single = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    if isinstance(single, pd.DataFrame | str | os.PathLike) and (
        devices := read_plug_log(single, checked)
    ):
        return devices
    return [_read(source, checked)]


def _research(source: Source, options: Options) -> list[Readings]:
    if isinstance(source, Readings | pd.Series | pd.DataFrame):
        return []
    return read_research(_paths(source), options)


def _read(source: Source, options: Options) -> Readings:
    if isinstance(source, Readings):
        return _in_zone(source, options.zone)
    if isinstance(source, pd.Series | pd.DataFrame):
        name, files = "the readings", []
        frame = source.to_frame(MAINS) if isinstance(source, pd.Series) else source
        readers: Any = lambda: [partial(read_sheet, read_frame(frame, name))]  # noqa: E731
    else:
        paths = _paths(source)
        name = _name(paths)
        files = [file for path in paths for file in _files(path)]
        if len(files) > MAX_FILES:
            raise WattsplitError(f"{name} is {len(files):,} files, and the limit is {MAX_FILES:,}.")
        readers = partial(_readers, files, is_site=any(path.is_dir() for path in paths))
    channels = join(read_each(readers(), options), options)
    if options.unit and "unit" not in options.used:  # so it was meant to correct the file
        options = replace(options, overrule=True, findings=[], used=set())
        channels = join(read_each(readers(), options), options)
    if options.meter is not None and "meter" not in options.used:
        raise WattsplitError(f'{name} has no meter "{options.meter}". Leave out --meter.')
    readings = from_channels(channels, name, options.zone)
    del channels
    pa.default_memory_pool().release_unused()
    findings = (*options.findings, *readings.findings, *_hints(readings))
    return check_meter(replace(readings, sources=tuple(files), findings=findings))


def _in_zone(readings: Readings, zone: tzinfo | None) -> Readings:
    if zone is None:
        return readings
    if getattr(readings.table.index, "tz", None) is not None:
        return replace(readings, table=readings.table.tz_convert(zone))
    local = _read(readings.table, Options(zone=zone, plugs=True))
    findings = tuple(finding for finding in readings.findings if finding.name != "no_zone")
    return replace(readings, table=local.table, stretches=local.stretches, findings=findings)


def _paths(source: StrPath | Sequence[StrPath]) -> list[Path]:
    given = source if isinstance(source, list | tuple) else [source]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise WattsplitError(
            f"cannot read this {type(source).__name__}. "
            "Give a path, a list of paths, or a pandas Series or DataFrame indexed by time."
        )
    return list(dict.fromkeys(Path(path).expanduser() for path in given))


def _name(paths: list[Path]) -> str:
    first = paths[0].name or paths[0].resolve().name
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1} more"


def _files(path: Path) -> list[Path]:
    try:
        if not path.is_dir():
            return [path]
        files = sorted(
            file for file in path.iterdir() if file.is_file() and not is_clutter(file.name)
        )
    except OSError as error:
        raise WattsplitError(f"cannot read {path}: {error.strerror}.") from error
    if not files:
        raise WattsplitError(f"{path} has no meter files in it. Give the folder that does.")
    return files


def _is_mains(name: str) -> bool:
    return bool(re.match(r"(?i)mains(?![a-z])", stem_of(name)))


def _readers(files: list[Path], is_site: bool) -> Iterator[Reader]:
    """Yield a reader for each file. Beside `mains.*` in a folder, the others are loads."""
    has_mains = is_site and any(_is_mains(file.name) for file in files)
    for file in files:
        documents = list(open_documents(file))
        packed_site = len(documents) > 1 and any(_is_mains(d.name) for d in documents)
        while documents:
            document = documents.pop(0)
            is_load = (
                not _is_mains(document.name)
                if packed_site
                else has_mains and not _is_mains(file.name)
            )
            if is_load:
                yield partial(
                    _read_load, document, document.stem if packed_site else stem_of(file.name)
                )
            else:
                yield partial(read_document, document)


def _read_load(document: Document, load: str, options: Options) -> list[Table]:
    """Read a file of a site's folder as one appliance, named after the file."""
    if not is_appliance(load):
        raise WattsplitError(
            f'{document.name}: "{load}" cannot name an appliance. Rename the file.'
        )
    own = replace(options, meter=None, column=None, cumulative=False, plugs=True, overrule=False)
    tables = []
    for table in read_document(document, own):
        metered = [c for c in table.channels if c.column in METER]
        loads = [c for c in table.channels if is_appliance(c.column)]
        if metered or len(loads) == 1:
            loads = [_as_load(channel, load) for channel in metered or loads]
        tables.append(Table(table.name, loads))
    return tables


def _as_load(channel: Channel, load: str) -> Channel:
    generates = meaning_of(load).flow == "production" and np.nansum(channel.values) > 0
    sign = -1 if channel.column == EXPORT or generates else channel.sign
    return replace(channel, column=load, sign=sign)


def _hints(readings: Readings) -> Iterator[Any]:
    """Say so when the names in a file suggest that it is less than the whole site."""
    from wattsplit.readings import Finding

    labels = [origin.label for origin in readings.origins if origin.column in METER]
    if not labels or labels == [MAINS]:
        return
    meanings = [meaning_of(label) for label in labels]
    name = readings.name
    if all(m.flow == "appliance" for m in meanings):
        message = f'{name} looks like one appliance ("{labels[0]}"), not the main meter.'
        yield Finding("one_appliance", message)
    elif all(m.flow == "production" for m in meanings):
        message = f'{name} looks like a solar register ("{labels[0]}"), not the main meter.'
        yield Finding("solar_register", message)
    elif len({m.part for m in meanings}) == 1 and all(m.has("phase", "letter") for m in meanings):
        message = f'{name} looks like one phase ("{labels[0]}"). Give the other phases\' files too.'
        yield Finding("one_phase", message)
