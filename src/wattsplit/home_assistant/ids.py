"""The ids of wattsplit's statistics. None can fall, so generation has ids of its own."""

import re
from collections.abc import Collection, Iterable

from wattsplit.home_assistant.recorder import SOURCE
from wattsplit.readings.names import name_key, slug

BATTERY = "battery"
GENERATED = "_generated"
_UNNAMED = re.compile(rf"{SOURCE}:load_([1-9]\d*)w")
_SAME_POWER = 1.12


def statistic_id(part: str) -> str:
    """Return the id of what a part uses. That of what it gives ends in `GENERATED` as well."""
    id = f"{SOURCE}:{re.sub('_+', '_', slug(name_key(part)))}"
    return f"{id}_load" if id.endswith(GENERATED) else id


def part_ids(parts: Iterable[str], in_use: Collection[str]) -> dict[str, str]:
    """Return each part's id. An unnamed load is called by its power, which wavers from one split
    to the next, so it keeps an id `in_use` that is near enough.
    """
    ids = {part: statistic_id(part) for part in parts}
    free = {id: int(m[1]) for id in {*in_use} - {*ids.values()} if (m := _UNNAMED.fullmatch(id))}
    for part, id in ids.items():
        if free and id not in in_use and (match := _UNNAMED.fullmatch(id)):
            watts = int(match[1])
            apart, nearest = min((max(w / watts, watts / w), own) for own, w in free.items())
            if apart <= _SAME_POWER:
                ids[part] = nearest
                del free[nearest]
    return ids


def sign_of(id: str) -> int:
    return -1 if id.endswith(GENERATED) else 1
