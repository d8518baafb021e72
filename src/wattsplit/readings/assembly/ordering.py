"""Putting a channel's rows in order of time, once each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property
from itertools import product

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.readings.channel import Channel
from wattsplit.readings.limits import MAX_SPAN_YEARS
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import DAY_US, MINUTE_US, Flags, Ticks
from wattsplit.readings.types import Finding
from wattsplit.readings.wallclock import (
    WallClock,
    in_zone,
    on_wall,
    second_passes,
    to_index,
    to_ticks,
)

_YEAR = 366 * DAY_US
_EARLIEST, _LATEST = -70 * _YEAR, 220 * _YEAR  # from 1970
_PERIODS = {"hour": "h", "day": "D", "month": "M"}
_GLANCE = 3_000  # rows that show whether there are totals among them


@dataclass(frozen=True)
class Log:
    """Channels that share their stamps, which rise. The channels' own `time` is out of date."""

    stamps: Ticks
    channels: list[Channel]

    @cached_property
    def rising(self) -> bool:
        return bool((self.stamps[1:] > self.stamps[:-1]).all())

    def take(self, rows: np.ndarray | slice) -> "Log":
        lengths = self.channels[0].lengths
        lengths = None if lengths is None else lengths[rows]
        channels = [replace(c, values=c.values[rows], lengths=lengths) for c in self.channels]
        return Log(self.stamps[rows], channels)


def in_order(
    channels: Sequence[Channel], zone: tzinfo | None, name: str, findings: list[Finding]
) -> tuple[list[Log], WallClock | None]:
    """Return the channels on one steady time line: UTC, or else a wall clock without changes."""
    groups: dict[tuple[int, int], list[Channel]] = {}
    for channel in channels:
        groups.setdefault((id(channel.time), id(channel.lengths)), []).append(channel)
    logs = [_real_times(Log(to_ticks(g[0].time), g), name, findings) for g in groups.values()]
    logs = [_without_totals(log, name, findings) for log in logs]
    naive = [at for at, log in enumerate(logs) if log.channels[0].time.tz is None]
    passes = {at: second_passes(logs[at].stamps, _fingerprint(logs[at])) for at in naive}
    clock = None
    if zone is None:
        clock = WallClock.fit([(logs[at].stamps, passes[at]) for at in naive])
    for at, second in passes.items():
        log = logs[at]
        if clock is not None:
            logs[at] = Log(clock.steady(log.stamps, second), log.channels)
        elif own := log.channels[0].zone or zone:
            stamps, keep, standard = in_zone(log.stamps, second, _fingerprint(log), own)
            logs[at] = Log(stamps, log.channels).take(slice(None) if keep.all() else keep)
            if standard:
                message = (
                    f"{name} has readings in the hour that clocks in {own} skip, "
                    "so its stamps were taken as standard time all year."
                )
                findings.append(Finding("standard_time", message))
    return [_once_each(log, name, findings) for log in logs], clock


def _fingerprint(log: Log) -> Floats:
    """Return a number for each row that differs where the rows do."""
    if len(log.channels) == 1:
        return log.channels[0].values
    total = np.zeros(len(log.stamps))
    for channel in log.channels:
        total += np.abs(np.nan_to_num(channel.values))
    return total


