import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError
from wattsplit.api import read_sites
from wattsplit.simulate import simulate_home
from wattsplit.training.data import prepare, training_watts
from wattsplit.training.holding_out import held_out_part


def prepared(*tables, appliances=None):
    return prepare(read_sites(list(tables)), appliances, 10)


def test_signs_are_learnt(workshop):
    site = workshop.assign(
        battery=np.resize([500.0, -450], len(workshop)), solar=workshop.solar + 3
    )
    signs = {a.name: a.sign for a in prepared(site).card.appliances}
    assert signs == {"kiln": "load", "solar": "generation", "battery": "both"}


def test_the_meters_own_quantities_are_inputs_and_never_appliances(workshop):
    extras = dict.fromkeys(["mains_reactive", "voltage", "current", "kiln_reactive"], 230.0)
    card = prepared(workshop.assign(**extras, power_factor=0.9)).card
    assert card.names == ["kiln", "solar"]
    assert card.inputs[1:5] == ("mains_reactive", "voltage", "current", "power_factor")


@pytest.mark.parametrize(
    ("steps", "expected"), [((1, 3), (10, 10)), ((10, 60), (10, 60)), ((10, 900), (900, 900))]
)
def test_the_step_follows_the_sites(steps, expected):
    card = prepared(*(simulate_home(days=1, step=step) for step in steps)).card
    assert (card.step, card.max_step) == expected


def test_the_scored_rows_are_exactly_the_held_out_eighth(workshop):
    readings = wattsplit.read(workshop)
    data = prepare([readings], None, 10)
    assert data.sites[0].held_out.mean() == pytest.approx(1 / 8)
    scored = held_out_part(readings, data.spans[0]).table["kiln"].notna()
    assert scored.tolist() == data.sites[0].held_out.tolist()


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda site: site[["mains"]], {}, "no sub-meters"),
        (lambda site: site[["kiln", "solar"]], {}, "needs a site with a `mains`"),
        (lambda site: site[:30], {}, "too little"),
        (lambda site: site.resample("1D").mean(), {}, "every 1 h or faster"),
        (lambda site: site, {"appliances": ["kilm"]}, "Choose from: kiln, solar"),
        (lambda site: site, {"method": "magic"}, "Use one of: .*unet"),
        (lambda site: site, {"epochs": 0}, "epochs"),
        (lambda site: site, {"seed": -1}, "seed"),
    ],
)
def test_what_cannot_be_trained_says_why(workshop, change, options, cause):
    with pytest.raises(WattsplitError, match=cause):
        wattsplit.train(change(workshop), **options)


def test_data_that_is_not_used_is_named():
    home = simulate_home(days=1)
    data = prepared(home[["mains", "fridge"]], home[["kettle"]], home[["fridge"]][::360])
    assert data.card.names == ["fridge"]
    assert [finding.name for finding in data.findings] == ["not_learnt", "too_coarse_to_train_on"]


def test_held_out_times_are_held_out_in_every_file_that_repeats_them(workshop):
    site = workshop.assign(kiln=np.arange(len(workshop)))  # each row can be recognised
    data = prepared(site, site[1000:], site[["kiln"]])
    held = np.concatenate([s.watts["kiln"][s.held_out] for s in data.sites])
    assert len(held) > 1000
    assert not np.isin(held, training_watts(data.sites + data.plugs, "kiln")).any()


def test_blocks_are_held_out_where_the_sub_meters_have_readings(workshop):
    site = workshop.copy()
    site.iloc[400:, 1:] = np.nan
    assert prepared(site).sites[0].held_out[:400].sum() == 50


def test_a_site_that_changes_step_trains_for_both():
    home = simulate_home(days=2)
    data = prepared(pd.concat([home[:12000], home[12000:].resample("60s").mean()]))
    assert (data.card.step, data.card.max_step) == (10, 60)
    assert data.sites[0].observed.sum() == len(home)


def test_only_sites_that_teach_something_set_the_step(workshop):
    home = simulate_home(days=1)
    assert prepared(home, workshop[["mains"]]).card.step == 10
    assert prepared(home, workshop, appliances=["Fridge"]).card.names == ["fridge"]
    assert [f.name for f in prepared(home, workshop).findings] == ["averaged_for_training"]


def test_spelling_and_a_spike_do_not_change_what_is_learnt(workshop):
    early, late = workshop[:3000].copy(), workshop[3000:].rename(columns=str.title)
    early.iloc[100, 0] = 4e8
    model = wattsplit.train([early, late], method="weekly-profile")
    assert model.appliances == ["kiln", "solar"]
    assert "mains_spikes" in [finding.name for finding in model.card.findings]
    assert list(wattsplit.evaluate(late, model).scores) == ["kiln", "solar"]
    with pytest.raises(WattsplitError, match="far too large"):
        wattsplit.evaluate(workshop.assign(kiln=workshop["kiln"] * 1000), model)
