"""Readings that pass for something else: registers, wrong units, junk and inverters."""

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError, read
from wattsplit.formats import UnclearError

RNG = np.random.default_rng(1)
TIME = pd.date_range("2024-05-20", periods=70 * 24, freq="h", name="Date")
ROW, HOUR = np.arange(len(TIME)), TIME.hour.to_numpy()
USE = (0.2 + RNG.gamma(0.6, 0.6, len(TIME))).round(3)
SUN = (np.sin((HOUR - 6) * np.pi / 12).clip(min=0) * RNG.uniform(1, 4, 70).repeat(24)).round(3)
NET, WATTS = (USE - SUN).round(3), (USE * 1000).round()
AT_WORK = (TIME.day_of_week < 5) & (HOUR >= 8) & (HOUR < 18)
OFFICE = (RNG.normal(1, 0.03, len(TIME)) * np.where(AT_WORK, 140, 60)).round(2)


def column(header, values, days=70, step="h"):
    return pd.Series(values, TIME, name=header)[: 24 * days].resample(step).sum().round(3)


def with_rows(values, rows, others):
    return np.where(np.isin(ROW, rows), others, values)


def assert_totals(readings, kwh):
    kwh = np.asarray(kwh)
    expected = kwh.clip(min=0).sum(), -kwh.clip(max=0).sum()
    assert (readings.import_kwh, readings.export_kwh) == pytest.approx(expected, abs=0.01)


def first_answer(load, content, option):
    """Return the readings under the first choice of the question, which must be asked."""
    content = content.to_csv() if isinstance(content, pd.Series) else content
    with pytest.raises(UnclearError) as caught:
        load(content)
    assert caught.value.option == option
    assert list(caught.value.meanings) == caught.value.choices
    return load(content, **{option: caught.value.choices[0]})


def answered(load, content, option):
    """As `first_answer`, where the right total at once is as good."""
    try:
        return load(content.to_csv() if isinstance(content, pd.Series) else content)
    except UnclearError:
        return first_answer(load, content, option)


@pytest.mark.parametrize(("days", "step"), [(1, "h"), (2, "h"), (14, "D"), (70, "D")])
@pytest.mark.parametrize("start", [0.5, 12, 60])
def test_a_net_register_near_zero_is_not_summed(load, days, step, start):
    kwh = column("Energy (kWh)", NET, days, step)
    assert_totals(answered(load, start + kwh.cumsum(), "kind"), kwh[1:])


@pytest.mark.parametrize("step", ["h", "D"])
@pytest.mark.parametrize("late", [0, 1], ids=["stamps open their rows", "or close them"])
def test_a_net_counter_that_starts_again_each_month(load, step, late):
    kwh = column("Energy (kWh)", NET, step=step)
    dial = kwh.groupby(kwh.index.month).cumsum().shift(late, step)
    assert_totals(answered(load, dial, "kind"), kwh[1:])


@pytest.mark.parametrize(("days", "step"), [(2, "h"), (70, "h"), (70, "D")])
def test_a_prepaid_balance_is_use_and_its_top_ups_are_gaps(load, days, step):
    kwh = column("Units (kWh)", USE, days, step)
    top_up = kwh.sum() / 3.5
    balance = 1.1 * top_up - kwh.cumsum() % top_up
    assert_totals(answered(load, balance.round(4), "kind"), kwh[balance.diff() < 0])


def test_a_balance_that_is_never_topped_up_is_asked_about(load):
    kwh = column("Units (kWh)", USE, 14, "D")
    assert_totals(first_answer(load, 400 - kwh.cumsum(), "multiplier"), kwh[1:])


@pytest.mark.parametrize(
    "values", [0.417, 7.3, np.where(ROW % 7, 4123.2, 0), np.where(ROW % 3, 14.3, 14.4)]
)
def test_a_register_that_stands_still_is_no_load(load, values):
    assert first_answer(load, {"Energy (kWh)": values}, "kind").import_kwh <= 0.11


