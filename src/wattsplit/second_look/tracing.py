"""Following a machine from row to row, given its signature and the runs that seem its own.

This recovers the runs whose edges another load hid, and the shape that a pair of edges lacks.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from wattsplit.model.answering import providers
from wattsplit.model.judges import Tracer, chance, relu
from wattsplit.model.network import Estimate
from wattsplit.readings import Array, Grid, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import row_means, stacked
from wattsplit.second_look.candidates import FINE_STEP, Candidates, is_revised

FRIDGE = "fridge"
ON = 0.3  # of its level, from which a machine counts as running
_RUNNING = 0.25, 0.45  # between these chances a load's watts begin to count
_FLOOR_ROWS = 16, 128  # on either side, whose least reading is a floor
MARGIN = Tracer.CONTEXT + max(_FLOOR_ROWS) + Tracer.STRIDE  # rows that bear on a row
_AT_ONCE = 1 << 14  # rows


class Scene(NamedTuple):
    """A stretch as the tracer sees it: by the minute or slower, and padded to whole strides."""

    grid: Grid
    rows: slice  # those of the stretch
    mains: Array  # [5, rows]: above two floors and above 0 W; its change in one row, and in two
    fridge: Array  # as the fine network has it
    appliances: Array  # the sum of its other appliances

    @classmethod
    def of(cls, mains: Array, grid: Grid, estimates: Sequence[Estimate], unread: int = 0) -> Self:
        """`mains` has no gaps. If its first rows were `unread`, it is as if it began later."""
        own = grid.at_step(max(FINE_STEP, grid.step))
        lead = own.start // own.step % Tracer.STRIDE + Tracer.CONTEXT
        tail = -(lead + own.size) % Tracer.STRIDE + Tracer.CONTEXT
        padded = Grid(own.start - lead * own.step, own.step, lead + own.size + tail)
        far = max(_FLOOR_ROWS)
        first = min(-((own.start - grid.start - unread * grid.step) // own.step), own.size - 1)
        watts = np.pad(resample(mains, grid, own)[first:], (far + lead + first, tail + far), "edge")
        now, least, floors = watts[far:-far], watts, []
        for power in range(far.bit_length()):
            least = np.minimum(least[: -(1 << power)], least[1 << power :])
            if 1 << power in _FLOOR_ROWS:
                floors.append(least[far - (1 << power) :][: len(now)])
        before, after = watts[far - 1 : -far - 1], watts[far + 1 : 1 - far]
        heights = [*(now - floor for floor in floors), relu(now)]
        said, rows = np.zeros((2, padded.size), np.float32), slice(lead, lead + own.size)
        answering = providers(estimates)
        for estimate in (each for each in estimates if each.card.step <= FINE_STEP):
            counted = np.zeros(len(estimate.watts), np.float32)
            for name, (source, row) in answering.items():
                if source is estimate and name == FRIDGE and is_revised(name, source):
                    said[0, rows] = resample(estimate.watts[row], estimate.grid, own)
                elif source is estimate:
                    counted[row] = 1
            said[1, rows] += resample(counted @ estimate.watts, estimate.grid, own)
        said[:, : lead + first] = said[:, [lead + first]]
        said[:, rows.stop :] = said[:, [rows.stop - 1]]
        views = np.stack([*heights, now - before, after - before])
        return cls(padded, rows, views, *np.fmax(said, 0))

    def drawn(self, runs: Candidates, values: Floats) -> Array:
        """Return the sum in each row of a value for each run."""
        some, grid = np.flatnonzero(values > 0), self.grid
        times = runs.starts, np.where(runs.going_on, grid.end, runs.ends)
        starts, ends = ((own[some] - grid.start) / grid.step for own in times)
        return row_means(*stacked(starts, ends, values[some]), grid.size)

    def inputs(self, runs: Candidates, chances: Array, level_w: float, is_fridge: bool) -> Array:
        """Return `[inputs, rows]` for the machine that each run belongs to with those chances."""
        level, chances = np.float32(level_w), chances * (chances > 0.05)
        others = (runs.chance - chances) * runs.level / level
        rows = np.empty((9, self.grid.size), np.float32)
        np.multiply(self.mains, 1 / level, out=rows[:5])
        rows[3].clip(-2, 2, out=rows[3])
        np.copysign(relu(1 - 4 * np.abs(np.abs(rows[4]) - 1)), rows[4], out=rows[4])
        self.drawn(runs, chances).clip(0, 3, out=rows[5])
        self.drawn(runs, others * (others > 0.2)).clip(0, np.inf, out=rows[6])
        np.divide(self.appliances if is_fridge else self.appliances + self.fridge, level, rows[7])
        np.multiply(self.fridge, is_fridge / level, out=rows[8])
        for heights in (rows[:3], rows[6:8]):
            heights += 1
            np.log(heights, out=heights)
        return rows


class Trace(NamedTuple):
    """One machine in each row of a scene."""

    watts: Array
    chance: Array  # that it runs


def traced(tracer: Tracer, inputs: Array, signature: Array, level_w: float) -> Trace:
    """Follow a machine. After its statistics, the `signature` says whether it is the fridge."""
    margin, found = Tracer.CONTEXT, np.zeros((2, inputs.shape[1]), np.float32)
    for first in range(margin, inputs.shape[1] - margin, _AT_ONCE):
        own = tracer(inputs[:, first - margin : first + _AT_ONCE + margin], signature)
        found[:, first : first + own.shape[1]] = own
    watts, running = relu(found[0] + inputs[-1]) * np.float32(level_w), chance(found[1])
    return Trace(watts if signature[-1] else watts * ramp(running, *_RUNNING), running)


def ramp(values: Floats, low: float, high: float) -> Floats:
    """Return 0 up to `low` and 1 from `high`, with no cliff between."""
    return ((values - low) / (high - low)).clip(0, 1)
