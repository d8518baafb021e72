"""The built-in model's recipes from end to end, on a few simulated sites and tiny networks."""

import sys
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import wattsplit
from wattsplit.model.judges import Judges
from wattsplit.simulate import simulate_device, simulate_home
from wattsplit.teaching.matching import Matcher, builtin_matcher, match

RECIPES = Path(__file__).parents[1] / "recipes"


@pytest.fixture
def home(monkeypatch, tmp_path):
    monkeypatch.setenv("WATTSPLIT_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(RECIPES)
    yield import_module("home")
    for name, module in [*sys.modules.items()]:
        if str(RECIPES) in (module.__dict__.get("__file__") or ""):
            del sys.modules[name]


def site(seed):
    table = simulate_home(days=3.2, step=60, seed=seed)[["mains", "fridge"]]
    shower = simulate_device("shower", np.random.default_rng(seed), 3.2, 60)
    return table.assign(mains=table["mains"] + shower, shower=shower)


def test_the_fine_recipe_calibrates_and_trains_again_only_what_changed(
    home, monkeypatch, tmp_path, capsys
):
    fine, stock = home.fine, import_module("fine.stock")
    monkeypatch.setattr(import_module("fine.cases"), "TOO_FEW_SITES", ())
    monkeypatch.setitem(stock.KINDS, "shower", stock.KINDS["shower"]._replace(owned=(1, 1)))
    monkeypatch.setattr(fine, "WINDOW", 384)
    monkeypatch.setenv("WATTSPLIT_WORKERS", "0")
    sites = [fine.sites.Home(f"site {n}", fold, partial(site, n)) for n, fold in enumerate("ABB")]
    seen, real = [], fine.RealHome
    monkeypatch.setattr(fine, "RealHome", lambda s, names: seen.append(s.name) or real(s, names))
    stage = fine.Stage(fine.Mix(clutter=(0.01, 0.02)), batches=200, windows=8, uses=1, pool=100)
    judges = fine.second_look.Recipe(6, 0, 0)
    tiny = fine.Recipe(["shower"], sites, list, (60,), (16, 8, 8), 10, stage, judges, judges)
    monkeypatch.setattr(home, "FINE", tiny)
    home.main(tmp_path, "fine")
    assert [name[-1] for name in seen] == [*"12", *"0", *"012"]
    model = wattsplit.load_model(tmp_path / "home.wattsplit")
    day, month = model.card.appliances["shower"].spreads  # though no site has a month
    assert (month.days, month.below, month.above) == (30, day.below, day.above)
    new = site(9)  # so short a training learns the shower, but not yet how sure it is of one
    said = wattsplit.split(new["mains"], model, has=["shower"])["shower"]
    assert (said - new["shower"]).abs().sum() < 0.4 * new["shower"].sum()
    assert Judges.of(dict(np.load(tmp_path / "second_look.npz"))).tracer.graph
    assert "fine-A" in capsys.readouterr().out

    cases = [*fine.left_out_cases(tiny, fine.models(home.runner_in(tmp_path), tiny))]
    import_module("fine.tables").left_out(tiny, cases, model)
    printed = capsys.readouterr().out
    assert "| `shower` | 3 |" in printed
    assert "fine-A" not in printed

    monkeypatch.setattr(home, "FINE", tiny._replace(stage=replace(stage, batches=2)))
    home.main(tmp_path, "fine-A")
    printed = capsys.readouterr().out
    assert "fine-A" in printed
    assert "fine-B" not in printed


def test_a_fine_window_holds_its_appliances_and_claims_no_unmetered_fridge(home):
    compose, names = import_module("fine.compose"), ["fridge", "shower"]
    devices = import_module("fine.stock").simulated(3)
    devices |= {key: [0 * own[0]] for key, own in devices.items() if key[0] == "solar"}

    def batch(*homes):
        mix, rng = compose.Mix(real=1, cut_short=0), np.random.default_rng(0)
        return compose.Composer(names, devices, homes, mix, 384).batch(rng, 200)

    mains, truth = batch()
    assert truth[:, 1].max() > 5000
    assert np.mean(mains[:, 0] > 0.8 * truth.sum(axis=1)) > 0.995

    mains, truth = batch(compose.RealHome(wattsplit.read(site(0).drop(columns="fridge")), names))
    assert np.isnan(truth[:, 0]).all()
    assert not np.isnan(truth[:, 1]).any()


def test_a_drawn_truth_is_of_the_row_that_the_fine_loss_reads(home):
    compose, train = import_module("fine.compose"), import_module("fine.train")
    devices = import_module("fine.stock").simulated(3)
    composer = compose.Composer([*train.HEADS], devices, [], compose.Mix(), 384)
    mains, phases, some = train.draw(composer, 20, np.random.default_rng(0))
    same, whole = composer.batch(np.random.default_rng(0), 20)
    np.testing.assert_array_equal(mains, same)
    assert len({*phases}) > 3
    for phase, own, truth in zip(phases, some, whole, strict=True):
        np.testing.assert_allclose(own, truth[:, phase::6], rtol=1e-3, atol=1e-3)


def test_the_hourly_recipe_builds_a_model_whose_folds_never_met(home, monkeypatch, tmp_path):
    years, train = import_module("hourly.years"), import_module("hourly.train")
    monkeypatch.setattr(years, "fold_of", lambda name: "x012".index(name[-1]) - 1)
    climate = years.simulated_year(0)
    rest = np.resize(simulate_home(days=7, step=3600)["mains"], years.HOURS).astype(np.float32)
    uses = np.nan_to_num(climate.uses, nan=60) + np.float32([[20], [20], [0], [0], [0], [0], [0]])
    real = [years.Year(f"home {n}", "rbsa", rest + n, uses) for n in range(3)]
    real += [replace(year, study="ausgrid") for year in real]
    real.append(years.Year("background x", "sgsc", rest, 0 * uses))
    cars = {f"car {n}": np.array([[18.0, 66, 140], [9000, 7000, 12000]]) for n in range(3)}
    monkeypatch.setattr(years, "real_years", lambda: real)
    monkeypatch.setattr(years, "car_sessions", lambda: cars)
    monkeypatch.setattr(years, "simulated_year", lambda seed: climate)
    seen = []

    def watched(fit, start, library, *more):
        names = {year.site for year in library.years} | {*library.cars}
        seen.append("".join(sorted({name[-1] for name in names} - {"x"})))
        return fit(start, library, *more)

    for trainer in (train, import_module("hourly.presence")):
        monkeypatch.setattr(trainer, "fit", partial(watched, trainer.fit))
    stage = replace(home.HOURLY.base, feed=train.Feed(2, 2, 1, 50))
    held = tuple(replace(own, feed=stage.feed) for own in home.HOURLY.rounds[-2:])
    tiny = home.hourly.Recipe((8, 8, 8), stage, held, stage, 10, range(1), 12, composed=1)
    monkeypatch.setattr(home, "HOURLY", tiny)
    home.main(tmp_path, "hourly")
    assert seen == ["", *np.repeat(["12", "02", "01", "012"], 3)]

    model = wattsplit.load_model(tmp_path / "home.wattsplit")
    assert model.card.groups["heating"].spreads
    result = wattsplit.split(simulate_home(days=3, step=1800)["mains"], model, has=["ev"])
    assert result["ev"].sum() > 0
    assert "kettle" in result.cannot_be_seen


@pytest.mark.parametrize(("metered", "unfit"), [(0, False), (0.1, True), (0.5, False), (1, False)])
def test_ranges_are_not_fitted_to_heating_that_is_mostly_unmetered(home, metered, unfit):
    years, calibrate = import_module("hourly.years"), import_module("hourly.calibrate")
    heating = 2000 * np.cos(np.arange(years.HOURS) * 2 * np.pi / years.HOURS).clip(min=0)
    uses = np.zeros((len(years.USES), years.HOURS))
    uses[years.HEATING] = metered * heating
    year = years.Year("home", "rbsa", 400 + (1 - metered) * heating, uses)
    assert calibrate.mostly_unmetered(year) == ["heating", "heating_and_cooling"] * unfit


@pytest.mark.parametrize(("top_up_wh", "hours"), [(0, 7), (400, 5), (400, 11), (750, 7)])
def test_a_home_whose_tank_only_keeps_warm_is_not_labelled_as_without_one(home, top_up_wh, hours):
    years = import_module("hourly.years")
    hour = np.arange(years.HOURS)
    rest = 90 + 400 * (hour % 24 > 17) + top_up_wh * (hour % hours == 0) + 10 * np.sin(hour)
    unknown = np.full((len(years.USES), years.HOURS), np.nan)
    labelled = years._rule_out(years.Year("home", "sgsc", rest, unknown))
    assert years.known(labelled.uses)[years.WATER_HEATER] == (top_up_wh == 0)


@pytest.mark.parametrize("seed", range(5))
def test_an_unusual_home_is_still_a_possible_one(home, seed):
    years, unusual = import_module("hourly.years"), import_module("hourly.unusual")
    rest = np.resize(simulate_home(days=7, step=3600)["mains"], years.HOURS).astype(np.float32)
    rest[500:600] = np.nan
    uses = np.nan_to_num(years.simulated_year(0).uses, nan=60) + 0 * rest
    plain = years.Site(rest, uses.copy(), 0 * rest, False, False)
    ways = unusual.ways(plain)
    assert all(ways.values())
    for way in ways:
        site = unusual.changed(np.random.default_rng(seed), plain, way)
        assert np.nanmean(np.abs(site.mains - plain.mains)) > 1
        assert (np.isnan(site.mains) == np.isnan(rest)).all()
        assert np.nanmin([site.rest, *np.delete(site.uses, years.SOLAR, 0)]) > -0.1
        if way in ("slots", "tank on surplus"):  # which only move a load in time
            assert np.nansum(site.mains) == pytest.approx(np.nansum(plain.mains), rel=0.02)
        if way == "battery":
            assert np.cumsum(0.9 * site.battery.clip(0) + site.battery.clip(max=0)).min() > -50
    np.testing.assert_array_equal(plain.uses, uses)


def test_the_marks_recipe_makes_a_matcher_that_a_lesson_can_use(home, monkeypatch, tmp_path):
    marks, examples = import_module("marks"), import_module("lessons.examples")
    real = wattsplit.read(simulate_home(days=4, step=60))
    stock = examples.Stock(examples.Library([real], [], []), {})
    meter, fridge = wattsplit.read(real.table["mains"]), real.table["fridge"]
    monkeypatch.setattr(examples.Stock, "read", lambda: stock)
    monkeypatch.setenv("WATTSPLIT_WORKERS", "0")
    load = marks.loads.Load(examples.LEFT_OUT[0], "fridge", meter, fridge, None)
    monkeypatch.setattr(marks.loads, "markable", {"design": [load]}.get)
    feeds = (marks.build.Feed(batches=2, size=2, uses=10, pool=20),) * 2
    monkeypatch.setattr(marks, "RECIPE", marks.build.Recipe(feeds, 2, 2, 2, length=0))
    marks.main(tmp_path)
    made, shipped = Matcher.of(dict(np.load(tmp_path / "marks.npz"))), builtin_matcher()
    for name in ("level", "verdict", "rival"):
        shapes = ([layer.shape for layer in getattr(own, name).layers] for own in (made, shipped))
        assert next(shapes) == next(shapes)
    lesson = next(examples.lessons(examples.as_home(load), np.random.default_rng(0), 1))
    ours, theirs = (match(lesson.marked, lesson.watts >= 0, own) for own in (made, shipped))
    assert all(own.shape == theirs.signature[name].shape for name, own in ours.signature.items())
    assert np.isfinite(ours.trace.watts).all()
