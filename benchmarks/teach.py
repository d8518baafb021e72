"""How right a lesson from five marks is, and whether its range holds.

Usage: python benchmarks/teach.py [--labels exact|rough|plug] [--choices N] [--only TEXT] [--design]
WATTSPLIT_DATA names the data folder. The sub-meter draws the marks and gives the truth; lessons and
splits see only the mains. Scores are for the readings that were marked and, where the site has
them, for as many days after those.

The method was designed on `NAMED` and `DESIGN`. `TEST` was fixed beforehand, and chose nothing.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import wattsplit
from wattsplit.readings.runs import level_of, run_slices

sys.path.append(str(Path(__file__).parent.parent / "recipes"))
from common import show
from fine.sites import emporia, site

MARKS = 5
OFF = pd.Timedelta(minutes=3)  # the most that each end of a rough mark is
CYCLES, APART = 3, pd.Timedelta(minutes=45)  # it covers this many runs, if they follow so soon


class Load(NamedTuple):
    site: str
    appliance: str
    lull_minutes: int = 0  # that do not end a run
    start: str | None = None
    days: int | None = None  # by default all


NAMED = Load("emporia_1MIN", "water_heater"), Load("smartstar_a", "furnace")
DESIGN = (
    Load("ukdale_1", "fridge"),
    Load("ukdale_1", "kettle"),
    Load("ukdale_1", "toaster"),
    Load("smartstar_a", "dryer", 15),
    Load("smartstar_a", "dishwasher", 20),
    Load("smartstar_a", "fridge"),
    Load("smartstar_a", "microwave", 1),
    Load("smartstar_a", "washing_machine", 15),
    Load("redd_2", "fridge"),
    Load("redd_2", "microwave", 1),
    Load("redd_3", "washer_dryer", 15),
    Load("redd_4", "furnace"),
    Load("redd_6", "air_conditioner"),
    Load("refit_2", "kettle", 0, "2015-02-01", 21),
    Load("refit_2", "dishwasher", 20, "2015-02-01", 21),
    Load("refit_2", "washing_machine", 15, "2015-02-01", 21),
    Load("ideal_65", "shower", 2, days=30),
    Load("ideal_65", "dishwasher", 20, days=30),
    Load("ampds_minutely", "heat_pump"),
    Load("emporia_15MIN", "water_heater"),
    Load("swisshp_6912085", "heat_pump", days=60),
)
TEST = (
    Load("ukdale_1", "microwave", 1),
    Load("redd_3", "furnace"),
    Load("redd_5", "space_heater"),
    Load("smartstar_a", "duct_heater"),
    Load("refit_20", "dishwasher", 20, "2015-02-01", 28),
    Load("refit_20", "washing_machine", 15, "2015-02-01", 28),
    Load("rhced_sample", "heat_pump", days=28),
    Load("swisshp_7621088", "heat_pump", days=56),
)


def periods(load):
    """Return the readings to mark and any later ones, each with the sub-meter's watts."""
    name, _, step = load.site.partition("_")
    table = (
        wattsplit.read(emporia(step)).table if name == "emporia" else site(load.site, load.start)
    )
    pieces = [table]
    if load.days:
        number = (table.index - table.index[0]).days // load.days
        pieces = [table[number == own] for own in (0, 1) if (number == own).any()]
    meters = [wattsplit.read(piece["mains"]) for piece in pieces]
    truths = (table[load.appliance].reindex(meter.table.index) for meter in meters)
    return [(m, w.where(m.table["mains"].notna())) for m, w in zip(meters, truths, strict=True)]


