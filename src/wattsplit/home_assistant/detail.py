"""Fine readings: fetching them a day at a time, and holding them against the hourly statistics."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from wattsplit.home_assistant.dashboard import Meter, Setup
from wattsplit.home_assistant.folder import Folder
from wattsplit.home_assistant.recorder import WH, Recorder
from wattsplit.readings import DAY, HOUR, QUARTER, Grid, resample
from wattsplit.readings.assembly.regrid import place
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US, Flags, Spans, round_step

STEP = 10
PER_HOUR = HOUR // STEP
FINE_SECONDS = 28 * DAY  # that one split takes in; the rest of its readings are hourly
CHANGED = "changed"  # the column that marks the rows in which the grid's sensor changed
_SHORT_TERM = 300  # the step of Home Assistant's short-term statistics
_WATTS = {"mW": 1e-3, "W": 1, "kW": 1e3, "MW": 1e6, "GW": 1e9}
_AGREE, _AGREE_WH = 0.2, 100  # a day's energy by the power sensor, and by the counter


def fine_start(end: int) -> int:
    """Return the midnight from which a split that ends at `end` takes fine readings."""
    return -((FINE_SECONDS - end) // DAY) * DAY


def new_days(
    recorder: Recorder, setup: Setup, folder: Folder, end: int
) -> Iterator[tuple[int, pd.DataFrame]]:
    """Yield each recent day that has gained readings, whole. Its rows count from midnight."""
    if not setup.grid.power:
        return
    for day in range(fine_start(end), end, DAY):
        kept = folder.day(day)
        table = kept.reindex(range(max((min(day + DAY, end) - day) // STEP, len(kept))))
        for meter in setup.meters:
            # The name says where the readings are from, so other sensors are read from the start.
            name = meter.key + " " + "".join(f"{sign:+}*{id}" for id, sign in meter.power)
            first = len(kept) if name in kept else 0
            if first == len(table):
                continue
            grid = Grid(day + first * STEP, STEP, len(table) - first)
            watts, changed = _fetch(recorder, meter, grid)
            table = table.rename(columns={column_of(table, meter.key): name})
            for column, values in [(name, watts), (CHANGED, changed)][: 1 + (meter is setup.grid)]:
                new = pd.Series(values, table.index[first:], np.float32).where(watts == watts)
                table[column] = new.combine_first(table[column]) if column in table else new
            if kept.empty and table.isna().all(axis=None):  # the grid's has been purged
                break
        else:
            if not table.equals(kept):
                yield day, table


def column_of(day: pd.DataFrame, key: str) -> str | None:
    """Return the name of a meter's column in a day's table."""
    return next((name for name in day.columns if name.partition(" ")[0] == key), None)


def _fetch(recorder: Recorder, meter: Meter, grid: Grid) -> tuple[Floats, Floats]:
    """Return the watts, and the rows in which a sensor changed.

    A meter with no power sensor still has its energy in every five minutes.
    """
    watts, changed = np.zeros((2, grid.size))
    for entity, sign in meter.power:
        states = recorder.states(entity, grid.start, grid.end)
        unit = recorder.statistics[entity]["display_unit_of_measurement"]
        watts += sign * _WATTS.get(unit, np.nan) * _held(states, grid)
        rows = (states.index.to_numpy(float) - grid.start) // STEP
        changed[rows[rows >= 0].astype(int)] = 1
    if not meter.power:
        blocks = grid.at_step(_SHORT_TERM)
        for ids, sign in ((meter.plus, 1), (meter.minus, -1)):
            for id in ids:
                energy = recorder.rows(id, grid.start, grid.end, "5minute").energy
                means = energy.reindex(blocks.starts).to_numpy() / WH * HOUR / _SHORT_TERM
                watts += sign * resample(means, blocks, grid)
    return watts, changed


def _held(states: pd.Series, grid: Grid) -> Floats:
    """Return the mean in each row, where every value holds until the next."""
    starts = (states.index.to_numpy(float) * SECOND_US).round().astype(np.int64)
    ends = np.append(starts[1:], grid.end * SECOND_US)[: len(starts)]
    lasts = ends > starts
    spans = Spans(starts[lasts], ends[lasts], [])
    return place(spans, states.to_numpy()[lasts], [grid], keep_energy=False)


def step_of(changed: Floats) -> int | None:
    """Return the step at which a sensor is read, if that is worth more than hours.

    It is logged only when it changes, so its shorter waits tell.
    """
    waits = np.diff(np.flatnonzero(changed == 1)) * STEP
    step = round_step(np.quantile(waits, 0.25, method="lower")) if len(waits) else HOUR
    return step if step <= QUARTER else None


def agrees(fine: Floats, hourly: Floats) -> Flags:
    """Return the hours of `fine`, `[days, 24, rows]`, on days when it matches the counter.

    A sensor of one phase, or with the wrong sign or unit, does not. Nor does one that is stuck.
    """
    means = fine.mean(axis=-1)
    both = ~np.isnan(means + hourly)
    apart = np.abs(np.sum(means - hourly, axis=-1, where=both))
    close = apart <= _AGREE * np.sum(np.abs(hourly), axis=-1, where=both) + _AGREE_WH
    moves = np.fmax.reduce(fine, axis=-1) > np.fmin.reduce(fine, axis=-1)
    return (close & both.any(axis=-1))[:, None] & moves & ~np.isnan(hourly)
