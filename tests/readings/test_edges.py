import numpy as np
import pytest

from wattsplit.readings.edges import Alike, find_switchings


def test_a_switching_is_timed_within_its_row_and_a_surge_gives_two_sizes():
    watts = np.float32([100] * 6 + [350, 1100, 1100, 1100, 600] + [100] * 6 + [700] + [300] * 6)
    rises, falls = find_switchings(watts, 35)
    assert rises.watts.tolist() == [1000, 600, 200]
    assert rises.moments.tolist() == pytest.approx([6.75, 17, 17])
    assert (falls.watts[0], falls.moments[0], falls.outside[0]) == (1000, 10.5, 100)


def test_only_like_switchings_are_neighbours():
    levels = [0, 1000, 1200, 1000, 0, 200, 0, 980, 0]
    rises, falls = find_switchings(np.float32(levels).repeat(6), 35)
    last, following, then = Alike(falls, 0.07).around(rises, range(-1, 2))
    assert falls.watts[following].tolist() == [1000, 200, 200, 980]
    assert (last.tolist(), then.tolist()) == ([-1, -1, 0, 1], [3, 2, -1, -1])
