"""Which of a table's fields are readings of electricity at all."""

import re

import numpy as np

from wattsplit import wording
from wattsplit.formats.fields import Field, Fields
from wattsplit.formats.meaning.weighing import rows_apart
from wattsplit.formats.options import NoReadingsError, Options, listed
from wattsplit.formats.vocabulary import meaning_of


def candidates(name: str, fields: Fields, options: Options) -> Fields:
    """Return the fields that could be active power or energy; those with a unit, if any has."""
    active = [field for field in fields if field.meaning.quantity == "active"]
    active = [field for field in active if not _repeats_the_day(field)]
    if not fields:
        raise NoReadingsError(f"{name} has times but no readings. Export a period that has some.")
    if not active and any(field.meaning.has("fuel") for field in fields):
        raise NoReadingsError(f"{name} is of gas, heat or water. Download the electricity.")
    if not active:
        raise NoReadingsError(
            f"{name} has no electric power or energy among {listed(f.label for f in fields)}. "
            f"If one of them is, set {wording.option('column')} and {wording.option('unit')}."
        )
    united = {field.meaning.flow for field in active if field.meaning.unit}
    if united & {None, "import", "mains", "consumption"}:
        wanted = {"import", "export"} - united
        active = [field for field in active if field.meaning.unit or field.meaning.flow in wanted]
    if len(active) > 1 and options.unit and not options.unit.is_energy:
        active = [f for f in active if f.meaning.unit or not f.is_counter] or active
    active = [field for field in active if not is_bookkeeping(field)] or active
    return [field for field in active if len(active) > 30 or not _is_spare_dial(field, active)]


def _is_spare_dial(dial: Field, fields: Fields) -> bool:
    """Return whether a counter's rises have a column of their own, which says as much."""
    alike = [f for f in fields if f is not dial and dial.meaning.flow in (None, f.meaning.flow)]
    alike = [f for f in alike if f.meaning.part or not dial.meaning.part]  # not the parts' sum
    alike = [f for f in alike if f.count >= 0.9 * dial.count - 1]
    return any(dial.is_counter and rows_apart(dial, use) is not None for use in alike)


def _repeats_the_day(field: Field) -> bool:
    """Return whether a column gives a whole day's figure again in each of the day's rows."""
    if not field.meaning.has("daily") or field.rows.held:
        return False
    values, days = field.in_order(field.values), field.rows.time.normalize().nunique()
    changes = np.count_nonzero(np.diff(values[~np.isnan(values)]))
    return bool(changes <= days <= len(values) / 4 and np.mean(values > 0) > 0.5)


def is_bookkeeping(field: Field) -> bool:
    """Return whether a field only numbers the rows or the hours, or is a code or a setting."""
    meaning, header = field.meaning, field.names[0] if field.names else ""
    plain = re.fullmatch(r"(?i)column \d+|register", header) or meaning_of(header).has("step")
    if plain and not meaning_of(header).unit and field.count > 2 and not np.ptp(field.values):
        return True
    if meaning.flow in ("import", "export", "mains") and (meaning.unknown or not meaning.unit):
        some = field.values[:: 1 + field.count // 500]  # such as an agreed capacity, or a price
        return len(some) > 20 and some.min() > 0 and len(set(some)) <= 3 and not field.is_counter
    if meaning.unit or meaning.flow or meaning.has("value", "energy", "power", "tariff"):
        return False
    days = meaning.has("day") and bool(np.isin(field.values, range(367)).all())
    counts = len(field.values) > 2 and bool((np.abs(np.diff(field.values)) == 1).all())
    return counts or days or meaning.has("time", "hour", "minute")
