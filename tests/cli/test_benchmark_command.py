import json
import os
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from wattsplit.cli.app import app
from wattsplit.methods import Method
from wattsplit.methods.baselines import no_meter
from wattsplit.model.card import Record
from wattsplit.simulate import simulate_home


@pytest.fixture(scope="module")
def sites(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    paths = [folder / "[red]a.parquet", folder / "b.parquet"]
    for seed, path in enumerate(paths):
        simulate_home(4, 300, seed).reset_index().to_parquet(path)
    return paths


def test_it_prints_each_site_and_the_pool_beside_always_off(cli, sites):
    options = ["--methods", "weekly-profile", "--protocol", "leave-one-site-out", "--seeds", "2"]
    result = cli("benchmark", *sites, *options, "--appliances", "fridge, dishwasher")
    assert result.returncode == 0, result.stderr
    assert "Tested on [red]a.parquet: fridge, dishwasher" in result.stdout
    assert "All sites, pooled" in result.stdout
    off = [line for line in result.stdout.splitlines() if line.startswith("always-off")]
    assert len(off) == result.stdout.count("weekly-profile") == 3
    assert all("0.500 ±0.000" in line for line in off)


def test_a_failure_is_reported_after_the_other_results_are_safe(sites, tmp_path, monkeypatch):
    monkeypatch.setattr(no_meter, "WEEKLY_PROFILE", Method(lambda *_: 1 / 0, Record))
    output = tmp_path / "results.json"
    options = ["--methods", "weekly-profile", "--json", "-o", str(output)]
    result = CliRunner().invoke(app, ["benchmark", str(sites[1]), *options])
    assert result.exit_code == 1
    assert json.loads(result.stdout) == json.loads(output.read_text())
    assert list(json.loads(result.stdout)["methods"]) == ["always-off"]
    assert [line for line in result.stderr.splitlines() if "error" in line] == [
        "error: weekly-profile failed on b.parquet: ZeroDivisionError: division by zero"
    ]


def test_the_manuals_protocol_and_installed_method_run(cli, tmp_path):
    manual = (Path(__file__).parents[2] / "docs" / "research.md").read_text("utf-8")
    (code,) = [
        block for block in re.findall(r"(?s)```python\n(.*?)```", manual) if "METHOD" in block
    ]
    protocol, project = re.findall(r"(?s)```toml\n(.*?)```", manual)
    (tmp_path / "fixed_share.py").write_text(code)
    (record := tmp_path / "mine-1.0.dist-info").mkdir()  # as pip would write it
    (record / "METADATA").write_text("Name: mine\nVersion: 1.0\n")
    points = project.replace("project.entry-points.", "").replace('"', "")
    (record / "entry_points.txt").write_text(points + "broken = fixed_share:NOTHING\n")
    (tmp_path / "spring.toml").write_text(protocol)
    for seed, name in enumerate(("north", "south")):
        simulate_home(9, 300, seed).reset_index().to_parquet(tmp_path / f"{name}.parquet")
    paths = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])

    def run(methods):
        options = "--protocol", tmp_path / "spring.toml", "--methods", methods, "--seeds", 1
        return cli("benchmark", *options, env=os.environ | {"PYTHONPATH": paths})

    result = run("fixed-share")
    assert result.returncode == 0, result.stderr
    assert "Protocol: spring;" in result.stdout
    assert result.stdout.count("\nfixed-share ") == 3
    (line,) = run("broken").stderr.splitlines()
    assert "cannot be imported from fixed_share:NOTHING" in line


def test_an_unwritable_output_is_refused_before_any_work(cli, tmp_path):
    result = cli("benchmark", tmp_path / "absent.csv", "-o", tmp_path / "no" / "results.csv")
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "there is no folder" in result.stderr
