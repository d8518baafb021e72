"""The network as the ONNX graph of a `Matcher`."""

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn.functional import pad

from lessons.network import MarksNetwork
from wattsplit.teaching.matching import MARGIN, SAMPLED, SAMPLES, SHOWN, SIGNATURE, STRIDE
from wattsplit.training.export import export_graph

_LIKELY = 0.25, 0.6  # between these chances a run's watts begin to count
_HUM = 0.003  # of its power: without this much, a machine that is off gets nothing at all


class _Lesson(nn.Module):
    def __init__(self, network: MarksNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(
        self, marks: Tensor, traits: Tensor, sampled: Tensor, inputs: Tensor
    ) -> tuple[Tensor, ...]:
        network = self.network
        described = network.describe(marks, traits)
        samples = network.compare(sampled, described)[1].flatten(0, 1)[None]
        mains = pad(inputs, (MARGIN, MARGIN), "replicate")[:, 0]
        said = network.decide(network.compare(mains, described), described, samples)
        chances, (low, high) = torch.stack([said.on, said.running], dim=1).sigmoid(), _LIKELY

        def watts(shares: Tensor) -> Tensor:
            on, running = shares[:, 0], shares.amax(dim=1)
            high, quiet, idle = said.high.relu(), said.quiet.relu(), (said.idle - _HUM).relu()
            return on * high + (running - on) * quiet + (1 - running) * idle

        counted = ((chances - low) / (high - low)).clamp(0, 1)
        rows = watts(counted), watts(chances), chances[:, 0]
        return *described, samples, torch.stack(rows, dim=1)


def graph_of(network: MarksNetwork) -> bytes:
    """Its weights are stored in 16 bits, which halves the file."""
    given = {
        "marks": torch.ones(3, 4, SHOWN + 2 * MARGIN),
        "traits": network.usual[None],
        "sampled": torch.ones(SAMPLES, SAMPLED + 2 * MARGIN),
        "inputs": torch.ones(1, 1, 4 * STRIDE),
    }
    counts = {"marks": {0: "count"}} | {name: {1: f"{name}_places"} for name in SIGNATURE[:2]}
    exported = export_graph(_Lesson(network).eval(), given, [*SIGNATURE, "watts"], counts)
    model = onnx.ModelProto.FromString(exported)
    for weights in model.graph.initializer:
        if weights.data_type == TensorProto.FLOAT and len(weights.dims) > 1:
            name, short = weights.name, numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(numpy_helper.from_array(short, f"{name}.short"))
            cast = helper.make_node("Cast", [weights.name], [name], to=TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return model.SerializeToString()
