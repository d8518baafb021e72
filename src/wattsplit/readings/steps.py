"""Finding the step of stamped rows, and the time that each row stands for."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattsplit.readings.limits import FREE_ROWS, MAX_ROWS_PER_READING
from wattsplit.readings.resample import CACHED_ROWS, Floats, Grid
from wattsplit.readings.runs import runs

Ticks = NDArray[np.int64]  # microseconds
Flags = NDArray[np.bool_]
SECOND_US = 1_000_000
MINUTE_US = 60 * SECOND_US
HOUR_US = 60 * MINUTE_US
DAY_US = 24 * HOUR_US

ROUND_STEPS = (
    *(1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 30),
    *(60 * minutes for minutes in (1, 2, 3, 5, 10, 15, 20, 30)),
    *(3600 * hours for hours in (1, 2, 3, 4, 6, 12, 24)),
)
LONGEST_GAP_ROWS = 2_000  # a longer gap ends its stretch
LONGEST_HOLD = 92 * DAY_US  # of a value logged on change
_LEAST_ROWS = 8  # that show a step
_MOST_CHANGES = 12  # more returns to a slow step than this are a logger's heartbeat
_SHORT_LOG = 200  # rows; too few to tell a long wait from an outage by their spread
_APART = 1.4  # the least ratio of two different steps


@dataclass(frozen=True)
class Spans:
    """The time that each row stands for, in order, and the clocks that suit the rows."""

    starts: Ticks
    own_ends: Ticks | None  # None if the spans are exactly the rows of the one grid
    grids: list[Grid]

    @property
    def regular(self) -> bool:
        return self.own_ends is None

    @cached_property
    def ends(self) -> Ticks:
        return self.starts + self.lengths if self.own_ends is None else self.own_ends

    @property
    def lengths(self) -> Ticks | int:
        """How long each row lasts, or all of them do."""
        return self.grids[0].step * SECOND_US if self.regular else self.ends - self.starts


class Pace(NamedTuple):
    """How some rows follow one another."""

    step: int  # seconds
    usual: int  # how long a row lasts when no other follows it in time
    hold: int  # the longest wait for the next row that is no gap
    exact: bool  # the stamps keep to a clock of their own


def round_step(seconds: float) -> int:
    """Return the round step that is nearest by ratio."""
    if seconds > 86400:
        return round(seconds / 86400) * 86400
    return min(ROUND_STEPS, key=lambda step: abs(np.log(step / seconds)))


def find_spans(
    stamps: Ticks,
    *,
    end_stamps: bool = False,
    held: bool = False,
    on_change: bool = False,
    watts: Floats | None = None,
    lengths: Ticks | None = None,
) -> Spans:
    """Return the spans of rows at rising `stamps`.

    `on_change` says that rows were logged on change, and `held` that each value lasts until the
    next; `watts` lets that be seen where nobody says.
    `lengths` are for files that state how long each row lasts.
    """
    if end_stamps:  # which are start stamps with time running backwards
        back = find_spans(-stamps[::-1], lengths=None if lengths is None else lengths[::-1])
        grids = [Grid(-grid.end, grid.step, grid.size) for grid in reversed(back.grids)]
        return Spans(-back.ends[::-1], None if back.regular else -back.starts[::-1], grids)
    if regular := _regular(stamps, lengths):
        return regular
    waits = np.diff(stamps)
    pacing = waits if lengths is None else lengths
    edges, heartbeat = _find_eras(pacing, held or on_change)
    ends, grids = np.empty_like(stamps), []
    waits = np.append(waits, np.iinfo(np.int64).max)
    for first, last in pairwise([*edges[:-1], len(stamps)]):
        rows = slice(first, last)
        pace = _find_pace(pacing[rows], held or heartbeat, None if watts is None else watts[rows])
        if lengths is None:
            lasts = np.where(waits[rows] <= pace.hold, waits[rows], pace.usual)
        else:
            lasts = np.minimum(waits[rows], lengths[rows])
        ends[rows] = stamps[rows] + lasts
        grids += _lay_grids(stamps[rows], ends[rows], pace)
    return Spans(stamps, ends, grids)


def _regular(stamps: Ticks, lengths: Ticks | None) -> Spans | None:
    """Return the spans at once, if the rows follow one another on a clock of whole seconds."""
    length = int(stamps[1] - stamps[0] if lengths is None else lengths[0])
    if (
        length % SECOND_US
        or stamps[0] % SECOND_US
        or stamps[-1] - stamps[0] != length * (len(stamps) - 1)
    ):
        return None
    blocks = (stamps[at : at + CACHED_ROWS + 1] for at in range(0, len(stamps), CACHED_ROWS))
    uneven = any((np.diff(block) != length).any() for block in blocks)
    if uneven or (lengths is not None and np.ptp(lengths)):
        return None
    grid = Grid(int(stamps[0]) // SECOND_US, length // SECOND_US, len(stamps))
    return Spans(stamps, None, [grid])


def mode(values: Ticks) -> int:
    """Return the commonest value; the least of them in a tie."""
    kinds, counts = np.unique(values, return_counts=True)
    return int(kinds[counts.argmax()])


def waits_between(stamps: Ticks) -> Ticks:
    """Return the waits between distinct stamps, which may come in any order."""
    distinct = np.unique(stamps)
    return distinct[1:] - distinct[:-1]


def _near(waits: Ticks, wait: float) -> Flags:
    return np.abs(waits - wait) <= 0.25 * wait


def _find_pace(waits: Ticks, held: bool, watts: Floats | None) -> Pace:
    common = mode(waits)
    share = np.mean(waits == common)
    exact = bool(
        common % SECOND_US == 0
        and share >= (0.5 if common == SECOND_US else 0.25)
        and np.mean(waits % common == 0) >= 0.9
    )
    usual = common if exact else int(np.median(waits))
    if held or (watts is not None and _logged_on_change(waits, usual, watts)):
        hold = LONGEST_HOLD
    elif exact or np.mean(_near(waits, usual)) >= 0.8:
        hold = max(usual * 7 // 4, SECOND_US)
    else:
        rare = 5 * int(np.quantile(waits, 0.98, method="lower"))
        hold = max(4 * usual, min(rare, max(60 * usual, HOUR_US)), SECOND_US)
    step = common // SECOND_US if exact else round_step(usual / SECOND_US)
    covered = float(waits[waits <= hold].sum()) / SECOND_US
    least = covered / (FREE_ROWS + MAX_ROWS_PER_READING * len(waits)) * 2
    if step < least:  # a few bursts in a long, quiet log
        return Pace(round_step(least * _APART), usual, hold, False)
    return Pace(step, usual, hold, exact)


def _logged_on_change(waits: Ticks, usual: int, watts: Floats) -> bool:
    """Return whether rows are absent because nothing changed, rather than because they are lost."""
    if (
        _keeps_no_pace(waits, usual)
        and np.count_nonzero(watts[1:] == watts[:-1]) <= len(waits) / 40
    ):
        return True
    late = waits[waits > 1.5 * usual]
    many = len(late) >= max(4, 0.05 * len(waits)) or (
        len(late) >= 4 and late.sum() > waits.sum() / 2
    )
    if not many or np.mean(watts[1:] == watts[:-1]) > 0.002:
        return False
    nights = np.count_nonzero((late > DAY_US / 4) & (late < DAY_US))
    if nights >= 0.8 * max(len(late), waits.sum() / DAY_US - 1):  # an inverter sleeps
        return False
    counts = np.unique(watts[~np.isnan(watts)], return_counts=True)[1]
    chance_repeats = np.sum(counts * (counts - 1.0)) / len(watts)
    missed_repeats = chance_repeats >= 8 + 4 * np.count_nonzero(watts[1:] == watts[:-1])
    very_late = np.count_nonzero(waits > 4 * usual)
    return bool(missed_repeats or very_late >= max(4, 0.1 * len(waits)))


def _keeps_no_pace(waits: Ticks, usual: int) -> bool:
    """Return whether a short log follows no clock, so that no wait can be called too long."""
    on_a_clock = not (waits % (5 * MINUTE_US)).any() or np.mean(_near(waits, usual)) >= 0.5
    return _LEAST_ROWS <= len(waits) <= _SHORT_LOG and not on_a_clock


def _find_eras(waits: Ticks, held: bool) -> tuple[list[int], bool]:
    """Return the edges between runs of one step, and whether a heartbeat was seen instead."""
    slow = _slow_eras(waits, held)
    heartbeat = len(slow) > _MOST_CHANGES
    if heartbeat:
        slow = [(first, last) for first, last in slow if waits[first:last].sum() >= 14 * DAY_US]
    edges, before = [0], 0.0
    for first, last in pairwise(sorted({0, len(waits), *(edge for era in slow for edge in era)})):
        if last - first < _LEAST_ROWS:
            continue
        wait = float(np.median(waits[first:last]))
        if before and max(wait / before, before / wait) > 1.2:
            edges.append(first)
        before = wait
    return [*edges, len(waits)], heartbeat


def _slow_eras(waits: Ticks, held: bool) -> list[tuple[int, int]]:
    """Return the runs of rows that keep a slower step than the fastest one."""
    fastest = float(np.median(waits))
    while len(faster := runs(waits < fastest / _APART, _LEAST_ROWS)):
        first, last = faster[np.argmax(faster[:, 1] - faster[:, 0])]
        fastest = float(np.median(waits[first:last]))
    slower = waits > _APART * fastest
    found = runs(slower, _LEAST_ROWS)
    if not len(found):
        return []
    # Chance makes many short runs in an irregular log: pass over them all at once.
    time = np.diff(np.append(0, waits.cumsum())[found])[:, 0]
    equal = np.diff(np.append([0, 0], np.cumsum(waits[1:] == waits[:-1]))[found])[:, 0]
    eras = []
    for start, stop in found[(time >= 6 * HOUR_US) | (equal >= _LEAST_ROWS - 1)].tolist():
        for low, high in pairwise(_find_eras(waits[start:stop], held)[0]):
            part = waits[start + low : start + high]
            if not _keeps_time(part, held, at_edge=start == 0 or stop == len(waits)):
                continue
            usual = np.flatnonzero(_near(part, float(np.median(part))))
            last = min(usual[-1] + 2, len(part))  # its last row may come before a gap
            eras.append((start + low + int(usual[0]), start + low + int(last)))
    return eras


def _keeps_time(waits: Ticks, held: bool, at_edge: bool) -> bool:
    """Return whether slow rows follow a clock, and are not just a quiet spell in the log."""
    usual = float(np.median(waits))
    if held and usual < 0.9 * HOUR_US:  # only a logger's hourly archive is slower on purpose
        return False
    if np.mean(waits == usual) >= 0.7 and usual % SECOND_US == 0:
        return True
    long_enough = waits.sum() >= (6 * HOUR_US if at_edge else DAY_US)
    return bool(long_enough and np.mean(_near(waits, usual)) >= 0.6)


def _lay_grids(starts: Ticks, ends: Ticks, pace: Pace) -> list[Grid]:
    """Return a clock for each run of rows between long gaps."""
    tick = pace.step * SECOND_US
    breaks = np.flatnonzero(starts[1:] - ends[:-1] > LONGEST_GAP_ROWS * tick) + 1
    grids = []
    for first, last in pairwise([0, *breaks.tolist(), len(starts)]):
        sample = starts[first : last : 1 + (last - first) // 1000]
        sample = sample if pace.exact else sample[:1] * (tick >= DAY_US)  # else on round times
        phase = mode(sample % tick) // SECOND_US * SECOND_US
        start = (int(starts[first]) - phase) // tick * tick + phase
        grids.append(Grid(start // SECOND_US, pace.step, -((start - int(ends[last - 1])) // tick)))
    return grids
