"""What solar panels would have generated: from a place's irradiance, or a file of production."""

from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError, needs_extra
from wattsplit.insight.findings.study import Study
from wattsplit.insight.schedule import YEAR_DAYS
from wattsplit.insight.slots import Slots
from wattsplit.readings import HOUR, MAINS, QUARTER, Finding, Readings, from_table
from wattsplit.readings.resample import Floats

if TYPE_CHECKING:
    from wattsplit.formats import Source

_NEAREST_DAYS = 7  # in the year, of a day that may stand in for another
# A system's highest output, over its rating. A rating that is only assumed must fit more closely.
_LEAST_PEAK, _LEAST_PEAK_IF_ASSUMED, _MOST_PEAK = 0.2, 0.6, 1.2
_POWER_PER_DEGREE = -0.0037  # PVWatts' standard module


class Sunshine(NamedTuple):
    """The kWh that each kW of panels generates in each slot that has readings."""

    kwh: Floats
    notes: tuple[Finding, ...]
    sources: tuple[Path, ...] = ()


def at_place(study: Study, place: str, tilt: float, azimuth: float | None) -> Sunshine:
    """Model unshaded panels with pvlib. `azimuth` is from north, and by default to the equator."""
    from wattsplit.weather import weather_at

    with needs_extra("solar", "solar at a place"):
        from pvlib import inverter, irradiance, pvsystem, solarposition, temperature

    weather = weather_at(place, *study.split.period)
    sky, where = weather.table, weather.place
    assert where is not None
    facing = azimuth if azimuth is not None else 180 if where.latitude >= 0 else 0
    middle = pd.DatetimeIndex(sky.index) + pd.Timedelta(minutes=30)
    sun = solarposition.ephemeris(middle, where.latitude, where.longitude).set_axis(sky.index)
    on_panel = irradiance.get_total_irradiance(
        tilt,
        facing,
        sun["apparent_zenith"],
        sun["azimuth"],
        sky["dni"],
        sky["ghi"],
        sky["dhi"],
    )["poa_global"]
    cells = temperature.faiman(on_panel, sky["temperature"])
    direct = pvsystem.pvwatts_dc(on_panel, cells, 1000, _POWER_PER_DEGREE)
    watts = inverter.pvwatts(direct * (1 - pvsystem.pvwatts_losses() / 100), 1000)
    if (watts := watts.where(sky.notna().all(axis=1))).count() < 24:
        raise WattsplitError(
            f"the sunshine at {where.name} is not known yet for these dates. Try again in a week."
        )
    output = from_table(watts.to_frame(MAINS))
    zone = where.zone if "/" in str(where.zone) else None  # a position gives no clock
    kwh, notes = _in_slots(
        study, output, output.column(MAINS), zone, f"the weather at {where.name}"
    )
    message = (
        f"Solar is modelled for unshaded panels in {where.name}, tilted {tilt:g}° and facing "
        f"{facing:g}° from north. {weather.credit}"
    )
    return Sunshine(kwh, (Finding("solar_model", message), *notes))


def from_production(study: Study, source: "Source", rated_kw: float, assumed: bool) -> Sunshine:
    """Take the output of a system of `rated_kw`, in any year, from whatever reads as a meter."""
    output, watts = _read_production(source)
    if output.step > HOUR:
        raise WattsplitError(
            f"{output.name} has readings over an hour apart. Give production by the hour or finer."
        )
    peak_kw = float(np.nanquantile(watts, 0.999)) / 1000
    if not (_LEAST_PEAK_IF_ASSUMED if assumed else _LEAST_PEAK) <= peak_kw / rated_kw <= _MOST_PEAK:
        raise WattsplitError(
            f"{output.name} peaks at {peak_kw:,.2f} kW, unlike the output of {rated_kw:g} kW "
            f"of panels. Give the size of its system with {wording.option('production_kw')}, "
            "or check its unit."
        )
    zone = pd.DatetimeIndex(output.table.index).tz if output.zone else None
    kwh, notes = _in_slots(study, output, watts / rated_kw, zone, output.name)
    message = (
        f"Solar is scaled from {output.name}, taken as the output of {rated_kw:g} kW of panels."
    )
    return Sunshine(kwh, (Finding("solar_file", message), *notes), output.sources)


