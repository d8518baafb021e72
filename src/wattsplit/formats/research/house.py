"""A house whose meters each keep their own clock, put on that of its mains."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit.appliances import KINDS
from wattsplit.formats.options import listed
from wattsplit.readings import MAINS, Finding, Readings
from wattsplit.readings.assembly.clock import from_channels
from wattsplit.readings.assembly.ordering import in_order
from wattsplit.readings.assembly.regrid import merge_grids, place
from wattsplit.readings.channel import Channel
from wattsplit.readings.limits import MAX_VALUES
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US, Spans
from wattsplit.readings.types import Origin, stretches_on
from wattsplit.readings.wallclock import to_index

Load = Callable[[], Channel | None]  # reads one sub-meter; None if it has no readings
_HOLD = 120 * SECOND_US  # UK-DALE's and REFIT's authors hold a reading over gaps up to this long
_NEVER_UNPLUGGED = ("fridge", "freezer")


class House(NamedTuple):
    """A house that has been found but not yet read. `--meter` takes any of its `ids`."""

    ids: tuple[str, ...]
    read: Callable[[tzinfo | None], Readings]


def unix_times(seconds: Floats) -> pd.DatetimeIndex:
    """Return Unix seconds as times; what cannot be one is missing."""
    ticks = np.where(np.abs(seconds) < 1e11, (seconds * SECOND_US).round(), np.iinfo(np.int64).min)
    return to_index(ticks.astype(np.int64), UTC)


def assemble(
    name: str,
    meter: Sequence[Channel],
    loads: Mapping[str, Sequence[Load]],
    zone: tzinfo | None,
    *,
    silence_is_off: bool = False,
    step: int | None = None,
) -> Readings:
    """Return the main meter with a column for each appliance, the sum of its sub-meters.

    They are read one at a time, since a house may have fifty, each of twenty million rows.
    `silence_is_off` is for plug monitors that lose power when the socket is switched off. `step`
    is the nominal one of a logger that polls in bursts, from whose stamps none can be told.
    """
    readings = from_channels(meter, name, zone)
    if step and len(meter) == 1 and readings.step <= 2 * step:
        readings = _at_step(readings, meter[0], step)
    columns = {str(column): readings.column(str(column)) for column in readings.table}
    room = MAX_VALUES // len(readings.table) - len(columns)
    ranked = sorted(loads, key=lambda a: [*KINDS].index(a) if a in KINDS else np.inf)
    origins, empty, filled = list(readings.origins), [], []
    for appliance in (appliance for appliance in loads if appliance in ranked[:room]):
        total = np.zeros(len(readings.table), np.float32)
        own = []
        for load in loads[appliance]:
            if (channel := load()) is None or (watts := _on_clock(channel, readings)) is None:
                empty.append(appliance)
                break
            unplugs = silence_is_off and appliance not in _NEVER_UNPLUGGED
            if unplugs and _fill_silence(watts, columns[MAINS]):
                filled.append(appliance)
            total += watts
            own.append(Origin(channel.label, appliance, "W", "power", "start"))
        else:
            columns[appliance] = total
            origins += own
    notes = (
        ("no_readings", empty, "left out {}, for want of readings."),
        ("too_many_values", ranked[room:], f"left out {{}}, past {MAX_VALUES:,} values."),
        ("silence_is_off", filled, "{} counted as 0 W while the plug monitor was switched off."),
    )
    findings = [Finding(key, f"{name}: {text.format(listed(n))}") for key, n, text in notes if n]
    return replace(
        readings,
        table=pd.DataFrame(columns, readings.table.index, copy=False),
        origins=tuple(origins),
        findings=(*readings.findings, *findings),
    )


def _at_step(readings: Readings, mains: Channel, step: int) -> Readings:
    grids = merge_grids(stretch.grid.at_step(step) for stretch in readings.stretches)
    seconds = np.concatenate([np.arange(grid.start, grid.end, step) for grid in grids])
    time = to_index(seconds * SECOND_US, pd.DatetimeIndex(readings.table.index).tz)
    clock = replace(readings, stretches=stretches_on(grids))
    return replace(clock, table=pd.DataFrame({MAINS: _on_clock(mains, clock)}, time, dtype=float))


def _on_clock(channel: Channel, meter: Readings) -> Floats | None:
    """Return a channel's mean watts in each of the meter's rows."""
    known = np.isfinite(channel.values)
    if np.count_nonzero(known) < 2:
        return None
    channel = replace(channel, time=channel.time[known], values=channel.values[known])
    (log,), _ = in_order([channel], channel.time.tz, f"{meter.name}, {channel.label}", [])
    if not len(waits := np.diff(log.stamps)):
        return None
    usual = int(np.median(waits))
    lasts = np.append(np.where(waits <= max(_HOLD, usual * 3 // 2), waits, usual), usual)
    grids = [stretch.grid for stretch in meter.stretches]
    spans = Spans(log.stamps, log.stamps + lasts, [])
    return place(spans, log.channels[0].values, grids, keep_energy=False).astype(np.float32)


def _fill_silence(watts: Floats, mains: Floats) -> bool:
    """Zero the gaps between a monitor's first and last reading, where the logger still ran."""
    seen = ~np.isnan(watts)
    installed = np.logical_or.accumulate(seen) & np.logical_or.accumulate(seen[::-1])[::-1]
    silent = installed & ~seen & ~np.isnan(mains)
    watts[silent] = 0
    return bool(silent.any())
