"""A TOML file to a Tariff, or to one line that says what is wrong with it."""

import os
import re
import tomllib
from collections.abc import Sequence
from decimal import Decimal
from difflib import get_close_matches
from numbers import Real
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath
from wattsplit.insight.billing import rules
from wattsplit.insight.billing.tariff import FORMAT_VERSION, Change, Tariff

TariffSource = Tariff | StrPath | float  # a tariff, its file, or the price of one kWh
Tariffs = TariffSource | Sequence[TariffSource] | None
MAX_BYTES = 1 << 18
_TABLES: dict[str, type[BaseModel]] = {
    "": Tariff,
    "import": rules.Rates,
    "export": rules.Rates,
    "periods": rules.TimeOfUse,
    "tiers": rules.Tier,
    "series": rules.Series,
    "standing": rules.Standing,
    "minimum": rules.Minimum,
    "credits": rules.Credit,
    "demand": rules.Demand,
    "demand.tiers": rules.DemandTier,
    "net_metering": rules.NetMetering,
    "changes": Change,
}


def load_tariff(path: StrPath) -> Tariff:
    """Read a tariff's file.

    Args:
        path: A TOML file. A series of prices that it names is looked for beside it.

    Raises:
        WattsplitError: The file is missing or is no tariff. The message points at the fault.
    """
    path = Path(path).expanduser()
    try:
        if not path.is_file():
            raise WattsplitError(f"there is no tariff file {path}. Check its name and folder.")
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise WattsplitError(f"cannot read {path}: {error.strerror}.") from error
    return _parse(data, path.name, {"file": path})


def as_tariff(tariff: TariffSource) -> Tariff:
    """Return a tariff, its file or the price of one kWh as a tariff."""
    if isinstance(tariff, Tariff):
        return tariff
    if isinstance(tariff, str | os.PathLike):
        return load_tariff(tariff)
    if isinstance(tariff, Real | Decimal) and not isinstance(tariff, bool):
        return Tariff.flat(float(tariff))
    raise WattsplitError(
        f"{tariff!r:.60} is no tariff. Give the price of one kWh, such as 0.30, or a tariff's file."
    )


def as_tariffs(tariff: Tariffs, price: float | None) -> list[Tariff]:
    """Return any tariffs, and then any flat price, as tariffs."""
    given = tariff if isinstance(tariff, Sequence) and not isinstance(tariff, str) else [tariff]
    return [as_tariff(each) for each in (*given, price) if each is not None]


def one_tariff(tariff: Tariffs, price: float | None) -> Tariff:
    """Return the tariff or the flat price of a bill, of which there must be just one."""
    if len(given := as_tariffs(tariff, price)) != 1:
        raise WattsplitError("a bill is under one tariff. Give one, or the price of one kWh.")
    return given[0]


def parse_tariff(data: bytes, name: str = "the tariff") -> Tariff:
    """Read a tariff that came without a folder, such as an upload. It opens no other file."""
    return _parse(data, name, {"alone": True})


def _parse(data: bytes, name: str, context: dict[str, Any]) -> Tariff:
    content = _read_toml(data, name)
    version = content.get("format_version", FORMAT_VERSION)
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise WattsplitError(
            f"{name} has format_version {version}, and this wattsplit reads up to "
            f"{FORMAT_VERSION}. Upgrade wattsplit."
        )
    try:
        return Tariff.model_validate({"name": Path(name).stem[:200], **content}, context=context)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the better thing to point at.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        message = " ".join(f"{name}: {_explain(first)}".split())
        raise WattsplitError(message if message[-1] in ".?" else f"{message}.") from None


def _read_toml(data: bytes, name: str) -> dict[str, Any]:
    from wattsplit.formats.containers.text import to_utf8

    not_one = f"{name} is not a tariff. Give a TOML text file, as in examples/tariffs"
    if Path(name).suffix.lower() in (".csv", ".tsv", ".xlsx", ".xls", ".parquet"):
        raise WattsplitError(f"{not_one}; it can name a file of prices under [import.series].")
    if len(data) > MAX_BYTES:
        raise WattsplitError(f"{not_one}, of at most {MAX_BYTES >> 10} kB.")
    try:
        text = to_utf8(name, data).decode().replace("\r\n", "\n").replace("\r", "\n")
    except WattsplitError:
        raise WattsplitError(f"{not_one}; this one is empty, or not text.") from None
    try:
        return _plain_keys(tomllib.loads(text.replace("\xa0", " ")), name)
    except RecursionError:
        raise WattsplitError(f"{not_one}; this one is nested too deeply.") from None
    except WattsplitError:
        raise
    except ValueError as error:
        raise WattsplitError(f"{name}{_explain_syntax(text, str(error))}") from None


