"""How fast files are read, against pandas, and how quickly those past a limit are refused.

    python benchmarks/reading.py
    WATTSPLIT_DATA=... python benchmarks/reading.py OTHER/src

Times are CPU seconds on one thread, the best of three, from one run. The files are simulated. The
second form compares with another version's source: the same large files, and then each real export
once, in a new process.
"""

import gzip
import os
import shlex
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

import wattsplit

ROWS = 3_000_000
MEMORY_CAP = 1 << 30
# Each layout's header, stamps, and the format that pandas needs for them.
LAYOUTS = {
    "own layout, offsets": (("time", "mains"), "%Y-%m-%dT%H:%M:%S+01:00", None),
    "energy, wall clock": (("Timestamp", "Usage (Wh)"), "%Y-%m-%d %H:%M:%S", None),
    "day first": (("Date", "Power (W)"), "%d/%m/%Y %H:%M:%S", "%d/%m/%Y %H:%M:%S"),
}
CHILD = """
import resource, sys, time, wattsplit.formats
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[2]),) * 2)
start = time.process_time()
try:
    outcome = f"{len(wattsplit.read(sys.argv[1]).table):,} rows"
except wattsplit.WattsplitError as error:
    outcome = "out of memory" if "memory" in str(error) else "refused"
peak = [line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line][0]
print(f"{outcome:>16} {time.process_time() - start:6.2f} s {int(peak) >> 10:5} MB")
"""
FIRST_READ = """
import sys, time, pandas
start = time.process_time()
import wattsplit
options = [flag[2:].replace("-", "_") for flag in sys.argv[2::2]]
wattsplit.read(sys.argv[1], **dict(zip(options, sys.argv[3::2])))
print(time.process_time() - start)
"""
WARM_READ = """
import sys, time, timeit, pyarrow, wattsplit
pyarrow.set_cpu_count(1)
print(min(timeit.repeat(lambda: wattsplit.read(sys.argv[1]), "pass", time.process_time, 6, 1)))
"""


def write(path: Path, rows: int, header: tuple[str, str], stamps: str) -> Path:
    seconds = pa.array(1_704_067_200 + 10 * np.arange(rows), pa.timestamp("s"))
    watts = np.random.default_rng(0).gamma(2, 250, rows).round(1)
    table = pa.table([pc.strftime(seconds, stamps), watts], header)
    with path.open("wb") as file:
        file.write(f"{','.join(header)}\n".encode())
        csv.write_csv(table, file, csv.WriteOptions(include_header=False, quoting_style="none"))
    return path


def best(job: Callable[[], object]) -> float:
    def once() -> float:
        start = time.process_time()
        job()
        return time.process_time() - start

    return min(once() for _ in range(3))


