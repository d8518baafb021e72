"""The histograms from which the survey takes its second opinion."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattsplit.model.habits import TYPICAL, nearby_days
from wattsplit.model.histograms import BINS, CHANNELS, HEIGHTS, histograms

RISE, FALL = 0, 1
HOURS = np.arange(364 * 24)


def counted(mains, clock=True):
    hours = HOURS[: len(mains)]
    calendar = np.where(clock, hours % 24, np.nan), hours // 24 % 7, hours / len(HOURS)
    typical = np.zeros((len(TYPICAL), len(mains)))
    rows = np.vstack([mains, nearby_days(mains), typical, *calendar], dtype=np.float32)
    return dict(zip(CHANNELS, histograms(rows), strict=True))


def charging(days, watts=3400):
    """A flat 200 W, and a charger from 06:00 to 09:00 on some days."""
    return np.float32(200 + watts * (days & (HOURS % 24 // 3 == 2)))


def test_a_daily_charger_piles_up_in_one_bin_at_its_hour():
    seen = counted(charging(True))
    (place,) = np.flatnonzero(seen["count"][RISE])
    assert np.geomspace(40, 16_000, BINS + 1)[place : place + 2] == pytest.approx(3400, rel=0.12)
    rises = {name: own[RISE, place] for name, own in seen.items()}
    ones = "count", "hour_sin", "rhythm", "busiest_hour", "again_next_day"
    assert rises == pytest.approx({name: float(name in ones) for name in CHANNELS}, abs=0.01)
    assert seen["hour_cos"][FALL, place] == pytest.approx(-(0.5**0.5), abs=0.01)


def test_weekends_and_winters_show_as_an_excess():
    weekends = counted(charging(HOURS // 24 % 7 > 4))
    assert weekends["count"][RISE].sum() == pytest.approx(2 / 7)
    assert weekends["weekend"][RISE].sum() == pytest.approx(2 / 7 * 5 / 7)
    assert weekends["again_next_day"][RISE].sum() == pytest.approx(1 / 7)
    winter = counted(charging(np.abs(HOURS / len(HOURS) - 0.5) > 0.25))
    assert winter["season_cos"][RISE].sum() == pytest.approx(1 / np.pi, abs=0.01)
    assert winter["mild_days"][RISE].sum() < -0.15


def test_without_a_clock_a_load_has_a_rhythm_and_no_hour():
    seen = counted(charging(True), clock=False)
    assert seen["rhythm"][RISE].sum() == pytest.approx(1)
    assert not np.any([seen["hour_cos"], seen["hour_sin"]])


def test_a_gap_is_no_step_and_no_day_without_one():
    mains = charging(True)
    mains[24 * 100 : 24 * 200] = np.nan
    assert counted(mains)["count"][[RISE, FALL]].sum(1) == pytest.approx(1)


@given(st.lists(st.floats(-1e6, 1e6, width=32) | st.just(np.nan), max_size=80))
def test_any_readings_give_at_most_an_event_an_hour(watts):
    seen = counted(np.float32([100, *watts]))
    assert all(own.shape == (HEIGHTS, BINS) for own in seen.values())
    assert all((np.abs(own) <= 2 * seen["count"] + 1e-4).all() for own in seen.values())
    assert seen["count"].sum(1).max() <= 24.001
