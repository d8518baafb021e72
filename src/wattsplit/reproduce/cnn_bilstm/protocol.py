"""The paper's data: a REDD house at 0.1 Hz, split 80/20 in each of two ways."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsplit import wording
from wattsplit.appliances import kind_of
from wattsplit.errors import WattsplitError
from wattsplit.evaluation import Tally
from wattsplit.experiments.sites import find_site
from wattsplit.formats import read
from wattsplit.readings import MAINS, Array, Readings, check_submeters, describe_seconds, from_table
from wattsplit.training.data import TrainingData, prepare

STEP = 10
SHUFFLED, BY_TIME = "shuffled", "by time"
# No house runs all six. House 6 has a heater too, but of only some 140 W.
HOUSES = {
    "dishwasher": "redd_1",
    "space_heater": "redd_5",
    "stove": "redd_6",
    "fridge": "redd_1",
    "microwave": "redd_1",
    "washer_dryer": "redd_1",
}
# The paper gives no thresholds. An element draws hundreds of watts, and an idle circuit tens.
ON_W = {name: float(kind_of(name).on_w or 100) for name in HOUSES}
_TEST_SHARE = 0.2
_VALIDATION_SHARE = 1 / 8
_QUICK_DAYS = 2


def open_house(data: Path, name: str, quick: bool) -> Readings:
    """Return a house's mains and those of the six appliances that it meters, every 10 s."""
    if (path := find_site(data, name)) is None:
        raise WattsplitError(
            f"{data} holds no {name}.parquet or REDD's house_{name[-1]}. "
            f"Give the folder that does with {wording.option('data')}."
        )
    site = read(path)
    needed = [MAINS, *(appliance for appliance, house in HOUSES.items() if house == name)]
    if missing := [column for column in needed if np.isnan(site.column(column)).all()]:
        raise WattsplitError(
            f"{site.name} has no readings of {', '.join(missing)}. "
            f"Give house {name[-1]} of REDD with all its channels."
        )
    if site.step > STEP:
        raise WattsplitError(
            f"{site.name} has a reading every {describe_seconds(site.step)}, and the paper needs "
            f"one every {STEP} s or faster. Give REDD at its own step."
        )
    table = site.table.filter([MAINS, *HOUSES]).dropna(axis="columns", how="all")
    table = table.resample(f"{STEP}s").mean().dropna(subset=MAINS)
    return from_table(table.head(_QUICK_DAYS * 86400 // STEP) if quick else table, name)


@dataclass(frozen=True, eq=False)
class HouseCase:
    """One house, and one way to choose the fifth of its windows that is tested on."""

    house: Readings
    split: str

    @property
    def names(self) -> list[str]:
        return self.house.appliances

    @cached_property
    def test(self) -> NDArray[np.intp]:
        """The rows at the middle of the test windows, in order."""
        rows = np.flatnonzero(self.house.table[MAINS].notna())
        if self.split == SHUFFLED:
            rows = np.random.default_rng(0).permutation(rows)
        return np.sort(rows[int(len(rows) * (1 - _TEST_SHARE)) :])

    @property
    def truth(self) -> pd.DataFrame:
        """The test rows, which are never cleaned."""
        return self.house.table.iloc[self.test]

    def training_site(self) -> Readings:
        """Return the house with no sub-meter reading of any test row.

        Shuffled, the test rows' mains stays, and so do their neighbours' labels. That is the leak.
        """
        if self.split == BY_TIME:
            return from_table(self.house.table.iloc[: self.test[0]], self.house.name)
        table = self.house.table.copy()
        table.loc[table.index[self.test], self.names] = np.nan
        return replace(self.house, table=table)

    def training_data(self) -> TrainingData:
        """Clean the training part, and hold out an eighth of it for the validation loss."""
        data = prepare([check_submeters(self.training_site())], self.names, STEP)
        appliances = [a.model_copy(update={"on_w": ON_W[a.name]}) for a in data.card.appliances]
        data = replace(data, card=data.card.model_copy(update={"appliances": tuple(appliances)}))
        if self.split == BY_TIME:
            return data
        (site,) = data.sites
        chosen = np.random.default_rng(1).random(len(site.observed)) < _VALIDATION_SHARE
        return replace(data, sites=(replace(site, held_out=site.observed & chosen),))

    def tallies(self, estimates: Array) -> dict[str, Tally]:
        """Compare watts `[test rows, appliances]` with each sub-meter that has test readings."""
        truth = self.truth
        tallies = {
            name: Tally.of(truth[name].to_numpy(), watts, ON_W[name], STEP)
            for name, watts in zip(self.names, estimates.T, strict=True)
        }
        return {name: tally for name, tally in tallies.items() if tally.seconds}
