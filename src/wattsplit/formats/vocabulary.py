"""What a label means, by the words and units of vocabulary.toml."""

import re
import tomllib
import unicodedata
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

_LONGEST_LABEL = 300  # characters that are looked at
_LETTERS = str.maketrans({"ø": "o", "æ": "ae", "ł": "l", "đ": "d"})
_RATIO = (  # a price, an intensity or a share; but "Energy/kWh" only gives a unit
    r"(?:\b(?:p|c|ct|snt|[öø]re|g|kg)\s*/|(?i:\bper[ _]))\s*(?i:[km]?wh)\b"
    r"|(?i:wh?\s*/\s*m[2²])|[$€£¥%°¢]"
)

# Before a unit: "x10 W", "万kW", "(0.1 kWh)". But "(10 kW)" may be a rating.
_FACTOR = r"(?:(?<![^\W_])[x\u00d7*] ?(10+|0[.,]0*1)|([千万])|(?<=[(\[])(0[.,]0*1|1/10+)) ?$"
# After one, which makes it some other unit: "watt-minutes", "W·s", "kWh/day", "kWh x 1000".
_ALTERED = (
    r"(?i)[_·*-](?:second|minute)| (?:second|minute)s|[·*]s\b| ?/ ?(?:d|day|year|kwp|sq|ft|sf)\b"
    r"| ?[/x\u00d7*] ?10+ ?(?:[)\]]|$)"
)

_APART = (  # units in two pieces: "kilo watt", "k Wh", "kW-h"
    r"(?i)(?<![a-z])(k|kilo|mega|(?<=[(\[])m)[ _-](w(?:hs?|atts?)?|varh?)(?![a-z])",
    r"(?i)(?<![a-z])([km]?w|k?var)[ _·.*-](h|hrs?)(?![a-z])",
)


class Unit(NamedTuple):
    """A unit, with the factor to watts, watt-hours or their like."""

    name: str
    quantity: str  # active, reactive, apparent, voltage or current
    is_energy: bool
    scale: float


def unit_named(name: str) -> Unit:
    """Return a unit by its proper symbol, such as `kWh`."""
    base = name.lstrip("kMm").removesuffix("h")
    quantities = {"W": "active", "var": "reactive", "VA": "apparent", "V": "voltage"}
    scale = {"k": 1e3, "M": 1e6, "m": 1e-3}.get(name[0], 1.0)
    return Unit(name, quantities.get(base, "current"), name.endswith("h"), scale)


class Meaning(NamedTuple):
    """The concepts that a label names, its unit, and the words that are left."""

    concepts: frozenset[str] = frozenset()
    unit: Unit | None = None
    unknown: tuple[str, ...] = ()
    part: str = ""  # what tells it from the other phases or registers of its meter

    def has(self, *concepts: str) -> bool:
        """Return whether the label names any of these."""
        return not self.concepts.isdisjoint(concepts)

    @property
    def quantity(self) -> str | None:
        """What is measured; None for gas, money and whatever else is not electricity."""
        active = self.unit is not None and self.unit.quantity == "active"
        if self.has("multiplier"):
            return None
        if self.has("money", "statistic", "weather", "fuel"):
            circuit = self.has("appliance") and not self.has("money") and active
            return "active" if circuit and not self.has("statistic") else None
        if self.unit and not active:
            return self.unit.quantity
        for quantity in ("power_factor", "reactive", "apparent", "voltage", "current"):
            says_active = active or self.has("power", "energy", "consumption")
            if self.has(quantity) and not (quantity in ("voltage", "current") and says_active):
                return quantity
        if not active and self.has("other", "supply", "device", "zone", "year", "month"):
            return None
        return "active"

    @property
    def flow(self) -> str | None:
        """Where the energy goes, as far as the label says."""
        if self.has("import", "delivered") and self.has("export"):
            return "mains"
        if self.has("appliance") and not self.has("mains"):
            return "appliance"
        if self.has("inner", "own_supply", "battery"):
            return "inner"
        for flow in ("export", "import", "production", "delivered", "mains", "consumption"):
            if self.has(flow):
                return "import" if flow == "delivered" else flow
        if self.unknown or not self.has("main", "place"):
            return None
        return "mains" if self.has("main") else "consumption"


@cache
def vocabulary() -> dict[str, Any]:
    """Return the tables of vocabulary.toml."""
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def entries(text: str) -> list[str]:
    """Split one of the vocabulary's lists."""
    return [entry.strip() for entry in text.replace("\n", ",").split(",") if entry.strip()]


