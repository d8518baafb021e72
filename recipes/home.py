"""Train the built-in model for homes.

Usage: python recipes/home.py OUTPUT [EPOCHS]. WATTSPLIT_DATA names the data folder.

REDD house 1 and UK-DALE house 2 are the field's test homes, and are never read here. Neither is
data whose terms are unknown. The card's validation scores are on held-out blocks of the training
homes; docs/accuracy.md has the scores on homes that the model never saw.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

import wattsplit
from wattsplit.formats import read_site

DATA = Path(os.environ["WATTSPLIT_DATA"])
APPLIANCES = ["fridge", "kettle", "microwave", "dishwasher", "washing_machine", "dryer"]
COLD = ["fridge", "freezer"]  # the mains cannot tell them apart, so `fridge` is both
EPOCHS = 500
REFIT_SAMPLES = (1, 2, 4, 6, 7, 8, 13, 16, 17, 18, 20)  # not those with solar or moved plugs
CREDITS = (
    "REDD, houses 2 to 6: J. Z. Kolter and M. J. Johnson, 'REDD: A public data set for energy "
    "disaggregation research', SustKDD 2011. For research use, with citation.",
    "REFIT electrical load measurements: D. Murray, L. Stankovic and V. Stankovic, University of "
    "Strathclyde. CC BY 4.0.",
    "IDEAL household energy data set, home 65: University of Edinburgh. CC BY 4.0, not confirmed "
    "at the publisher.",
    "AMPds: S. Makonin. CC BY 4.0, not confirmed at the publisher.",
    "Contains information from the tracebase data set, which is made available at "
    "http://www.tracebase.org under the Open Database License (ODbL). A. Reinhardt et al., "
    "TU Darmstadt.",
    "Simulated appliances from wattsplit.simulate.",
)


def site(name):
    return wattsplit.read(DATA / "sites" / f"{name}.parquet")


def with_table(readings, table):
    return replace(wattsplit.read(table), name=readings.name)


def redd(house):
    """REDD meters both laundry machines as one: near a heating element's draw, it is the dryer."""
    readings = site(f"redd_{house}")
    table = readings.table.copy()
    both = table.pop("washer_dryer")
    drying = both.rolling("8min", center=True).max() > 2000
    table["dryer"], table["washing_machine"] = both * drying, both * ~drying
    return replace(readings, table=table)


def refit(house, start, end):
    """Some months are enough: more would drown out the other homes."""
    readings = site(f"refit_{house}")
    return with_table(readings, readings.table[start:end])


def refit_sample(house):
    readings = wattsplit.read(DATA / "dataset-layouts" / "refit" / f"House_{house}.csv")
    table = readings.table.filter(["mains", *APPLIANCES, "toaster"])
    if len((cold := readings.table.filter(COLD)).columns):
        table = table.assign(fridge=cold.sum(axis=1, skipna=False))
    return with_table(readings, table)


def tracebase():
    for plug in read_site(DATA / "traces" / "tracebase.parquet"):
        if plug.appliances != ["washer_dryer"]:  # which is two of the appliances at once
            yield replace(plug, table=plug.table.rename(columns={"freezer": "fridge"}))


def sources():
    return [
        *map(redd, range(2, 7)),
        refit(2, "2014-08-01", "2014-12-15"),  # a period that refit_2_8s does not hold
        refit(20, "2014-08-01", "2014-12-15"),
        site("refit_2_8s"),
        *map(refit_sample, REFIT_SAMPLES),
        site("ideal_65"),
        site("ampds_minutely"),
        *tracebase(),
    ]


if __name__ == "__main__":
    model = wattsplit.train(
        # Few homes have the meter's other quantities, so the model learns from watts alone.
        [
            replace(s, table=s.table.drop(columns="mains_reactive", errors="ignore"))
            for s in sources()
        ],
        APPLIANCES,
        epochs=int(sys.argv[2]) if sys.argv[2:] else EPOCHS,
        progress=lambda done: print(f"{done:.1%}", end="\r"),
    )
    replace(model, card=model.card.model_copy(update={"credits": CREDITS})).save(sys.argv[1])
    print(pd.DataFrame({name: dict(s) for name, s in model.card.validation.items()}).T.round(2))
