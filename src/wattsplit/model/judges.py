"""The second look's small networks.

They ship beside the built-in model, and serve the models that are made from it too.
"""

from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from wattsplit.model.card import Spread
from wattsplit.model.network import new_session
from wattsplit.readings import Array

BUILTIN_JUDGES = Path(__file__).parent / "builtin" / "second_look.npz"
_SPREAD = "days", "below", "above", "hidden"
_AT_ONCE = 1024  # cases, which keeps the layers in the cache


@dataclass(frozen=True, eq=False)
class Judge:
    """A perceptron with ReLU between its layers. The last column of each layer is its bias."""

    layers: tuple[Array, ...]

    @cached_property
    def rest(self) -> "Judge":
        """The layers after the first."""
        return Judge(self.layers[1:])

    @cached_property
    def _steps(self) -> list[tuple[Array, Array]]:
        """Each layer's weights, and minus its bias for many cases, which is quicker than for one.

        ReLU(x + b) is max(x, -b) + b, and that last term is a bias of the next layer. So a layer
        takes one pass over its values, and not two.
        """
        steps, bias = [], np.zeros(self.layers[0].shape[1] - 1, np.float32)
        for layer in self.layers:
            bias = layer[:, :-1] @ bias + layer[:, -1]
            steps.append((layer[:, :-1].T.copy(), np.tile(-bias, (_AT_ONCE, 1))))
        return steps

    def __call__(self, features: Array) -> Array:
        """Map `[features, cases]` to chances `[outputs, cases]`."""
        *hidden, (last, even) = self._steps
        odds = np.empty((last.shape[1], features.shape[1]), np.float32)
        for first in range(0, features.shape[1], _AT_ONCE):
            values = features[:, first : first + _AT_ONCE].T
            for weights, least in hidden:
                values = values @ weights
                np.maximum(values, least[: len(values)], out=values)
            odds[:, first : first + _AT_ONCE] = last.T @ values.T
        return chance(odds - even[0, :, None])


def relu(values: Any, out: Any = None) -> Any:
    """With both bounds, NumPy clips three times as fast as with one."""
    return values.clip(0, np.inf, out)


def chance(odds: Array) -> Array:
    return (np.tanh(odds / 2) + 1) / 2


@dataclass(frozen=True, eq=False)
class Tracer:
    """A U-Net that follows one machine from row to row, as an ONNX graph."""

    graph: bytes = field(repr=False)

    STRIDE = 16  # rows: it is given a multiple of these
    CONTEXT = 144  # and says nothing of this many at either end

    @cached_property
    def _session(self) -> Any:
        return new_session(self.graph)

    def __call__(self, inputs: Array, signature: Array) -> Array:
        """Map `[inputs, rows]` and a machine's statistics to `[2, rows]`."""
        (trace,) = self._session.run(None, {"inputs": inputs, "signature": signature})
        return trace[0, 0, self.CONTEXT : -self.CONTEXT].T

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy to another process without the session, which cannot travel."""
        return Tracer, (self.graph,)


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
        """Every layer, and the tracer's graph, under a name such as `pair.00`."""
        layers: dict[str, Any] = {n: j.layers for n, j in vars(self).items() if type(j) is Judge}
        layers["tracer"] = [np.frombuffer(self.tracer.graph, np.uint8)]
        layers["spreads"] = [
            np.array([getattr(s, key) for key in _SPREAD], "f") for s in self.spreads
        ]
        return {f"{name}.{n:02}": a for name, own in layers.items() for n, a in enumerate(own)}

    @classmethod
    def of(cls, arrays: dict[str, Array]) -> Self:
        layers: dict[str, list[Array]] = {}
        for key in sorted(arrays):
            layers.setdefault(key.split(".")[0], []).append(arrays[key])
        tracer = Tracer(layers.pop("tracer")[0].tobytes())
        rows = (row.tolist() for row in layers.pop("spreads", ()))
        spreads = tuple(Spread(**dict(zip(_SPREAD, row, strict=True))) for row in rows)
        judges = {name: Judge(tuple(own)) for name, own in layers.items()}
        return cls(**judges, tracer=tracer, spreads=spreads)


@cache
def builtin_judges() -> Judges:
    with np.load(BUILTIN_JUDGES, allow_pickle=False) as archive:
        return Judges.of(dict(archive))
