"""The tracer: a U-Net of two levels, four times apart, and its graph in 8 bits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from wattsplit.model.judges import Tracer

_GROUPED = 4  # rows to a position, and fine positions to a coarse one
_MOST_WEIGHT = 63  # 7 bits: with 8, sums overflow on processors without VNNI
_CLIPPED = 1e-4  # the share of a layer's values that may lie beyond either end of its range


def new_layers(inputs: int, statistics: int, fine: int = 32, wide: int = 48) -> list[Tensor]:
    """Return untrained layers. The last column of each is its bias."""
    shapes = [(32, statistics), (fine, _GROUPED * inputs), (fine, 32), *[(fine, 3 * fine)] * 3]
    shapes += [(wide, _GROUPED * fine), (wide, 32), *[(wide, 3 * wide)] * 3]
    shapes += [(_GROUPED * fine, wide), (fine, 3 * fine), (2 * _GROUPED, fine)]
    layers = [0.6 * torch.randn(rows, given + 1) / given**0.5 for rows, given in shapes]
    layers[-1] *= 0.1
    return layers


def forward(layers: Sequence[Tensor], inputs: Any, signatures: Any, ops: "Floats") -> Any:
    """Map `[machines, rows, inputs]` and `[machines, 1, statistics]` to `[machines, rows, 2]`."""
    first, own = layers[0], iter(layers[1:])

    def blocks(values: Any, *dilations: int) -> Any:
        for apart in dilations:
            values = ops.add(values, ops.convolved(ops.relu(values), next(own), apart))
        return values

    usual = ops.relu(ops.dense(signatures, first))
    fine = ops.dense(ops.regrouped(inputs, _GROUPED), next(own), ops.dense(usual, next(own)))
    fine = blocks(fine, 1, 1, 2)
    coarse = ops.regrouped(ops.relu(fine), _GROUPED)
    coarse = blocks(ops.convolved(coarse, next(own), 1, ops.dense(usual, next(own))), 1, 2, 4)
    coarse = ops.regrouped(ops.convolved(ops.relu(coarse), next(own), 1), 1 / _GROUPED)
    fine = blocks(ops.add(fine, coarse), 1)
    return ops.regrouped(ops.dense(ops.relu(fine), next(own)), 1 / _GROUPED)


class Floats:
    """The network's steps in PyTorch. Values are `[machines, positions, channels]`."""

    def relu(self, values: Any) -> Any:
        return values.relu()

    def add(self, values: Any, others: Any) -> Any:
        return values + others

    def regrouped(self, values: Any, times: float) -> Any:
        return values.reshape(len(values), -1, round(values.shape[2] * times))

    def dense(self, values: Any, layer: Tensor, bias: Any = None) -> Any:
        return values @ layer[:, :-1].T + (layer[:, -1] if bias is None else layer[:, -1] + bias)

    def convolved(self, values: Any, layer: Tensor, apart: int, bias: Any = None) -> Any:
        """A layer with more columns than there are channels also looks `apart` to either side."""
        if layer.shape[1] > values.shape[2] + 1:
            values = torch.cat([values.roll(by, 1) for by in (apart, 0, -apart)], dim=2)
        return self.dense(values, layer, bias)


class _Value(NamedTuple):
    name: str
    examples: Tensor
    scale: float = 0  # of one level in 8 bits, or 0 for a float
    zero: int = 0

    @classmethod
    def in_8_bits(cls, examples: Tensor) -> "_Value":
        some = examples.flatten().numpy()[::7]
        low, high = np.quantile(some, [_CLIPPED, 1 - _CLIPPED]).clip([-np.inf, 1e-3], [0, np.inf])
        return cls("", examples, (high - low) / 255, round(-low * 255 / (high - low)))

    @property
    def coding(self) -> tuple[np.float32, np.uint8]:
        return np.float32(self.scale), np.uint8(self.zero)


