"""A row for each day, with a column for each of its intervals."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.formats.options import Options
from wattsplit.formats.tables.cells import Cells, as_text, holds_numbers
from wattsplit.formats.tables.dates import NO_TIME
from wattsplit.formats.tables.periods import period_starts
from wattsplit.formats.tables.sheet import LEAST_WIDE, Sheet
from wattsplit.formats.tables.stamps import rounded, to_clock
from wattsplit.formats.tables.timing import Timing
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings.steps import DAY_US, HOUR_US, Ticks, mode, waits_between
from wattsplit.readings.wallclock import on_wall

_CLOCK = r"(?i)\d{1,2}[:h.]\d\d(?::\d\d)?(?: ?[ap]m)?|\d{1,2} ?[ap]m"
_PER_DAY = (24, 48, 96, 144, 288, 1440)


def unfold(
    sheet: Sheet, timing: Timing, used: list[int], options: Options
) -> tuple[Sheet, Timing] | None:
    """Return a wide table as one row for each interval, or None if it is not wide."""
    if len(sheet.columns) <= LEAST_WIDE:
        return None
    days = on_wall(timing.ticks, timing.zone)
    if len(np.unique(days[days != NO_TIME] % DAY_US)) > 2:
        return None
    if not (families := _interval_columns(sheet, used)):
        return None
    places = next(iter(families.values()))
    numbers = [int(n[0]) for at in places if (n := re.findall(r"\d+", sheet.header[at]))]
    if np.count_nonzero(np.diff(numbers) < 0) > np.count_nonzero(np.diff(numbers) > 0):
        for family in families.values():
            family.reverse()
    clocks = _starts([sheet.header[at] for at in places])
    named = len(places)
    if len(families) == 1 and sheet.header[places[0]]:  # a long day may run past the header
        after = range(max(places) + 1, len(sheet.columns))
        if not any(sheet.header[at] for at in after):
            places += [at for at in after if holds_numbers(sheet.columns[at])]
    count = len(days)
    stacks = [_stack([sheet.columns[at] for at in family]) for family in families.values()]
    filled = np.any([pc.is_valid(cells) for cells in stacks], 0).reshape(len(places), count).T
    row, period = np.nonzero(filled & (days != NO_TIME)[:, None])
    days = days // DAY_US * DAY_US
    if not len(row):
        return None
    starts = period_starts(days[row], period, options.zone)
    if clocks is not None:
        # Where a clock change only makes the row longer or shorter, its cells ignore the header.
        length = len(places) - filled[:, ::-1].argmax(axis=1)
        shifted = (length != named) & (named in _PER_DAY) & (clocks[0] == 0)
        by_header = days[row] + clocks[period.clip(max=named - 1)]
        starts = np.where(shifted[row], starts, by_header)
    rest = [at for at in range(len(sheet.columns)) if at not in places and at not in used]
    rest = [at for at in rest if _is_label(sheet.header[at], sheet.columns[at])]
    columns = [sheet.columns[at].take(row) for at in rest]
    columns += [cells.take(period * count + row) for cells in stacks]
    long = replace(sheet, header=[*(sheet.header[at] for at in rest), *families], columns=columns)
    step = DAY_US // min(_PER_DAY, key=lambda n: abs(n - named))
    step = step if clocks is None else mode(waits_between(clocks))
    lengths = np.full(len(starts), step)
    return long, Timing(starts, None, timing.named_zone or timing.zone, lengths, ends=False)


def _stack(columns: list[Cells]) -> Cells:
    if len({column.type for column in columns}) > 1:
        columns = [as_text(column) for column in columns]
    chunks = [chunk for column in columns for chunk in getattr(column, "chunks", [column])]
    cells = pa.chunked_array(chunks, columns[0].type).combine_chunks()
    return pc.if_else(pc.is_nan(cells), None, cells) if pa.types.is_floating(cells.type) else cells


def _is_label(header: str, cells: Cells) -> bool:
    """Return whether a column says whose row it is, and is no total or flag of the intervals."""
    meaning = meaning_of(header)
    if not holds_numbers(cells):
        return not re.search(r"\d\d", header)
    return meaning.has("supply", "device", "entity") or header.lower() in ("", "meter", "site")


def _interval_columns(sheet: Sheet, used: list[int]) -> dict[str, list[int]]:
    """Return each family of a day's numeric columns, whose headers differ only by a time."""
    families: dict[str, list[int]] = {}
    for at, (header, cells) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        blank = cells.null_count == len(cells)
        if at not in used and (holds_numbers(cells) or blank):
            if re.search(r"\d", header):
                family = re.sub(rf"{_CLOCK}|\d+[abAB*]?", "", header)
                families.setdefault(" ".join(re.findall(r"[^\W_]+", family)), []).append(at)
            elif not any(sheet.header) and at > max(used) and not blank:
                families.setdefault("", []).append(at)
    families = {label: places for label, places in families.items() if len(places) >= LEAST_WIDE}
    active = {n: own for n, own in families.items() if meaning_of(n).quantity == "active"}
    label, places = max((active or families).items(), key=lambda it: len(it[1]), default=("", []))
    if any(sheet.header):
        fits = any(n * 23 // 24 <= len(places) <= n * 25 // 24 + 1 for n in _PER_DAY)
    else:  # any numbers before the readings are ids, or the day's total
        cells = [sheet.columns[at] for at in places]
        fits = sum(own.null_count * 2 < len(own) for own in cells) in _PER_DAY
    if not fits or meaning_of(label).has("appliance", "supply", "device", "entity"):
        return {}  # perhaps a column for each of 24 circuits or meters
    alike = {name: own for name, own in active.items() if len(own) == len(places)}
    if len(alike) > 1 or meaning_of(label).flow:
        return alike or {label: places}
    return {f"value ({unit.name})" if (unit := meaning_of(label).unit) else "value": places}


def _starts(headers: list[str]) -> Ticks | None:
    """Return the time of day at which each column starts, or None if they are only numbered."""
    found = [re.search(_CLOCK, header) for header in headers]
    if all(found):
        texts = [one[0].replace(".", ":") for one in found if one]
    else:
        digits = [re.findall(r"\d+", header)[:1] for header in headers]
        if not all(digits) or int(digits[-2][0]) < 2000:
            return None
        texts = [f"{int(n) // 100}:{int(n) % 100:02}" for [n] in digits]
    clocks = rounded(to_clock(pa.array(texts)))
    if (clocks == NO_TIME).any() or not np.ptp(clocks):
        return None
    clocks += DAY_US * np.cumsum(np.diff(clocks, prepend=clocks[0]) < -12 * HOUR_US)
    step = mode(waits_between(clocks))
    ranges = len(re.findall(_CLOCK, headers[0])) > 1
    return clocks - step if clocks[0] == step and not ranges else clocks
