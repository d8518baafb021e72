"""Finding an appliance's unmarked runs, with networks that have learnt how from other homes.

One network describes the marked runs as a *signature*. Another follows that signature through the
mains. Neither changes in a lesson, so it needs no PyTorch. `recipes/marks.py` trains them.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wattsplit.model.judges import BUILTIN_JUDGES, Judge
from wattsplit.model.network import new_session
from wattsplit.readings import Array
from wattsplit.readings.runs import runs, sums
from wattsplit.readings.steps import Flags, Ticks
from wattsplit.teaching.levels import Evidence, Level, Marked, pooled

BUILTIN_MATCHER = BUILTIN_JUDGES.with_name("marks.npz")
STRIDE, CONTEXT = 16, 352  # rows, as on a network's card
SHOWN, MARGIN = 160, 128  # rows of a mark that are described, and on either side of them
_FOLDS = 3
_LONGER, _MOST_BRIEF = 4, 500  # times the longest mark, and rows, for which no brief run lasts
_EAGER, _POSSIBLE, _MORE = 1.3, 0.3, 4  # the first pass: its added log-odds, least chance, and runs
_AT_ONCE = 1 << 14  # rows
_JUDGES = "level", "verdict", "rival"


@dataclass(frozen=True, eq=False)
class Matcher:
    """All that has been learnt about lessons from marks."""

    level: Judge  # is this the power by which the appliance switches?
    describer: bytes  # an ONNX graph: marked runs and their traits to a signature
    follower: bytes  # another: the mains and a signature to the rows of a `Trace`
    verdict: Judge  # how far from the truth is this lesson?
    rival: Judge  # is the model's own estimate better?
    widening: tuple[float, float] = 1, 0  # a factor and a term that fit its range to real sites

    @cached_property
    def _sessions(self) -> tuple[Any, Any]:
        return new_session(self.describer), new_session(self.follower)

    def describe(self, shown: Array, level: Level) -> Array:
        """Return the signature of some `windows`. Its last figure is added to every log-odds."""
        inputs = (shown / np.array([[level.watts], [1]], np.float32)).transpose(1, 0, 2)
        given = {"inputs": inputs.reshape(1, 2, -1), "traits": level.traits[None]}
        return self._sessions[0].run(None, given)[0]

    def follow(self, watts: Array, level: Level, signature: Array) -> "Trace":
        """Return the appliance in each row of a mains."""
        padded = np.pad(watts / np.float32(level.watts), (CONTEXT, CONTEXT + STRIDE), "edge")
        pieces = []
        for first in range(0, len(watts), _AT_ONCE):
            piece = padded[first : first + _AT_ONCE + 2 * CONTEXT]
            given = {"inputs": piece[None, None, : len(piece) // STRIDE * STRIDE]}
            (rows,) = self._sessions[1].run(None, given | {"signature": signature})[0]
            pieces.append(rows[:, CONTEXT:-CONTEXT])
        said, expected, chance = np.hstack(pieces)[:, : len(watts)]
        return Trace(said * np.float32(level.watts), expected * np.float32(level.watts), chance)

    @property
    def arrays(self) -> dict[str, Any]:
        graphs = {n: np.frombuffer(getattr(self, n), np.uint8) for n in ("describer", "follower")}
        layers = {f"{n}.{at}": a for n in _JUDGES for at, a in enumerate(getattr(self, n).layers)}
        return graphs | layers | {"widening": np.array(self.widening)}

    @classmethod
    def of(cls, arrays: dict[str, Any]) -> Self:
        level, verdict, rival = (
            Judge(tuple(arrays[key] for key in sorted(arrays) if key.startswith(f"{name}.")))
            for name in _JUDGES
        )
        describer, follower = arrays["describer"].tobytes(), arrays["follower"].tobytes()
        return cls(level, describer, follower, verdict, rival, tuple(arrays["widening"].tolist()))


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
    signature: Array
    trace: Trace
    left_out: LeftOut | None  # a single mark cannot be
    too_long: int = 0  # if not 0, what lasts for this odd number of rows is another machine

    def briefly(self) -> Self:
        """Return the match of an appliance that never runs far longer than it was marked."""
        rows = min(int(_LONGER * np.diff(self.marked.spans).max()), _MOST_BRIEF) | 1
        lasting = self.trace.watts
        for extreme in (np.min, np.max):
            lasting = extreme(sliding_window_view(np.pad(lasting, rows // 2, "edge"), rows), axis=1)
        trace = self.trace._replace(watts=self.trace.watts - lasting)
        return self._replace(trace=trace, too_long=rows)


def match(marked: Marked, observed: Flags, matcher: Matcher) -> Match:
    """Follow the marked appliance through the mains. `observed` is for each reading.

    A few marks may all be short, though long runs hold most of the energy. So a first, eager pass
    finds more runs, and some of those then count as marks too.
    """
    observed = pooled(observed.astype(np.float32), marked.factor) > 0.5
    evidence, shown, watts = Evidence.of(marked), windows(marked), marked.mains.watts
    level = evidence.level(matcher.level)
    eager = matcher.describe(shown, level)
    eager[0, -1] = _EAGER
    first = matcher.follow(watts, level, eager)
    more = marked._replace(spans=np.vstack([marked.spans, _typical(first.only(observed), marked)]))
    level = Evidence.of(more).level(matcher.level)
    signature = matcher.describe(windows(more), level)
    trace = matcher.follow(watts, level, signature).only(observed)
    left_out = _left_out(evidence, shown, matcher) if len(shown) > 1 else None
    return Match(marked, observed, level, signature, trace, left_out)


def _typical(trace: Trace, marked: Marked) -> Ticks:
    """Return a few possible runs, from short to long, that each stand for as much energy."""
    spans = runs(trace.chance > _POSSIBLE, pause=int(np.median(np.diff(marked.spans)) / 4))
    spans = spans[np.diff(spans)[:, 0].argsort(kind="stable")]
    energy, shares = sums(trace.expected, *spans.T).cumsum(), (np.arange(_MORE) + 0.5) / _MORE
    return spans[energy.searchsorted(shares * energy[-1])] if len(spans) else spans


def _left_out(evidence: Evidence, shown: Array, matcher: Matcher) -> LeftOut:
    """Learn without a third of the marks, three times, and look for those."""
    marked, folds = evidence.marked, np.arange(len(shown)) % _FOLDS
    found = np.zeros((len(LeftOut._fields), len(shown)), np.float32)
    for fold in np.unique(folds):
        level = evidence.level(matcher.level, others := folds != fold)
        signature = matcher.describe(shown[others], level)
        for at in np.flatnonzero(~others):
            rows = marked.rows[at]
            first = max(0, rows.start - MARGIN)
            near = matcher.follow(marked.mains.watts[first : rows.stop + MARGIN], level, signature)
            inside = slice(rows.start - first, rows.stop - first)
            found[:, at] = near.chance[inside].max(), near.watts[inside].sum(), level.watts
    return LeftOut(*found)


def windows(marked: Marked) -> Array:
    """Return `[marks, 2, rows]`: the mains around each mark, and how far each row is in it.

    Of marks that are too long, every other one shows its start, and the rest their ends.
    """
    starts, ends = marked.spans.T[..., None]
    beyond = (ends - starts - (SHOWN - 2 * STRIDE)).clip(0) / 2
    middles = (starts + ends) / 2 + beyond * np.resize([-1, 1], beyond.shape)
    rows = middles.astype(int) + np.arange(-SHOWN // 2 - MARGIN, SHOWN // 2 + MARGIN)
    inside = marked.timely(rows + 0.5 - (rows + 0.5).clip(starts, ends))
    return np.stack([marked.mains.watts.take(rows, mode="clip"), inside], axis=1, dtype=np.float32)
