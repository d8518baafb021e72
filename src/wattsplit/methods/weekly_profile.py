"""Each appliance's mean for the hour of the week: what habit alone predicts."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from wattsplit.methods import Method
from wattsplit.model import NetworkCard
from wattsplit.model.card import Record
from wattsplit.model.network import Array
from wattsplit.readings import MAINS
from wattsplit.training.data import TrainingData

_INPUTS = (MAINS, "weekday", "hour")


class Settings(Record):
    """There are none."""


@dataclass(frozen=True, eq=False)
class WeeklyProfile:
    card: NetworkCard
    watts: Array  # [appliances, hours of the week]

    def predict(self, inputs: Array) -> Array:
        return self.watts[:, _hour_of_week(inputs)]


def fit(
    data: TrainingData, settings: Settings, seed: int, progress: Callable[[float], None]
) -> WeeklyProfile:
    watts = np.stack([_profile(data, name) for name in data.card.names])
    progress(1.0)
    return WeeklyProfile(data.card.model_copy(update={"inputs": _INPUTS}), watts)


def _profile(data: TrainingData, name: str) -> Array:
    """An hour with no readings takes the other days' mean, or else the mean of all hours."""
    sums, counts = np.zeros((2, 7, 24))
    usable = [(site, site.trainable) for site in data.sites]
    for site, rows in usable + [(plug, ~plug.held_out) for plug in data.plugs]:
        watts = site.stack_watts([name])[0]
        known = rows & ~np.isnan(watts)
        hours = _hour_of_week(site.stack_inputs(_INPUTS))[known]
        sums += np.bincount(hours, watts[known], sums.size).reshape(sums.shape)
        counts += np.bincount(hours, minlength=sums.size).reshape(sums.shape)
    means = np.zeros(sums.shape)
    for pooled in ((0, 1), (0,), ()):
        count = counts.sum(pooled)
        means = np.where(count > 0, sums.sum(pooled) / np.maximum(count, 1), means)
    return means.ravel().astype(np.float32)


def _hour_of_week(inputs: Array) -> NDArray[np.intp]:
    _, weekday, hour = inputs
    return weekday.astype(np.intp) * 24 + hour.astype(np.intp)


METHOD = Method(fit, Settings, saves=False)
