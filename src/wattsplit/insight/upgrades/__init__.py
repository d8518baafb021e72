"""What would pay: the bill again, with a battery or solar panels added to the meter's readings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.insight.billing.bills import round_lines
from wattsplit.insight.billing.notes import notes_on
from wattsplit.insight.billing.pricing import LINES, Pricing
from wattsplit.insight.billing.tariff_file import TariffSource, one_tariff
from wattsplit.insight.findings.study import Study
from wattsplit.insight.upgrades.answer import WhatIf
from wattsplit.insight.upgrades.battery import Battery, Dispatch, with_battery
from wattsplit.insight.upgrades.solar import Sunshine, at_place, from_production
from wattsplit.readings import DAY, Finding, describe_seconds
from wattsplit.readings.checks.doubt import doubts_about
from wattsplit.splitting import Split

if TYPE_CHECKING:
    from wattsplit.formats import Source

_HOURS = 2  # in which a battery fills or empties, unless its power is given
_OTHER_SIZES = 0.5, 1.5, 2
_MOST = 1e6  # kW or kWh


def what_if(
    split: Split,
    tariff: TariffSource | None = None,
    *,
    price: float | None = None,
    battery: float = 0.0,
    battery_kw: float | None = None,
    efficiency: float = 0.9,
    solar: float = 0.0,
    place: str | None = None,
    tilt: float = 30.0,
    azimuth: float | None = None,
    production: "Source | None" = None,
    production_kw: float | None = None,
    cost: float | None = None,
) -> WhatIf:
    """Return what a split's period would have cost with a battery, solar panels or both.

    With no size, the bill stays as it is, and the result's `sizes` tries batteries that suit.

    Args:
        split: What `wattsplit.split` returned.
        tariff: A `Tariff`, its file or the price of one kWh.
        price: The price of one kWh, in place of `tariff`.
        battery: The battery's usable energy, in kWh.
        battery_kw: Its power, in kW. The default is half of its kWh.
        efficiency: The share of what goes into the battery that comes out again.
        solar: The panels' rated power, in kW. They need a `place` or a `production`.
        place: A town or a position, whose sunshine is asked of Open-Meteo over the internet.
        tilt: The panels' slope, in degrees from flat.
        azimuth: Their direction, in degrees from north. The default faces the equator.
        production: A solar system's output, as anything that `read` takes.
        production_kw: That system's rated power in kW, if it is not `solar`.
        cost: The price of all the new equipment, for the payback.

    Returns:
        The bill before and after, the saving, and the same for some other sizes.

    Raises:
        WattsplitError: A figure is out of range, the panels lack a source of sunshine, an input
            cannot be read, or the readings are over an hour apart.
    """
    for name, value, least, most, example in (
        ("battery", battery, 0, _MOST, "its usable kWh, such as 10"),
        ("battery_kw", battery_kw, 1e-3, _MOST, "its power in kW, such as 5"),
        ("efficiency", efficiency, 0.1, 1, "the round trip's share, such as 0.9 for 90%"),
        ("solar", solar, 0, _MOST, "the panels' rated kW, such as 4"),
        ("production_kw", production_kw, 1e-3, _MOST, "that system's rated kW, such as 4"),
        ("tilt", tilt, 0, 90, "degrees from flat, 0 to 90"),
        ("azimuth", azimuth, 0, 360, "degrees from north: 90 is east, and 180 south"),
        ("cost", cost, 0, 1e12, "the price of the equipment, such as 6000"),
    ):
        if value is not None and not least <= value <= most:
            raise WattsplitError(f"{wording.option(name)} is {value:g}. Give {example}.")
    if (place is not None) + (production is not None) != bool(solar):
        raise WattsplitError(
            "solar needs its size and one source of sunshine. "
            f"Set {wording.option('solar')}, and either {wording.option('place')} or "
            f"{wording.option('production')}."
        )
    study = Study.of(split, tariff := one_tariff(tariff, price))
    before, usage = study.pricing, study.usage
    seen = usage.seen * usage.timed
    if not seen.any():
        raise WattsplitError(
            f"{split.readings.name} has readings over an hour apart, which do not show when power "
            "is used. Get hourly or finer ones."
        )
    if production is not None:
        sun = from_production(study, production, production_kw or solar, assumed=not production_kw)
    elif place is not None:
        sun = at_place(study, place, tilt, azimuth)
    else:
        sun = Sunshine(np.zeros(len(seen)), ())
    kw_per_kwh = battery_kw / battery if battery and battery_kw else 1 / _HOURS
    cents = int(round_lines(before).sum())

    def attempt(kw: float, kwh: float) -> tuple[Pricing, Dispatch, dict[str, float | None]]:
        after, did = before.with_load(-kw * sun.kwh) if kw else before, Dispatch(*np.zeros((3, 1)))
        if kwh:
            power = kwh * kw_per_kwh if battery else battery_kw or kwh * kw_per_kwh
            after, did = with_battery(after, Battery(kwh, power, efficiency))
        total = int(round_lines(after).sum())
        yearly = study.amount(before.saved_by(after), None, seen=seen).per_year
        return (
            after,
            did,
            {
                "solar_kw": float(kw),
                "battery_kwh": float(kwh),
                "bill_after": total / 100,
                "saving": (cents - total) / 100,
                "saving_per_year": None if yearly is None else round(yearly, 2) + 0.0,
            },
        )

    after, did, asked = attempt(solar, battery)
    days = float(usage.seen.sum() / DAY)
    others = [attempt(*size)[2] for size in _sizes(solar, battery, usage.imported.sum() / days)]
    sizes = pd.DataFrame(
        [asked, *others] if solar or battery else others, columns=list(asked), dtype=float
    )
    yearly = asked["saving_per_year"]
    return WhatIf(
        tariff=tariff,
        bill_before=cents / 100,
        **asked,  # type: ignore[arg-type]
        cost=cost,
        payback_years=round(cost / yearly, 2)
        if cost is not None and yearly and yearly > 0
        else None,
        days=round(days, 4),
        battery_kw=battery * kw_per_kwh,
        efficiency=efficiency,
        generated_kwh=round(float(solar * sun.kwh.sum()), 6),
        charged_kwh=round(float(did.from_grid.sum() + did.from_own.sum()), 6),
        discharged_kwh=round(float(did.supplied.sum()), 6),
        before=_lines(before),
        after=_lines(after),
        sizes=sizes.sort_values(["solar_kw", "battery_kwh"], ignore_index=True),
        notes=(
            *doubts_about(split.readings),
            *sun.notes,
            *_notes(study, yearly),
            *notes_on(after, 0),
        ),
        sources=sun.sources,
    )


def _sizes(solar: float, battery: float, kwh_a_day: float) -> list[tuple[float, float]]:
    """Return the other kW of solar and kWh of battery to try, changing one at a time."""
    if not (solar or battery):
        half_a_day = float(f"{max(kwh_a_day / 2, 1):.1g}")
        return [(0, half_a_day * times) for times in (1, *_OTHER_SIZES)]
    factors = (*_OTHER_SIZES, 0) if solar and battery else _OTHER_SIZES
    return [
        *((solar * times, battery) for times in factors if solar),
        *((solar, battery * times) for times in factors if battery),
    ]


def _lines(pricing: Pricing) -> dict[str, float]:
    cents = zip(LINES.items(), round_lines(pricing).tolist(), strict=True)
    return {name: sign * own / 100 for (name, sign), own in cents} | {
        "import_kwh": round(float(pricing.usage.all_imported.sum()), 6),
        "export_kwh": round(float(pricing.usage.all_exported.sum()), 6),
    }


def _notes(study: Study, yearly: float | None) -> Iterator[Finding]:
    usage = study.usage
    if yearly is None:
        message = (
            "Use and sunshine follow the seasons, so a year's saving and a payback need at least a "
            "week of readings from every month."
        )
        yield Finding("no_year", message)
    idle = float(usage.metered.sum() - usage.seen @ usage.timed)
    if idle > 0.01 * usage.seen.sum():
        message = (
            f"Nothing is saved in the {describe_seconds(idle)} of the bill that have no readings "
            "by the hour."
        )
        yield Finding("idle_in_gaps", message, {"seconds": idle})
