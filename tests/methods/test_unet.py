"""What the default method promises of energy and ranges, and its second process."""

from importlib import import_module

import numpy as np
import pandas as pd
import pytest
import torch

import wattsplit
from wattsplit.methods.unet.twin import learn_with_twin

CUT = 200 * 24


@pytest.fixture(scope="module")
def site():
    """The kiln is plain to see. The dishwasher and the server drown in the rest."""
    rng = np.random.default_rng(0)
    time = pd.date_range("2024-01-01", periods=300 * 24, freq="h", tz="UTC", name="time")
    parts = pd.DataFrame(index=time).assign(
        kiln=9000.0 * (rng.random(len(time)) < 0.2),
        dishwasher=500.0 * (rng.random(len(time)) < np.where(time.hour > 17, 0.12, 0.01)),
        server=np.where(np.arange(len(time)) < CUT, 100.0, 110.0),
    )
    return parts.assign(mains=parts.sum(axis=1) + rng.gamma(3, 300, len(time)))


@pytest.fixture(scope="module")
def later(site):
    return wattsplit.split(site["mains"][CUT:], wattsplit.train(site[:CUT], epochs=2))


def test_a_load_that_is_never_likely_still_gets_its_energy_at_its_usual_hours(site, later):
    said = later.table["dishwasher"]
    assert said.sum() == pytest.approx(site["dishwasher"][CUT:].sum(), rel=0.4)
    assert said[said.index.hour > 17].sum() > 0.7 * said.sum()


def test_only_that_load_is_marked_as_not_right_by_the_hour(later):
    assert [name for name, part in later.parts.items() if not part.by_hour] == ["dishwasher"]


def test_a_plain_load_gets_no_runs_that_it_did_not_have(site, later):
    assert ((later.table["kiln"] > 900) == (site["kiln"][CUT:] > 0)).mean() > 0.995


def test_a_range_allows_for_a_steady_load_that_later_grows_by_a_tenth(site, later):
    low, high = later.energy.loc["server", ["kwh_low", "kwh_high"]]
    assert low <= site["server"][CUT:].sum() / 1000 <= high < 2 * low


@pytest.fixture
def adding(tmp_path, monkeypatch):
    """With seed 7 it adds 1 a batch, and with any other 3. Only `sys.path` leads to it."""
    (tmp_path / "adding.py").write_text(
        "def learn(network, seed, progress):\n"
        "    for batch in range(10):\n"
        "        assert seed == 7 or batch < network.twin_lives\n"
        "        network.weight.data += 1 if seed == 7 else 3\n"
        "        progress((batch + 1) / 10)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    network = torch.nn.Linear(300, 300)  # more than a pipe holds
    torch.nn.init.zeros_(network.weight)
    return import_module("adding").learn, network


def test_twins_end_at_the_mean_of_what_each_learnt(adding):
    (learn, network), shares = adding, []
    network.twin_lives = 10
    learn_with_twin(learn, network, 7, shares.append)
    assert (network.weight == 20).all()
    assert shares[-1] == 1


def test_a_twin_that_dies_ends_training_with_a_message(adding):
    learn, network = adding
    network.twin_lives = 7
    with pytest.raises(wattsplit.WattsplitError, match="second process stopped"):
        learn_with_twin(learn, network, 7, lambda done: None)


def test_two_fine_sites_teach_a_third_sites_load():
    rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=3000, freq="min")
    kilns = [watts * (rng.random(300) < 0.2).repeat(10) for watts in (5000.0, 7000.0, 6000.0)]
    *known, new = (pd.DataFrame({"mains": kiln + 300, "kiln": kiln}, time) for kiln in kilns)
    assert wattsplit.evaluate(new, wattsplit.train(known, epochs=1)).scores["kiln"].f1 > 0.9
