"""All that a stream knows of the mains: settled rows, then readings that may still be joined."""

import math
from collections.abc import Sequence

import numpy as np

from wattsplit.live.history import History, Piece
from wattsplit.live.meter import Meter
from wattsplit.readings import Grid, resample


class Timeline:
    """A `history` of `keep` seconds, and the `meter` from where that ends."""

    def __init__(self, meter: Meter, history: History, keep: int) -> None:
        self.meter, self.step, self._keep = meter, history.step, keep
        self.history = history.since(history.end - keep)

    def floor(self, time: float) -> int:
        """Return the start of the row that holds a time."""
        return int(max(0, time) // self.step) * self.step

    def ceil(self, time: float) -> int:
        """Return the first start of a row from a time on."""
        return math.ceil(max(0, time) / self.step) * self.step

    @property
    def end(self) -> int:
        """The end of the last row that the readings so far reach."""
        return self.ceil(self.meter.end)

    def is_late(self, time: float, phase: int) -> bool:
        """Return whether a reading would change no row that is still open."""
        settled = self.history.end
        overtaken = time < settled and time <= self.meter.newest(phase)
        return overtaken or time + self.meter.timeout <= settled

    def window(self, until: int) -> History:
        """Return the history, followed by the rows that the readings before `until` make."""
        start = self.history.end
        grid = Grid(start, self.step, max(0, self.ceil(until) - start) // self.step)
        return self.history.plus(self.meter.rows(grid, until))

    def settle(self, until: int) -> None:
        """Close the rows before `until` to late readings. A gap of years costs little."""
        if (read := min(until, self.end)) > self.history.end:
            self.history = self.window(read).since(read - self._keep)
            self.meter.forget(read)
        if until > self.history.end:
            self.history = self.history.skip_to(until, self._keep)

    def begin_with(self, pieces: Sequence[Piece]) -> None:
        """Give an empty history earlier rows, where they are recent, as the networks' context."""
        if self.history.grid.size:
            return
        size = self._keep // self.step
        grid = Grid(self.history.end - size * self.step, self.step, size)
        mains = np.full(size, np.nan, np.float32)
        for source, watts in pieces:
            if source.end > grid.start and source.start < grid.end:
                values = resample(watts, source, grid)
                np.copyto(mains, values, where=~np.isnan(values))
        seen = ~np.isnan(mains)
        if seen.any():
            rows = np.array([mains, seen * self.step], np.float32)
            self.history = History(self.step, grid.end, rows[:, seen.argmax() :])
