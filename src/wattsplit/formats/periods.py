"""Times of day that are given as numbers: the hour, the half-hour, or 0030."""

import re
from datetime import tzinfo

import numpy as np

from wattsplit.formats.cells import as_text, holds_numbers, sample, to_numbers
from wattsplit.formats.dates import NO_TIME
from wattsplit.formats.options import Options
from wattsplit.formats.sheet import Sheet
from wattsplit.formats.stamps import Stamps
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings.steps import DAY, HOUR, MINUTE, Ticks, waits_between
from wattsplit.readings.wallclock import on_wall, springs_forward, to_index, to_ticks


def add_periods(sheet: Sheet, dates: Stamps, used: list[int], options: Options) -> Stamps | None:
    """Add the time of day to dates, from a column of hours, period numbers or times like 0030."""
    days = dates.wall
    if len(np.unique(days[:5000])) > len(days[:5000]) / 4:
        return None  # a row for each day
    at = integer_column(sheet, "hour", used) or integer_column(sheet, "time", used)
    at = _counting_column(sheet, days, used) if at is None else at
    if at is None:
        return None
    used.append(at)
    number = to_numbers(sheet.columns[at], ".", sheet.name).values
    good = (days != NO_TIME) & ~np.isnan(number)
    number = np.nan_to_num(number).astype(np.int64)
    ticks = np.full(len(days), NO_TIME)
    if (minutes := integer_column(sheet, "minute", used)) is not None:
        used.append(minutes)
        minute = np.nan_to_num(to_numbers(sheet.columns[minutes], ".", sheet.name).values)
        number = number * 100 + minute.astype(np.int64)
    if number.max() > 300 and (number % 100 < 60).all():
        clock = number // 100 * HOUR + number % 100 * MINUTE
        step = waits_between(clock[good]).min(initial=HOUR) if clock.max() == DAY else 0
        ticks[good] = (days + clock - step)[good]
    elif good.any():
        first = min(number[good].min(), 1)
        ticks[good] = period_starts(days[good], number[good] - first, options.zone)
    return Stamps(ticks)


def _counting_column(sheet: Sheet, days: Ticks, used: list[int]) -> int | None:
    """Return a column that counts each day's rows, whatever it is called."""
    for at, cells in enumerate(sheet.columns):
        if at not in used and holds_numbers(cells):
            texts = as_text(cells.slice(0, 200)).to_pylist()
            number = np.array(
                [int(text) if text and text.isdigit() else -9 for text in texts[:200]]
            )
            by_day = number[np.argsort(days[:200], kind="stable")]
            if np.mean(np.abs(np.diff(by_day)) == 1) > 0.9 and 0 <= number.min() <= 1:
                return at
    return None


def integer_column(sheet: Sheet, concept: str, used: list[int]) -> int | None:
    for at, header in enumerate(sheet.header):
        meaning = meaning_of(header)
        if at not in used and meaning.has(concept) and not meaning.unit:
            texts = sample(sheet.columns[at])
            if sum(bool(re.fullmatch(r"\d{1,4}(\.0)?", text)) for text in texts) > 0.8 * len(texts):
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
    step = DAY // per_day
    elapsed = period * step
    starts = days + elapsed
    for at in np.flatnonzero(np.abs(counts * step - DAY) == HOUR):
        rows, day = which == at, to_index(dates[at : at + 1])
        long = counts[at] > per_day
        if not long and not springs_forward(day[0].date()):
            continue
        # Without a zone: at 01:00 in Britain's half-hours and America's autumn, else at 02:00.
        change = HOUR if per_day == 48 or day[0].month == 11 else 2 * HOUR
        shift = np.where(elapsed[rows] >= change + long * HOUR, -HOUR if long else HOUR, 0)
        if zone is not None:
            midnight = day.tz_localize(
                zone, ambiguous=np.ones(1, bool), nonexistent="shift_forward"
            )
            local = on_wall(to_ticks(midnight)[0] + elapsed[rows], zone)
            shift = local - starts[rows] if (local != starts[rows]).any() else shift
        starts[rows] += shift
    return starts
