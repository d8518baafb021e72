"""Stamped rows go onto regular clocks."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattsplit import WattsplitError
from wattsplit.readings import from_table
from wattsplit.readings.resample import CACHED_ROWS
from wattsplit.readings.steps import SECOND_US, find_spans

START = pd.Timestamp("2024-06-01", tz="UTC")


def log(waits, watts=None, start=START):
    seconds = np.append(0, np.cumsum(waits))
    watts = np.random.default_rng(0).uniform(50, 900, len(seconds)) if watts is None else watts
    return pd.DataFrame({"mains": watts}, start + pd.to_timedelta(seconds, "s"))


def steps(readings):
    return [stretch.step for stretch in readings.stretches]


def names(readings):
    return {finding.name for finding in readings.findings}


@pytest.mark.parametrize("step", [1, 7, 10, 1800, 3600, 86400])
def test_a_regular_clock_keeps_its_stamps_and_is_not_copied(step):
    table = log([step] * 50, start=START + pd.Timedelta(seconds=3))
    readings = from_table(table)
    assert steps(readings) == [step]
    assert list(readings.table.index) == list(table.index)
    assert np.shares_memory(readings.column("mains"), table["mains"].to_numpy())


def test_rows_are_sorted_and_counted_once_and_infinity_is_a_gap():
    table = log([10] * 20)
    table.iloc[4] = np.inf
    readings = from_table(pd.concat([table, table.iloc[5:9]]).sample(frac=1, random_state=0))
    np.testing.assert_array_equal(readings.table["mains"], table["mains"].replace(np.inf, np.nan))
    assert names(readings) == {"repeated_rows"}


@pytest.mark.parametrize("lost", [0.01, 0.2, 0.45])
def test_lost_rows_stay_gaps_in_one_stretch(lost):
    table = log([10] * 5000)
    kept = table[np.random.default_rng(1).random(len(table)) > lost]
    readings = from_table(kept)
    assert steps(readings) == [10]
    pd.testing.assert_series_equal(
        readings.table["mains"].dropna(), kept["mains"], check_names=False, check_index_type=False
    )


def test_a_long_gap_costs_no_rows_but_blank_rows_stay():
    assert [s.grid.size for s in from_table(log([1] * 99 + [3e7] + [1] * 99)).stretches] == [
        100
    ] * 2
    table = log([1] * 9999)
    table.iloc[100:9000] = np.nan
    assert len(from_table(table).table) == 10_000


@pytest.mark.parametrize(
    ("waits", "step"),
    [
        (lambda random: random.normal(10, 0.7, 20_000), 10),
        (lambda random: random.integers(9, 12, 20_000), 10),
        (lambda random: random.uniform(20, 100, 20_000), 60),
        (lambda random: random.exponential(7, 20_000), 5),
        (lambda random: np.full(20_000, 0.2), 1),
    ],
)
def test_irregular_stamps_go_to_a_round_step_with_their_energy(waits, step):
    waits = waits(np.random.default_rng(2))
    table = log(waits)
    readings = from_table(table)
    assert steps(readings) == [step]
    assert not readings.table["mains"].isna().any()
    assert readings.import_kwh == pytest.approx(table["mains"].iloc[:-1] @ waits / 3.6e6, rel=1e-3)


def test_irregular_rows_are_weighted_by_time():
    readings = from_table(log([2, 8, 11, 9, 10.5, 9.5, 10.2], [1000, 0, 0, 0, 0, 0, 0, 0]))
    assert readings.table["mains"].iloc[0] == pytest.approx(200)


def test_an_outage_in_an_irregular_log_is_a_gap():
    waits = np.random.default_rng(3).uniform(5, 15, 5000)
    waits[2000] = 7200
    assert from_table(log(waits)).table["mains"].isna().sum() == pytest.approx(720, abs=2)


@pytest.mark.parametrize("poll", [1, 10])
def test_values_logged_on_change_are_held(poll):
    random = np.random.default_rng(4)
    waits = poll * random.lognormal(1.5, 1.8, 3000).clip(1, 3000).round()
    table = log(waits, np.cumsum(random.integers(1, 7, 3001)) % 7 * 300.0)
    readings = from_table(table)
    assert len(readings.stretches) == 1
    assert readings.import_kwh == pytest.approx(table["mains"].iloc[:-1] @ waits / 3.6e6, rel=1e-3)


def test_a_heartbeat_does_not_fragment_a_log():
    waits = np.tile([*[5] * 40, *[300] * 20], 30)
    table = log(waits)
    readings = from_table(table)
    assert steps(readings) == [5]
    assert readings.import_kwh == pytest.approx(table["mains"].iloc[:-1] @ waits / 3.6e6, rel=1e-3)


@given(st.lists(st.sampled_from([1, 10, 60, 900, 1800, 3600]), min_size=2, max_size=4, unique=True))
def test_each_step_gets_its_own_stretch(mixed):
    waits = np.concatenate([[step] * max(24, 3600 // step) for step in mixed])
    table = log(waits[:-1])
    readings = from_table(table)
    assert steps(readings) == mixed
    assert list(readings.table.index) == list(table.index)
    assert readings.import_kwh == pytest.approx(table["mains"] @ waits / 3.6e6)


@given(
    st.lists(st.sampled_from([0.3, 1, 7, 10, 60, 3600, 1e5]), min_size=1, max_size=8),
    st.randoms(),
)
def test_stretches_never_overlap_whatever_the_stamps(kinds, random):
    waits = [
        k * random.choice([1, 1, 1, 1.1, 2]) for k in kinds for _ in range(random.randint(1, 20))
    ]
    readings = from_table(log(waits, 100.0))
    grids = [stretch.grid for stretch in readings.stretches]
    assert all(a.end <= b.start for a, b in pairwise(grids))
    assert sum(grid.size for grid in grids) == len(readings.table)
    np.testing.assert_allclose(readings.table["mains"].dropna(), 100)


def test_a_stray_stamp_is_left_out():
    table = log([1] * 500)
    table.loc[pd.Timestamp(0, tz="UTC")] = 5.0
    readings = from_table(table)
    assert (len(readings.table), readings.span_seconds) == (501, 501)
    assert "stray_stamps" in names(readings)


@pytest.mark.parametrize("step", ["10s", "15min", "1h"])
@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/London", "2024-10-26"),
        ("Europe/Helsinki", "2024-03-30"),
        ("America/Chicago", "2024-11-02"),
        ("America/Chicago", "2024-03-09"),
        ("Australia/Sydney", "2024-04-06"),
    ],
)
def test_wall_clock_stamps_are_kept_through_a_clock_change(zone, day, step):
    time = pd.date_range(day, pd.Timestamp(day) + pd.Timedelta(days=2), freq=step, tz=zone)
    readings = from_table(pd.DataFrame({"mains": 500.0}, time.tz_localize(None)))
    assert readings.table.index.equals(time.tz_localize(None))
    assert [stretch.grid.size for stretch in readings.stretches] == [len(time)]
    assert names(readings) == {"no_zone"}


def test_a_repeated_hour_of_irregular_stamps_is_not_folded_into_one():
    waits = np.random.default_rng(5).uniform(8, 12, 9000)
    table = log(waits, 1000.0, pd.Timestamp("2024-10-26 12:00", tz="Europe/Berlin"))
    assert from_table(table.tz_localize(None)).import_kwh == pytest.approx(waits.sum() / 3600, 1e-3)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (log([]), "only one reading"),
        (log([1]).iloc[:0], "no readings"),
        (log([1]).reset_index(drop=True), "no times"),
        (log([86400 * 30] * 600), "limit is 40 years"),
        (log(np.tile([1, 1, 1, 1900], 20_000), 1.0), "would fill"),
    ],
)
def test_refusals(table, cause):
    with pytest.raises(WattsplitError, match=cause):
        from_table(table)


@pytest.mark.parametrize("count", [12, 30, 90])
@pytest.mark.parametrize("seed", range(4))
def test_a_short_log_with_no_pace_is_held(count, seed):
    random = np.random.default_rng(seed)
    waits = random.lognormal(6, 1, count).round()
    waits[5] = 40_000
    watts = np.append(random.uniform(100, 3000, count), 0)
    assert from_table(log(waits, watts)).import_kwh == pytest.approx(
        watts[:-1] @ waits / 3.6e6, 1e-3
    )


def test_an_outage_in_a_short_log_on_a_clock_stays_a_gap():
    waits = np.array([*[60] * 15, 36_000, *[60] * 15])
    watts = np.random.default_rng(0).uniform(100, 3000, 32)
    assert from_table(log(waits, watts)).import_kwh == pytest.approx(watts.sum() / 60_000)


@pytest.mark.parametrize("row", [CACHED_ROWS - 1, CACHED_ROWS, CACHED_ROWS + 1])
def test_one_late_stamp_in_a_long_log_is_seen(row):
    stamps = np.arange(CACHED_ROWS + 3) * 10 * SECOND_US
    np.testing.assert_array_equal(find_spans(stamps).ends, stamps + 10 * SECOND_US)
    stamps[row] += SECOND_US
    assert find_spans(stamps).ends[row - 1] == stamps[row]
