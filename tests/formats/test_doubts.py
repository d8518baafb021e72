"""A reading with a likelier rival is asked about, and one with a plausible rival is stated."""

import json

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError
from wattsplit.formats import UnclearError

RNG = np.random.default_rng(2)
TIME = pd.date_range("2024-09-01", periods=30 * 24, freq="h", name="time")
ROW, HOUR = np.arange(len(TIME)), TIME.hour.to_numpy()
USE = (0.2 + RNG.gamma(0.6, 0.6, len(TIME))).round(3)
SUN = np.sin((HOUR - 6) * np.pi / 12).clip(min=0)
OPEN = (TIME.day_of_week < 5) * np.sin((HOUR - 5) * np.pi / 14).clip(min=0)
OFFICE = (150 + 60 * OPEN + RNG.normal(0, 2, len(TIME))).round(2)
STORE = (60 + RNG.normal(0, 0.5, len(TIME))).round(2)  # a cold store's kW, or a standby's watts
FRIDGE = (30 + 60 * RNG.random(len(TIME))).round(2)
DAYS = pd.date_range("2024-09-03", periods=14, name="time")
NET_DAYS = np.array([5.1, 8.2, 3.3, -1.4, -2.8, 4.9, -6.2, -5.7, -3.1, 2.2, -7.5, 6.4, 9.8, -4.6])


def text(header, values, time=TIME):
    return pd.Series(values, time[: len(values)], name=header).round(3).to_csv()


def doubts(readings):
    return [finding for finding in readings.findings if finding.name == "doubtful_reading"]


@pytest.mark.parametrize(
    "kw",
    [OFFICE, OFFICE[:168], (OFFICE - 40).round()],
    ids=["a month", "a week", "whole numbers"],
)
def test_a_few_watts_that_keep_opening_hours_are_asked_about(load, kw):
    with pytest.raises(UnclearError, match="too small") as caught:
        load(text("mains", kw))
    assert load(text("mains", kw), unit=caught.value.choices[0]).import_kwh == pytest.approx(
        kw.sum()
    )


