"""The CNN-BiLSTM's training windows, and the step from its watts to on or off."""

from dataclasses import dataclass

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.methods._cnn_bilstm_network import Layers
from wattsplit.methods._examples import Rows
from wattsplit.model.network import Array
from wattsplit.readings import MAINS
from wattsplit.training.data import TrainingData

_CUTS = 64  # candidates


@dataclass(frozen=True, eq=False)
class Examples:
    """Every site end to end, with one window for each row that has the mains and a sub-meter."""

    mains: Array  # [rows]; between sites lie a window's worth of repeated readings
    watts: Array  # [rows, appliances]; NaN where not metered
    training: Rows
    validation: Rows
    layers: Layers

    @classmethod
    def of(cls, data: TrainingData, layers: Layers) -> "Examples":
        if data.plugs:
            raise WattsplitError(
                f"{data.plugs[0].name} has no mains, and cnn-bilstm cannot learn from a plug's "
                "log. Leave it out, or use the default method."
            )
        pad = layers.window
        mains = np.concatenate([np.pad(s.inputs[MAINS], pad, "edge") for s in data.sites])
        watts = np.concatenate(
            [np.pad(s.stack_watts(data.card.names).T, ((pad, pad), (0, 0))) for s in data.sites]
        )
        metered = ~np.isnan(watts).all(axis=1)
        trainable = np.concatenate([np.pad(s.trainable, pad) for s in data.sites])
        held_out = np.concatenate([np.pad(s.held_out, pad) for s in data.sites])
        training, validation = (np.flatnonzero(rows & metered) for rows in (trainable, held_out))
        return cls(mains, watts, training, validation if len(validation) else training, layers)

    def windows(self, rows: Rows) -> Array:
        """Return the mains [W] around each row: `[rows, readings]`."""
        return self.mains[rows[:, None] + np.arange(self.layers.window) - self.layers.reach]


def choose_cut(truth: Array, estimate: Array, on_w: float) -> tuple[float, float]:
    """Return the estimate [W] below which an appliance is best called off, and its standby [W].

    Squared error leaves a haze of a few watts where an appliance is off, which would pass a low
    threshold. The cut is the one with the best F1. It is 0 if that would add to the error in watts,
    as it does for a load that varies smoothly.
    """
    known = ~np.isnan(truth)
    truth, estimate = truth[known], estimate[known]
    on, size = np.abs(truth) > on_w, np.abs(estimate)
    if on.all():
        return 0.0, 0.0
    cuts = np.geomspace(on_w, max(on_w, size.max()), _CUTS)
    hits = np.array([np.count_nonzero(size[on] > cut) for cut in cuts])
    said = np.array([np.count_nonzero(size > cut) for cut in cuts])
    cut = float(cuts[np.argmax(hits / np.maximum(1, said + on.sum()))])
    standby, off = float(np.median(truth[~on])), size < cut
    helps = np.abs(truth[off] - standby).sum() < np.abs(truth[off] - estimate[off]).sum()
    return (cut, standby) if helps else (0.0, 0.0)
