"""What is found, what cannot be seen, the always-on load, and homes against businesses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wattsplit
from wattsplit import WattsplitError
from wattsplit.model import Model
from wattsplit.simulate import simulate_home
from wattsplit.splitting import split_readings


def meter(watts, step, start="2024-03-04"):
    return pd.Series(watts, pd.date_range(start, periods=len(watts), freq=f"{step}s", tz="UTC"))


@pytest.fixture(scope="module")
def model(rule_model):
    """Above 2 kW is a kettle, up to a minute; below zero is solar, up to an hour."""
    fine = rule_model(lambda x: [2000 * (x[0] > 2000)], {"kettle": "load"}, 10, 60)
    coarse = rule_model(
        lambda x: [x[0].clip(max=0), 7000 * (x[0] > 7000)],
        {"solar": "generation", "ev": "load"},
        900,
        3600,
        min_seconds=72000,
    )
    networks = (*fine.networks, *coarse.networks)
    for network in networks:
        picky = [a.model_copy(update={"min_sure_w": 5}) for a in network.card.appliances]
        network.card = network.card.model_copy(update={"appliances": tuple(picky)})
    cards = tuple(network.card for network in networks)
    return Model(fine.card.model_copy(update={"networks": cards, "for_homes": True}), networks)


def day(step, days=2, kettles=6, solar_w=0):
    hours = np.arange(days * 86400 // step) * step / 3600 % 24
    watts = 150 + 2000.0 * ((hours >= 18) & (hours < 18 + kettles * 0.05))
    return meter(watts - solar_w * ((hours >= 10) & (hours < 14)), step)


def test_a_fine_meter_gets_the_coarse_parts_too(model):
    result = wattsplit.split(day(10, solar_w=3000), model)
    assert result.found == ["kettle", "solar", "always_on"]
    kwh = result.energy["kwh"]
    assert kwh.to_dict() == pytest.approx(
        {"kettle": 1.2, "solar": -24, "ev": 0, "always_on": 7.2, "other": 0}, abs=0.02
    )


def test_not_found_and_cannot_be_seen_are_different_answers(model):
    summary = wattsplit.split(day(1800), model).to_dict()
    assert (summary["not_found"], summary["cannot_be_seen"]) == (["solar", "ev"], ["kettle"])
    assert "kettle" not in summary["appliances"]
    assert summary["appliances"]["ev"]["kwh"] == 0


def test_too_little_is_not_found_unless_it_is_owned(model):
    rare = day(10, kettles=0)
    rare.iloc[100:106] += 2000
    result = wattsplit.split(rare, model)
    assert "kettle" not in result.found
    assert result.kwh_range("kettle")[1] >= 2000 / 60 / 1000
    assert wattsplit.split(rare, model, has="Kettle")["kettle"].max() == 2000


def test_what_is_not_owned_gets_nothing(model):
    result = wattsplit.split(day(10), model, has_not=["kettle"])
    assert result.kwh_range("kettle") == (0, 0)
    assert result.energy.loc["other", "kwh"] == pytest.approx(1.2, abs=0.02)


@pytest.mark.parametrize(
    ("options", "said"),
    [({"has": ["sauna"]}, "no appliance 'sauna'"), ({"has": ["ev"], "has_not": ["EV"]}, "both")],
)
def test_a_wrong_name_is_refused(model, options, said):
    with pytest.raises(WattsplitError, match=said):
        wattsplit.split(day(1800), model, **options)


def test_each_figure_says_which_period_it_covers(model):
    hourly, fine = day(3600, days=10), day(10).shift(10, "D")
    energy = wattsplit.split(pd.concat([hourly, fine]), model).energy
    assert energy.loc["kettle", "start"] == fine.index[0]
    assert energy.loc["always_on", "start"] == hourly.index[0]
    assert energy.loc["kettle", "kwh"] == pytest.approx(1.2, abs=0.02)


def test_a_few_hours_are_too_short_for_the_coarse_parts(model):
    result = wattsplit.split(day(10)[:2000], model)
    assert list(result.table) == ["mains", "kettle", "always_on", "other"]
    assert "too_short_for_some" in [finding.name for finding in result.findings]


def office(watts, start):
    time = pd.date_range("2024-03-04", periods=28 * 48, freq="30min")
    working = (time.day_of_week < 5) & (time.hour >= 8) & (time.hour < 18)
    return meter(watts * (0.2 + working), 1800, start)


@pytest.mark.parametrize("start", ["2024-03-04", "2024-09-07 10:00"])
@pytest.mark.parametrize("watts", [2000, 80_000])
def test_a_business_gets_no_household_appliances(model, watts, start):
    result = wattsplit.split(office(watts, start), model)
    assert list(result.table) == ["mains", "solar", "always_on", "other"]
    assert result.profile.always_on_w == pytest.approx(0.2 * watts)
    assert "wattsplit.train" in result.findings[-1].message
    assert "ev" in wattsplit.split(office(watts, start), model, has=["ev"]).table


def test_the_users_word_decides_what_the_site_is(model):
    assert wattsplit.split(office(80_000, "2024-03-04"), model, site="home").profile.home
    told = wattsplit.split(day(1800), model, site="business", has=["ev"])
    assert (told.to_dict()["site"], "ev" in told.table) == ("business", True)
    with pytest.raises(WattsplitError, match="home or business"):
        wattsplit.split(day(1800), model, site="school")


@pytest.mark.parametrize("step", [10, 900])
def test_the_always_on_load_follows_a_lasting_change_and_not_a_short_one(model, step):
    watts = day(step, days=40) + 200
    watts["2024-03-28":] -= 120
    watts["2024-03-10":"2024-03-12"] += 500
    floor = wattsplit.split(watts, model)["always_on"]
    assert (set(floor[:"2024-03-27"]), set(floor["2024-03-28":])) == ({350}, {230})


def test_neither_busy_weekends_nor_a_car_on_weekday_nights_make_a_business(model):
    home = simulate_home(days=28, step=1800)["mains"]
    weekday = home.index.day_of_week < 5
    for watts in (home * (3 - 2 * weekday), home + 7000.0 * (weekday & (home.index.hour < 4))):
        assert wattsplit.split(watts, model).profile.home


def test_an_outage_does_not_lower_the_always_on_load(model):
    watts = day(900, days=7)
    watts.iloc[100:200] = 0
    assert wattsplit.split(watts, model).profile.always_on_w == 150


def test_with_its_profile_a_part_of_the_file_splits_as_in_the_whole(model):
    watts = day(10, days=3, solar_w=3000)
    whole = wattsplit.split(watts, model)
    part = split_readings(wattsplit.read(watts[9000:16200]), model, profile=whole.profile)
    pd.testing.assert_frame_equal(part.table, whole.table[9000:16200], check_freq=False)


@given(st.integers(0, 10_000), st.sampled_from([7, 10, 60, 900, 1800]), st.booleans())
def test_parts_add_up_and_ranges_hold_their_estimates(model, seed, step, exports):
    rng = np.random.default_rng(seed)
    size = 86400 // step
    watts = rng.gamma(0.4, 4000, size // 6 + 1).repeat(6)[:size] - 2500 * exports
    watts[rng.integers(size - 8) :][:5] = np.nan
    result = wattsplit.split(wattsplit.read(meter(watts, step), max_kw=1000), model)
    table, energy = result.table, result.energy
    np.testing.assert_allclose(
        table.iloc[:, 1:].sum(axis=1, skipna=False), table["mains"], atol=0.1
    )
    assert (table.drop(columns=["mains", "solar", "other"], errors="ignore").dropna() >= 0).all(
        axis=None
    )
    assert (energy["kwh_low"] <= energy["kwh"]).all()
    assert (energy["kwh"] <= energy["kwh_high"]).all()


def test_a_model_for_one_site_has_no_always_on_part(model):
    own = replace(model, card=model.card.model_copy(update={"for_homes": False}))
    assert "always_on" not in wattsplit.split(day(10), own).table


def test_what_is_owned_is_found_even_if_it_never_ran_and_no_floor_is_no_appliance(model):
    summary = wattsplit.split(day(1800) - 150, model, has="ev").to_dict()
    assert (summary["appliances"]["ev"]["found"], summary["not_found"]) == (True, ["solar"])


def test_daily_readings_say_nothing_of_the_floor(model):
    daily, fine = meter([900.0] * 60, 86400), day(1800, days=7).shift(60, "D")
    fine[fine.index.hour >= 12] = 1650
    result = wattsplit.split(pd.concat([daily, fine]), model)
    assert result.profile.always_on_w == 150
    assert result.energy.loc["always_on", "kwh"] == pytest.approx(0.15 * 24 * 7)


def test_a_sub_metered_always_on_takes_the_place_of_the_floor(rule_model):
    own = rule_model(lambda x: [x[0] * 0 + 40], {"always_on": "load"}, 1800)
    own = replace(own, card=own.card.model_copy(update={"for_homes": True}))
    result = wattsplit.split(day(1800), own)
    assert list(result.table) == ["mains", "always_on", "other"]
    assert result["always_on"].max() == 40


@pytest.mark.parametrize(
    ("asked", "said"),
    [(("kettle",), "has no figure"), (("ev", "noon-ish"), "no time"), (("ev", ""), "no time")],
)
def test_a_range_of_no_part_or_time_is_refused(model, asked, said):
    with pytest.raises(WattsplitError, match=said):
        wattsplit.split(day(1800), model).kwh_range(*asked)


def test_evaluate_says_why_a_sub_meter_has_no_score(model):
    site = day(1800).to_frame("mains").assign(kettle=20.0)
    with pytest.raises(WattsplitError, match=r"kettle: .* every 1 min or faster"):
        wattsplit.evaluate(site, model)
    result = wattsplit.evaluate(site.assign(ev=30.0), model)
    (note,) = [finding for finding in result.findings if finding.name == "not_scored"]
    assert (list(result.scores), "kettle" in note.message) == (["ev"], True)


def test_what_is_skipped_at_a_supposed_business_is_scored_as_missed(model):
    mains = office(2000, "2024-03-04")
    scores = wattsplit.evaluate(pd.DataFrame({"mains": mains, "ev": mains - 400}), model).scores
    assert (scores["ev"].recall, scores["ev"].accuracy) == (0, 0.5)


def test_each_part_says_where_it_comes_from(model):
    result = wattsplit.split(day(900), model, has=["ev"], has_not=["solar"])
    assert [(p.name, p.source, p.sign, p.chance) for p in result.parts.values()] == [
        ("solar", "estimated", "generation", 0),
        ("ev", "estimated", "load", 1),
        ("always_on", "floor", "load", None),
        ("other", "rest", "load", 1),
    ]
    assert [(part.name, part.max_step) for part in result.unseen] == [("kettle", 60)]


def test_an_uncalibrated_range_is_all_that_is_possible(model):
    result = wattsplit.split(day(10, solar_w=3000), model)
    exported, used = 2 * 4 * 2.85, day(10).mean() * 48 / 1000
    assert result.kwh_range("kettle") == pytest.approx((0, used))
    assert result.kwh_range("always_on") == pytest.approx((0, 48 * 0.15))
    assert result.kwh_range("other") == pytest.approx((0, used), abs=1e-6)
    assert result.kwh_range("solar")[1] == pytest.approx(-exported)


def test_a_part_is_limited_by_the_time_in_which_it_was_seen(model):
    fine = day(10, days=1)
    fine.index += pd.Timedelta(days=20)
    result = wattsplit.split(pd.concat([day(3600, days=20), fine]), model)
    assert result.kwh_range("kettle")[1] == pytest.approx(fine.mean() * 24 / 1000, rel=0.05)


def two_registers(net, both):
    flows = {"Import W": net.clip(lower=0) + both, "Export W": both - net.clip(upper=0)}
    return pd.DataFrame(flows)


def test_solar_covers_the_export_of_a_row_that_also_imports(model):
    net = day(3600, kettles=0, solar_w=1150)
    result = wattsplit.split(two_registers(net, 400 * (net < 0)), model)
    assert result.table[net < 0].drop_duplicates().values.tolist() == [[-1000, -1400, 0, 150, 250]]
    assert not result.unexplained_generation


def test_export_that_no_part_made_is_noted_and_counts_as_use(model):
    result = wattsplit.split(two_registers(day(3600, kettles=0, solar_w=1150), 400), model)
    (note,) = [note for note in result.findings if note.name == "unexplained_generation"]
    assert note.evidence == {"kwh": pytest.approx(40 * 0.4)}
    assert result.energy["share"]["always_on"] == pytest.approx(7.2 / result.readings.import_kwh)
