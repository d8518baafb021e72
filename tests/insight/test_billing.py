"""Bills against sums worked by hand, and against a slow minute-by-minute reckoning."""

import calendar
import json
from collections import defaultdict
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wattsplit
from wattsplit.insight import Tariff, bill, load_tariff, summarise
from wattsplit.insight.billing.cents import apportion, to_cents

EXAMPLES = Path(__file__).parents[2] / "examples" / "tariffs"
NIGHT = """
[import]
price = 0.30
[[import.periods]]
hours = "00:30-07:30"
price = 0.10
[standing]
per_day = 0.50
"""
SOLAR = "[import]\nprice = 0.30\n[export]\nprice = 0.10\n"


def cents(amounts):
    return int(np.round(np.asarray(amounts) * 100).sum())


def assert_adds_up(b):
    total = cents(b.total)
    assert cents([b.import_cost, b.demand_charge, b.standing_charge, -b.export_credit]) == total
    assert cents([*b.parts["cost"], b.standing_charge, b.gap_cost]) == total
    assert cents(b.months["total"]) == total
    for line in ("import_cost", "demand_charge", "standing_charge", "export_credit"):
        assert cents(b.months[line]) == cents(getattr(b, line))
    assert cents(b.peaks["charge"]) == cents(b.parts["demand_charge"]) == cents(b.demand_charge)
    assert (b.parts["cost_low"] <= b.parts["cost"]).all()
    assert (b.parts["cost"] <= b.parts["cost_high"]).all()
    json.dumps(b.to_dict(), allow_nan=False)


def test_a_flat_price_and_its_range(known, steady):
    split = known(steady("2024-01-01", "2024-01-02", kiln=1000, other=500), doubt=0.25)
    b = bill(split, Tariff.flat(0.3))
    assert b.total == 10.80
    assert b.parts.loc["kiln", ["cost_low", "cost", "cost_high"]].tolist() == [5.4, 7.2, 9.0]
    assert_adds_up(b)


@pytest.mark.parametrize("stamps", ["local", "utc", "wall clock"])
@pytest.mark.parametrize("step", ["1min", "30min", "1h"])
@pytest.mark.parametrize(
    ("start", "end", "night_hours"),
    [("2024-03-30", "2024-04-02", 20), ("2024-10-26", "2024-10-29", 22)],
)
def test_days_on_which_the_clock_changes(
    known, steady, tariff, stamps, step, start, end, night_hours
):
    parts = steady(start, end, step, other=1000)
    parts = {"local": parts, "utc": parts.tz_convert("UTC"), "wall clock": parts.tz_localize(None)}
    b = bill(known(parts[stamps]), tariff(NIGHT))
    assert b.import_cost == pytest.approx(night_hours * 0.10 + 3 * 17 * 0.30)
    assert b.standing_charge == 1.50
    assert b.notes == ()


def test_utc_stamps_are_priced_on_the_tariffs_clock(known, steady, tariff):
    parts = steady("2024-07-01", "2024-07-02", zone="UTC", kiln=0, other=0)
    parts.loc["2024-07-01 06:30", "kiln"] = 2000  # 07:30 in London
    parts.loc["2024-07-01 23:30", "kiln"] = 4000  # 00:30
    assert bill(known(parts), tariff(NIGHT)).parts.loc["kiln", "cost"] == 0.30 + 0.20


def test_a_row_across_a_months_end_is_divided(known, steady, tariff):
    parts = steady("2024-01-31 12:00", "2024-02-01 12:00", "1h", "UTC", other=1000)
    text = "[import]\nprice = 1\n[standing]\nper_month = 31"
    months = bill(known(parts), tariff(text, "Asia/Kolkata")).months
    assert months["import_kwh"].tolist() == pytest.approx([6.5, 17.5])
    assert months["standing_charge"].tolist() == [0.27, 0.78]  # 6.5/24, and 17.5/24 * 31/29
    assert str(months["start"][1]) == "2024-02-01 00:00:00+05:30"


