"""Checks on sub-meters, against the mains that they are part of."""

from dataclasses import replace

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.readings.checks.faults import LEAST_PEAK_W
from wattsplit.readings.columns import MAINS
from wattsplit.readings.edges import clearest_edges
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import runs
from wattsplit.readings.steps import Flags, Ticks
from wattsplit.readings.types import Finding, Readings, describe_seconds

_LEAST_EDGES = 10  # switchings that it takes to show a lag or a wrong unit
_BLOCK = 40  # rows
_MOST_LAG = 15  # rows; whole hours are tried too, for a wrong time zone
_LEAST_LOAD_W = 30
_ELSEWHERE = (0.137, 0.291, 0.443, 0.619, 0.853)  # shares of the rows, by which to move a load
_SPIKE = 3  # times the most that the site ever draws
_PLUG_WATTS = 50_000  # with no mains to compare with, a rare reading above this is a spike


def check_submeters(readings: Readings, for_parts: bool = False) -> Readings:
    """Return the readings with their sub-meters mended, and a finding for each fault.

    Spikes, and rows in which a load draws far more than the whole site, become gaps. A sub-meter
    that plainly lags or leads the mains is shifted by whole rows. One that looks a thousand times
    off raises WattsplitError. `for_parts` of a split, such a one is left out instead, and a reading
    above the mains stands.
    """
    if not readings.appliances:
        return readings
    mains = readings.column(MAINS)
    metered = not np.isnan(mains).all()
    supply = _supply(readings) if metered else mains
    lags = _find_lags(readings) if metered else {}
    stated = {o.column for o in readings.origins if o.unit[:1] in ("k", "M") or "(W)" in o.label}
    findings: list[Finding] = []
    table = readings.table.copy(deep=False)
    for appliance in readings.appliances:
        original = watts = readings.column(appliance)
        who = f'{readings.name}: "{appliance}"'
        if metered:
            tiny = appliance not in stated and _usual_peak(watts) * 1000 < 2 * _high(supply, 1)
            others = (
                np.nan_to_num(readings.column(a)) for a in readings.appliances if a != appliance
            )
            try:
                _check_scale(who, watts, mains, supply, mains - sum(others) if tiny else None)
            except WattsplitError as error:
                if not for_parts:
                    raise
                findings.append(Finding("not_a_part", f"{error} It is left out until then."))
                del table[appliance]
                continue
        if appliance not in stated:
            findings += _very_low(who, watts)
        watts = _drop_spikes(who, watts, mains, supply, findings)
        if appliance in lags:
            watts = _shift(who, watts, lags[appliance], readings, findings)
        if metered and not for_parts:
            watts = _drop_excess(who, watts, mains, supply, findings)
        if watts is not original:
            table[appliance] = watts
    return replace(readings, table=table, findings=(*readings.findings, *findings))


def _supply(readings: Readings) -> Floats:
    """Return the most that the loads can have drawn around each row: mains plus generation."""
    supply = readings.column(MAINS).copy()
    for appliance in readings.appliances:
        supply -= np.nan_to_num(readings.column(appliance).clip(max=0))
    near = supply.copy()
    for rows in (1, 2):  # two meters never sample at quite the same moment
        near[rows:] = np.maximum(near[rows:], supply[:-rows])
        near[:-rows] = np.maximum(near[:-rows], supply[rows:])
    return near


