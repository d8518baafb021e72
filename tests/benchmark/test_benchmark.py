import json
import re
import statistics
import sys
import types
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wattsplit
from wattsplit import WattsplitError, methods
from wattsplit.benchmark import Protocol, run_benchmark, slice_time
from wattsplit.model import NetworkCard
from wattsplit.model.card import Record
from wattsplit.readings import from_table
from wattsplit.simulate import simulate_home

LOSO = "leave-one-site-out"


def home(seed=0, step=300, days=5):
    return simulate_home(days, step, seed)[["mains", "fridge", "dishwasher"]]


def named(name, table):
    return from_table(table, name)


@dataclass(frozen=True)
class Steady:
    card: NetworkCard
    watts: float

    def predict(self, inputs):
        return np.full((len(self.card.appliances), inputs.shape[1]), self.watts, np.float32)


class Settings(Record):
    epochs: int = 7


@pytest.fixture
def add_method(tmp_path, monkeypatch):
    """Add a method that gives every appliance the watts which `watts(data, seed, ...)` returns."""
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])

    def add(name, watts, **options):
        def fit(data, settings, seed, progress):
            return Steady(data.card, watts(data, seed, settings))

        (tmp_path / f"{name}.py").touch()
        module = types.SimpleNamespace(METHOD=methods.Method(fit, Settings, **options))
        monkeypatch.setitem(sys.modules, f"wattsplit.methods.{name}", module)

    return add


@pytest.fixture
def seen(add_method):
    """The training data that the method `spy` is given."""
    given = []
    add_method("spy", lambda data, seed, settings: given.append(data) or 0)
    return given


MIXED = from_table(
    pd.concat([home(step=300, days=1), home(step=900, days=2).shift(40, "D")])[["mains"]]
)


@given(st.integers(-4000, 43 * 86400), st.integers(0, 43 * 86400))
def test_a_slice_has_just_the_rows_of_its_period_on_their_own_clock(offset, length):
    start = MIXED.stretches[0].grid.start + offset
    part = slice_time(MIXED, start, start + length)
    seconds = MIXED.table.index.as_unit("s").asi8
    inside = (seconds >= start) & (seconds < start + length)
    pd.testing.assert_frame_equal(part.table, MIXED.table[inside], check_freq=False)
    assert sum(stretch.grid.size for stretch in part.stretches) == inside.sum()
    for stretch in part.stretches:
        clock = range(stretch.grid.start, stretch.grid.end, stretch.step)
        assert list(seconds[inside][stretch.rows]) == list(clock)


def test_the_scores_are_those_of_train_and_evaluate():
    table = home()
    cut = len(table) * 4 // 5
    model = wattsplit.train(table.iloc[:cut], method="combinatorial")
    expected = wattsplit.evaluate(table.iloc[cut:], model)
    off, own = run_benchmark(table, ["combinatorial"], seeds=1).runs
    assert own.tallies == expected.tallies
    assert own.on_w == expected.on_w
    assert off.tallies == expected.always_off_tallies
    assert off.split_cpu_seconds > 0  # however coarse the clock


