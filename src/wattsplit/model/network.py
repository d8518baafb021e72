"""Running a network over any length of readings, in bounded chunks that join without seams."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from wattsplit.errors import WattsplitError
from wattsplit.model.card import NetworkCard
from wattsplit.model.habits import REACH_HOURS
from wattsplit.model.inputs import CALENDAR, build_inputs, local_seconds
from wattsplit.model.survey import Survey, survey_site
from wattsplit.readings import MAINS, Array, Grid, Readings, Stretch, resample
from wattsplit.readings.resample import Floats

_MAX_THREADS = 8


class Network(Protocol):
    """Anything that turns inputs into watts as its card describes."""

    @property
    def card(self) -> NetworkCard: ...

    def predict(self, inputs: Array, /) -> Array | tuple[Array, ...]:
        """Map one chunk `[inputs, steps]` to watts `[appliances, steps]`. Must be thread-safe.

        A network whose card has a `block` returns a pair: the watts, and its doubt.
        """


@dataclass(frozen=True, eq=False)
class FunctionNetwork:
    """A network that is any function, and so cannot be saved."""

    card: NetworkCard
    predict: Callable[[Array], Any]


@dataclass(frozen=True, eq=False)
class OnnxNetwork:
    """A network that can be saved: its ONNX graphs, and its weights as safetensors."""

    card: NetworkCard
    graph: bytes = field(repr=False)
    weights: bytes = field(repr=False)
    survey_graph: bytes = field(default=b"", repr=False)  # if its card has a survey

    @cached_property
    def session(self) -> Any:
        return new_session(self.graph)

    @cached_property
    def _survey_session(self) -> Any:
        return new_session(self.survey_graph)

    def predict(self, inputs: Array, site: Array | None = None) -> Array | tuple[Array, ...]:
        count, steps = len(self.card.appliances), inputs.shape[1]
        shapes: dict[str, tuple[int, ...] | None] = {"watts": (count, steps)}
        if self.card.block:
            shapes["doubt"] = (2 * count, steps // self.card.block)
        given = {"inputs": inputs} | ({} if site is None else {"site": site})
        outputs = _run(lambda: self.session, given, shapes)
        return outputs if self.card.block else outputs[0]

    def survey(self, readings: Readings, told: Mapping[str, bool]) -> Survey:
        """Survey a whole file. `told` is what the site is known to have or to be, and what not."""
        card = self.card.survey
        assert card is not None
        shapes = {"evidence": None, "odds": (len(card.kinds) + len(card.traits),)}
        surveyor = partial(_run, lambda: self._survey_session, shapes=shapes)
        return survey_site(surveyor, card, readings, told)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy to another process without the sessions, which cannot travel."""
        return OnnxNetwork, (self.card, self.graph, self.weights, self.survey_graph)


def new_session(graph: bytes) -> Any:
    """Return an ONNX Runtime session. It uses one thread: chunks run side by side instead."""
    import onnxruntime

    # For a runtime that was loaded before wattsplit, and for Windows' own tracing.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.enable_cpu_mem_arena = False  # it would hold 80 MB after years of hours, for no speed
    options.add_session_config_entry("session.load_model_format", "ONNX")
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def _run(
    session: Callable[[], Any],
    given: Mapping[str, Array],
    shapes: Mapping[str, tuple[int, ...] | None],
) -> tuple[Array, ...]:
    """Return the named outputs, which must have these shapes."""
    try:
        batch = {name: np.ascontiguousarray(values[None]) for name, values in given.items()}
        outputs = [output for (output,) in session().run(list(shapes), batch)]
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise WattsplitError(_DAMAGED.format("does not run")) from error
    for output, shape in zip(outputs, shapes.values(), strict=True):
        if output.shape != (shape or (output.size,)):
            raise WattsplitError(_DAMAGED.format("does not match its card"))
        if not np.isfinite(output).all():
            raise WattsplitError(_DAMAGED.format("gives values that are not numbers"))
    return tuple(outputs)


_DAMAGED = "the model is damaged: its network {}. Copy it again, or train it again."


class Estimate(NamedTuple):
    """What one network says about one stretch."""

    card: NetworkCard
    grid: Grid
    watts: Array  # [appliances, steps]
    meter_step: int
    scale: float  # the mains was shown to it this many times smaller
    blocks: Grid
    doubt: Array  # [3, appliances, blocks]: watts said, false and missed, as sizes; 0 in gaps


