"""The second look's tables in docs/accuracy.md: each site with it, and without."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from common import Table, percent, show
from fine import sites
from fine.build import Recipe, with_fine
from fine.cases import SCORED_AT, at_step
from fine.machines import STEP, water_heater
from fine.tables import row_of
from hourly.years import read_table

import wattsplit
from second_look import checks
from second_look.build import CHECKING, home_of, libraries
from second_look.homes import Composed
from wattsplit.evaluation.calibration import check_period
from wattsplit.model import Model, OnnxNetwork
from wattsplit.readings import MAINS, OTHER, QUARTER, Readings
from wattsplit.second_look.candidates import APPLIANCES, FINE_STEP
from wattsplit.simulate.weather import Weather
from wattsplit.splitting import Split, looking, split_readings

_LARGE = {"water_heater": ["water_heater"], "ev": ["ev"]}
_LARGE["compressor"] = ["heat_pump", "air_conditioner", "space_heater"]
_COMPOSED_HOMES = 300
_MIXED = 0.5  # a load with less on one machine is a false find


def print_tables(recipe: Recipe, by_fold: Mapping[str, Model], model: Model) -> None:
    """`model` is the shipped one, whose thresholds and ranges serve each fold's network too."""
    real_sites(_left_out(recipe, by_fold, model))
    stock = libraries(recipe.homes, recipe.plugs())
    composed_homes((home_of(stock, CHECKING, n)[1] for n in range(_COMPOSED_HOMES)), model)
    quarter_hours(model)


def _left_out(
    recipe: Recipe, by_fold: Mapping[str, Model], model: Model
) -> Iterator[tuple[str, Readings, Model]]:
    """Yield each site with its row, and a model whose fine network and judges never saw it."""
    for home in recipe.homes:
        fine = (own := by_fold[home.fold]).networks[0]
        assert isinstance(fine, OnnxNetwork)
        calibrated = with_fine(model, replace(fine, card=model.networks[0].card))
        yield row_of(home.name), home.read(), replace(calibrated, other_judges=own.judges)
    for other in other_sites():
        yield other.name, other, model


def without_second_look() -> Any:
    return mock.patch.object(looking, "step_to_look_at", return_value=None)


def both_splits(site: Readings, model: Model, /, **told: Any) -> tuple[Split, Split]:
    with without_second_look():
        before = split_readings(site, model, **told)
    return before, split_readings(site, model, **told)


def errors(said: pd.Series, true: pd.Series) -> np.ndarray:
    """Return the mean error and twice the mean truth, at five minutes."""
    both = pd.DataFrame({"said": said, "true": true}).dropna()
    both = both.groupby(pd.DatetimeIndex(both.index).floor(f"{SCORED_AT}s", True)).mean()
    return np.nan_to_num([(both["said"] - both["true"]).abs().mean(), 2 * both["true"].mean()])


def _change(sums: np.ndarray) -> str:
    """Return the accuracy before and after, from `errors` of both."""
    return (
        " to ".join(f"{1 - error / truth:.2f}" for error, truth in sums) if sums[0, 1] > 1 else ""
    )


def real_sites(homes: Iterable[tuple[str, Readings, Model]]) -> None:
    """Score the fine network's appliances, and set each load against the sub-meters."""
    sums: dict[str, dict[str, np.ndarray]] = {}
    others: dict[str, np.ndarray] = {}
    loads: Table = {}
    for row, site, model in homes:
        splits, own = both_splits(site, model), sums.setdefault(row, {})
        for name in {*APPLIANCES} & {*site.appliances} & {*splits[0].parts}:
            pair = np.array([errors(split[name], site.table[name]) for split in splits])
            own[name] = own.get(name, 0) + pair * (site.step <= FINE_STEP)
        means = [splits[0][OTHER].mean(), splits[1][OTHER].mean(), site.table[MAINS].mean()]
        others[row] = others.get(row, 0) + np.array(means)
        loads |= dict(_loads_of(site, *splits))
    table, scores = Table(), []
    for row, own in sums.items():
        whole = sum(own.values(), np.zeros((2, 2)))
        scores += [1 - whole[:, 0] / whole[:, 1]] if whole[0, 1] > 1 else []
        table[row] = {"All": _change(whole)}
        table[row] |= {f"`{name}`": _change(own[name]) for name in APPLIANCES if name in own}
        table[row]["`other`"] = " to ".join(map(percent, others[row][:2] / others[row][2]))
    table["Mean"] = {"All": " to ".join(f"{score:.3f}" for score in np.mean(scores, axis=0))}
    show("second look: accuracy by site, without it and with it", table)
    show("second look: loads at real sites", loads)


