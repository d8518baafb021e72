"""Training that starts from the built-in fine network, which has seen far more homes."""

from collections.abc import Sequence

from wattsplit import wording
from wattsplit.evaluation.fingerprint import trained_share
from wattsplit.methods.unet.network import ARCHITECTURE, Shape
from wattsplit.methods.unet.resuming import is_familiar
from wattsplit.model import Model, load_model
from wattsplit.readings import MAINS, Finding, Readings
from wattsplit.training.data import TrainingData

_MOST_SPREAD = 5  # times that of the homes which it knows


def builtin_start(data: TrainingData, readings: Sequence[Readings]) -> Model | None:
    """Return the fine network alone, as a model, if it is a better start than nothing.

    That takes homes which it can read. A single one does better at its own step, if that is coarser
    than the network's. And a single one that it has learnt from would have nothing left to test on.
    The card says what it has learnt from, which then holds for the new model too.
    """
    builtin = load_model()
    network = next(n for n in builtin.networks if n.card.architecture == ARCHITECTURE)
    card, spread = network.card, Shape.model_validate(network.card.settings).spreads[0]
    several = len(data.sites) > 1
    if (
        data.card.max_step > (card.max_step if several else card.step)
        or not is_familiar(data.card.names, card)
        or any(site.mains.std() > _MOST_SPREAD * spread for site in data.sites)
    ):
        return None
    training = [s for s in builtin.card.training if s.fingerprint and s.step <= card.max_step]
    seen = any(trained_share(site, training) for site in readings if MAINS in site.table)
    if seen and not several:
        return None
    message = (
        "Training started from the built-in model, which has learnt from some of these sites and "
        "from other public homes. So scores in those homes flatter it. To score a method, set "
        f"{wording.option('start_from', 'nothing')}."
    )
    return Model.of(
        [network],
        method=builtin.card.method,
        seed=builtin.card.seed,
        credits=builtin.card.credits,
        training=training,
        findings=[Finding("start_knows_site", message)] if seen else [],
    )
