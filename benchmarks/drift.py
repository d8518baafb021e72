"""How often the drift finding speaks up on real sites, and how often it sees a simulated fault.

Usage: python benchmarks/drift.py. WATTSPLIT_DATA names the data folder. No fault is recorded at
these sites, so every alarm on their own readings counts as false.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd

import wattsplit
from wattsplit.appliances import kind_of
from wattsplit.insight.findings.drift import LEAST_DAYS, can_drift, drift_in, quiet_watts
from wattsplit.insight.findings.study import Study
from wattsplit.readings.runs import runs
from wattsplit.simulate.homes import simulate_home
from wattsplit.splitting.part import Part

SITES = Path(os.environ["WATTSPLIT_DATA"]) / "sites"
SUBMETERED = {
    "used to set the rule": ("opsd_home_1", "opsd_home_2", "opsd_home_3", "opsd_industrial_3"),
    "held out": ("opsd_home_4", "opsd_home_5", "ampds_hourly", "smartstar_a", "uci_home"),
}
WHOLE_HOMES = ("refit_2", "refit_20", "ukdale_2", "ideal_65")
WITH_FRIDGE = ("refit_2_8s", "smartstar_a")
FILE_DAYS = (30, 90, 365)
FAULTS = {
    "alarms": lambda days: np.ones(days),
    "+50% for 2 weeks": lambda days: np.where(np.arange(days) < days - 14, 1, 1.5),
    "+100% for 2 weeks": lambda days: np.where(np.arange(days) < days - 14, 1, 2),
    "creeping to +100%": lambda days: np.linspace(1, 2, days),
}


def site(name):
    return wattsplit.read(SITES / f"{name}.parquet")


def daily_watts(readings):
    """Yield each load's kind, name and daily watts: the sub-meters, then the quietest hours."""
    for load in (name for name in readings.appliances if can_drift(Part(name, "measured"))):
        days = readings.table[load].resample("D")
        watts = days.mean().where(days.count() * readings.step >= 0.8 * 86400).to_numpy()
        if np.nanmedian(watts) > 0:  # not generation, or a load that is mostly off
            yield (
                "fridge or freezer" if kind_of(load).group == "refrigeration" else "other load",
                load,
                watts,
            )
    yield (
        "quietest hours",
        "mains",
        quiet_watts(Study.of(wattsplit.split(readings, mains_only=True), None)),
    )


def on_meters():
    """Check each metered load, in a file that ends on every seventh day."""
    for group, names in SUBMETERED.items():
        for name in names:
            for kind, load, watts in daily_watts(site(name)):
                for window in windows(watts):
                    found = {
                        label: bool(drift_in(window * fault(len(window))))
                        for label, fault in FAULTS.items()
                    }
                    yield {"sites": group, "kind": kind, "load": f"{name} {load}", **found}


def windows(watts):
    for length in FILE_DAYS:
        for end in range(length, len(watts) + 1, 7):
            if np.count_nonzero(watts[end - LEAST_DAYS : end] > 0) > LEAST_DAYS // 2:
                yield watts[end - length : end]


def drifted(mains):
    names = {
        insight.name for insight in wattsplit.find_insights(wattsplit.split(mains, mains_only=True))
    }
    return {name: name in names for name in ("drift", "base_drift")}


def on_estimates():
    """Split 60 days of each home's mains, ending on every 14th day, with the built-in model."""
    for name in WHOLE_HOMES:
        readings = site(name)
        mains = readings.table["mains"]
        span = pd.Timedelta(days=60)
        for end in pd.date_range(mains.index[0] + span, mains.index[-1], freq="14D"):
            window = mains[end - span : end]
            if window.count() * readings.step >= LEAST_DAYS * 86400:
                yield {"home": name, **drifted(window)}


def with_longer_runs(table, longer):
    """Return the mains, with each of the fridge's runs longer in the last third of the time."""
    fridge = table["fridge"].fillna(0).to_numpy()
    more = np.zeros(len(fridge))
    for first, last in runs(fridge > 50):
        more[last : last + round((last - first) * longer)] = np.median(fridge[first:last])
    late = np.arange(len(fridge)) > len(fridge) * 2 // 3
    more = np.where(late & (fridge <= 50), more, 0)
    return table["mains"] + more, more.sum() / fridge[late].sum()


if __name__ == "__main__":
    checks = pd.DataFrame(on_meters()).groupby(["sites", "kind"], sort=False)
    counts = pd.DataFrame({"loads": checks["load"].nunique(), "files": checks.size()})
    print("Metered loads: per cent of files with a drift finding")
    print(counts.join(100 * checks[list(FAULTS)].mean()).round(1).to_string())
    homes = pd.DataFrame(on_estimates()).groupby("home", sort=False)
    print("\nThe built-in model's estimates: files with a drift finding")
    print(homes.sum().assign(files=homes.size()).to_string())
    print("\nThe built-in model's estimates, with the fridge's runs made longer")
    tables = {name: site(name).table for name in WITH_FRIDGE}
    tables |= {f"simulated {seed}": simulate_home(42, seed=seed) for seed in range(4)}
    rows = []
    for name, table in tables.items():
        for longer in (0, 1):
            mains, rise = with_longer_runs(table, longer)
            rows.append({"home": name, "fridge's energy": f"{rise:+.0%}", **drifted(mains)})
    print(pd.DataFrame(rows).to_string(index=False))
