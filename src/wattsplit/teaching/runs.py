"""Runs of an appliance: where they are, what they draw, and whether they are alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from wattsplit.model.network import Array
from wattsplit.readings.steps import Flags, runs

_SLACK_SECONDS = 90  # people mark to the minute, and late
_NOISE_W = 15.0
_NOISE_SHARE = 0.02  # of the level: less at either end of a run is something else
_OVER_LEVEL = 1.12  # of the usual peak: more is another appliance on top


class Run(NamedTuple):
    """An appliance's watts from one row on."""

    first: int
    watts: Array

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + len(self.watts))

    @property
    def level(self) -> float:
        """The power at which it uses most of its energy."""
        ordered = np.sort(self.watts)
        energy = ordered.cumsum()
        return float(ordered[energy.searchsorted(energy[-1] / 2)])


def find_runs(on: Flags, lull: int) -> list[slice]:
    """Return each stretch of true rows, joined across lulls of up to `lull` rows."""
    starts, ends = runs(on).T
    if not len(starts):
        return []
    apart = starts[1:] - ends[:-1] > lull
    firsts, lasts = starts[np.append(True, apart)], ends[np.append(apart, True)]
    return list(map(slice, firsts.tolist(), lasts.tolist()))


def measure(mains: Array, rows: slice, step: int) -> Run | None:
    """Return what the mains draws above its surroundings in about those rows, if anything."""
    slack = max(1, round(_SLACK_SECONDS / step))
    inside = min(slack, (rows.stop - rows.start) // 3)
    begin = max(0, rows.start - slack)
    near = mains[begin : rows.stop + slack]
    head = near[: max(1, rows.start - begin + inside)]
    tail = near[min(len(near) - 1, rows.stop - begin - inside) :]
    noise = max(_NOISE_W, _NOISE_SHARE * float(np.ptp(near)))
    first = int(np.flatnonzero(head <= head.min() + noise)[-1])
    last = len(near) - len(tail) + int(np.flatnonzero(tail <= tail.min() + noise)[0])
    if last - first < 2:
        return None
    before, after = near[first], near[last]
    span = near[first : last + 1]
    if abs(before - after) > 0.3 * (span.max() - min(before, after)):
        floor = np.full(len(span), min(before, after))  # something else switched during the run
    else:
        floor = np.linspace(before, after, len(span))
    watts = (span - floor)[1:-1].clip(min=0).astype(np.float32)
    drawn = np.flatnonzero(watts > noise)
    if not len(drawn):
        return None
    return Run(begin + first + 1 + int(drawn[0]), watts[drawn[0] : drawn[-1] + 1])


@dataclass(frozen=True)
class Habit:
    """What an appliance's known runs have in common."""

    level_w: float
    peak_w: float
    lull: int  # the rows for which it may pause within a run
    length: int  # the rows of a usual run
    low: Array  # the logarithms of level and energy, between which its runs lie
    high: Array

    @classmethod
    def of(cls, known: Sequence[Run]) -> Self:
        traits = np.array([_traits(run) for run in known])
        low, middle, high = np.quantile(traits, [0.15, 0.5, 0.85], axis=0)
        level = float(np.exp(middle[0]))
        peak = _OVER_LEVEL * float(np.median([np.quantile(run.watts, 0.97) for run in known]))
        lulls = [np.diff(runs(run.watts < _ON * level)).max(initial=0) for run in known]
        length = int(np.median([len(run.watts) for run in known]))
        lull = int(min(1.3 * np.quantile(lulls, 0.75), length))
        doubt = np.array([0.08, 0.25]) * (1 + 2 / len(known)) + (high - low) / 3
        return cls(level, max(peak, level), lull, length, low - doubt, high + doubt)

    @property
    def on_w(self) -> float:
        return _ON * self.level_w

    def capped(self, run: Run) -> Run:
        return Run(run.first, run.watts.clip(max=self.peak_w))

    def strangeness(self, run: Run) -> float:
        """Return 0 for a run at the heart of the known ones, and 1 at their edge."""
        return float(
            np.abs((2 * _traits(run) - self.low - self.high) / (self.high - self.low)).max()
        )


_ON = 0.25  # of the level


def _traits(run: Run) -> Array:
    return np.log([run.level, run.watts.sum()])
