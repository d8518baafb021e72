import getpass
import os
import shutil
import socket
import subprocess
import time
from collections import defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from wattsplit.model import Appliance, Card, Model, NetworkCard, OnnxNetwork

PATIENCE = 60  # seconds; only a failing test waits that long


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


@pytest.fixture(scope="session")
def until():
    """Wait for a condition to hold, and return its value."""
    return wait_until


@pytest.fixture(scope="session")
def kettle_file(tmp_path_factory):
    """A model file whose kettle is whatever the mains draws above 1 kW."""
    from onnx import parser

    graph = parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        kettle (float[1, 1, n] inputs) => (float[1, 1, n] watts) <float base = {1000.0}> {
            above = Sub(inputs, base)
            watts = Relu(above)
        }""")
    kettle = Appliance(name="kettle", sign="load", on_w=10)
    card = NetworkCard(step=10, max_step=60, appliances=[kettle])
    network = OnnxNetwork(card, graph.SerializeToString(), b"")
    path = tmp_path_factory.mktemp("model") / "kettle.wattsplit"
    Model(Card(method="rule", seed=0, networks=[card]), (network,)).save(path)
    return path


@pytest.fixture(scope="session")
def mains():
    """Six simulated hours at 10 s: a noisy 300 W, and now and then 2 kW more."""
    rng = np.random.default_rng(0)
    time = pd.date_range("2024-03-01", periods=6 * 360, freq="10s", tz="UTC")
    runs = (rng.random(len(time) // 12) < 0.15).repeat(12)
    return pd.Series(rng.normal(300, 20, len(time)).round() + 2000 * runs, time, name="mains")


class Mosquitto:
    """A real broker on a free port of the loopback address."""

    def __init__(self, folder):
        path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
        self.program = shutil.which("mosquitto", path=path)
        if not self.program:
            pytest.skip("mosquitto is not installed")
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.process = folder, None
        self.address = f"127.0.0.1:{self.port}"

    def start(self, *settings):
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        lines += ["max_queued_messages 0", *(settings or ["allow_anonymous true"])]
        (self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        command = [self.program, "-c", self.folder / "mosquitto.conf"]
        self.process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        wait_until(self._listens)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def _listens(self):
        assert self.process.poll() is None, "mosquitto did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True


@pytest.fixture
def mosquitto(tmp_path):
    """A broker that has not been started yet."""
    broker = Mosquitto(tmp_path)
    yield broker
    broker.kill()


class Observer:
    """Plays the meter and Home Assistant. It keeps every message, by topic."""

    def __init__(self, port):
        from paho.mqtt.client import CallbackAPIVersion, Client

        self.seen, self.subscriptions = defaultdict(list), []
        self.client = client = Client(CallbackAPIVersion.VERSION2)
        client.reconnect_delay_set(0.1, 0.1)
        client.on_connect = lambda *_: client.subscribe([("wattsplit/#", 0), ("+/sensor/#", 0)])
        client.on_subscribe = lambda *_: self.subscriptions.append(True)
        client.on_message = lambda _, __, m: self.seen[m.topic].append(m.payload.decode())
        client.connect("127.0.0.1", port)
        client.loop_start()
        wait_until(lambda: self.subscriptions)

    def send(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=int(retain), retain=retain).wait_for_publish(
            PATIENCE
        )

    def all(self, topic):
        return self.seen[f"wattsplit/home/{topic}"]

    def last(self, topic):
        return (self.all(topic) or [None])[-1]

    def sees(self, topic, payload):
        wait_until(lambda: self.last(topic) == payload)


@pytest.fixture
def observer(mosquitto):
    """A client of a running broker."""
    mosquitto.start()
    observer = Observer(mosquitto.port)
    yield observer
    observer.client.disconnect()
    observer.client.loop_stop()
