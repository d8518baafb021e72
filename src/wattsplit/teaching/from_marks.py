"""A lesson from marked runs."""

from collections.abc import Mapping

import numpy as np

from wattsplit.appliances import Kind, kind_of
from wattsplit.errors import WattsplitError
from wattsplit.evaluation import on_threshold
from wattsplit.model import Appliance, OnnxNetwork
from wattsplit.readings import DAY, Finding, describe_seconds
from wattsplit.teaching.checking import Marks, shown_marks
from wattsplit.teaching.graphs import network_of
from wattsplit.teaching.levels import Marked, pooled
from wattsplit.teaching.long_runs import with_long_runs
from wattsplit.teaching.matching import Matcher, builtin_matcher, match
from wattsplit.teaching.setting import Setting
from wattsplit.teaching.stacking import taught_step
from wattsplit.teaching.validating import Verdict, model_is_better, spreads_of
from wattsplit.training import Progress

HARDLY_SHOWS = "hardly_shows"  # the finding of a lesson that is refused
_FEW_RUNS = 5
_PROGRAMME_SECONDS = 600  # a kind that may pause for this long runs programmes
_MOST_STEPS = 140  # of the network, in one row of a lesson: a card's context holds no more


def learn_marks(
    setting: Setting, spans: Mapping[str, Marks], progress: Progress
) -> list[OnnxNetwork]:
    """Return a network for the appliances that their marks teach well, if there are any."""
    matcher, base, lessons = builtin_matcher(), setting.base.card, []
    for done, name in enumerate(spans, 1):
        if verdict := _checked(setting, name, spans[name], matcher):
            lessons.append((_described(name, verdict), verdict.found))
        progress(done / len(spans))
    return (
        [network_of(lessons, matcher.follower, taught_step(base), base.max_step)] if lessons else []
    )


def _checked(setting: Setting, name: str, spans: Marks, matcher: Matcher) -> Verdict | None:
    """Return an appliance's lesson, unless the model or "always off" is likely to be better."""
    if setting.sign(name) != "load":
        raise WattsplitError(f"{name} generates, so it has no runs to mark. Give its log instead.")
    site, step = setting.site, setting.site.timeline.step
    marks = shown_marks(name, spans, site, setting.findings)
    if len(marks) < _FEW_RUNS:
        message = f"{name} has only {len(marks)} marked run(s). Five or more teach it better."
        setting.findings.append(Finding("few_marks", message, {"runs": len(marks)}))
    marked = Marked.on(site, marks, max(1, _MOST_STEPS * taught_step(setting.base.card) // step))
    matched, kind = match(marked, site.observed, matcher), kind_of(name)
    seen = pooled(setting.seen(name), marked.factor)
    if _is_brief(kind):
        matched = matched.briefly()
    elif kind.group == "hot_water":
        matched = with_long_runs(matched, seen, matcher)
    verdict = Verdict.of(matched, matcher)
    left_out = matched.left_out
    found = left_out.recovered if left_out else 0
    share = found / len(marked.spans)
    if model_is_better(seen, verdict, matcher):
        setting.keep(name, share)
        return None
    if verdict.useless:
        message = (
            f"{name} is not taught: in readings {describe_seconds(step)} apart it cannot be told "
            "from other loads, and most of an estimate would be wrong. "
            "Mark more of its runs, use finer readings, or give a smart plug's log."
        )
        setting.tell(HARDLY_SHOWS, name, message, share)
        return None
    if left_out:
        message = (
            f"{name}: from the other marks alone, the lesson found {found} of "
            f"{len(marked.spans)} marked runs."
        )
        setting.tell("checked", name, message, share)
    return verdict


def _is_brief(kind: Kind) -> bool:
    """Return whether it is a thing that a person waits for, as for a kettle or a shower."""
    by_itself = kind.flexible or kind.group == "refrigeration"
    return kind.year_round and not by_itself and kind.pause_seconds < _PROGRAMME_SECONDS


def _described(name: str, verdict: Verdict) -> Appliance:
    found = verdict.found
    watts = found.trace.watts[found.observed]
    return Appliance(
        name=name,
        sign="load",
        on_w=on_threshold(name, watts),
        mean_w=float(np.mean(watts)),
        spreads=spreads_of(verdict.less, verdict.more, len(watts) * found.marked.mains.step / DAY),
    )
