import json
from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit import WattsplitError
from wattsplit.insight import Tariff, day_pattern, find_insights, runs, week_pattern
from wattsplit.insight.findings.drift import drift_in
from wattsplit.model.card import Spread

FLAT = Tariff.flat(0.30)
NIGHT = "[import]\nprice = 0.30\n[[import.periods]]\nhours = '23:00-07:00'\nprice = 0.10\n"


def named(name, *arguments):
    insights = find_insights(*arguments)
    json.dumps([asdict(insight) for insight in insights], allow_nan=False)
    return [insight for insight in insights if insight.name.startswith(name)]


def daily(parts, part, start, end, watts):
    parts.iloc[
        parts.index.indexer_between_time(start, end, include_end=False), parts.columns.get_loc(part)
    ] = watts
    return parts


@pytest.fixture
def month(steady):
    """Four weeks from a Monday, with a dishwasher that takes 2 kWh from 19:00."""
    parts = steady("2024-06-03", "2024-07-01", "15min", dishwasher=0, always_on=100, other=200)
    return daily(parts, "dishwasher", "19:00", "21:00", 1000)


def test_runs_bridge_a_programmes_pauses_and_drop_flickers(known, steady):
    parts = steady("2024-06-03", "2024-06-05", "1min", dishwasher=0, fridge=0, other=100)
    for part in ("dishwasher", "fridge"):
        daily(daily(parts, part, "19:00", "19:30", 2000), part, "19:40", "20:10", 1000)
    found = runs(split := known(daily(parts, "dishwasher", "03:00", "03:01", 50)), "dishwasher")
    assert [f"{time:%d %H:%M}" for time in found["start"]] == ["03 19:00", "04 19:00"]
    assert found.loc[1, ["minutes", "kwh", "peak_w"]].tolist() == [70, 1.5, 2000]
    assert runs(split, "fridge")["kwh"].tolist() == [1, 0.5] * 2
    with pytest.raises(WattsplitError, match="dishwasher, fridge"):
        runs(split, "other")


def test_patterns_are_on_the_local_clock_and_skip_gaps(known, month, tariff):
    month.loc["2024-06-10":"2024-06-12"] = np.nan
    split = known(month.tz_convert("UTC"))
    day = day_pattern(split, tariff(NIGHT).tzinfo)
    assert day.loc[18:21, "dishwasher"].tolist() == pytest.approx([0, 1000, 1000, 0])
    assert week_pattern(split).loc[(0, 18), "mains"] == pytest.approx(1300)


def test_always_on(known, month):
    (found,) = named("always_on", known(month, doubt=0.1), FLAT)
    assert found.money_per_year == pytest.approx(0.1 * 8766 * 0.30)
    assert found.message.endswith("100 W and costs about 263 a year at this rate (237 to 289).")
    (found,) = named("always_on", known(month))
    assert found.money_per_year is None and "877 kWh a year" in found.message


def test_always_on_from_the_meter_alone(known, month):
    (found,) = named("always_on", known(month.drop(columns="always_on")), FLAT)
    assert found.evidence["watts"] == 200


def test_one_season_does_not_stand_for_a_year(known, month, tariff):
    seasonal = tariff(NIGHT + "months = 'jun-aug'")
    assert [f.money_per_year for f in find_insights(known(month), seasonal)] == [None] * 4
    (heating,) = named("routine", known(month.rename(columns={"dishwasher": "heat_pump"})), FLAT)
    assert heating.money_per_year is None and "16.80 in these 28 days" in heating.message


def test_two_winters_count_as_one(known, steady):
    parts = steady("2022-11-01", "2024-03-01", "1h", "UTC", heat_pump=0, other=100)
    parts.loc[(parts.index.month == 12) & (parts.index.hour < 10), "heat_pump"] = 1000
    (found,) = named("routine", known(parts), FLAT)
    assert found.money_per_year == pytest.approx(310 * 0.30)


def test_out_of_hours(known, month, tariff):
    hours = "mon-fri 08:10-20:00"
    (found,) = named("out_of_hours", known(month), FLAT, hours)
    kwh = 4 * (0.3 * (168 - 5 * (11 + 50 / 60)) + 5 * 1 + 2 * 2)
    assert (found.evidence["kwh"], found.evidence["money"]) == pytest.approx((kwh, kwh * 0.3))
    assert found.evidence["largest_part"] == "dishwasher"
    utc = known(month.tz_convert("UTC"))
    for split, zone in ((utc, "Europe/London"), (known(month), "UTC")):
        (same,) = named("out_of_hours", split, tariff(NIGHT, zone), hours)
        assert same.evidence["kwh"] == pytest.approx(kwh)
    with pytest.raises(WattsplitError, match="tz="):
        find_insights(utc, FLAT, hours)


def test_moving_to_cheap_hours(known, month, tariff):
    (found,) = named("shift", known(month), tariff(NIGHT))
    assert (found.name, found.part) == ("shift_to_cheap", "dishwasher")
    assert found.money_per_year == pytest.approx(2 * 0.20 * 365.25)
    assert named("shift", known(month), FLAT) == []
    assert named("shift", known(month.rename(columns={"dishwasher": "oven"})), tariff(NIGHT)) == []


