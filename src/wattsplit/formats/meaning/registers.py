"""Whether fields of one flow are the same thing twice, or parts that add up."""

from collections import Counter
from contextlib import suppress
from functools import reduce
from itertools import pairwise, product
from operator import and_

import numpy as np

from wattsplit import wording
from wattsplit.formats.fields import Field, Fields, added
from wattsplit.formats.options import Options, UnclearError, listed
from wattsplit.readings.resample import Floats


def add_up(
    name: str, fields: Fields, options: Options, sure: bool = False, **beside: Fields
) -> Fields:
    """Return the fields that add up to one flow, each once; ask if that is unclear.

    `sure` says that they are named as the meter's own, so that numbers tell its parts apart.
    What flows the other way, `taken` or `given`, is in every answer that is offered.
    """
    if fields[1:] and _follow_on(fields):
        return fields
    fields = _finest(_one_kind(fields, options))
    if len(fields) < 2:
        return fields
    by_part: dict[str, Fields] = {}
    marks = [Counter(field.meaning.part.split()) for field in fields]
    shared = reduce(and_, marks)  # such as the 1 of a "P1 meter"
    for field, own in zip(fields, marks, strict=True):
        by_part.setdefault(" ".join((own - shared).elements()), []).append(field)
    wholes = _one_of(by_part.pop("", []))
    parts = [field for twins in by_part.values() for field in _one_of(twins)]
    if not parts and fill_each_other(wholes):
        return wholes
    no_first = {f.meaning.part[-2:] for f in parts} in ({" 2"}, {" 2", " 3"}, {" b", " c"})
    if len(wholes) == 1:
        phases = all(f.meaning.has("phase") for f in parts) and not wholes[0].meaning.has("phase")
        phases = (phases and not no_first) or all(field.meaning.has("route") for field in parts)
        if phases or wholes[0].meaning.has("total") or agree(wholes, parts):
            return wholes
        if all(field.meaning.has("controlled") for field in parts):
            return wholes + parts
        if all(field.meaning.has("tariff") for field in parts) and take_turns(wholes + parts):
            return wholes + parts
        if [field.meaning.part for field in parts] == ["peak"] and _is_energy(parts[0]) is False:
            return wholes  # the highest power in each row, and no tariff
    # Many meters number two tariffs' import 1 and 2, and their export 3 and 4.
    four = sorted(f.meaning.part[-1:] * bool(np.nansum(f.amounts)) for f in fields) == [*"1234"]
    if not wholes and len(parts) == len(by_part) and _are_parts(parts, sure) and (sure or not four):
        return parts
    labels = [field.label for field in fields]
    if len(set(labels)) < len(labels) and all(field.names for field in fields):
        labels = [field.names[1] for field in fields]  # their numbers
    option = "meter" if all(field.in_rows for field in fields) else "column"
    taken, given = (_ways(name, beside.get(way, []), options) for way in ("taken", "given"))
    signs = "+" if no_first or any(taken + given) else "+-" * (len(labels) == 2)
    unlike = len({(f.is_counter, f.in_rows or len(f.values)) for f in fields}) > 1  # so no parts
    if pair := sums(fields[:1], fields[1:2]):  # nor is one a multiple of the other
        unlike |= in_proportion(*pair)
    ways = labels + [sign.join(labels) for sign in signs[unlike:]]
    ways = ["+".join(labels), *labels] if fields[0].meaning.flow == "production" else ways
    if four:
        numbered = [f.label for f in sorted(fields, key=lambda field: field.meaning.part[-1:])]
        ways = ["{}+{}-{}-{}".format(*numbered), added(fields), *labels]
    choices = ["-".join(filter(None, way)) for way in product(taken, ways, given)]
    what = "its export or generation" if any(taken) else "the main meter"
    cause = f"{name} does not say which is {what}: {listed(f.label for f in fields)}"
    fix = f"{wording.choose(option, {choices[0]: ''}, 'another')}; A+B adds parts, and A-B takes B"
    raise UnclearError(f"{cause}. {fix} as export.", option, choices)


def _ways(name: str, fields: Fields, options: Options) -> list[str]:
    """Return how an answer may name one flow: as its parts' sum, or else as any one field."""
    with suppress(UnclearError):
        return [added(add_up(name, fields, options, sure=True))]
    return [field.label for field in fields]


def _follow_on(fields: Fields) -> bool:
    """Return whether fields are periods of one series, as when its unit changes midway."""
    if len({(f.meaning.unknown, f.meaning.part, f.count > 2) for f in fields}) > 1:
        return False
    periods = sorted((f.rows.ticks.min(), f.rows.ticks.max()) for f in fields)
    return all(end < start for (_, end), (start, _) in pairwise(periods))


def _same_total(one: Field, other: Field) -> bool:
    """Return whether two fields come to the same energy, or as power to the same mean."""
    ours, theirs = (abs(np.nansum(f.amounts)) / np.array([1, f.count or 1]) for f in (one, other))
    return bool(np.isclose(ours, theirs, 0.03 + min(1 / (other.count or 1), 0.1), 0).any())


def _finest(fields: Fields) -> Fields:
    """Leave out a field that another holds too, at a finer step or for longer."""

    def holds(fuller: Field, field: Field) -> bool:
        if fuller.count < 1.5 * field.count or fuller.meaning.unit != field.meaning.unit:
            return False
        if fuller.rows is not field.rows:
            return fuller.meaning.part == field.meaning.part and _same_total(fuller, field)
        seen = ~np.isnan(field.values)
        return bool(field.values[seen].any() and (fuller.values[seen] == field.values[seen]).all())

    compared = fields if 1 < len(fields) <= 12 else []
    return [field for field in fields if not any(holds(other, field) for other in compared)]


