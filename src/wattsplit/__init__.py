"""wattsplit: each appliance's power and energy, from the readings of one main meter."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattsplit.errors import WattsplitError

if TYPE_CHECKING:
    from wattsplit.api import Split, compare, evaluate, split, teach, train
    from wattsplit.formats import UnclearError
    from wattsplit.home_assistant.door import read
    from wattsplit.insight import Tariff, bill, find_changes, find_insights, load_tariff, what_if
    from wattsplit.live import Stream
    from wattsplit.model import Model, load_model
    from wattsplit.readings import Readings

__version__ = "0.2.0"

# ONNX Runtime reports to its makers unless this is set when it loads (see its Privacy.md). Every
# door comes through here first, as does any worker that unpacks a fleet's task.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

# Imported on first use, so that the command line can answer --help without pandas.
_HOMES = {
    "api": ("Split", "compare", "evaluate", "split", "teach", "train"),
    "formats": ("UnclearError",),
    "home_assistant.door": ("read",),
    "insight": ("Tariff", "bill", "find_changes", "find_insights", "load_tariff", "what_if"),
    "live": ("Stream",),
    "model": ("Model", "load_model"),
    "readings": ("Readings",),
}
__all__ = [
    "Model",
    "Readings",
    "Split",
    "Stream",
    "Tariff",
    "UnclearError",
    "WattsplitError",
    "bill",
    "compare",
    "evaluate",
    "find_changes",
    "find_insights",
    "load_model",
    "load_tariff",
    "read",
    "split",
    "teach",
    "train",
    "what_if",
]


def _on_first_use(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"wattsplit.{home}"), name)
    raise AttributeError(f"module 'wattsplit' has no attribute {name!r}")


if not TYPE_CHECKING:  # to a type checker, it would make any misspelt name look right
    __getattr__ = _on_first_use


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
