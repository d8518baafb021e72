"""A new model's scores and ranges, from the blocks that it was not trained on."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wattsplit.evaluation import Tally, tally_site
from wattsplit.evaluation.calibration import Period, cut, fit_spread, periods
from wattsplit.model import Appliance, Model
from wattsplit.model.card import Scores
from wattsplit.readings import MAINS, Finding, Readings
from wattsplit.splitting import split_readings
from wattsplit.splitting.pipeline import MIN_SECONDS
from wattsplit.training.holding_out import Spans, held_out_part

# Held-out blocks lie between trained ones, and a meter's future differs more than they do. So a
# range is never narrower than these multiples of the doubt, or than this share of a day's.
_LEAST_FACTOR = 2.5  # a network's own doubt is of the errors that it made in training
_LEAST_FIXED_FACTOR = 1.0  # one that has none gets a fixed doubt, which is wide already
_LEAST_OF_A_DAYS = 0.6
_ABOUT_RIGHT = 0.5  # energy error


def validated(model: Model, sites: Sequence[Readings], spans: Sequence[Spans]) -> Model:
    """Return the model with scores and ranges for the appliances of its newest network."""
    network = max(model.networks, key=lambda network: network.card.lesson)
    on_w = {appliance.name: appliance.on_w for appliance in network.card.appliances}
    tallies: dict[str, Tally] = defaultdict(Tally)
    days: dict[str, list[Period]] = defaultdict(list)
    blocks: dict[str, list[Period]] = defaultdict(list)
    for site, own in zip(sites, spans, strict=True):
        long_enough = site.observed_seconds(site.column(MAINS)) >= 2 * MIN_SECONDS
        if long_enough and site.appliances and site.step <= network.card.max_step:
            result, held_out = split_readings(site, model, has=on_w), held_out_part(site, own)
            for name, tally in tally_site(held_out, result.table, on_w).items():
                tallies[name] += tally
                for seen, length in ((days, 1), (blocks, np.inf)):
                    seen[name] += periods(result, name, site.column(name), cut(site, length, own))
    scores = {name: tallies[name].scores(on_w[name]) for name in on_w if name in tallies}
    least = _LEAST_FACTOR if network.card.block else _LEAST_FIXED_FACTOR
    appliances = [
        _with_range(
            _with_timing(own, scores.get(own.name)), days[own.name], blocks[own.name], least
        )
        for own in network.card.appliances
    ]
    own_card = network.card.model_copy(update={"appliances": tuple(appliances)})
    findings = model.card.findings
    if unscored := [name for name in on_w if name not in tallies]:
        message = f"The held-out blocks have no readings of {', '.join(unscored)}, so no scores."
        findings += (Finding("not_validated", message),)
    return model.with_networks(
        (replace(n, card=own_card) if n is network else n for n in model.networks),  # type: ignore[type-var]
        validation=scores,
        findings=findings,
    )


def _with_timing(appliance: Appliance, scores: Scores | None) -> Appliance:
    """Mark one whose energy is about right, but whose rows are no better than "always off"."""
    if scores is None or scores.accuracy is None or scores.energy_error is None:
        return appliance
    by_hour = scores.accuracy > 0.5 or scores.energy_error > _ABOUT_RIGHT
    return appliance.model_copy(update={"by_hour": by_hour})


def _with_range(
    appliance: Appliance, days: list[Period], blocks: list[Period], least: float
) -> Appliance:
    if not days:
        return appliance
    spreads = [day := fit_spread(days, appliance.sign, least)]
    if blocks and (block := fit_spread(blocks, appliance.sign, least)).days > 2 * day.days:
        sides = {
            side: max(getattr(block, side), _LEAST_OF_A_DAYS * getattr(day, side))
            for side in ("below", "above")
        }
        spreads.append(block.model_copy(update=sides))
    return appliance.model_copy(update={"spreads": tuple(spreads), "validated_on": "own data"})
