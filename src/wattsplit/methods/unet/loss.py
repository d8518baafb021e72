"""What the default network minimises in training."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from wattsplit.methods.unet.network import LOW, SHARPNESS, Heads, Shape, UNet, gated
from wattsplit.model import NetworkCard
from wattsplit.training.loop import Batch, best_device, short_floats


class Terms(NamedTuple):
    """The weights of the loss's terms."""

    output: float  # absolute error of the watts that a split would show
    level: float  # absolute error of the power at the true level, while the appliance runs
    runs: float  # cross-entropy on whether it runs
    runs_high: float  # and on whether it is at its high level
    missed_high: float  # factor on missing the high level, which carries most of the energy
    energy: float = 0.0  # absolute error of each window's mean watts


def running_w(usual_w: float) -> float:
    """Return the power above which an appliance runs: low, to take in a programme's lulls."""
    return max(min(10.0, abs(usual_w) / 8), abs(usual_w) / 200)


class Objective:
    """The training loss."""

    def __init__(
        self, card: NetworkCard, weights: ArrayLike, terms: Terms, emphasis: ArrayLike = 1.0
    ) -> None:
        """`weights` is what a watt of each appliance's error counts for, and `emphasis` is a factor
        on its cross-entropies."""
        shape = Shape.model_validate(card.settings)
        pairs = zip(shape.usual_w, shape.standby_w, strict=True)
        running = [[running_w(usual) + abs(standby)] for usual, standby in pairs]
        self.terms, self.learns_doubt = terms, bool(card.block)
        self.weights, self.emphasis, self.running_w = (
            torch.tensor(values, dtype=torch.float32, device=best_device())
            for values in (weights, np.reshape(emphasis, (-1, 1)), running)
        )

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        assert isinstance(network, UNet)
        inputs, truth = batch
        # Neighbouring readings say nearly the same, so one of each patch is enough for a step.
        phase = int(torch.randint(network.shape.patch, ()))
        with short_floats():
            fine, middle = network.hidden(inputs)
            heads = network.heads(fine, phase)
            doubt = network.doubt(fine, middle) if self.learns_doubt else None
        truth = truth[:, :, phase :: network.shape.patch].contiguous()
        return self.compare(network, heads, doubt, truth)

    def compare(
        self, network: UNet, heads: Heads, doubt: tuple[Tensor, Tensor] | None, truth: Tensor
    ) -> Tensor:
        """Return the loss of the outputs for one reading of each patch."""
        terms, known, truth = self.terms, (truth == truth).float(), truth.nan_to_num()
        runs = (truth.abs() > self.running_w).float()
        high = runs * ((truth - network.standby_w).abs() > LOW * network.usual_w.abs())
        sharp = heads._replace(runs=heads.runs * SHARPNESS, runs_high=heads.runs_high * SHARPNESS)
        said = (gated(sharp) + network.standby_w) * known
        error = said - truth
        level = torch.lerp(heads.low, heads.high, high) + network.standby_w
        errors = terms.level * runs * (level - truth).abs() + terms.output * error.abs()
        if terms.energy:
            errors = errors + terms.energy * error.mean(2, keepdim=True).abs()
        high_weights = (known + (terms.missed_high - 1) * high) * self.emphasis
        said, error = (values.detach() / network.usual_w for values in (said, error))
        return (
            (errors.mean((0, 2)) * self.weights).mean()
            + terms.runs * binary_cross_entropy_with_logits(heads.runs, runs, known * self.emphasis)
            + terms.runs_high
            * binary_cross_entropy_with_logits(heads.runs_high, high, high_weights)
            + (_doubt_loss(*doubt, said, error, known) if doubt else 0)
        )


def _doubt_loss(
    false: Tensor, missed: Tensor, said: Tensor, error: Tensor, known: Tensor
) -> Tensor:
    """Score the network's guess at its own errors. It teaches the rest of the network nothing."""
    rows = torch.stack([said.relu(), error.relu(), (-error).relu(), known])
    said, too_much, too_little, known = rows.unflatten(3, (-1, 4)) @ rows.new_full((4,), 0.25)
    share = (too_much / (said + 1e-6)).clamp(max=1)
    poisson = known * missed.exp() - too_little * missed
    return binary_cross_entropy_with_logits(false, share, said) + poisson.mean()
