"""Running a network over any length of readings, in bounded chunks that join without seams."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from wattsplit.errors import WattsplitError
from wattsplit.model.card import NetworkCard
from wattsplit.model.inputs import CALENDAR, build_inputs, local_seconds
from wattsplit.readings import Grid, Readings, Stretch

Array = NDArray[np.float32]
_MAX_THREADS = 8


class Network(Protocol):
    """Anything that turns inputs into watts as its card describes."""

    @property
    def card(self) -> NetworkCard: ...

    def predict(self, inputs: Array) -> Array:
        """Map one chunk `[inputs, steps]` to watts `[appliances, steps]`. Must be thread-safe."""


@dataclass(frozen=True, eq=False)
class OnnxNetwork:
    """A network that can be saved: its ONNX graph, and its weights as safetensors."""

    card: NetworkCard
    graph: bytes = field(repr=False)
    weights: bytes = field(repr=False)

    @cached_property
    def session(self) -> Any:
        """The ONNX Runtime session. It uses one thread: chunks run side by side instead."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        return onnxruntime.InferenceSession(
            self.graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )

    def predict(self, inputs: Array) -> Array:
        try:
            watts = self.session.run(["watts"], {"inputs": np.ascontiguousarray(inputs[None])})[0]
        except Exception as error:  # ONNX Runtime's errors share no narrower base class
            raise WattsplitError(_DAMAGED.format("does not run")) from error
        if watts.shape != (1, len(self.card.appliances), inputs.shape[1]):
            raise WattsplitError(_DAMAGED.format("does not match its card"))
        if not np.isfinite(watts).all():
            raise WattsplitError(_DAMAGED.format("gives values that are not numbers"))
        return watts[0]

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy to another process without the session, which cannot travel."""
        return OnnxNetwork, (self.card, self.graph, self.weights)


_DAMAGED = "the model is damaged: its network {}. Copy it again, or train it again."


def run_network(network: Network, readings: Readings, stretch: Stretch) -> tuple[Array, Grid]:
    """Return the watts `[appliances, steps]` over a stretch, and their clock."""
    card = network.card
    grid = stretch.grid.at_step(card.step)
    margin = _round_up(card.context, card.stride)
    # Strides are counted from a fixed origin, so a row's result is the same wherever a file begins.
    start = grid.start
    if set(card.inputs) & set(CALENDAR):
        start = int(local_seconds(readings, stretch, grid._replace(size=1), card.zone)[0])
    lead = start // card.step % card.stride
    size = _round_up(lead + grid.size, card.stride)
    padded = Grid(grid.start - (lead + margin) * card.step, card.step, size + 2 * margin)
    inputs = build_inputs(readings, stretch, padded, card.inputs, card.zone)

    watts = np.empty((len(card.appliances), size), np.float32)
    chunk = _round_up(card.chunk, card.stride)

    def run_chunk(first: int) -> None:
        count = min(chunk, size - first)
        result = network.predict(inputs[:, first : first + count + 2 * margin])
        watts[:, first : first + count] = result[:, margin : margin + count]

    run_chunk(0)  # alone, so that the session is made once
    pool = ThreadPoolExecutor(_threads())
    try:
        list(pool.map(run_chunk, range(chunk, size, chunk)))
    finally:
        pool.shutdown(cancel_futures=True)
    return watts[:, lead : lead + grid.size], grid


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _threads() -> int:
    """Use the cores that this process may use, or as many as OMP_NUM_THREADS allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(allowed) if allowed.isdigit() else _MAX_THREADS))
