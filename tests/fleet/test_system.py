"""The system's load, its peak, and the report."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wattsplit
from wattsplit.fleet.totals import SystemLoad
from wattsplit.insight import parse_tariff

TARIFF = 'currency = "€"\nimport.price = 0.3\nstanding.per_day = 1'.encode()


def text_of(out):
    page = (out / "report.html").read_text("utf-8")
    return " ".join(re.sub(r"<[^>]*>", " ", page.split("<main>")[1].split("</main>")[0]).split())


def test_the_peak_adds_meters_of_any_zone_and_step_at_one_instant(run, source, out, home):
    moment = pd.Timestamp("2024-01-09 12:00", tz="UTC")
    clocks = [("30min", "Europe/London"), ("15min", "Asia/Kolkata"), ("1h", "America/New_York")]
    for seed, (step, zone) in enumerate([*clocks, clocks[0]]):
        table = home(seed, step, zone).assign(mains=500.0)
        table.loc[table["time"].dt.hour == 21, "mains"] = 5000  # each one's own peak
        table.loc[table["time"].between(moment, moment + pd.Timedelta("29min")), "mains"] = 4000
        table.to_parquet(source / f"{seed}.parquet")
    fleet = run()
    assert fleet.to_dict()["peak"] == {
        "start": "2024-01-09T12:00:00+00:00",
        "meters": 4,
        "watts": {"mains": 16000, "ev": 8000, "solar": 0, "other": 8000},
    }
    assert fleet.load["mains"].sum() / 2000 == pytest.approx(fleet.energy["kwh"].sum())
    assert fleet.totals.day.loc[21, ["mains", *fleet.energy.index]].to_dict() == pytest.approx(
        {"mains": 5000, "ev": 3000, "solar": 0, "other": 2000}
    )
    assert "4 meters, with a peak of 16.0 kW" in text_of(out)
    assert "9 Jan 2024, 12:00 (Europe/London)" in text_of(out)


def test_meters_with_no_zone_are_not_added_to_those_with_one(run, source, out, home, kwh_of):
    for seed, zone in enumerate(["Europe/London", "Europe/London", None]):
        home(seed, zone=zone).to_parquet(source / f"{seed}.parquet")
    assert run().peak["meters"] == 2
    assert kwh_of(out) == {str(seed): home(seed)["mains"].sum() / 2000 for seed in range(3)}
    assert "leave out 1 meter with no time zone" in text_of(out)
    assert run(tz="Europe/London").peak["meters"] == 3
    assert "leave out" not in text_of(out)


@pytest.mark.parametrize("zone", ["Europe/Zurich", "UTC"])
def test_the_peak_is_on_the_clock_of_the_meters_that_make_it(run, source, home, zone):
    for seed in range(3):
        early = home(seed, zone="America/Los_Angeles", start="2017-01-09")
        early.assign(mains=early["mains"] % 1000).to_parquet(source / f"{seed}.parquet")
    home(9, zone=zone).to_parquet(source / "swiss.parquet")
    start = run().peak_start
    assert (str(start.tz), start.hour) == (zone, 18)


def test_the_totals_are_those_of_split_with_a_counters_gaps(run, source, out, home, model):
    table = home(0, days=9)
    table = table.assign(import_kwh=5000 + table.pop("mains").cumsum() / 2000)
    table.drop(range(100, 250)).to_csv(source / "a.csv", index=False)
    tariff = parse_tariff(TARIFF)
    fleet, alone = run(tariffs=[tariff]), wattsplit.split(source / "a.csv", model)
    kwh, bill = table["import_kwh"].iloc[-1] - table["import_kwh"][0], wattsplit.bill(alone, tariff)
    assert fleet.net_kwh == pytest.approx(kwh) == bill.import_kwh
    assert fleet.energy["kwh"].sum() < 0.8 * kwh
    assert fleet.unassigned[0] == pytest.approx(alone.readings.gap_import_kwh, rel=1e-4)
    assert f"Net energy {kwh:.0f} kWh" in text_of(out)
    assert f"All meters, net {kwh:.0f} €{bill.total:.0f}" in text_of(out)


def test_a_report_that_fails_leaves_the_last_runs_tables(run, source, out, home, monkeypatch):
    home(0).to_parquet(source / "a.parquet")
    run()
    before = {file: file.read_bytes() for file in out.glob("[!.]*.*")}
    home(1).to_parquet(source / "b.parquet")
    monkeypatch.setattr("wattsplit.fleet.running.fleet_page", lambda fleet: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run()
    assert {file: file.read_bytes() for file in out.glob("[!.]*.*")} == before


def test_the_report_names_who_has_what(run, source, out, home):
    home(0).to_parquet(source / "driver.parquet")
    sunny = home(1)
    sunny["mains"] = sunny["mains"] % 1000 - 3000 * sunny["time"].dt.hour.between(10, 14)
    sunny.to_parquet(source / "roof.parquet")
    fleet = run()
    assert fleet.energy.loc[["ev", "solar"], "found"].tolist() == [1, 1]
    assert re.search(r"EV : 1 meter Meter kWh 90% range Days driver ", text_of(out))
    assert re.search(r"Solar : 1 meter Meter kWh 90% range Days roof ", text_of(out))


def test_a_repeated_hour_is_no_peak(run, source, home):
    table = home(0, start="2023-10-28").assign(mains=lambda t: 1000.0 + t.index % 5)
    table.assign(time=table["time"].dt.tz_localize(None)).to_csv(source / "a.csv", index=False)
    load = run().load
    assert (load["mains"].max(), load["meters"].max(), len(load)) == (1004, 1, 142)


@given(
    st.lists(
        st.tuples(
            st.integers(-3000, 3000), st.sampled_from([10, 60, 900, 1800, 3600]), st.integers(1, 60)
        ),
        min_size=1,
        max_size=5,
    )
)
def test_the_load_is_the_sum_of_half_hourly_means(meters):
    load, means = SystemLoad(["mains"]), []
    for seed, (first, step, hours) in enumerate(meters):
        seconds = first * 3600 + np.arange(0, hours * 3600, step)
        watts = np.random.default_rng(seed).normal(500, 900, len(seconds))
        watts[1:][watts[1:] > 1500] = np.nan
        one = SystemLoad(["mains"])
        one.add_meter(seconds * 10**6, np.full(len(seconds), step), {"mains": watts})
        load.add(one)
        series = pd.Series(watts, pd.to_datetime(seconds, unit="s"))
        if step == 3600:
            series = pd.concat([series, series.shift(freq="30min")])
        means.append(series.resample("30min").mean().dropna())
    expected = pd.concat(means).groupby(level=0).agg(["sum", "count"])
    table = load.table()
    assert list(table.index) == list(expected.index)
    np.testing.assert_allclose(table, expected, atol=1e-6)
