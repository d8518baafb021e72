"""A lesson from plugs' logs, which trains a network and so needs PyTorch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.model import Appliance, Network, OnnxNetwork
from wattsplit.model.network import run_network
from wattsplit.readings import Array, resample
from wattsplit.teaching.pseudo_labels import PseudoLabels, pseudo_label
from wattsplit.teaching.setting import Setting
from wattsplit.teaching.subject import Subject, from_log, without_its_end
from wattsplit.teaching.tuning import tune
from wattsplit.teaching.validating import LONG_DAYS, spreads_of
from wattsplit.training import Progress, part_of


class Check(NamedTuple):
    """An estimate against known watts. Both figures are shares of the known energy."""

    error: float  # absolute, row by row
    found: float

    @classmethod
    def of(cls, estimate: Array, known: Array) -> Self:
        total = float(np.nansum(known + 0 * estimate, dtype=float))
        if not total:
            return cls(1, 0)
        error, found = np.abs(estimate - known), np.minimum(estimate, known)
        return cls(float(np.nansum(error)) / total, float(np.nansum(found)) / total)


Checked = tuple[PseudoLabels, Check | None]  # a log of a single run cannot be checked


def learn_logs(
    setting: Setting, names: Sequence[str], seed: int, progress: Progress
) -> list[OnnxNetwork]:
    """Return a network for the logged appliances, but for those that the model does better."""
    subjects = [_subject(setting, name) for name in names]
    if not (checked := _checked(setting, subjects, seed, part_of(progress, 0, 2))):
        return []
    labels = [own for own, _ in checked]
    network = tune(setting.base, setting.site, labels, seed, part_of(progress, 1, 2), effort=2)
    each = zip(network.card.appliances, checked, _sizes(setting, network), strict=True)
    appliances = tuple(_ranged(appliance, *own, watts) for appliance, own, watts in each)
    return [replace(network, card=network.card.model_copy(update={"appliances": appliances}))]


def _subject(setting: Setting, name: str) -> Subject:
    watts = setting.site.watts[name]
    if setting.sign(name) == "generation" and np.nansum(watts) > 0:
        watts = -watts  # as an inverter logs it
    if not (subject := from_log(name, watts, setting.site)):
        raise WattsplitError(
            f"{name} never runs in the plug's log, at times that the meter covers. "
            "Give a log in which it does, with its unit in the header."
        )
    return subject


def _checked(
    setting: Setting, subjects: Sequence[Subject], seed: int, progress: Progress
) -> list[Checked]:
    """Train a first network without the end of each log, and score it and the model there."""
    site, practice, truths = setting.site, [], {}
    for subject in subjects:
        if early := without_its_end(subject, site):
            trial = pseudo_label(early, site)
            late = np.isnan(early.known) & ~np.isnan(subject.known)
            practice.append(trial._replace(watts=np.where(late, np.nan, trial.watts)))
            truths[subject.name] = np.where(late, subject.known + subject.standby_w, np.nan)
    network = practice and tune(setting.base, site, practice, seed, progress)
    said = dict(zip(truths, _sizes(setting, network), strict=True)) if network else {}
    checked: list[Checked] = []
    for subject in subjects:
        name, check = subject.name, None
        if name in said:
            check = Check.of(said[name], truths[name])
            if Check.of(setting.seen(name), truths[name]).error < min(check.error, 1):
                setting.keep(name, check.found)
                continue
            message = (
                f"{name}: with the end of its log left out, the lesson found {check.found:.0%} "
                "of that energy."
            )
            setting.tell("checked", name, message, check.found)
        checked.append((pseudo_label(subject, site), check))
    return checked


def _ranged(own: Appliance, labels: PseudoLabels, check: Check | None, said: Array) -> Appliance:
    """The range is the wider the more the check missed, and the less the network learnt."""
    width = 0.15 + 0.7 * min(check.error if check else 1, 1.5)
    labelled = labels.watts == labels.watts
    said = (said[labelled] - labels.subject.standby_w).clip(min=0)
    unlearnt = float(np.log((labels.watts[labelled].sum() + 1) / (said.sum() + 1)))
    spreads = spreads_of(width + max(-unlearnt, 0), width + min(max(unlearnt, 0), 3), LONG_DAYS)
    return own.model_copy(update={"spreads": spreads, "validated_on": check and "own data"})


def _sizes(setting: Setting, network: Network) -> Array:
    """Return the size of each of a network's appliances, in the site's rows."""
    line = setting.site.timeline
    estimates = (run_network(network, setting.meter, stretch) for stretch in line.stretches)
    pairs = zip(estimates, line.grids, strict=True)
    watts = line.join(resample(own.watts, own.grid, grid) for own, grid in pairs)
    signs = [[-1 if own.sign == "generation" else 1] for own in network.card.appliances]
    return np.fmax(watts * signs, 0, dtype="f")
