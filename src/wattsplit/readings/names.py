"""Matching names that differ only in spelling, and making them safe for ids."""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache

from wattsplit.readings.types import Readings


def name_key(name: str) -> str:
    """Return what `Washing Machine`, `washing-machine` and `washing_machine` have in common."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


@lru_cache(maxsize=1024)
def slug(name: str) -> str:
    """Return a name that is safe in topics, ids and file names, and differs if the name does."""
    safe = re.sub(r"[^a-z0-9_]+", "_", name.lower()).strip("_")[:40]
    if safe == name:
        return safe
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{safe}_{digest}".lstrip("_")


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
