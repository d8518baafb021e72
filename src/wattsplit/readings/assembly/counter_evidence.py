"""Telling a cumulative register from energy per interval, and from power."""

from datetime import tzinfo

import numpy as np

from wattsplit.readings.assembly.counters import (
    failed_reads,
    flickering,
    hourly_restarts,
    monthly_restarts,
    odds_of_restarts,
    top_ups,
    towers,
    unwound,
    usual_high,
)
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import DAY_US, HOUR_US, Flags, Ticks, mode
from wattsplit.readings.wallclock import on_wall

_GLANCE = 2_000  # rows that are enough to show that a long series is no counter
_MOST_STEADY_W = 5_000
_MOST_ROWS = 50_000  # that are weighed by the clock
_LEAST_LIVELY_WH = 2e6  # a day; no site that large repeats itself to a few parts in a thousand
# The log-odds of a net register near zero: a weight for each of `wandering`. They are a logistic
# regression's, which benchmarks/misreading_weights.py fits.
_WANDERING = np.array([-1.1, -4.1, 5.2, -2.3, 3.4, 6.5, 0.1, -2.3, 4.4, -4.1])


def is_counter(values: Floats, least_rises: int = 3) -> bool:
    """Return whether energy values, in time order, are more likely a running total than not."""
    return counter_evidence(values, least_rises) > 0


