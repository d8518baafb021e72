"""The loads that the second look finds in composed homes, against the machines behind them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from fine.calibrate import LEAST_FACTOR, narrowest

from second_look.homes import FORMLESS, Composed
from wattsplit.evaluation.calibration import Period, cut, periods
from wattsplit.model import Model
from wattsplit.model.card import Spread
from wattsplit.readings import DAY, MAINS, Array, Grid, Readings
from wattsplit.readings.types import stretches_on
from wattsplit.splitting import Part, Split, split_readings

_LEAST_DAYS = 4  # of a home that shows the range of a whole file
_LEAST_PERIODS = 10


class Found(NamedTuple):
    """A part that has loads, and the machine that rises and falls with it most."""

    split: Split
    part: Part
    kind: str
    truth: Array

    @property
    def purity(self) -> float:
        said = self.split[self.part.name].to_numpy()
        return float(np.minimum(said, self.truth).sum() / (said.sum() + 1e-6))

    def periods(self, days: float) -> list[Period]:
        own = [*periods(self.split, self.part.name, self.truth, cut(self.split.readings, days))]
        return [period._replace(weight=1 / len(own)) for period in own]


def readings_of(home: Composed) -> Readings:
    grid = Grid(home.first_day * DAY, home.step, len(home.mains))
    table = pd.DataFrame({MAINS: home.mains}, grid.starts.astype("datetime64[s]"))
    return Readings(table, stretches_on([grid]))


def split_of(home: Composed, model: Model) -> Split:
    return split_readings(readings_of(home), model, site="business" if home.business else "home")


def found_in(home: Composed, split: Split) -> Iterator[Found]:
    """Yield the parts that are loads alone, but for those of the real rest, which is unlabelled."""
    for part in split.parts.values():
        if part.loads and part.spreads == split.model.judges.spreads:
            said, own = split[part.name].to_numpy(), [d.watts - d.watts.min() for d in home.devices]
            main = int(np.argmax([(said - said.mean()) @ watts for watts in own]))
            if main and said.any():
                truth = own[main] * (home.devices[main].kind not in FORMLESS)
                yield Found(split, part, home.devices[main].kind, truth)


def fit_spreads(homes: Iterable[Composed], model: Model) -> tuple[Spread, ...]:
    """Return the factors for a day's range, and for that of a whole file."""
    days, files = [], []
    for home in homes:
        for found in found_in(home, split_of(home, model)):
            days += found.periods(1)
            files += [own for own in found.periods(1000) if own.days >= _LEAST_DAYS]
    return tuple(
        narrowest(own, "load", LEAST_FACTOR) for own in (days, files) if len(own) > _LEAST_PERIODS
    )
