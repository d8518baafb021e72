"""Edges: where the power switches, and by how much."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattsplit.readings.resample import Array, Floats
from wattsplit.readings.steps import Ticks

_MOST_EDGES = 1_000
_SETTLED = 0.2  # as a logarithm: a switching that settles this far from its jump counts twice
EDGE_ROWS = 4  # on either side of a switching, that show its shape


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
        at = at.compress((own > sign * jumps[at - sign]) & (own >= sign * jumps[at + sign]))
        around = sign * jumps.take(at + sign * np.arange(-3, 4)[:, None])
        early, late = np.maximum(around[[2, 4]], 0)
        sharp, settled = early + around[3] + late, around[2:6].sum(axis=0)
        differs = np.abs(settled - sharp) > _SETTLED * sharp
        both = np.stack([sharp, settled * differs], axis=1)
        listed = np.flatnonzero(both > least_w)
        which, second = listed >> 1, listed & 1
        sizes, rows = both.take(listed), at[which] + 1 - EDGE_ROWS
        moments = rows + sign * ((late - early) / sharp)[which]
        outside = watts[rows - (sign > 0)] - early[which]
        shape = (around.take(which, axis=1) / sizes).clip(-2, 2)
        shape = np.vstack([shape, second], dtype=np.float32)
        found.append(Switchings(rows, moments, sizes, outside, shape))
    return found[0], found[1]


class Alike:
    """Finds the switchings of about a given size that come next after a row, or last before it.

    Sizes are in bands of `width`, as a logarithm, and those in neighbouring bands count as alike.
    """

    def __init__(self, switchings: Switchings, width: float) -> None:
        self._width, self._switchings = width, switchings
        self._own = own = self._bands(switchings.watts)
        bands = np.stack([own - 1, own, own + 1], axis=1).ravel()
        self._order = order = bands.argsort(kind="stable")
        which, bands = order // 3, bands.take(order)
        self._which = np.append(which, -1).astype(np.int32)
        self._band = np.append(bands, np.int16(-1))
        self._keys = self._key(bands, switchings.rows.take(which))

    def around(self, others: Switchings, places: range) -> NDArray[np.int32]:
        """Return `[places, others]`: which comes next (place 0), last (-1) and so on, or -1."""
        if others is self._switchings:  # each is in the list, and its twin may follow it
            bands, listed = self._own, np.empty(len(self._order), np.int64)
            listed[self._order] = np.arange(1, len(listed) + 1)
            at = listed[1::3]
            at = at + (np.append(self._keys, -1).take(at) == self._keys.take(at - 1))
        else:
            bands = self._bands(others.watts)
            order, at = bands.argsort(kind="stable"), np.empty(len(bands), np.int64)
            at[order] = self._keys.searchsorted(self._key(bands, others.rows).take(order), "right")
        near = (at + np.array(places)[:, None]).clip(-1, len(self._keys))
        return (self._which.take(near) + 1) * (self._band.take(near) == bands) - 1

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
