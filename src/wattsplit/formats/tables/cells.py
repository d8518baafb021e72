"""Columns of cells, as text or already typed, and the numbers in them."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wattsplit.errors import WattsplitError
from wattsplit.formats.vocabulary import Unit, parse_unit
from wattsplit.readings.resample import Floats, bounds
from wattsplit.readings.steps import Flags, Ticks

Cells = Any  # a pyarrow array, chunked or not, in which blank cells are null
BLANKS = ["", "nan", "NaN", "NA", "N/A", "null", "NULL", "None", "unavailable", "unknown", "-"]

_HUGE = 1e30  # infinity, and the largest float32, stand for no reading
NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
_LOOSE_NUMBER = re.compile(
    r"[='\"(\s$€£]*[+\-\u2212]?[.,]?\d[\d.,'\u2019\s]*(?:[eE][+-]?\d+)?[-)\"*]?\s*(?:[kKM]?[wW]h?)?"
)
_DIGITS, _SPACES = re.compile(r"\D*?([\d.,]+)[^\deE]*"), re.compile(r"[\s'\u2019]")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_SUFFIX = r"(?i)(?P<unit>[km]?(?:wh?|varh?|vah?)|v|a)$"


def is_text(cells: Cells) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def as_text(cells: Cells) -> Cells:
    return cells if is_text(cells) else pc.cast(cells, pa.string())


def sample(cells: Cells, size: int = 200) -> list[str]:
    """Return some cells that are not blank, from all through the column."""
    cells = cells.drop_null() if cells.null_count else cells
    if len(cells) > 4 * size:  # in a few blocks, since taking from chunks would join them first
        starts = np.linspace(0, len(cells) - size // 8, 8).astype(int)
        found = [cell for at in starts for cell in cells.slice(at, size // 8).to_pylist()]
    else:
        found = cells.to_pylist()
    return [text for cell in found if (text := str(cell).strip())]


def categories(cells: Cells) -> tuple[Ticks, list[str]]:
    """Return the distinct cells, blank included, and which of them each row holds."""
    cells = pc.fill_null(as_text(cells), "")
    names = pc.unique(cells)
    return np.asarray(pc.index_in(cells, names)), names.to_pylist()


def matches(cells: Cells, pattern: str) -> Flags:
    return np.asarray(pc.fill_null(pc.match_substring_regex(as_text(cells), pattern), False))


def looks_like_number(text: str) -> bool:
    return len(text) < 50 and bool(_LOOSE_NUMBER.fullmatch(text))


def holds_numbers(cells: Cells) -> bool:
    """Return whether a column is of numbers, some of which may be missing or spoilt."""
    if not is_text(cells):
        kinds = (pa.types.is_floating, pa.types.is_integer, pa.types.is_decimal)
        return any(kind(cells.type) for kind in kinds)
    found = [text for text in sample(cells, 64) if re.search(r"\d", text)]
    found = found or sample(cells.filter(matches(cells, r"\d")))
    return 2 * sum(map(looks_like_number, found)) > len(found)


def decimal_mark(texts: list[str]) -> str | None:
    """Return the decimal mark that some numbers show; `1,234` shows none."""
    votes = {".": 0, ",": 0}
    for text in texts:
        found = _DIGITS.fullmatch(_SPACES.sub("", text)) if "." in text or "," in text else None
        if not found or not (marks := [mark for mark in found[1] if mark in ".,"]):
            continue
        if len(marks) > 1 and len(set(marks)) == 1:
            votes["." if marks[0] == "," else ","] += 1
        elif not _THOUSANDS.fullmatch(found[1]):
            votes[marks[-1]] += 1
        if abs(votes["."] - votes[","]) >= 40:
            break
    return max(votes, key=lambda mark: votes[mark]) if any(votes.values()) else None


class Numbers(NamedTuple):
    """A column's values, the unit written in its cells, and the cells that were spoilt."""

    values: Floats
    unit: Unit | None = None
    spoilt: tuple[str, ...] = ()


