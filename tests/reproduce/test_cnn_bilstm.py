import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from wattsplit import WattsplitError
from wattsplit.cli.app import app
from wattsplit.readings import from_table
from wattsplit.reproduce.cnn_bilstm.protocol import BY_TIME, HOUSES, SHUFFLED, HouseCase, open_house

WATTS = {"dishwasher": 1100, "space_heater": 500, "stove": 1700, "fridge": 190}
WATTS |= {"microwave": 1500, "washer_dryer": 2800}


def house(name, hours=16, step=10):
    """A simulated house, in which only the appliances that REDD's runs are ever on."""
    rng = np.random.default_rng(int(name[-1]))
    size = hours * 3600 // step
    time = pd.date_range("2011-04-18", periods=size, freq=f"{step}s", tz="America/New_York")
    loads = {
        appliance: (rng.random(size // 24) < 0.3).repeat(24) * float(watts)
        for appliance, watts in WATTS.items()
    }
    loads = {appliance: watts * (HOUSES[appliance] == name) for appliance, watts in loads.items()}
    mains = sum(loads.values()) + rng.normal(150, 2, size).round(1)
    return pd.DataFrame({"mains": mains, **loads}, time.rename("time"))


@pytest.mark.parametrize("split", [SHUFFLED, BY_TIME])
def test_no_test_label_reaches_training(split):
    table = house("redd_1")
    case = HouseCase(from_table(table), split)
    assert len(case.test) == len(table) // 5
    spoilt = table.copy()
    spoilt.iloc[case.test, 1:] = 777.0
    ours, theirs = case.training_data(), HouseCase(from_table(spoilt), split).training_data()
    assert ours.card == theirs.card
    watts = ours.sites[0].stack_watts(case.names)
    np.testing.assert_array_equal(watts, theirs.sites[0].stack_watts(case.names))
    assert np.count_nonzero(~np.isnan(watts[0])) == len(table) - len(case.test)


def test_only_the_shuffled_split_has_training_neighbours():
    site = from_table(house("redd_1"))
    rows = np.arange(len(site.table))
    np.testing.assert_array_equal(HouseCase(site, BY_TIME).test, rows[-len(rows) // 5 :])
    test = HouseCase(site, SHUFFLED).test
    assert np.isin(test - 1, test).mean() == pytest.approx(0.2, abs=0.04)


def test_redd_as_published_gives_the_same_house(tmp_path):
    table = house("redd_6", hours=2, step=5)[["mains", "space_heater", "stove"]]
    (folder := tmp_path / "published" / "house_6").mkdir(parents=True)
    (folder / "labels.dat").write_text("1 mains\n2 mains\n3 electric_heat\n4 stove\n")
    channels = [table["mains"] - 50, table["mains"] * 0 + 50, table["space_heater"], table["stove"]]
    for number, watts in enumerate(channels, 1):
        lines = (f"{time.timestamp():.0f} {value:.2f}\n" for time, value in watts.items())
        (folder / f"channel_{number}.dat").write_text("".join(lines))
    table.reset_index().to_parquet(tmp_path / "redd_6.parquet")
    ours, published = (open_house(data, "redd_6", False) for data in (tmp_path, folder.parent))
    assert ours.step == published.step == 10
    assert list(published.table) == list(table)
    np.testing.assert_allclose(published.table, ours.table, atol=0.01)
    np.testing.assert_allclose(ours.table, table.resample("10s").mean(), atol=0.01)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (house("redd_6", 2).drop(columns="stove"), "no readings of stove"),
        (house("redd_6", 2, step=60), "every 10 s or faster"),
    ],
)
def test_a_house_that_cannot_serve_is_refused(tmp_path, table, message):
    table.reset_index().to_parquet(tmp_path / "redd_6.parquet")
    with pytest.raises(WattsplitError, match=message):
        open_house(tmp_path, "redd_6", False)


def test_a_smoke_run_writes_everything_and_resumes(tmp_path):
    for name in set(HOUSES.values()):
        house(name).reset_index().to_parquet(tmp_path / f"{name}.parquet")
    command = ["reproduce", "cnn-bilstm", "--data", f"{tmp_path}", "-o", f"{tmp_path}/out"]
    first = CliRunner().invoke(app, [*command, "--quick"], catch_exceptions=False)
    assert "with no F1: space_heater, stove" in first.stdout
    assert "smoke run" in first.stdout
    folder = tmp_path / "out" / "quick"
    drawn = {*(f"normalised_{name}" for name in HOUSES.values()), "losses", "traces", "attention"}
    assert {path.stem for path in folder.glob("*.png")} == drawn

    table = pd.read_csv(folder / "table_ii.csv")
    assert table.groupby("appliance").size().to_dict() == dict.fromkeys(HOUSES, 5)
    assert table["f1"].between(0, 1).all()
    assert table.query("method == 'always off'")["f1"].eq(0).all()
    idle = pd.read_csv(folder / "all_scores.csv").query("house == 'redd_1' & appliance == 'stove'")
    assert idle["f1"].isna().tolist() == [True] * 4
    assert pd.read_csv(folder / "ablations.csv")["mae_w"].nunique() >= 4

    sorted((folder / "steps").glob("*no-attention*"))[0].unlink()
    again = CliRunner().invoke(app, [*command, "--quick"], catch_exceptions=False)
    assert re.findall(r"Running (\S+)", again.stderr) == ["redd_1-by-time-no-attention"]
    assert again.stdout == first.stdout


@pytest.mark.parametrize("name", sorted(set(HOUSES.values())))
def test_each_appliance_really_runs_in_its_redd_house(data_dir, name):
    case = HouseCase(open_house(data_dir, name, False), BY_TIME)
    tallies = case.tallies(np.zeros((len(case.test), len(case.names)), np.float32))
    for appliance in (appliance for appliance, home in HOUSES.items() if home == name):
        assert tallies[appliance].true_on >= 600
