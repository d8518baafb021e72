"""What the hourly network minimises. Errors are shares of each site's own meter."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, binary_cross_entropy_with_logits

from hourly.network import GLANCED, HourlyNetwork
from wattsplit.training.loop import Batch, short_floats

# For the outputs, then heating and cooling together, and always-on and fridge together. A small
# use weighs more, or it would be given up for the large ones.
_WEIGHTS = 0.6, 0.8, 1.4, 1.3, 1.2, 2.0, 1.0, 0.6, 0.6, 0.8, 0.6, 1.0
_DEVIANCE, _TRAITS, _GLANCE = 0.15, 0.6, 0.15  # the weights of those terms


class Loss(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Buffer(torch.tensor(_WEIGHTS))

    def forward(self, network: HourlyNetwork, samples: Batch) -> Tensor:
        """Score some `Samples`."""
        *windows, files = samples
        rows, truth, site, shown = (own.flatten(0, 1).float() for own in windows)
        same = (files[:, None] == files[:, :, None]).float()
        with short_floats():
            said = network(rows, site, same)
        size, known = site[:, :1, None] + 150, (truth == truth).float()
        watts, truth = _with_sums(said.watts) * known / size, truth.nan_to_num() / size
        error = watts - truth
        # Absolute error by the hour learns medians; users pay for the energy in the whole window.
        by_use = error.abs().mean((0, 2)) + error.mean(2).abs().mean(0)
        deviance = _deviance(watts[:, :9], truth[:, :9]) * self.weights[:9]
        daily, counted = (avg_pool1d(own[:, :GLANCED], 24) for own in (truth, known))
        asked = (shown == shown).float()
        return (
            (by_use * self.weights).sum()
            + _DEVIANCE * deviance.sum()
            + _GLANCE * _deviance(said.glance * counted, daily).sum()
            + _TRAITS * binary_cross_entropy_with_logits(said.odds, shown.nan_to_num(), asked)
            + _doubt_loss(said.false, said.missed / size, watts, truth, known)
        )


def _with_sums(watts: Tensor) -> Tensor:
    return torch.cat([watts, watts[:, :1] + watts[:, 1:2], watts[:, -1:] + watts[:, 5:6]], 1)


def _deviance(said: Tensor, truth: Tensor) -> Tensor:
    """Poisson's, which learns means and keeps rare loads alive."""
    near, true = said.abs() + 0.003, truth.abs() + 0.003
    return (near - true + true * (true / near).log()).mean((0, 2))


def _doubt_loss(
    false: Tensor, missed: Tensor, said: Tensor, truth: Tensor, known: Tensor
) -> Tensor:
    """Fit the 5% and 95% quantiles of a window's energy. It teaches the rest nothing."""
    count = false.shape[1]
    said, truth, seen = (
        rows[:, :count].unflatten(2, (-1, 24)).mean(3)
        for rows in (said.detach().abs(), truth.abs(), known)
    )
    short = (truth - said).mean(2)
    below, above = short + (said * false).mean(2), short - (missed * seen).mean(2)
    pinball = torch.maximum(0.05 * below, -0.95 * below) + torch.maximum(
        0.95 * above, -0.05 * above
    )
    return pinball.mean()
