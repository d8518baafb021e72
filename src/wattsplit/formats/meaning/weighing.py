"""Weighing the ways to read a column: counter or interval, and start or end stamps."""

from dataclasses import replace

import numpy as np

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.fields import Field, Fields
from wattsplit.formats.options import Options, ask
from wattsplit.formats.tables.timing import Timing
from wattsplit.formats.vocabulary import Unit
from wattsplit.readings.assembly.counter_evidence import changes_kind, could_be_steady, turn_rate

_MOST_COMPARED = 12  # columns


def with_evidence(fields: Fields, options: Options) -> Fields:
    """Let a table's columns speak for each other, and the options for all."""
    active = [field for field in fields if field.meaning.quantity == "active"]
    dials = [field for field in active if field.is_counter] if active[1:] else []
    rows = {field.rows: field.rows for field in fields}
    for own in rows:
        ends = options.stamps == "end" if options.stamps else _dial_shows_ends(own, dials, active)
        rows[own] = own if ends is None else replace(own, ends=ends)
    still = [field for field in active if dials and field.counter is None and _is_still(field)]
    still += [f for f in active if options.kind == "counter" and abs(f.evidence_of_counter) < 1]
    fields = [replace(field, counter=True) if field in still else field for field in fields]
    return [f if rows[f.rows] is f.rows else replace(f, rows=rows[f.rows]) for f in fields]


def _is_still(field: Field) -> bool:
    """Return whether a column could be a counter that hardly ever moves."""
    if field.meaning.unit and not field.meaning.unit.is_energy:
        return False
    values = field.values[:: 1 + len(field.values) // 5000]
    if len(read := values[np.abs(values) > 0]) <= 0.6 * np.count_nonzero(~np.isnan(values)):
        return False  # a few zeros may be failed reads
    flickers = len(read) > 20 and len(np.unique(read)) <= 3 and np.ptp(read) < 0.01 * read.min()
    return bool(flickers or np.count_nonzero(np.diff(read)) <= min(0.02 * len(read), 10))


def rows_apart(dial: Field, use: Field) -> int | None:
    """Return 0 if a column is a dial's rise up to each stamp, and 1 if it is the rise after it."""
    if dial.rows is use.rows and not use.is_counter:
        rises, amounts = np.abs(dial.amounts[1:2001]), np.abs(use.amounts[:2001])
        errors = [np.nansum(np.abs(rises - own)) for own in (amounts[1:], amounts[:-1])]
        if min(errors) < 0.03 * np.nansum(np.minimum(rises, amounts[1:] + amounts[:-1])):
            return int(errors[1] < errors[0])
    return None


def _dial_shows_ends(rows: Timing, dials: Fields, fields: Fields) -> bool | None:
    """Some loggers read the dial at a row's end and stamp its start, so the clock counts too."""
    for dial in dials[:_MOST_COMPARED] if rows.ends is None else []:
        for use in fields[:_MOST_COMPARED] if dial.rows is rows else []:
            if (apart := rows_apart(dial, use)) is not None:
                blank_start = np.isnan(use.amounts[0])  # nothing came before the first reading
                return not apart and bool(blank_start or rows.evidence_of_ends() > -2)
    return None


def as_counted(name: str, field: Field, unit: Unit, meter: Fields, options: Options) -> Field:
    """Return a field of the meter as a counter or as intervals; ask if neither clearly wins."""
    if options.kind == "counter" and (not unit.is_energy or all(map(_is_no_counter, meter))):
        cause = "rises and falls as a load does" if unit.is_energy else f"is power in {unit.name}"
        fix = wording.leave_out("cumulative")
        raise WattsplitError(f'{name}: "{field.label}" {cause}, so it is no counter. {fix}.')
    if options.kind:
        return replace(field, counter=options.kind == "counter" and not _is_no_counter(field))
    if not unit.is_energy or field.counter is not None:
        options.used.add("kind")
        return field
    if changes_kind(field.in_order(field.values)):
        cause = f'{name}: "{field.label}" is a running total for only a part of the time'
        raise WattsplitError(f"{cause}. Put that part in a file of its own, and give both files.")
    evidence = field.evidence_of_counter
    if evidence < 1 and field.count > 1 and _is_still(field):
        wh = float(np.nanmedian(field.values)) * unit.scale
        steady = could_be_steady(wh, field.rows.step / 3600 or np.nan, field.count)
        steady &= field.meaning.flow != "export" or not meter[1:]
        evidence = np.inf if field.meaning.has("dial") else evidence if steady else 0
    if abs(evidence) < 1:
        cause = f'{name} does not say if "{field.label}" is a running total or energy per interval'
        raise ask(cause, "kind", {"counter": "", "interval": ""})
    # A few rows that rise are left until the files are joined.
    return replace(field, counter=True) if evidence > 0 and len(field.values) > 8 else field


def _is_no_counter(field: Field) -> bool:
    moves = np.diff(field.in_order(field.values))
    moves = moves[np.nan_to_num(moves) != 0]
    restless = np.sum(moves < 0) > 5 and turn_rate(moves) > 0.3
    return bool(restless and field.evidence_of_counter < -5 and not _is_still(field))
