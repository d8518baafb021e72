"""The ways to train a model. Each module here defines one `METHOD`, named after the module."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattsplit.errors import WattsplitError, needs_extra

if TYPE_CHECKING:
    from pydantic import BaseModel

    from wattsplit.model import Network
    from wattsplit.training.data import TrainingData

DEFAULT = "unet"


@dataclass(frozen=True)
class Method:
    """`fit(data, settings, seed, progress)` returns a trained network.

    `settings` is the frozen record of what a caller may change, with its defaults. `progress`
    takes the share of the work done. Finer readings than `finest_step` [s] are averaged first.
    A baseline, whose network is no ONNX graph, has `saves` off.
    """

    fit: "Callable[[TrainingData, Any, int, Callable[[float], None]], Network]"
    settings: "type[BaseModel]"
    finest_step: int = 10
    saves: bool = True


def method_names() -> list[str]:
    """Return the name of every method."""
    modules = (module.name for module in pkgutil.iter_modules(__path__))
    return [name.replace("_", "-") for name in modules if not name.startswith("_")]


def get_method(name: str) -> Method:
    """Import a method by name."""
    if name not in method_names():
        raise WattsplitError(
            f"there is no method {name!r}. Use one of: {', '.join(method_names())}."
        )
    with needs_extra("train", "training"):
        return import_module(f"{__name__}.{name.replace('-', '_')}").METHOD