def _read_production(source: "Source") -> tuple[Readings, Floats]:
    """Return the readings and the watts generated, whichever sign the file gives them."""
    from wattsplit.formats import read_site
    from wattsplit.formats.options import UnclearError

    try:
        output = read_site(source)[0]
    except UnclearError as error:  # the options that it names are the meter's
        raise WattsplitError(
            f'{error.cause}. Give the production two columns, "time" (like 2025-06-01 12:00) and '
            '"solar (W)" or "solar (kWh)".'
        ) from None
    names = [name for name in output.appliances if name in ("solar", "pv")] or output.appliances
    watts = output.column(names[0] if len(names) == 1 else MAINS)
    watts = watts * np.sign(np.nansum(watts))
    one_way = np.nansum(watts) > 0.9 * np.nansum(np.abs(watts))
    if not one_way or np.mean(watts > 0.02 * np.nanmax(watts)) > 0.85:
        raise WattsplitError(
            f"{output.name} does not look like solar, which gives power by day and none at night. "
            "Give the panels' production alone."
        )
    return output, watts.clip(min=0)


def _in_slots(
    study: Study, output: Readings, watts: Floats, own_zone: tzinfo | None, name: str
) -> tuple[Floats, tuple[Finding, ...]]:
    """Lay some output over the site's slots, by the clock.

    A day that it lacks takes the nearest date of any year. Within a day, no reading is no output,
    since inverters log nothing at night.
    """
    slots, usage = study.slots, study.usage
    zone = slots.zone or study.pricing.tariff.tzinfo or own_zone
    if study.in_utc if getattr(output.table.index, "tz", None) is None else zone is None:
        raise WattsplitError(
            f"{study.split.readings.name} cannot be lined up with {name}, since the site's clock "
            f"is unknown. {wording.add_zone()}."
        )
    own = Slots.of(output, zone)
    kwh, known = np.zeros((2, len(own.wall)))
    for stretch in output.stretches:
        edges = stretch.grid.start + stretch.step * np.arange(stretch.grid.size + 1)
        rows = watts[stretch.rows]
        for total, values in ((kwh, np.nan_to_num(rows) / 1000), (known, ~np.isnan(rows))):
            so_far = np.append(0, np.cumsum(values, dtype=float)) * stretch.step / HOUR
            total += np.diff(np.interp(own.edges, edges, so_far))
    days = own.by_cell(kwh)
    have = np.flatnonzero(np.bincount(own.day, known) >= 4)  # hours
    needed = np.flatnonzero(np.bincount(slots.day, usage.seen * usage.timed))
    donor, borrowed = np.zeros(len(slots.dates), np.int64), 0
    ours, theirs = slots.date_of_year, own.date_of_year[have]
    for day in needed:
        apart = np.abs((own.dates[have] - slots.dates[day]).astype(float))
        in_year = np.abs((theirs - ours[day] + YEAR_DAYS // 2) % YEAR_DAYS - YEAR_DAYS // 2)
        if not len(have) or in_year.min() > _NEAREST_DAYS:
            raise WattsplitError(
                f"{name} has nothing for {slots.dates[day]}, or near that date in any year. "
                "Give production that covers the seasons of the readings."
            )
        nearest = np.argmin(in_year + apart / 1e6)
        donor[day], borrowed = have[nearest], borrowed + int(apart[nearest] > 0)
    kwh = days[donor[slots.day], slots.minute * 60 // QUARTER] * usage.seen * usage.timed / QUARTER
    message = (
        f"For {borrowed:,} of {len(needed):,} days, {name} has no sunshine of its own. "
        "They take that of the nearest date in any year."
    )
    return kwh, (Finding("other_days_sun", message, {"days": borrowed}),) * (borrowed > 1)
