"""Messages in the page's words: they name its fields, where a terminal's name options."""

import re

from starlette.requests import Request

# The page's fields by their settings. The forms take their labels from here too.
LABELS = {
    "price": "Price of one kWh",
    "night_price": "Night price",
    "night_hours": "Night hours",
    "export_price": "Export price",
    "daily_charge": "Daily charge",
    "currency": "Currency",
    "tariff": "Tariff files",
    "tz": "Time zone",
    "site": "Kind of site",
    "opening_hours": "Opening hours",
    "has": "I have",
    "circuit": "Circuits",
    "mains_only": "Use only the main meter",
    "unit": "Unit",
    "kind": "Kind of values",
    "meter": "Meter",
    "column": "Column",
    "date_order": "Dates",
    "stamps": "Each stamp marks",
    "multiplier": "Multiplier",
    "max_kw": "Highest power",
    "model": "Your own model",
    "marks": "Marks",
    "start": "From",
    "end": "To",
    "change": "First day after the change",
    "weather": "Weather file",
    "place": "Place",
    "battery": "Battery size",
    "battery_kw": "Battery power",
    "efficiency": "Battery efficiency",
    "solar": "Solar size",
    "tilt": "Slope of the panels",
    "azimuth": "Direction of the panels",
    "production": "Solar output file",
    "production_kw": "Size of that system",
    "cost": "Cost of it all",
}
# The values of the fields that are lists to choose from.
CHOICES = {
    "unit": {
        "W": "W: power in watts",
        "kW": "kW: power in kilowatts",
        "MW": "MW: power in megawatts",
        "Wh": "Wh: energy in watt-hours",
        "kWh": "kWh: energy in kilowatt-hours",
        "MWh": "MWh: energy in megawatt-hours",
    },
    "kind": {
        "counter": "A running total: as on the meter's dial",
        "interval": "Use in each interval",
    },
    "date_order": {"dmy": "Day first: 01/02 is 1 February", "mdy": "Month first: 01/02 is Jan 2"},
    "stamps": {"start": "The start of its interval", "end": "The end of its interval"},
    "site": {"home": "A home", "business": "A business"},
}
_SAME_FIELD = {"cumulative": "kind", "has_not": "has", "tariffs": "tariff"}
_PHRASES = {
    r" With --[a-z-]+ .*: .*kWh in .*": "",  # the page shows it beside each choice
    r" /openapi\.json describes each request\.": "",
    r"\(if --": "(with --",
    r"(--[a-z-]+) [A-Z]{2,}\b": r"\1",  # --place NAME
    r"(such as|as in) --[a-z-]+ ": r"\1 ",
    r"Give a TOML text file, as in examples/tariffs.*": "Type the prices, or give a saved tariff.",
    r", export a shorter period, or start the server .*": ", or export a shorter period.",
    r"with `wattsplit teach`": "by marking its runs",
    r",? (?:or use|with) `wattsplit train[^`]*`": "",
    r"`other`": "Everything else",
}
_ONLY_LISTS_CHOICES = r' Add --\w+ (?:"[^"]*", or another|\w+ or --unit \w+, or whichever it is)\.'
_VALUE = r'"[^"]*"|-?\d[\d.:-]*(?<![.:-])|[kM]?Wh?\b|' + "|".join(
    rf"{value}\b" for option, values in CHOICES.items() if option != "unit" for value in values
)
_OPTION = re.compile(rf"(?:\b([Aa]dd|[Gg]ive|[Ll]eave out) |(?<![^ (]))--([a-z-]+)(?: ({_VALUE}))?")


def from_page(request: Request) -> bool:
    """Return whether the page sent a request. Programs get the lines that a terminal prints."""
    return request.headers.get("wattsplit-words") == "page"


def for_page(message: str, asked: str = "") -> str:
    """Reword a message. `asked` is the setting whose choices are shown under it."""
    if asked:
        message = re.sub(_ONLY_LISTS_CHOICES, "", message)
    for pattern, words in _PHRASES.items():
        message = re.sub(pattern, words, message)
    if (place := re.match(r"([a-z_]+)(\.\d+[\w.]*)?: ", message)) and (label := _label(place[1])):
        message = f"{label}: {message[place.end() :]}"
    named = {asked}

    def reword(found: re.Match[str]) -> str:
        verb, option, value = found[1] or "", found[2].replace("-", "_"), found[3]
        if not (label := _label(option)):
            return found[0]
        value = value and CHOICES.get(option, {}).get(value, value).partition(": ")[0]
        if verb.lower() == "leave out":
            words = f"clear {label}"
        elif not value:
            words = f"fill in {label}" if verb else label
        elif option in named:
            words = f"choose {value}" if verb else value
        else:
            words = f"set {label} to {value}" if verb else f"{label} at {value}"
            named.add(option)
        return words[0].upper() + words[1:] if verb[:1].isupper() else words

    return _OPTION.sub(reword, message)


def _label(setting: str) -> str | None:
    label = LABELS.get(_SAME_FIELD.get(setting, setting))
    return label and f"“{label}”"
