"""Green Button: the Atom feed of NAESB's Energy Services Provider Interface (ESPI)."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, tzinfo
from typing import Any

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.formats.containers import Document
from wattsplit.formats.fields import Field, pick_meters
from wattsplit.formats.options import NoReadingsError, Options
from wattsplit.formats.standards.atom import Entry, parse_feed
from wattsplit.formats.tables.timing import Timing
from wattsplit.formats.vocabulary import Meaning, Unit, parse_unit, unit_named
from wattsplit.formats.zones import fixed_zone, zone_with_offsets
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US, mode

_UNITS = {"72": "Wh", "38": "W", "73": "varh", "63": "var", "29": "V", "5": "A"}
_FLOWS = {"1": "import", "19": "export", "4": "mains", "20": "both"}  # forward, reverse, net, total
_ELECTRIC = ("", "0", "1", "2", "26")  # commodity: none given, or metered at any voltage
_REGISTERS = ("1", "2", "3", "9")  # accumulationBehaviour of a running total
_PHASES = {"128": "a", "129": "a", "64": "b", "65": "b", "32": "c", "33": "c"}
_PHASES |= {"512": "s1", "528": "s1", "256": "s2", "272": "s2"}  # the legs of a split phase
_ENERGY = (unit_named("Wh"), unit_named("kWh"))
_TARIFFS = ("tou", "consumptionTier", "cpp")


def read_green_button(document: Document, options: Options) -> list[list[Field]]:
    """Return the electric series of the usage point asked for: a table for each step."""
    name, entries = document.name, parse_feed(document.name, document.data)
    series: dict[Entry | None, dict[tuple[Any, ...], list[tuple[Entry, Entry]]]] = {}
    for block, kind, point in _blocks(name, entries):
        facts = kind.facts
        electric = (point.facts.get("kind", "0") if point else "0") == "0"
        electric &= facts.get("serviceType", "electric").lower().startswith("electric")
        extreme = facts.get("dataQualifier") in ("8", "9")  # the interval's maximum or minimum
        if electric and facts.get("commodity", "") in _ELECTRIC and _unit(facts) and not extreme:
            step = mode(_rows(name, block, kind)[:100, 1].astype(np.int64))
            what = ("uom", "flowDirection", "phase", *_TARIFFS)
            counts = facts.get("accumulationBehaviour") in _REGISTERS
            key = (_nominal(step), counts, *(facts.get(fact, "0") for fact in what))
            series.setdefault(point, {}).setdefault(key, []).append((block, kind))
    if not series:
        raise NoReadingsError(
            f"{name} is XML with no Green Button electricity readings. "
            "Download the usage of an electric meter, as Green Button XML or as CSV."
        )
    points = list(series)
    picked = pick_meters(name, _names(points), options) or [0]
    tables: dict[tuple[Any, ...], list[Field]] = {}
    for at in picked:
        part = f"meter {at}" if len(picked) > 1 else ""
        for key, blocks in series[points[at]].items():
            if found := _field(name, blocks, bool(key[1]), part, entries):
                account = re.fullmatch(r"\d{4,}", (points[at] or Entry()).id)
                found = replace(found, account=account[0]) if account else found
                tables.setdefault(key[:2], []).append(found)
    kept = [_without_totals(name, fields) for fields in tables.values()]
    energy = [t for t in kept if any(f.meaning.unit in _ENERGY and f.counter is False for f in t)]
    return energy or kept  # demand and register readings are only the second best


def _unit(facts: dict[str, str]) -> Unit | None:
    """Return the unit of a ReadingType, or of a block that names its own."""
    return parse_unit(_UNITS.get(facts.get("uom", ""), facts.get("unitOfMeasure", "")))


def _rows(name: str, block: Entry, kind: Entry) -> Floats:
    """Return each reading's start, length and value. Without a timePeriod, they fill the block."""
    rows, facts = np.array(block.readings, float), block.facts | kind.facts
    step = facts.get("intervalLength") or facts.get("secondsPerInterval")
    with suppress(ValueError):
        if np.isnan(rows[:, 0]).all():
            length = float(step or float(block.facts.get("duration", "nan")) / len(rows))
            rows[:, 0] = float(block.facts.get("start", "nan")) + np.arange(len(rows)) * length
            rows[:, 1] = length
    if not np.isfinite(rows[:, :2]).all():
        raise WattsplitError(f"{name} has readings with no time. Download it again, or as CSV.")
    return rows


