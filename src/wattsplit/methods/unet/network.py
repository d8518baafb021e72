"""The default network: a one-dimensional U-Net with a three-level output for each appliance.

Convolutions are two-dimensional with a height of 1, for which PyTorch and ONNX Runtime both have
much faster kernels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wattsplit.model.card import Architecture, NetworkCard, Record

ARCHITECTURE = Architecture(name="unet", version=1)
_PERIODS = {"hour": 24.0, "weekday": 7.0, "season": 1.0}
_HARMONICS = {"hour": 3, "weekday": 3, "season": 1}
LOW = 0.4  # of an appliance's usual power: where its low level ends and its high one begins
SHARPNESS = 6  # a gate opens as its chance goes from 38% to 62%, so unlikely runs add no watts
_FLOOR_BLOCKS = 3  # on each side
_NEAR_DAYS = 3  # likewise


class Shape(Record):
    """The sizes of the layers, and the scales learnt from the training data."""

    patch: int  # readings that the first layer takes as one position
    widths: tuple[int, int, int]
    two_layers: bool = False  # in each block
    day: int = 0  # steps in a day, in a network that compares each time with other days
    centres: tuple[float, ...]  # for each input
    spreads: tuple[float, ...]
    usual_w: tuple[float, ...]  # for each appliance: its usual power when it runs, signed
    standby_w: tuple[float, ...]

    @property
    def stride(self) -> int:
        return 16 * self.patch

    @property
    def context(self) -> int:
        """An upper limit on how far an output looks, in steps."""
        return (11 + _FLOOR_BLOCKS + 1) * self.stride + (_NEAR_DAYS + 3) * self.day

    @property
    def block(self) -> int:
        """The steps that share one figure of doubt."""
        return 4 * self.patch

    def on_card(self, card: NetworkCard) -> NetworkCard:
        """Return the card with all that it takes to run a network of this shape, or rebuild it."""
        own = {
            "architecture": ARCHITECTURE,
            "context": self.context,
            "stride": self.stride,
            "block": self.block,
            "chunk": 512 * self.stride,
            "settings": self.model_dump(mode="json"),
        }
        return card.model_copy(update=own)


class Heads(NamedTuple):
    """For each appliance: the log-odds of two levels of running, and its watts above standby."""

    runs: Tensor
    runs_high: Tensor
    low: Tensor
    high: Tensor


class Block(nn.Module):
    """A residual, dilated convolution."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, (1, 3), padding=(0, dilation), dilation=(1, dilation))

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x + self.conv(x))


