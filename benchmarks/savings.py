"""How far `compare` is from a known saving, and from OpenDSM's daily model.

Usage: python benchmarks/savings.py [PEER]. WATTSPLIT_DATA names the data folder. PEER is the Python
of an environment that has opendsm, which needs an older pandas. With it, only that is compared.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import wattsplit

DATA = Path(os.environ["WATTSPLIT_DATA"])
# Every second home, from the second. The method was chosen on the others.
GROUPS = {
    "Ausgrid": [("homes", "ausgrid", 10)],
    "ResStock": [("simulated", f"resstock_{state}", 4) for state in ("ca", "tx", "vt")],
}
WEEK, CUT = 168, 0.15


def homes():
    """Yield each home's hourly `mains`, `use` and `temperature`, without daylight saving."""
    for group, sets in GROUPS.items():
        for folder, name, count in sets:
            outside = hourly(DATA / "weather" / f"{name}.parquet")["temperature"]
            for path in sorted((DATA / folder).glob(f"{name}_*.parquet"))[1::2][:count]:
                home = hourly(path)
                home["use"] = home["mains"] - home.get("solar", 0)
                home["temperature"] = outside.interpolate(limit_area="inside")
                yield group, home[["mains", "use", "temperature"]].reset_index(drop=True)


def hourly(path):
    return pd.read_parquet(path).set_index("time").resample("h").mean()


def warmth(home):
    return home["temperature"].groupby(home.index // WEEK).mean()[: len(home) // WEEK].to_numpy()


def hotter_weeks(home, rng):
    """The first year as it was; then 52 of its weeks, each the hottest of three drawn at random."""
    drawn = rng.integers(52, size=(52, 3))
    return [*range(52), *drawn[np.arange(52), warmth(home)[drawn].argmax(axis=1)]]


def paired_weeks(home, rng):
    """Two years with no week in common: of each pair, the hotter goes to the second.

    A pair is the same week of two real years or, where there is one year, two weeks on end.
    """
    means = warmth(home)
    two_years = len(means) >= 104
    pairs = np.arange(104).reshape(2, 52).T if two_years else np.arange(52).reshape(26, 2)
    pairs = np.take_along_axis(pairs, means[pairs].argsort(axis=1), axis=1)
    return pairs.repeat(1 if two_years else 2, axis=0).T.ravel()


def made_of(home, weeks):
    """Return the weeks on end, and the date on which the second year starts."""
    table = home.iloc[(np.array(weeks)[:, None] * WEEK + np.arange(WEEK)).ravel()]
    time = pd.date_range("2021-01-01", periods=len(table), freq="h", tz="UTC", name="time")
    return table.set_axis(time), time[52 * WEEK]


def errors(table, change, cut):
    later = table["use"] * (table.index >= change)
    split, use = wattsplit.split(table["mains"] - cut * later, mains_only=True), later.sum() / 1000
    adjusted = wattsplit.compare(split, change, weather=table["temperature"])
    return {
        "error": abs(adjusted.saved_kwh / use - cut),
        "without weather": abs(wattsplit.compare(split, change).saved_kwh / use - cut),
        "half range": (adjusted.saved_high - adjusted.saved_low) / 2 / use,
        "held": adjusted.saved_low <= cut * use <= adjusted.saved_high,
    }


def known_savings():
    for seed, (group, home) in enumerate(homes()):
        for design in (hotter_weeks, paired_weeks):
            table, change = made_of(home, design(home, np.random.default_rng(seed)))
            for cut in (0, CUT):
                case = {"years": design.__name__, "homes": group, "cut": cut}
                yield case | errors(table, change, cut)


def against_peer(python):
    """Compare on Ausgrid's two real years, and on ResStock's paired weeks."""
    rows, days = [], []
    for number, (group, home) in enumerate(homes()):
        weeks = range(104) if len(home) >= 104 * WEEK else paired_weeks(home, None)
        table, change = made_of(home, weeks)
        ours = wattsplit.compare(table["mains"], change, weather=table["temperature"])
        use, clear = table["use"][change:].sum() / 1000, ours.saved_low * ours.saved_high > 0
        rows.append({"homes": group, "ours": ours.saved_kwh, "use": use, "clear": clear})
        daily = table.resample("D").mean().eval("observed = mains * 24 / 1000")
        days.append(daily.assign(home=number, after=daily.index >= change))
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(days).to_csv(path := Path(folder) / "days.csv")
        command = [python, Path(__file__).with_name("savings_peer.py"), path]
        said = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    table = pd.DataFrame(rows).assign(peer=[float(line) for line in said.split()])
    table["apart"] = (table["ours"] - table["peer"]).abs() / table["use"]
    table["saved"] = table["ours"].abs() / table["use"]
    return table.assign(within=table["apart"] <= 0.02)


if __name__ == "__main__":
    if sys.argv[1:]:
        summary = {"apart": ["median", "max"], "within": "mean", "saved": "median", "clear": "mean"}
        print("Against OpenDSM, in per cent of use, or of the homes")
        print((against_peer(sys.argv[1]).groupby("homes").agg(summary) * 100).round(1))
    else:
        cases = pd.DataFrame(known_savings())
        summary = dict.fromkeys(["error", "without weather", "half range"], "median")
        print("Medians in per cent of use, and the per cent of ranges that held the truth")
        for by in (["years", "homes", "cut"], ["years"]):
            print((cases.groupby(by).agg(summary | {"held": "mean"}) * 100).round(1))
