"""The built-in model on a utility's download: simulated homes, and real exports new to it."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit.cli.app import app
from wattsplit.simulate import seasonal, simulate_home
from wattsplit.simulate.weather import Weather

TIME = pd.date_range("2024-01-01", periods=364 * 48, freq="30min", tz="America/Phoenix")
HEATING = ["heat_pump", "space_heater"]


@pytest.fixture(scope="module")
def loads():
    """A year of a simulated home, and of large loads to add to it."""
    rng = np.random.default_rng(1)
    weather = Weather.draw(rng, len(TIME) * 30, 0)
    devices = seasonal.solar, seasonal.heat_pump, seasonal.air_conditioner, seasonal.ev
    table = {own.__name__: own(rng, weather).reshape(-1, 30).mean(axis=1) for own in devices}
    warm = Weather.draw(rng := np.random.default_rng(2), len(TIME) * 30, 0)
    table["air_conditioner"] = seasonal.air_conditioner(rng, warm).reshape(-1, 30).mean(axis=1)
    tank = seasonal.water_heater(np.random.default_rng(3), weather)
    table["water_heater"] = tank.reshape(-1, 30).mean(axis=1)
    table["rest"] = np.resize(simulate_home(days=56, step=1800, seed=5)["mains"], len(TIME)) + 100
    return pd.DataFrame(table, TIME)


def kwh(watts):
    return watts.sum() / 2000


def moved(a, b):
    """Return the share of the energy that is in another part."""
    a, b = (own.energy["kwh"] for own in (a, b))
    return a.sub(b, fill_value=0).abs().sum() / 2 / a.clip(lower=0).sum()


def test_a_home_with_nothing_large_has_no_phantoms(loads):
    result = wattsplit.split(loads["rest"])
    assert set(result.found) == {"fridge", "laundry", "always_on"}
    assert result.energy["chance"][["solar", "ev", *HEATING]].max() < 0.3
    assert {"kettle", "dishwasher"} <= set(result.cannot_be_seen)


@pytest.mark.parametrize("part", ["solar", "heat_pump", "air_conditioner", "ev"])
@pytest.mark.parametrize("place", ["north", "south", "south, with no zone", "in UTC"])
def test_a_large_load_is_found_on_any_clock(loads, part, place):
    mains = loads["rest"] + loads[part]
    if place.startswith("south"):
        mains = mains.tz_localize(None).shift(182, "D")
        mains = mains if "no zone" in place else mains.tz_localize("Australia/Brisbane")
    result = wattsplit.split(mains.tz_convert("UTC") if place == "in UTC" else mains)
    said = result.energy["kwh"][HEATING if part == "heat_pump" else [part]].sum()
    assert said == pytest.approx(kwh(loads[part]), rel=0.35 if place in ("north", "south") else 0.5)


def test_heating_keeps_one_name_and_its_group_has_the_surer_range(loads):
    result = wattsplit.split(loads["rest"] + loads["heat_pump"] + loads["air_conditioner"])
    (named,) = set(HEATING) & set(result.found)
    groups = result.to_dict()["groups"]
    assert groups["heating"]["kwh"] == pytest.approx(result.energy["kwh"][named])
    assert groups["heating"]["chance"] == pytest.approx(
        result.energy["chance"][HEATING].sum(), 1e-2
    )
    assert result.kwh_range(named) == result.kwh_range("heating")
    both = groups["heating_and_cooling"]
    assert both["kwh"] == pytest.approx(kwh(loads["heat_pump"] + loads["air_conditioner"]), rel=0.3)
    apart = np.add(result.kwh_range("heating"), result.kwh_range("air_conditioner"))
    assert apart[0] - 0.001 < both["kwh_low"] < both["kwh"] < both["kwh_high"] < apart[1]
    assert result["air_conditioner"]["2024-01"].mean() < 0.02 * result[named]["2024-01"].mean()


def test_the_range_of_a_plain_central_air_conditioner_says_something(data_dir):
    result = wattsplit.split(data_dir / "exports" / "us_utility_csv" / "pge_hourly_year.csv")
    said, (low, high) = result.energy["kwh"]["air_conditioner"], result.kwh_range("air_conditioner")
    assert said / 5 < low < said < high < 1.6 * said


def test_the_owner_names_the_heating(loads):
    mains = loads["rest"] + loads["heat_pump"]
    for has, has_not in (HEATING, HEATING[::-1]):
        for told in ({"has": [has]}, {"has_not": [has_not]}):
            assert set(wattsplit.split(mains, **told).found) & set(HEATING) == {has}
    assert not set(wattsplit.split(mains, has_not=HEATING).found) & set(HEATING)


def test_two_weeks_are_enough_to_find_the_heating(loads):
    weeks = loads["2024-01-15":"2024-01-28"]
    low, high = wattsplit.split(weeks["rest"] + weeks["heat_pump"]).kwh_range("heating")
    assert 0 < low < kwh(weeks["heat_pump"]) < high


def test_taking_120_w_off_shows_from_then_on(loads):
    mains = loads["rest"] + 100
    before, after = (wattsplit.split(own) for own in (mains, mains - 120 * (TIME.month >= 4)))
    change = after["always_on"] - before["always_on"]
    assert change[:"2024-03"].mean() == pytest.approx(0, abs=15)
    assert change["2024-04":].mean() == pytest.approx(-120, abs=20)


def test_one_meter_in_other_forms_keeps_its_parts(loads):
    mains = loads["rest"] + loads["heat_pump"]
    counted = (mains.cumsum() / 2 // 100 * 200).diff()
    plain = wattsplit.split(mains)
    for form in (mains.resample("h").mean(), mains.shift(freq="7min"), counted):
        assert moved(plain, wattsplit.split(form)) < 0.05


def test_whole_kwh_invent_no_large_load(loads):
    result = wattsplit.split((loads["rest"].cumsum() / 2 // 1000 * 2000).diff())
    assert set(result.found) <= {"fridge", "laundry", "always_on"}
    assert result["always_on"].mean() > 100
    assert result.table.min(axis=None) >= -0.01
    assert "coarsely_rounded" in [finding.name for finding in result.findings]


def test_a_meter_of_import_alone_shows_the_solar_that_was_used(loads):
    result = wattsplit.split((loads["rest"] + loads["solar"]).clip(lower=0))
    used = np.minimum(-loads["solar"], loads["rest"])
    assert -result.energy["kwh"]["solar"] == pytest.approx(kwh(used), rel=0.4)
    assert result["always_on"].mean() > 100
    assert "own_use_only" in [finding.name for finding in result.findings]


@pytest.mark.parametrize("other_hours", [0, np.nan])
@pytest.mark.parametrize("tariff", ["day", "night"])
def test_one_tariffs_register_is_pointed_out_and_invents_no_solar(loads, tariff, other_hours):
    day = (TIME.hour >= 7) & (TIME.hour < 23) & (TIME.day_of_week < 5)
    result = wattsplit.split(loads["rest"].where(day == (tariff == "day"), other_hours))
    (note,) = (finding for finding in result.findings if finding.name == "one_register")
    assert note.evidence == {"hours": 8 if tariff == "day" else 16}
    assert not {"solar", "battery"} & set(result.found)


def test_a_battery_that_charges_by_night_is_no_water_heater(loads):
    result = wattsplit.split(with_a_battery(loads["rest"]).rename("mains"))
    assert "battery" in result.found
    assert result.energy["share"][["water_heater", "ev", *HEATING]].sum() < 0.15
    assert not {"ev", "solar"} & set(result.found)
    assert result["always_on"].mean() == pytest.approx(190, rel=0.3)


@pytest.mark.parametrize("wh", [5000, 7000])
def test_a_battery_that_runs_out_leaves_always_on_as_it_is(loads, wh):
    rest, days = loads["rest"], TIME.date
    given = (rest * (TIME.hour >= 4) / 2).groupby(days).cumsum().clip(upper=wh).groupby(days)
    flow = (TIME.hour < 4) * given.transform("last") / 4 / 0.9 - 2 * given.diff().fillna(0)
    result = wattsplit.split((rest + flow).rename("mains"))
    assert {"battery", "solar", "ev"} & set(result.found) == {"battery"}
    assert result["always_on"].mean() == pytest.approx(190, rel=0.3)


def with_a_battery(mains, sold_w=0):
    """Fill a battery by 04:00 with all that the day will need, and what it sells from 17:00."""
    sold = sold_w * TIME.hour.isin([17, 18])
    by_day = ((mains + sold) * (TIME.hour >= 4)).resample("D").transform("sum")
    return (mains + by_day / 8 / 0.9) * (TIME.hour < 4) - sold


def test_a_battery_that_sells_in_the_evening_is_no_solar(loads):
    found = wattsplit.split(with_a_battery(loads["rest"], 2500).rename("mains")).found
    assert {"battery", "solar", "ev"} & set(found) == {"battery"}


def test_a_battery_that_is_fitted_in_july_is_no_car_and_no_solar(loads):
    result = wattsplit.split(loads["rest"].where(TIME.month < 7, with_a_battery(loads["rest"])))
    assert {"battery", "solar", "ev"} & set(result.found) == {"battery"}
    passed = result["battery"].abs()
    assert passed[:"2024-06"].mean() < 0.1 * passed["2024-07":].mean()


def test_solar_that_is_fitted_in_july_makes_little_before(loads):
    sun = loads["solar"] * (TIME.month >= 7)
    said = -wattsplit.split(loads["rest"] + sun)["solar"]
    assert said[:"2024-06"].sum() < 0.05 * said.sum()
    assert kwh(said) == pytest.approx(-kwh(sun), rel=0.15)


@pytest.mark.parametrize("months", [(7, 8), (1, 2, 3, 4, 5), (5, 6, 7, 8, 9, 10)])
def test_a_home_that_stands_empty_keeps_its_water_heater_and_gains_no_heating(loads, months):
    lived_in, mains = ~TIME.month.isin(months), loads["rest"] + loads["water_heater"]
    result = wattsplit.split(mains.where(lived_in, 150 + 30 * np.sin(np.arange(len(TIME)))))
    true = kwh(loads["water_heater"] * lived_in)
    assert result.energy["kwh"]["water_heater"] == pytest.approx(true, rel=0.35)
    assert result.energy["share"][["air_conditioner", *HEATING]].sum() < 0.05


def test_a_small_roof_that_exports_at_noon_is_found_in_two_weeks(data_dir):
    path = data_dir / "exports" / "faults" / "green_button_total_flow.xml"
    assert wattsplit.split(path, mains_only=True).energy["chance"]["solar"] > 0.8


@pytest.mark.parametrize(("top_up_wh", "hours"), [(300, 5), (450, 10.5), (750, 11)])
def test_a_tank_that_mostly_keeps_warm_is_found_in_a_small_home(loads, top_up_wh, hours):
    rng = np.random.default_rng(top_up_wh)
    lost = np.cumsum(rng.uniform(0.5, 1.5, len(TIME)) * top_up_wh / hours / 2)
    tank = 2 * top_up_wh * np.diff(lost // top_up_wh, prepend=0) + 0.1 * loads["water_heater"]
    result = wattsplit.split(0.4 * loads["rest"] + tank)
    assert result.energy["kwh"]["water_heater"] == pytest.approx(kwh(tank), rel=0.35)


@pytest.mark.parametrize("watts", [2000, 3000, 4800])
def test_a_water_heater_on_a_night_timer_is_no_car(loads, watts):
    wh = np.repeat(np.random.default_rng(watts).normal(8000, 1800, 364), 48)
    heater = (wh * 2 - watts * np.tile(np.arange(48), 364)).clip(0, watts)
    result = wattsplit.split((loads["rest"] + heater)["2024-10":"2024-11"])
    assert "ev" not in result.found
    assert result["water_heater"].mean() == pytest.approx(heater.mean(), rel=0.25)


@pytest.mark.parametrize("hour", [22, 1, 3])
def test_a_steady_heat_pump_keeps_the_water_that_it_heats_on_a_timer(loads, hour):
    wh = np.repeat(np.random.default_rng(hour).normal(2500, 500, 364), 48)
    water = np.roll((wh * 2 - 3000 * np.tile(np.arange(48), 364)).clip(0, 3000), 2 * hour)
    pump = loads["heat_pump"].rolling(24, min_periods=1).mean() + water
    said = wattsplit.split(loads["rest"] + pump).to_dict()["groups"]["heating"]["kwh"]
    assert said == pytest.approx(kwh(pump), rel=0.25)


@pytest.mark.parametrize("floor", [50, 80])
def test_a_home_with_little_always_on_still_has_a_fridge(loads, floor):
    rest = loads["rest"]
    result = wattsplit.split((rest - rest.quantile(0.2)).clip(lower=0) + floor)
    assert 15 < result["fridge"].mean() < floor


@pytest.mark.parametrize(
    ("zone", "summer", "winter"), [("Europe/Rome", 7, 1), ("Australia/Perth", 1, 7)]
)
def test_fridges_use_more_in_the_local_summer(loads, zone, summer, winter):
    mains = loads["rest"].tz_convert(zone)
    fridge = wattsplit.split(mains)["fridge"]
    by_month = fridge.groupby(fridge.index.month).mean()
    assert 1.15 < by_month[summer] / by_month[winter] < 1.6


def test_a_large_home_keeps_its_heating(loads):
    mains = loads["rest"] + loads["heat_pump"]
    shares = [
        wattsplit.split(mains * watts / mains.mean()).energy["share"].filter(HEATING).sum()
        for watts in (8900, 9100)
    ]
    assert shares[0] > 0.2
    assert shares[1] == pytest.approx(shares[0], abs=0.02)


def test_a_part_that_is_good_by_the_month_says_so_and_has_no_routine(loads, tmp_path):
    result = wattsplit.split(loads["rest"] + loads["heat_pump"])
    assert not result.to_dict()["appliances"]["fridge"]["by_hour"]
    assert not {"fridge", "laundry"} & {found.part for found in wattsplit.find_insights(result)}
    result.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<b><bdi>Heating</bdi></b>" in page
    assert "good by the month, not by the hour" in page


def test_a_fine_meter_has_its_laundry_machines_in_place_of_laundry():
    parts = wattsplit.split(simulate_home(days=2, step=60)["mains"]).parts
    assert ("laundry" in parts, "dryer" in parts, parts["fridge"].by_hour) == (False, True, True)


@pytest.mark.parametrize(
    ("options", "site"),
    [
        ([], "home"),
        (["--site", "Business"], "business"),
        (["--opening-hours", "mon-fri 08:00-18:00"], "business"),
        (["--opening-hours", "mon-fri 08:00-18:00", "--site", "home"], "home"),
    ],
)
def test_opening_hours_imply_a_business(loads, tmp_path, capsys, options, site):
    loads["rest"][:1400].to_frame("mains").rename_axis("time").to_parquet(tmp_path / "a.parquet")
    app(["split", str(tmp_path / "a.parquet"), "--json", *options], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["site"] == site


@pytest.mark.parametrize("site", ["combed_academic", "honda_campus"])
def test_a_real_business_gets_no_household_parts(data_dir, site):
    result = wattsplit.split(data_dir / "sites" / f"{site}.parquet", mains_only=True)
    assert not result.profile.home
    assert not {"fridge", "laundry", "ev", "water_heater"} & set(result.found)


def test_saying_that_there_is_a_water_heater_changes_its_estimate(data_dir):
    mains = wattsplit.read(data_dir / "exports" / "emporia" / "Barn-15MIN.csv").table["mains"]
    said = wattsplit.split(mains, has=["water_heater"]).energy["kwh"]["water_heater"]
    assert said == pytest.approx(496, rel=0.6)  # much of it hides behind a large heat pump


def test_a_day_tariffs_register_gets_no_cooling_in_january_and_no_sun_by_night(data_dir):
    path = data_dir / "exports" / "home_assistant" / "meter_register.csv"
    table = wattsplit.split(wattsplit.read(path, unit="kWh", cumulative=True)).table
    january = table[table.index.month == 1]
    assert january["air_conditioner"].sum() < 0.01 * january["mains"].sum()
    assert not table[["solar", "battery"]].any(axis=None)


def test_the_always_on_tile_prices_the_watts_that_it_shows(loads, tmp_path):
    result = wattsplit.split(loads["rest"] + 200 * (TIME.month >= 9))
    result.report(tmp_path / "report.html", price=1.0)
    text = re.sub("<[^>]+>", " ", (tmp_path / "report.html").read_text("utf-8"))
    watts, money = re.search(r"Always on\s+(\d+)\s+W\s+about ([\d,]+) a year", text).groups()
    assert float(money.replace(",", "")) == pytest.approx(int(watts) * 8.766, rel=0.02)
