"""`wattsplit fleet`."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from wattsplit.fleet.cluster import connect


def test_a_local_cluster_and_the_exit_status(cli, source, out, home, scheduler):
    table = home(0, "1min", days=1)
    table.to_csv(source / "[bold]a.csv", index=False)
    (source / "[red]bad\x1b.csv").write_text("nothing")
    done = cli("fleet", source, "-o", out, "--price", 0.3, "--workers", 1)
    assert done.returncode == 3
    assert "Meters: 1 split, 0 unchanged, 1 failed, 0 removed." in done.stdout
    assert done.stderr.startswith("failed: [red]bad : ")
    assert len(done.stderr.splitlines()) == 2

    (source / "[red]bad\x1b.csv").unlink()
    more = ("--price", 0.3, "--scheduler", scheduler, "--json")
    done = cli("fleet", source, "-o", out, *more)
    printed, kwh = json.loads(done.stdout), table["mains"].sum() / 60_000
    assert (done.returncode, done.stderr, printed["unchanged"]) == (0, "", 1)
    assert printed["bills"] == [pytest.approx(0.3 * kwh, abs=0.005)]
    assert pd.read_parquet(out / "summary.parquet")["kwh"].sum() == pytest.approx(kwh)


def test_without_dask_it_says_what_to_install(source, out):
    program = "import sys; sys.modules['fsspec'] = None; from wattsplit.cli import main; main()"
    command = [sys.executable, "-c", program, "fleet", source, "-o", out]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert done.stderr.endswith('pip install ".[fleet]"\n')
    assert len(done.stderr.splitlines()) == 1


def test_the_manuals_example_runs(scheduler, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wattsplit.fleet.running.connect", lambda *_: connect(scheduler, None))
    Path("meters").mkdir()
    for name in ("007", "7"):
        home(0).to_csv(f"meters/{name}.csv", index=False)
    page = (Path(__file__).parents[2] / "docs" / "fleet.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", page, re.S)
    exec(example, names := {"__name__": "__main__"})
    assert names["watts"]["mains"].tolist() == home(0)["mains"].tolist()


def test_meters_that_may_be_misread_are_pointed_out(cli, source, out, home, scheduler):
    table = home(0)
    table.assign(mains=60 + table.index % 7 / 10).to_csv(source / "store.csv", index=False)
    done = cli("fleet", source, "-o", out, "--scheduler", scheduler)
    said = "was read as mean power in W: 4 kWh in 3 days"
    assert "may be misread: 1," in done.stdout
    assert said in " ".join(done.stdout.split())
    assert said in (out / "report.html").read_text("utf-8").split('<p class="notice id">')[1][:200]
