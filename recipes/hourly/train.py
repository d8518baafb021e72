"""One stage of training the hourly network."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hourly.compose import Composer, Mix
from hourly.examples import Batch, batches
from hourly.loss import loss
from hourly.network import HourlyNetwork
from hourly.years import Library
from wattsplit.training import Progress
from wattsplit.training.checkpoint import Checkpoint
from wattsplit.training.loop import (
    Schedule,
    best_device,
    ramped,
    run_training,
    seeded,
    short_floats,
)
from wattsplit.training.muon import Muon


@dataclass(frozen=True)
class Stage:
    mix: Mix
    epochs: int
    rate: float = 1.0  # a factor on the learning rate
    cools: bool = True  # else the rate is held, for a later stage to go on from
    batches: int = 1700  # in an epoch
    samples: int = 20  # in a batch
    draws: int = 6  # samples of a file


def fit(
    start: HourlyNetwork,
    library: Library,
    stage: Stage,
    seed: int,
    progress: Progress,
    checkpoint: Path | None,
) -> HourlyNetwork:
    """Train a copy for a fixed time. Nothing is held out, so the last weights are kept."""
    rng = np.random.default_rng(seed)
    composer = Composer(library, stage.mix)
    network = copy.deepcopy(start).to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]

    def judge(_: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        with short_floats():
            return loss(network, Batch(*batch))

    rate = ramped(0.05, 0.03, 0.005 if stage.cools else 1, 0.97)
    schedule = Schedule(
        stage.epochs, rate=lambda done: stage.rate * rate(done), max_gradient=1.0, keep_last=True
    )
    torch.set_flush_denormal(True)  # which would else halve the speed
    try:
        with seeded(seed):
            run_training(
                network,
                _optimisers(network),
                judge,
                lambda: batches(composer, rng, stage.batches, stage.samples, stage.draws),
                stage.batches,
                lambda _: 0.0,
                schedule,
                progress,
                Checkpoint(checkpoint, rng) if checkpoint else None,
            )
    finally:
        torch.set_flush_denormal(False)
    return network.cpu()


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
