"""The rows that no late reading can change any more."""

from dataclasses import dataclass, field

import numpy as np

from wattsplit.readings import Grid, resample
from wattsplit.readings.resample import Floats

Piece = tuple[Grid, Floats]  # a stretch of mains


def no_rows(count: int = 0) -> Floats:
    """Return rows `[2, count]` without readings: NaN watts, and no seconds."""
    return np.array([[np.nan], [0]], np.float32).repeat(count, axis=1)


@dataclass(frozen=True)
class History:
    """Consecutive rows `[2, rows]` up to `end`: mean watts, and the seconds that had readings."""

    step: int
    end: int = 0
    rows: Floats = field(default_factory=no_rows)

    @property
    def grid(self) -> Grid:
        size = self.rows.shape[1]
        return Grid(self.end - size * self.step, self.step, size)

    def since(self, time: int) -> "History":
        """Return the part from the row that holds `time` on."""
        first = max(0, (time - self.grid.start) // self.step)
        return History(self.step, self.end, self.rows[:, first:])

    def plus(self, rows: Floats) -> "History":
        """Return this, followed by more rows."""
        end = self.end + rows.shape[1] * self.step
        return History(self.step, end, np.concatenate([self.rows, rows], axis=1))

    def skip_to(self, end: int, keep: int) -> "History":
        """Return the last `keep` seconds, with a gap from here up to `end`."""
        kept = self.since(end - keep)
        if not kept.grid.size:
            return History(self.step, end)
        return kept.plus(no_rows((end - self.end) // self.step))

    def at_step(self, step: int) -> "History":
        """Return the same readings in rows of another length."""
        grid = self.grid.at_step(step)
        if step == self.step or not self.grid.size:
            return History(step, grid.end, self.rows)
        watts, seconds = resample(self.rows, self.grid, grid)
        return History(step, grid.end, np.array([watts, seconds * step / self.step], np.float32))