def test_tiers_start_again_on_the_billing_day(known, steady, tariff):
    parts = steady("2023-01-31", "2023-03-31", "1h", kiln=750, other=250)
    tiers = "[{up_to_kwh = 300, price = 0.1}, {up_to_kwh = 700, price = 0.2}, {price = 0.5}]"
    b = bill(known(parts), tariff(f"billing_day = 31\n[import]\ntiers = {tiers}"))
    assert [f"{day:%d %b}" for day in b.months["start"]] == ["31 Jan", "28 Feb"]
    assert b.months["total"].tolist() == [30 + 372 * 0.2, 30 + 80 + 43 * 0.5]  # 672 and 743 kWh
    assert b.parts.loc["kiln", "cost"] == pytest.approx(0.75 * b.total, abs=0.01)


@pytest.mark.parametrize("limit", ["up_to_kwh = 300", "up_to_kwh_per_day = 10"])
def test_a_part_month_pays_its_share(known, steady, tariff, limit):
    text = f"""
    [import]
    tiers = [{{{limit}, price = 0.1}}, {{price = 0.2}}]
    [standing]
    per_month = 9
    per_year = 36
    [[demand]]
    price_per_kw = 6
    """
    b = bill(known(steady("2024-06-01", "2024-06-11", "15min", other=1000)), tariff(text))
    assert (b.import_cost, b.standing_charge, b.demand_charge) == (10 + 28, 3 + 1, 2)
    assert [note.name for note in b.notes] == ["part_period"]


def test_demand_goes_to_the_loads_at_the_peak(known, steady, tariff):
    parts = steady("2024-06-01", "2024-07-01", "5min", kiln=0, press=0, other=1000)
    parts.loc["2024-06-04 14:00":"2024-06-04 14:25", "kiln"] = 9000
    parts.loc["2024-06-05 03:20":"2024-06-05 03:35", "press"] = 24000  # half in each half hour
    text = """
    [import]
    price = 0
    [[demand]]
    minutes = 30
    price_per_kw = 1
    [[demand]]
    minutes = 30
    hours = "12:00-18:00"
    price_per_kw = 10
    """
    b = bill(known(parts), tariff(text))
    assert b.peaks["kw"].tolist() == pytest.approx([10, 10])
    parts.loc["2024-06-05 03:40", "press"] = 24000
    b = bill(known(parts), tariff(text))
    assert [f"{time:%d %H:%M}" for time in b.peaks["time"]] == ["05 03:30", "04 14:00"]
    assert b.parts["cost"].to_dict() == {"kiln": 90, "press": 12, "other": 11}


def test_solar_shows_avoided_import_and_export_credit_apart(known, steady, tariff):
    parts = steady("2024-06-01 08:00", "2024-06-01 12:00", "1h", kiln=3000, solar=0, other=1000)
    parts["solar"] = [0, -2000, -4000, -9000.0]
    b = bill(known(parts, doubt=0.1), tariff(SOLAR))
    assert (b.import_cost, b.export_credit, b.avoided_import, b.total) == (1.8, 0.5, 3.0, 1.3)
    assert b.parts["cost"].to_dict() == {"kiln": 1.35, "solar": -0.5, "other": 0.45}
    assert b.parts.loc["solar", ["cost_low", "cost_high"]].tolist() == [-0.5, -0.45]  # the credit


def test_solar_that_the_model_does_not_know(known, steady, tariff):
    parts = steady("2024-06-01 08:00", "2024-06-01 12:00", "1h", kiln=1000, other=0)
    parts["other"] = [1000, -500, -1000, -4000.0]
    b = bill(known(parts), tariff(SOLAR))
    assert b.parts["import_cost"].to_dict() == {"kiln": 0.45, "other": 0.30}
    assert (b.parts.loc["other", "export_credit"], b.avoided_import) == (0.30, 0)


