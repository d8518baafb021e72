"""Faults in training data are reported and coped with."""

import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.readings import check_submeters, from_table
from wattsplit.simulate import simulate_home


@pytest.fixture
def site():
    random = np.random.default_rng(0)
    rows = 20_000
    kettle = 2000.0 * (np.convolve(random.random(rows) < 0.002, np.ones(15), "same") > 0)
    fridge = 90.0 * (np.cumsum(random.random(rows) < 0.01) % 2)
    mains = kettle + fridge + random.normal(300, 5, rows)
    time = pd.date_range("2024-06-01", periods=rows, freq="10s", tz="UTC")
    return pd.DataFrame({"mains": mains, "kettle": kettle, "fridge": fridge}, time)


def checked(table):
    readings = check_submeters(from_table(table))
    return readings.table, [finding.name for finding in readings.findings]


def test_sound_sites_are_left_alone(site):
    sun = 9000 * np.sin(np.arange(len(site)) * 2 * np.pi / 8640).clip(min=0)
    solar = site.assign(mains=site["mains"] - sun)
    clipped = site.assign(mains=site["mains"].clip(upper=1200))
    for table in (site.assign(idle=0.0, clock=1.5), solar, solar.assign(solar=-sun), clipped):
        result, findings = checked(table)
        assert findings == []
        np.testing.assert_array_equal(result, table)


def test_an_idle_clamp_that_picks_up_its_neighbour_is_not_taken_for_kw(site):
    assert checked(site.assign(idle=site["kettle"] / 1000))[1] == []


@pytest.mark.parametrize("columns", [["mains", "fridge"], ["fridge"]])
def test_spikes_become_gaps(site, columns):
    site.iloc[[100, 5000], 2] = 65_535
    table, findings = checked(site[columns])
    assert findings == ["submeter_spikes"]
    assert list(np.flatnonzero(table["fridge"].isna())) == [100, 5000]
    assert site["fridge"].iloc[100] == 65_535


@pytest.mark.parametrize("rows", [-4, 1, 360])
def test_a_lag_is_undone(site, rows):
    table, findings = checked(site.assign(kettle=site["kettle"].shift(rows)))
    assert findings == ["submeter_lag"]
    np.testing.assert_array_equal(table["kettle"][400:-400], site["kettle"][400:-400])


def test_runs_that_the_mains_does_not_show_become_gaps(site):
    site.iloc[:4000, 0] -= site["kettle"].iloc[:4000]
    table, findings = checked(site)
    assert findings == ["submeter_exceeds_mains"]
    assert table["kettle"].isna().sum() == (site["kettle"].iloc[:4000] > 0).sum()


@pytest.mark.parametrize("column", ["kettle", "fridge", "mains"])
@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_thousandfold_error_stops_the_run(site, column, factor):
    site[column] *= factor
    with pytest.raises(WattsplitError, match=r"far too large|a thousand times too small"):
        checked(site)


def test_a_load_in_kw_is_refused_even_when_it_lags_the_mains():
    home = simulate_home(days=4)
    table = home[["mains"]].assign(kettle=home["kettle"].shift(3) / 1000)
    with pytest.raises(WattsplitError, match="thousand times too small"):
        check_submeters(from_table(table))


def test_a_small_load_in_kw_is_refused_unless_its_header_says_watts():
    random = np.random.default_rng(0)
    time = pd.date_range("2024-06-01", periods=2000, freq="h", tz="UTC")
    lights = (abs(time.hour - 12) < 5) * random.uniform(2, 3, 2000)
    mains = random.uniform(40_000, 90_000, 2000)
    with pytest.raises(WattsplitError, match="thousand times too small"):
        checked(pd.DataFrame({"mains": mains, "lights": lights}, time))
    assert checked(pd.DataFrame({"mains": mains, "lights (W)": lights}, time))[1] == []
    checked(pd.DataFrame({"mains": mains, "idle": abs(random.normal(0, 0.5, 2000))}, time))
