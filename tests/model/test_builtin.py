import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit.evaluation import trained_share
from wattsplit.simulate import simulate_device, simulate_home

FIVE = {"fridge", "kettle", "microwave", "dishwasher", "washing_machine"}


def accuracy(site):
    return wattsplit.evaluate(site).to_dict()["overall"]["accuracy"]


def test_the_card_credits_its_data():
    card = wattsplit.load_model().card
    assert set(card.appliances_at(60)) >= FIVE
    assert "Open Database License (ODbL)" in " ".join(card.credits)


@pytest.mark.parametrize(("step", "solar_w"), [(1, 0), (8, 0), (20, 0), (60, 0), (10, 3000)])
def test_it_splits_a_simulated_home(step, solar_w):
    assert accuracy(simulate_home(days=6, step=step, seed=3, solar_w=solar_w)) > 0.7


@pytest.mark.parametrize("watts", [0, 80, 2000])
def test_a_flat_meter_has_next_to_no_appliances(watts):
    time = pd.date_range("2024-01-01", periods=2160, freq="10s", tz="UTC")
    table = wattsplit.split(pd.Series(np.full(2160, watts), time)).table
    assert (table["always_on"] + table["other"]).min() >= watts - 15


@pytest.fixture(scope="module")
def plain_home():
    return simulate_home(days=21, step=900, seed=5)["mains"]


@pytest.mark.parametrize("step", ["15min", "30min", "1h"])
def test_a_home_with_nothing_large_has_no_phantoms(plain_home, step):
    result = wattsplit.split(plain_home.resample(step).mean())
    assert result.found == ["always_on"]
    assert set(result.cannot_be_seen) >= FIVE


@pytest.mark.parametrize("part", ["solar", "heat_pump", "ev"])
def test_half_a_year_and_ten_hours_make_no_difference(plain_home, part):
    true = plain_home * 0 + simulate_device(part, np.random.default_rng(2), 21, 900)
    mains = (plain_home + true).resample("30min").mean()
    moved = mains.tz_convert("UTC").shift(freq=pd.Timedelta(days=182, hours=10))
    here, there = (wattsplit.split(watts).energy.loc[part, "kwh"] for watts in (mains, moved))
    assert here == pytest.approx(true.sum() / 4000, rel=0.35)
    assert there == pytest.approx(here, rel=0.05)


def test_every_part_has_a_calibrated_range():
    card = wattsplit.load_model().card
    assert card.always_on
    assert all(own.spreads and own.validated_on for own in card.appliances.values())


def test_accuracy_on_a_real_home_that_it_never_saw(data_dir):
    assert accuracy(data_dir / "sites" / "ukdale_2.parquet") >= 0.85


@pytest.mark.parametrize(
    ("site", "found"),
    [("combed_academic", ["always_on"]), ("honda_campus", ["solar", "always_on"])],
)
def test_a_real_business_gets_no_household_parts(data_dir, site, found):
    assert wattsplit.split(data_dir / "sites" / f"{site}.parquet").found == found


@pytest.mark.parametrize(
    ("site", "seen"), [("redd_1", False), ("ukdale_2", False), ("redd_2", True)]
)
def test_it_never_trained_on_the_test_homes(data_dir, site, seen):
    readings = wattsplit.read(data_dir / "sites" / f"{site}.parquet")
    assert (trained_share(readings, wattsplit.load_model().card.training) > 0) == seen
