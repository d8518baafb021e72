"""A meter's period cut into slots, each with one local time and one price."""

from dataclasses import dataclass
from datetime import tzinfo
from functools import cached_property

import numpy as np
import pandas as pd

from wattsplit.insight.schedule import MONTH_STARTS
from wattsplit.readings import DAY, QUARTER, Readings
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US, Ticks
from wattsplit.readings.wallclock import on_wall, to_index, to_ticks, weekday_of

QUARTERS = DAY // QUARTER  # in a day


@dataclass(frozen=True, eq=False)
class Slots:
    """Quarter hours, cut again where need be. Times are in seconds since 1970.

    The calendar is worked out for these, not for rows: a year has 35,000 of them. Every zone's
    offset, and so its midnight, falls on a quarter hour.
    """

    edges: Ticks  # on the readings' own clock, which is UTC if they have a zone
    wall: Ticks  # what the local clock showed as each slot began
    zone: tzinfo | None  # None for readings on the wall clock

    @classmethod
    def of(cls, readings: Readings, zone: tzinfo | None = None) -> "Slots":
        """Cover the readings, on the clock of `zone` or else their own.

        Stamps with no zone are local time already, and stay as they are.
        """
        start, end = readings.stretches[0].grid.start, readings.stretches[-1].grid.end
        edges = np.arange(start // QUARTER * QUARTER, end + QUARTER, QUARTER).clip(start, end)
        own = getattr(readings.table.index, "tz", None)
        if own is None:
            return cls(edges, edges[:-1] + _clock_changes(readings, edges[:-1]), None)
        return cls(edges, on_wall(edges[:-1] * SECOND_US, zone or own) // SECOND_US, zone or own)

    def same_as(self, other: "Slots") -> bool:
        times = (self.edges, other.edges), (self.wall, other.wall)
        return self.zone == other.zone and all(np.array_equal(*pair) for pair in times)

    def at_site(self, readings: Readings) -> "Slots":
        """Return these slots on the site's own clock: a place says more than an offset, or UTC."""
        own, given = readings.zone, str(self.zone)
        if own is None or own == given or ("/" in given and "/" not in own):
            return self
        zone = pd.DatetimeIndex(readings.table.index).tz
        return Slots(self.edges, on_wall(self.edges[:-1] * SECOND_US, zone) // SECOND_US, zone)

    def cut(self, times: Ticks) -> "Slots":
        """Return these slots with further edges."""
        times = times[(times > self.edges[0]) & (times < self.edges[-1]) & (times % QUARTER > 0)]
        if not len(times):
            return self
        edges = np.union1d(self.edges, times)
        return Slots(edges, self.on_wall(edges[:-1]), self.zone)

    def cut_daily(self, minutes: Ticks) -> "Slots":
        """Return these slots with an edge at each of some minutes of the local day."""
        waits = (int(minute) * 60 - self.wall for minute in minutes if minute * 60 % QUARTER)
        times = [(self.edges[:-1] + wait % DAY)[wait % DAY < self.seconds] for wait in waits]
        return self.cut(np.concatenate(times)) if times else self

    def on_wall(self, times: Ticks) -> Ticks:
        """Return what the local clock showed at some times."""
        at = (self.edges.searchsorted(times, "right") - 1).clip(0, len(self.wall) - 1)
        return times + self.wall[at] - self.edges[at]

    def stamps(self, times: Ticks) -> pd.DatetimeIndex:
        """Return some times as the user knows them."""
        return to_index((times if self.zone else self.on_wall(times)) * SECOND_US, self.zone)

    def in_utc(self, zone: tzinfo) -> Ticks:
        """Return when each slot began, taking a wall clock to be that of `zone`."""
        if self.zone:
            return self.edges[:-1]
        again = np.append(False, self.wall[1:] <= np.maximum.accumulate(self.wall)[:-1])
        local = to_index(self.wall * SECOND_US).tz_localize(
            zone, ambiguous=~again, nonexistent=pd.Timedelta(hours=1)
        )
        return to_ticks(local) // SECOND_US

    @cached_property
    def seconds(self) -> Ticks:
        return np.diff(self.edges)

    @cached_property
    def dates(self) -> np.ndarray:
        """Each local date, from the first to the last."""
        return np.arange(self.wall.min() // DAY, self.wall.max() // DAY + 1).astype("M8[D]")

    @cached_property
    def day(self) -> Ticks:
        """Each slot's place in `dates`."""
        return self.wall // DAY - self.wall.min() // DAY

    @cached_property
    def minute(self) -> Ticks:
        """Each slot's minute of the day."""
        return self.wall % DAY // 60

    @cached_property
    def weekday(self) -> Ticks:
        """Each slot's day of the week. Monday is 0."""
        return weekday_of(self.wall // DAY)

    @cached_property
    def month(self) -> Ticks:
        """Each slot's month. January is 0."""
        return (self.dates.astype("M8[M]").astype(np.int64) % 12)[self.day]

    @cached_property
    def date_of_year(self) -> Ticks:
        """Each of `dates`, counted from 0 as in a leap year."""
        months = self.dates.astype("M8[M]")
        return MONTH_STARTS[months.astype(np.int64) % 12] + (self.dates - months).astype(np.int64)

    @cached_property
    def cell(self) -> Ticks:
        """Each slot's quarter hour, counted from midnight on the first of `dates`."""
        return self.day * QUARTERS + self.wall % DAY // QUARTER

    def by_cell(self, values: Floats) -> Floats:
        """Add up a value for each slot into `[day, quarter hour]`."""
        sums = np.bincount(self.cell, values, len(self.dates) * QUARTERS)
        return sums.astype(float, copy=False).reshape(-1, QUARTERS)


def _clock_changes(readings: Readings, times: Ticks) -> Ticks:
    """Return how far the stamps' wall clock had been put forward at each time."""
    first_row, start, step, size = np.array([(s.first_row, *s.grid) for s in readings.stretches]).T
    at = start.searchsorted(times, "right") - 1
    row = np.minimum((times - start[at]) // step[at], size[at] - 1)
    shown = to_ticks(pd.DatetimeIndex(readings.table.index[first_row[at] + row])) / SECOND_US
    return np.round((shown - start[at] - row * step[at]) / QUARTER).astype(np.int64) * QUARTER
