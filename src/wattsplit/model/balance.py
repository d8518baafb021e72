"""Making the parts add up to the meter."""

from dataclasses import dataclass

import numpy as np

from wattsplit.readings import MAINS, Grid, Readings, resample
from wattsplit.readings.columns import EXPORT
from wattsplit.readings.resample import Floats

_EXPORT_W = -20.0  # below a current clamp's zero error
_EXPORT_SHARE = 0.001  # of the time; a few negative rows are glitches
_EXPORT_ROWS = 4


@dataclass(frozen=True)
class SiteProfile:
    """All that a split decides from the whole file rather than from nearby readings."""

    generates: bool  # if so, the mains is no upper limit on the loads

    @classmethod
    def of(cls, readings: Readings) -> "SiteProfile":
        mains = readings.column(MAINS)
        exports = mains < _EXPORT_W
        if EXPORT in readings.table:
            exports |= readings.column(EXPORT) > -_EXPORT_W
        least = max(_EXPORT_ROWS, _EXPORT_SHARE * np.count_nonzero(mains == mains))
        return cls(generates=bool(np.count_nonzero(exports) >= least))


def fit_under_mains(loads: Floats, mains: Floats, grid: Grid, network_step: int) -> None:
    """Scale `loads` `[appliances, rows]` in place so that they never exceed the mains.

    Rows that export are left alone. On a meter finer than the network, what a row cannot take moves
    to the rows of the same network step that have room, so an edge sharpens and loses no energy.
    """
    total = loads.sum(axis=0)
    limit = np.where(mains < _EXPORT_W, total, np.maximum(mains, 0))
    fitted = np.minimum(total, limit)
    if grid.step < network_step:
        coarse = grid.at_step(network_step)
        room = np.where(total > 0, limit - fitted, 0)
        left_over, all_room = resample(np.stack([total - fitted, room]), grid, coarse)
        filled = np.minimum(left_over / np.where(all_room > 0, all_room, np.inf), 1)
        fitted += room * resample(filled, coarse, grid)
    loads *= fitted / np.where(total > 0, total, 1)
