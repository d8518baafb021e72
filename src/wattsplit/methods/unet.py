"""The default method: one small U-Net for all of a site's appliances, at any step."""

from collections.abc import Iterator

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from wattsplit.methods import Method
from wattsplit.methods._unet_network import Shape, UNet
from wattsplit.model import NetworkCard, OnnxNetwork
from wattsplit.model.card import Record
from wattsplit.model.inputs import CALENDAR, DAY
from wattsplit.training.augment import Recipe, Windows
from wattsplit.training.data import TrainingData, training_watts
from wattsplit.training.export import export_network
from wattsplit.training.loop import Batch, Plan, Progress, best_device, run_training, seeded
from wattsplit.training.muon import Muon

FINE_STEP = 120  # up to here, single switchings show in the mains
BATCHES_PER_EPOCH = 100

ONE_HOME = Recipe(
    untouched=0.25, swap=0.6, scale=0.04, stretch=0.08, on_a_run=0.25, strangers=0.3, devices=200
)
ANY_HOME = Recipe(
    untouched=0.1,
    swap=0.8,
    scale=0.15,
    stretch=0.2,
    on_a_run=0.2,
    rest_scale=0.3,
    simulated=0.5,
    strangers=0.3,
    devices=150,
)
COARSE = Recipe(untouched=0.3, swap=0.4, scale=0.1)
X = dict(
    lr=0.01,
    alr=0.002,
    decay=0.05,
    fw=(48, 64, 96),
    cw=(64, 64, 64),
    drop=0.0,
    fb=12,
    cb=16,
    bce=1.0,
    on=0.3,
    energy=0.0,
    avg=0.99,
    season=True,
    muon=True,
    wpow=0.5,
    det=0,
    pos=1.0,
)


class Settings(Record):
    """`epochs` is the most to train for; the default grows with the data."""

    epochs: int | None = Field(default=None, ge=1, le=100_000)