def speed(folder: Path) -> None:
    print(f"{ROWS:,} rows        wattsplit   pandas  ratio  against a tenth of the rows")
    for name, (header, stamps, spelling) in LAYOUTS.items():
        large = write(folder / "large.csv", ROWS, header, stamps)
        small = write(folder / "small.csv", ROWS // 10, header, stamps)
        dates = {"parse_dates": [header[0]], "date_format": spelling}
        theirs = best(partial(pd.read_csv, large, engine="pyarrow", **dates))
        ours, tenth = (best(partial(wattsplit.read, path)) for path in (large, small))
        print(f"{name:22} {ours:6.2f} s {theirs:6.2f} s {ours / theirs:6.2f} {ours / tenth:6.1f}")


def hard_files(folder: Path) -> Iterator[Path]:
    year = write(folder / "a year at 10 s.csv", 3_153_600, *LAYOUTS["own layout, offsets"][:2])
    yield year
    pd.read_csv(year, engine="pyarrow").to_parquet(year.with_suffix(".parquet"))
    yield year.with_suffix(".parquet")
    stray = write(folder / "a stamp in 1970.csv", 10_000, *LAYOUTS["own layout, offsets"][:2])
    stray.write_text(stray.read_text() + "1970-01-01T00:00:00+01:00,5.0\n")
    yield stray
    with (folder / "5 GB.csv").open("wb") as file:
        file.truncate(5 << 30)
    yield folder / "5 GB.csv"
    (folder / "2 GB packed.gz").write_bytes(gzip.compress(b"0" * (1 << 24)) * 128)
    yield folder / "2 GB packed.gz"
    archive = zipfile.ZipFile(folder / "1 GB packed.zip", "w", zipfile.ZIP_DEFLATED)
    with archive, archive.open("meter.csv", "w") as member:
        for _ in range(64):
            member.write(b"0" * (1 << 24))
    yield folder / "1 GB packed.zip"
    (folder / "101 million rows.csv").write_bytes(b"time,mains\n" + b"1\n" * 101_000_000)
    yield folder / "101 million rows.csv"
    (folder / "a million levels.xml").write_text("<a>" * 1_000_000)
    yield folder / "a million levels.xml"
    days = pd.date_range("1950", "2040", freq="D", name="time")
    pd.DataFrame({"mains": 1.0}, days).to_csv(folder / "90 years.csv")
    yield folder / "90 years.csv"


def limits(folder: Path) -> None:
    print(f"\nIn a process of its own, capped at {MEMORY_CAP >> 20} MB: outcome, time, peak memory")
    for path in hard_files(folder):
        command = [sys.executable, "-c", CHILD, str(path), str(MEMORY_CAP)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        print(f"{path.name:24}", result.stdout.rstrip() or result.stderr.strip()[-200:])


def warm_reads(sources: tuple[str, str], folder: Path) -> None:
    files = [write(folder / f"{name}.csv", ROWS, *layout[:2]) for name, layout in LAYOUTS.items()]
    files.append(files[0].with_suffix(".parquet"))
    pd.read_csv(files[0], engine="pyarrow").to_parquet(files[-1])

    def seconds(source: str, path: Path) -> float:
        command = [sys.executable, "-c", WARM_READ, str(path)]
        return float(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": source}))

    print(f"{ROWS:,} rows, best of six   other     this  ratio")
    for path in files:
        other, this = (seconds(source, path) for source in sources)
        print(f"{path.name:27} {other:.3f} s  {this:.3f} s {this / other:6.2f}")


def first_reads(sources: tuple[str, str], cache: str) -> None:
    exports = Path(os.environ["WATTSPLIT_DATA"], "exports")
    compiled = {"PYTHONPYCACHEPREFIX": cache, "PYTHONDONTWRITEBYTECODE": ""}  # as if installed

    def run(source: str, *arguments: str) -> tuple[float, bytes]:
        before, env = sum(os.times()[2:4]), os.environ | compiled | {"PYTHONPATH": source}
        output = subprocess.check_output([sys.executable, *arguments], env=env)
        return sum(os.times()[2:4]) - before, output

    def seconds(source: str, file: str, options: str) -> tuple[float, float]:
        path, pairs = str(exports / file), options.replace("--cumulative", "--cumulative yes")
        reading = float(run(source, "-c", FIRST_READ, path, *shlex.split(pairs))[1])
        return reading, run(source, "-m", "wattsplit", "check", path, *shlex.split(options))[0]

    times = {}
    files = pd.read_csv(exports / "expected.csv").fillna({"options": ""})[["file", "options"]]
    for file, options in [files.iloc[0], *files.to_numpy()]:  # the first run only compiles
        times[file] = np.transpose([seconds(source, file, options) for source in sources]).ravel()
    columns = pd.MultiIndex.from_product([["read, after pandas", "check"], ["other", "this"]])
    table = pd.DataFrame(times, columns).T
    table.loc["all"] = table.sum()
    for job in columns.levels[0]:
        table["ratio", job] = table[job, "this"] / table[job, "other"]
    print(table.round(3).to_string())


if __name__ == "__main__":
    pa.set_cpu_count(1)
    with tempfile.TemporaryDirectory() as temporary:
        if sys.argv[1:]:
            versions = sys.argv[1], str(Path(wattsplit.__file__).parents[1])
            warm_reads(versions, Path(temporary))
            first_reads(versions, temporary)
        else:
            speed(Path(temporary))
            limits(Path(temporary))
