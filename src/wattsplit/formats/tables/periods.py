"""Times of day that are given as numbers: the hour, the half-hour, or 0030."""

import re
from datetime import tzinfo

import numpy as np

from wattsplit.formats.options import Options
from wattsplit.formats.tables.cells import Cells, categories, matches, sample
from wattsplit.formats.tables.dates import NO_TIME
from wattsplit.formats.tables.sheet import Sheet
from wattsplit.formats.tables.stamps import Stamps
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import DAY_US, HOUR_US, SECOND_US, Ticks, waits_between
from wattsplit.readings.wallclock import localised, on_wall, springs_forward, to_index, to_ticks

_NUMBERED = (
    r"[A-Za-z]{0,4} ?(\d{1,4}(?:[.,]\d+)?(?:[eE][+-]?\d\d?)?)(?: ?- ?\d+(?:\.\d+)?)? ?[h時]?"
)


def add_periods(sheet: Sheet, dates: Stamps, used: list[int], options: Options) -> Stamps | None:
    """Add the time of day to dates, from a column of hours, period numbers or times like 0030."""
    days = dates.wall
    if len(np.unique(days[:5000])) > len(days[:5000]) / 4:
        return None  # a row for each day
    found = (numbered_column(sheet, concept, used) for concept in ("hour", "time"))
    at = next((at for at in found if at is not None), None)
    at = _counting_column(sheet, days, used) if at is None else at
    if at is None:
        return None
    used.append(at)
    number = _numbers(sheet.columns[at])
    if (minutes := numbered_column(sheet, "minute", used)) is not None:
        used.append(minutes)
        number = number * 100 + _numbers(sheet.columns[minutes])
    good = (days != NO_TIME) & (number <= 2400)
    if not good.any():
        return None
    days, number, ticks = days[good], number[good], np.full(len(days), NO_TIME)
    if (number % 1 == 0).all() and (number.max() <= 300 or (number % 100 >= 60).any()):
        period = number.astype(np.int64)
        ticks[good] = period_starts(days, period - min(period.min(), 1), options.zone)
    else:
        clock = np.round(_seconds(number)).astype(np.int64) * SECOND_US
        step = waits_between(clock).min(initial=HOUR_US) if clock.max() == DAY_US else 0
        ticks[good] = days + clock - step
    return Stamps(ticks)


def _numbers(cells: Cells) -> Floats:
    """Return the number in cells such as `7`, `HE07`, `7-8` and `07.30`."""
    codes, texts = categories(cells)
    found = [re.fullmatch(_NUMBERED, text.strip()) for text in texts]
    return np.array([float(one[1].replace(",", ".")) if one else np.nan for one in found])[codes]


def _seconds(number: Floats) -> Floats:
    """Read times of day written as a share of the day, as 7.5, as 7.30 or as 730."""
    if number.max() <= 1:
        return number * 86_400
    if number.max() <= 24:
        hundredths = set(np.round(number % 1 * 100).tolist())
        if max(hundredths) >= 60 or hundredths <= {0, 50}:
            return number * 3600
        number = np.round(number * 100)
    return number // 100 * 3600 + number % 100 * 60


def _counting_column(sheet: Sheet, days: Ticks, used: list[int]) -> int | None:
    """Return a column that counts each day's rows, whatever it is called."""
    for at, cells in enumerate(column.slice(0, 200) for column in sheet.columns):
        is_id = meaning_of(sheet.header[at]).has("supply", "device", "entity")
        if at not in used and not is_id and matches(cells, r"^\d").all():
            number = _numbers(cells)[np.argsort(days[:200], kind="stable")]
            if np.mean(np.abs(np.diff(number)) == 1) > 0.9 and number.min() <= 1:
                return at
    return None


def numbered_column(sheet: Sheet, concept: str, used: list[int]) -> int | None:
    """Return a column of numbers whose header names a part of the time, such as the hour."""
    for at, header in enumerate(sheet.header):
        meaning = meaning_of(header)
        reading = meaning.unit or meaning.flow or meaning.has("value", "energy", "power", "tariff")
        if at not in used and meaning.has(concept) and not reading:
            texts = sample(sheet.columns[at])
            if sum(bool(re.fullmatch(_NUMBERED, text)) for text in texts) > 0.8 * len(texts):
                return at
    return None


def period_starts(days: Ticks, period: Ticks, zone: tzinfo | None) -> Ticks:
    """Return the wall-clock start of each day's periods, numbered from 0.

    The day of a clock change has an hour's more or fewer of them.
    """
    dates, which = np.unique(days, return_inverse=True)
    counts = np.zeros(len(dates), np.int64)
    np.maximum.at(counts, which, period + 1)
    most = counts.max()
    per_day = next((n for n in (24, 48, 96, 144, 288, 1440) if most <= n * 25 // 24), most)
    step = DAY_US // per_day
    elapsed = period * step
    starts = days + elapsed
    for at in np.flatnonzero(np.abs(counts * step - DAY_US) == HOUR_US):
        rows, day = which == at, to_index(dates[at : at + 1])
        long = counts[at] > per_day
        if not long and not springs_forward(day[0].date()):
            continue
        # Without a zone: at 01:00 in Britain's half-hours and America's autumn, else at 02:00.
        change = HOUR_US if per_day == 48 or day[0].month == 11 else 2 * HOUR_US
        shift = np.where(elapsed[rows] >= change + long * HOUR_US, -HOUR_US if long else HOUR_US, 0)
        if zone is not None:
            local = on_wall(to_ticks(localised(day, zone))[0] + elapsed[rows], zone)
            shift = local - starts[rows] if (local != starts[rows]).any() else shift
        starts[rows] += shift
    return starts
