"""What the hourly network minimises. Errors are shares of each site's own meter."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d, binary_cross_entropy_with_logits

from hourly.examples import Batch
from hourly.network import CHANCES, GLANCED, OUTPUTS, HourlyNetwork

# For the outputs, then heating and cooling together, and always-on and fridge together. A small
# use weighs more, or it would be given up for the large ones.
_WEIGHTS = torch.tensor([0.6, 0.8, 1.4, 1.3, 1.2, 2.0, 1.0, 0.6, 0.6, 0.8, 0.6, 1.0])
_DEVIANCE, _TRAITS, _GLANCE = 0.15, 0.6, 0.15  # the weights of those terms
# What can be composed without end is never learnt by heart, so its truth beats any teacher.
_ENDLESS = "ev", "solar", "charge", "discharge", "battery", "business", "south"
_TAUGHT = torch.tensor([name not in _ENDLESS for name in (*OUTPUTS, "", "")])[:, None]
# The teachers' weight in each chance. What looks like a car comes from few homes, unlike the cars.
_TAUGHT_CHANCES = torch.tensor(
    [0.6 if name == "ev" else float(name not in (*_ENDLESS, "fridge")) for name in CHANCES]
)


def loss(network: HourlyNetwork, batch: Batch, teachers: Sequence[HourlyNetwork] = ()) -> Tensor:
    """With `teachers`, their mean stands for the truth, though not in learning the doubt."""
    said = network(batch.rows, batch.site, batch.file)
    size = batch.site[batch.file, :1, None] + 150
    watts, truth = _with_sums(said.watts) / size, batch.truth / size
    doubt = _doubt_loss(said.false, said.missed / size, *_where_known(watts, truth))
    shown = batch.shown
    if teachers:
        with torch.no_grad():
            lessons = [teacher(batch.rows, batch.site, batch.file) for teacher in teachers]
        taught = _with_sums(torch.stack([own.watts for own in lessons]).mean(0)) / size
        truth = torch.where(_TAUGHT & ~batch.rows[:, :1].isnan(), taught, truth)
        odds = torch.stack([own.odds for own in lessons]).mean(0)
        chances = odds.sigmoid()
        shown = torch.where(shown == shown, shown, chances).lerp(chances, _TAUGHT_CHANCES)

    watts, truth, known = _where_known(watts, truth)
    error = watts - truth
    # Absolute error by the hour learns medians; users pay for the energy in the whole window.
    by_use = error.abs().mean((0, 2)) + error.mean(2).abs().mean(0)
    deviance = _deviance(watts[:, :9], truth[:, :9]) * _WEIGHTS[:9]
    daily, counted = (avg_pool1d(own[:, :GLANCED], 24) for own in (truth, known))
    traits = binary_cross_entropy_with_logits(said.odds, shown.nan_to_num(), 1.0 * ~shown.isnan())
    return (
        (by_use * _WEIGHTS).sum()
        + _DEVIANCE * deviance.sum()
        + _GLANCE * _deviance(said.glance * counted, daily).sum()
        + _TRAITS * traits
        + doubt
    )


def _with_sums(watts: Tensor) -> Tensor:
    return torch.cat([watts, watts[:, :1] + watts[:, 1:2], watts[:, -1:] + watts[:, 5:6]], 1)


def _where_known(said: Tensor, truth: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return both with 0 where the truth is not known, and 1 for where it is."""
    known = (truth == truth).float()
    return said * known, truth.nan_to_num(), known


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