def test_a_battery_spares_an_import_once(known, steady, tariff):
    parts = steady("2024-06-01 08:00", "2024-06-01 12:00", "1h", solar=0, battery=0, other=1000)
    parts["solar"], parts["battery"] = [0, -3000, 0, 0.0], [1000, 2000, -1000, -1000.0]
    b = bill(known(parts, doubt=0.1), tariff(SOLAR))
    assert b.parts["cost"].to_dict() == {"solar": 0, "battery": 0.3, "other": 0.3}
    assert b.parts["avoided_import"].to_dict() == {"solar": 0.3, "battery": 0.6, "other": 0}
    assert_adds_up(b)


def test_registers_are_not_netted_and_no_load_pays_for_more_than_it_used(known, steady, tariff):
    meter = steady("2024-06-01", "2024-06-02", "1h", mains_import=1000, mains_export=1500)
    parts = steady("2024-06-01", "2024-06-02", "1h", fridge=100)
    b = bill(known(parts, meter.assign(mains=-500.0)), tariff(SOLAR))
    assert (b.import_kwh, b.export_kwh) == pytest.approx((24, 36))
    assert (b.import_cost, b.export_credit, b.parts.loc["fridge", "cost"]) == (7.2, 3.6, 0.72)
    assert_adds_up(b)


def test_a_counters_energy_in_a_gap_is_billed_and_in_no_part(known, steady, tariff, tmp_path):
    time = pd.date_range("2024-01-01", "2024-01-04", freq="30min", name="time")
    counter = pd.Series(np.arange(len(time)) / 2 + 5000, time, name="total (kWh)")
    counter.drop(counter["2024-01-02 01:30":"2024-01-02 05:30"].index).to_csv(tmp_path / "m.csv")
    parts = steady("2024-01-01", "2024-01-04", zone=None, kiln=500)
    b = bill(known(parts, tmp_path / "m.csv"), tariff(NIGHT))
    assert (b.import_kwh, b.gap_import_kwh) == pytest.approx((72, 5))
    assert (b.gap_cost, b.import_cost) == (0.50, 17.40)
    assert [note.name for note in b.notes] == ["billed_in_gaps"]
    assert_adds_up(b)


def test_a_month_with_no_readings_still_has_its_standing_charge(known, steady, tariff):
    days = [("2024-01-31", "2024-02-01"), ("2024-03-01", "2024-03-02")]
    parts = pd.concat(steady(*day, "10s", other=1000) for day in days)
    b = bill(known(parts), tariff(NIGHT + "[[demand]]\nprice_per_kw = 31"))
    assert b.months["total"].tolist() == [7.3, 14.5, 7.3]
    assert "unbilled_gaps" in [note.name for note in b.notes]


@pytest.mark.parametrize(("rows", "notes"), [(2, []), (20, ["unbilled_gaps"])])
def test_only_gaps_that_matter_get_a_note(known, steady, tariff, rows, notes):
    parts = steady("2024-01-01", "2024-01-15", other=1000)
    parts.iloc[100 : 100 + rows] = np.nan
    assert [note.name for note in bill(known(parts), tariff(NIGHT)).notes] == notes


def test_daily_readings_under_times_of_use_get_a_note(known, steady, tariff):
    fine = steady("2024-01-01", "2024-01-15", other=1000)
    split = known(pd.concat([fine, steady("2024-01-15", "2024-01-29", "24h", other=1000)]))
    assert [note.name for note in bill(split, tariff(NIGHT)).notes] == ["coarse_times"]
    assert bill(split, Tariff.flat(0.3)).notes == ()


def test_mixed_steps(known, steady, tariff):
    coarse = steady("2024-01-01", "2024-01-04", "1h", kiln=np.nan, other=1000)
    fine = steady("2024-01-04", "2024-01-05", "1min", kiln=400, other=600)
    parts = pd.concat([coarse, fine])
    b = bill(known(parts, parts.sum(axis=1)), tariff(NIGHT))
    assert (b.import_cost, b.parts.loc["kiln", "cost"]) == (4 * 5.8, 2.32)