@pytest.mark.parametrize(
    "dial",
    [
        (5000 + USE.cumsum()) * (ROW % 2 == 0),
        5000 + USE.cumsum() + (ROW % 31 == 9) * RNG.choice([-1000, -40, 30, 100], len(ROW)),
    ],
    ids=["failed reads", "misread digits"],
)
def test_a_register_with_many_wrong_readings(load, dial):
    assert_totals(load({"Energy (kWh)": dial}), USE[1 : np.flatnonzero(dial)[-1] + 1])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.where(ROW < 500, USE, 7000 + USE.cumsum()), "only a part of the time"),
        (np.where(ROW > 500, USE, 7000 + USE.cumsum()), "only a part of the time"),
        ((7000 + USE.cumsum()) * np.where(ROW < 900, 1, 10), "unit changed"),
        (USE * with_rows(1, range(300, 400), 100), "unit changed"),
    ],
)
def test_a_column_that_changes_its_meaning_is_refused(load, values, cause):
    with pytest.raises(WattsplitError, match=cause):
        load({"Energy (kWh)": values})


@pytest.mark.parametrize("rows", [[0], [400, 401], ROW[-3:]])
def test_a_few_rows_in_another_unit_show_by_their_digits(load, rows):
    with pytest.raises(WattsplitError, match="unit changed"):
        load({"Energy (Wh)": with_rows(WATTS, rows, USE)})


@pytest.mark.parametrize(("days", "step"), [(1, "h"), (10, "D"), (70, "D")])
@pytest.mark.parametrize("kwh", [USE, NET, 0.03 + 0.08 * (USE > 0.4) + USE / 100])
def test_watt_hours_headed_kwh_are_asked_about(load, days, step, kwh):
    wh = column("Energy (kWh)", (kwh * 1000).round(), days, step)
    assert_totals(first_answer(load, wh, "unit"), wh / 1000)


@pytest.mark.parametrize(("days", "step"), [(7, "h"), (28, "D")])
@pytest.mark.parametrize("decimals", [0, 2])
def test_an_office_is_as_large_as_it_says(load, days, step, decimals):
    kwh = column("Energy (kWh)", OFFICE, days, step).round(decimals)
    assert_totals(load(kwh.to_csv()), kwh)


@pytest.mark.parametrize(
    ("values", "kwh"), [(OFFICE, OFFICE), (4 * OFFICE, 4 * OFFICE), (8000 + NET.cumsum(), NET[1:])]
)
def test_mains_that_is_not_in_watts_is_asked_about(load, values, kwh):
    text = pd.DataFrame({"mains": values}, TIME.rename("time")).to_csv()
    assert_totals(first_answer(load, text, "unit"), kwh)


def test_a_days_total_in_every_row_is_asked_about(load):
    daily = USE.reshape(-1, 24).sum(axis=1).repeat(24)
    assert_totals(first_answer(load, {"Usage (kWh)": daily}, "multiplier"), USE)
    assert_totals(load({"Usage (kWh)": daily / 24}), USE)


@pytest.mark.parametrize("other", [{"Power (W)": WATTS}, {"Reading (kWh)": 900 + USE.cumsum()}])
def test_energy_that_the_column_beside_it_contradicts(load, other):
    readings = first_answer(load, {"Usage (kWh)": 2 * USE} | other, "column")
    assert readings.import_kwh == pytest.approx(USE.sum(), abs=USE[0] + 0.01)


@pytest.mark.parametrize(
    ("rows", "junk"),
    [
        ([5, 200, 201], 19_000 + 97 * ROW),
        (range(100, 130), RNG.uniform(20_000, 49_000, len(ROW))),
        (ROW[ROW % 9 < 2], np.where(ROW % 9, 30_000, 40_000)),
        (range(300, 304), 60_000 + WATTS),
    ],
)
def test_readings_that_could_be_junk_or_a_load_are_asked_about(load, rows, junk):
    content = {"Power (W)": (watts := with_rows(WATTS, rows, junk))}
    assert_totals(first_answer(load, content, "max_kw"), np.delete(USE, rows))
    assert_totals(load(content, max_kw=5000), watts / 1000)


