"""The trainings, each one a step that is never repeated."""

from dataclasses import asdict, dataclass

from wattsplit import api
from wattsplit.experiments import Result, Step, timed
from wattsplit.methods import DEFAULT, get_method
from wattsplit.methods.cnn_bilstm import Settings, train
from wattsplit.model import Model
from wattsplit.readings import Array
from wattsplit.reproduce.cnn_bilstm.protocol import HouseCase
from wattsplit.reproduce.workspace import Workspace
from wattsplit.splitting import estimate
from wattsplit.training.loop import History

METHOD = "cnn-bilstm"
SEED = 0


@dataclass(frozen=True, eq=False)
class Training:
    """A trained CNN-BiLSTM, and its watts `[test rows, appliances]` before any balancing."""

    case: HouseCase
    model: Model
    estimates: Array
    history: History
    batches_per_epoch: int
    seconds: float
    cpu_seconds: float


def run_paper(
    workspace: Workspace, case: HouseCase, settings: Settings, variant: str = METHOD
) -> Training:
    """Train and test the paper's network."""

    def compute(step: Step) -> Result:
        trained, *seconds = timed(train, case.training_data(), settings, SEED, step.progress)
        model = Model.of([trained.network], method=METHOD, seed=SEED)
        return {
            "model": model,
            "estimates": _test_estimates(case, model),
            "history": asdict(trained.history),
            "timing": [trained.batches_per_epoch, *seconds],
        }

    name = f"{case.house.name} {case.split} {variant}"
    result = workspace.runner.step(name, compute, settings=settings, data=[case.house])
    history = History(**result["history"])
    return Training(case, result["model"], result["estimates"], history, *result["timing"])


def run_default(workspace: Workspace, case: HouseCase, epochs: int | None) -> Array:
    """Train the default method on the same readings, and return its watts on the test rows."""

    def compute(step: Step) -> Result:
        site = case.training_site()
        model = api.train(
            site, case.names, start_from="nothing", seed=SEED, progress=step.progress, epochs=epochs
        )
        return {"estimates": _test_estimates(case, model)}

    name, code = f"{case.house.name} {case.split} {DEFAULT}", [compute, get_method(DEFAULT).fit]
    result = workspace.runner.step(name, compute, settings=epochs, data=[case.house], code=code)
    return result["estimates"]


def _test_estimates(case: HouseCase, model: Model) -> Array:
    return estimate(case.house, model)[case.names].to_numpy()[case.test]
