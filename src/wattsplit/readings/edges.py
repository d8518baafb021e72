"""Edges: where the power switches, and what the mains shows of a run between two of them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from wattsplit.readings.resample import Array, Floats
from wattsplit.readings.runs import Run, runs
from wattsplit.readings.steps import Ticks

SAME_LEVEL = 0.12  # how far two switchings of one appliance differ, as a logarithm
_SLACK_SECONDS = 90  # people mark to the minute, and late
_MOST_EDGES = 1_000
_NOISE_W = 15.0
_NOISE_SHARE = 0.02  # of the level: less at either end of a run is something else
_SETTLED = 0.2  # as a logarithm: a switching that settles this far from its jump counts twice
EDGE_ROWS = 4  # on either side of a switching, that show its shape


class Edges:
    """The rises and falls of the mains, by which to measure runs whose ends are known roughly."""

    def __init__(self, watts: Array, step: int) -> None:
        self.watts, self.step = watts, step
        # A switching shows in its own row or, that being a mean, in the next; a motor settles later
        near = sliding_window_view(np.pad(watts, 2, "edge"), 5).T
        self.rises, self.falls = near[2:] - near[1], near[2::-1] - near[3]

    def ends(self, rows: slice) -> tuple[slice, slice]:
        """Return the rows in which a run may have begun, and those in which it may have ended."""
        length = rows.stop - rows.start
        slack = max(1, round(_SLACK_SECONDS / self.step), length // 20)
        inside = min(slack + 1, (length + 1) // 2)
        return (
            slice(max(0, rows.start - slack), rows.start + inside),
            slice(rows.stop - inside, min(rows.stop + slack, len(self.watts))),
        )

    def switchings(self, rows: slice, level_w: float) -> tuple[int | None, int | None]:
        """Return a run's first and last row, where the mains moves by `level_w` near them."""
        found: list[int | None] = []
        for jumps, near, at in zip(
            (self.rises, self.falls), self.ends(rows), (rows.start, rows.stop - 1), strict=True
        ):
            misfit = _misfit(jumps[:, near], level_w)
            away = np.abs(np.arange(near.start, near.stop) - at) / len(misfit)
            best = int(np.argmin(misfit + away * SAME_LEVEL + (misfit > SAME_LEVEL)))
            found.append(near.start + best if misfit[best] <= SAME_LEVEL else None)
        return found[0], found[1]

    def between(self, first: int, last: int, least_w: float = 0) -> Run | None:
        """Return what is drawn between two switchings: at least `least_w`, where there is room."""
        before, after = self.watts[[max(0, first - 1), min(last + 1, len(self.watts) - 1)]]
        span = self.watts[first : last + 1]
        watts = np.maximum(span - min(before, after), span.clip(max=least_w))
        if len(span) > 1:
            watts[[0, -1]] = span[0] - before, span[-1] - after
        return _trimmed(first, watts)

    def above_surroundings(self, rows: slice) -> Run | None:
        """Return what is drawn above the lowest readings near a run's two ends, if anything."""
        starts, ends = self.ends(rows)
        head = self.watts[starts.start : max(1, starts.stop - 1)]
        tail = self.watts[min(ends.start + 1, ends.stop - 1) : ends.stop]
        noise = max(_NOISE_W, _NOISE_SHARE * float(np.ptp(self.watts[starts.start : ends.stop])))
        first = starts.start + int(np.flatnonzero(head <= head.min() + noise)[-1])
        last = ends.stop - len(tail) + int(np.flatnonzero(tail <= tail.min() + noise)[0])
        if last - first < 2:
            return None
        span = self.watts[first : last + 1]
        floor = np.linspace(span[0], span[-1], len(span))
        if np.ptp(floor) > 0.3 * (span.max() - floor.min()):  # something else switched meanwhile
            floor[:] = floor.min()
        return _trimmed(first + 1, (span - floor)[1:-1].astype(np.float32))

    def sharpened(self, rows: slice, rough: Run, level_w: float, least_w: float) -> Run:
        """Return a marked run from its own switchings, rather than from those of its neighbours."""
        first, last = self.switchings(rows, level_w)
        if first is None and last is None:
            return rough
        first = max(rough.first, rows.start - 1) if first is None else first
        last = min(rough.rows.stop - 1, rows.stop) if last is None else last
        return self.between(first, last, least_w) or rough

    def pairs(self, level_w: float, shortest: int, longest: int) -> Iterator[slice]:
        """Yield where the mains rises by `level_w`, stays up that many rows, and falls by it."""
        ons, offs = (
            runs(_misfit(jumps, level_w) <= SAME_LEVEL) for jumps in (self.rises, self.falls)
        )
        firsts, lasts = ons[:, 1] - 1, offs[:, 0]
        free = 0
        for first, at in zip(firsts, lasts.searchsorted(firsts + shortest), strict=True):
            if first >= free and at < len(lasts) and lasts[at] - first < longest:
                sides = self.watts[max(0, first - 2) : first + 1], self.watts[lasts[at] :][:3]
                floor = min(side.min() for side in sides)
                if self.watts[first : lasts[at] + 1].min() > floor + 0.5 * level_w:
                    free = lasts[at] + 1
                    yield slice(int(first), int(free))


