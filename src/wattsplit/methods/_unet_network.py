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

from wattsplit.model.card import Record

_PERIODS = {"hour": 24.0, "weekday": 7.0, "season": 1.0}
_HARMONICS = {"hour": 3, "weekday": 3, "season": 1}
LOW = 0.4  # of an appliance's usual power: where its low level ends and its high one begins
_FLOOR_BLOCKS = 3  # on each side


class Shape(Record):
    """The architecture, and the scales learnt from the training data."""

    patch: int  # readings that the first layer takes as one position
    widths: tuple[int, int, int]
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
        return (10 + _FLOOR_BLOCKS + 1) * self.stride


class Heads(NamedTuple):
    """For each appliance: the log-odds of two levels of running, and its power at each."""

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
            return [Block(width, dilation) for dilation in dilations]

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
        self.up_middle = nn.Sequential(*blocks(middle, 2, 1), nn.Conv2d(middle, fine, 1))
        self.up_fine = nn.Sequential(*blocks(fine, 2, 1))
        self.head = nn.Conv2d(fine, 4 * appliances * patch, 1)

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

    def heads(self, inputs: Tensor) -> Heads:
        """Return the raw outputs, each `[batch, appliances, steps]`."""
        features = self.features(inputs)[:, :, None]
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        fine = self.down_fine(self.stem(features))
        middle = self.down_middle(fine)
        middle = self.up_middle(middle + _expand(self.bottom(middle)))
        out = self.head(self.up_fine(fine + _expand(middle)))
        out = out.reshape(inputs.shape[0], 4 * len(self.shape.usual_w), self.shape.patch, -1)
        return Heads(*out.transpose(2, 3).flatten(2).split(len(self.shape.usual_w), 1))

    def levels(self, heads: Heads) -> tuple[Tensor, Tensor]:
        """Return the watts at the low level and at the high one."""
        return heads.low * (LOW * self.usual_w), (heads.high + 1) * self.usual_w

    def watts(self, heads: Heads) -> Tensor:
        """Pick standby, low or high power. Only near even odds is the result a blend."""
        low, high = self.levels(heads)
        low = self.standby_w + _open(heads.runs) * (low - self.standby_w)
        return low + _open(heads.runs_high) * (high - low)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.watts(self.heads(inputs))


def _open(odds: Tensor) -> Tensor:
    """Go from 0 to 1 as the chance goes from 38% to 62%, so that unlikely runs add no watts."""
    return functional.hardsigmoid(odds * 6)


def _expand(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=(1.0, 4.0))
