"""The hourly network's tables in docs/accuracy.md.

Each home is split by the network that never saw it, with ranges that were fitted without its fold,
and scored by the data folder's own `scorecard.py`.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from common import Table, data_folder, percent, scorecard, show

import wattsplit
from hourly import calibrate
from hourly.baselines import print_baselines
from hourly.build import Recipe
from hourly.graphs import KINDS, Networks
from hourly.loads import battery, car, commutes
from hourly.unusual import changed, ways
from hourly.varying import mean_w
from hourly.years import (
    COOLING,
    EV,
    FRIDGE,
    HEATING,
    HOURS,
    LAUNDRY,
    SOLAR,
    Library,
    fold_of,
    read_table,
)
from wattsplit.appliances import ALWAYS_ON
from wattsplit.evaluation.calibration import check_period
from wattsplit.model import Model
from wattsplit.readings import MAINS

Homes = Mapping[str, tuple[pd.DataFrame, Model]]  # by name: its truth, and the model for it
Scores = Mapping[str, list[dict[str, Any]]]  # by home: the scorecard's row for each use
_COMPOSED_A_FOLD = 30


def left_out(members: Sequence[Networks], recipe: Recipe) -> list[Model]:
    """Print how the ranges hold, and return a model for each fold."""
    odds = calibrate.fit_odds(members, recipe.left_out, recipe.files)
    cases = calibrate.left_out_cases(members, recipe.left_out, odds, recipe.composed)
    fitted = [
        calibrate.calibrated(odds, (case for case in cases if case.fold != fold))
        for fold in range(len(members))
    ]
    rows: Table = {}
    for use, own in calibrate.by_use(cases).items():
        if not (own := [case for case in own if case.owned]):
            continue
        rows[use] = {"By the hour (flat)": "{:.2f} ({:.2f})".format(*calibrate.accuracies(own))}
        for length in calibrate.LENGTHS:
            checks = [
                (*check_period(period, spreads, calibrate.sign_of(use)), abs(period.true_kwh))
                for case in own
                for spreads in [fitted[case.fold].spreads.get(use, ())]
                for period in case.periods[length]
            ]
            held, width, true = np.reshape(checks, (-1, 3)).T
            if (ran := true > true.mean() / 4).any() if checks else False:
                rows[use][length] = (
                    f"{held[ran].mean():.0%}, {np.median(width[ran] / true[ran]):.2f}"
                )
    show("hourly: ranges held, and their width", rows)
    return [calibrate.as_model(member, own) for member, own in zip(members, fitted, strict=True)]


def real_homes(models: Sequence[Model]) -> Homes:
    paths = [*(data_folder() / "homes").glob("*.parquet"), *data_folder().glob("sites/swisshp_*")]
    return {
        path.stem: (read_table(path.parent.name, path.stem), models[fold_of(path.stem)])
        for path in sorted(paths)
    }


def composed_homes(models: Sequence[Model], libraries: Sequence[Library]) -> Homes:
    """Real homes with a simulated central air conditioner, and most with a real car's sessions."""
    homes = {}
    for fold, (model, library) in enumerate(zip(models, libraries, strict=True)):
        rng = np.random.default_rng(fold)
        rests = [year for year in library.years if year.study == "rbsa"]
        rests = [year for year in rests if np.mean(year.uses[[HEATING, FRIDGE, LAUNDRY]]) < 200]
        warm = [year for year in library.simulated if year.uses[COOLING].mean() > 150]
        for number in range(_COMPOSED_A_FOLD):
            year, climate = rests[number % len(rests)], warm[number % len(warm)]
            uses = {
                "ev": car(rng, [*library.cars.values()]) * (number % 5 > 0),
                "air_conditioner": climate.uses[COOLING],
                "solar": climate.uses[SOLAR] * (number % 3 == 0),
            }
            mains = year.rest + year.uses[[HEATING, FRIDGE, LAUNDRY]].sum(0) + sum(uses.values())
            table = pd.DataFrame({MAINS: mains, **uses}, calibrate.TIME)
            homes[f"composed_{fold}_{number}"] = table, model
    return homes