class TwoLayerBlock(Block):
    """Its ReLU lies between two layers, so that what passes around them stays linear."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__(width, dilation)
        self.mix = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(torch.relu(self.conv(x)))


class UNet(nn.Module):
    """Maps inputs `[batch, inputs, steps]` to watts `[batch, appliances, steps]`."""

    usual_w: Tensor
    standby_w: Tensor
    knees: Tensor

    def __init__(self, inputs: Sequence[str], shape: Shape) -> None:
        super().__init__()
        self.inputs, self.shape = tuple(inputs), shape
        fine, middle, coarse = shape.widths
        patch, appliances = shape.patch, len(shape.usual_w)
        for name in ("usual_w", "standby_w"):
            self.register_buffer(name, torch.tensor(getattr(shape, name))[:, None], False)
        knees = torch.tensor([0.05, 0.4, 3.0])[:, None] * shape.spreads[0]
        self.register_buffer("knees", 1 / knees, False)

        def blocks(width: int, *dilations: int) -> list[nn.Module]:
            kind = TwoLayerBlock if shape.two_layers else Block
            return [kind(width, dilation) for dilation in dilations]

        def reduce(before: int, after: int) -> list[nn.Module]:
            return [nn.Conv2d(before, after, (1, 4), (1, 4)), nn.ReLU()]

        features = self.features(torch.zeros(1, len(inputs), shape.stride)).shape[1]
        overlap = patch // 2
        self.stem = nn.Conv2d(features, fine, (1, patch + 2 * overlap), (1, patch), (0, overlap))
        self.down_fine = nn.Sequential(nn.ReLU(), *blocks(fine, 1))
        self.down_middle = nn.Sequential(*reduce(fine, middle), *blocks(middle, 1, 2))
        self.bottom = nn.Sequential(
            *reduce(middle, coarse), *blocks(coarse, 1, 2, 4), nn.Conv2d(coarse, middle, 1)
        )
        day = shape.day // shape.block
        self.up_middle = nn.Sequential(*blocks(middle, *([day, 2 * day] if day else []), 2, 1))
        self.narrow = nn.Conv2d(middle, fine, 1)
        self.up_fine = nn.Sequential(*blocks(fine, 2, 1))
        self.head = nn.ModuleList(nn.Conv2d(fine, appliances * patch, 1) for _ in Heads._fields)
        self.judge_fine, self.judge_middle = nn.Conv2d(fine, 48, 1), nn.Conv2d(middle, 48, 1)
        self.head_of_judge = nn.Conv2d(48, 2 * appliances, 1)

    @property
    def body(self) -> list[nn.Module]:
        """The layers between the stem and the heads, which all appliances share."""
        down = self.down_fine, self.down_middle, self.bottom
        return [*down, self.up_middle, self.narrow, self.up_fine]

    def features(self, inputs: Tensor) -> Tensor:
        """Return the mains, its changes and its height above the nearby floor, at several scales.

        Other inputs follow, each with a flag that says whether the meter has it.
        """
        shape = self.shape
        mains = inputs[:, :1]
        change = mains - torch.cat([mains[:, :, :1], mains[:, :, :-1]], 2)
        lows = functional.max_pool1d(-mains, shape.stride)
        lows = functional.max_pool1d(lows, 2 * _FLOOR_BLOCKS + 1, 1, _FLOOR_BLOCKS)
        height = mains + lows[..., None].expand(-1, -1, -1, shape.stride).flatten(2)
        features = [
            functional.softsign(change * self.knees) * 2,
            functional.softsign(height * self.knees[1:]) * 2,
            functional.softsign((mains - shape.centres[0]) / (4 * shape.spreads[0])) * 4,
        ]
        if shape.day:
            near = (2 * _NEAR_DAYS + 1, shape.day, _NEAR_DAYS * shape.day)
            features += [
                functional.softsign(other_days * self.knees[1]) * 2
                for other_days in _across_days(mains, *near)
            ]
        for row, name in enumerate(self.inputs[1:], 1):
            values = inputs[:, row : row + 1]
            present = values == values
            values = torch.where(present, values, shape.centres[row])
            flag = present.to(inputs.dtype)
            if name in _PERIODS:
                turns = torch.arange(1, _HARMONICS[name] + 1, device=inputs.device)[:, None]
                angles = values * (turns * (2 * math.pi / _PERIODS[name]))
                features += [angles.sin() * flag, angles.cos() * flag]
            else:
                scaled = (values - shape.centres[row]) / (4 * shape.spreads[row])
                features += [functional.softsign(scaled) * 4, flag]
        return torch.cat(features, 1)

    def hidden(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the last layers that have a position for each patch, and for each block."""
        features = self.features(inputs)[:, :, None]
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        fine = self.down_fine(self.stem(features))
        middle = self.down_middle(fine)
        middle = self.up_middle(middle + _expand(self.bottom(middle)))
        return self.up_fine(fine + _expand(self.narrow(middle))), middle

    def heads(self, fine: Tensor, phase: int | None = None, sharpness: float = 1) -> Heads:
        """Return the outputs for one reading of each patch, `[batch, appliances, patches]`.

        Without `phase`, each appliance has a channel for every reading. The scales are applied to
        the weights, where an exported graph has them for free.
        """
        patch = self.shape.patch
        some = slice(None) if phase is None else slice(phase, None, patch)
        usual, standby = (
            watts.expand(-1, patch).flatten()[some] for watts in (self.usual_w, self.standby_w)
        )
        odds = torch.full_like(usual, sharpness), torch.zeros_like(usual)
        scales = (odds, odds, (LOW * usual, -standby), (usual, usual - standby))
        weights, biases = [], []
        for head, (scale, offset) in zip(self.head, scales, strict=True):
            weights.append(head.get_parameter("weight")[some] * scale[:, None, None, None])
            biases.append(head.get_parameter("bias")[some] * scale + offset)
        if phase is None:
            return Heads(
                *(functional.conv2d(fine, *own) for own in zip(weights, biases, strict=True))
            )
        together = functional.conv2d(fine, torch.cat(weights), torch.cat(biases))[:, :, 0]
        return Heads(*together.to(usual.dtype, memory_format=torch.contiguous_format).chunk(4, 1))

    def doubt(self, fine: Tensor, middle: Tensor) -> tuple[Tensor, Tensor]:
        """Return, for each block, the log-odds that a watt is false, and the log of the missed."""
        pooled = functional.avg_pool2d(fine.detach(), (1, 4))
        both = torch.relu(self.judge_fine(pooled) + self.judge_middle(middle.detach()))
        false, missed = self.head_of_judge(both)[:, :, 0].float().contiguous().chunk(2, 1)
        return false, missed.clamp(max=6) - 4

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the watts, and the doubt that `model.NetworkCard` describes."""
        fine, middle = self.hidden(inputs)
        patches = gated(self.heads(fine, sharpness=SHARPNESS)).reshape(
            inputs.shape[0], len(self.shape.usual_w), self.shape.patch, -1
        )
        false, missed = self.doubt(fine, middle)
        doubt = torch.cat([false.sigmoid(), missed.exp() * self.usual_w.abs()], 1)
        return patches.transpose(2, 3).flatten(2) + self.standby_w, doubt


def gated(heads: Heads) -> Tensor:
    """Pick nothing, the low level or the high one. Only near even odds is the result a blend."""
    low = functional.hardsigmoid(heads.runs) * heads.low
    return low + functional.hardsigmoid(heads.runs_high) * (heads.high - low)


def _across_days(mains: Tensor, days: int, day: int, reach: int) -> list[Tensor]:
    """Return the least and the mean of the mains at this time on nearby days, and its own lead."""
    least = -functional.max_pool1d(
        functional.pad(-mains, (reach, reach), value=-1e9), days, 1, 0, day
    )
    comb = torch.ones(1, 1, days, device=mains.device)
    total, count = (
        functional.conv1d(values, comb, padding=reach, dilation=day).float()
        for values in (mains, torch.ones_like(mains))
    )
    return [least, total / count, mains - total / count]


def _expand(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=(1.0, 4.0))
