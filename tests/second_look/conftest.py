from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit.simulate import simulate_home


def daily(index, rng, watts, hour, minutes):
    """Return a machine that runs once a day, at about that hour and for about so many minutes."""
    step = (index[1] - index[0]).total_seconds()
    since = np.arange(len(index)) * step / 60
    days = np.arange(since[-1] // 1440 + 1)[:, None]
    starts = days * 1440 + 60 * rng.normal(hour, 0.3, days.shape)
    ends = starts + minutes * rng.lognormal(0, 0.1, days.shape)
    filled = (np.minimum(ends, since + step / 60) - np.maximum(starts, since)).clip(0) * 60 / step
    return pd.Series(watts * filled.sum(axis=0), index)


def make_home(seed, days=12, step=60):
    """A simulated home with two machines that no model knows."""
    rng, table = np.random.default_rng(seed), simulate_home(days, step, seed)
    pump, press = daily(table.index, rng, 1100, 9, 240), daily(table.index, rng, 740, 19, 35)
    return table.assign(mains=table["mains"] + pump + press, pump=pump, press=press)


def accuracy(said, true):
    return 1 - (said - true).abs().sum() / (2 * true.sum())


def part_of(split, true):
    """Return the name of the load that is most like a machine."""
    loads = [name for name, part in split.parts.items() if part.loads]
    return max(loads, key=lambda name: accuracy(split[name], true))


@pytest.fixture(scope="session")
def kit():
    return SimpleNamespace(daily=daily, home=make_home, accuracy=accuracy, part_of=part_of)


@pytest.fixture(scope="session")
def home():
    return make_home(1)


@pytest.fixture(scope="session")
def split(home):
    return wattsplit.split(home["mains"])
