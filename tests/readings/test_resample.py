import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wattsplit.readings import Grid, resample
from wattsplit.readings.resample import CACHED_ROWS, bounds

STEPS = st.sampled_from([1, 2, 3, 6, 7, 12])
GRIDS = st.builds(Grid, st.integers(0, 8).map(lambda n: 3 * n), STEPS, st.integers(1, 40))


@settings(max_examples=400)
@given(GRIDS, GRIDS, st.integers(0, 99))
def test_each_interval_gets_the_mean_of_its_seconds(source, target, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((2, source.size)) < 0.15, np.nan, rng.random((2, source.size)))
    seconds = np.full((2, 600), np.nan)
    seconds[:, source.start : source.end] = values.repeat(source.step, axis=1)
    cells = np.ma.masked_invalid(seconds[:, target.start : target.end].reshape(2, -1, target.step))
    np.testing.assert_allclose(resample(values, source, target), cells.mean(2).filled(np.nan))


def test_bounds_take_in_every_block_and_zero_and_pass_over_gaps():
    values = np.full(2 * CACHED_ROWS + 1, np.nan)
    assert bounds(values) == bounds(values[:0]) == (0, 0)
    values[[CACHED_ROWS - 1, -1]] = -3, 5
    assert bounds(values) == (-3, 5)
