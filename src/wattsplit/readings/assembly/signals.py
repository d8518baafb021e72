"""From power, energy or a counter to watts over known spans of time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.readings.assembly.counter_evidence import is_counter
from wattsplit.readings.assembly.counters import count, rescaled_at
from wattsplit.readings.assembly.ordering import Log
from wattsplit.readings.channel import Channel
from wattsplit.readings.columns import METER
from wattsplit.readings.resample import Floats, Grid
from wattsplit.readings.steps import HOUR_US, SECOND_US, Flags, Spans, find_spans
from wattsplit.readings.types import Finding, describe_seconds

_IDLE_W = 10  # a plug that is off may say nothing for weeks
_LEAST_READINGS = 100  # that show how long a logger keeps quiet
_LEAST_POLLS = 20  # that show a main meter to change nearly every time it is read


@dataclass(frozen=True)
class Signal:
    """A channel as mean watts over spans."""

    channel: Channel
    spans: Spans
    watts: Floats
    gap_wh: Floats = field(default_factory=lambda: np.zeros(0))  # counted across gaps
    coarse: list[Grid] = field(default_factory=list)

    def energies(self) -> Floats:
        """Return every amount of energy [Wh] that the source shows."""
        wh = self.watts * (self.spans.lengths / HOUR_US)
        return np.concatenate([wh[~np.isnan(wh)], self.gap_wh]) * self.channel.sign


def to_signals(log: Log, name: str, findings: list[Finding]) -> Iterator[Signal]:
    """Yield the log's channels as signals."""
    spans = None
    channels = _mark_counters(log.channels)
    for channel in channels:
        if channel.kind == "counter":
            if signal := _from_counter(log, channel, name, findings):
                yield signal
            continue
        if len(log.stamps) < 2 and channel.lengths is None:
            return
        spans = spans or find_spans(
            log.stamps,
            end_stamps=channel.end_stamps,
            held=channel.held,
            watts=channel.values if channel.kind == "power" and len(channels) == 1 else None,
            lengths=channel.lengths,
        )
        watts = channel.values
        if channel.kind == "energy":
            watts = watts * (HOUR_US / spans.lengths)
        elif not spans.regular:
            watts = _without_outages(channel, spans, name, findings)
        yield Signal(channel, spans, watts)


def _without_outages(channel: Channel, spans: Spans, name: str, findings: list[Finding]) -> Floats:
    """Hold no load through a silence that is far longer than its logger otherwise keeps."""
    lasts, running = spans.ends - spans.starts, np.abs(channel.values) > _IDLE_W
    least = max(HOUR_US, 3 * SECOND_US * max(grid.step for grid in spans.grids))
    if lasts.max() <= least or np.count_nonzero(running) < _LEAST_POLLS:
        return channel.values
    pace = np.median(lasts[running])
    polled = channel.column in METER and np.mean(np.abs(lasts[running] / pace - 1) < 0.25) > 0.9
    if not polled and np.count_nonzero(running) < _LEAST_READINGS:
        return channel.values
    usual = pace if polled else np.quantile(lasts[running], 1 - 1 / _LEAST_READINGS, method="lower")
    silent = running & (lasts > max(least, 10 * usual))
    if not silent.any():
        return channel.values
    seconds = int(lasts[silent].sum()) // SECOND_US
    message = (
        f'{name}: "{channel.label}" falls silent {silent.sum():,} time(s), for '
        f"{describe_seconds(seconds)} in all. That is a gap, and not a steady load."
    )
    findings.append(Finding("outages", message, {"seconds": seconds}))
    return np.where(silent, np.nan, channel.values)


def _mark_counters(channels: list[Channel]) -> list[Channel]:
    """Decide which channels of energy are counters. One that hardly moves follows its fellows."""
    unsure = [c for c in channels if c.perhaps_counter]
    counters = [c for c in unsure if is_counter(c.values, 3 if c.lengths is None else 8)]
    if counters:
        resets = np.any([_falls(channel.values) for channel in counters], axis=0)
        counters += [c for c in unsure if not (_falls(c.values) & ~resets).any()]
    return [replace(c, kind="counter") if c in counters else c for c in channels]


def _falls(values: Floats) -> Flags:
    """Return the rows whose value is below the last one before it."""
    seen = np.flatnonzero(~np.isnan(values))
    falls = np.zeros(len(values), bool)
    falls[seen[1:]] = np.diff(values[seen]) < 0
    return falls


def _from_counter(log: Log, channel: Channel, name: str, findings: list[Finding]) -> Signal | None:
    seen = ~np.isnan(channel.values)
    if np.count_nonzero(seen) < 2:
        return None
    stamps = log.stamps
    if channel.lengths is not None and not channel.end_stamps:
        stamps = stamps + channel.lengths  # a row that has a start and an end is read at its end
        if (np.diff(stamps) <= 0).any():
            raise WattsplitError(f"{name} has rows that lie inside others. Export one step only.")
    where, wh = f'{name}: the counter "{channel.label}"', channel.values[seen]
    if row := rescaled_at(wh):
        raise WattsplitError(
            f"{where} changes its size {wh[row] / wh[row - 1]:,.0f}-fold after {row:,} readings, "
            "as if its unit changed. Export each period apart, with its unit in its header."
        )
    counted = count(stamps[seen], wh, held=channel.held)
    if counted.resets:
        message = f"{where} starts again {counted.resets:,} time(s); counting went on from there."
        findings.append(Finding("counter_resets", message, {"resets": counted.resets}))
    if counted.glitches:
        message = (
            f"{where} jumps and returns {counted.glitches:,} time(s); those rows are left out."
        )
        findings.append(Finding("counter_glitches", message, {"glitches": counted.glitches}))
    return Signal(channel, counted.spans, counted.watts, counted.gap_wh, counted.coarse)
