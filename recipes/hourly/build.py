"""Training the hourly network without each fold, to calibrate it, and then on every site.

A *base* learns from simulated loads in homes without sub-meters, so every fold can share it. Each
network goes on from it with the real loads, in two short rounds. A long third one, on more varied
homes, is anchored to the second. The fourth adds unusual homes, and holds the answers for all
others. The presence network is trained by itself.
"""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import TypeVar

import numpy as np
import pandas as pd
import torch
from common import data_folder
from feeding import Feed
from torch import nn

import wattsplit
from hourly import (
    calibrate,
    compose,
    examples,
    loads,
    loss,
    network,
    presence,
    train,
    unusual,
    varying,
    years,
)
from hourly.compose import Mix
from hourly.fridges import Fridges
from hourly.graphs import Networks
from hourly.network import HourlyNetwork
from hourly.presence import PresenceNetwork
from hourly.train import Stage
from hourly.years import EVERY_FOLD, FOLDS, Library
from wattsplit.evaluation import describe_site
from wattsplit.experiments import Result, Runner, Step
from wattsplit.model import Model, TrainingSite
from wattsplit.training.loop import seeded

Module = TypeVar("Module", bound=nn.Module)
ALL = FOLDS  # in place of a fold: no site is left out
_BASE_MIX = Mix(simulated_load=0.75, tank=0.45, blended=0.45, car=0.35)
_VARIED_MIX = Mix(
    simulated_load=0.35,
    car=0.45,
    rounded=0.2,
    blended=0.3,
    reseasoned=0.75,
    stored=0.05,
    reweathered=0.35,
    shared=0.7,
    later=0.7,
)
_UNUSUAL_MIX = replace(_VARIED_MIX, unusual=0.5, battery=0.02)
_BASE = Stage(_BASE_MIX, Feed(18_000, 10, 1, 17_000), cools=False)
_ROUNDS = (
    Stage(Mix(), Feed(5100, 10, 1, 17_000)),
    Stage(Mix(), Feed(6800, 10, 1, 17_000), rate=0.7),
    Stage(_VARIED_MIX, Feed(17_000, 128, 8, 80_000), rate=0.6, windows=4, held="uses of few homes"),
    Stage(_UNUSUAL_MIX, Feed(1500, 16, 1, 6000), rate=0.1, windows=4, held="usual sites"),
)
_PRESENCE = Stage(replace(_VARIED_MIX, unusual=0.2, rounded=0.25), Feed(10_000, 128, 8, 80_000))
_UNSEEN = range(300, 330)

CREDITS = (
    "RBSA Metering Study: Northwest Energy Efficiency Alliance, by way of SLAC's rbsa_data. "
    "Published as public data; no licence text found.",
    "PRECON: A. Nadeem and N. Arshad, LUMS. Published for research; no licence text found.",
    "Ausgrid Solar Home Electricity Data. CC BY 3.0 AU, not confirmed at the publisher.",
    "Smart Grid Smart City customer trial. CC BY 3.0 AU, not confirmed at the publisher.",
    "Low Carbon London: UK Power Networks. CC BY, not confirmed at the publisher.",
    "Residential charging in Norway: Sørensen et al., SINTEF. CC BY 4.0, not confirmed at the "
    "publisher.",
    "ResStock, simulated: NREL, by way of CityLearn. CC BY 4.0, not confirmed at the publisher.",
    "Swiss heat pumps: T. Brudermüller, F. Breer and T. Staake, ETH Zurich. MIT.",
    "Open Power System Data, household data: ISC Konstanz. CC BY 4.0.",
    "RHCED sample: S. Ham, P. Karava, I. Bilionis and J. Braun. MIT.",
    "CityLearn Challenge 2022. MIT.",
    "Individual household electric power consumption: G. Hebrail and A. Berard, UCI 235. "
    "CC BY 4.0, not confirmed at the publisher.",
    "NREL Research Support Facility. CC BY 4.0, not confirmed at the publisher.",
    "UC San Diego microgrid data, Trade Street and Hopkins. Released for research.",
)


