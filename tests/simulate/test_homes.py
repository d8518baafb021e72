import numpy as np
import pandas as pd
import pytest

from wattsplit.simulate import OWNED, simulate_device, simulate_home


def test_a_home_follows_its_seed_and_holds_its_parts():
    home = simulate_home(days=2, seed=1, solar_w=3000)
    pd.testing.assert_frame_equal(home, simulate_home(days=2, seed=1, solar_w=3000))
    assert not home.equals(simulate_home(days=2, seed=2, solar_w=3000))
    assert (home["mains"] > home.drop(columns="mains").sum(axis=1)).all()
    assert home["solar"].between_time("00:00", "03:00").eq(0).all()
    assert home["solar"].min() < -500


@pytest.mark.parametrize("low_volts", [False, True])
@pytest.mark.parametrize("kind", OWNED)
def test_a_device_uses_the_same_energy_at_any_step(kind, low_volts):
    fine, coarse = (
        simulate_device(kind, np.random.default_rng(0), 3, step, low_volts) for step in (2, 900)
    )
    assert (-fine if kind == "solar" else fine).min() >= 0
    assert 20 < np.abs(fine).max() < 15_000
    np.testing.assert_allclose(fine.reshape(-1, 450).mean(axis=1), coarse, atol=0.05)
