"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from wattsplit.errors import WattsplitError
from wattsplit.training import Progress
from wattsplit.training.checkpoint import Checkpoint

Batch = Sequence[Tensor]


@dataclass(frozen=True)
class Schedule:
    """How long to train, and which weights to keep."""

    epochs: int
    patience: int | None = None  # stop after this many epochs with no better validation loss
    rate: Callable[[float], float] = lambda done: 1.0  # factor on the learning rate
    average: float = 0.0  # if set, keep a moving average of the weights, with this decay a batch
    max_gradient: float | None = None
    keep_last: bool = False  # the last epoch's weights, rather than those that validated best


def ramped(first: float, rise: float, last: float, fall: float) -> Callable[[float], float]:
    """Return a rate that warms up from `first`, holds at 1, and cools down to `last`.

    `rise` and `fall` are the shares of the training in which it would change by 1.
    """
    return lambda done: min(first + done / rise, 1.0, last + (1 - done) / fall)


@dataclass
class History:
    """The mean loss of each epoch."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    kept: int | None = None  # the epoch, from 0, whose weights the network is left with


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make a block repeatable, and leave the caller's random state and threads as they were.

    It runs on one thread. Results then do not depend on the number of cores, and these small
    networks avoid a trap: with one core busy, two threads that wait for each other train them
    dozens of times slower than one.
    """
    threads = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def best_device() -> torch.device:
    """Return a GPU where there is one."""
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def short_floats() -> torch.autocast:
    """Compute in 16 bits on a processor that is built for it, which nearly halves the time."""
    if best_device().type == "cuda":  # a CUDA graph cannot hold the cache
        built = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16 if built else None, built, cache_enabled=False)
    able = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return torch.autocast("cpu", enabled=bool(able.get("avx512_bf16")))


def run_training(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    loss: Callable[[nn.Module, Batch], Tensor],
    batches: Callable[[], Iterable[Batch]],
    batches_per_epoch: int,
    validate: Callable[[nn.Module], float],
    schedule: Schedule,
    progress: Progress,
    checkpoint: Checkpoint | None = None,
) -> History:
    """Train `network` where it sits, and leave it with the weights that validated best.

    `batches` gives one epoch. `validate` returns a loss on held-out data, lower being better.
    With a `checkpoint`, training goes on after its last whole epoch, as if it had never stopped.
    """
    device = next(network.parameters()).device
    average = _moving_average(network, schedule.average) if schedule.average else None
    judged, best = average.module if average else network, copy.deepcopy(network)
    modules = nn.ModuleList([network, best, *([average] if average else [])])
    history = History(**checkpoint.load(modules, optimisers)) if checkpoint else History()
    first = done = len(history.training) * batches_per_epoch
    total = schedule.epochs * batches_per_epoch
    rates = [LambdaLR(own, lambda n: schedule.rate((first + n) / total)) for own in optimisers]
    for epoch in range(len(history.training), schedule.epochs):
        if epoch - 1 - (history.kept or 0) >= (schedule.patience or math.inf):
            break
        network.train()
        losses = []
        for batch in batches():
            network.zero_grad()
            value = loss(network, [tensor.to(device) for tensor in batch])
            value.backward()
            if schedule.max_gradient:
                nn.utils.clip_grad_norm_(network.parameters(), schedule.max_gradient, foreach=True)
            for optimiser, rate in zip(optimisers, rates, strict=True):
                optimiser.step()
                rate.step()
            if average:
                average.update_parameters(network)
            losses.append(value.detach())
            done += 1
            progress(done / total)
        history.training.append(float(torch.stack(losses).mean()))
        with torch.no_grad():
            history.validation.append(validate(judged.eval()))
        least = math.inf if history.kept is None else history.validation[history.kept]
        if history.validation[-1] <= (math.inf if schedule.keep_last else least):
            history.kept = epoch
            best.load_state_dict(judged.state_dict())
        if checkpoint:
            checkpoint.save(modules, optimisers, asdict(history))
    if history.kept is None:
        raise WattsplitError("training diverged. Check the sub-meters for impossible values.")
    network.load_state_dict(best.state_dict())
    network.eval()
    progress(1.0)
    return history


def _moving_average(network: nn.Module, decay: float) -> AveragedModel:
    """The average is short at first, so that it soon forgets the random weights."""

    def blend(ours: Any, theirs: Any, count: Any) -> None:
        get_ema_multi_avg_fn(min(decay, int(count) / (int(count) + 10)))(ours, theirs, count)

    return AveragedModel(network, multi_avg_fn=blend)
