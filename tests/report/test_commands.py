import json
import re

import pytest

from wattsplit.simulate import simulate_home


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_home(days=2).to_parquet("home.parquet")
    return tmp_path


def test_split_prices_and_reports_the_same_figures(cli, folder):
    (folder / "dear.toml").write_text('currency = "$"\n[import]\nprice = 2.0')
    command = ("split", "home.parquet", "--tariff", "dear.toml", "--price", 1, "--report", "r.html")
    summary = json.loads(cli(*command, "--json").stdout)
    kwh = summary["mains"]["kwh"]
    assert [bill["total"] for bill in summary["bills"]] == [round(2 * kwh, 2), round(kwh, 2)]
    shown, page = cli(*command).stdout, (folder / "r.html").read_text("utf-8")
    for amount in (summary["bill"]["total"], summary["other"]["cost"]):
        assert f"${amount:.2f}" in shown
        assert f"${amount:.2f}" in page
    assert summary["insights"][0]["message"] in shown


def test_a_report_cannot_land_on_a_meter_file(cli, folder):
    before = (folder / "home.parquet").read_bytes()
    result = cli("split", "--report", "home.parquet", "another.parquet")
    assert (result.returncode, "End it in .html" in result.stderr) == (1, True)
    assert (folder / "home.parquet").read_bytes() == before


def test_demo_writes_a_report_that_says_it_is_simulated(cli, folder):
    assert "wattsplit-demo.html" in cli("demo").stdout
    assert "A simulated home" in (folder / "wattsplit-demo.html").read_text("utf-8")


def test_evaluate_draws_each_estimate_against_its_sub_meter(cli, folder):
    scores = json.loads(cli("evaluate", "home.parquet", "--report", "e.html", "--json").stdout)
    page = (folder / "e.html").read_text("utf-8")
    assert f"Accuracy is <b>{scores['overall']['accuracy']:.2f}</b>" in page
    drawn = json.loads(re.search(r'application/json">(.*?)</script>', page)[1])
    assert len(drawn["panels"]) == len(scores["appliances"])
    labels = [trace["label"] for trace in drawn["series"]["traces"]]
    assert {"Kettle, measured", "Kettle, estimated"} <= set(labels)
