"""Lessons whose truth is known: marks of one machine in a composed home, or in a real coarse one.

Nothing comes from a test site of `loads`, nor from data whose terms are unknown.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from common import data_folder
from fine import sites
from fine.machines import STEP
from numpy.random import Generator
from second_look.homes import FORMLESS, Device, Library, compose

from lessons import loads, machines
from wattsplit.readings import DAY, HOUR, MAINS, QUARTER, Array
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import level_of, typical
from wattsplit.readings.steps import Ticks
from wattsplit.second_look.candidates import FINE_STEP
from wattsplit.second_look.learning import FINEST_STEP
from wattsplit.simulate.appliances import between
from wattsplit.teaching.levels import Mains, Marked, pooled
from wattsplit.training.sites import SiteTimeline

_MARKS = {1: 0.04, 2: 0.04, 3: 0.1, 4: 0.07, 5: 0.63, 10: 0.12}  # and the share of lessons
_ROUGH = 0.3  # of the lessons
_HOPELESS = 0.12  # of the machines that could hardly be marked are, all the same
_REAL = 0.4  # of the homes are real coarse ones
_ALIKE, _VARIED, _CLUTTERED = 0.4, 0.5, 0.35  # of the others
_INVENTED = 1.5  # machines in a home
# Design sites that nothing is trained on, so that their loads can set the ranges.
LEFT_OUT = "emporia", "smartstar_a", "ideal_65", "redd_4", "opsd_home_5", "swisshp_6912085"


class Home(NamedTuple):
    mains: Mains
    devices: Sequence[Device]


class Lesson(NamedTuple):
    kind: str
    marked: Marked
    watts: Array  # the truth in its rows
    standby_w: float
    runs: Ticks  # in those rows too


class Stock(NamedTuple):
    """What homes are made of."""

    library: Library
    coarse: dict[int, list[pd.DataFrame]]  # by their step

    @classmethod
    def read(cls) -> Self:
        design = [own for own in loads.recordings(loads.DESIGN) if not own.startswith(LEFT_OUT)]
        samples = [f"refit_sample_{house}" for house in range(3, 22)]  # house 2 is a test site
        homes = (h for h in sites.fine_homes() if h.name in design + samples)
        fine = [home.read() for home in homes if home.fold != sites.NEVER]
        library = Library(
            fine, sites.traces(["tracebase", "eco", "eco_456"]), sites.traces(["ochre"])
        )
        quarters = [sites.site(name) for name in design if name.startswith("swisshp")]
        hours = [sites.site(name) for name in design if name.startswith(("opsd", "ampds_hourly"))]
        hours = 6 * hours + [*map(pd.read_parquet, sorted(data_folder().glob("homes/rbsa_*")))]
        coarse = {QUARTER: quarters, HOUR: hours}
        return cls(library, {step: [*map(_whole_rows, own)] for step, own in coarse.items()})


def _whole_rows(table: pd.DataFrame) -> pd.DataFrame:
    return table.dropna(subset=MAINS).select_dtypes("float").fillna(0).astype(np.float32)


def homes(stock: Stock, rng: Generator, invent: bool = True) -> Iterator[Home]:
    """Yield one home, perhaps also as coarser meters would read it."""
    if stock.coarse and rng.random() < _REAL:
        home = _real(stock, rng)
        yield _with_invented(home, rng) if invent and rng.random() < 0.3 else home
        return
    composed = compose(stock.library, rng)
    step, first = composed.step, [own for own in composed.devices[1:] if own.kind not in FORMLESS]
    devices = machines.alike(first, rng) if rng.random() < _ALIKE else first
    if rng.random() < _VARIED:
        devices = [machines.varied(own, step, rng) for own in devices]
    change = sum(new.watts - old.watts for new, old in zip(devices, first, strict=True))
    if rng.random() < _CLUTTERED:
        change = change + _clutter(stock.library, len(composed.mains), step, rng)
    home = Home(Mains(composed.mains + change, step), devices)
    yield (home := _with_invented(home, rng) if invent else home)
    if len(composed.mains) * step > 8 * DAY and rng.random() < 0.5:
        factor = int(rng.choice([own for own in (300, QUARTER, HOUR) if own > step])) // step
        coarser = [Device(own.kind, pooled(own.watts, factor)) for own in home.devices]
        yield Home(home.mains.coarser(factor), coarser)


def _clutter(library: Library, size: int, step: int, rng: Generator) -> Array:
    """Return hours from here and there of what a real site did not meter, however short it is."""
    sites = [own for own in library.sites if own.site.step <= step] or library.sites
    site, factor = sites[rng.integers(len(sites))], step // STEP
    rest, rows = pooled(site.rest[site.rows], factor), 4 * HOUR // step
    firsts = rng.integers(len(rest), size=(size // rows + 1, 1))
    pieces = rest.take(firsts + np.arange(rows), mode="wrap")
    pieces = (pieces - pieces.min(axis=1, keepdims=True)) * rng.lognormal(-0.2, 0.3, firsts.shape)
    return pieces.ravel()[:size].astype(np.float32)


def _with_invented(home: Home, rng: Generator) -> Home:
    """Add a few machines, most of them at the power of another."""
    mains, step, devices = home.mains.watts, home.mains.step, [*home.devices]
    for _ in range(rng.poisson(_INVENTED)):
        power = between(rng, 80, 8000)
        if devices and rng.random() < 0.6:
            power = machines.power_of(devices[rng.integers(len(devices))].watts)
        devices.append(machines.invented(power * rng.lognormal(0, 0.08), len(mains), step, rng))
        mains = mains + devices[-1].watts
    return Home(Mains(mains, step), devices)


def _real(stock: Stock, rng: Generator) -> Home:
    """Return some weeks of a real home, often with more of another's rest or machines."""
    step = int(rng.choice([*stock.coarse]))
    size = int(rng.uniform(14, 56) * DAY / step)

    def weeks() -> tuple[Array, list[Device]]:
        table = stock.coarse[step][rng.integers(len(stock.coarse[step]))]
        rows = (rng.integers(len(table)) + np.arange(size)) % len(table)
        own = {str(name): watts.to_numpy()[rows] for name, watts in table.items()}
        rest, names = own.pop(MAINS), [*filter(loads.is_machine, own)]
        gains = rng.lognormal(0, 0.3, len(names)).astype(np.float32)
        devices = [Device(name, own[name] * gain) for name, gain in zip(names, gains, strict=True)]
        return np.asarray(rest - sum(own[name] for name in names), np.float32), devices

    (rest, devices), (other_rest, others) = weeks(), weeks()
    rest = rest * np.float32(rng.lognormal(0, 0.3)) + other_rest * (rng.random() < 0.4)
    devices += [own for own in others if rng.random() < 0.15]
    return Home(Mains(rest + sum(own.watts for own in devices), step), devices)


