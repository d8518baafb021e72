"""Readings and a model to a Split."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.model.answering import averaged, providers
from wattsplit.model.archive import BUILTIN, Model
from wattsplit.model.network import Estimate, side_by_side
from wattsplit.model.survey import BUSINESS, Survey
from wattsplit.readings import (
    DAY,
    HOUR,
    MAINS,
    OTHER,
    QUARTER,
    Finding,
    Grid,
    Readings,
    Stretch,
    describe_seconds,
)
from wattsplit.readings.columns import EXPORT
from wattsplit.readings.names import name_key
from wattsplit.readings.resample import Floats
from wattsplit.second_look.revising import Revised
from wattsplit.splitting.always_on import with_always_on
from wattsplit.splitting.balance import balance, place
from wattsplit.splitting.looking import look_again, with_look
from wattsplit.splitting.part import Part, as_named, parts_of, sought
from wattsplit.splitting.profile import Site, SiteProfile
from wattsplit.splitting.ranges import Doubt, sureness
from wattsplit.splitting.remarks import hidden_generation, remarks
from wattsplit.splitting.result import Split

MIN_SECONDS = 2 * 3600
MIN_READINGS = 4
_FLOAT32_W = 100_000  # up to here, float32 parts add up well within 0.1 W
_SLIVER = 0.004  # of the meter: a likely load with less is no find
_PIECE_ROWS = 40_000  # balanced at a time, which keeps them in the cache


def split_readings(
    readings: Readings,
    model: Model,
    has: Iterable[str] = (),
    has_not: Iterable[str] = (),
    profile: SiteProfile | None = None,
    site: Site | None = None,
    unnamed: bool = True,
) -> Split:
    """Split a meter so that in every row the parts add up to the mains.

    Sub-meters are never looked at, so the result can be scored against them.
    `has` and `has_not` name appliances that the site is known to own or to lack, and `site` says
    what it is. A `profile` replaces all that would be decided from these readings as a whole.
    Without `unnamed`, loads that the model has no name for stay in `other`.
    """
    told = told_of(model, has, has_not, site)
    profile, parts, estimates, findings = _estimate_all(readings, model, told, profile, unnamed)
    steps = {stretch.step for stretch in readings.stretches}
    unseen = [part for part in parts if min(steps) > part.max_step and part.is_appliance]
    parts = sought(parts, profile, *steps)

    mains = readings.column(MAINS)
    table = np.zeros((len(parts) + 2, len(mains)), table_type(mains))
    table[0] = mains
    exported = readings.column(EXPORT) if EXPORT in readings.table else None

    def balance_piece(piece: tuple[slice, Grid, Revised]) -> None:
        rows, grid, own = piece
        register = None if exported is None else exported[rows]
        balance(table[0, rows], grid, own, profile, parts, table[1:, rows], register)

    stretches = zip(readings.stretches, estimates, strict=True)
    side_by_side(balance_piece, [(*piece, own) for s, own in stretches for piece in _pieces(s)])

    hidden = hidden_generation(readings, profile, parts, table[1:]) if profile.generates else None
    parts.append(Part(OTHER, "rest", "both" if hidden else "load", chance=1.0))
    named = {part.name: part for part in parts}
    frame = pd.DataFrame(table.T, readings.table.index, [MAINS, *named], copy=False)
    findings = [*readings.findings, *findings, *remarks(readings, profile, parts, unseen, site)]
    findings += [hidden] if hidden else []
    return Split(frame, readings, model, profile, named, tuple(unseen), tuple(findings))


def table_type(watts: Floats) -> type[np.floating[Any]]:
    """Return the smallest type in which parts of this size still add up."""
    return np.float32 if max(np.nanmax(watts), -np.nanmin(watts)) < _FLOAT32_W else np.float64


def find_profile(
    readings: Readings,
    model: Model,
    has: Iterable[str] = (),
    has_not: Iterable[str] = (),
    site: Site | None = None,
) -> SiteProfile:
    """Return the profile that `split_readings` would with no unnamed loads, and make no table."""
    return _estimate_all(readings, model, told_of(model, has, has_not, site), None, False)[0]


def told_of(
    model: Model, has: Iterable[str], has_not: Iterable[str], site: Site | None
) -> dict[str, bool]:
    """Return what the site is known to have and to be. Unless it is said, a load makes a home."""
    owned, lacking = known_names(model, has, has_not)
    told = dict.fromkeys(owned, True) | dict.fromkeys(lacking, False)
    signs = [own.sign for name, own in model.card.appliances.items() if name in owned]
    if check_site(site) or "load" in signs:
        told[BUSINESS] = site == "business"
    return told


def _estimate_all(
    readings: Readings,
    model: Model,
    told: Mapping[str, bool],
    given: SiteProfile | None,
    unnamed: bool,
) -> tuple[SiteProfile, list[Part], list[Revised], list[Finding]]:
    """Run the networks over each stretch, look again, and find the profile unless it is given."""
    observed = _seconds_by_step(readings)
    findings = _check(readings, model, observed)
    profile = given or SiteProfile.of(readings, model, told)
    estimates = [estimate_stretch(readings, s, model, profile) for s in readings.stretches]
    if not given and model.looks_again:
        profile, said = look_again(readings, model, profile, estimates, observed, told, unnamed)
    else:
        mains, pairs = readings.column(MAINS), zip(readings.stretches, estimates, strict=True)
        said = [with_look(mains[s.rows], s.grid, s.step, own, profile, model) for s, own in pairs]
    sources, loads = defaultdict(list), defaultdict(list)
    for own in said:
        for name, source in providers([own.loads] if own.loads else []).items():
            loads[name].append(source)
        for name, source in providers(own.estimates).items():
            sources[name].append(source)
    parts, absent = [], []
    for name, part in parts_of(model).items():
        part, found = _judged(part, sources[name], profile, told, observed)
        parts.append(part)
        absent += [] if found else [name]
    # Beside estimates by the hour, the floor is found by the hour, so that every step agrees.
    hourly = profile.survey and all(
        e.card.survey or e.card.taught for own in estimates for e in own
    )
    if not given:
        profile = profile.model_copy(update={"absent": tuple(absent)})
        if any(part.source == "floor" for part in parts):
            running = [source for name in sources if profile.has(name) for source in sources[name]]
            before = {own.name for own in profile.loads if profile.comes_first(own)}
            running += [source for name in before for source in loads[name]]
            profile = with_always_on(profile, readings, running, HOUR if hourly else QUARTER)
    if hourly:
        spreads = next(n.survey.floor_spreads for n in model.card.networks if n.survey)
        parts = [replace(p, spreads=spreads) if p.source == "floor" else p for p in parts]
    parts = [
        replace(part, doubts=(*part.doubts, *_doubts(loads[part.name])))
        for part in as_named(parts, model, profile)
    ]
    return profile, parts, said, findings


def _doubts(sources: Iterable[tuple[Estimate, int]]) -> tuple[Doubt, ...]:
    return tuple(Doubt(estimate.blocks, estimate.doubt[:, row]) for estimate, row in sources)


def _judged(
    part: Part,
    sources: Sequence[tuple[Estimate, int]],
    profile: SiteProfile,
    told: Mapping[str, bool],
    observed: Mapping[int, int],
) -> tuple[Part, bool]:
    """Return a part with its doubts and its chance, and whether it is found.

    The user's word counts first, then the survey, and else how sure its network is of its runs.
    """
    word = told.get(part.name)
    part = replace(part, chance=None if word is None else float(word), denied=word is False)
    if word is False or not sources:
        return part, word is not False
    longest, row = max(sources, key=lambda source: source[0].grid.size * source[0].grid.step)
    own = longest.card.appliances[row]
    doubts = _doubts(sources)
    part = replace(part.described_by(own), doubts=doubts)
    seconds = sum(time for step, time in observed.items() if part.sees(step))
    if (survey := profile.survey) and part.source == "estimated" and part.name in survey.chances:
        part = replace(part, chance=survey.chances[part.name])
        if longest.card.survey:
            part = _surveyed(part, survey, longest.card.survey.kinds)
            said = sum(doubt.watts[0].sum() * doubt.blocks.step for doubt in doubts)
            has_runs = profile.look is not None and part.name in profile.look.remainders
            likely = part.name in survey.found and said >= _SLIVER * survey.size_w * seconds
            likely |= has_runs
            return part, word or likely
    if word:
        return part, True
    sure_w, sure_share = sureness(doubts, seconds)
    # Estimates that are no numbers must show as such, and not as a load that was not found.
    return part, not (sure_w < own.min_sure_w or sure_share < own.min_sure_share)


def _surveyed(part: Part, survey: Survey, uses: Mapping[str, Sequence[str]]) -> Part:
    """Return a part as sure as the survey is of it, or of the use that it is one kind of."""
    use = next((use for use, kinds in uses.items() if part.name in kinds), None)
    doubts = tuple(doubt.given(survey.chances[use or part.name]) for doubt in part.doubts)
    named = use and any(survey.chances[kind] == 1 for kind in uses[use])
    return replace(part, doubts=doubts, use=None if named else use)


def estimate_stretch(
    readings: Readings, stretch: Stretch, model: Model, profile: SiteProfile
) -> list[Estimate]:
    """Run each network that has something to find in a stretch."""
    return averaged(
        profile.run(network, readings, stretch)
        for network in model.networks
        if stretch.step <= network.card.max_step
        and not set(network.card.names) <= set(profile.ruled_out)
    )


def check_site(site: Site | None) -> Site | None:
    if site not in (None, *get_args(Site)):
        raise WattsplitError(f"the site is given as {site!r}. Say home or business.")
    return site


def known_names(
    model: Model, has: Iterable[str], has_not: Iterable[str]
) -> tuple[list[str], list[str]]:
    """Return the appliances that the user owns and lacks, spelt as the model spells them."""
    card, spelling = model.card, {name_key(name): [name] for name in model.appliances}
    for own in card.given_names:
        held = (name for name in model.appliances if card.renamed.get(name, name) == own)
        spelling[name_key(own)] = [*dict.fromkeys([own, *held])]
    given = [[names] if isinstance(names, str) else list(names) for names in (has, has_not)]
    for name in (*given[0], *given[1]):
        if name_key(name) not in spelling:
            raise WattsplitError(
                f"the model knows no appliance {name!r}. Choose from: "
                f"{', '.join(own[0] for own in spelling.values())}; "
                f"or show it one with {wording.command('teach')}."
            )
    owned, lacking = ([own for n in names for own in spelling[name_key(n)]] for names in given)
    if both := [name for name in owned if name in lacking]:
        raise WattsplitError(
            f"{both[0]} is both ruled in ({wording.option('has')}) "
            f"and ruled out ({wording.option('has_not')}). Keep one."
        )
    return owned, lacking


def estimate(readings: Readings, model: Model) -> pd.DataFrame:
    """Return each appliance's watts as the networks give them, not balanced against the meter."""
    _check(readings, model, _seconds_by_step(readings))
    parts = np.full((len(model.appliances), len(readings.table)), np.nan, np.float32)
    profile = SiteProfile(survey=model.surveyor.survey(readings, {}) if model.surveyor else None)
    for stretch in readings.stretches:
        for name, own in providers(estimate_stretch(readings, stretch, model, profile)).items():
            place(*own, stretch.grid, parts[model.appliances.index(name), stretch.rows])
    parts[:, np.isnan(readings.column(MAINS))] = np.nan
    return pd.DataFrame(parts.T, readings.table.index, model.appliances, copy=False)


