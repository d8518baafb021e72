"""From a meter, its labels and a model to the taught model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import distance_transform_cdt

from wattsplit.errors import WattsplitError
from wattsplit.evaluation.calibration import row_seconds
from wattsplit.formats.labels import Labels
from wattsplit.model import Model, Network, NetworkCard, OnnxNetwork
from wattsplit.model.network import run_network
from wattsplit.readings import DAY, Array, Finding, Readings, Stretch, describe_seconds, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import runs
from wattsplit.splitting import Split, parts_of, split_readings
from wattsplit.teaching.checking import Marks, marked_spans, shown_marks, spelt, with_logs
from wattsplit.teaching.pseudo_labels import PseudoLabels, pseudo_label
from wattsplit.teaching.stacking import check_room, starting_point, taught_step, with_lesson
from wattsplit.teaching.subject import enough, from_log, from_marks
from wattsplit.teaching.tuning import tune
from wattsplit.teaching.validating import (
    UNCHECKED,
    Check,
    cross_checked,
    model_is_better,
    spreads_of,
    without_its_end,
)
from wattsplit.training import Progress, part_of
from wattsplit.training.sites import Site

_FEW_RUNS = 5
_LONG_SECONDS = 3 * 3600  # a longer run is more than the finest network sees at once
_MOST_ROWS = 400_000  # that are learnt from, nearest to the labels: 46 days at 10 s
_WEAK = 0.5  # a lesson that finds less of what was left out says so

Checked = tuple[PseudoLabels, Check]


def teach_model(
    meter: Readings, labels: Labels, model: Model, seed: int, progress: Progress
) -> Model:
    """Return the model with further networks, for the labelled appliances that they do better."""
    labels = spelt(labels, model)
    before = split_readings(meter, model)
    spans, meter = marked_spans(labels, meter), with_logs(labels, meter)
    findings = [*labels.findings, *meter.findings]
    by_base = defaultdict(list)
    for name in [*spans, *labels.logs]:
        by_base[model.networks.index(_base(model, meter, name, spans.get(name)))].append(name)
    check_room(model, len(by_base))
    taught = []
    for number, (at, names) in enumerate(by_base.items()):
        base, share = model.networks[at], part_of(progress, number, len(by_base))
        site = site_for(meter, base.card, _labelled_seconds(meter, names, spans))
        lesson = Lesson(base, meter, site, before, seed, findings)
        logs = [name for name in names if name not in spans]
        checked = lesson.of_logs(logs, part_of(share, 0, 2)) if logs else []
        for done, name in enumerate(marked := [name for name in names if name in spans]):
            checked += lesson.of_marks(name, spans[name])
            share((done + 1) / len(marked) / 2)
        taught += [lesson.network(checked, part_of(share, 1, 2))] if checked else []
    progress(1.0)
    meter = replace(meter, sources=(*meter.sources, *labels.sources))
    return with_lesson(model, taught, [meter], findings, seed)


@dataclass(frozen=True, eq=False)
class Lesson:
    """The appliances that go on from one network. What is worth telling is added to `findings`."""

    base: Network
    meter: Readings
    site: Site
    before: Split
    seed: int
    findings: list[Finding]

    def of_marks(self, name: str, spans: Marks) -> list[Checked]:
        """Return an appliance's labels and their check, unless the model does better already."""
        if self._sign(name) != "load":
            raise WattsplitError(
                f"{name} generates, so it has no runs to mark. Give its log instead."
            )
        marks, seen = enough(shown_marks(name, spans, self.site, self.findings)), self._seen(name)
        if not (subject := from_marks(name, marks, self.site)):
            raise WattsplitError(
                f"the mains does not rise and fall in any marked run of {name}, in readings "
                f"{describe_seconds(self.site.timeline.step)} apart. "
                "Mark whole runs, at times when little else was switched."
            )
        if len(marks) < _FEW_RUNS:
            message = f"{name} has only {len(marks)} marked run(s). Five or more teach it better."
            self.findings.append(Finding("few_marks", message, {"runs": len(marks)}))
        labels = pseudo_label(subject, self.site.observed, seen)
        check = cross_checked(subject, marks, self.site, seen)
        return self._unless(model_is_better(seen, labels, check), labels, check)

    def of_logs(self, names: Sequence[str], progress: Progress) -> list[Checked]:
        """Return the same for plugs. A first network is checked on the end of each log."""
        labels, trials = [], {}
        for name in names:
            watts, observed, seen = self.site.watts[name], self.site.observed, self._seen(name)
            if self._sign(name) == "generation" and np.nansum(watts) > 0:
                watts = -watts  # as an inverter logs it
            if not (subject := from_log(name, watts, self.site)):
                raise WattsplitError(
                    f"{name} never runs in the plug's log, at times that the meter covers. "
                    "Give a log in which it does, with its unit in the header."
                )
            labels.append(pseudo_label(subject, observed, seen))
            if early := without_its_end(subject, self.site):
                trial = pseudo_label(early, observed, seen)
                late = np.isnan(early.known) & ~np.isnan(subject.known)
                trials[name] = trial._replace(watts=np.where(late, np.nan, trial.watts)), late
        practice = [trial for trial, _ in trials.values()]
        network = practice and tune(self.base, self.site, practice, self.seed, progress)
        said = dict(zip(trials, self._sizes(network), strict=True)) if network else {}
        checked = []
        for own in labels:
            name, check, better = own.subject.name, UNCHECKED, False
            if name in said:
                truth = np.where(trials[name][1], own.subject.known + own.subject.standby_w, np.nan)
                check = Check.of(said[name], truth)
                better = Check.of(self._seen(name), truth).error < min(check.error, 1)
            checked += self._unless(better, own, check)
        return checked

    def network(self, checked: Sequence[Checked], progress: Progress) -> OnnxNetwork:
        """Return the network for those labels, with the ranges that their checks give."""
        every = [own for own, _ in checked]
        effort = 2 if every[0].subject.logged else 1  # a log has no errors to learn
        network = tune(self.base, self.site, every, self.seed, progress, effort)
        appliances, sizes = [], self._sizes(network)
        for own, (labels, check), watts in zip(
            network.card.appliances, checked, sizes, strict=True
        ):
            subject = labels.subject
            facts = {
                "spreads": spreads_of(labels, check, (watts - subject.standby_w).clip(min=0)),
                "validated_on": "own data" if subject.logged and check is not UNCHECKED else None,
            }
            appliances.append(own.model_copy(update=facts))
        card = network.card.model_copy(update={"appliances": tuple(appliances)})
        return replace(network, card=card)

    def _unless(self, better: bool, labels: PseudoLabels, check: Check) -> list[Checked]:
        """Say what the check showed, and drop the labels if the model is `better`."""
        name, logged = labels.subject.name, labels.subject.logged
        evidence: dict[str, float | int | str] = {"appliance": name, "found": round(check.found, 3)}
        if better:
            what = "logged" if logged else "marked"
            message = (
                f"{name} stays as it was: the model finds the {what} runs as well as a lesson."
            )
            self.findings.append(Finding("not_taught", message, evidence))
            return []
        if check is not UNCHECKED:
            what = "the end of its log" if logged else "its marked runs"
            message = (
                f"{name}: with {what} left out, the lesson found {check.found:.0%} of their energy."
            )
            if check.found < _WEAK and not logged:
                message += " It hardly stands out, so its range is wide. Mark more, or use a plug."
            self.findings.append(Finding("checked", message, evidence))
        return [(labels, check)]

    def _sign(self, name: str) -> str:
        return getattr(parts_of(self.before.model).get(name), "sign", "load")

    def _seen(self, name: str) -> Array:
        """Return the size of the model's estimate so far, from the mains alone."""
        if name not in self.before.table:
            return np.zeros(len(self.site.mains), np.float32)
        return np.abs(np.nan_to_num(self.site.timeline.take(self.before.table[name].to_numpy())))

    def _sizes(self, network: Network) -> Array:
        """Return the size of each of a network's appliances, in the site's rows."""
        line = self.site.timeline
        estimates = (run_network(network, self.meter, stretch) for stretch in line.stretches)
        pairs = zip(estimates, line.grids, strict=True)
        watts = line.join(resample(own.watts, own.grid, grid) for own, grid in pairs)
        signs = [[-1 if own.sign == "generation" else 1] for own in network.card.appliances]
        return np.fmax(watts * signs, 0, dtype="f")


def site_for(meter: Readings, card: NetworkCard, labelled: Floats) -> Site:
    """Return the days that a network serves, at a lesson's step or the meter's coarser one.

    Of a long file, they are those nearest to the `labelled` seconds.
    """
    served = replace(meter, stretches=tuple(s for s in meter.stretches if s.step <= card.max_step))
    step = max(taught_step(card), served.step)
    served = replace(served, stretches=tuple(_nearest(served, labelled, _MOST_ROWS * step // DAY)))
    return Site.of(served, step, card.max_step, card.zone, (), card.inputs)


def _nearest(meter: Readings, seconds: Floats, days: int) -> Iterator[Stretch]:
    read, labelled = np.unique(row_seconds(meter) // DAY), np.unique(seconds // DAY)
    away = distance_transform_cdt(~np.isin(read, labelled))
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
