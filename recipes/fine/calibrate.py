"""From the cases of sites left out: what is offered at which step, when it counts as found, and
how wide its ranges are."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from fine.cases import ADDED, MONTH, REAL, RUNS_W, SCORED_AT, SHARES, SUBTRACTED, Case
from wattsplit.evaluation.calibration import Period, check_period, fit_spread
from wattsplit.model.card import Appliance, Sign, Spread
from wattsplit.readings import DAY
from wattsplit.readings.steps import Flags
from wattsplit.simulate import OWNED
from wattsplit.splitting.ranges import LEVEL_ERROR, PartEnergy

Cases = Sequence[Case]
Thresholds = tuple[float, float]  # the least sure watts, and their least share, for a find
MIN_REAL_SITES = 3
HIDDEN = (0, 0.005, 0.01, 0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.3)
HIDDEN_IN_A_MONTH = 0.5  # of the share that a day may hide
LEAST_FACTOR = 0.5  # on an appliance's doubt
# Added runs are never look-alikes, so they cannot show how far too high a figure may be. No range
# is surer below than the kettle's, nor, where runs were added, than is usual on real sites.
LEAST_BELOW = {REAL: 0.85, ADDED: 1.7}
SLIVER = 0.05
LIGHTER_USE = 1, 1 / 2, 1 / 4  # the few homes here stand for others that run it less often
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


def finds(case: Case, least: Thresholds) -> Flags:
    """Return whether it is found in the whole file, and then in each month."""
    _, sure_w, sure_share = case.signs.T
    return (sure_w >= least[0]) & (sure_share >= least[1])


def find_rate(cases: Cases, least: Thresholds, running: bool) -> float:
    """Return the share of files, whole or a month long, in which it is found. Sites count alike."""
    rates: dict[tuple[str, str], list[float]] = {}
    for case in cases:
        if len(found := finds(case, least)[(case.signs[:, 0] > RUNS_W) == running]):
            rates.setdefault((family(case), case.source), []).append((found[0] + found.mean()) / 2)
    return float(np.mean([sum(own) / len(own) for own in rates.values()])) if rates else np.nan


def fit_finding(cases: Cases) -> Thresholds:
    """Return the thresholds at which misses and false finds cost least; the middle of a tie."""
    owned, have, lack = max(OWNED[cases[0].part], 0.35), owners(cases), lacking(cases)
    # Finding a sliver of an appliance is no find, so losing one is no miss.
    have = [replace(c, signs=c.signs[c.signs[:, 1] >= SLIVER * c.signs[:, 0]]) for c in have]
    have = [replace(c, signs=c.signs * [1, use, 1]) for c in have for use in LIGHTER_USE]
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
    if case.steady or finds(case, least)[0]:
        return case

    def emptied(period: Period) -> Period:
        kwh, below, above = period.entry
        likely = abs(kwh) * (1 + LEVEL_ERROR) - below
        return period._replace(entry=PartEnergy(0, 0, above - abs(kwh) * LEVEL_ERROR + likely))

    days, months = ([emptied(period) for period in own] for own in (case.days, case.months))
    table, running = case.table.assign(said=0.0), case.running.assign(said=0.0)
    return replace(case, table=table, running=running, days=days, months=months)


def weighted(cases: Cases) -> list[Period]:
    """Return the days, weighted so that a site counts by the root of how many it has."""
    counts = Counter(family(case) for case in cases for _ in case.days)
    steps = Counter(family(case) for case in cases)
    return [
        period._replace(weight=(counts[family(case)] * steps[family(case)]) ** -0.5)
        for case in cases
        for period in case.days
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
    """A month keeps the factors of a day, since a network errs in a home in the same way daily.

    Fitted to the few sites that have months, they would be far too sure of the next home. Only the
    runs that are missed with no doubt even out.
    """
    if cases[0].steady:
        return (narrowest(weighted(cases), sign, 0),)
    day = narrowest(weighted(cases), sign, LEAST_BELOW[source_of(cases)])
    return day, day.model_copy(
        update={"days": float(MONTH), "hidden": HIDDEN_IN_A_MONTH * day.hidden}
    )


def _pooled(cases: Cases, measure: Callable[[Case], float]) -> float:
    """Return the sum over the sites, of which each counts for the same time."""
    weights = Counter(family(case) for case in cases)
    return float(sum(measure(case) / weights[family(case)] for case in cases))


def accuracy(cases: Cases, share: float | None = None, rows: int = 1) -> float:
    """Return 1 - sum|error| / (2 sum|truth|), of what was said or of a fixed share of the mains.

    Errors within so many `rows` make up for each other.
    """

    def error(case: Case) -> float:
        guess = case.table["said"] if share is None else share * case.table["mains"]
        errors = guess.to_numpy() - case.table["true"].to_numpy()
        return np.abs(np.add.reduceat(errors, range(0, len(errors), rows))).sum() / len(errors)

    return 1 - _pooled(cases, error) / (2 * _pooled(cases, lambda c: c.table["true"].abs().mean()))


def f1(cases: Cases, share: float | None = None) -> float:
    guess = share or "said"
    rightly = _pooled(cases, lambda case: case.running[guess]["rightly"])
    return 2 * rightly / _pooled(cases, lambda c: c.running[guess]["on"] + c.running["true"]["on"])


class Scores(NamedTuple):
    """Higher is better in each."""

    accuracy: float
    f1: float
    energy: float  # 1 - the error in each day's energy, over the true energy

    @classmethod
    def of(cls, cases: Cases, share: float | None = None) -> Self:
        by_day = accuracy(cases, share, DAY // SCORED_AT)
        return cls(accuracy(cases, share), f1(cases, share), 2 * by_day - 1)


def baseline(cases: Cases) -> Scores:
    """Return each score's best among "always off" and, in hindsight, fixed shares of the mains."""
    return Scores(*np.max([(0.5, 0, 0), *(Scores.of(cases, share) for share in SHARES)], axis=0))


def earns_its_place(cases: Cases) -> bool:
    """Its accuracy must beat the baselines, or else its F1, with kWh that are better than none.

    Accuracy alone would favour saying little of a short load: a miss costs no more than "always
    off" does, and a false run does.
    """
    own, best = Scores.of(cases), baseline(cases)
    return own.accuracy > best.accuracy or (own.f1 > best.f1 and own.energy > 0)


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
        if (own := at(shown, step, steps)) and not earns_its_place(own):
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


def fit_always_on(cases: Cases) -> tuple[Spread, ...]:
    return fit_spreads([case for case in cases if case.steady], "load")