@dataclass(frozen=True)
class Recipe:
    widths: tuple[int, int, int] = (64, 96, 96)
    base: Stage = _BASE
    rounds: tuple[Stage, ...] = _ROUNDS
    presence: Stage = _PRESENCE
    climates: int = 630  # simulated homes
    unseen_climates: range = _UNSEEN
    files: int = 500  # composed in each fold, to calibrate the chances
    composed: int = 50  # likewise, for the ranges of cars and batteries

    @cached_property
    def real(self) -> Library:
        return Library([*years.real_years()], (), years.car_sessions())

    @cached_property
    def left_out(self) -> list[Library]:
        """Each fold's own sites, with simulated homes that no network trains on."""
        simulated = [years.simulated_year(seed) for seed in self.unseen_climates]
        return [self.real.only([fold], simulated) for fold in range(FOLDS)]

    @cached_property
    def simulated(self) -> list[years.Year]:
        seeds = (seed for seed in range(self.climates) if seed not in self.unseen_climates)
        return [years.simulated_year(seed) for seed in seeds]


def trained(runner: Runner, recipe: Recipe, fold: int) -> Networks:
    """Return the networks that never saw a fold's sites."""
    with seeded(0):
        latest = HourlyNetwork(recipe.widths)
    latest = _fitted(runner, recipe, "base", set(), latest, train, recipe.base, 0)
    others = {*range(FOLDS)} - {fold}
    for number, stage in enumerate(recipe.rounds):
        if fold == ALL and not stage.held:  # each home is seen as often as in a fold
            batches = stage.feed.batches * FOLDS // (FOLDS - 1)
            stage = replace(stage, feed=replace(stage.feed, batches=batches))
        name, seed = f"{fold}-{number}", 10 * fold + number
        latest = _fitted(runner, recipe, name, others, latest, train, stage, seed)
    with seeded(0):
        untrained = PresenceNetwork()
    name = f"{fold}-presence"
    second = _fitted(runner, recipe, name, others, untrained, presence, recipe.presence, fold)
    return Networks(latest, second, Fridges.fit(recipe.real.only(others | {EVERY_FOLD})))


def _fitted(
    runner: Runner,
    recipe: Recipe,
    name: str,
    folds: set[int],
    start: Module,
    trainer: ModuleType,
    stage: Stage,
    seed: int,
) -> Module:
    """Return a copy of a network after a stage of the trainer's `fit`, on some folds' sites."""
    real = recipe.real.only(folds | {EVERY_FOLD})

    def compute(step: Step) -> Result:
        library, own = real._replace(simulated=recipe.simulated), deepcopy(start).train()
        trainer.fit(own, library, stage, seed, step.progress, step.checkpoint)
        return _weights(own)

    given = np.concatenate([*map(np.ravel, _weights(start).values())])
    cars = [own.tolist() for own in real.cars.values()]
    weights = runner.step(
        f"hourly-{name}",
        compute,
        settings=[stage, seed, recipe.climates, [*recipe.unseen_climates], cars],
        data=[*map(pd.DataFrame, [given, *(np.c_[y.rest, y.uses.T] for y in real.years)])],
        code=[compose, examples, loads, loss, network, trainer, unusual, varying, years],
    )
    fitted = deepcopy(start)
    fitted.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    return fitted.eval()


def _weights(module: nn.Module) -> Result:
    return {name: weights.contiguous().numpy() for name, weights in module.state_dict().items()}


def build(shipped: Networks, members: Sequence[Networks], recipe: Recipe) -> Model:
    """Calibrate the networks that saw every site by the `members`, which each left out a fold."""
    odds = calibrate.fit_odds(members, recipe.left_out, recipe.files)
    cases = calibrate.left_out_cases(members, recipe.left_out, odds, recipe.composed)
    model = calibrate.as_model(shipped, calibrate.calibrated(odds, cases))
    return model.with_networks(model.networks, credits=CREDITS, training=[*_described(recipe.real)])


def _described(library: Library) -> Iterator[TrainingSite]:
    """Describe the sites with sub-meters, so that `evaluate` knows that they were trained on."""
    for name in dict.fromkeys(year.site for year in library.years):
        for path in (data_folder() / kind / f"{name}.parquet" for kind in ("homes", "sites")):
            if path.exists():
                yield describe_site(wattsplit.read(path))
