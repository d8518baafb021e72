"""Matching appliance names that differ only in spelling."""

import re
from collections.abc import Iterable
from dataclasses import replace

from wattsplit.readings.types import Readings


def name_key(name: str) -> str:
    """Return what `Washing Machine`, `washing-machine` and `washing_machine` have in common."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def spelt_as(readings: Readings, names: Iterable[str]) -> Readings:
    """Return the readings with each sub-meter that is one of `names` under that spelling."""
    own = {name_key(name): name for name in readings.appliances}
    spelling: dict[str, str] = {}
    for name in names:
        if name not in readings.table and (column := own.pop(name_key(name), None)):
            spelling |= {column: name, f"{column}_reactive": f"{name}_reactive"}
    return (
        replace(readings, table=readings.table.rename(columns=spelling)) if spelling else readings
    )