def fold(text: str) -> str:
    """Return text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_LETTERS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


@cache
def _needles() -> list[tuple[str, str, bool]]:
    """Return each entry as text to look for, its concept, and whether it must stand alone."""
    words = [(word, name) for name, own in vocabulary()["words"].items() for word in entries(own)]
    edges = re.compile(r"(?<= )=| \*|\* ")  # a star takes the place of the word's edge
    return [(edges.sub("", f" {fold(entry)} "), name, entry[0] == "=") for entry, name in words]


@cache
def _spellings() -> dict[str, str]:
    return {word: name for name, own in vocabulary()["units"].items() for word in entries(own)}


def parse_unit(text: str) -> Unit | None:
    """Return the unit that is all of `text`, brackets apart."""
    bare = re.sub(r"[\s\-_.·*()\[\]\"'\u05f4]", "", unicodedata.normalize("NFKC", text))
    bare = re.sub(r"(?i)(?<=w)h(?:/|per)h(?:r|our)?$", "", bare)  # kWh per hour
    name = bare if bare in ("mW", "mWh") else _spellings().get(bare.casefold())
    return unit_named(name) if name else None


def take_unit(label: str) -> tuple[Unit | None, str]:
    """Return the unit in a label, and the label without it."""
    label = unicodedata.normalize("NFKC", label)
    for apart in _APART:
        label = re.sub(apart, r"\1\2", label)
    words = r"(?i)[^\W\d_]*watt[ _-]?hours?|[km]?wh ?(?:/|per) ?h(?:r|our)?\b|"
    words += r"квт[ ·*.]?(?:ч|год)|ב?קוט\W*ש|[a-z]+|[^\W\d_]+"
    found = []
    for word in re.finditer(words, label):
        start, end = word.span()
        unit = parse_unit(word[0])
        glued = r"(?i:[km]wh|kw|kvarh?)$|(?<=[a-z])(?:Wh|W|Watts)$|^(?i:kwh)"
        if unit is None and (inner := re.search(glued, word[0])):
            unit, start, end = parse_unit(inner[0]), start + inner.start(), start + inner.end()
        if unit is None:
            continue
        bracketed = bool(re.match(r"[(\[].+[)\]]$", label[max(start - 1, 0) : end + 1]))
        last = not re.search(r"[^\W\d_]{2}", label[end:])
        if unit.name == "A" and not (bracketed and meaning_of(label[: start - 1]).has("current")):
            continue  # more often a phase
        if end - start > 1 or bracketed or last:
            found.append((unit.name not in ("V", "A"), bracketed, end - start, start, unit))
    if not found:
        return None, label
    *_, length, start, unit = max(found)
    if re.match(_ALTERED, label[start + length :]):
        return None, label
    if factor := re.search(_FACTOR, label[:start]):
        over, _, under = (factor[1] or factor[3] or "").replace(",", ".").partition("/")
        times = {"千": 1e3, "万": 1e4}.get(factor[2]) or float(over) / float(under or 1)
        unit = unit._replace(scale=unit.scale * times)
        start, length = factor.start(), length + start - factor.start()
    rest = label[:start] + " " + label[start + length :]
    rest = " ".join(re.sub(r"[(\[]\s*[)\]]", "", rest).split()).strip(" _.,:/")
    return unit, re.sub(r"^- | -$|(?<=\w\w)-$", "", rest)  # but A- keeps its sign


def short_label(label: str) -> str:
    """Return a label without its unit."""
    return take_unit(label)[1] or label


def _words(label: str) -> str:
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)
    text = re.sub(r"(?<![\w])([+-])([apqr])(?![a-z])", r"\2\1 ", fold(text))
    text = re.sub(r"(?<![a-z])([aepqr]) ?\+", r"\1 plus ", text)
    text = re.sub(r"(?<![a-z])([aepqr])[-\u2212](?![a-z0-9])", r"\1 minus ", text)
    text = re.sub(r"\b1-[01]:(?=\d+\.\d)|\b1\.[01]\.(?=[\d.]{5,}\.255)", "", text)  # OBIS's medium
    text = re.sub(r"[(\[]l[)\]]| in l$", " litre", text)  # elsewhere an L is a phase
    step = r"(?<!\d)(?:[15]|\d\d)[ _-]?min(?:ute|uten|s|utes)?(?![a-z])"
    text = re.sub(step, " ", text)
    ids = r"\d{6}\d*[a-z\d]?[a-z\d]?(?![a-z])"  # whose last letter is no phase
    return " " + " ".join(re.findall(rf"{ids}|\d+|[^\W\d_]+", text)) + " "


@lru_cache(maxsize=4096)
def meaning_of(label: str) -> Meaning:
    """Return what a header, a register's name or a file's name says."""
    label = label[:_LONGEST_LABEL]
    unit, rest = take_unit(label)
    text = _words(rest)
    hits = [
        (at + needle.startswith(" "), at + len(needle.rstrip()), concept)
        for needle, concept, alone in _needles()
        if needle in text and (needle == text or not alone)
        for at in range(len(text))
        if text.startswith(needle, at)
    ]
    hits = [
        (low, high, concept)
        for low, high, concept in hits
        if not any(a <= low and high <= b and b - a > high - low for a, b, _ in hits)
    ]
    concepts = {concept for *_, concept in hits}
    if re.search(_RATIO, label) or ("credit" in concepts and not unit):
        concepts.add("money")
    unknown, part = [], []
    for word in re.finditer(r"\S+", text):
        own = {concept for low, high, concept in hits if low < word.end() and word.start() < high}
        mark = not own and (word[0] in ("a", "b", "c") or re.fullmatch(r"\d", word[0]))
        if mark:
            concepts.add("number" if word[0].isdigit() else "letter")
        if mark or own & {"phase", "tariff", "controlled", "day", "route"}:
            part.append(word[0])
        elif not own or "appliance" in own:
            unknown.append(word[0])
    if "phase" in concepts:
        part += [word for word in unknown if len(word) == 1]
    return Meaning(frozenset(concepts), unit, tuple(unknown), " ".join(part))
