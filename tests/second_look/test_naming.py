import json
import re
import subprocess
import sys

import pandas as pd
import pytest

import wattsplit
from wattsplit import Stream, WattsplitError


@pytest.fixture(scope="module")
def named(split, tmp_path_factory):
    path = tmp_path_factory.mktemp("named") / "my.wattsplit"
    split.named({"Load 1100 W": "Pool pump"}).save(path)
    return wattsplit.load_model(path)


@pytest.mark.parametrize(("days", "step"), [(12, 60), (1, 60), (5, 10), (10, 900)])
def test_a_named_load_is_found_in_later_files(kit, named, days, step):
    later = kit.home(2, days, step)
    split = wattsplit.split(later["mains"], named)
    assert split.parts["Pool pump"].source == "taught"
    assert kit.accuracy(split["Pool pump"], later["pump"]) > 0.8
    assert "load_1100w" not in split.parts


def test_it_is_not_invented_where_it_does_not_run(kit, named):
    later = kit.home(2)
    split = wattsplit.split(later["mains"] - later["pump"], named)
    assert split["Pool pump"].sum() < 0.05 * later["pump"].sum()
    assert "Pool pump" not in wattsplit.split(later["mains"], named, has_not=["pool_pump"]).found
    hourly = wattsplit.split(later["mains"].resample("h").mean(), named)
    assert "Pool pump" in hourly.cannot_be_seen


def test_it_is_found_live(kit, named):
    later, stream = kit.home(2, days=1)[:"2024-04-08 15:00"], Stream(named, step=60)
    stream.extend(later["mains"])
    assert stream.energy["Pool pump"].used == pytest.approx(later["pump"].sum() / 60_000, rel=0.25)
    assert not any(name.startswith("load_") for name in stream.parts)


def test_it_is_scored_by_its_sub_meter_and_gives_way_to_it(kit, named):
    later = kit.home(2)[["mains", "pump"]].rename(columns={"pump": "pool_pump"})
    assert wattsplit.evaluate(later, named).scores["Pool pump"].accuracy > 0.9
    split = wattsplit.split(later, named)
    assert split.measured == ["pool_pump"]
    assert "Pool pump" not in split.parts


def test_renaming_moves_a_part_whole_and_can_be_undone(home, split):
    renamed = wattsplit.split(home["mains"], split.named({"kettle": "urn"}))
    assert "kettle" not in renamed.parts
    pd.testing.assert_series_equal(renamed["urn"], split["kettle"], check_names=False)
    assert renamed.kwh_range("urn") == pytest.approx(split.kwh_range("kettle"))
    assert renamed.named({"urn": "kettle"}).card.renamed == {}
    assert not wattsplit.split(home["mains"], renamed.model, has_not=["urn"])["urn"].any()


@pytest.mark.parametrize(
    ("first", "second"),
    [("kettle", "dishwasher"), ("load_1100w", "dishwasher"), ("kettle", "load_1100w")],
)
def test_parts_of_one_name_are_merged(home, split, first, second):
    merged = wattsplit.split(home["mains"], split.named({first: second}))
    assert first not in merged.parts
    assert merged[second].sum() == pytest.approx((split[first] + split[second]).sum(), rel=0.01)
    assert (merged.table.drop(columns="mains").sum(axis=1) - merged["mains"]).abs().max() < 0.1


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ({}, "no name was given"),
        ({"load_9w": "kiln"}, "has no load 'load_9w' to name. Choose from: .*load_1100w"),
        ({"always_on": "kiln"}, "has no load"),
        ({"kettle": " "}, "is no name"),
        ({"kettle": "a,b"}, "is no name"),
        ({"kettle": "x" * 61}, "is no name"),
        ({"kettle": "urn", "Kettle": "pot"}, "two names"),
        *(({"kettle": own}, "something else") for own in ("Mains", "other", "solar", "always on")),
        ({"kettle": "heating"}, "something else"),
    ],
)
def test_bad_names_are_refused(split, names, cause):
    with pytest.raises(WattsplitError, match=cause):
        split.named(names)


def test_a_load_that_is_named_as_heating_is_sure_to_be_there(home, split):
    named = wattsplit.split(home["mains"], split.named({"load_1100w": "heat_pump"}))
    assert named.groups.loc["heating", "chance"] == 1


def test_the_command_that_a_split_suggests_works_and_keeps_earlier_names(
    home, split, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    home[["mains", "pump"]].to_parquet("meter.parquet")
    split.named({"kettle": "urn"}).save("my.wattsplit")
    options = "--mains-only", "--model", "my.wattsplit", "--report", "report.html"
    said = cli("split", "meter.parquet", *options).stdout
    command = " ".join(re.search(r"(?s)wattsplit name (.*?\.wattsplit)", said)[1].split())
    assert command in (tmp_path / "report.html").read_text()
    filled = command.replace("METER", "meter.parquet").replace("MODEL", "my.wattsplit")
    assert cli("name", *filled.split()).returncode == 0
    assert wattsplit.load_model("NEW.wattsplit").card.given_names == ["NAME", "urn"]


def test_naming_prints_the_figures_of_a_split_with_the_same_options(home, cli, tmp_path):
    meter, model = tmp_path / "meter.parquet", tmp_path / "my.wattsplit"
    home[["mains"]].to_parquet(meter)
    options = "--part", "microwave=oven", "--has-not", "Microwave", "--has-not", "Oven"
    assert "oven: 0.0 kWh" in cli("name", meter, *options, "-o", model).stdout


def test_one_command_names_a_load_without_pytorch(home, cli, tmp_path):
    meter, model = tmp_path / "meter.parquet", tmp_path / "my.wattsplit"
    home[["mains"]].to_parquet(meter)
    program = "import sys; sys.modules['torch'] = None; from wattsplit.cli import main; main()"
    arguments = "name", meter, "--part", "load_1100w=<b>pool</b>", "-o", model
    done = subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "1.1 kW for about 4 hours" in done.stdout

    report = tmp_path / "report.html"
    said = json.loads(
        cli("split", meter, "--model", model, "--json", "--price", 0.3, "--report", report).stdout
    )
    assert said["appliances"]["<b>pool</b>"]["source"] == "taught"
    assert 'aria-label="A run of &lt;b&gt;pool&lt;/b&gt;"' in report.read_text()
    assert "<b>pool</b>" not in report.read_text()
