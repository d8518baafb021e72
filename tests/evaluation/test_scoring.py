import numpy as np
import pandas as pd
import pytest

import wattsplit
from wattsplit.benchmark import run_benchmark
from wattsplit.evaluation import Tally, fingerprint, on_threshold, overall
from wattsplit.evaluation.fingerprint import trained_share
from wattsplit.model import TrainingSite
from wattsplit.simulate import simulate_home


def test_scores_match_a_worked_example():
    truth = np.array([100, 100, 100, 0, 0, np.nan])
    said = np.array([100, 60, 0, 80, 0, 500])
    scores = Tally.of(truth, said, on_w=50, step=3600).scores(50).model_dump()
    assert scores == pytest.approx(
        {
            "on_w": 50,
            "precision": 2 / 3,
            "recall": 2 / 3,
            "f1": 2 / 3,
            "mae_w": 220 / 5,
            "rmse_w": (18000 / 5) ** 0.5,
            "accuracy": 1 - 220 / 600,
            "energy_error": 60 / 300,
            "true_kwh": 0.3,
            "estimated_kwh": 0.24,
            "hours": 5,
        }
    )


def test_sae_and_nde_match_a_worked_example_and_count_each_appliance_alike():
    large = Tally.of(np.array([300.0, 400, 0]), np.array([300.0, 100, 160]), 50, step=10)
    small = Tally.of(np.array([-10.0, 0]), np.array([0.0, 0]), 5)
    idle = Tally.of(np.zeros(2), np.ones(2), 5)
    assert [large.figures(50)[name] for name in ("sae", "nde")] == pytest.approx([0.2, 340 / 500])
    assert [idle.figures(5)[name] for name in ("sae", "nde")] == [None, None]
    means = overall([large, small, idle])
    assert (means["sae"], means["nde"]) == pytest.approx((0.6, 0.84))


def test_an_appliance_that_never_runs_has_no_f1_and_is_left_out_of_the_mean():
    idle = Tally.of(np.zeros(4), np.zeros(4), 10)
    found = Tally.of(np.array([99.0, 99]), np.array([99.0, 0]), 10)
    assert idle.scores(10).f1 is None
    assert overall([idle, found])["f1"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("name", "peak", "expected"),
    [("kettle", 2500, 1000), ("kettle", 300, 30), ("kettle", 0, 1000), ("pump", -4000, 400)],
)
def test_thresholds(name, peak, expected):
    assert on_threshold(name, np.array([0.0, peak, peak])) == expected


def test_always_off_stands_beside_the_model(rule_model):
    time = pd.date_range("2024-01-01", periods=1000, freq="10s", tz="UTC")
    site = pd.DataFrame({"mains": 400.0, "pump": [300.0, 0] * 500}, time)
    model = rule_model(lambda x: [x[0] / 2, x[0] * 0], {"pump": "load", "unmetered": "load"})
    table = wattsplit.evaluate(site, model).table
    assert list(table.index) == ["pump"]
    assert table.loc["pump", ["precision", "recall", "always_off_mae_w"]].tolist() == [0.5, 1, 150]
    with pytest.raises(wattsplit.WattsplitError, match="no sub-meter for any"):
        wattsplit.evaluate(site.rename(columns={"pump": "fan"}), model)


def test_training_data_is_recognised_in_any_form_and_other_data_is_not():
    home = simulate_home(days=4)
    marks = fingerprint(wattsplit.read(home[: len(home) // 2]))
    training = [TrainingSite(name="a", days=2, step=10, appliances=(), fingerprint=marks)]

    def share(table):
        return trained_share(wattsplit.read(table), training)

    assert share(home) == 0.5
    assert share(home[1000:4000].resample("1min").mean().tz_convert("UTC")) == 1
    assert share(home[len(home) // 2 :]) == 0
    assert share(simulate_home(days=4, seed=1)) == 0


def test_training_data_is_recognised_without_its_time_zone(workshop):
    marks = fingerprint(wattsplit.read(workshop))
    training = [TrainingSite(name="a", days=70, step=900, appliances=(), fingerprint=marks)]
    assert trained_share(wattsplit.read(workshop.tz_localize(None)), training) > 0.99
    assert trained_share(wattsplit.read(workshop.shift(7, freq="D")), training) == 0


def test_sites_that_cannot_be_scored_leave_the_others_their_scores(rule_model):
    time = pd.date_range("2024-01-01", periods=1000, freq="10s", tz="UTC")
    site = pd.DataFrame({"mains": 400.0, "pump": [300.0, 0] * 500}, time)
    model = rule_model(lambda x: [x[0] / 2], {"pump": "load"})
    sites = [site.rename(columns={"pump": "fan"}), site, site[:100]]
    result = wattsplit.evaluate(sites, model)
    assert result.scores == wattsplit.evaluate(site, model).scores
    unmetered, short = (f.message for f in result.findings if f.name == "site_not_scored")
    assert ("no sub-meter" in unmetered, "too short" in short) == (True, True)
    with pytest.raises(wattsplit.WattsplitError, match="no sub-meter"):
        wattsplit.evaluate(sites[::2], model)


def test_circuits_are_scored_as_the_appliances_that_they_plainly_are(tmp_path):
    home = simulate_home(days=2, step=60, seed=1)[["mains", "fridge", "kettle"]].round()
    labelled = {
        "Barn-Mains (W)": home["mains"],
        "Barn-Refrigerator (W)": home["fridge"],
        "Barn-Kettle L1 (W)": home["kettle"] / 2,
        "Barn-Kettle L2 (W)": home["kettle"] / 2,
        "Barn-Oven light (W)": home["fridge"] / 10,
    }
    pd.DataFrame(labelled).to_csv(path := tmp_path / "barn.csv")
    scores, expected = (wattsplit.evaluate(site).table for site in (path, home))
    pd.testing.assert_frame_equal(scores, expected, rtol=1e-3)
    assert [*scores.index] == ["fridge", "kettle"]
    for asked in (None, ["kettle"]):
        own, plain = (run_benchmark(s, "builtin", appliances=asked, seeds=1) for s in (path, home))
        assert own.runs[-1].tallies["kettle"].both_on > 0
        assert own.runs[-1].tallies["kettle"] == plain.runs[-1].tallies["kettle"]
