"""Against a real Home Assistant, with simulated homes."""

import itertools
import json
import re
import runpy
import signal
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import wattsplit
from wattsplit import WattsplitError
from wattsplit.cli.app import app
from wattsplit.home_assistant.connection import Server
from wattsplit.home_assistant.folder import Folder, Written
from wattsplit.home_assistant.recorder import Recorder
from wattsplit.home_assistant.sync import Sync, remove
from wattsplit.live.mqtt.connection import Broker, Connection
from wattsplit.live.mqtt.discovery import Device
from wattsplit.live.mqtt.messages import MeterTopics
from wattsplit.live.mqtt.service import Service
from wattsplit.simulate import simulate_home

ROOT = Path(__file__).parents[2]
GRID = {"type": "grid", "stat_energy_from": "meter:grid"}
OTHER, HOUR = "wattsplit:other", pd.Timedelta("1h")
ENTITIES = (f"sensor.power_{number}" for number in itertools.count())  # states are never cleared


def hours(days, end="2024-11-06", seed=0):
    """The kWh of a home that now and then adds 2 kW. By default its clocks go back meanwhile."""
    rng, end = np.random.default_rng(seed), pd.Timestamp(end, tz="UTC")
    time = pd.date_range(end=end - HOUR, periods=24 * days, freq="h")
    return pd.Series(rng.uniform(0.2, 0.6, len(time)) + 2 * (rng.random(len(time)) < 0.2), time)


