import numpy as np

from wattsplit.model.judges import builtin_judges
from wattsplit.readings import Grid
from wattsplit.second_look import candidates
from wattsplit.simulate import simulate_home


def test_of_the_pairs_between_the_same_rows_the_likeliest_is_kept_across_chunks(monkeypatch):
    mains = simulate_home(days=2, seed=3)["mains"].to_numpy(np.float32)
    pairs = candidates.Pairs(mains, Grid(0, 10, len(mains)), 1.0, True, [len(mains), 5000])
    judge, best = builtin_judges().pair, {}
    chances = judge(pairs.described(slice(None)).features)[0]
    for *rows, chance in zip(pairs.first, pairs.last, chances, strict=True):
        if chance > 0.1:
            best[*rows] = max(chance, best.get((*rows,), 0))
    assert 50 < len(best) < (chances > 0.1).sum()
    monkeypatch.setattr(candidates, "_AT_ONCE", 7)
    found = candidates.likely_runs(pairs, judge, [])
    np.testing.assert_allclose(found.chance, [best[rows] for rows in sorted(best)], atol=1e-5)
