"""A few runs of a load, by which its owner can recognise it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit.insight.slots import Slots
from wattsplit.readings import MAINS, Grid, resample
from wattsplit.readings.resample import Floats
from wattsplit.splitting import Part, Split
from wattsplit.splitting.descriptions import LoadRuns

_EXAMPLES = 3
_MOST_POINTS = 150
_LEAST_MARGIN = 4  # rows on either side of a run


class Example(NamedTuple):
    """One run. Its outlines are SVG points in a box of 100 by 100, with `top_w` at the top."""

    start: pd.Timestamp
    seconds: int
    top_w: float
    meter: str
    load: str


def examples(split: Split, part: Part, clock: Slots) -> list[Example]:
    """Return a run from each third of a load's runs: the one in which half its time is reached."""
    watts, mains = split[part.name].to_numpy(), split[MAINS].to_numpy()
    found, shown = LoadRuns.of(split.readings, watts, part), []
    for some in filter(len, np.array_split(np.arange(len(found.first)), _EXAMPLES)):
        some = some[found.seconds[some].argsort()]
        time = found.seconds[some].cumsum()
        first, stop, seconds = (int(own[some[time.searchsorted(time[-1] / 2)]]) for own in found)
        stretch = next(own for own in split.readings.stretches if first < own.rows.stop)
        margin = max(_LEAST_MARGIN, (stop - first) // 2)
        rows = slice(max(first - margin, stretch.first_row), min(stop + margin, stretch.rows.stop))
        grid = Grid(0, 1, rows.stop - rows.start)
        fewer = grid.at_step(-(-grid.size // _MOST_POINTS))
        both = np.nan_to_num(resample(np.stack([mains[rows], watts[rows]]), grid, fewer))
        low, top = min(0, both.min()), max(1, both.max())
        start = stretch.grid.start + (first - stretch.first_row) * stretch.step
        meter, load = (_outline((top - own) / (top - low), top / (top - low)) for own in both)
        shown.append(Example(clock.stamps(np.array([start]))[0], seconds, float(top), meter, load))
    return shown


def _outline(depths: Floats, zero: float) -> str:
    across = np.linspace(0, 100, len(depths) + 1).repeat(2)
    down = 100 * np.r_[zero, depths.repeat(2), zero]
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
