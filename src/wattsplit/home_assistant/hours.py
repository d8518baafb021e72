"""The meters' hourly statistics: what the dashboard makes of them, and what a split may."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.home_assistant.dashboard import Meter, Setup
from wattsplit.home_assistant.recorder import WH, Recorder
from wattsplit.readings import DAY, HOUR, Grid
from wattsplit.readings.assembly.counters import count, runs_backwards
from wattsplit.readings.checks.faults import spikes
from wattsplit.readings.columns import EXPORT, IMPORT
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import HOUR_US, SECOND_US, Flags, Ticks

# As many hours as fit in one message of 4 MiB, so that a statistic can be revised at a stroke.
LONGEST = 9 * 365 * DAY


@dataclass(frozen=True, eq=False)
class Hours:
    """`table` has a column for each statistic: its energy [mWh], or NaN if it has no row."""

    setup: Setup
    table: pd.DataFrame

    @classmethod
    def read(cls, recorder: Recorder, setup: Setup) -> "Hours":
        """Read all that Home Assistant has."""
        end = horizon()
        return cls._of(setup, {id: recorder.rows(id, 0, end).energy for id in setup.statistics})

    @classmethod
    def read_on(
        cls, recorder: Recorder, setup: Setup, known: pd.DataFrame, start: int
    ) -> "Hours | None":
        """Read from `start` on, or return None if the past is no longer as `known`.

        A correction moves every later sum, so the sum at `start` shows it.
        """
        if list(known.columns) != setup.statistics:
            return None
        columns = {}
        for id in setup.statistics:
            past, rows = known[id].loc[: start - 1].dropna(), recorder.rows(id, start, horizon())
            if len(rows.energy) and abs(rows.before - past.sum()) > 1:
                return None
            columns[id] = pd.concat([past, rows.energy])
        return cls._of(setup, columns)

    @classmethod
    def _of(cls, setup: Setup, columns: Mapping[str, pd.Series]) -> "Hours":
        hours = cls(setup, pd.DataFrame(columns).sort_index())
        if hours.metered.empty:
            raise WattsplitError(
                f"{(*setup.grid.plus, *setup.grid.minus)[0]} has no hourly statistics yet. "
                "Run this again in a few hours."
            )
        return hours

    @cached_property
    def metered(self) -> pd.Index:
        """The hours in which the grid's meter has a row."""
        grid = self.setup.grid
        hours = self.table[[*grid.plus, *grid.minus]].dropna(how="all").index
        return hours[hours > hours.max() - LONGEST]

    @cached_property
    def grid(self) -> Grid:
        """Every hour from the first of those to the last."""
        first, last = int(self.metered[0]), int(self.metered[-1])
        return Grid(first, HOUR, (last - first) // HOUR + 1)

    @cached_property
    def unmetered_use(self) -> pd.Series:
        """The home's use as the dashboard works it out, less that of its metered devices [mWh]."""
        use = self._shown(self.setup.grid)
        use -= sum(self._shown(meter) for meter in self.setup.supplies)
        ids = {device.key for device in self.setup.devices}
        use -= sum(self._shown(d) for d in self.setup.devices if d.parent not in ids)
        return use.loc[self.grid.start : self.grid.end - 1]

    def watts(self, meter: Meter) -> pd.Series:
        """Return a meter's mean power in each hour of `grid`, and NaN where it is not known."""
        if meter is self.setup.grid:
            return self.registers[IMPORT] - self.registers[EXPORT]
        table = self.table[[*meter.plus, *meter.minus]].reindex(self.grid.starts)
        logged = table.notna().any(axis=1)
        alive = logged.cummax() & logged[::-1].cummax()  # an inverter logs nothing at night
        return (self._shown(meter).reindex(self.grid.starts, fill_value=0) / WH).where(alive)

    @cached_property
    def registers(self) -> pd.DataFrame:
        """Import and export [W] in each hour of `grid`.

        An hour is NaN if it has no row, or holds a reset, a spike, or the energy of a gap.
        """
        grid = self.setup.grid
        taken, given = (self._sum(ids)[self.metered] / WH for ids in (grid.plus, grid.minus))
        sound = _sound((taken + given).to_numpy(), self.metered.to_numpy())
        if not sound.any():
            raise WattsplitError(
                f"{(*grid.plus, *grid.minus)[0]} has no reading for each hour, and a split needs "
                f"that. Name a sensor that is read more often with {wording.option('sensor')}."
            )
        registers = {
            IMPORT: taken.clip(lower=0) - given.clip(upper=0),
            EXPORT: given.clip(lower=0) - taken.clip(upper=0),
        }
        return pd.DataFrame(registers)[sound].reindex(self.grid.starts)

    def _shown(self, meter: Meter) -> pd.Series:
        least = None if meter.net else 0
        return self._sum(meter.plus).clip(lower=least) - self._sum(meter.minus).clip(lower=least)

    def _sum(self, ids: Sequence[str]) -> pd.Series:
        return pd.Series(np.nansum(self.table[list(ids)].to_numpy(float), 1), self.table.index)


def _sound(wh: Floats, starts: Ticks) -> Flags:
    """Return which rows hold their own hour's energy, and nothing else."""
    wild = spikes(wh) | ((wh < 0) & (not runs_backwards(wh.cumsum())))
    stamps = np.r_[starts[0], starts + HOUR] * SECOND_US
    counted = count(stamps, np.r_[0, np.where(wild, 0, wh).cumsum()], held=False)
    spans, watts = counted.spans, counted.watts
    known = (watts == 0) | (~np.isnan(watts) & (spans.ends - spans.starts == HOUR_US))
    return np.append(known, False)[spans.ends.searchsorted(stamps[1:])] & ~wild


def horizon() -> int:
    """Later rows show a wrong clock, here or in Home Assistant, and are left alone."""
    return int(time.time()) + DAY
