"""How often a real site's readings, written in a misleading way, give a wrong total in silence.

    WATTSPLIT_DATA=... python benchmarks/misreading.py [--seed N] [--files N] [--only TEXT]

Each file is a random period of a real site. The layouts and the faults are simulated.
A wrong total is *stated* if the result has a note that it is in doubt, and the option that the note
names makes it right. No other note counts. The same note on a right total is counted as *doubted*.
"""

import argparse
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import wattsplit

DATA = Path(os.environ["WATTSPLIT_DATA"])
BUSINESSES = ("honda_campus", "nrel_rsf_office", "opsd_industrial_3", "ucsd_hopkins", "combed_*")
SITES = {  # each kind's files, and their column
    "home": (["homes/rbsa_*", "homes/precon_*", "sites/swisshp_*", "sites/uci_home"], "mains"),
    "solar": (["homes/ausgrid_*", "sites/citylearn_*", "sites/opsd_home_4"], "mains"),
    "empty home": (["homes/rbsa_*"], "fridge"),
    "inverter": (["homes/ausgrid_*", "sites/opsd_home_[14]"], "solar"),
    "business": ([f"sites/{name}" for name in BUSINESSES], "mains"),
}
PERIODS = {"a day": (1, "h"), "a week": (7, "h"), "14 days": (14, "D"), "90 days": (90, "D")}
OUTCOMES = ("right", "doubted", "asked", "stated", "silent")
Random = np.random.Generator
Written = tuple[str, pd.Series]  # a header, and the values under it


@cache
def hourly_kwh(path: Path, column: str) -> pd.Series:
    table = pd.read_parquet(path).set_index("time").tz_localize(None).reindex(columns=[column])
    kwh = table[column].astype(float).resample("h").mean() / 1000
    return -kwh if column == "solar" else kwh + 0.01 * (column == "fridge")


def period_of(kind: str, days: int, step: str, rng: Random) -> pd.Series:
    """Return the kWh in each row of a period that has no gaps."""
    patterns, column = SITES[kind]
    paths = sorted(path for pattern in patterns for path in DATA.glob(f"{pattern}.parquet"))
    while True:
        kwh = hourly_kwh(paths[rng.integers(len(paths))], column)
        first = kwh.index[rng.integers(len(kwh))].normalize()
        kwh = kwh[first:][: 24 * days].interpolate(limit=3)
        if len(kwh) == 24 * days and kwh.notna().all() and kwh.nunique() > 5:
            return kwh.resample(step).sum().round(3)


def dial(kwh: pd.Series, start: float) -> pd.Series:
    return start + kwh.cumsum()


def prepaid(kwh: pd.Series, rng: Random) -> pd.Series:
    top_up = kwh.sum() / rng.uniform(1.5, 4)
    return 1.1 * top_up - (kwh.cumsum() + rng.uniform(0, top_up / 2)) % top_up


def spoilt(kwh: pd.Series, rows: int, rng: Random, change: Callable) -> pd.Series:
    first = rng.integers(len(kwh) - rows + 1)
    return kwh.mask(np.isin(np.arange(len(kwh)), range(first, first + rows)), change(kwh))


def hours(kwh: pd.Series) -> float:
    return (kwh.index[1] - kwh.index[0]) / pd.Timedelta("1h")


def watts(kwh: pd.Series) -> pd.Series:
    return (kwh * 1000 / hours(kwh)).round()


def mean_of(kwh: pd.Series, rng: Random) -> pd.Series:
    return watts(kwh) + rng.uniform(-0.5, 0.5, len(kwh))


