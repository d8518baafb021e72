"""The entries of a Green Button feed, read in one pass and within the limits."""

from dataclasses import dataclass, field

from wattsplit.errors import WattsplitError
from wattsplit.formats.options import NoReadingsError, check_limit
from wattsplit.readings.limits import MAX_XML_BYTES, MAX_XML_DEPTH

_RESOURCES = ("UsagePoint", "MeterReading", "ReadingType", "IntervalBlock", "LocalTimeParameters")


@dataclass(eq=False)
class Entry:
    """One resource of the feed."""

    kind: str = ""
    links: dict[str, list[str]] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    readings: list[tuple[float, int, float]] = field(default_factory=list)  # start, length, value

    @property
    def address(self) -> str:
        return self.links.get("self", [""])[0]

    @property
    def id(self) -> str:
        return self.address.rpartition("/")[2]


class _Collector:
    """A parser's target that keeps the entries' facts and readings, and builds no tree."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.entries = [Entry()]
        self.path: list[str] = []
        self.text: list[str] = []
        self.reading: dict[str, str] = {}

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition("}")[2]
        self.path.append(tag)
        self.text.clear()
        fix = "Check that it is a Green Button file"
        check_limit(self.name, len(self.path), MAX_XML_DEPTH, "levels of XML", fix)
        entry = self.entries[-1]
        if tag == "entry" or (tag in _RESOURCES and entry.kind not in ("", tag)):
            self.entries.append(Entry("" if tag == "entry" else tag))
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
            start, value = (float(reading.get(part) or "nan") for part in ("start", "value"))
            entry.readings.append((start, int(float(reading.get("duration") or 0)), value))
            reading.clear()
        elif "IntervalReading" in self.path[-2:]:
            reading[tag] = text
        elif text and len(entry.facts) < 100 and "interharmonic" not in self.path:
            entry.facts.setdefault(tag, text)


def parse_feed(name: str, data: bytes) -> list[Entry]:
    from defusedxml import DefusedXmlException
    from defusedxml.ElementTree import ParseError, XMLParser

    check_limit(name, len(data) / 2**20, MAX_XML_BYTES >> 20, "MB of XML")
    collector = _Collector(name)
    parser = XMLParser(target=collector, encoding="utf-8", forbid_dtd=True)
    try:
        parser.feed(data.lstrip())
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