def _high(watts: Floats, quantile: float = 0.999) -> float:
    size = np.abs(watts[:: 1 + len(watts) // 200_000])
    size = size[~np.isnan(size)]
    return float(np.quantile(size, quantile, method="lower")) if len(size) else np.nan


def _usual_peak(watts: Floats) -> float:
    """Return the most that a load draws, but for a few spikes."""
    size = np.nan_to_num(np.abs(watts))
    return float(np.partition(size, at := max(len(size) - _LEAST_EDGES, 0))[at])


def _match(mains: Floats, rows: Ticks, jumps: Floats, within: float = 0.45) -> float:
    """Return the share of an appliance's jumps that the mains makes in those rows too."""
    inside = (rows >= 0) & (rows < len(mains) - 1)
    ratio = (mains[rows[inside] + 1] - mains[rows[inside]]) / jumps[inside]
    ratio = ratio[~np.isnan(ratio)]
    return float(np.mean(np.abs(ratio - 1) < within)) if len(ratio) >= _LEAST_EDGES else 0.0


def _check_scale(
    who: str, watts: Floats, mains: Floats, supply: Floats, room: Floats | None
) -> None:
    """`room` is the mains less the other sub-meters, if this one could be in kW."""
    both = ~np.isnan(watts) & ~np.isnan(mains)
    if np.count_nonzero(both) < 2 * _LEAST_EDGES:
        return
    own, site = np.abs(watts[both]), float(np.abs(mains[both]).mean())
    usual = float(np.partition(own, -_LEAST_EDGES)[:-_LEAST_EDGES].mean())  # spikes apart
    high = _high(supply if _high(watts.clip(min=0)) >= _high(watts.clip(max=0)) else mains, 0.99)
    beyond = own[own > _SPIKE * high]
    often = len(beyond) >= 2 * _LEAST_EDGES and np.median(beyond) < 5000 * high
    generates = np.nansum(watts) < 0  # and may then be many times the site's own use
    if (often and usual > (30 if generates else 2) * site) or (
        usual > site / 2 and _switches_with(watts / 1000, mains)
    ):
        size, fix = "far too large", "it is in mW, or the mains in kW"
    elif room is not None and _is_in_kw(watts * 1000, room, site):
        size, fix = "a thousand times too small", "it is in kW"
    else:
        return
    raise WattsplitError(
        f"{who} looks {size} for the mains (a mean of {own.mean():,.4g} W "
        f"against {site:,.4g} W). Check whether {fix}, and put the unit in the header, "
        'such as "fridge (kW)" or "fridge (W)".'
    )


def _is_in_kw(watts: Floats, room: Floats, site: float) -> bool:
    """Return whether a load, taken a thousand times, is what no other sub-meter explains.

    An idle clamp picks up a little of its neighbours' current, and must not pass for this.
    """
    fits = 0 < np.nanmean(np.abs(watts)) < 3 * site
    if not fits:
        return False
    if _switches_with(watts, room) or _moves_the_mains(watts, room) or _fills(watts, room):
        return True
    # Over blocks of rows, it no longer matters that two meters are a few rows out of step.
    watts, room = (
        v[: len(v) // _BLOCK * _BLOCK].reshape(-1, _BLOCK).mean(1) for v in (watts, room)
    )
    under = np.sum(watts > 1.25 * room + 50) < 0.2 * np.sum(watts > 50)
    return bool(under and _moves_the_mains(watts, room))


def _fills(watts: Floats, room: Floats) -> bool:
    """Return whether the mains has room for a load when it runs, and that is no accident.

    Either it seldom has room at other times, or the load is too lively to be a clamp's noise.
    """
    near = np.fmax.reduce([np.roll(room, rows) for rows in range(-2, 3)])
    seen = ~np.isnan(watts + near)
    size, near = np.abs(watts[seen]), near[seen]
    if not seen.any() or (peak := _usual_peak(size)) < _LEAST_LOAD_W:
        return False
    lively = peak < 1000 * LEAST_PEAK_W and peak > 3 * np.quantile(size, 0.25)
    lively &= len(np.unique(size[:50_000])) >= 20 and np.diff(size).var() < 1.6 * size.var()
    if np.nansum(watts) < 0:  # generation, which no mains bounds
        return bool(lively)
    on = np.flatnonzero(size >= peak / 2)

    def too_large(shift: int) -> float:
        return float(np.mean(size[on] > 1.1 * near[(on + shift) % len(near)]))

    by_chance = np.median([too_large(int(len(near) * share)) for share in _ELSEWHERE])
    telling = len(runs(size >= peak / 2)) >= 3 and by_chance * len(on) >= _LEAST_EDGES
    return bool((lively or telling) and too_large(0) <= 0.15 * (1 if lively else by_chance))


def _switches_with(watts: Floats, mains: Floats) -> bool:
    rows, jumps = clearest_edges(watts, _LEAST_EDGES)
    return max(_match(mains, rows + lag, jumps, within=0.2) for lag in (-1, 0, 1)) >= 0.5


def _moves_the_mains(watts: Floats, mains: Floats) -> bool:
    """Return whether the mains changes watt for watt with a load, on average and beyond chance."""
    ours, theirs = np.diff(watts), np.diff(mains)
    both = ~np.isnan(ours + theirs)
    ours, theirs = ours[both], theirs[both]
    if np.count_nonzero(ours) < 3 * _LEAST_EDGES or len(np.unique(watts[:50_000])) < 20:
        return False
    slope = ours @ theirs / (ours @ ours)
    error = np.sqrt(np.sum((ours * (theirs - slope * ours)) ** 2)) / (ours @ ours)
    return bool(0.8 < slope < 1.25 and slope > 8 * error)


def _very_low(who: str, watts: Floats) -> list[Finding]:
    """Point out a load that looks like kW, where the mains cannot show whether it is."""
    most = _high(watts, 1)
    if not 0 < most < 12 or len(np.unique(watts[:50_000].round(3))) < 100:
        return []
    message = f'{who} never passes {most:.2g} W. If it is in kW, put "(kW)" after its name.'
    return [Finding("submeter_very_low", message, {"most_watts": most})]


def _drop_spikes(
    who: str, watts: Floats, mains: Floats, supply: Floats, findings: list[Finding]
) -> Floats:
    size = np.abs(watts)
    if np.isnan(site := _high(mains)):
        spikes = size > max(_PLUG_WATTS, 10 * _high(watts, 0.99))
    else:
        limit = _SPIKE * max(site, _high(supply), _high(watts, 0.99))
        spikes = size > limit
    message = f"spikes to {np.nanmax(size, initial=0) / 1000:,.0f} kW"
    return _as_gaps("submeter_spikes", f"{who} {message}", watts, spikes, findings)


def _as_gaps(name: str, fault: str, watts: Floats, rows: Flags, findings: list[Finding]) -> Floats:
    if not (count := int(np.count_nonzero(rows))):
        return watts
    findings.append(Finding(name, f"{fault} in {count:,} row(s), now gaps.", {"rows": count}))
    return np.where(rows, np.nan, watts)


def _find_lags(readings: Readings) -> dict[str, int]:
    """Return by how many rows each appliance is late, for those that plainly are."""
    mains = readings.column(MAINS)
    hours = [hour * 3600 // readings.step for hour in range(-14, 15)]
    tried = {*range(-_MOST_LAG, _MOST_LAG + 1), *hours}
    plain, likely = {}, {}
    for appliance in readings.appliances:
        rows, jumps = clearest_edges(readings.column(appliance), _LEAST_EDGES)
        if (in_step := _match(mains, rows, jumps)) > 0.5 or not len(rows):
            continue
        match = {lag: _match(mains, rows - lag, jumps) for lag in tried}
        lag = max(tried, key=lambda lag: (match[lag], -abs(lag)))
        rival = max(share for other, share in match.items() if abs(other - lag) > 1)
        if lag and match[lag] >= max(0.25, 2.5 * in_step):
            likely[appliance] = lag
            if match[lag] >= max(0.5, 2.5 * rival):
                plain[appliance] = lag
    # Sub-meters often share a logger, so one plain case bears out another with the same lag.
    return {appliance: lag for appliance, lag in likely.items() if lag in plain.values()}


def _shift(
    who: str, watts: Floats, lag: int, readings: Readings, findings: list[Finding]
) -> Floats:
    shifted, step = watts.copy(), readings.step
    for stretch in readings.stretches:
        if stretch.step == step:
            source = np.arange(stretch.grid.size) + lag
            inside = (source >= 0) & (source < stretch.grid.size)
            shifted[stretch.rows] = np.where(inside, watts[stretch.rows][source * inside], np.nan)
    message = (
        f"{who} {'lags' if lag > 0 else 'leads'} the mains by {describe_seconds(abs(lag) * step)}, "
        "and was shifted to match it."
    )
    findings.append(Finding("submeter_lag", message, {"seconds": lag * step}))
    return shifted


def _drop_excess(
    who: str, watts: Floats, mains: Floats, supply: Floats, findings: list[Finding]
) -> Floats:
    if _high(np.where(supply < -50, supply, 0), 0.99) > 0:
        return watts  # generation that nobody metered hides any load
    clipped = supply >= np.nanmax(mains)
    excess = (watts > 1.25 * supply.clip(min=0) + 50) & ~clipped
    share = float(excess.sum() / (watts > 50).sum().clip(min=1))
    if share < 0.005:
        return watts
    fault = f"{who} draws more than the mains"
    if share <= 0.5:
        return _as_gaps("submeter_exceeds_mains", fault, watts, excess, findings)
    # Gaps there would leave only the rows in which it is off, and teach that it never runs.
    message = (
        f"{fault} in {share:.0%} of the rows in which it runs. Check that it is on this meter."
    )
    findings.append(Finding("submeter_exceeds_mains", message, {"share": share}))
    return watts
