"""What the sites that a network never saw decide: its chances, its ranges, and what it is good for.

`members[fold]` are the networks that were trained without that fold.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression

import wattsplit
from hourly.compose import Composer, Mix
from hourly.examples import PRESENT, draw_example
from hourly.graphs import GROUPS, SIGNS, Blend, Calibration, Networks, as_network
from hourly.network import CHANCES, OUTPUTS
from hourly.presence import ASKED, LEARNT
from hourly.years import (
    COOLING,
    FRIDGE,
    HEATING,
    HOURS,
    USES,
    Library,
    Site,
    Year,
    known,
    weekly_means,
)
from wattsplit.appliances import ALWAYS_ON
from wattsplit.evaluation.calibration import Period, check_period, cut, fit_spread, periods
from wattsplit.model import Model
from wattsplit.model.card import Group, Sign, Spread
from wattsplit.model.histograms import histograms
from wattsplit.readings import HOUR, MAINS, Array, Grid
from wattsplit.splitting import SiteProfile, split_readings
from wattsplit.splitting.always_on import with_always_on

LENGTHS = ("day", "month", "whole")
_METERED = ("rbsa", "precon", "ausgrid", "swisshp", "citylearn", "other")
_TOO_FEW = ("business", "fridge")  # these would rest on the four real businesses
_COMPOSED_ONLY = ("ev", "battery")
_LEAST_METERED_W, _UNMETERED_TIMES = 15, 3
_HIDDEN, _TOO_HIGH = (0, 0.01, 0.03, 0.06, 0.1, 0.2), (0.025, 0.05)
_BY_HOUR, _BY_HOUR_GAIN = 0.58, 0.02  # accuracy, and its gain over the monthly mean
# A northern year that begins on a Monday, with no clock change.
TIME = pd.date_range("2018-01-01", periods=HOURS, freq="h", tz="America/Phoenix", name="time")


class Case(NamedTuple):
    """One use in one file, which a network that never saw its site has split."""

    site: str
    fold: int
    use: str
    periods: dict[str, list[Period]]  # by their length
    owned: bool
    errors: tuple[float, float, float]  # by the hour, of the monthly mean, and of "always off"


def as_model(member: Networks, calibration: Calibration) -> Model:
    groups = {
        name: Group(members=own, spreads=calibration.spreads.get(name, ()))
        for name, own in GROUPS.items()
    }
    networks = [as_network(member, calibration)]
    return Model.of(networks, method="unet", seed=0, for_homes=True, groups=groups)


def fit_odds(
    members: Sequence[Networks], left_out: Sequence[Library], files: int
) -> dict[str, Blend]:
    """Weigh the networks' log-odds (Platt, 1999), on files composed from the left-out sites."""
    odds, shown = [], []
    for fold, (member, library) in enumerate(zip(members, left_out, strict=True)):
        composer, rng = Composer(library, Mix(untouched=0.3)), np.random.default_rng(fold)
        for example in (draw_example(composer, rng) for _ in range(files)):
            told = np.r_[0 * example.owned[:-1], example.owned[-1] * (rng.random() < 0.7)]
            odds.append(_opinions(member, example.rows, np.r_[example.site, told]))
            shown.append(np.r_[example.shown[:-1], np.nan if told[-1] else example.shown[-1]])
    fitted = {}
    for name, said, true in zip(CHANCES, np.stack(odds, 1), np.array(shown).T, strict=True):
        if name not in _TOO_FEW and len(np.unique(true[true == true])) > 1:
            fit = LogisticRegression().fit(said[true == true], true[true == true])
            first, second, offset = np.r_[fit.coef_[0], fit.intercept_].round(3).tolist()
            fitted[name] = first, second, offset
    return fitted


@torch.no_grad()
def _opinions(networks: Networks, rows: Array, vector: Array) -> Array:
    """Return each network's log-odds, `[CHANCES, 2]`, with 0 where it is not asked."""
    days = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 24)), constant_values=np.nan)
    inputs, site, counts = (torch.tensor(x[None]).float() for x in (days, vector, histograms(rows)))
    second = dict(zip(LEARNT, networks.presence(counts, site)[0].tolist(), strict=True))
    first = networks.hourly(inputs, site, torch.ones(1, 1, 1)).odds[0]
    return np.c_[first, [second[name] if name in ASKED else 0 for name in CHANCES]]


