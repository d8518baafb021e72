"""When training starts from the built-in network, and what the new model then says of itself."""

import pytest
import torch

import wattsplit
from wattsplit.evaluation import describe_site
from wattsplit.methods import unet
from wattsplit.methods.unet import pretrained
from wattsplit.methods.unet.resuming import known_as, resumed, saved_unet
from wattsplit.simulate import simulate_home
from wattsplit.training.data import prepare


def home(step=10, seed=0):
    return simulate_home(days=3, step=step, seed=seed)


def start_for(*tables):
    sites = [wattsplit.read(table) for table in tables]
    return pretrained.builtin_start(prepare(sites, None, 10), sites)


@pytest.fixture
def one_batch(monkeypatch):
    monkeypatch.setattr(unet, "BATCHES_PER_EPOCH", 1)


@pytest.fixture
def learnt(monkeypatch):
    """A home that the built-in model is said to have learnt from."""
    model, site = wattsplit.load_model(), home(seed=5)
    model = model.with_networks(model.networks, training=[describe_site(wattsplit.read(site))])
    monkeypatch.setattr(pretrained, "load_model", lambda: model)
    return site


def test_it_is_the_start_only_for_homes_that_it_can_read():
    assert start_for(home())
    assert start_for(home(15), home(60, seed=1))
    assert not start_for(home(30))
    assert not start_for(home(), home(120, seed=1))
    assert not start_for(home() * 100)
    assert not start_for(home().rename(columns=lambda name: name if name == "mains" else name[:3]))


def test_one_batch_finds_a_fridge_unless_it_starts_from_nothing(one_batch):
    site = home().assign(voltage=lambda site: 230 - site["mains"] / 1000)
    warm, cold = (wattsplit.train(site, start_from=own, epochs=1) for own in (None, "nothing"))
    assert warm.card.validation["fridge"].accuracy > 0.8 > cold.card.validation["fridge"].accuracy
    assert warm.appliances == cold.appliances
    assert warm.card.networks[0].inputs == ("mains", "voltage")
    assert (warm.card.credits, cold.card.credits) == (wattsplit.load_model().card.credits, ())


def test_homes_at_other_steps_are_learnt_at_its_own(one_batch):
    model = wattsplit.train([home(15), home(60, seed=1)], epochs=1)
    assert (model.card.networks[0].step, model.card.max_step) == (10, 60)
    assert wattsplit.evaluate(home(30, seed=2), model).scores["fridge"].accuracy > 0.7


def test_a_home_that_it_has_learnt_is_never_passed_off_as_unseen(learnt, one_batch):
    assert not start_for(learnt)
    assert [f.name for f in start_for(learnt, home()).card.findings] == ["start_knows_site"]
    model = wattsplit.train(home(), epochs=1)
    assert not model.card.findings
    assert wattsplit.evaluate(learnt, model).trained_on


def test_an_added_input_changes_nothing_at_first():
    saved = wattsplit.load_model().networks[0]
    old, names = saved_unet(saved), saved.card.names
    scales = {"centres": (*old.shape.centres, 230), "spreads": (*old.shape.spreads, 2)}
    new = resumed(old, old.shape.model_copy(update=scales), range(len(names)), ["voltage"]).eval()
    mains = torch.tensor(home()["mains"].to_numpy("f")[:9600])[None, None]
    watts = new(torch.cat([mains, 230 - mains / 1000], 1))[0]
    torch.testing.assert_close(watts, old(mains)[0], atol=0.5, rtol=1e-3)
    assert [names[known_as(own, saved.card)] for own in ("Fridge", "washer_dryer")] == [
        "fridge",
        "dryer",
    ]
