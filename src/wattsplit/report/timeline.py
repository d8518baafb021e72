"""Any length of readings, packed small enough for a page to carry and to zoom into."""

import base64
import zlib
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from wattsplit.insight.slots import Slots
from wattsplit.readings import Grid, Readings
from wattsplit.readings.resample import Floats
from wattsplit.report.charts import as_chart_text, layout
from wattsplit.report.gathering import Keep, gather

# Two bytes each, and a third more as text: 4.5 MB if none of it packs, beside Plotly's 5 MB.
MAX_CELLS = 1_700_000
_STEPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, *(3 * 3600 << n for n in range(20)))
_GAP = -32768


class Trace(NamedTuple):
    """One series of a timeline. `keep` is what stands for several rows: a maximum keeps peaks."""

    label: str
    colour: str
    watts: Floats  # one for each row of the readings
    draw: Literal["stack", "line", "hidden"] = "stack"
    keep: Keep = "mean"
    panel: int = 0


class Panel(NamedTuple):
    """One chart of a timeline. One of `peaks` gives way where single readings are drawn."""

    title: str
    height: int  # pixels
    peaks: bool = False


def pack(
    readings: Readings,
    traces: Sequence[Trace],
    clock: Slots,
    start: int | None = None,
    end: int | None = None,
    cells: int = MAX_CELLS,
) -> dict[str, Any]:
    """Return the traces from `start` to `end` [Unix seconds], at the finest step within `cells`.

    `values` is base64 of deflated little-endian int16, trace after trace. Times a trace's `scale`
    it is watts, and -32768 is a gap.
    """
    first, last = readings.stretches[0].grid.start, readings.stretches[-1].grid.end
    start = first if start is None else min(max(start, first), last - 1)
    end = last if end is None else min(max(end, start + 1), last)
    stretches = [s for s in readings.stretches if s.grid.start < end and s.grid.end > start]
    finest = min(stretches or readings.stretches, key=lambda stretch: stretch.step).grid
    step = fitting_step(finest.step, end - start, max(1, cells // len(traces)))
    start -= (
        start - finest.start if step == finest.step else int(clock.on_wall(np.array([start]))[0])
    ) % step
    grid = Grid(start, step, -((start - end) // step))
    values = np.array([gather(t.watts, stretches, grid, t.keep) for t in traces])
    scales = np.maximum(np.fmax.reduce(np.abs(values), axis=1, initial=0) / 32767, 1)
    levels = np.nan_to_num(np.rint(values / scales[:, None]), nan=_GAP).astype("<i2")
    return grid._asdict() | {
        "finest": finest.step,
        "zoned": clock.zone is not None,
        "offsets": _offsets(clock),
        "traces": [
            {key: value for key, value in trace._asdict().items() if key != "watts"}
            | {"scale": float(scale)}
            for trace, scale in zip(traces, scales, strict=True)
        ],
        "values": base64.b64encode(zlib.compress(levels.tobytes(), 1)).decode(),
    }


def fitting_step(finest: int, seconds: int, points: int) -> int:
    """Return `finest`, or else the first round step that cuts `seconds` into at most `points`."""
    steps = (finest, *(step for step in _STEPS if step > finest))
    return next(step for step in steps if seconds <= step * points)


def _offsets(clock: Slots) -> list[tuple[int, int]]:
    """Return each moment at which the site's clock changes, and the seconds that it is ahead."""
    ahead = clock.wall - clock.edges[:-1]
    changes = [0, *(np.flatnonzero(np.diff(ahead)) + 1)]
    return [(int(clock.edges[at]), int(ahead[at])) for at in changes]


def timeline(series: dict[str, Any], panels: Sequence[Panel]) -> dict[str, Any]:
    """Return what the `timeline` macro draws: what `pack` gave, in panels one above another."""
    titled = [panel._replace(title=as_chart_text(panel.title))._asdict() for panel in panels]
    return {"series": series, "panels": titled, "layout": layout()}
