"""The neural baselines: one network an appliance, on windows of the mains."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from wattsplit.methods import Method
from wattsplit.model import FunctionNetwork
from wattsplit.model.card import Record
from wattsplit.readings import MAINS, Array
from wattsplit.training import Progress, part_of
from wattsplit.training.data import Rows, TrainingData, thin
from wattsplit.training.examples import Examples, separated_examples
from wattsplit.training.loop import Batch, Schedule, best_device, ramped, run_training, seeded

WINDOW = 99
_HALF = WINDOW // 2
_BATCH = 64
_MAX_BATCHES = 500  # an epoch has one window for each labelled row, up to this many batches
_VALIDATION_WINDOWS = 4096
_AT_ONCE = 256  # windows, when nothing is learnt
_CONVOLUTIONS = ((30, 10), (30, 8), (40, 6), (50, 5), (50, 5))  # of Seq2Point: filters, width
_RATE = ramped(first=0.1, rise=0.02, last=0.02, fall=0.5)  # so no layer's units all die at once


class Autoencoder(nn.Sequential):
    """The denoising autoencoder of Kelly and Knottenbelt (2015), at NILMTK-contrib's sizes.

    It maps windows of the mains `[windows, 1, 99]` to one appliance's, of the same shape. It trains
    on windows that begin anywhere; a split uses windows that do not overlap.
    """

    def __init__(self) -> None:
        super().__init__(
            nn.ZeroPad1d((1, 2)),
            nn.Conv1d(1, 8, 4),
            nn.Flatten(),
            nn.Linear(8 * WINDOW, 8 * WINDOW),
            nn.ReLU(),
            nn.Linear(8 * WINDOW, 128),
            nn.ReLU(),
            nn.Linear(128, 8 * WINDOW),
            nn.ReLU(),
            nn.Unflatten(1, (8, WINDOW)),
            nn.ZeroPad1d((1, 2)),
            nn.Conv1d(8, 1, 4),
        )


class Seq2Point(nn.Sequential):
    """Sequence-to-point learning, by Zhang, Zhong, Wang, Goddard and Sutton (2018).

    It maps windows of the mains `[windows, 1, 99]` to one appliance at their middles, so a split
    runs it once for every reading.
    """

    def __init__(self) -> None:
        layers: list[nn.Module] = []
        channels, steps = 1, WINDOW
        for filters, width in _CONVOLUTIONS:
            layers += [nn.Conv1d(channels, filters, width), nn.ReLU()]
            channels, steps = filters, steps - width + 1
        dense = [nn.Linear(channels * steps, 1024), nn.ReLU(), nn.Linear(1024, 1)]
        super().__init__(*layers, nn.Flatten(), *dense)
        for layer in self:
            if isinstance(layer, nn.Conv1d | nn.Linear):  # as Keras, which the authors used
                nn.init.xavier_uniform_(layer.weight)
                if layer.bias is not None:
                    nn.init.zeros_(layer.bias)


class Transformer(nn.Module):
    """The layers of BERT4NILM (Yue, Witzig, Jorde and Jacobsen, 2020), at a quarter of its width.

    It maps windows of the mains `[windows, 1, 99]` to one appliance's, as `Autoencoder` does.
    Between the pooling and the transposed convolution, each pair of readings is one token.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.embed = nn.Conv1d(1, width, 5, padding=2, padding_mode="replicate")
        self.positions = nn.Parameter(0.02 * torch.randn(_HALF + 1, width))
        self.encode = nn.Sequential(
            nn.LayerNorm(width),
            *(
                nn.TransformerEncoderLayer(width, 2, 4 * width, 0.0, "gelu", batch_first=True)
                for _ in range(2)
            ),
        )
        self.expand = nn.ConvTranspose1d(width, width, 4, stride=2, padding=1)
        self.read = nn.Sequential(nn.Linear(width, width // 2), nn.Tanh(), nn.Linear(width // 2, 1))

    def forward(self, windows: Tensor) -> Tensor:
        even = nn.functional.pad(windows, (0, 1), "replicate")
        squares = self.embed(even).square().unflatten(2, (-1, 2)).sum(3)
        tokens = (squares + 1e-8).sqrt().mT + self.positions  # L2 pooling, with a slope at 0
        return self.read(self.expand(self.encode(tokens).mT).mT).mT[..., :WINDOW]


@dataclass(frozen=True)
class Scale:
    """Standardises watts, with figures from the training blocks."""

    mean_w: float
    spread_w: float

    @classmethod
    def of(cls, watts: Array) -> "Scale":
        return cls(float(watts.mean(dtype=float)), max(float(watts.std(dtype=float)), 1.0))

    def standard(self, watts: Array) -> Tensor:
        return torch.from_numpy((watts - self.mean_w) / self.spread_w)

    def watts(self, standard: Tensor) -> Array:
        return standard.numpy() * self.spread_w + self.mean_w


def _method(build: Callable[[], nn.Module], outputs: int, default_epochs: int) -> Method:
    """`build` makes a network that gives the middle `outputs` steps of a window."""

    class Settings(Record):
        """`epochs` is the most to train each appliance's network for."""

        epochs: int = Field(default=default_epochs, ge=1, le=100_000)

    def fit(data: TrainingData, chosen: Settings, seed: int, progress: Progress) -> FunctionNetwork:
        examples = separated_examples(data, [MAINS], _HALF)
        mains = Scale.of(np.concatenate([site.mains[site.trainable] for site in data.sites]))
        rng, networks = np.random.default_rng(seed), []
        with seeded(seed):
            for number, appliance in enumerate(data.card.appliances):
                scale = Scale.of(examples[0].watts[number, examples[0].labelled(number)])
                learn, check = (_Pairs(own, number, mains, scale, outputs) for own in examples)
                share = part_of(progress, number, len(data.card.appliances))
                network = _train(build(), learn, check, appliance.on_w, chosen.epochs, rng, share)
                networks.append((network, scale))

        def predict(inputs: Array) -> Array:
            padded = np.pad(inputs[0], (WINDOW - outputs) // 2, mode="edge")
            windows = mains.standard(padded).unfold(0, WINDOW, outputs)[:, None]
            return np.stack([scale.watts(_run(own, windows).ravel()) for own, scale in networks])

        shape = {"inputs": (MAINS,), "stride": outputs, "context": _HALF + outputs // 2}
        return FunctionNetwork(data.card.model_copy(update=shape), predict)

    return Method(fit, Settings, saves=False)


class _Pairs:
    """Standardised windows of the mains and of one appliance, around its labelled rows."""

    def __init__(
        self, examples: Examples, appliance: int, mains: Scale, scale: Scale, outputs: int
    ) -> None:
        self.rows = examples.labelled(appliance)
        self.watts = examples.watts[appliance]
        self.inputs = mains.standard(examples.inputs[0]).unfold(0, WINDOW, 1)
        self.truth = scale.standard(self.watts).unfold(0, outputs, 1)

    def around(self, rows: Rows) -> tuple[Tensor, Tensor]:
        return self.inputs[rows - _HALF, None], self.truth[rows - self.truth.shape[1] // 2]


def _train(
    network: nn.Module,
    learn: _Pairs,
    check: _Pairs,
    on_w: float,
    epochs: int,
    rng: np.random.Generator,
    progress: Progress,
) -> nn.Module:
    """Train with Adam on the mean squared error."""
    count = min(math.ceil(len(learn.rows) / _BATCH), _MAX_BATCHES)
    # Half the windows are drawn where the appliance runs, so that a rare one is in every batch.
    # Their weights undo that, so the loss is still the plain mean over time.
    running = np.abs(learn.watts[learn.rows]) > on_w
    odds = 1 + running / running.mean() if running.any() else np.ones(len(running))
    weights = torch.from_numpy(odds.mean() / odds).float()

    def batches() -> Iterator[Batch]:
        for chosen in rng.choice(len(odds), (count, _BATCH), p=odds / odds.sum()):
            yield *learn.around(learn.rows[chosen]), weights[chosen]

    def loss(network: nn.Module, batch: Batch) -> Tensor:
        windows, truth, weight = batch
        error = (network(windows).flatten(1) - truth.nan_to_num()) * ~truth.isnan()
        return (error.square() * weight[:, None]).mean()

    windows, truth = check.around(thin(check.rows, _VALIDATION_WINDOWS))

    def validate(network: nn.Module) -> float:
        """With nothing held out, every epoch ties, and the last one is kept."""
        if not len(windows):
            return 0.0
        return float((_run(network, windows) - truth)[~truth.isnan()].square().mean())

    network.to(best_device())
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, fused=True)
    schedule = Schedule(epochs, patience=max(4, epochs // 4), rate=_RATE, max_gradient=5.0)
    run_training(network, [optimiser], loss, batches, count, validate, schedule, progress)
    return network


@torch.no_grad()
def _run(network: nn.Module, windows: Tensor) -> Tensor:
    device = next(network.parameters()).device
    parts = [network(part.to(device)).flatten(1).cpu() for part in windows.split(_AT_ONCE)]
    return torch.cat(parts)


AUTOENCODER = _method(Autoencoder, WINDOW, default_epochs=20)
SEQ2POINT = _method(Seq2Point, 1, default_epochs=10)
TRANSFORMER = _method(Transformer, WINDOW, default_epochs=10)
