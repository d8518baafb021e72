"""Green Button: the Atom feed of NAESB's Energy Services Provider Interface (ESPI)."""

import io
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser

from wattsplit.errors import WattsplitError
from wattsplit.formats.fields import Field, Rows, pick_meters
from wattsplit.formats.options import NoReadingsError, Options
from wattsplit.formats.timing import Timing
from wattsplit.formats.vocabulary import Meaning, unit_named
from wattsplit.formats.zones import fixed_zone, zone_with_offsets
from wattsplit.readings.limits import MAX_XML_BYTES, MAX_XML_DEPTH
from wattsplit.readings.steps import SECOND, mode
from wattsplit.readings.wallclock import to_index, to_ticks

_UNITS = {"72": "Wh", "38": "W", "73": "varh", "63": "var", "29": "V", "5": "A"}
_FLOWS = {"1": "import", "19": "export", "4": "mains"}  # forward, reverse, net
_ELECTRIC = ("", "0", "1", "2")  # commodity: none given, or metered on either side
_REGISTERS = ("1", "2", "3", "9")  # accumulationBehaviour of a running total
_PHASES = {"128": "a", "129": "a", "64": "b", "65": "b", "32": "c", "33": "c"}
_RESOURCES = ("UsagePoint", "MeterReading", "ReadingType", "IntervalBlock", "LocalTimeParameters")
_DAYLIGHT_RULE = "360E2000"  # the second Sunday in March, as in North America


@dataclass(eq=False)
class _Entry:
    """One resource of the feed."""

    kind: str = ""
    links: dict[str, list[str]] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    readings: list[tuple[int, int, float]] = field(default_factory=list)  # start, duration, value

    @property
    def address(self) -> str:
        return self.links.get("self", [""])[0]


