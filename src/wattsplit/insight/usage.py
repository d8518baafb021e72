"""A split's energy in slots, with each row's import and export shared among its parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from wattsplit.insight.slots import Slots
from wattsplit.readings import HOUR, MAINS, OTHER, QUARTER, Readings, Stretch
from wattsplit.readings.columns import EXPORT, IMPORT, METER
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags, Ticks
from wattsplit.splitting import Split

JOULES = 3.6e6  # in a kWh
_BLOCK = 1 << 15  # rows at a time, so that the work stays in the cache
_ROUNDING_W = 0.05


@dataclass(frozen=True, eq=False)
class Usage:
    """Energy in kWh: the meter's for each slot, and the parts' as `[part, slot]`."""

    readings: Readings
    parts: list[str]
    timed: Flags  # false where readings are too far apart to tell the time of day
    imported: Floats
    exported: Floats
    seen: Floats  # seconds with readings
    seconds: Ticks  # with or without
    kwh: Floats  # generation is negative
    bought: Floats  # adds up to `imported`
    sold: Floats  # adds up to `exported`
    spared: Floats  # what a source gave to the loads, which would else have been imported
    part_seen: Floats  # seconds with an estimate

    @cached_property
    def metered(self) -> Floats:
        """The seconds that the meter's totals cover: a counter runs on through its gaps."""
        counts = any(o.kind == "counter" for o in self.readings.origins if o.column in METER)
        return self.seconds.astype(float) if counts else self.seen

    @cached_property
    def all_imported(self) -> Floats:
        """All kWh imported, those in gaps included."""
        return self.imported + self.readings.gap_import_kwh * self._gap_share

    @cached_property
    def all_exported(self) -> Floats:
        """All kWh exported, those in gaps included."""
        return self.exported + self.readings.gap_export_kwh * self._gap_share

    @cached_property
    def _gap_share(self) -> Floats:
        """How energy that a counter shows across gaps is spread: evenly over their time."""
        missing = self.seconds - self.seen
        spread = missing if missing.any() else self.seen
        return spread / spread.sum()


# Several tariffs, the findings and the patterns then share one pass over the rows.
_LATEST: WeakKeyDictionary[Split, tuple[Ticks, Usage]] = WeakKeyDictionary()


def usage_of(split: Split, slots: Slots) -> Usage:
    """Add up the rows of each slot. A row that lies across an edge is divided by time."""
    edges, usage = _LATEST.get(split, (np.zeros(0, np.int64), None))
    if usage is None or not np.array_equal(edges, slots.edges):
        usage = _add_up(split, slots.edges)
        _LATEST[split] = slots.edges, usage
    return usage


def _add_up(split: Split, edges: Ticks) -> Usage:
    parts = list(split.parts)
    columns = [split.ledger.columns[part] for part in parts]
    stores = np.array([part.sign == "both" and part.is_appliance for part in split.parts.values()])
    size = len(edges) - 1
    meter, each = np.zeros((3, size)), np.zeros((5, len(parts), size))
    usage = Usage(
        split.readings,
        parts,
        np.ones(size, bool),
        meter[0],
        meter[1],
        meter[2],
        np.diff(edges),
        *each,
    )
    for stretch in split.readings.stretches:
        for block in _blocks(stretch, edges):
            at = block.slots
            usage.timed[at] &= stretch.step <= HOUR
            flows = _meter(split.readings, block)
            meter[:, at] += block.integrate(flows) / np.array([[JOULES], [JOULES], [1]])
            watts = block.take(columns)
            unseen = np.isnan(watts)
            if unseen.any():
                watts[unseen] = 0
                usage.part_seen[:, at] += block.integrate((~unseen).astype(np.float32))
            else:
                usage.part_seen[:, at] += block.seconds
            kwh = block.integrate(watts, JOULES)
            usage.kwh[:, at] += kwh
            if not flows[1].any() and watts.min() > -_ROUNDING_W:
                usage.bought[:, at] += kwh
                continue
            busy = np.flatnonzero(watts.any(axis=1))
            shares = _share(watts[busy], stores[busy], *flows[:2].astype(watts.dtype))
            for total, share in zip((usage.bought, usage.sold, usage.spared), shares, strict=True):
                for part, energy in zip(busy, block.integrate(share, JOULES), strict=True):
                    total[part, at] += energy
    # Within one row a site can import while its estimated loads are small, and likewise export.
    other = parts.index(OTHER)
    usage.bought[other] += usage.imported - usage.bought.sum(axis=0)
    usage.sold[other] += usage.exported - usage.sold.sum(axis=0)
    usage.spared[other] = 0  # what is negative there is as likely an error as a source
    return usage


