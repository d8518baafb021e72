"""What a benchmark found: every run's scores, and their mean and spread over seeds."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.evaluation import Tally, overall
from wattsplit.files import StrPath, atomic_output, check_output
from wattsplit.readings import Finding
from wattsplit.splitting.output import as_spreadsheet_text

Figures = Mapping[str, float | None]


@dataclass(frozen=True)
class Trial:
    """One method, trained with one seed and tested on one site.

    Attributes:
        method: The name of the method, or of a model that came trained.
        site: The name of the test site.
        seed: That of the training.
        tallies: The sums from which each appliance's `scores` follow.
        on_w: The power in W above which each appliance counts as running.
        training_seconds: The wall time of the method's `fit`. None for a model that came trained.
        training_cpu_seconds: The same in CPU time.
        readings: How many the test meter has.
        split_cpu_seconds: The CPU time of splitting them.
        trained_on_site: For a model that came trained, whether it had learnt from the test site.
    """

    method: str
    site: str
    seed: int
    tallies: dict[str, Tally]
    on_w: dict[str, float]
    training_seconds: float | None
    training_cpu_seconds: float | None
    readings: int
    split_cpu_seconds: float
    trained_on_site: bool | None = None

    @property
    def scores(self) -> dict[str, dict[str, float | None]]:
        """Each appliance's scores."""
        return {n: tally.figures(self.on_w[n]) for n, tally in self.tallies.items()}


@dataclass(frozen=True)
class Failure:
    """A run that gave no scores, and why."""

    method: str
    site: str
    seed: int
    message: str

    def __str__(self) -> str:
        return f"{self.method} failed on {self.site}: {self.message}"


@dataclass(frozen=True, repr=False)
class Benchmark:
    """Every run of every method. `run_benchmark` returns it.

    Attributes:
        protocol: The protocol's name, with "(adapted)" if the run departed from it.
        seeds: How often each method was trained.
        epochs: The limit on training, if one was given.
        training: For each site tested, the names of those that were learnt from.
        runs: Those that gave scores.
        failures: Those that did not.
        findings: Notes, such as what could not be scored.
        sources: The files that were read, which no output may overwrite.
    """

    protocol: str
    seeds: int
    epochs: int | None
    training: dict[str, list[str]]
    runs: tuple[Trial, ...]
    failures: tuple[Failure, ...] = ()
    findings: tuple[Finding, ...] = ()
    sources: tuple[Path, ...] = ()

    @property
    def table(self) -> pd.DataFrame:
        """A row for each method, site, seed and appliance. The times are those of the whole run."""
        rows = [
            {"method": run.method, "site": run.site, "seed": run.seed, "appliance": name}
            | scores
            | _costs([run])
            | _seen([run])
            for run in self.runs
            for name, scores in run.scores.items()
        ]
        return pd.DataFrame(rows)

    def summary(self, site: str | None = None) -> dict[str, dict[str, Any]]:
        """Return each method's figures, each as its `mean` and its `spread` over the seeds.

        A seed that failed at any of the sites is left out, so that all methods face the same.

        Args:
            site: The name of one test site, for which each of the `appliances` is given too. The
                default pools all sites.
        """
        sites = list(self.training) if site is None else [site]
        grouped: dict[str, dict[int, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for run in self.runs:
            if run.site in sites:
                grouped[run.method][run.seed].append(run)
        result = {}
        for method, seeds in grouped.items():
            if whole := [runs for runs in seeds.values() if len(runs) == len(sites)]:
                figures = [overall(_pooled(runs).values()) | _costs(runs) for runs in whole]
                result[method] = {"seeds": len(whole), **_over_seeds(figures), **_seen(whole[0])}
                if site is not None:
                    each = [run.scores for (run,) in whole]
                    result[method]["appliances"] = {
                        name: _over_seeds([scores[name] for scores in each]) for name in each[0]
                    }
        return result

    def to_dict(self) -> dict[str, Any]:
        """Return what `wattsplit benchmark --json` prints."""
        return {
            "protocol": self.protocol,
            "seeds": self.seeds,
            "epochs": self.epochs,
            "methods": self.summary(),
            "sites": {
                site: {"trained_on": training, "methods": self.summary(site)}
                for site, training in self.training.items()
            },
            "runs": [
                {"method": run.method, "site": run.site, "seed": run.seed}
                | overall(run.tallies.values())
                | _costs([run])
                | _seen([run])
                | {"appliances": run.scores}
                for run in self.runs
            ],
            "failures": [asdict(failure) for failure in self.failures],
            "findings": [asdict(finding) for finding in self.findings],
        }

    def save(self, path: StrPath) -> None:
        """Write `to_dict` as JSON or `table` as CSV, as the name's ending says."""
        check_results_output(path, self.sources)
        if Path(path).suffix.lower() == ".json":
            text = json.dumps(self.to_dict(), indent=2, allow_nan=False) + "\n"
        else:
            table = self.table.map(lambda v: as_spreadsheet_text(v) if isinstance(v, str) else v)
            text = table.to_csv(index=False, lineterminator="\n")
        with atomic_output(path) as draft:
            draft.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        means = {
            method: {
                name: figure["mean"] for name, figure in own.items() if isinstance(figure, dict)
            }
            for method, own in self.summary().items()
        }
        table = pd.DataFrame.from_dict(means, orient="index", dtype=float).round(3).to_string()
        failed = dict.fromkeys(map(str, self.failures))
        return "\n".join([table, *failed, *(f.message for f in self.findings)])


def check_results_output(path: StrPath, inputs: Iterable[StrPath] = ()) -> None:
    """Refuse a name that says neither format, or a place that cannot be written."""
    if check_output(path, inputs).suffix.lower() not in (".json", ".csv"):
        raise WattsplitError(f"{path} names no known format. End it in .json or .csv.")


def _pooled(runs: Sequence[Trial]) -> dict[str, Tally]:
    tallies: dict[str, Tally] = defaultdict(Tally)
    for run in runs:
        for name, tally in run.tallies.items():
            tallies[name] += tally
    return tallies


def _costs(runs: Sequence[Trial]) -> dict[str, float | None]:
    """Return the time to train one model, and the speed of splitting."""
    split_seconds = sum(run.split_cpu_seconds for run in runs)
    readings = sum(run.readings for run in runs)
    return {
        "training_seconds": _mean(run.training_seconds for run in runs),
        "training_cpu_seconds": _mean(run.training_cpu_seconds for run in runs),
        "readings_per_cpu_second": readings / split_seconds,
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _seen(runs: Sequence[Trial]) -> dict[str, Any]:
    """Return whether a model that came trained knew any of these sites. A method has no entry."""
    ready = runs[0].trained_on_site is not None
    return {"trained_on_site": any(run.trained_on_site for run in runs)} if ready else {}


def _over_seeds(figures: Sequence[Figures]) -> dict[str, Figures]:
    """The spread is the sample standard deviation; one seed has none."""
    result: dict[str, Figures] = {}
    for name in figures[0]:
        values = [value for seed in figures if (value := seed[name]) is not None]
        result[name] = {
            "mean": _mean(values),
            "spread": stdev(values) if len(values) > 1 else None,
        }
    return result
