"""From stamped rows to Readings."""

import numpy as np
import pandas as pd

from wattsplit.readings.resample import Grid
from wattsplit.readings.types import Readings, Stretch


def from_table(table: pd.DataFrame, name: str = "the readings") -> Readings:
    """Put watts indexed by time on a regular clock."""
    step = int(np.median(np.diff(table.index.as_unit("s").asi8)))
    table = table.astype(float).resample(f"{step}s", origin="start").mean().rename_axis("time")
    grid = Grid(int(table.index[0].timestamp()), step, len(table))
    return Readings(table, (Stretch(0, grid),), name)
