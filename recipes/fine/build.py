"""Training the fine network and the second look's judges, and calibrating them.

One network learns for each fold, with the other folds' homes, and the shipped one with all of them.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import torch
from second_look import build as second_look

from fine import calibrate, compose, designs, look_alikes, machines, sites, stock, train
from fine.cases import Case, cases_of
from fine.compose import Composer, Mix, RealHome
from fine.export import exported
from fine.train import HEADS, WINDOW, Stage
from wattsplit.evaluation import describe_site
from wattsplit.experiments import Result, Runner, Step
from wattsplit.methods.unet.network import UNet
from wattsplit.model import Model, Network, OnnxNetwork, builtin_model
from wattsplit.readings import Readings

ALL = "all"
SEED = 0


class Recipe(NamedTuple):
    appliances: Sequence[str] = sites.FINE
    homes: Sequence[sites.Home] = sites.fine_homes()
    plugs: Callable[[], Sequence[Readings]] = sites.fine_plugs
    steps: tuple[int, ...] = 10, 30, 60  # at which it is validated
    widths: tuple[int, int, int] = 48, 96, 192
    devices: int = 8000  # the size of the stock
    stage: Stage = Stage(Mix(), 9730)
    judges: second_look.Recipe = second_look.Recipe()
    fold_judges: second_look.Recipe = second_look.Recipe(homes=500, length=0.3, calibrating=0)

    @property
    def folds(self) -> list[str]:
        return sorted({home.fold for home in self.homes} - {sites.NEVER})

    def read(self, without: str) -> list[Readings]:
        """Return the homes to learn from, if that fold is left out."""
        return [home.to_learn() for home in self.homes if home.fold not in (without, sites.NEVER)]


@cache
def _stock(plugs: Callable[[], Sequence[Readings]], devices: int) -> stock.Stock:
    return stock.with_recorded(stock.simulated(devices), stock.recorded_devices(plugs()))


def learnt(runner: Runner, recipe: Recipe, fold: str) -> UNet:
    """Return the network that has learnt without the fold's homes."""
    stage, homes = recipe.stage, recipe.read(fold)

    def compute(step: Step) -> Result:
        network, recorded = train.new_network(recipe.widths, SEED), stock.recorded_devices(homes)
        devices = stock.with_recorded(_stock(recipe.plugs, recipe.devices), recorded)
        real = [RealHome(home, [*HEADS]) for home in homes]
        composer = Composer([*HEADS], devices, real, stage.mix, WINDOW)
        train.fit(network, composer, stage, step.progress, step.checkpoint)
        return {name: weight.numpy() for name, weight in network.state_dict().items()}

    weights = runner.step(
        f"fine-{fold}",
        compute,
        settings=[recipe.widths, recipe.devices, stage, SEED],
        data=[*homes, *recipe.plugs()],
        code=[
            compose,
            designs,
            look_alikes,
            machines,
            stock,
            train,
        ],  # calibrating anew needs no new networks
    )
    network = train.new_network(recipe.widths, SEED)
    network.load_state_dict({name: torch.from_numpy(own) for name, own in weights.items()})
    return network


def trained(runner: Runner, recipe: Recipe, fold: str) -> OnnxNetwork:
    """Return a fold's network as it would ship, but for its calibration."""
    return exported(learnt(runner, recipe, fold), recipe.appliances)


def with_fine(model: Model, fine: Network) -> Model:
    """Return a model with this in place of its fine network."""
    return model.with_networks([fine, *(n for n in model.networks if n.card.step > fine.card.step)])


def models(runner: Runner, recipe: Recipe) -> dict[str, Model]:
    """Return, for each fold, a model whose fine network and judges never saw its homes.

    The homes that nothing trains on get the shipped ones.
    """
    networks = {fold: trained(runner, recipe, fold) for fold in recipe.folds}
    found = {}
    for fold, network in {**networks, sites.NEVER: trained(runner, recipe, ALL)}.items():
        homes = [home for home in recipe.homes if home.fold not in (fold, sites.NEVER)]
        model = with_fine(builtin_model(), network)
        effort = recipe.judges if fold == sites.NEVER else recipe.fold_judges
        judges = second_look.trained(runner, model, networks, homes, recipe.plugs, effort)
        found[fold] = replace(model, other_judges=judges)
    return found


def left_out_cases(recipe: Recipe, by_fold: dict[str, Model]) -> Iterator[Case]:
    for home in recipe.homes:
        yield from cases_of(home, by_fold[home.fold], recipe.appliances, recipe.steps)


def finished(network: Network, recipe: Recipe, cases: Sequence[Case]) -> OnnxNetwork:
    """Return the network with what validation decided."""
    assert isinstance(network, OnnxNetwork)
    decided = []
    for appliance in network.card.appliances:
        if (own := calibrate.fit_appliance(appliance, cases, recipe.steps)) is None:
            sys.exit(f"{appliance.name} does not beat its baselines. Take it out.")
        decided.append(own)
    changes = {"appliances": tuple(decided)}
    return replace(network, card=network.card.model_copy(update=changes))


def build(runner: Runner, recipe: Recipe) -> Model:
    """Return the fine network and its judges. The homes that were left out decide what is offered,
    when it is found, and its ranges."""
    by_fold = models(runner, recipe)
    cases, shipped = [*left_out_cases(recipe, by_fold)], by_fold[sites.NEVER]
    model = Model.of(
        [finished(shipped.networks[0], recipe, cases)],
        method="unet",
        seed=SEED,
        always_on=calibrate.fit_always_on(cases),
        training=[describe_site(site) for site in (*recipe.read(ALL), *recipe.plugs())],
    )
    return replace(model, other_judges=shipped.judges)
