"""A split's energy and ranges in any period: calibrated first, then cut to what is possible."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit.model.card import Spread
from wattsplit.readings import DAY, MAINS, OTHER, Grid, Readings
from wattsplit.readings.resample import Floats, total
from wattsplit.splitting.limits import Bounds, by_sign, meter_floors, most_always_on, within
from wattsplit.splitting.part import Part, PartGroup
from wattsplit.splitting.ranges import PartEnergy, measured_bounds, stretch_factors

_UNLIKELY = 0.05  # the chance that a range leaves out on each side

Figures = tuple[float, float, float]  # kWh, and its range
Pieces = list[tuple[slice, Grid]]  # rows, cut where the stretches change


class Totals(NamedTuple):
    """Some rows, the energy in them of each part that is not measured, and their days."""

    pieces: Pieces
    kwh: dict[str, float]
    days: float


@dataclass(frozen=True, eq=False)
class Ledger:
    """A split's columns and parts, to be summed over any of its rows."""

    readings: Readings
    columns: Mapping[str, Floats]
    parts: Mapping[str, Part]
    groups: Mapping[str, PartGroup] = field(default_factory=dict)

    def watts(self, name: str) -> Floats:
        """Return a part's column, or the sum of a group's."""
        members = (name,) if name in self.parts else self.groups[name].members
        return np.sum([self.columns[member] for member in members], axis=0)

    def kwh(self, watts: Floats, rows: slice) -> float:
        return _kwh(watts, self._pieces(rows))

    def days(self, watts: Floats, rows: slice) -> float:
        """Return the time for which `watts` are not NaN."""
        return _days(watts, self._pieces(rows))

    def entry(self, name: str, rows: slice) -> PartEnergy:
        """Return a part's energy, or the sum of a group's parts that are estimated."""
        if name not in self.parts:
            members = (own for own in self.groups[name].members if own in self._unmeasured)
            entries = [PartEnergy(0, 0, 0), *(self.entry(member, rows) for member in members)]
            return PartEnergy(*map(sum, zip(*entries, strict=True)))
        pieces = self._pieces(rows)
        kwh = _kwh(self.columns[name], pieces)
        return PartEnergy.of(kwh, self.parts[name].doubts, _span(pieces))

    def ranges(self, rows: slice) -> pd.DataFrame:
        """Return `kwh`, `kwh_low` and `kwh_high` for each part, and after them for each group."""
        every = self._pieces(rows)

        @cache
        def totals(grids: tuple[Grid, ...]) -> Totals:
            pieces = [piece for piece in every if piece[1] in grids]
            sums = {name: _kwh(self.columns[name], pieces) for name in self._unmeasured}
            return Totals(pieces, sums, _days(self.columns[MAINS], pieces))

        whole, table = totals(tuple(grid for _, grid in every)), dict[str, Figures]()
        for name, part in self.parts.items():
            if part.measured:
                kwh = _kwh(self.columns[name], every)
                table[name] = kwh, *measured_bounds(kwh, part.doubts, _span(every))
            elif part.source != "rest":  # it is set against the time in which it could be seen
                seen = totals(tuple(grid for _, grid in every if part.sees(grid.step)))
                entry = PartEnergy.of(seen.kwh[name], part.doubts, _span(seen.pieces))
                table[name] = self._figures(entry, part, part.spreads, seen)
        kwh = whole.kwh[OTHER]
        bounds = _of_rest(kwh, np.array([*table.values()]).reshape(-1, 3))
        table[OTHER] = kwh, *within(kwh, bounds, self._limits(self.parts[OTHER], *whole))
        for name, group in self.groups.items():
            member = self.parts[group.members[0]]
            table[name] = self._figures(self.entry(name, rows), member, group.spreads, whole)
        for name, part in self.parts.items():
            if part.use and part.chance is not None and (chance := self.groups[part.use].chance):
                table[name] = _of_kind(table[name], table[part.use], part.chance / chance)
        figures = {name: np.array(table[name], float) for name in (*self.parts, *self.groups)}
        for name, group in self.groups.items():
            figures[name] += sum(figures[own] for own in group.members if self.parts[own].measured)
        index, columns = pd.Index(list(figures), name="part"), ["kwh", "kwh_low", "kwh_high"]
        return pd.DataFrame(np.array(list(figures.values())) + 0.0, index, columns)

    @cached_property
    def _unmeasured(self) -> list[str]:
        """The parts that share what the measured ones leave. Only they can hide an estimate's."""
        return [name for name, part in self.parts.items() if not part.measured]

    def _figures(
        self, entry: PartEnergy, part: Part, spreads: Sequence[Spread], seen: Totals
    ) -> Figures:
        bounds = entry.bounds(part.sign, stretch_factors(spreads, seen.days), _turnover(seen.kwh))
        return entry.kwh, *within(entry.kwh, bounds, self._limits(part, *seen))

    def _limits(self, part: Part, pieces: Pieces, sums: dict[str, float], days: float) -> Bounds:
        """No load is above all that the site used, and a lone source made all that it exported."""
        explained = self.parts[OTHER].sign == "load"
        used = sum(kwh for name, kwh in sums.items() if kwh > 0 or name == OTHER)
        if part.source == "rest":
            return 0.0 if explained else -np.inf, used
        low, high = by_sign(
            part.sign, used if explained and part.sign == "load" else _turnover(sums)
        )
        if part.source == "floor" and days:
            high = min(high, most_always_on(self._floors, _span(pieces)) * days * 24 / 1000)
        elif explained and part.sign == "generation" and len(self._sources) == 1:
            high = -_kwh(self.readings.exported, pieces)
        return low, high

    @cached_property
    def _sources(self) -> list[Floats]:
        """The watts of the parts that give power."""
        signed = (name for name, part in self.parts.items() if part.sign != "load")
        return [self.columns[n] for n in signed if n != OTHER and (self.columns[n] < 0).any()]

    @cached_property
    def _floors(self) -> pd.Series:
        loads = (name for name, part in self.parts.items() if part.measured and part.sign == "load")
        return meter_floors(self.readings, self._sources, [self.columns[name] for name in loads])

    def _pieces(self, rows: slice) -> Pieces:
        first, last, _ = rows.indices(len(self.readings.table))
        pieces = []
        for stretch in self.readings.stretches:
            own = slice(max(first, stretch.rows.start), min(last, stretch.rows.stop))
            if own.start < own.stop:
                start = stretch.grid.start + (own.start - stretch.first_row) * stretch.step
                pieces.append((own, Grid(start, stretch.step, own.stop - own.start)))
        return pieces


def _of_rest(kwh: float, others: Floats) -> Bounds:
    """The parts err apart from each other, so `other` takes the root of their summed squares."""
    more, less = np.linalg.norm(others[:, 1:] - others[:, :1], axis=0)
    return kwh - less, kwh + more


def _of_kind(own: Figures, use: Figures, chance: float) -> Figures:
    """A use is booked to one kind, which has its range. Another that is possible could have it."""
    return use if own[0] else (0.0, 0.0, use[2] * (chance > _UNLIKELY))


def _turnover(sums: Mapping[str, float]) -> float:
    return sum(map(abs, sums.values()))


def _kwh(watts: Floats, pieces: Pieces) -> float:
    return sum(grid.step * total(watts[rows]) for rows, grid in pieces) / 3.6e6


def _days(watts: Floats, pieces: Pieces) -> float:
    return sum(grid.step * np.count_nonzero(~np.isnan(watts[rows])) for rows, grid in pieces) / DAY


def _span(pieces: Pieces) -> Grid:
    start, end = (pieces[0][1].start, pieces[-1][1].end) if pieces else (0, 0)
    return Grid(start, 1, end - start)
