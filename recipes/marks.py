"""Train the network that learns an appliance from its marked runs.

    python recipes/marks.py FOLDER      writes FOLDER/marks.npz

WATTSPLIT_DATA names the data folder. The result ships as src/wattsplit/model/builtin/marks.npz, and
benchmarks/teach.py scores it. The network wants a GPU, and four cores to compose its lessons.
"""

import sys
from pathlib import Path

import home
import numpy as np
from lessons import build, loads
from lessons.examples import Stock

from wattsplit.experiments import Result, Step
from wattsplit.files import atomic_output
from wattsplit.model import builtin_model
from wattsplit.teaching.matching import BUILTIN_MATCHER

RECIPE = build.Recipe()


def main(folder: str) -> None:
    model = builtin_model()

    def compute(step: Step) -> Result:
        real = loads.markable(loads.DESIGN)
        return build.fit_matcher(Stock.read(), real, model, RECIPE, step.progress).arrays

    runner = home.runner_in(Path(folder))
    arrays = runner.step("marks", compute, settings=[RECIPE, model.networks_digest])
    with atomic_output(Path(folder, BUILTIN_MATCHER.name)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
