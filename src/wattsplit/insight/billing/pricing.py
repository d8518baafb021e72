"""A meter's import and export under a tariff, to the lines of each billing period's bill."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.insight.billing.calendar import Calendar, Periods
from wattsplit.insight.billing.demand import Peak, find_peaks
from wattsplit.insight.billing.energy import EnergyPrices, price_energy
from wattsplit.insight.billing.rules import Series, Standing
from wattsplit.insight.billing.tariff import Tariff
from wattsplit.insight.schedule import parse_months
from wattsplit.insight.slots import Slots
from wattsplit.insight.usage import Usage, usage_of
from wattsplit.readings import OTHER, describe_seconds
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags
from wattsplit.splitting import Split

# The lines of a bill, and whether each adds to it or comes off it. The parts share the first three.
LINES = {
    "import_cost": 1,
    "demand_charge": 1,
    "export_credit": -1,
    "standing_charge": 1,
    "minimum_charge": 1,
    "fixed_credit": -1,
}


@dataclass(frozen=True, eq=False)
class Pricing:
    """A split under a tariff. Arrays have a value for each slot."""

    split: Split
    calendar: Calendar
    usage: Usage

    @classmethod
    def of(cls, split: Split, tariff: Tariff) -> "Pricing":
        if not isinstance(split, Split):
            raise WattsplitError(
                f"`split` is a {type(split).__name__}. Give what `wattsplit.split` returns."
            )
        calendar = Calendar.of(split.readings, tariff)
        return cls(split, calendar, usage_of(split, calendar.slots))

    def metering(self, imported: Floats, exported: Floats) -> "Pricing":
        """Return the pricing if the meter had shown these kWh. Its parts' shares are void."""
        return replace(self, usage=replace(self.usage, imported=imported, exported=exported))

    def with_load(self, kwh: Floats) -> "Pricing":
        """Return the pricing with more load in each slot, or less, as `metering` does.

        In a slot with both import and export, each takes its share of the change.
        """
        imported, exported = self.usage.imported, self.usage.exported
        both = imported + exported
        importing = np.divide(imported, both, out=np.ones(len(both)), where=both > 0)
        taken, given = imported + kwh * importing, exported - kwh * (1 - importing)
        return self.metering(
            taken.clip(min=0) - given.clip(max=0), given.clip(min=0) - taken.clip(max=0)
        )

    def saved_by(self, other: "Pricing") -> Floats:
        """Return how much lower the other bill is, spread over each billing period's readings."""
        return self.spread((self.lines - other.lines).sum(axis=0), self.usage.seen)

    def spread(self, amounts: Floats, seconds: Floats) -> Floats:
        """Share each billing period's amount among some seconds of its slots, or else evenly."""
        periods = self.periods
        seconds = np.where(periods.total(seconds)[periods.of_slot] > 0, seconds, 1)
        return (amounts / periods.total(seconds).clip(min=1))[periods.of_slot] * seconds

    def line(self, name: str) -> Floats:
        """Return one of `lines`."""
        return self.lines[list(LINES).index(name)]

    @property
    def tariff(self) -> Tariff:
        return self.calendar.tariff

    @property
    def slots(self) -> Slots:
        return self.calendar.slots

    @property
    def periods(self) -> Periods:
        return self.calendar.periods

    @property
    def import_price(self) -> Floats:
        return self._energy.import_price

    @property
    def export_price(self) -> Floats:
        return self._energy.export_price

    @cached_property
    def peaks(self) -> list[Peak]:
        return find_peaks(self.calendar, self.usage.imported)

    @cached_property
    def lines(self) -> Floats:
        """The amounts `[line, billing period]`, not rounded, with credits negative."""
        periods, energy, imported = self.periods, self._energy, self.usage.all_imported
        demand, standing, least, credits = np.zeros((4, len(periods.days)))
        for peak in self.peaks:
            demand[peak.period] += peak.charge
        for tariff, dates, _ in self.calendar.versions:
            standing += self._fixed(tariff.standing, dates)
            least += self._fixed(Standing(**dict(tariff.minimum)), dates)
            for credit in tariff.credits:
                in_season = parse_months(credit.months)[self.slots.date_of_year]
                earned = periods.total(imported).round(6) >= credit.from_kwh * periods.share
                credits += self._fixed(credit, dates & in_season) * earned
        cost = periods.total(imported * energy.import_price)
        short = (least - (cost + demand + standing - energy.credit)).clip(min=0) * (least > 0)
        return np.array([cost, demand, -energy.credit - energy.payout, standing, short, -credits])

    @cached_property
    def demand_by_part(self) -> Floats:
        """The demand charges `[part, slot]`, shared by what each load drew at the peak."""
        charges = np.zeros(self.usage.bought.shape)
        for peak in self.peaks:
            bought = self.usage.bought[:, peak.cause]
            if bought.sum() > 0:
                charges[:, peak.cause] += peak.charge * bought / bought.sum()
            else:  # the least that is billed, with nothing imported
                charges[self.usage.parts.index(OTHER), peak.cause[0]] += peak.charge
        return charges

    @cached_property
    def gross(self) -> tuple[float, float]:
        """All credits for energy, as a negative, and all charges. No part's cost can pass them."""
        usage, demand = self.usage, sum(peak.charge for peak in self.peaks)
        amounts = np.r_[usage.imported * self.import_price, -usage.exported * self.export_price]
        return float(amounts.clip(max=0).sum()), float(amounts.clip(min=0).sum() + demand)

    @cached_property
    def _energy(self) -> EnergyPrices:
        imported, exported = self.usage.all_imported, self.usage.all_exported
        for tariff, _, in_force in self.calendar.versions:
            for rates, kwh in ((tariff.imports, imported), (tariff.exports, exported)):
                if rates.series and not rates.has_price and kwh.any():
                    self._check_covered(rates.series, in_force & (self.usage.seen + kwh > 0))
        return price_energy(self.calendar, imported, exported)

    def _fixed(self, amounts: Standing, dates: Flags) -> Floats:
        monthly = amounts.per_month + amounts.per_year / 12
        return self.calendar.days(dates) * (amounts.per_day + monthly / self.periods.length)

    def _check_covered(self, series: Series, needed: Flags) -> None:
        at = np.flatnonzero(needed & np.isnan(self.calendar.series_prices(series)))
        if not len(at):
            return
        start, end = self.slots.stamps(self.slots.edges[[at[0], at[-1] + 1]])
        missed = describe_seconds(int(self.slots.seconds[at].sum()))
        raise WattsplitError(
            f"{series.prices.path.name} has no price for {missed} "
            f"of {self.split.readings.name}, between {start:%Y-%m-%d %H:%M} and "
            f"{end:%Y-%m-%d %H:%M}. Add those prices, or give the tariff a price for such times."
        )
