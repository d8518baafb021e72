"""The model step against the neural peers on one thread, and a whole split's time and memory.

Usage: python benchmarks/speed.py. The readings are simulated. The peers' weights are untrained,
which does not change their speed. Contestants take turns, and each one's best turn counts.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import wattsplit
from wattsplit.methods.autoencoder import Autoencoder
from wattsplit.methods.seq2point import Seq2Point
from wattsplit.model.network import run_network
from wattsplit.simulate import simulate_home

WINDOW = 99
YEAR = 365 * 8640
# Run from a small process, since a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabyte = 2**20 if sys.platform == "darwin" else 2**10
print(used.ru_utime + used.ru_stime, used.ru_maxrss / megabyte)
"""


def peer(kind, windows, batch):
    """Return a function that runs four appliances' networks over the windows."""
    networks = [kind().eval() for _ in range(4)]

    @torch.inference_mode()
    def run():
        for network in networks:
            for part in windows.split(batch):
                network(part)

    return run


def model_step(mains):
    readings = wattsplit.read(mains)
    network = wattsplit.load_model().networks[0]
    watts = torch.tensor(mains.to_numpy() / 1000, dtype=torch.float32)
    apart, sliding = watts.unfold(0, WINDOW, WINDOW), watts.unfold(0, WINDOW, 1)[:1024]
    contestants = [
        ("wattsplit, model step", len(mains), lambda: run_network(network, readings, stretch)),
        ("wattsplit.split, all of it", len(mains), lambda: wattsplit.split(mains)),
        ("four Seq2Point", len(sliding), peer(Seq2Point, sliding[:, None].contiguous(), 128)),
        *(
            ("four autoencoders", apart.numel(), peer(Autoencoder, apart[:, None], batch))
            for batch in (128, 512, 2048)  # it gets its best batch size
        ),
    ]
    (stretch,) = readings.stretches
    speed = {}
    for _ in range(3):
        for name, count, run in contestants:
            start = time.process_time()
            run()
            speed[name] = max(speed.get(name, 0), count / (time.process_time() - start))
    print("| One thread | Readings a second | Against autoencoders | Against Seq2Point |")
    print("|---|---|---|---|")
    for name, own in speed.items():
        ratios = own / speed["four autoencoders"], own / speed["four Seq2Point"]
        print(f"| {name} | {own:,.0f} | {ratios[0]:.2g} | {ratios[1]:,.0f} |")


def measure(*arguments):
    command = [sys.executable, "-c", MEASURE, sys.executable, *map(str, arguments)]
    return map(float, subprocess.check_output(command).split())


def whole_process(year, folder):
    print("\n| A year at 10 s | CPU seconds | Against pandas rewriting the output | Peak MB |")
    print("|---|---|---|---|")
    for suffix in ("parquet", "csv"):
        meter, output = folder / f"meter.{suffix}", folder / f"split.{suffix}"
        getattr(year.to_frame(), f"to_{suffix}")(meter)
        seconds, memory = measure("-m", "wattsplit", "split", meter, "-o", output)
        rewrite = f"import pandas, sys; pandas.read_{suffix}(sys.argv[1]).to_{suffix}(sys.argv[2])"
        copy, _ = measure("-c", rewrite, output, folder / "copy")
        print(f"| {suffix} to {suffix} | {seconds:.1f} | {seconds / copy:.1f} | {memory:.0f} |")


if __name__ == "__main__":
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    home = simulate_home(days=73, seed=7)["mains"]
    model_step(home)
    clock = pd.date_range(home.index[0], periods=YEAR, freq="10s", name="time")
    with tempfile.TemporaryDirectory() as place:
        whole_process(pd.Series(np.resize(home, YEAR), clock, name="mains"), Path(place))
