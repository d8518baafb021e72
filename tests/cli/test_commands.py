import json
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

from wattsplit.cli.console import print_table
from wattsplit.simulate import simulate_home


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    simulate_home(days=1).to_csv("home.csv")
    return tmp_path


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "wattsplit", *arguments]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in report.splitlines()}


@pytest.mark.parametrize("command", [(), ("split",), ("train",)])
def test_help_imports_nothing_heavy(command):
    assert imported_by(*command, "--help") & {"typer", "pandas", "numpy", "torch"} == {"typer"}


def test_split_imports_no_training_library(folder):
    found = imported_by("split", "home.csv")
    assert found & {"onnxruntime", "torch", "scipy", "sklearn"} == {"onnxruntime"}


def test_split_prints_only_json_and_writes_the_same_energy(cli, folder):
    summary = json.loads(cli("split", "home.csv", "-o", "out.parquet", "--json").stdout)
    table = pd.read_parquet("out.parquet").set_index("time")
    assert list(table) == ["mains", *summary["appliances"], "other"]
    np.testing.assert_allclose(table.iloc[:, 1:].sum(axis=1), table["mains"], atol=0.1)
    kwh = table["fridge"].sum() / 360_000
    assert summary["appliances"]["fridge"]["kwh"] == pytest.approx(kwh, abs=1e-4)


def test_train_then_split_and_evaluate(cli, folder, workshop):
    site = workshop.rename(columns={"kiln": "[red]kiln"})
    site[:5000].to_parquet("early.parquet")
    site[5000:].to_csv("late.csv")
    trained = cli("train", "early.parquet", "-o", "model", "--epochs", 1)
    assert "held-out" in trained.stdout
    assert "[red]kiln" in trained.stdout
    assert "cover 100.0%" in cli("split", "late.csv", "--model", "model").stdout
    scores = json.loads(cli("evaluate", "late.csv", "--model", "model", "--json").stdout)
    assert scores["trained_on"] == {}
    assert scores["appliances"]["[red]kiln"]["f1"] > 0.9
    assert scores["appliances"]["[red]kiln"]["always_off"]["f1"] == 0
    assert "trained on 100%" in cli("evaluate", "early.parquet", "--model", "model").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("split nowhere.csv", "nowhere.csv"),
        ("split empty.csv", "empty"),
        ("split cut.parquet", "cut.parquet"),
        ("split timeless.csv", "time"),
        ("split short.csv", "too short"),
        ("split daily.csv", "every 24 h"),
        ("split home.csv --model cut.parquet", "damaged"),
        ("split home.csv -o home.csv", "is an input"),
        ("split home.csv -o no/out.csv", "no folder"),
        ("split home.csv -o out.txt", ".parquet or .csv"),
        ("train home.csv -o home.csv", "is an input"),
        ("train -o hourly.csv home.csv", "looks like readings"),
        pytest.param(f"split home.csv -o {'x' * 300}.csv", "too long", id="long name"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(cli, folder, arguments, cause):
    home = simulate_home(days=1)
    (folder / "empty.csv").touch()
    (folder / "cut.parquet").write_bytes(home.to_parquet()[:5000])
    home.to_csv("timeless.csv", index=False)
    home[:20].to_csv("short.csv")
    home.resample("1h").mean().to_csv("hourly.csv")
    simulate_home(days=6, step=900).resample("24h").mean().to_csv("daily.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = cli(*arguments.split())
    assert (result.returncode, result.stdout) == (1, "")
    (line,) = result.stderr.splitlines()
    assert line.startswith("error: ")
    assert cause in line
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_command_stopped_while_writing_leaves_no_file(folder, stop):
    simulate_home(days=10, step=1)[["mains"]].to_parquet("big.parquet")
    (folder / "out").mkdir()
    process = subprocess.Popen(
        [sys.executable, "-m", "wattsplit", "split", "big.parquet", "-o", "out/big.csv"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not any(p.stat().st_size for p in (folder / "out").iterdir()):
        time.sleep(0.002)
    process.send_signal(stop)
    assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 128 + stop
    assert not list((folder / "out").iterdir())


def test_help_groups_every_command_and_cuts_off_no_sentence(cli):
    from wattsplit.cli.app import app

    text = cli("--help").stdout
    assert "\nStart here:\n  demo " in text
    assert "\nResearch:\n  benchmark " in text
    for command in app.registered_commands:
        sentence = command.callback.__doc__.partition("\n\n")[0]
        assert "".join(sentence.split()) in "".join(text.split())


@pytest.mark.parametrize(
    ("command", "arguments"),
    [("split", "METER..."), ("teach", "METER LABELS"), ("benchmark", "[SITE...]")],
)
def test_help_shows_arguments_as_they_are_typed(cli, command, arguments):
    text = cli(command, "--help").stdout
    assert text.startswith(f"Usage: wattsplit {command} [OPTIONS] {arguments}\n")
    listed = text.partition("Arguments:\n")[2].partition("Options:\n")[0]
    assert re.findall(r"(?m)^  (\S+)  ", listed) == arguments.strip("[]").split()


def test_help_lists_the_reading_options_apart(cli):
    own, _, reading = cli("split", "--help").stdout.partition("\nReading the file:\n")
    assert "--price" in own
    assert "--tz" in reading
    assert "--tz" not in own


def test_a_command_collects_its_garbage_though_the_start_does_not():
    program = """if True:
        import gc, sys
        from wattsplit.cli import main
        import wattsplit.home_assistant.door as door
        door.read = lambda *_, **__: sys.exit(f"collecting: {gc.isenabled()}")
        main()"""
    command = [sys.executable, "-c", program, "check", "home.csv"]
    assert subprocess.run(command, capture_output=True, check=False).stderr == b"collecting: True\n"


def test_a_name_that_the_terminal_cannot_show_is_escaped(cli, folder, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    (folder / "home.csv").rename("家.csv")
    assert cli("check", "家.csv").stdout.startswith("\\u5bb6.csv\n")


def test_a_table_lines_up_with_wide_letters_and_headings_of_two_lines(capsys):
    print_table(["", "energy\nerror"], [["冷蔵庫", "5%"], ["a\x1b[2Jb", "12%"]], ["all", "", "x"])
    lines = ["        energy", "         error", "冷蔵庫      5%", "a [2Jb     12%", "all"]
    assert capsys.readouterr().out.splitlines() == lines
