"""A load in words by which its owner can recognise it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit.readings import DAY, Readings
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import level_of, runs
from wattsplit.readings.steps import Ticks
from wattsplit.splitting.part import Part

_GUESSES = {
    "compressor": "an air conditioner or a heat pump",
    "ev": "a car's charger",
    "furnace": "a furnace's fan",
    "lighting": "lights",
    "oven": "an oven",
    "space_heater": "a heater",
    "unknown": "",
}
_PERHAPS = 0.45  # the chance from which a kind is mentioned
_FLICKER = 0.05  # of a load's time: the shortest runs, which make up no more, are left out
_ALIKE = 3  # runs whose lengths differ by less than this factor last "about" so long


class LoadRuns(NamedTuple):
    """A part's runs, in order."""

    first: Ticks  # rows of the table
    stop: Ticks
    seconds: Ticks

    @classmethod
    def of(cls, readings: Readings, watts: Floats, part: Part) -> "LoadRuns":
        found = []
        for stretch in readings.stretches:
            on, pause = watts[stretch.rows] > part.on_w, part.kind.pause_seconds // stretch.step
            first, stop = runs(on, pause=pause // 2).T + stretch.first_row
            found.append((first, stop, (stop - first) * stretch.step))
        first, stop, seconds = map(np.concatenate, zip(*found, strict=True))
        lengths = np.sort(seconds)
        flickers = np.append(lengths, 0)[lengths.cumsum().searchsorted(_FLICKER * lengths.sum())]
        kept = seconds >= flickers
        return cls(first[kept], stop[kept], seconds[kept])


def describe(readings: Readings, watts: Floats, part: Part, is_home: bool) -> str:
    """Return a line such as `4.3 kW for about 35 minutes, once a day, mostly at 19:00`."""
    found = LoadRuns.of(readings, watts, part)
    if not len(found.first):
        return "it does not run in this period"
    starts = pd.DatetimeIndex(readings.table.index[found.first])
    days, minutes = np.divmod(starts.tz_localize(None).to_numpy("datetime64[m]").view(int), 1440)
    on = watts[watts > part.on_w]
    load, unnamed = part.loads[0], part.source == "discovered"
    level_w = load.level_w if unnamed else level_of(on[:: 1 + len(on) // 10_000])  # as in its id
    how = f"{_power(level_w)} for {_length(found.seconds)}"
    when = _time_of_day(minutes)
    if readings.zone is None and starts.tz is not None and when.endswith("0"):
        when += " UTC"
    often = _rate(len(starts), len(np.unique(days)), readings.observed_seconds(watts) / DAY)
    guess = _GUESSES.get(load.kind, f"a {load.kind.replace('_', ' ')}")
    guessed = unnamed and is_home and guess and load.chance > _PERHAPS
    return ", ".join(filter(None, [how, often, when])) + (f"; perhaps {guess}" if guessed else "")


def _power(watts: float) -> str:
    rounded = float(f"{watts:.2g}")
    return f"{rounded / 1000:,g} kW" if rounded >= 1000 else f"{rounded:g} W"


def _length(seconds: Ticks) -> str:
    short, usual, long = np.quantile(seconds, [0.15, 0.5, 0.9])
    if long < _ALIKE * short:
        return "about " + " ".join(_rounded(usual))
    (least, small), (most, large) = _rounded(short), _rounded(long)
    return f"{least}{f' {small}' * (small[0] != large[0])} to {most} {large}"


def _rounded(seconds: float) -> tuple[str, str]:
    if seconds >= 88 * 60:
        return f"{round(seconds / 1800) / 2:g}", "hours"
    count, unit = (seconds / 60, "minute") if seconds >= 55 else (seconds, "second")
    count = round(count) if count < 15 else 5 * round(count / 5)
    return f"{count}", unit + "s" * (count != 1)


def _rate(count: int, days_run: int, days: float) -> str:
    def times(number: float) -> str:
        rounded = round(float(f"{number:.2g}"))
        return {0: "once", 1: "once", 2: "twice"}.get(rounded, f"{rounded} times")

    if days_run >= 0.75 * days:
        return f"{times(count / max(days, 1))} a day"
    if count < 1.5 * days_run and 7 * count >= days >= 7:
        return f"{times(7 * count / days)} a week"
    return f"{times(count / days_run)} a day on {days_run} of {days:.0f} days"


def _time_of_day(minutes: Ticks) -> str:
    """Say when most runs begin. Too few runs say nothing."""
    if len(minutes) < 5:
        return ""
    # How many begin before each minute of three days, so that a span may pass midnight.
    before = np.append(0, np.tile(np.bincount(minutes, minlength=1440), 3).cumsum())
    hours = 1440 + 60 * np.arange(24)
    near = (before[hours + 76] - before[hours - 75]) / len(minutes)
    if near.max() >= 0.6:
        usual = near.argmax() + np.median((minutes / 60 - near.argmax() + 12) % 24 - 12)
        return f"mostly at {round(usual) % 24:02}:00"
    for width in (4, 6, 8, 10, 12):
        within = (before[hours + 60 * width] - before[hours]) / len(minutes)
        if within.max() >= 0.75 + (width > 8) / 20:
            return f"mostly from {within.argmax():02}:00 to {(within.argmax() + width) % 24:02}:00"
    return "at all hours"
