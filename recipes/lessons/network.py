"""The network that describes marked runs, and follows their machine through a mains.

It sees the mains in multiples of the machine's power, so one network serves a fridge and a car. One
encoder reads both the marks and the file. Each place in the file then attends to the marks, and to
samples of the file: what is common there, and in no mark, is likely to be another machine.

Values are `[windows, positions, channels]`, with the windows of each lesson together.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, scaled_dot_product_attention

from wattsplit.teaching.matching import MARGIN, SHOWN

_FINE, _COARSE, _HIDDEN, _HEAD = 64, 96, 128, 32  # channels
_PATCH = 4  # rows to a fine position, and those to a coarse one
_FLOOR_ROWS = 2, 8, 32, 128  # on one side, whose least reading is a floor
_FEATURES, _PLACES = 16 + 4 * len(_FLOOR_ROWS), 8


def features(mains: Tensor) -> tuple[Tensor, Tensor]:
    """Map `[batch, 1, rows]` to features and the height above the floor, less both margins."""

    def at(values: Tensor, shift: int) -> Tensor:
        return values[..., MARGIN + shift : (shift - MARGIN) or None]

    def near_one(values: Tensor, width: float) -> Tensor:
        return 1 / (1 + ((values - 1) / width).square())

    now, least, floors = at(mains, 0), mains, []
    for power in range(MARGIN.bit_length() - 1):  # the least of twice as many rows each time
        least = torch.minimum(least[..., : -(1 << power)], least[..., 1 << power :])
        if (rows := 2 << power) in _FLOOR_ROWS:
            floors += [least[..., MARGIN - rows : -MARGIN - 1]]
            floors += [least[..., MARGIN + 1 : (rows - MARGIN) or None]]
    heights = (now - torch.cat(floors, dim=1)).clamp(min=0)
    jump, across = now - at(mains, -1), at(mains, 1) - at(mains, -1)
    jumps = torch.cat([jump, across], dim=1)
    signs, sizes = jumps.clamp(-0.2, 0.2) * 5, jumps.abs()
    wide, height = at(mains, 2) - at(mains, -2), heights[:, 4:6].amax(dim=1, keepdim=True)
    # Waves of a size's logarithm let attention compare powers other than the main one.
    turns = (sizes[:, 1:] + 0.01).log()
    turns = torch.cat([4 * turns, 12 * turns, 6 * (height + 0.01).log()], dim=1)
    gates = torch.cat([sizes[:, 1:], sizes[:, 1:], height], dim=1).clamp(max=0.1) * 7
    rows_ = [
        gates * turns.sin(),
        gates * turns.cos(),
        wide.clamp(-2.5, 2.5),
        wide.clamp(-0.2, 0.2) * near_one(wide.abs(), 0.1) * 10,
        (1 + heights).log(),
        near_one(heights, 0.12),
        jump.clamp(-2.5, 2.5),
        jump / (sizes[:, :1] + 0.04),
        (sizes[:, :1] + 0.003).log() / 3 + 1,
        signs * near_one(sizes, 0.06) * 2,
        signs * near_one(sizes, 0.25) * 2,
        (1 + now.clamp(0, 20)).log(),
    ]
    return torch.cat(rows_, dim=1), heights[:, -2:].amax(dim=1).clamp(max=5)


def _regrouped(values: Tensor, channels: int) -> Tensor:
    """Join neighbouring positions, or part them, so that each has so many channels."""
    return values.reshape(values.shape[0], -1, channels)


def _conv(conv: nn.Conv2d, values: Tensor) -> Tensor:
    """A flat two-dimensional convolution trains faster than a one-dimensional one."""
    return conv(values.unsqueeze(1).permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2)


class Block(nn.Module):
    def __init__(self, width: int, apart: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(width, width, (1, 3), padding=(0, apart), dilation=(1, apart))
        self.mix = nn.Linear(width, width, bias=False)

    def forward(self, values: Tensor) -> Tensor:
        return values + self.mix(_conv(self.conv, values).relu())


def _blocks(width: int, *dilations: int) -> nn.Sequential:
    return nn.Sequential(*(Block(width, apart) for apart in dilations))


class Attention(nn.Module):
    """Each position finds the likest of some others, and is told of them and how it differs."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.query, self.key, self.value, self.own, self.mix = (
            nn.Linear(width, width, bias=own in (2, 3)) for own in range(5)
        )
        self.key.weight.data.copy_(self.query.weight.data.mul_(1.5))
        self.own.weight.data.copy_(self.value.weight)

    def forward(self, values: Tensor, others: Tensor) -> Tensor:
        """`others` are `[lessons, positions, channels]`."""

        def heads(own: Tensor) -> Tensor:
            return own.reshape(others.shape[0], -1, self.width // _HEAD, _HEAD).transpose(1, 2)

        with torch.autocast("cuda", enabled=False):  # or it would be done in 32 bits
            asking, others = (layer_norm(own, [self.width]) for own in (values, others))
        query, key, value = map(heads, (self.query(asking), self.key(others), self.value(others)))
        found = scaled_dot_product_attention(query, key, value)
        found = found.transpose(1, 2).reshape(values.shape)
        return values + self.mix((found - self.own(asking)).relu())


class Down(nn.Linear):
    def __init__(self) -> None:
        super().__init__(_PATCH * _FINE, _COARSE)

    def forward(self, fine: Tensor) -> Tensor:
        return super().forward(_regrouped(fine, _PATCH * _FINE))


class Up(nn.Linear):
    def __init__(self) -> None:
        super().__init__(_COARSE, _PATCH * _FINE)

    def forward(self, coarse: Tensor) -> Tensor:
        return _regrouped(super().forward(coarse), _FINE)


class Described(NamedTuple):
    """Each lesson's marks, position by position and as a whole."""

    fine: Tensor
    coarse: Tensor
    summary: Tensor


class Said(NamedTuple):
    """For each row: two log-odds, and the power in each of the three states that they leave."""

    on: Tensor  # that its main stage runs
    running: Tensor  # that any does
    high: Tensor
    quiet: Tensor
    idle: Tensor


class MarksNetwork(nn.Module):
    def __init__(self, traits: Tensor) -> None:
        """`traits` are examples, by which others are standardised."""
        super().__init__()
        self.usual = nn.Buffer(traits.mean(dim=0))
        self.spread = nn.Buffer(traits.std(dim=0) + 0.05)
        self.first = nn.Linear(_PATCH * _FEATURES, _FINE)
        self.fine, self.up = _blocks(_FINE, 1, 2), Up()
        self.coarse = nn.Sequential(Down(), _blocks(_COARSE, 1, 2))

        self.placed = nn.Linear(_PATCH * _PLACES, _FINE)
        self.in_marks = _blocks(_FINE, 1, 2)
        self.among_marks = Attention(_FINE)
        self.marks_down = nn.Sequential(Down(), Block(_COARSE, 1))
        self.summary = nn.Sequential(
            nn.Linear(_FINE + _COARSE + traits.shape[1], _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, 2 * (_FINE + _COARSE)),
        )

        self.to_fine = nn.ModuleList(Attention(_FINE) for _ in range(2))
        self.to_coarse = nn.ModuleList(Attention(_COARSE) for _ in range(2))
        self.to_file = Attention(_COARSE)
        self.fines, self.coarses = _blocks(_FINE, 1, 2, 1, 1), _blocks(_COARSE, 1, 2, 4, 1, 3)
        self.down, self.last_up = Down(), Up()
        self.head = nn.Linear(_FINE, _PATCH * 6)

    def encoded(self, mains: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Map `[windows, rows]` to fine and coarse positions, and each row's height."""
        shown, height = features(mains[:, None])
        fine = self.fine(self.first(_regrouped(shown.transpose(1, 2), _PATCH * _FEATURES)))
        coarse = self.coarse(fine)
        return fine + self.up(coarse), coarse, height

    def describe(self, marks: Tensor, traits: Tensor) -> Described:
        """`marks` are the `windows` of some lessons, and `traits` are `[lessons, traits]`."""

        def by_lesson(values: Tensor) -> Tensor:
            return values.reshape(traits.shape[0], -1, values.shape[2])

        def mean(values: Tensor, rows: int) -> Tensor:
            weights = inside.reshape(traits.shape[0], -1, rows).mean(dim=2, keepdim=True)
            return (by_lesson(values) * weights).sum(dim=1) / weights.sum(dim=1)

        fine, coarse, _ = self.encoded(marks[:, 0])
        inside, ends = marks[:, 1:2, MARGIN:-MARGIN], marks[:, 2:, MARGIN:-MARGIN]
        places = [2 * inside, ends.tanh(), (ends / 8).tanh(), (ends / (SHOWN / 3)).tanh()]
        places.append(inside * (ends[:, :1] / ends.sum(dim=1, keepdim=True)).clamp(0, 1))
        placed = _regrouped(torch.cat(places, dim=1).transpose(1, 2), _PATCH * _PLACES)
        fine = self.in_marks[0](fine + self.placed(placed))
        fine = self.in_marks[1](self.among_marks(fine, by_lesson(fine)))
        coarse = coarse + self.marks_down(fine)
        whole = [mean(fine, _PATCH), mean(coarse, _PATCH**2), (traits - self.usual) / self.spread]
        return Described(by_lesson(fine), by_lesson(coarse), self.summary(torch.cat(whole, dim=1)))

    def compare(self, mains: Tensor, marks: Described) -> tuple[Tensor, Tensor, Tensor]:
        """Return `encoded` windows that have seen the marks."""
        fine, coarse, height = self.encoded(mains)
        shifts = marks.summary[:, None].split([_FINE, _FINE, _COARSE, _COARSE], dim=2)

        def told(values: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
            own = values.reshape(scale.shape[0], -1, scale.shape[2])
            return torch.addcmul(shift, own, 1 + scale.tanh()).reshape(values.shape)

        fine = self.fines[0](self.to_fine[0](told(fine, *shifts[:2]), marks.fine))
        coarse = self.coarses[0](told(coarse + self.down(fine), *shifts[2:]))
        return fine, self.coarses[1:3](self.to_coarse[0](coarse, marks.coarse)), height

    def decide(self, compared: tuple[Tensor, ...], marks: Described, samples: Tensor) -> Said:
        """`samples` are coarse positions of other windows, which were compared too."""
        fine, coarse, height = compared
        coarse = self.coarses[3](self.to_file(coarse, samples))
        coarse = self.coarses[4](self.to_coarse[1](coarse, marks.coarse))
        fine = self.fines[1](fine + self.last_up(coarse))
        fine = self.fines[2:](self.to_fine[1](fine, marks.fine))
        on, running, level, share, quiet, idle = _regrouped(self.head(fine), 6).float().unbind(2)
        high = 0.5 + 0.3 * level + height * share.sigmoid()
        return Said(on, running, high, 0.05 * quiet, 0.01 * idle)
