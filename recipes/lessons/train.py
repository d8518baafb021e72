"""Training the network on windows of many lessons."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import feeding
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from lessons import examples
from lessons.examples import Lesson, Stock
from lessons.network import MarksNetwork, Said
from wattsplit.model.judges import Judge
from wattsplit.readings import Array
from wattsplit.teaching.levels import Evidence, Level
from wattsplit.teaching.matching import MARGIN, sample_rows, windows
from wattsplit.training.loop import Batch, ramped, seeded, short_floats
from wattsplit.training.muon import Muon

_WINDOWS, _MARKS = 12, 5  # that are kept of a lesson
_EACH, _AT_LEAST = 2, 12  # lessons of each machine, and in a draw
_ON = 0.15, 0.45  # of its true power, between which a machine's main stage begins


class Shown(NamedTuple):
    """What is kept of a lesson, in multiples of the power that was found for it."""

    marks: Array  # [marks, 4, rows]
    traits: Array
    mains: Array  # [windows, rows], with margins
    watts: Array
    running: Array
    level: Array  # the true one
    weight: Array


def shown(lesson: Lesson, level: Level, rng: Generator) -> Shown:
    """Windows are chosen by the mains alone, so that the chances that are learnt stay true."""
    mains, unit, true = lesson.marked.mains, np.float32(level.watts), examples.true_level(lesson)
    rows, marks = sample_rows(mains, level, _WINDOWS, rng), windows(lesson.marked, level)
    inner = rows[:, MARGIN:-MARGIN].clip(max=len(mains.watts) - 1)
    begun, ended = (own.searchsorted(inner, "right") for own in lesson.runs.T)
    # An error matters beside the machine's own energy, so rare machines count for more.
    # Those whose power was not found count for less.
    weight = (min(lesson.watts.mean() / true, 1) + 0.01) ** -0.4
    return Shown(
        marks[np.arange(_MARKS) % len(marks)],
        level.traits,
        mains.watts.take(rows, mode="clip") / unit,
        (lesson.watts[inner] / unit).clip(max=1000).astype(np.float16),
        begun > ended,
        np.array(true / unit, np.float32),
        np.array(weight * (0.4 if abs(np.log(true / unit)) > 1 else 1), np.float32),
    )


def draw(stock: Stock, level: Judge, rng: Generator) -> Shown:
    """Return the lessons of a few homes. The first axis of each field is the lesson."""
    kept: list[Shown] = []
    while len(kept) < _AT_LEAST:
        for home in examples.homes(stock, rng):
            lessons = examples.lessons(home, rng, _EACH)
            kept += [shown(own, Evidence.of(own.marked).level(level), rng) for own in lessons]
    return Shown(*map(np.stack, zip(*kept, strict=True)))


def loss(network: MarksNetwork, batch: Batch) -> Tensor:
    """Each half of a lesson's windows has the other half for its samples of the file."""
    marks, traits, mains, watts, running, level, weight = batch
    traits = traits + 0.1 * network.spread * torch.randn_like(traits)
    with short_floats():
        described = network.describe(marks.flatten(0, 1), traits)
        compared = network.compare(mains.flatten(0, 1), described)
        samples = compared[1].unflatten(0, (len(marks), 2, -1)).flip(1).flatten(0, 1).flatten(1, 2)
        said = network.decide(compared, described, samples)
    said = Said(*(own.reshape(len(marks), -1) for own in said))
    true, level = watts.flatten(1).float(), level[:, None]
    on = ((true / level - _ON[0]) / (_ON[1] - _ON[0])).clamp(0, 1)
    running = torch.maximum(running.flatten(1).float(), on)
    states = (on, said.high), (2 * (running - on), said.quiet), (1 - running, said.idle)
    wrong = sum(share * (power - true).abs().clamp(max=20) for share, power in states)
    doubt = partial(binary_cross_entropy_with_logits, reduction="none")
    each = wrong / level.clamp(min=1) + doubt(said.on, on) + 0.3 * doubt(said.running, running)
    return (each.mean(dim=1) * weight).sum() / weight.sum()


def untrained(stock: Stock, level: Judge) -> MarksNetwork:
    draws = (draw(stock, level, np.random.default_rng(number)) for number in range(20))
    with seeded(0):
        return MarksNetwork(torch.from_numpy(np.vstack([own.traits for own in draws])))


def fit_network(
    network: MarksNetwork,
    stock: Stock,
    level: Judge,
    feed: feeding.Feed,
    seed: int,
    progress: Callable[[float], None],
) -> None:
    def optimisers(network: Any) -> Sequence[torch.optim.Optimizer]:
        hidden = [own for own in network.parameters() if own.ndim > 1 and len(own) > 32]
        others = [own for own in network.parameters() if all(own is not w for w in hidden)]
        return Muon(hidden, 0.008, 0.03), torch.optim.Adam(others, lr=0.002, fused=True)

    rate, drawn = ramped(0.02, 0.02, 0.01, 0.7), partial(draw, stock, level)
    feeding.fit(
        network,
        optimisers,
        loss,
        drawn,
        feed,
        rate=rate,
        max_gradient=1.0,
        seed=seed,
        progress=progress,
    )
