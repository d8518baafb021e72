"""Training one hourly network: the base, a teacher, or the student of several teachers."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hourly.compose import Composer, Mix
from hourly.examples import Batch, Batches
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
    batches: int = 500  # in an epoch
    windows: int = 40  # in a batch


def fit(
    start: HourlyNetwork,
    library: Library,
    stage: Stage,
    seed: int,
    teachers: Sequence[HourlyNetwork],
    progress: Progress,
    checkpoint: Path | None,
) -> HourlyNetwork:
    """Train a copy for a fixed time. Nothing is held out, so the last weights are kept."""
    rng = np.random.default_rng(seed)
    source = Batches(Composer(library, stage.mix), rng, stage.windows)
    network, *teachers = (
        copy.deepcopy(own).to(best_device(), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        for own in (start, *teachers)
    )

    def batches() -> Iterator[Sequence[Tensor]]:
        for _ in range(stage.batches):
            yield source.draw()

    def judge(_: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        with short_floats():
            return loss(network, Batch(*batch), teachers)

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
                batches,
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
