"""From a name to its kind, and to the words for it."""

import re

from wattsplit.appliances.kinds import KINDS, Kind
from wattsplit.readings import is_appliance
from wattsplit.readings.names import name_key

_ON_DEMAND = r"hair|hand|light|air dr|pressure|\bwash\b"  # a hand dryer, pool lights, a car wash
_STANDARD = {alias: name for name, kind in KINDS.items() for alias in kind.aliases.split()}


def kind_of(name: str) -> Kind:
    """Return what is known of a load.

    A name such as `garage fridge` says how a load is used, but not its colour or its power.
    """
    if known := KINDS.get(name_key(name)):
        return known
    words = re.sub(r"[\W\d_]+", " ", name.lower())
    like = next((k for k in KINDS.values() if k.words and re.search(k.words, words)), Kind(name))
    return Kind(
        name,
        group=like.group,
        flexible=like.flexible and not re.search(_ON_DEMAND, words),
        year_round=like.year_round,
        seasonal=like.seasonal,
        pause_seconds=like.pause_seconds,
    )


def standard_name(text: str) -> str:
    """Return the name for a data set's label; one that is not known keeps its words."""
    words = "_".join(re.findall(r"[^\W_]+", text.lower())) or "unknown"
    return _STANDARD.get(words, words if is_appliance(words) else f"{words}_load")


def label(name: str) -> str:
    """Return a part as a heading names it: `Washing machine`, `EV`."""
    words = _with_watts(name.replace("_", " "))
    return (name in KINDS and KINDS[name].label) or words[:1].upper() + words[1:]


def spoken(name: str) -> str:
    """Return a part as a sentence names it: `the washing machine`, `the EV`, `press 2`."""
    words = " ".join(word.upper() if word in ("ev", "ac") else word for word in name.split("_"))
    return _with_watts(words) if re.search(r"\d", name) or not name.islower() else f"the {words}"


def _with_watts(words: str) -> str:
    """Spell the id of an unnamed load with its unit: `load 1100 W`."""
    return re.sub(r"^(load \d+)w\b", r"\1 W", words)
