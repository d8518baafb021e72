"""Training the parts of a `Matcher`, each on what those before it make of new homes."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from feeding import Feed
from numpy.random import Generator
from second_look.examples import Examples
from second_look.train import fit

from lessons import examples, train
from lessons.examples import Home, Lesson, Stock
from lessons.graph import graph_of
from lessons.loads import Load
from wattsplit.model import Model
from wattsplit.model.judges import Judge
from wattsplit.readings import MAINS, Array, Grid, Readings
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags
from wattsplit.readings.types import stretches_on
from wattsplit.splitting import split_readings
from wattsplit.splitting.ranges import LEVEL_ERROR
from wattsplit.teaching.levels import Evidence, pooled
from wattsplit.teaching.matching import Match, Matcher, match
from wattsplit.teaching.validating import (
    ERRORS,
    RATIOS,
    Verdict,
    error_share,
    rival_features,
    verdict_features,
)
from wattsplit.training import part_of

_LEVEL, _RIVAL, _VERDICT = 0, 3, 4  # each judge has homes of its own
_RIGHT = 0.06  # as a logarithm: how far from the true power one may be
# A new load is not one of the dozen that set the ranges, so more than 90% of theirs must hold.
_HELD, _REAL_LESSONS = 0.97, 8  # and the lessons of each
_NAMES = {"compressor": ("heat_pump", "air_conditioner"), "laundry_and_dishes": ("laundry",)}


class Recipe(NamedTuple):
    """The network's trainings, and how many homes each judge learns from."""

    feeds: tuple[Feed, ...] = Feed(5321, 64, 4, 60_000), Feed(7016, 96, 3, 60_000)
    level: int = 1200
    verdict: int = 800
    rival: int = 140
    length: float = 1.0  # of each judge's training

    def batches(self, count: int) -> int:
        return max(10, round(count * self.length))


def _homes(stock: Stock, purpose: int, count: int) -> Iterator[tuple[Home, Generator]]:
    """The model knows no invented machine, so it has none to compete for."""
    for rng in (np.random.default_rng([purpose, number]) for number in range(count)):
        yield from ((home, rng) for home in examples.homes(stock, rng, purpose != _RIVAL))


def _lessons(
    stock: Stock, purpose: int, count: int, each: int
) -> Iterator[tuple[Lesson, Generator]]:
    for home, rng in _homes(stock, purpose, count):
        yield from ((lesson, rng) for lesson in examples.lessons(home, rng, each))


def _cases(features: Array, targets: Floats | Flags) -> Examples:
    return Examples(features, targets.astype(np.float32), np.ones_like(targets, np.float32))


def fit_level(stock: Stock, recipe: Recipe) -> Judge:
    cases = []
    for lesson, _ in _lessons(stock, _LEVEL, recipe.level, 2):
        evidence = Evidence.of(lesson.marked)
        away = (evidence.powers - np.log(examples.true_level(lesson))) / _RIGHT
        targets = np.exp(-(away[None].clip(-6, 6) ** 2) / 2)
        cases.append(_cases(evidence.features().astype(np.float16), targets))
    return fit(cases, (64, 32), recipe.batches(30_000), 0.05)


def _matched(lesson: Lesson, matcher: Matcher) -> Match:
    return match(lesson.marked, np.ones(len(lesson.watts) * lesson.marked.factor, bool), matcher)


def _error(estimate: Array, lesson: Lesson) -> float:
    return error_share(estimate, lesson.watts + lesson.standby_w, lesson.marked.mains.step)


def _ratio(found: Match, lesson: Lesson) -> float:
    true_w = lesson.watts.mean() + lesson.standby_w
    return float(np.log(true_w / (found.trace.watts.mean() + 1e-3)))


def verdict_cases(stock: Stock, count: int, matcher: Matcher) -> Iterator[Examples]:
    for lesson, _ in _lessons(stock, _VERDICT, count, 1):
        found = _matched(lesson, matcher)
        ratio, error = _ratio(found, lesson), _error(found.trace.watts, lesson)
        passed = np.append(ratio > RATIOS, error >= ERRORS)
        cases = _cases(verdict_features(found)[:, None], passed[:, None])
        cases.weights[len(RATIOS) :] = 3  # beside the many ratios
        yield cases


