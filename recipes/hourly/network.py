"""The hourly network. It surveys a whole file, and then splits each hour in the light of that.

One encoder works at three levels: hours, four hours and days. Its days, averaged over the file,
make the site's *signature*, from which come the chances of what the site has. The signature sets a
gain and an offset in a second pass of the encoder, and at each level of the decoder, which divides
up each hour's power.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from wattsplit.model.habits import NEARBY, TYPICAL

ROWS = ("mains", *NEARBY, *TYPICAL, "hour", "weekday", "season")
OUTPUTS = (
    *("heating", "air_conditioner", "water_heater", "ev", "solar", "fridge", "laundry"),
    *("charge", "discharge", "always_on"),
)
# What a site may be known to have or to be. Each is given as 1 or -1, or 0 where it is not known.
TRAITS = (
    *("heat_pump", "space_heater", "air_conditioner", "water_heater", "ev", "solar", "fridge"),
    *("laundry", "battery", "business", "south"),
)
CHANCES = ("heating", *TRAITS)
LEVELS, SHARES = 16, 19  # as in `Habits`
ROUNDING = 2  # the place of the rounding
LOW_FLOOR, FLOOR = 3, 4  # the places of the floor on the lowest days, and of the median one
DRAWN = LEVELS - 3  # the place of the median week's import
LOG_WEEKS = LEVELS + SHARES - 3  # the place of a quarter of the log of the length
SITE = LEVELS + SHARES + 1 + len(TRAITS)  # with the log of its true size over that shown
CONTEXT = 8 * 24  # hours, at most, that an output looks along its inputs
_WATT_ROWS = 1 + len(NEARBY) + len(TYPICAL)
_KNEE_W = 250.0
_POOLED = 48
GLANCED = 5  # the first of the outputs
_LEAK = 0.1
_MOST_RAW = 9.0  # a rare load that is pushed further down never learns again


class Looked(NamedTuple):
    """What the first pass sees in each day."""

    evidence: Tensor  # [batch, 2 * _POOLED, days], which is 0 in a gap
    seen: Tensor  # [batch, 1, days]: the share with readings
    glance: Tensor  # [batch, GLANCED, days]: a first guess at each use, over the site's size


class Said(NamedTuple):
    watts: Tensor
    false: Tensor
    missed: Tensor
    glance: Tensor
    odds: Tensor


def _conv(before: int, after: int, size: int = 1, dilation: int = 1) -> nn.Conv2d:
    """Convolutions have a height of 1, for which there are much faster kernels."""
    return nn.Conv2d(
        before, after, (1, size), padding=(0, dilation * (size // 2)), dilation=(1, dilation)
    )


class Block(nn.Module):
    """Two residual layers. With a ReLU on the trunk, whole levels died in long trainings."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        self.conv, self.mix = _conv(width, width, 3, dilation), _conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.mix(leaky(self.conv(x)))


def _blocks(width: int, *dilations: int) -> nn.Sequential:
    return nn.Sequential(*(Block(width, dilation) for dilation in dilations))


def leaky(x: Tensor) -> Tensor:
    return functional.leaky_relu(x, _LEAK)


def or_zero(rows: Tensor) -> Tensor:
    return torch.where(rows == rows, rows, 0.0)


def squash(watts: Tensor, knee: float = _KNEE_W) -> Tensor:
    return torch.sign(watts) * torch.log(1 + watts.abs() / knee)


