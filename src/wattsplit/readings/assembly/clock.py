"""From stamped rows to Readings."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.readings.assembly.adding import add_columns, with_gap_energy
from wattsplit.readings.assembly.ordering import in_order
from wattsplit.readings.assembly.regrid import merge_grids
from wattsplit.readings.assembly.signals import Signal, to_signals
from wattsplit.readings.channel import Channel
from wattsplit.readings.columns import METER
from wattsplit.readings.limits import FREE_ROWS, MAX_ROWS, MAX_ROWS_PER_READING, MAX_VALUES
from wattsplit.readings.resample import HOUR, Grid
from wattsplit.readings.steps import SECOND_US, Spans, Ticks
from wattsplit.readings.types import Finding, Origin, Readings, describe_seconds, stretches_on
from wattsplit.readings.wallclock import to_index


def from_table(table: pd.DataFrame, name: str = "the data") -> Readings:
    """Put watts indexed by time on a regular clock. The rows may come in any order."""
    time = table.index
    if not isinstance(time, pd.DatetimeIndex):
        raise WattsplitError(f"{name} has no times. Index it with a pandas DatetimeIndex.")
    channels = [
        Channel(str(label), str(label), time, values.to_numpy(np.float64, na_value=np.nan))
        for label, values in table.items()
    ]
    return from_channels(channels, name)


def from_channels(
    channels: Sequence[Channel], name: str = "the data", zone: tzinfo | None = None
) -> Readings:
    """Put channels on the clock of the main meter, and add up those that share a column.

    `zone` is that of stamps without one, and the one in which the result is shown.
    """
    if not channels:
        raise WattsplitError(f"{name} has no column of readings.")
    zone = zone or _own_zone(channels, name)
    findings: list[Finding] = []
    logs, clock = in_order([_finite(channel) for channel in channels], zone, name, findings)
    signals = [signal for log in logs for signal in to_signals(log, name, findings)]
    if not signals:
        raise WattsplitError(f"{name} has only one reading, so no step. Export a longer period.")
    grids = _choose_grids(signals, name, findings)
    columns = add_columns(signals, grids)
    ticks = _starts(grids, signals[0].spans)
    index = to_index(ticks if clock is None else clock.wall(ticks), zone)
    table = pd.DataFrame(columns, index=index, copy=False)
    origins = tuple(dict.fromkeys(_origin(signal.channel) for signal in signals))
    readings = with_gap_energy(Readings(table, stretches_on(grids), name, origins=origins), signals)
    if (hidden := readings.gap_import_kwh + readings.gap_export_kwh) > 0:
        message = (
            f"{name}: {hidden:,.3f} kWh fell in gaps, at unknown times. "
            "It counts in the totals, and is not split."
        )
        findings.append(Finding("energy_in_gaps", message, {"kwh": hidden}))
    if zone is None:
        message = (
            f"{name} names no time zone, so its times stay as the wall clock showed them. "
            f"{wording.add_zone()}, for a better split."
        )
        findings.append(Finding("no_zone", message))
    return replace(readings, findings=tuple({f.message: f for f in findings}.values()))


def _own_zone(channels: Sequence[Channel], name: str) -> tzinfo | None:
    zones = [channel.time.tz or channel.zone for channel in channels]
    named = [zone for zone in zones if zone is not None]
    if named and len(named) < len(zones):
        raise WattsplitError(
            f"{name} mixes stamps that have a time zone with stamps that have none. "
            f"{wording.add_zone()}."
        )
    return next((zone for zone in named if str(zone) != "UTC"), named[0] if named else None)


def _finite(channel: Channel) -> Channel:
    infinite = np.isinf(channel.values)
    if not infinite.any():
        return channel
    return replace(channel, values=np.where(infinite, np.nan, channel.values))


def _origin(channel: Channel) -> Origin:
    stamps = "end" if channel.end_stamps else "start"
    stamps = "instant" if channel.kind == "counter" or channel.held else stamps
    return Origin(channel.label, channel.column, channel.unit, channel.kind, stamps)


def _choose_grids(signals: list[Signal], name: str, findings: list[Finding]) -> list[Grid]:
    leaders = [signal for signal in signals if signal.channel.column in METER] or signals
    grids = {grid for signal in leaders for grid in signal.spans.grids}
    if coarse := [grid for signal in leaders for grid in signal.coarse]:
        grids = {_no_finer(grid, coarse) for grid in grids}
        step = max(grid.step for grid in coarse)
        message = (
            f"{name} counts energy in units too large for its step, "
            f"so it was averaged over {describe_seconds(step)}."
        )
        findings.append(Finding("coarse_counter", message, {"step_seconds": step}))
    if len(leaders) > 1 and any(signal.channel.held for signal in leaders):
        grids = _one_fast_step(grids, coarse)
    merged = merge_grids(grids)
    rows = sum(grid.size for grid in merged)
    columns = len({signal.channel.column for signal in signals})
    given = sum(len(signal.watts) for signal in leaders)
    most = min(MAX_ROWS, MAX_VALUES // columns, FREE_ROWS + MAX_ROWS_PER_READING * given)
    if rows > most:
        raise WattsplitError(
            f"{name} would fill {rows:,} rows at its step, gaps included, and the limit for it is "
            f"{most:,}. Export a shorter period, or a coarser step."
        )
    return merged


def _one_fast_step(grids: set[Grid], coarse: list[Grid]) -> set[Grid]:
    """Give one step to entities that are logged on change, each of which has its own pace."""
    fast = [grid for grid in grids if grid.step < 3600]
    if not fast:
        return grids
    step = max([max(fast, key=lambda grid: grid.size).step, *(c.step for c in coarse if c in fast)])
    return {grid.at_step(step) if grid in fast else grid for grid in grids}


def _no_finer(grid: Grid, coarse: list[Grid]) -> Grid:
    middle = (grid.start + grid.end) // 2
    slower = [min(c.step, HOUR) for c in coarse if c.start <= middle < c.end]  # or no split is made
    return grid.at_step(max([grid.step, *slower]))


def _starts(grids: list[Grid], given: Spans) -> Ticks:
    if given.regular and given.grids == grids:
        return given.starts
    return np.concatenate([np.arange(g.start, g.end, g.step) for g in grids]) * SECOND_US
