"""Train, validate and assemble the built-in model for homes.

    python recipes/home.py FOLDER [fine | hourly]    writes FOLDER/home.wattsplit
    python recipes/home.py FOLDER NETWORK-FOLD ...   only trains, such as fine-A or hourly-0

WATTSPLIT_DATA names the data folder. If one network is named, the other is the built-in model's.
The fine one comes with the second look's judges, in FOLDER/second_look.npz.
Finished networks stay in FOLDER until their settings, data or code change, and an interrupted one
goes on from its last epoch.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from fine import build as fine
from fine.sites import CREDITS
from hourly import build as hourly
from hourly.years import FOLDS

from wattsplit.experiments import Runner
from wattsplit.files import atomic_output
from wattsplit.model import Model, Network, OnnxNetwork, builtin_model
from wattsplit.model.judges import BUILTIN_JUDGES

FINE, HOURLY = fine.Recipe(), hourly.Recipe()


def runner_in(folder: Path) -> Runner:
    return Runner(folder, lambda name, done: print(f"{name} {done:.0%}", end="\r"))


def _folded(network: Network) -> OnnxNetwork:
    """Work out the graphs' constants now, which each command would else do as it starts."""

    import onnxruntime  # after wattsplit, which turns its telemetry off

    def fold(graph: bytes) -> bytes:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        with tempfile.TemporaryDirectory() as folder:
            options.optimized_model_filepath = path = str(Path(folder, "network.onnx"))
            onnxruntime.InferenceSession(graph, options)
            model = onnx.load(path)
        del model.opset_import[1:]  # the runtime's own, of which none is used
        return model.SerializeToString()

    assert isinstance(network, OnnxNetwork)
    survey = network.survey_graph and fold(network.survey_graph)
    return replace(network, graph=fold(network.graph), survey_graph=survey)


def joined(with_fine: Model, with_hourly: Model) -> Model:
    """Return the fine network of one model with the hourly network of another."""
    fine_network = min(with_fine.networks, key=lambda network: network.card.step)
    assert with_hourly.surveyor is not None
    sites = *with_fine.card.training, *with_hourly.card.training
    # A site that trained both networks is listed once, with the longer recording.
    training = {site.name: site for site in sorted(sites, key=lambda site: site.days)}
    return with_hourly.with_networks(
        [*map(_folded, (fine_network, with_hourly.surveyor))],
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