@pytest.mark.parametrize("rows", [[300], range(300, 304), ROW[-2:]])
def test_a_few_rows_in_a_smaller_unit_are_never_counted(load, rows):
    content = {"Usage (kWh)": with_rows(USE, rows, 1000 * USE)}
    assert_totals(answered(load, content, "max_kw"), np.delete(USE, rows))


def test_a_fast_charger_used_once_is_a_load(load):
    watts = WATTS + with_rows(0, range(100, 103), 22_000)
    assert_totals(load({"Power (W)": watts}), watts / 1000)


@pytest.mark.parametrize("limit", [0, -3, "many"])
def test_the_highest_power_must_be_one(load, limit):
    with pytest.raises(WattsplitError, match="`max_kw` to a number above 0"):
        load({"Power (W)": WATTS}, max_kw=limit)


@pytest.mark.parametrize(
    ("header", "values", "rows", "code"),
    [
        ("Power (W)", WATTS, range(200, 900), 88888),
        ("Power (W)", WATTS, ROW[::10], 8888.8),
        ("Usage (kWh)", USE, ROW[::10], 9.999),
        ("Usage (kWh)", USE, [700], -5422.75),
    ],
)
def test_a_loggers_code_is_a_gap(load, header, values, rows, code):
    assert_totals(load({header: with_rows(values, rows, code)}), np.delete(USE, rows))


def test_a_frozen_power_is_a_gap_and_an_estimate_is_not(load):
    rows = range(300, 500)
    frozen = load({"Power (W)": with_rows(WATTS, rows, 2817)})
    assert_totals(frozen, [*np.delete(USE, rows), 2.817])
    assert_totals(load({"Power (W)": with_rows(WATTS, rows, 561)}), with_rows(USE, rows, 0.561))


@pytest.mark.parametrize("idle", [0, np.nan])
def test_a_row_that_catches_up_keeps_its_energy(load, idle):
    kwh = with_rows(with_rows(USE, range(300, 500), idle), [500], USE[300:501].sum())
    readings = load({"Usage (kWh)": kwh})
    assert_totals(readings, USE)
    assert readings.table["mains"].max() == pytest.approx(np.delete(WATTS, range(300, 501)).max())


@pytest.mark.parametrize("bits", [16, 32])
def test_export_that_wraps_around_is_export(load, bits):
    assert_totals(load({"Power (W)": (NET * 1000).round() % 2**bits}), NET)


@pytest.mark.parametrize("nights", [True, False])
@pytest.mark.parametrize(
    "watts", [[12, 140, 420, 610, 380, 450, 130, 8], [0, 30, 210, 340, 190, 25]]
)
def test_an_inverters_winter_day_is_asked_about(load, watts, nights):
    day = pd.Series(watts, TIME[9 : 9 + len(watts)], name="Power (W)")
    day = day.reindex(TIME[:24], fill_value=0) if nights else day
    assert_totals(first_answer(load, day, "multiplier"), -day / 1000)


def test_import_and_export_that_are_swapped_are_asked_about(load):
    swapped = {"Delivered (kWh)": (-NET).clip(min=0), "Received (kWh)": NET.clip(min=0)}
    assert_totals(first_answer(load, swapped, "multiplier"), NET)


def test_a_net_register_below_zero_is_not_taken_for_use_with_its_sign_turned(load):
    kwh = column("Energy (kWh)", NET, 1)
    assert_totals(answered(load, kwh.cumsum() - 60, "kind"), kwh[1:])


def test_a_net_register_far_beyond_any_days_use_needs_no_question(load):
    kwh = column("Energy (kWh)", NET - NET[: 24 * 14].mean(), 14, "D")
    assert_totals(load((26_000 + kwh.cumsum()).to_csv()), kwh[1:])


def test_a_monthly_counter_with_a_few_days_of_export(load):
    kwh = column("Energy (kWh)", USE, step="D")
    kwh.iloc[[20, 21, 45, 60]] = -0.4
    assert_totals(answered(load, kwh.groupby(kwh.index.month).cumsum(), "kind"), kwh[1:])