class _Graph(Floats):
    """The same steps as ONNX nodes, for one machine. Examples of each value show its range.

    ONNX Runtime's own quantiser, which `fine.export` uses, gives a tracer that takes a third
    longer, and each load would pay for that. Here the channels stay last, so regrouping is free,
    and the signature is a layer's bias, which saves a pass over all rows.
    """

    def __init__(self) -> None:
        self.graph, self._floats = helper.make_graph([], "tracer", [], []), Floats()

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Add a node, and return its output's name. Inputs are names, or else constants."""
        made, names = f"{operator}.{len(self.graph.node)}", []
        for place, own in enumerate(inputs):
            names.append(own if isinstance(own, str) else f"{made}.{place}")
            if not isinstance(own, str):
                self.graph.initializer.append(numpy_helper.from_array(np.array(own), names[-1]))
        self.graph.node.append(helper.make_node(operator, names, [made], **attributes))
        return made

    def relu(self, values: _Value) -> _Value:
        least = np.uint8(values.zero) if values.scale else np.float32(0)
        name = self.node("Clip", values.name, least)
        return values._replace(name=name, examples=values.examples.relu())

    def add(self, values: _Value, others: _Value) -> _Value:
        name = self.node("Add", self._in_floats(values), self._in_floats(others))
        return self._quantised(name, values.examples + others.examples)

    def regrouped(self, values: _Value, times: float) -> _Value:
        examples = self._floats.regrouped(values.examples, times)
        return _Value(self._shaped(values.name, 1, 1, -1, examples.shape[2]), examples, *values[2:])

    def dense(self, values: _Value, layer: Tensor, bias: _Value | None = None) -> _Value:
        """It gives floats; but with a `bias`, which begins a level of the U-Net, 8 bits."""
        examples = self._floats.dense(values.examples, layer, bias and bias.examples)
        rows = self._shaped(self._in_floats(values), -1, layer.shape[1] - 1)
        name = self.node("Gemm", rows, layer[:, :-1].numpy().T, self._bias(layer, bias))
        name = self._shaped(name, 1, 1, -1, len(layer))
        return self._quantised(name, examples) if bias else _Value(name, examples)

    def convolved(
        self, values: _Value, layer: Tensor, apart: int, bias: _Value | None = None
    ) -> _Value:
        examples = self._floats.convolved(values.examples, layer, apart, bias and bias.examples)
        made, weights = _Value.in_8_bits(examples), layer[:, :-1].numpy()
        scales = np.abs(weights).max(axis=1) / np.float32(_MOST_WEIGHT)
        weights = (weights / scales[:, None]).round().astype(np.int8)
        weights = weights.reshape(len(layer), 1, -1, values.examples.shape[2]).transpose(0, 3, 1, 2)
        levels = self.node("Div", self._bias(layer, bias), scales * np.float32(values.scale))
        name = self.node(
            "QLinearConv",
            *(self.node("Transpose", values.name, perm=[0, 3, 1, 2]), *values.coding),
            *(weights, scales, np.zeros(len(layer), np.int8), *made.coding),
            self.node("Cast", levels, to=TensorProto.INT32),
            dilations=[1, apart],
            pads=[0, weights.shape[3] // 2 * apart] * 2,
        )
        return made._replace(name=self.node("Transpose", name, perm=[0, 2, 3, 1]))

    def _bias(self, layer: Tensor, bias: _Value | None) -> Any:
        own = layer[:, -1].numpy()
        return self.node("Add", self._shaped(bias.name, -1), own) if bias else own

    def _shaped(self, name: str, *shape: int) -> str:
        return self.node("Reshape", name, np.array(shape, np.int64))

    def _in_floats(self, values: _Value) -> str:
        name = values.name
        return self.node("DequantizeLinear", name, *values.coding) if values.scale else name

    def _quantised(self, name: str, examples: Tensor) -> _Value:
        made = _Value.in_8_bits(examples)
        return made._replace(name=self.node("QuantizeLinear", name, *made.coding))


def exported(layers: Sequence[Tensor], inputs: Tensor, signatures: Tensor) -> Tracer:
    """Return trained layers as they ship, given some windows of those that they learnt from."""
    ops = _Graph()
    rows = _Value(ops.node("Transpose", "inputs"), inputs)
    said = forward(layers, rows, _Value("signature", signatures[:, None]), ops)
    ops.graph.node.append(helper.make_node("Identity", [said.name], ["trace"]))
    shapes = {"inputs": [inputs.shape[2], None], "signature": signatures.shape[1:], "trace": None}
    ends = [helper.make_tensor_value_info(n, TensorProto.FLOAT, own) for n, own in shapes.items()]
    ops.graph.input.extend(ends[:2])
    ops.graph.output.extend(ends[2:])
    model = helper.make_model(ops.graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return Tracer(model.SerializeToString())
