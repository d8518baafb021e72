"""The network of a lesson from marks: the built-in follower, with each signature written in."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from wattsplit.model import Appliance, NetworkCard, OnnxNetwork
from wattsplit.model.card import FROM_MARKS
from wattsplit.teaching.matching import CONTEXT, STRIDE, Match


def network_of(
    lessons: Sequence[tuple[Appliance, Match]], follower: onnx.ModelProto, step: int, max_step: int
) -> OnnxNetwork:
    """Return a network that gives each appliance, from a mains that is read every `step`."""
    factors = [found.marked.mains.step // step for _, found in lessons]
    ends = (helper.make_tensor_value_info(n, TensorProto.FLOAT, None) for n in ("inputs", "watts"))
    graph = helper.make_graph([], "marks", [next(ends)], [next(ends)], follower.graph.initializer)
    for number, ((_, found), factor) in enumerate(zip(lessons, factors, strict=True)):
        _add(graph, follower.graph, number, found, factor)
    rows = [f"{number}/row" for number in range(len(lessons))]
    graph.node.append(helper.make_node("Concat", rows, ["watts"], axis=1))
    whole = helper.make_model(
        graph, opset_imports=follower.opset_import, ir_version=follower.ir_version
    )
    card = NetworkCard(
        step=step,
        max_step=max_step,
        appliances=tuple(appliance for appliance, _ in lessons),
        architecture=FROM_MARKS,
        context=max(factors) * (CONTEXT + max(found.too_long for _, found in lessons)),
        stride=STRIDE * math.lcm(*factors),
    )
    return OnnxNetwork(card, whole.SerializeToString(), b"")


def _add(
    graph: onnx.GraphProto, follower: onnx.GraphProto, number: int, found: Match, factor: int
) -> None:
    """Add one appliance: the mains is averaged into its rows, and its watts are spread again."""

    def own(name: str) -> str:
        return f"{number}/{name}"

    shared = {"", *(weights.name for weights in follower.initializer)}
    followed = [deepcopy(step) for step in follower.node]
    for step in followed:
        step.ClearField("name")
        for names in (step.input, step.output):
            names[:] = [name if name in shared else own(name) for name in names]
    constants: dict[str, Any] = {
        **{own(name): values for name, values in found.signature.items()},
        own("level"): np.array(found.level.watts, np.float32),
        own("first"): np.zeros(1, np.int64),
        own("scales"): np.array([1, 1, factor], np.float32),
    }
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in constants.items())
    node = helper.make_node
    graph.node.extend(
        [
            node(
                "AveragePool", ["inputs"], [own("means")], kernel_shape=[factor], strides=[factor]
            ),
            node("Div", [own("means"), own("level")], [own("inputs")]),
            *followed,
            node("Gather", [own("watts"), own("first")], [own("said")], axis=1),
            *_without_long_runs(own("said"), own("kept"), found.too_long),
            node("Mul", [own("kept"), own("level")], [own("sized")]),
            node("Resize", [own("sized"), "", own("scales")], [own("row")], mode="nearest"),
        ]
    )


def _without_long_runs(given: str, made: str, rows: int) -> list[onnx.NodeProto]:
    """Return the nodes that do what `Match.briefly` does."""
    node = helper.make_node
    if not rows:
        return [node("Identity", [given], [made])]
    window: dict[str, Any] = {"kernel_shape": [rows], "pads": [rows // 2] * 2}
    steps = [("Neg", {}), ("MaxPool", window), ("Neg", {}), ("MaxPool", window)]
    names = [given, *(f"{made}/{number}" for number in range(len(steps)))]
    nodes = [node(op, [names[at]], [names[at + 1]], **own) for at, (op, own) in enumerate(steps)]
    return [*nodes, node("Sub", [given, names[-1]], [made])]
