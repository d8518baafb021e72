"""Training on samples that all the cores compose while one network learns from them.

A GPU takes samples faster than they can be composed. So they wait in a pool in its memory, from
which each is drawn a few times, far apart.
"""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from wattsplit.training import Progress
from wattsplit.training.checkpoint import Checkpoint
from wattsplit.training.loop import Batch, History, Schedule, best_device, run_training, seeded

# Composes some samples, in 20 ms or more. The first axis of each array is the sample.
Draw = Callable[[Generator], Sequence[NDArray[Any]]]
# It is recorded once and replayed, so no shape or Python value in it may depend on a batch.
Loss = Callable[[Any, Batch], Tensor]

_EPOCHS = 10  # after each of which there is a checkpoint
_HEAD_START = 10  # batches


@dataclass(frozen=True)
class Feed:
    batches: int
    size: int  # samples in a batch
    uses: float  # of each sample, on average
    pool: int  # the latest samples, from which batches are drawn


class _Draws(Dataset[Sequence[NDArray[Any]]]):
    """Each draw has its own seed, so the samples do not depend on the number of cores."""

    def __init__(self, draw: Draw, seed: int) -> None:
        self.draw, self.seed = draw, seed

    def __getitem__(self, number: int) -> Sequence[NDArray[Any]]:
        return [*self.draw(np.random.default_rng([self.seed, number]))]


def batches(draw: Draw, feed: Feed, rng: Generator) -> Iterator[Batch]:
    """Yield batches without end. The setting WATTSPLIT_WORKERS limits the cores that compose."""
    device = best_device()
    workers = int(os.environ.get("WATTSPLIT_WORKERS", (os.cpu_count() or 1) - 1))
    loader = DataLoader(
        _Draws(draw, int(rng.integers(1 << 32))),
        batch_size=None,
        sampler=count(),
        num_workers=workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=lambda _: gc.freeze(),  # a fork must not free its parent's GPU memory
        prefetch_factor=8 if workers else None,
        multiprocessing_context="fork" if workers else None,
    )
    fresh, pool, received = iter(loader), list[Tensor](), 0
    for number in count():
        while received < feed.size * (min(_HEAD_START, feed.batches) + number / feed.uses):
            samples = [own[: feed.pool].to(device, non_blocking=True) for own in next(fresh)]
            pool = pool or [own.new_empty(feed.pool, *own.shape[1:]) for own in samples]
            places = torch.arange(received, received := received + len(samples[0]), device=device)
            for kept, own in zip(pool, samples, strict=True):
                kept.index_copy_(0, places % feed.pool, own)
        chosen = torch.randint(min(received, feed.pool), (feed.size,), device=device)
        yield [kept[chosen] for kept in pool]


class _Replay:
    """A loss and its gradients as a CUDA graph, for kernels that take longer to start than run."""

    def __init__(self, loss: Loss) -> None:
        self.loss, self.given = loss, list[Tensor]()
        self.graph, self.finished = torch.cuda.CUDAGraph(), torch.cuda.Event(blocking=True)

    def _record(self, network: nn.Module, batch: Batch) -> None:
        self.given, stream = [own.clone() for own in batch], torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # libraries set themselves up in their first calls
            for _ in range(2):
                self.loss(network, self.given).backward()
                network.zero_grad()
        with torch.cuda.graph(self.graph, stream=stream, capture_error_mode="thread_local"):
            value = self.loss(network, self.given)
            value.backward()
        self.value, self.gradients = value.detach(), [own.grad for own in network.parameters()]

    def __call__(self, network: nn.Module, batch: Batch) -> Tensor:
        """Set the gradients, and return the loss, through which nothing is left to propagate."""
        if not self.given:
            self._record(network, batch)
        self.finished.synchronize()  # asleep; a full queue would keep a core spinning
        for given, own in zip(self.given, batch, strict=True):
            given.copy_(own)
        self.graph.replay()
        self.finished.record()
        for weight, gradient in zip(network.parameters(), self.gradients, strict=True):
            weight.grad = gradient
        return self.value.clone().requires_grad_()


def fit(
    network: nn.Module,
    optimisers: Callable[[Any], Sequence[torch.optim.Optimizer]],
    loss: Loss,
    draw: Draw,
    feed: Feed,
    *,
    rate: Callable[[float], float],
    max_gradient: float,
    seed: int,
    progress: Progress,
    checkpoint: Path | None = None,
) -> History:
    """Train in place, on a GPU if there is one. Nothing is held out, so the last weights stay."""
    device, rng = best_device(), np.random.default_rng(seed)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    endless, epochs = batches(draw, feed, rng), min(_EPOCHS, feed.batches)
    torch.set_flush_denormal(True)  # which would else halve a processor's speed
    try:
        with seeded(seed):
            return run_training(
                network,
                optimisers(network),
                _Replay(loss) if device.type == "cuda" else loss,
                lambda: islice(endless, feed.batches // epochs),
                feed.batches // epochs,
                lambda _: 0.0,
                Schedule(epochs, rate=rate, max_gradient=max_gradient, keep_last=True),
                progress,
                Checkpoint(checkpoint, rng) if checkpoint else None,
            )
    finally:
        torch.set_flush_denormal(False)
        network.cpu()
