"""Homes that are days to weeks long, composed so that the machine behind every run is known.

A real site's unmetered rest gets its own appliances back, or others: from other sites, from plug
logs and from the simulator. All are made larger or smaller, faster or slower, so that the fine
network errs on them as it does in a new home.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from fine.machines import MACHINES, STEP
from numpy.random import Generator
from scipy.ndimage import uniform_filter1d

from wattsplit.appliances import kind_of
from wattsplit.readings import DAY, Array, Readings
from wattsplit.second_look.candidates import APPLIANCES, FINE_STEP
from wattsplit.simulate import seasonal, simulate_device
from wattsplit.simulate.appliances import between
from wattsplit.simulate.weather import MINUTES_A_DAY, Weather, drift
from wattsplit.splitting.profile import HOME_W
from wattsplit.training.compose import Decomposed
from wattsplit.training.donors import Donor, real_donors
from wattsplit.training.sites import Site

_ROWS_A_DAY = DAY // STEP
_STEPS = {10: 0.33, 30: 0.15, 60: 0.34, 300: 0.05, 900: 0.13}  # and the share of homes with each
_BY_RUN = (*APPLIANCES, "toaster", "stove", "lighting", "electronics", "unknown")
_ALIASES = {"freezer": "fridge", "air_conditioner": "compressor", "heat_pump": "compressor"}
FORMLESS = "solar", "noise"  # devices that have no runs
_SIMULATED_DAYS = 5
_VOLT_AMPERES = 0.25  # of the fine meters show apparent power, as a plain clamp does
_NEW_YEAR = 19723  # 1 January 2024, in days since 1970


class Device(NamedTuple):
    kind: str
    watts: Array


class Composed(NamedTuple):
    step: int
    mains: Array
    devices: list[Device]  # the first is the real rest, whose machines are unknown
    unmetered: list[str]  # the appliances that may run in the rest
    business: bool
    first_day: int  # since 1970


class Library:
    """What homes are composed of. `runs` are logs of a single run each."""

    def __init__(
        self, sites: Iterable[Readings], plugs: Iterable[Readings], runs: Iterable[Readings]
    ) -> None:
        self.sites = [Decomposed(_on_timeline(site), STEP) for site in sites]
        self.real: dict[str, list[Donor]] = defaultdict(list)
        self.runs: dict[str, list[Array]] = defaultdict(list)
        logs = [real_donors(_on_timeline(plug), STEP) for plug in plugs]
        for donors in [*(site.donors for site in self.sites), *logs]:
            for name, donor in donors.items():
                if len(donor.running) > 20 and name != "washer_dryer":
                    self.real[_ALIASES.get(name, name)].append(_without_gaps(donor))
        for log in runs:
            for name, watts in _on_timeline(log).watts.items():
                self.runs[name].append(np.nan_to_num(watts))
        self.rests = [site for site in self.sites if len(site.rows) > 3 * _ROWS_A_DAY]
        self._simulated: dict[tuple[str, bool, int], Array] = {}

    def simulated(self, kind: str, low_volts: bool, rng: Generator) -> Array:
        """Return a few days of one of a fixed set of devices."""
        number = int(rng.integers(200 if kind == "unknown" else 30))
        if (key := (kind, low_volts, number)) not in self._simulated:
            own = np.random.default_rng([_BY_RUN.index(kind), low_volts, number])
            self._simulated[key] = simulate_device(kind, own, _SIMULATED_DAYS, STEP, low_volts)
        return self._simulated[key]


def _on_timeline(readings: Readings) -> Site:
    return Site.of(readings, STEP, FINE_STEP, None, inputs=("mains", "hour", "weekday"))


def _without_gaps(donor: Donor) -> Donor:
    return Donor(donor.watts[donor.known], low_volts=donor.low_volts, step=donor.step)


def _replayed(rng: Generator, watts: Array, size: int, used: float, whole_days: bool) -> Array:
    """Return days from all over a recording, at a pace of their own, and on a share of the days."""
    pace, days = rng.lognormal(0, 0.25), np.zeros((-(-size // _ROWS_A_DAY), _ROWS_A_DAY), "f")
    start: float = int(rng.integers(len(watts)))
    for day in days:
        if rng.random() < used:
            own = pace * rng.lognormal(0, 0.06)
            rows = ((np.arange(_ROWS_A_DAY) - _ROWS_A_DAY // 2) * own).astype(int)
            if whole_days:  # keep the time of day, give or take an hour
                start = (int(rng.integers(_SIMULATED_DAYS)) + rng.normal(0.55, 0.04)) * _ROWS_A_DAY
            start = int(start + own * _ROWS_A_DAY) % len(watts)
            day[:] = watts.take(start + rows, mode="wrap") * rng.normal(1, 0.008)
    return days.ravel()[:size]


def _device(
    library: Library, rng: Generator, kind: str, size: int, step: int, low_volts: bool
) -> Array:
    real = [d for d in library.real[kind] if d.step <= step and d.low_volts in (low_volts, None)]
    used, gain = 1.0 if kind == "fridge" else between(rng, 0.3, 1.3), rng.lognormal(0, 0.14)
    if low_volts and library.runs[kind] and rng.random() < 0.3:
        run, watts = library.runs[kind][rng.integers(len(library.runs[kind]))], np.zeros(size, "f")
        for start in rng.integers(0, size, rng.poisson(used * size / _ROWS_A_DAY)):
            own = run[np.arange(0, len(run) - 1, rng.lognormal(0, 0.2)).astype(int)]
            watts[start : start + len(own)] = own[: size - start]
        return watts * np.float32(gain)
    if real and (kind not in _BY_RUN or rng.random() < min(0.75, 0.1 * len(real))):
        donor = real[rng.integers(len(real))]
        return _replayed(rng, donor.watts, size, used, False) * np.float32(gain)
    if kind not in _BY_RUN:
        return np.zeros(size, np.float32)
    watts = library.simulated(kind, low_volts, rng)
    return _replayed(rng, watts, size, used, kind != "fridge") * np.float32(gain)


def _real_part(
    rng: Generator, site: Decomposed, size: int, kept: float
) -> tuple[list[Device], Sequence[str]]:
    """Return a site's rest with a share of its own appliances, and those that it does not meter."""
    places = rng.integers(len(site.rows)) + np.arange(size) * rng.lognormal(0, 0.08)
    rows = site.rows.take(places.astype(int), mode="wrap")
    devices = [Device("rest", site.rest[rows] * np.float32(rng.lognormal(0.1, 0.3)))]
    for name, donor in site.donors.items():
        if len(donor.running) and rng.random() < kept:
            gain = np.float32(donor.gain * rng.lognormal(0, 0.1))
            devices.append(
                Device(_ALIASES.get(name, name), np.nan_to_num(donor.watts[rows]) * gain)
            )
    return devices, [name for name in APPLIANCES if name not in site.donors]


