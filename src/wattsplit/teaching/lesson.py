"""From a meter, its labels and a model to the taught model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from wattsplit.errors import WattsplitError, needs_extra
from wattsplit.formats.labels import Labels
from wattsplit.model import Model, Network, OnnxNetwork, Split, split_readings
from wattsplit.model.card import Spread
from wattsplit.readings import Finding, Readings, describe_seconds
from wattsplit.readings.spikes import drop_mains_spikes
from wattsplit.teaching.checking import Spans, marked_spans, spelt, with_logs
from wattsplit.teaching.home import Home
from wattsplit.teaching.subject import Subject, from_log, from_marks

MAX_NETWORKS = 16
_FEW_RUNS = 5
_LONG_SECONDS = 3 * 3600
SPREADS = (Spread(days=1, below=3.0, above=3.0), Spread(days=30, below=1.5, above=1.5))


def teach_model(
    meter: Readings, labels: Labels, model: Model, seed: int, progress: Callable[[float], None]
) -> Model:
    """Return the model with one more network in front, which gives the taught appliances."""
    with needs_extra("train", "teaching"):
        from wattsplit.teaching.tuning import tune

    meter, labels = drop_mains_spikes(meter), spelt(labels, model)
    spans, site = marked_spans(labels, meter), with_logs(labels, meter)
    before = split_readings(meter, model)
    findings = [*labels.findings, *site.findings]
    by_base = defaultdict(list)
    for name in [*spans, *labels.logs]:
        by_base[_base(model, meter, name, spans.get(name))].append(name)
    lessons = []
    for number, names in by_base.items():
        home = Home.of(meter, model.networks[number].card)
        subjects = [_subject(n, home, spans.get(n), site, before, findings) for n in names]
        lessons.append((model.networks[number], home, subjects))
    taught = []
    for number, (base, home, subjects) in enumerate(lessons):
        share = 1 / len(lessons)
        network = tune(
            base,
            home,
            subjects,
            share,
            seed,
            lambda done, n=number: progress((n + done) / len(lessons)),  # type: ignore[misc]
        )
        taught.append(_with_ranges(network))
    networks = tuple(_needed([*taught, *model.networks]))
    card = model.card.model_copy(
        update={"networks": tuple(n.card for n in networks), "findings": tuple(findings)}
    )
    return Model(card, networks, (*meter.sources, *labels.sources, *model.sources))


def _base(model: Model, meter: Readings, name: str, spans: Spans | None) -> int:
    """Return which network to start from."""
    cards = list(enumerate(model.card.networks))
    fitting = [(at, card) for at, card in cards if meter.step <= card.max_step]
    fitting = fitting or [max(cards, key=lambda pair: pair[1].max_step)]
    finest = min(card.step for _, card in fitting)
    knowing = sorted((card.step, at) for at, card in fitting if name in card.names)
    if knowing:
        lengths = [end - start for start, end in (spans or {}).values()] or [0]
        slow = np.median(lengths) > _LONG_SECONDS or model.card.appliances[name].sign != "load"
        if slow or knowing[0][0] == finest:
            return knowing[0][1]
    return max(at for at, card in fitting if card.step == finest)


def _subject(
    name: str, home: Home, spans: Spans | None, site: Readings, before: Split, notes: list[Finding]
) -> Subject:
    others = {
        other: np.nan_to_num(home.take(before.table[other].to_numpy()))
        for other in before.found
        if other != name and other in before.model.appliances
    }
    if spans is None:
        if logged := from_log(name, home.take(site.column(name)), home, others):
            return logged
        raise WattsplitError(f"{name} never runs in the plug's log. Give a log in which it does.")
    rows = [home.rows(*span) for span in spans.values()]
    subject, flat = from_marks(name, rows, home, others)
    if subject is None:
        raise WattsplitError(
            f"the mains does not rise in any marked run of {name}, in readings "
            f"{describe_seconds(home.step)} apart. Check the times and their time zone."
        )
    if flat:
        message = f"The mains does not rise for {list(spans)[flat[0]]}, so that run is left out."
        notes.append(Finding("flat_marks", message, {"runs": len(flat)}))
    if len(subject.runs) < _FEW_RUNS:
        message = f"{name} has only {len(subject.runs)} marked run(s). Ten teach it better."
        notes.append(Finding("few_marks", message, {"runs": len(subject.runs)}))
    return subject


def _with_ranges(network: OnnxNetwork) -> OnnxNetwork:
    update = {"spreads": SPREADS, "validated_on": "real sites"}
    appliances = tuple(a.model_copy(update=update) for a in network.card.appliances)
    return replace(network, card=network.card.model_copy(update={"appliances": appliances}))


def _needed(networks: Sequence[Network]) -> Iterator[Network]:
    """Leave out an earlier lesson's network once all its appliances have been taught again."""
    given: set[tuple[int, str]] = set()
    last = {network.card.step: network for network in networks}
    for network in networks:
        own = {(network.card.step, name) for name in network.card.names}
        if own - given or network is last[network.card.step]:
            yield network
        given |= own
