"""A trained PyTorch module to a network that splits without PyTorch."""

import io
import warnings

import safetensors.torch
import torch
from torch import nn

from wattsplit.model import NetworkCard, OnnxNetwork

_OPSET = 17


def export_network(module: nn.Module, card: NetworkCard) -> OnnxNetwork:
    """Export a module that maps `[1, inputs, steps]` to watts `[1, appliances, steps]`."""
    module = module.cpu().eval()
    steps = (2 * card.context // card.stride + 4) * card.stride
    graph = io.BytesIO()
    axes = {"watts": {2: "steps"}} | ({"doubt": {2: "blocks"}} if card.block else {})
    # The tracing exporter is ten times quicker than its successor, which also writes the
    # author's file paths into the graph.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module,
            (torch.zeros(1, len(card.inputs), steps),),
            graph,  # type: ignore[arg-type]
            input_names=["inputs"],
            output_names=list(axes),
            dynamic_axes={"inputs": {2: "steps"}} | axes,
            opset_version=_OPSET,
            dynamo=False,
        )
    weights = {name: tensor.contiguous().clone() for name, tensor in module.state_dict().items()}
    return OnnxNetwork(card, graph.getvalue(), safetensors.torch.save(weights))


def restore_weights(module: nn.Module, network: OnnxNetwork) -> None:
    """Load a saved network's trainable weights into a module of the same shape."""
    module.load_state_dict(safetensors.torch.load(network.weights))
