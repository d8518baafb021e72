"""The real sites behind the fine network, labelled, and the folds that leave each one out.

WATTSPLIT_DATA names the data folder. REDD house 1 and UK-DALE house 2 are the field's test homes,
and are never read here. Data whose terms are unknown is validated on, and never trained on.

A column of zeros says that a home has no such appliance. Those are model-labelled, from the data
sets' descriptions and from plots. Without a column, nothing is assumed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import pandas as pd
from common import data_folder

import wattsplit
from wattsplit.formats import read_site
from wattsplit.readings import Readings

Day = Any  # a date as text, or None for no limit
FINE = ["fridge", "kettle", "microwave", "dishwasher", "washing_machine", "dryer", "oven", "shower"]
NEVER = "never"  # in place of a fold: not trained on at all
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
    "ECO: C. Beckel et al., ETH Zurich. CC BY 4.0, not confirmed at the publisher.",
    "Appliance runs from OCHRE: NREL. BSD 3-Clause.",
    "Appliance runs from the LoadProfileGenerator: N. Pflugradt. MIT.",
    "Simulated appliances from wattsplit.simulate.",
)


class Home(NamedTuple):
    name: str
    fold: str  # the fold that leaves it out
    load: Callable[[], pd.DataFrame]
    is_home: bool = True
    partly: tuple[str, ...] = ()  # metered, but the home has another: validated on, and not learnt

    def read(self) -> Readings:
        """Few homes have the meter's other quantities, so the model learns from watts alone."""
        table = self.load().drop(columns=["mains_reactive", "voltage", "current"], errors="ignore")
        return replace(wattsplit.read(table), name=self.name)

    def to_learn(self) -> Readings:
        site = self.read()
        return replace(site, table=site.table.drop(columns=[*self.partly]))


def site(name: str, start: Day = None, end: Day = None, lacks: Sequence[str] = ()) -> pd.DataFrame:
    table = wattsplit.read(data_folder() / "sites" / f"{name}.parquet").table[start:end]
    return table.assign(**dict.fromkeys(lacks, 0.0))


def redd(house: int) -> pd.DataFrame:
    """REDD meters both laundry machines as one: near a heating element's draw, it is the dryer."""
    table = site(f"redd_{house}", lacks=["shower"])
    both = table.pop("washer_dryer")
    drying = both.rolling("8min", center=True).max() > 2000
    return table.assign(dryer=both * drying, washing_machine=both * ~drying)


def refit_sample(house: int) -> pd.DataFrame:
    """The mains cannot tell a freezer from a fridge, so `fridge` is both."""
    table = wattsplit.read(data_folder() / "dataset-layouts" / "refit" / f"House_{house}.csv").table
    kept = table.filter(["mains", *FINE, "toaster"])
    if len((cold := table.filter(["fridge", "freezer"])).columns):
        kept = kept.assign(fridge=cold.sum(axis=1, skipna=False))
    return kept


def emporia(step: str) -> pd.DataFrame:
    """One US site's circuits, from its owner's export."""
    table = pd.read_csv(data_folder() / "exports" / "emporia" / f"Barn-{step}.csv", index_col=0)
    table.index = pd.to_datetime(table.index, format="%m/%d/%Y %H:%M:%S")
    circuits = {
        "mains": "Mains_[AB]",
        "dryer": "Dryer",
        "water_heater": "Water Heater",
        "heat_pump": "Heat Pump",
    }
    watts = {name: 1000 * table.filter(regex=words).sum(axis=1) for name, words in circuits.items()}
    return pd.DataFrame(watts).assign(solar=0.0, ev=0.0, air_conditioner=0.0, shower=0.0)


def fine_homes() -> list[Home]:
    """Some months of the long recordings are enough: more would drown out the other homes."""
    autumn = "2014-08-01", "2014-12-15"  # which refit_2_8s does not hold
    samples = {"A": (4, 7, 13, 17, 20), "B": (1, 2, 6, 8, 16, 18), NEVER: (3, 10, 11, 21)}
    return [
        *(
            Home(f"redd_{n}", "BA"[n % 2], partial(redd, n), partly=("washing_machine",) * (n == 3))
            for n in range(2, 7)
        ),
        Home("refit_2", "B", partial(site, "refit_2", *autumn)),
        Home("refit_2_8s", "B", partial(site, "refit_2_8s")),
        Home("refit_20", "A", partial(site, "refit_20", *autumn)),
        *(  # those with solar or moved plugs are not trained on
            Home(f"refit_sample_{n}", fold, partial(refit_sample, n))
            for fold, houses in samples.items()
            for n in houses
        ),
        Home("ideal_65", "A", partial(site, "ideal_65")),
        Home(
            "ampds_minutely",
            "B",
            partial(site, "ampds_minutely", lacks=["shower"]),
            partly=("fridge",),
        ),
        Home("ukdale_1", NEVER, partial(site, "ukdale_1", lacks=["dryer", "shower"])),
        Home("smartstar_a", NEVER, partial(site, "smartstar_a", lacks=["shower"])),
        Home("emporia", NEVER, partial(emporia, "1MIN")),
    ]


def traces(names: Sequence[str]) -> list[Readings]:
    return [log for n in names for log in read_site(data_folder() / "traces" / f"{n}.parquet")]


@cache
def fine_plugs() -> list[Readings]:
    """Single devices on plug meters. OCHRE's ovens ran for only minutes, and are left out."""
    logs = traces(["tracebase", "eco", "eco_456", "ochre", "lpg"])
    return [log for log in logs if log.appliances != ["oven"]]
