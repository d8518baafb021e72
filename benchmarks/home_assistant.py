"""Time `wattsplit home-assistant` against a real Home Assistant, on a simulated home.

    make home-assistant && python benchmarks/home_assistant.py

The home has five years of hourly statistics, first of the grid alone, and then with solar, five
metered devices and four weeks of a power sensor that is read every 10 s. Each figure is for the
whole command in a new process, and the time by the clock includes Home Assistant's own work.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

from wattsplit.simulate import simulate_home

HOURS, FINE_DAYS = 5 * 8766, 28
INSTANCE = Path(__file__).parents[1] / "tests" / "home_assistant" / "instance.py"
# A child's own count of memory would start from this process's size.
MEASURED = """
import atexit, re, sys
from wattsplit.cli import main
status = lambda: open("/proc/self/status").read()
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", status())[1], file=sys.stderr))
main()
"""


def cpu_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def measure(title: str, server, state: Path) -> None:
    options = ["home-assistant", "--url", server.url, "--once", "--dashboard", "--state", state]
    before, theirs, began = os.times(), cpu_of(server.process.pid), time.monotonic()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED, *options],
        env=os.environ | {"WATTSPLIT_HA_TOKEN": server.token},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    seconds, after = time.monotonic() - began, os.times()
    own = sum(after[2:4]) - sum(before[2:4])
    theirs, memory = cpu_of(server.process.pid) - theirs, int(done.stderr.split()[-1]) / 1024
    print(f"| {title} | {seconds:.1f} s | {own:.1f} s | {memory:.0f} MB | {theirs:.1f} s |")


def simulated() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the hourly kWh and the last weeks' watts, up to the last full hour."""
    now = pd.Timestamp.now("UTC").floor("h")
    fine = simulate_home(FINE_DAYS + 1, 10, solar_w=3000).iloc[: (24 * FINE_DAYS + now.hour) * 360]
    fine.index = pd.date_range(end=now, periods=len(fine) + 1, freq="10s")[:-1]
    year = simulate_home(365, 3600, solar_w=3000)
    past = pd.concat([year] * 5, ignore_index=True).iloc[: (HOURS - len(fine) // 360) // 24 * 24]
    past.index = pd.date_range(end=fine.index[0], periods=len(past) + 1, freq="h")[:-1]
    return pd.concat([past, fine.resample("h").mean()]) / 1000, fine


def run(title: str, server, state: Path, meters: dict[str, pd.Series]) -> None:
    for id, kwh in meters.items():
        server.put(id, kwh.iloc[:-1])
    measure(f"{title}: first fill", server, state)
    for id, kwh in meters.items():
        server.put(id, pd.concat([kwh.iloc[:-1].cumsum().iloc[-1:], kwh.iloc[-1:]]))
    measure(f"{title}: hourly update", server, state)
    (state / "hours.npz").unlink()
    measure(f"{title}: daily check of all hours", server, state)
    server.clear(server.ids("wattsplit:"))


def main() -> None:
    kwh, fine = simulated()
    print("| Run | By the clock | CPU | Memory | Home Assistant's CPU |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        server = runpy.run_path(str(INSTANCE))["HomeAssistant"](Path(name))
        server.start()
        try:
            server.act("place", time_zone="Europe/London")
            grid = {"type": "grid", "stat_energy_from": "sensor.use"}
            server.call("energy/save_prefs", energy_sources=[grid])
            run("Grid alone", server, Path(name, "a"), {"sensor.use": kwh["mains"] - kwh["solar"]})

            plugs = {f"sensor.plug_{n}": kwh[part] / 2 for n, part in enumerate(kwh.columns[1:6])}
            server.record("sensor.power", fine["mains"], "W")
            server.put("sensor.power", kwh["mains"].iloc[-1:] * 1000, "W")
            grid |= {"stat_energy_from": "sensor.in", "stat_energy_to": "sensor.out"}
            solar = {"type": "solar", "stat_energy_from": "sensor.solar"}
            server.call(
                "energy/save_prefs",
                energy_sources=[grid | {"stat_rate": "sensor.power"}, solar],
                device_consumption=[{"stat_consumption": id} for id in plugs],
            )
            meters = {"sensor.in": kwh["mains"], "sensor.out": -kwh["mains"]}
            meters = {id: values.clip(lower=0) for id, values in meters.items()}
            meters |= plugs | {"sensor.solar": -kwh["solar"]}
            run("Solar, devices and detail", server, Path(name, "b"), meters)
        finally:
            server.stop()


if __name__ == "__main__":
    main()
