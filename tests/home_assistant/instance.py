"""A real Home Assistant on loopback, for the tests and the benchmark.

It shares no code with wattsplit's client, so that it can judge what that has written.
"""

import itertools
import json
import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
from websockets.sync.client import connect

HERE = Path(__file__).parent
PYTHON = Path(
    os.environ.get("WATTSPLIT_HA_PYTHON") or HERE.parents[1] / ".venv-home-assistant/bin/python"
)


class HomeAssistant:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.folder, self.url = folder, f"http://127.0.0.1:{self.port}"

    def start(self):
        command = [PYTHON, "-I", HERE / "launcher.py", self.folder, str(self.port)]
        with (self.folder / "log").open("ab") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self._open = ExitStack()
            self.process = self._open.enter_context(subprocess.Popen(command, **pipes))
        tokens = self.process.stdout.readline()
        assert tokens, (self.folder / "log").read_text()
        self.token, self.user_token = json.loads(tokens)
        address = f"ws://127.0.0.1:{self.port}/api/websocket"
        opening = connect(address, max_size=None, proxy=None, ping_interval=None)
        self._socket, self._ids = self._open.enter_context(opening), itertools.count(1)
        self._socket.recv()
        self._socket.send(json.dumps({"type": "auth", "access_token": self.token}))
        assert json.loads(self._socket.recv())["type"] == "auth_ok"

    def stop(self):
        """End it in good order, and by force if that takes too long."""
        self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(30)
        self.process.kill()
        self._open.close()

    def call(self, command, **fields):
        self._socket.send(json.dumps({"id": next(self._ids), "type": command, **fields}))
        answer = json.loads(self._socket.recv(120))
        assert answer["success"], answer
        return answer["result"]

    def act(self, name, **arguments):
        """Run one of the launcher's commands."""
        self.call(f"test/{name}", **{"with": arguments})

    def clear(self, ids=()):
        """Delete statistics, and wait for the recorder."""
        self.call("recorder/clear_statistics", statistic_ids=[*ids, "none:none"])

    def ids(self, prefix=""):
        listed = self.call("recorder/get_statistics_metadata")
        return sorted(
            row["statistic_id"] for row in listed if row["statistic_id"].startswith(prefix)
        )

    def about(self, id, unit="kWh"):
        is_power = unit.endswith("W")
        return {
            "statistic_id": id,
            "source": id.split(":")[0] if ":" in id else "recorder",
            "name": None,
            "has_sum": not is_power,
            "mean_type": int(is_power),
            "unit_class": "volume" if unit == "m³" else "power" if is_power else "energy",
            "unit_of_measurement": unit,
        }

    def put(self, id, hourly, unit="kWh"):
        """Give a sensor its statistics: each hour's energy, or with a unit of power its mean."""
        field, values = ("mean", hourly) if unit.endswith("W") else ("sum", hourly.cumsum())
        rows = [{"start": t.isoformat(), field: v} for t, v in values.tz_convert("UTC").items()]
        for first in range(0, len(rows), 20_000):
            some = rows[first : first + 20_000]
            self.call("recorder/import_statistics", metadata=self.about(id, unit), stats=some)
            self.clear()

    def record(self, entity, values, unit, **attributes):
        """Give a sensor states in the past."""
        rows = [(time.timestamp(), str(value)) for time, value in values.items()]
        attributes["unit_of_measurement"] = unit
        for first in range(0, len(rows), 20_000):
            some = rows[first : first + 20_000]
            self.act("states", entity=entity, attributes=attributes, rows=some)
            self.clear()

    def hourly(self, ids):
        """Return the kWh in each hour, as the dashboard asks for them."""
        self.clear()
        answer = self.call(
            "recorder/statistics_during_period",
            statistic_ids=[*ids, "none:none"],
            start_time="2000-01-01T00:00:00Z",
            period="hour",
            types=["change"],
            units={"energy": "kWh"},
        )
        columns = {id: {row["start"]: row["change"] for row in rows} for id, rows in answer.items()}
        table = pd.DataFrame(columns, dtype=float).sort_index().sort_index(axis=1).fillna(0)
        return table.set_axis(pd.to_datetime(table.index, unit="ms", utc=True))

    def written(self):
        self.clear()
        return self.hourly(self.ids("wattsplit:"))
