"""Whether the default method is level with every baseline, inside the six cases' training data.

Usage: python benchmarks/floor.py FOLDER [--seeds N] [--cases CASE ...] [--baselines NAME ...].
WATTSPLIT_DATA names the data folder. No test period is scored, so settings may be chosen by this.
Finished runs stay in FOLDER. The exit status is 1 if the default method falls short anywhere.
"""

import argparse
import os
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import wattsplit
from wattsplit.benchmark import Protocol, run_benchmark
from wattsplit.evaluation.fingerprint import trained_share
from wattsplit.methods import DEFAULT, Method
from wattsplit.model import FunctionNetwork
from wattsplit.model.card import Record
from wattsplit.training.data import training_watts

SCORER = runpy.run_path(str(Path(os.environ["WATTSPLIT_DATA"]) / "yardstick.py"))
BASELINES = ("weekly-profile", "combinatorial", "boosting")  # besides "always off" and the mean
LEFT_OUT = {"redd-unseen": "redd_3"}  # the one whose four scored appliances all run, the dryer too
PRETRAINED = f"{DEFAULT}, pretrained"
ACCURACY_MARGIN, ENERGY_MARGIN = 0.005, 0.01  # within these, two methods are level
LEAST_KEPT = 0.25  # of its true energy, by every appliance that has
NOTABLE = 0.002  # this share of all the energy


def mean(data, settings, seed, progress):
    """Each appliance at its mean power, all the time."""
    watts = np.array([[training_watts(data.sites, name).mean()] for name in data.card.names])
    card = data.card.model_copy(update={"inputs": ("mains",)})
    return FunctionNetwork(card, lambda inputs: watts.repeat(inputs.shape[1], 1))


def divide(name):
    """Return the sites to learn from and those to score: a home left out, or each's last fifth."""
    sites = SCORER["divide"](SCORER["CASES"][name])[0]
    if name in LEFT_OUT:
        return sites, {LEFT_OUT[name]: sites.pop(LEFT_OUT[name])}
    early, late = {}, {}
    for site, table in sites.items():
        complete = table.dropna().index
        cut = complete[int(len(complete) * 0.8)]
        early[site], late[f"{site} later"] = table[table.index < cut], table.loc[cut:]
    return early, late


def pretrained(name, training, scored):
    """Return what `train` makes of fine meters, unless its start has learnt the scored readings.

    A benchmark's own `unet` starts from nothing.
    """
    learnt = wattsplit.load_model().card.training
    leaks = any(trained_share(wattsplit.read(site), learnt) for site in scored.values())
    is_fine = pd.Timedelta(SCORER["CASES"][name].step).seconds <= 60
    return {PRETRAINED: wattsplit.train([*training.values()])} if is_fine and not leaks else {}


def compare(name, options):
    training, scored = divide(name)
    methods = {"mean": Method(mean, Record, saves=False)}
    methods |= {method: method for method in (*options.baselines, DEFAULT)}
    result = run_benchmark(
        training | scored,
        methods | pretrained(name, training, scored),
        protocol=Protocol(train=[*training], test=[*scored]),
        seeds=options.seeds,
        cache=options.folder,
    )
    if result.failures:
        sys.exit(str(result.failures[0]))
    table = pd.DataFrame(
        {score: {method: own[score]["mean"] for method, own in result.summary().items()}
         for score in ("accuracy", "energy_error")}
    )  # fmt: skip
    kwh = result.table.groupby(["method", "appliance"])[["estimated_kwh", "true_kwh"]].sum().abs()
    kwh = kwh[kwh["true_kwh"] > NOTABLE * kwh["true_kwh"].groupby("method").transform("sum")]
    return table.assign(least_kept=(kwh["estimated_kwh"] / kwh["true_kwh"]).groupby("method").min())


def shortfalls(table):
    ours = table.index.isin([DEFAULT, PRETRAINED])
    own, others = table[ours].min(), table[~ours]
    own["energy_error"] = table.loc[ours, "energy_error"].max()
    if own["accuracy"] < others["accuracy"].max() - ACCURACY_MARGIN:
        yield f"{others['accuracy'].idxmax()} is more accurate"
    if own["energy_error"] > others["energy_error"].min() + ENERGY_MARGIN:
        yield f"{others['energy_error'].idxmin()} has a lower energy error"
    if own["least_kept"] < LEAST_KEPT:
        yield f"an appliance gets only {own['least_kept']:.0%} of its energy"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--cases", nargs="+", choices=SCORER["CASES"], default=SCORER["CASES"])
    parser.add_argument("--baselines", nargs="*", default=BASELINES)
    options, failed = parser.parse_args(), False
    for name in options.cases:
        table = compare(name, options)
        verdict = "; ".join(shortfalls(table))
        print(f"{name}: {verdict or 'level or better'}\n{table.round(3)}\n", flush=True)
        failed |= bool(verdict)
    sys.exit(failed)
