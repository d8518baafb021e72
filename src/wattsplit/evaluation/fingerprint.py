"""Recognising training data again, whatever its file name, format, step or cut.

A fingerprint has one hex digit an hour: the mains in steps of 2%, modulo 16. That is enough to
match a recording, and too little to read the site's power from a shared model.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from wattsplit.model import TrainingSite
from wattsplit.readings import MAINS, Readings, resample

_GAP = "-"
_MIN_HOURS = 5
_MIN_SHIFTED_HOURS = 72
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
    return matching_share(fingerprint(readings), (site.fingerprint for site in training))


def matching_share(mark: dict[int, str], others: Iterable[dict[int, str]]) -> float:
    """Return the share of a fingerprint's hours that others of the same recording also hold."""
    own = _by_hour(mark)
    seen = np.zeros(len(own), bool)
    for theirs in (_by_hour(other) for other in others if other):
        # Wall-clock stamps are some whole hours off, and in summer one more.
        for shifts in [(0,), *((hours, hours + 1) for hours in range(-14, 14))]:
            apart = np.array([theirs.reindex(own.index + by).to_numpy() for by in shifts])
            apart = (apart - own.to_numpy() + 1) % 16
            shared = ~np.isnan(apart).all(axis=0)
            least = _MIN_SHIFTED_HOURS if any(shifts) else _MIN_HOURS
            if (
                shared.sum() >= least
                and (apart <= 2).any(axis=0).sum() >= _MIN_MATCH * shared.sum()
            ):
                seen |= shared
                break
    return float(seen.mean()) if len(own) else 0.0


def _by_hour(stretches: dict[int, str]) -> pd.Series:
    codes = {
        hour: code
        for first, digits in stretches.items()
        for hour, digit in enumerate(digits, first)
        if (code := "0123456789abcdef".find(digit)) >= 0
    }
    return pd.Series(list(codes.values()), pd.Index(list(codes), dtype="int64"), dtype=float)


def describe_site(site: Readings) -> TrainingSite:
    """Return what a model's card records about a source of its training data."""
    metered = site.column(MAINS if MAINS in site.table else site.appliances[0])
    return TrainingSite(
        name=site.name,
        days=round(site.observed_seconds(metered) / 86400, 2),
        step=site.step,
        appliances=tuple(site.appliances),
        fingerprint=fingerprint(site),
    )
