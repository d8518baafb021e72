"""Readings and a model to a Split."""

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.model.archive import BUILTIN, Model
from wattsplit.model.balance import SiteProfile, fit_under_mains
from wattsplit.model.network import Network, run_network
from wattsplit.model.result import Split
from wattsplit.readings import MAINS, OTHER, Finding, Readings, Stretch, describe_seconds, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.spikes import drop_mains_spikes

MIN_SECONDS = 2 * 3600
MIN_READINGS = 4
_FLOAT32_W = 100_000  # up to here, float32 parts add up well within 0.1 W
_LIMITS = {"load": (0, np.inf), "generation": (-np.inf, 0), "both": (-np.inf, np.inf)}


def split_readings(readings: Readings, model: Model) -> Split:
    """Split a meter so that in every row the appliances and `other` add up to the mains."""
    findings = _check(readings, model)
    readings = drop_mains_spikes(readings)
    profile = SiteProfile.of(readings)
    mains = readings.column(MAINS)
    peak = max(np.nanmax(mains), -np.nanmin(mains))
    columns = [MAINS, *model.appliances, OTHER]
    table = np.empty((len(columns), len(mains)), np.float32 if peak < _FLOAT32_W else np.float64)
    table[0] = mains
    only_loads = all(a.sign == "load" for a in model.card.appliances.values())
    for stretch in readings.stretches:
        meter, parts = table[0, stretch.rows], table[1:-1, stretch.rows]
        networks = _estimate_stretch(readings, stretch, model, parts)
        found = model.card.appliances_at(stretch.step)
        unseen = [name not in found for name in model.appliances]
        parts[unseen] = 0
        if networks and only_loads and not profile.generates:
            fit_under_mains(parts, meter, stretch.grid, networks[0].card.step)
        np.subtract(meter, parts.sum(axis=0), out=table[-1, stretch.rows])
        parts[unseen] = np.nan
    frame = pd.DataFrame(table.T, readings.table.index, columns, copy=False)
    unexplained = profile.generates and (only_loads or _hides_generation(readings, table[1:]))
    if unexplained:
        message = (
            f"{readings.name} generates power that the model does not explain. `other` is net "
            "of it, so the appliances' true shares of the energy used are lower than those shown."
        )
        findings.append(Finding("unexplained_generation", message))
    return Split(frame, readings, model, (*readings.findings, *findings), unexplained)


def _hides_generation(readings: Readings, parts: Floats) -> bool:
    """Return whether `other`, the last part, goes negative by more than estimates usually err."""
    used = sum(readings.kwh(part.clip(min=0)) for part in parts)
    return -readings.kwh(parts[-1].clip(max=0)) > 0.15 * used


def estimate(readings: Readings, model: Model) -> pd.DataFrame:
    """Return each appliance's watts as the networks give them, not balanced against the meter."""
    _check(readings, model)
    parts = np.empty((len(model.appliances), len(readings.table)), np.float32)
    for stretch in readings.stretches:
        _estimate_stretch(readings, stretch, model, parts[:, stretch.rows])
    return pd.DataFrame(parts.T, readings.table.index, model.appliances, copy=False)


def _estimate_stretch(
    readings: Readings, stretch: Stretch, model: Model, parts: Floats
) -> list[Network]:
    """Fill `parts`, each appliance from the finest network that can see it; return those used."""
    networks = [network for network in model.networks if stretch.step <= network.card.max_step]
    networks.sort(key=lambda network: network.card.step)
    rows = dict(zip(model.appliances, parts, strict=True))
    for network in networks:
        watts, grid = run_network(network, readings, stretch)
        for appliance, values in zip(network.card.appliances, watts, strict=True):
            if (row := rows.pop(appliance.name, None)) is not None:
                np.clip(resample(values, grid, stretch.grid), *_LIMITS[appliance.sign], out=row)
    for row in rows.values():
        row[:] = np.nan
    parts[:, np.isnan(readings.column(MAINS)[stretch.rows])] = np.nan
    return networks


def _check(readings: Readings, model: Model) -> list[Finding]:
    """Refuse what cannot be split, and report any period that is too coarse."""
    if MAINS not in readings.table:
        raise WattsplitError(
            f"{readings.name} has no main meter. Name the column of total watts `mains`."
        )
    seen = ~np.isnan(readings.column(MAINS))
    counts = [(s.step, int(np.count_nonzero(seen[s.rows]))) for s in readings.stretches]
    max_step = model.card.max_step
    usable = sum(step * count for step, count in counts if step <= max_step)
    coarse = sum(step * count for step, count in counts if step > max_step)
    which = "the built-in model" if model.sources == (BUILTIN,) else "this model"
    needs = f"{which} needs one every {describe_seconds(max_step)} or faster"
    if coarse and usable < MIN_SECONDS:
        step = min(step for step, count in counts if count and step > max_step)
        raise WattsplitError(
            f"{readings.name} has a reading every {describe_seconds(step)}, and {needs}. "
            "Get finer readings, or train a model at this step with `wattsplit train`."
        )
    if usable < MIN_SECONDS or seen.sum() < MIN_READINGS:
        raise WattsplitError(
            f"{readings.name} is too short to split: {seen.sum()} readings, covering "
            f"{describe_seconds(usable)}. Give at least {MIN_READINGS} readings and "
            f"{describe_seconds(MIN_SECONDS)}; a day or more is better."
        )
    if not coarse:
        return []
    message = (
        f"{describe_seconds(coarse)} of the readings are too far apart ({needs}). "
        f"That time counts as `other`; the appliances cover the other {describe_seconds(usable)}."
    )
    return [Finding("too_coarse_in_part", message, {"seconds": coarse, "max_step": max_step})]
