"""A circuit, and what the main meter can show about it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wattsplit.model.card import Sign
from wattsplit.readings import DAY, HOUR, MAINS, Readings
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags, Ticks
from wattsplit.splitting.profile import EXPORT_W, mean_by_step

Names = Mapping[str, str | None]  # from a column to its part; None leaves it in the mains

_BLOCK = 300  # seconds, over which meters that are a few readings apart agree
_LEAST_EDGES, _MOST_EDGES, _LEAST_EDGE_W = 5, 400, 10.0
_USUAL_EDGES = 40  # so that a few faulty rows decide nothing
# Of the energy used: the export that shows a source, and that which shows one more.
_HIDDEN, _HIDDEN_BESIDE = 0.003, 0.02


@dataclass(frozen=True, eq=False)
class Circuit:
    """One or more columns of a file that become a part. Generation is negative, and a gap NaN."""

    name: str
    columns: tuple[str, ...]
    watts: Floats
    sign: Sign = "load"


@dataclass(frozen=True, eq=False)
class Meter:
    """The main meter, against which circuits are judged."""

    readings: Readings

    @cached_property
    def mains(self) -> Floats:
        return self.readings.column(MAINS).astype(float, copy=False)

    @cached_property
    def hours(self) -> Ticks:
        """Each row's hour of the day."""
        return pd.DatetimeIndex(self.readings.table.index).hour.to_numpy()

    @cached_property
    def days(self) -> Ticks:
        """Each row's day, counted from the first."""
        seconds = np.concatenate([stretch.grid.starts for stretch in self.readings.stretches])
        return np.unique(seconds // DAY, return_inverse=True)[1]

    @cached_property
    def only_import(self) -> bool:
        """Whether it stands still while the site exports."""
        return any(finding.name == "only_import" for finding in self.readings.findings)

    def share(self, rows: Flags) -> float:
        """Return the share of the time with readings that some rows cover."""
        seconds = self.readings.observed_seconds
        return seconds(np.where(rows, self.mains, np.nan)) / max(seconds(self.mains), 1)

    def blocks(self, watts: Floats) -> Floats:
        """Return the means over five minutes, or over the meter's step if that is longer."""
        return mean_by_step(self.readings, watts, max(_BLOCK, self.readings.step)).to_numpy()

    def hourly(self, watts: Floats) -> Floats:
        return mean_by_step(self.readings, watts, HOUR).to_numpy()

    def daily(self, watts: Floats) -> Floats:
        """Return the mean of each of the `days`, over the rows that have readings."""
        rows = np.bincount(self.days, ~np.isnan(watts))
        return np.bincount(self.days, np.nan_to_num(watts)) / np.where(rows, rows, np.nan)

    def use(self, circuits: Iterable[Circuit]) -> Floats:
        """Return what the site used: the mains, and what its measured sources gave."""
        return self.mains - sum(c.watts for c in circuits if c.sign != "load")

    def hides_generation(self, circuits: Sequence[Circuit]) -> bool:
        """Return whether the site has a source that is none of these, and so no limit on a load."""
        use = self.hourly(self.use(circuits))
        least = _HIDDEN if all(c.sign == "load" for c in circuits) else _HIDDEN_BESIDE
        return self.only_import or bool(-use[use < EXPORT_W].sum() > least * use[use > 0].sum())


def response(cause: Floats, effect: Floats) -> tuple[float, float]:
    """Return between which shares of the largest changes in `cause` the `effect` changes too.

    That is their median ratio, give or take twice its standard error.
    """
    jumps, moves = np.diff(cause), np.diff(effect)
    rows = np.flatnonzero((np.abs(jumps) > _LEAST_EDGE_W) & ~np.isnan(moves))
    if len(rows) < _LEAST_EDGES:
        return -np.inf, np.inf
    size = np.abs(jumps[rows])
    large = np.sum(size > 0.3 * np.quantile(size, 0.9))
    count = min(int(np.clip(large, _USUAL_EDGES, _MOST_EDGES)), len(rows))
    rows = rows[np.argpartition(-size, count - 1)[:count]]
    low, median, high = np.quantile(moves[rows] / jumps[rows], (0.25, 0.5, 0.75))
    error = 1.86 * (high - low) / np.sqrt(count)
    return float(median - error), float(median + error)