def test_a_load_too_long_for_the_cheap_hours_is_not_squeezed(known, month, tariff):
    (found,) = named("shift", known(month), tariff(NIGHT.replace("23:00-07:00", "23:30-00:30")))
    assert found.evidence["money"] == pytest.approx(28 * 0.20)


def test_no_move_sets_a_new_peak(known, month, tariff):
    daily(month, "other", "23:00", "07:00", 1000)
    assert named("shift", known(month), tariff(NIGHT))
    assert named("shift", known(month), tariff(NIGHT + "[[demand]]\nprice_per_kw = 9")) == []


def test_moving_to_the_sun_gives_up_the_export_credit(known, month, tariff):
    split = known(daily(month.assign(solar=0.0), "solar", "11:00", "13:00", -800))
    (found,) = named("shift", split, tariff("[import]\nprice = 0.3\n[export]\nprice = 0.1"))
    assert (found.name, found.evidence["best_start"]) == ("shift_to_sun", "11:00")
    assert found.evidence["money"] == pytest.approx(28 * 2 * 0.5 * 0.2)
    assert found.money_per_year is None
    assert "save 28 kWh in these 28 days" in named("shift", split)[0].message


def test_peaks(known, month, tariff):
    (found,) = named("peaks", known(month))
    assert found.evidence["share_of_dishwasher"] == pytest.approx(1 / 1.3, abs=1e-4)
    (found,) = named("demand_peaks", known(month), tariff(NIGHT + "[[demand]]\nprice_per_kw = 30"))
    assert (found.part, found.evidence["money"]) == ("dishwasher", pytest.approx(1.3 * 28))


def test_routine(known, month):
    (found,) = named("routine", known(month), FLAT)
    assert found.message == (
        "The dishwasher runs about once a day, mostly between 19:00 and 21:00. "
        "A typical run takes 2 h and 2.0 kWh. It costs about 219 a year at this rate."
    )


def test_runs_times_a_typical_run_is_what_was_used(known, month):
    parts = daily(month, "dishwasher", "08:00", "09:00", 1000)
    parts["dishwasher"] *= (parts.index.day < 15) | (parts.index.hour > 12)
    (found,) = named("routine", known(parts))
    assert "runs about 10 times a week" in found.message
    total = found.evidence["runs"] * found.evidence["run_kwh"]
    assert total == pytest.approx(parts["dishwasher"].sum() / 4000, rel=1e-3)


def test_runs_of_very_different_sizes_have_no_typical_one(known, month):
    for hour in range(0, 12, 2):
        daily(month, "dishwasher", f"{hour}:00", f"{hour}:30", 250)
    (found,) = named("routine", known(month))
    assert found.message.startswith("The dishwasher uses about 2.8 kWh a day")


def test_a_load_with_no_distinct_runs_gives_its_daily_use(known, month):
    (found,) = named("routine", known(month.assign(dishwasher=0.0, freezer=50.0)))
    assert found.message == "The freezer uses about 1.2 kWh a day."


def test_nothing_is_said_that_the_range_cannot_support(known, month, tariff):
    assert len(find_insights(known(month, doubt=0.3), tariff(NIGHT))) == 4
    assert find_insights(known(month, doubt=0.9), tariff(NIGHT)) == []


@pytest.mark.parametrize(
    ("part", "rise", "doubt", "shown"),
    [
        ("fridge", 1.6, 0.2, True),
        ("compressor", 1.6, 0.2, True),
        ("fridge", 1.25, 0.0, False),
        ("fridge", 1.6, 0.5, False),
        ("heat_pump", 1.6, 0.0, False),
    ],
)
def test_drift(known, steady, part, rise, doubt, shown):
    parts = steady("2024-06-01", "2024-08-01", "1h", **{part: 50, "other": 100})
    parts.loc["2024-07-10":, part] *= rise
    found = named("drift", known(parts, doubt=doubt), FLAT)
    assert [f.money_per_year for f in found] == pytest.approx([0.03 * 8766 * 0.3] * shown, abs=0.01)


def test_drift_is_priced_in_a_currency_with_a_symbol(known, steady):
    parts = steady("2024-06-01", "2024-08-01", "1h", fridge=50, other=100)
    parts.loc["2024-07-10":, "fridge"] = 80
    (found,) = named("drift", known(parts, doubt=0.05), FLAT.model_copy(update={"currency": "€"}))
    assert "about €79 a year" in found.message


@pytest.mark.parametrize("sun", [0, -2000])
def test_a_rise_that_only_the_meter_can_show(known, steady, sun):
    parts = steady("2024-06-01", "2024-08-01", "1h", fridge=50, other=50, solar=0)
    daily(daily(parts, "solar", "09:00", "17:00", sun), "other", "17:00", "21:00", 900)
    assert named("base_drift", known(parts), FLAT) == []
    parts.loc["2024-07-10":, "fridge"] = 110
    assert named("base_drift", known(parts), FLAT) == []  # the fridge is named instead
    assert named("base_drift", known(parts.rename(columns={"fridge": "heat_pump"})), FLAT) == []
    (found,) = named("base_drift", known(parts, doubt=0.9), FLAT)
    assert (found.evidence["before_w"], found.evidence["lately_w"]) == (100, 160)
    assert found.evidence["money"] == pytest.approx(0.06 * (16 if sun else 24) * 14 * 0.3)


