"""Training on sub-meters, starting from a saved model."""

from collections.abc import Sequence
from dataclasses import replace

from wattsplit.methods import DEFAULT, get_method
from wattsplit.methods.unet import Settings, fit
from wattsplit.model import Model
from wattsplit.readings import MAINS, Readings
from wattsplit.teaching.stacking import check_room, first_made, in_front, serving
from wattsplit.training.data import TrainingData, _to_site, prepare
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
    data = _at_step(data, readings, cards[base].step)
    network = fit(data, settings, seed, progress, model.networks[base])
    findings = [*(finding for site in readings for finding in site.findings), *data.findings]
    return validated(in_front(model, [network], readings, findings, seed), readings, data.spans)


def _at_step(data: TrainingData, readings: Sequence[Readings], step: int) -> TrainingData:
    """Return the data at the step that the saved weights were learnt at."""
    if data.card.step == step:
        return data
    card = data.card.model_copy(update={"step": step, "max_step": max(step, data.card.max_step)})
    given = [
        (MAINS in site.table, _to_site(site, step, card.max_step, card.zone, spans))
        for site, spans in zip(readings, data.spans, strict=True)
    ]
    sites = tuple(site for _, site in given if site.observed.any())
    plugs = tuple(site for metered, site in given if not metered)
    return replace(data, sites=sites, plugs=plugs, card=card)
