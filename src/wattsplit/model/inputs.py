"""What networks read, built the same way for training and for splitting.

`mains` is in watts, with the last reading held through gaps. The meter's other quantities are NaN
where it lacks them. `hour` (0 to 24), `weekday` (Monday is 0) and `season` (the share of the year
gone) are local.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsplit.readings import DAY, MAINS, METER_INPUTS, Grid, Readings, Stretch, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.wallclock import weekday_of

CALENDAR = ("hour", "weekday", "season")
INPUTS = (MAINS, *METER_INPUTS, *CALENDAR)

_YEAR = round(365.2425 * DAY)


def build_inputs(
    readings: Readings, stretch: Stretch, grid: Grid, names: Sequence[str], zone: str | None
) -> NDArray[np.float32]:
    """Return the named inputs `[inputs, steps]` on `grid`, which may reach past the stretch."""
    inputs = np.full((len(names), grid.size), np.nan, np.float32)
    own = stretch.grid.at_step(grid.step)
    first = (own.start - grid.start) // grid.step
    for row, name in zip(inputs, names, strict=True):
        if name in readings.table and name not in CALENDAR:
            values = readings.column(name)[stretch.rows]
            row[first : first + own.size] = resample(values, stretch.grid, own)
    hold_through_gaps(inputs[0])
    if set(names) & set(CALENDAR):
        calendar = calendar_of(local_seconds(readings, stretch, grid, zone))
        for row, name in zip(inputs, names, strict=True):
            row[:] = calendar.get(name, row)
    return inputs


def calendar_of(local: NDArray[np.int64]) -> dict[str, Floats]:
    """Return the calendar's inputs for times on the wall clock, in seconds since 1970."""
    values = local % DAY / 3600, weekday_of(local // DAY).astype(float), local % _YEAR / _YEAR
    return dict(zip(CALENDAR, values, strict=True))


def hold_through_gaps(values: Floats) -> None:
    """Fill each gap, in place, with the reading before it; a leading one with the first."""
    gaps = np.flatnonzero(np.isnan(values))
    if len(gaps) in (0, len(values)):
        values[gaps] = 0
        return
    begins = np.flatnonzero(np.diff(gaps, prepend=-2) > 1)
    lengths = np.diff(begins, append=len(gaps))
    before = np.where(gaps[begins] > 0, gaps[begins] - 1, lengths[0])
    values[gaps] = np.repeat(values[before], lengths)


def zone_name(readings: Readings) -> str | None:
    """Return a name for the stamps' zone or whole-hour offset; None for wall-clock time."""
    zone = pd.DatetimeIndex(readings.table.index).tz
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return name
    hours, rest = divmod(readings.table.index[0].utcoffset().total_seconds(), 3600)
    return None if rest else f"Etc/GMT{-hours:+.0f}" if hours else "UTC"  # POSIX's sign


def local_seconds(
    readings: Readings, stretch: Stretch, grid: Grid, zone: str | None
) -> NDArray[np.int64]:
    """Return the wall-clock time of each step of `grid`, in seconds since 1970.

    UTC says nothing about a site, so such stamps are read in `zone`, that of training. A network
    trained in UTC gets UTC.
    """
    seconds = grid.starts
    rows = ((seconds - stretch.grid.start) // stretch.step).clip(0, stretch.grid.size - 1)
    stamps = pd.DatetimeIndex(readings.table.index[stretch.first_row + rows])
    if stamps.tz is not None and zone is not None and "UTC" in (zone, zone_name(readings)):
        stamps = stamps.tz_convert(zone)
    wall = stamps.tz_localize(None).to_numpy().astype("datetime64[s]").astype(np.int64)
    return wall + seconds - (stretch.grid.start + rows * stretch.step)
