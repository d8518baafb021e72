"""A small network that reads a whole file's histograms, for a second opinion on what a site has.

The hourly network learns from a few weeks of each file, and this one from all of it. Their errors
differ, so together they find fewer loads that are not there.
"""

from functools import partial
from pathlib import Path

import feeding
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hourly.compose import Composer
from hourly.examples import draw_example
from hourly.network import CHANCES, LEVELS, LOG_WEEKS, ROUNDING, SHARES, leaky, squash
from hourly.train import Stage
from hourly.years import Library
from wattsplit.model.histograms import BINS, CHANNELS, HEIGHTS, histograms
from wattsplit.readings import Array
from wattsplit.training import Progress
from wattsplit.training.loop import Batch, best_device
from wattsplit.training.muon import Muon

# Each chance that it learns, and its weight in the loss.
LEARNT = {
    "ev": 2,
    "solar": 1.5,
    "water_heater": 1.5,
    "heating": 0.4,
    "air_conditioner": 0.4,
    "battery": 0.3,
}
ASKED = "ev", "solar", "water_heater", "battery"  # the rest are learnt as their look-alikes
_PLACES = [CHANCES.index(name) for name in LEARNT]
_FILES = 8  # in a draw


class PresenceNetwork(nn.Module):
    """Takes histograms and the site's vector, and returns the log-odds of `LEARNT`.

    Of the vector it reads only how the site was metered. With its habits it learnt homes by heart.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.meter = nn.Linear(3, width)
        self.stem = nn.Conv1d(len(CHANNELS) * HEIGHTS, width, 1)
        self.places = nn.Parameter(torch.zeros(width, BINS))
        self.near = nn.Conv1d(width, width, 5, padding=2)
        self.halve = nn.Conv1d(width, width, 4, 2, 1)
        self.far = nn.Conv1d(width, width, 3, padding=2, dilation=2)
        self.hidden, self.head = nn.Linear(3 * width, 96), nn.Linear(96, len(LEARNT))

    def forward(self, counts: Tensor, site: Tensor) -> Tensor:
        first = CHANNELS.index("season_cos")
        count, daily, season, weekly = counts.split([1, first - 1, 2, len(CHANNELS) - first - 2], 1)
        season = season * torch.where(site[:, -1:, None, None] > 0, -1.0, 1.0)  # in the south
        shares = torch.cat([daily, season, weekly], 1) * (2 / (count + 0.03))
        x = torch.cat([torch.log(1 + 30 * count), shares], 1).flatten(1, 2)
        meter = [squash(site[:, ROUNDING]), site[:, LOG_WEEKS], site[:, LEVELS + SHARES]]
        metered = leaky(self.meter(torch.stack(meter, 1)))
        x = leaky(self.stem(x) + self.places + metered[..., None])
        x = leaky(self.halve(x + leaky(self.near(x))))
        x = x + leaky(self.far(x))
        pooled = torch.cat([x.mean(2), x.amax(2), metered], 1)
        return self.head(leaky(self.hidden(functional.dropout(pooled, 0.2, self.training))))


def _draw(composer: Composer, rng: Generator) -> tuple[NDArray[np.float16], Array, Array]:
    files = [draw_example(composer, rng) for _ in range(_FILES)]
    return (
        np.array([histograms(file.rows) for file in files], np.float16),
        np.array([np.r_[file.site, file.owned[-1]] for file in files], np.float32),
        np.array([file.shown[_PLACES] for file in files]),
    )


def _loss(weights: Tensor, network: PresenceNetwork, files: Batch) -> Tensor:
    counts, site, shown = files
    odds, asked = network(counts.float(), site), (shown == shown) * weights
    return functional.binary_cross_entropy_with_logits(odds, shown.nan_to_num(), asked)


def _optimisers(network: PresenceNetwork) -> list[torch.optim.Optimizer]:
    weights = dict(network.named_parameters())
    hidden = [weights.pop(f"{name}.weight") for name in ("near", "halve", "far", "hidden")]
    return [
        Muon(hidden, lr=0.01, decay=0.1),
        torch.optim.AdamW(weights.values(), lr=0.004, weight_decay=0.1, fused=True),
    ]


def fit(
    network: PresenceNetwork,
    library: Library,
    stage: Stage,
    seed: int,
    progress: Progress,
    checkpoint: Path | None,
) -> None:
    """Train in place."""
    feeding.fit(
        network,
        _optimisers,
        partial(_loss, torch.tensor([*LEARNT.values()], device=best_device())),
        partial(_draw, Composer(library, stage.mix)),
        stage.feed,
        rate=stage.rate_at,
        max_gradient=1.0,
        seed=seed,
        progress=progress,
        checkpoint=checkpoint,
    )
