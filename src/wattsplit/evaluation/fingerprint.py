"""Recognising training data again, whatever its file name, format, step or cut.

A fingerprint has one hex digit an hour: the mains in steps of 2%, modulo 16. That is enough to
match a recording, and too little to read the site's power from a shared model.
"""

from collections.abc import Iterable

import numpy as np

from wattsplit.model import TrainingSite
from wattsplit.readings import MAINS, Readings, resample

_GAP = "-"
_MIN_HOURS = 5
_MIN_MATCH = 0.8  # by chance, 3 hours in 16 match


def fingerprint(readings: Readings) -> dict[int, str]:
    """Return each stretch's digits, keyed by its first hour since 1970."""
    digits = np.array(list(f"0123456789abcdef{_GAP}"))
    mains, result = readings.column(MAINS), {}
    for stretch in readings.stretches:
        hours = stretch.grid.at_step(3600)
        level = np.log1p(np.abs(resample(mains[stretch.rows], stretch.grid, hours))) * 50
        if (level > 0).any():
            code = np.where(level > 0, level % 16, 16).astype(int)
            result[hours.start // 3600] = "".join(digits[code])
    return result


def trained_share(readings: Readings, training: Iterable[TrainingSite]) -> float:
    """Return the share of the readings' hours that were in the training data."""
    own = _by_hour(fingerprint(readings))
    seen: set[int] = set()
    for site in training:
        theirs = _by_hour(site.fingerprint)
        shared = own.keys() & theirs.keys()
        matches = sum((own[hour] - theirs[hour]) % 16 in (15, 0, 1) for hour in shared)
        if len(shared) >= _MIN_HOURS and matches >= _MIN_MATCH * len(shared):
            seen |= shared
    return len(seen) / len(own) if own else 0.0


def _by_hour(stretches: dict[int, str]) -> dict[int, int]:
    return {
        hour: code
        for first, digits in stretches.items()
        for hour, digit in enumerate(digits, first)
        if (code := "0123456789abcdef".find(digit)) >= 0
    }