def _pieces(stretch: Stretch) -> Iterator[tuple[slice, Grid]]:
    """Cut a stretch at round times, so that no step of a network is cut in two."""
    grid = stretch.grid
    seconds = -(-_PIECE_ROWS * grid.step // DAY) * DAY
    first = 0
    while first < grid.size:
        start = grid.start + first * grid.step
        size = min(-((start % seconds - seconds) // grid.step), grid.size - first)
        row = stretch.first_row + first
        yield slice(row, row + size), Grid(start, grid.step, size)
        first += size


def _seconds_by_step(readings: Readings) -> Counter[int]:
    """Return for how long the main meter has readings at each step."""
    seen, seconds = ~np.isnan(readings.column(MAINS)), Counter[int]()
    for stretch in readings.stretches:
        seconds[stretch.step] += stretch.step * int(np.count_nonzero(seen[stretch.rows]))
    return +seconds


def _check(readings: Readings, model: Model, observed: Counter[int]) -> list[Finding]:
    """Refuse what cannot be split, and report any period that is too coarse."""
    if MAINS not in readings.table:
        raise WattsplitError(
            f"{readings.name} has no main meter. Name the column of total watts `mains`."
        )
    max_step = model.card.max_step
    usable = sum(seconds for step, seconds in observed.items() if step <= max_step)
    coarse, count = observed.total() - usable, sum(s // step for step, s in observed.items())
    which = "the built-in model" if model.sources == (BUILTIN,) else "this model"
    needs = f"{which} needs one every {describe_seconds(max_step)} or faster"
    if coarse and usable < MIN_SECONDS:
        step = min(step for step in observed if step > max_step)
        raise WattsplitError(
            f"{readings.name} has a reading every {describe_seconds(step)}, and {needs}. "
            f"Get finer readings, or train a model at this step with {wording.command('train')}."
        )
    if usable < MIN_SECONDS or count < MIN_READINGS:
        raise WattsplitError(
            f"{readings.name} is too short to split: {count} readings, covering "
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
