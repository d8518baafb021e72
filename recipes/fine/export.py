"""The fine network as it ships: with only the appliances' heads, and its inner layers in 8 bits."""

import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import safetensors.torch
from onnxruntime.quantization import QuantType, quantize_static

from fine.compose import Composer, Mix
from fine.stock import simulated
from fine.train import HEADS, WINDOW, card_of
from wattsplit.methods.unet.network import Shape, UNet
from wattsplit.model import OnnxNetwork
from wattsplit.readings import Array
from wattsplit.training.export import export_network

_INNER = "/down_middle/", "/bottom/", "/up_middle/"  # the layers that are quantised
_WINDOWS = 100  # that show the range of each layer's values


def exported(network: UNet, names: Sequence[str]) -> OnnxNetwork:
    """Its weights for teaching are stored in 16 bits."""
    rows, weights = [[*HEADS].index(name) for name in names], network.state_dict()
    for name, values in weights.items():
        if name.startswith("head"):  # those of the doubt are in two halves
            halves = 2 if name.startswith("head_of_judge") else 1
            values = values.unflatten(0, (halves, len(HEADS), -1))[:, rows].flatten(0, 2)
        weights[name] = values.half()
    levels = {"usual_w": tuple(HEADS[n].usual_w for n in names), "standby_w": (0.0,) * len(names)}
    kept = UNet(network.inputs, Shape.model_validate(network.shape.model_dump() | levels))
    kept.load_state_dict(weights)
    whole = export_network(kept, card_of(kept, names))
    composer = Composer(names, simulated(20), [], Mix(), WINDOW)
    windows, _ = composer.batch(np.random.default_rng(0), _WINDOWS)
    stored = safetensors.torch.save({name: own.contiguous() for name, own in weights.items()})
    return replace(whole, graph=_quantised(whole.graph, windows), weights=stored)


def _quantised(graph: bytes, windows: Iterable[Array]) -> bytes:
    model, given = onnx.load_from_string(graph), ({"inputs": own[None]} for own in windows)
    with tempfile.TemporaryDirectory() as folder:
        quantize_static(
            model,
            path := Path(folder, "network.onnx"),
            SimpleNamespace(get_next=lambda: next(given, None)),
            op_types_to_quantize=["Conv", "Relu", "Add"],
            nodes_to_quantize=[n.name for n in model.graph.node if n.name.startswith(_INNER)],
            per_channel=True,
            reduce_range=True,  # else sums overflow on processors without VNNI
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QInt8,
        )
        return path.read_bytes()
