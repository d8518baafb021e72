"""A split and a tariff to a Bill."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from wattsplit.insight.billing.cents import apportion, to_cents
from wattsplit.insight.billing.notes import notes_on
from wattsplit.insight.billing.pricing import LINES, Pricing
from wattsplit.insight.billing.tariff import Tariff
from wattsplit.insight.billing.tariff_file import TariffSource, one_tariff
from wattsplit.readings import Finding
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Ticks
from wattsplit.splitting import Split
from wattsplit.splitting.result import as_json

COSTS = ("cost", "cost_low", "cost_high")
_MONEY = ("total", *LINES, "gap_cost", "avoided_import")
_ENERGY = ("import_kwh", "export_kwh", "gap_import_kwh", "gap_export_kwh")
_SIGNS = np.array([*LINES.values()])
_CODES = {"€": "EUR", "£": "GBP"}


@dataclass(frozen=True, eq=False, repr=False)
class Bill:
    """What a split's period costs under one tariff. Money is in whole cents, and adds up exactly:

        fixed = standing_charge + minimum_charge - fixed_credit
        total = import_cost + demand_charge - export_credit + fixed
              = parts["cost"].sum() + gap_cost + fixed
              = months["total"].sum()

    `parts` has a row for each part of the split, with `cost` (`import_cost + demand_charge -
    export_credit`), its range `cost_low` to `cost_high`, and `avoided_import`, which is no part of
    the total. `months` has a row for each billing period: `start`, `end`, `share` (of the whole
    period), `import_kwh`, `export_kwh`, the six lines and `total`. `peaks` has a row for each
    demand charge in each period: `name`, `time`, `kw`, `billed_kw`, `charge`.
    """

    tariff: Tariff
    parts: pd.DataFrame
    months: pd.DataFrame
    peaks: pd.DataFrame
    total: float
    import_cost: float
    demand_charge: float
    standing_charge: float
    minimum_charge: float  # what raised billing periods to the minimum bill
    fixed_credit: float
    export_credit: float
    gap_cost: float  # of the energy in gaps, less its credit: in the total, and in no part
    avoided_import: float
    import_kwh: float  # with what fell in gaps
    export_kwh: float
    gap_import_kwh: float
    gap_export_kwh: float
    notes: tuple[Finding, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """Return the bill as plain data, ready for JSON."""
        return {
            "tariff": self.tariff.name,
            "currency": self.tariff.currency,
            **{name: getattr(self, name) for name in _MONEY},
            **{name: round(getattr(self, name), 6) for name in _ENERGY},
            "parts": self.parts.to_dict("index"),
            "months": as_records(self.months),
            "peaks": as_records(self.peaks),
            "notes": [asdict(note) for note in self.notes],
        }

    def __repr__(self) -> str:
        total = self.tariff.money(self.total)
        return f"Bill under {self.tariff.name}: {total}\n{self.parts[list(COSTS)]}"


def bill(split: Split, tariff: TariffSource | None = None, *, price: float | None = None) -> Bill:
    """Return what a split's period costs, and each part's share of it.

    Each row's import is shared among its loads by energy, and its export among its sources.
    A part of a billing period pays its share of whatever is monthly.

    Args:
        split: What `wattsplit.split` returned.
        tariff: A `Tariff`, the path of its file, or the price of one kWh.
        price: The price of one kWh, in place of `tariff`.

    Returns:
        The bill's lines and total in the tariff's currency, by part and by billing period.

    Raises:
        WattsplitError: There is not just one tariff, or it cannot be read or price this period.
    """
    tariff = one_tariff(tariff, price)
    pricing, readings = Pricing.of(split, tariff), split.readings
    lines = round_lines(pricing)
    parts, gap_cents = _parts(pricing, lines)
    return Bill(
        tariff,
        parts,
        _months(pricing, lines),
        _peaks(pricing, lines[1]),
        total=int(lines.sum()) / 100,
        **dict(zip(LINES, (lines * _SIGNS / 100).tolist(), strict=True)),
        gap_cost=gap_cents / 100,
        avoided_import=round(float(parts["avoided_import"].sum()), 2),
        import_kwh=float(pricing.usage.all_imported.sum()),
        export_kwh=float(pricing.usage.all_exported.sum()),
        gap_import_kwh=readings.gap_import_kwh,
        gap_export_kwh=readings.gap_export_kwh,
        notes=notes_on(pricing, gap_cents / 100),
    )


def why_not_comparable(bills: Sequence[Bill]) -> str | None:
    """Return why bills cannot be set against each other, if they cannot."""
    labels = [each.tariff.currency.strip() for each in bills]
    currencies = {_CODES.get(label, label.upper()): label for label in labels if label}
    if len(currencies) < 2:
        return None
    return (
        f"The tariffs are in different currencies ({' and '.join(currencies.values())}), "
        "so none is called the cheapest. Give them the same currency to compare them."
    )


def cheapest(bills: Sequence[Bill]) -> Bill:
    """Return the lowest of some bills, or the first if they cannot be compared."""
    return bills[0] if why_not_comparable(bills) else min(bills, key=lambda each: each.total)


def round_lines(pricing: Pricing) -> Ticks:
    """Return the lines of a bill in cents, credits negative. They add up to its rounded total."""
    return apportion(pricing.lines.sum(axis=1), int(to_cents(pricing.lines.sum())))


def _parts(pricing: Pricing, lines: Ticks) -> tuple[pd.DataFrame, int]:
    """Share the bill's lines among the parts. Return them, and the cents that fell in gaps."""
    usage, buying, selling = pricing.usage, pricing.import_price, pricing.export_price
    demand = pricing.demand_by_part.sum(axis=1) if pricing.peaks else np.zeros(len(usage.parts))
    exact = np.array(
        [
            [*usage.bought @ buying, (usage.all_imported - usage.imported) @ buying],
            [*demand, 0],
            [*-(usage.sold @ selling), (usage.exported - usage.all_exported) @ selling],
        ]
    )
    cents = np.array([apportion(*line) for line in zip(exact, lines, strict=False)])
    cost = cents.sum(axis=0)[:-1]
    least, most = to_cents(pricing.gross)
    bounds = cost + to_cents(_doubt(pricing, exact[:, :-1]))
    low, high = bounds.clip(np.minimum(cost, least), np.maximum(cost, most))
    columns = {
        "cost": cost,
        "cost_low": low,
        "cost_high": high,
        **dict(zip(LINES, cents[:, :-1] * _SIGNS[:3, None], strict=False)),
        "avoided_import": to_cents(usage.spared @ buying),
    }
    index = pd.Index(usage.parts, name="part")
    table = pd.DataFrame(np.array(list(columns.values())).T / 100, index, list(columns))
    return table, int(cents[:, -1].sum())


