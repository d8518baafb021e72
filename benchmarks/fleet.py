"""`wattsplit fleet` on simulated meter-years at 30 minutes: its speed, and the driver's memory.

Usage: python benchmarks/fleet.py 1000 10000 --workers 1 2 [--against SRC]

Each count runs with each number of workers, in a new process with its own local cluster, and once
more with nothing changed. Every meter is read, split with the built-in model, priced and written.
The input repeats a few simulated homes under many names, which is cheap and saves the run no work.
It and the output, about 0.2 MB a meter, lie in the temporary folder. `--against` names the `src`
folder of another version, which then takes a turn at the largest count.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HOMES = 8
LAYOUTS = {
    "parquet": "a Parquet file for each meter",
    "csv": "a CSV file for each meter",
    "by-time": "one data set, a file for each day with all meters in it",
}
TARIFF = """
zone = "Europe/London"
standing = { per_day = 0.5 }
export = { price = 0.1 }
[import]
price = 0.3
periods = [{ hours = "00:30-05:30", price = 0.1 }]
"""


def write_input(folder, count, layout):
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq

    from wattsplit.simulate import simulate_device

    stamps = pd.date_range("2023-01-01", periods=365 * 48, freq="30min", tz="Europe/London")
    rng, homes = np.random.default_rng(0), []
    for number in range(HOMES):
        watts = rng.gamma(3, 120, len(stamps))
        for kind in ("heat_pump", "ev", "water_heater")[number % 4 :][:2]:
            watts += simulate_device(kind, rng, 365, 1800)
        homes.append((watts / 2000).round(3))
    names = [f"{number:07}" for number in range(count)]
    (folder / "in").mkdir()
    if layout == "by-time":
        kwh, which = np.array(homes).T, np.arange(count) % HOMES
        meters = pa.DictionaryArray.from_arrays(np.tile(np.arange(count), 48), names)
        for day in range(365):
            rows = slice(48 * day, 48 * day + 48)
            day_stamps, values = stamps[rows].repeat(count), kwh[rows][:, which].ravel()
            table = pa.table({"meter": meters, "time": day_stamps, "kwh": values})
            pq.write_table(table, folder / "in" / f"{day:03}.parquet")
        return
    for number, kwh in enumerate(homes):
        write = getattr(pd.DataFrame({"time": stamps, "kwh": kwh}), f"to_{layout}")
        write(folder / f"home-{number}", index=False)
    for number, name in enumerate(names):
        (folder / "in" / f"{name}.{layout}").hardlink_to(folder / f"home-{number % HOMES}")


def drive(folder, workers):
    """Be the driver of one run, and print what it and its workers used."""
    from wattsplit.fleet import split_fleet
    from wattsplit.insight import parse_tariff

    tariffs = [parse_tariff(TARIFF.encode())]
    fleet = split_fleet(folder / "in", folder / "out", tariffs=tariffs, workers=workers)
    if fleet.failed:
        sys.exit(f"{fleet.failed} meters failed: {fleet.first_failures[0]}")
    own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    megabyte = 2**20 if sys.platform == "darwin" else 2**10
    used = {
        "split": fleet.meters - fleet.unchanged,
        "driver_cpu": own.ru_utime + own.ru_stime,
        "worker_cpu": children.ru_utime + children.ru_stime,
        "driver_mb": own.ru_maxrss / megabyte,
        "worker_mb": children.ru_maxrss / megabyte,
    }
    print(json.dumps(used))


def in_own_process(*arguments, source=None):
    """A child's peak memory starts from its parent's, so this process imports nothing large."""
    start = time.perf_counter()
    command = [sys.executable, __file__, "--child", *map(str, arguments)]
    environment = os.environ | ({"PYTHONPATH": str(source.resolve())} if source else {})
    printed = subprocess.check_output(command, env=environment, text=True)
    return json.loads(printed or "{}") | {"wall": time.perf_counter() - start}


def measure(folder, count, workers, source=None):
    first, again = (in_own_process("drive", folder, workers, source=source) for _ in range(2))
    if (first["split"], again["split"]) != (count, 0):
        sys.exit(f"{count} meters, but {first['split']} were split, and {again['split']} again")
    size = sum(file.stat().st_size for file in (folder / "out").rglob("*") if file.is_file())
    shutil.rmtree(folder / "out")
    cpu = first["driver_cpu"] + first["worker_cpu"]
    print(
        f"| {count:,} | {workers} | {first['wall']:.1f} | {cpu:.1f} "
        f"| {count / first['wall'] / workers:.1f} | {count / cpu:.1f} "
        f"| {first['driver_cpu']:.1f} | {first['driver_mb']:.0f} | {first['worker_mb']:.0f} "
        f"| {again['driver_cpu'] + again['worker_cpu']:.1f} | {size / 2**20:,.0f} |",
        flush=True,
    )
    return first | {"cpu": cpu, "size": size}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("counts", type=int, nargs="*", default=[1000, 10000])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--layout", choices=LAYOUTS, default="parquet")
    parser.add_argument("--against", type=Path, metavar="SRC")
    options = parser.parse_args()
    counts, crews = sorted(options.counts), sorted(options.workers)
    print(f"Input: {LAYOUTS[options.layout]}. Times are seconds, with the start of the cluster.\n")
    print(
        "| Meter-years | Workers | Wall | CPU | A second and worker | A CPU second "
        "| Driver CPU | Driver MB | Worker MB | Rerun CPU | Output MB |\n" + "|---" * 11 + "|"
    )
    runs = {}
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            in_own_process("write", folder, count, options.layout)
            runs |= {(count, crew): measure(Path(folder), count, crew) for crew in crews}
            if options.against and count == counts[-1]:
                other = measure(Path(folder), count, crews[-1], options.against)
    few, many = runs[counts[0], crews[-1]], runs[counts[-1], crews[-1]]
    print()
    if options.against:
        print(f"Against the last row, in CPU time: {other['cpu'] / many['cpu']:.2f} times as fast")
    if len(crews) > 1:
        ratio = runs[counts[-1], crews[0]]["wall"] / many["wall"]
        print(
            f"{crews[-1]} workers against {crews[0]}, at {counts[-1]:,}: {ratio:.2f} times as fast"
        )
    if len(counts) > 1:
        more = counts[-1] - counts[0]
        each = {key: (many[key] - few[key]) / more for key in ("cpu", "driver_mb", "size")}
        growth = many["driver_mb"] / few["driver_mb"]
        print(f"The driver's memory, {counts[-1]:,} against {counts[0]:,}: {growth:.2f} times")
        print(f"Each further meter-year: {1000 * each['cpu']:.0f} ms of CPU")
        print(
            f"A million meter-years, a straight-line estimate: {each['cpu'] * 1e6 / 3600:.0f} "
            f"core-hours, {each['size'] * 1e6 / 2**30:.0f} GB of output"
        )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--child", "write", folder, count, layout]:
            write_input(Path(folder), int(count), layout)
        case ["--child", "drive", folder, workers]:
            drive(Path(folder), int(workers))
        case _:
            main()
