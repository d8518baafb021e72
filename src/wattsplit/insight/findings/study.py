"""What every finding needs: the site's clock, which parts to trust, and how to speak of money."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wattsplit.insight.billing.pricing import Pricing
from wattsplit.insight.billing.tariff_file import TariffSource, as_tariff
from wattsplit.insight.daily import Daily
from wattsplit.insight.findings.steps import Step, steps_in
from wattsplit.insight.patterns import Runs, find_runs
from wattsplit.insight.schedule import describe_minute
from wattsplit.insight.slots import Slots
from wattsplit.insight.usage import Usage
from wattsplit.readings import DAY, Finding, describe_seconds
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags
from wattsplit.splitting import Part, Split

_LEAST_SURE = 0.25  # the low end of a part's range, over its estimate
_MONTH_DAYS = np.array([31, 28.25, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_OF_EACH_MONTH = 7
_LEAST_STEP, _LEAST_STEP_IN_OTHER = 0.03, 0.15  # of the site's use


@dataclass(frozen=True)
class Insight(Finding):
    """Something that a split shows: a stable `name`, a `message` and its `evidence`.

    `part` is what it is about, if that is one part. `money_per_year` is None without a tariff,
    where no money is at stake, and where the readings cannot stand for a year.
    """

    part: str | None = None
    money_per_year: float | None = None


class Amount(NamedTuple):
    """Money, or kWh where there is no tariff: over the readings, and in a year if that is known."""

    total: float
    per_year: float | None
    days: float
    low: float  # the ends of its range, as factors
    high: float
    extrapolated: bool
    latest: bool = False  # it covers only the last days of the readings


@dataclass(frozen=True, eq=False)
class Study:
    """A split under a tariff. Without one, a kWh imported costs 1, so that money reads as kWh."""

    pricing: Pricing
    priced: bool
    _runs: dict[Part, Runs] = field(default_factory=dict)

    @classmethod
    def of(cls, split: Split, tariff: TariffSource | None) -> "Study":
        return cls(
            Pricing.of(split, as_tariff(1 if tariff is None else tariff)), tariff is not None
        )

    @property
    def split(self) -> Split:
        return self.pricing.split

    @property
    def usage(self) -> Usage:
        return self.pricing.usage

    @cached_property
    def slots(self) -> Slots:
        """The slots on the site's clock, which a tariff's need not be."""
        return self.pricing.slots.at_site(self.split.readings)

    @property
    def in_utc(self) -> bool:
        """Whether the site's own clock is unknown."""
        return str(self.slots.zone) == "UTC" and self.pricing.tariff.zone is None

    @cached_property
    def ranges(self) -> dict[Part, tuple[float, float]]:
        """The parts that surely use energy, with the ends of their ranges over their estimates."""
        energy = self.split.energy[["kwh", "kwh_low", "kwh_high"]].to_numpy().tolist()
        return {
            part: (low / kwh, high / kwh)
            for part, (kwh, low, high) in zip(self.split.parts.values(), energy, strict=True)
            if part.sign == "load" and low >= _LEAST_SURE * kwh > 0
        }

    @cached_property
    def appliances(self) -> list[Part]:
        """The appliances among `ranges` whose times can be trusted, the largest first."""
        parts = [part for part in self.ranges if part.is_appliance and part.by_hour]
        return sorted(parts, key=lambda part: -self.usage.kwh[self.row(part)].sum())

    def row(self, part: Part) -> int:
        """Return a part's place in `usage`."""
        return self.usage.parts.index(part.name)

    @cached_property
    def daily(self) -> Daily:
        return Daily.of(self.usage, self.slots)

    @cached_property
    def steps(self) -> dict[Part, list[Step]]:
        """The lasting steps in each of the parts among `ranges`, and in what generates."""
        kwh, steps = self.usage.kwh.sum(axis=1), {}
        mean_day = kwh.clip(min=0).sum() * DAY / self.usage.seen.sum()
        for part in self.split.parts.values():
            if part in self.ranges or (part.sign == "generation" and kwh[self.row(part)]):
                seasonal = not (part.kind.year_round or part.kind.steady)
                least = mean_day * (_LEAST_STEP_IN_OTHER if part.source == "rest" else _LEAST_STEP)
                steps[part] = steps_in(np.abs(self.daily.of_part(part.name)), seasonal, least)
        return steps

    def current(self, part: Part | None) -> Flags:
        """Return the slots that say how a part runs now: those since it began, or changed level.

        The use of an appliance wanders and may pause, so for that only its first coming counts.
        """
        steps = self.steps.get(part, []) if part else []
        if not (part and part.kind.steady):
            steps = [step for step in steps[:1] if step.kind == "appeared"]
        return self.slots.day >= (steps[-1].day if steps else 0)

    def is_gone(self, part: Part) -> bool:
        """Return whether an appliance's last step was to vanish."""
        steps = self.steps.get(part)
        return bool(part.is_appliance and steps and steps[-1].kind == "vanished")

    def days(self, part: Part) -> float:
        """Return for how long a part could be seen in its `current` slots."""
        return float(self.usage.part_seen[self.row(part)] @ self.current(part) / DAY)

    def pace(self, seen: Floats) -> float:
        """Return the site's mean day over a day of readings, from the first slot seen to the last.

        It is under 1 where a counter shows that its gaps were quiet.
        """
        usage, (first, last) = self.usage, np.flatnonzero(seen)[[0, -1]]
        flows = usage.imported, usage.seen, usage.all_imported, usage.metered
        read, read_seconds, counted, seconds = (flow[first : last + 1].sum() for flow in flows)
        return min(1.0, counted / seconds * read_seconds / read) if read > 0 else 1.0

    def runs(self, part: Part) -> Runs:
        if part not in self._runs:
            self._runs[part] = find_runs(self.split, part)
        return self._runs[part]

    def cost(self, part: Part) -> Floats:
        """Return what the bill charges a load in each slot."""
        row, pricing = self.row(part), self.pricing
        cost = self.usage.bought[row] * pricing.import_price
        return cost + pricing.demand_by_part[row] if pricing.peaks else cost

    @cached_property
    def generates(self) -> bool:
        return self.split.profile.generates or bool(self.usage.spared.any())

    @cached_property
    def same_all_year(self) -> bool:
        """Whether a steady load would cost in any season what it does in these readings."""
        (tariff, *_), *changes = self.pricing.calendar.versions
        rates = tariff.imports
        rules = (*rates.periods, *tariff.demand)
        seasonal = rates.series or not all(rule.masks()[0].all() for rule in rules)
        return not (seasonal or changes or self.generates)

    def amount(
        self,
        values: Floats,
        part: Part | None,
        enough_days: float = np.inf,
        seen: Floats | None = None,
    ) -> Amount:
        """Add up a value for each slot, and say what it comes to in a year if that can be known.

        It can where the readings hold some of every month, each of which then counts once. It can
        also be extrapolated from `enough_days`, which is for what does not follow the seasons.
        `seen` is the seconds that the values cover, if not all those of the part or the meter.
        Only a part's `current` slots count, and one that is gone has no year.
        """
        if seen is None:
            seen = self.usage.seen if part is None else self.usage.part_seen[self.row(part)]
        current = self.current(part)
        values, seen = values * current, seen * current
        days = np.bincount(self.slots.month, seen, 12) / DAY
        total, per_year = float(values.sum()), None
        if whole := bool((days >= _DAYS_OF_EACH_MONTH).all()):
            per_year = float(np.bincount(self.slots.month, values, 12) / days @ _MONTH_DAYS)
        elif days.sum() >= 0.95 * enough_days and self.same_all_year:
            per_year = float(total / days.sum() * _MONTH_DAYS.sum())
        if part and self.is_gone(part):
            per_year = None
        if per_year and not (part and part.kind.steady):
            per_year *= self.pace(seen)
        low, high = (1.0, 1.0) if part is None else self.ranges[part]
        if self.priced and total > 0:
            high = min(high, max(1.0, self.pricing.gross[1] / total))
        return Amount(total, per_year, float(days.sum()), low, high, not whole, not current.all())

    def say(self, amount: Amount) -> str:
        """Return `about £85 a year (£70 to £100)`, or the like for the readings' own days."""
        value = amount.total if amount.per_year is None else amount.per_year
        middle, low, high = (
            self.figure(each, value)
            for each in (value, *sorted((value * amount.low, value * amount.high)))
        )
        if amount.per_year is None:
            which = "the last" if amount.latest else "these"
            when = f"in {which} {describe_seconds(round(amount.days * DAY))}"
        else:
            when = "a year at this rate" if amount.extrapolated else "a year"
        if low != high:
            return f"about {middle} {when} ({low} to {high})"
        return f"{middle} {when}" if amount.per_year is None else f"about {middle} {when}"

    def figure(self, value: float, scale: float) -> str:
        """Write money or kWh, with the decimals that suit an amount of that scale."""
        if self.priced:
            return self.pricing.tariff.money(value, 0 if abs(scale) >= 20 else 2)
        return f"{value:,.{0 if abs(scale) >= 20 else 1}f} kWh"

    def clock(self, minute: int) -> str:
        """Write a minute of the day."""
        return describe_minute(minute) + " UTC" * self.in_utc

    def insight(
        self, name: str, message: str, part: Part | None, amount: Amount | None, **evidence: Any
    ) -> Insight:
        """Make the record, with the amount among its evidence."""
        per_year = None
        if amount and self.priced:
            low, high = sorted((amount.total * amount.low, amount.total * amount.high))
            evidence |= {"money": amount.total, "money_low": low, "money_high": high}
            per_year = None if amount.per_year is None else round(amount.per_year, 2)
        if amount:
            evidence["days"] = amount.days
        plain = {key: _plain(value) for key, value in evidence.items()}
        message = message[0].upper() + message[1:] if message.split()[0].islower() else message
        return Insight(name, message, plain, part.name if part else None, per_year)


def _plain(value: Any) -> float | int | str:
    value = value.item() if isinstance(value, np.generic) else value
    return round(value, 4) if isinstance(value, float) else value


def describe_watts(watts: float) -> str:
    """Return `85 W` or `7.2 kW`."""
    return f"{watts:,.0f} W" if abs(watts) < 1000 else f"{watts / 1000:,.1f} kW"
