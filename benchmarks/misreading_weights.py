"""Fit the weights by which a business is told from a home, and a net register from a site's days.

    WATTSPLIT_DATA=... python benchmarks/misreading_weights.py

It prints them for readings/checks/business.py and readings/assembly/counter_evidence.py.
The sites are those of misreading.py, and the periods are drawn anew.
"""

import numpy as np
import pandas as pd
from misreading import Random, hours, period_of
from sklearn.linear_model import LogisticRegression

from wattsplit.readings.assembly.counter_evidence import counter_evidence, wandering
from wattsplit.readings.assembly.counters import monthly_restarts
from wattsplit.readings.checks.business import traits
from wattsplit.readings.wallclock import to_ticks

CLASSES = {"business": 0, "empty home": 1, "home": 2, "solar": 2}
EACH = 250  # periods, of each kind and length


def periods(lengths: list[int], step: str, rng: Random) -> list[tuple[str, pd.Series]]:
    return [
        (kind, period_of(kind, days, step, rng))
        for days in lengths
        for kind in CLASSES
        for _ in range(EACH)
    ]


def fitted(rows: list[list[float]], classes: list[int]) -> np.ndarray:
    model = LogisticRegression(C=3, fit_intercept=False, max_iter=1000).fit(rows, classes)
    return (model.coef_[1:] - model.coef_[0] if max(classes) > 1 else model.coef_[0]).round(1)


def homes_against_business(drawn: list[tuple[str, pd.Series]], rng: Random) -> np.ndarray:
    """There are only five businesses, so each is also taken at other sizes."""
    rows = []
    for kind, kwh in drawn:
        factor = 10 ** rng.normal(0.15, 0.4) if kind == "business" else 1000
        numbers = factor * kwh.to_numpy() / hours(kwh)
        rows.append(traits(to_ticks(kwh.index), numbers, round(3600 * hours(kwh))))
    return fitted(rows, [CLASSES[kind] for kind, _ in drawn])


def register_against_days(drawn: list[tuple[str, pd.Series]], rng: Random) -> np.ndarray:
    columns = [(kwh, 0) for _, kwh in drawn]
    for kwh in [kwh for kind, kwh in drawn if kind == "solar"]:
        monthly = kwh.groupby([kwh.index.year, kwh.index.month]).cumsum()
        before = kwh.mean() * (kwh.index[0].day - 1) * rng.integers(2)  # in the first month
        monthly += before * (kwh.index < kwh.index[0] + pd.offsets.MonthBegin())
        columns += [(monthly, 1), (kwh.cumsum() + rng.normal(20, 50), 1)]
    rows, classes = [], []
    for column, is_register in columns:
        if counter_evidence(values := column.to_numpy()) < 1:  # or its shape settles it
            rows.append(wandering(values, monthly_restarts(to_ticks(column.index), values), 1000))
            classes.append(is_register)
    return fitted(rows, classes)


if __name__ == "__main__":
    random = np.random.default_rng(100)
    by_hour, by_day = (
        periods([1, 2, 7, 30], "h", random),
        periods([7, 14, 30, 90, 300], "D", random),
    )
    print("_BY_THE_HOUR =", homes_against_business(by_hour, random).tolist())
    print("_BY_THE_DAY =", homes_against_business(by_day, random).tolist())
    print("_WANDERING =", register_against_days(by_day, random).tolist())
