"""What the second look adds to a split's CPU time, on a real meter repeated to several lengths.

Usage: python benchmarks/second_look.py METER... [--add WATTS FROM TO]... [--date-order mdy]

Splits without it and with it take turns, and the quickest of each counts. The first three figures
are for `wattsplit.split` of readings in memory, and the last for the command on a Parquet file.
"""

import argparse
import os
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from doors import measure

import wattsplit
from wattsplit.splitting import looking

TURNS = {7: 40, 30: 20, 365: 5}  # for a file of so many days
COMMAND = """
from wattsplit.cli import main
from wattsplit.splitting import looking
if not {looks}:
    looking.step_to_look_at = lambda *given: None
main()
"""


def repeated(source, days, added):
    """Return the mains for so many days, with simulated loads that run daily between two hours."""
    stamps = pd.date_range(
        "2024-01-01", periods=days * 86400 // source.step, freq=f"{source.step}s"
    )
    mains, hours = np.resize(source.table["mains"], len(stamps)), stamps.hour + stamps.minute / 60
    for watts, start, end in added:
        mains = mains + watts * ((hours >= start) & (hours < end))
    return wattsplit.read(pd.Series(mains, stamps))


def in_memory(meter, looks):
    with (
        nullcontext() if looks else mock.patch.object(looking, "step_to_look_at", return_value=None)
    ):
        start = time.process_time()
        wattsplit.split(meter, mains_only=True).to_dict()
        return time.process_time() - start


def by_command(path, looks):
    return measure("-c", COMMAND.format(looks=looks), "split", path, "--json")[0]


def added_to(seconds, meter, turns):
    times = [[seconds(meter, looks) for looks in (False, True)] for _ in range(turns)]
    before, after = np.min(times, axis=0)
    return f"{after / before - 1:.0%} of {1000 * before:.0f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meters", nargs="+")
    parser.add_argument("--add", nargs=3, type=float, action="append", default=[])
    parser.add_argument("--date-order", help="for a file that leaves it open")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    print("| Meter | Loads in the year | A week | A month | A year | A year, the command |")
    print("|---|---|---|---|---|---|")
    for path in options.meters:
        source = wattsplit.read(path, date_order=options.date_order)
        meters = {days: repeated(source, days, options.add) for days in TURNS}
        loads = wattsplit.split(meters[365], mains_only=True).profile.loads
        cells = [f"{source.name}, {source.step} s", len(loads)]
        cells += [added_to(in_memory, meters[days], turns) for days, turns in TURNS.items()]
        with tempfile.TemporaryDirectory() as folder:
            meters[365].table.to_parquet(year := Path(folder, "year.parquet"))
            cells.append(added_to(by_command, year, TURNS[365]))
        print("|", *(f"{cell} |" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
