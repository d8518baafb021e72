"""A meter's multiplier, which a table may give without saying if it is in the readings."""

import re
from dataclasses import replace

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.formats.fields import Fields
from wattsplit.formats.options import Options, ask
from wattsplit.formats.tables.sheet import Sheet
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings.channel import Channel
from wattsplit.readings.columns import MAINS, METER

_FACTOR = r"(?i)x? ?(-?\d+(?:[.,]\d+)?) ?a?(?: ?[/:] ?([1-9]\d*) ?a?)?"  # 40, x40 or 200/5


def check_multiplier(
    channels: list[Channel], sheet: Sheet, fields: Fields, options: Options
) -> None:
    """Ask about a multiplier, unless the table shows that it is in the meter's channels."""
    if options.multiplier is not None or [field.label for field in fields] == [MAINS]:
        return
    label, factors = _stated(sheet, fields)
    labels = {channel.label for channel in channels if channel.column in METER}
    meter = [field for field in fields if field.label in labels]
    if meaning_of(label).has("scale"):
        factors = {10.0**power for power in factors if abs(power) < 10}
    factors -= {0.001, -0.001, 1000} if options.unit else set()  # which only gives the unit
    if not meter or factors <= {0, 1} or len(factors) > 5 or _is_applied(meter, fields, factors):
        return
    factor = f"{max(factors - {0, 1}):g}"
    cause = f'{sheet.name} gives "{label}" as {factor}, and does not say if that is in its readings'
    if options.is_load:
        raise WattsplitError(f"{cause}. Multiply them if it is not, and delete the multiplier.")
    if len(factors - {0}) > 1:
        raise ask(cause, "multiplier", {"1": "if it is. If not, export each one's period apart"})
    raise ask(cause, "multiplier", {"1": "if it is", factor: "if not. A bill will show which"})


def multiplied(channels: list[Channel], factor: float | None) -> list[Channel]:
    """Apply --multiplier to what the main meter measured, and not to the sub-meters."""
    if factor is None or factor == 1:
        return channels
    signs = dict.fromkeys((*METER, "mains_reactive"), int(np.sign(factor))) | {"current": 1}
    return [  # a counter must still rise
        replace(c, values=c.values * abs(factor), sign=c.sign * signs[c.column])
        if c.column in signs
        else c
        for c in channels
    ]


def _stated(sheet: Sheet, fields: Fields) -> tuple[str, set[float]]:
    """Return the multiplier's name and values, from a column or from above the header."""
    for field in fields:  # which are of the chosen meter alone
        if _names_one(field.label) and not field.spoilt:
            return field.label, set(np.unique(field.values[~np.isnan(field.values)]).tolist())
    for label, texts in sheet.stated(_names_one):
        if ratios := [ratio for text in set(texts) if (ratio := re.fullmatch(_FACTOR, text))]:
            return label, {float(r[1].replace(",", ".")) / int(r[2] or 1) for r in ratios}
    return "", set()


def _names_one(label: str) -> bool:
    meaning = meaning_of(label)
    return meaning.has("multiplier") and not meaning.has("money", "fuel")


def _is_applied(meter: Fields, fields: Fields, factors: set[float]) -> bool:
    """Return whether the table has the dial too, and the meter is its rise times the multiplier."""
    totals = [float(np.nansum(field.amounts)) for field in meter]
    scales = [field.meaning.unit.scale if field.meaning.unit else 1 for field in meter]
    return any(
        abs(np.nansum(dial.amounts) * (1 if dial.meaning.unit else scale) * factor - total)
        <= 0.1 * total
        for dial in fields
        if dial not in meter and dial.is_counter
        for total, scale in zip(totals, scales, strict=True)
        for factor in factors - {0, 1}
        if abs(factor - 1) > 0.25
    )