def as_table(site: Site) -> pd.DataFrame:
    """Return the mains and each use that is known, by the names of the parts and groups."""
    metered = known(site.uses)
    names = OUTPUTS[: len(USES)]
    columns = {
        name: watts for name, watts, own in zip(names, site.uses, metered, strict=True) if own
    }
    if metered[[HEATING, COOLING]].all():
        columns["heating_and_cooling"] = site.uses[HEATING] + site.uses[COOLING]
    if metered[[HEATING, FRIDGE]].all():
        columns[ALWAYS_ON] = true_floor(site.rest)
    table = pd.DataFrame({MAINS: site.mains, "battery": site.battery, **columns}, TIME)
    return table.where(table[MAINS].notna(), axis=0)


def true_floor(rest: Array) -> Array:
    """Return what is always on by the product's own rule, had it known the appliances."""
    readings = wattsplit.read(pd.Series(rest, TIME))
    profile = with_always_on(SiteProfile(), readings, [], HOUR)
    return profile.always_on(Grid(int(TIME[0].timestamp()), HOUR, HOURS)) + 0 * rest


def as_site(year: Year) -> Site:
    return Site(year.rest, year.uses, 0 * year.rest, year.heat_pump, False)


def mostly_unmetered(year: Year) -> list[str]:
    """Return the seasonal uses whose sub-meters show little of their season's rise.

    Such a label is only a lower limit. A range that had to hold it would start at 0 in every home.
    """
    weekly = weekly_means(year.rest)
    rise = np.nan_to_num(weekly - np.nanquantile(weekly, 0.3)).clip(min=0)
    summer = np.abs(np.arange(52) - 29) < 12
    unmetered_w = np.array([rise[~summer].sum(), rise[summer].sum()]) / 52
    metered_w = np.nan_to_num(year.uses[[HEATING, COOLING]]).mean(axis=1)
    uses = {"heating": [0], "air_conditioner": [1], "heating_and_cooling": [0, 1]}
    return [
        use
        for use, own in uses.items()
        if _LEAST_METERED_W < metered_w[own].sum() < unmetered_w[own].sum() / _UNMETERED_TIMES
    ]


def cases_of(model: Model, library: Library, fold: int, composed: int) -> Iterator[Case]:
    """Split each real home, whole and cut short. Cars and batteries are added to real homes."""
    rng, real = np.random.default_rng(fold), dict[str, Year]()
    for year in library.years:
        if year.study in _METERED:
            real.setdefault(year.site, year)
    tables = {}
    for name, year in real.items():
        unfit = [*_COMPOSED_ONLY, *mostly_unmetered(year)]
        tables[name] = as_table(as_site(year)).drop(columns=unfit, errors="ignore")
    composer = Composer(library, Mix(business=0, car=0.7, battery=0.3))
    for number in range(composed):
        tables[f"composed_{fold}_{number}"] = as_table(composer.site(rng)).filter(
            [MAINS, *_COMPOSED_ONLY]
        )
    for name, table in tables.items():
        if len(seen := np.flatnonzero(table[MAINS].notna())) > 24 * 30:
            first = rng.choice(seen[: -24 * 30])
            for piece in (table, table.iloc[first : first + 24 * rng.choice([14, 30])]):
                yield from _split(model, name, fold, piece)


def _split(model: Model, name: str, fold: int, table: pd.DataFrame) -> Iterator[Case]:
    if table[MAINS].count() < 24 * 7:
        return
    readings = wattsplit.read(table[MAINS].dropna())
    result, table = (
        split_readings(readings, model, site="home"),
        table.reindex(readings.table.index),
    )
    rows = {"day": cut(readings, 1)[::23], "month": cut(readings, 30), "whole": []}
    if len(rows["month"]) > 6:
        rows["whole"] = [slice(None)]
    size, months = table[MAINS].abs().sum(), pd.DatetimeIndex(table.index).month
    for use, true in table.drop(columns=MAINS).items():
        said = pd.Series(result.ledger.watts(str(use)), table.index)
        if true.count():
            own = {n: [*periods(result, str(use), true.to_numpy(), r)] for n, r in rows.items()}
            guesses = said, said.groupby(months).transform("mean"), 0
            hour, month, off = (float((guess - true).abs().sum() / size) for guess in guesses)
            yield Case(name, fold, str(use), own, off > PRESENT, (hour, month, off))


