"""Dates and times of day, however they are spelled."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, tzinfo
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.formats.options import Options, UnclearError
from wattsplit.formats.tables.cells import Cells, as_text, categories, is_text, sample, to_numbers
from wattsplit.formats.tables.dates import NO_TIME, date_parts, is_compact, to_days
from wattsplit.formats.zones import offset_seconds, zone_with_offsets
from wattsplit.readings.steps import DAY_US, MINUTE_US, SECOND_US, Ticks
from wattsplit.readings.wallclock import on_wall

_MANY_ROWS = 20_000
_ZEROS = str.maketrans("123456789", "0" * 9)
_CLOCK = r"\d{1,2}:\d\d(?::\d\d)?"
_STAMP = rf"^(?P<date>.*?)(?:(?:^|[ Tt_,-])(?P<clock>{_CLOCK})(?P<fraction>[.,]\d+)?(?P<rest>.*))?$"
_REST = (
    r"(?i) ?(?:([ap])\.? ?m\.?|uhr|h|hs)? ?\(?([a-z]*(?: ?[+-][\d:]+)?)\)?(?: ?[\[(].*| [a-z]+)?"
)
# Rare spellings, rewritten as common ones. The patterns suit both `re` and Arrow.
_REWRITES = (
    ("[ \t]{2,}|\t", " "),
    ('^[ \'="]+|[ "]+$', ""),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[Tt _]?(\d\d):?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5:\6"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)[Tt _]?(\d\d):?(\d\d)", r"\1-\2-\3 \4:\5"),
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)(\d\d)$", r"\1-\2-\3 \4:00"),
    (r"(\d)(?:st|nd|rd|th)\b", r"\1"),
    (r"(\d)日(\d)", r"\1日 \2"),
    (r" ?(?:오전|午前|上午) ?(\d{1,2}:[\d:]+)$", r" \1 AM"),
    (r" ?(?:오후|午後|下午) ?(\d{1,2}:[\d:]+)$", r" \1 PM"),
    (r"^(\d\d)([A-Za-z]{3})(\d\d|\d{4}):", r"\1-\2-\3 "),
    (r"(\d)[hH時](\d\d)分?", r"\1:\2"),
    (r"([./-]\d{2,4},? (?:klo |kl\.? )?\d{1,2})\.(\d\d)\.(\d\d)", r"\1:\2:\3"),
    (r"([./-]\d{2,4},? (?:klo |kl\.? )?\d{1,2})\.(\d\d)", r"\1:\2"),
    (r"(^|\d,? )(\d{1,2}) ?([AaPp])\.? ?[Mm]\.?$", r"\1\2:00 \3M"),
    (r"^(\d+[./-]\d+[./-]\d+)[ T](\d{1,2})[hH時]?$", r"\1 \2:00"),
    (rf"^({_CLOCK}(?: ?[AaPp][Mm])?),? (\d+[./ -]\w+[./ -]\d+)$", r"\2 \1"),
    (rf"^([A-Za-z ]+ \d+) ({_CLOCK})( [A-Z]+)? (\d{{4}})$", r"\1 \4 \2\3"),
)
# What most files write, and no rewrite would change.
_PLAIN = re.compile(
    rf"(?:\d{{1,4}}[./-]\d\d?[./-]\d{{1,4}}(?:$|[ T](?=.)))?(?:{_CLOCK}(?:Z|[+-]\d\d:\d\d)?)?"
)
_RANGE = (
    rf"^(?P<start>.*?{_CLOCK}(?:\.\d+)?(?: ?[AaPp][Mm]|Z|\+\d\d:?\d\d)?(?:-\d\d:\d\d)??)"
    " ?(?:[-\u2013\u2014~\u301c\uff5e/]|to|TO|bis|tot|à|a) ?"
    rf"(?P<end>(?:\d+[./-]\w+[./-]\d+,?[ T])?{_CLOCK}.*)$"
)


@dataclass(frozen=True)
class Stamps:
    """A column of times: in UTC if `zone` is known, and on the wall clock if not."""

    ticks: Ticks  # NO_TIME where a row has none
    zone: tzinfo | None = None
    ends: bool = False  # some are written 24:00

    @property
    def wall(self) -> Ticks:
        return on_wall(self.ticks, self.zone)


def _rewrite(text: str) -> str:
    text = unicodedata.normalize("NFKC", text)
    for pattern, plain in _REWRITES:
        text = re.sub(pattern, plain, text)
    return text


def tidy(cells: Cells) -> Cells:
    """Rewrite the rare spellings that a column uses."""
    cells = as_text(cells)
    if not all(unicodedata.is_normalized("NFKC", text) for text in sample(cells)):
        cells = pc.utf8_normalize(cells, "NFKC")
    texts = [str(cell) for cell in cells.slice(0, 50).drop_null().to_pylist()] + sample(cells)
    texts = [text for text in set(texts) if not _PLAIN.fullmatch(text)]
    for pattern, plain in _REWRITES:
        if any(re.search(pattern, text) for text in texts):
            texts = [re.sub(pattern, plain, text) for text in texts]
            cells = pc.replace_substring_regex(cells, pattern, plain)
    return cells


def kind_of(text: str) -> str | None:
    """Return whether a cell is a `date`, with or without a time, or only a `clock` time."""
    shape = text.translate(_ZEROS)  # which digits it has matters only in a date such as 20240131
    return _kind_of(text if "0" * 8 in shape else shape)


@lru_cache(maxsize=4096)
def _kind_of(text: str) -> str | None:
    if len(text) > 80 or re.fullmatch(r"\D*|[$€£+-]*\d*[.,]?\d*(e0)?", text):
        return None
    found = re.match(_STAMP, _rewrite(text))
    if found and found["date"]:
        return "date" if date_parts(found["date"]) else None
    return "clock" if found and found["clock"] else None


def split_range(cells: Cells) -> tuple[Cells, Cells] | None:
    """Return the starts and ends in a column such as `00:00 - 00:15`, or None for any other."""
    cells = tidy(cells)
    texts = sample(cells)
    ends = [found["end"] for text in texts if (found := re.match(_RANGE, text))]
    offsets = len(set(ends)) <= 2 and all(re.search(r"\d-\d\d:\d\d$", text) for text in texts[:1])
    if 2 * len(ends) <= len(texts) or (offsets and len(texts) > 2):
        return None
    parts = pc.extract_regex(cells, _RANGE)
    return pc.struct_field(parts, [0]), pc.struct_field(parts, [1])


def rounded(ticks: Ticks) -> Ticks:
    """Return 00:30 for the 00:29, 00:29:59 or 00:30:01 that marks an interval's edge."""
    some = np.setdiff1d([ticks[:250], ticks[-250:]], NO_TIME)
    for step, early in ((5 * MINUTE_US, MINUTE_US), (MINUTE_US, SECOND_US)):
        near = (some + early) % step <= early + SECOND_US
        if (some % step).any() and near.all() and (np.diff(some) > step / 2).all():
            off = (ticks + early) % step - early
            return np.where((off <= SECOND_US) & (ticks != NO_TIME), ticks - off, ticks)
    return ticks


