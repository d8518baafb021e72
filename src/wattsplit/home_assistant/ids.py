"""The ids of wattsplit's statistics. None can fall, so generation has ids of its own."""

import re

from wattsplit.home_assistant.recorder import SOURCE
from wattsplit.readings.names import name_key, slug

BATTERY = "battery"
GENERATED = "_generated"


def statistic_id(part: str) -> str:
    """Return the id of what a part uses. That of what it gives ends in `GENERATED` as well."""
    id = f"{SOURCE}:{re.sub('_+', '_', slug(name_key(part)))}"
    return f"{id}_load" if id.endswith(GENERATED) else id


def sign_of(id: str) -> int:
    return -1 if id.endswith(GENERATED) else 1
