"""From the cases of sites left out: what is offered at which step, when it counts as found, and
how wide its ranges are."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from fine.cases import ADDED, REAL, RUNS_W, SUBTRACTED, Case
from wattsplit.evaluation.calibration import Period, check_period, fit_spread
from wattsplit.model.card import Appliance, Sign, Spread
from wattsplit.simulate import OWNED
from wattsplit.splitting.ranges import LEVEL_ERROR, PartEnergy

Cases = Sequence[Case]
Thresholds = tuple[float, float]  # the least sure watts, and their least share, for a find
MIN_REAL_SITES = 3
MIN_MONTHS = 12
HIDDEN = (0, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3)
LEAST_FACTOR = 0.5  # on an appliance's doubt
# Added runs are never look-alikes, so they cannot show how far too high a figure may be. No range
# is surer below than the kettle's, nor, where runs were added, than is usual on real sites.
LEAST_BELOW = {REAL: 0.85, ADDED: 1.7}
SLIVER = 0.05
MISS_COSTS = 2  # times a false find: a miss loses the whole figure, and --has-not undoes a find
SURE_W = (0.05, 0.15, 0.3, 0.5, 1, 2, 3, 5, 8, 12, 20, 30, 50, 80)
SURE_SHARE = (0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)


def family(case: Case) -> str:
    """Return the site, with files of one recording as one."""
    return case.site.removesuffix("_8s")


def runs(case: Case) -> bool:
    return not case.table.empty and case.table["true"].abs().mean() > RUNS_W


def source_of(cases: Cases) -> str:
    """Return what an appliance is validated on."""
    real = {family(case) for case in cases if case.source == REAL and runs(case)}
    return REAL if len(real) >= MIN_REAL_SITES else ADDED


def owners(cases: Cases) -> list[Case]:
    """Return the cases in which the appliance runs."""
    sources = {REAL, source_of(cases)}
    return [case for case in cases if case.source in sources and runs(case)]


def lacking(cases: Cases) -> list[Case]:
    """Return the cases in which it is known not to: by nature, or subtracted."""
    return [c for c in cases if c.source == SUBTRACTED or (c.source == REAL and not runs(c))]


def finds(signs: pd.DataFrame, least: Thresholds) -> pd.Series:
    return (signs["sure_w"] >= least[0]) & (signs["sure_share"] >= least[1])


def find_rate(cases: Cases, least: Thresholds, running: bool) -> float:
    """Return the share of files, whole or a month long, in which it is found. Sites count alike."""
    rates: dict[tuple[str, str], list[float]] = {}
    for case in cases:
        signs = case.signs[(case.signs["true_w"] > RUNS_W) == running]
        if len(signs):
            found = finds(signs, least)
            rates.setdefault((family(case), case.source), []).append(
                (found.iloc[0] + found.mean()) / 2
            )
    return float(np.mean([np.mean(own) for own in rates.values()])) if rates else np.nan


def fit_finding(cases: Cases) -> Thresholds:
    """Return the thresholds at which misses and false finds cost least; the middle of a tie."""
    owned, have, lack = max(OWNED[cases[0].part], 0.35), owners(cases), lacking(cases)
    # Finding a sliver of an appliance is no find, so losing one is no miss.
    have = [replace(c, signs=c.signs.query(f"sure_w >= {SLIVER} * true_w")) for c in have]
    costs = {
        least: MISS_COSTS * owned * (1 - find_rate(have, least, True))
        + (1 - owned) * np.nan_to_num(find_rate(lack, least, False))
        for least in product(SURE_W, SURE_SHARE)
    }
    best = [least for least, cost in costs.items() if cost <= min(costs.values()) + 0.01]
    if owned == 1 or not best:
        return SURE_W[0], 0
    middle = np.median([(np.log(watts), 10 * share) for watts, share in best], axis=0)
    return min(best, key=lambda own: np.abs((np.log(own[0]), 10 * own[1]) - middle).sum())


def as_shown(case: Case, least: Thresholds) -> Case:
    """Return a case as a user would get it: nothing, where the appliance is not found."""
    if case.steady or finds(case.signs, least).iloc[0]:
        return case

    def emptied(period: Period) -> Period:
        kwh, below, above = period.entry
        likely = abs(kwh) * (1 + LEVEL_ERROR) - below
        return period._replace(entry=PartEnergy(0, 0, above - abs(kwh) * LEVEL_ERROR + likely))

    days, months = ([emptied(period) for period in own] for own in (case.days, case.months))
    return replace(case, table=case.table.assign(said=0.0), days=days, months=months)


def weighted(cases: Cases, length: str) -> list[Period]:
    """Return the periods, weighted so that a site counts by the root of how many it has."""
    counts = Counter(family(case) for case in cases for _ in getattr(case, length))
    steps = Counter(family(case) for case in cases)
    return [
        period._replace(weight=(counts[family(case)] * steps[family(case)]) ** -0.5)
        for case in cases
        for period in getattr(case, length)
    ]


def narrowest(periods: Sequence[Period], sign: Sign, least_below: float) -> Spread:
    """Of the spreads that hold, return the one that is narrowest where the appliance ran."""
    ran = [period for period in periods if abs(period.true_kwh) > 0.02]
    ran = ran[:: 1 + len(ran) // 400]

    def width(spread: Spread) -> float:
        widths = [check_period(period, [spread], sign)[1] + 1e-3 for period in ran]
        return np.average(np.log(widths), weights=[period.weight for period in ran])

    least = LEAST_FACTOR if least_below else 0.1
    best = min((fit_spread(periods, sign, least, share) for share in HIDDEN), key=width)
    return best.model_copy(update={"below": max(best.below, least_below)})


def fit_spreads(cases: Cases, sign: Sign) -> tuple[Spread, ...]:
    """With too few months, a month's range is as wide as a day's."""
    days, months = weighted(cases, "days"), weighted(cases, "months")
    least_below = 0 if cases[0].steady else LEAST_BELOW[source_of(cases)]
    spreads = [narrowest(days, sign, least_below)]
    if len({family(case) for case in cases if case.months}) >= 2 and len(months) >= MIN_MONTHS:
        spreads.append(narrowest(months, sign, least_below))
    return tuple(spreads)


def accuracy(
    cases: Cases, guess: Callable[[Case], pd.Series] = lambda case: case.table["said"]
) -> float:
    """Return 1 - sum|error| / (2 sum|truth|), with each site counted for the same time."""
    weights = Counter(family(case) for case in cases)
    error = sum((guess(c) - c.table["true"]).abs().mean() / weights[family(c)] for c in cases)
    truth = sum(c.table["true"].abs().mean() / weights[family(c)] for c in cases)
    return 1 - error / (2 * truth)


def fixed_share(cases: Cases) -> float:
    """Return the best accuracy of any fixed share of the mains, or of the export, in hindsight."""
    top = 0 if cases[0].part == "solar" else np.inf

    def guess(share: float, case: Case) -> pd.Series:
        return share * case.table["mains"].clip(upper=top)

    return max(accuracy(cases, partial(guess, share)) for share in np.geomspace(0.005, 2, 24))


def at(cases: Cases, step: int, steps: Sequence[int]) -> list[Case]:
    """Return the cases of meters as fine as `step`, but not as fine as the step before it."""
    finer = max((own for own in steps if own < step), default=0)
    return [case for case in cases if finer < case.step <= step]


def fit_appliance(appliance: Appliance, cases: Cases, steps: Sequence[int]) -> Appliance | None:
    """Return the appliance with all that validation decides, or None if it earns no place."""
    cases = [case for case in cases if case.part == appliance.name]
    least = fit_finding(cases)
    shown = [as_shown(case, least) for case in owners(cases)]
    max_step = None
    for step in steps:
        if (own := at(shown, step, steps)) and accuracy(own) <= max(0.5, fixed_share(own)):
            break
        max_step = step
    if max_step is None:
        return None
    decided = {
        "max_step": max_step,
        "min_sure_w": float(least[0]),
        "min_sure_share": float(least[1]),
        "spreads": fit_spreads([c for c in shown if c.step <= max_step], appliance.sign),
        "validated_on": source_of(cases),
    }
    return appliance.model_copy(update=decided)


def floors(cases: Cases) -> list[Case]:
    """Return the cases of `always_on` whose truth is the same quantity as its estimate.

    At a fine step that needs the fridge to be metered. Solar leaves no truth by day.
    """
    having = {(c.site, c.part) for c in cases if c.source == REAL and runs(c)}
    return [
        case
        for case in cases
        if case.steady
        and (case.site, "solar") not in having
        and (case.step > 60 or (case.site, "fridge") in having)
    ]


def fit_always_on(cases: Cases) -> tuple[Spread, ...]:
    return fit_spreads(floors(cases), "load")
