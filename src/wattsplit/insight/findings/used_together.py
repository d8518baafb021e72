"""Appliances that run together or follow one another, beyond what the time of day explains."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from wattsplit.appliances import spoken
from wattsplit.insight.findings.study import Insight, Study
from wattsplit.readings import DAY
from wattsplit.readings.steps import Flags, Ticks
from wattsplit.readings.wallclock import is_weekend
from wattsplit.splitting import Part

_OTHER_DAYS = np.r_[-14:0, 1:15][:, None] * DAY
_LEAST_OTHER_DAYS = 3
_NEAR = 300  # seconds between two runs that still count as together
_SOON = 3600  # within which one follows the other
_LEAST_TIMES = 5
_LEAST_SHARE = 0.3
_LEAST_LIFT = 2
_FALSE_ALARMS = 0.01  # for all pairs together
_MOST_PARTS = 12
_MOST_SHOWN = 3


class _Link(NamedTuple):
    surprise: float  # minus the log of a bound on its chance
    name: str
    first: Part
    second: Part
    runs: int
    times: int
    expected: float


def links(study: Study) -> Iterator[Insight]:
    """Compare each run with the same clock times on nearby days of its kind, weekday or weekend."""
    parts = [part for part in study.appliances if _runs_now_and_then(study, part)][:_MOST_PARTS]
    found = [
        link
        for first, second in permutations(parts, 2)
        for link in _test(study, first, second)
        if link.surprise > np.log(2 * len(parts) * (len(parts) - 1) / _FALSE_ALARMS)
    ]
    best: dict[frozenset[Part], _Link] = {}
    for link in sorted(found, key=lambda link: (link.surprise, link.name), reverse=True):
        best.setdefault(frozenset((link.first, link.second)), link)
    for link in list(best.values())[:_MOST_SHOWN]:
        first, second = spoken(link.first.title), spoken(link.second.title)
        how = f"starts within an hour after {first} ends"
        how = how if link.name == "follows" else f"runs together with {first}"
        message = (
            f"{second} {how}, {link.times:,} times in {link.runs:,}. "
            f"The time of day alone would explain {link.expected:,.0f}."
        )
        counts = {"runs": link.runs, "times": link.times, "expected": link.expected}
        yield study.insight(
            link.name, message, link.second, None, other_part=link.first.name, **counts
        )


def _runs_now_and_then(study: Study, part: Part) -> bool:
    """A load that cycles or runs for most of the day is beside everything."""
    runs, days = study.runs(part), study.days(part)
    busy = (runs.end - runs.start).sum() / (days * DAY)
    return _LEAST_TIMES <= len(runs.start) <= 15 * days and busy < 0.35


def _test(study: Study, first: Part, second: Part) -> Iterator[_Link]:
    start, end = _on_wall(study, first)
    starts, ends = _on_wall(study, second)
    days = np.vstack([[0], _OTHER_DAYS])
    weekend = is_weekend((start + days) // DAY)
    alike = (weekend == weekend[0]) & _seen(study, second, start + days, end + _SOON + days)
    others = alike[1:].sum(axis=0)
    counted = alike[0] & (others >= _LEAST_OTHER_DAYS)
    hits = {
        "together": starts.searchsorted(end + _NEAR + days)
        > ends.searchsorted(start - _NEAR + days, "right"),
        "follows": starts.searchsorted(end + _SOON + days, "right")
        > starts.searchsorted(end + days),
    }
    hits["together"] &= ~hits["follows"] | (
        starts.searchsorted(end + days) > ends.searchsorted(start + days, "right")
    )  # a run that begins as the other ends follows it
    for name, hit in hits.items():
        runs, times = int(counted.sum()), int(hit[0, counted].sum())
        expected = float(((hit & alike)[1:].sum(axis=0)[counted] / others[counted]).sum())
        mean = expected + 1  # since the other days are a sample too
        if times >= max(_LEAST_TIMES, _LEAST_SHARE * runs, _LEAST_LIFT * mean):
            surprise = times * np.log(times / mean) - times + mean  # Chernoff's bound
            yield _Link(float(surprise), name, first, second, runs, times, expected)


def _on_wall(study: Study, part: Part) -> tuple[Ticks, Ticks]:
    runs = study.runs(part)
    return np.sort(study.slots.on_wall(runs.start)), np.sort(study.slots.on_wall(runs.end))


def _seen(study: Study, part: Part, start: Ticks, end: Ticks) -> Flags:
    """Return which local times lie on days on which a part could be seen."""
    slots, seen = study.slots, ~np.isnan(study.daily.of_part(part.name))
    padded = np.r_[False, seen, False]
    first, last = (
        padded[(time // DAY - slots.wall.min() // DAY + 1).clip(0, len(seen) + 1)]
        for time in (start, end)
    )
    return first & last