def _without_totals(name: str, fields: list[Field]) -> list[Field]:
    """A total flow is forward plus reverse: with one other flow, it gives a register."""
    flows = {(f.meaning.flow, f.meaning.unit, f.meaning.part): f for f in fields}
    kept = [field for field in fields if not field.meaning.has("both")]
    for total in [field for field in fields if field not in kept]:
        what = total.meaning.unit, total.meaning.part
        taken, net, given = (flows.get((way, *what)) for way in ("import", "mains", "export"))
        if not (other := given or taken or net):
            kept.append(total)
        elif sum(map(bool, (taken, net, given))) == 1:
            if not np.array_equal(total.rows.ticks, other.rows.ticks):
                raise WattsplitError(f"{name} mixes import with export. Download it as CSV.")
            values = (total.values + net.values) / 2 if net else total.values - np.abs(other.values)
            way = "export" if taken else "import"
            meaning = total.meaning._replace(concepts=total.meaning.concepts | {way})
            kept.append(replace(total, meaning=meaning, values=values))
    return kept


def _nominal(seconds: int) -> int:
    """Return one step for all days and months, whose lengths vary."""
    return seconds if seconds < 23 * 3600 else 86400 if seconds <= 25 * 3600 else 30 * 86400


def _blocks(name: str, entries: list[Entry]) -> list[tuple[Entry, Entry, Entry | None]]:
    """Return each block with its ReadingType and UsagePoint, by the links or else by the order."""
    kinds = [entry for entry in entries if entry.kind == "ReadingType"]
    by_address = {entry.address: entry for entry in kinds}
    owners: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        if entry.kind in ("MeterReading", "UsagePoint"):
            for address in [entry.address, *entry.links.get("related", [])]:
                owners.setdefault((entry.kind, address), entry)

    def owner(kind: str, entry: Entry) -> Entry | None:
        for address in [*entry.links.get("up", []), entry.address]:
            while address:
                if (kind, address) in owners:
                    return owners[kind, address]
                address = address[: max(address.rfind("/", 0, 2000), 0)]
        return None

    found, last = [], {}
    leader = next((e for e in entries if e.readings or e.kind == "ReadingType"), None)
    kind_leads = len(kinds) == 1 or leader in kinds
    for entry in entries:
        last[entry.kind] = entry
        if not entry.readings:
            continue
        reading = owner("MeterReading", entry) or last.get("MeterReading", entry)
        linked = [by_address[a] for a in reading.links.get("related", []) if a in by_address]
        kind = linked[0] if linked else last.get("ReadingType", kinds[0]) if kind_leads else None
        kind = kind or (entry if "unitOfMeasure" in entry.facts else None)
        if kind is None:
            raise WattsplitError(
                f"{name} has readings with no ReadingType to give their unit. "
                "Download it again, or as CSV."
            )
        found.append((entry, kind, owner("UsagePoint", reading) or last.get("UsagePoint")))
    return found


def _names(points: list[Entry | None]) -> list[tuple[str, ...]]:
    """Return what --meter may call each usage point: the names that no other has, or its number."""
    titles = [(p.id, p.facts.get("title"), p.facts.get("name")) if p else () for p in points]
    names = [dict.fromkeys(own) for own in titles]
    uses = Counter(name for own in names for name in own)
    return [(*(n for n in own if n and uses[n] == 1), f"#{at}") for at, own in enumerate(names, 1)]


def _field(
    name: str, blocks: list[tuple[Entry, Entry]], counts: bool, part: str, entries: list[Entry]
) -> Field | None:
    facts = blocks[0][1].facts
    flow = _FLOWS.get(facts.get("flowDirection", ""), "consumption")
    if facts.get("flowDirection", "0") not in ("0", *_FLOWS) or not (unit := _unit(facts)):
        return None
    try:
        scaled = [
            _rows(name, block, kind)
            * [1, 1, 10.0 ** int(kind.facts.get("powerOfTenMultiplier", 0))]
            for block, kind in blocks
        ]
    except (ValueError, OverflowError):
        return None
    starts, lengths, values = np.concatenate(scaled).T
    starts = starts / 1000 if np.median(starts) > 1e11 else starts  # some write milliseconds
    ticks = starts.clip(-1e10, 1e11).astype(np.int64) * SECOND_US
    known = lengths.clip(max=1e8).astype(np.int64) * SECOND_US if (lengths > 0).all() else None
    timing = Timing(ticks, _zone(entries), None, known, ends=False)
    phase = _PHASES.get(facts.get("phase", ""), "")
    tou = " ".join(f"{kind}{facts[kind]}" for kind in _TARIFFS if facts.get(kind, "0") != "0")
    concepts = {flow, *(["phase"] if phase else []), *(["tariff"] if tou or part else [])}
    meaning = Meaning(frozenset(concepts), unit, part=" ".join(filter(None, [part, phase, tou])))
    label = f"{flow.replace('mains', 'net')} {meaning.part}".strip() + f" ({unit.name})"
    return Field(label, meaning, timing, values, counter=None if counts else False)


def _zone(entries: list[Entry]) -> tzinfo:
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
    seasons = np.array(["2023-01-15", "2023-07-15"], "datetime64[us]").view(np.int64)
    return zone_with_offsets(seasons, np.array([standard, standard + daylight]))
