"""Surveying a whole file with the hourly network: what the site has, and what its days look like.

The result is all that the network needs beside the readings around an hour.
"""

from collections.abc import Callable, Mapping
from datetime import UTC
from functools import cache
from importlib import resources
from typing import Annotated
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import Field

from wattsplit.model.card import Record, Size, SurveyCard
from wattsplit.model.habits import TYPICAL, nearby_days, shown_scale, site_habits
from wattsplit.model.histograms import histograms
from wattsplit.model.inputs import calendar_of
from wattsplit.readings import HOUR, MAINS, Array, Grid, Readings, resample
from wattsplit.readings.checks.plausibility import ONE_REGISTER
from wattsplit.readings.rounding import rounding_w, unrounded
from wattsplit.readings.steps import Ticks

BUSINESS, SOUTH = "business", "south"
_SOURCES = "solar", "battery"
_WEEK = 168
# The chances between which the network comes to be told of a load. Told of heating or cooling, it
# books a season's whole rise to it, lights and pumps too, so for those the survey must be surer.
_TOLD_BETWEEN = {False: (0.4, 0.9), True: (0.8, 1.0)}
_SEASONAL = "heat_pump", "space_heater", "air_conditioner"
_LEAST = 0.001  # only the user's word makes a chance 0 or 1
_MAX_WEEKS = 156  # the latest, of those with readings
_AUSTRALASIA_HOURS = 9.5  # nearly all who live this far ahead of UTC live in the south

# Takes `inputs`, the `site`'s vector and `histograms`, and returns its evidence and the log-odds.
Surveyor = Callable[[Mapping[str, Array]], tuple[Array, ...]]


class Survey(Record):
    """What a whole file shows."""

    chances: dict[str, Annotated[float, Field(ge=0, le=1)]]  # calibrated; 1 or 0 if the user said
    found: tuple[str, ...]
    zone: str | int | None  # its name, or seconds ahead of UTC; None for stamps on the wall clock
    scale: Size  # the site is shown to the network this many times smaller
    size_w: Size  # the mean magnitude of its mains
    rounding_w: Size  # of its hourly means
    typical_days: tuple[float, ...]  # as in `Habits`
    site: tuple[float, ...]  # its habits, what it is taken to have, and the network's evidence

    def inputs(self, mains: Array, grid: Grid) -> Array:
        """Return the network's rows for hourly watts, which are NaN in a gap."""
        typical = np.reshape(self.typical_days, (len(TYPICAL), 24))
        shown = unrounded(mains, self.rounding_w) / np.float32(self.scale)
        return _rows(shown, nearby_days(shown), typical, _local(grid.starts, self.zone), self.zone)


