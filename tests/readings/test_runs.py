import re

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from wattsplit.readings.runs import first_below, lowest, row_means, rows_in, runs, stacked, sums


@given(st.text("01", max_size=40), st.integers(1, 4), st.integers(0, 3))
def test_runs_are_those_that_a_pattern_finds(text, least, pause):
    spans = [match.span() for match in re.finditer(f"1(0{{0,{pause}}}1)*", text)]
    found = runs(np.array([digit == "1" for digit in text], bool), least, pause)
    assert found.tolist() == [[first, end] for first, end in spans if end - first >= least]


_SPANS = st.lists(st.tuples(st.integers(0, 29), st.integers(1, 30)), max_size=8)


@given(st.lists(st.integers(-50, 50), min_size=60, max_size=60), _SPANS)
def test_spans_give_what_slices_do(values, spans):
    values, (firsts, lengths) = np.float32(values), np.array(spans, np.int64).reshape(-1, 2).T
    pieces = [values[first : first + length] for first, length in spans]
    assert lowest(values, firsts, firsts + lengths).tolist() == [own.min() for own in pieces]
    assert sums(values, firsts, firsts + lengths).tolist() == [own.sum() for own in pieces]
    assert values[rows_in(firsts, firsts + lengths)].tolist() == [v for own in pieces for v in own]


@given(st.lists(st.integers(0, 9), max_size=30), st.integers(0, 30), st.integers(0, 10))
def test_the_first_value_below_a_limit_is_found(values, first, limit):
    first = min(first, len(values))
    true = next((row for row in range(first, len(values)) if values[row] < limit), -1)
    assert first_below(np.float32(values), np.array([first]), np.float32([limit]), 31) == [true]


@given(_SPANS)
def test_stacked_runs_fill_their_share_of_each_row(spans):
    starts, lengths = np.array(spans, float).reshape(-1, 2).T
    quarters = np.zeros(60)
    for first, length in spans:
        quarters[first : first + length] += length
    means = row_means(*stacked(starts / 4 - 1, (starts + lengths) / 4 - 1, lengths), 10)
    assert np.allclose(means, quarters.reshape(-1, 4).mean(axis=1)[1:11], atol=1e-4)
