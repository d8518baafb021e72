"""The second look's small networks, which need nothing but NumPy.

They ship beside the built-in model, and serve the models that are made from it too.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from wattsplit.model.card import Spread
from wattsplit.readings import Array

BUILTIN_JUDGES = Path(__file__).parent / "builtin" / "second_look.npz"
_SPREAD = "days", "below", "above", "hidden"
_AT_ONCE = 2048  # cases, which keeps the layers in the cache


@dataclass(frozen=True, eq=False)
class Judge:
    """A perceptron with ReLU between its layers. The last column of each layer is its bias."""

    layers: tuple[Array, ...]

    def __call__(self, features: Array) -> Array:
        """Map `[features, cases]` to chances `[outputs, cases]`."""
        odds = np.empty((len(self.layers[-1]), features.shape[1]), np.float32)
        for first in range(0, features.shape[1], _AT_ONCE):
            values = features[:, first : first + _AT_ONCE]
            for layer in self.layers:
                values = layer[:, :-1] @ values
                values += layer[:, -1:]
                if layer is not self.layers[-1]:
                    values = relu(values)
            odds[:, first : first + _AT_ONCE] = values
        return chance(odds)


def relu(values: Any) -> Any:
    """With both bounds, NumPy clips three times as fast as with one."""
    return values.clip(0, np.inf)


def chance(odds: Array) -> Array:
    return (np.tanh(odds / 2) + 1) / 2


@dataclass(frozen=True, eq=False)
class Tracer:
    """A U-Net of two levels, four times apart, that follows one machine from row to row.

    It is written with what NumPy and PyTorch have in common, so that it is trained as it is run.
    """

    layers: tuple[Any, ...]  # as those of a `Judge`

    STRIDE = 16  # rows: it is given a multiple of these
    CONTEXT = 144  # and says nothing of this many at either end

    def __call__(self, inputs: Any, signatures: Any) -> Any:
        """Map `[machines, rows, inputs]` and `[machines, statistics]` to `[machines, rows, 2]`."""
        layers, count = iter(self.layers), len(inputs)

        def bias(layer: Any) -> Any:
            return layer[:, -1] + 0  # a copy lies together in memory, and is quicker to add

        def dense(values: Any) -> Any:
            layer = next(layers)
            values = values @ layer[:, :-1].T
            values += bias(layer)
            return values

        def blocks(values: Any, *dilations: int) -> Any:
            for apart in dilations:
                layer, width, active = next(layers), values.shape[-1], relu(values)
                size = values.shape[1] - 2 * apart
                values = values[:, apart:-apart] + bias(layer)
                for tap in range(3):
                    weights = layer[:, tap * width : (tap + 1) * width]
                    values += active[:, tap * apart : tap * apart + size] @ weights.T
            return values

        def regrouped(values: Any, rows: int) -> Any:
            return values.reshape(count, rows, -1)

        usual = relu(dense(signatures))[:, None]
        fine = blocks(dense(regrouped(inputs, inputs.shape[1] // 4)) + dense(usual), 1, 1, 2)
        coarse = dense(regrouped(relu(fine), fine.shape[1] // 4)) + dense(usual)
        coarse = dense(relu(blocks(coarse, 1, 2, 4)))
        fine = blocks(fine[:, 28:-28] + regrouped(coarse, 4 * coarse.shape[1]), 1)[:, 3:-3]
        return regrouped(dense(relu(fine)), 4 * fine.shape[1])


@dataclass(frozen=True, eq=False)
class Judges:
    """One network for each question of the second look."""

    pair: Judge  # are this rise and this fall one run?
    member: Judge  # is this run one of that signature's machine?
    group: Judge  # what kind of machine is behind a signature, and is it just one?
    run: Judge  # which appliance is this run?
    tracer: Tracer  # what does this machine draw in each row?
    spreads: tuple[Spread, ...] = ()  # for the ranges of the loads that they find

    @property
    def arrays(self) -> dict[str, Array]:
        """Every layer, under a name such as `pair.00`."""
        layers = {name: own.layers for name, own in vars(self).items() if name != "spreads"}
        layers["spreads"] = [
            np.array([getattr(s, key) for key in _SPREAD], "f") for s in self.spreads
        ]
        return {f"{name}.{n:02}": a for name, own in layers.items() for n, a in enumerate(own)}

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> Self:
        layers: dict[str, list[Array]] = {}
        for key in sorted(arrays):
            layers.setdefault(key.split(".")[0], []).append(arrays[key].astype(np.float32))
        tracer = Tracer(tuple(layers.pop("tracer")))
        rows = (row.tolist() for row in layers.pop("spreads", ()))
        spreads = tuple(Spread(**dict(zip(_SPREAD, row, strict=True))) for row in rows)
        judges = {name: Judge(tuple(own)) for name, own in layers.items()}
        return cls(**judges, tracer=tracer, spreads=spreads)


@cache
def builtin_judges() -> Judges:
    with np.load(BUILTIN_JUDGES, allow_pickle=False) as archive:
        return Judges.of(dict(archive))