class Switchings(NamedTuple):
    """Every rise of the mains, or every fall, in order of time.

    A fall is described as a rise with time reversed: *outside* is its low side. A motor's surge or
    a soft start leaves the size in doubt, so such a switching is listed with both sizes.
    """

    rows: Ticks  # the first row after the largest jump
    moments: Floats  # in rows, with the fraction that a partly filled row shows
    watts: Array
    outside: Array  # the mains there
    shape: Array  # [8, switchings]: the jumps from outside in, over `watts`; and if it has settled


def find_switchings(watts: Array, least_w: float) -> tuple[Switchings, Switchings]:
    """Return the rises and the falls of at least `least_w`. `watts` have no gaps."""
    padded = np.concatenate([watts[:1].repeat(EDGE_ROWS), watts, watts[-1:].repeat(EDGE_ROWS)])
    jumps, found = np.diff(padded), []
    for sign, large in ((1, jumps > least_w / 2), (-1, jumps < -least_w / 2)):
        at = np.flatnonzero(large)
        own = sign * jumps[at]
        at = at[(own > sign * jumps[at - sign]) & (own >= sign * jumps[at + sign])]
        around = sign * jumps[at + sign * np.arange(-3, 4)[:, None]]
        early, late = np.maximum(around[[2, 4]], 0)
        sharp, settled = early + around[3] + late, around[2:6].sum(axis=0)
        differs = np.abs(settled - sharp) > _SETTLED * sharp
        which, second = np.nonzero(np.stack([sharp > least_w, differs & (settled > least_w)], 1))
        sizes, rows = np.where(second, settled[which], sharp[which]), at[which] + 1 - EDGE_ROWS
        moments = rows + sign * ((late - early) / sharp)[which]
        outside = watts[rows - (sign > 0)] - early[which]
        shape = np.vstack([(around[:, which] / sizes).clip(-2, 2), second], dtype=np.float32)
        found.append(Switchings(rows, moments, sizes, outside, shape))
    return found[0], found[1]


class Alike:
    """Finds the switchings of about a given size that come next after a row, or last before it.

    Sizes are in bands of `width`, as a logarithm, and those in neighbouring bands count as alike.
    """

    def __init__(self, switchings: Switchings, width: float) -> None:
        self._width = width
        bands = (self._bands(switchings.watts)[:, None] + np.array([-1, 0, 1], np.int16)).ravel()
        order = bands.argsort(kind="stable")
        self._which = np.append(order // 3, -1)
        self._keys = np.append(self._key(bands[order], switchings.rows[order // 3]), -1)

    def around(self, others: Switchings, places: range) -> Ticks:
        """Return `[places, others]`: which comes next (place 0), last (-1) and so on, or -1."""
        bands = self._bands(others.watts)
        order, at = bands.argsort(kind="stable"), np.empty(len(bands), np.int64)
        at[order] = self._keys[:-1].searchsorted(self._key(bands, others.rows)[order], "right")
        near = (at + np.array(places)[:, None]).clip(-1, len(self._keys) - 1)
        return np.where(self._keys[near] >> 32 == bands, self._which[near], -1)

    def _bands(self, watts: Array) -> NDArray[np.int16]:
        return (np.log1p(watts) / self._width).astype(np.int16) + np.int16(1)

    @staticmethod
    def _key(bands: NDArray[np.int16], rows: Ticks) -> Ticks:
        return (bands.astype(np.int64) << 32) + rows


def clearest_edges(watts: Floats, least: int) -> tuple[Ticks, Floats]:
    """Return where an appliance switches most clearly, and by how much: `least` times, or never."""
    jumps = np.nan_to_num(np.diff(watts))
    size = np.abs(jumps)
    moved = size[size > 0]
    if len(moved) < least:
        return np.zeros(0, np.int64), np.zeros(0)
    rows = np.flatnonzero(size >= np.partition(moved, -least)[-least] / 2)
    rows = rows[:: 1 + len(rows) // _MOST_EDGES]
    return rows, jumps[rows]


def _misfit(jumps: Array, level_w: float) -> Array:
    """Return how far each row's switching is from a level, as a logarithm."""
    misfit = np.abs(np.log(np.maximum(jumps, 1e-3) / level_w))
    misfit[2] = np.where(jumps[1] > level_w, misfit[2], np.inf)
    return misfit.min(axis=0)


def _trimmed(first: int, watts: Array) -> Run | None:
    drawn = np.flatnonzero(watts > max(_NOISE_W, _NOISE_SHARE * watts.max(initial=0)))
    if not len(drawn):
        return None
    return Run(first + int(drawn[0]), watts[drawn[0] : drawn[-1] + 1].clip(min=0))
