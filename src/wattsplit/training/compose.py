"""New sites, composed from real and simulated parts.

A composed mains is the sum of its parts, so whatever is pasted in or taken out shows there.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import median_filter

from wattsplit.model import NetworkCard
from wattsplit.model.network import Array
from wattsplit.readings import MAINS
from wattsplit.simulate import KINDS
from wattsplit.training.data import FINE_STEP, Site, TrainingData
from wattsplit.training.donors import SOLAR, Donor, DonorBank, real_donors, simulated_kinds

Rows = NDArray[np.intp]
_OWNED_IF_UNKNOWN = 0.4
_OWNED_SOLAR = 0.12


@dataclass(frozen=True)
class Recipe:
    """How far windows stray from the recordings. Shares are probabilities."""

    untouched: float  # windows left as recorded
    swap: float  # for each appliance: replaced by another time or device
    scale: float  # spread of the logarithm of an appliance's power
    pace: float = 0.0  # spread of the logarithm of how fast it runs
    on_a_run: float = 0.0  # replacements placed on a run, so that rare loads are seen enough
    rest_scale: float = 0.1  # as `scale`, for what is not metered
    rest_offset: float = 0.2  # spread of a constant added to that, relative to its median
    simulated: float = 0.0  # replacements from the simulator; half as many homes are wholly so
    strangers: float = 0.0  # factor on how often appliances that are not wanted join in
    devices: int = 0  # simulated devices of each kind


class Parts:
    """A site taken apart into its sub-meters and the rest."""

    def __init__(self, site: Site, step: int) -> None:
        self.site = site
        self.trainable = site.trainable
        self.donors = real_donors(site, step)
        metered = np.zeros(len(site.observed), np.float32)
        for donor in self.donors.values():
            metered += np.nan_to_num(donor.watts) * donor.gain
        self.rest = site.inputs[MAINS] - metered
        if step <= FINE_STEP:
            # Two meters never see a switching in quite the same second, which leaves a spike.
            edges = np.abs(np.diff(metered, prepend=metered[0])) > 40
            near = edges | np.roll(edges, 1) | np.roll(edges, -1)
            width = 4 * max(1, site.step // step) + 1
            self.rest = np.where(near, median_filter(self.rest, width), self.rest)
        self.typical_w = float(np.median(np.abs(self.rest[self.trainable])))
        self.low_volts = next((donor.low_volts for donor in self.donors.values()), None)


class Composer:
    """Makes a window's mains, and the truth that goes with it."""

    def __init__(self, data: TrainingData, card: NetworkCard, recipe: Recipe, rng: Generator):
        self.card, self.names, self.recipe, self.rng = card, card.names, recipe, rng
        self.sites = [Parts(site, card.step) for site in data.sites if site.trainable.any()]
        plugs = [real_donors(plug, card.step) for plug in data.plugs]
        self.countries = [p.low_volts for p in self.sites if p.low_volts is not None]
        # An appliance that only a plug logged can be learnt only by taking it to be absent.
        self.absent = [n for n in self.names if not any(n in p.donors for p in self.sites)]
        self.bank = DonorBank([*(parts.donors for parts in self.sites), *plugs], self.absent)

        kinds = [*KINDS] if recipe.simulated else ["unknown"] if recipe.devices else []
        if recipe.simulated and all(appliance.sign == "load" for appliance in card.appliances):
            kinds.append(SOLAR)
        wanted = {*self.names, *(kind for name in self.names for kind in simulated_kinds(name))}
        owned = {kind: about.owned for kind, about in KINDS.items()} | {SOLAR: _OWNED_SOLAR}
        self.strangers = {
            name: owned.get(name, _OWNED_IF_UNKNOWN)
            for name in [*kinds, *(name for donors in plugs for name in donors)]
            if name not in wanted
        }
        self.bank.simulate(
            [kind for kind in kinds if kind not in wanted], rng, recipe.devices, card.step
        )
        if recipe.simulated:
            self.bank.simulate(self.names, rng, recipe.devices, card.step)

    def recorded(self, parts: Parts, rows: Rows) -> Array:
        """Return the truth `[appliances, rows]` as it was, NaN where unknown or held out."""
        watts = np.full((len(self.names), len(rows)), np.nan, np.float32)
        for row, name in zip(watts, self.names, strict=True):
            if name in parts.donors:
                row[:] = np.where(parts.trainable[rows], parts.donors[name].watts[rows], np.nan)
        return watts

    def compose(self, parts: Parts, rows: Rows) -> tuple[Array, Array]:
        """Return a new mains around those rows of a site, and its truth."""
        rng, recipe = self.rng, self.recipe
        low_volts = parts.low_volts
        if low_volts is None:
            low_volts = bool(rng.choice(self.countries or [True, False]))
        invented = rng.random() < recipe.simulated / 2
        if invented:
            mains = rng.normal(rng.uniform(30, 400), rng.uniform(0.3, 5), len(rows)).astype("f")
        else:
            mains = parts.rest[rows] * rng.lognormal(0, recipe.rest_scale)
            mains += rng.normal(0, recipe.rest_offset) * parts.typical_w
        own = {} if invented else parts.donors
        # A wanted appliance that this site does not meter may be in the rest, so its truth stays
        # unknown. It still joins in, for the others to learn that it is not one of them.
        watts = np.full((len(self.names), len(rows)), np.nan, np.float32)
        for name in dict.fromkeys([*own, *(self.names if recipe.simulated else self.absent)]):
            part, gain = self._appliance(name, own.get(name), parts.site, rows, low_volts)
            mains += np.where(part == part, part, 0) * gain
            if name in self.names and (name in own or invented or name in self.absent):
                watts[self.names.index(name)] = part
        if not invented:
            watts[:, ~parts.trainable[rows]] = np.nan
        extra = [("unknown", 1.0)] * 2 if invented else []
        for name, owned in [*self.strangers.items(), *extra]:
            joins = rng.random() < owned * (1 if invented else recipe.strangers)
            if joins and (donor := self.bank.pick(name, rng, low_volts, 0.6)):
                part = self._excerpt(donor, len(rows))
                mains += np.where(part == part, part, 0)
        return mains, watts

    def _appliance(
        self, name: str, own: Donor | None, site: Site, rows: Rows, low_volts: bool
    ) -> tuple[Array, float]:
        """Return an appliance's watts, its own or a stand-in's, and their gain in the mains."""
        rng, recipe = self.rng, self.recipe
        part, gain = (own.watts[rows], own.gain) if own else (np.zeros(len(rows), "f"), 1.0)
        swap = own is None or rng.random() < recipe.swap
        if swap and (donor := self.bank.pick(name, rng, low_volts, recipe.simulated) or own):
            if "hour" in self.card.inputs:
                other = donor.at_like_time(rng, rows, site, self.card.step)
            else:
                other = self._excerpt(donor, len(rows))
            part, gain = np.where(np.isnan(other + part), part, other), donor.gain
        return part * np.float32(rng.lognormal(0, recipe.scale)), gain

    def _excerpt(self, donor: Donor, size: int) -> Array:
        pace = self.rng.lognormal(0, self.recipe.pace)
        return donor.excerpt(self.rng, size, pace, self.rng.random() < self.recipe.on_a_run)
