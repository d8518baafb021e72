"""Sub-metered readings as arrays at one step, with blocks held out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsplit.errors import WattsplitError
from wattsplit.evaluation import on_threshold
from wattsplit.model import Appliance, NetworkCard
from wattsplit.model.card import Sign
from wattsplit.model.inputs import CALENDAR, DAY, build_inputs, site_zone
from wattsplit.model.network import Array
from wattsplit.readings import (
    MAINS,
    METER_INPUTS,
    Finding,
    Grid,
    Readings,
    describe_seconds,
    resample,
)

MIN_SECONDS = 12 * 3600
MIN_STEPS = 100
MAX_STEP = 3600
FINE_STEP = 120  # up to here, single switchings show in the mains
_STEP_RANGE = 6  # one network serves meters up to this many times its own step
_BLOCKS = 40
_HELD_OUT = (3, 12, 18, 29, 35)  # unevenly spaced, so that they cannot all fall on one weekday


@dataclass(frozen=True, eq=False)
class Site:
    """One site or plug log at the training step; time is the last axis.

    Long gaps are shortened, but from a step of one minute up, rows a week apart stay a whole
    number of weeks apart.
    """

    name: str
    step: int  # of its own readings, which are repeated if it is coarser than the training step
    inputs: dict[str, Array]  # as in `model.inputs`; one that the meter lacks is all NaN
    watts: dict[str, Array]  # every sub-meter, and `<appliance>_reactive`; NaN in gaps
    observed: NDArray[np.bool_]  # rows with a mains reading
    held_out: NDArray[np.bool_]  # observed rows to validate on, never to learn from
    first_step: int = 0  # the first row's number, counting training steps from 1970

    @property
    def trainable(self) -> NDArray[np.bool_]:
        return self.observed & ~self.held_out

    def stack_inputs(self, names: Sequence[str]) -> Array:
        return np.stack([self.inputs[name] for name in names])

    def stack_watts(self, names: Sequence[str]) -> Array:
        """Return `[names, steps]`, NaN where an appliance is not metered."""
        unknown = np.full(len(self.observed), np.nan, np.float32)
        return np.stack([self.watts.get(name, unknown) for name in names])


@dataclass(frozen=True, eq=False)
class TrainingData:
    """All that a method may learn from.

    `card` has the step, the appliances and every input that the sites offer. A method returns a
    network with a copy of it that names the inputs used, and its context and stride.
    """

    sites: tuple[Site, ...]
    plugs: tuple[Site, ...]  # appliances with no mains
    card: NetworkCard
    findings: tuple[Finding, ...] = ()


def prepare(
    readings: Sequence[Readings], appliances: Sequence[str] | None, finest_step: int
) -> TrainingData:
    """Put the sites on one step, hold out blocks, and learn each appliance's sign."""
    meters = [site for site in readings if MAINS in site.table]
    _check(meters, readings)
    max_step = max(finest_step, *(site.step for site in meters))
    step = max(finest_step, min(site.step for site in meters))
    step = step if max_step <= _STEP_RANGE * step else max_step
    zone = _zone(meters)
    everything = [_to_site(site, step, max_step, zone) for site in readings]
    sites = tuple(s for s, r in zip(everything, readings, strict=True) if MAINS in r.table)
    plugs = tuple(s for s, r in zip(everything, readings, strict=True) if MAINS not in r.table)
    count = sum(int(site.observed.sum()) for site in sites)
    if count < MIN_STEPS or count * step < MIN_SECONDS:
        raise WattsplitError(
            f"there is too little to train on: {describe_seconds(count * step)} of readings. "
            f"Give at least {describe_seconds(max(MIN_SECONDS, MIN_STEPS * step))}."
        )
    metered = list(dict.fromkeys(name for site in meters for name in site.appliances))
    learnable = [name for name in metered if len(training_watts(sites, name))]
    plugged = dict.fromkeys(n for site in readings if site not in meters for n in site.appliances)
    logged = [name for name in plugged if len(training_watts(plugs, name))]
    for name in appliances or ():
        if name not in learnable + logged:
            raise WattsplitError(
                f"no site has readings of an appliance {name!r}. "
                f"Choose from: {', '.join(dict.fromkeys(learnable + logged))}."
            )
    names = list(dict.fromkeys(appliances or learnable or logged))
    if not names:
        raise WattsplitError(
            "no sub-meter has readings at the same times as its mains. Check them."
        )
    offered = [name for name in METER_INPUTS if any(name in site.table for site in meters)]
    card = NetworkCard(
        step=step,
        max_step=max_step,
        appliances=tuple(_describe(name, training_watts(everything, name)) for name in names),
        inputs=(MAINS, *offered, *CALENDAR),
        zone=zone,
    )
    left_out = [] if appliances else [n for n in dict.fromkeys(metered + logged) if n not in names]
    return TrainingData(sites, plugs, card, tuple(_unused(left_out, plugs, max_step)))


def _unused(left_out: Sequence[str], plugs: Sequence[Site], max_step: int) -> Iterator[Finding]:
    if left_out:
        yield Finding(
            "not_learnt",
            f"Not learnt: {', '.join(left_out)}. No site meters them beside its mains. To learn "
            "one from a plug's log alone, name it in --appliances.",
        )
    for plug in plugs:
        if plug.step > max_step:
            yield Finding("plug_too_coarse", f"{plug.name} is coarser than the sites: not used.")


