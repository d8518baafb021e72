"""The door: whatever a user hands over, as Readings."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import pandas as pd
import pyarrow as pa

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath
from wattsplit.formats.folders import files_in, readers_of
from wattsplit.formats.joining import join
from wattsplit.formats.meaning.multipliers import multiplied
from wattsplit.formats.meaning.name_hints import name_hints
from wattsplit.formats.options import Options, ReadOptions, UnclearError, check_limit
from wattsplit.formats.overlaps import ChannelSet
from wattsplit.formats.plug_log import read_plug_log
from wattsplit.formats.questions import check_result, explained
from wattsplit.formats.registry import Reader, interpret, read_each
from wattsplit.formats.research import read_research
from wattsplit.formats.tables.typed import read_frame
from wattsplit.inputs import Foreign, OpenFile, made_plain
from wattsplit.readings import MAINS, Readings
from wattsplit.readings.assembly.clock import from_channels
from wattsplit.readings.checks.plausibility import check_meter
from wattsplit.readings.limits import MAX_FILES

Source = Readings | pd.Series | pd.DataFrame | Foreign | StrPath | Sequence[StrPath | OpenFile]
Readers = Callable[[], Iterable[Reader[ChannelSet]]]


def read(source: Source, **options: Unpack[ReadOptions]) -> Readings:
    """Return the readings of one site: all that `wattsplit.read` does, but for addresses."""
    return _lasting_sites(source, {**options}, plugs=False)[0]


def read_site(source: Source, **options: Any) -> list[Readings]:
    """Return training data: as `read`, but a file of appliances alone is not taken for a meter.

    A long log of plugs (`appliance`, `device`, `time`, `watts`) gives Readings for each device.
    """
    return _lasting_sites(source, options, plugs=True)


def _lasting_sites(source: Source, given: dict[str, Any], plugs: bool) -> list[Readings]:
    with made_plain(source) as plain:
        try:
            sites = _sites(plain.source, given, plugs)
        except OSError as error:
            what, cause = error.filename or "the file", error.strerror or error
            raise WattsplitError(f"cannot read {what}: {cause}.") from error
    return [replace(s, sources=plain.lasting(s.sources)) if plain.originals else s for s in sites]


def _sites(source: Source, given: dict[str, Any], plugs: bool) -> list[Readings]:
    def options(answers: dict[str, Any]) -> Options:
        return replace(Options.checked(**given | answers), plugs=plugs)

    in_memory = isinstance(source, Readings | pd.Series | pd.DataFrame)
    if not in_memory and (houses := read_research(_paths(source), options({}))):
        return houses
    single = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    could_be_log = plugs and isinstance(single, pd.DataFrame | str | os.PathLike)
    if could_be_log and (devices := read_plug_log(single, options({}))):  # type: ignore[arg-type]
        return devices
    try:
        return [_read(source, options({}))]
    except UnclearError as error:
        question = error.with_traceback(None)  # which frees the file
    raise explained(question, lambda answers: _read(source, options(answers)))


def _read(source: Source, options: Options) -> Readings:
    if isinstance(source, Readings):
        return _in_zone(source, options.zone)
    readers: Readers
    if isinstance(source, pd.Series | pd.DataFrame):
        name, files = "the data", []
        frame = source.to_frame(MAINS) if isinstance(source, pd.Series) else source
        sheet = read_frame(frame, name)
        readers = partial(list, [lambda own: [interpret(name, sheet, own)]])
    else:
        paths = _paths(source)
        name, files = _name(paths), [file for path in paths for file in files_in(path)]
        check_limit(name, len(files), MAX_FILES, "files", "Give fewer at a time")
        readers = partial(readers_of, files, any(path.is_dir() for path in paths))
    try:
        readings = _assemble(name, readers, options)
    except MemoryError:
        raise WattsplitError(f"{name} does not fit in memory. Export a shorter period.") from None
    pa.default_memory_pool().release_unused()
    findings = (*readings.findings, *name_hints(readings, files))
    bare = any((o.label.lower(), o.unit) == (MAINS, "W") for o in readings.origins)
    assumed = "W" if bare and files and not options.unit else None
    readings = replace(readings, sources=tuple(files), findings=findings, assumed_unit=assumed)
    readings = check_meter(readings, options.max_kw)
    return replace(readings, findings=(*check_result(readings, options), *readings.findings))


def _assemble(name: str, readers: Readers, options: Options) -> Readings:
    channels = join(read_each(readers(), options), options)
    if options.unit and "unit" not in options.used:  # so it was meant to correct the file
        options = replace(options, overrule=True, findings=[], used=set())
        channels = join(read_each(readers(), options), options)
    if options.meter is not None and "meter" not in options.used:
        fix = wording.leave_out("meter")
        raise WattsplitError(f'{name} has no meter "{options.meter}". {fix}.')
    readings = from_channels(multiplied(channels, options.multiplier), name, options.zone)
    findings = (*options.findings, *readings.findings)
    return replace(readings, findings=findings, meter=options.meter or "")


def _in_zone(readings: Readings, zone: tzinfo | None) -> Readings:
    if zone is None:
        return readings
    if getattr(readings.table.index, "tz", None) is not None:
        return replace(readings, table=readings.table.tz_convert(zone))
    local = _read(readings.table, Options(zone=zone, multiplier=1, max_kw=float("inf"), plugs=True))
    findings = tuple(finding for finding in readings.findings if finding.name != "no_zone")
    return replace(readings, table=local.table, stretches=local.stretches, findings=findings)


def _paths(source: object) -> list[Path]:
    given = list(source) if isinstance(source, list | tuple) else [source]
    paths = [Path(path).expanduser() for path in given if isinstance(path, str | os.PathLike)]
    if not paths or len(paths) < len(given):
        raise WattsplitError(
            f"cannot read this {type(source).__name__}. "
            "Give a path, an open file, a list of those, or a table of pandas, Polars or Arrow."
        )
    return list(dict.fromkeys(paths))


def _name(paths: list[Path]) -> str:
    first = paths[0].name or paths[0].resolve().name
    return first if len(paths) == 1 else f"{first} and {len(paths) - 1} more"
