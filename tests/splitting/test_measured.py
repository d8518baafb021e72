"""A file's sub-meters become parts, and only the rest is estimated."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wattsplit
from wattsplit import WattsplitError
from wattsplit.cli.app import app
from wattsplit.simulate import simulate_home

TIME = pd.date_range("2024-04-01", periods=28 * 96, freq="15min", tz="Europe/Berlin", name="time")


def load(watts, seed, share=0.2):
    return pd.Series(watts * (np.random.default_rng(seed).random(len(TIME)) < share), TIME, float)


HEATER, DRYER, FRIDGE, OVEN = load(3000, 1), load(2000, 2, 0.05), load(90, 3, 0.5), load(900, 4)
REST = pd.Series(np.random.default_rng(0).normal(200, 10, len(TIME)), TIME) + load(500, 5)
SUN = pd.Series(simulate_home(28, 900, solar_w=4000)["solar"].to_numpy(), TIME)


def kwh(watts):
    return watts.sum() / 4000


def split(mains, columns, **options):
    result = wattsplit.split(pd.DataFrame({"mains": mains, **columns}), **options)
    parts = result.table.drop(columns="mains").sum(axis=1, min_count=1)
    np.testing.assert_allclose(parts, result["mains"], atol=0.1)
    return result


def measured(result):
    return result.energy["kwh"][result.measured].to_dict()


def said(result, name):
    return " ".join(finding.message for finding in result.findings if finding.name == name)


def test_a_sub_meter_is_an_exact_part_and_the_rest_is_split_as_a_meter_of_its_own():
    result = split(REST + HEATER, {"Water Heater": HEATER})
    np.testing.assert_allclose(result["water_heater"], HEATER)
    assert result.parts["water_heater"].source == "measured"
    assert result.kwh_range("water_heater") == pytest.approx((kwh(HEATER),) * 2)
    week = result.kwh_range("water_heater", "2024-04-08", "2024-04-14")
    assert week == pytest.approx((kwh(HEATER["2024-04-08":"2024-04-14"]),) * 2)
    alone = wattsplit.split(REST, has_not=["water_heater"], site="home")
    columns, names = ["kwh", "kwh_low", "kwh_high"], alone.found
    ours, theirs = (own.energy.loc[[*names, "other"], columns] for own in (result, alone))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    own = result.to_dict()["appliances"]["water_heater"]
    assert (own["source"], own["columns"]) == ("measured", ["Water Heater"])


def test_mains_only_is_the_split_of_the_mains_alone():
    mains = REST + HEATER + SUN
    result = split(mains, {"water_heater": HEATER, "solar": SUN}, mains_only=True)
    pd.testing.assert_frame_equal(result.table, wattsplit.split(mains).table)
    assert result.measured == []


def test_a_measured_kind_is_not_booked_again_unless_its_name_suggests_another():
    assert split(REST + FRIDGE, {"Fridge": FRIDGE})["fridge"].tolist() == FRIDGE.tolist()
    result = split(REST + FRIDGE, {"Garage fridge": FRIDGE})
    assert (result.measured, result.parts["fridge"].source) == (["Garage fridge"], "estimated")
    assert "laundry" in split(REST + DRYER, {"dryer": DRYER}).parts
    both = {"washer_dryer": DRYER, "dishwasher": OVEN}
    result = split(REST + DRYER + OVEN, both)
    assert "laundry" not in result.parts
    assert not {"dryer", "dishwasher"} & {*result.cannot_be_seen}


def test_a_measured_heat_pump_is_in_its_groups_and_takes_in_the_cooling():
    result = split(REST + HEATER, {"heat_pump": HEATER}, has_not=["space_heater"])
    assert result.groups.loc["heating"].tolist() == pytest.approx([kwh(HEATER)] * 3 + [1])
    assert "air_conditioner" not in result.parts
    assert "space_heater" not in split(REST + HEATER, {"heat_pump": HEATER})._repr_html_()
    result = split(REST + HEATER, {"heat_pump": HEATER}, has=["air_conditioner", "space_heater"])
    assert "air_conditioner" in result.found
    sums = result.energy.loc[["heat_pump", "space_heater"], ["kwh", "kwh_low", "kwh_high"]].sum()
    assert result.groups.loc["heating", "kwh"] == pytest.approx(sums["kwh"])
    assert result.groups.loc["heating", "kwh_low"] >= kwh(HEATER) - 1e-6


def test_the_user_names_joins_and_leaves_out_circuits():
    columns = {"Circuit 1": HEATER / 2, "Circuit 2": HEATER / 2, "Kitchen": OVEN}
    names = {"circuit_1": "Water heater", "Circuit 2": "water_heater", "Kitchen": None}
    result = split(REST + HEATER + OVEN, columns, circuits=names)
    assert measured(result) == pytest.approx({"water_heater": kwh(HEATER)})


def test_a_loggers_prefix_may_be_left_out_if_one_column_fits():
    columns = {"Barn-Circuit_5": HEATER, "Barn-Other-Outlets": OVEN, "Shed-Outlets": DRYER}
    mains, names = REST + HEATER + OVEN + DRYER, {"Circuit 5": "kiln", "other outlets": None}
    assert split(mains, columns, circuits=names).measured == ["kiln", "Shed-Outlets"]
    for unclear in ("Outlets", "5"):
        with pytest.raises(WattsplitError, match="no sub-meter"):
            split(mains, columns, circuits={unclear: "kiln"})


def test_a_part_that_was_renamed_gives_way_to_a_sub_meter_of_its_new_name_only():
    model = wattsplit.split(REST + HEATER).named({"water_heater": "kiln"})
    result = split(REST + HEATER + DRYER, {"water_heater": DRYER}, model=model)
    assert "Ruled out by you" not in result.absent
    alone = wattsplit.split(REST + HEATER, model, site="home")
    assert result.energy["kwh"]["kiln"] == pytest.approx(alone.energy["kwh"]["kiln"], rel=1e-3)
    result = split(REST + HEATER, {"Kiln": HEATER}, model=model)
    assert not {"kiln", "water_heater"} & {*result.parts}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"circuits": {"Shed": "ev"}}, 'no sub-meter "Shed". Choose from: "Kitchen"'),
        ({"circuits": {"Kitchen": "Other"}}, '"Other" is taken'),
        ({"circuits": {"Kitchen": "always on"}}, '"always on" is taken'),
        ({"circuits": {"Kitchen": "oven"}, "mains_only": True}, "ignores every circuit"),
    ],
)
def test_bad_names_are_refused(options, cause):
    with pytest.raises(WattsplitError, match=cause):
        split(REST + OVEN, {"Kitchen": OVEN}, **options)


@pytest.mark.parametrize(
    ("columns", "parts"),
    [
        ({"Dryer L1": DRYER / 2, "Dryer L2": DRYER / 2}, {"dryer": DRYER}),
        ({"Pump leg A": DRYER / 2, "Pump leg B": DRYER / 2}, {"Pump": DRYER}),
        ({"Circuit 3": DRYER / 2, "Circuit 4": DRYER / 2}, None),
        ({"Circuit 3": DRYER * 1.01, "dryer": DRYER}, {"dryer": DRYER}),
        ({"Dryer plug": DRYER.mask(TIME.day == 3), "Dryer": DRYER}, {"dryer": DRYER}),
        ({"Garage": DRYER + OVEN, "dryer": DRYER}, {"Garage": OVEN, "dryer": DRYER}),
        (
            {"Garage": DRYER + OVEN + FRIDGE, "Bench plug": OVEN + FRIDGE, "fridge": FRIDGE},
            {"Garage": DRYER, "Bench plug": OVEN, "fridge": FRIDGE},
        ),
        ({"Panel (W)": DRYER + OVEN, "dryer": DRYER, "oven": OVEN}, {"dryer": DRYER, "oven": OVEN}),
        ({"heat_pump": DRYER + OVEN, "compressor": DRYER}, {"heat_pump": DRYER + OVEN}),
        ({"Building 7 (W)": REST + DRYER + OVEN + FRIDGE, "dryer": DRYER}, {"dryer": DRYER}),
        ({"Balance": REST + OVEN + FRIDGE, "dryer": DRYER}, {"dryer": DRYER}),
        ({"Neighbour's pump": HEATER, "dryer": DRYER}, {"dryer": DRYER}),
        ({"dryer": -DRYER, "Circuit 9": -OVEN}, {"dryer": DRYER, "Circuit 9": OVEN}),
        ({"dryer": DRYER / 1000, "oven": OVEN}, {"oven": OVEN}),
        ({"dryer (kW)": DRYER / 1000}, {"dryer": DRYER}),
        ({"always_on": FRIDGE}, {"always_on circuit": FRIDGE}),
        ({"heating": OVEN}, {"heating circuit": OVEN}),
        ({"Laundry": DRYER}, {"Laundry circuit": DRYER}),
    ],
    ids=lambda value: ", ".join(value or ()),
)
def test_no_watt_is_counted_twice_or_wrongly(columns, parts):
    result = split(REST + DRYER + OVEN + FRIDGE, columns)
    expected = {name: kwh(watts) for name, watts in (parts or columns).items()}
    assert measured(result) == pytest.approx(expected, rel=1e-3)
    used = {column for name in result.measured for column in result.parts[name].columns}
    assert all(column in said(result, "not_a_part") for column in {*columns} - used)


def test_columns_that_are_not_power_are_no_parts():
    noise = np.random.default_rng(9).normal(size=len(TIME))
    columns = {"frequency": 50 + noise / 50, "humidity": 60 + 5 * noise, "meter_id": 4711.0}
    columns |= {"hour": TIME.hour, "occupancy": load(3, 7), "co2": 600 + 90 * noise}
    columns |= {"voltage_l1": 230 + noise, "battery_soc": 50 + 9 * noise, "total": REST + OVEN}
    assert split(REST + OVEN, columns).measured == []


@pytest.mark.parametrize(
    "columns",
    [
        {"solar": SUN},
        {"PV production": -SUN},
        {"Inverter": -SUN.where(SUN < 0)},
        {"PV east": -0.6 * SUN, "PV west": -0.4 * SUN},
        {"PV east": -0.6 * SUN, "PV west": -0.4 * SUN, "PV total": -SUN},
    ],
    ids=", ".join,
)
def test_generation_however_it_is_logged(columns):
    result = split(REST + SUN, columns)
    assert measured(result) == pytest.approx({"solar": kwh(SUN)})
    assert result.kwh_range("solar") == pytest.approx((kwh(SUN),) * 2, rel=0.01)
    assert result["other"].min() > -0.1 and not result.unexplained_generation


@pytest.mark.parametrize("mains", [(REST + SUN).clip(lower=0), REST], ids=["import", "gross"])
def test_generation_is_no_part_of_a_mains_that_is_not_net_of_it(mains):
    result = split(mains, {"solar": SUN})
    assert result.measured == [] and "export" in said(result, "not_a_part")


def test_solar_that_the_mains_hides_feeds_circuits_with_no_more_than_it_makes():
    mains, columns = (4 * REST + OVEN + SUN).clip(lower=0), {"solar": SUN, "oven": OVEN}
    result = split(
        mains, columns | {"heat_pump": (HEATER / 2 + 3000) * (TIME.day < 9)}, has=["solar"]
    )
    assert result.measured == ["oven"] and "does not fit" in said(result, "not_a_part")
    assert "only what the site used itself" in said(result, "own_use_only")


@pytest.mark.parametrize("form", ["charging positive", "charging negative", "two columns"])
def test_a_battery_is_positive_while_it_charges(form):
    flow = (-(REST + SUN)).clip(-400, 1000)
    columns = {
        "charging positive": {"battery": flow},
        "charging negative": {"Battery power": -flow},
        "two columns": {"Battery in": flow.clip(lower=0), "Battery out": -flow.clip(upper=0)},
    }[form]
    result = split(REST + SUN + flow, {"solar": SUN, **columns})
    np.testing.assert_allclose(result["battery"], flow, atol=0.01)


def test_an_inverters_export_with_a_battery(tmp_path):
    flow = (-(REST + SUN)).clip(-400, 1000)
    columns = {"Grid (W)": REST + SUN + flow, "Solar (W)": -SUN, "Battery (W)": -flow}
    columns |= {"Home (W)": REST, "Battery level (kWh)": 5 + SUN / 1000, "Battery SOC (%)": 50}
    pd.DataFrame(columns).to_csv(tmp_path / "inverter.csv")
    result = wattsplit.split(tmp_path / "inverter.csv")
    assert measured(result) == pytest.approx({"solar": kwh(SUN), "battery": kwh(flow)}, rel=1e-4)


def test_the_terminal_marks_what_is_measured_and_what_was_denied(tmp_path, capsys):
    table = {"mains": REST + HEATER + OVEN, "Circuit 1": HEATER, "oven": OVEN.mask(TIME.day == 2)}
    pd.DataFrame(table).assign(dryer=0).to_csv(path := tmp_path / "home.csv")
    command = ["split", str(path), "--has-not", "ev"]
    app([*command, "--circuit", "Circuit 1=water heater"], standalone_mode=False)
    shown = " ".join(capsys.readouterr().out.split())
    assert f"water_heater {kwh(HEATER):,.2f} measured" in shown
    assert "oven: measured, but for its gaps." in shown
    assert "Measured, and used nothing: dryer." in shown and "Ruled out by you: ev." in shown
    assert "ev" not in re.search("Not found outside the measured circuits: (.*?)[.]", shown)[
        1
    ].split(", ")
    app([*command, "--mains-only"], standalone_mode=False)
    assert "measured" not in capsys.readouterr().out.replace(str(tmp_path), "")
    with pytest.raises(WattsplitError, match="COLUMN=NAME"):
        app([*command, "--circuit", "oven"], standalone_mode=False)


@pytest.mark.parametrize("name", ["water_heater", "Kiln circuit"])
@pytest.mark.parametrize("days", [1, 14])
def test_a_gap_is_estimated_and_widens_the_range_only_there(name, days):
    gap = (TIME.day > 7) & (TIME.day <= 7 + days)
    result = split(REST + HEATER, {name: HEATER.mask(gap)})
    low, high = result.kwh_range(name)
    assert low == pytest.approx(kwh(HEATER[~gap])) and low < kwh(HEATER) <= high
    assert result[name][gap].sum() > 0 and result["other"].min() > -0.1
    first = result.between(end="2024-04-07").energy.loc[name]
    assert first["kwh_low"] == first["kwh"] == first["kwh_high"]
    assert f"{name} was not measured for" in said(result, "submeter_gaps")


def test_a_fridge_keeps_its_own_level_through_a_long_gap():
    small, gap = FRIDGE / 3, TIME.day > 14
    result = split(REST + small, {"fridge": small.mask(gap)})
    assert kwh(result["fridge"][gap]) == pytest.approx(kwh(small[gap]), rel=0.1)


def test_an_inverters_copies_of_its_yield_count_once():
    counted = -(SUN.cumsum() / 400).round().diff().fillna(0) * 400  # in steps of 0.1 kWh
    columns = {"PV power": -SUN, "PV yield": counted, "AC power": -0.98 * SUN}
    result = split(REST + HEATER + SUN, columns)
    assert measured(result) == pytest.approx({"solar": kwh(SUN)}, rel=0.01)
    twins = split(REST + HEATER + SUN, {"PV east": -SUN / 2, "PV west": -SUN / 2})
    assert measured(twins) == pytest.approx({"solar": kwh(SUN)})


LATER = TIME.day > 10


@pytest.mark.parametrize(("name", "watts"), [("water_heater", HEATER), ("solar", SUN)])
def test_zeros_from_before_a_clamp_was_fitted_are_a_gap(name, watts):
    result = split(REST + watts, {name: watts * LATER})
    assert "reads zero until 2024-04-11" in said(result, "not_yet_fitted")
    low, high = result.kwh_range(name)
    assert low < kwh(watts) < high
    assert result[name][~LATER].any()


@pytest.mark.parametrize(
    ("name", "in_mains"), [("water_heater", HEATER * LATER), ("air_conditioner", HEATER)]
)
def test_the_zeros_before_a_new_load_or_its_season_are_measured(name, in_mains):
    result = split(REST + in_mains, {name: HEATER * LATER})
    assert result.kwh_range(name) == pytest.approx((kwh(HEATER * LATER),) * 2)


def test_a_rare_load_was_not_measured_before_its_logger_began():
    weekly = DRYER * (TIME.day_of_week == 5)
    loads = {"water_heater": HEATER, "fridge": FRIDGE, "dryer": weekly}
    result = split(REST + sum(loads.values()), {n: w * LATER for n, w in loads.items()})
    assert '"dryer" reads zero until 2024-04-11' in said(result, "not_yet_fitted")
    assert not said(split(REST + weekly, {"dryer": weekly * LATER}), "not_yet_fitted")


def test_sub_meters_that_read_a_little_high_stand_and_make_no_solar():
    result = split(HEATER + DRYER, {"water_heater": 1.02 * HEATER, "dryer": 1.02 * DRYER})
    assert measured(result)["water_heater"] == pytest.approx(1.02 * kwh(HEATER))
    assert "solar" not in result.found and said(result, "submeters_above_mains")


def test_circuits_that_leave_nothing_make_no_battery():
    loads = {"water_heater": HEATER, "House circuit": REST}
    result = split(HEATER + REST, loads)
    assert result.found == [*loads] and "Ruled out by you" not in result.absent


def test_readings_that_cannot_be_split_are_refused_with_sub_meters_too(rule_model):
    table = pd.DataFrame({"mains": REST + HEATER + SUN, "water_heater": HEATER, "solar": SUN})
    daily = table.resample("24h").mean()
    for readings, cause in ((daily, "every 24 h"), (table[:3], "too short")):
        with pytest.raises(WattsplitError, match=cause):
            wattsplit.split(readings)
    by_day = rule_model(lambda inputs: inputs / 2, {"kiln": "load"}, step=86400)
    expected = {"water_heater": kwh(HEATER), "solar": kwh(SUN)}
    assert measured(wattsplit.split(daily, by_day)) == pytest.approx(expected)


def test_an_earlier_split_is_not_taken_for_measurements(tmp_path):
    wattsplit.split(REST + HEATER).save(tmp_path / "split.csv")
    result = wattsplit.split(tmp_path / "split.csv")
    assert result.measured == [] and said(result, "earlier_split")


def test_a_business_is_judged_by_its_whole_meter():
    press = 80_000.0 * ((TIME.day_of_week < 5) & (TIME.hour > 7) & (TIME.hour < 17)) + 20_000
    result = split(REST + press + 5 * OVEN, {"Press circuit": press * 0.9})
    assert "looks like a business" in said(result, "not_a_home") and "fridge" not in result.parts


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1))
def test_any_columns_add_up_and_stay_within_their_ranges(seed):
    rng = np.random.default_rng(seed)
    loads = {"water_heater": HEATER, "Shed plug": OVEN, "fridge": FRIDGE, "solar": SUN}
    mains = (REST + sum(loads.values())).mask(rng.random(len(TIME)) < rng.choice([0, 0.1]))
    columns = {
        name: (watts * rng.choice([1, 1, -1, 0, 3])).mask(rng.random(len(TIME)) < rng.random() ** 4)
        for name, watts in loads.items()
        if rng.random() < 0.8
    }
    result = split(mains, columns)
    energy = result.energy
    assert ((energy["kwh_low"] <= energy["kwh"]) & (energy["kwh"] <= energy["kwh_high"])).all()
    assert result.table[mains.isna()].isna().all().all()
    assert result.table[mains.notna()].notna().all().all()


def test_a_heat_pump_on_a_meter_of_its_own_makes_no_solar_in_winter(data_dir):
    result = wattsplit.split(data_dir / "sites/opsd_home_1.parquet")
    assert '"heat_pump" is left out: it does not fit' in said(result, "not_a_part")
    assert "washing_machine" in result.measured
    assert -result["solar"]["2016-01"].sum() <= -result.readings.table["solar"]["2016-01"].sum()


def test_the_emporia_barn(data_dir):
    result = wattsplit.split(data_dir / "exports/emporia/Barn-15MIN.csv")
    figures = measured(result)
    assert len(figures) == 16 and figures["water_heater"] == pytest.approx(496.03, abs=0.01)
    assert {"heat_pump", "dryer", "stove"} < {*figures}
