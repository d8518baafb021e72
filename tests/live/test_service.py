"""The whole door, against a real Mosquitto."""

import json
import logging
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

import pytest

from wattsplit import Stream, WattsplitError
from wattsplit.live.mqtt.connection import Broker, Connection
from wattsplit.live.mqtt.discovery import Device
from wattsplit.live.mqtt.messages import MeterTopics
from wattsplit.live.mqtt.service import Service

START = 1_700_000_100  # on a multiple of five minutes
STAMPED = MeterTopics.of(["m"], "W", ["p"], time_field="t")


@pytest.fixture
def serving(mosquitto, observer, kettle_file, until):
    """Run the service in a thread, for the length of a `with` block."""

    @contextmanager
    def serve(layout, model=kettle_file, **options):
        stream, stop = Stream(model, phases=len(layout.phases), **options), Event()
        service = Service(stream, layout, Connection(Broker.at(mosquitto.address), Device()))
        before = len(observer.all("status"))
        with stream, ThreadPoolExecutor(1) as pool:
            running = pool.submit(service.run, stop.is_set)
            try:
                until(lambda: len(observer.all("status")) > before or running.done())
                before = len(observer.all("status"))
                yield stream
            finally:
                stop.set()
                running.result()
        until(lambda: len(observer.all("status")) > before and observer.last("status") == "offline")

    return serve


def replay(observer, first, last, watts=4600):
    """Send a reading every 10 s of those minutes. The kettle's 3,600 W make 0.06 kWh a minute."""
    for seconds in range(first * 60, last * 60, 10):
        observer.send("m", json.dumps({"t": START + seconds, "p": watts}))


def never_falls(observer):
    figures = [float(figure) for figure in observer.all("kettle/energy")]
    return figures == sorted(figures)


def test_a_reading_becomes_the_sensors_of_one_device(serving, observer):
    with serving(MeterTopics.of(["m"], "kW")):
        assert observer.last("status") == "offline"
        observer.send("m", "2.5")
        observer.sees("status", "online")
    configs = [json.loads(m[-1]) for t, m in observer.seen.items() if t.endswith("/config")]
    assert {config["name"]: observer.seen[config["state_topic"]][-1] for config in configs} == {
        "Mains power": "2500.0",
        "Mains import": "0.000000",
        "Mains export": "0.000000",
        "Kettle power": "1500.0",
        "Kettle energy": "0.000000",
        "Other power": "1000.0",
        "Other energy": "0.000000",
    }
    assert {config["device"]["identifiers"][0] for config in configs} == {"wattsplit-home"}
    assert {config["availability_topic"] for config in configs} == {"wattsplit/home/status"}


def test_generation_is_positive(serving, observer, rule_model):
    model = rule_model(lambda x: [0 * x[0] - 3600], {"solar": "generation"})
    with serving(STAMPED, model):
        replay(observer, 0, 15, watts=-2400)
        observer.sees("solar/generated", "0.300000")
        observer.sees("mains/generated", "0.200000")
        observer.sees("other/energy", "0.100000")
    assert (observer.last("solar/power"), observer.last("mains/power")) == ("3600.0", "-2400.0")


def test_one_silent_phase_makes_the_sensors_unavailable(serving, observer, until):
    def keep_up(*topics):
        for topic in topics:
            observer.send(topic, "1800")
        time.sleep(0.1)
        return observer.last("status")

    with serving(MeterTopics.of(["a", "b"], "W"), timeout=2):
        began = time.time()
        until(lambda: keep_up("a", "b") == "online")
        assert observer.last("mains/power") == "3600.0"
        until(lambda: keep_up("a") == "offline")
        joules = float(observer.last("mains/energy")) * 3.6e6  # counted before it went offline
        assert 0 < joules / 3600 < time.time() - began + 0.1
        until(lambda: keep_up("a", "b") == "online")


def test_a_direction_that_rests_at_zero_need_not_repeat_it(serving, observer):
    def send(topic, minute, watts):
        observer.send(topic, json.dumps({"t": START + 60 * minute, "p": watts}))

    with serving(MeterTopics.of(["in"], "W", ["p"], ["out"], time_field="t")):
        send("out", 0, 0)
        for minute in range(20):
            send("in", minute, 6000)
        send("in", 20, 0)
        for minute in range(20, 50):
            send("out", minute, 3000)
        observer.sees("mains/generated", "1.000000")
        assert observer.last("mains/energy") == "2.000000"


def test_bad_messages_change_no_counter(serving, observer, caplog):
    observer.send("m", json.dumps({"t": START - 60, "p": 9000}), retain=True)
    observer.send("wattsplit/home/counters", '{"until": "x"}', retain=True)
    with caplog.at_level(logging.WARNING), serving(STAMPED):
        replay(observer, 0, 20)
        replay(observer, 0, 20)
        replay(observer, 0, 5, watts=9000)
        for stamp in (0, START + 86400, time.time() + 3600, "soon"):
            observer.send("m", json.dumps({"t": stamp, "p": 9000}))
        replay(observer, 19, 20)
        for payload in [b"\xff", b"{", b'{"p": NaN}', b'{"t": %d, "p": 1e8}' % (START + 1195)] * 2:
            observer.send("m", payload)
        replay(observer, 20, 40)
        observer.sees("kettle/energy", "1.800000")
    assert never_falls(observer)
    assert sum("counted already" in message for message in caplog.messages) == 1


