"""Thousands of devices of each kind, each as an episode: what it draws over some hours.

A device is simulated, or it is a recorded one that is rebuilt: run at another pace, given another
rating, or wired for the other voltage.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from fine import designs, look_alikes, machines
from fine.machines import STEP
from wattsplit.appliances import kind_of
from wattsplit.readings import DAY, HOUR, Array, Readings, resample
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import run_slices
from wattsplit.simulate import appliances, seasonal
from wattsplit.simulate.appliances import MINUTE, Watts, between
from wattsplit.simulate.weather import MINUTES_A_DAY, Weather

Design = Callable[[Generator, Generator, bool], Watts]
Shelf = tuple[str, bool]  # a kind, and whether its devices are for 120 V
Stock = dict[Shelf, list[Array]]
LONGEST = 8 * HOUR  # of an episode, and the length of one that never stops
_LOG_STEP = 5  # seconds, at which recordings are kept
_MOTOR_W = 300.0  # a recorded device draws up to this without its heater
_EACH_RECORDED, _MOST_RECORDED = 0.025, 0.4  # shares of a kind's episodes


class Kind(NamedTuple):
    """`owned` is how many are at work in a training window, at 230 V and at 120 V.

    That is two or three times as many as in life, for appliances and look-alikes alike.
    """

    owned: tuple[float, float]
    designs: tuple[Design, ...] = ()  # with none, it is one of `machines`, or only recorded
    runs: tuple[int, ...] = (1,)  # in an episode; none for what never stops
    peak_w: tuple[tuple[float, float], ...] = ()  # the usual ratings at each voltage
    devices: float = 0.3  # its share of the stock's size
    social: bool = True  # it runs when people are up and about
    chore: str = ""  # at a meal, things start together; with laundry, one after the other


_fridges = appliances.fridge, *[designs.frost_free_fridge] * 4, designs.inverter_fridge
KINDS = {
    "fridge": Kind((1.5, 1.35), _fridges, (), devices=1, social=False),
    "kettle": Kind(
        (0.7, 0.1), (appliances.kettle,), (1, 2, 3, 4), ((1750, 3100), (1150, 1550)), chore="meal"
    ),
    "microwave": Kind(
        (0.5, 0.7),
        (appliances.microwave, designs.timed_microwave, designs.timed_microwave),
        (1, 1, 2, 3),
        ((1000, 1650), (1100, 1950)),
        1,
        chore="meal",
    ),
    "dishwasher": Kind(
        (0.3, 0.3),
        (appliances.dishwasher, designs.any_dishwasher, designs.any_dishwasher),
        (1,),
        ((1700, 2500), (700, 1550)),
        1.5,
    ),
    "washing_machine": Kind(
        (0.35, 0.25),
        (*[appliances.washing_machine] * 2, *[designs.hot_washer] * 4, designs.cold_washer),
        (1, 1, 1, 2),
        ((1700, 2500), (400, 900)),
        1,
        chore="laundry",
    ),
    "dryer": Kind(
        (0.16, 0.3),
        (appliances.dryer, designs.any_dryer, designs.any_dryer) * 4 + (designs.heat_pump_dryer,),
        (1, 1, 2),
        ((1600, 3000), (4000, 6000)),
        0.7,
        chore="laundry",
    ),
    "oven": Kind((0.22, 0.2), (appliances.oven, designs.relay_oven), devices=0.7, chore="meal"),
    "shower": Kind((0.13, 0), (appliances.shower,), (1, 1, 2), devices=0.1),
    "water_heater": Kind((0.14, 0.42), devices=0.5, social=False),
    "compressor": Kind((0.12, 0.45), devices=0.5, social=False),
    "ev": Kind((0.05, 0.08), devices=0.1, social=False),
    "space_heater": Kind((0.14, 0.25), social=False),
    "pump": Kind((0.04, 0.2), social=False),
    "furnace": Kind((0.2, 0.35), social=False),
    "plant": Kind((0.1, 0.15), devices=0.1, social=False),
    "solar": Kind((0.06, 0.06), devices=0.1, social=False),
    "cycler": Kind(
        (0.14, 0.3), (*[look_alikes.small_cycler] * 4, look_alikes.inverter), (), social=False
    ),
    "stove": Kind(
        (0.3, 0.35), (appliances.stove, *[look_alikes.hob] * 2), devices=0.5, chore="meal"
    ),
    "toaster": Kind((0.35, 0.3), (appliances.toaster,), (1, 1, 2), chore="meal"),
    "coffee_maker": Kind(
        (0.25, 0.35),
        (look_alikes.coffee_maker, look_alikes.espresso_maker),
        (1, 1, 2),
        chore="meal",
    ),
    "small_heater": Kind((0.2, 0.2), (look_alikes.small_heater,)),
    "gas_burner": Kind((0.02, 0.15), (look_alikes.gas_burner,), devices=0.1),
    "hand_tool": Kind(
        (0.65, 0.85), (look_alikes.hand_tool, look_alikes.hair_dryer), (1, 1, 2, 3), devices=1
    ),
    "unknown": Kind((1.0, 1.2), (appliances.unknown,), (1, 1, 2, 3, 6), devices=2),
    "lighting": Kind(
        (2, 3), (appliances.lighting, look_alikes.lamp, look_alikes.lamp), (1, 2, 3, 6)
    ),
    "rooms": Kind((0.5, 0.7), (look_alikes.rooms,), devices=0.5),
    "electronics": Kind(
        (1.3, 1.5), (*[appliances.electronics] * 4, look_alikes.screen), (1, 1, 2), devices=0.5
    ),
}
# The kinds that recordings of other names count as.
_ALIASES = {
    "freezer": "fridge",
    "iron": "small_heater",
    "bread_maker": "small_heater",
    "hair_dryer": "hand_tool",
    "vacuum_cleaner": "hand_tool",
    "solar_thermal_pump": "furnace",
    "air_conditioner": "compressor",
    "heat_pump": "compressor",
    **dict.fromkeys(
        ("computer", "laptop", "television", "games_console", "projector", "printer"), "electronics"
    ),
}


class Recorded:
    """A recorded device, as a design."""

    def __init__(self, kind: str, watts: Array) -> None:
        self.kind, self.watts = KINDS[kind], (watts - standby_of(watts)).clip(0)
        running = self.watts > 25
        self.peak_w = float(np.quantile(self.watts[running], 0.97)) if running.any() else 0.0
        ratings = self.kind.peak_w or ((0.0, 0.0),)
        least_w = 0.5 * min(low for low, _ in ratings)
        found = run_slices(running, kind_of(kind).pause_seconds // _LOG_STEP)
        self.runs = [rows for rows in found if self.watts[rows].max() > least_w]

    def __call__(self, make: Generator, use: Generator, low_volts: bool) -> Watts:
        pace, motor, heater = make.lognormal(0, [0.22, 0.3, 0.1])
        if not self.kind.peak_w:
            motor = heater = make.lognormal(0.2 * low_volts, 0.22)
        elif self._is_rated(not low_volts) and not self._is_rated(low_volts):
            rating = make.uniform(*self.kind.peak_w[low_volts])
            heater = (rating - _MOTOR_W) / (self.peak_w - _MOTOR_W)
        rows = self.runs[use.integers(len(self.runs))]
        first, size = rows.start - 2, min(rows.stop - rows.start + 4, LONGEST // _LOG_STEP)
        if not self.kind.social:
            size = LONGEST // _LOG_STEP
            first = use.integers(rows.start, rows.stop) - use.integers(size)
        knots = np.linspace(0, size, 2 + size * _LOG_STEP // (8 * MINUTE))  # each part has its pace
        paces = np.diff(knots) * _LOG_STEP * pace * use.lognormal(0, 0.15, len(knots) - 1)
        played = np.interp(np.arange(paces.sum()), np.r_[0, paces.cumsum()], knots).astype(int)
        watts = self.watts.take(first + played, mode="clip" if self.kind.social else "wrap")
        return heater * watts + (motor - heater) * np.minimum(watts, _MOTOR_W)

    def _is_rated(self, low_volts: bool) -> bool:
        low, high = self.kind.peak_w[low_volts]
        return 0.85 * low < self.peak_w < 1.25 * high


def standby_of(watts: Array) -> float:
    """Return what a device draws while it is off, or 0 if the log is just a run."""
    idle = watts[watts < 15]
    return float(np.median(idle)) if len(idle) else 0.0


def recorded_devices(logs: Iterable[Readings]) -> dict[str, list[Recorded]]:
    """Return the sub-meters and plug logs that ever run, by their kind."""
    found: dict[str, list[Recorded]] = defaultdict(list)
    for log in logs:
        for name in log.appliances:
            if (kind := _ALIASES.get(name, name)) in KINDS:
                device = Recorded(kind, np.concatenate([*_stretches(log, name)]))
                found[kind] += [device] if device.runs else []
    return found


def _stretches(log: Readings, name: str) -> Iterator[Array]:
    for stretch in log.stretches:
        watts = log.column(name)[stretch.rows].astype(np.float32)
        if stretch.step >= 30:
            yield _sharpened(watts[watts == watts], stretch.step // _LOG_STEP)
        else:
            watts = resample(watts, stretch.grid, stretch.grid.at_step(_LOG_STEP))
            yield watts[watts == watts]


def _sharpened(watts: Array, times: int) -> Array:
    """Return finer rows, in which a mean between its neighbours is a switching between them."""
    before, after = np.r_[watts[:1], watts[:-1]], np.r_[watts[1:], watts[-1:]]
    between_them = (watts - before) * (after - watts) > 0
    share = (watts - before) / np.where(between_them, after - before, 1)
    late = (np.arange(1, times + 1) - times * (1 - share[:, None])).clip(0, 1)
    sharp = before[:, None] + late * (after - before)[:, None]
    return np.where(between_them[:, None], sharp, watts[:, None]).astype(np.float32).ravel()


def _episode(design: Design, kind: Kind, rng: Generator, low_volts: bool) -> Array:
    """Return some runs of one new device, read by a meter that averages or samples."""
    make = np.random.default_rng(rng.integers(1 << 32))
    new, pieces = make.bit_generator.state, [np.zeros(rng.integers(STEP))]
    count = rng.choice(kind.runs) if kind.runs and kind.social else np.inf
    while count and sum(map(len, pieces)) < LONGEST + STEP:
        make.bit_generator.state, count = new, count - 1
        pieces.append(design(make, rng, low_volts))
        if 0 < count < np.inf:
            pieces.append(np.zeros(int(between(rng, 3, 120) * MINUTE)))
    watts = np.concatenate([*pieces, np.zeros(2 * STEP)])
    if rng.random() < 0.35:  # after each rise, it takes a while to settle, from above or below
        pace, extra = 1 / between(rng, 3, 300), rng.normal(0.02, 0.05)
        watts += extra * (watts - lfilter([pace], [1, pace - 1], watts)).clip(0)
    if rng.random() < 0.4:
        watts = watts[:: (every := rng.integers(3, STEP + 1))].repeat(every)
    rows = watts[: min(LONGEST, len(watts) // STEP * STEP)].reshape(-1, STEP)
    return (rows @ np.full(STEP, 1 / STEP)).astype(np.float32)


def _machine(name: str, rng: Generator, weathers: Sequence[Weather]) -> Array:
    """Return hours in which a large machine runs, if it does at all."""
    weather, size = weathers[int(rng.integers(len(weathers)))], LONGEST // STEP
    watts: Floats
    if name == "solar":
        sun = seasonal.solar(rng, weather, between(rng, 1000, 7000))
        watts = np.interp(np.arange(DAY // STEP) * STEP / MINUTE, np.arange(len(sun)), sun)
    else:
        watts = machines.MACHINES[name][0](rng, weather, DAY // STEP)
    running = np.flatnonzero(np.abs(watts) >= np.abs(watts).max() / 3)
    first = np.clip(rng.choice(running) - rng.integers(size), 0, len(watts) - size)
    return watts[first : first + size].astype(np.float32)


def simulated(size: int, each: Callable[..., Iterable[list[Array]]] = map) -> Stock:
    """Return simulated devices: for each voltage, a kind's share of `size`."""
    rng = np.random.default_rng(0)
    weathers = [Weather.draw(rng, MINUTES_A_DAY, rng.normal(day, 25)) for day in (10, 195) * 50]

    def episodes(shelf: Shelf) -> list[Array]:
        (name, low_volts), kind, rng = shelf, KINDS[shelf[0]], _rng_of(shelf, 0)
        count = int(np.ceil(size * kind.devices))
        if not kind.designs:
            return [_machine(name, rng, weathers) for _ in range(count)]
        chosen = rng.integers(len(kind.designs), size=count)
        return [_episode(kind.designs[n], kind, rng, low_volts) for n in chosen]

    own = [(name, low) for name in KINDS for low in (False, True) if KINDS[name].designs or not low]
    stock = dict(zip(own, each(episodes, own), strict=True))
    return {(name, True): stock[name, False] for name in KINDS} | stock


def with_recorded(
    stock: Stock,
    recorded: Mapping[str, Sequence[Recorded]],
    each: Callable[..., Iterable[list[Array]]] = map,
) -> Stock:
    """Return the stock with rebuilt devices too. The more a kind has, the larger their share."""

    def episodes(shelf: Shelf) -> list[Array]:
        (name, low_volts), count = shelf, len(stock[shelf])
        devices, rng = recorded.get(name, ()), _rng_of(shelf, count)
        share = min(_EACH_RECORDED * len(devices), _MOST_RECORDED)
        chosen = rng.integers(len(devices) or 1, size=round(count * share / (1 - share)))
        return [_episode(devices[n], KINDS[name], rng, low_volts) for n in chosen]

    more = zip(stock, each(episodes, stock), strict=True)
    return {shelf: stock[shelf] + own for shelf, own in more}


def _rng_of(shelf: Shelf, stocked: int) -> Generator:
    return np.random.default_rng([crc32(shelf[0].encode()), shelf[1], stocked])
