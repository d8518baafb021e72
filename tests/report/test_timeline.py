import base64
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import wattsplit
from wattsplit.insight.slots import Slots
from wattsplit.readings import Grid, Stretch
from wattsplit.report.gathering import gather
from wattsplit.report.page import Report
from wattsplit.report.timeline import MAX_CELLS, Trace, pack


def unpack(series):
    levels = np.frombuffer(zlib.decompress(base64.b64decode(series["values"])), "<i2")
    levels = np.where(levels == -32768, np.nan, levels).reshape(-1, series["size"])
    return {t["label"]: t["scale"] * row for t, row in zip(series["traces"], levels, strict=True)}


@given(
    values=st.lists(st.floats(-1e4, 1e4) | st.just(np.nan), min_size=1, max_size=60),
    step=st.integers(1, 20),
    cell=st.integers(20, 90),
    start=st.integers(-200, 400),
    size=st.integers(1, 12),
    keep=st.sampled_from(["mean", "max", "min"]),
)
def test_a_cell_holds_the_rows_that_start_in_it(values, step, cell, start, size, keep):
    rows = pd.Series(values)
    expected = rows.groupby((rows.index * step - start) // cell).agg(keep).reindex(range(size))
    stretch = Stretch(0, Grid(0, step, len(rows)))
    found = gather(rows.to_numpy(), [stretch], Grid(start, cell, size), keep)
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_coarse_stretch_fills_its_cells_beside_a_fine_one():
    stretches = [Stretch(0, Grid(0, 60, 2)), Stretch(2, Grid(150, 10, 6))]
    watts = np.array([5, 7, 1, 2, 3, 4, np.nan, 8.0])
    found = gather(watts, stretches, Grid(0, 30, 7))
    np.testing.assert_array_equal(found, [5, 5, 7, 7, np.nan, 2, 6])


def test_a_year_at_ten_seconds_keeps_its_peaks_and_energy_in_under_10_mb(rule_model):
    """Noise, in many parts and over the whole 16 bits, is the worst case for packing."""
    rng = np.random.default_rng(0)
    time = pd.date_range("2023-01-01", periods=365 * 8640, freq="10s", tz="Europe/London")
    watts = rng.uniform(0, 30_000, len(time) // 30).repeat(30).astype(np.float32)
    watts[1_234_567] = 32_000
    shares = {f"load {n}": 0.03 * n for n in range(1, 7)}
    model = rule_model(lambda x: [s * x[0] for s in shares.values()], dict.fromkeys(shares, "load"))
    split = wattsplit.split(pd.Series(watts, time), model)
    report = Report(split)
    assert len(report.html().encode()) < 10_000_000
    series = report.content["timeline"]["series"]
    traces = unpack(series)
    peak = traces["Highest reading"]
    assert (peak.max(), peak.argmax()) == (32_000, 1_234_567 * 10 // series["step"])
    assert traces["Meter"].sum() * series["step"] / 3.6e6 == pytest.approx(split.mains_kwh, 1e-4)


def test_the_most_cells_fit_beside_the_rest_of_a_page(split_of, evenings):
    assert len(Report(split_of(evenings)).html().encode()) + MAX_CELLS * 2 * 4 / 3 < 9_700_000


def test_a_short_period_comes_at_the_meters_own_step(split_of, evenings):
    report = Report(split_of(evenings))
    evening = pd.Timestamp("2024-04-10 17:30", tz="Europe/Berlin").value // 10**9
    assert report.series(cells=5000)["step"] > 900
    series = report.series(evening, evening + 3600, cells=5000)
    assert (series["start"], series["step"]) == (evening, 900)
    assert list(unpack(series)["Meter"]) == [200, 200, 2200, 2200]


def test_gaps_megawatts_and_the_clock_change_survive(evenings):
    watts = (1000 * evenings).mask(evenings.index.day == 9)
    readings = wattsplit.read(watts)
    series = pack(readings, [Trace("mains", "", readings.column("mains"))], Slots.of(readings))
    np.testing.assert_allclose(unpack(series)["mains"], watts, rtol=1e-3)
    change = pd.Timestamp("2024-03-31 01:00", tz="UTC").timestamp()
    assert series["offsets"] == [(series["start"], 3600), (change, 7200)]
