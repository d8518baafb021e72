"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from wattsplit.errors import WattsplitError

Batch = Sequence[Tensor]
Progress = Callable[[float], None]  # called with the share of the work done


@dataclass(frozen=True)
class Plan:
    """How long to train, and which weights to keep."""

    epochs: int
    patience: int | None = None  # stop after this many epochs with no better validation loss
    rate: Callable[[float], float] = lambda done: 1.0  # factor on the learning rate
    average: float = 0.0  # if set, keep a moving average of the weights, with this decay a batch
    max_gradient: float | None = None
    keep_last: bool = False  # the last epoch's weights, rather than those that validated best


@dataclass
class History:
    """The mean loss of each epoch."""

    training: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)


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
    able = torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}
    return torch.autocast("cpu", enabled=bool(able.get("avx512_bf16")))


def run_training(
    network: nn.Module,
    optimisers: Sequence[torch.optim.Optimizer],
    loss: Callable[[nn.Module, Batch], Tensor],
    batches: Callable[[], Iterable[Batch]],
    batches_per_epoch: int,
    validate: Callable[[nn.Module], float],
    plan: Plan,
    progress: Progress,
) -> History:
    """Train `network` where it sits, and leave it with the weights that validated best.

    `batches` gives one epoch. `validate` returns a loss on held-out data, lower being better.
    """
    device = next(network.parameters()).device
    kept = copy.deepcopy(network) if plan.average else network
    groups = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    history, best, best_epoch, weights = History(), math.inf, 0, None
    done, total = 0, plan.epochs * batches_per_epoch
    for epoch in range(plan.epochs):
        network.train()
        losses = []
        for batch in batches():
            for group, rate in groups:
                group["lr"] = rate * plan.rate(done / total)
            network.zero_grad()
            value = loss(network, [tensor.to(device) for tensor in batch])
            value.backward()
            if plan.max_gradient:
                nn.utils.clip_grad_norm_(network.parameters(), plan.max_gradient, foreach=True)
            for optimiser in optimisers:
                optimiser.step()
            done += 1
            if plan.average:
                _blend(kept, network, max(1 - plan.average, 10 / (done + 9)))
            losses.append(value.detach())
            progress(done / total)
        history.training.append(float(torch.stack(losses).mean()))
        with torch.no_grad():
            history.validation.append(validate(kept.eval()))
        if history.validation[-1] <= (math.inf if plan.keep_last else best):
            best, best_epoch = history.validation[-1], epoch
            weights = copy.deepcopy(kept.state_dict())
        elif plan.patience is not None and epoch - best_epoch >= plan.patience:
            break
    if weights is None:
        raise WattsplitError("training diverged. Check the sub-meters for impossible values.")
    network.load_state_dict(weights)
    network.eval()
    progress(1.0)
    return history


@torch.no_grad()
def _blend(average: nn.Module, network: nn.Module, weight: float) -> None:
    torch._foreach_lerp_(list(average.parameters()), list(network.parameters()), weight)
