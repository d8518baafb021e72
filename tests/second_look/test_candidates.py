import numpy as np

from wattsplit.model.judges import builtin_judges
from wattsplit.readings import Grid
from wattsplit.readings.edges import Alike, find_switchings
from wattsplit.second_look import candidates
from wattsplit.simulate import simulate_home


def test_of_the_pairs_between_the_same_rows_the_likeliest_is_kept_across_chunks(monkeypatch):
    mains = simulate_home(days=2, seed=3)["mains"].to_numpy(np.float32)
    pairs = candidates.Pairs(mains, Grid(0, 10, len(mains)), 1.0, True, [len(mains), 5000])
    judge, best = builtin_judges().pair, {}
    chances = judge(pairs.described(slice(None)).features)[0]
    for *rows, chance in zip(pairs.first, pairs.last, chances, strict=True):
        if chance > candidates._LEAST_CHANCE:
            best[*rows] = max(chance, best.get((*rows,), 0))
    assert 50 < len(best) < (chances > candidates._LEAST_CHANCE).sum()
    monkeypatch.setattr(candidates, "_AT_ONCE", 7)
    found = candidates.likely_runs(pairs, judge, [])
    np.testing.assert_allclose(found.chance, [best[rows] for rows in sorted(best)], atol=1e-5)


def test_like_switchings_are_the_same_whether_they_are_looked_up_or_searched_for():
    mains = simulate_home(days=2, seed=3)["mains"].to_numpy(np.float32)
    rises, _ = find_switchings(mains, 35)
    assert (np.diff(rises.rows) == 0).any()  # some are listed with two sizes
    for width in (0.07, 0.24):
        alike = Alike(rises, width)
        found = [alike.around(own, range(-2, 3)) for own in (rises, rises._replace())]
        np.testing.assert_array_equal(*found)


def test_a_judge_is_a_perceptron():
    judge = builtin_judges().run
    values = features = np.random.default_rng(0).normal(size=(142, 2500)).astype(np.float32)
    for layer in judge.layers:
        values = (odds := layer[:, :-1] @ values + layer[:, -1:]).clip(0)
    np.testing.assert_allclose(judge(features), (np.tanh(odds / 2) + 1) / 2, atol=1e-4)