def unusual_homes(models: Sequence[Model], libraries: Sequence[Library]) -> Homes:
    """Each RBSA home, changed in each way. It is given a car or solar where the way needs one."""
    homes = {}
    for fold, (model, library) in enumerate(zip(models, libraries, strict=True)):
        whole = [year for year in library.years if np.isfinite(year.rest).mean() > 0.8]
        suns = [year.uses[SOLAR] for year in whole if year.study == "ausgrid"]
        rbsa = {year.site: year for year in whole[::-1] if year.study == "rbsa"}
        for number, year in enumerate(rbsa.values()):
            rng, plain = np.random.default_rng([fold, number]), calibrate.as_site(year)
            sun = suns[number % len(suns)]
            sun, charged = sun * 600 / mean_w(sun), car(rng, [*library.cars.values()])
            for way in ways(plain):
                site = plain._replace(uses=plain.uses.copy())
                site.uses[EV] = charged * (way in ("slots", "car on surplus"))
                site.uses[SOLAR] = sun * (way == "new solar" or "surplus" in way)
                if ways(site)[way]:
                    truth = calibrate.as_table(changed(rng, site, way))
                    truth = truth.rename(columns={"heating": "space_heater"})
                    homes[f"{way}_{year.site}"] = truth, model
    return homes


def scored(homes: Homes, read: Callable[[pd.DataFrame], pd.DataFrame] = pd.DataFrame) -> Scores:
    """Split each home as `read` gives it, and score that."""
    scores = {}
    for name, (whole, model) in homes.items():
        if (truth := read(whole))[MAINS].count() > 100:
            result = wattsplit.split(truth[MAINS], model)
            scores[name] = scorecard()["score_home"](truth, result.table, result.to_dict())
    return scores


def print_scores(title: str, scores: Scores) -> None:
    """Print the scorecard of each study."""
    by_study = defaultdict(list)
    for name, rows in scores.items():
        by_study[name.split("_")[0]].extend(rows)
    tables = {study: scorecard()["summarise"](rows) for study, rows in by_study.items()}
    print(f"\nhourly: {title}\n\n{pd.concat(tables).to_string()}")


