"""The fine network's layers, and its training."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import feeding
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from fine.compose import Composer, Mix
from wattsplit.appliances import kind_of
from wattsplit.methods.unet import optimisers_for
from wattsplit.methods.unet.loss import Objective, Terms
from wattsplit.methods.unet.network import Heads, Shape, UNet
from wattsplit.model import Appliance, NetworkCard
from wattsplit.readings import MAINS
from wattsplit.training import Progress
from wattsplit.training.loop import Batch, ramped, seeded, short_floats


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
_TERMS = Terms(output=1.0, level=1.7, runs=14, runs_high=40, missed_high=1.2)
_RATES, _DECAYS = (0.012, 0.003), (0.04, 0.01)  # of Muon and of AdamW
_WARM_UP = 0.02  # of the training
_PATCH = 6  # rows
_DRAWN = 128  # windows at a time, at most


@dataclass(frozen=True)
class Stage:
    mix: Mix
    batches: int
    windows: int = 512  # in a batch
    uses: float = 2.5  # of each window
    pool: int = 200_000  # windows, of 18 kB each


def new_network(widths: tuple[int, int, int], seed: int) -> UNet:
    """Each position is a minute, so a meter that is read by the minute has one reading in each."""
    shape = Shape(
        patch=_PATCH,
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


def draw(composer: Composer, count: int, rng: Generator) -> list[NDArray[Any]]:
    """Return the mains, a phase for each window, and the truth at that row of each patch.

    Neighbouring readings say nearly the same, so one of each patch is enough.
    """
    mains, truth = composer.batch(rng, count)
    phases, patches = rng.integers(_PATCH, size=count), truth.reshape(*truth.shape[:2], -1, _PATCH)
    some = patches[np.arange(count), :, :, phases].clip(max=np.finfo(np.float16).max)
    return [mains.copy(), phases, some.astype(np.float16)]


def loss(objective: Objective, network: UNet, batch: Batch) -> Tensor:
    mains, phases, truth = batch
    with short_floats():
        fine, middle = network.hidden(mains)
        every = network.heads(fine)
        doubt = network.doubt(fine, middle)
    chosen = phases.view(-1, 1, 1, 1).expand(-1, truth.shape[1], 1, truth.shape[2])
    patches = (own[:, :, 0].unflatten(1, (-1, _PATCH)) for own in every)
    heads = Heads(*(own.gather(2, chosen)[:, :, 0].float() for own in patches))
    return objective.compare(network, heads, doubt, truth.float())


def fit(
    network: UNet, composer: Composer, stage: Stage, progress: Progress, checkpoint: Path | None
) -> None:
    _, mean_w, _, emphasis = np.array([*HEADS.values()]).T
    # Halfway between counting every watt alike and counting every appliance alike.
    objective = Objective(card_of(network, HEADS), 1 / np.sqrt(20 * mean_w), _TERMS, emphasis)
    feeding.fit(
        network,
        partial(optimisers_for, rates=_RATES, decays=_DECAYS, learns_doubt=True),
        partial(loss, objective),
        partial(draw, composer, min(_DRAWN, stage.windows)),
        feeding.Feed(stage.batches, stage.windows, stage.uses, stage.pool),
        rate=ramped(0.05, _WARM_UP, 0.005, 1),
        max_gradient=2.0,
        seed=len(composer.homes),
        progress=progress,
        checkpoint=checkpoint,
    )