def test_negative_prices_earn_money(known, steady, tariff):
    split = known(steady("2024-01-01", "2024-01-02", kiln=1000, other=0), doubt=0.5)
    b = bill(split, tariff("[import]\nprice = -0.05"))
    assert b.parts.loc["kiln", ["cost_low", "cost", "cost_high"]].tolist() == [-1.2, -1.2, -0.6]


def test_notes_on_a_coarse_meter_and_a_distant_zone(known, steady, tariff):
    split = known(steady("2024-06-01", "2024-06-03", "1h", "Asia/Tokyo", other=1000))
    b = bill(split, tariff("[import]\nprice = 1\n[[demand]]\nprice_per_kw = 1"))
    assert {"coarse_demand", "other_zone"} < {note.name for note in b.notes}


AWKWARD = """
billing_day = 28
holidays = [2024-10-28]
[import]
price = 0.2137
[[import.periods]]
days = "mon-fri"
hours = "07:10-09:01, 22:50-00:20"
price = 0.4171
[[import.periods]]
days = "sun"
months = "28 oct-mar"
price = -0.0313
[export]
price = 0.0719
[standing]
per_day = 0.4733
[[demand]]
minutes = 20
price_per_kw = 7.77
"""


def reckon(parts, step, zone):
    """Price AWKWARD a minute at a time, with the standard library alone."""
    total, kiln, windows = 0.0, 0.0, defaultdict(float)
    for start, load, solar, rest in parts.itertuples():
        for minute in range(step):
            moment = start.to_pydatetime() + timedelta(minutes=minute)
            now = moment.astimezone(ZoneInfo(zone))
            clock, day = f"{now:%H:%M}", 6 if now.day == 28 else now.weekday()
            price = 0.2137
            if day < 5 and ("07:10" <= clock < "09:01" or not "00:20" <= clock < "22:50"):
                price = 0.4171
            if day == 6 and now.day >= 28:
                price = -0.0313
            kwh = (load + solar + rest) / 60_000
            total += kwh * (price if kwh > 0 else 0.0719)
            kiln += max(kwh, 0) * price * load / (load + rest)
            windows[now.day >= 28, moment - timedelta(minutes=now.minute % 20)] += max(kwh, 0) * 3
    first, last = parts.index[0], parts.index[-1] + timedelta(minutes=step)
    first, last = (time.tz_convert(zone).tz_localize(None) for time in (first, last))
    turn = pd.Timestamp("2024-10-28")
    for later, days in ((False, turn - first), (True, last - turn)):
        peak = max(kw for (side, _), kw in windows.items() if side == later)
        month = calendar.monthrange(2024, 9 + later)[1]
        total += days / timedelta(1) * (0.4733 + 7.77 * peak / month)
    return total, kiln


@settings(max_examples=12)
@given(
    st.integers(0, 1000),
    st.sampled_from([1, 7, 15, 30, 60]),
    st.integers(0, 59),
    st.sampled_from(["Europe/Berlin", "America/New_York", "Asia/Kathmandu"]),
)
def test_it_agrees_with_a_slow_reckoning(known, seed, step, late, zone):
    from wattsplit.insight import parse_tariff

    rng = np.random.default_rng(seed)
    time = pd.date_range(
        f"2024-10-26 10:{late:02}", "2024-10-29 15:00", freq=f"{step}min", tz="UTC"
    )
    watts = rng.uniform(1, 3000, (len(time), 3)) * [1, -1, 1]
    parts = pd.DataFrame(watts, time, ["kiln", "solar", "other"])
    split = known(parts, wattsplit.readings.from_table(parts.sum(axis=1).to_frame("mains")), 0.2)
    b = bill(split, parse_tariff(f'zone = "{zone}"\n{AWKWARD}'.encode()))
    total, kiln = reckon(parts, step, zone)
    assert b.total == pytest.approx(total, abs=0.00501)
    assert b.parts.loc["kiln", "import_cost"] == pytest.approx(kiln, abs=0.01)
    assert_adds_up(b)


