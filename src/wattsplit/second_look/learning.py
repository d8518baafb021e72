"""Learning a site's signatures from all its readings."""

from collections.abc import Mapping, Sequence

import numpy as np

from wattsplit.model.card import NamedLoad, Signature
from wattsplit.model.network import observed_share
from wattsplit.model.survey import Survey
from wattsplit.readings import DAY, QUARTER, Array
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags
from wattsplit.second_look.candidates import APPLIANCES, FINE_STEP, Candidates, is_heard, is_revised
from wattsplit.second_look.grouping import (
    STATISTICS,
    Extent,
    appliance_signatures,
    signatures_of,
    summed_up,
)
from wattsplit.second_look.loads import choose_loads
from wattsplit.second_look.look import Look, as_array, as_signatures
from wattsplit.second_look.tracing import FRIDGE
from wattsplit.second_look.view import View, mean_watts

FINEST_STEP = 10  # seconds; finer readings are averaged, and those of a business by the minute
_MOST_DAYS = 20, 45  # that are grouped, on a fine meter and on a coarse one: as many as in training
_SPLICED = 3  # days in a row: at a splice, a run may be cut
_BUSINESS_DAYS = 14  # that are spliced on a fine meter, where work repeats itself weekly
_LEAST_FRIDGE_RUNS = 3
_FRIDGE_DAYS, _FRIDGE_WEIGHTS = (0.5, 4), (0.45, 0.65)
_MOST_FRIDGE_GAIN = 1.5  # a trace that is far too low has lost the fridges
# As logarithms: within these of a named load's level and length, a group is that load.
_SAME = np.array([[0.1], [1.3]])


def step_to_look_at(seconds: Mapping[int, int], named: bool, home: bool) -> int | None:
    """Return the step for a meter that has readings for so long at each: a fine one if it can.

    A coarse meter needs some days to show a load, unless the model has `named` ones to look for.
    """
    most = max(seconds.values())
    for coarsest, least in ((FINE_STEP, min(DAY, most)), (QUARTER, 0 if named else 5 * DAY)):
        steps = [step for step in seconds if step <= coarsest and seconds[step] >= least]
        if steps:
            return max(FINEST_STEP if home else FINE_STEP, max(steps, key=seconds.__getitem__))
    return None


def learn(
    views: Sequence[View],
    step: int,
    survey: Survey | None,
    named: Sequence[NamedLoad],
    renamed: Mapping[str, str],
    unnamed: bool,
) -> Look:
    """Return what a site's stretches show, and let each know the signatures."""
    days, judges = sum(view.days for view in views), views[0].judges
    share, sample = min(_MOST_DAYS[step > FINE_STEP] / days, 1), []
    if share < 1 and not any(is_heard(own) for view in views for own in view.estimates):
        # With no estimate to revise, the other days are looked at only if these show a load.
        share = share if step > FINE_STEP else _BUSINESS_DAYS / days
        sample = [view.spliced(lambda days: _sampled(days // _SPLICED, share)) for view in views]
        runs = Candidates.joined([view.runs for view in sample])
        share = sum(view.days for view in sample) / days
    else:
        runs = Candidates.joined([view.runs for view in views])
        runs = runs.take(np.flatnonzero(_sampled(runs.days, share)))
    extent = Extent(days * share, max(mean_watts(views) / views[0].scale, 1.0))
    signatures, names = _with_named(signatures_of(runs, extent, judges.member), named, step)
    appliances = appliance_signatures(runs, extent)
    for view in (*views, *sample):
        view.know(signatures, appliances)
    fridge = None
    if any(is_revised(FRIDGE, own) for own in views[0].estimates if FRIDGE in own.card.names):
        row = APPLIANCES.index(FRIDGE)
        chances = [view.verdicts[row, _sampled(view.runs.days, share)] for view in views]
        if (weights := np.concatenate(chances) * ~runs.going_on).sum() > _LEAST_FRIDGE_RUNS:
            (fridge,) = as_signatures(summed_up(runs, weights[None], extent))
    loads, remainders = choose_loads(views, sample, names, survey, renamed, unnamed)
    return Look(
        step=step,
        signatures=as_signatures(signatures),
        appliances=as_signatures(appliances),
        fridge=fridge,
        fridge_weight=float(np.interp(days, _FRIDGE_DAYS, _FRIDGE_WEIGHTS)),
        fridge_gain=_fridge_gain(views, fridge) if fridge else 1.0,
        loads=loads,
        remainders=remainders,
    )


def _fridge_gain(views: Sequence[View], fridge: Signature) -> float:
    """The trace knows better when the fridges run, and the network how much they use."""
    traced = said = 0.0
    for view in views:
        seen = observed_share(view.mains, view.grid, view.scene.grid)
        traced += float(view.fridge(as_array([fridge])[:, 0]).watts @ seen)
        said += float(view.scene.fridge @ seen)
    return min(said / (traced + 1), _MOST_FRIDGE_GAIN)


def coarsest_step(load: NamedLoad) -> int:
    """Return the step [s] up to which a named load can be seen: its runs must fill a row."""
    return int(np.clip(np.exp(load.signature.get("length", 0)) / 2, FINE_STEP, QUARTER))


def _sampled(days: Floats, share: float) -> Flags:
    """Return which days are in a share of them, from all over. Every weekday is among those."""
    turns = np.floor(days) * 0.618034
    return turns - np.floor(turns) < share


def _with_named(
    signatures: Array, named: Sequence[NamedLoad], step: int
) -> tuple[Array, dict[int, str]]:
    """Return the signatures with those of the named loads, and the names by their places.

    A named load is the group that is like it. If there is none, its stored signature serves.
    """
    names: dict[int, str] = {}
    for load in named:
        stored = as_array([load.signature])
        apart = (np.abs(signatures[:2] - stored[:2]) / _SAME).max(axis=0)
        apart[[*names]] = np.inf
        if step > coarsest_step(load):
            continue
        if apart.min(initial=np.inf) < 1:
            names[int(apart.argmin())] = load.name
        else:
            stored[STATISTICS.index("step")] = np.log(step)
            names[signatures.shape[1]] = load.name
            signatures = np.hstack([signatures, stored])
    return signatures, names
