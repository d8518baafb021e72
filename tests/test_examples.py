"""Every command that takes a tariff, under every example that is shipped."""

import asyncio
import inspect
import json
import logging
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

import wattsplit
from wattsplit.cli.app import app
from wattsplit.home_assistant.sync import Update
from wattsplit.simulate import simulate_home

ROOT = Path(__file__).parents[1]
EXAMPLES = sorted((ROOT / "examples").rglob("*.toml"))


@pytest.fixture(scope="module")
def meter(tmp_path_factory):
    """A simulated home with solar, within the two days that the dynamic prices cover."""
    watts = simulate_home(days=2, step=60)["mains"][120:-120].tz_convert("UTC")
    watts -= 2500 * watts.index.hour.isin(range(10, 15))
    watts.to_csv(path := tmp_path_factory.mktemp("meters") / "home.csv")
    return path


@pytest.fixture(scope="module")
def scheduler():
    from wattsplit.fleet.cluster import local_cluster

    before = dict(os.environ)
    with local_cluster(1) as address:
        yield address
    logging.disable(logging.NOTSET)  # the command silences Dask
    os.environ.clear()  # Dask sets its workers' thread limits in this process too
    os.environ.update(before)


@pytest.fixture(params=EXAMPLES, ids=lambda path: path.stem)
def check(request, meter, tmp_path, monkeypatch):
    """Run a command under an example, and see that its page has the meter's own bill."""
    monkeypatch.chdir(tmp_path)
    bill = wattsplit.bill(wattsplit.split(meter), wattsplit.load_tariff(request.param))

    def run(*arguments, page="report.html", decimals=2):
        app([*map(str, arguments), "--tariff", str(request.param)], standalone_mode=False)
        assert bill.tariff.money(abs(bill.total), decimals) in Path(page).read_text("utf-8")
        return bill

    return run


def test_these_are_all_the_commands_that_take_a_tariff():
    commands = [command.callback for command in app.registered_commands]
    priced = [c.__name__ for c in commands if "tariff" in inspect.signature(c).parameters]
    assert EXAMPLES
    assert [name for name in priced if f"test_{name}" not in globals()] == []


def test_split(check, meter, capsys):
    bill = check("split", meter, "--report", "report.html")
    assert bill.tariff.money(bill.total) in capsys.readouterr().out


def test_what_if(check, meter, capsys):
    bill = check("what-if", meter, "--battery", 5, "--report", "report.html", "--json")
    answer = json.loads(capsys.readouterr().out)
    assert answer["bill_before"] == bill.total
    assert bill.tariff.money(answer["bill_after"]) in Path("report.html").read_text("utf-8")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_compare(example, tmp_path, capsys):
    """The dynamic prices cover two days, which is too little to compare."""
    simulate_home(days=70, step=3600)["mains"].to_csv(meter := tmp_path / "home.csv")
    command = ["compare", meter, "--change", "2024-05-25", "--tariff", example, "--json"]
    if example.stem == "dynamic":
        with pytest.raises(wattsplit.WattsplitError, match="price"):
            app([*map(str, command)], standalone_mode=False)
        return
    app([*map(str, command)], standalone_mode=False)
    answer = json.loads(capsys.readouterr().out)
    assert answer["saved_low"] <= 0 <= answer["saved_high"]


def test_fleet(check, meter, scheduler, capsys):
    command = "fleet", meter.parent, "-o", "out", "--scheduler", scheduler
    bill = check(*command, page="out/report.html", decimals=0)
    assert bill.tariff.money(bill.total) in capsys.readouterr().out
    check(*command, "--json", page="out/report.html", decimals=0)
    summary = json.loads(capsys.readouterr().out)
    assert summary["bills"] == [bill.total]
    assert summary["import_kwh"] == pytest.approx(bill.import_kwh, abs=0.001)


def test_home_assistant(check, meter, monkeypatch):
    setup = SimpleNamespace(currency="", price=None)
    done = Update(wattsplit.split(meter), setup, [], [])
    monkeypatch.setattr("wattsplit.home_assistant.sync.Sync.update", lambda _: done)
    monkeypatch.setenv("WATTSPLIT_HA_TOKEN", "unused")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    options = "--once", "--state", "state", "--report", "report.html"
    check("home-assistant", "--url", "http://127.0.0.1:1", *options)


def test_serve(check, meter, monkeypatch):
    async def visit(site):
        async with httpx.AsyncClient(transport=site, base_url="http://127.0.0.1") as http:
            files = {"file": (meter.name, meter.read_bytes())}
            split = (await http.post("/api/splits?wait=true", files=files)).json()["id"]
            Path("report.html").write_bytes((await http.get(f"/splits/{split}")).content)

    def run(server, _):
        with ThreadPoolExecutor(1) as pool:  # a browser may have this thread's loop
            pool.submit(asyncio.run, visit(httpx.ASGITransport(server.config.app))).result()

    monkeypatch.setattr("uvicorn.Server.run", run)
    check("serve", "--port", 0, "--no-browser")


def test_the_services_settings_start_live(tmp_path, monkeypatch):
    served = []
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("wattsplit.cli.commands.live._show_log", lambda: None)
    monkeypatch.setattr("wattsplit.live.mqtt.service.Service.run", lambda *_: served.append(True))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    settings = (ROOT / "deploy" / "wattsplit-live.env").read_text()
    options = re.search(r"WATTSPLIT_OPTIONS=(.*)", settings)[1].split()
    app(["live", "--state", str(tmp_path / "state"), *options], standalone_mode=False)
    assert served
