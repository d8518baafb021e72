"""Asking when a result is absurd, stating it when in doubt, and showing what each answer means."""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any

import numpy as np

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.options import Options, UnclearError, ask
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings import DAY, MAINS, Finding, Readings, describe_seconds
from wattsplit.readings.checks.doubt import DOUBTFUL, Doubt
from wattsplit.readings.checks.rivals import Header, rivals
from wattsplit.readings.columns import METER
from wattsplit.readings.types import KINDS

Attempt = Callable[[dict[str, Any]], Readings]  # reads the source again, with these options too
_MOST_TRIED = 10  # choices; each costs a reading of the file


def check_result(readings: Readings, options: Options) -> Iterator[Finding]:
    """Ask if another reading is likelier than the one taken. If one is plausible, state that."""
    meter = next((origin for origin in readings.origins if origin.column in METER), None)
    if not meter or (options.plugs and meter.label.lower() != MAINS):
        return
    where = f'{readings.name}: "{meter.label}"'
    settled = {option for option, value in vars(options).items() if value} | options.used
    said = meaning_of(meter.label)
    header = Header(said.flow not in (None, "mains"), said.has("hourly"))
    for doubt, cause, option, fixes in rivals(readings, meter, header, settled):
        if doubt is Doubt.LIKELY:
            raise ask(f"{where} {cause}", option, fixes)
        if doubt:
            choice, when = next(iter(fixes.items()))
            taken = f"{where} was read as {KINDS[meter.kind]} in {meter.unit}: {_total(readings)}"
            message = f"{taken}. {wording.add(option, choice)} {when}."
            yield Finding(DOUBTFUL, message, {"option": option, "choice": choice})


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
    question.args = (f"{question}{wording.outcomes(question.option, meanings)}",)
    question.choices, question.meanings = choices, meanings
    return question


def _result(attempt: Attempt, answers: dict[str, Any]) -> tuple[Any, ...]:
    """Return an answer's import and its description. If more is asked, assume the likeliest."""
    try:
        readings = attempt(answers)
    except UnclearError as more:
        again = more.choices and more.option not in answers
        return _result(attempt, answers | {more.option: more.choices[0]}) if again else ()
    except WattsplitError:
        return ()
    assumed = " and ".join([wording.option(*answer) for answer in answers.items()][1:])
    return readings.import_kwh, _total(readings) + f" (with {assumed})" * bool(assumed)


def _total(readings: Readings) -> str:
    first, last = readings.table.index[[0, -1]]
    days, taken = readings.span_seconds / DAY, readings.import_kwh
    when = f"{describe_seconds(readings.span_seconds)} from {first.day} {first:%B}"
    when = f"{first:%B}" if 27 < days < 32 and first.month == last.month else when
    text = f"{_kwh(taken)} kWh in {when}, {_kwh(taken / days)} a day"
    return text + f", and {_kwh(readings.export_kwh)} exported" * bool(readings.export_kwh)


def _kwh(kwh: float) -> str:
    return f"{kwh:,.0f}" if kwh >= 3 else np.format_float_positional(kwh, 2, False, False, "-")
