"""The network that describes marked runs, and follows their machine through a mains.

It sees the mains in multiples of the machine's power, so one network serves a fridge and a car. One
encoder reads both the marks and the file. The decoder is told how far each place is from the marks.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool1d, pad

from wattsplit.teaching.matching import MARGIN, SHOWN, STRIDE
from wattsplit.training.export import export_graph

_FINE, _COARSE, _HIDDEN = 48, 64, 96  # channels
_PATCH = 4  # rows to a fine position, and those to a coarse one
_FLOOR_ROWS = 2, 8, 32, 128  # on one side, whose least reading is a floor
_FEATURES = 7 + 4 * len(_FLOOR_ROWS) + 1
_LIKELY = 0.25, 0.6  # between these chances a run's watts begin to count
# The parts of a signature: what the marks look like, what each difference counts, and the rest.
_SIGNATURE = (_FINE, _FINE, _COARSE) * 2 + (_FINE, _COARSE, _COARSE, _FINE)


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
    rows_ = [
        (1 + heights).log(),
        near_one(heights, 0.12),
        jump.clamp(-2.5, 2.5),
        jump / (sizes[:, :1] + 0.04),
        (sizes[:, :1] + 0.003).log() / 3 + 1,
        signs * near_one(sizes, 0.06) * 2,
        signs * near_one(sizes, 0.25) * 2,
        (1 + now.clamp(0, 20)).log(),
    ]
    return torch.cat(rows_, dim=1), heights[:, -2:].amax(dim=1, keepdim=True).clamp(max=5)


def _conv(given: int, made: int, size: int = 1, stride: int = 1, apart: int = 1) -> nn.Conv2d:
    """A flat two-dimensional convolution trains faster than a one-dimensional one."""
    padding = (size - stride) // 2 * apart
    return nn.Conv2d(given, made, (1, size), (1, stride), (0, padding), (1, apart))


class Blocks(nn.Module):
    """Residual, dilated convolutions, with no ReLU on their trunk."""

    def __init__(self, width: int, *dilations: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(_conv(width, width, 3, apart=own) for own in dilations)

    def forward(self, values: Tensor) -> Tensor:
        for conv in self.convs:
            values = values + conv(values.relu())
        return values


def _unfolded(values: Tensor, channels: int) -> Tensor:
    """Return `[batch, channels, 1, positions]` with `_PATCH` positions for each one."""
    return values.permute(0, 2, 3, 1).reshape(values.shape[0], 1, -1, channels).permute(0, 3, 1, 2)


class MarksNetwork(nn.Module):
    def __init__(self, traits: Tensor) -> None:
        """`traits` are examples, by which others are standardised."""
        super().__init__()
        self.usual = nn.Buffer(traits.mean(dim=0))
        self.spread = nn.Buffer(traits.std(dim=0) + 0.05)
        self.fine = nn.Sequential(_conv(_FEATURES, _FINE, 8, _PATCH), Blocks(_FINE, 1, 2))
        down = _conv(_FINE, _COARSE, _PATCH, _PATCH)
        self.coarse = nn.Sequential(nn.ReLU(), down, Blocks(_COARSE, 1, 2))
        self.attention = nn.ModuleList([_conv(_FINE, 2), _conv(_COARSE, 1)])
        sizes = 2 * sum(_SIGNATURE[:3]) + traits.shape[1], _HIDDEN, _HIDDEN, sum(_SIGNATURE[3:])
        layers = (own for pair in pairwise(sizes) for own in (nn.ReLU(), nn.Linear(*pair)))
        self.summary = nn.Sequential(*layers)[1:]
        self.unlike = nn.ModuleList([_conv(2 * _FINE, _FINE), _conv(_COARSE, _COARSE)])
        self.down = _conv(_FINE, _COARSE, _PATCH, _PATCH)
        self.middle = nn.ModuleList([Blocks(_COARSE, 1), Blocks(_COARSE, 2, 4)])
        self.up, self.last = _conv(_COARSE, _PATCH * _FINE), Blocks(_FINE, 1, 2)
        self.head = _conv(_FINE, _PATCH * 4)

    def encoded(self, mains: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        shown, height = features(mains)
        shown = shown[:, :, None]
        if self.training:
            shown = shown.contiguous(memory_format=torch.channels_last)
        fine = self.fine(shown)
        return fine, self.coarse(fine), height

    def describe(self, marks: Tensor, traits: Tensor) -> Tensor:
        """Map `[lessons, marks, 2, rows]` and `[lessons, traits]` to signatures."""
        mains, inside = marks.flatten(0, 1).chunk(2, dim=1)
        inside, looks = inside[..., MARGIN:-MARGIN], []
        for values, attention in zip(self.encoded(mains)[:2], self.attention, strict=True):
            inside = max_pool1d(inside, _PATCH)
            weights = (attention(values)[:, :, 0] + 2 * (inside + 1e-6).log()).softmax(dim=2)
            looks.append((weights @ values[:, :, 0].transpose(1, 2)).flatten(1))
        each = torch.cat(looks, dim=1).reshape(traits.shape[0], -1, sum(_SIGNATURE[:3])).float()
        mean = each.mean(dim=1)
        apart = (each - mean[:, None]).abs().mean(dim=1)
        summary = self.summary(torch.cat([mean, apart, (traits - self.usual) / self.spread], dim=1))
        return torch.cat([mean.to(summary.dtype), summary], dim=1)

    def follow(self, mains: Tensor, signature: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the log-odds that the machine runs, its power if it does, and if it does not."""
        fine, coarse, height = self.encoded(mains)
        *marks, fine_shift, scale, coarse_shift, last_shift = signature[..., None, None].split(
            _SIGNATURE, dim=1
        )
        own = zip((fine, fine, coarse), marks[:3], marks[3:], strict=True)
        unlike = [(values - usual).abs() * (1 + weight) for values, usual, weight in own]
        fine = fine + self.unlike[0](torch.cat(unlike[:2], dim=1)) + fine_shift
        coarse = self.middle[0](coarse + self.unlike[1](unlike[2]) + self.down(fine.relu()))
        coarse = self.middle[1](coarse * (1 + scale) + coarse_shift)
        fine = self.last(fine + _unfolded(self.up(coarse.relu()), _FINE) + last_shift)
        odds, level, share, quiet = (
            _unfolded(self.head(fine.relu()), 4)[:, :, 0].float().chunk(4, 1)
        )
        return odds, 0.5 + 0.3 * level + height * share.sigmoid(), 0.03 * quiet

    def graphs(self) -> tuple[bytes, bytes]:
        """Return the describer and the follower of a `Matcher`."""
        self.eval()
        marks = {"inputs": torch.ones(1, 2, 3 * (SHOWN + 2 * MARGIN)), "traits": self.usual[None]}
        mains = {
            "inputs": torch.ones(1, 1, 4 * STRIDE),
            "signature": torch.ones(1, sum(_SIGNATURE) + 1),
        }
        return (
            export_graph(_Describer(self), marks, ["signature"]),
            export_graph(_Follower(self), mains, ["watts"]),
        )


class _Describer(nn.Module):
    def __init__(self, network: MarksNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, inputs: Tensor, traits: Tensor) -> Tensor:
        marks = inputs.reshape(1, 2, -1, SHOWN + 2 * MARGIN).transpose(1, 2)
        return pad(self.network.describe(marks, traits), (0, 1))


class _Follower(_Describer):
    def forward(self, inputs: Tensor, signature: Tensor) -> Tensor:
        mains = pad(inputs, (MARGIN, MARGIN), "replicate")
        odds, on, off = self.network.follow(mains, signature[:, :-1])
        chance, (low, high) = (odds + signature[:, -1:, None]).sigmoid(), _LIKELY
        counted = torch.cat([((chance - low) / (high - low)).clamp(0, 1), chance], dim=1)
        return torch.cat([counted * on.relu() + (1 - counted) * off.relu(), chance], dim=1)
