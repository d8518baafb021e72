"""NILMTK's HDF5: `/buildingN/elec/meterM` tables, described by NILM Metadata."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from wattsplit import wording
from wattsplit.appliances import standard_name
from wattsplit.errors import WattsplitError
from wattsplit.formats.research import refit
from wattsplit.formats.research.hdf5 import (
    SIGNATURE,
    attribute,
    member,
    open_hdf5,
    read_table,
    text,
)
from wattsplit.formats.research.house import House, Load, assemble
from wattsplit.formats.zones import zone_named
from wattsplit.readings import MAINS, Readings
from wattsplit.readings.channel import Channel
from wattsplit.readings.limits import MAX_COLUMNS

Metadata = dict[Any, Any]
_POWER = (("power", "active"), ("power", "apparent"))  # the first that a meter has
_INPUTS = {
    ("power", "reactive"): "mains_reactive",
    ("voltage", ""): "voltage",
    ("current", ""): "current",
}


def houses(path: Path) -> list[House]:
    """Return the buildings in a file, if it is HDF5."""
    with path.open("rb") as file:
        if file.read(len(SIGNATURE)) != SIGNATURE:
            return []
    with open_hdf5(path) as root:
        keys = [key for key in root if re.fullmatch(r"building[0-9]{1,9}", key)]
    if not keys:
        raise WattsplitError(
            f"{path.name} is HDF5, but has no building1 or the like, so it is not NILMTK's. "
            "Save the readings as Parquet or CSV."
        )
    return [
        House((key.removeprefix("building"), key), partial(_read, path, key))
        for key in sorted(keys, key=lambda key: (len(key), key))
    ]


def _read(path: Path, key: str, zone: tzinfo | None) -> Readings:
    name = f"{path.name} {key}"
    with open_hdf5(path) as root:
        group = member(root, key)
        about, building = attribute(root, "metadata") or {}, attribute(group, "metadata") or {}
        data_set = text(about.get("name")).upper()
        meters = {n: m for n, m in building.get("elec_meters", {}).items() if isinstance(n, int)}
        if max(len(meters), len(building.get("appliances", []))) > MAX_COLUMNS:
            raise WattsplitError(f"{name} has over {MAX_COLUMNS:,} meters, which is the limit.")
        phases = [_channels(group, number) for number in _site_meters(meters, data_set)]
        if not phases or not all(phases):
            raise WattsplitError(
                f"{name} has no power readings that its metadata marks as the site meter's. "
                f"Choose another building with {wording.option('meter')}, or convert it again."
            )
        loads: dict[str, list[Load]] = defaultdict(list)
        names = _appliances(building, meters, data_set)
        for number, appliance in names.items():
            parent = meters[number].get("submeter_of")
            if not isinstance(parent, int) or names.get(parent) != appliance:  # or it counts twice
                loads[appliance].append(partial(_power, group, number))
        zone = zone or zone_named(text(building.get("timezone") or about.get("timezone")))
        meter = [channel for phase in phases for channel in phase]
        step = refit.STEP if data_set == "REFIT" else None
        unplugs = data_set == "UK-DALE"
        readings = assemble(name, meter, loads, zone, silence_is_off=unplugs, step=step)
    return replace(readings, sources=(path,))


def _site_meters(meters: Metadata, data_set: str) -> list[int]:
    """Return the meters that add up to the mains. Another model measures the same again."""
    if data_set == "UK-DALE":
        return [1]  # as in its folders; its 1-second meter covers fewer houses and days
    site = [n for n, meter in meters.items() if meter.get("site_meter")]
    site = [n for n in site if not meters[n].get("disabled")] or site
    models = {n: text(meters[n].get("device_model")) for n in site}
    return [n for n in site if models[n] == models[min(site)]]


def _appliances(building: Metadata, meters: Metadata, data_set: str) -> dict[int, str]:
    """Name each sub-meter, just as the data set's own files would be named here."""
    submeters = [n for n, meter in meters.items() if not meter.get("site_meter")]
    if data_set == "REFIT" and (known := refit.appliances_of(text(building.get("original_name")))):
        # NILMTK's list predates the cleaned releases, and is wrong for them in several houses.
        return {n: name for n, name in enumerate(known, 2) if name and n in submeters}
    field = "original_name" if data_set in ("REDD", "UK-DALE") else "type"
    kinds: dict[int, list[str]] = defaultdict(list)
    for appliance in building.get("appliances", []):
        name = standard_name(text(appliance.get(field)) or text(appliance.get("type")))
        for number in appliance.get("meters", [])[:16]:
            if isinstance(number, int):
                kinds[number].append(name)
    return {n: "_and_".join(dict.fromkeys(kinds[n])) or f"meter_{n}" for n in submeters}


def _power(building: Any, number: int) -> Channel | None:
    return next(iter(_channels(building, number)), None)


def _channels(building: Any, number: int) -> list[Channel]:
    """Return a meter's power, then whatever else a main meter may offer; nothing without power."""
    label = f"meter{number}"
    if (table := member(building, "elec", label, "table")) is None:
        return []
    time, columns = read_table(table)
    power = next((key for key in _POWER if key in columns), None)
    if power is None:
        return []
    return [
        Channel(label, column, time, columns[key], part=label, phase=column != "voltage")
        for key, column in ({power: MAINS} | _INPUTS).items()
        if key in columns and (key == power or not pd.isna(columns[key]).all())
    ]
