"""From a meter, its labels and a model to the taught model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from wattsplit.errors import WattsplitError, needs_extra
from wattsplit.evaluation.calibration import row_seconds
from wattsplit.formats.labels import Labels
from wattsplit.model import Model, Network, NetworkCard
from wattsplit.readings import DAY, Finding, Readings, Stretch
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import runs
from wattsplit.splitting import parts_of, split_readings
from wattsplit.teaching.checking import Marks, marked_spans, spelt, with_logs
from wattsplit.teaching.from_marks import HARDLY_SHOWS, learn_marks
from wattsplit.teaching.setting import Setting
from wattsplit.teaching.stacking import check_room, starting_point, taught_step, with_lesson
from wattsplit.training import Progress, part_of
from wattsplit.training.sites import Site

_LONG_SECONDS = 3 * 3600  # a longer run is more than the finest network sees at once
_MOST_ROWS = 400_000  # that are learnt from, nearest to the labels: 46 days at 10 s


def teach_model(
    meter: Readings, labels: Labels, model: Model, seed: int, progress: Progress
) -> Model:
    """Return the model with further networks, for the labelled appliances that they do better."""
    labels = spelt(labels, model)
    spans, logged = marked_spans(labels, meter), with_logs(labels, meter)
    groups, told = defaultdict(list), [*labels.findings, *logged.findings]
    for name in [*spans, *labels.logs]:
        base = _base(model, logged, name, spans.get(name))
        groups[model.networks.index(base), name in spans].append(name)
    check_room(model, len(groups))
    known = {*model.appliances, *model.card.given_names} & {*spans, *labels.logs}
    before = split_readings(meter, model) if known else None
    taught, findings = [], list[Finding]()
    for number, ((at, marked), names) in enumerate(groups.items()):
        base, share = model.networks[at], part_of(progress, number, len(groups))
        site = site_for(logged, base.card, _labelled_seconds(logged, names, spans))
        setting = Setting(model, base, logged, site, before, findings)
        if marked:
            taught += learn_marks(setting, {name: spans[name] for name in names}, share)
            continue
        with needs_extra("train", "teaching from a plug's log"):
            from wattsplit.teaching.from_logs import learn_logs
        taught += learn_logs(setting, names, seed, share)
    refused = [finding for finding in findings if finding.name == HARDLY_SHOWS]
    if len(refused) == len(spans) + len(labels.logs):
        raise WattsplitError(refused[0].message)
    progress(1.0)
    logged = replace(logged, sources=(*logged.sources, *labels.sources))
    return with_lesson(model, taught, [logged], [*told, *findings], seed)


def site_for(meter: Readings, card: NetworkCard, labelled: Floats) -> Site:
    """Return the days that a network serves, at the least multiple of its step that they fill.

    Of a long file, they are those nearest to the `labelled` seconds.
    """
    served = replace(meter, stretches=tuple(s for s in meter.stretches if s.step <= card.max_step))
    step = -(-served.step // taught_step(card)) * taught_step(card)
    served = replace(served, stretches=tuple(_nearest(served, labelled, _MOST_ROWS * step // DAY)))
    return Site.of(served, step, card.max_step, card.zone, (), card.inputs)


def _nearest(meter: Readings, seconds: Floats, days: int) -> Iterator[Stretch]:
    read, labelled = np.unique(row_seconds(meter) // DAY), np.unique(seconds // DAY)
    places = np.flatnonzero(np.isin(read, labelled))
    nearest = np.interp(np.arange(len(read)), places, np.arange(len(places))).round().astype(int)
    away = np.abs(np.arange(len(read)) - places[nearest])
    kept = read[away <= np.sort(away)[:days][-1]]
    for stretch in meter.stretches:
        start, step, _ = stretch.grid
        for first, stop in runs(np.isin(stretch.grid.starts // DAY, kept)).tolist():
            grid = stretch.grid._replace(start=start + first * step, size=stop - first)
            yield Stretch(stretch.first_row + first, grid)


def _labelled_seconds(meter: Readings, names: Sequence[str], spans: dict[str, Marks]) -> Floats:
    logged = [row_seconds(meter)[~np.isnan(meter.column(n))] for n in names if n not in spans]
    marked = [span for name in names for span in spans.get(name, {}).values()]
    return np.hstack([*logged, *(np.append(np.arange(*span, DAY), span[1]) for span in marked)])


def _base(model: Model, meter: Readings, name: str, spans: Marks | None) -> Network:
    lengths = [end - start for start, end in (spans or {}).values()] or [0]
    sign = getattr(parts_of(model).get(name), "sign", "load")
    slow = bool(np.median(lengths) > _LONG_SECONDS) or sign != "load"
    return starting_point(model, _labelled_step(meter, name, spans), [name], slow)


def _labelled_step(meter: Readings, name: str, spans: Marks | None) -> int:
    """Return the meter's step where it has most of an appliance's labels."""
    logged, steps = ~np.isnan(meter.column(name)), Counter[int]()
    for stretch in meter.stretches:
        grid = stretch.grid
        marked = sum(start < grid.end and end > grid.start for start, end in (spans or {}).values())
        steps[grid.step] += marked or int(logged[stretch.rows].sum()) * grid.step
    return steps.most_common(1)[0][0]
