"""The report's size, and what it adds to the whole `split` command, on a year at 10 s.

Usage: python benchmarks/report.py. The readings are simulated. The commands take turns, on one
thread, and each one's best turn counts.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from wattsplit.simulate import simulate_home

TURNS = 3
TARIFF = Path(__file__).parent.parent / "examples" / "tariffs" / "day-night.toml"


def cpu_seconds(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, "-m", "wattsplit", "split", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def compare(folder):
    meter, report = folder / "year.parquet", folder / "report.html"
    simulate_home(days=365, seed=7)[["mains"]].to_parquet(meter)
    options = {
        "`split`": (),
        "`split --report`": ("--report", report),
        "`split --report --tariff`": ("--report", report, "--tariff", TARIFF),
    }
    seconds, sizes = {name: [] for name in options}, {}
    for _ in range(TURNS):
        for name, more in options.items():
            seconds[name].append(cpu_seconds(meter, *more))
            sizes[name] = f"{report.stat().st_size / 1e6:.1f} MB" if more else ""
    print("| A year at 10 s | CPU seconds | Against `split` | Report |\n|---|---|---|---|")
    for name, own in seconds.items():
        ratio = min(own) / min(seconds["`split`"])
        print(f"| {name} | {min(own):.1f} | {ratio:.2f} | {sizes[name]} |")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as place:
        compare(Path(place))
