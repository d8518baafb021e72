"""Whether readings look like those of a site's main meter."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

import numpy as np

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.readings.checks.doubt import Doubt
from wattsplit.readings.checks.faults import LEAST_PEAK_W, has_readings, spikes
from wattsplit.readings.checks.scale import check_one_unit, check_registers, sample_of
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS, METER
from wattsplit.readings.resample import DAY, Floats
from wattsplit.readings.runs import runs
from wattsplit.readings.steps import DAY_US, HOUR_US, Flags, Ticks
from wattsplit.readings.types import Finding, Readings
from wattsplit.readings.wallclock import is_weekend

ONE_REGISTER = "one_register"
_MOST_WATTS = 2e11  # more than most countries draw
_LEAST_CHARGING_W = 800
_HOLIDAYS = 0.05  # of the working days


def check_meter(readings: Readings, max_kw: float | None = None) -> Readings:
    """Refuse readings that no meter could give, drop spikes, and point out what looks odd.

    `max_kw`, where the user gives it, says which readings are faults.
    """
    given, (wall, mains) = readings, sample_of(readings)
    changes = []
    if max_kw is None:
        changes = check_one_unit(readings, wall, mains)
        check_registers(readings)
        readings = _drop_frozen(readings)
    readings = _drop_spikes(readings, max_kw)
    name = readings.name
    if not any(has_readings(values.to_numpy()) for _, values in readings.table.items()):
        raise WattsplitError(f"{name} has times but no readings. Export a period that has some.")
    if readings is not given:
        wall, mains = sample_of(readings)
    found: dict[str, Finding] = {}
    if len(mains):
        if np.median(np.abs(mains)) > _MOST_WATTS:
            raise WattsplitError(
                f"{name} would mean {np.median(mains):.2g} W, which no site draws. "
                f"Check its unit ({wording.option('unit')}), "
                f"and which column is the meter ({wording.option('column')})."
            )
        found = {finding.name: finding for finding in _oddities(readings, wall, mains)}
    known = {finding.name for finding in readings.findings}
    if known & {"solar_register", "one_appliance"}:
        known |= {"solar_register", "one_appliance"}
    new = [finding for finding in (*changes, *found.values()) if finding.name not in known]
    return replace(readings, findings=(*readings.findings, *new))


def _oddities(readings: Readings, wall: Ticks, watts: Floats) -> Iterator[Finding]:
    name, size, hours = readings.name, np.abs(watts), wall // HOUR_US % 24
    one_way = watts.min() >= -20 or watts.max() <= 20
    two_registers = EXPORT in readings.table and readings.export_kwh > 0
    # An import by day alone may be a day tariff's register, which only the local noon tells apart.
    named = any(origin.column == IMPORT for origin in readings.origins)
    could_be_yield = one_way and not two_registers and (_is_local(readings) or not named)
    if not size.any():
        yield Finding("all_zero", f"{name} reads zero throughout.")
    elif size.max() < LEAST_PEAK_W and readings.span_seconds >= 6 * 3600:
        message = f"{name} never passes {size.max():.2g} W. {wording.add('unit')} if it is misread."
        yield Finding("very_low", message, {"most_watts": float(size.max())})
    elif could_be_yield and _follows_the_sun(readings, size, hours):
        message = f"{name} runs only by day, so it looks like a solar register, not the main meter."
        yield Finding("solar_register", message)
    elif two_registers and watts.max() > 0 and _follows_the_sun(readings, watts.clip(min=0), hours):
        message = f"{name} imports only by day, as if its import and export were swapped."
        yield Finding("import_by_day", message)
    elif watts.max() <= 0 and not readings.import_kwh:
        message = f"{name} has only export. Give the import's file or column too."
        yield Finding("only_export", message)
    elif (
        one_way and EXPORT not in readings.table and (still := _still_hours(readings, wall, watts))
    ):
        message = (
            f"{name} counts nothing in the same {still} hours of each working day, so it looks "
            "like one tariff's register. Give the other tariff's file or column too."
        )
        yield Finding(ONE_REGISTER, message, {"hours": still})
    elif EXPORT not in readings.table and _idles_in_the_sun(readings, watts, hours):
        message = (
            f"{name} falls to zero around midday, as the import of a site with solar does. Without "
            "the export, the solar and what it powers cannot be seen. Give the export too."
        )
        yield Finding("only_import", message)
    elif (
        watts.min() >= 0 and (idle := float(np.mean(watts < 10))) > 0.5 and not readings.appliances
    ):
        message = (
            f"{name} is under 10 W for {idle:.0%} of the time, so it looks like one appliance "
            "or circuit, not the main meter."
        )
        yield Finding("one_appliance", message, {"idle_share": idle})


def _is_local(readings: Readings) -> bool:
    """Return whether the hours are the site's own, as those of stamps in UTC are not."""
    return readings.zone is not None or getattr(readings.table.index, "tz", None) is None


