"""Moving mean watts from one regular clock to another, with their energy kept."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Array = NDArray[np.float32]  # what networks read and give
QUARTER, HOUR, DAY = 900, 3600, 86400  # seconds
CACHED_ROWS = 1 << 16  # which stay in the processor's cache for a second look
_BLOCK = 1 << 18  # rows at a time, which bounds the temporary arrays


class Grid(NamedTuple):
    """A regular clock: `size` intervals of `step` seconds, from `start` in Unix seconds."""

    start: int
    step: int
    size: int

    @property
    def end(self) -> int:
        return self.start + self.step * self.size

    @property
    def starts(self) -> NDArray[np.int64]:
        """The second at which each interval begins."""
        return self.start + np.arange(self.size) * self.step

    def at_step(self, step: int) -> "Grid":
        """Return the clock of that step, on round times, which covers this one."""
        if step == self.step:
            return self
        start = self.start // step * step
        return Grid(start, step, -((start - self.end) // step))


def bounds(values: Floats) -> tuple[float, float]:
    """Return the least and the greatest of the values and zero. NaN does not count."""
    low = high = 0.0
    for first in range(0, len(values), CACHED_ROWS):
        block = values[first : first + CACHED_ROWS]
        low, high = np.fmin.reduce(block, initial=low), np.fmax.reduce(block, initial=high)
    return float(low), float(high)


def resample(values: Floats, source: Grid, target: Grid) -> Floats:
    """Return the mean of `values` over each interval of `target`; time is the last axis.

    The mean is over the part of the interval that has readings, and NaN where none has.
    """
    if source == target or not target.size:
        return values[..., : target.size]
    if (quick := _on_shared_edges(values, source, target)) is not None:
        return quick
    result = np.empty((*values.shape[:-1], target.size), values.dtype)
    block = max(1, min(_BLOCK, _BLOCK * source.step // target.step))
    for first in range(0, target.size, block):
        last = min(first + block, target.size)
        edges = target.start - source.start + np.arange(first, last + 1) * target.step
        row, into = np.divmod(edges.clip(0, source.step * source.size), source.step)
        part = values[..., row[0] : row[-1] + 1]
        seen = ~np.isnan(part)
        energy = _integrate(np.where(seen, part, 0), row - row[0], into, source.step)
        seconds = _integrate(seen, row - row[0], into, source.step)
        result[..., first:last] = energy / np.where(seconds > 0, seconds, np.nan)
    return result


def total(values: Floats) -> float:
    """Return the sum of the values that are not NaN."""
    plain = float(values.sum(dtype=np.float64))
    return plain if plain == plain else float(np.nansum(values, dtype=np.float64))


def _on_shared_edges(values: Floats, source: Grid, target: Grid) -> Floats | None:
    """Repeat or average whole rows, if the finer clock has all the edges of the coarser."""
    step = min(source.step, target.step)
    offset, rest = divmod(target.start - source.start, step)
    if rest or max(source.step, target.step) % step:
        return None
    if target.step == step:
        times = source.step // step
        if offset < 0 or target.end > source.end:
            return None
        part = values[..., offset // times : -(-(offset + target.size) // times)]
        part = part if times == 1 else part.repeat(times, axis=-1)
        return part[..., offset % times :][..., : target.size]
    times = target.step // step
    first, last = -(min(offset, 0) // times), min(target.size, (source.size - offset) // times)
    if last - first < 2:
        return None
    rows = values[..., offset + first * times : offset + last * times]
    rows = rows.reshape(*values.shape[:-1], -1, times)
    means = rows @ np.ones(times, values.dtype) / values.dtype.type(times)
    if (holed := np.isnan(means)).any():
        seen = (~np.isnan(rows[holed])).sum(axis=-1)
        means[holed] = np.nansum(rows[holed], axis=-1) / np.where(seen > 0, seen, np.nan)
    if last - first == target.size:
        return means
    before = Grid(target.start, target.step, first)
    after = Grid(target.start + last * target.step, target.step, target.size - last)
    ends = [resample(values, source, end) for end in (before, after)]
    return np.concatenate([ends[0], means, ends[1]], axis=-1)


def _integrate(
    values: NDArray[Any], row: NDArray[np.int64], into: NDArray[np.int64], step: int
) -> Floats:
    """Integrate a step function between edges that lie `into` seconds into each `row`."""
    padded = np.zeros((*values.shape[:-1], values.shape[-1] + 2))
    padded[..., 1:-1] = values
    whole_rows = np.diff(padded.cumsum(axis=-1).take(row, axis=-1)) * step
    return whole_rows + np.diff(padded.take(row + 1, axis=-1) * into)
