"""The dashboard's settings in their other forms, the state folder, and the hourly loop."""

from types import SimpleNamespace

import pandas as pd
import pytest

from wattsplit import WattsplitError
from wattsplit.cli.commands.home_assistant import every_hour
from wattsplit.home_assistant.dashboard import Meter, read_setup
from wattsplit.home_assistant.folder import Folder, Written


def setup_of(*sources, devices=()):
    settings = {"energy_sources": sources, "device_consumption": devices}
    recorder = SimpleNamespace(
        call=lambda command: settings,
        measures=lambda id: {"e": "energy", "p": "power", "w": "energy"}.get(id[:1]),
        statistics={},
        config={"time_zone": "Europe/Amsterdam", "currency": "EUR"},
    )
    return read_setup(recorder)


def test_a_grid_with_lists_of_flows():
    setup = setup_of(
        {
            "type": "grid",
            "flow_from": [
                {"stat_energy_from": f"e{n}", "number_energy_price": 0.3} for n in (1, 2)
            ],
            "flow_to": [{"stat_energy_to": "e3", "number_energy_price": 0.1}],
            "power": [
                {"stat_rate": "p1"},
                {"stat_rate": "p0", "power_config": {"stat_rate_from": "p2", "stat_rate_to": "p3"}},
            ],
        },
        {"type": "battery", "stat_energy_from": "e4", "stat_energy_to": "e5", "stat_rate": "p4"},
        {"type": "water", "stat_energy_from": "e6"},
    )
    assert setup.meters == (
        Meter("mains", ("e1", "e2"), ("e3",), (("p1", 1), ("p2", 1), ("p3", -1))),
        Meter("battery", ("e5",), ("e4",), (("p4", -1),)),
    )
    assert setup.price == 0.3


def test_a_meter_of_the_whole_home_serves_where_there_is_no_grid():
    home, solar = (
        {"type": "home", "stat_energy_to": "e1"},
        {"type": "solar", "stat_energy_from": "e2"},
    )
    assert setup_of(home, solar).meters == (Meter("mains", ("e1",)),)
    assert setup_of(home, {"type": "grid", "stat_energy_from": "e3"}).grid.plus == ("e3",)
    with pytest.raises(WattsplitError, match="no grid meter"):
        setup_of(solar)


def test_devices_get_names_of_their_own_and_wattsplits_are_none():
    names = {
        "e1": "Plug",
        "e2": "plug",
        "e3": "Other",
        "e4": "Solar",
        "gone": "A",
        "wattsplit:a": "A",
    }
    devices = [{"stat_consumption": id, "name": name} for id, name in names.items()]
    setup = setup_of({"type": "grid", "stat_energy_from": "e0"}, devices=devices)
    assert [device.column for device in setup.devices] == ["Plug", "e2", "e3", "e4"]
    assert [finding.message.split()[0] for finding in setup.findings] == ["gone"]


def test_damaged_files_count_as_missing(tmp_path):
    with (folder := Folder(tmp_path / "state")).locked():
        folder.keep_day(0, day := pd.DataFrame({"mains": [1.0, 2.0]}))
    assert folder.day(0).equals(day)
    assert folder.path.stat().st_mode & 0o077 == 0
    (path,) = folder.path.glob("readings/*")
    for damage in (path.read_bytes()[:-30], b"", b"\0" * 99):
        for file in (path, folder.path / "written.json"):
            file.write_bytes(damage)
        assert (folder.day(0).empty, folder.record(Written)) == (True, None)


def test_updates_follow_the_hour_whatever_the_clock_does(monkeypatch, capsys):
    times, waits = iter([7200 + 1800, 10800 + 125, 200, 1e12 // 3600 * 3600 + 120]), []
    outcomes = iter([None, WattsplitError("it is down."), None, KeyboardInterrupt()])

    def update():
        if error := next(outcomes):
            raise error

    clock = SimpleNamespace(time=lambda: next(times))
    monkeypatch.setattr("wattsplit.cli.commands.home_assistant.time", clock)
    wake = SimpleNamespace(wait=waits.append, clear=lambda: None)
    with pytest.raises(KeyboardInterrupt):
        every_hour(update, wake)
    assert waits == [1920, 3595, 600, 3600]
    assert capsys.readouterr().err == "Still trying: it is down.\n"
