"""Training one more U-Net, for the logged appliances alone."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wattsplit.evaluation import on_threshold
from wattsplit.methods.unet import learn
from wattsplit.methods.unet.loss import Terms
from wattsplit.methods.unet.network import UNet
from wattsplit.methods.unet.regimes import COARSE, ONE_SITE
from wattsplit.methods.unet.resuming import resumed, saved_unet
from wattsplit.model import Appliance, Network, NetworkCard, OnnxNetwork
from wattsplit.readings import MAINS
from wattsplit.teaching.pasting import RunPaster, simulate_distractors
from wattsplit.teaching.pseudo_labels import PseudoLabels
from wattsplit.teaching.stacking import taught_step
from wattsplit.training import Progress
from wattsplit.training.data import MAX_EDGE_STEP
from wattsplit.training.export import export_network
from wattsplit.training.loop import Schedule, ramped, seeded
from wattsplit.training.sites import Site
from wattsplit.training.windows import Windows

BATCHES = 150  # for one appliance
_FROM_NOTHING = 3  # times as many, for a network with no weights to start from
_RATE = ramped(first=0.1, rise=0.1, last=0.05, fall=2 / 3)
_STRIDES, _DAYS = 12, 5  # the least in a window; days if the network compares them
_AT_ITS_POWER = 30  # what an error as large as the appliance's own power counts for
_TERMS = Terms(output=0.3, level=1, runs=10, runs_high=30, missed_high=1)


def tune(
    base: Network,
    site: Site,
    labels: Sequence[PseudoLabels],
    seed: int,
    progress: Progress,
    effort: int = 1,
) -> OnnxNetwork:
    """Return a network for the labels, for the meters of `base`, from its weights if it can.

    It trains for `effort` times as long as usual. A doubt learnt from so few runs would be too
    small, so it has none, and no ranges yet.
    """
    old, rng = saved_unet(base), np.random.default_rng(seed)
    subjects = [own.subject for own in labels]
    regime = COARSE if base.card.step > MAX_EDGE_STEP else ONE_SITE
    regime = replace(
        regime, batch=8, terms=_TERMS, two_layers=False, rates=(0.01, 0.002), decays=(0, 0)
    )
    card = NetworkCard(
        step=taught_step(base.card),
        max_step=base.card.max_step,
        zone=base.card.zone,
        inputs=old.inputs if old else (MAINS,),
        appliances=tuple(map(_describe, labels)),
    )
    usual_w = [subject.sign * subject.level_w for subject in subjects]
    shape = regime.shape([site], card, usual_w, [s.sign * s.standby_w for s in subjects], old)
    card = shape.on_card(card).model_copy(update={"block": None})
    size = max(_STRIDES, -(-_DAYS * shape.day // shape.stride)) * shape.stride
    batches = round(effort * BATCHES * min(len(subjects), 4) ** 0.5) * (1 if old else _FROM_NOTHING)
    weights, schedule = _AT_ITS_POWER / np.abs(usual_w), Schedule(1, rate=_RATE, max_gradient=2.0)
    distractors = simulate_distractors(subjects, site.timeline.step, rng)
    windows = Windows(RunPaster(site, labels, distractors, rng), card, size)
    known = {name: row for row, name in enumerate(base.card.names)}
    with seeded(seed):
        kin = [*map(known.get, card.names)]
        network = resumed(old, shape, kin) if old else UNet(card.inputs, shape)
        learn(network, windows, weights, regime, schedule, batches, progress)
    return export_network(network, card)


def _describe(labels: PseudoLabels) -> Appliance:
    subject = labels.subject
    return Appliance(
        name=subject.name,
        sign="load" if subject.sign > 0 else "generation",
        on_w=on_threshold(subject.name, subject.known + subject.standby_w),
        mean_w=float(np.nanmean(labels.watts)) + subject.standby_w,
    )
