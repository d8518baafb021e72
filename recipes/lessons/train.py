"""Training the network on windows of many lessons."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch.nn.functional import binary_cross_entropy_with_logits

from lessons.examples import Lesson, true_level
from lessons.network import MarksNetwork
from wattsplit.readings import Array
from wattsplit.teaching.levels import Level
from wattsplit.teaching.matching import MARGIN, windows
from wattsplit.training.loop import short_floats
from wattsplit.training.muon import Muon

_ROWS, _WINDOWS, _MARKS = 512, 8, 4  # of a window; windows and marks that are kept of a lesson
_LESSONS, _EACH = 16, 2  # in a batch, and the windows of each
_ON = 0.15, 0.45  # of its true power, between which a machine begins to count as running
_BUSY = 0.75  # of the windows hold a switching by about that power


class Shown(NamedTuple):
    """What is kept of a lesson, in multiples of the power that was found for it."""

    marks: Array  # [marks, 2, rows]
    traits: Array
    mains: Array  # [windows, rows], with margins
    watts: Array
    level: Array  # the true one


def shown(lesson: Lesson, level: Level, rng: Generator) -> Shown:
    """Windows are chosen by the mains alone, so that the chances that are learnt stay true."""
    mains, unit = lesson.marked.mains, np.float32(level.watts)
    rises = mains.switchings[0]
    like = rises.rows[np.abs(np.log(rises.watts / unit)) < 0.25]
    firsts = rng.integers(len(mains.watts), size=_WINDOWS)
    if len(like):
        firsts = np.where(rng.random(_WINDOWS) < _BUSY, rng.choice(like, _WINDOWS), firsts)
    firsts = (firsts - rng.integers(_ROWS, size=_WINDOWS)).clip(0, max(0, len(mains.watts) - _ROWS))
    rows = firsts[:, None] + np.arange(-MARGIN, _ROWS + MARGIN)
    marks = windows(lesson.marked)
    marks[:, 0] /= unit
    return Shown(
        marks[np.arange(_MARKS) % len(marks)],
        level.traits,
        mains.watts.take(rows, mode="clip") / unit,
        lesson.watts.take(rows[:, MARGIN:-MARGIN], mode="clip") / unit,
        np.array(true_level(lesson) / unit, np.float32),
    )


def fit_network(
    lessons: Shown,
    batches: int,
    progress: Callable[[float], None],
    start: MarksNetwork | None = None,
) -> MarksNetwork:
    """The first axis of each field of `lessons` is the lesson. A `start` goes on more gently."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    marks, traits, mains, watts, levels = map(torch.from_numpy, lessons)
    network = (start or MarksNetwork(traits)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    hidden = [own for own in network.parameters() if own.ndim > 1 and len(own) > 16]
    others = [own for own in network.parameters() if all(own is not w for w in hidden)]
    optimisers = Muon(hidden, 0.012, 0.02), torch.optim.Adam(others, lr=0.003, fused=True)
    rates = [optimiser.param_groups[0]["lr"] * (0.5 if start else 1) for optimiser in optimisers]
    # An error matters beside the machine's own energy, so rare machines count for a little more.
    # Those whose power was not found count for less.
    duties = (watts.mean(dim=(1, 2)) / levels).clamp(max=1)
    weights = (duties + 0.01) ** -0.25 * (levels.log().abs() > 1).mul(-0.6).add(1)
    for number in range(batches):
        which = torch.multinomial(weights, _LESSONS, replacement=True)
        own = which.repeat_interleave(_EACH), torch.randint(_WINDOWS, (_LESSONS * _EACH,))
        blurred = traits[which] + 0.15 * network.spread * torch.randn(_LESSONS, traits.shape[1])
        examples, scale = marks[which], 1 + 0.02 * torch.randn(_LESSONS, 1, 1)
        examples[:, :, 0] *= scale
        scale = scale.repeat_interleave(_EACH, dim=0)
        with short_floats():
            signatures = network.describe(examples, blurred).repeat_interleave(_EACH, dim=0)
            odds, high, low = network.follow(mains[own][:, None] * scale, signatures)
        level, true = levels[own[0], None, None] * scale, watts[own][:, None] * scale
        on = ((true / level - _ON[0]) / (_ON[1] - _ON[0])).clamp(0, 1)
        wrong = on * (high - true).abs() + 2 * (1 - on) * (low - true).abs()
        loss = binary_cross_entropy_with_logits(odds, on) + (wrong / level.clamp(min=1)).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser, rate in zip(optimisers, rates, strict=True):
            share = min((number + 1) / 50, 1, 1.4 * (1 - number / batches))
            optimiser.param_groups[0]["lr"] = rate * share
            optimiser.step()
            optimiser.zero_grad()
        progress((number + 1) / batches)
    return network
