"""Training two copies of a network in two processes, whose weights are averaged as they go.

That learns from twice the windows in the same time. Two threads would not: they wait for each
other by spinning, and for Python's lock. One core gives the same result as two, only later.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from itertools import count
from typing import IO, Any

import numpy as np
import torch
from torch import nn

from wattsplit.errors import WattsplitError
from wattsplit.training import Progress
from wattsplit.training.loop import seeded

# Trains a network in place, on the windows that a seed draws, and reports after every batch.
Learn = Callable[[Any, int, Progress], None]
_EVERY = 5  # batches
_OTHER_SEEDS = 1 << 32  # past any that a user can give


def learn_with_twin(learn: Learn, network: nn.Module, seed: int, progress: Progress) -> None:
    """Train a network here, and its copy on other windows in a new Python.

    That is started directly, since `multiprocessing` would run the user's script again.
    """
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    env = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    pipe = subprocess.PIPE
    twin = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=env)
    assert twin.stdin
    assert twin.stdout
    report = _averaging(network, twin.stdout, twin.stdin, progress, speaks_first=False)
    try:
        pickle.dump((learn, network, seed + _OTHER_SEEDS), twin.stdin)
        twin.stdin.flush()
        learn(network, seed, report)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError) as error:
        raise WattsplitError(
            "training's second process stopped, perhaps for lack of memory. "
            "Free some, or give fewer sites."
        ) from error
    finally:
        twin.kill()
        twin.communicate()


def serve() -> None:
    """Be the other process. It fails, and so ends, as soon as the first is gone."""
    theirs, ours, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr
    learn, network, seed = pickle.load(theirs)
    with seeded(seed):
        learn(network, seed, _averaging(network, theirs, ours, lambda done: None, True))


def _averaging(
    network: nn.Module, theirs: IO[bytes], ours: IO[bytes], progress: Progress, speaks_first: bool
) -> Progress:
    """Return a progress that also swaps weights with the other process, and takes their mean."""
    batches, weights = count(1), list(network.parameters())

    def send(values: list[np.ndarray]) -> None:
        pickle.dump(values, ours)
        ours.flush()

    @torch.no_grad()
    def report(done: float) -> None:
        progress(done)
        if next(batches) % _EVERY:
            return
        own = [weight.cpu().numpy() for weight in weights]
        if speaks_first:
            send(own)
        other = pickle.load(theirs)
        if not speaks_first:
            send(own)
        for weight, a, b in zip(weights, own, other, strict=True):
            weight.copy_(torch.from_numpy((a + b) / 2))

    return report
