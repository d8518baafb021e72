"""What the second look adds to a split's CPU time, on a real meter repeated to several lengths.

Usage: python benchmarks/second_look.py METER...
"""

import sys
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


def main(*paths: str) -> None:
    print("| Meter | Step | Days | Without, s | With, s | Added |\n|---|---|---|---|---|---|")
    for path in paths:
        source = wattsplit.read(path)
        for days in DAYS:
            size = days * 86400 // source.step
            stamps = pd.date_range("2024-01-01", periods=size, freq=f"{source.step}s")
            meter = wattsplit.read(pd.Series(np.resize(source.table["mains"], size), stamps))
            times = []
            for _ in range(2 if days > 100 else 4):
                with mock.patch.object(looking, "step_to_look_at", return_value=None):
                    before = seconds(meter)
                times.append((before, seconds(meter)))
            before, after = np.min(times, axis=0)
            cells = source.name, f"{source.step} s", days, f"{before:.3f}", f"{after:.3f}"
            print("|", *(f"{cell} |" for cell in cells), f"{after / before - 1:.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
