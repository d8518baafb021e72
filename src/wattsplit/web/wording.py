"""Messages in the page's words: they name its fields, where a terminal's name options."""

import re

from starlette.requests import Request

from wattsplit.wording import FLAGS, Form, Wording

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
PAGE = Form(
    {"cumulative": "kind", "has_not": "has", "tariffs": "tariff", "circuits": "circuit"},
    LABELS,
    {
        option: {value: label.partition(": ")[0] for value, label in values.items()}
        for option, values in CHOICES.items()
    },
)
# Advice that a user of the page cannot follow.
_PHRASES = {
    r" /openapi\.json describes each request\.": "",
    r"Give a TOML text file, as in examples/tariffs.*": "Type the prices, or give a saved tariff.",
    r", export a shorter period, or start the server .*": ", or export a shorter period.",
    r"with `wattsplit teach`": "by marking its runs",
    r",? with `wattsplit train`": "",
    r"`other`": "Everything else",
}


def from_page(request: Request) -> bool:
    """Return whether the page sent a request. Programs get the lines that a terminal prints."""
    return request.headers.get("wattsplit-words") == "page"


def wording_for(request: Request) -> Wording:
    """Return how options are named in the answer to a request, and in the work that it starts."""
    return PAGE if from_page(request) or not request.url.path.startswith("/api/") else FLAGS


def for_page(message: str) -> str:
    """Return a message without advice for a terminal. A setting that begins it gets its label."""
    for pattern, words in _PHRASES.items():
        message = re.sub(pattern, words, message)
    place = re.match(r"([a-z_]+)(\.\d+[\w.]*)?: ", message)
    if place and PAGE.names.get(place[1], place[1]) in LABELS:
        return f"{PAGE.option(place[1])}: {message[place.end() :]}"
    return message
