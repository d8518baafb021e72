"""`wattsplit check`, and the reading options of every command."""

import json

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def meter(tmp_path):
    time = pd.date_range("2024-03-01 00:30", periods=48, freq="30min").strftime("%d/%m/%Y %H:%M")
    taken = np.tile([0.5, 0.25, np.nan, 0], 12)
    table = pd.DataFrame({"[red]Import": taken, "Export": np.tile([0.125, 0, 0, 1], 12)}, time)
    table.to_csv(tmp_path / "meter.csv", index_label="Time")
    return tmp_path / "meter.csv"


def test_json_says_how_the_file_was_read(cli, meter):
    options = ("--unit", "kWh", "--date-order", "dmy", "--tz", "Europe/Dublin")
    result = cli("check", meter, *options, "--json")
    summary = json.loads(result.stdout)
    assert (summary["import_kwh"], summary["export_kwh"]) == pytest.approx((9, 13.5))
    assert (summary["step_seconds"], summary["zone"]) == (1800, "Europe/Dublin")
    assert (summary["start"], summary["coverage"]) == ("2024-03-01T00:00:00+00:00", 0.75)
    assert {(c["unit"], c["kind"], c["stamps"]) for c in summary["columns"]} == {
        ("kWh", "energy", "end")
    }
    assert [finding["name"] for finding in summary["findings"]] == ["gaps"]
    assert "kettle" not in summary["findable"]


def test_text_keeps_names_as_they_are(cli, meter):
    result = cli("check", meter, "--unit", "kWh", "--date-order", "dmy")
    assert '"[red]Import" as import: energy per interval in kWh' in result.stdout
    assert "9.000 kWh" in result.stdout
    assert "names no time zone" in result.stdout


def test_what_the_file_does_not_say_is_one_line_with_the_option(cli, meter):
    result = cli("check", meter, "--date-order", "dmy")
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.count("\n") == 1
    assert "--unit kWh" in result.stderr


def test_a_file_too_short_to_split_is_still_checked(cli, tmp_path):
    (tmp_path / "short.csv").write_text(
        "time,mains\n2024-03-01 00:00:00,90\n2024-03-01 00:00:10,270\n"
    )
    result = cli("check", tmp_path / "short.csv", "--json")
    assert result.returncode == 0
    assert json.loads(result.stdout)["import_kwh"] == pytest.approx(0.001)
    assert "kettle" in json.loads(result.stdout)["findable"]
