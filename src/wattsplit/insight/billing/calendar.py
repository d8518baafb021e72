"""A tariff laid over a meter's slots: billing periods, times of use and the prices in force."""

from collections import deque
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from wattsplit.insight.billing.rules import Priced, Rates, Series, When
from wattsplit.insight.billing.tariff import Tariff
from wattsplit.insight.schedule import DAY_MINUTES
from wattsplit.insight.slots import Slots
from wattsplit.readings import DAY, Readings
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags, Ticks

Direction = Literal["imports", "exports"]
_SUNDAY = 6
# A bill and its findings then share one calendar, and so do a fleet's meters of the same period.
_RECENT: deque[tuple[Slots, "Calendar"]] = deque(maxlen=2)


class Periods(NamedTuple):
    """The billing periods that the readings touch."""

    of_slot: Ticks
    days: Floats  # that the readings span; a day on which the clock changes is one day
    edges: Ticks  # of the whole periods, on the wall clock

    @property
    def length(self) -> Floats:
        """The days of each whole period."""
        return np.diff(self.edges) / DAY

    @property
    def share(self) -> Floats:
        """How much of each whole period the readings span."""
        return self.days / self.length

    def total(self, values: Floats) -> Floats:
        return np.bincount(self.of_slot, values, len(self.days)).astype(float, copy=False)


class Version(NamedTuple):
    """The tariff between two changes of price, and when it holds."""

    tariff: Tariff
    dates: Flags
    slots: Flags


@dataclass(frozen=True, eq=False)
class Calendar:
    """All of a bill that does not depend on what was used. Arrays have a value for each slot."""

    tariff: Tariff
    slots: Slots
    _held: dict[str, Flags] = field(default_factory=dict)

    @classmethod
    def of(cls, readings: Readings, tariff: Tariff) -> "Calendar":
        slots = Slots.of(readings, tariff.tzinfo)
        for known, calendar in tuple(_RECENT):
            if calendar.tariff is tariff and known.same_as(slots):
                return calendar
        calendar = cls(tariff, _cut_where_prices_change(slots, tariff))
        _RECENT.append((slots, calendar))
        return calendar

    @cached_property
    def periods(self) -> Periods:
        slots = self.slots
        first, last = slots.dates[[0, -1]].astype("M8[M]")
        months = np.arange(first - 1, last + 3).astype("M8[D]").astype(np.int64)
        starts = np.minimum(months[:-1] + self.tariff.billing_day, months[1:]) * DAY - DAY
        which = starts.searchsorted(slots.wall, "right") - 1
        starts = starts[which.min() : which.max() + 2]
        return Periods(which - which.min(), self._days_between(starts), starts)

    @cached_property
    def versions(self) -> list[Version]:
        """The versions of the tariff that the readings meet."""
        starts, tariffs = zip(*self.tariff.versions, strict=True)
        which = np.array(starts, "M8[D]").searchsorted(self.slots.dates, "right") - 1
        return [
            Version(tariffs[number], which == number, which[self.slots.day] == number)
            for number in range(which[0], which[-1] + 1)
        ]

    def days(self, dates: Flags) -> Floats:
        """Return how many days of each billing period the readings span on some of their dates."""
        starts, periods = self.slots.dates.astype(np.int64) * DAY, self.periods
        spanned = self._days_between(np.append(starts, starts[-1] + DAY))
        which = periods.edges.searchsorted(starts, "right") - 1
        return np.bincount(which, spanned * dates, len(periods.days)).astype(float)

    def holds(self, when: When) -> Flags:
        """Return which slots lie in some hours, days and season."""
        if (key := repr((when.months, when.days, when.hours))) not in self._held:
            (dates, days, minutes), slots = when.masks(), self.slots
            self._held[key] = (
                dates[slots.date_of_year][slots.day] & days[self._weekday] & minutes[slots.minute]
            )
        return self._held[key]

    def prices(self, direction: Direction, kwh: Floats) -> Floats:
        """Return the price of a kWh, with tiers reached by `kwh`; NaN where a series has none."""
        prices = np.zeros(len(kwh))
        for version in self.versions:
            own = self._prices(getattr(version.tariff, direction), kwh)
            prices = np.where(version.slots, own, prices)
        return prices

    def list_prices(self, direction: Direction) -> Floats:
        """Return the prices that are known beforehand. Tiers are at their last price."""
        return self.prices(direction, np.full(len(self.slots.wall), 1e12)).round(8)

    def series_prices(self, series: Series) -> Floats:
        """Return a series' price for each slot; NaN where it has none."""
        return series.prices.at(self._utc)

    @cached_property
    def _utc(self) -> Ticks:
        zone = self.tariff.tzinfo
        return self.slots.in_utc(zone) if zone else self.slots.edges[:-1]

    @cached_property
    def _weekday(self) -> Ticks:
        holidays = np.isin(self.slots.dates, np.array(self.tariff.holidays, "M8[D]"))
        return np.where(holidays[self.slots.day], _SUNDAY, self.slots.weekday)

    def _days_between(self, walls: Ticks) -> Floats:
        slots = self.slots
        return np.diff(walls.clip(slots.wall[0], slots.wall[-1] + slots.seconds[-1])) / DAY

    def _prices(self, rates: Rates, kwh: Floats) -> Floats:
        periods = self.periods

        def mean_rate(priced: Priced, held: Flags) -> Floats:
            if not priced.tiers:
                return np.array(priced.price)
            counted = periods.total(kwh * held if priced.own_tiers else kwh)
            return _mean_rate(priced, np.abs(counted), periods)[periods.of_slot]

        prices, rest = np.zeros(len(kwh)), np.ones(len(kwh), bool)
        for period in rates.periods:
            held = self.holds(period)
            prices, rest = np.where(held, mean_rate(period, held), prices), rest & ~held
        if rates.series:
            prices[:] = self.series_prices(rates.series)
            rest = np.isnan(prices)
        return np.where(rest, mean_rate(rates, rest), prices) if rates.has_price else prices


def _cut_where_prices_change(slots: Slots, tariff: Tariff) -> Slots:
    both = tariff.all_rates
    changes = np.zeros(DAY_MINUTES, bool)
    for when in (*(period for rates in both for period in rates.periods), *tariff.all_demand):
        minutes = when.masks()[2]
        changes |= minutes != np.roll(minutes, 1)
    for demand in tariff.all_demand:
        changes[:: demand.minutes] = True
    slots = slots.cut_daily(np.flatnonzero(changes))
    for prices in (rates.series.prices for rates in both if rates.series):
        times = np.union1d(prices.starts, prices.ends)
        if slots.zone is None and tariff.tzinfo:  # from UTC to the readings' own clock
            utc = slots.in_utc(tariff.tzinfo)
            at = np.maximum.accumulate(utc).searchsorted(times, "right").clip(min=1) - 1
            times = times + slots.edges[at] - utc[at]
        slots = slots.cut(times)
    return slots


def _mean_rate(priced: Priced, kwh: Floats, periods: Periods) -> Floats:
    """Return the mean price of each billing period's kWh. Limits shrink with a part period."""
    kwh = np.maximum(kwh, 1e-9)
    cost, below = np.zeros(len(kwh)), np.zeros(len(kwh))
    for tier in priced.tiers:
        limit = (tier.up_to_kwh or np.inf) * periods.share
        reached = np.minimum(
            kwh, np.minimum(limit, (tier.up_to_kwh_per_day or np.inf) * periods.days)
        )
        cost += (reached - below) * tier.price
        below = reached
    return cost / kwh
