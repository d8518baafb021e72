"""The real loads on which lessons from marks are scored, and how their runs are marked.

The rule was written before any lesson was scored by it. Every sub-metered site is taken but the
field's two test homes. In alphabetical order, the sites go by turns to `design` and to `test`.
Nothing of a test site is trained on or chosen by. Of each recording the first `_DAYS` with readings
count, and of those every load that a person could mark:

- It is one machine: no room, lighting, sockets or generation.
- Its runs are distinct. They hold 70% of its energy and at most 75% of the time, and the usual one
  lasts from two readings and a minute up to 12 hours.
- It runs at least ten times.
- It shows: in half of its runs, the mains stands above the readings on either side by between half
  and twice the load's own power.
- It uses at least 2% of what the meter counts.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from common import data_folder
from fine.sites import emporia, site
from numpy.random import Generator

import wattsplit
from wattsplit.appliances import kind_of
from wattsplit.readings import DAY, HOUR, MAINS, QUARTER, Readings
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import level_of, runs, sums
from wattsplit.readings.steps import Ticks

DESIGN, TEST = "design", "test"
_TEST_HOMES = "redd_1", "ukdale_2"
_SAME_SITE = r"_(hourly|minutely|8s|\d+MIN)$"
_NO_MACHINE = (
    "room|area|suite|basement|garage|office|kitchen|laundry|workbench|light|socket|outlet|plug"
    "|entertainment|network|data_center|mechanical|lifts|_and_|solar|chp|battery"
)
_DAYS = 28, 56  # at steps under a quarter of an hour, and from there
_PROGRAMME_SECONDS = 600  # a kind that may pause for this long has quiet stages
_ROUGH_SECONDS = 180  # the most by which each end of a rough mark is off
_CYCLES, _APART_SECONDS = 3, 45 * 60  # it covers this many runs, if they follow so soon


class Load(NamedTuple):
    """One sub-metered machine, and the meter above it."""

    recording: str
    name: str
    meter: Readings  # the mains alone
    watts: pd.Series  # NaN where either meter has a gap
    runs: Ticks  # [runs, 2]: the first row of each, and the one past its last


def recordings(side: str) -> list[str]:
    """Return the recordings of the sites on one side. CityLearn's meter only solar."""
    files = [path.stem for path in (data_folder() / "sites").glob("*.parquet")]
    names = [n for n in files if n not in _TEST_HOMES and not n.startswith("citylearn")]
    names = sorted([*names, "emporia_1MIN", "emporia_15MIN"])
    sites = sorted({re.sub(_SAME_SITE, "", name) for name in names})[side == TEST :: 2]
    return [name for name in names if re.sub(_SAME_SITE, "", name) in sites]


def table_of(recording: str) -> pd.DataFrame:
    name, _, step = recording.partition("_")
    return wattsplit.read(emporia(step)).table if name == "emporia" else site(recording)


def markable(side: str) -> Iterator[Load]:
    """Yield the loads of one side that pass the rule."""
    for recording in recordings(side):
        table = table_of(recording)
        read = pd.DatetimeIndex(table.index[table[MAINS].notna()])
        coarse = np.median((read[1:] - read[:-1]).total_seconds()) >= QUARTER
        last = read.normalize().unique()[: _DAYS[bool(coarse)]][-1]
        whole = wattsplit.read(table[table.index < last + pd.Timedelta(seconds=DAY)])
        meter = wattsplit.read(whole.table[MAINS])
        mains = meter.table[MAINS]
        for name in filter(is_machine, whole.appliances):
            watts = whole.table[name].reindex(mains.index).where(mains.notna())
            own = above_standby(watts.to_numpy())
            spans = runs_of(own, name, meter.step)
            matters = len(spans) >= 10 and np.nansum(watts) >= 0.02 * np.nansum(np.abs(mains))
            if matters and can_be_marked(
                own, spans, mains.ffill().fillna(0).to_numpy(), meter.step
            ):
                yield Load(recording, name, meter, watts, spans)


def is_machine(name: str) -> bool:
    return not re.search(_NO_MACHINE, name)


def above_standby(watts: Floats) -> Floats:
    known = watts[watts == watts]
    standby = np.quantile(known[:: 1 + len(known) // 5000], 0.05) if len(known) else 0
    return np.nan_to_num(watts - np.float32(standby)).clip(0)


def runs_of(watts: Floats, kind: str, step: int) -> Ticks:
    """Return the runs that a person would mark, from a load's watts above standby."""
    running = watts[watts > 10]
    level, pause = level_of(running[:: 1 + len(running) // 2000]), kind_of(kind).pause_seconds
    least = max(10, (0.01 if pause >= _PROGRAMME_SECONDS else 0.3) * level)
    spans = runs(watts > least, pause=pause // step)
    return spans[sums((watts > level / 2).astype(np.float32), *spans.T) > 0]


def can_be_marked(watts: Floats, spans: Ticks, mains: Floats, step: int) -> bool:
    """Return whether a load's runs are distinct, and show in the mains."""
    firsts, stops = spans.T
    rows, energy = stops - firsts, sums(watts, firsts, stops)
    sides = mains.take([firsts - 2, stops + 1], mode="clip").mean(axis=0)
    shown = (sums(mains, firsts, stops) - sides * rows) / energy
    return bool(
        energy.sum() >= 0.7 * watts.sum()
        and rows.sum() <= 0.75 * len(watts)
        and max(2 * step, 60) <= np.median(rows) * step <= 12 * HOUR
        and np.mean((shown > 0.5) & (shown < 2)) >= 0.5
    )


def marks_of(spans: Floats, rng: Generator, rough: bool) -> Iterator[tuple[float, float]]:
    """Yield runs in random order, to the minute, that do not overlap. All times are seconds."""
    chosen: list[tuple[float, float]] = []
    for first in rng.permutation(len(spans)):
        start, end = spans[first]
        if rough:
            for later in spans[first + 1 : first + _CYCLES]:
                end = later[1] if later[0] - end < _APART_SECONDS else end
            inward = min(_ROUGH_SECONDS, (end - start) / 3)
            start += rng.uniform(-_ROUGH_SECONDS, inward)
            end += rng.uniform(-inward, _ROUGH_SECONDS)
        start = round(start / 60) * 60
        end = max(round(end / 60) * 60, start + 60)
        if all(end < other[0] or start > other[1] for other in chosen):
            chosen.append((start, end))
            yield start, end
