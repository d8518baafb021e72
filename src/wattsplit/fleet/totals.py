"""Sums over meters, of a size that does not depend on how many there are."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsplit.fleet.meter_result import OTHER_CIRCUITS, MeterResult
from wattsplit.readings import DAY, Grid, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US, Ticks

LISTED = 500  # meters named for each part; summary.parquet has them all
STEP = 1800  # seconds; the period in which most power markets settle
_SUMMED = ("kwh", "kwh_low", "kwh_high", "cost")
_BLOCK = 2048  # half-hours. Only blocks with readings are kept, however far apart they lie.


class Owner(NamedTuple):
    """A meter in which a part was found."""

    meter: str
    kwh: float
    kwh_low: float
    kwh_high: float
    days: float  # with readings
    measured: bool


class Totals:
    """`sums` has `kwh`, `cost`, `seen`, `found` and `measured` by part.

    It has `bills` by tariff, and `notes` by name. `whole` has the counts of meters, and their
    `days`, `import_kwh` and `export_kwh`.
    """

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns = list(columns)
        self.sums: dict[str, Any] = defaultdict(Counter)
        self.whole = self.sums["whole"]
        self.owners: dict[str, list[Owner]] = defaultdict(list)
        self.examples: dict[str, tuple[str, str]] = {}  # of each note: a meter, and its sentence
        self.loads: dict[str | None, SystemLoad] = {}  # by the meters' time zone
        self._day = np.zeros((len(columns) + 1, 24))  # the last row counts the meters

    def add_meter(self, result: MeterResult) -> None:
        meter, sums = result.meter, self.sums
        span = pd.Timestamp(meter["end"]) - pd.Timestamp(meter["start"])
        days = meter["coverage"] * span.total_seconds() / DAY
        self.whole.update({k: meter[k] for k in ("import_kwh", "export_kwh")}, meters=1, days=days)
        sums["notes"].update(meter["notes"])
        self._add_examples({n: (meter["meter"], m) for n, m in meter["note_examples"].items()})
        sums["bills"].update(dict(enumerate(meter["bills"])))
        by_column = defaultdict(list)
        for row in result.parts:
            name = row["appliance"]
            by_column[name if name in self.columns else OTHER_CIRCUITS].append(row)
        for part, rows in by_column.items():
            kwh, low, high, cost = (sum(row.get(key, np.nan) for row in rows) for key in _SUMMED)
            sums["kwh"][part] += kwh
            sums["cost"][part] += cost
            sums["seen"][part] += 1
            if any(row["appliance"] in meter["found"] for row in rows):
                measured = all(row["source"] == "measured" for row in rows)
                sums["found"][part] += 1
                sums["measured"][part] += measured
                self.owners[part].append(Owner(meter["meter"], kwh, low, high, days, measured))
        for part, watts in result.day.items():
            self._day[self.columns.index(part)] += np.nan_to_num(watts)
        self._day[-1] += ~np.isnan(result.day[self.columns[0]])
        load = self.loads.setdefault(meter["zone"], SystemLoad(self.columns))
        load.add_meter(result.ticks, np.repeat(*np.transpose(result.stretches)), result.watts)

    def add(self, other: "Totals") -> None:
        self._day += other._day
        self._add_examples(other.examples)
        for name, sums in other.sums.items():
            self.sums[name].update(sums)
        for part, owners in other.owners.items():
            both = self.owners[part] + owners
            self.owners[part] = heapq.nlargest(LISTED, both, key=lambda owner: abs(owner.kwh))
        for zone, load in other.loads.items():
            self.loads.setdefault(zone, SystemLoad(self.columns)).add(load)

    def _add_examples(self, examples: dict[str, tuple[str, str]]) -> None:
        """Keep the first meter's by name, whatever order the meters come in."""
        for note, example in examples.items():
            self.examples[note] = min(example, self.examples.get(note, example))

    @property
    def day(self) -> pd.DataFrame:
        """The mean meter's watts in each hour of its own day."""
        meters = np.where(self._day[-1] > 0, self._day[-1], np.nan)
        return pd.DataFrame((self._day[:-1] / meters).T, columns=self.columns).rename_axis("hour")

    @property
    def system(self) -> dict[str | None, "SystemLoad"]:
        """The loads of the meters with a zone, or that of those with none if they are more.

        Stamps with no zone name no instant, so they cannot be added to those that do.
        """
        if None in self.loads and 2 * self.loads[None].meters > self.whole["meters"]:
            return {None: self.loads[None]}
        return {zone: load for zone, load in self.loads.items() if zone}


@dataclass
class SystemLoad:
    """The sum of meters' watts on one clock. A block's last row counts the meters with readings."""

    columns: Sequence[str]
    meters: int = 0
    blocks: dict[int, NDArray[np.float64]] = field(default_factory=dict)

    def add_meter(self, ticks: Ticks, steps: Ticks, watts: dict[str, Floats]) -> None:
        """Add rows that start at `ticks` and last `steps` seconds. The mains comes first."""
        self.meters += 1
        rows = [*(self.columns.index(name) for name in watts), len(self.columns)]
        for first, means in _half_hours(ticks // SECOND_US, steps, [*watts.values()]):
            values = np.vstack([np.nan_to_num(means), ~np.isnan(means[0])])
            end = first + values.shape[1]
            for number in range(first // _BLOCK, (end - 1) // _BLOCK + 1):
                origin = number * _BLOCK
                low, high = max(first, origin), min(end, origin + _BLOCK)
                block = self._block(number)
                block[rows, low - origin : high - origin] += values[:, low - first : high - first]

    def add(self, other: "SystemLoad") -> None:
        self.meters += other.meters
        for number, block in other.blocks.items():
            self._block(number)[:] += block

    def meters_at(self, seconds: int) -> float:
        """Return how many meters had readings in the half-hour of a Unix time."""
        number, place = divmod(seconds // STEP, _BLOCK)
        return self.blocks[number][-1, place] if number in self.blocks else 0

    def _block(self, number: int) -> NDArray[np.float64]:
        if number not in self.blocks:
            self.blocks[number] = np.zeros((len(self.columns) + 1, _BLOCK))
        return self.blocks[number]

    def table(self) -> pd.DataFrame:
        """Return the watts and the count of `meters` in each half-hour that has any."""
        numbers = sorted(self.blocks) or [0]
        values = np.hstack([self._block(number) for number in numbers])
        starts = (np.array(numbers)[:, None] * _BLOCK + np.arange(_BLOCK)).ravel() * STEP
        index = pd.to_datetime(starts, unit="s").rename("time")
        table = pd.DataFrame(values[:-1].T, index, list(self.columns))
        return table.assign(meters=values[-1].astype(int))[values[-1] > 0]


def _half_hours(starts: Ticks, steps: Ticks, watts: list[Floats]) -> Iterator[tuple[int, Floats]]:
    """Yield each run of regular rows as half-hourly means, with the number of its first."""
    breaks = np.flatnonzero((np.diff(starts) != steps[:-1]) | (np.diff(steps) != 0)) + 1
    reached = starts.min() // STEP
    for begin, end in pairwise([0, *breaks, len(starts)]):
        own = Grid(int(starts[begin]), int(steps[begin]), end - begin)
        # No half-hour twice: not where two runs meet in it, nor when a wall clock is put back.
        first, last = max(reached, own.start // STEP), -(-own.end // STEP)
        if first < last:
            halves = Grid(first * STEP, STEP, last - first)
            yield first, np.array([resample(part[begin:end], own, halves) for part in watts])
            reached = last
