"""Recordings of single appliances, real and simulated, to paste into training windows."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wattsplit.readings import DAY, Array, is_appliance
from wattsplit.readings.names import name_key
from wattsplit.simulate import OWNED, simulate_device
from wattsplit.simulate.seasonal import SEASONAL
from wattsplit.training.data import MAX_EDGE_STEP
from wattsplit.training.sites import Site

_DAYS = 2  # of a simulated device
_RUNNING_W = 30
_METERED_AS_ONE = {"washer_dryer": ("washing_machine", "dryer")}


@dataclass(frozen=True, eq=False)
class Donor:
    """One device's watts at the training step, NaN where they are unknown or held out."""

    watts: Array
    gain: float = 1.0  # what the main meter shows for each watt on the sub-meter
    week_row: int = 0  # the row of the week at which it starts
    low_volts: bool | None = None  # whether it is from a 120 V country; None if that is unknown
    step: int = 0  # of its own readings

    @cached_property
    def known(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self.watts))

    @cached_property
    def running(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.abs(self.watts) > _RUNNING_W)

    def excerpt(self, rng: Generator, size: int, pace: float, run_at: float | None) -> Array:
        """Return `size` rows from a random place, played `pace` times as fast.

        With `run_at`, the device runs at that share of the way through them.
        """
        rows = self.running if run_at is not None and len(self.running) else self.known
        start = rows[rng.integers(len(rows))] - (run_at or rng.random()) * size * pace
        start = max(0.0, min(start, len(self.watts) - size * pace))
        return self.watts.take(int(start) + ramp(size, round(pace, 2)), mode="wrap")

    def at_like_time(self, rng: Generator, rows: NDArray[np.intp], site: Site, step: int) -> Array:
        """Return its watts on other days than the site's `rows`, at the same time of day.

        Where there are weeks enough, the weekday is kept too. Within a site, so is the season.
        """
        week = 7 * DAY // step
        period = week if len(self.watts) > 12 * week else week // 7
        if len(self.watts) == len(site.observed):
            place = (rows[0] + rng.integers(-4 * week, 5 * week)) % len(self.watts)
        else:
            period = week // 7
            place = self.known[rng.integers(len(self.known))] - len(rows) // 2
            place = max(period, min(place, len(self.watts) - len(rows)))
        place -= (place + self.week_row - rows[0] - week_row(site, step)) % period
        if step < 900:
            place += round(rng.normal(0, 900 / step))
        moved = place + np.arange(len(rows))
        inside = (moved >= 0) & (moved < len(self.watts))
        watts = np.where(inside, self.watts.take(moved, mode="clip"), np.nan)
        if (width := self.step // step) > 1 and self.step > site.step:  # hide its coarser steps
            watts = np.convolve(watts, np.full(width, 1 / width, np.float32), "same")
        return watts


class DonorBank:
    """Every device that can stand in for an appliance."""

    def __init__(self, recordings: Iterable[dict[str, Donor]], however_small: Container[str]):
        """Take the devices that ever run, and all those of the appliances in `however_small`."""
        self.real: dict[str, list[Donor]] = defaultdict(list)
        self.simulated: dict[str, list[Donor]] = {}
        self._pools: dict[tuple[str, bool], list[list[Donor]]] = {}
        for donors in recordings:
            for name, donor in donors.items():
                if len(donor.running) or name in however_small:
                    self.real[name].append(donor)

    def simulate(self, names: Iterable[str], rng: Generator, count: int, step: int) -> None:
        """Add `count` devices for each name that the simulator knows, half of them for 120 V."""
        for name in names:
            if set(simulated_kinds(name)) <= set(OWNED):
                volts = (True, False) * round(count / 2)
                self.simulated[name] = [_simulate(name, rng, step, low) for low in volts]

    def pick(self, name: str, rng: Generator, low_volts: bool, simulated: float) -> Donor | None:
        """Return a device, of that country if possible, and a simulated one with that chance."""
        if (name, low_volts) not in self._pools:
            self._pools[name, low_volts] = [
                [donor for donor in donors.get(name, ()) if donor.low_volts in (low_volts, None)]
                for donors in (self.real, self.simulated)
            ]
        real, fake = self._pools[name, low_volts]
        pool = (fake if rng.random() < simulated else real) or real or fake or self.real.get(name)
        return pool[rng.integers(len(pool))] if pool else None


@cache
def ramp(size: int, pace: float) -> NDArray[np.intp]:
    """Return the offsets of `size` rows that are played `pace` times as fast."""
    return (np.arange(size) * pace).astype(np.intp)


def simulated_kinds(name: str) -> tuple[str, ...]:
    """Return the simulator's kinds that an appliance's name stands for."""
    return _METERED_AS_ONE.get(name_key(name), (name_key(name),))


def week_row(site: Site, step: int) -> int:
    """Return how many steps into its week a site begins."""
    return round((site.inputs["weekday"][0] * 24 + site.inputs["hour"][0]) * 3600 / step)


def real_donors(site: Site, step: int) -> dict[str, Donor]:
    """Return a donor for each of a site's sub-meters, without its held-out blocks."""
    donors = {}
    for name in filter(is_appliance, site.watts):
        watts = np.where(site.held_out, np.nan, site.watts[name])
        gain = _gain(watts, site) if step <= MAX_EDGE_STEP else 1.0
        donors[name] = Donor(watts, gain, week_row(site, step), step=site.step)
    low_volts = _low_volts(donors)
    return {n: replace(d, low_volts=low_volts) for n, d in donors.items() if len(d.known)}


def _simulate(name: str, rng: Generator, step: int, low_volts: bool) -> Donor:
    spot = step <= 15 and rng.random() < 0.4
    parts = [
        simulate_device(kind, rng, _DAYS, step, low_volts, spot) for kind in simulated_kinds(name)
    ]
    return Donor(np.sum(parts, axis=0), low_volts=None if name in SEASONAL else low_volts)


def _low_volts(donors: dict[str, Donor]) -> bool | None:
    """Tell 120 V from 230 V by what heats water from a socket, which gives 1.8 kW at 120 V."""
    peaks = [
        np.quantile(donor.watts[donor.running], 0.97)
        for name, donor in donors.items()
        if name_key(name) in ("kettle", "dishwasher") and len(donor.running)
    ]
    return bool(max(peaks) < 1650) if peaks and max(peaks) > 500 else None


def _gain(watts: Array, site: Site) -> float:
    """Compare the appliance's edges with the mains': a clamp that reads volt-amperes shows more."""
    own, mains = watts[3:] - watts[:-3], site.mains[3:] - site.mains[:-3]
    edges = (np.abs(own) > 50) & site.observed[3:]
    if edges.sum() < 30:
        return 1.0
    return float(np.clip(np.median(mains[edges] / own[edges]), 0.85, 1.25))
