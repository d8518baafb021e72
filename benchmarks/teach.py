"""How right a lesson from five marks is, and whether its range holds.

Usage: python benchmarks/teach.py design|test [--labels KIND] [--choices N] [--later]
WATTSPLIT_DATA names the data folder. recipes/lessons/loads.py has the rule that picks the loads.
The sub-meter draws the marks and gives the truth; lessons and splits see only the mains.

A load is taught under a name that no model knows, so no built-in estimate can answer for it. A
lesson that is refused counts as "always off", 100% wrong, and as a range that did not hold.
"""

import argparse
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

import wattsplit
from wattsplit.readings import DAY

sys.path.append(str(Path(__file__).parent.parent / "recipes"))
from common import percent, show
from lessons.loads import DESIGN, TEST, markable, marks_of

MARKS, UNKNOWN = 5, "marked_load"
DAYS = 5  # spread over the readings, whose own ranges are scored


def marks(load, rows, seed, kind):
    """Return the start and end of some runs that were read, within the first `rows`."""
    index, step = load.watts.index, load.meter.step
    seconds = (index - index[0].floor("min")).total_seconds().to_numpy()
    runs = load.runs[load.runs[:, 1] <= rows]
    if kind == "short":
        runs = runs[np.diff(runs)[:, 0] <= np.median(np.diff(runs))]
    spans = np.stack([seconds[runs[:, 0]], seconds[runs[:, 1] - 1] + step], axis=1)
    drawn = (
        index[0].floor("min") + pd.to_timedelta(span, "s")
        for span in marks_of(spans, np.random.default_rng(seed), kind == "rough")
    )
    read = (
        (start, end)
        for start, end in drawn
        if load.watts[start:end].count() * step > 0.8 * (end - start).total_seconds()
    )
    return pd.DataFrame(islice(read, MARKS), columns=["start", "end"])


def by_threshold(above, marked):
    """The trivial rule: the marks' usual height `above` the day's lowest, wherever it is met."""
    height = np.median([above[start:end].iloc[:-1].median() for start, end in marked.to_numpy()])
    return height * (above > 0.9 * height)


def errors(said, truth):
    """Return the error in kWh, and the accuracy by five minutes."""
    both = pd.DataFrame({"said": said.fillna(0), "true": truth}).dropna()
    blocks, true = both.index.as_unit("s").asi8 // 300, both["true"].sum()
    wrong = np.bincount(blocks - blocks.min(), both["said"] - both["true"]) / true
    return {"error": wrong.sum(), "accuracy": 1 - np.abs(wrong).sum() / 2}


def scores(model, meter, name, truth):
    """Return the errors of a split, and how its ranges hold."""
    result = wattsplit.split(meter, model) if name in model.appliances else None
    if not result or name not in result.table:
        return errors(0 * truth, truth) | {"held": False}

    def bounds(watts):
        end = watts.index[-1] + pd.Timedelta(seconds=meter.step)
        low, high = result.kwh_range(name, watts.index[0], end)
        return low, watts.sum() * meter.step / 3.6e6, high

    rows = DAY // meter.step
    firsts = np.linspace(0, len(truth) - rows, DAYS).astype(int)
    days = (own for first in firsts if (own := truth.iloc[first : first + rows]).count())
    held = [low <= true <= high for low, true, high in map(bounds, days)]
    low, true, high = bounds(truth)
    ranges = {"held": low <= true <= high, "days": np.mean(held), "width": (high - low) / true}
    return errors(result.table[name], truth) | ranges


def lessons(load, model, options):
    name, plug = load.name if options.own_names else UNKNOWN, options.labels == "plug"
    mains, rows = load.meter.table["mains"], len(load.watts)
    taught_on = scored_on = load.meter
    if options.later or plug:
        rows //= 2
        scored_on = wattsplit.read(mains.iloc[rows:])
        taught_on = load.meter if plug else wattsplit.read(mains.iloc[:rows])
    truth = load.watts.reindex(scored_on.table.index)
    above = mains - mains.rolling("24h", center=True).min()
    before = scores(model, scored_on, name, truth)
    for seed in range(options.choices):
        marked = marks(load, rows, seed, options.labels)
        labels = load.watts.iloc[:rows].rename(name) if plug else marked.assign(appliance=name)
        began = time.process_time()
        try:
            taught = wattsplit.teach(taught_on, labels, model, seed=seed)
        except wattsplit.WattsplitError as error:
            print(load.recording, load.name, seed, error, file=sys.stderr)
            taught = model
        row = {"cpu": time.process_time() - began, "taught": taught.networks != model.networks}
        row |= scores(taught, scored_on, name, truth) if row["taught"] else before
        rule = errors(by_threshold(above, marked), truth)
        yield row | {"before": before["error"]} | {f"rule {key}": rule[key] for key in rule}


def summary(rows, own_names):
    """Return medians, but for counts and for the share of days."""
    rows = pd.DataFrame(rows).reindex(columns=[*{*rows[0], "width", "days"}])
    error, untaught = rows["error"], "Kept or refused" if own_names else "Refused"
    return ({"Error before": percent(rows["before"].abs().median())} if own_names else {}) | {
        "Error": percent(error.abs().median()),
        "From, to": f"{error.min():+.0%}, {error.max():+.0%}",
        "Accuracy": f"{rows['accuracy'].median():.2f}",
        untaught: (~rows["taught"]).sum(),
        "Worse than off": (rows["accuracy"] < 0.499).sum(),
        "Held": f"{rows['held'].sum()} of {len(rows)}",
        "Width": percent(rows["width"].median()),
        "Days held": percent(rows["days"].mean()),
        "Rule's error": percent(rows["rule error"].abs().median()),
        "Rule's accuracy": f"{rows['rule accuracy'].median():.2f}",
        "CPU s": f"{rows['cpu'].median():.2f}",
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sites", choices=[DESIGN, TEST])
    parser.add_argument("--model", type=Path)
    parser.add_argument("--labels", choices=["exact", "rough", "short", "plug"], default="exact")
    parser.add_argument("--choices", type=int, default=10, help="of marks, each with its own seed")
    parser.add_argument("--only", default="", help="loads whose description holds this text")
    parser.add_argument("--later", action="store_true", help="teach on one half, score the next")
    parser.add_argument("--own-names", action="store_true", help="which the model may know")
    options = parser.parse_args()
    model, table, every = wattsplit.load_model(options.model), {}, []
    for load in markable(options.sites):
        if options.only in (title := f"`{load.recording}` {load.name}"):
            every += (rows := list(lessons(load, model, options)))
            table[title] = summary(rows, options.own_names)
    table["**All**"] = summary(every, options.own_names)
    show(f"Sites: {options.sites}. Labels: {options.labels}.", table)


if __name__ == "__main__":
    main()