def to_clock(cells: Cells) -> Ticks:
    """Return the times of day in a column that has no dates."""
    codes, texts = categories(tidy(cells))
    return _times_of_day(pc.extract_regex(pa.array(texts, pa.string()), _STAMP), NO_TIME)[0][codes]


def to_stamps(cells: Cells, header: str, name: str, options: Options) -> Stamps:
    """Read a column of dates, with or without times and offsets."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        zone = getattr(cells.type, "tz", None)
        return Stamps(_ticks(cells, zone), zone and pd.DatetimeTZDtype(tz=zone).tz)
    texts = sample(cells)
    if scale := number_scale(texts):
        return _from_numbers(to_numbers(cells, ".", name).values, scale)
    with suppress(pa.ArrowException):
        return from_iso(cells, texts)
    if len(cells) > _MANY_ROWS and is_text(cells):
        with suppress(pa.ArrowException, UnclearError):
            return _from_one_format(cells, texts, header, name, options)
    return _from_text(tidy(cells), header, name, options)


def _ticks(cells: Cells, zone: str | None) -> Ticks:
    stamps = pc.cast(cells, pa.timestamp("us", zone), safe=False)
    ticks = pc.cast(stamps, pa.int64())
    return np.asarray(pc.fill_null(ticks, NO_TIME) if ticks.null_count else ticks)


def number_scale(texts: list[str]) -> float | None:
    """Return the microseconds in one unit of Unix time or of a spreadsheet's days, if it is one."""
    numbers = [text for text in texts if re.fullmatch(r"\d+([.,]\d*)?([eE]\+?\d+)?", text)]
    if 2 * len(numbers) <= len(texts) or all(map(is_compact, numbers)):
        return None
    middle = float(np.median([float(text.replace(",", ".")) for text in numbers]))
    if 32_000 < middle < 60_000:
        return DAY_US
    return next((s for s in (1e6, 1e3, 1, 1e-3) if 6e14 < middle * s < 3e15), None)


def _from_numbers(numbers: np.ndarray, scale: float) -> Stamps:
    if scale == DAY_US:  # since 30 December 1899, and not exact to the second
        ticks = np.round((numbers - 25_569) * 86_400) * SECOND_US
    else:
        ticks = np.round(numbers * scale / 1000) * 1000
    ticks = np.where(np.abs(ticks) < 2.0**62, ticks, NO_TIME).astype(np.int64)
    return Stamps(ticks, None if scale == DAY_US else UTC)