def _share(watts: Floats, stores: Flags, taken: Floats, given: Floats) -> Iterator[Floats]:
    """Yield each part's watts bought, sold and spared, in proportion and never above its own."""
    loads, sources = np.maximum(watts, 0), np.maximum(-watts, 0)
    load, source = (np.maximum(some.sum(axis=0), 1e-6) for some in (loads, sources))
    bought, sold = np.minimum(taken / load, 1), np.minimum(given / source, 1)
    yield loads * bought
    yield sources * sold
    # What goes into a battery spares nothing until it comes out.
    own_use = (1 - bought) * (load - loads[stores].sum(axis=0))
    yield sources * np.minimum(own_use / source, 1 - sold)


@dataclass(frozen=True)
class _Block:
    """Some slots, and the rows of one stretch that they touch."""

    slots: slice
    rows: slice
    row: Ticks  # of each edge, counted from the first of `rows`
    into: Ticks  # seconds from the start of that row to the edge
    step: int

    @cached_property
    def seconds(self) -> Ticks:
        return np.diff(self.row * self.step + self.into)

    @cached_property
    def coarse(self) -> bool:
        """Whether each slot lies within one row."""
        return bool((self.into[:-1] + self.seconds <= self.step).all())

    def take(self, columns: list[Floats]) -> Floats:
        """Copy the block's rows. The last edge may lie in a row past the end, which is zero."""
        values = np.zeros((len(columns), self.row[-1] + 1), columns[0].dtype)
        for copy, column in zip(values, columns, strict=True):
            copy[: self.rows.stop - self.rows.start] = column[self.rows]
        return values

    def integrate(self, values: Floats, unit: float = 1) -> Floats:
        """Return the sum of value times seconds in each slot, over `unit`."""
        if self.coarse:
            return values.take(self.row[:-1], axis=1) * (self.seconds / unit)
        whole = np.add.reduceat(values, self.row, axis=1)[:, :-1] * (np.diff(self.row) > 0)
        sums = whole.astype(np.float64) * self.step
        if self.into.any():
            sums += np.diff(values.take(self.row, axis=1) * self.into)
        return sums / unit


def _blocks(stretch: Stretch, edges: Ticks) -> Iterator[_Block]:
    grid = stretch.grid
    first, last = (
        int(edges.searchsorted(grid.start, "right")) - 1,
        int(edges.searchsorted(grid.end)),
    )
    count = min(_BLOCK, _BLOCK * grid.step // QUARTER)
    for low in range(first, last, count):
        high = min(low + count, last)
        seconds = edges[low : high + 1].clip(grid.start, grid.end) - grid.start
        row, into = np.divmod(seconds, grid.step)
        rows = slice(stretch.first_row + row[0], stretch.first_row + min(row[-1] + 1, grid.size))
        yield _Block(slice(low, high), rows, row - row[0], into, grid.step)


def _meter(readings: Readings, block: _Block) -> Floats:
    """Return the watts imported and exported, from the registers if any, and 1 for a reading."""
    mains = block.take([readings.column(MAINS)])[0].astype(np.float64, copy=False)
    seen = ~np.isnan(mains)
    flows = np.stack([np.fmax(mains, 0), np.fmax(-mains, 0), seen])
    for flow, name in zip(flows, (IMPORT, EXPORT), strict=False):
        if name in readings.table:
            register = block.take([readings.column(name)])[0]
            np.copyto(flow, register, where=seen & ~np.isnan(register))
    return flows
