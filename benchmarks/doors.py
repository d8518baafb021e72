"""Each feature through each door, on a day, a year and ten years: CPU time and peak memory.

`speed.py` runs this. Every cell is a whole process on one thread, with its start.
"""

import subprocess
import sys

import numpy as np
import pandas as pd

# Run from a small process, since a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabyte = 2**20 if sys.platform == "darwin" else 2**10
print(used.ru_utime + used.ru_stime, used.ru_maxrss / megabyte)
"""
PYTHON = "import sys, wattsplit; wattsplit.split(sys.argv[1]).energy"
LIVE = """
import sys, wattsplit
meter = wattsplit.read(sys.argv[1])
with wattsplit.Stream(step=meter.step, timeout=max(300, meter.step)) as stream:
    stream.extend(meter.table["mains"])
    stream.flush()
"""
HTTP = """
import re, subprocess, sys, httpx
command = [sys.executable, "-u", "-m", "wattsplit", "serve", "--port", "0", "--no-browser"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        address = next(m[0] for line in server.stdout if (m := re.search(r"http://[\\d.:]+", line)))
        with httpx.Client(base_url=address, timeout=600, trust_env=False) as client:
            with open(sys.argv[1], "rb") as meter:
                form = {"files": {"file": meter}, "data": {"price": 0.3}}
                sent = client.post("/api/splits?wait=true", **form)
            number = sent.raise_for_status().json()["id"]
            client.get(f"/api/splits/{number}/report.html").raise_for_status()
    finally:
        server.terminate()
"""
DAYS = {"A day": 1, "A year": 365, "Ten years": 3650}


def measure(*arguments):
    """Return the CPU seconds of Python with these arguments, and its largest process's peak MB."""
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(command).split()))


def write_meter(home, days, step, path):
    """Repeat a home's mains for that many days."""
    watts = home.resample(f"{step}s").mean().to_numpy()
    clock = pd.date_range(home.index[0], periods=days * 86400 // step, freq=f"{step}s", name="time")
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame({"mains": np.resize(watts, len(clock))}, clock).to_parquet(path)
    return path


def jobs(meter, out):
    split = "-m", "wattsplit", "split", meter
    return {
        "Python: `split`": ("-c", PYTHON, meter),
        "`check`": ("-m", "wattsplit", "check", meter),
        "`split -o` Parquet": (*split, "-o", out / "split.parquet"),
        "`split --price --report`": (*split, "--price", 0.3, "--report", out / "report.html"),
        "HTTP: upload, price, report": ("-c", HTTP, meter),
        "`fleet --price`, one meter": (
            *("-m", "wattsplit", "fleet", meter.parent, "-o", out / meter.parent.name),
            *("--price", 0.3, "--workers", 1),
        ),
        "Live: `Stream.extend`": ("-c", LIVE, meter),
    }


def doors(home, folder, live_days):
    """Print the table. A stream is replayed for at most `live_days`."""
    (folder / "out").mkdir()
    for step in (10, 1800):
        cells = {}
        for days in DAYS.values():
            meter = write_meter(home, days, step, folder / f"{days}-{step}" / "meter.parquet")
            for name, job in jobs(meter, folder / "out").items():
                skipped = name.startswith("Live") and days > live_days
                cell = "" if skipped else "{:.1f} s, {:,.0f} MB".format(*measure(*job))
                cells.setdefault(name, []).append(cell)
        print(f"\n| Every {step} s | {' | '.join(DAYS)} |\n|---|---|---|---|")
        for name, row in cells.items():
            print(f"| {name} | {' | '.join(row)} |", flush=True)
