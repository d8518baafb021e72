"""The default method: one small U-Net for all of a site's appliances, at any step."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from pydantic import Field
from torch import nn

from wattsplit.methods import Method
from wattsplit.methods.unet.gates import lower_gates
from wattsplit.methods.unet.loss import Objective, running_w
from wattsplit.methods.unet.network import UNet
from wattsplit.methods.unet.regimes import WINDOW_DAYS, Regime, regime_for
from wattsplit.methods.unet.resuming import known_as, resumed, saved_unet
from wattsplit.methods.unet.twin import learn_with_twin
from wattsplit.model import Appliance, Network, OnnxNetwork
from wattsplit.model.card import Record
from wattsplit.readings import Array
from wattsplit.training import Progress
from wattsplit.training.compose import DeviceSwapper
from wattsplit.training.data import MAX_EDGE_STEP, TrainingData, training_watts
from wattsplit.training.donors import DonorBank
from wattsplit.training.export import export_network
from wattsplit.training.loop import Batch, Schedule, best_device, ramped, run_training, seeded
from wattsplit.training.muon import Muon
from wattsplit.training.windows import Windows

BATCHES_PER_EPOCH = 100
_LEAST_EPOCHS = 5
_RATE = ramped(first=0.05, rise=0.03, last=0.02, fall=0.7)


class Settings(Record):
    """`epochs`, of 100 batches each, is how long to train; the default grows with the data."""

    epochs: int | None = Field(default=None, ge=1, le=100_000)


def fit(
    data: TrainingData,
    settings: Settings,
    seed: int,
    progress: Progress,
    start: Network | None = None,
) -> OnnxNetwork:
    """Train in the regime that suits the data, from nothing or from a saved network.

    The last weights are kept. The held-out blocks have too few runs to choose better ones.
    """
    rows = sum(int(site.trainable.sum()) for site in data.sites)
    old = saved_unet(start) if start else None
    regime = regime_for(data, start.card if start and old else None)
    if old:  # its windows must hold the days that it compares
        window = max(regime.window, WINDOW_DAYS * old.shape.day)
        regime = replace(regime, window=window + -window % old.shape.stride)
    had = old.inputs if old else ()
    more = [name for name in _choose_inputs(data, regime) if name not in had]
    inputs = (*had, *more)
    card = data.card.model_copy(update={"inputs": inputs})
    composer = DeviceSwapper(data, card, regime.augmentation, np.random.default_rng(seed))
    samples = [_sample_watts(data, composer.bank, name) for name in card.names]
    usual_w, standby_w = zip(*map(_levels, card.appliances, samples), strict=True)
    shape = regime.shape(data.sites, card, usual_w, standby_w, old)
    windows = Windows(composer, shape.on_card(card), regime.window)
    means = np.array([np.abs(watts).mean() for watts in samples])
    means = np.maximum(means, 0.05 * means.mean() + 1e-3)
    weights = 1 / (means**regime.evenness * means.mean() ** (1 - regime.evenness))
    epochs = settings.epochs or min(
        max(_LEAST_EPOCHS, rows // regime.rows_per_epoch), regime.max_epochs
    )
    own = partial(_learn_for, epochs, windows, weights, regime)
    with seeded(seed):
        kin = [known_as(name, start.card) for name in card.names] if start else []
        network = resumed(old, shape, kin, more) if old else UNet(inputs, shape)
        if regime.twin:
            learn_with_twin(own, network, seed, progress)
        else:
            own(network, seed, progress)
        if regime.least_energy:
            lower_gates(network, windows, regime.least_energy)
    return export_network(network, windows.card)


def _learn_for(
    epochs: int,
    windows: Windows,
    weights: ArrayLike,
    regime: Regime,
    network: UNet,
    seed: int,
    progress: Progress,
) -> None:
    if regime.twin:  # each of the two draws its own windows, from the same devices
        windows.rng.bit_generator.state = np.random.default_rng([seed, 1]).bit_generator.state
    schedule = Schedule(epochs, rate=_RATE, average=0.99, max_gradient=2.0)
    learn(network, windows, weights, regime, schedule, BATCHES_PER_EPOCH, progress)


def learn(
    network: UNet,
    windows: Windows,
    weights: ArrayLike,
    regime: Regime,
    schedule: Schedule,
    batches: int,
    progress: Progress,
) -> None:
    """Train a network in place, on that many `batches` an epoch. `weights` are the objective's."""
    objective = Objective(windows.card, weights, regime.terms)
    optimisers = optimisers_for(network, regime.rates, regime.decays, objective.learns_doubt)

    def epoch() -> Iterator[Batch]:
        for _ in range(batches):
            yield [torch.from_numpy(array) for array in windows.batch(regime.batch)]

    run_training(network, optimisers, objective.loss, epoch, batches, _health, schedule, progress)
    network.cpu()


def _health(network: nn.Module) -> float:
    """Stand in for a validation loss: every epoch ties, unless its weights have diverged."""
    return 0.0 if all(weight.isfinite().all() for weight in network.parameters()) else math.nan


def optimisers_for(
    network: UNet, rates: tuple[float, float], decays: tuple[float, float], learns_doubt: bool
) -> list[torch.optim.Optimizer]:
    """Move a network to where it trains, and return Muon for its hidden layers and AdamW.

    With Adam alone, rare loads are still unlearnt after minutes.
    """
    network.to(best_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    judges = [network.judge_fine, network.judge_middle] if learns_doubt else []
    hidden = [w for layer in (*network.body, *judges) for w in layer.parameters() if w.dim() > 1]
    rest = [w for w in network.parameters() if not any(w is other for other in hidden)]
    return [
        Muon(hidden, rates[0], decays[0]),
        torch.optim.AdamW(rest, rates[1], (0.9, 0.98), weight_decay=decays[1], fused=True),
    ]


def _choose_inputs(data: TrainingData, regime: Regime) -> tuple[str, ...]:
    """Use the calendar only where there is enough of it to learn habits rather than dates."""
    step, days = data.card.step, data.days
    habits = regime.calendar and (step > MAX_EDGE_STEP or (step >= 30 and days >= 21))
    wanted = {"hour": habits, "weekday": habits and days >= 24, "season": habits and days >= 730}
    return tuple(name for name in data.card.inputs if wanted.get(name, True))


def _sample_watts(data: TrainingData, bank: DonorBank, name: str) -> Array:
    """Return an appliance's training watts. One that never runs in them is simulated."""
    watts = training_watts((*data.sites, *data.plugs), name)
    simulated = [donor.watts for donor in bank.simulated.get(name, ())]
    return np.concatenate(simulated) if simulated and not watts.any() else watts


def _levels(appliance: Appliance, watts: Array) -> tuple[float, float]:
    """Return an appliance's usual power [W] when it runs, with its sign, and that on standby."""
    size = np.abs(watts)
    active = size[size > min(10, size.max() / 2)].astype(float)
    power = float(np.sqrt(np.mean(active**2))) if len(active) else 1.0
    idle = watts[size <= running_w(power)]
    standby = float(np.median(idle)) if len(idle) else 0.0
    return -power if appliance.sign == "generation" else power, standby


METHOD = Method(fit, Settings)
