"""Fitting the 90% ranges to periods whose truth is known, and checking that they hold."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattsplit.evaluation.scoring import check_unaided
from wattsplit.model.card import Sign, Spread
from wattsplit.readings import DAY, MAINS, Readings
from wattsplit.readings.resample import Floats
from wattsplit.splitting import Split
from wattsplit.splitting.limits import by_sign, within
from wattsplit.splitting.ranges import PartEnergy, stretch_factors

_OUTSIDE = 0.1
_MIN_COVERED = 0.95  # of a period's readings, by the sub-meter
_MAX_FACTOR = 50.0


class Period(NamedTuple):
    """One part in one period."""

    days: float
    entry: PartEnergy
    true_kwh: float
    most_kwh: float  # all that the site turned over
    weight: float = 1.0


def row_seconds(site: Readings) -> np.ndarray:
    """Return the second at which each row begins, on the clock of the site's grids."""
    return np.concatenate([stretch.grid.starts for stretch in site.stretches])


def cut(site: Readings, days: float, spans: Iterable[tuple[int, int]] = ()) -> list[slice]:
    """Cut each span of seconds, by default the whole site, into periods about `days` long."""
    seconds = row_seconds(site)
    pieces = []
    for start, end in spans or [(site.stretches[0].grid.start, site.stretches[-1].grid.end)]:
        count = max(1, round((end - start) / DAY / days))
        edges = np.searchsorted(seconds, np.linspace(start, end, count + 1)).tolist()
        pieces += [slice(a, b) for a, b in pairwise(edges) if b > a]
    return pieces


def periods(result: Split, part: str, truth: Floats, pieces: Iterable[slice]) -> Iterator[Period]:
    """Yield the pieces of a split in which a sub-meter gives the part's truth."""
    check_unaided(result)
    ledger = result.ledger
    said = ledger.watts(part)
    truth = np.where(np.isnan(said), np.nan, truth)
    turnover = sum(np.abs(np.nan_to_num(w)) for name, w in ledger.columns.items() if name != MAINS)
    for rows in pieces:
        days = ledger.days(said, rows)
        if days and ledger.days(truth, rows) >= _MIN_COVERED * days:
            true, most = (ledger.kwh(watts, rows) for watts in (truth, np.asarray(turnover)))
            yield Period(days, ledger.entry(part, rows), true, most)


def fit_spread(
    seen: Sequence[Period],
    sign: Sign,
    least: float = 0.0,
    hidden: float = 0.0,
    too_high: float = 0.05,
) -> Spread:
    """Return the least factors with which a new period is out of range one time in ten.

    `too_high` is the share of periods in which the truth may lie below it.

    The quantile is raised by one period's weight, as in conformal prediction, so few periods give
    the worst that was seen.
    """
    weights = np.array([period.weight for period in seen])
    said, below, above = np.array([period.entry for period in seen]).T
    true = np.array([period.true_kwh for period in seen])
    excess = said - true if sign == "load" else true - said
    others = np.maximum(0, np.array([period.most_kwh for period in seen]) - np.abs(said))

    def factor(error: np.ndarray, yardstick: np.ndarray, outside: float) -> float:
        level = (1 - outside) * (1 + 1 / len(seen))
        needed = (np.abs(error) if sign == "both" else error) / np.maximum(yardstick, 1e-9)
        order = np.argsort(needed)
        place = int(np.searchsorted(weights[order].cumsum() / weights.sum(), level))
        return round(
            float(np.clip(needed[order[min(place, len(seen) - 1)]], least, _MAX_FACTOR)), 3
        )

    days = round(float(np.median([period.days for period in seen])), 4) or 1e-4
    return Spread(
        days=days,
        below=factor(excess, below, too_high),
        above=factor(-excess - hidden * others, above, _OUTSIDE - too_high),
        hidden=hidden,
    )


def check_period(period: Period, spreads: Sequence[Spread], sign: Sign) -> tuple[bool, float]:
    """Return whether a period's range holds its truth, and the range's width [kWh]."""
    factors = stretch_factors(spreads, period.days)
    bounds = period.entry.bounds(sign, factors, period.most_kwh)
    low, high = within(period.entry.kwh, bounds, by_sign(sign, period.most_kwh))
    return low - 1e-6 <= period.true_kwh <= high + 1e-6, high - low
