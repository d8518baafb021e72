"""Cumulative registers give their energy, whatever the logger did to them."""

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError, read

RISES = np.random.default_rng(0).integers(100, 900, 200) / 1000
TOTAL = 5000 + np.append(0, RISES.cumsum())


def counter(values, step="1h", **options):
    time = pd.date_range("2024-06-01", periods=len(values), freq=step, tz="UTC")
    return read(pd.DataFrame({"Reading (kWh)": values}, time).dropna(), **options)


def changed(rows, values):
    total = TOTAL.copy()
    total[rows] = values
    return total


@pytest.mark.parametrize(
    "values",
    [
        TOTAL,
        changed(50, 0),
        changed(slice(50, 90), 0),
        changed(50, TOTAL[50] - 140),
        changed(50, TOTAL[50] * 1000),
        changed(50, TOTAL[49] - 0.01),
        changed(slice(50, 90), np.nan),
        changed(slice(100, None), TOTAL[100:] - TOTAL[99]),
        (TOTAL + 94_950) % 100_000,
    ],
    ids=["clean", "zero", "zeros", "dip", "spike", "noise", "gap", "reset", "rollover"],
)
@pytest.mark.parametrize("cumulative", [False, True])
def test_the_total_is_what_was_used(values, cumulative):
    readings = counter(values, cumulative=cumulative)
    rolled = values[0] > 99_000  # the part of one row before the dial's end is unknown
    assert readings.import_kwh == pytest.approx(RISES.sum(), abs=0.9 if rolled else 1e-6)
    assert readings.export_kwh == 0
    assert readings.table["mains"].max() < 1800


def test_energy_across_a_gap_counts_but_is_in_no_row():
    readings = counter(changed(slice(50, 90), np.nan))
    assert readings.table["mains"].isna().sum() == 41
    assert readings.gap_import_kwh == pytest.approx(RISES[49:90].sum())


@pytest.mark.parametrize(
    ("values", "lost"),
    [
        (changed(0, 0), 0),
        (changed(slice(100, None), TOTAL[100:] + 40_000), 99),
        (changed(slice(100, None), TOTAL[100:] - 3000), 99),
    ],
)
def test_a_new_baseline_is_not_energy(values, lost):
    assert counter(values).import_kwh == pytest.approx(RISES.sum() - RISES[lost])


def test_one_daily_reset_is_neither_a_dip_nor_a_spike():
    day = [0, 0, 0.5, 0.6, 0.7, 0.9, 1.0, 1.1, 1.2, 3.0]
    values = [*day, 1.1, 1.2, 3.1, 3.2, 3.3]
    assert counter(values, cumulative=True).import_kwh == pytest.approx(3.0 + 3.3)


def test_a_net_register_runs_backwards_under_export():
    net = RISES * np.where(np.arange(200) % 24 < 6, -1, 1)
    readings = counter(5000 + np.append(0, net.cumsum()))
    np.testing.assert_allclose(readings.table["mains"], net * 1000, atol=1e-6)


def test_a_coarse_counter_is_averaged():
    total = np.floor(np.arange(8641) * 430 * 10 / 3600) / 1000  # 430 W, in whole Wh
    readings = counter(total, "10s")
    assert readings.step == 60
    assert readings.table["mains"].between(419, 481).all()
    assert readings.import_kwh == pytest.approx(total[-1])


@pytest.mark.parametrize(
    "kwh",
    [RISES, 0.1 + np.arange(200) % 48 / 100, 50 + np.sin(np.arange(200) / 4), np.full(200, 0.5)],
    ids=["noise", "sawtooth", "steady site", "constant"],
)
def test_energy_per_interval_is_not_taken_for_a_counter(kwh):
    assert counter(kwh).import_kwh == pytest.approx(kwh.sum())


def test_cumulative_is_refused_for_what_is_no_counter():
    with pytest.raises(WattsplitError, match="Leave out `cumulative`"):
        counter(RISES, cumulative=True)


def test_a_counter_that_was_stuck_catches_up_across_a_gap():
    readings = counter(changed(slice(50, 120), TOTAL[50]))
    assert readings.import_kwh == pytest.approx(RISES.sum())
    assert readings.table["mains"].max() < 1000


def test_a_jump_in_a_gap_is_a_new_meter_only_if_no_home_could_have_drawn_it():
    for jump, counted in ((100, True), (3000, False)):
        values = changed(slice(50, 98), np.nan)
        values[98:] += jump
        expected = RISES.sum() + (jump if counted else -RISES[49:98].sum())
        assert counter(values).import_kwh == pytest.approx(expected)


@pytest.mark.parametrize("rows", [[1], [1, 2]])
def test_yesterdays_total_flickering_back_counts_once(rows):
    days = RISES[:192].reshape(8, 24).cumsum(axis=1)
    days[1:, rows] = days[:-1, -1:]
    assert counter(days.ravel()).import_kwh == pytest.approx(RISES[1:192].sum())


def test_a_net_register_that_starts_again_each_day():
    net = np.tile(RISES[:24] * np.where(abs(np.arange(24) - 12) < 4, -1, 1), 8)
    readings = counter(net.reshape(8, 24).cumsum(axis=1).ravel(), kind="counter")
    np.testing.assert_allclose(readings.table["mains"], net[1:] * 1000)


def test_a_counter_in_whole_kwh_is_averaged_and_keeps_its_hours():
    readings = counter(np.floor(5000 + np.arange(769) * 0.13), "15min")
    assert (readings.step, readings.import_kwh) == (3600, pytest.approx(99))
    assert readings.table["mains"].between(400, 640).all()
