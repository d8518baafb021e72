"""What the user says where a file does not."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import Any, TypedDict, Unpack

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.vocabulary import Unit, fold, parse_unit
from wattsplit.formats.zones import zone_named
from wattsplit.readings import Finding


class NoReadingsError(WattsplitError):
    """A file or sheet holds no electricity readings. Beside others that do, it is passed over."""


class UnclearError(WattsplitError):
    """The source does not say something, and an argument of `read` must.

    Attributes:
        option: That argument's name.
        choices: Its likely values.
        meanings: What the source comes to under each choice, where that is known.
        names: What else the source calls a choice.
    """

    def __init__(self, message: str, option: str = "", choices: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.option = option
        self.choices = list(dict.fromkeys(choices))
        self.meanings: dict[str, str] = {}
        self.names: dict[str, str] = {}


def ask(cause: str, option: str, fixes: dict[str, str]) -> UnclearError:
    """Return a question. `fixes` says when each choice is the right one."""
    return UnclearError(f"{cause}. {wording.choose(option, fixes)}.", option, fixes)


def check_limit(name: str, count: float, most: int, what: str, fix: str = "") -> None:
    if count > most:
        cause = f"{name} has {math.ceil(count):,} {what}, and the limit is {most:,} {what}"
        raise WattsplitError(f"{cause}. {fix or 'Export less at a time'}.")


class ReadOptions(TypedDict, total=False):
    """The options of `wattsplit.read`, which describes them."""

    unit: str | None
    cumulative: bool
    meter: str | None
    column: str | None
    tz: str | tzinfo | None
    date_order: str | None
    multiplier: float | None
    stamps: str | None
    kind: str | None
    max_kw: float | None


@dataclass(frozen=True)
class Options:
    """The checked options of one `read`, and what it has learnt and noticed so far."""

    unit: Unit | None = None
    kind: str | None = None  # of energy: counter or interval
    meter: str | None = None
    column: str | None = None
    zone: tzinfo | None = None
    date_order: str | None = None
    multiplier: float | None = None
    stamps: str | None = None
    max_kw: float | None = None
    is_load: bool = False  # the file is one appliance's, beside its site's mains
    plugs: bool = False  # a file of appliances alone is welcome as that
    overrule: bool = False  # `unit` counts even where the file gives another
    used: set[str] = field(default_factory=set)  # options that found their mark, or are not needed
    findings: list[Finding] = field(default_factory=list)
    orders_seen: set[str] = field(default_factory=set)

    @classmethod
    def checked(cls, **given: Unpack[ReadOptions]) -> "Options":
        unit, cumulative, tz = given.get("unit"), given.get("cumulative"), given.get("tz")
        kind = _one_of("kind", "kind of energy", given.get("kind"), "counter", "interval")
        if cumulative and kind == "interval":
            cause = f"{wording.option('cumulative')} says that it is a counter"
            raise WattsplitError(f"{cause}. {wording.leave_out('kind')}.")
        kind = "counter" if cumulative else kind
        known = None if unit is None else parse_unit(unit)
        if unit is not None and (known is None or known.quantity != "active"):
            raise _wrong("unit", unit, "unit", "W, kW, MW, Wh, kWh or MWh")
        if known and kind == "counter" and not known.is_energy:
            raise WattsplitError(
                f"a counter holds energy, and {known.name} is power. "
                f"{wording.leave_out('cumulative')}, or set {wording.option('unit')} to {unit}h."
            )
        order = _one_of("date_order", "date order", given.get("date_order"), "dmy", "mdy")
        zone = zone_named(tz) if isinstance(tz, str) else tz
        if tz is not None and zone is None:
            raise _wrong("tz", tz, "time zone", "a name such as Europe/Berlin")
        names = given.get("meter"), given.get("column")
        meter, column = (None if text is None else str(text) for text in names)
        stamps = _one_of("stamps", "edge", given.get("stamps"), "start", "end")
        factor = _number(given, "multiplier", -1e9, "multiplier", "such as 40, or -1")
        limit = _number(given, "max_kw", 0, "power", "above 0, such as 12")
        return cls(known, kind, meter, column, zone, order, factor, stamps, limit)

    def note(self, name: str, message: str, **evidence: float | int | str) -> None:
        self.findings.append(Finding(name, message, evidence))


def _wrong(option: str, value: object, what: str, right: str) -> WattsplitError:
    return WattsplitError(f'"{value}" is no {what}. Set {wording.option(option)} to {right}.')


def _one_of(option: str, what: str, value: str | None, *allowed: str) -> str | None:
    if value is not None and str(value).lower() not in allowed:
        raise _wrong(option, value, what, " or ".join(allowed))
    return value and value.lower()


def _number(options: Any, option: str, least: float, what: str, like: str) -> float | None:
    if (given := options.get(option)) is None:
        return None
    with suppress(ValueError, TypeError):
        if least <= float(given) <= 1e9 and abs(float(given)) >= 1e-9:
            return float(given)
    raise _wrong(option, given, what, f"a number {like}")


def listed(names: Iterable[str], most: int = 6) -> str:
    """Return some names for a message."""
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(f'"{" ".join(name.split())[:80]}"' for name in names[:most]) + more


def matching(wanted: str, names: Sequence[Sequence[str]]) -> list[int]:
    """Return which things an option picks, each of which has several names. `A+B` picks both."""

    def plain(text: str) -> str:
        return " ".join(fold(text).split())

    def exactly(text: str) -> list[int]:
        same = [at for at, own in enumerate(names) if text in own]
        return same or [at for at, own in enumerate(names) if plain(text) in map(plain, own)]

    picked: list[int] = []
    pending = ""
    for piece in [wanted] if exactly(wanted) else wanted.split("+"):
        pending += piece
        found = exactly(pending) if pending.strip() else []
        picked += found
        pending = "" if found else pending + "+"  # the plus may belong to a name
    return [] if pending else sorted(set(picked))


def difference(wanted: str, names: Sequence[Sequence[str]]) -> tuple[list[int], list[int]]:
    """Return which things `A+B-C` adds, and which it takes away."""
    if found := matching(wanted, names):
        return found, []
    for at in [at for at, letter in enumerate(wanted) if letter == "-"]:
        found, rest = matching(wanted[:at], names), wanted[at + 1 :]
        less = [n for part in difference(rest, names) for n in part] if found else []
        if found and less:
            return found, less
    return [], []