@given(st.lists(st.floats(-1e4, 1e4) | st.just(0.0), min_size=1, max_size=20))
def test_rounded_amounts_add_up_and_each_is_within_a_cent(amounts):
    total = to_cents(sum(amounts))
    shares = apportion(amounts, total)
    assert shares.sum() == total
    assert np.abs(shares - np.array(amounts) * 100).max() <= 1
    assert not shares[np.array(amounts) == 0].any()


def test_half_a_cent_rounds_up():
    assert to_cents([1.005, 2.675, -0.125]).tolist() == [101, 268, -13]


# Each for 10 kW through Monday 8 and Tuesday 9 April 2024, which is 480 kWh.
WORKED = {
    "flat": 480 * 0.32 + 12.5 * 2 / 30,
    "day-night": 140 * 0.13 + 340 * 0.30 + 1.10,
    "seasons": 100 * 0.35 + 380 * 0.25 + 10 * 2 / 31,
    "tiers": 20 * 0.10 + 20 * 0.15 + 440 * 0.22 + 0.80,
    "business": 300 * 0.24 + 180 * 0.14 + 9.60 + 10 * 15.5 * 2 / 30,
    "net-metering": 240 * 0.15 + 240 * 0.17 - 30 * 2 / 30,
    "dynamic": (10 * (1693 + 1940) / 1000 + 480 * 0.12) * 1.21 + 6 * 2 / 30,
}


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.toml")), ids=lambda path: path.stem)
def test_each_example(known, steady, path):
    split = known(steady("2024-04-08", "2024-04-10", zone=None, other=10_000))
    assert bill(split, load_tariff(path)).total == round(WORKED[path.stem], 2)


def test_real_downloads_are_billed_for_their_right_totals(data_dir):
    expected = pd.read_csv(data_dir / "exports/expected.csv").set_index("file")
    for name in ("dsmr_p1/homewizard_15min.csv", "nem12/month_solar.csv", "xlsx/zonneplan.xlsx"):
        split = wattsplit.split(data_dir / "exports" / name)
        b = bill(split, load_tariff(EXAMPLES / "flat.toml"))
        right = expected.loc[name, ["import_kwh", "export_kwh"]] * [0.32, 0.08]
        assert [b.import_cost, b.export_credit] == pytest.approx(right.tolist(), abs=0.011)
        assert_adds_up(b)


def test_the_summary_has_a_cost_beside_every_kwh():
    from wattsplit.insight import find_insights
    from wattsplit.simulate.homes import simulate_home

    split = wattsplit.split(simulate_home(days=2)["mains"])
    bills = [bill(split, Tariff.flat(price)) for price in (0.3, 0.2)]
    summary = summarise(split, bills, find_insights(split, bills[0].tariff))
    summary = json.loads(json.dumps(summary, allow_nan=False))
    parts = [summary["appliances"].get(name) or summary[name] for name in split.energy.index]
    assert cents([part["cost"] for part in parts]) == cents(summary["bill"]["total"])
    assert summary["bill"]["total"] == pytest.approx(split.mains_kwh * 0.3, abs=0.005)
    for part in parts:
        assert part["cost"] == pytest.approx(part["kwh"] * 0.3, abs=0.01)
        assert part["cost_low"] <= part["cost"] <= part["cost_high"]
    assert [each["tariff"] for each in summary["bills"]] == ["0.3 a kWh", "0.2 a kWh"]


def test_meters_of_one_period_are_each_billed_on_their_own_clock(known, steady, tariff):
    night, stamped = tariff(NIGHT), steady("2024-07-01", "2024-07-02", zone="UTC", other=1000)
    stamped.iloc[:1] = 3000  # in the night's hours by London's summer time, but not by these stamps
    meters = stamped, 2 * stamped, stamped.tz_localize(None), stamped
    costs = [bill(known(meter), night).import_cost for meter in meters]
    assert costs == [5.90, 11.80, 6.10, 5.90]
