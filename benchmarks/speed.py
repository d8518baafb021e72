"""The model step against the neural peers, whole commands against their floors, and every door.

Usage: python benchmarks/speed.py [peers] [commands] [doors] [--live-days N]; by default all three.
The readings are simulated, from a seed that nothing was tuned on. The peers' weights are untrained,
which does not change their speed. Contestants take turns on one thread, and the best turn counts.
"""

import argparse
import compileall
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from doors import doors, measure, write_meter

import wattsplit
from wattsplit.methods.baselines.neural import Autoencoder, Seq2Point
from wattsplit.simulate import simulate_home
from wattsplit.splitting import SiteProfile
from wattsplit.splitting.pipeline import estimate_stretch

WINDOW = 99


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
    model = wattsplit.load_model()
    clock = pd.date_range(mains.index[0], periods=365 * 8640, freq="10s")
    year = pd.Series(np.resize(mains, len(clock)), clock)
    watts = torch.tensor(mains.to_numpy() / 1000, dtype=torch.float32)
    apart, sliding = watts.unfold(0, WINDOW, WINDOW), watts.unfold(0, WINDOW, 1)[:1024]
    contestants = [
        (
            "wattsplit, model step",
            len(mains),
            lambda: estimate_stretch(readings, stretch, model, SiteProfile()),
        ),
        ("wattsplit.split, all of it", len(year), lambda: wattsplit.split(year, mains_only=True)),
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
    print(f"The processor offers {torch.backends.cpu.get_cpu_capability()}.\n")
    print("| One thread | Readings a second | Against autoencoders | Against Seq2Point |")
    print("|---|---|---|---|")
    for name, own in speed.items():
        ratios = own / speed["four autoencoders"], own / speed["four Seq2Point"]
        print(f"| {name} | {own:,.0f} | {ratios[0]:.2g} | {ratios[1]:,.0f} |")


def commands(home, folder):
    fine, coarse = (write_meter(home, 365, n, folder / f"{n}.parquet") for n in (10, 1800))
    pd.read_parquet(fine).to_csv(text := folder / "10.csv")
    print("\n| A year | CPU seconds | Its floor | Against it | Peak MB |\n|---|---|---|---|---|")
    for name, meter, floor, turns in (
        ("10 s, Parquet to Parquet", fine, "copy", 3),
        ("10 s, CSV to CSV", text, "copy", 1),
        ("30 min, Parquet to Parquet", coarse, "import", 5),
    ):
        kind, output = meter.suffix[1:], folder / f"split{meter.suffix}"
        code = {
            "copy": f"import pandas as pd, sys; pd.read_{kind}(sys.argv[1]).to_{kind}(sys.argv[2])",
            "import": "import pandas, onnxruntime",
        }[floor]
        runs = [
            (
                measure("-m", "wattsplit", "split", meter, "-o", output),
                measure("-c", code, output, folder / "copy"),
            )
            for _ in range(turns)
        ]
        (seconds, memory), (least, _) = np.min(runs, axis=0)
        print(f"| {name} | {seconds:.2f} | {floor} | {seconds / least:.2f} | {memory:.0f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["peers", "commands", "doors"])
    parser.add_argument("--live-days", type=int, default=1)
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    compileall.compile_dir(wattsplit.__path__[0], quiet=1)  # as an install does
    home = simulate_home(days=73, seed=41)["mains"]
    if "peers" in options.parts:
        model_step(home)
    with tempfile.TemporaryDirectory() as place:
        if "commands" in options.parts:
            commands(home, Path(place))
        if "doors" in options.parts:
            doors(home, Path(place), options.live_days)