def held_out_part(readings: Readings, data: TrainingData) -> Readings:
    """Return a site with its sub-meters blanked outside the held-out blocks."""
    step = data.card.step
    grids = [stretch.grid.at_step(step) for stretch in readings.stretches]
    masks = _hold_out(_observed(readings, grids, data.card.max_step))
    keep = np.concatenate(
        [
            resample(mask.astype(np.float32), grid, stretch.grid) == 1
            for mask, grid, stretch in zip(masks, grids, readings.stretches, strict=True)
        ]
    )
    blanked = {name: np.where(keep, readings.column(name), np.nan) for name in readings.appliances}
    return replace(readings, table=readings.table.assign(**blanked))


def _check(meters: Sequence[Readings], readings: Sequence[Readings]) -> None:
    if not meters:
        raise WattsplitError("training needs a site with a `mains` column. Add one.")
    if not any(site.appliances for site in readings):
        raise WattsplitError(
            f"{meters[0].name} has no sub-meters to learn from. Add a column of watts for each "
            "appliance, or use `wattsplit split`, which needs none."
        )
    for site in meters:
        if site.step > MAX_STEP:
            raise WattsplitError(
                f"{site.name} has a reading every {describe_seconds(site.step)}. "
                f"Training needs one every {describe_seconds(MAX_STEP)} or faster."
            )


def _zone(meters: Sequence[Readings]) -> str | None:
    """Return the zone in which to read stamps that name none; None keeps their own clock."""
    if named := next(filter(None, map(site_zone, meters)), None):
        return named
    return "UTC" if str(pd.DatetimeIndex(meters[0].table.index).tz) == "UTC" else None


def _observed(readings: Readings, grids: Sequence[Grid], max_step: int) -> list[NDArray[np.bool_]]:
    mains = readings.column(MAINS)
    return [
        ~np.isnan(resample(mains[stretch.rows], stretch.grid, grid)) & (stretch.step <= max_step)
        for stretch, grid in zip(readings.stretches, grids, strict=True)
    ]


def _hold_out(observed: Sequence[NDArray[np.bool_]]) -> list[NDArray[np.bool_]]:
    """Cut the observed rows into blocks of equal size, and mark an eighth of them."""
    seen = np.concatenate(observed)
    block = (seen.cumsum() - 1) * _BLOCKS // max(1, seen.sum())
    return np.split(np.isin(block, _HELD_OUT) & seen, np.cumsum([len(o) for o in observed])[:-1])


def _to_site(readings: Readings, step: int, max_step: int, zone: str | None) -> Site:
    grids = [stretch.grid.at_step(step) for stretch in readings.stretches]
    cycle = 7 * DAY if step >= 60 else 3600
    ends = [grid.start for grid in grids[1:]] + [grids[-1].end]
    pads = [max(0, end - grid.end) % cycle // step for grid, end in zip(grids, ends, strict=True)]

    def join(pieces: Sequence[NDArray[np.generic]], fill: float) -> NDArray[np.generic]:
        padded = zip(pieces, pads, strict=True)
        return np.concatenate([np.pad(p, (0, pad), constant_values=fill) for p, pad in padded])

    names = (MAINS, *METER_INPUTS, *CALENDAR)
    inputs = np.concatenate(
        [
            build_inputs(readings, stretch, grid._replace(size=grid.size + pad), names, zone)
            for stretch, grid, pad in zip(readings.stretches, grids, pads, strict=True)
        ],
        axis=1,
    )
    watts = {}
    reactive = [f"{name}_reactive" for name in readings.appliances]
    for name in [*readings.appliances, *filter(readings.table.__contains__, reactive)]:
        values = readings.column(name).astype(np.float32)
        pieces = [
            resample(values[stretch.rows], stretch.grid, grid)
            if stretch.step <= max_step
            else np.full(grid.size, np.nan, np.float32)
            for stretch, grid in zip(readings.stretches, grids, strict=True)
        ]
        watts[name] = join(pieces, np.nan).astype(np.float32)
    observed = _observed(readings, grids, max_step)
    return Site(
        readings.name,
        readings.step,
        dict(zip(names, inputs, strict=True)),
        watts,
        join(observed, False).astype(bool),
        join(_hold_out(observed), False).astype(bool),
        grids[0].start // step,
    )


def training_watts(sites: Sequence[Site], name: str) -> Array:
    """Return an appliance's readings outside the held-out blocks."""
    pieces = [
        site.watts[name][site.trainable if site.observed.any() else slice(None)]
        for site in sites
        if name in site.watts
    ]
    watts = np.concatenate([np.empty(0, np.float32), *pieces])
    return watts[~np.isnan(watts)]


def _describe(name: str, watts: Array) -> Appliance:
    drawn, given = watts[watts > 0].sum(), -watts[watts < 0].sum()
    sign: Sign = "both"
    if min(drawn, given) <= 0.1 * max(drawn, given):  # an inverter's night-time draw is no load
        sign = "load" if drawn >= given else "generation"
    return Appliance(name=name, sign=sign, on_w=on_threshold(name, watts))
