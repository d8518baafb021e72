"""A logger writes zeros for a clamp that is not yet fitted. They measure nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wattsplit.appliances import kind_of
from wattsplit.readings import Finding
from wattsplit.splitting.measured.circuits import Circuit, Meter
from wattsplit.splitting.profile import EXPORT_W

_LEAST_DAYS, _MOST_DAYS = 3, 28  # that are compared on each side of a circuit's first reading
_WEEK = 7  # days on each side, for a load that people start: it may well rest for a few
_DAILY = 0.9  # of its days


def since_fitted(
    meter: Meter, circuits: Sequence[Circuit], notes: list[Finding]
) -> Iterator[Circuit]:
    """Yield the circuits, with gaps for the zeros from before their clamps were fitted.

    Where two begin on one day, the whole logger did, and the circuits that run less often with it.
    """
    firsts = {circuit: int(np.argmax(np.abs(circuit.watts) > 0)) for circuit in circuits}
    late = {c: row for c, row in firsts.items() if row and _was_there(meter, c, meter.days[row])}
    days = Counter(meter.days[row] for row in late.values())
    logger = min((row for row in late.values() if days[meter.days[row]] > 1), default=0)
    for circuit, first in firsts.items():
        row = late.get(circuit, logger if first >= logger else 0)
        if (circuit.watts[:row] == 0).any():
            when = f"{meter.readings.table.index[row]:%Y-%m-%d}"
            message = (
                f'"{circuit.columns[0]}" reads zero until {when}, as a clamp does before it is '
                "fitted. That is a gap."
            )
            notes.append(Finding("not_yet_fitted", message, {"column": circuit.columns[0]}))
            circuit = replace(circuit, watts=np.append(np.full(row, np.nan), circuit.watts[row:]))
        yield circuit


def _was_there(meter: Meter, circuit: Circuit, day: int) -> bool:
    """Return whether a circuit runs daily from this day on, and the mains shows nothing new.

    Heating and cooling do rest for a season, and the mains hides it if one follows the other.
    A fridge is too small to show, and is there from the start.
    """
    group = kind_of(circuit.name).group
    if day < _LEAST_DAYS or circuit.sign == "both" or group in ("heating", "cooling"):
        return False
    if circuit.sign == "generation":
        return meter.share((meter.days < day) & (meter.mains < EXPORT_W)) > 0
    mains, own = meter.daily(meter.mains), meter.daily(circuit.watts)
    later = slice(day + 1, day + 1 + _MOST_DAYS)
    sides = mains[:day][-_MOST_DAYS:], mains[later], own[later]
    before, after, own = (side[~np.isnan(side)] for side in sides)
    fridge = group == "refrigeration"
    if min(len(before), len(own)) < (_LEAST_DAYS if fridge else _WEEK):
        return False
    if np.mean(own != 0) < _DAILY:
        return False
    return bool(fridge or after.mean() - before.mean() < own.mean() / 2)