def test_drift_is_neither_a_few_bad_days_nor_last_years_summer():
    assert drift_in(np.r_[[50.0] * 60, [100] * 8]) is None
    summers = np.where(abs(np.arange(560) % 365 - 190) < 30, 80.0, 50)
    assert drift_in(summers[:195])
    assert drift_in(summers) is None
    assert drift_in(summers + 30 * (np.arange(560) > 530))


def household(steady, seed, after):
    """A washer at random times on random days, and a dryer that starts `after` its start."""
    rng = np.random.default_rng(seed)
    parts = steady("2024-04-01", "2024-06-24", "5min", washing_machine=0, dryer=0, other=100)
    for day in np.flatnonzero(rng.random(83) < 0.5):
        start = day * 288 + rng.integers(8 * 12, 19 * 12)
        parts.iloc[start : start + 18, 0] = 500
        if after is not None:
            parts.iloc[start + after : start + after + 12, 1] = 2000
    return parts


@pytest.mark.parametrize(("after", "name"), [(18, "follows"), (22, "follows"), (2, "together")])
def test_linked_appliances(known, steady, after, name):
    insights = find_insights(known(household(steady, 0, after)))
    (found,) = [f for f in insights if f.name in ("follows", "together")]
    assert (found.name, found.evidence["times"]) == (name, found.evidence["runs"])
    assert name == "together" or found.part == "dryer"


@pytest.mark.parametrize("seed", range(8))
def test_the_time_of_day_is_no_link(known, steady, seed):
    """All run at breakfast, which is later at weekends, and the clock changes on the way."""
    rng = np.random.default_rng(seed)
    parts = steady("2024-03-04", "2024-05-27", "5min", kettle=0, toaster=0, kiln=0, other=100)
    days = pd.date_range("2024-03-04", "2024-05-26")
    for column in range(3):
        minutes = np.where(days.day_of_week > 4, 600, 420) + 5 * rng.integers(3, size=len(days))
        starts = (days + pd.to_timedelta(minutes, "min"))[rng.random(len(days)) < 0.7]
        parts.iloc[parts.index.tz_localize(None).searchsorted(starts), column] = 2000
    assert not {"follows", "together"} & {f.name for f in find_insights(known(parts))}


@pytest.mark.parametrize("watts", [0, -500, 300])
def test_a_dull_or_short_file_breaks_nothing(known, steady, tariff, watts):
    split = known(steady("2024-06-03 22:00", "2024-06-04 02:00", dishwasher=0, other=watts))
    found = find_insights(split, tariff(NIGHT + "[[demand]]\nprice_per_kw = 9"), "mon 09:00-17:00")
    assert {f.name for f in found} == ({"out_of_hours", "demand_peaks"} if watts > 0 else set())
    assert runs(split, "dishwasher").empty


def test_daily_readings_say_nothing_of_the_time_of_day(known, steady):
    fine = steady("2024-06-03", "2024-07-01", "1h", "UTC", other=100)
    daily(fine, "other", "08:00", "20:00", 900)
    parts = pd.concat([fine, steady("2024-07-01", "2024-07-22", "24h", "UTC", other=500)])
    split = known(parts.tz_localize(None))
    found = {insight.name: insight for insight in find_insights(split, FLAT, "08:00-20:00")}
    assert set(found) == {"always_on", "out_of_hours"}
    assert found["always_on"].evidence["watts"] == 100
    closed = found["out_of_hours"].evidence
    assert (closed["share"], closed["watts"], closed["days"]) == (0.1, 100, 28)
    assert day_pattern(split).loc[3, "mains"] == pytest.approx(100)


def test_runs_are_judged_by_the_step_that_shows_them(rule_model, steady):
    model = rule_model(lambda x: [2000.0 * (x[0] > 1000)], {"kettle": "load"}, step=60)
    (network,) = model.networks
    sure = {"spreads": (Spread(days=1, below=1, above=1),)}
    kettle = network.card.appliances[0].model_copy(update=sure)
    network.card = network.card.model_copy(update={"appliances": (kettle,)})
    model = replace(model, card=model.card.model_copy(update={"networks": (network.card,)}))
    fine = daily(
        steady("2024-06-03", "2024-06-07", "1min", mains=100), "mains", "7:00", "7:04", 2100
    )
    watts = pd.concat([steady("2024-05-03", "2024-06-03", "1h", mains=100), fine])
    (found,) = named("routine", wattsplit.split(watts, model))
    assert found.evidence["run_minutes"] == 4


def test_two_days_make_no_pattern(known, month):
    parts = month[:"2024-06-04"].assign(dishwasher=0.0, kettle=0.0)
    for hour in range(12, 17):
        daily(parts, "kettle", f"{hour}:00", f"{hour}:30", 2000)
    (found,) = named("routine", known(parts))
    assert found.message.startswith("The kettle runs about 5 times a day. ")