def _doubt(pricing: Pricing, lines: Floats) -> Floats:
    """Return how much less and more each part may cost: its range in kWh, at its own mean rate."""
    usage = pricing.usage
    energy = pricing.split.energy  # in the order of the table, as `usage` is
    kwh, low, high = (energy[name].to_numpy() for name in ("kwh", "kwh_low", "kwh_high"))
    moved = np.abs(usage.kwh).sum(axis=1)
    # A part that was not found has no rate of its own, and takes the site's.
    buying, selling = (
        flow @ prices / flow.sum() if flow.any() else 0.0
        for flow, prices in (
            (usage.all_imported, pricing.import_price),
            (usage.all_exported, pricing.export_price),
        )
    )
    own = np.array([1, 1, -1]) @ lines / np.maximum(moved, 1e-9)
    rate = np.where(moved > 1e-6, own, np.where(low < 0, selling, buying))
    return np.sort(np.array([low - kwh, high - kwh]) * rate, axis=0)


def _months(pricing: Pricing, lines: Ticks) -> pd.DataFrame:
    periods, slots, monthly = pricing.periods, pricing.slots, pricing.lines
    cents = np.array([apportion(*line) for line in zip(monthly, lines, strict=True)])
    totals = apportion(monthly.sum(axis=0), lines.sum())
    if monthly[0].all():  # the import takes up the rounding, so that each total is the nearest
        cents[0] += totals - cents.sum(axis=0)
    firsts = np.maximum.accumulate(periods.of_slot).searchsorted(np.arange(len(totals) + 1))
    edges = slots.stamps(slots.edges[firsts])
    return pd.DataFrame(
        {
            "start": edges[:-1],
            "end": edges[1:],
            "share": periods.share,
            "import_kwh": periods.total(pricing.usage.all_imported),
            "export_kwh": periods.total(pricing.usage.all_exported),
            **dict(zip(LINES, cents * _SIGNS[:, None] / 100, strict=True)),
            "total": cents.sum(axis=0) / 100,
        }
    )


def _peaks(pricing: Pricing, cents: int) -> pd.DataFrame:
    peaks, slots = pricing.peaks, pricing.slots
    return pd.DataFrame(
        {
            "name": [peak.demand.name or "demand" for peak in peaks],
            "time": slots.stamps(slots.edges[[peak.slots[0] for peak in peaks]]),
            "kw": [peak.kw for peak in peaks],
            "billed_kw": [peak.billed_kw for peak in peaks],
            "charge": apportion([peak.charge for peak in peaks], cents) / 100,
        }
    )


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows as JSON holds them."""
    return [{str(k): as_json(v) for k, v in row.items()} for row in table.to_dict("records")]
