"""How far an appliance's energy can be from its estimate.

A network says how much of each block it doubts. The model's card says by what factor that doubt
had to be stretched, where the truth was known, for nine ranges in ten to hold it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattsplit.model.card import Spread
from wattsplit.readings import Grid
from wattsplit.readings.resample import Floats

_LEVEL_ERROR = 0.05  # of the estimate: meters disagree by this much even where nothing is in doubt


class Doubt(NamedTuple):
    """One appliance in one stretch: for each block, the watts said, false and missed."""

    blocks: Grid
    watts: Floats

    def kwh(self, start: float, end: float) -> Floats:
        """Return the three as energy between two Unix seconds."""
        edges = self.blocks.start + np.arange(self.blocks.size + 1) * self.blocks.step
        return self.watts @ np.diff(edges.clip(start, end)) / 3.6e6


def yardsticks(kwh: float, said: float, false: float, missed: float) -> tuple[float, float]:
    """Return the energies [kWh] by which the range below and above an estimate is measured.

    `kwh` is the size of the balanced estimate; what balancing took from the network's may be true.
    """
    false_share = false / said if said else 0.0
    taken = max(0.0, said - kwh) * (1 - false_share)
    return kwh * (false_share + _LEVEL_ERROR), missed + taken + kwh * _LEVEL_ERROR


def stretch_factors(spreads: Sequence[Spread], days: float) -> tuple[float, float]:
    """Return the factors below and above for a period. Errors average out over a longer one."""
    if not spreads:
        return np.inf, np.inf
    known = np.log([spread.days for spread in spreads])
    below, above = (
        float(np.interp(np.log(max(days, 1e-6)), known, [getattr(s, side) for s in spreads]))
        for side in ("below", "above")
    )
    return below, above
