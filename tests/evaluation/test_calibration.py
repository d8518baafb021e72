import numpy as np
import pytest

import wattsplit
from wattsplit.evaluation.calibration import Period, check_period, cut, fit_spread
from wattsplit.splitting.ranges import PartEnergy


def draw(rng, count, sign):
    side = -1 if sign == "generation" else 1
    said = rng.uniform(1, 5, count)
    true = said * rng.lognormal(0.2, 0.3, count)
    return [
        Period(1, PartEnergy(side * kwh, kwh / 4, kwh / 2), side * truth, 100)
        for kwh, truth in zip(said, true, strict=True)
    ]


@pytest.mark.parametrize("sign", ["load", "generation", "both"])
def test_a_fitted_range_holds_nine_new_periods_in_ten(sign):
    rng = np.random.default_rng(0)
    spread = fit_spread(draw(rng, 1000, sign), sign)
    held = np.mean([check_period(period, [spread], sign)[0] for period in draw(rng, 2000, sign)])
    assert 0.88 <= held <= (0.97 if sign == "both" else 0.92)


def test_with_few_periods_the_range_takes_in_the_worst():
    seen = draw(np.random.default_rng(1), 6, "load")
    spread = fit_spread(seen, "load", least=0.01)
    wider = spread.model_copy(update={"above": spread.above + 0.001})
    assert all(check_period(period, [wider], "load")[0] for period in seen)


def test_days_cover_each_row_once(workshop):
    pieces = cut(wattsplit.read(workshop), 1)
    assert len(pieces) == 70
    assert [row for rows in pieces for row in range(rows.start, rows.stop)] == [
        *range(len(workshop))
    ]
