"""Training the fine network, once for each fold and once on all sites, and calibrating it."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from fine import calibrate, sites
from fine.cases import Case, cases_of
from wattsplit.evaluation import describe_site
from wattsplit.experiments import Result, Runner, Step
from wattsplit.methods import unet
from wattsplit.methods.unet import regimes
from wattsplit.methods.unet.resuming import saved_unet
from wattsplit.model import Model, Network, OnnxNetwork
from wattsplit.model.judges import builtin_judges
from wattsplit.readings import Readings
from wattsplit.training.data import prepare
from wattsplit.training.export import export_network

ALL = "all"
SEED = 0
# Log-odds taken off a gate: the least, of those tried, with which it beats "always off".
STRICTER = {"microwave": 1.0}
LARGE_ON_W = 200.0  # for an appliance that runs in no training data


class NetworkRecipe(NamedTuple):
    appliances: list[str]
    homes: list[sites.Home]
    plugs: Callable[[], Iterable[Readings]]
    steps: tuple[int, ...]  # at which it is validated; the first is its own
    regime: regimes.Regime
    epochs: int
    fold_epochs: int


FINE = replace(
    regimes.ANY_SITE,
    batch=32,
    terms=regimes.ANY_SITE.terms._replace(missed_high=1.2),
    augmentation=replace(
        regimes.ANY_SITE.augmentation,
        untouched=0.05,
        max_per_device=0.08,
        devices=700,
        second_fridge=0.35,
        off_if_rest_is_quiet=True,
        cut_short=0.1,
    ),
)
RECIPE = NetworkRecipe(
    sites.FINE, sites.fine_homes(), sites.fine_plugs, (10, 30, 60), FINE, 640, 80
)


def folds(recipe: NetworkRecipe) -> list[str]:
    return sorted({home.fold for home in recipe.homes} - {sites.NEVER})


def trained(runner: Runner, recipe: NetworkRecipe, fold: str) -> Model:
    """Return a model of one network, trained without the fold's sites."""
    read = [home.read() for home in recipe.homes if home.fold not in (fold, sites.NEVER)]
    read += recipe.plugs()
    epochs = recipe.epochs if fold == ALL else recipe.fold_epochs

    def compute(step: Step) -> Result:
        data = prepare(read, recipe.appliances, recipe.steps[0], hold_out=False)
        network = unet.fit_regime(
            data, recipe.regime, epochs, SEED, step.progress, checkpoint=step.checkpoint
        )
        return {"model": for_homes([network])}

    model = runner.step(
        f"fine-{fold}",
        compute,
        settings=[recipe.appliances, recipe.steps[0], recipe.regime, epochs, SEED],
        data=read,
        code=[prepare, unet],  # not this file: calibrating anew needs no new networks
    )["model"]
    training = [describe_site(site) for site in read if site.table.any(axis=None)]
    return for_homes([as_shipped(model.networks[0])], training=training)


def as_shipped(network: Network) -> OnnxNetwork:
    """Return the network with its stricter gates, and its weights rounded to pack smaller."""
    card, module = network.card, saved_unet(network)
    assert module is not None
    with torch.no_grad():
        high_odds = module.head[1].get_parameter("bias").view(len(card.names), -1)
        high_odds -= torch.tensor([STRICTER.get(name, 0.0) for name in card.names])[:, None]
        for weight in module.parameters():
            weight.copy_(weight.half())
    return export_network(module, card)


def for_homes(networks: Iterable[Network], **card: Any) -> Model:
    return Model.of(networks, method="unet", seed=SEED, for_homes=True, **card)


def left_out_cases(runner: Runner, recipe: NetworkRecipe) -> list[Case]:
    """Return the cases of every site, each from a network that never saw it, and a second look."""
    return [
        case
        for fold in [*folds(recipe), sites.NEVER]
        for model in [trained(runner, recipe, fold.replace(sites.NEVER, ALL))]
        for home in recipe.homes
        if home.fold == fold
        for case in cases_of(home, replace(model, other_judges=builtin_judges()), recipe.steps)
    ]


def finished(network: Network, recipe: NetworkRecipe, cases: Sequence[Case]) -> OnnxNetwork:
    """Return the network with what validation decided."""
    assert isinstance(network, OnnxNetwork)
    decided = []
    for appliance in network.card.appliances:
        if (own := calibrate.fit_appliance(appliance, cases, recipe.steps)) is None:
            sys.exit(f"{appliance.name} beats no baseline. Take it out.")
        decided.append(own if own.mean_w else own.model_copy(update={"on_w": LARGE_ON_W}))
    changes = {"appliances": tuple(decided)}
    return replace(network, card=network.card.model_copy(update=changes))


def build(runner: Runner, recipe: NetworkRecipe = RECIPE) -> Model:
    """Each site is split by a network that never saw it, which decides what is offered, when it is
    found, and its ranges."""
    cases, model = left_out_cases(runner, recipe), trained(runner, recipe, ALL)
    network, always_on = finished(model.networks[0], recipe, cases), calibrate.fit_always_on(cases)
    return model.with_networks([network], credits=sites.CREDITS, always_on=always_on)
