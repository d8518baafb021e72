"""The outdoor temperature in a table: a weather file, or a column beside a meter's readings."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath
from wattsplit.formats.containers import open_documents
from wattsplit.formats.fields import Field
from wattsplit.formats.options import NoReadingsError, Options, listed
from wattsplit.formats.registry import sheets_in
from wattsplit.formats.tables.cells import is_text, sample
from wattsplit.formats.tables.series import read_table
from wattsplit.formats.tables.sheet import Sheet
from wattsplit.formats.tables.typed import read_frame
from wattsplit.formats.vocabulary import fold
from wattsplit.readings.wallclock import to_index
from wattsplit.weather.types import Weather

WeatherSource = Weather | pd.Series | pd.DataFrame | StrPath

_TEMPERATURE = r"temperat|\btemp\b|\btavg\b|lampotila|気温|celsius|fahrenheit|° ?[cf]\b"
_NOT_THE_AIR = (
    r"indoor|inside|innen|binnen|interi|room|dew|wet bulb|apparent|feel|chill|soil|water|tank"
    r"|flow|device|internal|inverter|battery|cpu|setpoint|target"
)
_OUTDOORS = r"out(door|side)|aussen|buiten|exteri|\bair\b|dry bulb"
_EXTREMES = r"\b(min(imum)?|low|max(imum)?|high)\b"
_FAHRENHEIT, _KELVIN = r"fahrenheit|\b(deg ?)?f\b", r"kelvin|\bk\b"
_IN_A_CELL = r"\s*[°º]\s*[CFcf]?\s*$|\s*[CF]\s*$"
_ON_EARTH = -90, 60  # °C
_MARKERS = 99  # and beyond, such as 99.9 and -9999, stand for a missing reading


def read_weather(source: WeatherSource) -> Weather:
    """Return the weather in a table of `time` and `temperature`, in °C unless it says otherwise.

    Any file that would open as a meter's will do. So will a DataFrame, or a Series.
    """
    if isinstance(source, Weather):
        return source
    if isinstance(source, pd.Series):
        named = re.search(_TEMPERATURE, _words(str(source.name)))
        source = source.to_frame(source.name if named else "temperature")
    table = source if isinstance(source, pd.DataFrame) else Path(source).expanduser()
    if weather := weather_among([table], optional=False):
        return weather
    raise WattsplitError(
        f"{_name(table)} has no column of outdoor temperatures. "
        "Give it the columns time and temperature."
    )


def weather_among(tables: Sequence[Path | pd.DataFrame], optional: bool = True) -> Weather | None:
    """Return the weather in a meter's own files, if they have a column of temperatures."""
    options, found = Options(), {}
    for table in tables:
        for number, sheet in enumerate(_sheets(table, options, optional)):
            if (degrees := _temperature(sheet, options)) is not None:
                found[sheet.name, number] = degrees
    if not found:
        return None
    zone = pd.DatetimeIndex(next(iter(found.values())).index).tz
    alike = [own for own in found.values() if (own.index.tz is None) == (zone is None)]  # type: ignore[attr-defined]
    joined = pd.concat([own.tz_convert(zone) if zone else own for own in alike])
    name = f'"{alike[0].name}" in {next(iter(found))[0]}'
    paths = tuple(table for table in tables if isinstance(table, Path))
    return Weather(joined.groupby(level=0).mean().to_frame("temperature"), name, sources=paths)


def _name(table: Path | pd.DataFrame) -> str:
    return table.name if isinstance(table, Path) else "the data"


def _sheets(table: Path | pd.DataFrame, options: Options, optional: bool) -> Iterator[Sheet]:
    if isinstance(table, pd.DataFrame):
        yield read_frame(table, _name(table))
        return
    for document in open_documents(table):
        try:
            yield from sheets_in(document, options)
        except NoReadingsError:  # such as Green Button, which is no table
            if not optional:
                raise


def _words(label: str) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", label.replace("º", "°")))


def _temperature(sheet: Sheet, options: Options) -> pd.Series | None:
    """Return a sheet's temperatures in °C. A day's lowest and highest stand for its mean."""
    header, columns = list(sheet.header), list(sheet.columns)
    for at, cells in enumerate(columns):  # a unit in the cells moves to the header
        if is_text(cells) and (unit := re.search(rf"\d({_IN_A_CELL})", "".join(sample(cells)[:1]))):
            header[at] += f" {unit[1].strip()}"
            columns[at] = pc.replace_substring_regex(cells, _IN_A_CELL, "")
    labels = [label for label in header if _is_air(label)]
    if not labels:
        return None
    labels = [label for label in labels if re.search(_OUTDOORS, _words(label))] or labels
    means = [label for label in labels if not re.search(_EXTREMES, _words(label))]
    if len(means or labels) != (1 if means else 2):
        raise WattsplitError(
            f"{sheet.name} has no one mean temperature among {listed(labels)}. "
            "Give a weather file with the columns time and temperature."
        )
    fields = read_table(replace(sheet, header=header, columns=columns), options)[0]
    picked = [field for field in fields if field.names[0] in (means or labels) and field.count]
    if not picked:
        return None
    titles = " ".join(" ".join(row) for row in sheet.titles)
    degrees = pd.concat([_celsius(sheet.name, field, titles) for field in picked])
    return degrees.rename(picked[0].names[0])


def _is_air(label: str) -> bool:
    words = _words(label)
    return bool(re.search(_TEMPERATURE, words)) and not re.search(_NOT_THE_AIR, words)


def _celsius(name: str, field: Field, titles: str) -> pd.Series:
    timing, label = field.rows, field.names[0]
    # Where a meter's stamps end their intervals, a day's mean belongs to the day before.
    degrees = pd.Series(field.values, to_index(timing.ticks - field.rows.end_stamps, timing.zone))
    if timing.zone is None and timing.named_zone:
        degrees = degrees.tz_localize(timing.named_zone, ambiguous="NaT", nonexistent="NaT")
    if re.search(_FAHRENHEIT, _words(label)) or re.search(r"(?i)fahrenheit|° ?f\b", titles):
        degrees = (degrees - 32) / 1.8
    elif re.search(_KELVIN, _words(label)):
        degrees -= 273.15
    possible = degrees.between(*_ON_EARTH)
    wrong = ~possible & (degrees.abs() < _MARKERS)
    if wrong.sum() > 0.002 * field.count or possible.sum() < 0.5 * field.count:
        raise WattsplitError(
            f'{name}: "{label}" reaches {degrees.max():g}, which is no outdoor temperature in °C. '
            'Put its unit in the header, as in "temperature (°F)".'
        )
    return degrees[possible]