def fit_verdict(cases: Iterable[Examples], recipe: Recipe) -> Judge:
    return fit(cases, (32,), recipe.batches(400), 0.5)


def rival_cases(stock: Stock, count: int, matcher: Matcher, model: Model) -> Iterator[Examples]:
    """The model splits homes whose machines it may know, and lessons compete with it.

    A model that was trained at the site would do better. The truth, put in for a part, plays it.
    """
    for home, rng in _homes(stock, _RIVAL, count):
        time = pd.date_range("2024", periods=len(home.mains.watts), freq=f"{home.mains.step}s")
        grid = Grid(int(time[0].timestamp()), home.mains.step, len(time))
        meter = Readings(pd.DataFrame({MAINS: home.mains.watts}, time), stretches_on([grid]))
        table = split_readings(meter, model).table
        for lesson in examples.lessons(home, rng, 2):
            said = table.filter(_NAMES.get(lesson.kind, [lesson.kind])).sum(axis=1)
            if not said.any():
                continue
            seen = pooled(said.to_numpy(np.float32), lesson.marked.factor)
            verdict = Verdict.of(_matched(lesson, matcher), matcher)
            to_beat = min(_error(verdict.found.trace.watts, lesson), 1)
            mended = (rng.random(len(seen)) < rng.uniform(0.3, 1.3)).repeat(100)[: len(seen)]
            for rival, weight in ((seen, 1), (np.where(mended, lesson.watts, seen), 1 / 3)):
                better = _error(rival, lesson) < to_beat
                cases = _cases(rival_features(rival, verdict)[:, None], np.array([[better]]))
                cases.weights[:] = weight
                yield cases


def fit_rival(cases: Iterable[Examples], recipe: Recipe) -> Judge:
    return fit(cases, (8,), recipe.batches(600), 0.2)


def widening(loads: Iterable[Load], matcher: Matcher) -> tuple[float, float]:
    """Return the factor and the term of the narrowest ranges that hold at the sites left out."""
    rng, rows = np.random.default_rng(0), []
    for load in (own for own in loads if own.recording.startswith(examples.LEFT_OUT)):
        for lesson in examples.lessons(examples.as_home(load), rng, _REAL_LESSONS):
            if not (verdict := Verdict.of(_matched(lesson, matcher), matcher)).useless:
                rows.append((_ratio(verdict.found, lesson), verdict.less, verdict.more))
    (ratios, less, more), factors = np.array(rows).T, np.linspace(0.5, 2, 16)[:, None]
    beyond = np.maximum(ratios - factors * more, -ratios - factors * less)
    terms = np.quantile(beyond, _HELD, axis=1, keepdims=True).clip(LEVEL_ERROR)
    best = np.median(factors * (less + more) + 2 * terms, axis=1).argmin()
    return factors[best].item(), terms[best].item()


def fit_matcher(
    stock: Stock,
    loads: Iterable[Load],
    model: Model,
    recipe: Recipe,
    progress: Callable[[float], None] = lambda done: None,
) -> Matcher:
    """The real `loads` only widen the ranges. The `model` is the rival of lessons."""
    level = fit_level(stock, recipe)
    network = train.untrained(stock, level)
    for number, feed in enumerate(recipe.feeds):
        part = part_of(progress, number, len(recipe.feeds))
        train.fit_network(network, stock, level, feed, number + 1, part)
    matcher = Matcher(level, graph_of(network), Judge(()), Judge(()))
    cases = verdict_cases(stock, recipe.verdict, matcher)
    matcher = replace(matcher, verdict=fit_verdict(cases, recipe))
    rival = fit_rival(rival_cases(stock, recipe.rival, matcher, model), recipe)
    return replace(matcher, rival=rival, widening=widening(loads, matcher))