def kettle_days(days, end="2024-11-06"):
    """The watts of a home at 30 s: a noisy 300 W, and now and then 2 kW more."""
    rng, end = np.random.default_rng(0), pd.Timestamp(end, tz="UTC")
    time = pd.date_range(end=end, periods=2880 * days + 1, freq="30s")[:-1]
    runs = (rng.random(len(time) // 6) < 0.05).repeat(6)
    return pd.Series(rng.normal(300, 20, len(time)).round() + 2000 * runs, time)


def kwh_of(watts):
    return watts.tz_convert("UTC").resample("h").mean() / 1000


def give(ha, kwh, *more_sources, devices=()):
    ha.put("meter:grid", kwh)
    ha.call("energy/save_prefs", energy_sources=[GRID, *more_sources], device_consumption=devices)


def give_power(ha, values, unit="W"):
    ha.record(entity := next(ENTITIES), values, unit)
    ha.put(entity, pd.Series(0.0, values.index[:1].floor("h")), unit)
    return entity


def same(written, expected):
    """A part that is not written is zero."""
    written, expected = pd.DataFrame(written).align(pd.DataFrame(expected), fill_value=0)
    assert len(expected)
    np.testing.assert_allclose(written, expected, atol=2e-5, rtol=1e-9)


def adds_up(written, use):
    assert written.min(axis=None) >= 0
    signs = [-1 if id.endswith("_generated") else 1 for id in written]
    same((written * signs).sum(axis=1).rename(0), use.rename(0))


def as_written(result):
    table = kwh_of(result.table.drop(columns=["mains", *result.measured]).astype(float).fillna(0))
    return table.add_prefix("wattsplit:")


def complaints(ha):
    return [issue for issues in ha.call("energy/validate").values() for issue in issues if issue]


def devices(ha):
    return ha.call("energy/get_prefs")["device_consumption"]


def command(ha, *options):
    app(["home-assistant", "--url", ha.url, *map(str, options)], standalone_mode=False)


@pytest.fixture
def above(rule_model):
    """Make a model whose one load is whatever the meter draws above some watts."""

    def make(watts, name="heater", step=3600, max_step=3600):
        def rule(inputs):
            return [np.nan_to_num(inputs[0] - watts).clip(min=0)]

        model = rule_model(rule, {name: "load"}, step, max_step)
        return replace(model, card=model.card.model_copy(update={"seed": watts}))

    return make


@pytest.fixture
def sync(ha, above, tmp_path):
    server = Server.at(ha.url)
    with (folder := Folder.of(server)).locked():
        yield Sync(server, folder, above(1000), on_dashboard=True)


@pytest.fixture
def writes(monkeypatch):
    """The statistics that were written, each with its sums. `before` is called ahead of each."""

    class Writes(list):
        def before(self):
            pass

    done, write = Writes(), Recorder.write

    def watched(self, id, name, sums):
        done.before()
        write(self, id, name, sums)
        done.append((id, sums))

    monkeypatch.setattr(Recorder, "write", watched)
    return done


def test_a_first_fill_equals_split_and_a_rerun_changes_nothing(ha, cli, tmp_path, writes, capsys):
    watts = simulate_home(60, 3600)["mains"].tz_convert("UTC")
    watts.index += pd.Timedelta(days=160)  # over the change of clocks
    plug = {"stat_consumption": "meter:idle", "name": "Mine"}
    ha.put("meter:idle", 0 * kwh_of(watts))
    give(ha, kwh_of(watts), devices=[plug])
    report = tmp_path / "report.html"
    options = "--once", "--dashboard", "--price", 0.3, "--report", report
    done = cli("home-assistant", "--url", f"{ha.url}/energy/overview", *options)
    assert (done.returncode, done.stderr) == (0, "")

    result = wattsplit.split(watts.tz_convert("Europe/London"))
    written = ha.written()
    assert len(written.columns) > 1
    same(written, as_written(result))
    adds_up(written, kwh_of(watts))
    assert devices(ha) == [plug, *({"stat_consumption": id} for id in written)]
    assert complaints(ha) == []
    assert [id for id in ha.call("recorder/validate_statistics") if "wattsplit" in id] == []
    assert f"{0.3 * result.mains_kwh:,.2f} GBP" in report.read_text("utf-8")
    left = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(ha.token.encode() in text for text in (*left, done.stdout.encode()))

    for state in ([], ["--state", tmp_path / "lost"]):
        command(ha, "--once", "--dashboard", *state)
        assert "Up to date" in capsys.readouterr().out
    command(ha, "--once")
    assert "--dashboard" not in capsys.readouterr().out
    assert writes == []
    assert len(devices(ha)) == 1 + len(written.columns)

    command(ha, "--remove")
    assert ha.ids() == ["meter:grid", "meter:idle"]
    assert devices(ha) == [plug]
    command(ha, "--once")
    assert "add --dashboard" in capsys.readouterr().out


def test_a_first_fill_that_is_killed_halfway_is_finished_by_the_next_run(ha):
    watts = simulate_home(30, 3600)["mains"]
    give(ha, kwh_of(watts))
    program = """if True:
        import os
        from wattsplit.cli import main
        from wattsplit.home_assistant.recorder import Recorder
        write = Recorder.write
        Recorder.write = lambda *given: (write(*given), os.kill(os.getpid(), 9))
        main()"""
    arguments = [sys.executable, "-c", program, "home-assistant", "--url", ha.url]
    assert subprocess.run(arguments, check=False).returncode == -signal.SIGKILL
    assert len(ha.written().columns) == 1
    command(ha, "--once")
    same(ha.written(), as_written(wattsplit.split(watts)))


def test_a_new_model_may_be_cut_short_at_any_write(ha, sync, above, writes):
    give(ha, kwh := hours(20))
    renamed = replace(sync, model=above(700, "Sauna (garden)"))

    def stop():
        if len(writes) == allowed:
            raise KeyboardInterrupt

    writes.before = stop
    for count in range(4):
        allowed = None
        sync.update()
        same(ha.written()["wattsplit:heater"].rename(0), (kwh - 1).clip(lower=0))
        assert ha.ids("wattsplit:") == ["wattsplit:heater", OTHER]
        allowed = len(writes) + count
        with suppress(KeyboardInterrupt):
            renamed.update()
        written = ha.written()
        assert written.min(axis=None) >= 0
        assert (written.sum(axis=1) <= kwh + 1e-5).all()
        allowed = None
        (sauna,) = set(renamed.update().statistics) - {OTHER}
        same(ha.written(), pd.DataFrame({sauna: (kwh - 0.7).clip(0), OTHER: kwh.clip(upper=0.7)}))
    assert [entry["stat_consumption"] for entry in devices(ha)] == [OTHER, sauna]
    assert ha.ids("wattsplit:") == [OTHER, sauna]
    named = ha.call("recorder/get_statistics_metadata", statistic_ids=[sauna])
    assert named[0]["name"] == "Sauna (garden)"
    assert complaints(ha) == []


def test_an_update_reads_and_revises_only_the_last_days(ha, sync, above, writes, monkeypatch):
    kwh = hours(20)
    give(ha, kwh[:-1])
    sync.update()
    ha.put("meter:grid", kwh)
    wiser = replace(above(800), card=sync.model.card)  # as the same model is with more readings
    starts, rows = [], Recorder.rows
    monkeypatch.setattr(Recorder, "rows", lambda *given: starts.append(given[2]) or rows(*given))
    replace(sync, model=wiser).update()
    since = kwh.index[-1] - pd.Timedelta(days=7)
    assert min(starts) == since.timestamp()
    written = ha.written()
    same(written[OTHER].rename(0), kwh.clip(upper=1 - 0.2 * (kwh.index >= since)))
    adds_up(written, kwh)


def test_a_wrong_clock_loses_nothing(ha, sync, above, monkeypatch):
    kwh = hours(20)
    give(ha, pd.concat([kwh, hours(1, "2099-01-01")]))  # Home Assistant's was once far ahead
    sync.update()
    adds_up(ha.written(), kwh)
    monkeypatch.setattr("time.time", kwh.index[100].timestamp)  # and now this one is behind
    replace(sync, model=above(700)).update()
    adds_up(ha.written(), kwh)


@pytest.mark.parametrize("zone", ["Asia/Kolkata", "Australia/Lord_Howe", "America/St_Johns"])
def test_zones_with_half_hours_keep_home_assistants_hours(ha, sync, zone):
    ha.act("place", time_zone=zone)
    give(ha, kwh := hours(40))
    assert sync.update().split.readings.zone == zone
    same(
        ha.written(),
        pd.DataFrame({OTHER: kwh.clip(upper=1), "wattsplit:heater": (kwh - 1).clip(0)}),
    )


def test_gaps_resets_and_spikes_are_no_load_and_corrections_are_followed(ha, sync, monkeypatch):
    kwh = hours(30)
    lump, spike, reset = kwh.index[[110, 200, 300]]
    kwh[lump] += kwh.iloc[100:110].sum()
    kwh[spike], kwh[reset] = 5000, -4000
    give(ha, kwh := kwh.drop(kwh.index[100:110]))
    sync.update()
    adds_up(written := ha.written(), kwh.clip(lower=0))
    heater = (kwh - 1).clip(lower=0)
    same(written["wattsplit:heater"].rename(0), heater.drop([lump, spike, reset]))

    def correct(time, value):
        change = {"start_time": time.isoformat(), "adjustment": value - kwh[time]}
        unit = {"adjustment_unit_of_measurement": "kWh"}
        ha.call("recorder/adjust_sum_statistics", statistic_id="meter:grid", **change, **unit)
        kwh[time] = value

    correct(spike, 3.0)
    correct(reset, 0.5)
    sync.update()
    adds_up(written := ha.written(), kwh)
    assert written["wattsplit:heater"][spike] == pytest.approx(2)

    correct(spike, 2.0)  # these two leave every later sum as it was, so the daily check finds them
    correct(reset, 1.5)
    tomorrow = sync.folder.record(Written).checked + 86400
    monkeypatch.setattr("wattsplit.home_assistant.sync.time.time", lambda: tomorrow)
    sync.update()
    adds_up(ha.written(), kwh)

    ha.clear(["wattsplit:heater"])
    sync.update()
    adds_up(ha.written(), kwh)


def test_the_parts_and_the_metered_devices_add_up_to_the_dashboards_use(ha, sync):
    rest, pump, kitchen = hours(20), hours(20, seed=1) / 4, hours(20, seed=2) / 8
    use, hour = rest + pump + kitchen, rest.index.hour.to_numpy()
    solar = pd.Series(np.sin((hour - 7) / 10 * np.pi).clip(0) * (hour < 17) * 2.5, rest.index)
    charge, discharge = 0.2 * solar, 0.3 * (hour >= 18) + 0 * solar
    net, night = use + charge - solar - discharge, hour < 7
    for id, kwh in {
        "day": net.clip(lower=0)[~night],
        "night": net.clip(lower=0)[night],
        "export": -net.clip(upper=0),
        "solar": solar[solar > 0],
        "from_sun": charge,
        "to_home": discharge,
        "kitchen": kitchen,
        "fridge": kitchen / 3,
    }.items():
        ha.put(f"meter:{id}", kwh)
    ha.put("meter:pump", pump * 1000, "Wh")
    ha.put("meter:gas", rest, "m³")
    battery = {"stat_energy_from_solar": "meter:from_sun", "stat_energy_to_home": "meter:to_home"}
    sources = [
        {"type": "grid", "stat_energy_from": "meter:day", "stat_energy_to": "meter:export"},
        {"type": "grid", "stat_energy_from": "meter:night"},
        {"type": "solar", "stat_energy_from": "meter:solar"},
        {"type": "battery", **battery},
        {"type": "gas", "stat_energy_from": "meter:gas"},
    ]
    own = [
        {"stat_consumption": "meter:pump", "name": "Heat pump"},
        {"stat_consumption": "meter:kitchen", "name": "Kitchen"},
        {"stat_consumption": "meter:fridge", "name": "Fridge", "included_in_stat": "meter:kitchen"},
    ]
    before = ha.call("energy/save_prefs", energy_sources=sources, device_consumption=own)
    result = sync.update().split
    assert sorted(result.measured) == ["Kitchen", "battery", "fridge", "heat_pump", "solar"]
    assert result.energy["kwh"]["Kitchen"] == pytest.approx(kitchen.sum() * 2 / 3)
    written = ha.written()
    same(written, pd.DataFrame({OTHER: rest.clip(upper=1), "wattsplit:heater": (rest - 1).clip(0)}))
    assert ha.call("energy/get_prefs")["energy_sources"] == before["energy_sources"]
    assert devices(ha)[:3] == own
    assert complaints(ha) == []


def test_estimated_solar_becomes_a_source_of_the_dashboard(ha, sync, rule_model):
    kwh = hours(10) - 3.0 * hours(10).index.hour.isin([11, 12, 13])
    ha.put("meter:export", -kwh.clip(upper=0))
    give(ha, kwh.clip(lower=0), {"type": "grid", "stat_energy_to": "meter:export"})
    model = rule_model(lambda x: [np.where(x[0] < 0, -3000, 0)], {"solar": "generation"}, 3600)
    assert replace(sync, model=model).update().statistics == [OTHER, "wattsplit:solar_generated"]
    adds_up(ha.written(), kwh)
    assert ha.call("energy/get_prefs")["energy_sources"][-1]["type"] == "solar"
    assert complaints(ha) == []
    remove(sync.server)
    assert len(ha.call("energy/get_prefs")["energy_sources"]) == 2


def test_fine_readings_are_split_and_outlast_a_purge_and_a_lost_folder(ha, sync, above, tmp_path):
    watts = kettle_days(2)
    kwh = pd.concat([hours(3, watts.index[0].date()), kwh_of(watts)])
    power = give_power(ha, -watts / 1000, "kW")
    give(ha, kwh[:-5])
    ha.call("energy/save_prefs", energy_sources=[GRID | {"stat_rate": power}])
    sync = replace(sync, model=above(1000, "kettle", 10, 60))
    with pytest.raises(WattsplitError, match="a reading every 1 h"):
        sync.update()  # since the sensor has the wrong sign

    source = GRID | {"power_config": {"stat_rate_inverted": power}}
    ha.call("energy/save_prefs", energy_sources=[source])
    sync.update()
    ha.put("meter:grid", kwh)
    result = sync.update().split
    assert [stretch.step for stretch in result.readings.stretches] == [3600, 30]
    kettle = as_written(wattsplit.split(watts, sync.model))["wattsplit:kettle"]
    assert kettle.sum() > 1
    same((written := ha.written())["wattsplit:kettle"], kettle)
    adds_up(written, kwh)

    ha.act("purge", entity=power)
    since = {"start_time": "2024-01-01T00:00Z", "entity_ids": [power], "minimal_response": True}
    while ha.call("history/history_during_period", **since):  # it goes in several rounds
        ha.clear()
    same(wattsplit.read(ha.url).table["mains"][watts.index[0] :].rename(0), watts)
    newest = kettle_days(1, "2024-12-16")
    ha.record(power, -newest / 1000, "kW")
    ha.put("meter:grid", later := pd.concat([kwh, hours(39, "2024-12-15"), kwh_of(newest)]))
    replace(sync, model=above(1200, "kettle", 10, 60)).update()  # the old days are split again
    kettle = kwh_of((watts - 1200).clip(lower=0))
    same(ha.written()["wattsplit:kettle"][: kettle.index[-1]].rename(0), kettle)

    with (empty := Folder(tmp_path / "new")).locked():
        replace(sync, folder=empty).update()  # and without their readings, they stay
    same((written := ha.written())["wattsplit:kettle"][: kettle.index[-1]].rename(0), kettle)
    adds_up(written, later)


def test_a_metered_device_without_a_power_sensor_is_read_by_five_minutes(ha, sync, above):
    rest = kettle_days(1)
    car = 7000.0 * pd.Series((rest.index.hour == 3) & (rest.index.minute >= 20), rest.index)
    counter = (car.resample("5min").mean() / 12_000).cumsum()
    ha.put("sensor.wallbox", kwh_of(car))
    rows = [(time.timestamp(), kwh) for time, kwh in counter.items()]
    ha.act("five_minutes", metadata=ha.about("sensor.wallbox"), rows=rows)
    ha.record("sensor.wallbox", counter[-1:], "kWh", friendly_name="EV charger energy")
    states = (rest + car).astype(object)
    states["2024-11-05 10:00":"2024-11-05 10:59"] = "unavailable"
    give(ha, kwh_of(rest + car), devices=[{"stat_consumption": "sensor.wallbox"}])
    sensors = (give_power(ha, states),)
    result = replace(sync, model=above(1000, "kettle", 10, 60), sensors=sensors).update().split
    assert result.measured == ["ev"]
    kettle = kwh_of((rest - 1000).clip(lower=0))
    same(
        (written := ha.written())["wattsplit:kettle"].rename(0), kettle * (kettle.index.hour != 10)
    )
    adds_up(written, kwh_of(rest))


def test_a_sensor_can_be_named_and_other_commands_read_it_with_any_token(ha, monkeypatch, capsys):
    ha.put("sensor.mean_power", kwh := hours(10), "kW")
    with pytest.raises(WattsplitError, match=r"no grid meter.*--sensor.*sensor\.mean_power"):
        command(ha, "--once")
    with pytest.raises(WattsplitError, match=r"sensor\.typo has no statistics"):
        command(ha, "--once", "--sensor", "sensor.typo")
    command(ha, "--once", "--sensor", "sensor.mean_power")
    adds_up(ha.written(), kwh)
    assert devices(ha) == []

    monkeypatch.setenv("WATTSPLIT_HA_TOKEN", ha.user_token)
    for name, figure in (("check", "import_kwh"), ("split", "mains")):
        capsys.readouterr()
        app([name, ha.url, "--column", "sensor.mean_power", "--json"], standalone_mode=False)
        answer = json.loads(capsys.readouterr().out)[figure]
        assert (answer["kwh"] if name == "split" else answer) == pytest.approx(kwh.sum())
    with pytest.raises(WattsplitError, match="with `column`"):
        wattsplit.split(ha.url)


def test_of_two_copies_the_later_one_writes(ha, sync, above, writes, tmp_path):
    give(ha, kwh := hours(10))
    with pytest.raises(WattsplitError, match="another wattsplit is using"):
        command(ha, "--once")

    def cut_in():
        if len(writes) == 1:
            del writes.before
            with (folder := Folder(tmp_path / "second")).locked():
                replace(sync, folder=folder, model=above(500, "sauna")).update()

    writes.before = cut_in
    with pytest.raises(WattsplitError, match="another wattsplit has begun to write"):
        sync.update()
    adds_up(written := ha.written(), kwh)
    assert list(written) == [OTHER, "wattsplit:sauna"]


def test_a_restart_in_the_middle_of_an_update(ha, sync, writes):
    give(ha, kwh := hours(10))

    def restart():
        if len(writes) == 1:
            del writes.before
            ha.stop()
            ha.start()

    writes.before = restart
    with pytest.raises(WattsplitError, match="stopped answering"):
        sync.update()
    sync.update()
    adds_up(ha.written(), kwh)


def test_each_refusal_is_one_line_without_the_token(ha, cli, sync, monkeypatch, tmp_path):
    give(ha, hours(3))
    for token, cause in (
        (ha.user_token, "no administrator"),
        ("x" + ha.token, "refused the token"),
    ):
        monkeypatch.setenv("WATTSPLIT_HA_TOKEN", token)
        done = cli("home-assistant", "--url", ha.url, "--state", tmp_path / "other")
        assert (done.returncode, done.stdout) == (1, "")
        assert re.fullmatch(f"error: .*{cause}.*\n", done.stderr)
        assert token not in done.stderr
    ha.act("backup", running=True)
    try:
        with pytest.raises(WattsplitError, match=r"recorder .* is busy"):
            sync.update()
    finally:
        ha.act("backup", running=False)
    assert ha.ids("wattsplit:") == []


def test_live_fills_the_dashboard_from_the_manuals_automation(ha, above, tmp_path, request):
    helpers = runpy.run_path(str(ROOT / "tests" / "live" / "conftest.py"))
    broker, until = helpers["Mosquitto"](tmp_path), helpers["wait_until"]
    broker.start()
    request.addfinalizer(broker.kill)
    (automation,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/live.md").read_text(), re.S)
    ha.act("mqtt", port=broker.port, automation=yaml.safe_load(automation))

    def shown(name):
        states = {state["entity_id"]: state["state"] for state in ha.call("get_states")}
        return states.get(f"sensor.wattsplit_home_{name}")

    def reads(value, unit, watts):
        ha.record("sensor.grid_power", pd.Series([value], [pd.Timestamp.now("UTC")]), unit)
        return shown("mains_power") == watts

    stop = threading.Event()
    with wattsplit.Stream(above(1000, "kettle", 10, 60)) as stream:
        connection = Connection(Broker.at(broker.address), Device())
        service = Service(stream, MeterTopics.of(["meter/power"], "W"), connection)
        (running := threading.Thread(target=service.run, args=[stop.is_set])).start()
        try:
            until(lambda: reads(2.5, "kW", "2500.0"))
            until(lambda: shown("kettle_power") == "1500.0")
            until(lambda: reads(300, "W", "300.0"))
            names = "mains_import", "mains_export", "kettle_energy", "other_energy"
            until(lambda: all(shown(name) not in (None, "unknown") for name in names))
            assert float(shown("mains_export")) == 0
            taken, given, *parts = (f"sensor.wattsplit_home_{name}" for name in names)
            ha.act("compile_statistics")
            ha.clear()
            ha.call(
                "energy/save_prefs",
                energy_sources=[GRID | {"stat_energy_from": taken, "stat_energy_to": given}],
                device_consumption=[{"stat_consumption": id} for id in parts],
            )
            assert complaints(ha) == []
            until(lambda: reads("unavailable", "W", "unavailable"))
        finally:
            stop.set()
            running.join()


def start_app(ha, data, request, **changes):
    """Return the app's process, with its log on stdout, and the port of its page."""
    options = yaml.safe_load((ROOT / "config.yaml").read_text())["options"] | changes
    (data / "options.json").write_text(json.dumps(options))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start = runpy.run_path(str(ROOT / "deploy" / "start_app.py"))["arguments"]
    arguments = start(data, f"ws://127.0.0.1:{ha.port}/api/websocket", "127.0.0.1", port)
    process = subprocess.Popen(
        [sys.executable, "-m", "wattsplit", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    request.addfinalizer(process.kill)
    return process, port


def test_the_app_names_its_own_option_in_its_log_and_page(ha, page, ingress, tmp_path, request):
    process, port = start_app(ha, tmp_path, request)
    assert "“grid_sensors”" in next(line for line in process.stdout if "no grid meter" in line)
    page.goto(ingress(port))
    shown = page.frame_locator("iframe").get_by_text("no grid meter")
    assert "“grid_sensors”" in shown.inner_text()


def test_a_name_given_on_the_apps_page_reaches_the_dashboard(ha, page, ingress, tmp_path, request):
    watts = simulate_home(4, 30)["mains"]
    give(ha, kwh_of(watts))
    sensor = give_power(ha, watts)
    process, port = start_app(ha, tmp_path, request, price=0.3, grid_sensors=[sensor])

    def next_update():
        return next(line for line in process.stdout if line.startswith("Wrote"))

    next_update()
    before = ha.written()
    page.goto(ingress(port))
    frame = page.frame_locator("iframe")
    frame.locator("#names details").evaluate("details => details.open = true")
    assert "GBP" in frame.locator("main").inner_text()
    part = frame.locator("#names select").input_value()
    frame.locator("#names input").fill("Aquarium")
    frame.locator("#names button").click()
    assert "wattsplit:aquarium" in next_update()
    frame.locator("#parts").get_by_text("Aquarium").first.wait_for()
    same(ha.written(), before.rename(columns={f"wattsplit:{part}": "wattsplit:aquarium"}))
    assert sorted(entry["stat_consumption"] for entry in devices(ha)) == ha.ids("wattsplit:")
    assert f"wattsplit:{part}" not in ha.ids()
    frame.get_by_text("Another file").click()
    frame.locator("#home").wait_for()
    process.terminate()
    assert process.wait(30) == 128 + signal.SIGTERM

    command(ha, "--once", "--state", tmp_path / "state", "--sensor", sensor)
    assert "wattsplit:aquarium" in ha.ids()
