"""A model's scores, with its estimates drawn against the sub-meters."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wattsplit.appliances import label
from wattsplit.evaluation import Evaluation, overall
from wattsplit.evaluation.scoring import scored_table
from wattsplit.formats.circuits import named_as
from wattsplit.insight.slots import Slots
from wattsplit.model import Model
from wattsplit.readings import OTHER, Readings
from wattsplit.report.page import model_name
from wattsplit.report.palette import colours
from wattsplit.report.shell import TIMELINE_SCRIPTS, render_page
from wattsplit.report.timeline import MAX_CELLS, Panel, Trace, pack, timeline
from wattsplit.splitting import split_readings


def scores_page(evaluation: Evaluation, sites: Sequence[Readings], model: Model) -> str:
    """Return the page of what `evaluate` gave for these sites and this model."""
    scores = evaluation.scores
    colour = colours([OTHER, *sorted(scores, key=lambda name: -abs(scores[name].true_kwh))])
    sites = [site for place, site in enumerate(sites) if place not in evaluation.unscored_sites]
    cells = MAX_CELLS // len(sites)
    return render_page(
        "wattsplit.report",
        "scores.html",
        scripts=TIMELINE_SCRIPTS,
        evaluation=evaluation,
        accuracy=overall(evaluation.tallies.values())["accuracy"],
        model=model_name(model),
        colours=colour,
        sites=[(site.name, _against_truth(site, model, colour, cells)) for site in sites],
    )


def _against_truth(
    site: Readings, model: Model, colour: dict[str, str], cells: int
) -> dict[str, Any]:
    site = named_as(site, model.appliances)
    estimates = scored_table(split_readings(site, model))
    names = [name for name in site.appliances if name in colour and name in estimates]
    traces = []
    for panel, name in enumerate(names):
        # Only what was scored is drawn: a gap in either is one in both, and days compare fairly.
        pair = np.array([site.column(name), estimates[name]])
        truth, said = np.where(np.isnan(pair).any(axis=0), np.nan, pair)
        traces += [
            Trace(f"{label(name)}, measured", colour[OTHER], truth, panel=panel),
            Trace(f"{label(name)}, estimated", colour[name], said, "line", panel=panel),
        ]
    series = pack(site, traces, Slots.of(site), cells=cells)
    return timeline(series, [Panel(label(name), 84) for name in names])
