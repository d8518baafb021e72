import itertools
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from wattsplit import WattsplitError
from wattsplit.methods import get_method
from wattsplit.methods.baselines.combinatorial import States, solve
from wattsplit.methods.baselines.neural import Autoencoder, Seq2Point
from wattsplit.model import Card, Model
from wattsplit.readings import from_table
from wattsplit.splitting import estimate
from wattsplit.training.data import prepare

LEARNERS = [
    "weekly-profile",
    "combinatorial",
    "boosting",
    "autoencoder",
    "seq2point",
    "transformer",
]


def site(seed=0, rows=600, step="1h"):
    """A pump and a heater that switch at random, on a small steady load."""
    rng = np.random.default_rng(seed)
    pump, heater = np.repeat(rng.random((2, rows // 4)) < 0.3, 4, axis=1) * [[300.0], [2000.0]]
    time = pd.date_range("2024-01-01", periods=rows, freq=step, tz="UTC", name="time")
    mains = pump + heater + rng.normal(80, 3, rows)
    return pd.DataFrame({"mains": mains, "pump": pump, "heater": heater}, time)


def fitted(name, data, seed=0, **settings):
    method = get_method(name)
    if "epochs" in method.settings.model_fields:
        settings.setdefault("epochs", 1)
    return method.fit(data, method.settings(**settings), seed, lambda done: None)


def estimated(network, table):
    model = Model(Card(method="test", seed=0, networks=(network.card,)), (network,))
    return estimate(from_table(table[["mains"]]), model)


def data_of(*tables, appliances=None):
    return prepare([from_table(table) for table in tables], appliances, 10)


def test_the_networks_have_the_published_sizes():
    windows = torch.zeros(2, 1, 99)
    dense = 792 * 793 + 128 * 793 + 792 * 129
    assert sum(p.numel() for p in Autoencoder().parameters()) == 8 * 5 + dense + 33
    assert Autoencoder()(windows).shape == (2, 1, 99)
    filters = 30 * 11 + 30 * 241 + 40 * 181 + 50 * 201 + 50 * 251
    assert sum(p.numel() for p in Seq2Point().parameters()) == filters + 1024 * 3501 + 1025
    assert Seq2Point()(windows).shape == (2, 1)


def test_always_off_gives_zero():
    assert (estimated(fitted("always-off", data_of(site())), site(1)) == 0).all(axis=None)


@pytest.mark.parametrize(
    ("name", "settings", "rows", "most"),
    [
        ("combinatorial", {}, 600, 0.01),
        ("boosting", {}, 600, 0.05),
        ("autoencoder", {"epochs": 5}, 4000, 0.6),
        ("seq2point", {"epochs": 2}, 2400, 0.35),
        ("transformer", {"epochs": 1}, 2400, 0.35),
    ],
)
def test_a_baseline_finds_a_plain_load_in_new_readings(name, settings, rows, most):
    network = fitted(name, data_of(site(rows=rows), appliances=["heater"]), **settings)
    test = site(1)
    error = (estimated(network, test)["heater"] - test["heater"]).abs().mean()
    assert error < most * test["heater"].mean()


@pytest.mark.parametrize("name", LEARNERS)
def test_held_out_rows_teach_nothing(name):
    """With one epoch, or none to stop on, validation has no say, so the model must not change."""
    data = data_of(site(rows=200), appliances=["pump"])
    (own,) = data.sites
    if name == "boosting":
        own = replace(own, watts={"pump": np.where(own.held_out, np.nan, own.watts["pump"])})

    def spoilt(columns):
        return {key: np.where(own.held_out, v * 7 + 900, v) for key, v in columns.items()}

    other = replace(own, inputs=spoilt(own.inputs), watts=spoilt(own.watts))
    test = site(1, rows=48)
    first, second = (estimated(fitted(name, replace(data, sites=(s,))), test) for s in (own, other))
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("name", LEARNERS)
def test_an_appliance_that_a_site_does_not_meter_is_not_taken_for_off(name):
    metered = site(rows=200).assign(heater=2000.0)
    unmetered = site(1, rows=400).drop(columns="heater").assign(voltage=230.0)
    network = fitted(name, data_of(metered, unmetered, appliances=["heater"]))
    assert np.allclose(estimated(network, site(2, rows=48))["heater"], 2000, atol=10)


@pytest.mark.parametrize("name", ["boosting", "autoencoder", "seq2point", "transformer"])
def test_chunks_join_without_seams(name):
    network = fitted(name, data_of(site(rows=200), appliances=["heater"]))
    chunked = replace(network, card=network.card.model_copy(update={"chunk": 99}))
    test = site(1, rows=260)
    assert np.allclose(estimated(network, test), estimated(chunked, test), atol=0.01)


def test_a_plug_log_alone_cannot_teach_a_baseline_that_reads_the_mains():
    data = data_of(site()[["mains", "pump"]], site(1)[["heater"]], appliances=["heater"])
    with pytest.raises(WattsplitError, match="heater from a plug's log alone"):
        fitted("boosting", data)
    assert estimated(fitted("combinatorial", data), site(2))["heater"].max() == 2000


def test_the_weekly_profile_follows_local_habits():
    table = site(rows=24 * 7 * 8).tz_convert("Asia/Tokyo")
    table["pump"] = 500.0 * ((table.index.day_of_week == 2) & (table.index.hour == 9))
    network = fitted("weekly-profile", data_of(table))
    assert (estimated(network, table)["pump"] == table["pump"]).all()


def test_the_weekly_profile_gives_an_unseen_day_the_other_days_hours():
    table = site(rows=4 * 24 * 4, step="15min")
    table["pump"] = 500.0 * (table.index.hour == 9)
    sunday = table.iloc[:96].shift(6, "D")
    assert (
        estimated(fitted("weekly-profile", data_of(table)), sunday)["pump"] == sunday.pump
    ).all()


levels = st.lists(st.integers(-20, 40), min_size=1, max_size=3, unique=True)


@given(st.lists(levels, min_size=1, max_size=4), st.integers(-100, 200))
def test_optimisation_finds_the_sum_that_a_full_search_does(loads, mains):
    edges, watts = solve([States(np.array(w, float), np.zeros(len(w)), 0.0) for w in loads])
    chosen = watts[:, edges.searchsorted(mains)]
    assert all(level in load for level, load in zip(chosen, loads, strict=True))
    assert abs(chosen.sum() - mains) == min(abs(sum(c) - mains) for c in itertools.product(*loads))


def test_equal_sums_go_to_the_more_common_appliance():
    rare, common = (States(np.array([0, 100.0]), -np.log([1 - p, p]), 4.0) for p in (0.01, 0.3))
    edges, watts = solve([rare, common])
    assert list(watts[:, edges.searchsorted(100)]) == [0, 100]


def test_twenty_appliances_need_only_a_small_table():
    sizes = np.random.default_rng(0).uniform(50, 3000, (20, 2))
    edges, watts = solve([States(np.append(0, size), np.zeros(3), 0.0) for size in sizes])
    assert watts.shape == (20, 2048)
    assert watts[:, edges.searchsorted(20_000)].sum() == pytest.approx(20_000, abs=40)


def test_without_scikit_learn_the_message_names_an_extra_that_has_it():
    code = (
        "import sys; sys.modules['sklearn'] = None\n"
        "from wattsplit.methods import get_method\n"
        "get_method('boosting')"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.stderr.strip().endswith('pip install ".[research]"')
