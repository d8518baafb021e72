"""The default method on six fixed train/test cases, through the command line.

Usage: python benchmarks/yardstick.py FOLDER [--seeds 0 1 2] [--cases CASE ...] [--from-nothing].
WATTSPLIT_DATA names the data folder, which holds the cases' independent scorer, `yardstick.py`.
Finished runs stay in FOLDER and are not repeated, so give --from-nothing a folder of its own.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pandas as pd

CASES = ("redd-seen", "redd-unseen", "uk-unseen", "factory", "solar-home", "heat-pump-home")
SCORER = Path(os.environ["WATTSPLIT_DATA"]) / "yardstick.py"


def python(*arguments):
    return subprocess.check_output([sys.executable, *map(str, arguments)])


def cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def run(case, seed, folder, flags):
    result, model, split = (folder / f"{seed}.{end}" for end in ("json", "wattsplit", "parquet"))
    if not result.exists():
        if not (folder / "meter.parquet").exists():
            python(SCORER, "prepare", case, folder)
        sites = sorted((folder / "train").iterdir())
        start = cpu_seconds()
        python("-m", "wattsplit", "train", *sites, "-o", model, "--seed", seed, *flags)
        minutes = (cpu_seconds() - start) / 60
        python("-m", "wattsplit", "split", folder / "meter.parquet", "--model", model, "-o", split)
        scores = json.loads(python(SCORER, "score", case, split))
        result.write_text(json.dumps(scores | {"cpu_minutes": minutes}))
    return {"case": case} | json.loads(result.read_text())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--from-nothing", action="store_true")
    options = parser.parse_args()
    flags = ["--from", "nothing"] * options.from_nothing
    runs = [
        run(c, seed, options.folder / c, flags) for seed in options.seeds for c in options.cases
    ]
    table = pd.DataFrame(runs).groupby("case", sort=False).agg(["mean", "std"])
    print(table.T.round(3).to_string())
