"""The other ways to read a meter's column, each weighed against the one that was taken."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from wattsplit.readings.assembly.counter_evidence import could_be_register, is_register
from wattsplit.readings.checks import scale
from wattsplit.readings.checks.doubt import Doubt
from wattsplit.readings.checks.faults import has_readings, outliers
from wattsplit.readings.checks.plausibility import runs_all_day, runs_only_by_day
from wattsplit.readings.columns import MAINS
from wattsplit.readings.resample import DAY, HOUR, Floats
from wattsplit.readings.steps import Ticks
from wattsplit.readings.types import Origin, Readings, describe_seconds

_LARGER = {"W": ["kW", "kWh"], "Wh": ["kWh"], "kW": ["MW"], "kWh": ["MWh"]}


class Rival(NamedTuple):
    """Another reading, and the option of `read` that chooses it."""

    doubt: Doubt
    cause: str
    option: str
    fixes: dict[str, str]  # when each choice is right; the rival's comes first


class Header(NamedTuple):
    """What the name of the meter's column says."""

    one_way: bool  # import, export or use, and so it is no net register
    hourly: bool


def rivals(
    readings: Readings, meter: Origin, header: Header, settled: Collection[str]
) -> Iterator[Rival]:
    """Weigh the other readings, but for those of the options that are `settled`."""
    if not has_readings(readings.column(MAINS)):
        return
    wall, watts = scale.sample_of(readings)
    own_layout = meter.label.lower() == MAINS
    if "multiplier" not in settled and "unit" not in settled:
        yield from _units(readings, meter.unit, not own_layout, wall, watts)
    if "multiplier" not in settled and meter.kind == "energy" and readings.step < HOUR:
        doubt = max(scale.spans_an_hour(readings), Doubt.of(False, header.hourly))
        cause = f"may hold a whole hour's energy in each row of {describe_seconds(readings.step)}"
        fixes = {f"{readings.step / HOUR:.6g}": "if it does", "1": "if each row has its own"}
        yield Rival(doubt, cause, "multiplier", fixes)
    if "multiplier" not in settled and not own_layout:
        for doubt, cause, factor, when in _factors(readings, meter, header, settled, wall, watts):
            yield Rival(doubt, cause, "multiplier", {factor: when, "1": "if not"})
    if "kind" not in settled and meter.kind == "energy":
        still = len(watts) > 3 and watts[0] > 0 and not np.ptp(watts)
        wanders = not header.one_way and could_be_register(wall, watts * (readings.step / HOUR))
        fixes = {"counter": "if it is a running total"}
        yield Rival(Doubt.of(still or wanders), "may be a register", "kind", fixes)
    if "max_kw" not in settled:
        doubt, *limits = outliers(readings.column(MAINS), readings.step / HOUR)
        rest, peak = (str(math.ceil(limit / 1000)) for limit in limits)
        cause = f"leaps to {peak} kW in some rows, and otherwise stays under {rest} kW"
        fixes = {rest: f"if the rows above {rest} kW are faults"}
        yield Rival(doubt, cause, "max_kw", fixes | {peak: "if they are real"})


def _units(
    readings: Readings, unit: str, stated: bool, wall: Ticks, watts: Floats
) -> Iterator[Rival]:
    own, looks = {unit: "if that is right"}, f"looks a thousand times too {{}} for {unit}"
    if unit in ("W", "kW") and is_register(wall, watts):
        cause = f"is in {unit}, but moves as a counter does"
        yield Rival(Doubt.LIKELY, cause, "unit", {"kWh": "", "Wh": ""} | own)
    if larger := dict.fromkeys(_LARGER.get(unit, []), ""):
        larger[_LARGER[unit][0]] = "if the site uses a thousand times more"
        doubt = scale.too_small(readings, wall, watts, stated)
        yield Rival(doubt, looks.format("small"), "unit", larger | own)
    if unit in ("kW", "kWh"):
        smaller = {unit[1:]: "if the site uses a thousand times less"}
        doubt = scale.too_large(readings, wall, watts)
        yield Rival(doubt, looks.format("large"), "unit", smaller | own)


def _factors(
    readings: Readings,
    meter: Origin,
    header: Header,
    settled: Collection[str],
    wall: Ticks,
    watts: Floats,
) -> Iterator[tuple[Doubt, str, str, str]]:
    """Yield what suggests that the meter counts wrongly, the multiplier for that, and when."""
    found, likely = {finding.name for finding in readings.findings}, Doubt.LIKELY
    if meter.kind == "energy" and scale.repeats_each_day(readings, wall, watts):
        share = f"{readings.step / DAY:.6g}"
        yield likely, "has one large value all day", share, "if it is a day's total"
    if "only_export" in found and (meter.kind, meter.column) == ("counter", MAINS):
        yield likely, "only counts down", "-1", "if it is a prepaid balance"
    if "import_by_day" in found:
        yield likely, "follows the sun, and its export does not", "-1", "if the two are swapped"
    if "column" in settled:
        return
    if "only_export" in found and meter.column != MAINS and runs_all_day(readings, wall, watts):
        doubt = Doubt.of(True, "solar_register" not in found)  # of which there is a note already
        yield doubt, "is named as export, but goes on all night", "-1", "if it is the site's use"
    sunny = "solar_register" in found and readings.import_kwh > readings.export_kwh
    shape = runs_only_by_day(readings, wall, watts) if meter.column == MAINS else Doubt.NONE
    if doubt := Doubt.of(shape, sunny or (shape is likely and not header.one_way)):
        by_day = meter.kind == "counter" and readings.coverage(readings.column(MAINS)) <= 0.5
        cause = "follows the sun, as an inverter's yield does"
        yield Doubt.NONE if by_day else doubt, cause, "-1", "if it is generation"
