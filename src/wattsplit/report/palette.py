"""One colour for each part, the same in every table and chart."""

from collections.abc import Iterable

from wattsplit.readings import OTHER
from wattsplit.readings.names import name_key

# Tol's and Okabe and Ito's palettes, moved apart until every pair differs by 15 or more in CIELAB
# under each of the three colour blindnesses. Common appliances keep theirs from report to report.
_RESERVED = {OTHER: "#cbd5df", "always_on": "#4a6469"}
_USUAL = {
    "dishwasher": "#0c6ec6",
    "heat_pump": "#e29703",
    "washing_machine": "#439d9f",
    "oven": "#8d1e48",
    "fridge": "#7cc4ed",
    "kettle": "#d35d00",
    "shower": "#332288",
    "dryer": "#eaa7a3",
    "ev": "#0f7536",
    "air_conditioner": "#9d90f1",
    "water_heater": "#793c0f",
    "microwave": "#a6459a",
    "solar": "#f8d23e",
}
PALETTE = (*_RESERVED.values(), *_USUAL.values())
INK = "#17222b"
# The whole meter's scale has several hues, so that it is taken for no one appliance.
METER_RAMP = ("#d3eed3", "#7fcdbb", "#35a3c0", "#22609f", "#0c2160")


def colours(parts: Iterable[str]) -> dict[str, str]:
    """Return a colour for each part. Give the largest first: past the palette come its tints."""
    chosen: dict[str, str | None] = {}
    usual = _RESERVED | _USUAL
    for part in parts:
        chosen[part] = usual.pop(name_key(part), None)
    spare = [colour for name, colour in usual.items() if name in _USUAL]
    rounds = range(1, len(chosen) // len(_USUAL) + 2)
    spare += [_mix(colour, 235, 0.55**n) for n in rounds for colour in _USUAL.values()]
    free = iter(spare)
    return {part: colour or next(free) for part, colour in chosen.items()}


def ramp(colour: str) -> list[str]:
    """Return the stops of a scale that begins at white and darkens all the way."""
    return [_mix(colour, 255, 0.5), colour, _mix(colour, 0, 0.5)]


def _mix(colour: str, grey: int, strength: float) -> str:
    levels = (round(grey + (level - grey) * strength) for level in bytes.fromhex(colour[1:]))
    return "#" + bytes(levels).hex()