def test_a_recording_goes_on_after_a_gap(serving, observer):
    with serving(STAMPED, timeout=60):
        replay(observer, 0, 5)
        replay(observer, 600, 620)
        observer.sees("kettle/energy", "0.950000")  # 15 minutes, and 50 s for which one held


def test_a_broker_restart_loses_no_count(serving, observer, mosquitto, until):
    config = observer.seen["homeassistant/sensor/wattsplit-home-kettle-energy/config"]
    with serving(STAMPED):
        replay(observer, 0, 20)
        observer.sees("kettle/energy", "0.600000")
        mosquitto.kill()
        mosquitto.start()
        until(lambda: len(config) > 1)
        replay(observer, 15, 30)
        observer.sees("kettle/energy", "1.200000")
        assert observer.last("status") == "online"
        announced = len(config)
        observer.send("homeassistant/status", "online")
        until(lambda: len(config) > announced)
    assert never_falls(observer)


def test_a_lost_state_file_is_made_good_from_the_broker(serving, observer, tmp_path):
    with serving(STAMPED, state=tmp_path / "lost"):
        replay(observer, 0, 20)
        observer.sees("kettle/energy", "0.600000")
    with serving(STAMPED, state=tmp_path / "new"):
        replay(observer, 0, 30)
        observer.sees("kettle/energy", "1.200000")
    assert never_falls(observer)


def test_a_second_host_with_the_same_name_is_refused(serving, observer, mosquitto, kettle_file):
    def second(layout):
        stream = Stream(kettle_file)
        with pytest.raises(WattsplitError, match="its own --name") as caught:
            Service(stream, layout, Connection(Broker.at(mosquitto.address), Device())).run(
                lambda: True
            )
        assert stream.energy["mains"].used == 0
        return str(caught.value)

    with serving(STAMPED):
        replay(observer, 0, 20)
        observer.sees("kettle/energy", "0.600000")
        observer.sees("status", "online")
        statuses = len(observer.all("status"))
        assert "is running" in second(STAMPED)
        replay(observer, 20, 30)
        observer.sees("kettle/energy", "1.200000")
        assert set(observer.all("status")[statuses:]) <= {"online"}
    assert "another meter, m (p)" in second(MeterTopics.of(["garage"], "W"))


def test_a_state_file_takes_its_name_to_other_topics(serving, observer, tmp_path):
    with serving(STAMPED, state=tmp_path / "s"):
        replay(observer, 0, 20)
        observer.sees("kettle/energy", "0.600000")
    with serving(MeterTopics.of(["new"], "W", ["p"], time_field="t"), state=tmp_path / "s"):
        assert json.loads(observer.last("counters"))["meter"] == "new (p)"


def test_a_quarter_hourly_meter_counts_in_full(serving, observer):
    with serving(STAMPED):
        for quarter in range(10):
            observer.send("m", json.dumps({"t": START + 900 * quarter, "p": 1200}))
        observer.sees("mains/energy", "2.500000")  # all but the last ten minutes


def test_a_part_that_is_gone_is_withdrawn(serving, observer, tmp_path):
    config = observer.seen["homeassistant/sensor/wattsplit-home-kettle-power/config"]
    with serving(STAMPED, state=tmp_path / "s"):
        assert config[-1]
    with serving(STAMPED, state=tmp_path / "s", has_not=["kettle"]):
        assert config[-1] == ""


def test_its_own_topics_are_no_meter(kettle_file, mosquitto):
    layout = MeterTopics.of(["wattsplit/home/mains/power"], "W")
    connection = Connection(Broker.at(mosquitto.address), Device())
    with pytest.raises(WattsplitError, match="not a meter's topic"):
        Service(Stream(kettle_file), layout, connection)


def test_kill_9_neither_loses_a_count_nor_doubles_one(
    observer, mosquitto, kettle_file, tmp_path, until
):
    command = [sys.executable, "-m", "wattsplit", "live", "--broker", mosquitto.address]
    command += ["--topic", "m", "--unit", "W", "--field", "p", "--time-field", "t"]
    command += ["--model", kettle_file]
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "HOME": str(tmp_path)}
    chance = random.Random(0)
    for hours in (2, 4, 6):
        statuses = len(observer.all("status"))
        with subprocess.Popen(
            command, env=environment, stderr=subprocess.PIPE, text=True
        ) as program:
            try:
                until(lambda statuses=statuses: len(observer.all("status")) > statuses)
                replay(observer, 0, hours * 60)  # all of it again, as a logger with a backlog might
                if hours < 6:
                    observer.sees("status", "online")
                    replay(observer, hours * 60, hours * 60 + 90)
                    time.sleep(chance.uniform(0, 0.05))  # while it counts and saves
                else:
                    observer.sees("kettle/energy", "21.000000")  # all but the last ten minutes
                    program.terminate()
                    assert program.wait() == 0
                    assert "Traceback" not in program.stderr.read()
            finally:
                program.kill()
        observer.sees("status", "offline")
        observer.send("wattsplit/home/counters", "", retain=True)  # the file must do it alone
    assert never_falls(observer)
