"""The second look at one stretch: the networks' estimates revised, and the loads beside them."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wattsplit.model.card import Appliance, NetworkCard
from wattsplit.model.judges import Tracer
from wattsplit.model.network import Estimate, observed_share
from wattsplit.readings import Array, Grid, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import rows_in, stacked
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
    runs, scene, grid, blocks = view.runs, view.scene, estimate.grid, estimate.blocks
    observed = observed_share(view.mains, view.grid, blocks)
    taken = view.chances[[load.group for load in look.loads]].max(axis=0, initial=0)
    own, level = view.verdicts * (1 - taken), runs.level

    def by_block(rows: Ticks, watts: Floats) -> Floats:
        places = (grid.start + rows * grid.step - blocks.start) // blocks.step
        return np.bincount(places, watts, blocks.size) * observed * (grid.step / blocks.step)

    for row, name in enumerate(estimate.card.names):
        if not is_revised(name, estimate):
            continue
        at, watts, sure = APPLIANCES.index(name), estimate.watts[row], 0 * observed
        said, false, missed = estimate.doubt[:, row]
        if name == FRIDGE and look.fridge:
            traced = view.fridge(as_array([look.fridge])[:, 0]).watts
            watts += resample(look.fridge_weight * (traced - scene.fridge), scene.grid, grid)
            now = np.nan_to_num(resample(watts.clip(0, out=watts), grid, blocks)) * observed
        else:
            at_stake = runs.heard[:3, at].max(axis=0)
            rows, less = _drawn(runs, taken * (at_stake > 0.03), level * at_stake, grid, _TAKEN)
            watts[rows] -= (less := np.minimum(less, watts[rows]))
            now = said - by_block(rows, less)
            rows, given = _drawn(runs, own[at], level, grid, _OWN)
            watts[rows] += (more := (given - watts[rows]).clip(0))
            now, sure = (now + by_block(rows, more)).clip(0), by_block(rows, given)
        false = (now - sure).clip(0) * (false + 1e-3) / (said + 2e-3) + _DOUBT * sure
        missed = (missed - (now - said).clip(0)).clip(0) + _DOUBT * (said - now).clip(0)
        estimate.doubt[:, row] = now, false, missed
    return estimate


def _drawn(
    runs: Candidates, chances: Array, watts: Array, grid: Grid, how: _Drawing
) -> tuple[Ticks, Floats]:
    """Return the rows in which the chances of runs add up to enough, and their watts there."""
    some = np.flatnonzero(chances > 0.02)
    starts, ends = ((own[some] - grid.start) / grid.step for own in (runs.starts, runs.ends))
    starts, values = starts - how.wider, chances[some] * np.stack([np.ones(len(some)), watts[some]])
    moments, (chance, summed) = stacked(starts, np.maximum(ends + how.wider, starts), values)
    spans, edges = (
        np.flatnonzero(chance > how.least),
        moments.round().clip(0, grid.size).astype(int),
    )
    levels = summed[spans] / chance[spans] * ramp(chance[spans], how.least, how.sure)
    return rows_in(edges[spans], edges[spans + 1]), levels.repeat(np.diff(edges)[spans])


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
    named: dict[str, Floats] = defaultdict(lambda: np.zeros((3, grid.size), np.float32))
    least_w: dict[str, float] = {}
    for load in look.loads:
        watts, chance = view.load(load.group)
        false = watts * (1 - chance * np.sqrt(load.purity))
        missed = chance * (load.level_w - watts).clip(0) + _DOUBT * load.mean_w
        named[load.name] += np.stack([watts, false, missed])
        least_w[load.name] = min(least_w.get(load.name, np.inf), ON * load.level_w)
    appliances = tuple(
        Appliance(name=name, sign="load", on_w=watts, spreads=view.judges.spreads)
        for name, watts in least_w.items()
    )
    card = NetworkCard(step=grid.step, max_step=grid.step, appliances=appliances)
    table = np.stack([*named.values()], axis=1)
    doubt = resample(table, grid, blocks).astype(np.float32)
    doubt *= observed_share(view.mains, view.grid, blocks)
    own = Grid(grid.start + rows.start * grid.step, grid.step, rows.stop - rows.start)
    return Estimate(card, own, table[0, :, rows], view.grid.step, view.scale, blocks, doubt)
