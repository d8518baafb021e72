"""One series that comes in pieces, which may overlap."""

from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property
from itertools import combinations, groupby

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.formats.containers import stem_of
from wattsplit.formats.options import Options, ask
from wattsplit.formats.zones import zone_with_offsets
from wattsplit.readings.assembly.clock import from_channels
from wattsplit.readings.assembly.counter_evidence import is_counter
from wattsplit.readings.channel import Channel
from wattsplit.readings.columns import MAINS, METER
from wattsplit.readings.steps import DAY_US, SECOND_US, Flags, Ticks, waits_between
from wattsplit.readings.wallclock import localised, to_index, to_ticks


@dataclass(frozen=True)
class ChannelSet:
    """The channels of one file, or of one sheet in it."""

    name: str
    channels: list[Channel]
    accounts: dict[str, str] = field(default_factory=dict)  # the supply's ids, by their labels

    @property
    def stem(self) -> str:
        return stem_of(self.name)


@dataclass(frozen=True, eq=False)
class Piece:
    """The channels that one table gives to one column: some period of one series."""

    table: ChannelSet
    channel: Channel
    zone: tzinfo | None

    @cached_property
    def ticks(self) -> Ticks:
        """Its stamps, comparable with other pieces' to within an hour around a clock change."""
        time, zone = self.channel.time, self.channel.zone or self.zone
        return to_ticks(localised(time, zone) if zone and time.tz is None else time)

    @cached_property
    def step(self) -> int:
        waits = waits_between(self.ticks) if self.channel.lengths is None else self.channel.lengths
        return int(np.median(waits)) if len(waits) else 1

    @cached_property
    def starts(self) -> Ticks:
        return self.ticks - self.step * (self.channel.end_stamps and not self.counts)

    @cached_property
    def counts(self) -> bool:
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

    def between(self, low: float, high: float) -> "Piece":
        return self.take((self.starts >= low) & (self.starts < high + self.counts))

    def take(self, rows: Flags) -> "Piece":
        c = self.channel
        lengths = None if c.lengths is None else c.lengths[rows]
        if lengths is None and rows.sum() == 1 and not self.counts:  # one row shows no step
            lengths = np.array([self.step])
        kind = "counter" if self.counts else c.kind
        channel = replace(c, time=c.time[rows], values=c.values[rows], lengths=lengths, kind=kind)
        return Piece(self.table, channel, self.zone)


def _overlap(one: Piece, other: Piece) -> int:
    return min(one.period[1], other.period[1]) - max(one.period[0], other.period[0])


