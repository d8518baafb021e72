"""Rows in which the mains has a reading and a sub-meter has none: an estimate, and its range."""

import numpy as np
import pandas as pd

from wattsplit.readings import DAY, Finding, describe_seconds
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags
from wattsplit.splitting.measured.circuits import Circuit, Meter
from wattsplit.splitting.ranges import Doubt

_HELD_SECONDS = 120
_TELLING_DAYS = 7
_WORTH_A_NOTE = 0.001  # of the time


def bridged(watts: Floats, meter: Meter) -> Floats:
    """Hold a circuit through a short dropout, which the model would take for a run of its own."""
    rows = _HELD_SECONDS // meter.readings.step
    if not rows or not (np.isnan(watts) & ~np.isnan(meter.mains)).any():
        return watts
    held = pd.Series(watts).ffill(limit=rows).to_numpy()
    return np.where(np.isnan(watts), np.minimum(held, meter.mains.clip(min=0)), watts)


def at_own_level(said: Floats, watts: Floats, meter: Meter) -> Floats:
    """Scale a rough estimate, so that in a circuit's gaps it has the mean that was measured.

    A fridge or the laundry changes less from month to month than such an estimate errs.
    """
    guessed = said[np.isnan(watts) & ~np.isnan(said)]
    if not guessed.any() or meter.readings.observed_seconds(watts) < _TELLING_DAYS * DAY:
        return said
    mean_w = meter.readings.kwh(watts) * 3.6e6 / meter.readings.observed_seconds(watts)
    return said * (mean_w / guessed.mean())


def filled(watts: Floats, said: Floats | None, other: Floats, meter: Meter) -> Floats:
    """Fill a circuit's gaps with what the model `said`, or else its usual power at that hour.

    That comes out of `other`, so a load gets no more than is there, and a source covers any export.
    """
    seen = ~np.isnan(watts)
    if (seen | np.isnan(other)).all():
        return watts
    sums, counts = (np.bincount(meter.hours[seen], own, 24) for own in (watts[seen], None))
    guess = np.where(counts, sums / counts.clip(min=1), sums.sum() / max(counts.sum(), 1))
    guess = guess[meter.hours] if said is None else np.where(said == said, said, guess[meter.hours])
    least = watts[seen].min(initial=0)
    return np.where(seen, watts, np.minimum(guess, np.maximum(other, least)))


def doubts_in_gaps(
    circuit: Circuit, whole: Floats, left: Floats, meter: Meter
) -> tuple[Doubt, ...]:
    """Return how much less and more a circuit can have drawn in each row of its gaps.

    A load drew from nothing up to its peak, or to what the others `left` of the mains.
    """
    gaps = np.isnan(circuit.watts) & ~np.isnan(whole)
    if not gaps.any():
        return ()
    seen = np.nan_to_num(circuit.watts)
    least = np.full(len(seen), min(seen.min(), 0))
    most = np.clip(np.fmax(left, whole), 0, max(seen.max(), 0))
    if circuit.sign == "generation":
        least = pd.Series(seen).groupby(meter.hours).transform("min").to_numpy()
    least, most = (_by_day(limit, seen, whole, gaps, meter) for limit in (least, most))
    room = np.where(gaps, [np.abs(whole), whole - least, most - whole], 0).clip(min=0)
    stretches = (s for s in meter.readings.stretches if gaps[s.rows].any())
    return tuple(Doubt(s.grid, room[:, s.rows].astype(np.float32)) for s in stretches)


def _by_day(limit: Floats, seen: Floats, whole: Floats, gaps: Flags, meter: Meter) -> Floats:
    """Cut a limit so that no day's gaps hold more than the fullest day that was measured.

    That day may be of another season, so they may also hold twice their estimate.
    """
    if meter.readings.observed_seconds(np.where(gaps, np.nan, whole)) < _TELLING_DAYS * DAY:
        return limit
    steps = np.concatenate([np.full(s.grid.size, s.step) for s in meter.readings.stretches])
    measured, guessed, asked = (
        np.bincount(meter.days, np.abs(watts) * steps)
        for watts in (seen, np.where(gaps, whole, 0), np.where(gaps, limit, 0))
    )
    allowed = np.maximum(measured.max(), 2 * guessed)
    share = np.minimum(allowed / np.maximum(asked, 1e-9), 1)[meter.days]
    return np.where(limit == 0, 0, whole + (limit - whole) * share)


def gap_note(circuit: Circuit, whole: Floats, meter: Meter) -> list[Finding]:
    gaps, readings = np.isnan(circuit.watts), meter.readings
    if (share := meter.share(gaps)) < _WORTH_A_NOTE:
        return []
    guessed = np.where(gaps, whole, np.nan)
    seconds, kwh = readings.observed_seconds(guessed), readings.kwh(guessed)
    message = (
        f"{circuit.name} was not measured for {describe_seconds(seconds)} ({share:.1%} of the "
        f"time). Its {abs(kwh):,.1f} kWh in that time are an estimate, and its range allows for it."
    )
    evidence: dict[str, float | int | str] = {
        "part": circuit.name,
        "seconds": seconds,
        "kwh": round(kwh, 6),
    }
    return [Finding("submeter_gaps", message, evidence)]
