import runpy

import numpy as np
import pandas as pd
import pytest
import torch

import wattsplit
from wattsplit.experiments import Runner, keys
from wattsplit.training.checkpoint import Checkpoint
from wattsplit.training.loop import Schedule, ramped, run_training, seeded
from wattsplit.training.muon import Muon

TABLE = pd.DataFrame({"mains": [1.0, 2.0]}, pd.date_range("2024-01-01", periods=2, tz="UTC"))


def step(folder, answer, settings=None, data=TABLE):
    """Return `answer` if the step runs, or else the answer that was stored."""
    return Runner(folder / "steps").step(
        "fit", lambda step: {"answer": answer}, settings=settings or {"seed": 0}, data=[data]
    )["answer"]


def test_a_finished_step_is_not_run_again(tmp_path):
    assert [step(tmp_path, 1), step(tmp_path, 2)] == [1, 1]


@pytest.mark.parametrize(
    "other",
    [
        {"settings": {"seed": 1}},
        {"data": TABLE + 1},
        {"data": TABLE.shift(freq="1h")},
        {"data": TABLE.rename(columns={"mains": "fridge"})},
        {"data": TABLE.tz_convert("Europe/Paris")},
    ],
)
def test_a_result_from_anything_else_is_never_reused(tmp_path, other):
    assert [step(tmp_path, 1, **other), step(tmp_path, 2), step(tmp_path, 3, **other)] == [1, 2, 1]


def test_arrays_and_plain_values_come_back_with_progress(tmp_path):
    def compute(step):
        step.progress(0.5)
        return {"watts": np.float32([1, np.nan]), "scores": {"f1": None, "n": np.int64(3)}}

    seen = []
    result = Runner(tmp_path, lambda *said: seen.append(said)).step("fit", compute, settings={})
    np.testing.assert_array_equal(result["watts"], np.float32([1, np.nan]), strict=True)
    assert result["scores"] == {"f1": None, "n": 3}
    assert seen == [("fit", 0), ("fit", 0.5), ("fit", 1)]


def test_an_interrupted_step_leaves_nothing(tmp_path):
    def interrupted(step):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Runner(tmp_path / "steps").step("fit", interrupted, settings={"seed": 0}, data=[TABLE])
    assert not list((tmp_path / "steps").iterdir())
    assert step(tmp_path, 2) == 2


@pytest.mark.parametrize("kept", [0, 0.3, 0.9])
def test_a_cut_off_step_is_run_again(tmp_path, kept):
    step(tmp_path, 1)
    (path,) = (tmp_path / "steps").iterdir()
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    assert step(tmp_path, 2) == 2


def test_pickles_are_neither_written_nor_read(tmp_path):
    with pytest.raises(TypeError, match="pickle"):
        step(tmp_path, np.array([{}]))
    step(tmp_path, 1)
    (path,) = (tmp_path / "steps").iterdir()
    np.savez(path, answer=np.array([{}]), __json__=np.frombuffer(b"{}", np.uint8))
    assert step(tmp_path, 2) == 2


def test_a_change_of_code_that_a_step_imports_runs_it_again_and_a_comment_does_not(tmp_path):
    job = tmp_path / "job.py"
    job.write_text("def work():\n    from helper import RATE\n")
    work, answers = runpy.run_path(job)["work"], []
    for answer, text in enumerate(['"A."\nRATE = 1', '"B."\n\nRATE = 1  # why', '"B."\nRATE = 2']):
        (tmp_path / "helper.py").write_text(text)
        keys._read.cache_clear()  # as in a new process
        result = Runner(tmp_path).step("fit", lambda _, n=answer: {"n": n}, settings=0, code=[work])
        answers.append(result["n"])
    assert answers == [0, 0, 2]


def test_a_model_comes_back_and_is_made_again_if_its_file_is_gone(tmp_path):
    model, made = wattsplit.load_model(), []
    for _ in range(2):
        for _ in range(2):
            kept = Runner(tmp_path).step("a", lambda _: made.append(1) or {"m": model}, settings=0)
            assert kept["m"].digest == model.digest
        kept["m"].sources[0].unlink()
    assert len(made) == 2


def fit(step):
    """Train with every kind of state: two optimisers, a moving average and two random streams."""
    rng = np.random.default_rng(0)

    def batches():
        return ([torch.tensor(rng.random((4, 8)), dtype=torch.float32)] for _ in range(2))

    def loss(network, batch):
        return (network(batch[0]) - torch.rand(4, 8)).square().mean()

    with seeded(0):
        network = torch.nn.Linear(8, 8)
        optimisers = [Muon([network.weight], 0.01, 0.1), torch.optim.AdamW([network.bias])]
        schedule = Schedule(4, rate=ramped(0.1, 0.1, 0.1, 0.5), average=0.9, keep_last=True)
        saved = step.checkpoint and Checkpoint(step.checkpoint, rng)
        run_training(
            network, optimisers, loss, batches, 2, lambda _: 0, schedule, step.progress, saved
        )
    return {"weights": torch.cat([network.weight, network.bias[None]]).detach().numpy()}


def test_an_interrupted_training_goes_on_and_ends_with_the_same_weights(tmp_path):
    seen = []

    def train(folder, stop=None):
        def progress(name, done):
            seen.append(done)
            if done == stop:
                raise KeyboardInterrupt

        seen.clear()
        return Runner(folder, progress).step("fit", fit, settings=0)["weights"]

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, stop=5 / 8)
    resumed = train(tmp_path)
    assert seen[:2] == [0, 5 / 8]
    np.testing.assert_array_equal(resumed, train(None))
    assert [path.suffix for path in tmp_path.iterdir()] == [".npz"]
