"""The network against the paper's equations, and what is particular to this method."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st

import wattsplit
from wattsplit import WattsplitError
from wattsplit.api import read_sites
from wattsplit.methods.cnn_bilstm import Settings, attention_weights, build, train
from wattsplit.methods.cnn_bilstm.cut import choose_cut
from wattsplit.methods.cnn_bilstm.network import CnnBiLstm, Layers
from wattsplit.simulate import simulate_home
from wattsplit.training.data import prepare
from wattsplit.training.examples import Examples
from wattsplit.training.export import restore
from wattsplit.training.loop import seeded

SMALL = {"window": 12, "pool": 2, "kernel": 3, "filters": 4, "units": 3}
BRIEF = SMALL | {"epochs": 1, "max_windows": 80}


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def lstm(inputs, saved, name):
    """Equation 2, one position at a time."""
    w_x, w_h, b_x, b_h = (saved[name.format(p)] for p in LSTM_PARTS)
    h = c = np.zeros(w_h.shape[1])
    states = []
    for x in inputs:
        i, f, g, o = np.split(w_x @ x + b_x + w_h @ h + b_h, 4)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c)
        states.append(h)
    return np.array(states)


LSTM_PARTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


def by_the_equations(model, mains, row):
    """Return the attention weights and the watts of one reading, from the saved numbers alone."""
    weights = safetensors.numpy.load(model.networks[0].weights)
    saved = {name.removeprefix("network."): w.astype(float) for name, w in weights.items()}
    window = mains[row - 6 : row + 6]
    both = np.array([window - saved["centre_w"], 6 * (window - mains[row])]) / saved["spread_w"]
    image = np.pad(np.sign(both) * np.log(1 + abs(both)), ((0, 0), (1, 1)), "edge")
    kernels = saved["convolution.weight"][:, :, 0]
    filtered = [[(image[:, j : j + 3] * k).sum() for k in kernels] for j in range(12)]  # (9)
    filtered = np.maximum(0, filtered + saved["convolution.bias"])
    h = np.maximum(filtered[0::2], filtered[1::2])  # (10)
    for layer in ("lstms.0.{}_l0", "lstms.1.{}_l0"):
        backward = lstm(h[::-1], saved, f"{layer}_reverse")[::-1]  # (3)
        h = np.hstack([lstm(h, saved, layer), backward])  # (4)
    v, w_h, b_h = (saved[f"attention.{name}"] for name in ("v.weight", "w_h.weight", "w_h.bias"))
    e = np.array([v[0] @ np.tanh(w_h @ h_t + b_h) for h_t in h])  # (6)
    alpha = np.exp(e) / np.exp(e).sum()  # (5)
    c = sum(alpha_t * h_t for alpha_t, h_t in zip(alpha, h, strict=True))  # (7)
    y = saved["dense.weight"] @ c + saved["dense.bias"]  # (8)
    return alpha, y * saved["peak_w"]


@pytest.fixture(scope="module")
def model(workshop, tmp_path_factory):
    path = tmp_path_factory.mktemp("cnn") / "model"
    settings = SMALL | {"epochs": 2, "cut": False, "learning_rate": 0.03}
    wattsplit.train(workshop[:2000], method="cnn-bilstm", **settings).save(path)
    return wattsplit.load_model(path)


def test_the_saved_graph_and_its_attention_follow_the_equations(model, workshop):
    mains = workshop["mains"][3000:3100]
    watts = model.networks[0].predict(mains.to_numpy(np.float32)[None])
    weights = attention_weights(model, mains)
    assert weights.to_numpy().std() > 0.01  # or any uniform weights would pass
    for row in range(6, 94, 7):
        alpha, y = by_the_equations(model, mains.to_numpy(), row)
        np.testing.assert_allclose(weights.iloc[row], alpha, atol=1e-5)
        np.testing.assert_allclose(watts[:, row], y, atol=0.1)


def test_the_defaults_are_table_i():
    kinds = [type(part) for part in CnnBiLstm(Settings(), 6).modules()]
    nn = torch.nn
    assert [kinds.count(kind) for kind in (nn.Conv2d, nn.LSTM, nn.Dropout)] == [1, 2, 2]
    assert Settings().epochs == 20
    assert wattsplit.methods.get_method("cnn-bilstm").finest_step == 10


def test_attention_is_indexed_by_time_and_by_seconds_and_keeps_a_gap(model, workshop):
    mains = workshop["mains"][:50].copy()
    mains.iloc[20] = np.nan
    weights = attention_weights(model, mains)
    assert list(weights.index) == list(mains.index)
    assert list(weights.columns / 900) == [-5.5, -3.5, -1.5, 0.5, 2.5, 4.5]
    assert weights.iloc[20].isna().all()
    np.testing.assert_allclose(weights.dropna().sum(axis=1), np.ones(49), atol=1e-5)


def test_a_finer_meter_has_the_same_attention(model, workshop):
    mains = workshop["mains"][:50]
    time = pd.date_range(mains.index[0], periods=150, freq="5min")
    finer = attention_weights(model, pd.Series(mains.to_numpy().repeat(3), time))
    assert list(finer.index) == list(mains.index)
    np.testing.assert_allclose(finer, attention_weights(model, mains), atol=1e-5)


def test_attention_refuses_what_it_cannot_read(model, workshop, rule_model):
    mains = workshop["mains"]
    with pytest.raises(WattsplitError, match="at most 15 min apart"):
        attention_weights(model, mains.resample("1h").mean())
    with pytest.raises(WattsplitError, match='method="cnn-bilstm"'):
        attention_weights(rule_model(lambda x: x, {"kiln": "load"}), mains)
    network = model.networks[0]
    resized = network.card.model_copy(update={"settings": network.card.settings | {"units": 5}})
    for damaged in (replace(network, weights=b"cut off"), replace(network, card=resized)):
        with pytest.raises(WattsplitError, match="damaged"):
            attention_weights(replace(model, networks=(damaged,)), mains)


@pytest.mark.parametrize("part", ["attention", "convolution", "bidirectional"])
def test_an_ablation_removes_its_part_and_still_exports(part, workshop):
    model = wattsplit.train(workshop[:400], method="cnn-bilstm", **BRIEF, **{part: False})
    module = restore(model.networks[0], build)
    mark = "_reverse" if part == "bidirectional" else part
    assert any(mark in name for name in CnnBiLstm(Layers(), 1).state_dict())
    assert not any(mark in name for name in module.state_dict())
    inputs = workshop["mains"][:37].to_numpy(np.float32)[None]
    expected = module(torch.tensor(inputs[None])).detach()[0]
    np.testing.assert_allclose(model.networks[0].predict(inputs), expected, atol=0.1)


@pytest.mark.parametrize("bidirectional", [True, False])
def test_only_the_second_direction_lets_a_state_see_later_readings(bidirectional):
    with seeded(0):
        network = CnnBiLstm(Layers(**SMALL, bidirectional=bidirectional), 1).eval()
        windows = torch.randn(1, 2, 12).repeat(2, 1, 1)
    windows[1, :, 8:] += 5
    states = network.attend(windows)[0]
    assert torch.equal(states[0, 0], states[1, 0]) != bidirectional


@pytest.mark.parametrize("step", [5, 3600])
def test_trains_at_any_step(step):
    home = simulate_home(days=0.6 if step == 5 else 10, step=step, solar_w=3000)
    model = wattsplit.train(home, method="cnn-bilstm", epochs=1, max_windows=80)
    assert model.networks[0].card.step == max(step, 10)
    assert wattsplit.split(home["mains"][:2000], model).table.notna().all().all()


def test_a_window_stays_in_its_site_and_needs_a_label(workshop):
    first = workshop[:200].assign(mains=9000.0)
    second = workshop[400:600].assign(mains=20000.0).drop(columns="solar")
    second.loc[second.index[:3], "kiln"] = np.nan
    data, window = prepare(read_sites([first, second]), None, 10), SMALL["window"]
    both = [Examples.of(data, ["mains"], window, held_out) for held_out in (False, True)]
    rows = np.concatenate([examples.labelled() for examples in both])
    assert len(set(rows)) == len(rows) == 397
    assert np.ptp(both[0].inputs[0, rows[:, None] + np.arange(-window, window)], axis=1).max() == 0
    assert [sum(len(own.labelled(row)) for own in both) for row in (0, 1)] == [397, 200]


def test_a_spike_or_an_idle_appliance_does_not_set_a_scale(workshop):
    site = workshop[:3000].assign(idle=0.0)
    clean = site["mains"].std()
    site.loc[site.index[10], "mains"] = 5e6
    data = prepare(read_sites(site), None, 10)
    trained = train(data, Settings(**BRIEF | {"epochs": 2}), 0, lambda done: None)
    saved = safetensors.numpy.load(trained.network.weights)
    assert saved["spread_w"] == pytest.approx(clean, rel=0.1)
    assert saved["peak_w"][[0, 2]].tolist() == [6000, 10]
    assert np.isfinite([trained.history.training, trained.history.validation]).sum() == 4


def test_bad_settings_and_plug_logs_are_refused(workshop):
    with pytest.raises(WattsplitError, match="no multiple of pool"):
        wattsplit.train(workshop, method="cnn-bilstm", window=50)
    with pytest.raises(WattsplitError, match="plug's log"):
        wattsplit.train([workshop[:400], workshop[["kiln"]][:400]], method="cnn-bilstm")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_cut_clears_the_haze_of_an_appliance_that_is_off(sign):
    truth = sign * np.tile([2.0, 2, 2, 1000], 50)
    cut, standby = choose_cut(truth, sign * np.tile([40.0, 5, 20, 950], 50), on_w=10)
    assert 40 < cut < 50
    assert standby == sign * 2


def test_a_load_that_varies_smoothly_gets_no_cut():
    truth = np.linspace(0, 1000, 200)
    assert choose_cut(truth, truth + 1, on_w=100) == (0, 0)


@given(st.integers(0, 1000), st.floats(0, 1), st.floats(0.05, 0.9))
def test_a_cut_never_adds_error_or_loses_much_energy(seed, skill, share):
    rng = np.random.default_rng(seed)
    truth = 1000.0 * (rng.random(300) < share)
    estimate = skill * truth + (1 - skill) * truth.mean() * rng.uniform(0, 2, 300)
    cut, standby = choose_cut(truth, estimate, on_w=20)
    watts = np.where(estimate < cut, standby, estimate)
    assert np.abs(watts - truth).sum() <= np.abs(estimate - truth).sum()
    assert watts.sum() >= min(0.85 * truth.sum(), estimate.sum())
