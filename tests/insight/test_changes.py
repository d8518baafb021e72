import json
from datetime import date

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.insight import Tariff, bill, find_changes, find_insights
from wattsplit.insight.findings.steps import steps_in
from wattsplit.insight.period import limit_to

FLAT = Tariff.flat(0.25)


def changes(*arguments):
    found = find_changes(*arguments)
    json.dumps(found.to_dict(), allow_nan=False)
    return found


@pytest.mark.parametrize(
    ("start", "end", "hours"),
    [
        ("2024-03", "2024-03", 31 * 24 - 1),
        (date(2024, 3, 5), "2024/3/6", 48),
        ("2024-03-05 06:00", pd.Timestamp("2024-03-05 08:00"), 2),
        ("2024-04-30 20:00Z", None, 3),
        (None, "2024-02-01", 24),
        ("2020", "2030", 90 * 24 - 1),
    ],
)
def test_a_period_takes_in_its_last_day_or_month(known, steady, start, end, hours):
    split = limit_to(known(steady("2024-02-01", "2024-05-01", kiln=600, other=400)), start, end)
    assert split.energy["kwh"].tolist() == pytest.approx([0.6 * hours, 0.4 * hours])
    assert bill(split, FLAT).total == hours * 0.25


def test_a_period_in_utc_readings_follows_the_tariffs_clock(known, steady, tariff):
    split = known(steady("2024-06-01", "2024-09-01", zone="UTC", other=1000))
    mine = tariff("[import]\nprice = 1\n")
    assert bill(limit_to(split, "2024-07", "2024-07", mine.tzinfo), mine).months[
        "total"
    ].tolist() == [744]


def test_a_period_leaves_out_what_its_readings_cannot_show(known, steady):
    days = steady("2024-01-01", "2024-03-01", "D", "UTC", kiln=np.nan, other=500)
    parts = pd.concat([days, steady("2024-03-01", "2024-04-01", zone="UTC", kiln=100, other=400)])
    split = known(parts, meter=parts.sum(axis=1))
    split.table["other"] = parts["other"].to_numpy()
    assert limit_to(split, None, "2024-01").to_dict()["cannot_be_seen"] == ["kiln"]
    assert limit_to(split, "2024-03").energy["kwh"]["kiln"] == pytest.approx(74.4)


def test_periods_share_what_a_counter_counted_across_gaps(known, steady):
    parts = steady("2024-02-01", "2024-04-01", zone="UTC", other=1000)
    counter = (parts["other"].cumsum() / 2000).to_frame("kWh total")
    split = known(parts, meter=counter.drop(counter["2024-03-10":"2024-03-11"].index))
    months = [limit_to(split, month, month).readings for month in ("2024-02", "2024-03")]
    assert [own.gap_import_kwh for own in months] == [0, split.readings.gap_import_kwh] != [0, 0]


@pytest.mark.parametrize(
    ("start", "end", "said"),
    [
        ("01/02/2024", None, "year first"),
        ("2024-13", None, "no date"),
        ("2025", None, "from 2024-02-01 to 2024-02-29"),
        ("2024-02-20", "2024-02-10", "no readings"),
    ],
)
def test_a_period_that_is_none_is_refused(known, steady, start, end, said):
    with pytest.raises(WattsplitError, match=said):
        limit_to(known(steady("2024-02-01", "2024-03-01", other=1)), start, end)


def test_the_last_whole_month_is_explained_by_part(known, steady):
    parts = steady("2023-08-01", "2024-09-10", "h", air_conditioner=0, other=500)
    parts.loc["2024-08", ["air_conditioner", "other"]] = 250, 550
    parts.loc["2023-08", "air_conditioner"] = 500
    parts.loc["2024-07-10"] = np.nan
    before, year, _ = changes(known(parts)).months
    assert before.message == (
        "August 2024 took 595 kWh: 223 kWh more than July 2024, about 186 of it from the air "
        "conditioner. Gaps are filled in at the month's own rate."
    )
    assert before.parts == pytest.approx({"air_conditioner": 186, "other": 37.2})
    assert (year.against, year.against_kwh) == ("2023-08", 744)
    assert (
        "149 kWh less than August 2023, from the air conditioner (about -186 kWh)" in year.message
    )


