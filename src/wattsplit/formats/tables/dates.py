"""Calendar dates, and whether the day or the month comes first."""

import re
from contextlib import suppress
from datetime import date

import numpy as np

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.options import Options, ask
from wattsplit.formats.vocabulary import entries, fold, vocabulary
from wattsplit.readings.steps import DAY_US, Ticks

NO_TIME = np.iinfo(np.int64).min


def is_compact(text: str) -> bool:
    """Return whether a number is a date such as 20240131, or 202401311230."""
    return bool(re.fullmatch(r"(19|20)\d\d(0\d|1[012])[0-3]\d([0-2]\d([0-5]\d){0,2})?", text))


def _month(word: str) -> int | None:
    months = enumerate(map(entries, vocabulary()["calendar"]["months"]), 1)
    fits = {start: month for month, own in months for start in own if word.startswith(start)}
    return fits[max(fits, key=len)] if fits else None


def date_parts(text: str) -> tuple[str, int, int, int] | None:
    """Return a date's three numbers, after their order: `ymd`, or the mark between them."""
    text = fold(text).strip(" ,")
    if is_compact(text) and len(text) == 8:
        return "ymd", int(text[:4]), int(text[4:6]), int(text[6:])
    weekday = r"(?:\(?[^\W\d]{1,10}\)?\.?,? ?)?"
    numeric = (
        rf"{weekday}(\d{{1,4}}) ?([./年 -]) ?(\d\d?) ?[./月 -] ?(\d{{1,4}})[.日]?,? ?{weekday}-?"
    )
    if found := re.fullmatch(numeric, text):
        first, mark, middle, last = found.groups()
        if len(first) == 4 and len(last) <= 2:
            return "ymd", int(first), int(middle), int(last)
        if len(first) <= 2 and len(last) in (2, 4):
            return mark, int(first), int(middle), int(last)
        return None
    numbers, words = re.findall(r"\d+", text), re.findall(r"[^\W\d]{3,}", text)
    months = [month for word in words if (month := _month(word))]
    if len(numbers) != 2 or not months or len(words) > 2 or ":" in text:
        return None
    day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
    return ("ymd", int(year), months[-1], int(day)) if len(year) in (2, 4) else None


def to_days(texts: list[str], header: str, name: str, options: Options) -> Ticks:
    """Return the midnight of each date."""
    parts = [date_parts(text) if len(text) < 60 else None for text in texts]
    unsure = {text: p for text, p in zip(texts, parts, strict=True) if p and p[0] != "ymd"}
    order = _date_order(unsure, header, name, options) if unsure else "ymd"
    days = np.full(len(texts), NO_TIME)
    for at, part in enumerate(parts):
        if part:
            numbers = dict(zip("ymd" if part[0] == "ymd" else order, part[1:], strict=True))
            year = numbers["y"] + (0 if numbers["y"] > 99 else 1900 if numbers["y"] > 68 else 2000)
            with suppress(ValueError, OverflowError):
                days[at] = (date(year, numbers["m"], numbers["d"]) - date(1970, 1, 1)).days * DAY_US
    return days


def _date_order(
    dates: dict[str, tuple[str, int, int, int]], header: str, name: str, options: Options
) -> str:
    """Return `dmy`, `mdy` or `ymd` for dates such as 01/02/24, or ask."""
    marks, firsts, _, lasts = (set(column) for column in zip(*dates.values(), strict=True))
    if max(lasts) <= 31 and not options.date_order and len(lasts) > 1 + 2 * len(firsts):
        return "ymd"  # the year changes least
    proof = {
        "dmy": next((text for text, part in dates.items() if 12 < part[1] <= 31), None),
        "mdy": next((text for text, part in dates.items() if 12 < part[2] <= 31), None),
    }
    shown = [order for order, text in proof.items() if text]
    if len(shown) == 2:
        raise WattsplitError(
            f'{name} has dates with the day first ("{proof["dmy"]}") and with the month first '
            f'("{proof["mdy"]}"). Download it again, and do not save it from a spreadsheet.'
        )
    if shown and options.date_order not in (None, shown[0]):
        raise WattsplitError(
            f'{name} has the date "{proof[shown[0]]}", which is not {options.date_order}. '
            f"Set {wording.option('date_order')} to {shown[0]}, or leave it out."
        )
    options.orders_seen.update(shown)
    spelt = re.search(r"(dd|tt|jj|gg)\Wmm|(mm\Wdd)", header.lower())
    if said := next(iter(shown), options.date_order):
        return said
    if spelt:
        return "dmy" if spelt[1] else "mdy"
    unclear = [text for text, part in dates.items() if part[1] != part[2]]
    if marks == {"."} or not unclear:  # nobody writes the month first with dots
        return "dmy"
    if len(options.orders_seen) == 1:  # another column or file of the same download shows it
        return next(iter(options.orders_seen))
    cause = f'{name} does not say whether the day or the month comes first in "{unclear[0]}"'
    raise ask(cause, "date_order", {"dmy": "", "mdy": ""})
