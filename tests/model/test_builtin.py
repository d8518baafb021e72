import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit.evaluation.fingerprint import trained_share
from wattsplit.simulate import simulate_home

FIVE = {"fridge", "kettle", "microwave", "dishwasher", "washing_machine"}


def accuracy(site):
    return wattsplit.evaluate(site).to_dict()["overall"]["accuracy"]


def test_the_card_credits_its_data():
    card = wattsplit.load_model().card
    assert set(card.appliances_at(60)) >= FIVE
    assert all(name in " ".join(card.credits) for name in ("(ODbL)", "RBSA", "PRECON", "Ausgrid"))


@pytest.mark.parametrize(("step", "solar_w"), [(1, 0), (8, 0), (20, 0), (60, 0), (10, 3000)])
def test_it_splits_a_simulated_home(step, solar_w):
    assert accuracy(simulate_home(days=6, step=step, seed=3, solar_w=solar_w)) > 0.7


@pytest.mark.parametrize("watts", [0, 80, 2000])
def test_a_flat_meter_has_next_to_no_appliances(watts):
    time = pd.date_range("2024-01-01", periods=2160, freq="10s", tz="UTC")
    table = wattsplit.split(pd.Series(np.full(2160, watts), time)).table
    assert (table["always_on"] + table["other"]).min() >= watts - 15


def test_a_fine_appliances_month_is_no_surer_than_its_day():
    for appliance in wattsplit.load_model().networks[0].card.appliances:
        day, month = appliance.spreads
        assert (month.days, month.below, month.above) == (30, day.below, day.above)


def test_every_part_has_a_calibrated_range():
    card = wattsplit.load_model().card
    assert card.always_on
    assert all(own.spreads and own.validated_on for n in card.networks for own in n.appliances)
    assert card.groups["heating_and_cooling"].spreads


def test_accuracy_on_a_real_home_that_it_never_saw(data_dir):
    assert accuracy(data_dir / "sites" / "ukdale_2.parquet") >= 0.85


@pytest.mark.parametrize(
    ("site", "seen"), [("redd_1", False), ("ukdale_2", False), ("redd_2", True)]
)
def test_it_never_trained_on_the_test_homes(data_dir, site, seen):
    readings = wattsplit.read(data_dir / "sites" / f"{site}.parquet")
    assert (trained_share(readings, wattsplit.load_model().card.training) > 0) == seen


def test_it_knows_the_homes_that_it_trained_on(data_dir):
    readings = wattsplit.read(data_dir / "homes" / "rbsa_10388.parquet")
    assert trained_share(readings, wattsplit.load_model().card.training) > 0.9