def to_numbers(cells: Cells, usual_mark: str | None, where: str) -> Numbers:
    """Read numbers as people write them. `usual_mark` settles a column that is all like `1,234`."""
    if not is_text(cells):
        return Numbers(_floats(cells))
    texts = sample(cells)
    mark = decimal_mark(texts)
    if mark is None and matches(cells, r"\d[.,]\d{3}(?:\D|$)|,").any():
        texts = pc.unique(cells).drop_null().slice(0, 20_000).to_pylist()
        mark = decimal_mark(texts) or _unclear_mark(texts, usual_mark, where)
    try:
        if mark != ",":
            return Numbers(_floats(cells))
        if not matches(cells, r"\.").any():
            return Numbers(_floats(pc.replace_substring(cells, ",", ".")))
    except pa.ArrowInvalid:
        pass
    return _untidy_numbers(cells, mark or ".")


def _floats(cells: Cells) -> Floats:
    values = np.asarray(pc.cast(cells, pa.float64(), safe=False), np.float64)
    low, high = bounds(values)
    return values if max(high, -low) < _HUGE else np.where(np.abs(values) < _HUGE, values, np.nan)


def _unclear_mark(texts: list[str], usual_mark: str | None, where: str) -> str:
    """Choose for a column in which every mark could as well be between thousands."""
    marked = [text for text in texts if re.search(r"\d[.,]\d{3}(?![\deE])", text)]
    if not marked:
        return "."
    mark, other = (",", ".") if "," in marked[0] else (".", ",")
    whole = [int(text) for text in texts if re.fullmatch(r"-?\d{1,9}", text.strip())]
    if sum(abs(number) >= 100 for number in whole) >= 2 and max(map(abs, whole)) < 1000:
        return other  # 987 beside 1,234
    plain = [float(text) for text in texts if re.fullmatch(NUMBER, text)]
    if mark == "," and any(plain) and max(map(abs, plain)) < 100:
        return mark  # 2 or 1.5 beside 1,234
    if usual_mark is None and mark == ",":
        raise WattsplitError(
            f'{where} has numbers such as "{marked[0]}", where the comma may mark decimals or '
            "thousands. Save the file with plain numbers, such as 1234.5."
        )
    return usual_mark or mark


def _untidy_numbers(cells: Cells, mark: str) -> Numbers:
    codes, originals = categories(cells)
    text = pc.utf8_normalize(pa.array(originals, pa.string()), "NFKC")
    for pattern, plain in (
        (r"[\s\pZ'\x{2019}\"=$€£*]", ""),
        (r"[\x{2212}\x{2013}]", "-"),
        (r"^\((.*)\)$|^(.*\d)-$", r"-\1\2"),
    ):
        text = pc.replace_substring_regex(text, pattern, plain)
    which, suffixes = categories(pc.struct_field(pc.extract_regex(text, r"\d" + _SUFFIX), [0]))
    units = [parse_unit(suffix) for suffix in suffixes]
    unit = next((unit for unit in units if unit), None)
    scales = np.array([own.scale / unit.scale if own and unit else 1 for own in units])
    text = pc.replace_substring_regex(text, _SUFFIX, "")
    # Take out the other mark only where it stands between thousands.
    other = "," if mark == "." else r"\."
    grouped = matches(
        text, rf"^[+-]?[1-9]\d{{0,2}}(?:{other}\d{{2,3}})*{other}\d{{3}}(?:\{mark}\d*)?$"
    )
    text = pc.if_else(grouped, pc.replace_substring_regex(text, other, ""), text)
    text = pc.replace_substring(text, ",", ".")
    good = matches(text, NUMBER)
    values = _floats(pc.if_else(good, text, None)) * scales[which]
    spoilt = codes[(~good & matches(text, r"\d") & ~matches(text, r"^#"))[codes]]
    return Numbers(values[codes], unit, tuple(originals[code] for code in spoilt))
