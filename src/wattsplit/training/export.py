"""A trained PyTorch module to a network that splits without PyTorch."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from wattsplit.errors import WattsplitError
from wattsplit.model import Network, NetworkCard, OnnxNetwork

Module = TypeVar("Module", bound=nn.Module)
_OPSET = 17
_TIME_AXES = {"inputs": "steps", "watts": "steps", "doubt": "blocks"}
_KNOWN_WARNINGS = (  # any other is shown
    "You are using the legacy|The feature will be removed",  # of the exporter itself
    "Exporting a model to ONNX with a batch_size other than 1",  # of an LSTM's first state
    "Constant folding - Only steps=1",  # of a slice that is then computed as the graph runs
)


def export_network(module: nn.Module, card: NetworkCard) -> OnnxNetwork:
    """Export a module that maps `[1, inputs, steps]` to watts `[1, appliances, steps]`."""
    module = module.cpu().eval()
    steps = (2 * card.context // card.stride + 4) * card.stride
    inputs = {"inputs": torch.zeros(1, len(card.inputs), steps)}
    graph = export_graph(module, inputs, ["watts", "doubt"] if card.block else ["watts"])
    weights = {name: tensor.contiguous().clone() for name, tensor in module.state_dict().items()}
    return OnnxNetwork(card, graph, safetensors.torch.save(weights))


def export_graph(
    module: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    other_axes: Mapping[str, dict[int, str]] | None = None,  # whose length may vary too
) -> bytes:
    """Return a module as an ONNX graph, for any number of steps. `inputs` are examples."""
    graph = io.BytesIO()
    axes = {name: {2: _TIME_AXES[name]} for name in (*inputs, *outputs) if name in _TIME_AXES}
    # The tracing exporter. Its successor gives about as fast a graph, but takes 40 times as long,
    # writes the author's file paths into it, and has warnings of its own.
    with warnings.catch_warnings():
        for known in _KNOWN_WARNINGS:
            warnings.filterwarnings("ignore", known)
        # An LSTM checks its input's size. The same warning from a method's own code is a fault.
        warnings.filterwarnings("ignore", "Converting a tensor to a Python", module=r"torch\.")
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            graph,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes={**axes, **(other_axes or {})},
            opset_version=_OPSET,
            dynamo=False,
        )
    return graph.getvalue()


def restore(network: Network, build: Callable[[NetworkCard], Module]) -> Module:
    """Return a saved network in PyTorch. `build` makes the module that a card describes."""
    try:
        weights = safetensors.torch.load(getattr(network, "weights", b""))
        with torch.device("meta"):  # so that a card cannot ask for more memory than its file has
            build(network.card).load_state_dict(weights, assign=True)
        with torch.random.fork_rng(devices=[]):  # the weights that it draws are replaced
            module = build(network.card)
        module.load_state_dict(weights)
    except (SafetensorError, RuntimeError, IndexError, ValueError) as error:
        raise WattsplitError(
            "the model is damaged: its weights do not match its card. "
            "Copy it again, or train it again."
        ) from error
    return module.eval()
