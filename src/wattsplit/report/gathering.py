"""Millions of rows to the few cells that a chart has, in one pass over each column."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from wattsplit.readings import Grid, Stretch
from wattsplit.readings.resample import Floats

Keep = Literal["mean", "max", "min"]


def gather(watts: Floats, stretches: Sequence[Stretch], grid: Grid, keep: Keep = "mean") -> Floats:
    """Return the watts in each cell of `grid`, and NaN in gaps.

    A row belongs to the cell that it starts in; one that is longer than the cells fills several.
    """
    extreme = {"max": np.fmax, "min": np.fmin}.get(keep)
    result, seconds = np.full(grid.size, np.nan if extreme else 0.0), np.zeros(grid.size)
    for stretch in stretches:
        first = max(0, (stretch.grid.start - grid.start) // grid.step)
        last = min(grid.size, -((grid.start - stretch.grid.end) // grid.step))
        edges = grid.start - stretch.grid.start + np.arange(first, last + 1) * grid.step
        rows = (edges if stretch.step > grid.step else edges + stretch.step - 1) // stretch.step
        rows = rows.clip(0, stretch.grid.size)
        starts = rows[:-1][rows[:-1] < stretch.grid.size]
        if stretch.step <= grid.step:
            starts = starts[starts < rows[-1:]]
        if not len(starts):
            continue
        own = watts[stretch.rows][starts[0] : max(rows[-1], starts[-1] + 1)]
        starts, cells = starts - starts[0], slice(first, first + len(starts))
        if extreme:
            result[cells] = extreme(result[cells], extreme.reduceat(own, starts))
            continue
        count = np.diff(starts, append=len(own)).clip(min=1)
        if (gaps := np.isnan(own)).any():
            own = np.where(gaps, 0, own)
            count -= np.add.reduceat(gaps, starts, dtype=np.int32)
        weight = min(stretch.step, grid.step)
        result[cells] += weight * np.add.reduceat(own, starts)
        seconds[cells] += weight * count
    return result if extreme else result / np.where(seconds > 0, seconds, np.nan)