def as_home(load: loads.Load) -> Home:
    """Return a real load in its own home, at the step of a lesson and with the gaps closed."""
    step = max(load.meter.step, FINEST_STEP if load.meter.step <= FINE_STEP else QUARTER)
    line = SiteTimeline(load.meter.stretches, step, step)
    mains, watts = line.take(load.meter.column(MAINS)), line.take(load.watts.to_numpy())
    read = ~np.isnan(mains + watts)
    return Home(Mains(mains[read], step), [Device(load.name, watts[read])])


def lessons(home: Home, rng: Generator, each: int) -> Iterator[Lesson]:
    """Yield so many lessons for `each` machine that can be marked, and for a few that cannot."""
    mains, step = home.mains.watts, home.mains.step
    least = 0.01 * np.abs(mains).sum()
    for kind, watts in home.devices:
        hopeless = rng.random() < _HOPELESS
        if watts.sum() < least * (0.2 if hopeless else 1):
            continue
        own = loads.above_standby(watts)
        spans = loads.runs_of(own, kind, step)
        if len(spans) < 4 or not (hopeless or loads.can_be_marked(own, spans, mains, step)):
            continue
        standby_w = float((watts - own).mean())
        for _ in range(each):
            clock = rng.uniform(0, 60) * (step < 60)  # of the first reading, past the minute
            drawn = loads.marks_of(spans * step + clock, rng, rng.random() < _ROUGH)
            marks = np.array([*islice(drawn, rng.choice([*_MARKS], p=[*_MARKS.values()]))])
            marked = Marked.of(home.mains, _rows((marks - clock) / step, len(mains)))
            runs = (spans + np.array([0, marked.factor - 1])) // marked.factor
            yield Lesson(kind, marked, pooled(own, marked.factor), standby_w, runs)


def _rows(spans: Floats, size: int) -> Floats:
    firsts = np.floor(spans[:, 0]).clip(0, size - 1)
    return np.stack([firsts, np.ceil(spans[:, 1]).clip(firsts + 1, size)], axis=1)


def true_level(lesson: Lesson) -> float:
    """Return by how much the mains falls when the machine's main stage ends, or else its power."""
    watts, mains = lesson.watts, lesson.marked.mains.watts
    running = watts[watts > 5]
    level = max(level_of(running[:: 1 + len(running) // 1000]), 5)
    falls = watts[:-2] - watts[2:]
    rows = np.flatnonzero((falls > 0.6 * level) & (falls < 1.3 * level))
    if len(rows) < 3:
        return level
    shown = (mains[rows] - mains[rows + 2]).clip(0.6 * falls[rows], 1.5 * falls[rows])
    return typical(shown, falls[rows] ** 4)
