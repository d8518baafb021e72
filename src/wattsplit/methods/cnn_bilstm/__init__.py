"""A convolution, two BiLSTM layers and attention on a sliding window (Azzam, Sanami and Aghdam)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from pydantic import Field
from torch import Tensor, nn

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats import Source, read
from wattsplit.methods import Method
from wattsplit.methods.cnn_bilstm.cut import choose_cut
from wattsplit.methods.cnn_bilstm.network import Layers, Sliding
from wattsplit.model import Architecture, Model, NetworkCard, OnnxNetwork
from wattsplit.model.inputs import hold_through_gaps
from wattsplit.readings import MAINS, describe_seconds, resample
from wattsplit.training import Progress
from wattsplit.training.data import Rows, TrainingData, thin
from wattsplit.training.examples import Examples
from wattsplit.training.export import export_network, restore
from wattsplit.training.loop import (
    Batch,
    History,
    Schedule,
    best_device,
    ramped,
    run_training,
    seeded,
)

ARCHITECTURE = Architecture(name="cnn-bilstm", version=1)
_AT_A_TIME = 1 << 15  # readings in all the windows that run together, which bounds the memory
_MIN_BATCHES = 200  # an epoch; a short file gets smaller batches, down to the next figure
_MIN_BATCH = 8
_RATE = ramped(first=0.1, rise=0.01, last=0, fall=1)


class Settings(Layers):
    """`epochs` is the paper's. It does not give the others."""

    epochs: int = Field(default=20, ge=1, le=100_000)
    batch: int = Field(default=64, ge=1)  # windows
    learning_rate: float = Field(default=0.006, gt=0, le=1)
    max_windows: int = Field(default=200_000, ge=1)  # an epoch; more are sampled afresh each time
    cut: bool = True  # call an appliance off below an estimate learnt in training


@dataclass(frozen=True)
class Trained:
    """A network and the record of its training. Losses are mean squares of normalised power."""

    network: OnnxNetwork
    history: History
    batches_per_epoch: int


def fit(data: TrainingData, settings: Settings, seed: int, progress: Progress) -> OnnxNetwork:
    """Train for a fixed number of epochs, as the paper does: the held-out blocks choose nothing."""
    return train(data, settings, seed, progress).network


