"""What the name of a circuit says about the loads on it."""

import re
from collections.abc import Iterable

from wattsplit.appliances.kinds import ALWAYS_ON, KINDS
from wattsplit.readings import OTHER

# What people write on a breaker or a plug, beside the data sets' names in the table of kinds.
_LABELS = {
    "fridge": "kühlschrank, koelkast",
    "dishwasher": "spülmaschine, geschirrspüler, vaatwasser",
    "washing_machine": "washer, clothes washer, waschmaschine, wasmachine",
    "dryer": "drier, tumble drier, trockner, wasdroger",
    "stove": "hob, cooktop, cooker, range",
    "heat_pump": "heatpump, wärmepumpe, warmtepomp",
    "air_conditioner": "ac, a c, aircon, air con, central air",
    "water_heater": "hot water, hot water heater, hot water tank, immersion, geyser",
    "ev": "evse, ev charger, ev charging, car charger, car charging, wallbox",
    "lighting": "lights",
}
_PHRASES = {
    phrase.strip().replace("_", " "): name
    for name, kind in KINDS.items()
    if name not in (OTHER, ALWAYS_ON, "unknown", "miscellaneous", "laundry")
    for phrase in (name, *kind.aliases.split(), *filter(None, _LABELS.get(name, "").split(",")))
} | {"laundry and dishes": "laundry"}
_KIND = rf"\b(?:{'|'.join(sorted(_PHRASES, key=len, reverse=True))})\b"
_OF_THE_METER = (
    r"\b(sensor|switch|smart|plug|socket|outlet|circuit|breaker|meter|ct|power|energy|active|"
    r"current|consumption|usage|total|today|daily|main|electric|the|other)\b"
)
# Before a kind's name, these make it another machine, or one of several loads.
_UNLIKE = r"\b(and|und|en|pool|spa|hand|air|pressure|gas|oil|solar|rice|slow|long|mid|driving)\b"
_LEG = re.compile(r"(?i)[\s_.-]+[(\[]?(l[123]|(leg|phase)[\s_-]*[123abc])[)\]]?$")


def circuit_name(label: str) -> str:
    """Return a circuit's name without its leg or phase, so that those of one load add up."""
    return _LEG.sub("", label) or label


def plain_kind(label: str) -> str | None:
    """Return the kind that a circuit plainly is: `Clothes Dryer`, `sensor.ev_charger_power`.

    `Oven light` and `Fridge & lights` are none. Nor is `Garage fridge`, which suggests another.
    """
    words = " ".join(re.findall(r"[^\W\d_]+|\d+", circuit_name(label).lower()))
    kinds = {_PHRASES[phrase] for phrase in re.findall(_KIND, words)}
    if len(kinds) != 1 or re.search(r"[&+,]|\w\w ?/", label.lower().replace("/dryer", "")):
        return None
    kind, (*before, after) = kinds.pop(), re.split(_KIND, words)
    before, after = (re.sub(_OF_THE_METER, "", part).split() for part in (" ".join(before), after))
    if not KINDS[kind].single:
        return None if before or after else kind
    numbered = all(word.isdigit() or word in ("a", "b") for word in after)
    return kind if numbered and not re.search(_UNLIKE, " ".join(before)) else None


def covers(measured: Iterable[str], appliances: Iterable[str]) -> list[str]:
    """Return the `appliances` of which the `measured` parts leave nothing to be found."""

    def kinds(name: str) -> set[str]:
        return set(KINDS[name].holds.split() or [name]) if name in KINDS else {name}

    covered = {kind for name in measured for kind in kinds(name)}
    return [name for name in appliances if kinds(name) <= covered]