def true_runs(load, meter, truth):
    watts = truth.fillna(0).to_numpy()
    watts = watts - np.quantile(watts[watts > 0] if (watts > 0).mean() > 0.7 else watts, 0.05)
    level, step = level_of(watts[watts > 10]), pd.Timedelta(seconds=meter.step)
    least = max(10, (0.01 if load.lull_minutes > 5 else 0.3) * level)
    runs = run_slices(watts > least, load.lull_minutes * 60 // meter.step)
    runs = [rows for rows in runs if watts[rows].max() > level / 2]
    return [(truth.index[rows.start], truth.index[rows.stop - 1] + step) for rows in runs]


def marks(load, meter, truth, seed, rough):
    """Return runs that are drawn at random, to the minute."""
    rng, runs, chosen = np.random.default_rng(seed), true_runs(load, meter, truth), []
    for first in rng.permutation(len(runs)):
        start, end = runs[first]
        if rough:
            for later in runs[first + 1 : first + CYCLES]:
                end = later[1] if later[0] - end < APART else end
            inward = min(1, (end - start) / 3 / OFF)
            start, end = start + OFF * rng.uniform(-1, inward), end + OFF * rng.uniform(-inward, 1)
        start = start.round("min")
        end = max(end.round("min"), start + pd.Timedelta(minutes=1))
        read = meter.table["mains"][start:end].notna().sum() * meter.step
        if read > 0.8 * (end - start).total_seconds() and all(
            end < other[1] or start > other[2] for other in chosen
        ):
            chosen.append((load.appliance, start, end))
        if len(chosen) == MARKS:
            break
    return pd.DataFrame(chosen, columns=["appliance", "start", "end"])


def scores(model, meter, truth):
    """Return the error in kWh, the accuracy by 5 minutes, and how the ranges hold."""
    result, name = wattsplit.split(meter, model), truth.name
    said = result.table[name] if name in result.table else 0 * truth
    both = pd.DataFrame({"said": said.fillna(0), "true": truth}).dropna()
    sums = both.groupby(both.index.floor("5min", ambiguous="NaT")).sum()
    error = (sums["said"] - sums["true"]).abs().sum() / sums["true"].sum()
    figures = {"error": sums["said"].sum() / sums["true"].sum() - 1, "accuracy": 1 - error / 2}
    if name not in result.table:
        return figures

    def bounds(watts):
        end = watts.index[-1] + pd.Timedelta(seconds=meter.step)
        low, high = result.kwh_range(name, watts.index[0], end)
        return low, watts.sum() * meter.step / 3.6e6, high

    days = [bounds(own) for _, own in truth.groupby(truth.index.date) if own.notna().any()]
    low, true, high = bounds(truth)
    held = {"held": low <= true <= high, "days": np.mean([a <= b <= c for a, b, c in days])}
    return figures | held | {"width": (high - low) / true, "kwh": true}


def lessons(load, model, kind, choices):
    (meter, truth), *later = periods(load)
    before = scores(model, meter, truth)
    for seed in range(choices):
        plug = kind == "plug"
        labels = (
            truth[: len(truth) // 2] if plug else marks(load, meter, truth, seed, kind == "rough")
        )
        began = time.process_time()
        try:
            taught = wattsplit.teach(meter, labels, model, seed=seed)
        except wattsplit.WattsplitError as error:  # it scores as the model that was not taught
            print(load, seed, error, file=sys.stderr)
            taught = model
        row = {"load": f"`{load.site}` {load.appliance}", "cpu": time.process_time() - began}
        row |= {"kept": len(taught.networks) == len(model.networks), "held": False}
        row |= scores(taught, meter, truth) | {f"{key} before": before[key] for key in before}
        for own in later:
            row |= {f"{key} later": value for key, value in scores(taught, *own).items()}
        print(row, file=sys.stderr, flush=True)
        yield row


def summary(rows):
    """Return medians, but for counts and for the share of days."""
    rows = pd.DataFrame(rows)
    errors = rows["error"]
    cells = {
        "True kWh": f"{rows['kwh'].max():.1f}" if rows["load"].nunique() == 1 else "",
        "Error before": f"{rows['error before'].abs().median():.0%}",
        "Error": f"{errors.abs().median():.0%}",
        "From, to": f"{errors.min():+.0%}, {errors.max():+.0%}",
        "Accuracy before": f"{rows['accuracy before'].median():.2f}",
        "Accuracy": f"{rows['accuracy'].median():.2f}",
        "Held": f"{rows['held'].sum()} of {len(rows)}",
        "Width": f"{rows['width'].median():.0%}",
        "Days held": f"{rows['days'].mean():.0%}",
        "Kept": rows["kept"].sum(),
        "CPU s": f"{rows['cpu'].median():.1f}",
    }
    if "held later" in rows:
        later = rows.dropna(subset="held later")
        error, held = later["error later"].abs().median(), later["held later"].astype(int).sum()
        cells["Later: error, held"] = f"{error:.0%}, {held} of {len(later)}"
    return cells


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path)
    parser.add_argument("--labels", choices=["exact", "rough", "plug"], default="exact")
    parser.add_argument("--choices", type=int, default=10, help="of marks, each with its own seed")
    parser.add_argument("--only", default="", help="loads whose description holds this text")
    parser.add_argument("--design", action="store_true", help="the other design loads instead")
    options = parser.parse_args()
    model, table, every = wattsplit.load_model(options.model), {}, []
    groups = {"Design": DESIGN} if options.design else {"Design": NAMED, "Test": TEST}
    for title, loads in groups.items():
        rows = []
        for load in (load for load in loads if options.only in str(load)):
            rows += (own := list(lessons(load, model, options.labels, options.choices)))
            table[own[0]["load"]] = summary(own)
        table |= {f"**{title} loads**": summary(rows)} if rows else {}
        every += rows
    show(f"Labels: {options.labels}", table | {"**All**": summary(every)})


if __name__ == "__main__":
    main()
