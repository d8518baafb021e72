"""The ways to train a model.

Each package or module here, but for `baselines`, defines one `METHOD` and gives it its name.
Other packages offer theirs by an entry point in the group `wattsplit.methods`.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from wattsplit.errors import WattsplitError, needs_extra

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

    from pydantic import BaseModel

    from wattsplit.model import Network
    from wattsplit.training.data import TrainingData

DEFAULT = "unet"
ENTRY_POINTS = "wattsplit.methods"
_BASELINES = {
    "always-off": "baselines.no_meter:ALWAYS_OFF",
    "weekly-profile": "baselines.no_meter:WEEKLY_PROFILE",
    "combinatorial": "baselines.combinatorial:METHOD",
    "boosting": "baselines.boosting:METHOD",
    "autoencoder": "baselines.neural:AUTOENCODER",
    "seq2point": "baselines.neural:SEQ2POINT",
    "transformer": "baselines.neural:TRANSFORMER",
}


@dataclass(frozen=True)
class Method:
    """A way to train a model. Give it to `run_benchmark` or `train`.

    Attributes:
        fit: `fit(data, settings, seed, progress)` returns a trained network: anything with a
            `card` and a `predict`. `data` is `TrainingData`, and `progress` takes the share done.
        settings: The frozen record of what a caller may change, with its defaults.
        finest_step: Readings that are fewer seconds apart are averaged first.
        saves: Whether the network is an ONNX graph, which a model file can hold.
        name: What results call it, where it is given as an object.
    """

    fit: "Callable[[TrainingData, Any, int, Callable[[float], None]], Network]"
    settings: "type[BaseModel]"
    finest_step: int = 10
    saves: bool = True
    name: str = ""

    @property
    def title(self) -> str:
        """Its `name`, or else that of its `fit`."""
        return self.name or getattr(self.fit, "__name__", "method")

    def settings_for(self, epochs: int | None) -> "BaseModel":
        """Return the default settings, but for `epochs` if it is given and the method has them."""
        limited = epochs is not None and "epochs" in self.settings.model_fields
        return self.settings(**({"epochs": epochs} if limited else {}))


def own_method_names() -> list[str]:
    """Return the names of wattsplit's own methods, without searching the installed packages."""
    return sorted(_places())


def method_names() -> list[str]:
    """Return the name of every method: wattsplit's own, and those of installed packages."""
    return sorted({*_places(), *_installed().names})


def get_method(name: str) -> Method:
    """Import a method by name. No installed package can take the place of one of wattsplit's.

    Raises:
        WattsplitError: There is no such method, or it cannot be imported.
    """
    if place := _places().get(name):
        with needs_extra("train", "training"):
            return pkgutil.resolve_name(f"{__name__}.{place}")
    if not (points := list(_installed().select(name=name))):
        raise WattsplitError(
            f"there is no method {name!r}. Use one of: {', '.join(method_names())}."
        )
    if len(values := sorted({point.value for point in points})) > 1:
        raise WattsplitError(f"{name!r} is both {' and '.join(values)}. Uninstall one of them.")
    try:
        method = points[0].load()
    except Exception as error:  # another package may fail in any way
        raise WattsplitError(
            f"the method {name!r} cannot be imported from {values[0]} "
            f"({type(error).__name__}: {error}). Mend or reinstall its package."
        ) from error
    if not isinstance(method, Method):
        raise WattsplitError(f"{values[0]} is no Method. Correct the entry point {name!r}.")
    return method


def _installed() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINTS)


def _places() -> dict[str, str]:
    """Return where each method is defined, by its name, without importing any."""
    modules = {module.name for module in pkgutil.iter_modules(__path__)} - {"baselines"}
    return _BASELINES | {m.replace("_", "-"): f"{m}:METHOD" for m in modules if m[0] != "_"}
