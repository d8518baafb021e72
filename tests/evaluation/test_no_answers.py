"""Nothing that scores, calibrates or teaches is given a site's sub-meters as parts."""

import ast
from pathlib import Path

import numpy as np
import pytest

import wattsplit
from wattsplit.cli.app import app
from wattsplit.evaluation.calibration import periods
from wattsplit.evaluation.scoring import scored_table
from wattsplit.splitting import split_readings

ROOT = Path(__file__).parents[2]
SCORING = ["benchmark", "evaluation", "experiments", "methods", "reproduce", "teaching", "training"]
ONLY_GIVEN_THE_MAINS = {"benchmarks/teach.py", "recipes/hourly/tables.py"}


@pytest.fixture
def blind(rule_model):
    """A model that never sees the kiln: any score above that of "always off" is a leak."""
    return rule_model(lambda inputs: [0 * inputs[0]], {"kiln": "load"}, step=900)


def test_only_split_itself_takes_the_answer_from_the_file(workshop, blind):
    assert wattsplit.split(workshop, blind)["kiln"].tolist() == workshop["kiln"].tolist()
    assert not split_readings(wattsplit.read(workshop), blind)["kiln"].any()
    scores = wattsplit.evaluate(workshop, blind).table.loc["kiln"]
    assert (scores["estimated_kwh"], scores["mae_w"]) == (0, scores["always_off_mae_w"])


def test_the_scorers_refuse_a_split_with_measured_parts(workshop, blind):
    aided = wattsplit.split(workshop, blind)
    with pytest.raises(ValueError, match="mains_only"):
        scored_table(aided)
    with pytest.raises(ValueError, match="mains_only"):
        next(periods(aided, "kiln", workshop["kiln"].to_numpy(), [slice(None)]))


def test_training_and_the_benchmark_never_look_for_circuits(workshop, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(
        "wattsplit.splitting.measured.find_circuits", lambda *_: pytest.fail("leak")
    )
    model = wattsplit.train(workshop, method="weekly-profile")
    assert np.isfinite(error := model.card.validation["kiln"].mae_w) and error > 1000
    workshop.to_parquet(site := tmp_path / "site.parquet")
    command = ["benchmark", site, "--methods", "weekly-profile", "--seeds", 1]
    app([*map(str, command)], standalone_mode=False)
    with pytest.raises(pytest.fail.Exception, match="leak"):
        wattsplit.split(workshop, model)


def is_aided(call):
    """Whether a call is of the `split` that takes sub-meters, and can be given any."""
    if ast.unparse(call.func) not in ("split", "api.split", "wattsplit.split", "split_measured"):
        return False
    told = {keyword.arg: ast.unparse(keyword.value) for keyword in call.keywords}
    one_column = ast.unparse(call.args[0]).endswith(("['mains']", "[MAINS]"))
    return told.get("mains_only") != "True" and not one_column


def test_no_benchmark_or_recipe_calls_split_with_sub_meters():
    folders = [
        ROOT / "benchmarks",
        ROOT / "recipes",
        *(ROOT / "src/wattsplit" / n for n in SCORING),
    ]
    calls = [
        f"{path.relative_to(ROOT)}:{node.lineno}"
        for folder in folders
        for path in folder.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if path.relative_to(ROOT).as_posix() not in ONLY_GIVEN_THE_MAINS
        if isinstance(node, ast.Call) and is_aided(node)
    ]
    assert calls == [], "add mains_only=True, or call split_readings"
