import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

import wattsplit
from wattsplit.errors import WattsplitError
from wattsplit.methods import gated_seq2seq as gated
from wattsplit.methods.gated_seq2seq.days import Days
from wattsplit.methods.gated_seq2seq.network import GatedSeq2Seq, GatedShape, cut_into_days
from wattsplit.model.network import run_network
from wattsplit.readings import from_table
from wattsplit.simulate import simulate_home, simulate_station
from wattsplit.splitting import estimate
from wattsplit.training.data import prepare
from wattsplit.training.export import export_network
from wattsplit.training.loop import seeded

QUICK = {"rate": 0.01, "batch_days": 4}


def workshop(days, seed=0, step=3600, start="2024-03-10"):
    """A heater and a motor of equal watts, which only var tell apart, and lights on a timer."""
    rng = np.random.default_rng(seed)
    time = pd.date_range(start, periods=days * 86400 // step, freq=f"{step}s", tz="Europe/Berlin")
    heater, motor = 2000.0 * rng.integers(2, size=(2, len(time)))
    loads = {"heater": heater, "motor": motor, "lights": 500.0 * (time.hour >= 18)}
    meter = {"mains": 100 + sum(loads.values()), "mains_reactive": 0.8 * motor}
    return pd.DataFrame(meter | loads, time.rename("time"))


def train(sites, appliances=None, **settings):
    return wattsplit.train(sites, appliances, method="gated-seq2seq", **QUICK | settings)


def wrong(model, site, columns=("mains", "mains_reactive")):
    """Return the share of steps at which each load's power is wrong."""
    said = estimate(from_table(site[list(columns)]), model)
    return ((said - site[model.appliances]).abs() > 1).mean()


def shape_of(model):
    return GatedShape(**model.card.networks[0].settings)


@pytest.fixture(scope="module")
def model():
    return train(workshop(40), epochs=12)


def test_the_papers_settings_are_kept():
    settings = gated.PAPER
    assert not (settings.anneal or settings.hide or settings.swap)
    assert (settings.optimiser, settings.rate, settings.momentum) == ("sgd", 0.001, 0.99)
    assert (settings.output, settings.epochs, settings.batch_days) == ("joint", 50, 1)


def test_the_gate_tells_loads_apart_by_electrical_inputs(model):
    unseen = workshop(10, seed=1)
    assert wrong(model, unseen).max() < 0.02
    assert wrong(train(workshop(40), epochs=4, electrical=False), unseen)["motor"] > 0.15


def test_it_splits_a_meter_without_electrical_inputs(model):
    errors = wrong(model, workshop(10, seed=1), ["mains"])
    assert errors["lights"] < 0.02
    assert errors["motor"] < 0.35  # a guess in the half of the steps where one of the two runs


def test_it_splits_six_hours(model):
    assert wrong(model, workshop(1, seed=1)[15:21]).max() == 0


def test_the_joint_code_is_the_default_only_where_it_covers_validation(model):
    assert shape_of(model).codes == 8
    noise = pd.DataFrame(np.random.default_rng(0).integers(2, size=(240, 12)) * 100.0)
    noise = noise.add_prefix("load_").set_index(workshop(10).index)
    assert shape_of(train(noise.assign(mains=noise.sum(axis=1)), epochs=1)).codes is None


def test_sites_that_meter_different_loads_get_one_output_per_load():
    sites = [workshop(20).drop(columns="heater"), workshop(20, seed=2).drop(columns="lights")]
    model = train(sites, epochs=12)
    assert shape_of(model).codes is None
    assert wrong(model, workshop(5, seed=1)).max() < 0.05
    with pytest.raises(WattsplitError, match="every load has a reading"):
        train(sites, output="joint")


def test_states_can_be_given_and_a_stranger_is_refused():
    shape = shape_of(train(simulate_station(3), ["ups", "freezer"], states={"ups": 5}, epochs=1))
    assert len(shape.watts[0]) == 5
    with pytest.raises(WattsplitError, match=r"'pump'.*heater, motor, lights"):
        train(workshop(10), states={"pump": 2})


def test_fine_readings_are_averaged_to_96_steps_a_day():
    card = train(simulate_home(2, step=60), epochs=1).card.networks[0]
    assert (card.step, card.stride) == (900, 96)


def test_a_step_that_does_not_divide_the_day_works():
    model = train(workshop(30, step=3500), epochs=10)
    assert wrong(model, workshop(5, seed=1, step=3500))["motor"] < 0.05


def test_swapped_days_still_add_up_and_keep_their_labels_and_weekdays():
    site = workshop(35)
    site["fan"] = 100.0 * (site.index.day_of_week == 2)
    data = prepare([from_table(site.assign(mains=site["mains"] + site["fan"]))], None, 900)
    settings = gated.Settings(output="per_load")
    coding = gated.encode(data, settings, 0)
    days = Days.of(data, gated.choose_shape(data, coding, settings), coding.labels, held_out=False)
    with seeded(0):
        new = days.swapped(0.5)
    known = (days.targets >= 0).all(-1)
    changed = (new.watts != days.watts).any(-1) & known
    assert changed.sum() > 50
    assert new.watts.isnan().equal(days.watts.isnan())
    assert (new.inputs[..., 0] - new.watts.sum(-1))[known].eq(100).all()
    assert new.targets[known].equal((new.watts[known] > 0).long())
    assert new.watts[known][:, -1].equal(days.watts[known][:, -1])
    assert new.inputs[changed][:, 1].isnan().all()


@pytest.mark.parametrize("output", ["joint", "per_load"])
def test_held_out_readings_reach_neither_states_nor_scales_nor_weights(output):
    site = workshop(10)
    held_out = prepare([from_table(site)], None, 900).sites[0].held_out
    spoilt = site.copy()
    spoilt.loc[held_out, ["heater", "motor", "lights"]] = 77.0
    networks = [
        gated.fit(prepare([from_table(table)], None, 900), settings, 0, lambda done: None)
        for settings in [gated.Settings(epochs=1, output=output)]
        for table in (site, spoilt)
    ]
    assert networks[0].weights == networks[1].weights


@pytest.mark.parametrize("start", ["2024-03-28", "2024-10-24"])
def test_days_stay_local_days_across_a_clock_change(model, start):
    hour = workshop(7, start=start).index.hour.to_numpy()
    days, places = (part.numpy() for part in cut_into_days(torch.tensor(hour), shape_of(model)))
    assert (hour[days[:-1, 3:]] == np.arange(3, 24)).all()
    assert np.count_nonzero(days.ravel()[places][:-1] != np.arange(len(hour) - 1)) <= 1

    rng = np.random.default_rng(0)  # readings like none in training, so that any shift would show
    meter = workshop(12, start=start)[["mains"]] * rng.uniform(0, 2, (12 * 24, 1))
    whole, late = (estimate(from_table(part), model) for part in (meter, meter[5 * 24 + 7 :]))
    pd.testing.assert_frame_equal(whole[-5 * 24 :], late[-5 * 24 :])


@pytest.mark.parametrize(
    "changes",
    [
        {"output": "joint"},
        {"output": "per_load"},
        {"fusion": "soft"},
        {"fusion": "hard"},
        {"fusion": "none"},
        {"encoding": "day"},
    ],
    ids=str,
)
def test_the_graph_gives_the_watts_of_the_predicted_states(changes):
    site = from_table(workshop(25))
    data, settings = prepare([site], None, 900), gated.Settings(epochs=2, **QUICK, **changes)
    coding = gated.encode(data, settings, 0)
    trained = gated.train(data, coding, settings, 0, lambda done: None)
    network = export_network(trained.module, trained.card)
    states, watts = (run_network(n, site, site.stretches[0]).watts for n in (trained, network))
    expected = [load.watts[own.astype(int)] for load, own in zip(coding.loads, states, strict=True)]
    assert np.ptp(states) > 0
    assert np.mean(watts == expected) > 0.995  # a near tie may fall the other way


def test_the_card_and_the_weights_rebuild_the_network(model):
    module = GatedSeq2Seq(shape_of(model)).eval()
    module.load_state_dict(safetensors.torch.load(model.networks[0].weights))
    inputs = prepare([from_table(workshop(5))], None, 900).sites[0]
    inputs = inputs.stack_inputs(model.card.networks[0].inputs)
    watts = module(torch.from_numpy(inputs)[None])[0].numpy()
    np.testing.assert_array_equal(watts, model.networks[0].predict(inputs))