def two_weeks(truth: pd.DataFrame) -> pd.DataFrame:
    first = truth.index[int(np.random.default_rng(len(truth)).integers(len(truth) * 3 // 4))]
    return truth[first : first + pd.Timedelta(days=14)]


def forms(homes: Homes) -> None:
    """Print how much of a home's energy changes its part when its meter is read otherwise."""
    moved, batteries = defaultdict(list), list[float]()
    for name, (truth, model) in [*homes.items()][::3]:
        mains = truth[MAINS].astype(float)
        kwh = wattsplit.split(mains, model).energy["kwh"]
        for form, watts in _forms(mains):
            moved[form].append(_moved(kwh, wattsplit.split(watts, model).energy["kwh"]))
        year = mains.resample("h").mean().iloc[:HOURS]
        if name.startswith("rbsa") and len(year) == HOURS:
            hour, rng = year.index[0].hour, np.random.default_rng(len(batteries))
            flow = np.roll(battery(rng, np.roll(year.to_numpy(np.float32), hour), False), -hour)
            said = wattsplit.split(year + flow, model).energy["kwh"]
            batteries.append(_moved(said, kwh * year.count() / mains.count()))
    moved["With a battery that charges by night"] = batteries
    rows: Table = {
        form: {
            "Homes": len(own),
            "Median": f"{np.median(own):.1%}",
            "Within 5%": percent(float(np.mean(np.array(own) <= 0.05))),
        }
        for form, own in moved.items()
    }
    show("hourly: energy that changes its part", rows)


def _moved(kwh: pd.Series, other: pd.Series) -> float:
    return other.sub(kwh, fill_value=0).abs().sum() / 2 / kwh.clip(lower=0).sum()


def always_on_step(homes: Homes) -> None:
    """Print how always-on changes, before and after, when 120 W go from halfway through a file."""
    steps = []
    for truth, model in [*homes.values()][::3]:
        mains = truth[MAINS].astype(float)
        halfway, plain = mains.index[len(mains) // 2], wattsplit.split(mains, model)[ALWAYS_ON]
        if plain[halfway:].min() > 140:
            less = wattsplit.split(mains - 120 * (mains.index >= halfway), model)[ALWAYS_ON]
            steps.append((less - plain).groupby(plain.index >= halfway).mean())
    quartiles = pd.DataFrame(steps).quantile([0.25, 0.5, 0.75]).round()
    print(f"\nhourly: 120 W less, in {len(steps)} homes\n{quartiles}")


def _forms(mains: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    hours = mains.index.to_series().diff().median() / pd.Timedelta("1h")
    if hours < 1:
        yield "By the hour, in place of 15 or 30 minutes", mains.resample("h").mean()
    yield "Stamps 7 minutes later", mains.shift(freq="7min")
    yield "In UTC", mains.tz_convert("UTC")
    for wh in (100, 1000):
        counted = (mains * hours).cumsum() // wh * wh
        yield f"Counted in {wh / 1000:g} kWh", counted.diff() / hours
    if mains.quantile(0.01) < 0:
        yield "Import only", mains.clip(lower=0)


def _with_a_car(rng: np.random.Generator, mains: pd.Series) -> pd.Series:
    clock = pd.DatetimeIndex(mains.index).tz_localize(None)
    hours = (clock - calibrate.TIME[0].tz_localize(None)) // pd.Timedelta("1h")
    return mains + car(rng, [commutes(rng)])[hours % HOURS]


def never_trained_on(model: Model) -> None:
    """Print what the whole model makes of the Swiss survey, and of a business's cooling."""
    answers = pd.read_csv(data_folder() / "backgrounds" / "swiss_survey_heating.csv", index_col=0)
    meters = read_table("backgrounds", "swiss_survey").groupby("meter")[MAINS]
    named = {meter: wattsplit.split(own, model).found for meter, own in meters}
    found = {
        meter: next((name for name in KINDS["heating"] if name in named[meter]), "not found")
        for meter in answers.index
    }
    answers["mean_w"] = pd.cut(meters.mean(), [-np.inf, 700, 1000, np.inf])
    for column in ("heating_type", "mean_w"):
        print(f"\nSwiss survey\n{pd.crosstab(answers[column], pd.Series(found, name='said'))}")
    print(f"A car in {np.mean(['ev' in names for names in named.values()]):.0%} of {len(named)}")
    rng = np.random.default_rng(0)
    added = ["ev" in wattsplit.split(_with_a_car(rng, own), model).found for _, own in meters]
    print(f"With a simulated one added, in {np.mean(added):.0%}")

    campus = read_table("sites", "honda_campus")
    result = wattsplit.split(campus[MAINS], model, has=["air_conditioner"], site="business")
    true, mains = campus["cooling"], campus[MAINS].clip(lower=0)
    for how, said in (
        ("model", result["air_conditioner"]),
        ("fixed share", mains * true.mean() / mains.mean()),
    ):
        error = said - true
        accuracy, month = (
            1 - error.abs().sum() / true.sum() / 2,
            error.resample("MS").sum().abs().sum(),
        )
        print(f"Honda's cooling, {how}: {accuracy:.2f} / {month / true.sum():.2f}")
    for path in sorted((data_folder() / "sites").iterdir()):
        if not wattsplit.split(
            read_table("sites", path.stem)[MAINS].iloc[:100_000], model
        ).profile.home:
            print(path.stem, "is taken for a business")


def print_tables(members: Sequence[Networks], recipe: Recipe, model: Model) -> None:
    models = left_out(members, recipe)
    homes = real_homes(models)
    whole = scored(homes)
    print_scores("whole files", {**whole, **scored(composed_homes(models, recipe.left_out))})
    for fold in range(len(members)):
        own = {name: rows for name, rows in whole.items() if fold_of(name) == fold}
        print_scores(f"fold {fold} alone", own)
    print_scores("in UTC", scored(homes, lambda truth: truth.tz_convert("UTC")))
    print_scores("two weeks", scored(homes, two_weeks))
    print_scores("unusual homes", scored(unusual_homes(models, recipe.left_out)))
    print_baselines({name: truth for name, (truth, _) in homes.items()})
    forms(homes)
    always_on_step(homes)
    never_trained_on(model)
