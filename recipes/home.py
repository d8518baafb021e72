"""Train, validate and assemble the built-in model for homes.

    python recipes/home.py FOLDER [fine | hourly]    writes FOLDER/home.wattsplit
    python recipes/home.py FOLDER NETWORK-FOLD ...   only trains, such as fine-A or hourly-0

WATTSPLIT_DATA names the data folder. If one network is named, the other is the built-in model's.
The fine one comes with the second look's judges, in FOLDER/second_look.npz.
Finished networks stay in FOLDER until their settings, data or code change, and an interrupted one
goes on from its last epoch.
"""

import sys
from pathlib import Path

import numpy as np
from fine import build as fine
from fine.sites import CREDITS
from hourly import build as hourly
from hourly.years import FOLDS

from wattsplit.experiments import Runner
from wattsplit.files import atomic_output
from wattsplit.model import Model, builtin_model
from wattsplit.model.judges import BUILTIN_JUDGES

FINE, HOURLY = fine.Recipe(), hourly.Recipe()


def runner_in(folder: Path) -> Runner:
    return Runner(folder, lambda name, done: print(f"{name} {done:.0%}", end="\r"))


def joined(with_fine: Model, with_hourly: Model) -> Model:
    """Return the fine network of one model with the hourly network of another."""
    fine_network = min(with_fine.networks, key=lambda network: network.card.step)
    assert with_hourly.surveyor is not None
    sites = *with_fine.card.training, *with_hourly.card.training
    # A site that trained both networks is listed once, with the longer recording.
    training = {site.name: site for site in sorted(sites, key=lambda site: site.days)}
    return with_hourly.with_networks(
        [fine_network, with_hourly.surveyor],
        credits=(*CREDITS, *hourly.CREDITS),
        always_on=with_fine.card.always_on,
        training=[*training.values()],
    )


def main(folder: str, *jobs: str) -> None:
    runner = runner_in(Path(folder))
    for name, fold in (job.split("-") for job in jobs if "-" in job):
        if name == "fine":
            fine.trained(runner, FINE, fold)
        else:
            hourly.trained(runner, HOURLY, int(fold))
    if any("-" in job for job in jobs):
        return
    with_fine = with_hourly = builtin_model()
    if jobs != ("fine",):
        members = [hourly.trained(runner, HOURLY, fold) for fold in range(FOLDS)]
        with_hourly = hourly.build(hourly.trained(runner, HOURLY, hourly.ALL), members, HOURLY)
    if jobs != ("hourly",):
        with_fine = fine.build(runner, FINE)
        with atomic_output(Path(folder, BUILTIN_JUDGES.name)) as draft, draft.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, **with_fine.judges.arrays)
    joined(with_fine, with_hourly).save(Path(folder, "home.wattsplit"))


if __name__ == "__main__":
    main(*sys.argv[1:])
