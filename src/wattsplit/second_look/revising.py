"""The second look at one stretch: the networks' estimates revised, and the loads beside them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattsplit.model.card import Appliance, NetworkCard
from wattsplit.model.judges import Tracer, relu
from wattsplit.model.network import Estimate, observed_share
from wattsplit.readings import Array, Grid, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import places, rows_in, stacked
from wattsplit.readings.steps import Ticks
from wattsplit.second_look.candidates import APPLIANCES, FINE_STEP, Candidates, is_revised
from wattsplit.second_look.look import Look, as_array
from wattsplit.second_look.tracing import FRIDGE, ON, ramp
from wattsplit.second_look.view import View


class _Drawing(NamedTuple):
    least: float  # the chance from which runs begin to count
    sure: float  # and from which they count in full
    wider: float  # rows, at either end


_OWN, _TAKEN = _Drawing(0.65, 0.9, -0.5), _Drawing(0.45, 0.8, 1)
_DOUBT = 0.15  # of the watts in a run that was given or taken away, and of a load's mean


class Revised(NamedTuple):
    """The networks' estimates of one stretch, and that of the site's loads if it has any."""

    estimates: Sequence[Estimate]
    loads: Estimate | None = None  # a row for each part that has any


def revised(view: View, look: Look) -> Revised:
    """Look again at a stretch, whose view knows the signatures of the `look`.

    The fine network's estimate is changed in place.
    """
    estimates = [
        _by_the_run(view, look, own)
        if own.card.step <= FINE_STEP
        else _by_the_hour(view, look, own)
        for own in view.estimates
    ]
    return Revised(estimates, _loads(view, look) if look.loads else None)


def _by_the_run(view: View, look: Look, estimate: Estimate) -> Estimate:
    """Give each appliance the runs that are surely its own, and take away those of the loads."""
    runs, grid, blocks, watts = view.runs, estimate.grid, estimate.blocks, estimate.watts
    names = {
        name: row for row, name in enumerate(estimate.card.names) if is_revised(name, estimate)
    }
    observed = observed_share(view.mains, view.grid, blocks)
    if look.fridge and (fridge := names.pop(FRIDGE, None)) is not None:
        traced, scene = view.fridge(as_array([look.fridge])[:, 0]).watts, view.scene
        more = look.fridge_weight * (look.fridge_gain * traced - scene.fridge)
        watts[fridge] += resample(more, scene.grid, grid)
        now = resample(watts[fridge].clip(0, np.inf, out=watts[fridge]), grid, blocks)
        _doubt_again(estimate.doubt[:, fridge], np.nan_to_num(now) * observed, 0)

    def by_block(rows: Ticks, watts: Floats) -> Floats:
        within = (grid.start + rows * grid.step - blocks.start) // blocks.step
        sums = np.bincount(within, watts, blocks.size).astype(np.float32)
        return sums * observed * (grid.step / blocks.step)

    kinds = [*map(APPLIANCES.index, names)]
    taken = view.chances[[load.group for load in look.loads]].max(axis=0, initial=0)
    at_stake, chances = runs.heard[:3].max(axis=0)[kinds], view.verdicts[kinds] * (1 - taken)
    losses = _drawn(runs, taken * (at_stake > 0.03), runs.level * at_stake, grid, _TAKEN)
    gains = _drawn(runs, chances, np.broadcast_to(runs.level, chances.shape), grid, _OWN)
    for row, (lost, less), (gained, given) in zip(names.values(), losses, gains, strict=True):
        own, now, sure = watts[row], estimate.doubt[0, row], 0 * observed
        if len(lost):
            own[lost] -= (less := np.minimum(less, own[lost]))
            now = now - by_block(lost, less)
        if len(gained):
            own[gained] += (more := relu(given - own[gained]))
            now, sure = now + by_block(gained, more), by_block(gained, given)
        _doubt_again(estimate.doubt[:, row], relu(now), sure)
    return estimate


def _doubt_again(doubt: Array, now: Floats, sure: Floats | float) -> None:
    """Change one appliance's doubt to fit the watts that it has `now`, of which some are `sure`."""
    said, false, missed = doubt
    false[:] = relu(now - sure) * (false + 1e-3) / (said + 2e-3) + _DOUBT * sure
    missed[:] = relu(missed - relu(now - said)) + _DOUBT * relu(said - now)
    said[:] = now