def test_a_balance_is_known_by_its_even_falls(load):
    kwh = column("Units (kWh)", USE, 14, "D")
    balance = 1.1 * (top_up := kwh.sum() / 4) - (kwh.cumsum() + 8) % top_up
    assert_totals(answered(load, balance.round(4), "kind"), kwh[balance.diff() < 0])
    fading = pd.Series([21.0, 14.2, 13.9, 13.1, 12.9, 12.4, 17.0], kwh.index[:7], name=kwh.name)
    assert_totals(load(fading.to_csv()), fading)


def test_two_tariffs_registers_in_one_column(load):
    night = HOUR < 7
    dials = np.where(night, 3000 + (USE * night).cumsum(), 8000 + (USE * ~night).cumsum())
    assert_totals(load({"Reading (kWh)": dials}), np.delete(USE, [0, 7]))


@pytest.mark.parametrize(
    ("rows", "junk"), [([400, 401], np.where(ROW % 2, 21, -20)), ([9, 10, 11], 17 * (ROW % 3 + 1))]
)
def test_junk_that_runs_both_ways_or_starts_low_is_asked_about(load, rows, junk):
    kwh = with_rows(with_rows(USE, [100], 7.5), rows, junk)[: 24 * 21]
    content = pd.Series(kwh, TIME[: len(kwh)], name="Usage (kWh)")
    assert_totals(first_answer(load, content, "max_kw"), np.delete(kwh, rows))


@pytest.mark.parametrize(("code", "peak"), [(-2, 3), (8.888, 9.5)])
def test_a_code_within_the_sites_own_range_is_a_gap(load, code, peak):
    kwh = with_rows(with_rows(USE, [5], peak), rows := range(100, 160), code)
    assert_totals(load({"Usage (kWh)": kwh}), np.delete(kwh, rows))


def test_megawatt_hours_headed_kwh_are_asked_about(load):
    assert_totals(first_answer(load, {"Usage (kWh)": USE / 1000}, "unit"), USE)


def test_a_fridge_in_watt_hours_is_no_steady_business(load):
    wh = column("Energy (kWh)", np.random.default_rng(0).integers(60, 72, len(TIME)), 7)
    assert_totals(first_answer(load, wh, "unit"), wh / 1000)


def test_registers_that_cannot_both_be_right_are_refused(load):
    with pytest.raises(WattsplitError, match="same readings"):
        load({"Import (kWh)": USE, "Export (kWh)": USE})
    plant = {"Import (kWh)": NET.clip(min=0), "Export (kWh)": 1000 * (-NET).clip(min=0)}
    with pytest.raises(WattsplitError, match="units differed"):
        load(plant)
    assert load(plant, max_kw=4000).export_kwh == pytest.approx(plant["Export (kWh)"].sum())


def test_a_yield_in_rows_of_two_hours_is_asked_about(load):
    kwh = column("Energy (kWh)", SUN, step="2h")
    assert_totals(first_answer(load, kwh, "multiplier"), -kwh)


def test_a_yield_that_is_logged_only_by_day_is_not_held_through_the_night(load):
    kwh = column("Energy (kWh)", SUN * USE, 7)
    watts = (1000 * kwh[abs(kwh.index.hour - 12) <= 3]).rename("Power (W)")
    assert load(watts.to_csv(), multiplier=-1).export_kwh == pytest.approx(watts.sum() / 1000)


def test_a_net_register_that_runs_backwards_on_one_afternoon(load):
    kwh = np.array(
        [*[0.12] * 5, *[0.15] * 6, -0.2, -1, -0.8, 0.1, -0.5, 0.05, 1.1, *[0.2] * 5, 1.4]
    )
    dial = pd.Series(28_000 + kwh.cumsum(), TIME[:24], name="Energy (kWh)")
    assert_totals(load(dial.round(3).to_csv()), kwh[1:])


def test_readings_keep_what_the_user_called_real_when_given_a_zone(load):
    readings = load({"Power (W)": with_rows(WATTS, [9], 400_000)}, max_kw=500)
    assert read(readings, tz="Asia/Tokyo").import_kwh == pytest.approx(readings.import_kwh)
