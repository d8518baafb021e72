"""The fine network's tables in docs/accuracy.md.

Each site is split by a network that never saw it, with thresholds and ranges that were fitted
without its fold.
"""

import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import Table, data_folder, percent, show

import wattsplit
from fine import calibrate, sites
from fine.build import Recipe
from fine.calibrate import Cases, Thresholds
from fine.cases import REAL, SUBTRACTED, Case, cases_of
from wattsplit.appliances import ALWAYS_ON, kind_of
from wattsplit.evaluation.calibration import check_period
from wattsplit.model import Model
from wattsplit.model.card import Sign, Spread
from wattsplit.readings import describe_seconds

Spreads = tuple[Spread, ...]


def cross_fitted(cases: Cases, sign: Sign) -> list[tuple[Case, Thresholds, Spreads]]:
    """Return each case of one part as shown, with the thresholds and spreads of the other folds."""
    result = []
    for fold in sorted({case.fold for case in cases}):
        others, least = [case for case in cases if case.fold != fold], (0.0, 0.0)
        if not cases[0].steady:
            least = calibrate.fit_finding(others)
            others = [calibrate.as_shown(case, least) for case in calibrate.owners(others)]
        spreads = calibrate.fit_spreads(others, sign)
        result += [(calibrate.as_shown(c, least), least, spreads) for c in cases if c.fold == fold]
    return result


def holding(fitted: Sequence[tuple[Case, Spreads]], sign: Sign) -> dict[str, str]:
    """Return how often the ranges hold, each site counting alike, and their median width."""
    cells: dict[str, str] = {}
    for length in ("days", "months"):
        checks = pd.DataFrame(
            [
                (calibrate.family(case), *check_period(period, spreads, sign), abs(period.true_kwh))
                for case, spreads in fitted
                for period in getattr(case, length)
            ],
            columns=["site", "held", "width", "true"],
        )
        if len(checks):
            ran = checks[checks["true"] > 0.02]
            sites = checks.groupby("site")["held"]
            share = np.average(sites.mean(), weights=np.sqrt(sites.size()))
            width = (ran["width"] / ran["true"]).groupby(ran["site"]).median().median()
            cells |= {f"{length}: held": percent(share), f"{length}: width": f"{width:.2f}"}
    return cells


def row_of(site: str) -> str:
    return "refit_samples" if "refit_sample" in site else site.removesuffix("_8s")


def _scored(cases: Cases) -> str:
    """Return accuracy, F1 and the day's energy error, each with the best baseline's."""
    own, best = calibrate.Scores.of(cases), calibrate.baseline(cases)
    pairs = (own.accuracy, best.accuracy), (own.f1, best.f1), (1 - own.energy, 1 - best.energy)
    return " / ".join("{:.2f} ({:.2f})".format(*pair) for pair in pairs)


def left_out(recipe: Recipe, cases: Cases, model: Model) -> None:
    tables: list[Table] = [{} for _ in range(5)]
    by_step, by_site, finding, ranges, own_step = tables
    for part in [*recipe.appliances, ALWAYS_ON]:
        sign: Sign = "load"
        fitted = cross_fitted([case for case in cases if case.part == part], sign)
        if kind_of(part).steady:
            ranges[f"`{part}`"] = holding([(case, spreads) for case, _, spreads in fitted], sign)
            continue
        shown, max_step = [case for case, _, _ in fitted], model.card.steps_of(part)[1]
        owners = calibrate.owners(shown)
        real = {calibrate.family(case) for case in owners if case.source == REAL}
        by_step[f"`{part}`"] = {"Real sites": len(real)} | {
            describe_seconds(step): _scored(at) + ("" if step <= max_step else ", not offered")
            for step in recipe.steps
            if (at := calibrate.at(owners, step, recipe.steps))
        }
        offered = [row for row in fitted if row[0].step <= max_step]
        ids = {id(case) for case in owners}
        ranges[f"`{part}`"] = holding([(c, s) for c, _, s in offered if id(c) in ids], sign)
        groups: dict[str, tuple[Callable[..., bool], bool]] = {
            "Found where it runs": (lambda case, ids=ids: id(case) in ids, True),
            "False finds, real": (lambda c: c.source == REAL and not calibrate.runs(c), False),
            "False finds, subtracted": (lambda case: case.source == SUBTRACTED, False),
        }
        finding[f"`{part}`"] = {}
        for title, (belongs, running) in groups.items():
            rates: dict[str, list[float]] = {}
            for case, least, _ in offered:
                if belongs(case):
                    rate = calibrate.find_rate([case], least, running)
                    rates.setdefault(calibrate.family(case), []).append(rate)
            means = [np.nanmean(own) for own in rates.values() if not np.isnan(own).all()]
            finding[f"`{part}`"][title] = f"{np.mean(means):.0%} of {len(means)}" if means else ""
        for case, _, _ in offered:
            if case.source == REAL and case.own_step and len(case.table):
                own_step.setdefault(row_of(case.site), {}).setdefault(part, []).append(case)
    scores = []
    for site, parts in own_step.items():
        cells = {
            f"`{part}`": f"{score:.2f}" if (score := calibrate.accuracy(own)) >= 0 else "below 0"
            for part, own in parts.items()
            if any(map(calibrate.runs, own))
        }
        if cells:
            each = [replace(c, site=f"{c.site} {c.part}") for own in parts.values() for c in own]
            scores.append(calibrate.accuracy(each))
            by_site[site] = {"All": f"{scores[-1]:.2f}"} | cells
    by_site["Mean"] = {"All": f"{np.mean(scores):.3f}"}
    show("fine: accuracy / F1 / energy error (the best baseline's)", by_step)
    show("fine: accuracy by site", by_site)
    show("fine: found", finding)
    show("fine: ranges", ranges)


def test_homes(folder: Path, model: Model) -> None:
    """Score the field's two test homes with the independent scorer, and check their ranges."""
    scorer: list[str | Path] = [sys.executable, data_folder() / "yardstick.py"]
    for name in ("redd-unseen", "uk-unseen"):
        subprocess.run([*scorer, "prepare", name, folder / name], check=True)
        wattsplit.split(folder / name / "meter.parquet", model, mains_only=True).save(
            folder / "split.parquet"
        )
        text = subprocess.check_output([*scorer, "score", name, folder / "split.parquet"])
        print(name, json.loads(text))
    ranges = {}
    for name in ("redd_1", "ukdale_2"):
        home = sites.Home(name, "", partial(sites.site, name), is_home=False)
        for case in cases_of(home, model, sites.FINE, ()):
            own = model.card.appliances.get(case.part)
            if own and calibrate.runs(case):
                shown = calibrate.as_shown(case, (own.min_sure_w, own.min_sure_share))
                scores = {"Accuracy": f"{calibrate.accuracy([shown]):.2f}"}
                ranges[f"{name}, `{case.part}`"] = scores | holding([(shown, own.spreads)], "load")
    show("test homes", ranges)