class _Collector:
    """A parser's target that keeps the entries' facts and readings, and builds no tree."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.entries = [_Entry()]
        self.path: list[str] = []
        self.text: list[str] = []
        self.reading: dict[str, str] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        self.path.append(tag)
        self.text.clear()
        if len(self.path) > MAX_XML_DEPTH:
            raise WattsplitError(
                f"{self.name} nests its XML over {MAX_XML_DEPTH} deep, which is the limit. "
                "Check that it is a Green Button file."
            )
        entry = self.entries[-1]
        if tag == "entry" or (tag in _RESOURCES and entry.kind not in ("", tag)):
            self.entries.append(_Entry("" if tag == "entry" else tag))
        elif tag == "link":
            address = attributes.get("href", "").rstrip("/")
            entry.links.setdefault(attributes.get("rel", ""), []).append(address)
        elif tag in _RESOURCES:
            entry.kind = tag

    def data(self, text: str) -> None:
        self.text.append(text)

    def end(self, _: str) -> None:
        tag, text = self.path.pop(), "".join(self.text).strip()
        self.text.clear()
        entry, reading = self.entries[-1], self.reading
        if tag == "IntervalReading":
            if "start" in reading:
                value = float(reading.get("value") or "nan")
                length = int(float(reading.get("duration") or 0))
                entry.readings.append((int(float(reading["start"])), length, value))
            reading.clear()
        elif "IntervalReading" in self.path[-2:]:
            reading[tag] = text
        elif text and len(entry.facts) < 100 and "interharmonic" not in self.path:
            entry.facts.setdefault(tag, text)


def read_green_button(name: str, data: bytes, options: Options) -> list[list[Field]]:
    """Return the electric series of the usage point asked for: a table for each step."""
    entries = _parse(name, data)
    series: dict[_Entry | None, dict[tuple[Any, ...], list[tuple[_Entry, _Entry]]]] = {}
    for block, kind, point in _blocks(name, entries):
        facts = kind.facts
        electric = (point.facts.get("kind", "0") if point else "0") == "0"
        if electric and facts.get("commodity", "") in _ELECTRIC and facts.get("uom") in _UNITS:
            if facts.get("dataQualifier") in ("8", "9"):  # the interval's maximum or minimum
                continue
            step = mode(np.array([length for _, length, _ in block.readings[:100]]))
            what = ("uom", "flowDirection", "phase", "tou")
            counts = facts.get("accumulationBehaviour") in _REGISTERS
            key = (_nominal(step), counts, *(facts.get(fact, "0") for fact in what))
            series.setdefault(point, {}).setdefault(key, []).append((block, kind))
    if not series:
        raise NoReadingsError(
            f"{name} is XML with no Green Button electricity readings. "
            "Download the usage of an electric meter, as Green Button XML or as CSV."
        )
    points = list(series)
    picked = pick_meters(name, [_names(point, points) for point in points], options) or [0]
    tables: dict[tuple[Any, ...], list[Field]] = {}
    for at in picked:
        part = f"meter {at}" if len(picked) > 1 else ""
        for key, blocks in series[points[at]].items():
            if found := _field(blocks, key[1], part, entries):
                tables.setdefault(key[:2], []).append(found)
    return _best(list(tables.values()))


def _nominal(seconds: int) -> int:
    """Return one step for all days and months, whose lengths vary."""
    return seconds if seconds < 23 * 3600 else 86400 if seconds <= 25 * 3600 else 30 * 86400


def _best(tables: list[list[Field]]) -> list[list[Field]]:
    """Leave out demand and register readings, where there is energy for each interval."""

    def has_energy(fields: list[Field]) -> bool:
        return any(f.meaning.unit == unit_named("Wh") and f.counter is False for f in fields)

    return [fields for fields in tables if has_energy(fields)] or tables


def _parse(name: str, data: bytes) -> list[_Entry]:
    if len(data) > MAX_XML_BYTES:
        raise WattsplitError(
            f"{name} is XML of over {MAX_XML_BYTES >> 20} MB, which is the limit. "
            "Download a shorter period."
        )
    collector = _Collector(name)
    parser = XMLParser(target=collector, encoding="utf-8", forbid_dtd=True)
    stream = io.BytesIO(data.lstrip())
    try:
        while chunk := stream.read(1 << 20):
            parser.feed(chunk)
        parser.parser.Parse(b"", True)
    except WattsplitError:
        raise
    except DefusedXmlException as error:
        raise NoReadingsError(
            f"{name} is a web page, or XML with a document type, which Green Button never has. "
            "Download the readings again."
        ) from error
    except (ParseError, parser._error, ValueError, OverflowError) as error:
        raise WattsplitError(
            f"{name} is cut off or is not valid XML ({error}). Download it again."
        ) from error
    return collector.entries


def _blocks(name: str, entries: list[_Entry]) -> list[tuple[_Entry, _Entry, _Entry | None]]:
    """Return each block with its ReadingType and UsagePoint, by the links or else by the order."""
    kinds = [entry for entry in entries if entry.kind == "ReadingType"]
    by_address = {entry.address: entry for entry in kinds}
    owners: dict[tuple[str, str], _Entry] = {}
    for entry in entries:
        if entry.kind in ("MeterReading", "UsagePoint"):
            for address in [entry.address, *entry.links.get("related", [])]:
                owners.setdefault((entry.kind, address), entry)

    def owner(kind: str, entry: _Entry) -> _Entry | None:
        for address in [*entry.links.get("up", []), entry.address]:
            while address:
                if (kind, address) in owners:
                    return owners[kind, address]
                address = address[: max(address.rfind("/", 0, 2000), 0)]
        return None

    found, last = [], {}
    for entry in entries:
        last[entry.kind] = entry
        if not entry.readings:
            continue
        reading = owner("MeterReading", entry) or last.get("MeterReading", entry)
        linked = [by_address[a] for a in reading.links.get("related", []) if a in by_address]
        in_order = len(kinds) == 1 or next(e for e in entries if e.readings or e in kinds) in kinds
        kind = (
            linked[0]
            if linked
            else last.get("ReadingType", kinds[0])
            if kinds and in_order
            else None
        )
        if kind is None:
            raise WattsplitError(
                f"{name} has readings with no ReadingType to give their unit. "
                "Download it again, or as CSV."
            )
        found.append((entry, kind, owner("UsagePoint", reading) or last.get("UsagePoint")))
    return found


def _names(point: _Entry | None, points: list[_Entry | None]) -> tuple[str, ...]:
    """Return what --meter may call a usage point, first a name that no other has."""

    def own(entry: _Entry | None) -> list[str]:
        facts = entry.facts if entry else {}
        names = [
            entry.address.rpartition("/")[2] if entry else "",
            facts.get("title", ""),
            facts.get("name", ""),
        ]
        return [name for name in names if name]

    taken = {name for other in points if other is not point for name in own(other)}
    return (*(name for name in own(point) if name not in taken), f"#{points.index(point) + 1}")


def _field(
    blocks: list[tuple[_Entry, _Entry]], counts: bool, part: str, entries: list[_Entry]
) -> Field | None:
    facts = blocks[0][1].facts
    flow = _FLOWS.get(facts.get("flowDirection", ""), "consumption")
    if facts.get("flowDirection", "0") not in ("0", "20", *_FLOWS):
        return None
    try:
        scaled = [
            np.array(block.readings, float)
            * [1, 1, 10.0 ** int(kind.facts.get("powerOfTenMultiplier", 0))]
            for block, kind in blocks
        ]
    except (ValueError, OverflowError):
        return None
    starts, lengths, values = np.concatenate(scaled).T
    starts = starts / 1000 if np.median(starts) > 1e11 else starts  # some write milliseconds
    ticks = starts.clip(-1e10, 1e11).astype(np.int64) * SECOND
    known = lengths.clip(max=1e8).astype(np.int64) * SECOND if (lengths > 0).all() else None
    timing = Timing(ticks, _zone(entries, ticks), None, known, ends=False)
    phase, tou = _PHASES.get(facts.get("phase", ""), ""), facts.get("tou", "0").strip("0")
    concepts = {flow, *(["phase"] if phase else []), *(["tariff"] if tou or part else [])}
    unit = unit_named(_UNITS[facts["uom"]])
    meaning = Meaning(frozenset(concepts), unit, part=" ".join(filter(None, [part, phase, tou])))
    label = f"{'net' if flow == 'mains' else flow} {meaning.part}".strip() + f" ({unit.name})"
    return Field(label, meaning, Rows(timing), values, counter=None if counts else False)


def _zone(entries: list[_Entry], ticks: np.ndarray) -> tzinfo:
    """Return the zone that LocalTimeParameters describes, or UTC."""
    facts = next((e.facts for e in entries if e.kind == "LocalTimeParameters"), {})
    try:
        standard, daylight = int(facts["tzOffset"]), int(facts.get("dstOffset", 0))
    except (KeyError, ValueError):
        return UTC
    if abs(standard) > 15 * 3600:
        return UTC
    if not daylight or facts.get("dstStartRule", "").upper() in ("", "FFFFFFFF"):
        return fixed_zone(standard)
    seasons = to_ticks(
        to_index(np.array(["2023-01-15", "2023-07-15"], "datetime64[us]").view(np.int64))
    )
    return zone_with_offsets(seasons, np.array([standard, standard + daylight]))