def run_network(
    network: Network,
    readings: Readings,
    stretch: Stretch,
    scale: float = 1.0,
    survey: Survey | None = None,
) -> Estimate:
    """Run a network over a stretch of a site that is `scale` times the size of those it knows.

    A network that needs a `survey` takes the scale from it, and makes one if it is given none.
    """
    card = network.card
    grid = stretch.grid.at_step(card.step)
    # Of a survey's context, its inputs take up the first part, and they are made in one piece.
    margin = _round_up(max(0, card.context - (REACH_HOURS if card.survey else 0)), card.stride)
    # Strides are counted from a fixed origin, so a row's result is the same wherever a file begins.
    start = grid.start
    if set(card.inputs) & set(CALENDAR):
        start = int(local_seconds(readings, stretch, grid._replace(size=1), card.zone)[0])
    lead = start // card.step % card.stride
    size = _round_up(lead + grid.size, card.stride)
    padded = Grid(grid.start - (lead + margin) * card.step, card.step, size + 2 * margin)
    mains = readings.column(MAINS)[stretch.rows]
    predict: Callable[[Array], Any] = network.predict
    if card.survey and isinstance(network, OnnxNetwork):
        survey = survey or network.survey(readings, {})
        around = lead + margin, size - lead - grid.size + margin
        hourly = np.pad(resample(mains, stretch.grid, grid), around, constant_values=np.nan)
        scale, inputs = survey.scale, survey.inputs(hourly.astype(np.float32), padded)
        predict = partial(network.predict, site=np.array(survey.site, np.float32))
    else:
        inputs = build_inputs(readings, stretch, padded, card.inputs, card.zone)
        inputs[0] /= scale

    block, count = card.block or card.stride, len(card.appliances)
    watts = np.empty((count, size), np.float32)
    doubt = np.empty((3, count, size // block), np.float32)
    chunk, mean = _round_up(card.chunk, card.stride), np.full(block, 1 / block, np.float32)

    def run_chunk(first: int) -> None:
        last = min(first + chunk, size)
        given = inputs[:, first : last + 2 * margin]
        result: Any = predict(given) if card.block else (predict(given),)
        watts[:, first:last] = result[0][:, margin : margin + last - first]
        said, false, missed = doubt[:, :, first // block : last // block]
        np.abs(watts[:, first:last].reshape(count, -1, block) @ mean, out=said)
        if card.block:
            own = result[1][:, margin // block :][:, : said.shape[1]]
            false[:], missed[:] = own[:count] * said, own[count:]
        else:  # a network that does not know its errors: any watt may be wrong
            false[:] = said / 4
            missed[:] = (said + np.array([[a.mean_w] for a in card.appliances])) / 4

    run_chunk(0)  # alone, so that the session is made once
    side_by_side(run_chunk, range(chunk, size, chunk))
    blocks = Grid(grid.start - lead * card.step, block * card.step, size // block)
    observed = observed_share(mains, stretch.grid, blocks)
    doubt *= observed * scale
    if scale != 1:
        watts *= scale
    watts = watts[:, lead : lead + grid.size]
    return Estimate(card, grid, watts, stretch.step, scale, blocks, doubt)


def side_by_side(work: Callable[[Any], object], items: Sequence[Any]) -> None:
    """Do the work for each item, on as many cores as may be used."""
    if len(items) < 2 or _threads() < 2:
        for item in items:
            work(item)
        return
    pool = ThreadPoolExecutor(_threads())
    try:
        list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def observed_share(mains: Floats, grid: Grid, blocks: Grid) -> Floats:
    """Return the share of each block that has readings."""
    edges = (blocks.start + np.arange(blocks.size + 1) * blocks.step).clip(grid.start, grid.end)
    inside = np.diff(edges) / blocks.step
    if (gaps := np.isnan(mains)).any():
        inside *= 1 - np.nan_to_num(resample(gaps.astype(np.float32), grid, blocks))
    return inside.astype(np.float32)


def _round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def _threads() -> int:
    """Use the cores that this process may use, or as many as OMP_NUM_THREADS allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(cores or 1, int(allowed) if allowed.isdigit() else _MAX_THREADS))
