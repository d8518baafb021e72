"""Training and scoring every method on every fold."""

import functools
import inspect
import os
import sys
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from wattsplit import api, wording
from wattsplit.benchmark.entrants import Entrants, estimates_of, named_entrants, trained_on_site
from wattsplit.benchmark.folds import PROTOCOLS, Fold
from wattsplit.benchmark.protocol_file import Protocol, load_protocol
from wattsplit.benchmark.results import Benchmark, Failure, Trial
from wattsplit.errors import WattsplitError
from wattsplit.evaluation import Tally, tally_site
from wattsplit.experiments import Result, Runner, Step, timed
from wattsplit.experiments.cache import make_folder
from wattsplit.files import StrPath
from wattsplit.formats import Source
from wattsplit.formats.circuits import named_as
from wattsplit.methods import DEFAULT, Method
from wattsplit.model import Model, Network
from wattsplit.readings import MAINS, Finding, Readings, check_submeters
from wattsplit.readings.names import name_key
from wattsplit.splitting import Split, split_readings
from wattsplit.training import Progress, part_of
from wattsplit.training.data import prepare

MAX_SEEDS = 100
_LEAST_TIMED = 0.1  # CPU seconds

Sites = api.Sites | Mapping[str, Source]


def run_benchmark(
    sites: Sites = (),
    methods: Entrants = (DEFAULT,),
    *,
    protocol: Protocol | StrPath = "time",
    adapt: bool = False,
    seeds: int = 3,
    appliances: Sequence[str] | None = None,
    epochs: int | None = None,
    cache: StrPath | None = None,
    progress: Progress = lambda done: None,
) -> Benchmark:
    """Train methods on sub-metered sites, and score them all alike, beside "always off".

    Args:
        sites: One site or a list, each as `read` takes or returns it, or a dictionary of them by
            name. With a protocol's file: the folders or files in which to find the sites that it
            names, or a dictionary by those names.
        methods: A list, or a dictionary by the names to show. Each is a `Method` or a method's
            name. It may also be `"builtin"`, a `Model` or its file, which is scored as it is.
        protocol: `"time"`, `"leave-one-site-out"`, `"redd"`, `"ukdale"`, a protocol's file or a
            `Protocol`.
        adapt: Whether to run a protocol although sites or sub-meters are missing, or readings
            are too coarse. The result is then named as adapted, and a finding says how.
        seeds: Each method is trained with the seeds 0 to `seeds` - 1.
        appliances: Those to learn and score. The default is the protocol's, or else all.
        epochs: The most to train for, in the methods that have that setting.
        cache: A folder in which finished runs are kept, so that they are not done again.
        progress: Called now and then with the share of the work that is done, from 0 to 1.

    Returns:
        Every run's scores. A run that fails is among its `failures`, and the others go on.

    Raises:
        WattsplitError: An argument is wrong, the sites cannot be read or do not fit the protocol,
            or a test period is trained on.
    """
    _check_options(seeds, epochs)
    entrants = named_entrants(methods)
    trainer = _Trainer(epochs, None if cache is None else make_folder(Path(cache)))
    wanted = _names(appliances or ())
    findings: list[Finding] = []
    if isinstance(protocol, str) and protocol in PROTOCOLS:
        ready = (own.appliances for own in entrants.values() if isinstance(own, Model))
        known = wanted or [name for names in ready for name in names]
        readings = [named_as(site, known) for site in _read(sites, wanted).values()]
        _check_sites(readings, wanted)
        findings += [finding for site in readings for finding in site.findings]
        title, folds = protocol, _scorable(PROTOCOLS[protocol](readings), wanted, findings)
    else:
        plan = protocol if isinstance(protocol, Protocol) else load_protocol(protocol)
        title, folds = _follow(plan, sites, wanted, adapt, findings)

    runs, failures = [], []
    jobs = [
        (name, seed, fold)
        for name, entrant in entrants.items()
        for seed, fold in product(range(seeds if isinstance(entrant, Method) else 1), folds)
    ]
    for number, (name, seed, fold) in enumerate(jobs):
        share, entrant = part_of(progress, number, len(jobs)), entrants[name]
        try:
            if isinstance(entrant, Method):
                runs.append(trainer.trial(fold, name, entrant, seed, share))
            else:
                runs.append(_ready_trial(fold, name, entrant, findings))
        except Exception as error:  # a method under study may fail in any way
            cause = "" if isinstance(error, WattsplitError) else f"{type(error).__name__}: "
            failures.append(Failure(name, fold.test.name, seed, f"{cause}{error}"))
        share(1.0)
    if not runs:
        raise WattsplitError(f"cannot test on {failures[0].site}: {failures[0].message}")
    training = {fold.test.name: [site.name for site in fold.training] for fold in folds}
    read = [site for fold in folds for site in (fold.site, *fold.training)]
    models = [entrant for entrant in entrants.values() if isinstance(entrant, Model)]
    return Benchmark(
        title,
        seeds,
        epochs,
        training,
        tuple(sorted(runs, key=lambda run: list(training).index(run.site))),
        tuple(failures),
        tuple({finding.message: finding for finding in findings}.values()),
        (*(path for own in read for path in own.sources), *(p for m in models for p in m.sources)),
    )


