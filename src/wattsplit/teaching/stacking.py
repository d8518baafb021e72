"""Adding a lesson's networks to a model, whose other estimates then stay."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from wattsplit.errors import WattsplitError
from wattsplit.evaluation import describe_site
from wattsplit.model import Model, Network, NetworkCard, OnnxNetwork
from wattsplit.model.card import FROM_MARKS, MAX_NETWORKS
from wattsplit.readings import QUARTER, Finding, Readings, describe_seconds


def check_room(model: Model, more: int) -> None:
    """Refuse, before the work, a lesson that a model file could not hold."""
    if len(model.networks) + more > MAX_NETWORKS:
        raise WattsplitError(
            f"the model has been taught too often: it holds {len(model.networks)} networks of "
            f"{MAX_NETWORKS}. Start from the first model, with all the marked runs in one file."
        )


def starting_point(model: Model, step: int, names: Collection[str], slow: bool = False) -> Network:
    """Return the network that a lesson on these appliances, at a meter's step, goes on from.

    It is the finest base network that can read the meter, unless an earlier lesson knows more of
    them. A `slow` appliance stays with the network that knows it, however coarse that is.
    """
    fitting = [network for network in model.networks if step <= network.card.max_step]
    if not fitting:
        raise WattsplitError(
            f"the readings are {describe_seconds(step)} apart, and the model needs one every "
            f"{describe_seconds(model.card.max_step)} or faster. Train one from nothing instead."
        )
    base = min(fitting, key=lambda network: (network.card.lesson, network.card.step))
    ranked = sorted(fitting, key=lambda network: network.card.rank)
    able = [n for n in ranked if slow or n.card.step <= base.card.step]
    best = max(able, key=lambda network: len({*network.card.names} & {*names}))
    if not {*best.card.names} & {*names}:
        return base
    if best.card.architecture != FROM_MARKS:
        return best
    # A lesson from marks has no weights to go on from, so take the network that it stood beside.
    beside = (network for network in fitting if taught_step(network.card) == best.card.step)
    return min(beside, key=lambda network: network.card.lesson)


def taught_step(base: NetworkCard) -> int:
    """Return the step of a network that goes on from `base`. A new one keeps quarter hours."""
    is_unet = base.architecture and base.architecture.name == "unet"
    return base.step if is_unet else min(base.step, QUARTER)


def with_lesson(
    model: Model,
    new: Sequence[OnnxNetwork],
    sites: Sequence[Readings],
    findings: Sequence[Finding],
    seed: int,
) -> Model:
    """Return a model that has `new` for their appliances, and `model` for all the others."""
    role = {"role": "taught", "lesson": 1 + max(card.lesson for card in model.card.networks)}
    networks = [*(replace(n, card=n.card.model_copy(update=role)) for n in new), *model.networks]
    cards = [network.card for network in networks]
    names = {name for network in new for name in network.card.names}
    taught = model.with_networks(
        (network for network in networks if not _outdated(network.card, cards)),
        seed=seed,
        validation={n: scores for n, scores in model.card.validation.items() if n not in names},
        findings=findings,
        training=(*model.card.training, *map(describe_site, sites if new else ())),
    )
    return replace(taught, sources=(*(p for site in sites for p in site.sources), *model.sources))


def _outdated(card: NetworkCard, cards: Sequence[NetworkCard]) -> bool:
    """Return whether all of an earlier lesson's appliances have been taught again."""
    later = (own for own in cards if own.step == card.step and own.lesson > card.lesson)
    given = {name for own in later if own.max_step >= card.max_step for name in own.names}
    return card.taught and given >= set(card.names)