def fill_each_other(fields: Fields) -> bool:
    """Return whether estimated readings have a column of their own, and fill the other's gaps."""
    if sum(field.meaning.has("estimated") for field in fields) != 1 or len(fields) != 2:
        return False
    amounts = None if any(field.is_counter for field in fields) else side_by_side(fields)
    return amounts is not None and not (np.nan_to_num(amounts) != 0).all(axis=0).any()


def _is_energy(field: Field) -> bool | None:
    meaning = field.meaning
    if meaning.unit or field.is_counter:
        return not meaning.unit or meaning.unit.is_energy
    return meaning.has("energy") if meaning.has("energy") != meaning.has("power") else None


def _one_kind(fields: Fields, options: Options) -> Fields:
    """Where a flow is there as both energy and power, keep the energy, which bills are made of."""
    if len(fields) < 2:
        return fields
    unwanted = options.unit is not None and not options.unit.is_energy
    kept = [field for field in fields if _is_energy(field) is not unwanted]
    said = options.unit is not None or any(map(_is_energy, kept))
    idle = not any(np.nan_to_num(field.values).any() for field in kept)
    return kept if said and not idle else fields


def _one_of(twins: Fields) -> Fields:
    """Return the one to read of fields that name the same part, or all if none stands out."""
    twins = [field for field in twins if not field.meaning.has("netted")] or twins
    twins = [f for f in twins if f.in_rows or np.nan_to_num(f.values).any()] or twins[:1]
    if len(twins) < 2:
        return twins
    if twins[0].in_rows and len({field.names[-1] for field in twins}) == 1:  # of one register
        twins = [field for field in twins if np.nan_to_num(field.values).any()] or twins[:1]
    rated = [field for field in twins if not field.is_counter]
    totals = [field for field in twins if field.meaning.has("total")]
    same = all(agree(twins[:1], [field]) for field in twins[1:])
    copies = all(np.array_equal(twins[0].values, f.values, equal_nan=True) for f in twins[1:])
    plain = not any(field.meaning.unknown for field in twins) or (copies and not twins[0].in_rows)
    if same and (len(rated) == 1 or plain):
        return (rated or totals or twins)[:1]
    if len(totals) == 1 and not (rated and totals[0].is_counter):
        amounts = totals[0].amounts
        if np.sum(amounts[1:] == amounts[:-1]) < 0.9 * len(amounts):  # not a day's total, repeated
            return totals
    return twins


def _are_parts(fields: Fields, sure: bool) -> bool:
    """Return whether fields are the phases or tariff registers of one meter."""
    meanings = [field.meaning for field in fields]
    if len(fields) == 1 or (take_turns(fields) and not fields[0].in_rows):
        return True
    if all(meaning.has("tariff", "controlled", "day") for meaning in meanings):
        # "Low" and "High" in watts may be a logger's least and most.
        return all(m.flow or not (m.unit and not m.unit.is_energy) for m in meanings)
    if len({tuple(w for w in meaning.unknown if len(w) > 1) for meaning in meanings}) > 1:
        return False
    if sure or all(meaning.has("phase") for meaning in meanings):
        return True
    lettered = all(m.has("letter") and not m.unknown for m in meanings) and not fields[0].in_rows
    return lettered and all(m.has("power", "energy") for m in meanings)


def side_by_side(fields: Fields) -> Floats | None:
    """Return the fields' amounts in rows that match, if they share their stamps."""
    ticks = [np.sort(rows.ticks) for rows in dict.fromkeys(field.rows for field in fields)]
    if not all(np.array_equal(ticks[0], other) for other in ticks[1:]):
        return None
    return np.array([field.amounts for field in fields])


def take_turns(fields: Fields, others: Fields | None = None) -> bool:
    """Return whether each is idle while another counts, as tariffs are; or two sets of them."""
    if (amounts := sums(fields, others) if others else side_by_side(fields)) is None:
        return False
    running = np.nan_to_num(amounts) != 0
    together = running.sum(axis=0) > 1
    return all(np.sum(own & together) <= 0.3 * own.sum() for own in running)


def agree(some: Fields, others: Fields) -> bool:
    """Return whether two sets of fields add up to the same, row by row."""
    if not (both := sums(some, others)):  # counters logged at different moments show their totals
        mine, their = (sum(float(np.nansum(f.amounts)) for f in side) for side in (some, others))
        dials = all(field.is_counter or not field.amounts[1:].any() for field in some + others)
        return dials and bool(abs(mine - their) <= 0.005 * mine)
    ours, theirs = both
    size = np.abs(ours[1:]).sum()
    # A counter may be read at the start of its row or at the end.
    shifts = (0, 1, -1) if any(field.is_counter for field in some + others) else (0,)
    return any(np.abs(ours - np.roll(theirs, by))[1:-1].sum() <= 0.03 * size for by in shifts)


def in_proportion(one: Floats, other: Floats) -> bool:
    return float(one @ other) ** 2 >= 0.9998 * float(one @ one) * float(other @ other)


def sums(some: Fields, others: Fields) -> tuple[Floats, Floats] | None:
    """Return what each of two sets of fields adds up to in each row, if they share their stamps."""
    if (amounts := side_by_side(some + others)) is None:
        return None
    return np.nansum(amounts[: len(some)], 0), np.nansum(amounts[len(some) :], 0)
