"""Which groups become loads, under what name, and what the hourly network booked of them."""

from collections.abc import Collection, Mapping, Sequence
from itertools import count

import numpy as np

from wattsplit.model.answering import providers
from wattsplit.model.survey import Survey
from wattsplit.readings import Array
from wattsplit.second_look.candidates import APPLIANCES, FINE_STEP
from wattsplit.second_look.grouping import STATISTICS
from wattsplit.second_look.look import Load
from wattsplit.second_look.revising import hourly_means
from wattsplit.second_look.tracing import Trace
from wattsplit.second_look.verdicts import KINDS, group_features
from wattsplit.second_look.view import View, mean_watts

MOST_UNNAMED = 8
# The hourly network's appliances that each kind of machine may be.
_HOURLY = {
    "water_heater": ("water_heater",),
    "ev": ("ev",),
    "compressor": ("air_conditioner", "heat_pump", "space_heater"),
    "space_heater": ("space_heater", "heat_pump"),
}
_SWITCHED = ("water_heater", "ev")  # these are on or off, so their runs are all that they use
_LEAST_SHARE = 0.015  # of the mains
_MOST_TRACED = 3  # times the energy of a group's runs: a larger trace has lost its machine
_LEAST_RUNS = 4
_LEAST_ROWS = 2  # of a usual run: a shorter one shows no level, and looks like noise
_LEAST_DAYS = 2  # of readings, to tell a load that recurs from one day's chores
# A load that takes a name has only to beat the hourly network's estimate.
_LEAST_PURITY = {"discovered": 0.73, "estimated": 0.58}
_KNOWN = 0.3  # the chance of being a network's appliance, from which a group is left to that
_SAME = 0.5  # of a load's energy: if a larger one has more of it, they are one machine
_USUAL_CHANCE = 0.35  # that a survey gives an appliance: more is evidence for it
# The chance that a kind's name needs, by the share of the load that its hourly estimate holds.
_HELD, _NAMED = (0.2, 0.5), (0.85, 0.45)
# A coarse meter shows less of a machine: its kind's chance times that share must pass this.
_AGREED = 0.4
_CLEARLY = 0.6  # of the survey's chances for heating and cooling, that one of them must have
_TOO_FEW = 0.3, 0.6  # of the hourly estimate: runs that hold so little are not all of the appliance
# Of a load, the most that taught appliances may hold. If it gets no name, so may the fine
# network's, or on a coarse meter the hourly one's.
_LITTLE = 0.3


def choose_loads(
    views: Sequence[View],
    sample: Sequence[View],
    names: Mapping[int, str],
    survey: Survey | None,
    renamed: Mapping[str, str],
    unnamed: bool,
) -> tuple[tuple[Load, ...], dict[str, float]]:
    """Return the loads, and the `remainders` of the hourly appliances whose names they take.

    `names` are the user's, by the place of their signature, and `renamed` is the card's. Without
    `unnamed`, a load that gets no name is left to the other parts. If there is a `sample` of
    the days, a group must hold up there before it is traced through them all.
    """
    first, hourly, mean_w = views[0], _hourly(views, survey), mean_watts(views)
    loads, traces, held = list[Load](), list[Array](), dict[str, Array]()
    others = _worth_tracing(first, hourly) if sum(v.days for v in views) >= _LEAST_DAYS else []
    others = [group for group in others if not sample or _holds_up(sample, group, hourly)]
    for group in dict.fromkeys([*names, *others]):
        if group not in names and any(_covered(views, group, own) > _SAME for own in loads):
            continue
        watts, means, verdict = _traced(views, group, mean_w)
        level_w = float(first.scale * np.exp(first.signatures[0, group]))
        kind, chance = _kind(verdict[:-1], survey)
        load = Load(
            name=names.get(group) or _new_id(level_w, loads, names),
            source="taught" if group in names else "discovered",
            group=group,
            level_w=level_w,
            mean_w=float(watts.mean()),
            kind=kind,
            chance=chance,
            purity=float(verdict[-1]),
        )
        booked = _booked(means, hourly)
        if load.source == "discovered":
            if survey and (name := _name_for(load, means, hourly, survey, first.fine)):
                changes = {"name": renamed.get(name, name), "source": "estimated"}
                load = load.model_copy(update=changes)
            yields = load.source == "discovered" and not first.fine  # to the hourly estimates
            if (
                load.purity < _LEAST_PURITY[load.source]
                or not _is_sized(first, group, load.mean_w / mean_w)
                or _is_known(first, verdict, hourly, yields)
                or (load.source == "discovered" and _is_claimed(first, group))
                or any(np.minimum(watts, other).sum() > _SAME * watts.sum() for other in traces)
                or (yields and sum(booked.values()) > _LITTLE)
                or sum(own.source == "discovered" for own in [*loads, load])
                > MOST_UNNAMED * unnamed
            ):
                continue
            booked = {} if yields else booked
        for name in hourly:
            if renamed.get(name, name) == load.name:
                booked[name], held[name] = 1.0, held.get(name, 0) + means
        loads.append(load.model_copy(update={"booked": booked}))
        traces.append(watts)
    return tuple(loads), {name: _remainder(name, held[name], hourly[name]) for name in held}


