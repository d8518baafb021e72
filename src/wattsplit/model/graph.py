"""Making sure that a stranger's ONNX graph is arithmetic and nothing else."""

from collections.abc import Iterator
from typing import Any


def check_graph(graph: bytes) -> None:
    """Raise ValueError if the graph could read another file, or run for ever."""
    import onnx
    from google.protobuf.message import DecodeError

    try:
        model = onnx.ModelProto.FromString(graph)
    except DecodeError as error:
        raise ValueError("its network is not an ONNX graph") from error
    if not model.graph.node:
        raise ValueError("its network is empty")
    for part in _walk(model):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise ValueError("its network refers to external data, which is never read")
        if isinstance(part, onnx.NodeProto) and (
            part.domain not in ("", "ai.onnx") or part.op_type == "Loop"
        ):
            raise ValueError(
                f"its network uses the operator {part.op_type!r}, which is not allowed"
            )


def _walk(message: Any) -> Iterator[Any]:
    """Yield every message inside: tensors also sit in attributes, subgraphs and functions."""
    yield message
    for descriptor, value in message.ListFields():
        if descriptor.message_type is not None:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _walk(child)
