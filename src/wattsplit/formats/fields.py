"""One series of a file, with what the file says about it, before anything is chosen."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.options import Options, UnclearError, listed, matching
from wattsplit.formats.tables.timing import Timing
from wattsplit.formats.vocabulary import Meaning, Unit, unit_named
from wattsplit.readings.assembly.clock import from_channels
from wattsplit.readings.assembly.counter_evidence import evidence_in_time
from wattsplit.readings.assembly.counters import runs_backwards
from wattsplit.readings.channel import Channel, Kind
from wattsplit.readings.checks.faults import screened
from wattsplit.readings.resample import Floats


@dataclass(frozen=True, eq=False)
class Field:
    """A column of numbers, or the part of one that belongs to one register or entity."""

    label: str
    meaning: Meaning
    rows: Timing
    values: Floats
    names: tuple[str, ...] = ()  # by which --column or --meter may pick it, beside its label
    in_rows: bool = False  # it is told from the others by a cell in its rows, not by its header
    title_unit: Unit | None = None  # from above the header
    spoilt: tuple[str, ...] = ()  # cells that are not numbers
    counter: bool | None = None  # where a standard says, or its fellows show
    account: str = ""  # the supply's id, where a standard gives it
    markers: tuple[float, ...] = ()  # numbers that stood for a missing reading
    turned: bool = False  # its values have the other sign in the file

    @cached_property
    def evidence_of_counter(self) -> float:
        """Above 1 it is a running total, and below -1 it is not. The header tips the balance."""
        if self.counter is not None or (self.meaning.unit and not self.meaning.unit.is_energy):
            return np.inf if self.counter else -np.inf
        ticks, values = self.in_order(self.rows.ticks), self.in_order(self.values)
        values = -values if self.turned else values
        one_way = self.meaning.has("consumption", "import", "export")
        wh = self.meaning.unit.scale if self.meaning.unit else np.nan
        found = evidence_in_time(ticks, self.rows.zone, values, one_way, wh)
        return found + 2.5 * self.meaning.has("dial", "daily" if self.rows.step < 80_000 else "")

    @property
    def is_counter(self) -> bool:
        return self.evidence_of_counter > 0

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.values)))

    def is_named_apart(self, meter: Iterable["Field"]) -> bool:
        """Return whether it is named as a load, or has words that a meter's fields lack."""
        words = {word for field in meter for word in field.meaning.unknown}
        return self.meaning.flow == "appliance" or not set(self.meaning.unknown) <= words

    def in_order(self, values: np.ndarray) -> np.ndarray:
        return values[self.rows.order]

    @cached_property
    def amounts(self) -> Floats:
        """Its values in order of time, for comparing: scaled, and a counter's as its moves."""
        values = self.in_order(self.values) * (self.meaning.unit.scale if self.meaning.unit else 1)
        if not self.is_counter:
            return values
        moves = np.diff(values, prepend=np.nan)
        return moves if runs_backwards(values) else moves.clip(min=0)

    def without_sentinels(self) -> "Field":
        power = not (self.meaning.unit and self.meaning.unit.is_energy)
        values, marked = screened(self.values, power)
        if not marked.any():
            return self if values is self.values else replace(self, values=values)
        return replace(self, values=np.where(marked, np.nan, values), markers=tuple(values[marked]))

    def channel(self, column: str, unit: Unit, name: str, options: Options) -> Channel:
        """Return it in watts or watt-hours."""
        if self.spoilt:
            cause = f'{name}: "{self.label}" has {len(self.spoilt):,} cell(s) that are not numbers'
            cause += f", such as {listed(self.spoilt, 2)}"
            if len(self.spoilt) > max(3, len(self.values) // 100):
                raise WattsplitError(f"{cause}. Correct them.")
            options.note("spoilt_cells", f"{cause}; each is a gap.")
        if self.markers:
            message = (
                f'{name}: "{self.label}" has {self.markers[0]:.10g} for a missing reading. '
                f"Those {len(self.markers):,} row(s) are gaps."
            )
            options.note("missing_markers", message)
        kind: Kind = "power" if not unit.is_energy else "counter" if self.counter else "energy"
        rows, values = self.rows, self.values
        if rows.ends and values[2:].size and np.isnan(self.in_order(values)[0]):
            others = rows.ticks > rows.ticks.min()  # that stamp only opens the period
            rows, values = rows.take(others), values[others]
        return Channel(
            self.label,
            column,
            rows.time,
            values if unit.scale == 1 else values * unit.scale,
            kind,
            lengths=rows.lengths,
            end_stamps=self.rows.end_stamps,
            held=rows.held,
            zone=rows.named_zone,
            unit=unit.name,
            perhaps_counter=kind == "energy" and self.counter is None,
        )


Fields = list[Field]


def added(fields: Fields) -> str:
    """Return how --column names the sum of some fields."""
    return "+".join(field.label for field in fields)


def on_one_clock(name: str, fields: list[Field], options: Options) -> pd.DataFrame:
    """Return a column of mean power for each field, to compare them whatever their stamps."""
    channels = []
    for at, field in enumerate(fields):
        unit = field.meaning.unit or options.unit or field.title_unit
        unit = unit or unit_named("Wh" if field.is_counter else "W")  # it is asked for later
        plain = replace(field, spoilt=(), markers=(), counter=field.is_counter)
        channels.append(plain.channel(str(at), unit, name, options))
    table = from_channels(channels, name, options.zone).table
    return table.reindex(columns=[channel.column for channel in channels])


def pick_meters(name: str, meters: list[tuple[str, ...]], options: Options) -> list[int] | None:
    """Return the meters that --meter picks, each of which has several names; ask if need be."""
    if options.meter is not None and (picked := matching(options.meter, meters)):
        options.used.add("meter")
        return picked
    if len(meters) < 2:
        return None
    ids = [names[0] for names in meters]
    cause = f"holds {len(ids):,} meters:"
    cause = f'has no meter "{options.meter}". It holds' if options.meter else cause
    fix = wording.choose("meter", {ids[0]: ""}, "another")
    question = UnclearError(f"{name} {cause} {listed(ids)}. {fix}.", "meter", ids)
    for id, *names in meters:
        if others := [own for own in dict.fromkeys(names) if own and own[0] != "#"]:
            question.names[id] = ", ".join(others)
    raise question
