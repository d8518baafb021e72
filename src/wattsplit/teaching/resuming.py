"""Training on sub-meters, starting from a saved model."""

from collections.abc import Sequence

from wattsplit.methods import DEFAULT, get_method
from wattsplit.methods.unet import Settings, fit
from wattsplit.model import Model
from wattsplit.readings import Readings
from wattsplit.teaching.stacking import check_room, first_made, in_front, serving
from wattsplit.training.data import prepare
from wattsplit.training.loop import Progress
from wattsplit.training.validating import validated


def train_from(
    model: Model,
    readings: Sequence[Readings],
    appliances: Sequence[str] | None,
    settings: Settings,
    seed: int,
    progress: Progress,
) -> Model:
    """Return the model with a fine-tuned copy of one network in front."""
    check_room(model, 1)
    data = prepare(readings, appliances, get_method(DEFAULT).finest_step)
    cards, oldest = model.card.networks, first_made(model, data.card.max_step)
    fitting = [n for n in serving(model, data.card.max_step) if cards[n].step == cards[oldest].step]
    base = max([oldest, *fitting], key=lambda n: len({*cards[n].names} & {*data.card.names}))
    if data.card.step != cards[base].step:
        data = prepare(readings, appliances, cards[base].step, exact=True)
    network = fit(data, settings, seed, progress, model.networks[base])
    findings = [*(finding for site in readings for finding in site.findings), *data.findings]
    return validated(in_front(model, [network], readings, findings, seed), readings, data.spans)
