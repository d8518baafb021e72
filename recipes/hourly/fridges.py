"""A home's fridges and freezers, from the season and its base load: they, and what is always on.

Hourly readings show no more of them than that. The hourly network finds the base load well, but it
learns from too few homes how to divide it.
"""

import math
from collections import Counter
from typing import NamedTuple, Self

import numpy as np
import torch
from sklearn.linear_model import QuantileRegressor
from torch import Tensor

from hourly.varying import mean_w
from hourly.years import FRIDGE, HEATING, Library, known, weekly_means
from wattsplit.model.habits import daily_floor

_WARMEST = 205 / 365  # of a northern year
_MOST_BASE_W = 900.0  # few labelled homes have more
_MOST_OF_BASE = 0.5


def _summer(season: Tensor) -> Tensor:
    return torch.cos(2 * math.pi * (season - _WARMEST))


class Fridges(NamedTuple):
    """Their watts over the square root of the base load's: on average, and more in high summer."""

    level: float
    swing: float

    @classmethod
    def fit(cls, library: Library) -> Self:
        """Return those with the least error by the week, as a share of each real home's meter."""
        years = [year for year in library.years if known(year.uses)[[HEATING, FRIDGE]].all()]
        years = [year for year in years if year.study != "resstock"]
        counts, weeks = Counter(year.site for year in years), []
        summer = _summer((torch.arange(52) + 0.5) / 52).numpy()
        for year in years:
            true = year.uses[FRIDGE]
            root = weekly_means(true + daily_floor(year.rest)).clip(max=_MOST_BASE_W) ** 0.5
            weight = 1 / mean_w(year.rest + np.nansum(year.uses.clip(0), 0)) / counts[year.site]
            weeks.append(np.c_[root, root * summer, weekly_means(true), np.full(52, weight)])
        table = np.concatenate(weeks)
        *inputs, watts, weights = table[np.isfinite(table).all(axis=1)].T
        line = QuantileRegressor(alpha=0, fit_intercept=False).fit(np.c_[*inputs], watts, weights)
        return cls(*line.coef_.round(2).tolist())

    def watts(self, base_w: Tensor, season: Tensor, south: Tensor) -> Tensor:
        """Return their part of a base load. `season` is the share of the year since January."""
        summer = _summer(season + south / 2)
        watts = base_w.clamp(max=_MOST_BASE_W).sqrt() * (self.level + self.swing * summer)
        return torch.minimum(watts, _MOST_OF_BASE * base_w)