def test_the_test_period_reaches_neither_training_nor_thresholds(seen):
    table = home().rename(columns={"fridge": "pump"})
    louder = table.copy()
    louder.iloc[len(table) * 4 // 5 :] *= 50
    first, second = (run_benchmark(t, ["spy"], seeds=1).runs[-1] for t in (table, louder))
    assert first.on_w == second.on_w
    assert first.tallies != second.tallies
    (one,), (other,) = (data.sites for data in seen)
    assert len(one.observed) == len(table) * 4 // 5
    assert np.array_equal(one.inputs["mains"], other.inputs["mains"])
    assert np.array_equal(one.watts["pump"], other.watts["pump"])


def test_the_cut_falls_within_the_time_that_has_sub_meters():
    table = home(days=10)
    table.iloc[len(table) // 2 :, 1:] = np.nan
    (run,) = run_benchmark(table, [], seeds=1).runs
    assert run.scores["fridge"]["hours"] == 24


def test_methods_at_different_steps_share_their_thresholds(add_method):
    add_method("hourly", lambda *_: 0, finest_step=3600)
    table = home(step=60, days=6).rename(columns={"dishwasher": "press"})
    off, hourly = run_benchmark(table, ["hourly"], seeds=1).runs
    assert hourly.on_w == off.on_w
    assert hourly.tallies == off.tallies


@pytest.mark.parametrize(
    "copy",
    [
        lambda table: table,
        lambda table: table.iloc[300:].resample("15min").mean().tz_convert("UTC"),
        lambda table: table.tz_localize(None),
    ],
    ids=["same", "cut and coarser", "without its zone"],
)
def test_a_copy_of_the_test_site_is_never_trained_on(copy, seen):
    sites = [named("a", home(0)), named("copy", copy(home(0))), named("b", home(1))]
    result = run_benchmark(sites, ["spy"], protocol=LOSO, seeds=1)
    trained_on = [[site.name for site in data.sites] for data in seen]
    assert list(result.training.values()) == [["b"], ["b"], ["a", "copy"]]
    assert trained_on[:-1] in ([["b"]], [["b"], ["b"]])  # at one step, the two share a training
    assert trained_on[-1] == ["a", "copy"]
    assert "same_recording" in {finding.name for finding in result.findings}


def test_two_periods_that_a_third_file_links_are_one_site():
    table = home(days=6)
    parts = {"early": table.iloc[:800], "late": table.iloc[900:], "all": table, "b": home(1)}
    result = run_benchmark([named(*part) for part in parts.items()], [], protocol=LOSO, seeds=1)
    assert result.training["early"] == ["b"]


def test_each_site_is_scored_on_what_it_shares_with_the_others():
    sites = [
        named("a", home(0, step=900)),
        named("b", home(1).drop(columns="fridge")),
        named("c", home(2).drop(columns="dishwasher")),
        named("d", home(3).set_axis(["mains", "x", "y"], axis=1)),
    ]
    result = run_benchmark(sites, [], protocol=LOSO, seeds=1)
    scored = {run.site: sorted(run.scores) for run in result.runs}
    assert scored == {"a": ["dishwasher", "fridge"], "b": ["dishwasher"], "c": ["fridge"]}
    assert not result.failures
    assert any(f.name == "not_tested" and "on d:" in f.message for f in result.findings)


@pytest.mark.parametrize("appliances", [None, ["Fridge", "dishwasher"]])
@pytest.mark.parametrize(
    ("rows", "said"), [(slice(1000, None), "to test on"), (slice(1300), "to train on")]
)
def test_an_appliance_that_cannot_be_scored_is_named(appliances, rows, said):
    table = home()
    table.iloc[rows, table.columns.get_loc("dishwasher")] = np.nan
    result = run_benchmark(table, [], seeds=1, appliances=appliances)
    assert [name.lower() for name in result.runs[0].scores] == ["fridge"]
    assert f"no readings of dishwasher {said}" in repr(result)


def test_a_named_appliance_that_one_site_does_not_meter_is_named_there():
    sites = [named("a", home(0)), named("b", home(1).drop(columns="fridge"))]
    result = run_benchmark(sites, [], seeds=1, appliances=["fridge", "dishwasher"])
    said = [finding.message for finding in result.findings if finding.name == "not_scored"]
    assert said == ["Not scored at b: no readings of fridge to test on."]


def test_sites_that_spell_an_appliance_differently_share_it():
    sites = [home(0), home(1).rename(columns={"fridge": "Fridge"})]
    runs = run_benchmark(sites, [], protocol=LOSO, seeds=1).runs
    assert [sorted(run.scores) for run in runs] == [["dishwasher", "fridge"]] * 2


def test_with_a_cache_only_new_runs_are_done(seen, tmp_path):
    first, more = (run_benchmark(home(), ["spy"], seeds=n, cache=tmp_path / "kept") for n in (1, 2))
    assert len(seen) == 2
    assert first.runs[-1] == more.runs[-2]
    run_benchmark(home(), ["spy"], seeds=1, epochs=3, cache=tmp_path / "kept")
    assert len(seen) == 3


def test_mean_and_spread_are_over_the_seeds(add_method):
    add_method("seeded", lambda data, seed, settings: 5.0 * seed)
    done = []
    result = run_benchmark([home(0), home(1)], "seeded", appliances="fridge", progress=done.append)
    errors = result.table.query("method == 'seeded'").groupby("seed")["mae_w"].mean()
    figure = result.summary()["seeded"]["mae_w"]
    assert errors.nunique() == 3
    assert figure == pytest.approx({"mean": errors.mean(), "spread": statistics.stdev(errors)})
    assert result.summary()["always-off"]["accuracy"] == {"mean": 0.5, "spread": 0}
    assert list(result.training) == ["the data (1)", "the data (2)"]
    assert done == sorted(done)
    assert done[-1] == 1


def test_epochs_go_only_to_methods_that_have_them(add_method):
    epochs = []
    add_method("slow", lambda data, seed, settings: epochs.append(settings.epochs) or 0)
    for given_epochs in (None, 2):
        assert not run_benchmark(home(), ["slow"], seeds=1, epochs=given_epochs).failures
    assert epochs == [7, 2]


def test_a_failing_method_loses_no_other_results(add_method):
    add_method("broken", lambda data, seed, settings: 1 / seed)
    add_method("holes", lambda *_: np.nan)
    result = run_benchmark(home(), ["broken", "holes", "weekly-profile"], seeds=2)
    seeds = {method: figures["seeds"] for method, figures in result.summary().items()}
    assert seeds == {"always-off": 2, "broken": 1, "weekly-profile": 2}
    assert [(f.method, f.seed) for f in result.failures] == [
        ("broken", 0),
        ("holes", 0),
        ("holes", 1),
    ]
    assert "ZeroDivisionError" in repr(result)


def test_a_method_that_failed_at_one_site_has_no_pooled_score(add_method):
    add_method("fussy", lambda data, seed, settings: {"a": 0}[data.sites[0].name])
    result = run_benchmark([named("a", home(0)), named("b", home(1))], ["fussy"], seeds=1)
    assert "fussy" in result.summary("a")
    assert list(result.summary()) == ["always-off"]


@pytest.mark.parametrize(
    ("sites", "options", "message"),
    [
        ([home()], {"protocol": "random"}, "no protocol 'random'"),
        ([home()], {"methods": ["magic"]}, "no method 'magic'"),
        ([home()], {"seeds": 0}, "from 1 to 100"),
        ([home()], {"epochs": 0}, "Give 1 or more"),
        ([home()], {"appliances": ["sauna"]}, "Choose from: fridge, dishwasher"),
        ([home()], {"protocol": LOSO}, "only one"),
        ([home(), home()], {"protocol": LOSO}, "all the same recording"),
        ([home()[["mains"]]], {}, "has no sub-meters"),
        ([named("plug", home()[["fridge"]])], {}, "plug has no `mains`"),
        ([home().iloc[:60]], {}, "too little to train on"),
    ],
)
def test_bad_input_is_refused(sites, options, message):
    with pytest.raises(WattsplitError, match=message):
        run_benchmark(sites, **({"methods": []} | options))


def test_results_are_saved_as_json_or_csv_and_never_over_an_input(tmp_path):
    source = tmp_path / "site.csv"
    source.write_text("readings")
    result = run_benchmark(replace(named("=cmd", home()), sources=(source,)), [], seeds=1)
    result.save(tmp_path / "all.json")
    result.save(tmp_path / "all.csv")
    assert json.loads((tmp_path / "all.json").read_text()) == result.to_dict()
    table = pd.read_csv(tmp_path / "all.csv")
    assert list(table["site"]) == ["'=cmd"] * 2
    assert np.allclose(table["mae_w"], result.table["mae_w"])
    with pytest.raises(WattsplitError, match="is an input"):
        result.save(source)
    with pytest.raises(WattsplitError, match="no known format"):
        result.save(tmp_path / "all.txt")


def test_the_method_in_the_docs_works_as_one_file(tmp_path, monkeypatch, request):
    docs = (Path(__file__).parents[2] / "docs" / "research.md").read_text(encoding="utf-8")
    (code,) = [block for block in re.findall(r"(?s)```python\n(.*?)```", docs) if "METHOD" in block]
    (tmp_path / "fixed_share.py").write_text(code)
    monkeypatch.setattr(methods, "__path__", [*methods.__path__, str(tmp_path)])
    request.addfinalizer(lambda: sys.modules.pop("wattsplit.methods.fixed_share", None))
    table = home().assign(fridge=lambda table: table["mains"] / 4)
    result = run_benchmark(table, ["fixed-share"], appliances=["fridge"], seeds=1)
    assert result.summary()["fixed-share"]["accuracy"]["mean"] == pytest.approx(1, abs=1e-4)


def steady(watts, **options):
    return methods.Method(lambda data, *_: Steady(data.card, watts), Settings, **options)


def test_a_method_may_be_given_as_an_object():
    result = run_benchmark(home(), [steady(0, name="none"), "weekly-profile"], seeds=1)
    assert list(result.summary()) == ["always-off", "none", "weekly-profile"]
    assert result.runs[1].tallies == result.runs[0].tallies
    errors = run_benchmark(home(), {"a": steady(0), "b": steady(30)}, seeds=1).summary()
    assert errors["a"]["mae_w"] != errors["b"]["mae_w"]
    with pytest.raises(WattsplitError, match="two methods are called"):
        run_benchmark(home(), [steady(0), steady(30)])
    assert wattsplit.train(home(), method=steady(0, name="none")).card.method == "none"


def test_a_method_with_no_source_file_is_run_and_never_kept(tmp_path):
    notebook = {"__name__": "notebook", "Steady": Steady}
    exec("def fit(data, *_): return Steady(data.card, watts)", notebook)
    errors = set()
    for notebook["watts"] in (0, 30):
        method = methods.Method(notebook["fit"], Settings)
        errors.add(run_benchmark(home(), method, seeds=1, cache=tmp_path).table["mae_w"].iloc[-1])
    assert len(errors) == 2


def test_the_builtin_model_faces_the_same_appliances_and_rows():
    sites = {}
    for seed, name in enumerate("ab"):
        table = simulate_home(3, 60, seed)
        own = {"washer_dryer": table["washing_machine"], "urn": table["kettle"]}
        sites[name] = table[["mains", "fridge"]].assign(**own)
    sites["b"].iloc[-50:-40, 0] = np.nan
    result = run_benchmark(sites, ["builtin"], protocol=Protocol(train=["a"], test=["b"]), seeds=2)
    off, _, own = result.runs
    kwh = wattsplit.split(sites["b"]["mains"]).energy["kwh"]
    expected = {"fridge": kwh["fridge"], "washer_dryer": kwh["washing_machine"] + kwh["dryer"]}
    assert min(expected.values()) > 0
    said = {name: scores["estimated_kwh"] for name, scores in own.scores.items()}
    assert said == pytest.approx(expected | {"urn": 0}, rel=1e-4)
    assert own.tallies["urn"] == off.tallies["urn"]
    assert "builtin has no urn at b" in repr(result)
    assert result.summary()["builtin"]["trained_on_site"] is False
    assert json.dumps(result.to_dict(), allow_nan=False)


def test_a_ready_model_says_when_it_knows_the_test_site_from_any_period():
    model = wattsplit.train(home().iloc[:600], method="weekly-profile")
    result = run_benchmark({"a": home(), "b": home(1)}, {"mine": model}, seeds=1)
    assert [result.summary(s)["mine"]["trained_on_site"] for s in ("a", "b", None)] == [1, 0, 1]
    assert "mine was trained on a, so" in repr(result)


@pytest.mark.parametrize(
    ("name", "known"),
    [
        ("REDD house_2", True),
        ("redd.h5 building6", True),
        ("CLEAN_House20.csv", True),
        ("refit.h5 building19", True),
        ("refit.h5 building20", False),
        ("REDD house_1", False),
        ("UK-DALE house_2", False),
        ("my house 2.csv", False),
    ],
)
def test_the_builtin_model_knows_its_houses_as_their_publishers_name_them(name, known):
    result = run_benchmark(named(name, home(step=3600, days=7)), ["builtin"], seeds=1)
    assert result.runs[-1].trained_on_site is known


def test_the_weekly_profile_of_a_real_factory_is_hard_to_beat(data_dir):
    site = data_dir / "sites" / "opsd_industrial_3.parquet"
    summary = run_benchmark(site, ["weekly-profile"], seeds=1).summary()
    assert summary["weekly-profile"]["accuracy"]["mean"] == pytest.approx(0.849, abs=0.02)
