"""The metrics. Each is defined here once, from sums that add across stretches and sites."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np

from wattsplit.appliances import kind_of
from wattsplit.model import Scores
from wattsplit.readings.resample import Floats


def on_threshold(name: str, watts: Floats) -> float:
    """Return the power [W] above which an appliance counts as running.

    This is the field's usual figure where it has one and the readings clearly pass it (an hourly
    mean may not). Otherwise it is a tenth of the appliance's peak, and at least 10 W.
    """
    size = np.abs(watts[~np.isnan(watts)])
    running = size[size > 10]
    peak = float(np.quantile(running, 0.99)) if len(running) else 0.0
    if (usual := kind_of(name).on_w) and not 0 < peak < 1.5 * usual:
        return float(usual)
    return max(10.0, float(f"{peak / 10:.2g}"))


@dataclass(frozen=True)
class Tally:
    """Sums over time, each row weighted by its seconds."""

    seconds: float = 0.0
    true_on: float = 0.0
    said_on: float = 0.0
    both_on: float = 0.0
    absolute_error: float = 0.0
    squared_error: float = 0.0
    absolute_truth: float = 0.0
    truth: float = 0.0
    estimate: float = 0.0
    squared_truth: float = 0.0

    @classmethod
    def of(cls, truth: Floats, estimate: Floats, on_w: float, step: int = 1) -> "Tally":
        """Compare watts on one clock, over the rows that both have."""
        known = ~(np.isnan(truth) | np.isnan(estimate))
        truth, estimate = truth[known].astype(np.float64), estimate[known].astype(np.float64)
        on, said = np.abs(truth) > on_w, np.abs(estimate) > on_w
        error = np.abs(estimate - truth)
        terms = (known, on, said, on & said, error, error**2, np.abs(truth), truth, estimate)
        return cls(*(float(term.sum()) * step for term in (*terms, truth**2)))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def scores(self, on_w: float) -> Scores:
        """Return the scores. An appliance that never ran has no recall and no F1."""
        return Scores(
            on_w=on_w,
            precision=_ratio(self.both_on, self.said_on),
            recall=_ratio(self.both_on, self.true_on),
            f1=_ratio(2 * self.both_on, self.true_on + self.said_on) if self.true_on else None,
            mae_w=self.absolute_error / self.seconds,
            rmse_w=(self.squared_error / self.seconds) ** 0.5,
            accuracy=_ratio(2 * self.absolute_truth - self.absolute_error, 2 * self.absolute_truth),
            energy_error=_ratio(abs(self.estimate - self.truth), self.absolute_truth),
            true_kwh=self.truth / 3.6e6,
            estimated_kwh=self.estimate / 3.6e6,
            hours=self.seconds / 3600,
        )

    def figures(self, on_w: float) -> dict[str, float | None]:
        """Return the scores, and the two errors that papers compare by.

        `sae`, the signal aggregate error, is |estimated - true energy| / |true energy|. `nde`, the
        normalised disaggregation error, is sqrt(sum of error**2 / sum of truth**2), as in NILMTK.
        """
        squared = _ratio(self.squared_error, self.squared_truth)
        return self.scores(on_w).model_dump() | {
            "sae": _ratio(abs(self.estimate - self.truth), abs(self.truth)),
            "nde": squared and squared**0.5,
        }


def overall(tallies: Iterable[Tally]) -> dict[str, float | None]:
    """Return means over appliances. `accuracy` and `energy_error` weigh them by their energy."""
    tallies = list(tallies)
    each = [tally.figures(0) for tally in tallies]

    def mean(name: str) -> float | None:
        defined = [value for figures in each if (value := figures[name]) is not None]
        return _ratio(sum(defined), len(defined))

    total = sum(tallies, Tally())
    missed = sum(abs(tally.estimate - tally.truth) for tally in tallies)
    return {
        "f1": mean("f1"),
        "mae_w": mean("mae_w"),
        "accuracy": total.scores(0).accuracy,
        "energy_error": _ratio(missed, total.absolute_truth),
        "sae": mean("sae"),
        "nde": mean("nde"),
    }


def _ratio(part: float, whole: float) -> float | None:
    return part / whole if whole else None
