"""Training windows: real ones, and new sites composed from real and simulated parts.

A window's mains is always the sum of its parts, so whatever is pasted in or taken out shows there.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import median_filter

from wattsplit.model import NetworkCard
from wattsplit.model.inputs import CALENDAR, DAY
from wattsplit.model.network import Array
from wattsplit.readings import MAINS, METER_INPUTS
from wattsplit.simulate import KINDS
from wattsplit.training.data import Site, TrainingData
from wattsplit.training.donors import (
    SIMULATED_AS,
    Donor,
    can_simulate,
    real_donors,
    simulated_donors,
)


@dataclass(frozen=True)
class Recipe:
    """How far windows stray from the recordings. Shares are probabilities."""

    untouched: float  # windows left as recorded
    swap: float  # for each appliance: replaced by another time or device
    scale: float  # spread of the logarithm of an appliance's power
    stretch: float = 0.0  # spread of the logarithm of its pace
    on_a_run: float = 0.0  # replacements placed on a run, so that rare loads are seen enough
    rest_scale: float = 0.1  # as `scale`, for what is not metered
    rest_offset: float = 0.2  # spread of a constant added to it, relative to its median
    simulated: float = 0.0  # replacements, and whole homes, taken from the simulator
    strangers: float = 0.0  # factor on how often simulated look-alikes join
    devices: int = 0  # simulated devices of each kind
    cut: float = 0.05  # windows cut short, as at the ends of a file
    drop: float = 0.15  # windows without the calendar; likewise without the meter's other inputs


class _Base:
    """A site taken apart into its sub-meters and the rest."""

    def __init__(self, site: Site, card: NetworkCard) -> None:
        self.site = site
        self.rows = np.flatnonzero(site.trainable)
        self.inputs = site.stack_inputs(card.inputs)
        self.donors = real_donors(site, card.step)
        metered = np.zeros(len(site.observed), np.float32)
        for donor in self.donors.values():
            metered += np.nan_to_num(donor.watts) * donor.gain
        self.rest = site.inputs[MAINS] - metered
        if card.step <= 60:
            # Meters never switch on quite the same second, which leaves a spike at every edge.
            edges = np.abs(np.diff(metered, prepend=metered[0])) > 40
            near = edges | np.roll(edges, 1) | np.roll(edges, -1)
            width = 4 * max(1, site.step // card.step) + 1
            self.rest = np.where(near, median_filter(self.rest, width), self.rest)
        self.typical = float(np.median(np.abs(self.rest[self.rows])))


class Windows:
    """An endless, seeded source of windows."""

    def __init__(
        self, data: TrainingData, card: NetworkCard, recipe: Recipe, size: int, rng: Generator
    ) -> None:
        self.card, self.recipe, self.rng, self.size = card, recipe, rng, size
        self.bases = [_Base(site, card) for site in data.sites if site.trainable.any()]
        weights = np.sqrt([len(base.rows) for base in self.bases])
        self.base_odds = np.cumsum(weights / weights.sum())
        self.real: dict[str, list[Donor]] = defaultdict(list)
        plugs = [real_donors(plug, card.step) for plug in data.plugs]
        for donors in [base.donors for base in self.bases] + plugs:
            for name, donor in donors.items():
                if len(donor.running):
                    self.real[name].append(donor)
        self.plugged = sorted({name for donors in plugs for name in donors} & set(self.real))
        # An appliance known only from a plug's log is taken to be absent from the sites.
        self.plug_only = [n for n in card.names if not any(n in b.donors for b in self.bases)]
        covered = {kind for name in card.names for kind in SIMULATED_AS.get(name, (name,))}
        others = (
            [kind for kind in KINDS if kind not in covered] if recipe.simulated else ["unknown"]
        )
        self.strangers = {kind: KINDS[kind].owned for kind in others if recipe.strangers}
        if recipe.simulated and all(appliance.sign == "load" for appliance in card.appliances):
            self.strangers["solar"] = 0.12
        kinds = [*self.strangers, *(filter(can_simulate, card.names) if recipe.simulated else ())]
        self.fake = {kind: simulated_donors(kind, rng, recipe.devices, card.step) for kind in kinds}
        self.targets = {name: row for row, name in enumerate(card.names)}
        self.calendar = [row for row, name in enumerate(card.inputs) if name in CALENDAR]
        self.electrical = [row for row, name in enumerate(card.inputs) if name in METER_INPUTS]
        self.coarsest = -(-card.max_step // card.step)

    def batch(self, count: int) -> tuple[Array, Array]:
        """Return inputs `[count, inputs, steps]` and true watts, which are NaN where unknown."""
        inputs, watts = zip(*(self._window() for _ in range(count)), strict=True)
        return np.stack(inputs), np.stack(watts)

    def _window(self) -> tuple[Array, Array]:
        rng = self.rng
        base = self.bases[np.searchsorted(self.base_odds[:-1], rng.random())]
        own = max(1, round(base.site.step / self.card.step))
        factor = (
            own if rng.random() < 0.6 else own * rng.integers(1, max(1, self.coarsest // own) + 1)
        )
        spare = self.coarsest if self.coarsest > 1 else 0
        size = -(-(self.size + spare) // factor) * factor
        start = base.rows[rng.integers(len(base.rows))] - rng.integers(size)
        start = max(0, min(start, len(base.rest) - size))
        rows = np.minimum(start + np.arange(size), len(base.rest) - 1)
        inputs = base.inputs[:, rows]
        watts = np.full((len(self.targets), size), np.nan, np.float32)
        if rng.random() < self.recipe.untouched:
            for name, row in self.targets.items():
                if name in base.donors:
                    watts[row] = base.donors[name].watts[rows]
            watts[:, ~base.site.trainable[rows]] = np.nan
            factor = factor if factor > own else 1
        else:
            inputs[0] = self._compose(base, rows, watts)
            inputs[self.electrical] = np.nan  # they would describe the mains as it was
        if factor > 1:  # as a coarser meter would show it
            for values in (inputs[:1], watts):
                values[:] = values.reshape(len(values), -1, factor).mean(2).repeat(factor, 1)
        first = rng.integers(size - self.size + 1)
        return self._degrade(inputs[:, first:][:, : self.size], watts[:, first:][:, : self.size])

    def _compose(self, base: _Base, rows: np.ndarray, watts: Array) -> Array:
        """Fill in `watts`, and return the mains that goes with them."""
        rng, recipe = self.rng, self.recipe
        invented = rng.random() < recipe.simulated / 2
        if invented:
            mains = rng.normal(rng.uniform(30, 400), rng.uniform(0.3, 5), len(rows))
            names = list(self.targets)
        else:
            mains = base.rest[rows] * rng.lognormal(0, recipe.rest_scale)
            mains += rng.normal(0, recipe.rest_offset) * base.typical
            names = list(base.donors)
        unmetered = [*self.targets] if recipe.simulated else self.plugged
        for name in dict.fromkeys([*names, *unmetered, *self.plug_only]):
            own = None if invented else base.donors.get(name)
            part, gain = (own.watts[rows], own.gain) if own else (np.zeros(len(rows), "f"), 1.0)
            if own is None or rng.random() < recipe.swap:
                other, other_gain = self._replacement(name, own, rows)
                part = np.where(np.isnan(other) | np.isnan(part), part, other)
                gain = other_gain
            part = part * np.float32(rng.lognormal(0, recipe.scale))
            mains += np.where(np.isnan(part), 0, part) * gain
            if name in self.targets and (own or invented or name in self.plug_only):
                watts[self.targets[name]] = part
        if not invented:
            watts[:, ~base.site.trainable[rows]] = np.nan
        for kind, owned in self.strangers.items():
            for _ in range(3 if invented and kind == "unknown" else 1):
                if rng.random() < owned * (1 if invented else recipe.strangers):
                    mains += np.nan_to_num(self._excerpt(self._pick(kind), len(rows)))
        return mains

    def _replacement(self, name: str, own: Donor | None, rows: np.ndarray) -> tuple[Array, float]:
        """Return another time or another device in an appliance's place, and its gain."""
        if name not in self.real and name not in self.fake:
            return np.zeros(len(rows), np.float32), 1.0
        donor = self._pick(name)
        if not self.calendar:
            return self._excerpt(donor, len(rows)), donor.gain
        # Keep the time of day, the day of the week where there are weeks enough, and the season.
        week = 7 * DAY // self.card.step
        period = week if len(donor.watts) > 12 * week else week // 7
        if donor is own:
            shift = self.rng.integers(-4 * week // period, 4 * week // period + 1) * period
            shift = (rows[0] + shift) % max(period, len(donor.watts) // period * period) - rows[0]
        else:
            place = donor.known[self.rng.integers(len(donor.known))] - rows[len(rows) // 2]
            shift = place - (place + donor.week_row - (own.week_row if own else 0)) % period
        if self.card.step < 900:
            shift += round(self.rng.normal(0, 900 / self.card.step))
        moved = rows + shift
        inside = (moved >= 0) & (moved < len(donor.watts))
        return np.where(inside, donor.watts.take(moved, mode="clip"), np.nan), donor.gain

    def _pick(self, name: str) -> Donor:
        real, fake = self.real.get(name), self.fake.get(name)
        wanted = self.rng.random() < self.recipe.simulated or name in self.strangers
        if name in self.strangers and name in self.plugged:
            wanted = self.rng.random() < 0.5
        pool = fake if fake and (wanted or not real) else self.real[name]
        return pool[self.rng.integers(len(pool))]

    def _excerpt(self, donor: Donor, size: int) -> Array:
        stretch = self.rng.lognormal(0, self.recipe.stretch)
        return donor.excerpt(self.rng, size, stretch, self.rng.random() < self.recipe.on_a_run)

    def _degrade(self, inputs: Array, watts: Array) -> tuple[Array, Array]:
        """Take away what a user's file may lack: its other inputs, or readings past its ends."""
        rng = self.rng
        for group in (self.calendar, self.electrical):
            if rng.random() < self.recipe.drop:
                inputs[group] = np.nan
        for row in self.electrical:
            if rng.random() < self.recipe.drop:
                inputs[row] = np.nan
        if rng.random() < self.recipe.cut:
            first, last = np.sort(rng.integers(self.size, size=2))
            for outside, edge in ((slice(first), first), (slice(last + 1, None), last)):
                inputs[0, outside] = inputs[0, edge]
                inputs[self.electrical, outside] = watts[:, outside] = np.nan
        return inputs, watts
