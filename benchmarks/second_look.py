"""What the second look adds to a split's CPU time, on a real meter repeated to several lengths.

Usage: python benchmarks/second_look.py METER... [--date-order mdy]
"""

import argparse
import time
from unittest import mock

import numpy as np
import pandas as pd

import wattsplit
from wattsplit.splitting import looking

DAYS = 7, 30, 365


def seconds(meter: wattsplit.Readings) -> float:
    start = time.process_time()
    wattsplit.split(meter, mains_only=True).to_dict()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meters", nargs="+")
    parser.add_argument("--date-order", help="for a file that leaves it open")
    options = parser.parse_args()
    print("| Meter | Step | Days | Without, s | With, s | Added |\n|---|---|---|---|---|---|")
    for path in options.meters:
        source = wattsplit.read(path, date_order=options.date_order)
        for days in DAYS:
            size = days * 86400 // source.step
            stamps = pd.date_range("2024-01-01", periods=size, freq=f"{source.step}s")
            meter = wattsplit.read(pd.Series(np.resize(source.table["mains"], size), stamps))
            times = []
            for _ in range(max(3, 100 // days) + 2):
                with mock.patch.object(looking, "step_to_look_at", return_value=None):
                    before = seconds(meter)
                times.append((before, seconds(meter)))
            before, after = np.min(times, axis=0)
            cells = source.name, f"{source.step} s", days, f"{before:.3f}", f"{after:.3f}"
            print("|", *(f"{cell} |" for cell in cells), f"{after / before - 1:.0%} |")


if __name__ == "__main__":
    main()
