"""The top of the report: how much was used, and by what."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from wattsplit.insight import Bill
from wattsplit.insight.usage import JOULES
from wattsplit.readings import DAY, OTHER, describe_seconds
from wattsplit.report.palette import GAPS, colours
from wattsplit.splitting import Part, Split
from wattsplit.splitting.naming import naming_command

_MOSTLY = 0.5  # of the energy used
_LITTLE = 0.1


class Row(NamedTuple):
    """One part's figures. `bar` is the length and range of its bar, as shares of the longest."""

    part: Part
    colour: str
    kwh: float
    low: float
    high: float
    share: float  # NaN for what generates
    bar: tuple[float, float, float]
    period: tuple[pd.Timestamp, pd.Timestamp] | None  # where it is less than the whole
    cost: dict[Hashable, float] | None  # its row of the bill


@dataclass(frozen=True)
class Answer:
    """A split's totals, in the order and the terms in which the report gives them."""

    split: Split
    bill: Bill | None = None

    @cached_property
    def rows(self) -> list[Row]:
        """What was found: loads from the largest down, `other`, then what generates."""
        energy = self.split.energy.loc[[*self.split.found, OTHER]]
        size = energy["kwh"].abs().sort_values(ascending=False, kind="stable")
        colour = colours(size.index)
        widest = energy[["kwh_low", "kwh_high"]].abs().to_numpy().max()
        longest = min(widest, 1.3 * size.max()) or 1  # one wide range must not dwarf every bar
        rows = []
        for name in size.index:
            row = energy.loc[name]
            kwh, low, high = row["kwh"], row["kwh_low"], row["kwh_high"]
            scale = (-1 if kwh < 0 else 1) / longest
            near, far = sorted(max(0, end * scale) for end in (low, high))
            start, end = self.split.period
            partial = row["end"] - row["start"] < 0.95 * (end - start)
            period = (row["start"], row["end"]) if partial else None
            cost = self.bill.parts.loc[name].to_dict() if self.bill else None
            figures = kwh, low, high, row["share"], (kwh * scale, near, far)
            rows.append(Row(self.split.parts[name], colour[name], *figures, period, cost))
        return sorted(rows, key=lambda row: 1 if row.part.source == "rest" else 2 * (row.kwh < 0))

    @property
    def colours(self) -> dict[str, str]:
        """Each part's colour, from the bottom of a stack to its top."""
        steady_first = sorted(self.rows, key=lambda row: not row.part.kind.steady)
        return {row.part.name: row.colour for row in steady_first}

    @property
    def metered_colours(self) -> dict[str, str]:
        """As `colours`, with the energy in a counter's gaps on top."""
        return self.colours | (GAPS if self.split.readings.gap_import_kwh else {})

    @property
    def load_colours(self) -> dict[str, str]:
        """As `metered_colours`, without what generates."""
        sources = [row.part.name for row in self.rows if row.kwh < 0 and row.part.is_appliance]
        return {name: own for name, own in self.metered_colours.items() if name not in sources}

    @property
    def always_on(self) -> Row | None:
        return next((row for row in self.rows if row.part.kind.steady), None)

    @property
    def appliances(self) -> list[Row]:
        """The loads that have a name of their own."""
        return [row for row in self.rows if row.part.is_appliance and row.kwh > 0]

    @property
    def unnamed(self) -> list[str]:
        return [row.part.name for row in self.rows if row.part.source == "discovered"]

    @property
    def naming_command(self) -> str:
        return naming_command(self.split, self.unnamed[0])

    @property
    def titles(self) -> dict[str, str]:
        return {name: part.title for name, part in self.split.parts.items()}

    @property
    def absent(self) -> dict[str, list[str]]:
        """The appliances that could have been seen and have no row, by the reason."""
        reasons: dict[str, list[str]] = {}
        named = {row.part.title for row in self.rows}  # heating of one kind stands for the other
        groups = self.split.part_groups
        named |= {use for use, group in groups.items() if named.intersection(group.members)}
        for reason, names in self.split.absent.items():
            for part in map(self.split.parts.__getitem__, names):
                if part.title not in named:
                    reasons.setdefault(reason, []).append(part.name)
                    named.add(part.title)
        return reasons

    @property
    def unseen(self) -> dict[str, list[str]]:
        """The appliances that need finer readings, by the step that they need."""
        needs: dict[str, list[str]] = {}
        for part in self.split.need_finer_readings:
            needs.setdefault(describe_seconds(part.max_step), []).append(part.name)
        return needs

    @property
    def days(self) -> float:
        """The time that had readings."""
        return self.split.coverage * self.split.readings.span_seconds / DAY

    def mean_watts(self, row: Row) -> float:
        seconds = self.split.readings.observed_seconds(self.split[row.part.name].to_numpy())
        return row.kwh * JOULES / seconds

    @property
    def generated_kwh(self) -> float:
        return -sum(row.kwh for row in self.rows if row.kwh < 0 and row.part.is_appliance)

    @property
    def generation_is_measured(self) -> bool:
        return all(row.part.measured for row in self.rows if row.kwh < 0 and row.part.is_appliance)

    @property
    def gap_kwh(self) -> float:
        """What a counter ran on by across gaps. It is on the meter and the bill, but in no part."""
        return self.split.readings.gap_import_kwh - self.split.readings.gap_export_kwh

    @cached_property
    def used_kwh(self) -> float | None:
        """What the site consumed. It is unknown where generation hides in `other`."""
        if self.split.unexplained_generation:
            return None
        return self.split.mains_kwh + self.gap_kwh + self.generated_kwh

    @cached_property
    def exports(self) -> bool:
        readings = self.split.readings
        return readings.export_kwh > 0.001 * readings.import_kwh

    @property
    def generates(self) -> bool:
        """Whether use and import differ, so that the report has to tell them apart."""
        return bool(self.exports or self.generated_kwh or self.used_kwh is None)

    def daily_cost(self, bill: Bill, metered_days: float) -> float:
        """The bill for one day. The standing charge covers the whole period, gaps and all."""
        standing = bill.standing_charge * DAY / self.split.readings.span_seconds
        return (bill.total - bill.standing_charge) / metered_days + standing

    @property
    def uses_any(self) -> bool:
        """A meter can read zero, or only export."""
        return bool(self.appliances or self.always_on or (self.split[OTHER] > 0).any())

    @property
    def unexplained(self) -> float:
        """The share of the energy used that is in `other`."""
        shares = self.split.energy["share"].drop(OTHER)
        return max(0.0, 1 - shares.sum())

    @property
    def little_named(self) -> bool:
        """Whether the appliances are too little of the energy for the headline to name them."""
        return sum(row.share for row in self.appliances) < _LITTLE

    @property
    def meter_leads(self) -> bool:
        """Whether so much has no name that what the meter alone shows comes first."""
        return self.unexplained > _MOSTLY or self.little_named
