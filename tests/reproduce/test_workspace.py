import numpy as np
import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.reproduce.plotting import label, new_figure
from wattsplit.reproduce.sites import find_site
from wattsplit.reproduce.workspace import Workspace

TABLE = pd.DataFrame({"mains": [1.0, 2.0]}, pd.date_range("2024-01-01", periods=2, tz="UTC"))


def step(folder, answer, quick=False, settings=None, data=TABLE):
    """Return `answer` if the step runs, or else the answer that was stored."""
    return Workspace(folder, quick).step(
        "fit", lambda progress: {"answer": answer}, settings=settings or {"seed": 0}, data=[data]
    )["answer"]


def test_a_finished_step_is_not_run_again(tmp_path):
    assert [step(tmp_path, 1), step(tmp_path, 2)] == [1, 1]


@pytest.mark.parametrize(
    "other",
    [
        {"quick": True},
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
    def compute(progress):
        progress(0.5)
        return {"watts": np.float32([1, np.nan]), "scores": {"f1": None, "n": np.int64(3)}}

    seen = []
    result = Workspace(tmp_path, False, lambda *said: seen.append(said)).step(
        "fit", compute, settings={}
    )
    np.testing.assert_array_equal(result["watts"], np.float32([1, np.nan]), strict=True)
    assert result["scores"] == {"f1": None, "n": 3}
    assert seen == [("fit", 0), ("fit", 0.5), ("fit", 1)]


def test_an_interrupted_step_leaves_nothing(tmp_path):
    def interrupted(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Workspace(tmp_path).step("fit", interrupted, settings={"seed": 0}, data=[TABLE])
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


def test_a_smoke_run_never_replaces_a_full_runs_table(tmp_path):
    for quick, f1 in ((False, 0.9), (True, 0.1)):
        Workspace(tmp_path, quick).table("scores", pd.DataFrame({"f1": [f1]}))
    assert pd.read_csv(tmp_path / "scores.csv")["f1"].tolist() == [0.9]


def test_one_papers_folder_is_refused_to_another(tmp_path):
    Workspace(tmp_path).claim("one")
    Workspace(tmp_path).claim("one")
    with pytest.raises(WattsplitError, match="results of one"):
        Workspace(tmp_path).claim("another")


def test_a_users_names_stay_text(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.table("scores", pd.DataFrame({"=a": ["=1+1"], "w": [-2.5]}))
    assert (tmp_path / "scores.csv").read_text().split() == ["'=a,w", "'=1+1,-2.5"]
    figure, (axes,) = new_figure(r"$\nosuch$")
    label(axes, r"$\nosuch$", r"$\nosuch$", r"$\nosuch$")
    workspace.figure("loads", figure)
    assert (tmp_path / "loads.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    "place", ["redd_1.parquet", "sites/redd_1.csv", "house_1/", "low_freq/house_1/"]
)
def test_a_site_is_found_in_each_layout(tmp_path, place):
    path = tmp_path / place
    path.parent.mkdir(exist_ok=True)
    path.mkdir() if place.endswith("/") else path.touch()
    assert find_site(tmp_path, "redd_1") == path
    assert find_site(tmp_path, "redd_2") is None
    assert find_site(tmp_path, "ukdale_1") is None
