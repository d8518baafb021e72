import numpy as np
import pandas as pd
import pytest

import wattsplit


@pytest.fixture(scope="session")
def split_of(rule_model):
    """Split watts with a rule: whatever passes 1 kW is one 2 kW appliance."""

    def split(watts, name="kiln", step=900):
        model = rule_model(lambda x: [2000.0 * (x[0] > 1000)], {name: "load"}, step=step)
        return wattsplit.split(watts, model)

    return split


@pytest.fixture(scope="session")
def evenings():
    """February to April in Berlin, over the clock change: 200 W, and 2 kW more from 18 to 21 h."""
    time = pd.date_range("2024-02-01", "2024-05-01", freq="15min", tz="Europe/Berlin")[:-1]
    return pd.Series(200.0 + 2000 * np.isin(time.hour, (18, 19, 20)), time, name="mains")