def _loads_of(site: Readings, before: Split, after: Split) -> Iterator[tuple[str, dict[str, str]]]:
    metered = site.table[site.appliances]
    for name, part in after.parts.items():
        if part.loads and (said := after[name]).any():
            shares = metered.clip(upper=said, axis=0).sum() / said.sum()
            cells = {"Share of the mains": percent(said.sum() / after[MAINS].sum())}
            if shares.max() > 0.25:
                main = str(shares.idxmax())
                earlier = before[main] if main in before.parts else 0 * said
                pair = np.array([errors(own, metered[main]) for own in (earlier, said)])
                cells |= {"Main sub-meter": main, "Its share": percent(shares.max())}
                cells["Accuracy"] = _change(pair)
            yield f"{site.name}, `{name}`", cells | {"Description": after.description(name) or ""}


def other_sites() -> Iterator[Readings]:
    """Sites with large loads that no fine network or judge has seen, and coarser meters."""
    for name in ("combed_academic", "rhced_sample"):
        yield (site := sites.Home(name, sites.NEVER, lambda name=name: sites.site(name)).read())  # type: ignore[misc]
        yield replace(at_step(site, QUARTER), name=f"{name} at 15 min")
    yield sites.Home("emporia at 15 min", sites.NEVER, lambda: sites.emporia("15MIN")).read()


def quarter_hours(model: Model) -> None:
    """Add a car or a water heater to homes of the Swiss survey, which nothing trained on."""
    cars = [
        own["watts"].resample("15min").mean().fillna(0)
        for _, own in read_table("traces", "norway_ev").groupby("device")
    ]
    homes = [own for _, own in read_table("backgrounds", "swiss_survey").groupby("meter")[MAINS]]
    scores: dict[str, list[list[float]]] = {"ev": [], "water_heater": []}
    for number, home in enumerate(own for own in homes if own.mean() > 100):
        rng, name, rows = np.random.default_rng(number), [*scores][number % 2], len(home)
        if name == "ev":
            car = cars[number // 2 % len(cars)]
            added = np.resize(car[car.index[0].ceil("D") :][: len(car) // 96 * 96 - 96], rows)
        else:
            weather = Weather.draw(rng, (rows + 96) * 15, home.index[0].dayofyear)
            added = water_heater(rng, weather, rows * QUARTER // STEP).reshape(rows, -1).mean(1)
        before, after = both_splits(wattsplit.read(home + added), model, site="home")
        wrong = [split[name].to_numpy() - added for split in (before, after)]
        sums = [*(np.nanmean(np.abs(own)) for own in wrong), *np.abs(np.nanmean(wrong, 1))]
        shares = np.r_[sums, added.mean()] / (home + added).mean()
        scores[name].append([*shares, bool(after.parts[name].loads)])
    table: Table = {}
    for name, own in scores.items():
        *each, true, followed = np.mean(own, axis=0)
        table[f"`{name}`"] = {
            "Homes": len(own),
            "Followed run by run": percent(followed),
            "Accuracy": " to ".join(f"{1 - error / true / 2:.2f}" for error in each[:2]),
            "Energy error": " to ".join(f"{error / true:.2f}" for error in each[2:]),
        }
    show("second look: loads added to real homes at 15 minutes", table)


def composed_homes(homes: Iterable[Composed], model: Model) -> None:
    """Print what is found in composed homes, whose every machine is known."""
    found, large, left = [], dict[str, np.ndarray](), dict[str, list[list[float]]]()
    for home in homes:
        site, readings = "business" if home.business else "home", checks.readings_of(home)
        splits = both_splits(readings, model, site=site)
        meter = "Up to a minute" if home.step <= FINE_STEP else "5 or 15 minutes"
        left.setdefault(meter, []).append([s.energy["share"][OTHER] for s in splits])
        for own in checks.found_in(home, splits[1]):
            if own.part.source == "discovered":
                held = [
                    np.mean([check_period(p, own.part.spreads, "load")[0] for p in own.periods(n)])
                    for n in (1, 1000)
                ]
                found.append((meter, own.split.energy["share"][own.part.name], own.purity, *held))
        for kind, names in _LARGE.items() if site == "home" and home.step <= FINE_STEP else ():
            true = pd.Series(
                sum(d.watts for d in home.devices if d.kind == kind), splits[0][MAINS].index
            )
            pair = np.array([errors(s.table.filter(names).sum(axis=1), true) for s in splits])
            large[kind] = large.get(kind, 0) + pair
    table = pd.DataFrame(found, columns=["meter", "share", "purity", "day", "file"])
    rows: Mapping[Any, pd.DataFrame] = dict(iter(table.groupby("meter")))
    cells = {
        meter: {
            "Homes": len(left[meter]),
            "Unnamed loads": len(own),
            "Purity": percent(np.average(own["purity"], weights=own["share"])),
            "False finds": percent((own["purity"] < _MIXED).mean()),
            "Range held: a day, the file": f"{own['day'].mean():.0%}, {own['file'].mean():.0%}",
            "`other`, median": " to ".join(map(percent, np.nanmedian(left[meter], axis=0))),
        }
        for meter, own in rows.items()
    }
    show("second look: unnamed loads in composed homes", cells)
    show(
        "second look: large loads by name", {k: {"Accuracy": _change(v)} for k, v in large.items()}
    )
