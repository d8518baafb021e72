"""One stretch under the second look: its runs, and what the judges say of them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from wattsplit.model.inputs import hold_through_gaps
from wattsplit.model.judges import Judges
from wattsplit.model.network import Estimate
from wattsplit.readings import DAY, HOUR, Array, Grid, resample
from wattsplit.readings.resample import Floats, total
from wattsplit.second_look.candidates import APPLIANCES, FINE_STEP, Pairs, likely_runs
from wattsplit.second_look.grouping import memberships
from wattsplit.second_look.tracing import FRIDGE, Scene, Trace, traced
from wattsplit.second_look.verdicts import run_features


class View:
    """A stretch's `mains` on `grid`, looked at every `step` seconds beside its `estimates`.

    `know` gives it the site's signatures. What follows from those is worked out once.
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
        self._held = resample(mains, grid, self._own).astype(np.float32)
        self.days = np.count_nonzero(self._held == self._held) * step / DAY
        self.mean_w = total(np.abs(self._held)) * step / max(self.days * DAY, step)
        self.fine, self.hours = step <= FINE_STEP, grid.at_step(HOUR)
        hold_through_gaps(self._held)
        pairs = Pairs(self._held, self._own, scale, home, [self._own.size])
        self.runs = likely_runs(pairs, judges.pair, estimates)
        self._traces: dict[bytes, Trace] = {}

    def know(self, signatures: Array, appliances: Array) -> None:
        self.signatures, self._appliances = signatures, appliances
        self.chances = memberships(self.runs, signatures, self.judges.member)

    @cached_property
    def scene(self) -> Scene:
        return Scene.of(self._held, self._own, self.estimates)

    @cached_property
    def verdicts(self) -> Array:
        """`[appliances, runs]`: the chance that a run is each one's."""
        features = run_features(self.runs, self.signatures, self.chances, self._appliances)
        return self.judges.run(features)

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
