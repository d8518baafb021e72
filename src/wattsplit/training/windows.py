"""Training windows: recorded or composed, and then made as poor as users' files can be."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.random import Generator

from wattsplit.model import NetworkCard
from wattsplit.model.inputs import CALENDAR
from wattsplit.readings import METER_INPUTS, Array, Grid, resample
from wattsplit.training.data import Rows
from wattsplit.training.donors import ramp
from wattsplit.training.sites import Site

_INPUT_MISSING = 0.15


@dataclass(frozen=True)
class Augmentation:
    """How far windows stray from the recordings. Shares are probabilities."""

    untouched: float  # windows left as recorded
    swap: float  # for each appliance: replaced by another time or device
    scale: float  # spread of the logarithm of an appliance's power
    pace: float = 0.0  # spread of the logarithm of how fast it runs
    on_a_run: float = 0.0  # replacements placed on a run, so that rare loads are seen enough
    together: float = 0.0  # of those: placed near one another, as when people cook
    unknown_loads: int = 0  # simulated loads of no known kind that may join a real rest
    rest_scale: float = 0.1  # as `scale`, for what is not metered
    rest_pace: float = 0.0  # as `pace`, for the whole recording around them
    rest_offset: float = 0.2  # spread of a constant added to that, relative to its median
    simulated: float = 0.0  # replacements from the simulator; half as many homes are wholly so
    distractor_rate: float = 0.0  # factor on how often appliances that are not wanted join in
    devices: int = 0  # simulated devices of each kind
    second_rest: float = 0.0  # another home's rest joins in, played backwards
    volt_amps: float = 0.0  # the meter shows apparent power
    coarser: float = 0.4  # windows averaged further, where the network serves several steps
    cut_short: float = 0.05  # windows cut off, as at the ends of a file


class Composer(Protocol):
    """Makes a window's mains and its truth, `[appliances, rows]`, which is NaN where unknown.

    A `site` is a place in `sites`, and rows are those of its timeline.
    """

    augmentation: Augmentation
    rng: Generator
    sites: list[Site]

    def pick_row(self, site: int) -> int:
        """Return a row for a window to hold."""

    def recorded(self, site: int, rows: Rows) -> Array:
        """Return the truth as it was."""

    def compose(self, site: int, rows: Rows) -> tuple[Array, Array]:
        """Return a new mains around those rows, and its truth."""


class Windows:
    """An endless, seeded source of windows of `size` steps of a network."""

    def __init__(self, composer: Composer, card: NetworkCard, size: int) -> None:
        self.composer, self.card, self.size, self.rng = composer, card, size, composer.rng
        self.inputs = [site.stack_inputs(card.inputs) for site in composer.sites]
        # Long recordings repeat themselves, so they count for less than their length.
        weights = np.sqrt([s.trainable.sum() / max(1, s.step / card.step) for s in composer.sites])
        self.odds = np.cumsum(weights / weights.sum())[:-1]
        self.calendar = [row for row, name in enumerate(card.inputs) if name in CALENDAR]
        self.electrical = [row for row, name in enumerate(card.inputs) if name in METER_INPUTS]

    def batch(self, count: int) -> tuple[Array, Array]:
        """Return inputs `[count, inputs, steps]` and true watts, which are NaN where unknown."""
        inputs, watts = zip(*(self._window() for _ in range(count)), strict=True)
        return np.stack(inputs), np.stack(watts)

    def _window(self) -> tuple[Array, Array]:
        rng, composer = self.rng, self.composer
        number = int(self.odds.searchsorted(rng.random()))
        site, augmentation = composer.sites[number], composer.augmentation
        step, end = site.timeline.step, len(site.observed)  # it may be coarser than the network's
        coarsest = -(-self.card.max_step // step)
        factor = own = max(1, round(site.step / step))
        if rng.random() < augmentation.coarser:
            factor *= int(rng.integers(max(1, coarsest // own))) + 1
        needed = -(-self.size * self.card.step // step) + (step > self.card.step)
        size = -(-(needed + coarsest - 1) // factor) * factor
        start = max(0, min(composer.pick_row(number) - int(rng.integers(size)), end - size))
        start += -(start + site.timeline.grids[0].start // step) % own  # onto the site's own clock
        untouched = rng.random() < augmentation.untouched
        pace = 1.0 if untouched else rng.lognormal(0, augmentation.rest_pace)
        rows = np.minimum(start + ramp(size, round(pace, 2)), end - 1)
        inputs = self.inputs[number].take(rows, axis=1)
        if untouched:
            watts = composer.recorded(number, rows)
        else:
            inputs[0], watts = composer.compose(number, rows)
            inputs[self.electrical] = np.nan  # they would describe the mains as it was
        if factor > 1:  # as a coarser meter would show it
            for values in (inputs[:1], watts):
                mean = sum(values[:, offset::factor] for offset in range(factor)) / factor
                for offset in range(factor):
                    values[:, offset::factor] = mean
        first = int(rng.integers(size * step // self.card.step - self.size + 1))
        grids = Grid(0, step, size), Grid(first * self.card.step, self.card.step, self.size)
        inputs, watts = resample(inputs, *grids), resample(watts, *grids)
        self._take_away(inputs, watts)
        return inputs, watts

    def _take_away(self, inputs: Array, watts: Array) -> None:
        """Blank what a user's file may lack: its other inputs, or readings past its ends."""
        for rows in (self.calendar, self.electrical, *([row] for row in self.electrical)):
            if self.rng.random() < _INPUT_MISSING:
                inputs[rows] = np.nan
        if self.rng.random() < self.composer.augmentation.cut_short:
            first, last = np.sort(self.rng.integers(self.size, size=2))
            for outside, edge in ((slice(first), first), (slice(last + 1, None), last)):
                inputs[0, outside] = inputs[0, edge]
                inputs[self.electrical, outside] = watts[:, outside] = np.nan
