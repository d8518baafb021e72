"""Asking when a result is absurd, and showing what each answer to a question would mean."""

import math
from collections.abc import Callable
from itertools import permutations
from typing import Any

import numpy as np

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.options import Options, UnclearError, ask
from wattsplit.readings import DAY, MAINS, Readings, describe_seconds
from wattsplit.readings.assembly.counter_evidence import is_register
from wattsplit.readings.checks import scale
from wattsplit.readings.checks.faults import has_readings, outliers
from wattsplit.readings.columns import METER
from wattsplit.readings.types import Origin

Attempt = Callable[[dict[str, Any]], Readings]  # reads the source again, with these options too
_LARGER = {"W": ["kW", "kWh"], "Wh": ["kWh"], "kW": ["MW"], "kWh": ["MWh"]}
_MOST_TRIED = 10  # choices; each costs a reading of the file


def check_result(readings: Readings, options: Options) -> None:
    """Ask if no site's main meter would show this, unless the user has said so already."""
    first = next((origin for origin in readings.origins if origin.column in METER), None)
    own_layout, watts = first and first.label.lower() == MAINS, readings.column(MAINS)
    if not first or (options.plugs and not own_layout) or not has_readings(watts):
        return
    cause, unit, free = f'{readings.name}: "{first.label}"', first.unit, not options.multiplier
    if free and not options.unit and (doubt := _other_units(readings, unit)):
        fixes = dict.fromkeys(doubt[1:], "") | {unit: "if that is right"}
        raise ask(f"{cause}, in {unit}, {doubt[0]}", "unit", fixes)
    if free and not own_layout and (doubt := _factor(readings, first, options)):
        raise ask(f"{cause} {doubt[0]}", "multiplier", {doubt[1]: doubt[2], "1": "if not"})
    if options.max_kw is None and (limits := outliers(watts, readings.step / 3600)):
        rest, peak = (str(math.ceil(limit / 1000)) for limit in limits)
        cause += f" leaps to {peak} kW in some rows, and otherwise stays under {rest} kW"
        raise ask(cause, "max_kw", {rest: "if those are faults", peak: "if they are real"})


def _other_units(readings: Readings, unit: str) -> tuple[str, ...]:
    """Return what speaks against the meter's unit, and then the likelier ones."""
    wall, watts = scale.sample_of(readings)
    if unit in ("W", "kW") and is_register(wall, watts):
        return "moves as a counter does", "kWh", "Wh"
    if unit in _LARGER and scale.looks_too_small(readings, wall, watts):
        return "looks a thousand times too small", *_LARGER[unit]
    large = unit in ("kW", "kWh") and scale.looks_too_large(readings, wall, watts)
    return ("looks a thousand times too large", unit[1:]) if large else ()


def _factor(readings: Readings, meter: Origin, options: Options) -> tuple[str, ...]:
    """Return what suggests that the meter counts wrongly, the multiplier for that, and when."""
    found = {finding.name for finding in readings.findings}
    if meter.kind == "energy" and scale.repeats_each_day(readings):
        return "has one large value all day", f"{readings.step / DAY:.6g}", "if it is a day's total"
    if "only_export" in found and (meter.kind, meter.column) == ("counter", MAINS):
        return "only counts down", "-1", "if it is a prepaid balance"
    if "import_by_day" in found:
        return "follows the sun, and its export does not", "-1", "if the two are swapped"
    by_day = meter.kind == "counter" and readings.coverage(readings.column(MAINS)) <= 0.5
    sunny = "solar_register" in found and readings.import_kwh > readings.export_kwh
    if sunny and not (by_day or options.column):
        return "follows the sun, as an inverter's yield does", "-1", "if it is generation"
    return ()


def explained(question: UnclearError, attempt: Attempt) -> UnclearError:
    """Return a question with what each choice would mean, less those that cannot be right."""
    tried = {c: _result(attempt, {question.option: c}) for c in question.choices[:_MOST_TRIED]}
    totals = {choice: found[0] for choice, found in tried.items() if found}
    for one, other in permutations(totals, 2):
        if np.isclose(totals[one], totals[other], 0.005):  # their sum would count twice
            tried[f"{one}+{other}"] = ()
    choices = [choice for choice in question.choices if tried.get(choice, True)]
    if not (meanings := {choice: found[1] for choice, found in tried.items() if found}):
        return question
    told = wording.outcomes(question.option, meanings)
    error = UnclearError(f"{question}{told}", question.option, choices)
    error.meanings, error.names = meanings, question.names
    return error


def _result(attempt: Attempt, answers: dict[str, Any]) -> tuple[Any, ...]:
    """Return an answer's import and its description. If more is asked, assume the likeliest."""
    try:
        readings = attempt(answers)
    except UnclearError as more:
        again = more.choices and more.option not in answers
        return _result(attempt, answers | {more.option: more.choices[0]}) if again else ()
    except WattsplitError:
        return ()
    first, last = readings.table.index[[0, -1]]
    days, taken = readings.span_seconds / DAY, readings.import_kwh
    when = f"{describe_seconds(readings.span_seconds)} from {first.day} {first:%B}"
    when = f"{first:%B}" if 27 < days < 32 and first.month == last.month else when
    text = f"{_kwh(taken)} kWh in {when}, {_kwh(taken / days)} a day"
    text += f", and {_kwh(readings.export_kwh)} exported" * bool(readings.export_kwh)
    assumed = [wording.option(option, value) for option, value in answers.items()][1:]
    return taken, text + f" (with {' and '.join(assumed)})" * bool(assumed)


def _kwh(kwh: float) -> str:
    return f"{kwh:,.0f}" if kwh >= 3 else np.format_float_positional(kwh, 2, False, False, "-")