def _check_options(seeds: int, epochs: int | None) -> None:
    if not 1 <= seeds <= MAX_SEEDS:
        raise WattsplitError(f"the number of seeds is {seeds}. Give one from 1 to {MAX_SEEDS}.")
    if epochs is not None and epochs < 1:
        raise WattsplitError(f"the number of epochs is {epochs}. Give 1 or more.")


def _read(sites: Sites, spellings: Sequence[str]) -> dict[str, Readings]:
    """Return the sites by name, with one spelling for each appliance."""
    if not isinstance(sites, Mapping):
        return {s.name: s for s in _named_apart(api.spelt_alike(api.read_sites(sites), spellings))}
    read = api.spelt_alike((api.read_sites([source])[0] for source in sites.values()), spellings)
    named = [s if s.sources else replace(s, name=key) for key, s in zip(sites, read, strict=True)]
    return dict(zip(sites, _named_apart(named), strict=True))


def _follow(
    plan: Protocol, given: Sites, wanted: Sequence[str], adapt: bool, findings: list[Finding]
) -> tuple[str, list[Fold]]:
    """Return what to call the results, and the settled folds of a written protocol."""
    if not isinstance(given, Mapping):
        places = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(place, str | os.PathLike) for place in places):
            raise WattsplitError(f"{plan.name} names its sites. Give them in a dictionary by name.")
        given = plan.read_sites(places)  # type: ignore[arg-type]
    names = {period.site for period in (*plan.train, *plan.test)}
    sites = _read({n: s for n, s in given.items() if n in names}, wanted or plan.appliances)
    departures = plan.departures(sites)
    _check_sites(list(sites.values()), wanted)
    findings += [finding for site in sites.values() for finding in site.findings]
    on_w = plan.thresholds_for(name for site in sites.values() for name in site.appliances)
    asked, every = wanted or plan.appliances, plan.folds(sites)
    folds = _scorable(every, asked, findings)
    scored = {fold.test.name: fold.on_w for fold in folds}
    for name in (fold.test.name for fold in every):
        lacking = [own for own in asked if own not in scored.get(name, ())]
        if lacking or name not in scored:
            departures.append(f"{name} cannot be scored on {', '.join(lacking) or 'anything'}")
    if departures and not adapt:
        raise WattsplitError(
            f"these sites fall short of {plan.name}: {'; '.join(departures)}. "
            f"Give the whole data set, or set {wording.option('adapt')} to run what can be run."
        )
    if (
        wanted
        and plan.appliances
        and set(map(name_key, wanted)) != {*map(name_key, plan.appliances)}
    ):
        departures.append(f"the appliances are {', '.join(wanted)}")
    if departures:
        findings.append(Finding("adapted", f"This is not {plan.name}: {'; '.join(departures)}."))
    folds = [replace(f, on_w={n: on_w.get(n, w) for n, w in f.on_w.items()}) for f in folds]
    return plan.name + " (adapted)" * bool(departures), folds