def from_iso(cells: Cells, texts: list[str]) -> Stamps:
    """Read a column that is all ISO 8601, which Arrow does many times faster than a pattern."""
    iso = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d[:.\d]*(Z|[+-]\d\d(?::?\d\d)?)?)?"
    found = [re.fullmatch(iso, text) for text in texts]
    if not (found and all(found) and is_text(cells)):
        raise pa.ArrowInvalid("not ISO 8601")
    if not (found[0] and found[0][1]):
        return Stamps(_ticks(cells, None))
    ticks = _ticks(cells, "UTC")
    rows = np.flatnonzero(ticks != NO_TIME) if cells.null_count else range(len(ticks))
    some = [*rows[:: 1 + len(rows) // 500], rows[-1]]
    ends = [re.search(r"Z$|[+-]\d\d(:?\d\d)?$", cells[int(row)].as_py()) for row in some]
    offsets = [offset_seconds(end[0]) or 0 if end and end[0] != "Z" else 0 for end in ends]
    return Stamps(ticks, zone_with_offsets(ticks[some], np.array(offsets)))


def _from_one_format(
    cells: Cells, texts: list[str], header: str, name: str, options: Options
) -> Stamps:
    """Read a long column at Arrow's speed, if one numeric format reads a sample as we would."""
    found = re.fullmatch(r"(\d+)([./-])\d+\2(\d+)(,? |T)\d+:\d\d(:\d\d)?( ?[AP]M)?", texts[0])
    if not found:
        raise pa.ArrowInvalid("no numeric format")
    some = pa.array([cells[row] for row in range(0, len(cells), len(cells) // 500)], cells.type)
    expected = _from_text(some, header, name, options).ticks
    clock = ("%I" if found[6] else "%H") + ":%M" + ":%S" * bool(found[5])
    clock += re.sub("[AP]M", "%p", found[6] or "")
    year = "%Y" if 4 in (len(found[1]), len(found[3])) else "%y"
    formats = [
        found[2].join(parts) + found[4] + clock
        for parts in ((year, "%m", "%d"), ("%d", "%m", year), ("%m", "%d", year))
    ]
    read = {f: _ticks(pc.strptime(some, f, "s", error_is_null=True), None) for f in formats}
    fitting = [spelling for spelling in formats if np.array_equal(read[spelling], expected)]
    if len(fitting) != 1:
        raise pa.ArrowInvalid("no one format")
    return Stamps(_ticks(pc.strptime(cells, fitting[0], "us"), None))


def _from_text(cells: Cells, header: str, name: str, options: Options) -> Stamps:
    """Cut each stamp into its parts, and read each distinct part once."""
    parts = pc.extract_regex(cells, _STAMP)
    on, dates = categories(pc.struct_field(parts, "date"))
    days, (clock, offset) = to_days(dates, header, name, options)[on], _times_of_day(parts, 0)
    good, ticks = (days != NO_TIME) & (clock != NO_TIME), days + clock
    ends = bool((clock[good] == DAY_US).any())
    zoned = good & (offset != NO_TIME)
    if not zoned.any():
        return Stamps(np.where(good, ticks, NO_TIME), None, ends)
    ticks = np.where(zoned, ticks - offset * SECOND_US, NO_TIME)
    return Stamps(ticks, zone_with_offsets(ticks[zoned], offset[zoned]), ends)


def _times_of_day(parts: Cells, absent: int) -> tuple[Ticks, Ticks]:
    """Return the time of day in each stamp's parts, and its offset."""
    (at, clocks), (then, rests) = (categories(pc.struct_field(parts, p)) for p in ("clock", "rest"))
    clock = np.array([_clock(text) if text else absent for text in clocks], np.int64)[at]
    half, offset = np.array([_rest(text) for text in rests], np.int64)[then].T
    good = (clock != NO_TIME) & (half > -2)
    clock = np.where(half >= 0, clock % (DAY_US // 2) + half * (DAY_US // 2), clock)
    fraction = pc.replace_substring(pc.struct_field(parts, "fraction"), ",", ".")
    fraction = pc.cast(pc.if_else(pc.equal(fraction, ""), None, fraction), pa.float64())
    micros = np.round(np.nan_to_num(np.asarray(fraction)) * SECOND_US).astype(np.int64)
    return np.where(good, clock + micros, NO_TIME), offset


def _clock(text: str) -> int:
    hour, minute, second = map(int, [*text.split(":"), "0"][:3])
    ticks = (hour * 3600 + minute * 60 + second) * SECOND_US
    return ticks if minute < 60 and second <= 60 and ticks <= DAY_US else NO_TIME


def _rest(text: str) -> tuple[int, int]:
    """Read what follows a time: 0 for am, 1 for pm, -1 for neither, -2 for nonsense; the offset."""
    found = re.fullmatch(_REST, text.strip())
    if not found:
        return -2, NO_TIME
    offset = offset_seconds(found[2].strip()) if found[2] else None
    return "ap".find((found[1] or "?").lower()), NO_TIME if offset is None else offset
