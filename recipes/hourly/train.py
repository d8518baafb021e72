"""One stage of training the hourly network."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import feeding
import torch
from feeding import Feed

from hourly.compose import Composer, Mix
from hourly.examples import draw_samples
from hourly.loss import Held, Loss
from hourly.network import HourlyNetwork
from hourly.years import Library
from wattsplit.training import Progress
from wattsplit.training.loop import best_device, ramped
from wattsplit.training.muon import Muon


@dataclass(frozen=True)
class Stage:
    mix: Mix
    # A file's habits tell it from all others. If it comes round often, or soon, the network learns
    # what that file has by heart, and not how to see it.
    feed: Feed
    rate: float = 1.0  # a factor on the learning rate
    cools: bool = True  # else the rate is held, for a later stage to go on from
    windows: int = 2  # of one file, from which its signature is made
    held: Held | None = None  # to what the network says as the stage finds it

    def rate_at(self, done: float) -> float:
        return self.rate * ramped(0.05, 0.03, 0.005 if self.cools else 1, 0.97)(done)


def fit(
    network: HourlyNetwork,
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
        Loss(network, stage.held).to(best_device()),
        partial(draw_samples, Composer(library, stage.mix), stage.windows),
        stage.feed,
        rate=stage.rate_at,
        max_gradient=1.0,
        seed=seed,
        progress=progress,
        checkpoint=checkpoint,
    )


def _optimisers(network: HourlyNetwork) -> list[torch.optim.Optimizer]:
    """Muon for the hidden layers, and Adam for the first and the last."""
    weights = dict(network.named_parameters())
    outer = "stem", "head", "site_in", "to_encoder", "to_decoder"
    hidden = [name for name in weights if name.endswith("weight") and not name.startswith(outer)]
    rest = [weight for name, weight in weights.items() if name not in hidden]
    return [
        Muon([weights[name] for name in hidden], lr=0.01, decay=0.05),
        torch.optim.AdamW(rest, lr=0.003, betas=(0.9, 0.98), weight_decay=0.02, fused=True),
    ]