def sign_of(use: str) -> Sign:
    return SIGNS.get(use, "load")


def by_use(cases: Iterable[Case]) -> dict[str, list[Case]]:
    grouped = defaultdict(list)
    for case in cases:
        grouped[case.use].append(case)
    return grouped


def weighted(cases: Sequence[Case], length: str) -> list[Period]:
    """Return the periods of one length, weighted so that each file counts alike."""
    counts = Counter(case.site for case in cases if case.periods[length])
    return [
        period._replace(weight=1 / len(case.periods[length]) / counts[case.site] ** 0.5)
        for case in cases
        for period in case.periods[length]
    ]


def fit_spreads(cases: Sequence[Case]) -> tuple[Spread, ...]:
    """For each length of period, return the narrowest spread that holds at sites that have the use
    and where it was found, and how much could have been missed where it was not found."""
    sign, spreads = sign_of(cases[0].use), []
    for length in LENGTHS:
        every, owned = weighted(cases, length), weighted([c for c in cases if c.owned], length)
        if not (found := [period for period in owned if period.entry.kwh]):
            continue
        some = found[:: 1 + len(found) // 200]

        def width(spread: Spread, some: Sequence[Period] = some) -> float:
            widths = [check_period(period, [spread], sign)[1] / period.most_kwh for period in some]
            return float(np.average(widths, weights=[period.weight for period in some]))

        tried = (fit_spread(found, sign, 0, *own) for own in product(_HIDDEN, _TOO_HIGH))
        best = min(tried, key=width)
        if unfound := [period for period in every if period.most_kwh and not period.entry.kwh]:
            short = [(abs(p.true_kwh) - best.above * p.entry.above) / p.most_kwh for p in unfound]
            weights = [period.weight for period in unfound]
            share = np.quantile(short, 0.95, weights=weights, method="inverted_cdf")
            best = best.model_copy(update={"unfound": round(max(float(share), 0), 3)})
        spreads.append(best)
    return tuple(spreads)


def accuracies(cases: Sequence[Case]) -> tuple[float, float]:
    """Return the accuracy by the hour of the estimate, and of its mean in each month."""
    hour, month, off = np.sum([case.errors for case in cases if case.owned], axis=0)
    return 1 - hour / off / 2, 1 - month / off / 2


def good_by_month_only(cases: Sequence[Case]) -> bool:
    """Return whether a use's months come out well, and its hours hardly better than a guess."""
    months = weighted([case for case in cases if case.owned], "month")
    if not months:
        return False
    error = sum(p.weight * abs(p.entry.kwh - p.true_kwh) / p.most_kwh for p in months if p.most_kwh)
    true = sum(p.weight * abs(p.true_kwh) / p.most_kwh for p in months if p.most_kwh)
    by_hour, flat = accuracies(cases)
    return error < true / 2 and by_hour < max(_BY_HOUR, flat + _BY_HOUR_GAIN)


def calibrated(odds: Mapping[str, Blend], cases: Iterable[Case]) -> Calibration:
    grouped = by_use(cases)
    spreads = {use: fit_spreads(own) for use, own in grouped.items()}
    # A sum is no less than its parts are, so their ranges reach down at least as far as its own.
    for use in ("heating", "air_conditioner"):
        spreads[use] = tuple(
            own.model_copy(update={"below": max(own.below, both.below)})
            for own, both in zip(spreads[use], spreads["heating_and_cooling"], strict=True)
        )
    return Calibration(
        odds,
        spreads,
        tuple(use for use, own in grouped.items() if good_by_month_only(own)),
    )


def left_out_cases(
    members: Sequence[Networks],
    left_out: Sequence[Library],
    odds: Mapping[str, Blend],
    composed: int,
) -> list[Case]:
    return [
        case
        for fold, (member, library) in enumerate(zip(members, left_out, strict=True))
        for case in cases_of(as_model(member, Calibration(odds)), library, fold, composed)
    ]