def _follows_the_sun(readings: Readings, watts: Floats, hours: Ticks) -> bool:
    """Return whether the mean day is one hump about noon, with the same hours always dark."""
    if (spanned := -(-readings.step // 3600)) > 3:
        return False
    watts, hours = watts.repeat(spanned), np.add.outer(hours, range(spanned)).ravel() % 24
    rows = np.bincount(hours, minlength=24)
    by_hour = np.bincount(hours, watts, 24) / rows.clip(min=1)
    if not rows.all():  # an inverter that sleeps at night also misses the dawns of dull days
        by_hour *= rows / rows.max()
    noon = round(np.angle(by_hour @ np.exp(np.arange(24) * np.pi / 12 * 1j)) * 12 / np.pi) % 24
    if _is_local(readings) and not 9 <= noon <= 15:
        return False
    day, rows = (np.roll(values, 12 - noon) for values in (by_hour / by_hour.max(), rows))
    blips = (day < 0.03) & (np.roll(day, 1) + np.roll(day, -1) < 0.01)  # a meter's last digit
    lit = np.flatnonzero((day >= 0.01) & ~blips)
    if not 4 <= len(lit) <= 19 or len(lit) < np.ptp(lit) or max(day[lit[[0, -1]]]) > 0.6:
        return False
    # Clouds may dent it, the more so on one day. A file that leaves out the night shows less.
    dents = np.abs(np.diff(day)).sum() / 2 - 1
    if np.count_nonzero(rows) > len(lit) + 1:
        return bool(dents < (0.8 if readings.span_seconds < 3 * 86400 else 0.3))
    edges = max(watts[0], watts[-1]) / watts.max() if rows.sum() < 24 else max(day[lit[[0, -1]]])
    return bool(edges + dents / 3 < 0.35 and day[lit].mean() > 0.25 + 0.8 * edges + dents / 10)


def runs_only_by_day(readings: Readings, wall: Ticks, watts: Floats) -> Doubt:
    """Weigh whether a meter is an inverter's under clouds, whatever the shape of its day.

    A home's log may also run from morning to evening, but seldom day after day.
    """
    if readings.step > 8 * 3600 or watts.min() < 0 or not _is_local(readings):
        return Doubt.NONE
    if readings.step > 3 * 3600:  # such rows show only that the small hours are dark
        dark = watts[wall // HOUR_US % 24 < 2]
        return Doubt.of(len(dark) > 1 and dark.mean() < 0.02 * readings.step / 3600 * watts.mean())
    fresh = np.abs(np.diff(watts, prepend=np.inf)) > 1e-6  # its last value may be held all night
    hours = wall[fresh] // HOUR_US % 24
    rows = np.bincount(hours, minlength=24)
    day = np.bincount(hours, watts[fresh], 24) / rows.clip(min=1)
    lit, seen = np.flatnonzero(day > 0.02 * day.max()), np.flatnonzero(rows)
    if len(lit) < 5 or not (5 <= lit[0] <= 10 and 13 <= lit[-1] <= 20):
        return Doubt.NONE
    ends = day[seen[[0, -1]]] / day.max()
    arches = len(lit) > 7 and ends.max() < 0.6 and day[10:14].min() > 0.3 * day.max()
    dies_away = ends.min() < 0.2 or np.ptp(wall) > 2 * DAY_US
    return Doubt.of(ends.min() < 0.15 or ends.max() < 0.6, arches and dies_away)


def runs_all_day(readings: Readings, wall: Ticks, watts: Floats) -> bool:
    """Return whether a flow goes on in every hour, as no solar site's export does."""
    day = np.bincount(wall // HOUR_US % 24, np.abs(watts), 24)
    return bool(readings.step <= 3600 and day.min() > 0.1 * day.mean())


def _still_hours(readings: Readings, wall: Ticks, watts: Floats) -> int:
    """Return for how many hours a meter stops by the clock, on all working days but holidays.

    Solar stops it too, but not at night nor for as long. A battery may, but it charges hard.
    """
    days, hours = np.divmod(wall // HOUR_US, 24)
    if np.ptp(days) < 13 or np.median(np.diff(wall)) > HOUR_US:
        return 0
    read, moved = np.zeros((2, np.ptp(days) + 1, 24), bool)
    for flags, rows in ((read, slice(None)), (moved, (watts > 0) & ~is_weekend(days))):
        flags[days[rows] - days.min(), hours[rows]] = True
    if len(moved := moved[moved.any(axis=1)]) < 9:
        return 0
    still = (share := moved.mean(axis=0)) < _HOLIDAYS
    if not 5 <= still.sum() < 24 or moved[:, still].any(axis=1).mean() > _HOLIDAYS:
        return 0
    unread = read[:, still].mean() < read.mean() / 4
    for_days = _is_local(readings) and still[1:4].all()
    for_nights = 13 <= still.sum() <= 17 and np.quantile(watts[watts > 0], 0.1) < _LEAST_CHARGING_W
    regular = np.median(share[~still]) > 0.4
    return int(still.sum()) * bool(regular and (unread or for_days or for_nights))


def _idles_in_the_sun(readings: Readings, watts: Floats, hours: Ticks) -> bool:
    """Return whether a meter that never exports often stops by day, and seldom at night."""
    if readings.step > 3600 or readings.span_seconds < 2 * 86400 or watts.min() < 0:
        return False
    if np.mean(idle := watts <= 0.02 * watts.mean()) < 0.04:
        return False
    share = np.bincount(hours, idle, 24) / np.bincount(hours, minlength=24).clip(min=1)
    noon = 12 if _is_local(readings) else int(share.argmax())
    share = np.roll(share, -noon)
    return bool(np.roll(share, 2)[:5].mean() > max(0.2, 5 * share[9:16].mean()))


def _drop_spikes(readings: Readings, max_kw: float | None) -> Readings:
    meter = {column: readings.column(column) for column in METER if column in readings.table}
    size = reduce(np.fmax, map(np.abs, meter.values())) if len(meter) > 1 else meter.get(MAINS)
    if size is None:
        return readings
    high = spikes(size) if max_kw is None else np.abs(size) > 1000 * max_kw
    if not high.any():
        return readings
    caught_up = _caught_up(readings, high)
    kwh, kept = (readings.kwh(np.where(rows, meter[MAINS], 0)) for rows in (high, caught_up))
    message = (
        f"{readings.name} spikes to {np.abs(size[high]).max() / 1000:,.0f} kW in {high.sum()} "
        f"row(s), which is taken for a fault. They are now gaps, and {kwh - kept:,.1f} kWh are "
        "left out." + f" {kept:,.1f} kWh were used in a gap before, and still count." * bool(kept)
    )
    readings = replace(readings, gap_import_kwh=readings.gap_import_kwh + kept)
    return _as_gaps(readings, high, Finding("mains_spikes", message, {"kwh": kwh - kept}))


def _caught_up(readings: Readings, high: Flags) -> Flags:
    """Return the spikes that hold the energy of the zeros or the gap just before them."""
    watts, caught_up = readings.column(MAINS), np.zeros(len(high), bool)
    if any(origin.kind == "energy" and origin.column in METER for origin in readings.origins):
        idle = np.nan_to_num(watts) == 0
        first, after = runs(idle[:-1], 3).T
        usual = (watts[~idle & ~high].sum() / (np.sum(~idle & ~high) or 1)) * (after - first + 1)
        caught_up[after] = (usual / 2 < watts[after]) & (watts[after] < 2 * usual)
    return caught_up & high


def _drop_frozen(readings: Readings) -> Readings:
    """Make a gap of a high power that a lively meter repeats exactly for over a day."""
    if {origin.kind for origin in readings.origins if origin.column in METER} != {"power"}:
        return readings
    watts = readings.column(MAINS)
    frozen = np.concatenate([_frozen(watts[own.rows], own.step) for own in readings.stretches])
    if not frozen.any():
        return readings
    kwh = readings.kwh(np.where(frozen, watts, 0))
    message = (
        f"{readings.name} repeats {watts[frozen][0]:,.0f} W for over a day, as a logger does that "
        f"has lost its meter. That is a gap, and its {kwh:,.1f} kWh are left out."
    )
    return _as_gaps(readings, frozen, Finding("frozen", message, {"kwh": kwh}))


def _frozen(watts: Floats, step: int) -> Flags:
    rows, frozen = max(DAY // step, 12), np.zeros(len(watts), bool)
    some = watts[:: rows // 2]  # of which two running are alike, if it ever froze
    if not ((some[1:] == some[:-1]) & (some[1:] != 0)).any():
        return frozen
    for first, last in runs(watts[1:] == watts[:-1], rows):
        frozen[first + 1 : last + 1] = True
    if not frozen.any():
        return frozen
    rest = watts[~frozen & ~np.isnan(watts)]
    if len(rest) < rows or np.mean(np.diff(rest) == 0) > 0.2:
        return np.zeros_like(frozen)
    return frozen & (np.abs(watts) > 1.5 * np.abs(rest).mean())  # a lower one may be an estimate


def _as_gaps(readings: Readings, rows: Flags, finding: Finding) -> Readings:
    gaps = {c: np.where(rows, np.nan, readings.column(c)) for c in METER if c in readings.table}
    table = readings.table.assign(**gaps)
    return replace(readings, table=table, findings=(*readings.findings, finding))
