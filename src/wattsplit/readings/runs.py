"""Runs: stretches of rows in which something holds, such as an appliance being on."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattsplit.readings.resample import Array, Floats


class Run(NamedTuple):
    """Watts from one row on."""

    first: int
    watts: Array

    @property
    def rows(self) -> slice:
        return slice(self.first, self.first + len(self.watts))


def runs(flags: NDArray[np.bool_], least: int = 1, pause: int = 0) -> NDArray[np.int64]:
    """Return the first and past-the-last index of each run of true flags.

    A run goes on across up to `pause` false flags, and spans at least `least`.
    """
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    found = np.flatnonzero(padded[1:] != padded[:-1])
    if pause and len(found):
        apart = found[2::2] - found[1:-1:2] > pause
        found = found[np.concatenate([[True], apart.repeat(2), [True]])]
    return found.reshape(-1, 2)[found[1::2] - found[::2] >= least]


def run_slices(flags: NDArray[np.bool_], pause: int) -> list[slice]:
    """Return what `runs` does, as slices."""
    return [slice(*ends) for ends in runs(flags, pause=pause).tolist()]


def lowest(values: Array, firsts: NDArray[np.int64], stops: NDArray[np.int64]) -> Array:
    """Return the least value in each span of rows. No span is empty.

    Every span is two that overlap and whose length is a power of two, so long ones cost no more.
    """
    found = np.empty(len(firsts), values.dtype)
    powers = np.frexp(stops - firsts)[1].astype(np.uint8) - 1
    order = powers.argsort(kind="stable")
    for power, own in enumerate(np.split(order, np.bincount(powers).cumsum()[:-1])):
        if power:
            values = np.minimum(values[: -(1 << power - 1)], values[1 << power - 1 :])
        found[own] = np.minimum(values.take(firsts[own]), values.take(stops[own] - (1 << power)))
    return found


def first_below(
    values: Array, firsts: NDArray[np.int64], limits: Floats, most: int
) -> NDArray[np.int64]:
    """Return the first row from each of `firsts` on that is below its limit, or else -1.

    The search may give up after `most` rows.
    """
    least = [np.append(values, np.float32(-np.inf))]  # of 1, 2, 4 and more rows from each on
    for power in range(most.bit_length() - 1):
        last, half = least[-1], 1 << power
        least.append(
            np.append(np.minimum(last[:-half], last[half:]), last[-1:].repeat(half))[: len(last)]
        )
    rows = firsts.copy()
    for power, own in reversed([*enumerate(least)]):
        rows += (own[rows] >= limits) << power
    return np.where((rows < len(values)) & (least[0][rows] < limits), rows, -1)


def sums(values: Array, firsts: NDArray[np.int64], stops: NDArray[np.int64]) -> Floats:
    """Return the sum of the values in each span of rows."""
    before = np.zeros(len(values) + 1)
    before[1:] = values
    before.cumsum(out=before)
    return before.take(stops, mode="clip") - before.take(firsts, mode="clip")


def places(flags: NDArray[np.bool_]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the rows and the columns of a table's true flags, far quicker than `nonzero`."""
    found = np.flatnonzero(flags)
    rows = found // max(flags.shape[1], 1)
    return rows, found - rows * flags.shape[1]


def rows_in(firsts: NDArray[np.int64], stops: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the rows of each span, one span after another."""
    lengths = stops - firsts
    return np.arange(lengths.sum()) + np.repeat(stops - lengths.cumsum(), lengths)


def stacked(starts: Floats, ends: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return the moments at which runs begin or end, and the sums of their `values` from each on.

    Runs are the last axis of `values`.
    """
    moments = np.concatenate([starts, ends])
    order = moments.argsort(kind="stable")
    changes = np.concatenate([values, -values], axis=-1).take(order, axis=-1)
    return moments[order], changes.cumsum(axis=-1, dtype=np.float64)


def row_means(moments: Floats, levels: Floats, size: int) -> Array:
    """Return each row's mean of a level that is 0 until it changes at `moments`, given in rows."""
    moments, levels = moments.clip(0, size), np.append(0, levels)
    rows = np.ceil(moments).astype(np.int64)
    means = levels.astype(np.float32).repeat(np.diff(np.concatenate([[0], rows, [size]])))
    np.add.at(means, rows - 1, (np.diff(levels) * (rows - moments)).astype(np.float32))
    return means


def typical(values: Floats, weights: Floats) -> float:
    """Return the weighted median, or 0 if there are no values."""
    if not len(values):
        return 0.0
    order = values.argsort()
    total = weights[order].cumsum()
    return float(values[order[total.searchsorted(total[-1] / 2)]])


def level_of(watts: Floats) -> float:
    """Return the power at which a run uses most of its energy."""
    return typical(watts, watts)
