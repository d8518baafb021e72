"""Train the second look's judges against the built-in model, or print their tables.

    python recipes/judges.py FOLDER           writes FOLDER/second_look.npz
    python recipes/judges.py FOLDER tables    the second look's tables in docs/accuracy.md

WATTSPLIT_DATA names the data folder. The folds' fine networks are FOLDER/fine-A.wattsplit and
fine-B.wattsplit, which `python recipes/home.py FOLDER fine-A fine-B` writes. The judges can learn
without them, from the built-in network alone; a fold that has none gets no rows in the tables.
"""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import home
import numpy as np
from fine import sites
from fine.build import folds
from second_look import build, tables

from wattsplit.experiments import Runner
from wattsplit.files import atomic_output
from wattsplit.model import Model, builtin_model, load_model
from wattsplit.model.judges import BUILTIN_JUDGES
from wattsplit.readings import Readings

FOLDS = folds(home.FINE)
RECIPE, FOLD_RECIPE = build.Recipe(), build.Recipe(homes=500, length=0.3, calibrating=60)
CHECKED_HOMES = 300


def left_out(
    runner: Runner, networks: Mapping[str, Model]
) -> Iterator[tuple[str, Readings, Model]]:
    """Yield each site with its row, and a model whose fine network and judges never saw it."""
    models = {sites.NEVER: builtin_model()}
    for fold, network in networks.items():
        others = [other for other in FOLDS if other != fold]
        judges = build.trained(runner, builtin_model(), networks, others, FOLD_RECIPE)
        models[fold] = replace(tables.with_fine(builtin_model(), network), other_judges=judges)
    for site in sites.fine_homes():
        if site.fold in models:
            row = "refit_samples" if "sample" in site.name else site.name.removesuffix("_8s")
            yield row, site.read(), models[site.fold]
    for other in tables.other_sites():
        yield other.name, other, builtin_model()


def main(folder: str, job: str = "") -> None:
    runner, paths = home.runner_in(Path(folder)), Path(folder).glob("fine-?.wattsplit")
    networks = {path.stem[-1]: load_model(path) for path in sorted(paths)}
    if job == "tables":
        tables.real_sites(left_out(runner, networks))
        stock = build.libraries(FOLDS)
        homes = (build.home_of(stock, build.CHECKING, n)[1] for n in range(CHECKED_HOMES))
        tables.composed_homes(homes, builtin_model())
        return
    judges = build.trained(runner, builtin_model(), networks, FOLDS, RECIPE)
    with atomic_output(Path(folder, BUILTIN_JUDGES.name)) as draft, draft.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, **judges.arrays)


if __name__ == "__main__":
    main(*sys.argv[1:])
