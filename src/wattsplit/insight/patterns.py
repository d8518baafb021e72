"""When a part runs: its runs, and its pattern over the day and the week."""

from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.insight.slots import Slots
from wattsplit.insight.usage import JOULES, usage_of
from wattsplit.readings import MAINS, Stretch
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import rows_in, typical
from wattsplit.readings.runs import runs as true_runs
from wattsplit.readings.steps import Ticks
from wattsplit.splitting import Part, Split

_FLICKER = 0.05  # of a typical run's energy


class Runs(NamedTuple):
    """A part's runs, in order. Times are in seconds on the readings' own clock."""

    start: Ticks
    end: Ticks
    kwh: Floats
    peak_w: Floats


def runs(split: Split, part: str) -> pd.DataFrame:
    """Return a row for each of an appliance's runs: `start`, `end`, `minutes`, `kwh`, `peak_w`.

    A run is a time above the appliance's on-threshold, with short pauses bridged. One with under a
    twentieth of a typical run's energy is taken for a flicker of the estimate, and left out.
    """
    known = [name for name, own in split.parts.items() if own.is_appliance]
    if part not in known:
        raise WattsplitError(f'"{part}" has no runs. Choose one of: {", ".join(known) or "none"}.')
    start, end, kwh, peak_w = find_runs(split, split.parts[part])
    slots = Slots.of(split.readings)
    stamps = {"start": slots.stamps(start), "end": slots.stamps(end)}
    return pd.DataFrame(stamps | {"minutes": (end - start) / 60, "kwh": kwh, "peak_w": peak_w})


def find_runs(split: Split, part: Part) -> Runs:
    """Return what `runs` does, as arrays."""
    sign = -1 if part.sign == "generation" else 1  # a battery's runs are its charges
    watts = split[part.name].to_numpy()
    watts = watts if sign > 0 else -watts
    pieces = [
        _runs_in(watts[stretch.rows], stretch, part.on_w, part.kind.pause_seconds)
        for stretch in split.readings.stretches
    ]
    start, end, kwh, peak_w = map(np.concatenate, zip(*pieces, strict=True))
    keep = kwh >= _FLICKER * typical(kwh, kwh)
    return Runs(start[keep], end[keep], sign * kwh[keep], sign * peak_w[keep])


def _runs_in(watts: Floats, stretch: Stretch, on_w: float, pause: int) -> Runs:
    first, last = true_runs(watts > on_w, pause=pause // stretch.step).T
    lengths = last - first
    offsets = lengths.cumsum() - lengths
    inside = np.fmax(watts[rows_in(first, last)], 0)
    kwh = np.add.reduceat(inside, offsets, dtype=np.float64) * stretch.step / JOULES
    start, end = (stretch.grid.start + row * stretch.step for row in (first, last))
    return Runs(start, end, kwh, np.maximum.reduceat(inside, offsets).astype(np.float64))


def day_pattern(split: Split, zone: tzinfo | None = None) -> pd.DataFrame:
    """Return the mean watts of `mains` and each part (columns) in each `hour` of the day.

    `zone` places stamps that are in UTC; pass `tariff.tzinfo`. An hour with no readings is NaN.
    Readings over an hour apart are left out.
    """
    return _pattern(split, zone, pd.RangeIndex(24, name="hour"))


def week_pattern(split: Split, zone: tzinfo | None = None) -> pd.DataFrame:
    """As `day_pattern`, in 168 rows indexed by `weekday` (Monday is 0) and `hour`."""
    hours = pd.MultiIndex.from_product([range(7), range(24)], names=["weekday", "hour"])
    return _pattern(split, zone, hours)


def _pattern(split: Split, zone: tzinfo | None, hours: pd.Index) -> pd.DataFrame:
    slots = Slots.of(split.readings, zone).at_site(split.readings)
    usage = usage_of(split, slots)
    hour = np.where(usage.timed, (slots.weekday * 24 + slots.minute // 60) % len(hours), len(hours))

    def by_hour(values: Floats) -> Floats:
        return np.bincount(hour, values, len(hours))[: len(hours)].astype(float)

    metered = by_hour(usage.seen)

    def mean_watts(kwh: Floats, seen: Floats) -> Floats:
        seconds = metered if np.array_equal(seen, usage.seen) else by_hour(seen)
        return by_hour(kwh) * JOULES / np.where(seconds > 0, seconds, np.nan)

    columns = dict(zip(usage.parts, map(mean_watts, usage.kwh, usage.part_seen), strict=True))
    return pd.DataFrame({MAINS: mean_watts(usage.kwh.sum(axis=0), usage.seen), **columns}, hours)
