"""New sites, composed from real and simulated parts.

A composed mains is the sum of its parts, so whatever is pasted in or taken out shows there.
"""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import median_filter

from wattsplit.appliances import kind_of
from wattsplit.model import NetworkCard
from wattsplit.readings import Array
from wattsplit.simulate import OWNED
from wattsplit.training.data import MAX_EDGE_STEP, Rows, TrainingData
from wattsplit.training.donors import Donor, DonorBank, real_donors, simulated_kinds
from wattsplit.training.sites import Site
from wattsplit.training.windows import Augmentation


class Decomposed:
    """A site taken apart into its sub-meters and the rest."""

    def __init__(self, site: Site, step: int) -> None:
        self.site = site
        self.trainable = site.trainable
        self.rows = np.flatnonzero(self.trainable)
        self.donors = real_donors(site, step)
        metered = np.zeros(len(site.observed), np.float32)
        for donor in self.donors.values():
            metered += np.nan_to_num(donor.watts) * donor.gain
        self.rest = site.mains - metered
        if step <= MAX_EDGE_STEP:
            # Two meters never see a switching in quite the same second, which leaves a spike.
            edges = np.abs(np.diff(metered, prepend=metered[0])) > 40
            near = edges | np.roll(edges, 1) | np.roll(edges, -1)
            width = 4 * max(1, site.step // step) + 1
            self.rest = np.where(near, median_filter(self.rest, width), self.rest)
        self.typical_w = float(np.median(np.abs(self.rest[self.trainable])))
        self.low_volts = next((donor.low_volts for donor in self.donors.values()), None)


class DeviceSwapper:
    """The composer for sub-metered sites: it swaps devices for others, real or simulated."""

    def __init__(
        self, data: TrainingData, card: NetworkCard, augmentation: Augmentation, rng: Generator
    ):
        self.card, self.names, self.augmentation, self.rng = card, card.names, augmentation, rng
        self.sites = [site for site in data.sites if site.trainable.any()]
        self.decomposed = [Decomposed(site, card.step) for site in self.sites]
        plugs = [real_donors(plug, card.step) for plug in data.plugs]
        self.countries = [p.low_volts for p in self.decomposed if p.low_volts is not None]
        # An appliance that only a plug logged can be learnt only by taking it to be absent.
        self.absent = [n for n in self.names if not any(n in p.donors for p in self.decomposed)]
        self.bank = DonorBank([*(parts.donors for parts in self.decomposed), *plugs], self.absent)

        kinds = [*OWNED] if augmentation.simulated else ["unknown"] if augmentation.devices else []
        wanted = {*self.names, *(kind for name in self.names for kind in simulated_kinds(name))}
        if any(appliance.sign != "load" for appliance in card.appliances):
            wanted.add("solar")
        self.distractors = {
            name: kind_of(name).owned
            for name in [*kinds, *(name for donors in plugs for name in donors)]
            if name not in wanted
        }
        self.bank.simulate(
            [kind for kind in kinds if kind not in wanted], rng, augmentation.devices, card.step
        )
        if augmentation.simulated:
            self.bank.simulate(self.names, rng, augmentation.devices, card.step)

    def pick_row(self, site: int) -> int:
        rows = self.decomposed[site].rows
        return rows[self.rng.integers(len(rows))]

    def recorded(self, site: int, rows: Rows) -> Array:
        parts = self.decomposed[site]
        watts = np.full((len(self.names), len(rows)), np.nan, np.float32)
        for row, name in zip(watts, self.names, strict=True):
            if name in parts.donors:
                row[:] = np.where(parts.trainable[rows], parts.donors[name].watts[rows], np.nan)
        return watts

    def compose(self, site: int, rows: Rows) -> tuple[Array, Array]:
        rng, augmentation, parts = self.rng, self.augmentation, self.decomposed[site]
        low_volts = parts.low_volts
        if low_volts is None:
            countries = self.countries or [True, False]
            low_volts = countries[rng.integers(len(countries))]
        self.busy = rng.random()  # how far through the window people are up and about
        invented = rng.random() < augmentation.simulated / 2
        mains = self._rest(parts, rows, invented)
        own = {} if invented else parts.donors
        reactive = (
            np.zeros(len(rows), np.float32) if rng.random() < augmentation.volt_amps else None
        )
        # A wanted appliance that this site does not meter may be in the rest, so its truth stays
        # unknown. It still joins in, for the others to learn that it is not one of them.
        watts = np.full((len(self.names), len(rows)), np.nan, np.float32)
        for name in dict.fromkeys([*own, *(self.names if augmentation.simulated else self.absent)]):
            part, gain = self._appliance(name, own.get(name), parts.site, rows, low_volts)
            np.add(mains, part * np.float32(gain), out=mains, where=part == part)
            if reactive is not None and (motor := kind_of(name).reactive):
                reactive += np.fmax(part, 0).clip(max=motor[1]) * (motor[0] * rng.random())
            if name in self.names and (name in own or invented or name in self.absent):
                watts[self.names.index(name)] = part
        if reactive is not None:
            mains = np.copysign(np.hypot(mains, reactive), mains)
        if not invented:
            watts[:, ~parts.trainable[rows]] = np.nan
        extra = [("unknown", 1.0)] * (2 * invented + augmentation.unknown_loads)
        for name, owned in [*self.distractors.items(), *extra]:
            joins = rng.random() < owned * (1 if invented else augmentation.distractor_rate)
            if joins and (donor := self.bank.pick(name, rng, low_volts, 0.6)):
                part = self._excerpt(donor, parts.site, rows)
                np.add(mains, part, out=mains, where=part == part)
        return mains, watts

    def _rest(self, parts: Decomposed, rows: Rows, invented: bool) -> Array:
        """Return what is not metered."""
        rng, augmentation = self.rng, self.augmentation
        if invented:
            rest = rng.normal(rng.uniform(30, 400), rng.uniform(0.3, 5), len(rows)).astype("f")
        else:
            rest = parts.rest[rows] * rng.lognormal(0, augmentation.rest_scale)
            rest += rng.normal(0, augmentation.rest_offset) * parts.typical_w
        if rng.random() < augmentation.second_rest:
            other = self.decomposed[rng.integers(len(self.sites))]
            back = (rng.integers(len(other.rest)) - np.arange(len(rows))) % len(other.rest)
            if other.site.step <= parts.site.step and other.trainable[back].all():
                rest += other.rest[back] * np.float32(rng.uniform(0.2, 0.7))
        return rest

    def _appliance(
        self, name: str, own: Donor | None, site: Site, rows: Rows, low_volts: bool
    ) -> tuple[Array, float]:
        """Return an appliance's watts, its own or a stand-in's, and their gain in the mains."""
        rng, augmentation = self.rng, self.augmentation
        part, gain = (own.watts[rows], own.gain) if own else (np.zeros(len(rows), "f"), 1.0)
        swap = own is None or rng.random() < augmentation.swap
        if swap and (donor := self.bank.pick(name, rng, low_volts, augmentation.simulated) or own):
            other = self._excerpt(donor, site, rows)
            part, gain = np.where(np.isnan(other + part), part, other), donor.gain
        return part * np.float32(rng.lognormal(0, augmentation.scale)), gain

    def _excerpt(self, donor: Donor, site: Site, rows: Rows) -> Array:
        """Return a donor's watts for those rows, at their time of day wherever that shows."""
        rng, augmentation, step = self.rng, self.augmentation, self.card.step
        if "hour" in self.card.inputs or step > MAX_EDGE_STEP:
            return donor.at_like_time(rng, rows, site, step)
        pace = rng.lognormal(0, augmentation.pace)
        run_at = None
        if rng.random() < augmentation.on_a_run:
            run_at = (
                rng.normal(self.busy, 0.06)
                if rng.random() < augmentation.together
                else rng.random()
            )
        return donor.excerpt(rng, len(rows), pace, run_at)
