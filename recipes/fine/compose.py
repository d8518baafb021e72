"""Training windows for the fine network: a home's rest, devices from the stock, and a meter."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from fine.machines import STEP
from fine.stock import KINDS, LONGEST, Stock, standby_of
from wattsplit.appliances import kind_of
from wattsplit.readings import DAY, Array, Readings
from wattsplit.simulate.appliances import between
from wattsplit.simulate.weather import drift
from wattsplit.training.compose import Decomposed
from wattsplit.training.sites import Site

FRIDGE = "fridge"
_COLD = [*KINDS].index(FRIDGE)
_STEPS = {10: 0.4, 15: 0.04, 20: 0.03, 30: 0.13, 60: 0.4}  # and the share of meters with each
_MINUTE = 60 // STEP  # rows
_SPAN = 2 * _MINUTE  # rows, which hold whole readings at each of those steps
_QUIET_W = 500  # a rest that stays this close to its usual level hides no heating element
_FAINT = FRIDGE, "washing_machine"  # which even a quiet rest may hide
_MOST_DAYS = 20  # a longer recording repeats itself, and counts for no more


@dataclass(frozen=True)
class Mix:
    """How windows are composed. Shares are of the windows."""

    real: float = 0.4  # built on a real home, if there are any
    recorded: float = 0.25  # of those: with its own appliances left in place
    backwards: float = 0.25  # of the others: its rest is played so
    two_rests: float = 0.3  # another home's joins it
    low_volts: float = 0.55
    # The range of a factor on all loads but the named appliances. With fewer, the network took
    # much of real homes' other loads for appliances.
    clutter: tuple[float, float] = (0.55, 1.8)
    volt_amps: float = 0.25  # the meter shows apparent power
    cut_short: float = 0.12  # as at the ends of a file, and live


class RealHome:
    """A site as its named appliances, `[names, rows]`, and the rest.

    An appliance that it does not meter is taken to be off where the rest is quiet. Elsewhere, and
    for a faint one throughout, it is `unknown`.
    """

    def __init__(self, readings: Readings, names: Sequence[str]) -> None:
        site = Site.of(readings, STEP, 60, None, inputs=("mains", "hour", "weekday"))
        named = {name: watts for name, watts in site.watts.items() if name in names}
        parts = Decomposed(replace(site, watts=named), STEP)
        self.rest, self.rows, self.low_volts = parts.rest, parts.rows, parts.low_volts
        self.step, self.lead = site.step, site.timeline.grids[0].start // STEP
        self.watts = np.zeros((len(names), len(self.rest)), np.float32)
        quiet = maximum_filter1d(self.rest, 1 + 600 // STEP) < parts.typical_w + _QUIET_W
        self.unknown = np.tile(~(quiet & site.observed), (len(names), 1))
        for row, name in enumerate(names):
            if donor := parts.donors.get(name):
                standby = standby_of(donor.watts)
                self.watts[row] = np.nan_to_num(donor.watts - standby).clip(0)
                self.unknown[row] = np.isnan(donor.watts) | ~site.observed
                self.rest = self.rest + np.float32(standby)
            elif name in _FAINT:
                self.unknown[row] = True
        self.gains = np.array([getattr(parts.donors.get(n), "gain", 1) for n in names], np.float32)


@cache
def _reading(step: int, sampled: bool) -> Array:
    """Return the matrix that turns `_SPAN` rows into what a meter with this step shows of them."""
    seconds = np.arange(_SPAN * STEP)
    same = seconds[:, None] // step == seconds // step
    weights = same * (seconds[:, None] % step == 0) if sampled else same / step
    return (weights.reshape(_SPAN, STEP, _SPAN, STEP).sum(axis=(1, 3)) / STEP).astype(np.float32)


class Composer:
    """A source of windows of `size` rows."""

    rng: Generator  # of the batch in hand

    def __init__(
        self, names: Sequence[str], stock: Stock, homes: Sequence[RealHome], mix: Mix, size: int
    ) -> None:
        self.names, self.stock, self.homes, self.mix = names, stock, homes, mix
        self.size, self._room = size, (size // _SPAN + 2) * _SPAN
        days = np.minimum([len(home.rows) * STEP / DAY for home in homes], _MOST_DAYS)
        self._odds = np.cumsum(np.sqrt(days) / np.sqrt(days).sum())[:-1]
        self._steps = np.repeat([*_STEPS], [round(100 * share) for share in _STEPS.values()])
        self._kinds = [*KINDS]
        self._owned = np.array([kind.owned for kind in KINDS.values()]).T
        self._social = np.array([kind.social for kind in KINDS.values()])
        self._chores = [kind.chore for kind in KINDS.values()]
        self._named = np.isin(self._kinds, names)
        self._places = [names.index(kind) if kind in names else -1 for kind in KINDS]
        self._motors = [
            (row, *motor) for row, name in enumerate(names) if (motor := kind_of(name).reactive)
        ]
        # Noise is cut from long tapes, by how many rows it keeps a value.
        rng = np.random.default_rng(0)
        self._tapes = {n: drift(rng, 1 << 19, n).astype(np.float32) for n in (1, 3, 10, 40, 300)}

    def batch(self, rng: Generator, count: int) -> tuple[Array, Array]:
        """Return the mains `[count, 1, rows]` and the true watts, which are NaN where unknown."""
        self.rng = rng
        windows = np.empty((count, 1 + len(self.names), self.size), np.float32)
        for window in windows:
            self._fill(window)
        return windows[:, :1], windows[:, 1:]

    def _fill(self, window: Array) -> None:
        rng, mix = self.rng, self.mix
        watts = np.zeros((1 + len(self.names), self._room), np.float32)
        mains, truth = watts[0], watts[1:]
        step, low_volts = int(self._pick(self._steps)), rng.random() < mix.low_volts
        rates = np.where(self._named & self._social, 1.0, between(rng, *mix.clutter))
        rates[_COLD], unknown, as_recorded = 1, None, False
        if self.homes and rng.random() < mix.real:
            home = self._some_home()
            low_volts = low_volts if home.low_volts is None else home.low_volts
            step = step if home.step <= STEP else max(home.step, 30 if step < 60 else 60)
            as_recorded = rng.random() < mix.recorded
            unknown = self._add_real(home, watts, as_recorded)
            if rng.random() < mix.two_rests and (other := self._some_home()).step <= step:
                unknown |= self._add_real(other, watts, False)
            rates *= np.where(self._named, not as_recorded, 0.2 if as_recorded else 0.5)
        else:
            self._add_hum(mains, low_volts)
        self._add_devices(watts, rates * self._owned[int(low_volts)], low_volts)
        mains += truth.sum(axis=0)
        if not as_recorded:
            self._add_meter_errors(mains, truth)
        if step > STEP:
            reading = _reading(step, step % STEP == 0 and rng.random() < 0.2)
            watts = (watts.reshape(-1, _SPAN) @ reading).reshape(len(watts), -1)
        if step == 60 and rng.random() < 0.03:  # a counter of whole Wh
            counted = np.diff((watts[0, ::_MINUTE].cumsum(dtype=float) / 60).round(), prepend=0)
            watts[0] = 60 * counted.repeat(_MINUTE)
        if unknown is not None:
            watts[1:][unknown] = np.nan
        first = int(rng.integers(_SPAN)) * (rng.random() < 0.15)  # most meters keep round minutes
        window[:] = watts[:, first : first + self.size]
        if rng.random() < mix.cut_short:
            edge = int(rng.integers(self.size // 3, self.size))
            ahead = window if rng.random() < 0.8 else window[:, ::-1]
            ahead[0, edge:], ahead[1:, edge:] = ahead[0, edge - 1], np.nan

    def _pick(self, values: NDArray[np.int_]) -> int:
        return values[int(self.rng.random() * len(values))]

    def _noise(self, every: int) -> Array:
        tape = self._tapes[every]
        return tape[
            (first := int(self.rng.random() * (len(tape) - self._room))) : first + self._room
        ]

    def _some_home(self) -> RealHome:
        return self.homes[int(self._odds.searchsorted(self.rng.random()))]

    def _add_real(self, home: RealHome, watts: Array, as_recorded: bool) -> NDArray[np.bool_]:
        """Add some hours of a real home, and return where its appliances are unknown."""
        rng = self.rng
        first = max(0, min(self._pick(home.rows) - self._room // 2, len(home.rest) - self._room))
        first += -(first + home.lead) % _MINUTE
        pace = rng.lognormal(0, 0.15) if home.step <= STEP and rng.random() < 0.7 else 1
        rows = np.minimum(first + (np.arange(self._room) * pace).astype(int), len(home.rest) - 1)
        if not as_recorded and rng.random() < self.mix.backwards:
            rows = rows[::-1]
        watts[0] += home.rest[rows] * rng.lognormal(0, 0.15 if as_recorded else 0.35)
        watts[0] += rng.normal(30, 50)
        if as_recorded:
            watts[1:] = home.watts.take(rows, axis=1)
            watts[1:] *= rng.lognormal(0, 0.1, (len(self.names), 1)).astype(np.float32)
            watts[0] += (home.gains - 1) @ watts[1:]
        return home.unknown.take(rows, axis=1)

    def _add_hum(self, mains: Array, low_volts: bool) -> None:
        """Add an always-on load, and small ones that never rest."""
        rng = self.rng
        mains += between(rng, 40, 900 if low_volts else 400)
        for every in (3, 10, 40, 300):
            if rng.random() < 0.5:
                mains += between(rng, 0.5, 25) * self._noise(every)
        if rng.random() < 0.15:
            every = self._pick(np.array([3, 10, 40]))
            mains += between(rng, 20, 250) * np.exp(0.5 * self._noise(every))
        if rng.random() < 0.3:  # something small that switches all the time
            on = self._noise(self._pick(np.array([3, 10, 40]))) > rng.uniform(-0.5, 1.5)
            mains += on * np.float32(between(rng, 8, 80))

    def _add_devices(self, watts: Array, rates: NDArray[np.float64], low_volts: bool) -> None:
        """Add each kind at its rate: to its own row if it is named, and else to the mains."""
        rng, room = self.rng, self._room
        single = rng.random(len(rates)) < rates
        counts = np.where(self._named | (rates < 0.6), single, rng.poisson(rates))
        if (cold := rates[_COLD]) > 0:  # nearly every home has one, and some have three
            counts[_COLD] = (rng.random() < 0.98) * (1 + rng.binomial(2, (cold - 1) / 2))
        kinds, awake = np.repeat(np.arange(len(rates)), counts), rng.random()
        starts = {"meal": int(awake * room), "laundry": int((rng.random() - 0.2) * room)}
        gains, draws = rng.lognormal(0, 0.06, len(kinds)), rng.random((len(kinds), 3))
        for kind, gain, (which, place, near) in zip(
            kinds.tolist(), gains.tolist(), draws.tolist(), strict=True
        ):
            episodes = self.stock[self._kinds[kind], low_volts]
            episode = episodes[int(which * len(episodes))]
            if len(episode) == LONGEST // STEP:
                first = -int(place * (len(episode) - room))
            elif (chore := self._chores[kind]) == "meal" and near < 0.25:
                first = starts[chore] + int((place - 0.5) * 5 * _MINUTE)
            elif chore == "laundry" and near < 0.7:
                first = starts[chore]
                starts[chore] += len(episode) + int(place**2 * 60 * _MINUTE)
            else:  # people do several things at about one time
                place = awake + 0.25 * (place - 0.5) if near < 0.45 else place
                first = int(place * room) - len(episode) // 2
            own = episode[max(0, -first) : max(0, room - first)]
            watts[1 + self._places[kind], max(0, first) :][: len(own)] += gain * own

    def _add_meter_errors(self, mains: Array, truth: Array) -> None:
        rng = self.rng
        if rng.random() < self.mix.volt_amps:
            reactive = np.full(len(mains), between(rng, 5, 150), np.float32)
            for row, most, up_to in self._motors:
                reactive += np.minimum(truth[row], up_to) * (most * rng.random())
            np.copysign(np.hypot(mains, reactive), mains, out=mains)
        supply = between(rng, 0.002, 0.015) * self._noise(300)
        supply += between(rng, 0.0005, 0.006) * self._noise(self._pick(np.array([1, 3, 10])))
        mains *= supply + rng.normal(1, 0.02)
        mains += between(rng, 0.3, 6) * self._noise(1)
        if rng.random() < 0.1:  # a meter that smooths
            mains[1:] += rng.uniform(0.1, 0.5) * (mains[:-1] - mains[1:])
        if rng.random() < 0.1:  # or that catches a motor's surge, or loses some readings
            mains[rng.integers(len(mains), size=3)] += rng.exponential(400, 3)
            for row in rng.integers(len(mains), size=rng.integers(6)):
                mains[row : row + int(between(rng, 2, 15))] = mains[row]