# Each way to write the kWh `k`: the kinds of site that it is tried on, and its column.
CLEAN: dict[str, tuple[list[str], Callable[[pd.Series, Random], Written]]] = {
    "energy": (["home", "solar", "empty home", "business"], lambda k, _: ("Energy (kWh)", k)),
    "whole Wh": (["home", "solar", "empty home"], lambda k, _: ("Energy (Wh)", k * 1000)),
    "whole kWh": (["business"], lambda k, _: ("Energy (kWh)", k.round())),
    "mains": (["home", "solar", "empty home", "business"], lambda k, _: ("mains", watts(k))),
    "mains, unrounded": (["home", "solar", "empty home"], lambda k, r: ("mains", mean_of(k, r))),
    "register": (["home", "solar"], lambda k, r: ("Energy (kWh)", dial(k, r.uniform(3e3, 9e4)))),
}
MISLEADING: dict[str, tuple[list[str], Callable[[pd.Series, Random], Written]]] = {
    "register near zero": (["solar"], lambda k, r: ("Energy (kWh)", dial(k, r.uniform(-20, 60)))),
    "monthly counter": (
        ["solar"],
        lambda k, _: ("Energy (kWh)", k.groupby(k.index.month).cumsum()),
    ),
    "prepaid balance": (["home"], lambda k, r: ("Energy (kWh)", prepaid(k, r))),
    "register as mains": (["solar"], lambda k, r: ("mains", dial(k, r.uniform(3e3, 9e4)))),
    "kW as mains": (["home", "business"], lambda k, _: ("mains", k / hours(k))),
    "kWh as Wh": (["home", "solar"], lambda k, _: ("Energy (Wh)", k)),
    "Wh as kWh": (["home", "solar", "empty home"], lambda k, _: ("Energy (kWh)", k * 1000)),
    "a few rows in Wh": (
        ["home"],
        lambda k, r: ("Energy (kWh)", spoilt(k, r.integers(1, 6), r, lambda k: k * 1000)),
    ),
    "a few rows in kWh": (
        ["home"],
        lambda k, r: ("Energy (Wh)", spoilt(k * 1000, r.integers(2, 6), r, lambda k: k / 1000)),
    ),
    "a third at ten times": (
        ["home"],
        lambda k, r: ("Energy (kWh)", spoilt(k, len(k) // 3, r, lambda k: k * 10)),
    ),
    "junk under 50 kW": (
        ["home"],
        lambda k, r: ("Power (W)", spoilt(watts(k), 3, r, lambda k: r.integers(2e4, 5e4, len(k)))),
    ),
    "a run of 88888": (
        ["home", "solar"],
        lambda k, r: ("Power (W)", spoilt(watts(k), len(k) // 3, r, lambda _: 88888)),
    ),
    "yield as power": (["inverter"], lambda k, _: ("Power (W)", watts(k))),
    "yield by day only": (["inverter"], lambda k, _: ("Power (W)", watts(k)[k > 0.02])),
}


def outcome(path: Path, kwh: pd.Series) -> str:
    """Return which of `OUTCOMES` a file has."""
    try:
        readings = wattsplit.read(path)
    except wattsplit.WattsplitError:
        return "asked"
    doubts = [note.evidence for note in readings.findings if note.name == "doubtful_reading"]
    if is_right(readings, kwh):
        return "doubted" if doubts else "right"
    for doubt in doubts:
        if not doubt:  # a change of unit midway, which no option mends
            return "stated"
        with suppress(wattsplit.WattsplitError):
            if is_right(wattsplit.read(path, **{doubt["option"]: doubt["choice"]}), kwh):
                return "stated"
    return "silent"


def is_right(readings: wattsplit.Readings, kwh: pd.Series) -> bool:
    """A right total may lack the rows said to be gaps, up to half."""
    lost = readings.table["mains"].isna().reindex(kwh.index, fill_value=True)
    if readings.origins[0].kind == "counter":  # a row's move ends at the next stamp
        lost = lost.shift(1, fill_value=True)
    size = kwh.abs()
    slack = size[lost].sum() * (lost.mean() <= 0.5) + size.max() + 0.02 * size.sum()
    errors = (
        readings.import_kwh - kwh.clip(lower=0).sum(),
        readings.export_kwh + kwh.clip(upper=0).sum(),
    )
    return np.abs(errors).max() <= slack


def trial(path: Path, ways: dict, seed: int, files: int, only: str) -> None:
    print(f"{' / '.join(OUTCOMES):42}", *(f"{name:>16}" for name in PERIODS))
    totals: Counter[str] = Counter()
    for name, (kinds, write) in ways.items():
        for kind in kinds if only in name else []:
            cells = []
            for days, step in PERIODS.values():
                rng, counts = np.random.default_rng([seed, days]), Counter[str]()
                for _ in range(0 if kind == "inverter" and step == "D" else files):
                    header, values = write(kwh := period_of(kind, days, step, rng), rng)
                    values.rename(header).round(3).to_csv(path)
                    counts[outcome(path, -kwh if kind == "inverter" else kwh)] += 1
                cells.append(" " + "".join(f"{counts[name]:3}" for name in OUTCOMES))
                totals += counts
            print(f"{f'{name}, {kind}':42}", *cells)
    print(", ".join(f"{totals[name]} {name}" for name in OUTCOMES), end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--files", type=int, default=20, help="for each kind and period")
    parser.add_argument("--only", default="", help="the ways whose names have this in them")
    with tempfile.TemporaryDirectory() as folder:
        for ways in (CLEAN, MISLEADING):
            trial(Path(folder, "usage.csv"), ways, **vars(parser.parse_args()))