@pytest.mark.parametrize(
    ("content", "kwh"),
    [
        (text("mains", STORE), STORE.sum()),
        (text("mains", 10 * OFFICE), 10 * OFFICE.sum()),
        (text("Energy (kWh)", 10 + ROW // 50 % 2), (10 + ROW // 50 % 2).sum() / 1000),
        (text("Energy (kWh)", NET_DAYS.cumsum() - 9, DAYS), NET_DAYS[1:].clip(min=0).sum()),
        (text("Power (W)", [194, 113, 331, 656, 138, 88, 56], TIME[8:]), 0),
        (
            text("Power (W)", np.where(ROW // 3 == 9, 22e3 + ROW, 1e3 * USE)),
            USE.sum() - USE[27:30].sum(),
        ),
        (text("Power (W)", [282, 513, 631, 694, 713, 669, 550, 331], TIME[8:]), 0),
        (text("PV (kWh)", USE), USE.sum()),
        (text("Import (kWh)", np.full(48, 2.0)), 0),
        (text("Energy (kWh)", (SUN * USE).reshape(-1, 6).sum(axis=1), TIME[::6]), 0),
    ],
    ids=[
        "kW",
        "megawatts",
        "Wh",
        "a net register",
        "a cloudy day's yield",
        "junk",
        "a yield without dawn",
        "no export",
        "a register at rest",
        "a yield in long rows",
    ],
)
def test_a_plausible_rival_is_stated_and_its_option_ends_the_doubt(load, content, kwh):
    [doubt] = doubts(load(content))
    mended = load(content, **{doubt.evidence["option"]: doubt.evidence["choice"]})
    assert (mended.import_kwh, doubts(mended)) == (pytest.approx(kwh), [])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (text("mains", 1000 * USE), {}),
        (text("mains", 1000 * (USE - 3 * SUN)), {}),
        (text("mains", STORE), {"unit": "W"}),
        (text("Power (W)", FRIDGE), {}),
        (text("Energy (kWh)", USE), {}),
        (text("Energy (kWh)", OFFICE), {}),
        (text("Energy (kWh)", USE * np.where(ROW // 168 == 2, 0, 1) + 0.15), {}),
        (text("Usage (kWh)", 20 + NET_DAYS.cumsum(), DAYS), {}),
    ],
    ids=["home", "solar", "told", "empty home", "kWh", "office", "holiday", "days of use"],
)
def test_a_plain_file_has_no_such_note(load, content, options):
    assert not doubts(load(content, **options))


@pytest.mark.parametrize("factor", [10, 0.1])
def test_a_week_whose_decimal_point_slipped_is_refused(load, factor):
    kwh = np.where(ROW // 168 == 2, factor, 1) * USE.round(2)
    with pytest.raises(WattsplitError, match=r"10-fold near 2024-09-1[45]"):
        load(text("Energy (kWh)", kwh))


def test_a_week_at_ten_times_the_size_with_all_its_digits_is_stated(load):
    kwh = np.where(ROW // 168 == 2, 10, 1) * USE + RNG.integers(0, 10, len(ROW)) / 1000
    [doubt] = doubts(load(text("Energy (kWh)", kwh)))
    assert "10-fold near 2024-09-1" in doubt.message
    assert f"{kwh.sum():,.0f} kWh" in doubt.message


def test_a_few_hours_at_ten_times_the_size_are_refused(load):
    kwh = [0.28, 0.29, 0.27] * 4 + [5.8, 16.9, 24.6, 10, 11.9, 13.4, 17.7, 17.9, 1.43, 0.36]
    with pytest.raises(WattsplitError, match="-fold near 2024-09-01 12:00"):
        load(text("kWh", kwh))


def test_a_few_days_at_ten_times_the_size_are_stated(load):
    kwh = [19.06, 200.39, 228.6, 242, 83.3, 8.45, 21.34, 18.04, 13.2, 17.55, 15.09, 19.33]
    assert any("-fold near" in doubt.message for doubt in doubts(load(text("kWh", kwh, DAYS))))


def test_a_few_rows_that_dwarf_the_rest_and_end_in_0_are_refused_until_confirmed(load):
    kwh = np.where(np.isin(ROW, [17, 18]), 10, 1)[:24] * (0.6 + USE[:24] / 5).round(3)
    with pytest.raises(WattsplitError, match=r"10-fold.*max_kw=(\d+) if all are right") as caught:
        load(text("kWh", kwh))
    limit = str(caught.value).split("max_kw=")[1].split()[0]
    assert load(text("kWh", kwh), max_kw=limit).import_kwh == pytest.approx(kwh.sum())


def test_scattered_estimates_with_more_digits_are_no_change_of_unit(load):
    kwh = np.where(ROW % 60 == 0, (USE / 10).round(3), USE.round(2))
    assert load(text("Energy (kWh)", kwh)).import_kwh == pytest.approx(kwh.sum())


def test_a_new_meter_with_more_digits_is_no_change_of_unit(load):
    kwh = np.where(ROW < 300, (1.5 * USE).round(2), USE)
    assert not doubts(load(text("Energy (kWh)", kwh)))


@pytest.mark.parametrize(
    ("first", "kwh"),
    [
        ("2013-01-24", [-3.1, -4.3, -0.5, 12.2, 13.3, 7.5, 7.7, -6.3, 4.8, 7.5, 9.7, -5.9, -2.7]),
        ("2012-02-22", [2.8, -0.5, -0.6, 3.1, 4.3, 13.9, 13.2, 18.2, 17.9, 11.8, 8.8, -1.4, -5.4]),
    ],
)
def test_a_monthly_counter_of_a_few_days_is_asked_about(load, first, kwh):
    kwh = pd.Series(kwh, pd.date_range(first, periods=len(kwh), name="time"))
    content = text("Energy (kWh)", kwh.groupby(kwh.index.month).cumsum().to_numpy(), kwh.index)
    with pytest.raises(UnclearError, match="running total"):
        load(content)
    assert load(content, kind="counter").import_kwh == pytest.approx(kwh[1:].clip(lower=0).sum())


def test_a_large_sites_busy_days_are_no_junk(load):
    kw = [41.2, 27, -13.4, 93.7, -12.8, 4.1, 42.7, -1.1, 15.3, 7.8, 11.4, -10, 134.8, 33.8]
    readings = load(text("mains", kw, DAYS), unit="kW")
    assert (readings.import_kwh, doubts(readings)) == (pytest.approx(24 * 411.8), [])


def test_a_yield_that_arches_over_a_cloudy_day_is_asked_about(load):
    watts = [581, 926, 519, 576, 850, 869, 963, 1244, 1187, 650, 201, 44]
    with pytest.raises(UnclearError, match="follows the sun"):
        load(text("Power (W)", watts, TIME[7:]))


def test_each_door_says_that_a_bare_mains_was_taken_for_watts(cli, tmp_path):
    (meter := tmp_path / "home.csv").write_text(text("mains", 1000 * USE))
    said, report = "names no unit", tmp_path / "report.html"
    assert said in cli("split", meter, "--report", report).stdout
    assert said in report.read_text("utf-8")
    assert said in cli("check", meter).stdout
    assert wattsplit.split(meter).to_dict()["assumed_unit"] == "W"
    assert said not in cli("check", meter, "--unit", "W").stdout


def test_a_monthly_counter_with_a_few_days_of_export(load):
    days = pd.date_range("2024-11-19", periods=90, name="time")
    kwh = pd.Series(np.where(np.isin(range(90), [85, 87]), -4, 60 * USE[:90]), days)
    readings = load(text("Energy (kWh)", kwh.groupby(days.month).cumsum().to_numpy(), days))
    assert readings.import_kwh == pytest.approx(kwh[1:].sum(), rel=0.01)


def test_days_that_rise_by_chance_and_end_in_wh_are_no_counter(load):
    kwh = [2.705, 2.784, 4.372, 4.266, 5.576, 6.292, 5.362, 5.613, 6.29, 7.006, 9.923, 10.05]
    readings = load(text("Energy (kWh)", [*kwh, 8186, 9553], DAYS))
    assert readings.import_kwh == pytest.approx(sum(kwh))
    assert "mains_spikes" in [finding.name for finding in readings.findings]


def test_days_in_wh_that_close_a_month_are_no_register_that_restarts(load):
    kwh = [51.4, 32.3, 26320, 51720, 41.2, 42.7, 39.9, 62.5, 51.9, 32.7, 38.1, 21.3, 31.6, 40.2]
    readings = load(text("Energy (kWh)", kwh, DAYS + pd.Timedelta("24D")))
    assert readings.import_kwh == pytest.approx(sum(kwh) - 78_040)


def test_a_monthly_counter_that_only_falls(load):
    kwh = pd.Series([-13.3, -24.9, -1.7, -2.1, -35.3, -18.3, -24, -16.2, -32.2, -28.2, -14.2, -23])
    dial = kwh.groupby(kwh.index >= 5).cumsum()
    readings = load(text("Net (kWh)", dial.to_numpy(), DAYS + pd.Timedelta("23D")), multiplier=1)
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx((0, -kwh[1:].sum()))


def test_a_register_that_wanders_below_zero_never_starts_again(load):
    dial = np.array([-8.7, -16.6, -9.8, -0.9, -0.8, -12.8, -12.9, -5.5, -11.1, -5.2, -11.6, -9.1])
    readings = load(text("Energy (kWh)", dial, DAYS), kind="counter")
    assert readings.import_kwh - readings.export_kwh == pytest.approx(dial[-1] - dial[0])


def test_each_door_states_the_reading(cli, tmp_path):
    (meter := tmp_path / "store.csv").write_text(text("mains", STORE))
    said = "was read as mean power in W: 43 kWh in September, 1.4 a day."
    done = cli("split", meter, "--report", tmp_path / "report.html")
    assert f"{said} Add --unit kW if" in " ".join(done.stdout.split())
    top = (tmp_path / "report.html").read_text("utf-8").split('<p class="notice">')[1]
    assert said in top.split("</p>")[0]
    split = wattsplit.split(meter)
    assert said in json.dumps(split.to_dict()["findings"])
    assert said in json.dumps(wattsplit.what_if(split, 0.3, battery=5).to_dict()["notes"])