def train(data: TrainingData, settings: Settings, seed: int, progress: Progress) -> Trained:
    """Do what `fit` does, and return the losses too."""
    if data.plugs:
        raise WattsplitError(
            f"{data.plugs[0].name} has no mains, and cnn-bilstm cannot learn from a plug's "
            "log. Leave it out, or use the default method."
        )
    examples, held_out = (Examples.of(data, [MAINS], settings.window, own) for own in (False, True))
    held_out = held_out if len(held_out.labelled()) else examples
    training, rng = examples.labelled(), np.random.default_rng(seed)
    count = min(len(training), settings.max_windows)
    size = min(settings.batch, max(_MIN_BATCH, count // _MIN_BATCHES))
    batch_count = math.ceil(count / size)
    checked = thin(held_out.labelled(), math.ceil(settings.max_windows / 4))

    def batches() -> Iterator[Batch]:
        for rows in np.array_split(rng.permutation(training)[:count], batch_count):
            yield _windows(examples, rows, settings), torch.from_numpy(examples.watts.T[rows])

    def loss(_: nn.Module, batch: Batch) -> Tensor:
        windows, watts = batch
        return _squared_error(module.network(module.normalise(windows)), watts / module.peak_w)

    def validate(_: nn.Module) -> float:
        truth = torch.from_numpy(held_out.watts.T[checked]) / module.peak_w.cpu()
        return float(_squared_error(_predict(module, held_out, checked), truth))

    with seeded(seed):
        module = Sliding(settings, len(data.card.appliances))
        _set_scales(module, examples, data)
        module.to(best_device())
        adam = torch.optim.Adam(module.parameters(), settings.learning_rate, fused=True)
        schedule = Schedule(settings.epochs, rate=_RATE, keep_last=True)
        history = run_training(
            module, [adam], loss, batches, batch_count, validate, schedule, progress
        )
    if settings.cut:
        _set_cuts(module, examples, thin(training, count), data)
    card = data.card.model_copy(
        update={
            "architecture": ARCHITECTURE,
            "inputs": (MAINS,),
            "zone": None,
            "context": settings.reach,
            "chunk": max(_AT_A_TIME // settings.window, 2 * settings.window),
            "settings": settings.model_dump(mode="json"),
        }
    )
    return Trained(export_network(module, card), history, batch_count)


@torch.no_grad()
def attention_weights(model: Model, meter: Source) -> pd.DataFrame:
    """Return the weights of equation 5 with which a `cnn-bilstm` model reads a meter.

    There is a row for each of the model's steps; it adds up to 1, or is NaN in a gap. A column is
    one position in the window, named by its middle in seconds from the row's own reading.
    """
    network = next((n for n in model.networks if n.card.architecture == ARCHITECTURE), None)
    if network is None:
        raise WattsplitError(
            f"this model's method is {model.card.method}. "
            f"Train one with {wording.option('method', 'cnn-bilstm')}."
        )
    readings, module = read(meter), restore(network, build)
    card, layers = network.card, module.network.layers
    offsets = (np.arange(0, layers.window, layers.pool) + (layers.pool - 1) / 2) - layers.reach
    tables = []
    for stretch in readings.stretches:
        grid = stretch.grid.at_step(card.step)
        mains = resample(readings.column(MAINS)[stretch.rows], stretch.grid, grid).astype("float32")
        gaps = np.isnan(mains)
        if stretch.step > card.max_step or gaps.all():
            continue
        hold_through_gaps(mains)
        padded = module.pad(torch.from_numpy(mains))
        pieces = padded.unfold(0, layers.window, 1).split(_AT_A_TIME // layers.window)
        weights = torch.cat([module.network.attend(module.normalise(p))[1] for p in pieces]).numpy()
        weights[gaps] = np.nan
        seconds = grid.start - stretch.grid.start + np.arange(grid.size) * grid.step
        time = readings.table.index[stretch.first_row] + pd.to_timedelta(seconds, unit="s")
        tables.append(pd.DataFrame(weights, time, offsets * card.step))
    if not tables:
        raise WattsplitError(
            f"{readings.name} has no mains readings that are at most "
            f"{describe_seconds(card.max_step)} apart. Give a meter that this model can split."
        )
    return pd.concat(tables).rename_axis(index="time", columns="seconds")


def build(card: NetworkCard) -> Sliding:
    """Return the untrained module that a card describes."""
    return Sliding(Settings.model_validate(card.settings), len(card.appliances))


def _squared_error(estimate: Tensor, truth: Tensor) -> Tensor:
    """Return the mean over the readings that are metered."""
    known = ~truth.isnan()
    return ((estimate - truth.nan_to_num()) * known).square().sum() / known.sum()


def _windows(examples: Examples, rows: Rows, layers: Layers) -> Tensor:
    """Return the mains [W] around each row: `[rows, readings]`."""
    around = rows[:, None] + np.arange(layers.window) - layers.reach
    return torch.from_numpy(examples.inputs[0, around])


@torch.no_grad()
def _predict(module: Sliding, examples: Examples, rows: Rows) -> Tensor:
    """Return the normalised power `[rows, appliances]`."""
    layers = module.network.layers
    pieces = np.array_split(rows, math.ceil(len(rows) * layers.window / _AT_A_TIME))
    windows = (_windows(examples, piece, layers).to(module.peak_w) for piece in pieces)
    return torch.cat([module.network(module.normalise(piece)) for piece in windows]).cpu()


def _set_scales(module: Sliding, examples: Examples, data: TrainingData) -> None:
    """Take the normalisation from the training rows."""
    rows = examples.labelled()
    mains, watts = examples.inputs[0, rows], examples.watts.T[rows]
    mains = mains.clip(*np.quantile(mains, [0.001, 0.999]))  # one spike must not set the spread
    module.centre_w.fill_(mains.mean(dtype=float))
    module.spread_w.fill_(max(1.0, mains.std(dtype=float)))
    on_w = [appliance.on_w for appliance in data.card.appliances]
    module.peak_w.copy_(torch.from_numpy(np.maximum(np.nanmax(np.abs(watts), axis=0), on_w)))


def _set_cuts(module: Sliding, examples: Examples, rows: Rows, data: TrainingData) -> None:
    estimates = (_predict(module, examples, rows) * module.peak_w.cpu()).numpy()
    for number, appliance in enumerate(data.card.appliances):
        module.cut_w[number], module.standby_w[number] = choose_cut(
            examples.watts[number, rows], estimates[:, number], appliance.on_w
        )


METHOD = Method(fit, Settings)