def compose(library: Library, rng: Generator) -> Composed:
    step = int(rng.choice([*_STEPS], p=[*_STEPS.values()]))
    days = between(rng, 1, 20) if step <= FINE_STEP else between(rng, 7, 45)
    size, business = int(days * DAY / step) * step // STEP, rng.random() < 0.1
    rests = [site for site in library.rests if site.site.step <= step] or library.rests
    site, as_it_is = rests[rng.integers(len(rests))], rng.random() < 0.25 and not business
    low_volts = bool(rng.random() < 0.5 if site.low_volts is None else site.low_volts)
    devices, unmetered = _real_part(rng, site, size, 1 if as_it_is else 0.3)
    if not as_it_is and rng.random() < 0.25:
        devices[0], unmetered = Device("rest", np.full(size, rng.uniform(40, 300), "f")), []

    def add(kind: str) -> None:
        devices.append(Device(kind, _device(library, rng, kind, size, step, low_volts)))

    busy = 0 if as_it_is else between(rng, 0.5, 2)
    owned = {device.kind for device in devices}
    for kind in APPLIANCES:
        if kind not in owned and rng.random() < kind_of(kind).owned * (not as_it_is):
            add(kind)
    others = sorted({*library.real, *_BY_RUN} - {*APPLIANCES, "unknown"})
    extra = ["fridge"] * rng.binomial(2, 0.15 * busy) + ["unknown"] * rng.poisson(1.5 * busy)
    extra += ["lighting", "electronics", "stove"] * rng.binomial(2, 0.35 * busy)
    for kind in [*extra, *rng.choice(others, rng.poisson(2 * busy))]:
        add(str(kind))

    season = round(rng.normal(rng.choice([10, 195]), 35))
    weather = Weather.draw(rng, int(days + 1) * MINUTES_A_DAY, season)
    for kind, (machine, share) in MACHINES.items():
        for _ in range(
            rng.binomial(3, share) if business else rng.random() < share / (1 + as_it_is)
        ):
            devices.append(Device(kind, machine(rng, weather, size).astype(np.float32)))
    if rng.random() < 0.1:
        sun = seasonal.solar(rng, weather, between(rng, 1000, 6000))
        devices.append(
            Device("solar", uniform_filter1d(sun.repeat(60 // STEP), 5)[:size].astype("f"))
        )
    noise = between(rng, 10, 200) if business else between(rng, 0.5, 25)
    hum = noise * (drift(rng, size, between(rng, 1, 30)) + 2 * drift(rng, size, 200) + 4)
    if rng.random() < 0.1:  # many small loads, which no pair of edges belongs to
        hum += between(rng, 30, 400) * np.exp(
            0.5 * drift(rng, size, step / STEP * between(rng, 0.3, 3))
        )
    devices.append(Device("noise", hum.astype(np.float32)))
    if business:  # as the second look is shown one
        factor = np.float32(HOME_W / max(HOME_W, sum(device.watts.mean() for device in devices)))
        devices = [Device(device.kind, device.watts * factor) for device in devices]
    return Composed(
        step, *_metered(rng, devices, step), list(unmetered), business, _NEW_YEAR + season
    )


def _metered(rng: Generator, devices: list[Device], step: int) -> tuple[Array, list[Device]]:
    """Read them with a meter that averages, samples or smooths, as the voltage drifts."""
    times, how = step // STEP, rng.random()
    watts = np.stack([device.watts for device in devices])
    if how < 0.15 and step <= FINE_STEP:
        watts = watts[:, ::times]
    else:
        watts = watts.reshape(len(watts), -1, times) @ np.full(times, 1 / times, np.float32)
    if how > 0.88 and step <= FINE_STEP:
        late = np.float32(rng.uniform(0.1, 0.5))
        watts = (1 - late) * watts + late * np.roll(watts, 1, axis=1)
    supply = 1 + between(rng, 0.004, 0.025) * drift(rng, watts.shape[1], 1 + 3600 / step)
    watts = watts * supply.astype(np.float32)
    mains = watts.sum(axis=0)
    if step <= FINE_STEP and rng.random() < _VOLT_AMPERES:
        motors = ((own, kind_of(d.kind).reactive) for d, own in zip(devices, watts, strict=True))
        reactive = sum(own.clip(0, m[1]) * (m[0] * rng.random()) for own, m in motors if m)
        mains = np.copysign(np.hypot(mains, reactive), mains).astype(np.float32)
    return mains, [Device(d.kind, own) for d, own in zip(devices, watts, strict=True)]
