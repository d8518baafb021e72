"""Training the judges, one after the other, and calibrating the ranges of what they find."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from fine.machines import STEP
from fine.sites import NEVER, Home
from numpy.random import Generator

from second_look import checks, examples
from second_look.homes import Composed, Library, compose
from second_look.train import fit, fit_tracer
from wattsplit.experiments import Result, Runner, Step
from wattsplit.model import Model, Network
from wattsplit.model.judges import Judges
from wattsplit.readings import HOUR, Readings
from wattsplit.second_look import grouping

_TRAINING, _CALIBRATING, CHECKING = range(3)  # each has homes of its own


class Recipe(NamedTuple):
    homes: int = 1300
    length: float = 1.0  # of every training
    calibrating: int = 150  # homes


def libraries(homes: Sequence[Home], plugs: Sequence[Readings]) -> dict[str, Library]:
    """Return what each fold's homes are composed of: its sites, and all the plug logs."""
    fine = [plug for plug in plugs if plug.step <= STEP]
    logs = [plug for plug in fine if len(plug.table) * plug.step > HOUR]
    runs = [plug for plug in fine if len(plug.table) * plug.step <= HOUR]
    return {
        fold: Library([home.read() for home in homes if home.fold == fold], logs, runs)
        for fold in {home.fold for home in homes} - {NEVER}
    }


def home_of(
    stock: Mapping[str, Library], purpose: int, number: int
) -> tuple[str, Composed, Generator]:
    fold, rng = sorted(stock)[number % len(stock)], np.random.default_rng([purpose, number])
    return fold, compose(stock[fold], rng), rng


def fit_judges(
    stock: Mapping[str, Library],
    model: Model,
    fold_networks: Mapping[str, Network],
    recipe: Recipe,
    progress: Callable[[float], None] = lambda done: None,
) -> Judges:
    """Two homes in three are split by the fold's network, which never saw their real parts.

    The third is split by that of `model`, which errs less, as it will in use.
    """

    def batches(count: int) -> int:
        return max(10, round(count * recipe.length))

    rng, homes = np.random.default_rng(0), []
    some = (home_of(stock, _TRAINING, number)[1:] for number in range(1 + recipe.homes // 5))
    pair = fit((examples.pair_examples(*own) for own in some), (32, 16), batches(6000), 0.05)
    for number in range(recipe.homes):
        fold, home, own = home_of(stock, _TRAINING, number)
        network = fold_networks[fold] if number % 3 else model.networks[0]
        homes.append(examples.labelled(home, network, pair, own))
        progress(0.2 * number / recipe.homes)

    member, cases = None, []  # first on the seeds, then also on the groups that it makes of them
    for count in (1500, 9000):
        rounds = ((h, own) for h in homes for own in [*examples.rounds(h, member)][bool(member) :])
        cases += [examples.member_examples(home, *own, rng) for home, own in rounds]
        member = fit(cases, (48, 24), batches(count), 0.05)
    assert member
    progress(0.3)
    grouped = [
        (home, own, grouping.memberships(home.runs, own, member))
        for home in homes
        for own in [grouping.signatures_of(home.runs, home.extent, member)]
    ]
    run = fit((examples.run_examples(*own, rng) for own in grouped), (64, 32), batches(7000), 0.1)
    progress(0.4)
    windows = (window for own in grouped for window in examples.tracer_examples(*own, run, rng))
    tracer = fit_tracer(windows, batches(12_000))
    progress(0.85)
    cases = [examples.group_examples(*own, tracer) for own in grouped]
    judges = Judges(pair, member, fit(cases, (64, 32), batches(2000), 0.2), run, tracer)

    unranged = replace(model, other_judges=judges)
    others = (home_of(stock, _CALIBRATING, number)[1] for number in range(recipe.calibrating))
    return replace(judges, spreads=checks.fit_spreads(others, unranged))


def trained(
    runner: Runner,
    model: Model,
    fold_networks: Mapping[str, Network],
    homes: Sequence[Home],
    plugs: Callable[[], Sequence[Readings]],
    recipe: Recipe,
) -> Judges:
    """Return judges that have learnt from these homes."""

    def compute(step: Step) -> Result:
        stock = libraries(homes, plugs())
        return fit_judges(stock, model, fold_networks, recipe, step.progress).arrays

    networks = [
        model.with_networks([n]).networks_digest
        for n in (*model.networks[:1], *fold_networks.values())
    ]
    name = f"second-look-{''.join(sorted({home.fold for home in homes}))}"
    return Judges.of(runner.step(name, compute, settings=[recipe, networks]))
