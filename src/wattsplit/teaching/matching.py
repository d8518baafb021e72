"""Finding an appliance's unmarked runs, with a network that has learnt how from other homes.

Its first part describes the marked runs, and samples of the file, as a *signature*. Its second
follows that signature through the mains. Neither changes in a lesson, so it needs no PyTorch.
`recipes/marks.py` trains it.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from onnx.utils import Extractor

from wattsplit.model.judges import BUILTIN_JUDGES, Judge
from wattsplit.model.network import new_session
from wattsplit.readings import Array
from wattsplit.readings.steps import Flags, Ticks
from wattsplit.teaching.levels import Evidence, Level, Mains, Marked, pooled

BUILTIN_MATCHER = BUILTIN_JUDGES.with_name("marks.npz")
STRIDE, CONTEXT = 16, 416  # rows, as on a network's card
SHOWN, MARGIN = 192, 128  # rows of a mark that are described, and on either side of them
SAMPLES, SAMPLED = 12, 512  # of the file, and the rows of each
SIGNATURE = "fine", "coarse", "summary", "samples"  # what the first part gives the second
_MOST_SHOWN = 10  # marks
_BUSY = 0.75  # of the samples hold a switching by about the appliance's power
_FOLDS = 3
_LONGER, _MOST_BRIEF = 4, 500  # times the longest mark, and rows, for which no brief run lasts
_AT_ONCE = 1 << 13  # rows
_JUDGES = "level", "verdict", "rival"


@dataclass(frozen=True, eq=False)
class Matcher:
    """All that has been learnt about lessons from marks."""

    level: Judge  # is this the power by which the appliance switches?
    graph: bytes  # the network, in ONNX
    verdict: Judge  # how far from the truth is this lesson?
    rival: Judge  # is the model's own estimate better?
    widening: tuple[float, float] = 1, 0  # a factor and a term that fit its range to real sites

    @cached_property
    def _parts(self) -> Extractor:
        return Extractor(onnx.ModelProto.FromString(self.graph))

    @cached_property
    def follower(self) -> onnx.ModelProto:
        """The part that turns the mains and a signature into the rows of a `Trace`."""
        return self._parts.extract_model(["inputs", *SIGNATURE], ["watts"])

    @cached_property
    def _sessions(self) -> list[Any]:
        describer = self._parts.extract_model(["marks", "traits", "sampled"], [*SIGNATURE])
        return [new_session(own.SerializeToString()) for own in (describer, self.follower)]

    def describe(self, marked: Marked, level: Level) -> dict[str, Array]:
        """Return the signature of some marks, evenly spread if there are many."""
        mains, count = marked.mains, len(marked.spans)
        shown = np.linspace(0, count - 1, min(count, _MOST_SHOWN)).round().astype(int)
        rows = sample_rows(mains, level, SAMPLES, np.random.default_rng(0))
        given = {
            "marks": windows(marked, level)[shown],
            "traits": level.traits[None],
            "sampled": mains.watts.take(rows, mode="clip") / np.float32(level.watts),
        }
        return dict(zip(SIGNATURE, self._sessions[0].run(SIGNATURE, given), strict=True))

    def follow(self, watts: Array, level: Level, signature: dict[str, Array]) -> "Trace":
        """Return the appliance in each row of a mains."""
        padded = np.pad(watts / np.float32(level.watts), (CONTEXT, CONTEXT + STRIDE), "edge")
        pieces = []
        for first in range(0, len(watts), _AT_ONCE):
            piece = padded[first : first + _AT_ONCE + 2 * CONTEXT]
            given = {"inputs": piece[None, None, : len(piece) // STRIDE * STRIDE]}
            (rows,) = self._sessions[1].run(None, given | signature)[0]
            pieces.append(rows[:, CONTEXT:-CONTEXT])
        said, expected, chance = np.hstack(pieces)[:, : len(watts)]
        return Trace(said * np.float32(level.watts), expected * np.float32(level.watts), chance)

    @property
    def arrays(self) -> dict[str, Any]:
        layers = {f"{n}.{at}": a for n in _JUDGES for at, a in enumerate(getattr(self, n).layers)}
        return layers | {
            "graph": np.frombuffer(self.graph, np.uint8),
            "widening": np.array(self.widening),
        }

    @classmethod
    def of(cls, arrays: dict[str, Any]) -> Self:
        level, verdict, rival = (
            Judge(tuple(arrays[key] for key in sorted(arrays) if key.startswith(f"{name}.")))
            for name in _JUDGES
        )
        graph, widening = arrays["graph"].tobytes(), tuple(arrays["widening"].tolist())
        return cls(level, graph, verdict, rival, widening)


@cache
def builtin_matcher() -> Matcher:
    with np.load(BUILTIN_MATCHER, allow_pickle=False) as archive:
        return Matcher.of(dict(archive))


class Trace(NamedTuple):
    """An appliance in each row."""

    watts: Array  # of the runs that are likely enough
    expected: Array  # of all, each by its chance
    chance: Array  # that it runs

    def only(self, rows: Flags) -> Self:
        return type(self)(*(own * rows for own in self))


class LeftOut(NamedTuple):
    """What a lesson from the other marks made of each one."""

    chance: Array  # the highest in it
    watts: Array  # the sum over its rows
    level_w: Array

    @property
    def recovered(self) -> int:
        """How many of them it found."""
        return int((self.chance > 0.5).sum())


class Match(NamedTuple):
    """An appliance, as its marks show it."""

    marked: Marked
    observed: Flags  # the rows that have readings
    level: Level
    signature: dict[str, Array]
    trace: Trace
    left_out: LeftOut | None  # a single mark cannot be
    too_long: int = 0  # if not 0, what lasts for this odd number of rows is another machine
    gained: float = 0  # as a logarithm: the energy that came from taking other runs for marks

    def briefly(self) -> Self:
        """Return the match of an appliance that never runs far longer than it was marked."""
        rows = min(int(_LONGER * np.diff(self.marked.spans).max()), _MOST_BRIEF) | 1
        lasting = self.trace.watts
        for extreme in (np.min, np.max):
            lasting = extreme(sliding_window_view(np.pad(lasting, rows // 2, "edge"), rows), axis=1)
        trace = self.trace._replace(watts=self.trace.watts - lasting)
        return self._replace(trace=trace, too_long=rows)


def match(marked: Marked, observed: Flags, matcher: Matcher) -> Match:
    """Follow the marked appliance through the mains. `observed` is for each reading."""
    observed = pooled(observed.astype(np.float32), marked.factor) > 0.5
    evidence = Evidence.of(marked)
    level = evidence.level(matcher.level)
    signature = matcher.describe(marked, level)
    trace = matcher.follow(marked.mains.watts, level, signature).only(observed)
    left_out = _left_out(evidence, matcher) if len(marked.spans) > 1 else None
    return Match(marked, observed, level, signature, trace, left_out)


def _left_out(evidence: Evidence, matcher: Matcher) -> LeftOut:
    """Learn without a third of the marks, three times, and look for those."""
    marked = evidence.marked
    folds = np.arange(len(marked.spans)) % _FOLDS
    found = np.zeros((len(LeftOut._fields), len(folds)), np.float32)
    for fold in np.unique(folds):
        level = evidence.level(matcher.level, others := folds != fold)
        signature = matcher.describe(marked._replace(spans=marked.spans[others]), level)
        for at in np.flatnonzero(~others):
            rows = marked.rows[at]
            first = max(0, rows.start - MARGIN)
            near = matcher.follow(marked.mains.watts[first : rows.stop + MARGIN], level, signature)
            inside = slice(rows.start - first, rows.stop - first)
            found[:, at] = near.chance[inside].max(), near.watts[inside].sum(), level.watts
    return LeftOut(*found)


def windows(marked: Marked, level: Level) -> Array:
    """Return `[marks, 4, rows]`: the mains, how far a row is in the mark, and from either end.

    Of marks that are too long, every other one shows its start, and the rest their ends.
    """
    starts, ends = marked.spans.T[..., None]
    beyond = (ends - starts - (SHOWN - 2 * STRIDE)).clip(0) / 2
    middles = (starts + ends) / 2 + beyond * np.resize([-1, 1], beyond.shape)
    rows = middles.astype(int) + np.arange(-SHOWN // 2 - MARGIN, SHOWN // 2 + MARGIN)
    mains, moments = marked.mains.watts.take(rows, mode="clip") / level.watts, rows + 0.5
    inside = marked.timely(moments - moments.clip(starts, ends))
    return np.stack([mains, inside, moments - starts, ends - moments], axis=1, dtype=np.float32)


def sample_rows(mains: Mains, level: Level, count: int, rng: Generator) -> Ticks:
    """Return `[count, rows]` from all over the mains, with margins that may lie outside it."""
    rises, size = mains.switchings[0], len(mains.watts)
    like = rises.rows[np.abs(np.log(rises.watts / level.watts)) < 0.25]
    firsts = rng.integers(size, size=count)
    if len(like):
        firsts = np.where(rng.random(count) < _BUSY, rng.choice(like, count), firsts)
    firsts = (firsts - rng.integers(SAMPLED, size=count)).clip(0, max(0, size - SAMPLED))
    return firsts[:, None] + np.arange(-MARGIN, SAMPLED + MARGIN)
