"""Several files of one site: those of different times join, and parts of one meter add up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import tzinfo
from functools import cached_property

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.formats.containers import stem_of
from wattsplit.formats.options import Options, UnclearError, matching
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings.channel import Channel
from wattsplit.readings.clock import from_channels
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS, METER
from wattsplit.readings.steps import Ticks
from wattsplit.readings.wallclock import to_index, to_ticks


@dataclass(frozen=True)
class Table:
    """The channels of one file, or of one sheet in it."""

    name: str
    channels: list[Channel]

    @property
    def stem(self) -> str:
        return stem_of(self.name)


@dataclass(frozen=True, eq=False)
class _Piece:
    """The channels that one table gives to one column: some period of one series."""

    table: Table
    channel: Channel
    zone: tzinfo | None

    @cached_property
    def ticks(self) -> Ticks:
        """Its stamps, comparable with other pieces' to within an hour around a clock change."""
        time, zone = self.channel.time, self.channel.zone or self.zone
        if time.tz is None and zone is not None:
            time = time.tz_localize(zone, np.ones(len(time), bool), "shift_forward")
        return to_ticks(time)

    @cached_property
    def step(self) -> int:
        waits = np.diff(np.unique(self.ticks))
        return int(np.median(waits)) if len(waits) else 1

    @cached_property
    def starts(self) -> Ticks:
        return self.ticks - self.step * (self.channel.end_stamps and not self.counts)

    @cached_property
    def counts(self) -> bool:
        from wattsplit.readings.counters import is_counter

        channel = self.channel
        in_order = channel.values[np.argsort(self.ticks, kind="stable")]
        return channel.kind == "counter" or (channel.perhaps_counter and is_counter(in_order))

    @cached_property
    def period(self) -> tuple[int, int]:
        starts = self.starts[~np.isnan(self.channel.values)]
        starts = starts if len(starts) else self.starts[:1]
        return int(starts.min()), int(starts.max()) + self.step * (not self.counts)

    @property
    def style(self) -> tuple[object, ...]:
        """What two pieces must share to become one channel."""
        c = self.channel
        kind = "counter" if self.counts else c.kind
        return kind, c.end_stamps, c.held, c.time.tz is None, c.zone, c.lengths is None, c.sign

    def between(self, low: float, high: float) -> "_Piece":
        c = self.channel
        rows = (self.starts >= low) & (self.starts < high + self.counts)
        lengths = None if c.lengths is None else c.lengths[rows]
        kind = "counter" if self.counts else c.kind
        channel = replace(c, time=c.time[rows], values=c.values[rows], lengths=lengths, kind=kind)
        return _Piece(self.table, channel, self.zone)


def join(tables: Sequence[Table], options: Options) -> list[Channel]:
    """Return the channels of a site that comes in several tables."""
    if len(tables) == 1:
        return tables[0].channels
    tables = _name_parts(tables, options)
    has_registers = any(c.column in (IMPORT, EXPORT) for t in tables for c in t.channels)
    series: dict[tuple[str, str, int], list[_Piece]] = {}
    for table in tables:
        seen: dict[tuple[str, str, int], int] = {}
        for channel in table.channels:
            if channel.column == MAINS and any(c.column == IMPORT for c in table.channels):
                continue
            key = channel.column, channel.part, channel.sign
            seen[key] = seen.get(key, 0) + 1
            key = channel.column, channel.part + "+" * (seen[key] - 1), channel.sign
            series.setdefault(key, []).append(_Piece(table, channel, options.zone))
    for key in [key for key in series if key[0] == MAINS and has_registers]:
        series.setdefault((IMPORT, *key[1:]), []).extend(series.pop(key))
    _check_wholes(series)
    return [
        replace(channel, column=column if column in METER else channel.column)
        for (column, *_), pieces in series.items()
        for channel in _join_pieces(pieces)
    ]


def _name_parts(tables: Sequence[Table], options: Options) -> list[Table]:
    """Let the files' names say what their headers do not: import, export, a phase, a tariff."""
    if options.meter is not None and "meter" not in options.used:
        picked = matching(options.meter, [(t.name, t.stem, t.name.split("/")[-1]) for t in tables])
        if picked:
            options.used.add("meter")
            tables = [_as_part(tables[at], tables[at].name, False) for at in picked]
    named = []
    for table in tables:
        meaning = meaning_of(table.stem)
        meter = [channel for channel in table.channels if channel.column in METER]
        if meaning.flow in ("export", "production") and all(c.column == MAINS for c in meter):
            others = {meaning_of(other.stem).flow for other in tables}
            if others - {"export", "production"} and not (
                meaning.has("consumption") and not meaning.has("export")
            ):
                table = Table(
                    table.name, [_as_export(c) if c in meter else c for c in table.channels]
                )
        if meaning.has("phase", "tariff", "controlled") and not any(c.part for c in meter):
            table = _as_part(table, meaning.part, meaning.has("phase"))
        named.append(table)
    return named


def _as_export(channel: Channel) -> Channel:
    sign = -1 if np.nansum(channel.values) < 0 else 1
    return replace(channel, column=EXPORT, values=sign * channel.values)


