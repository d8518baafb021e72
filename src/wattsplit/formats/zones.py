"""Time zones, from their names and from the offsets of stamps."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from wattsplit.formats.vocabulary import entries, vocabulary
from wattsplit.readings.steps import SECOND_US, Ticks
from wattsplit.readings.wallclock import on_wall

_OFFSET = r"(?i)(?:utc|gmt)? ?([+\-\u2212])(\d{1,2})(?::?(\d\d))?(?::00)?"
_all_zones = cache(available_timezones)


def offset_seconds(text: str) -> int | None:
    """Return how far ahead of UTC `+01:00`, `GMT-5` or `CEST` is."""
    if found := re.fullmatch(_OFFSET, text):
        seconds = int(found[2]) * 3600 + int(found[3] or 0) * 60
        return None if seconds > 15 * 3600 else seconds if found[1] == "+" else -seconds
    hours = vocabulary()["offsets"].get(text.lower())
    return None if hours is None else round(hours * 3600)


def fixed_zone(seconds: int) -> tzinfo:
    return timezone(timedelta(seconds=seconds)) if seconds else UTC


def zone_named(name: str) -> tzinfo | None:
    """Return the zone with this name, in any letter case, or with this offset."""
    name = name.strip()
    if name in entries(vocabulary()["calendar"]["zones"]):  # listing all opens hundreds of files
        return ZoneInfo(name)
    if name.upper() != "UTC" and (same := [z for z in _all_zones() if z.lower() == name.lower()]):
        return ZoneInfo(same[0])
    return None if (seconds := offset_seconds(name)) is None else fixed_zone(seconds)


def zone_in(text: str) -> tzinfo | None:
    """Return the zone that a header names. `CET` or `EST` there may or may not mean summer time."""
    names = (
        r"(?i)[a-z]+(?:/[a-z_]+){1,2}|(?<![a-z])(?:utc|gmt)(?: ?[+-]\d{1,2}(?::?\d\d)?|(?![a-z/]))"
    )
    for name in re.findall(names, re.sub(r"(?<=[a-z])(?=UTC|Utc)", " ", text)):
        if name.lower() not in ("date/time", "dd/mm/yyyy") and (zone := zone_named(name)):
            return zone
    return None


def zone_with_offsets(utc: Ticks, offsets: Ticks) -> tzinfo:
    """Return a zone that has these offsets [s] at these times, or UTC if none is known to."""
    if (offsets == offsets[0]).all():
        return fixed_zone(int(offsets[0]))
    every = 1 + len(utc) // 2000
    utc, offsets = utc[::every].copy(), offsets[::every]
    shares: dict[tzinfo, float] = {UTC: 0.98}  # a stamp at the change may have either offset
    for zone in map(ZoneInfo, entries(vocabulary()["calendar"]["zones"])):
        shares[zone] = np.mean(on_wall(utc, zone) - utc == offsets * SECOND_US) + 1 / len(utc)
        if shares[zone] > 1:
            break
    return max(shares, key=lambda zone: shares[zone])
