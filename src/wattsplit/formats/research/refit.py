"""REFIT's houses, in both cleaned releases: `House_N.csv` and `CLEAN_HouseN.csv`.

What each column measured is from the README of "REFIT: Electrical Load Measurements (Cleaned)", by
Murray, Stankovic and Stankovic, University of Strathclyde, CC BY 4.0, put in our vocabulary.
"""

import gzip
import re
import zlib
from collections import defaultdict
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import pyarrow as pa
from pyarrow import csv

from wattsplit.formats.containers import damaged, open_documents
from wattsplit.formats.research.house import House, Load, assemble, unix_times
from wattsplit.formats.tables.sheet import check_size
from wattsplit.readings import MAINS, Finding, Readings
from wattsplit.readings.channel import Channel

STEP = 8  # seconds, nominally
_SHORT = {"wash": "washing_machine", "dish": "dishwasher", "tv": "television", "pc": "computer"}
_COLUMNS = {  # Appliance1 to Appliance9; there is no house 14
    1: "fridge freezer freezer dryer wash dish pc tv space_heater",
    2: "fridge wash dish tv microwave toaster audio_system kettle extractor_fan",
    3: "toaster fridge freezer dryer dish wash tv microwave kettle",
    4: "fridge freezer fridge wash wash pc tv microwave kettle",
    5: "fridge dryer wash dish pc tv microwave kettle toaster",
    6: "freezer wash dish pc tv microwave kettle toaster pc",
    7: "fridge freezer freezer dryer wash dish tv toaster kettle",
    8: "fridge freezer dryer wash toaster pc tv microwave kettle",
    9: "fridge washer_dryer wash dish tv microwave kettle audio_system space_heater",
    10: "fridge_then_blender freezer_then_toaster freezer fridge wash dish tv microwave food_mixer",
    11: "fridge fridge wash dish pc microwave kettle router audio_system",
    12: "fridge tv microwave kettle toaster tv - - -",
    13: "tv unknown wash dish dryer tv pc microwave kettle",
    15: "fridge dryer wash dish pc tv microwave kettle toaster",
    16: "fridge fridge space_heater space_heater wash dish pc tv dehumidifier",
    17: "freezer fridge dryer wash pc tv microwave kettle bedroom_plugs",
    18: "fridge freezer fridge washer_dryer wash dish pc tv microwave",
    19: "fridge wash tv microwave kettle toaster breadmaker lamp audio_system",
    20: "fridge freezer dryer wash dish pc tv microwave kettle",
    21: "fridge dryer wash dish food_mixer tv kettle_and_toaster vivarium pond_pump",
}
_SOLAR = (3, 11, 21)
_LABELS = tuple(f"Appliance{number}" for number in range(1, 10))
_HEADER = ("Time", "Unix", "Aggregate", *_LABELS)


def appliances_of(name: str) -> list[str | None] | None:
    """Return the nine appliances of the house that a name gives; None for a plug not in use."""
    if (words := _COLUMNS.get(_number(name))) is None:
        return None
    return [None if word == "-" else _SHORT.get(word, word) for word in words.split()]


def houses(path: Path) -> list[House]:
    """Return the house that a file is, if it has REFIT's header."""
    if not path.is_file() or not (separator := _separator(path)):
        return []
    number = [str(_number(path.name))] if _number(path.name) else []
    return [House((*number, path.stem, path.name), partial(_read, path, separator))]


def _number(name: str) -> int:
    found = re.search(r"(?i)house[ _-]?([0-9]{1,2})(?![0-9])", name)
    return int(found[1]) if found else 0


def _separator(path: Path) -> str | None:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            line = file.readline(512).decode("utf-8-sig", "replace")
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return None
    cells = tuple(re.findall(r"\w+", line.title()))
    if cells not in (_HEADER, (*_HEADER, "Issues")):
        return None
    return next((separator for separator in ",;\t" if separator in line), None)


def _read(path: Path, separator: str, zone: tzinfo | None) -> Readings:
    """`Issues` is never read: it says where the sub-meters exceed the mains, so it leaks them."""
    data = next(open_documents(path)).data
    check_size(path.name, data.count(b"\n"), len(_HEADER))
    wanted = {f"f{number}": pa.float64() for number in range(1, len(_HEADER))}
    with damaged(path.name, "a REFIT house"):
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(skip_rows=1, autogenerate_column_names=True),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=wanted, include_columns=list(wanted)),
        )
    seconds, mains, *watts = (column.to_numpy() for column in table.columns)
    del data, table
    time, known = unix_times(seconds), appliances_of(path.name)
    loads: dict[str, list[Load]] = defaultdict(list)
    for label, appliance, values in zip(_LABELS, known or _LABELS, watts, strict=True):
        if appliance:
            loads[appliance].append(partial(Channel, label, appliance, time, values))
    meter = [Channel("Aggregate", MAINS, time, mains)]
    readings = assemble(path.name, meter, loads, zone or ZoneInfo("Europe/London"), step=STEP)
    findings = list(readings.findings)
    if not known:
        message = (
            f"{path.name} does not say which REFIT house it is, so its appliances keep their "
            "numbers. Name it like House_2.csv."
        )
        findings.append(Finding("unknown_house", message))
    if _number(path.name) in _SOLAR:
        message = f"{path.name}: solar panels distort this house's mains, and are not metered."
        findings.append(Finding("unmetered_solar", message))
    return replace(readings, sources=(path,), findings=tuple(findings))