def fit(data: TrainingData, settings: Settings, seed: int, progress: Progress) -> OnnxNetwork:
    """Train the network on augmented windows, and keep the weights that validate best."""
    fine = data.card.step <= FINE_STEP
    inputs = _choose_inputs(data, fine)
    shape = _measure(data, inputs, fine)
    card = data.card.model_copy(
        update={
            "inputs": inputs,
            "context": shape.context,
            "stride": shape.stride,
            "chunk": 512 * shape.stride,
            "settings": shape.model_dump(mode="json"),
        }
    )
    recipe = COARSE if not fine else ANY_HOME if len(data.sites) > 1 else ONE_HOME
    size, count = (20 * shape.stride, X["fb"]) if fine else (12 * shape.stride, X["cb"])
    windows = Windows(data, card, recipe, size, np.random.default_rng(seed))

    def batches() -> Iterator[Batch]:
        for _ in range(BATCHES_PER_EPOCH):
            yield [torch.from_numpy(array) for array in windows.batch(count)]

    epochs = settings.epochs or _default_epochs(data, fine)
    plan = Plan(
        epochs, patience=max(10, epochs // 2), rate=_rate, average=X["avg"], max_gradient=2.0
    )
    device = best_device()
    with seeded(seed):
        network = UNet(inputs, shape).to(device, memory_format=torch.channels_last)
        objective = Objective(data, shape).to(device)
        run_training(
            network,
            _optimisers(network),
            objective.loss,
            batches,
            BATCHES_PER_EPOCH,
            _Validation(data, card, objective),
            plan,
            progress,
        )
    return export_network(network, card)


class Objective(nn.Module):
    """Absolute error in watts, plus cross-entropy on whether each appliance runs."""

    weights: Tensor
    running_w: Tensor

    def __init__(self, data: TrainingData, shape: Shape) -> None:
        super().__init__()
        everything = (*data.sites, *data.plugs)
        means = np.array([np.abs(training_watts(everything, n)).mean() for n in data.card.names])
        means = np.maximum(means, 0.05 * means.mean() + 1e-3)
        # Between counting every watt alike and counting every appliance alike.
        weights = 1 / (means ** X["wpow"] * means.mean() ** (1 - X["wpow"]))
        self.register_buffer("weights", torch.tensor(weights, dtype=torch.float32)[:, None])
        running = [
            _running_w(p) + abs(s) for p, s in zip(shape.peaks_w, shape.standby_w, strict=True)
        ]
        self.register_buffer("running_w", torch.tensor(running)[:, None])

    def loss(self, network: nn.Module, batch: Batch) -> Tensor:
        assert isinstance(network, UNet)
        inputs, truth = batch
        known = (truth == truth).float()
        truth = truth.nan_to_num()
        running = (truth.abs() > self.running_w).float()
        odds, power = network.heads(inputs)
        error = (
            torch.lerp(
                network.standby_w, power, odds.sigmoid().detach() if X["det"] else odds.sigmoid()
            )
            - truth
        ) * known
        watts = error.abs() + X["on"] * (power - truth).abs() * running
        states = functional.binary_cross_entropy_with_logits(
            odds, running, known * (1 + (X["pos"] - 1) * running)
        )
        total = (watts.mean((0, 2)) * self.weights[:, 0]).mean() + X["bce"] * states
        if X["energy"]:
            total = total + X["energy"] * (error.mean((0, 2)).abs() * self.weights[:, 0]).mean()
        return total


class _Validation:
    """The weighted absolute error on the held-out blocks, up to a fixed number of windows."""

    def __init__(self, data: TrainingData, card: NetworkCard, objective: Objective) -> None:
        self.weights = objective.weights
        inputs, truths = [], []
        size, margin = 48 * card.stride, 6 * card.stride
        for site in data.sites:
            starts = np.unique(np.flatnonzero(site.held_out) // size) * size
            starts = starts[:: 1 + len(starts) * len(data.sites) // 80]
            rows = starts[:, None] + np.arange(-margin, size + margin)
            inside = rows.clip(0, len(site.held_out) - 1)
            scored = site.held_out[inside] & (rows == inside)
            scored[:, :margin] = scored[:, -margin:] = False
            inputs.append(site.stack_inputs(card.inputs)[:, inside])
            truths.append(np.where(scored, site.stack_watts(card.names)[:, inside], np.nan))
        self.inputs, self.truth = (
            torch.from_numpy(np.concatenate(pieces, 1)).transpose(0, 1).to(self.weights.device)
            for pieces in (inputs, truths)
        )

    def __call__(self, network: nn.Module) -> float:
        watts = torch.cat([network(inputs) for inputs in self.inputs.split(8)])
        if not watts.isfinite().all():
            return float("nan")
        errors = (watts - self.truth).abs().nanmean((0, 2)) * self.weights[:, 0]
        return float(errors.nansum())


def _choose_inputs(data: TrainingData, fine: bool) -> tuple[str, ...]:
    """Use the calendar only where there is enough of it to learn habits rather than dates."""
    days = sum(site.trainable.sum() for site in data.sites) * data.card.step / DAY
    habits = days >= 21 and (not fine or (len(data.sites) == 1 and data.card.step >= 30))
    wanted = {
        "hour": habits or not fine,
        "weekday": habits and days >= 60,
        "season": habits and days >= 300 and X["season"],
    }
    return tuple(name for name in data.card.inputs if name not in CALENDAR or wanted[name])


def _measure(data: TrainingData, inputs: tuple[str, ...], fine: bool) -> Shape:
    """Take every scale from the training blocks."""
    values = np.concatenate([s.stack_inputs(inputs)[:, s.trainable] for s in data.sites], 1)
    known = [row[~np.isnan(row)] if (row == row).any() else np.zeros(1) for row in values]
    spreads = [float(row.std(dtype=float)) or 1.0 for row in known]
    peaks, standby = [], []
    for appliance in data.card.appliances:
        watts = training_watts((*data.sites, *data.plugs), appliance.name)
        size = np.abs(watts)
        active = size[size > min(10, size.max() / 2)]
        peak = float(np.sqrt(np.mean(np.square(active, dtype=float)))) if len(active) else 1.0
        peaks.append(-peak if appliance.sign == "generation" else peak)
        idle = watts[size <= _running_w(peak)]
        standby.append(float(np.median(idle)) if len(idle) else 0.0)
    return Shape(
        patch=4 if fine else 1,
        widths=X["fw"] if fine else X["cw"],
        dropout=X["drop"],
        edge_w=max(spreads[0], 1.0),
        centres=tuple(float(row.mean(dtype=float)) for row in known),
        spreads=tuple(spreads),
        peaks_w=tuple(peaks),
        standby_w=tuple(standby),
    )


def _running_w(peak_w: float) -> float:
    """Return the power above which the gate learns to open: low, to take in a programme's lulls."""
    return max(min(10.0, abs(peak_w) / 8), abs(peak_w) / 200)


def _default_epochs(data: TrainingData, fine: bool) -> int:
    rows = sum(int(site.trainable.sum()) for site in data.sites)
    return int(np.clip(rows / (1500 if fine else 300), 10, 100 if fine else 40))


def _rate(done: float) -> float:
    """Warm up, hold, and cool down."""
    return min(0.05 + done / 0.03, 1.0, 0.02 + (1 - done) / 0.7)


def _optimisers(network: UNet) -> list[torch.optim.Optimizer]:
    ends = (network.stem.weight, network.head.weight)
    hidden = [p for p in network.parameters() if p.ndim > 1 and all(p is not end for end in ends)]
    rest = [p for p in network.parameters() if all(p is not weight for weight in hidden)]
    if not X["muon"]:
        return [
            torch.optim.AdamW(network.parameters(), lr=X["alr"], betas=(0.9, 0.98), foreach=True)
        ]
    return [
        Muon(hidden, lr=X["lr"], decay=X["decay"]),
        torch.optim.AdamW(rest, lr=X["alr"], betas=(0.9, 0.98), weight_decay=0.01, foreach=True),
    ]


METHOD = Method(fit, Settings)