def counter_evidence(values: Floats, least_rises: int = 3) -> float:
    """Weigh a running total against energy per interval; within 1 of zero, neither clearly wins.

    A counter that only rises, but for resets, is certain. One that also runs backwards is known by
    being the sum of a load: it stands far above its moves, keeps its way for hours, and drifts
    off, where a load swings between low and high every day.
    """
    some = values[max(len(values) - _GLANCE, 0) // 2 :][:_GLANCE]
    if failed_reads(some).any():
        return counter_evidence(values[values != 0], least_rises)
    moves = np.nan_to_num(np.diff(some))
    if (periodic := _periodic_resets(some, moves)) > 1:
        return periodic
    restless = len(values) > _GLANCE // 4 and np.count_nonzero(moves) > 200
    if restless and turn_rate(moves) > 0.42 and not towers(some):
        return periodic or -np.inf
    values = values[~np.isnan(values)]
    moves = np.diff(values)
    rises = moves[moves > 0]
    if not (moves < 0).any() and len(rises) >= least_rises:
        by_chance = len(rises) < 6 and 0.15 < np.ptp(values) / np.abs(values).max() < 0.6
        by_chance |= len(rises) < 10 and values[0] < 0  # a solar site's days, as summer ends
        return 0.5 if by_chance else np.inf
    if _falls_only_to_restart(values[~flickering(values)]) or _falls_only_to_restart(-values):
        return np.inf
    if not moves.any():
        return -np.inf  # its shape says nothing
    moving = np.mean(moves != 0) > 0.75
    values = values[np.append(True, moves != 0)]
    moves = np.diff(values)
    size = float(np.quantile(np.abs(moves), 0.8, method="lower"))
    level = np.log10(max(np.median(np.abs(values)) / size, 1))
    restarts = (np.abs(values[1:]) <= size) & (np.abs(moves) > 2 * size)
    usual = moves[~restarts].clip(-3 * size, 3 * size)
    steadiness = 0.4 - turn_rate(usual)  # a load turns about in 30-70% of its rows
    travel = min(abs(float(usual.sum())), abs(float(values[-1] - values[0])))
    drift = max(travel / np.abs(usual).sum() - 0.05, 0)
    side = np.digitize(values, np.quantile(values, [0.25, 0.75]))
    swings = max(int(np.count_nonzero(np.diff(side[side != 1]))), 1)
    shape = 2 * (drift + steadiness) + max(steadiness, 0) * (3 + 12 * drift) - np.log10(swings)
    evidence = float(4 * (level - 2.6 + (shape - 0.45) * min(1, len(moves) / 30)))
    evidence /= 4 if evidence > 0 and len(moves) < 60 else 1  # a morning's load also climbs
    # One that starts again each day never gets far, and a load on a timer may look the same.
    anew = steadiness > 0.2 and np.count_nonzero(restarts) >= max(3, swings / 4)
    doubtful = anew or periodic or (moving and _sums_a_load(values, usual))
    return max(evidence, 0) if doubtful else evidence


def evidence_in_time(
    ticks: Ticks, zone: tzinfo | None, values: Floats, one_way: bool, wh: float = np.nan
) -> float:
    """As `counter_evidence`, with what the clock shows of a net register that is near zero.

    `one_way` says that the header names import or export, whose registers never run backwards.
    `wh` is the size of the values' unit, if that is known.
    """
    by_shape = counter_evidence(values)
    if by_shape >= 1:
        return by_shape
    return max(by_shape, _by_the_clock(ticks, zone, values, by_shape, wh) - 1.1 * one_way)


def could_be_register(wall: Ticks, wh: Floats) -> bool:
    """Return whether a few days' energy wanders as a net register near zero also does."""
    if not 5 <= len(wh) <= 100 or np.median(np.diff(wall)) < DAY_US / 6:
        return False
    return _by_the_clock(wall, None, wh, -np.inf, 1) > -4


def _by_the_clock(
    ticks: Ticks, zone: tzinfo | None, values: Floats, by_shape: float, wh: float
) -> float:
    wall, values = on_wall(ticks[:_MOST_ROWS], zone), values[:_MOST_ROWS]
    wall, values = wall[seen := ~np.isnan(values)], values[seen]
    if len(values) < 5 or not np.ptp(values):
        return -np.inf
    if hourly_restarts(wall, values).any():
        return np.inf if np.ptp(wall) > DAY_US / 1.5 else 0
    if (bought := top_ups(values)).any():
        return _runs_down(np.abs(np.diff(values)), bought)
    restart = monthly_restarts(wall, values)
    whole, step = unwound(values, restart), np.median(np.diff(wall))
    if step < DAY_US / 6:
        return 0 if by_shape > -9 and _rises_by_night(wall, whole) else -np.inf
    if step >= 2 * DAY_US or not np.ptp(whole):
        return -np.inf
    level, move = (np.median(np.abs(own)) * wh for own in (values, np.diff(whole)))
    if level > max(_LEAST_LIVELY_WH, 500 * move) and move > 0:
        return 1.5
    odds = float(_WANDERING @ wandering(values, restart, wh * DAY_US / step))
    # A spell of weather may do the same, so only a long file that restarts settles the case.
    return min(odds - 1.3, max(len(values) / 45, 0.5) if restart.any() else 0.5)


def _runs_down(sizes: Floats, bought: Flags) -> float:
    """A prepaid balance falls many times for each top-up, and by much the same each day.

    A load that fades after each start may pass for one, but its falls are of all sizes.
    """
    falls = sizes[~bought & (sizes > 0)]
    even = np.clip(4 * (0.5 - falls.std() / falls.mean()), -0.5, 1.5)
    return float(min(0.3 * len(falls) - 0.7 * bought.sum() - 1.5 + even, len(falls) / 40))


def _rises_by_night(wall: Ticks, values: Floats) -> bool:
    """A register rises in every hour of the night, and falls only under the sun.

    A load turns about then as at any time, unless a battery is charging, so this is no proof.
    """
    hourly = np.flatnonzero(np.diff(wall // HOUR_US, prepend=0))
    hour, moves = wall[hourly] // HOUR_US % 24, np.diff(values[hourly])
    dark = (hour <= 6) | (hour >= 20)
    night = moves[dark[1:] & dark[:-1]]
    return bool(len(night) >= 6 and night.min() > 0 and np.ptp(night) > 0.05 * night.max())


def wandering(values: Floats, restart: Flags, wh_a_day: float) -> list[float]:
    """Return what tells a net register near zero from a site's days, which scatter about a mean.

    A register gets far by small steps (von Neumann's ratio), each as large as a solar home's day.
    A site's odd day is undone by the next, and a register's is kept. `wh_a_day` is what a move of 1
    comes to, or NaN.
    """
    moves, rows = np.diff(whole := unwound(values, restart)), len(values)
    move = np.abs(moves).mean()
    size = np.nan_to_num(np.log10(move * wh_a_day / 10_000))
    return [
        1,
        np.log10(min(rows, 400) / 14),
        np.log10(whole.var() / np.mean(moves**2)),
        np.log10(np.clip(np.abs(values).max() / np.abs(moves).max(), 0.1, 30)),
        np.log10(np.clip(np.abs(values).mean() / move, 1, 30)),
        min(rows / 40, 1.5) * float(moves[1:] @ moves[:-1] / (moves @ moves)),
        min(odds_of_restarts(values, restart), 6),
        float(values.min() >= 0),
        np.clip(size + 0.3, -1, 0),
        np.clip(size - 0.5, 0, 1),
    ]


def changes_kind(values: Floats) -> bool:
    """Return whether a register's readings go on as energy per interval, or the other way round."""
    if (gaps := np.isnan(values)).any():
        values = values[~gaps]
    if len(values) < 50 or not 0 < 50 * min(values[[0, -1]]) < max(values[[0, -1]]):
        return False
    sides = np.split(values, [np.abs(np.diff(values)).argmax() + 1])
    low, high = sorted(sides, key=np.mean)
    if min(map(len, sides)) < 20 or not towers(high):
        return False
    return bool(np.ptp(low) and counter_evidence(high) > 1 and counter_evidence(low) < -4)


def could_be_steady(wh: float, hours: float, rows: int) -> bool:
    """Return whether a reading that never changes could be a load's, and not an idle register's.

    No real site is so steady. An estimate or an unmetered supply is, at a small, round figure.
    """
    is_round = any(np.isclose(float(f"{size:.2g}"), size, 1e-9) for size in (wh, wh / hours))
    return bool((is_round or rows < 4) and abs(wh) <= _MOST_STEADY_W * hours)


def is_register(wall: Ticks, watts: Floats) -> bool:
    """Return whether what is said to be power moves as only a running total does."""
    moves = np.diff(watts[:5_000])
    rises, falls = moves[moves > 0], np.count_nonzero(moves < 0)
    if len(rises) >= max(20, 100 * falls, len(moves) / 4 if falls else 0):
        return bool(rises.std() > 0.02 * rises.mean())  # and so is no ramp
    hourly = np.flatnonzero(np.diff(wall // HOUR_US, prepend=0))[:_GLANCE]
    wall, watts = wall[hourly], watts[hourly]
    if len(np.unique(watts)) < 6 or (len(watts) < 20 and np.ptp(wall) < 5 * DAY_US):
        return False
    if np.median(np.abs(watts)) > 100 * usual_high(np.abs(np.diff(watts))):
        return evidence_in_time(wall, None, watts, one_way=False) > -1
    by_shape = counter_evidence(watts)
    return 1 < by_shape < np.inf or (by_shape > -4 and _rises_by_night(wall, watts))


def _falls_only_to_restart(values: Floats) -> bool:
    moves = np.diff(values)
    rises, falls = moves[moves > 0], np.flatnonzero(moves < 0)
    if len(rises) < 8 or len(falls) > 0.25 * len(rises) or np.median(values) <= 0:
        return False
    if np.count_nonzero(values < -rises.min()) > 1:  # a flow that turns to export
        return False
    restarts = np.abs(values[falls + 1]) <= 3 * usual_high(rises)
    deep = int(np.count_nonzero(restarts & (values[falls + 1] < 0.75 * values[falls])))
    slips = max(1, 0.01 * len(rises), min(deep, 0.05 * len(rises)))  # or days of export
    return bool(deep and np.count_nonzero(~restarts) <= slips)


def _periodic_resets(values: Floats, moves: Floats) -> float:
    """Weigh a counter that starts again every so many rows, with few rises between; else 0.

    A load on a timer falls as regularly, but from the same height each time.
    """
    rises, falls = moves[moves > 0], np.flatnonzero(moves < 0)
    if len(falls) < 3 or not 2 * len(falls) <= len(rises) < 8 * len(falls):
        return 0
    regular = np.mean(np.diff(falls) == mode(np.diff(falls))) >= 0.8
    anew = np.mean(np.abs(values[falls + 1]) <= 2 * usual_high(rises)) >= 0.9
    if not (regular and anew) or len(np.unique(values[falls])) < 3:
        return 0
    return np.inf if len(falls) >= 30 and len(rises) > 2.5 * len(falls) else 0.5


def _sums_a_load(values: Floats, moves: Floats) -> bool:
    """Return whether values near zero are too smooth for a load, while their moves are not.

    A flow that is all one way keeps returning to its floor, and so is no such sum.
    """
    values = -values if values.max() <= 0 else values
    if len(moves) < 6 or 0 <= values[len(values) // 4 :].min() <= values[0] + usual_high(
        abs(moves)
    ):
        return False
    if not values[0]:  # it counts from the start of the file
        return _roughness(moves) < 1.1
    near_zero = values.min() < 0 or values[0] < 0.25 * values.max()
    smooth = turn_rate(moves) < 0.2 and _roughness(moves) < 0.6
    return bool(near_zero and smooth and _roughness(np.diff(moves)) > 0.7)


def _roughness(moves: Floats) -> float:
    """Return how much a move differs from the one before, for its size: 1 to 2 for a load."""
    return float(np.abs(np.diff(moves)).sum() / (np.abs(moves).sum() or 1))


def turn_rate(moves: Floats) -> float:
    """Return the share of moves that go the other way than the one before."""
    rising = moves[moves != 0] > 0
    return (1 + np.count_nonzero(np.diff(rising))) / (1 + len(rising))