def test_the_highest_month_is_set_against_the_lowest(known, steady):
    parts = steady("2024-04-01", "2024-10-01", "h", air_conditioner=0, other=500)
    parts.loc["2024-07", "air_conditioner"], parts.loc["2024-04", "other"] = 1000, 400
    split = known(parts, doubt=0.9)  # too unsure to be named
    assert changes(split).months[-1].message == (
        "July 2024, the highest month, took 1,116 kWh: 828 kWh more than April 2024, the lowest. "
        "That is 36.0 kWh a day against 9.6."
    )


@pytest.fixture
def car(steady):
    """Two years, with 14 kWh into a car on every other night."""
    parts = steady("2023-01-01", "2025-01-01", "h", "UTC", ev=0, always_on=100, other=300)
    parts.loc[(parts.index.hour < 2) & (np.arange(len(parts)) // 24 % 2 == 0), "ev"] = 7000
    return parts


def test_a_yearly_cost_counts_from_when_the_load_began(known, car):
    car.loc[:"2024-06-30", "ev"] = 0
    split = known(car)
    (load,) = changes(split, FLAT).loads
    assert (load.name, load.part, load.evidence["date"]) == ("load_appeared", "ev", "2024-07-02")
    (routine,) = (own for own in find_insights(split, FLAT) if own.name == "routine")
    assert [load.money_per_year, routine.money_per_year] == pytest.approx([7 * 365 / 4] * 2, 0.01)
    assert routine.evidence["kwh_a_day"] == pytest.approx(7, 0.01)


def test_a_load_that_vanished_costs_nothing_a_year(known, car):
    car.loc["2024-07-01":, "ev"] = 0
    split = known(car)
    (load,) = changes(split, FLAT).loads
    assert load.name == "load_vanished" and "saves about 6" in load.message
    assert [own.name for own in find_insights(split, FLAT) if own.money_per_year] == ["always_on"]


def test_always_on_is_priced_at_its_present_level(known, car):
    car.loc["2024-03-01":, "always_on"] = 250
    split = known(car)
    (load,) = changes(split, FLAT).loads
    assert "went from about 100 W to 250 W around 2024-03-01" in load.message
    (found,) = (own for own in find_insights(split, FLAT) if own.name == "always_on")
    assert (found.evidence["watts"], found.money_per_year) == pytest.approx((250, 547.88))


def test_seasons_and_holidays_are_no_steps_but_a_new_heater_is():
    rng, day = np.random.default_rng(0), np.arange(900)
    winter = np.cos(2 * np.pi * day / 365).clip(min=0) * 20 * rng.uniform(0.5, 1.5, len(day))
    habit = rng.poisson(2, len(day)) * ((day < 400) | (day > 421)) * 1.0
    assert steps_in(winter, True, 0.3) == steps_in(winter[:400], True, 0.3) == []
    assert steps_in(habit, False, 0.3) == []
    (step,) = steps_in(winter * (day > 650), True, 0.3)
    assert step.kind == "appeared" and 650 <= step.day <= 680
    came_and_went = steps_in(habit * (day >= 500) * (day < 700), False, 0.3)
    assert [step.kind for step in came_and_went] == ["appeared", "vanished"]


def test_abnormal_days_are_judged_by_their_own_weekday(known, steady):
    parts = steady("2024-01-01", "2024-07-01", "h", "UTC", kiln=0, solar=0, other=1000)
    parts.loc[parts.index.day_of_week < 5, "other"] = 5000
    parts["other"] *= np.random.default_rng(0).uniform(0.9, 1.1, len(parts) // 24).repeat(24)
    parts.loc[parts.index.hour.isin(range(10, 15)), "solar"] = -10_000
    parts.loc["2024-05-05", "solar"] = 0  # a dull day
    parts.loc["2024-03-09":"2024-03-10", "kiln"] = 4000  # left on over a weekend
    parts.loc["2024-04-01", "other"] = 1000  # a holiday
    parts.loc["2024-02-06 03:00":"2024-02-06 20:00"] = np.nan
    days = changes(known(parts)).days
    assert [(own.first, own.last, own.part) for own in days] == [
        ("2024-03-09", "2024-03-10", "kiln"),
        ("2024-04-01", "2024-04-01", None),
    ]
    assert days[1].message.startswith("Monday 2024-04-01 took 24.0 kWh, where 1")


def test_nothing_is_said_of_a_few_days(known, steady):
    assert not changes(known(steady("2024-02-01", "2024-02-04", other=100)))