def _traced(views: Sequence[View], group: int, mean_w: float) -> tuple[Array, Array, Array]:
    """Return a group's watts in all rows and in all hours, and the verdict that follows."""
    first, traces = views[0], [(view, view.load(group)) for view in views]
    pieces = ([row[view.scene.rows] for row in trace] for view, trace in traces)
    watts, chance = map(np.concatenate, zip(*pieces, strict=True))
    shown, signature = Trace(watts / np.float32(first.scale), chance), first.signatures[:, group]
    features = group_features(signature, shown, first.scene.grid.step, mean_w / first.scale)
    means = np.concatenate([hourly_means(view, trace.watts, view.hours) for view, trace in traces])
    return watts, means, first.judges.group(features[:, None])[:, 0]


def _is_sized(view: View, group: int, share: float) -> bool:
    """Return whether a trace with that share of the mains matters, and is still its group's."""
    size = view.signatures[STATISTICS.index("size"), group]
    return bool(_LEAST_SHARE < share < _MOST_TRACED * np.exp(size))


def _holds_up(sample: Sequence[View], group: int, hourly: Collection[str]) -> bool:
    watts, _, verdict = _traced(sample, group, mean_w := mean_watts(sample))
    named = sample[0].fine or _may_be_named(sample[0], verdict, hourly)
    pure = verdict[-1] > _LEAST_PURITY["estimated" if named else "discovered"]
    return pure and _is_sized(sample[0], group, watts.mean() / mean_w)


def _covered(views: Sequence[View], group: int, load: Load) -> float:
    """Return the share of a group's runs that a load holds already, as their middles show."""
    covered = whole = 1e-6
    for view in views:
        runs, grid = view.runs, view.scene.grid
        rows = (((runs.starts + runs.ends) / 2 - grid.start) / grid.step).astype(int)
        seconds, held = view.chances[group] * runs.seconds, view.load(load.group).watts[rows]
        covered += seconds @ np.minimum(held, runs.level)
        whole += seconds @ runs.level
    return covered / whole


def _worth_tracing(view: View, hourly: Collection[str]) -> list[int]:
    """Return the groups that may be a load that matters, the largest first."""
    own, found = dict(zip(STATISTICS, view.signatures, strict=True)), []
    fit = (own["size"] > np.log(_LEAST_SHARE)) & (own["count"] > np.log(_LEAST_RUNS))
    fit &= own["length"] > own["step"] + np.log(_LEAST_ROWS)
    for group in np.argsort(-own["size"]):
        if fit[group] and own["taught"][group] < _LITTLE:
            features = group_features(view.signatures[:, group], None, 0, 0)
            verdict = view.judges.group(features[:, None])[:, 0]
            large = _may_be_named(view, verdict, hourly)
            least = _LEAST_PURITY["estimated" if large else "discovered"]
            free = large or not _is_claimed(view, group)
            yields = not (large or view.fine)
            if free and verdict[-1] > least and not _is_known(view, verdict, hourly, yields):
                found.append(int(group))
    return found[: MOST_UNNAMED + 2]


def _may_be_named(view: View, verdict: Array, hourly: Collection[str]) -> bool:
    """Return whether a group may take the name of one of the hourly network's appliances."""
    kind = KINDS[verdict[:-1].argmax()]
    return kind in _HOURLY if view.fine else kind in _SWITCHED and kind in hourly


def _is_claimed(view: View, group: int) -> bool:
    """Return whether the fine network's appliances hold too much of a group to leave it unnamed."""
    return bool(view.signatures[[*map(STATISTICS.index, APPLIANCES)], group].sum() > _LITTLE)


