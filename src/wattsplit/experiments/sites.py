"""Finding a named site in the user's folder of data."""

import os
from pathlib import Path

_ENDINGS = (".parquet", ".csv")
_FOLDERS = {"redd": ("", "low_freq", "redd"), "ukdale": ("", "ukdale")}  # that hold the houses


def find_site(data: Path, name: str) -> Path | None:
    """Return the file of a site such as `redd_1`, or its folder as REDD or UK-DALE publishes it."""
    files = (folder / f"{name}{end}" for folder in (data, data / "sites") for end in _ENDINGS)
    if found := next(filter(os.path.isfile, files), None):
        return found
    data_set, _, number = name.rpartition("_")
    houses = (data / folder / f"house_{number}" for folder in _FOLDERS.get(data_set, ()))
    return next((h for h in filter(os.path.isdir, houses) if _data_set(h) == data_set), None)


def _data_set(house: Path) -> str:
    """Both call their folders `house_1`, but only UK-DALE calls its mains the aggregate."""
    labels = house / "labels.dat"
    return "ukdale" if labels.is_file() and b"aggregate" in labels.read_bytes() else "redd"
