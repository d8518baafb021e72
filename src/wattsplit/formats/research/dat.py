"""REDD's and UK-DALE's house folders: `labels.dat`, and a `channel_N.dat` for each line of it."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import tzinfo
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattsplit.appliances import standard_name
from wattsplit.errors import WattsplitError
from wattsplit.formats.containers import damaged
from wattsplit.formats.options import check_limit
from wattsplit.formats.research.house import House, Load, assemble, unix_times
from wattsplit.readings import MAINS, Readings
from wattsplit.readings.channel import Channel
from wattsplit.readings.limits import MAX_BYTES, MAX_COLUMNS, MAX_LINE_BYTES

_LABELS = "labels.dat"
_DATA_SETS = {"mains": ("REDD", "America/New_York"), "aggregate": ("UK-DALE", "Europe/London")}


def houses(folder: Path) -> list[House]:
    """Return the house that a folder is, if it is one."""
    if not (folder / _LABELS).is_file():
        return []
    name = folder.name or folder.resolve().name
    return [House((*re.findall(r"\d+$", name), name), partial(_read, folder, name))]


def _read(folder: Path, name: str, zone: tzinfo | None) -> Readings:
    labels = _labels(folder / _LABELS)
    main = next((label for label in labels.values() if label in _DATA_SETS), None)
    if main is None:
        raise WattsplitError(
            f'{folder / _LABELS} names no "mains" or "aggregate". Give a REDD or UK-DALE house.'
        )
    data_set, own_zone = _DATA_SETS[main]
    meter = []
    loads: dict[str, list[Load]] = defaultdict(list)
    for path, label in labels.items():
        if label != main:
            loads[standard_name(label)].append(partial(_channel, path))
        elif channel := _channel(path):
            meter.append(replace(channel, part=path.name, phase=True))
        else:
            raise WattsplitError(f"{path}, the mains, is missing or empty. Unpack the data again.")
    zone = zone or ZoneInfo(own_zone)
    name = f"{data_set} {name}"
    readings = assemble(name, meter, loads, zone, silence_is_off=data_set == "UK-DALE")
    return replace(readings, sources=(folder / _LABELS, *filter(Path.is_file, labels)))


def _labels(path: Path) -> dict[Path, str]:
    with damaged(str(path), "a list of channels"), path.open(encoding="utf-8-sig") as file:
        text = file.read(MAX_LINE_BYTES + 1)
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    if len(text) > MAX_LINE_BYTES or len(lines) > MAX_COLUMNS:
        raise WattsplitError(f"{path} is too long for {MAX_COLUMNS:,} channels, the limit.")
    labels = {}
    for line in lines:
        if not (found := re.fullmatch(r"([0-9]{1,9})\s+(.+)", line)):
            raise WattsplitError(
                f'{path} has the line "{line[:60]}". Each must be like "5 refrigerator".'
            )
        labels[path.with_name(f"channel_{int(found[1])}.dat")] = found[2].lower()
    return labels


def _channel(path: Path) -> Channel | None:
    """Read lines of Unix seconds and watts, in any order."""
    if not path.is_file() or not path.stat().st_size:
        return None
    check_limit(str(path), path.stat().st_size / 2**30, MAX_BYTES >> 30, "GB", "Shorten it")
    with damaged(str(path), "lines of Unix seconds and watts"):
        table = pd.read_csv(path, sep=r"\s+", header=None, usecols=[0, 1], dtype=np.float64)
        seconds, watts = table[0].to_numpy(), table[1].to_numpy()
        if np.isnan(watts[-1]):
            raise EOFError
        return Channel(path.name, MAINS, unix_times(seconds), watts)
