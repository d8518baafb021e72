"""What a load's name says about it. A name that says nothing gets the careful answer."""

import re

_PROGRAMMES = r"dish ?washer|washing ?machine|washer|laundry|dryer|drier"
_CARS = r"\bev(se)?\b|\bcar( charg|\s*$)|vehicle|wallbox"
_TANKS = r"water ?heater|hot ?water|immersion|geyser"
_COLD = r"fridge|freezer|refrigerat"
_KITCHEN = r"kettle|microwave|oven|stove|cooker|\bhob\b|toaster|coffee|shower"
_ON_DEMAND = r"hair|hand|light|air dr|pressure|\bwash\b"  # a hand dryer, pool lights, a car wash
_WEATHER = r"heat|cool|chill|air|\bac\b|hvac|furnace|boiler|pump|\bfan|vent|light|pool|humid"


def _is(part: str, *patterns: str) -> bool:
    return bool(re.search("|".join(patterns), re.sub(r"[\W\d_]+", " ", part.lower())))


def is_flexible(part: str) -> bool:
    """Return whether a load could run at another time of day, with nobody the worse for it."""
    return _is(part, _PROGRAMMES, _CARS, _TANKS, r"\bpool\b") and not _is(part, _ON_DEMAND)


def is_year_round(part: str) -> bool:
    """Return whether a few weeks of a load can stand for a year."""
    return _is(part, _PROGRAMMES, _CARS, _COLD, _KITCHEN)


def is_cold(part: str) -> bool:
    """Return whether a load is a fridge or a freezer."""
    return _is(part, _COLD)


def follows_weather(part: str) -> bool:
    """Return whether the seasons are expected to change a load's use."""
    return _is(part, _WEATHER, _TANKS) and not is_cold(part)


def longest_pause(part: str) -> int:
    """Return the seconds for which a load may rest within one run."""
    return 1200 if _is(part, _PROGRAMMES, "oven") else 60 if is_cold(part) else 120


def spoken(part: str) -> str:
    """Return a part as a sentence names it: `the washing machine`, `the EV`, `press 2`."""
    words = " ".join(word.upper() if word in ("ev", "ac") else word for word in part.split("_"))
    return words if re.search(r"\d", part) or not part.islower() else f"the {words}"
