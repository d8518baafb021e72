"""Training windows from the home's own mains, with the taught appliances' runs pasted in."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from wattsplit.model.network import Array
from wattsplit.readings import METER_INPUTS, Grid, resample
from wattsplit.teaching import X
from wattsplit.teaching.home import Home
from wattsplit.teaching.subject import Subject


class Windows:
    """An endless, seeded source of windows of `size` steps of the network."""

    def __init__(self, home: Home, subjects: Sequence[Subject], size: int, rng: Generator) -> None:
        self.home, self.subjects, self.size, self.rng = home, subjects, size, rng
        self.rows = -(-size * home.card.step // home.step) + 1
        self.believed = np.stack([subject.believed for subject in subjects])
        self.signs = np.array([[subject.sign] for subject in subjects], np.float32)
        self.electrical = [at for at, n in enumerate(home.card.inputs) if n in METER_INPUTS]
        # Look-alikes are where the mains jumps by about as much as the appliance draws.
        jumps = np.abs(np.diff(home.mains, prepend=home.mains[0]))
        self.anywhere = np.flatnonzero(home.observed)
        self.logged = [np.flatnonzero(~np.isnan(subject.known)) for subject in subjects]
        self.busy = [np.flatnonzero(jumps > 0.4 * s.habit.level_w) for s in subjects]

    def batch(self, count: int) -> tuple[Array, Array]:
        """Return inputs `[count, inputs, steps]`, and watts above standby, NaN where unknown."""
        inputs, watts = zip(*(self._window() for _ in range(count)), strict=True)
        return np.stack(inputs), np.stack(watts)

    def _window(self) -> tuple[Array, Array]:
        rng, home = self.rng, self.home
        rows = self._around(self._place())
        inputs, watts = home.inputs[:, rows], self.believed[:, rows]
        if rng.random() > X.untouched:
            rest = inputs[0] - (np.nan_to_num(watts) * self.signs).sum(axis=0)
            rest *= rng.lognormal(0, X.rest)
            if rng.random() < X.second:
                other = self._around(self._place())[::-1]
                more = home.mains[other] - (
                    np.nan_to_num(self.believed[:, other]) * self.signs
                ).sum(0)
                rest += (more - np.median(more)).clip(min=0) * rng.uniform(0.3, 0.75)
            for subject, own in zip(self.subjects, watts, strict=True):
                new = self._stand_in(subject, own)
                rest += subject.sign * new
                own[:] = new + 0 * own
            inputs[0], inputs[self.electrical] = rest, np.nan
        step = home.card.step
        source = Grid(0, home.step, self.rows)
        target = Grid(int(rng.integers(home.step // step)) * step, step, self.size)
        return resample(inputs, source, target), resample(watts * self.signs, source, target)

    def _place(self) -> int:
        """Return a row for a window to hold."""
        rng = self.rng
        at = int(rng.integers(len(self.subjects)))
        subject, draw = self.subjects[at], rng.random()
        if draw < 0.15:
            rows = subject.runs[rng.integers(len(subject.runs))].rows
        elif draw < 0.15 + X.rivals and subject.rivals:
            rows = subject.rivals[rng.integers(len(subject.rivals))]
        else:
            pool = self.busy[at] if draw < 0.8 and len(self.busy[at]) else self.anywhere
            if subject.logged and rng.random() < X.in_log:
                pool = self.logged[at]
            return int(pool[rng.integers(len(pool))])
        return int(rng.integers(rows.start, rows.stop))

    def _around(self, row: int) -> np.ndarray:
        first = row - int(self.rng.uniform(0.1, 0.9) * self.rows)
        first = max(0, min(first, len(self.home.mains) - self.rows))
        return np.minimum(first + np.arange(self.rows), len(self.home.mains) - 1)

    def _stand_in(self, subject: Subject, own: Array) -> Array:
        """Return other watts for an appliance: its own, or those of another time, and more runs."""
        rng, habit = self.rng, subject.habit
        watts = np.nan_to_num(own) * np.float32(rng.lognormal(0, X.scale))
        if subject.sign < 0:
            return watts
        if rng.random() < X.swap:
            pool = subject.found if subject.found and not subject.logged else subject.runs
            watts = np.nan_to_num(
                subject.believed[self._around(pool[rng.integers(len(pool))].first)]
            )
        room = self.rows / (habit.length + self.rows / X.crowd)
        for _ in range(rng.poisson(X.paste * room)):
            pool = subject.found if subject.found and rng.random() < X.found else subject.runs
            run = self._varied(pool[rng.integers(len(pool))].watts)
            first = (
                int(rng.integers(-len(run) // 3, self.rows - len(run) // 3 * 2 + 1))
                if len(run) < self.rows
                else -int(rng.integers(len(run) - self.rows + 1))
            )
            rows = slice(max(first, 0), first + len(run))
            wider = slice(max(rows.start - 2, 0), rows.stop + 2)
            if not (watts[wider] > habit.on_w).any():
                watts[rows] = run[rows.start - first :][: len(watts[rows])]
        return watts

    def _varied(self, run: Array) -> Array:
        """Return a run a little stronger or weaker, and longer or shorter, with its edges kept."""
        rng = self.rng
        knots = np.linspace(0, len(run), 4 if len(run) > 30 else 2)
        times = np.append(0, (np.diff(knots) * rng.lognormal(0, X.pace, len(knots) - 1)).cumsum())
        count = max(1, round(times[-1]))
        rows = np.interp((np.arange(count) + 0.5) * times[-1] / count, times, knots).astype(int)
        return run[rows] * np.float32(rng.lognormal(0, X.scale))
