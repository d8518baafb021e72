"""The fine network's layers, and one stage of its training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from fine.compose import Composer, Mix
from wattsplit.appliances import kind_of
from wattsplit.methods.unet import optimisers_for
from wattsplit.methods.unet.loss import Objective, Terms
from wattsplit.methods.unet.network import Shape, UNet
from wattsplit.model import Appliance, NetworkCard
from wattsplit.readings import MAINS
from wattsplit.training import Progress
from wattsplit.training.checkpoint import Checkpoint
from wattsplit.training.loop import Batch, Schedule, ramped, run_training, seeded


class Head(NamedTuple):
    usual_w: float  # when it runs
    mean_w: float  # about, in a home that has one
    on_w: float  # if its kind has no threshold
    emphasis: float = 1.0  # in the loss: a rare load's lesson would drown in the fridge's


HEADS = {
    "fridge": Head(120, 60, 0),
    "kettle": Head(2200, 15, 0, 2),
    "microwave": Head(1200, 8, 0, 2.5),
    "dishwasher": Head(1100, 25, 0, 1.5),
    "washing_machine": Head(1400, 15, 0, 1.2),
    "dryer": Head(2500, 70, 500),
    "oven": Head(2200, 25, 200),
    "shower": Head(8000, 35, 950),
    # Learnt so that they are not taken for the others. The second look reports them.
    "water_heater": Head(3000, 400, 500, 0.3),
    "compressor": Head(1200, 500, 300, 0.15),
    "ev": Head(4000, 300, 500, 0.2),
}
WINDOW = 2304  # rows of 10 s
_TERMS = Terms(output=0.3, level=0.7, runs=14, runs_high=40, missed_high=1.2)
_RATES, _DECAYS = (0.01, 0.003), (0.025, 0.01)  # of Muon and of AdamW
_WARM_UP = 200  # batches


@dataclass(frozen=True)
class Stage:
    mix: Mix
    epochs: int
    last: bool = True  # the rate cools and the doubt is learnt; else a later stage goes on from it
    batches: int = 500  # in an epoch
    windows: int = 32  # in a batch


def new_network(widths: tuple[int, int, int], seed: int) -> UNet:
    """Each position is a minute, so a meter that is read by the minute has one reading in each."""
    shape = Shape(
        patch=6,
        widths=widths,
        two_layers=True,
        centres=(800.0,),
        spreads=(800.0,),
        usual_w=tuple(head.usual_w for head in HEADS.values()),
        standby_w=(0.0,) * len(HEADS),
    )
    with seeded(seed):
        return UNet([MAINS], shape)


def card_of(network: UNet, names: Iterable[str]) -> NetworkCard:
    appliances = tuple(
        Appliance(name=name, sign="load", on_w=kind_of(name).on_w or own.on_w, mean_w=own.mean_w)
        for name in names
        for own in [HEADS[name]]
    )
    return network.shape.on_card(NetworkCard(step=10, max_step=60, appliances=appliances))


def fit(
    network: UNet, composer: Composer, stage: Stage, progress: Progress, checkpoint: Path | None
) -> None:
    """Train in place for a fixed time. Nothing is held out, so the last weights are kept."""
    _, mean_w, _, emphasis = np.array([*HEADS.values()]).T
    card = card_of(network, HEADS).model_copy(update={} if stage.last else {"block": None})
    # Halfway between counting every watt alike and counting every appliance alike.
    objective = Objective((), card, 1 / np.sqrt(20 * mean_w), _TERMS, emphasis)

    def batches() -> Iterator[Batch]:
        for _ in range(stage.batches):
            yield [torch.from_numpy(array) for array in composer.batch(stage.windows)]

    rise = min(_WARM_UP / (stage.epochs * stage.batches), 0.1)
    rate = ramped(0.05, rise, 0.005 if stage.last else 1, 1)
    torch.set_flush_denormal(True)  # which would else halve the speed
    try:
        with seeded(0):
            run_training(
                network,
                optimisers_for(network, _RATES, _DECAYS, stage.last),
                objective.loss,
                batches,
                stage.batches,
                objective.validate,
                Schedule(stage.epochs, rate=rate, max_gradient=2.0, keep_last=True),
                progress,
                Checkpoint(checkpoint, composer.rng) if checkpoint else None,
            )
    finally:
        torch.set_flush_denormal(False)
    network.cpu()
