"""What every method promises."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit.api import read_sites
from wattsplit.methods import get_method, method_names
from wattsplit.model.network import run_network
from wattsplit.splitting import estimate
from wattsplit.training.data import prepare

EPOCHS = {"unet": 2, "seq2point": 1, "cnn-bilstm": 4, "autoencoder": 3, "gated-seq2seq": 30}
EPOCHS["transformer"] = 1
EVERY = pytest.mark.parametrize("method", method_names())
SAVED = pytest.mark.parametrize("method", [m for m in method_names() if get_method(m).saves])
CUT = 56 * 96


def epochs(method, count):
    return {"epochs": count} if "epochs" in get_method(method).settings.model_fields else {}


@pytest.fixture(scope="module")
def trained(workshop):
    site = workshop[:CUT].assign(voltage=230 - workshop["mains"] / 1000)
    return cache(lambda m: wattsplit.train(site, method=m, **epochs(m, EPOCHS.get(m, 5))))


@EVERY
def test_learns(method, trained, workshop):
    scores = wattsplit.evaluate(workshop[CUT:], trained(method)).scores
    if method == "always-off":
        assert scores["kiln"].accuracy == scores["solar"].accuracy == 0.5
    elif method == "weekly-profile":  # it can know the sun, but neither clouds nor the kiln
        assert scores["solar"].accuracy > 0.6
    else:
        assert scores["kiln"].accuracy > 0.7


@EVERY
def test_splits_six_hours_with_a_gap_and_only_a_mains(method, trained, workshop):
    mains = workshop["mains"][CUT + 40 : CUT + 64].copy()
    mains.iloc[5] = np.nan
    table = wattsplit.split(mains, trained(method)).table
    assert list(table) == ["mains", "kiln", "solar", "other"]
    assert table.iloc[5].isna().all()
    table = table.drop(table.index[5])
    np.testing.assert_allclose(
        table.iloc[:, 1:].sum(axis=1, skipna=False), mains.dropna(), atol=0.1
    )
    assert (table["kiln"] >= 0).all()
    assert (table["solar"] <= 0).all()


@SAVED
def test_chunks_join_without_seams(method, trained, workshop):
    network, readings = trained(method).networks[0], wattsplit.read(workshop[CUT:])
    whole, pieces = (
        run_network(
            replace(network, card=network.card.model_copy(update={"chunk": chunk})),
            readings,
            readings.stretches[0],
        ).watts
        for chunk in (4096, 50)
    )
    np.testing.assert_allclose(pieces, whole, atol=0.05)


@SAVED
def test_saves_and_loads(method, trained, workshop, tmp_path):
    trained(method).save(tmp_path / "model")
    loaded, readings = wattsplit.load_model(tmp_path / "model"), wattsplit.read(workshop[CUT:])
    assert loaded.card == trained(method).card
    assert set(loaded.card.validation) == {"kiln", "solar"}
    pd.testing.assert_frame_equal(estimate(readings, loaded), estimate(readings, trained(method)))


@SAVED
def test_the_seed_alone_decides_the_model_and_held_out_truth_never_does(method, workshop):
    chosen = get_method(method)
    data = prepare(read_sites(workshop[: 28 * 96]), None, chosen.finest_step)
    site = data.sites[0]
    spoilt = {name: np.where(site.held_out, watts / 2, watts) for name, watts in site.watts.items()}
    other = replace(data, sites=(replace(site, watts=spoilt),))
    settings = chosen.settings(epochs=1)  # one epoch leaves validation nothing to choose
    first, again, reseeded = (
        chosen.fit(given, settings, seed, lambda done: None).weights
        for given, seed in ((data, 0), (other, 0), (data, 1))
    )
    assert first == again
    assert first != reseeded