def just_touch(one: Piece, other: Piece) -> bool:
    shorter = min(np.ptp(one.period), np.ptp(other.period))
    allowed = max(2 * max(one.step, other.step), shorter // 25)
    return _overlap(one, other) <= min(allowed, shorter // 2)


def unclear(one: Piece, other: Piece) -> WattsplitError:
    a, b = one.table, other.table
    if one.channel.column not in METER:
        return WattsplitError(
            f'{a.name} and {b.name} have different readings of "{one.channel.column}" for the '
            "same times. Give only one of them."
        )
    cause = f"{a.name} and {b.name} cover the same times with different readings, and do not say "
    cause += "that they are phases, tariffs, or import and export"
    both = {f"{a.stem}+{b.stem}": "if they are one meter's parts"} if one.step == other.step else {}
    return ask(cause, "meter", {a.stem: "", b.stem: ""} | both)


def join_pieces(pieces: list[Piece], options: Options) -> list[Channel]:
    """Make one series of pieces. Where two agree about the same times, the finer is kept."""
    kept: list[Piece] = []
    for piece in sorted(_latest(pieces, options), key=lambda piece: (piece.step, piece.period)):
        rest = [piece]
        for finer in [other for other in kept if _overlap(other, piece) > 0]:
            checked = piece.channel.column in METER and not just_touch(finer, piece)
            if checked and not agree(finer, piece):
                raise unclear(finer, piece)
            if finer.style != piece.style or finer.step != piece.step:
                low, high = _edges(finer, piece)
                kept[kept.index(finer)] = finer.between(low, high)
                rest = [p.between(*side) for p in rest for side in ((-np.inf, low), (high, np.inf))]
                kept, rest = ([p for p in ps if len(p.ticks)] for ps in (kept, rest))
        kept += rest
    kept.sort(key=lambda piece: piece.period)
    return [_concatenate([*run]) for _, run in groupby(kept, lambda piece: piece.style)]


def _latest(pieces: list[Piece], options: Options) -> list[Piece]:
    """Take out the rows that a later download of the same meter gives again, perhaps revised."""
    pieces = sorted(pieces, key=lambda piece: piece.period[1])
    for (at, old), (_, new) in combinations(enumerate(pieces), 2):
        if _overlap(old, new) <= 0 or (old.style, old.step) != (new.style, new.step) or old.counts:
            continue
        seen = ~np.isnan(new.channel.values)
        shared, ours, theirs = np.intersect1d(old.ticks, new.ticks[seen], return_indices=True)
        before, after = np.nan_to_num(old.channel.values[ours]), new.channel.values[seen][theirs]
        changed = np.count_nonzero(before != after)
        # Most rows are as they were; or the later file goes on, from much the same readings.
        same = changed <= 0.4 * np.count_nonzero(np.abs(before) + np.abs(after))
        known = old.table.accounts or len(shared) <= len(old.ticks) / 3
        off = abs((before - after).sum()) / 4 if known else np.abs(before - after).sum()
        goes_on = new.period[1] - old.period[1] >= DAY_US and off <= 0.15 * np.abs(after).sum()
        if changed and (same or goes_on):
            pieces[at] = pieces[at].take(~np.isin(pieces[at].ticks, shared))
            cause = f"{new.table.name} revises {changed:,} reading(s) of {old.table.name}"
            options.note("revised", f"{cause}; the later ones are used.", rows=int(changed))
    return [piece for piece in pieces if len(piece.ticks)]


def _edges(finer: Piece, coarser: Piece) -> tuple[float, float]:
    """Return the period that goes to the finer piece: whole rows of the coarser, so none is cut."""
    edges = np.unique(np.append(coarser.starts, coarser.period[1]))
    low, high = finer.period
    start = edges[edges >= low].min() if low > edges[0] else -np.inf
    end = edges[edges <= high].max() if high < edges[-1] else np.inf
    return float(start), float(max(start, end))


def agree(one: Piece, other: Piece) -> bool:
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
        slot = to_ticks(pd.DatetimeIndex(watts.index)) // (step * SECOND_US)
        means.append(watts.groupby(slot).mean().iloc[1:-1])
    ours, theirs = means[0].align(means[1], join="inner")
    share = 0.02 if len(steps) == 1 else 0.05
    return bool((ours - theirs).abs().sum() <= share * ours.abs().sum())


def _concatenate(pieces: list[Piece]) -> Channel:
    channels = [piece.channel for piece in pieces]
    first = channels[0]
    if len(channels) == 1:
        return first
    ticks = np.concatenate([to_ticks(channel.time) for channel in channels])
    zones = [channel.time.tz for channel in channels]
    zone = next((zone for zone in zones if hasattr(zone, "key")), zones[0])
    if zone is not None and not hasattr(zone, "key") and len(set(map(str, zones))) > 1:
        walls = np.concatenate([to_ticks(channel.time.tz_localize(None)) for channel in channels])
        zone = zone_with_offsets(ticks, (walls - ticks) // SECOND_US)
    lengths = [channel.lengths for channel in channels if channel.lengths is not None]
    return replace(
        first,
        time=to_index(ticks, zone),
        values=np.concatenate([channel.values for channel in channels]),
        lengths=np.concatenate(lengths) if lengths else None,
        kind="counter" if pieces[0].counts else first.kind,
    )