def _real_times(log: Log, name: str, findings: list[Finding]) -> Log:
    """Drop rows with no stamp, and the few that a clock which had not been set put years away."""
    missing = np.iinfo(np.int64).min  # which can only be the first of rising stamps
    if missing in (log.stamps[:1] if log.rising else log.stamps):
        log = log.take(log.stamps != missing)
    if not len(log.stamps):
        raise WattsplitError(f"{name} has no readings. Check that the download finished.")
    span = np.ptp(log.stamps[[0, -1]] if log.rising else log.stamps)
    if span <= _YEAR and _EARLIEST < log.stamps[0] < _LATEST:
        return log
    stamps = log.stamps if (log.stamps[1:] >= log.stamps[:-1]).all() else np.sort(log.stamps)
    middle, low, high = len(stamps) // 2, stamps[0], stamps[-1]
    for cut in (np.flatnonzero(np.diff(stamps) > _YEAR) + 1).tolist():
        few = min(cut, len(stamps) - cut) <= min(max(3, len(stamps) // 1000), len(stamps) // 3)
        if few or stamps[cut] - stamps[cut - 1] > 15 * _YEAR:
            low, high = (stamps[cut], high) if cut <= middle else (low, min(high, stamps[cut - 1]))
    first, last = np.array([low, high]).view("datetime64[us]").astype("datetime64[D]")
    if high - low > MAX_SPAN_YEARS * _YEAR or not _EARLIEST < low < _LATEST:
        raise WattsplitError(
            f"{name} runs from {first} to {last}, and the limit is {MAX_SPAN_YEARS} years "
            "of our time. Check its time column."
        )
    real = (log.stamps >= low) & (log.stamps <= high)
    if real.all():
        return log
    rows = int(np.count_nonzero(~real))
    example = log.stamps[~real][:1].view("datetime64[us]").astype("datetime64[D]")[0]
    message = (
        f"{name}: left out {rows:,} stray row(s) dated years from the rest, such as {example}."
    )
    findings.append(Finding("stray_stamps", message, {"rows": rows}))
    return log.take(real)


def _without_totals(log: Log, name: str, findings: list[Finding]) -> Log:
    """Drop the rows of energy that are the sum of the other rows of their hour, day or month."""
    energy = [channel for channel in log.channels if channel.kind == "energy"]
    if not energy or not np.diff(log.stamps[:_GLANCE], 2).any():  # a total is out of step
        return log
    wh, zone = energy[0].values, energy[0].time.tz
    head = on_wall(log.stamps[:_GLANCE], zone)
    for (period, code), closing in product(_PERIODS.items(), (0, 1)):  # 00:00 may close a day
        if _totals(head - closing, wh[:_GLANCE], code).any():
            totals = _totals(on_wall(log.stamps, zone) - closing, wh, code)
            rows = int(np.count_nonzero(totals))
            message = f"{name}: left out {rows:,} row(s) that sum up the others of their {period}."
            findings.append(Finding("total_rows", message, {"rows": rows}))
            return log.take(~totals)
    return log


def _totals(wall: Ticks, wh: Floats, code: str) -> Flags:
    """Return the rows that are half of their period's sum, if most periods have one."""
    period = wall.view("datetime64[us]").astype(f"datetime64[{code}]").view(np.int64)
    period, wh = period - period.min(), np.nan_to_num(wh)
    sums, busy = np.bincount(period, wh), np.bincount(period, wh != 0)
    periods = np.count_nonzero(busy >= 5)
    within = 0.02 if periods >= 5 else 0.0005  # a few may match by chance
    totals = (np.abs(2 * wh - sums[period]) < within * np.abs(sums[period])) & (busy[period] >= 3)
    totals &= np.bincount(period, totals)[period] == 1
    return totals & (np.count_nonzero(totals & (busy[period] >= 5)) > 0.7 * periods)


def _once_each(log: Log, name: str, findings: list[Finding]) -> Log:
    """Sort the rows, and make one of those that share a stamp."""
    if log.rising:
        return log
    log = log.take(np.argsort(log.stamps, kind="stable"))
    firsts = np.flatnonzero(np.diff(log.stamps, prepend=log.stamps[0] - 1))
    if len(firsts) == len(log.stamps):
        return log
    once = log.take(firsts)
    # Fast readings of power may share a stamp that was cut to the second or the minute.
    slow = len(firsts) > 1 and np.median(np.diff(once.stamps)) >= 5 * MINUTE_US
    channels, most, taken_back = [], 0, 0
    for channel, single in zip(log.channels, once.channels, strict=True):
        values, clashes = _settle(channel, firsts)
        if channel.kind == "energy" and len(clashes):
            undone, left = _reversals(channel.values, firsts)
            values[undone], taken_back = left, max(taken_back, len(undone))
            clashes = clashes if 2 * len(undone) > len(firsts) else np.setdiff1d(clashes, undone)
        rivals = channel.kind == "energy" or (channel.kind == "power" and slow)
        if rivals and len(clashes) > max(1, 0.05 * len(firsts)):
            when = to_index(once.stamps[clashes[:1]], channel.time.tz)[0]
            raise WattsplitError(
                f'{name} has different values of "{channel.label}" for the same times '
                f"({len(clashes):,} of them, first {str(when)[:16]}), and nothing tells them "
                "apart. Export one meter to a file, with the time of day in every stamp."
            )
        channels.append(replace(single, values=values))
        most = max(most, len(clashes))
    repeats = len(log.stamps) - len(firsts)
    message = f"{name}: {repeats:,} row(s) repeat an earlier stamp, and each stamp counts once."
    findings.append(Finding("repeated_rows", message, {"rows": repeats}))
    if taken_back:
        message = (
            f"{name}: {taken_back:,} reading(s) are reversed by a row with the opposite sign. "
            "Each is a gap, unless a third row replaces it."
        )
        findings.append(Finding("reversed_rows", message, {"stamps": taken_back}))
    if most:
        kept = "their mean" if channels[0].kind == "power" else "the later one"
        message = f"{name}: {most:,} stamp(s) have two different readings; {kept} was used."
        findings.append(Finding("conflicting_rows", message, {"stamps": most}))
    return Log(once.stamps, channels)


def _reversals(wh: Floats, firsts: Ticks) -> tuple[Ticks, Floats]:
    """Return the stamps at which one row takes back another, and what is left at each."""
    counts, undone = np.diff(firsts, append=len(wh)), np.zeros(len(wh), bool)
    for extreme in (np.fmin, np.fmax):
        undone |= (wh == -extreme.reduceat(wh, firsts).repeat(counts)) & (wh != 0)
    stamps = np.flatnonzero(np.logical_or.reduceat(undone, firsts))
    left = np.add.reduceat(np.nan_to_num(wh), firsts)[stamps]
    return stamps, np.where(np.abs(left) < 1e-6, np.nan, left)


def _settle(channel: Channel, firsts: Ticks) -> tuple[Floats, Ticks]:
    """Return one value for each stamp, and the stamps whose readings disagree."""
    values, seen = channel.values, ~np.isnan(channel.values)
    low, high = np.fmin.reduceat(values, firsts), np.fmax.reduceat(values, firsts)
    clashes = np.flatnonzero(high - low > 1e-9 * np.abs(high))
    if channel.kind == "power":
        total = np.add.reduceat(np.where(seen, values, 0), firsts)
        low[clashes] = total[clashes] / np.add.reduceat(seen, firsts, dtype=np.int64)[clashes]
    else:  # a later row corrects an earlier one
        last = np.maximum.reduceat(np.where(seen, np.arange(len(values)), 0), firsts)
        low[clashes] = values[last[clashes]]
    return low, clashes
