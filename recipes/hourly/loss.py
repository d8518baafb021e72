"""What the hourly network minimises. Errors are shares of each site's own meter."""

from copy import deepcopy
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, binary_cross_entropy_with_logits

from hourly.network import CHANCES, GLANCED, OUTPUTS, HourlyNetwork
from wattsplit.training.loop import Batch, short_floats

# For the outputs, then heating and cooling together, and always-on and fridge together. A small
# use weighs more, or it would be given up for the large ones.
_WEIGHTS = 0.6, 0.8, 1.4, 1.3, 1.2, 2.0, 1.0, 0.6, 0.6, 0.8, 0.6, 1.0
_DEVIANCE, _TRAITS, _GLANCE = 0.15, 0.6, 0.15  # the weights of those terms
_FEW_HOMES = "heating", "air_conditioner", "water_heater", "fridge", "laundry", "always_on"

Held = Literal["uses of few homes", "usual sites"]


class Loss(nn.Module):
    """What is `held` is learnt from what the network said at the `start`.

    The uses that few real homes show are held by half. In a long training the network would else
    learn those homes by heart, while it is still getting better at cars and solar. The usual
    sites are held wholly, so that a round on unusual ones hardly changes their answers.
    """

    def __init__(self, start: HourlyNetwork, held: Held | None) -> None:
        super().__init__()
        self.anchor = deepcopy(start) if held else None
        self.held, self.weights = held, nn.Buffer(torch.tensor(_WEIGHTS))
        self.held_watts, self.held_chances = (
            nn.Buffer(torch.tensor([0.5 * (name in _FEW_HOMES) for name in names]))
            for names in (OUTPUTS, CHANCES)
        )

    def forward(self, network: HourlyNetwork, samples: Batch) -> Tensor:
        """Score some `Samples`."""
        *windows, files = samples
        rows, true_w, site, shown, unusual = (own.flatten(0, 1).float() for own in windows)
        same = (files[:, None] == files[:, :, None]).float()
        with short_floats():
            said = network(rows, site, same)
        wanted_w = true_w
        if self.anchor:
            with torch.no_grad(), short_floats():
                held = self.anchor(rows, site, same)
            held_w = _with_sums(held.watts) + 0 * rows[:, :1]  # NaN in a gap
            chances = held.odds.sigmoid()
            if self.held == "usual sites":
                wanted_w = torch.where(unusual[..., None] > 0, true_w, held_w)
                shown = torch.where(unusual > 0, shown, chances)
            else:
                half = _with_sums(self.held_watts[None, :, None]).clamp(max=0.5)
                wanted_w = true_w + half * (held_w - true_w)
                shown = shown + self.held_chances * (chances - shown)
        size, known = site[:, :1, None] + 150, (wanted_w == wanted_w).float()
        wanted = wanted_w.nan_to_num() / size
        watts = _with_sums(said.watts) * known / size
        error = watts - wanted
        # Absolute error by the hour learns medians; users pay for the energy in the whole window.
        by_use = error.abs().mean((0, 2)) + error.mean(2).abs().mean(0)
        deviance = _deviance(watts[:, :9], wanted[:, :9]) * self.weights[:9]
        daily, counted = (avg_pool1d(own[:, :GLANCED], 24) for own in (wanted, known))
        asked = (shown == shown).float()
        return (
            (by_use * self.weights).sum()
            + _DEVIANCE * deviance.sum()
            + _GLANCE * _deviance(said.glance * counted, daily).sum()
            + _TRAITS * binary_cross_entropy_with_logits(said.odds, shown.nan_to_num(), asked)
            + _doubt_loss(said.false, said.missed / size, watts, true_w / size)
        )


def _with_sums(watts: Tensor) -> Tensor:
    return torch.cat([watts, watts[:, :1] + watts[:, 1:2], watts[:, -1:] + watts[:, 5:6]], 1)


def _deviance(said: Tensor, truth: Tensor) -> Tensor:
    """Poisson's, which learns means and keeps rare loads alive."""
    near, true = said.abs() + 0.003, truth.abs() + 0.003
    return (near - true + true * (true / near).log()).mean((0, 2))


def _doubt_loss(false: Tensor, missed: Tensor, said: Tensor, truth: Tensor) -> Tensor:
    """Fit the 5% and 95% quantiles of a window's energy. It teaches the rest nothing."""
    count, known = false.shape[1], (truth == truth).float()
    said, truth, seen = (
        rows[:, :count].unflatten(2, (-1, 24)).mean(3)
        for rows in (said.detach().abs() * known, truth.nan_to_num().abs(), known)
    )
    short = (truth - said).mean(2)
    below, above = short + (said * false).mean(2), short - (missed * seen).mean(2)
    pinball = torch.maximum(0.05 * below, -0.95 * below) + torch.maximum(
        0.95 * above, -0.05 * above
    )
    return pinball.mean()
