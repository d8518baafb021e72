"""wattsplit: each appliance's power and energy, from the readings of one main meter."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattsplit.errors import WattsplitError

if TYPE_CHECKING:
    from wattsplit.api import evaluate, split, train
    from wattsplit.formats import read
    from wattsplit.model import Model, Split, load_model
    from wattsplit.readings import Readings

__all__ = [
    "Model",
    "Readings",
    "Split",
    "WattsplitError",
    "evaluate",
    "load_model",
    "read",
    "split",
    "train",
]

# Imported on first use, so that the command line can answer --help without pandas.
_HOMES = {
    "Model": "model",
    "Readings": "readings",
    "Split": "model",
    "evaluate": "api",
    "load_model": "model",
    "read": "formats",
    "split": "api",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wattsplit' has no attribute {name!r}")
    return getattr(import_module(f"wattsplit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
