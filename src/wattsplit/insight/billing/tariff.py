"""A tariff: plain, frozen, checked data."""

import hashlib
import math
from datetime import date, tzinfo
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, PrivateAttr, ValidationInfo, model_validator

from wattsplit.errors import WattsplitError
from wattsplit.insight.billing.price_series import read_prices
from wattsplit.insight.billing.rules import (
    MAX_AMOUNT,
    MAX_RULES,
    Credit,
    Date,
    DayOfMonth,
    Demand,
    Minimum,
    NetMetering,
    Rates,
    Series,
    Standing,
    Text,
    Zone,
    find_zone,
)
from wattsplit.model.card import Record

FORMAT_VERSION = 1

Demands = Annotated[tuple[Demand, ...], Field(max_length=MAX_RULES)]
Credits = Annotated[tuple[Credit, ...], Field(max_length=MAX_RULES)]


class Change(Record):
    """New prices from a date on. Each table given replaces the one before, and the others stay."""

    start: Date = Field(alias="from")
    imports: Rates | None = Field(None, alias="import")
    exports: Rates | None = Field(None, alias="export")
    standing: Standing | None = None
    minimum: Minimum | None = None
    demand: Demands | None = None
    credits: Credits | None = None


class Tariff(Record):
    """What a site pays and is paid. Prices are for one kWh, in whole units of the currency.

    Get one from `load_tariff` or `Tariff.flat`.

    Attributes:
        name: What bills call it.
        zone: The time zone of its hours and dates.
        currency: A symbol or code, such as `£` or `EUR`.
        billing_day: The day of the month on which a billing period begins.
        holidays: Dates that are priced as Sundays.
        imports: The prices of energy from the grid.
        exports: The prices that are paid for energy to it.
        standing: The fixed charge.
        minimum: The least that a billing period costs.
        demand: Charges on the highest power, for each kW.
        credits: Fixed sums that are taken off the bill.
        net_metering: How export is set against import, if it is.
        changes: New prices, each from a date on.
    """

    model_config = ConfigDict(populate_by_name=True)

    format_version: Literal[1] = 1
    name: Text = "the tariff"
    zone: Zone | None = None
    currency: Annotated[str, Field(max_length=8)] = ""
    billing_day: DayOfMonth = 1
    holidays: Annotated[tuple[Date, ...], Field(max_length=10_000)] = ()  # priced as Sundays
    imports: Rates = Field(alias="import")
    exports: Rates = Field(default_factory=lambda: Rates(price=0.0), alias="export")
    standing: Standing = Field(default_factory=Standing)
    minimum: Minimum = Field(default_factory=Minimum)
    demand: Demands = ()
    credits: Credits = ()
    net_metering: NetMetering | None = None
    changes: Annotated[tuple[Change, ...], Field(max_length=MAX_RULES)] = ()
    _file: Path | None = PrivateAttr(None)

    @classmethod
    def flat(cls, price: float) -> "Tariff":
        """Return the tariff with one price for each kWh imported, and nothing else.

        Args:
            price: That of one kWh, such as 0.30.

        Raises:
            WattsplitError: The price is negative, absurdly high or no number.
        """
        if not (math.isfinite(price) and 0 <= price <= MAX_AMOUNT):
            raise WattsplitError(f"the price is {price:g}. Give that of one kWh, such as 0.30.")
        name = f"{price + 0.0:.10g} a kWh"
        return cls.model_validate({"name": name, "import": {"price": float(price)}})

    @model_validator(mode="after")
    def _changes_are_clear(self) -> Self:
        for change, (since, before) in zip(self.changes, self.versions, strict=False):
            if change.start <= since:
                raise ValueError(f"the change from {change.start} is out of order. Sort them")
            for old, new in ((before.imports, change.imports), (before.exports, change.exports)):
                if old.periods and new and not {"periods", "series"} & new.model_fields_set:
                    raise ValueError(
                        f"the change from {change.start} leaves out the times of use. "
                        "Give them again, or end them with periods = []"
                    )
        return self

    @model_validator(mode="after")
    def _load(self, info: ValidationInfo) -> Self:
        """The context may give the tariff's own `file`, or forbid other files with `alone`."""
        context = info.context or {}
        self._file = context.get("file", self._file)
        timed = any(r.periods or r.tiers or r.series for r in self.all_rates)
        if self.zone is None and (timed or self.all_demand):
            raise ValueError(
                'it names no time zone. Add a first line such as zone = "Europe/Berlin"'
            )
        for series in self._series:
            if hasattr(series, "_loaded"):
                continue
            if context.get("alone"):
                raise ValueError("a series of prices is a second file. Use the command line for it")
            path = (self._file.parent if self._file else Path()) / Path(series.file).expanduser()
            zone = find_zone(series.zone or str(self.zone))
            prices = read_prices(path, zone, series.column, series.unit, series.date_order)
            series._loaded = prices.adjusted(series.add, series.factor)
        return self

    @property
    def versions(self) -> list[tuple[date, "Tariff"]]:
        """The tariff as it stands from each date on."""
        versions = [(date.min, self)]
        for change in self.changes:
            new = {key: table for key, table in change if key != "start" and table is not None}
            versions.append((change.start, versions[-1][1].model_copy(update=new)))
        return versions

    @property
    def all_rates(self) -> list[Rates]:
        """The rates for import and export, with those of every change."""
        return [rates for own in self._tables for rates in (own.imports, own.exports) if rates]

    @property
    def all_demand(self) -> list[Demand]:
        """The demand charges, with those of every change."""
        return [demand for own in self._tables for demand in own.demand or ()]

    @property
    def _tables(self) -> list["Tariff | Change"]:
        return [self, *self.changes]

    @property
    def _series(self) -> list[Series]:
        return [rates.series for rates in self.all_rates if rates.series]

    @property
    def tzinfo(self) -> tzinfo | None:
        """Its time zone, if it names one."""
        return None if self.zone is None else find_zone(self.zone)

    @property
    def sources(self) -> tuple[Path, ...]:
        """The files that it came from, which no output may overwrite."""
        own = (self._file,) if self._file else ()
        return (*own, *(series.prices.path for series in self._series))

    @property
    def digest(self) -> str:
        """A hash that changes whenever a rule or a price does."""
        digest = hashlib.sha256(self.model_dump_json().encode())
        for prices in (series.prices for series in self._series):
            for values in (prices.starts, prices.ends, prices.values):
                digest.update(values.tobytes())
        return digest.hexdigest()

    def money(self, amount: float, decimals: int = 2) -> str:
        """Write an amount in its currency: `£1,234.50`, `1,234.50 EUR`, or bare."""
        amount = round(float(amount), decimals) + 0.0
        if self.currency and not self.currency[-1].isalpha():
            return f"{'-' * (amount < 0)}{self.currency}{abs(amount):,.{decimals}f}"
        return f"{amount:,.{decimals}f} {self.currency}".rstrip()