def _as_part(table: Table, part: str, phase: bool) -> Table:
    channels = [
        replace(c, part=f"{part} {c.part}".strip(), phase=phase or c.phase)
        if c.column in METER
        else c
        for c in table.channels
    ]
    return Table(table.name, channels)


def _overlap(one: _Piece, other: _Piece) -> int:
    return min(one.period[1], other.period[1]) - max(one.period[0], other.period[0])


def _just_touch(one: _Piece, other: _Piece) -> bool:
    shorter = min(np.ptp(one.period), np.ptp(other.period))
    return _overlap(one, other) <= min(
        max(2 * max(one.step, other.step), shorter // 25), shorter // 2
    )


def _unclear(one: _Piece, other: _Piece) -> WattsplitError:
    a, b = one.table, other.table
    if one.channel.column not in METER:
        return WattsplitError(
            f'{a.name} and {b.name} have different readings of "{one.channel.column}" for the '
            "same times. Give only one of them."
        )
    return UnclearError(
        f"{a.name} and {b.name} cover the same times with different readings, and do not say that "
        f'they are phases, tariffs, or import and export. Add --meter "{a.stem}" to read one, or '
        f'--meter "{a.stem}+{b.stem}" to add them up.',
        "meter",
        (a.stem, b.stem, f"{a.stem}+{b.stem}"),
    )


def _check_wholes(series: dict[tuple[str, str, int], list[_Piece]]) -> None:
    """Ask before a phase or register is added to a file that may already include it."""
    for (column, part, sign), pieces in series.items():
        wholes = series.get((column, "", sign), []) if part.strip("+") and column in METER else []
        for piece in pieces:
            for whole in wholes:
                controlled = meaning_of(part).has("controlled")
                if whole.table is not piece.table and not (controlled or _just_touch(whole, piece)):
                    raise _unclear(whole, piece)


def _join_pieces(pieces: list[_Piece]) -> list[Channel]:
    """Make one series of pieces. Where two agree about the same times, the finer is kept."""
    kept: list[_Piece] = []
    for piece in sorted(pieces, key=lambda piece: (piece.step, piece.period)):
        rest = [piece]
        for finer in [other for other in kept if _overlap(other, piece) > 0]:
            checked = piece.channel.column in METER and not _just_touch(finer, piece)
            if checked and not _agree(finer, piece):
                raise _unclear(finer, piece)
            if finer.style != piece.style or finer.step != piece.step:
                low, high = _edges(finer, piece)
                kept[kept.index(finer)] = finer.between(low, high)
                rest = [p.between(*side) for p in rest for side in ((-np.inf, low), (high, np.inf))]
                kept, rest = ([p for p in ps if len(p.ticks)] for ps in (kept, rest))
        kept += rest
    runs: list[list[_Piece]] = []
    for piece in sorted(kept, key=lambda piece: piece.period):
        if runs and runs[-1][-1].style == piece.style:
            runs[-1].append(piece)
        else:
            runs.append([piece])
    return [_concatenate(run) for run in runs]


def _edges(finer: _Piece, coarser: _Piece) -> tuple[float, float]:
    """Return the period that goes to the finer piece: whole rows of the coarser, so none is cut."""
    edges = np.unique(np.append(coarser.starts, coarser.period[1]))
    low, high = finer.period
    start = edges[edges >= low].min() if low > edges[0] else -np.inf
    end = edges[edges <= high].max() if high < edges[-1] else np.inf
    return float(start), float(max(start, end))


def _agree(one: _Piece, other: _Piece) -> bool:
    """Return whether two pieces show the same power wherever both have readings."""
    sides = [
        from_channels([replace(p.channel, column=MAINS, sign=1)], p.table.name, p.zone)
        for p in (one, other)
    ]
    steps = {side.step for side in sides}
    step = max(steps) if len(steps) == 1 and one.style == other.style else max(*steps, 3600)
    means = []
    for side in sides:
        watts = side.table[MAINS].dropna()
        slot = to_ticks(pd.DatetimeIndex(watts.index)) // (step * 1_000_000)
        means.append(watts.groupby(slot).mean().iloc[1:-1])
    ours, theirs = means[0].align(means[1], join="inner")
    return bool(
        (ours - theirs).abs().sum() <= (0.02 if len(steps) == 1 else 0.05) * ours.abs().sum()
    )


def _concatenate(pieces: list[_Piece]) -> Channel:
    channels = [piece.channel for piece in pieces]
    first = channels[0]
    if len(channels) == 1:
        return first
    ticks = np.concatenate([to_ticks(channel.time) for channel in channels])
    zones = [channel.time.tz for channel in channels]
    zone = next((zone for zone in zones if hasattr(zone, "key")), zones[0])
    if zone is not None and not hasattr(zone, "key") and len(set(map(str, zones))) > 1:
        from wattsplit.formats.zones import zone_with_offsets

        walls = np.concatenate([to_ticks(channel.time.tz_localize(None)) for channel in channels])
        zone = zone_with_offsets(ticks, (walls - ticks) // 1_000_000)
    lengths = [channel.lengths for channel in channels if channel.lengths is not None]
    return replace(
        first,
        time=to_index(ticks, zone),
        values=np.concatenate([channel.values for channel in channels]),
        lengths=np.concatenate(lengths) if lengths else None,
        kind="counter" if pieces[0].counts else first.kind,
    )
