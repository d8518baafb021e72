"""A sequence-to-sequence network with a gate, which predicts the states of a site's loads.

After "Application of attention mechanism enhanced neural network in non-invasive load monitoring
of industrial power data". docs/gated-seq2seq.md maps its equations to this code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import nn

from wattsplit.errors import WattsplitError
from wattsplit.methods import Method
from wattsplit.methods.gated_seq2seq.days import Days, choose_inputs, measure_scales
from wattsplit.methods.gated_seq2seq.network import (
    Encoding,
    FusionName,
    GatedSeq2Seq,
    GatedShape,
    cross_entropy,
)
from wattsplit.methods.gated_seq2seq.states import (
    Classes,
    Codebook,
    LoadStates,
    find_states,
    label_site,
)
from wattsplit.model import Architecture, NetworkCard, OnnxNetwork
from wattsplit.model.card import Record
from wattsplit.readings import Array
from wattsplit.training import Progress
from wattsplit.training.data import TrainingData
from wattsplit.training.export import export_network
from wattsplit.training.loop import Batch, Schedule, best_device, run_training, seeded

ARCHITECTURE = Architecture(name="gated-seq2seq", version=1)
STEP = 900  # so that a day has at most 96 steps
JOINT_COVERAGE = 0.95
_DAYS_AT_ONCE = 32


class Settings(Record):
    """What a caller may change. The defaults cope better with later months than `PAPER` does."""

    states: dict[str, Annotated[int, Field(ge=1, le=64)]] = Field(default_factory=dict)
    output: Literal["auto", "joint", "per_load"] = "auto"
    epochs: int = Field(default=50, ge=1, le=100_000)
    optimiser: Literal["sgd", "adam", "rmsprop"] = "adam"
    rate: float = Field(default=0.005, gt=0, le=10)
    anneal: bool = True  # lower the rate to zero along the way
    momentum: float = Field(default=0.99, ge=0, lt=1)  # of SGD
    batch_days: int | None = Field(default=None, ge=1, le=1024)  # None: a twentieth, up to 16
    hide: float = Field(default=0.25, ge=0, le=1)  # how often a day loses electrical inputs
    swap: float = Field(default=0.3, ge=0, le=1)  # how often a load comes from another day
    electrical: bool = True
    fusion: FusionName = "gate"
    encoding: Encoding = "steps"


PAPER = Settings(
    output="joint", optimiser="sgd", rate=0.001, anneal=False, batch_days=1, hide=0, swap=0
)


@dataclass(frozen=True, eq=False)
class Coding:
    """The states and the joint code that the training rows give."""

    loads: list[LoadStates]
    labels: list[Classes]  # of each site
    codebook: Codebook
    coverage: float  # the share of validation steps that have a code

    @property
    def default_output(self) -> str:
        return "joint" if self.coverage >= JOINT_COVERAGE else "per_load"


@dataclass(frozen=True, eq=False)
class StateNetwork:
    """A network before export. As a `Network`, it gives each load's state in place of watts."""

    module: GatedSeq2Seq
    card: NetworkCard
    training_loss: list[float]
    validation_loss: list[float]

    def predict(self, inputs: Array) -> Array:
        with torch.no_grad():
            return self.module.read(torch.tensor(inputs)).T.float().numpy()


def fit(data: TrainingData, settings: Settings, seed: int, progress: Progress) -> OnnxNetwork:
    """Find the states, learn to predict them, and export the network with its table of watts."""
    trained = train(data, encode(data, settings, seed), settings, seed, progress)
    return export_network(trained.module, trained.card)


def encode(data: TrainingData, settings: Settings, seed: int) -> Coding:
    """Turn every load's readings into states, and number their combinations."""
    loads = find_states(data.sites, data.card.names, settings.states, seed)
    labels = [label_site(site, loads) for site in data.sites]
    pairs = list(zip(labels, data.sites, strict=True))
    codebook = Codebook.of(np.concatenate([states[site.trainable] for states, site in pairs]))
    held_out = np.concatenate([states[site.held_out] for states, site in pairs])
    return Coding(loads, labels, codebook, codebook.coverage(held_out))


def train(
    data: TrainingData, coding: Coding, settings: Settings, seed: int, progress: Progress
) -> StateNetwork:
    """Train on whole days, and keep the weights whose watts validate best."""
    shape = choose_shape(data, coding, settings)
    joint = shape.codes is not None
    targets = [coding.codebook.encode(rows)[:, None] if joint else rows for rows in coding.labels]
    learning = Days.of(data, shape, targets, held_out=False)
    held_out = Days.of(data, shape, targets, held_out=True)
    batch_days = settings.batch_days or min(16, -(-len(learning.targets) // 20))
    swap = 0 if joint else settings.swap  # a swapped day's combinations may have no code
    losses: list[float] = []

    def batches() -> Iterator[Batch]:
        days = learning.swapped(swap) if swap else learning
        seen = days.features(settings.hide)
        for chosen in torch.randperm(len(seen)).split(batch_days):
            yield seen[chosen], days.targets[chosen]

    def validate(_: nn.Module) -> float:
        loss, mae_w = held_out.errors(module, _DAYS_AT_ONCE)
        losses.append(loss)
        return mae_w

    with seeded(seed):
        module = GatedSeq2Seq(shape).to(best_device())
        if joint:
            module.codebook.copy_(torch.from_numpy(coding.codebook.states))
        history = run_training(
            module,
            [_optimiser(module, settings)],
            lambda _, batch: cross_entropy(module.scores(batch[0]), batch[1]),
            batches,
            -(-len(learning.targets) // batch_days),
            validate,
            Schedule(settings.epochs, rate=lambda done: 1 - settings.anneal * done),
            progress,
        )
    card = data.card.model_copy(
        update={
            "architecture": ARCHITECTURE,
            "inputs": shape.inputs,
            "context": 2 * shape.day,
            "stride": shape.day,
            "chunk": _DAYS_AT_ONCE * shape.day,
            "settings": shape.model_dump(mode="json"),
        }
    )
    return StateNetwork(module.cpu(), card, history.training, losses)


def choose_shape(data: TrainingData, coding: Coding, settings: Settings) -> GatedShape:
    """Choose the inputs and the outputs, and take every scale from the training rows."""
    joint = (coding.default_output if settings.output == "auto" else settings.output) == "joint"
    if joint and not len(coding.codebook):
        raise WattsplitError(
            "a joint code needs times at which every load has a reading, and there are none. "
            'Use output="per_load".'
        )
    inputs = choose_inputs(data, settings.electrical and settings.fusion != "none")
    return GatedShape(
        step=data.card.step,
        inputs=inputs,
        scales=measure_scales(data, inputs),
        watts=tuple(tuple(load.watts.tolist()) for load in coding.loads),
        codes=len(coding.codebook) if joint else None,
        fusion=settings.fusion,
        encoding=settings.encoding,
    )


def _optimiser(module: nn.Module, settings: Settings) -> torch.optim.Optimizer:
    if settings.optimiser == "sgd":
        return torch.optim.SGD(module.parameters(), settings.rate, settings.momentum, foreach=True)
    kind = torch.optim.Adam if settings.optimiser == "adam" else torch.optim.RMSprop
    return kind(module.parameters(), settings.rate, foreach=True)


METHOD = Method(fit, Settings, finest_step=STEP)