def _drawn(
    runs: Candidates, chances: Array, watts: Array, grid: Grid, how: _Drawing
) -> list[tuple[Ticks, Floats]]:
    """Return for each appliance the rows in which the chances of runs add up, and their watts.

    All are drawn at once, each on a copy of the `grid` that follows the last.
    """
    appliance, some = places(chances > 0.02)
    starts, ends = ((own[some] - grid.start) / grid.step for own in (runs.starts, runs.ends))
    starts, weights = starts - how.wider, chances[appliance, some]
    starts, ends = (
        own.round().clip(0, grid.size) + appliance * grid.size
        for own in (starts, np.maximum(ends + how.wider, starts))
    )
    values = np.stack([weights, weights * watts[appliance, some]])
    moments, (chance, summed) = stacked(starts, ends, values)
    edges, spans = moments.astype(int), np.flatnonzero(chance > how.least)
    levels = summed[spans] / chance[spans] * ramp(chance[spans], how.least, how.sure)
    rows, levels = rows_in(edges[spans], edges[spans + 1]), levels.repeat(np.diff(edges)[spans])
    cuts = rows.searchsorted(np.arange(len(chances) + 1) * grid.size)
    return [
        (rows[first:stop] - number * grid.size, levels[first:stop])
        for number, (first, stop) in enumerate(pairwise(cuts))
    ]


def hourly_means(view: View, watts: Array, hours: Grid) -> Array:
    """Return the means of a scene's watts, and 0 where it has no readings."""
    grid, rows = view.scene.grid, view.scene.rows
    own = Grid(grid.start + rows.start * grid.step, grid.step, rows.stop - rows.start)
    return np.nan_to_num(resample(watts[rows], own, hours))


def _by_the_hour(view: View, look: Look, estimate: Estimate) -> Estimate:
    """Take the loads out of the hourly network's appliances, so that none is booked twice."""
    if not estimate.card.survey or not any(load.booked for load in look.loads):
        return estimate
    names, grid, watts = estimate.card.names, estimate.grid, estimate.watts.copy()
    for load in look.loads:
        means = hourly_means(view, view.load(load.group).watts, grid)
        for name in {*load.booked} & {*names}:
            row = watts[names.index(name)]
            row[:] = (row - load.booked[name] * means).clip(0)
    for name in {*look.remainders} & {*names}:
        watts[names.index(name)] *= look.remainders[name]
    now, before = (resample(np.abs(own), grid, estimate.blocks) for own in (watts, estimate.watts))
    kept = np.nan_to_num((now + 1e-6) / (before + 1e-6))
    doubt = estimate.doubt * kept
    for name in {*look.remainders} & {*names}:
        doubt[2, names.index(name)] *= look.remainders[name]
    return estimate._replace(watts=watts, doubt=doubt)


def _loads(view: View, look: Look) -> Estimate:
    """Return the loads as a network would, with one row for each name."""
    grid, rows = view.scene.grid, view.scene.rows
    blocks = Grid(grid.start, grid.step * Tracer.STRIDE, grid.size // Tracer.STRIDE)
    names = [*dict.fromkeys(load.name for load in look.loads)]
    table = np.zeros((len(names), grid.size), np.float32)
    doubt, least_w = np.zeros((3, len(names), blocks.size), np.float32), dict[str, float]()
    for load in look.loads:
        (watts, chance), row = view.load(load.group), names.index(load.name)
        said, sure, missed = (
            resample(own, grid, blocks)
            for own in (watts, watts * chance, chance * relu(load.level_w - watts))
        )
        table[row] += watts
        doubt[:, row] += said, said - sure * np.sqrt(load.purity), missed + _DOUBT * load.mean_w
        least_w[load.name] = min(least_w.get(load.name, np.inf), ON * load.level_w)
    appliances = tuple(
        Appliance(name=name, sign="load", on_w=watts, spreads=view.judges.spreads)
        for name, watts in least_w.items()
    )
    card = NetworkCard(step=grid.step, max_step=grid.step, appliances=appliances)
    doubt *= observed_share(view.mains, view.grid, blocks)
    own = Grid(grid.start + rows.start * grid.step, grid.step, rows.stop - rows.start)
    return Estimate(card, own, table[:, rows], view.grid.step, view.scale, blocks, doubt)
