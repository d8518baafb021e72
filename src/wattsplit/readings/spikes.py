"""Readings of the main meter that no site could have drawn."""

from dataclasses import replace

import numpy as np

from wattsplit.readings.columns import MAINS
from wattsplit.readings.types import Finding, Readings

LEAST_W = 100_000
_TIMES_USUAL_PEAK = 100


def drop_mains_spikes(readings: Readings) -> Readings:
    """Turn lone rows above 100 kW, and a hundred times the site's usual peak, into gaps."""
    mains = readings.column(MAINS)
    if not (np.fmax.reduce(mains) > LEAST_W or np.fmin.reduce(mains) < -LEAST_W):
        return readings
    size = np.abs(mains)
    usual_peak = np.nanquantile(size, 0.999, method="lower")
    high = size > max(LEAST_W, _TIMES_USUAL_PEAK * usual_peak)
    if not high.any() or (high[:-2] & high[1:-1] & high[2:]).any():  # three in a row are a load
        return readings
    kwh = readings.kwh(np.where(high, mains, 0))
    message = (
        f"{readings.name} spikes to {np.nanmax(size) / 1000:,.0f} kW in {high.sum()} row(s), which "
        f"is taken for a fault. They are now gaps, and their {kwh:,.1f} kWh are left out."
    )
    return replace(
        readings,
        table=readings.table.assign(**{MAINS: np.where(high, np.nan, mains)}),
        findings=(*readings.findings, Finding("mains_spikes", message, {"kwh": kwh})),
    )
