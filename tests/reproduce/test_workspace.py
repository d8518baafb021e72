import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.experiments.sites import find_site
from wattsplit.reproduce.plotting import label, new_figure
from wattsplit.reproduce.workspace import Workspace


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