def _names(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _named_apart(sites: Sequence[Readings]) -> list[Readings]:
    """Number the sites that share a name, since results go by it."""
    counts = Counter(site.name for site in sites)
    return [
        replace(site, name=f"{site.name} ({number})") if counts[site.name] > 1 else site
        for number, site in enumerate(sites, 1)
    ]


def _check_sites(sites: Sequence[Readings], wanted: Sequence[str]) -> None:
    for site in sites:
        if MAINS not in site.table or not site.appliances:
            raise WattsplitError(
                f"{site.name} has no {'sub-meters' if MAINS in site.table else '`mains`'}. "
                "A benchmark needs the mains and a column for each appliance in every site."
            )
    metered = dict.fromkeys(name for site in sites for name in site.appliances)
    if unknown := [name for name in wanted if name not in metered]:
        raise WattsplitError(
            f"no site meters an appliance {unknown[0]!r}. Choose from: {', '.join(metered)}."
        )


def _scorable(folds: Sequence[Fold], wanted: Sequence[str], findings: list[Finding]) -> list[Fold]:
    """Settle each fold before any training. One that cannot be scored is only reported."""
    settled, reasons, checked = [], [], functools.cache(check_submeters)
    for fold in folds:
        findings += fold.findings
        try:
            settled.append(_settled(fold, wanted, findings, checked))
        except WattsplitError as error:
            reasons.append(f"cannot test on {fold.test.name}: {error}")
    if not settled:
        raise WattsplitError(reasons[0])
    findings += [Finding("not_tested", reason) for reason in reasons]
    return settled


def _settled(
    fold: Fold,
    wanted: Sequence[str],
    findings: list[Finding],
    checked: Callable[[Readings], Readings],
) -> Fold:
    training = tuple(map(checked, fold.training))
    findings += [finding for site in training for finding in site.findings]
    card = prepare(training, None, Method.finest_step).card
    learnable = {appliance.name: appliance.on_w for appliance in card.appliances}
    fold = replace(fold, max_step=card.max_step)
    tested = fold.test.table.loc[fold.scorable, fold.test.appliances].count()
    on_w, lacks = {}, defaultdict(list)
    for name in wanted or dict.fromkeys([*learnable, *fold.test.appliances]):
        if name in learnable and tested.get(name):
            on_w[name] = learnable[name]
        elif wanted or name in fold.test.table:  # what only other sites meter is no loss here
            lacks["to train on" if tested.get(name) else "to test on"].append(name)
    why = "; ".join(f"no readings of {', '.join(names)} {use}" for use, names in lacks.items())
    if not on_w:
        raise WattsplitError(f"nothing can be scored ({why}). Choose other appliances or sites.")
    if lacks:
        findings.append(Finding("not_scored", f"Not scored at {fold.test.name}: {why}."))
    return replace(fold, training=training, on_w=on_w)


class _Trainer:
    """Trains and tests methods. Folds in a row that learn from the same share one training."""

    def __init__(self, epochs: int | None, cache: Path | None) -> None:
        self._epochs, self._cache = epochs, cache
        self._last: dict[Any, tuple[Network, float, float]] = {}

    def trial(self, fold: Fold, name: str, method: Method, seed: int, progress: Progress) -> Trial:
        settings, names = method.settings_for(self._epochs), list(fold.on_w)

        def compute(step: Step) -> Result:
            if (job := (name, seed, fold.training, *names)) not in self._last:
                data = prepare(fold.training, names, method.finest_step)
                self._last = {job: timed(method.fit, data, settings, seed, step.progress)}
            network, wall, cpu = self._last[job]
            result, split_cpu = _timed_split(fold, Model.of([network], method=name, seed=seed))
            _check_complete(result, names)
            tallies = tally_site(fold.test, result.table, fold.on_w)
            return {
                "tallies": {part: asdict(tally) for part, tally in tallies.items()},
                "costs": [wall, cpu, int(fold.test.table[MAINS].count()), split_cpu],
            }

        code = _source_of(method)
        result = Runner(self._cache if code else None, lambda _, done: progress(done)).step(
            f"{fold.test.name} {name} seed {seed}",
            compute,
            settings=[settings, fold.on_w, method.finest_step, method.title],
            data=[*fold.training, fold.test],
            code=[compute, *code],
        )
        tallies = {part: Tally(**sums) for part, sums in result["tallies"].items()}
        return Trial(name, fold.test.name, seed, tallies, fold.on_w, *result["costs"])


def _source_of(method: Method) -> list[ModuleType]:
    """Return the modules whose change must renew a method's kept runs: all of its own package.

    There are none if its source is in no file, as in a notebook. Its runs are then not kept.
    """
    home = getattr(method.fit, "__module__", None) or ""
    package = home.partition(".")[0]
    own = (
        [home] if package == "wattsplit" else [n for n in sys.modules if n.split(".")[0] == package]
    )
    written = [n for n in own if str(getattr(sys.modules.get(n), "__file__", "")).endswith(".py")]
    plain = inspect.isfunction(method.fit) and home in written
    return [sys.modules[name] for name in written] if plain else []


def _ready_trial(fold: Fold, name: str, model: Model, findings: list[Finding]) -> Trial:
    """Score a model that comes trained. It sees nothing of the fold's training sites."""
    result, split_cpu = _timed_split(fold, model)
    estimates, lacking = estimates_of(result, fold)
    if lacking:
        message = f"{name} has no {', '.join(lacking)} at {fold.test.name}, and is scored as 0 W."
        findings.append(Finding("not_in_model", message))
    if seen := trained_on_site(name, model, fold):
        findings.append(seen)
    tallies = tally_site(fold.test, estimates, fold.on_w)
    readings = int(fold.test.table[MAINS].count())
    return Trial(
        name, fold.test.name, 0, tallies, fold.on_w, None, None, readings, split_cpu, bool(seen)
    )


def _timed_split(fold: Fold, model: Model) -> tuple[Split, float]:
    """Return the split of the test site's meter alone, and its CPU seconds.

    A quick one is timed over repeats, since a first call costs more and CPU clocks tick coarsely.
    """
    meter = replace(fold.test, table=fold.test.table.drop(columns=fold.test.appliances))
    start = time.process_time()
    result = split_readings(meter, model)
    if (seconds := time.process_time() - start) >= 10 * _LEAST_TIMED:
        return result, seconds
    start, repeats = time.process_time(), 0
    while (seconds := time.process_time() - start) < _LEAST_TIMED or not repeats:
        split_readings(meter, model)
        repeats += 1
    return result, seconds / repeats


def _check_complete(result: Split, names: Sequence[str]) -> None:
    """Refuse estimates with holes: those rows would go unscored for this method alone."""
    for stretch in result.readings.stretches:
        rows = result.table.iloc[stretch.rows]
        estimates = rows.loc[rows[MAINS].notna(), names].to_numpy()
        if stretch.step <= result.model.card.max_step and not np.isfinite(estimates).all():
            raise WattsplitError("it gave estimates that are not numbers.")
