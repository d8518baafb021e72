"""Putting newly trained networks in front of a model's own, whose other estimates then stay."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wattsplit.errors import WattsplitError
from wattsplit.evaluation import describe_site
from wattsplit.model import Model, Network, OnnxNetwork
from wattsplit.readings import Finding, Readings, describe_seconds

MAX_NETWORKS = 16  # as in a model's card


def check_room(model: Model, more: int) -> None:
    """Refuse, before the work, a lesson that a model file could not hold."""
    if len(model.networks) + more > MAX_NETWORKS:
        raise WattsplitError(
            f"the model has been taught too often: it holds {len(model.networks)} networks of "
            f"{MAX_NETWORKS}. Start from the first model, with all the marked runs in one file."
        )


def serving(model: Model, step: int) -> list[int]:
    """Return the networks that can read a meter: the finest first, and of those the newest."""
    cards = model.card.networks
    fitting = [at for at, card in enumerate(cards) if step <= card.max_step]
    if not fitting:
        raise WattsplitError(
            f"the readings are {describe_seconds(step)} apart, and the model needs one every "
            f"{describe_seconds(model.card.max_step)} or faster. Train one from nothing instead."
        )
    return sorted(fitting, key=lambda at: cards[at].step)


def first_made(model: Model, step: int) -> int:
    """Return the finest network that can read a meter, as it was before any lesson."""
    cards, fitting = model.card.networks, serving(model, step)
    return max(at for at in fitting if cards[at].step == cards[fitting[0]].step)


def in_front(
    model: Model,
    new: Sequence[OnnxNetwork],
    sites: Sequence[Readings],
    findings: Sequence[Finding],
    seed: int,
) -> Model:
    """Return a model that has `new` for their appliances, and `model` for all the others."""
    added = [replace(n, card=n.card.model_copy(update={"taught": True})) for n in new]
    networks = tuple(_needed([*added, *model.networks]))
    names = {name for network in new for name in network.card.names}
    kept = {name for network in networks for name in network.card.names} - names
    card = model.card.model_copy(
        update={
            "seed": seed,
            "networks": tuple(network.card for network in networks),
            "validation": {n: scores for n, scores in model.card.validation.items() if n in kept},
            "findings": tuple(findings),
            "training": (*model.card.training, *map(describe_site, sites)),
        }
    )
    sources = (*(path for site in sites for path in site.sources), *model.sources)
    return Model(card, networks, sources)


def _needed(networks: Sequence[Network]) -> Iterator[Network]:
    """Leave out an earlier lesson's network once all its appliances have been taught again."""
    last = {network.card.step: network for network in networks}
    for at, network in enumerate(networks):
        card = network.card
        newer = [n.card for n in networks[:at] if n.card.step == card.step]
        given = {name for own in newer if own.max_step >= card.max_step for name in own.names}
        if not given >= set(card.names) or network is last[card.step]:
            yield network
