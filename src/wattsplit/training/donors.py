"""Recordings of single appliances, real and simulated, to paste into training windows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from wattsplit.model.network import Array
from wattsplit.simulate import KINDS, simulate_device
from wattsplit.simulate.homes import simulate_sun
from wattsplit.training.data import Site

SIMULATED_DAYS = 2
_RUNNING_W = 30
# Some sites meter both machines as one.
SIMULATED_AS = {"washer_dryer": ("washing_machine", "dryer")}


@dataclass(frozen=True, eq=False)
class Donor:
    """One device's watts at the training step, NaN where they are unknown or held out."""

    watts: Array
    gain: float = 1.0  # what the main meter shows for each watt on the sub-meter
    week_row: int = 0  # the row of the week at which it starts

    @cached_property
    def known(self) -> NDArray[np.intp]:
        return np.flatnonzero(~np.isnan(self.watts))

    @cached_property
    def running(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.abs(self.watts) > _RUNNING_W)

    def excerpt(self, rng: Generator, size: int, stretch: float, on_a_run: bool) -> Array:
        """Return `size` rows from a random place, played `stretch` times as fast."""
        rows = self.running if on_a_run and len(self.running) else self.known
        start = rows[rng.integers(len(rows))] - rng.random() * size * stretch
        start = max(0.0, min(start, len(self.watts) - size * stretch))
        return self.watts.take((start + np.arange(size) * stretch).astype(np.intp), mode="wrap")


def real_donors(site: Site, step: int) -> dict[str, Donor]:
    """Return a donor for each of a site's sub-meters, without its held-out blocks."""
    donors = {}
    week_row = round((site.inputs["weekday"][0] * 24 + site.inputs["hour"][0]) * 3600 / step)
    for name, watts in site.watts.items():
        if not name.endswith("_reactive"):
            watts = np.where(site.held_out, np.nan, watts)
            gain = _gain(watts, site) if step <= 60 else 1.0
            donors[name] = Donor(watts, gain, week_row)
    return {name: donor for name, donor in donors.items() if len(donor.known)}


def simulated_donors(kind: str, rng: Generator, count: int, step: int) -> list[Donor]:
    """Return new simulated devices: a third are from 120 V countries."""
    if kind == "solar":
        size = SIMULATED_DAYS * 86400 // step
        return [
            Donor(-rng.uniform(800, 6000) * simulate_sun(rng, size, step)) for _ in range(count)
        ]

    def device(low_volts: bool) -> Array:
        kinds = SIMULATED_AS.get(kind, (kind,))
        return np.sum([simulate_device(k, rng, SIMULATED_DAYS, step, low_volts) for k in kinds], 0)

    return [Donor(device(number % 3 == 0)) for number in range(count)]


def can_simulate(name: str) -> bool:
    return name in KINDS or name in SIMULATED_AS


def _gain(watts: Array, site: Site) -> float:
    """Compare the appliance's edges with the mains': a clamp that reads volt-amperes shows more."""
    own, mains = watts[3:] - watts[:-3], site.inputs["mains"][3:] - site.inputs["mains"][:-3]
    edges = (np.abs(own) > 50) & site.observed[3:]
    if edges.sum() < 30:
        return 1.0
    return float(np.clip(np.median(mains[edges] / own[edges]), 0.85, 1.25))