def _opened(watts: Tensor, hours: int) -> Tensor:
    """Cut off every peak that is shorter than so many hours."""
    least = -functional.max_pool1d(-watts, hours, 1, hours // 2)
    return functional.max_pool1d(least, hours, 1, hours // 2)


def _repeat(x: Tensor, times: int) -> Tensor:
    return functional.interpolate(x, scale_factor=(1.0, float(times)))


def _modulate(x: Tensor, settings: Tensor) -> Tensor:
    gain, offset = settings[:, :, None, None].chunk(2, 1)
    return torch.addcmul(offset, x, 1 + gain)


class HourlyNetwork(nn.Module):
    """Takes `ROWS` `[batch, rows, hours]`, in whole days, and a vector that describes the site."""

    def __init__(self, widths: tuple[int, int, int], signature: int = 64) -> None:
        super().__init__()
        self.widths = hour, quarter, day = widths
        self.site_in = nn.Sequential(nn.Linear(SITE, signature), nn.LeakyReLU(_LEAK))
        self.to_encoder = nn.Linear(signature, 2 * hour)
        local, slow = self._features(torch.zeros(1, len(ROWS), 24), torch.ones(1, SITE))
        self.stem, self.stem_slow = _conv(local.shape[1], hour, 5), _conv(slow.shape[1], hour)
        self.down_hours = _blocks(hour, 1, 2)
        self.to_quarters = nn.Conv2d(hour, quarter, (1, 4), (1, 4))
        self.down_quarters = _blocks(quarter, 1, 6)
        self.to_days = nn.Conv2d(quarter, day, (1, 6), (1, 6))
        self.down_days = _blocks(day, 1)
        self.head_evidence = _conv(day, _POOLED)
        self.sign = nn.Sequential(
            nn.Linear(2 * _POOLED + signature, 128),
            nn.LeakyReLU(_LEAK),
            nn.Linear(128, signature),
            nn.LeakyReLU(_LEAK),
        )
        self.head_traits = nn.Linear(signature, len(CHANCES))
        self.to_decoder = nn.Linear(signature, 2 * (hour + sum(widths)))
        self.up_days = _blocks(day, 1)
        self.from_days = _conv(day, quarter)
        self.up_quarters = _blocks(quarter, 6, 1)
        self.from_quarters = _conv(quarter, hour)
        self.up_hours = _blocks(hour, 24, 1)
        self.head = _conv(hour, 13)
        doubted = len(OUTPUTS) - 1
        self.head_doubt = nn.Sequential(
            _conv(day + doubted + 1, 64), nn.LeakyReLU(_LEAK), _conv(64, 2 * doubted)
        )
        with torch.no_grad():
            for layer in (self.to_encoder, self.to_decoder, self.head):
                layer.weight.mul_(0.1)
            self.head.get_parameter("bias").copy_(
                torch.tensor([-1.0, -2, -1.5, -2, -2, -3, 0, -3, -4, 0, -2, 1, 0])
            )

    @staticmethod
    def _features(rows: Tensor, site: Tensor) -> tuple[Tensor, Tensor]:
        """Return what changes from hour to hour, and what changes slowly or comes round daily."""
        present = (rows == rows).float()
        rows = or_zero(rows)
        mains, least, median, mean, most, lowest, floor, mild, mild_mean, low, usual, high = rows[
            :, :_WATT_ROWS
        ].split(1, 1)
        hour, weekday, season = rows[:, _WATT_ROWS:].split(1, 1)
        size = site[:, :1, None] + 100
        above = mains - floor
        change = mains - torch.cat([mains[:, :, :1], mains[:, :, :-1]], 2)
        local = [
            above / 2500,
            (mains - median) / (2 * size),
            squash(torch.cat([above, change], 1)),
        ]
        local += [functional.softsign(torch.cat([mains - lowest, change], 1) / 40)]
        short, long = _opened(above, 3), _opened(above, 15)
        local += [(above - short) / 1500, (short - long) / 1500, functional.softsign(change / 300)]
        slow = [mains, mains - median, mains - mild, mains - least, least - floor, median - floor]
        slow += [mean - floor, most - floor, mean - mild_mean, mild - floor, low - floor]
        slow += [usual - mild_mean, high - floor, 3 * (lowest - floor), floor]
        slow += [3 * (floor - site[:, FLOOR : FLOOR + 1, None])]
        angle, clock = hour * (2 * math.pi / 24), present[:, _WATT_ROWS : _WATT_ROWS + 1]
        turn = season * (2 * math.pi)
        south = site[:, -1:, None] > 0
        flip = torch.where(south, -1.0, 1.0)
        times = [angle.sin() * clock, angle.cos() * clock, (2 * angle).sin() * clock]
        times += [(2 * angle).cos() * clock, clock, (weekday > 4.5).float()]
        times += [turn.sin() * flip, turn.cos() * flip, (mains.abs() < 20).float(), present[:, :1]]
        seen = present[:, :1]
        return (
            (torch.cat(local, 1) * seen)[:, :, None],
            (torch.cat([squash(torch.cat(slow, 1)) * 0.7, *times], 1) * seen)[:, :, None],
        )

    def describe(self, site: Tensor) -> Tensor:
        """Embed a site's vector: its levels [W], shares, true size over that shown, and traits."""
        levels, rest = site[:, :LEVELS], site[:, LEVELS:]
        return self.site_in(torch.cat([squash(levels) - 1, rest], 1))

    def embed(self, rows: Tensor, site: Tensor) -> tuple[Tensor, Tensor]:
        """Return the first layer, with which both passes begin, and the slow features."""
        local, slow = self._features(rows, site)
        if self.training:
            local, slow = (x.contiguous(memory_format=torch.channels_last) for x in (local, slow))
        untold = torch.cat(
            [site[:, : -len(TRAITS)], 0 * site[:, -len(TRAITS) : -1], site[:, -1:]], 1
        )
        hours = self.stem(local) + self.stem_slow(slow)
        return _modulate(hours, self.to_encoder(self.describe(untold))), slow

    def _encode(self, hours: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        hours = self.down_hours(hours)
        quarters = self.down_quarters(self.to_quarters(leaky(hours)))
        return hours, quarters, self.down_days(self.to_days(leaky(quarters)))

    def look(self, hours: Tensor, slow: Tensor) -> Looked:
        seen, season = (
            functional.avg_pool2d(x, (1, 24))[:, :, 0] for x in (slow[:, -1:], slow[:, -3:-2])
        )
        found = self.head_evidence(self._encode(hours)[-1])[:, :, 0].float()
        glance, learnt = found.split([GLANCED, _POOLED - GLANCED], 1)
        glance = functional.softplus(glance / 2 - 2)
        evidence = torch.cat([glance, leaky(learnt)], 1)
        return Looked(torch.cat([evidence * seen, evidence * season], 1), seen, glance)

    def survey(self, evidence: Tensor, site: Tensor) -> tuple[Tensor, Tensor]:
        """Return the signature, and the log-odds of heating and of each trait."""
        glance = torch.log(evidence[:, :GLANCED] + 0.003) / 2 + 1.5
        signature = self.sign(torch.cat([glance, evidence[:, GLANCED:], self.describe(site)], 1))
        return signature, self.head_traits(signature).float()

    def decode(
        self, rows: Tensor, site: Tensor, hours: Tensor, signature: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the watts of `OUTPUTS`, and for each day the two sides of their doubt."""
        for_encoder, for_hours, for_quarters, for_days = self.to_decoder(signature).split(
            [2 * width for width in (self.widths[0], *self.widths)], 1
        )
        hours, quarters, days = self._encode(_modulate(hours, for_encoder))
        days = self.up_days(_modulate(days, for_days))
        quarters = quarters + _repeat(self.from_days(days), 6)
        quarters = self.up_quarters(_modulate(quarters, for_quarters))
        hours = hours + _repeat(self.from_quarters(quarters), 4)
        raw = self.head(leaky(self.up_hours(_modulate(hours, for_hours))))
        raw = raw[:, :, 0].float().contiguous()
        watts = self._divide(_MOST_RAW * torch.tanh(raw / _MOST_RAW), rows, site)

        sizes = torch.cat([watts[:, :-1], or_zero(rows[:, :1])], 1)
        said = functional.avg_pool1d(sizes.detach().abs(), 24)
        judged = torch.cat([days.detach(), squash(said, 50)[:, :, None] / 2], 1)
        false, missed = self.head_doubt(judged)[:, :, 0].float().chunk(2, 1)
        return watts, false.sigmoid(), (missed - 3).clamp(max=1).exp() * (said[:, -1:] + 200)

    def forward(self, rows: Tensor, site: Tensor, same: Tensor) -> Said:
        """Survey and split windows. They come in rows, and `same`, `[rows, windows, windows]`,
        is 1 for those that are of one file."""
        hours, slow = self.embed(rows, site)
        looked = self.look(hours, slow)
        evidence, seen = (
            (same[..., None] * own.sum(2).unflatten(0, (len(same), 1, -1))).sum(2).flatten(0, 1)
            for own in (looked.evidence, looked.seen)
        )
        signature, odds = self.survey(evidence / seen.clamp(min=1e-6), site)
        return Said(*self.decode(rows, site, hours, signature), looked.glance, odds)

    @staticmethod
    def _divide(raw: Tensor, rows: Tensor, site: Tensor) -> Tensor:
        """Work out each hour's supply, take off the base load, and share out the rest."""
        rows = or_zero(rows)
        mains, least, floor = rows[:, :1], rows[:, 1:2], rows[:, len(NEARBY) : len(NEARBY) + 1]
        size = site[:, :1, None] + 100
        shares, unbounded, free = raw.split([7, 4, 2], 1)
        sun, discharge, fridge, unseen = functional.softplus(unbounded).split(1, 1)
        of_usual, of_more = free.split(1, 1)
        solar = (-mains).relu() + sun * (size + (-least).relu()) / 2
        low_floor = site[:, LOW_FLOOR : LOW_FLOOR + 1, None]
        discharge, fridge = discharge * size, fridge * 3 * (low_floor.relu() + 100) ** 0.6
        usual = torch.minimum(floor, low_floor)
        base = 1.2 * (usual * of_usual.sigmoid() + (floor - usual) * of_more.sigmoid())
        always_on = functional.softplus((base + 200 * unseen - 0.7 * fridge) / 20) * 20
        left = (mains + solar + discharge - always_on - fridge).relu()
        heating, cooling, water, ev, laundry, charge, _ = (shares.softmax(1) * left).split(1, 1)
        parts = [
            heating,
            cooling,
            water,
            ev,
            -solar,
            fridge,
            laundry,
            charge,
            -discharge,
            always_on,
        ]
        return torch.cat(parts, 1)
