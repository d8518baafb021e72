import json

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError

CHANGE = "2024-01-01"
NIGHT = "[import]\nprice = 0.30\n[[import.periods]]\nhours = '00:00-06:00'\nprice = 0.10\n"


@pytest.fixture(scope="module")
def outside():
    """Two simulated years of hours, of which the second is 3 °C hotter."""
    time = pd.date_range("2023-01-01", "2025-01-01", freq="h", tz="UTC", inclusive="left")
    day = np.arange(len(time) // 24)
    means = (
        15 - 10 * np.cos(2 * np.pi * day / 365) + np.random.default_rng(0).normal(0, 3, len(day))
    )
    return pd.Series((means + 3 * (day >= 365)).repeat(24), time.rename("time"), name="temperature")


@pytest.fixture
def home(outside):
    """A home that heats below 12 °C, cools above 20 °C, and has not changed."""
    noise = np.random.default_rng(1).uniform(0.8, 1.2, len(outside) // 24).repeat(24)
    heating, cooling = (12 - outside).clip(lower=0), (outside - 20).clip(lower=0)
    return pd.DataFrame(
        {"heat_pump": 60 * heating, "air_conditioner": 200 * cooling, "other": 400 * noise}
    )


def after(watts):
    return watts[CHANGE:].sum() / 1000


def compare(*arguments, **options):
    savings = wattsplit.compare(*arguments, **options)
    json.dumps(savings.to_dict(), allow_nan=False)
    return savings


def test_a_hotter_year_is_no_change_unless_the_weather_is_unknown(known, home, outside):
    split, use = known(home), after(home.sum(axis=1))
    adjusted, plain = compare(split, CHANGE, weather=outside), compare(split, CHANGE)
    assert adjusted.balance_points == {"heating_below": 12, "cooling_above": 20}
    assert abs(adjusted.saved_kwh) < 0.01 * use and adjusted.message.startswith("No clear saving")
    assert adjusted.saved_high - adjusted.saved_low < 0.04 * use and not adjusted.notes
    assert plain.saved_kwh < -0.1 * use and plain.saved_low < 0 < plain.saved_high
    assert [note.name for note in plain.notes] == ["not_weather_adjusted"]


def test_a_known_cut_is_found_in_its_part_and_priced(known, home, outside):
    cut = after(home["air_conditioner"]) / 2
    home.loc[CHANGE:, "air_conditioner"] /= 2
    savings = compare(known(home, doubt=0.2), CHANGE, weather=outside, price=0.25)
    assert savings.saved_low < cut < savings.saved_high and savings.saved_low > 0.9 * cut
    assert savings.actual_kwh == pytest.approx(after(home.sum(axis=1)))
    cooling = savings.parts.loc["air_conditioner"]
    figures = cooling[["saved_low", "saved_kwh", "saved_high", "saved_money"]] / cut
    assert figures.tolist() == pytest.approx([0.8, 1, 1.2, 0.25], abs=0.005)
    assert savings.parts["saved_kwh"].sum() == pytest.approx(savings.saved_kwh)
    assert savings.parts["saved_money"].sum() == pytest.approx(savings.saved_money)
    money = savings.saved_money_low, savings.saved_money, savings.saved_money_high
    kwh = savings.saved_low, savings.saved_kwh, savings.saved_high
    assert money == pytest.approx([0.25 * own for own in kwh], abs=0.03)


def test_moving_a_load_to_the_night_saves_money_and_no_energy(known, steady, tariff):
    parts = steady("2023-11-01", "2024-01-31", ev=0, other=300)
    parts.loc[parts.index.hour == np.where(parts.index.year == 2024, 2, 18), "ev"] = 7000
    savings = compare(known(parts), CHANGE, tariff=tariff(NIGHT))
    assert savings.saved_kwh == pytest.approx(0, abs=1e-3)
    assert savings.saved_money == savings.parts["saved_money"]["ev"] == pytest.approx(30 * 7 * 0.2)


def test_a_business_is_compared_weekday_by_weekday_and_its_peaks_count(known, steady, tariff):
    parts = steady("2023-11-01", "2024-02-01", "15min", other=20_000)
    busy = (parts.index.day_of_week < 5) & (parts.index.hour == 9)
    parts.loc[busy, "other"] = np.where(parts.index[busy].year == 2024, 30_000, 50_000)
    mine = tariff("[import]\nprice = 0.1\n[[demand]]\nprice_per_kw = 10\nminutes = 15\n")
    savings = compare(known(parts), CHANGE, tariff=mine)
    assert (savings.saved_kwh, savings.saved_money) == pytest.approx((23 * 20, 46 + 200))
    assert not savings.sufficient and "short_baseline" in [note.name for note in savings.notes]


def test_new_solar_earns_its_export_price(known, steady, tariff):
    parts = steady("2023-11-01", "2024-01-11", solar=0, other=500)
    parts.loc[(parts.index.year == 2024) & (parts.index.hour == 12), "solar"] = -3000
    mine = tariff("[import]\nprice = 0.3\n[export]\nprice = 0.1\n")
    savings = compare(known(parts), CHANGE, tariff=mine)
    assert (savings.saved_kwh, savings.saved_money) == pytest.approx((30, 5 * 0.3 + 25 * 0.1))
    assert savings.parts["saved_money"].to_dict() == {"solar": 4, "other": 0}
    assert savings.message == (
        "It saved: since 2024-01-01 the site took 30 kWh less than expected (30 kWh to 30 kWh). "
        "The bill was 4.00 less than expected (4.00 to 4.00)."
    )


@pytest.mark.parametrize("zone", ["Europe/London", None])
def test_gaps_and_clock_changes_are_no_saving(known, steady, zone):
    parts = steady("2024-01-20 13:30", "2024-04-20 07:00", other=1000).tz_convert("Europe/London")
    parts = parts if zone else parts.tz_localize(None)
    for gap in (("03-10", "03-12"), ("04-02 10:00", "04-02 12:00"), ("02-02 00:00", "02-02 02:00")):
        parts.loc[f"2024-{gap[0]}" : f"2024-{gap[1]}"] = np.nan
    savings = compare(known(parts), "2024-03-01", price=1)
    assert savings.after.days == 50 - 3 and "days_left_out" in [n.name for n in savings.notes]
    assert (savings.saved_kwh, savings.saved_money) == pytest.approx((0, 0), abs=0.01)


@pytest.mark.parametrize(
    ("period", "change", "known_until", "said"),
    [
        (slice(None), "2023-01-20", None, "19 whole day.s. before"),
        (slice(None), "2026-01-01", None, "0 whole day.s. before"),
        (slice(None), "2024-12-30", None, "2 whole day.s. after"),
        (slice(None), "3/1/2024", None, "year first"),
        (slice(None), CHANGE, "2024-01-31", "covers 31 of the 366 days after"),
        (slice("2023-11-01", None), CHANGE, None, "cannot stand for those after"),
    ],
)
def test_too_little_is_refused(known, home, outside, period, change, known_until, said):
    with pytest.raises(WattsplitError, match=said):
        compare(known(home[period]), change, weather=outside[:known_until])


def test_the_terminal_takes_the_weather_from_the_file_or_a_place(
    cli, home, outside, open_meteo, tmp_path
):
    cut, meter, page = 0.1 * len(home[CHANGE:"2024-06"]), tmp_path / "m.csv", tmp_path / "r.html"
    home.loc[CHANGE:, "other"] -= 100
    pd.DataFrame({"power (W)": home.sum(axis=1), "temperature": outside}).to_csv(meter)
    common = "compare", meter, "--change", CHANGE, "--to", "2024-06", "--price", "0.3"
    answer = json.loads(cli(*common, "--json").stdout)
    assert answer["saved_low"] < cut < answer["saved_high"] < 1.2 * cut and not open_meteo.asked
    assert answer["weather"]["source"] == '"temperature" in m.csv'
    assert answer["after"] == {"first": CHANGE, "last": "2024-06-30", "days": 182}

    open_meteo.hourly = lambda time: {"temperature_2m": outside.reindex(time, method="nearest")}
    said = cli(*common, "--place", "Leeds", "--report", page).stdout
    assert open_meteo.asked[1]["start_date"] == "2022-12-31"
    for shown in (said, page.read_text("utf-8")):
        assert (
            f"It saved: since {CHANGE} the site took 4" in shown
            and "Leeds" in shown
            and "Open-Meteo.com" in shown
        )


def test_a_table_may_hold_its_own_temperature(home, outside):
    table = pd.DataFrame({"mains": home.sum(axis=1), "temperature": outside})["2023-12":"2024-01"]
    assert compare(table, CHANGE).weather and not compare(table, CHANGE, weather=False).weather


def test_commands_report_on_a_period(cli, home, tmp_path):
    home["2023-12":"2024-04"].sum(axis=1).rename("mains").to_csv(meter := tmp_path / "m.csv")
    common = "split", meter, "--from", "2024-01", "--to", "2024-02", "--price", "1"
    answer = json.loads(cli(*common, "--json").stdout)
    assert answer["bill"]["total"] == pytest.approx(after(home[:"2024-02"].sum(axis=1)), abs=0.01)
    tried = json.loads(cli("what-if", *common[1:], "--battery", "5", "--json").stdout)
    assert tried["bill_before"] == answer["bill"]["total"]
    said = cli(*common, "--report", page := tmp_path / "r.html").stdout
    for shown in (said, page.read_text("utf-8")):
        assert answer["changes"]["months"][0]["message"][:40] in shown