def _is_known(view: View, verdict: Array, hourly: Collection[str], yields: bool) -> bool:
    """Return whether a group may well be an appliance that a network is the better judge of.

    That is one of the fine network's or, if the group `yields`, one that the hourly network found.
    """
    known = {kind for kind, names in _HOURLY.items() if yields and {*names} & {*hourly}}
    if "laundry" in hourly:
        known |= {"dishwasher", "washing_machine", "dryer"}
    if any(own.card.step <= FINE_STEP and not own.card.taught for own in view.estimates):
        known |= {*APPLIANCES}
    return bool(verdict[:-1] @ [kind in known for kind in KINDS] > _KNOWN * verdict[:-1].sum())


def _hourly(views: Sequence[View], survey: Survey | None) -> dict[str, Array]:
    """Return the watts in each hour of the loads that the hourly network found and answers for."""
    said: dict[str, list[Array]] = {}
    for view in views:
        for name, (estimate, row) in providers(view.estimates).items():
            is_load = estimate.card.appliances[row].sign == "load"
            if survey and estimate.card.survey and is_load and name in survey.found:
                said.setdefault(name, []).append(estimate.watts[row].clip(0))
    return {name: np.concatenate(own) for name, own in said.items() if len(own) == len(views)}


def _kind(chances: Array, survey: Survey | None) -> tuple[str, float]:
    """Return a group's likeliest kind and its chance, given what the site seems to have."""
    chances, before = chances + 1e-6, chances.sum()
    for kind, names in _HOURLY.items() if survey else ():
        surveyed = sum(survey.chances.get(name, 0) for name in names) if survey else 0
        chances[KINDS.index(kind)] *= np.sqrt(min(surveyed, 1) / _USUAL_CHANCE)
    return KINDS[chances.argmax()], float(chances.max() / max(chances.sum(), before))


def _name_for(
    load: Load, watts: Array, hourly: Mapping[str, Array], survey: Survey, fine: bool
) -> str | None:
    """Return the hourly appliance that a load is, if that is sure enough."""
    names = [name for name in _HOURLY.get(load.kind, ()) if name in survey.chances]
    if found := [name for name in names if name in hourly]:
        held = {own: np.minimum(watts, hourly[own]).sum() / (watts.sum() + 1) for own in found}
        name = max(found, key=held.__getitem__)
        if not fine:
            return name if name in _SWITCHED and load.chance * held[name] > _AGREED else None
        return name if load.chance > np.interp(held[name], _HELD, _NAMED) else None
    name = max(names, key=survey.chances.__getitem__, default="")
    if not (name and fine) or load.chance <= max(_NAMED) or load.kind == "space_heater":
        return None
    likeliest = survey.chances[name] > _CLEARLY * sum(survey.chances[own] for own in names)
    return name if likeliest else None


def _booked(load: Array, hourly: Mapping[str, Array]) -> dict[str, float]:
    """Return the share of a load that each hourly appliance rises and falls with."""
    changes = np.diff(load)
    slopes = {n: np.diff(own) @ changes / (changes @ changes + 1e-6) for n, own in hourly.items()}
    slopes = {name: slope for name, slope in slopes.items() if slope > 0.02}
    return {name: float(slope / max(1, sum(slopes.values()))) for name, slope in slopes.items()}


def _remainder(name: str, runs: Array, hourly: Array) -> float:
    """Return the share that still counts of what an hourly appliance has beyond the loads' runs.

    Together they are no more than the larger of the two.
    """
    share = float(runs.sum() / (hourly.sum() + 1e-6))
    missing = max(0, 1 - share) * (np.interp(share, _TOO_FEW, (1, 0)) if name in _SWITCHED else 1)
    return min(1.0, float(missing * hourly.sum() / ((hourly - runs).clip(0).sum() + 1e-6)))


def _new_id(level_w: float, loads: Sequence[Load], names: Mapping[int, str]) -> str:
    """Return an id such as `load_4300w`, which the same machine gets in another file too."""
    plain, taken = f"load_{float(f'{level_w:.2g}'):.0f}w", [own.name for own in loads]
    ids = (f"{plain}_{number}" if number > 1 else plain for number in count(1))
    return next(own for own in ids if own not in (*taken, *names.values()))
