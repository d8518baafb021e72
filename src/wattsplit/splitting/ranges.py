"""How far a part's energy can be from its estimate.

A network says how much of each block it doubts. The model's card says by what factor that doubt
had to be stretched, where the truth was known, for nine ranges in ten to hold it.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from wattsplit.model.card import Sign, Spread
from wattsplit.readings import Grid
from wattsplit.readings.resample import Floats

LEVEL_ERROR = 0.05  # of the estimate: meters disagree by this much even where nothing is in doubt
_DOUBT_IF_OWNED = 0.3  # of the false watts, beside those of a load that may not be there at all


class Doubt(NamedTuple):
    """One appliance in one stretch: for each block, the watts said, false and missed."""

    blocks: Grid
    watts: Floats

    def given(self, chance: float) -> Self:
        """Return the doubt at a site that has the load with this chance."""
        said, false, missed = self.watts
        kept = (_DOUBT_IF_OWNED + 1 - chance) / (_DOUBT_IF_OWNED + 1)
        return self._replace(watts=np.stack([said, false * kept, missed]))

    def kwh(self, period: Grid) -> Floats:
        """Return the three as energy within a period."""
        start, step, size = self.blocks
        first, last = np.clip(
            [(period.start - start) // step, -((start - period.end) // step)], 0, size
        )
        edges = (start + np.arange(first, last + 1) * step).clip(period.start, period.end)
        return self.watts[:, first:last] @ np.diff(edges) / 3.6e6


def sureness(doubts: Sequence[Doubt], seconds: float) -> tuple[float, float]:
    """Return by how many mean watts an appliance is more true than false, and their share of it."""
    said, false, _ = np.concatenate([d.watts * d.blocks.step for d in doubts], axis=1)
    sure = float((said - 2 * false).clip(min=0).sum())
    return sure / max(seconds, 1), sure / max(float(said.sum()), 1e-9)


class PartEnergy(NamedTuple):
    """A part's energy in a period, and the yardsticks for a smaller and a larger size [kWh]."""

    kwh: float
    below: float
    above: float

    @classmethod
    def of(cls, kwh: float, doubts: Sequence[Doubt], period: Grid) -> Self:
        """A part that no network doubts is its own yardstick."""
        size = abs(kwh)
        if not doubts:
            return cls(kwh, size, size)
        said, false, missed = sum((doubt.kwh(period) for doubt in doubts), np.zeros(3))
        false_share = false / said if said else 0.0
        taken = max(0.0, said - size) * (1 - false_share)  # by balancing, and perhaps true
        return cls(kwh, size * (false_share + LEVEL_ERROR), missed + taken + size * LEVEL_ERROR)

    def bounds(self, sign: Sign, factors: Sequence[float], turnover: float) -> tuple[float, float]:
        """Return the calibrated range, which `limits` has yet to cut to what is possible."""
        others = max(0.0, turnover - abs(self.kwh)) if self.above else 0.0
        yardsticks = self.below, self.above, others
        chosen = *factors[:2], factors[2] if self.kwh else factors[3]
        below, above, hidden = (f * y if y else 0 for f, y in zip(chosen, yardsticks, strict=True))
        above += hidden
        if sign == "both":
            below = above = max(below, above)
        less, more = (above, below) if sign == "generation" else (below, above)
        return self.kwh - less, self.kwh + more


def measured_bounds(kwh: float, gaps: Sequence[Doubt], period: Grid) -> tuple[float, float]:
    """A measured part is exact. Its doubt is how much less and more its gaps may hold."""
    _, less, more = sum((doubt.kwh(period) for doubt in gaps), np.zeros(3))
    return kwh - less, kwh + more


def stretch_factors(spreads: Sequence[Spread], days: float) -> list[float]:
    """Return a period's four factors, as in `Spread`. Uncalibrated, nothing is ruled out."""
    if not spreads:
        return [np.inf, np.inf, 0.0, 0.0]
    length, known = np.log(max(days, 1e-6)), np.log([spread.days for spread in spreads])
    rows = [
        (s.below, s.above, s.hidden, s.hidden if s.unfound is None else s.unfound) for s in spreads
    ]
    return [float(np.interp(length, known, side)) for side in zip(*rows, strict=True)]
