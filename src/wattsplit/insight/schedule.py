"""Hours, weekdays and seasons as people write them, and the times that they hold."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.readings.steps import Flags

DAY_MINUTES = 1440
YEAR_DAYS = 366  # dates are numbered as in a leap year
DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
MONTH_STARTS = np.cumsum([0, *(calendar.monthrange(2024, month)[1] for month in range(1, 13))])

_DAY_GROUPS = {"weekday": "mon-fri", "weekend": "sat-sun", "daily": "mon-sun", "all": "mon-sun"}
_TO = r"\s*(?:[-\u2013\u2014]|\bto\b)\s*"
_CLOCK = r"(\d{1,2})(?:[:.h]?(\d\d))?(?::00)?\s*(?:([ap])\.?m\.?|h)?"


def parse_hours(value: Any) -> Flags:
    """Return which minutes of the day `"22:00-06:00"` holds. The end is not included."""
    minutes = np.zeros(DAY_MINUTES, bool)
    for item in _items(value):
        ends = [_minute(text) for text in re.split(_TO, item)]
        if len(ends) != 2 or ends[0] is None or ends[1] is None or _is_unclear(item):
            raise ValueError(f'"{item}" is no range of hours. Write it like "22:30-06:00"')
        if ends[0] == ends[1]:
            raise ValueError(f'"{item}" ends as it begins. For all day, write "00:00-24:00"')
        _mark(minutes, ends[0] % DAY_MINUTES, (ends[1] - 1) % DAY_MINUTES)
    return minutes


def parse_days(value: Any) -> Flags:
    """Return which days, from Monday, `"mon-fri"` holds."""
    days = np.zeros(7, bool)
    for item in _items(value):
        names = re.split(_TO, _DAY_GROUPS.get(item.removesuffix("s"), item))
        ends = [_named(name.removesuffix("s") if len(name) > 5 else name, DAYS) for name in names]
        if len(ends) > 2 or ends[0] is None or ends[-1] is None:
            raise ValueError(f'"{item}" names no days. Write them like "mon-fri" or "sat, sun"')
        _mark(days, ends[0], ends[-1])
    return days


def parse_months(value: Any) -> Flags:
    """Return which dates `"nov-mar"` or `"15 jun-15 sep"` holds. The end is included."""
    dates = np.zeros(YEAR_DAYS, bool)
    for item in _items(value):
        ends = [_dates(text) for text in re.split(_TO, item)]
        if len(ends) > 2 or ends[0] is None or ends[-1] is None:
            raise ValueError(
                f'"{item}" names no months. Write them like "nov-mar" or "15 jun-15 sep"'
            )
        _mark(dates, ends[0][0], ends[-1][1])
    return dates


def describe_minute(minute: int) -> str:
    """Return a minute of the day as `07:30`."""
    return f"{minute // 60:02}:{minute % 60:02}"


def describe_date(number: int) -> str:
    """Return a date of the year, counted from 0, as `15 June`."""
    day = date.fromordinal(date(2024, 1, 1).toordinal() + number)
    return f"{day.day} {MONTHS[day.month - 1].title()}"


@dataclass(frozen=True, eq=False)
class OpeningHours:
    """When a business is open, on its own clock."""

    text: str
    week: Flags  # [weekday, minute]

    @classmethod
    def parse(cls, text: str) -> "OpeningHours":
        """Read `"mon-fri 08:00-18:00; sat 09:00-13:00"`. Hours alone hold for every day.

        Hours that pass midnight run on into the next day.
        """
        week = np.zeros((7, DAY_MINUTES), bool)
        try:
            rules = re.split(r";|(?<=[\dm]),?\s+(?=[a-z]{2})(?![ap]m|to\b)", text.lower())
            for rule in [r for r in rules if not re.fullmatch(r"\s*|\D*(closed|off)\s*", r)] or [
                text
            ]:
                found = re.fullmatch(r"(\D*?)[\s:]*(\d.*)", rule.strip(), re.S)
                if not found:
                    raise ValueError(f'"{rule.strip()}" gives no hours')
                days = parse_days(found[1] or "daily")
                for item in _items(found[2]):
                    hours = parse_hours(item)
                    opens = (_minute(re.split(_TO, item)[0]) or 0) % DAY_MINUTES
                    week[days, opens:] |= hours[opens:]
                    week[np.roll(days, 1), :opens] |= hours[:opens]
        except ValueError as error:
            raise WattsplitError(
                f"cannot read the opening hours: {str(error).split('. ')[0]}. "
                'Write them like "mon-fri 08:00-18:00; sat 09:00-13:00".'
            ) from None
        return cls(" ".join(text.split()), week)


def _is_unclear(hours: str) -> bool:
    """Return whether a range could be on either clock, as `4-9pm` and `9-5` could."""
    bare = re.fullmatch(rf"([1-9]|1[0-2]){_TO}([1-9]|1[0-2])", hours)
    return len(re.findall(r"[ap]\.?m", hours)) == 1 or bool(bare and int(bare[1]) > int(bare[2]))


def _items(value: Any) -> list[str]:
    given = value if isinstance(value, list | tuple) else [value]
    items = [item.strip() for text in given for item in re.split("[,;]", str(text).lower())]
    return [item for item in items if item] or [""]


def _mark(flags: Flags, first: int, last: int) -> None:
    """Set a range, both ends included, that may wrap around."""
    flags[(first + np.arange((last - first) % len(flags) + 1)) % len(flags)] = True


def _minute(text: str) -> int | None:
    if not (found := re.fullmatch(_CLOCK, text)):
        return None
    hour, minute = int(found[1]), int(found[2] or 0)
    if found[3]:
        hour = hour % 12 + 12 * (found[3] == "p") if 1 <= hour <= 12 else 99
    total = hour * 60 + minute
    total += total == DAY_MINUTES - 1  # 23:59 is written for midnight
    return total if minute < 60 and total <= DAY_MINUTES else None


def _named(text: str, names: Sequence[str]) -> int | None:
    text = text.rstrip(".")
    matches = [at for at, name in enumerate(names) if len(text) > 1 and name.startswith(text)]
    return matches[0] if len(matches) == 1 else None


def _dates(text: str) -> tuple[int, int] | None:
    """Return the first and last date of a month, or one date twice."""
    words, numbers = re.findall(r"(?<![\da-z])[a-z]+", text), re.findall(r"\d{1,9}", text)
    if text.isascii() and text.isdigit() and 1 <= int(numbers[0]) <= 12:
        words, numbers = [MONTHS[int(numbers[0]) - 1]], []
    month = _named(words[0], MONTHS) if len(words) == 1 else None
    if month is None or len(numbers) > 1:
        return None
    first, last = int(MONTH_STARTS[month]), int(MONTH_STARTS[month + 1]) - 1
    if not numbers:
        return first, last
    day = first + int(numbers[0]) - 1
    if not first <= day <= last:
        return None
    return day, day