def _plain_keys(value: Any, name: str) -> Any:
    """Let `Per-Day` and `per_day` be one key."""
    if isinstance(value, list):
        return [_plain_keys(item, name) for item in value]
    if not isinstance(value, dict):
        return value
    plain: dict[str, Any] = {}
    for key, item in value.items():
        if (spelt := re.sub("[- ]", "_", key.lower())) in plain:
            raise WattsplitError(f"{name} gives {spelt[:40]!r} twice. Keep one.")
        plain[spelt] = _plain_keys(item, name)
    return plain


def _explain_syntax(text: str, error: str) -> str:
    lines = text.rstrip().split("\n")
    found = re.search(r"at line (\d+)", error)
    number = min(int(found[1]), len(lines)) if found else len(lines)
    line = " ".join(lines[number - 1].split())[:80]
    hints = (
        (r"[\u201c\u201d\u201e\u2018\u2019]", "Use straight quotes"),
        (r"^\{\\rtf", "Save it as plain text"),
        (r'"[^"]*\\', "Write / in place of \\"),
        (r"=\s*-?(\d+,\d|\.\d)", "Write numbers like 0.30 or 1200"),
        (r"=\s*([$€£¥]\s*\d|-?[\d.]+\s*[^\d\s.:#,}-])", "Write the number alone, such as 0.30"),
        (r"=\s*([^\W\d]|\d+[:-]\d)[^\"]*$", 'Put text in quotes, such as hours = "07:00-23:00"'),
    )
    hint = next((hint for pattern, hint in hints if re.search(pattern, line)), None)
    if "twice" in error or "overwrite" in error:
        hint = "It is given twice; each of several periods begins with [[import.periods]]"
    cause = re.sub(r" \(at .*", "", error)[:80]
    hint = hint or f"{cause}. Write it as in examples/tariffs"
    return f", line {number}, is not valid TOML: `{line}`. {hint}."


def _explain(error: ErrorDetails) -> str:
    place, kind = error["loc"], error["type"]
    where = "".join(f" {at + 1}" if isinstance(at, int) else f".{at}" for at in place)[1:][:120]
    given = repr(error["input"])[:60]
    if place[:1] == ("holidays",):
        return f"{where} is {given}. Write them like holidays = [2025-12-25, 2026-01-01]"
    if place[-1:] == ("from",) and kind == "value_error":
        return f"{where} is {given}. Write it like from = 2025-04-01"
    if place[-1:] == ("ratchet",) and kind != "extra_forbidden":
        return f"{where} is {given}. Give a share, such as 0.8 for 80%"
    if kind == "value_error":
        return f"{where + ': ' if where else ''}{error['ctx']['error']}"
    if kind == "extra_forbidden":
        return f"{where} is no setting. {_suggest(place)}"
    if where == "import" and kind == "missing":
        return "it has no prices. Add a line [import], and under it one such as price = 0.30"
    if where == "net_metering.rule" and kind == "missing":
        return f'{where} is missing. Add rule = "monthly", "yearly" or "rollover"'
    if kind == "missing":
        return f"{where} is missing. Add it"
    if kind == "tuple_type" and place[-1] in _TABLES:
        return f"{where} is a list. Begin each entry with [[{where}]], in double brackets"
    if kind == "model_type":
        table = str(next(at for at in place[::-1] if isinstance(at, str)))
        return f"{where} is {given}, and must be a table with some of: {', '.join(_keys(table))}"
    if kind in ("float_type", "finite_number"):
        return f"{where} is {given}. Give a number without a unit, such as 0.30"
    return f"{where} is {given}. {error['msg'].replace('Input should', 'It must')}"


def _keys(table: str) -> list[str]:
    return [field.alias or key for key, field in _TABLES[table].model_fields.items()]


def _suggest(place: tuple[int | str, ...]) -> str:
    *tables, key = ["", *(at for at in place if isinstance(at, str))]
    keys = _keys(next(t for t in (".".join(tables[-2:]), tables[-1], "") if t in _TABLES))
    if key in _keys(""):
        return f"Move {key} to the top, above the first line in brackets"
    if not tables[-1] and key in _keys("import"):
        return "Put it under [import]"
    if close := get_close_matches(key, keys, 1):
        if close[0] in _TABLES and not tables[-1]:
            return f"Did you mean [{close[0]}], with some of: {', '.join(_keys(close[0]))}?"
        return f"Did you mean {close[0]}?"
    return f"There it can be: {', '.join(keys)}"
