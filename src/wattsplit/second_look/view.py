"""One stretch under the second look: its runs, and what the judges say of them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from wattsplit.model.inputs import hold_through_gaps
from wattsplit.model.judges import Judges
from wattsplit.model.network import Estimate
from wattsplit.readings import DAY, HOUR, Array, Grid, resample
from wattsplit.readings.resample import Floats, total
from wattsplit.readings.runs import rows_in
from wattsplit.readings.steps import Flags
from wattsplit.second_look.candidates import APPLIANCES, FINE_STEP, Candidates, Pairs, likely_runs
from wattsplit.second_look.grouping import memberships
from wattsplit.second_look.tracing import FRIDGE, Scene, Trace, traced
from wattsplit.second_look.verdicts import run_features

_AT_ONCE = 1 << 12  # runs, which keeps their features in the cache


class View:
    """A stretch's `mains` on `grid`, looked at every `step` seconds beside its `estimates`.

    `know` gives it the site's signatures. All else is worked out once, when it is first needed.
    """

    def __init__(
        self,
        mains: Floats,
        grid: Grid,
        estimates: Sequence[Estimate],
        step: int,
        scale: float,
        home: bool,
        judges: Judges,
    ) -> None:
        self.mains, self.grid, self.estimates = mains, grid, estimates
        self.scale, self.judges, self._own = scale, judges, grid.at_step(step)
        self._seen = resample(mains, grid, self._own)
        read = self._seen == self._seen
        self.days, self._unread = np.count_nonzero(read) * step / DAY, int(read.argmax())
        self.mean_w = total(np.abs(self._seen)) * step / max(self.days * DAY, step)
        self.fine, self.hours = step <= FINE_STEP, grid.at_step(HOUR)
        self._home, self._traces = home, dict[bytes, Trace]()

    def know(self, signatures: Array, appliances: Array) -> None:
        self.signatures, self._appliances = signatures, appliances

    def spliced(self, kept: Callable[[Floats], Flags]) -> "View":
        """Return the days that are `kept`, as if they followed each other, with no estimates."""
        grid = self._own
        days = np.arange(grid.start // DAY, -(-grid.end // DAY) + 1.0)
        edges = np.ceil((days * DAY - grid.start) / grid.step).clip(0, grid.size).astype(int)
        chosen = kept(days[:-1])
        # With the first day, the rows keep their times of day. Another is sure to have readings.
        chosen[[0, edges.searchsorted(self._unread, "right") - 1]] = True
        mains = self._seen[rows_in(edges[:-1][chosen], edges[1:][chosen])]
        grid = grid._replace(size=len(mains))
        return View(mains, grid, (), grid.step, self.scale, self._home, self.judges)

    @cached_property
    def _held(self) -> Array:
        held = self._seen.astype(np.float32)
        hold_through_gaps(held)
        return held

    @cached_property
    def runs(self) -> Candidates:
        pairs = Pairs(self._held, self._own, self.scale, self._home, [self._own.size])
        return likely_runs(pairs, self.judges.pair, self.estimates)

    @cached_property
    def chances(self) -> Array:
        """`[groups, runs]`: the chance that a run is one of each signature's machine."""
        return memberships(self.runs, self.signatures, self.judges.member)

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self._held, self._own, self.estimates, self._unread)

    @cached_property
    def verdicts(self) -> Array:
        """`[appliances, runs]`: the chance that a run is each one's."""
        pieces = []
        for first in range(0, len(self.runs.starts) or 1, _AT_ONCE):
            which = slice(first, first + _AT_ONCE)
            own = self.runs[which], self.signatures, self.chances[:, which], self._appliances
            pieces.append(self.judges.run(run_features(*own)))
        return np.hstack(pieces)

    def load(self, group: int) -> Trace:
        """Follow the machine of one of the signatures."""
        return self._trace(self.signatures[:, group], self.chances[group], False)

    def fridge(self, signature: Array) -> Trace:
        """Follow all the fridges and freezers as one."""
        return self._trace(signature, self.verdicts[APPLIANCES.index(FRIDGE)], True)

    def _trace(self, signature: Array, chances: Array, is_fridge: bool) -> Trace:
        told, level_w = (
            np.append(signature, np.float32(is_fridge)),
            self.scale * np.exp(signature[0]),
        )
        if (key := told.tobytes()) not in self._traces:
            inputs = self.scene.inputs(self.runs, chances, level_w, is_fridge)
            self._traces[key] = traced(self.judges.tracer, inputs, told, level_w)
        return self._traces[key]


def mean_watts(views: Sequence[View]) -> float:
    """Return the mean of the mains' magnitude, and at least a watt."""
    days = sum(view.days for view in views)
    return max(sum(view.mean_w * view.days for view in views) / days, 1.0)