def survey_site(
    surveyor: Surveyor, card: SurveyCard, readings: Readings, told: Mapping[str, bool]
) -> Survey:
    """Survey a site. `told` is what it is known to have or to be, and what not."""
    zone, (seconds, mains) = _zone(readings), _hourly(readings)
    scale, local = shown_scale(mains), _local(seconds, zone)
    rounding = rounding_w(mains)
    mains = unrounded(mains, rounding) / np.float32(scale)
    nearby = nearby_days(mains)
    habits = site_habits(mains, nearby[-1], local // HOUR % 24, rounding / scale)
    rows = _rows(mains, nearby, habits.typical_days, local, zone)
    whole = {"inputs": rows, "histograms": histograms(rows)}

    def vector(flags: Mapping[str, float]) -> Array:
        traits = [flags.get(name, 0) for name in card.traits]
        return np.r_[habits.levels_w, habits.shares, np.log(scale), traits].astype(np.float32)

    def ask(known: Mapping[str, bool]) -> tuple[Array, dict[str, float]]:
        evidence, odds = surveyor(whole | {"site": vector(_flags(known))})
        chances = (np.tanh(odds / 2) + 1) / 2
        return evidence, dict(zip((*card.kinds, *card.traits), chances.tolist(), strict=True))

    # While a tariff's register stands still, it would seem that the site makes its own power.
    if any(finding.name == ONE_REGISTER for finding in readings.findings):
        told = dict.fromkeys(_SOURCES, False) | dict(told)
    known = {name: has for name, has in told.items() if name in card.traits}
    if (south := _is_south(zone)) is None:
        south = ask(known)[1][SOUTH] > card.found_above[SOUTH]
    known[SOUTH] = south
    evidence, chances = ask(known)
    chances, found = _decide(card, chances, known)
    # The network is told of what is not found, and of the rest the more firmly the likelier it is.
    firmly = {
        name: float(np.interp(chances[name], _TOLD_BETWEEN[name in _SEASONAL], (0, 1)))
        for name in found
    }
    flags = {name: firmly.get(name, -1) for name in card.traits} | _flags(known)
    return Survey(
        chances={name: round(chance, 3) for name, chance in chances.items()},
        found=tuple(found),
        zone=zone,
        scale=scale,
        size_w=scale * float(habits.levels_w[0]),
        rounding_w=rounding,
        typical_days=tuple(habits.typical_days.ravel().tolist()),
        site=tuple(np.r_[vector(flags), evidence].tolist()),
    )


def _flags(known: Mapping[str, bool]) -> dict[str, float]:
    return {name: 1.0 if has else -1.0 for name, has in known.items()}


def _decide(
    card: SurveyCard, chances: dict[str, float], known: Mapping[str, bool]
) -> tuple[dict[str, float], list[str]]:
    """Return the chances given the user's word, and what is found: of a use's kinds, just one."""
    chances = {name: min(max(chance, _LEAST), 1 - _LEAST) for name, chance in chances.items()}
    chances |= {name: float(has) for name, has in known.items()}
    likeliest = {}
    for use, kinds in card.kinds.items():
        owned, open_ = [k for k in kinds if known.get(k)], [k for k in kinds if k not in known]
        chances[use] = 1.0 if owned else chances[use] if open_ else 0.0
        total = sum(chances[kind] for kind in open_) + 1e-9
        for kind in open_:
            chances[kind] = 0.0 if owned else max(chances[use] * chances[kind] / total, _LEAST)
        likeliest[use] = max(kinds, key=chances.__getitem__)
    found = [name for name, least in card.found_above.items() if chances[name] > least]
    return chances, found + [kind for use, kind in likeliest.items() if use in found]


def _rows(
    mains: Array, nearby: Array, typical: Array, local: Ticks, zone: str | int | None
) -> Array:
    hour, weekday, season = calendar_of(local).values()
    clock = np.full(len(hour), np.nan) if zone == 0 else hour  # UTC says nothing of a site's day
    rows = [mains, nearby, typical[:, hour.astype(int)], clock, weekday, season]
    return np.vstack(rows, dtype=np.float32)


def _hourly(readings: Readings) -> tuple[Ticks, Array]:
    """Return each hour's Unix second and mean watts, in whole weeks, but for the empty ones."""
    usable = [stretch for stretch in readings.stretches if stretch.step <= HOUR]
    grids = [stretch.grid.at_step(HOUR) for stretch in usable]
    hours = (np.concatenate([grid.starts for grid in grids]) - grids[0].start + HOUR // 2) // HOUR
    mains = readings.column(MAINS)
    watts = np.concatenate(
        [resample(mains[s.rows], s.grid, grid) for s, grid in zip(usable, grids, strict=True)]
    )
    hours, watts = hours[watts == watts], watts[watts == watts]
    weeks, places = np.unique(hours // _WEEK, return_inverse=True)
    table = np.full((len(weeks), _WEEK), np.nan, np.float32)
    table[places, hours % _WEEK] = watts
    seconds = grids[0].start + (weeks[:, None] * _WEEK + np.arange(_WEEK)) * HOUR
    return seconds[-_MAX_WEEKS:].ravel(), table[-_MAX_WEEKS:].ravel()


def _zone(readings: Readings) -> str | int | None:
    first = readings.table.index[0]
    if first.tz is None:
        return None
    name = getattr(first.tz, "key", None) or getattr(first.tz, "zone", None) or ""
    return name if "/" in name and "Etc/" not in name else int(first.utcoffset().total_seconds())


def _local(seconds: Ticks, zone: str | int | None) -> Ticks:
    """Return the wall clock's time, in seconds since 1970."""
    if not isinstance(zone, str):
        return seconds + (zone or 0)
    stamps = pd.DatetimeIndex(seconds.astype("datetime64[s]"), tz=UTC).tz_convert(ZoneInfo(zone))
    return stamps.tz_localize(None).to_numpy().astype(np.int64)


def _is_south(zone: str | int | None) -> bool | None:
    """Return whether the site is south of the equator, if its zone says."""
    if isinstance(zone, str):
        return _southern_zones().get(zone)
    return True if zone and zone >= _AUSTRALASIA_HOURS * HOUR else None


@cache
def _southern_zones() -> dict[str, bool]:
    table = resources.files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8")
    rows = (line.split("\t") for line in table.splitlines() if not line.startswith("#"))
    return {name: place.startswith("-") for _, place, name, *_ in rows}
