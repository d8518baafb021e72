import numpy as np
import pytest

from wattsplit.readings import from_table
from wattsplit.simulate import simulate_station
from wattsplit.simulate.station import LOADS


@pytest.fixture(scope="module")
def station():
    return simulate_station()


def test_it_has_the_papers_loads_days_and_step(station):
    readings = from_table(station)
    assert readings.appliances == list(LOADS)
    assert (len(readings.appliances), readings.step, len(station)) == (12, 900, 191 * 96)
    assert all(f"{name}_reactive" in station for name in LOADS)
    assert (station >= 0).all(axis=None)


def test_the_meter_is_the_loads_and_a_small_rest(station):
    rest = station["mains"] - station[list(LOADS)].sum(axis=1)
    assert rest.min() > 0
    assert rest.sum() < 0.05 * station["mains"].sum()


def test_its_electrical_quantities_agree(station):
    apparent = 3 * station["voltage"] * station["current"]
    power = np.hypot(station["mains"], station["mains_reactive"])
    np.testing.assert_allclose(apparent, power, rtol=1e-3)
    np.testing.assert_allclose(apparent * station["power_factor"], station["mains"], rtol=2e-3)


def test_every_mode_of_every_load_occurs(station):
    for name, load in LOADS.items():
        for watts in load.watts:
            assert np.isclose(station[name], watts, rtol=0.05).sum() > 50, (name, watts)


def test_the_seed_decides_the_readings():
    assert simulate_station(2, seed=1).equals(simulate_station(2, seed=1))
    assert not simulate_station(2, seed=1).equals(simulate_station(2, seed=2))
