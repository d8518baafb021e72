"""Getting the energy out of a cumulative register, whatever it or its logger did."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattsplit.readings.resample import HOUR, Floats, Grid
from wattsplit.readings.runs import runs
from wattsplit.readings.steps import (
    DAY_US,
    HOUR_US,
    MINUTE_US,
    ROUND_STEPS,
    SECOND_US,
    Flags,
    Spans,
    Ticks,
    find_spans,
    mode,
)

_GLITCH_ROWS = 5  # a wrong value that lasts longer must be undone by a jump that no load explains
_FLICKER_ROWS = 12  # after a reset, in which the old total may come back
_FINE_WATTS = 100  # one count in a row may be worth this much,
_FINE_SHARE = 0.25  # or this share of the mean power


class Counted(NamedTuple):
    """What a counter shows. `watts` is NaN across gaps, whose energy is in `gap_wh`."""

    spans: Spans
    watts: Floats
    gap_wh: Floats
    coarse: list[Grid]  # where it must be averaged, and to which step
    resets: int
    glitches: int


def runs_backwards(wh: Floats) -> bool:
    """Return whether a counter is a net register. Noise and resets fall for one row at a time."""
    if not (wh[1:] < wh[:-1]).any():
        return False
    moves = np.diff(seen := wh[~np.isnan(wh)])
    moves, after = moves[moves != 0], seen[1:][moves != 0]
    size = np.abs(moves)
    to_zero = (after >= 0) & (size > 2 * np.maximum(after, usual_high(moves[moves > 0])))
    falling = (moves < 0) & ~(to_zero & (seen.min() >= 0))  # a reset may take two rows
    running, falls = np.count_nonzero(falling[1:] & falling[:-1]), np.count_nonzero(falling)
    below_zero = falls > 2 and max(seen[0], seen[-1]) < 0  # where no reset leads
    if below_zero or running > max(2, min(0.02 * len(moves), 0.3 * falls)):
        return True
    if falls < max(3, 0.05 * len(moves)):
        return False
    fall, usual = np.median(size[falling]), np.median(size)  # lone days of export are no noise
    most = max(3 * usual, moves.max() * (running > 1))
    return bool(max(0.1 * usual, 2 * size.min()) < fall < most and towers(wh))


def failed_reads(wh: Floats) -> Flags:
    """Return the zeros, however many, that a logger wrote among a lifetime total's readings."""
    zeros = wh == 0
    rest = wh[np.abs(wh) > 0] if zeros.any() else wh[:0]
    if len(rest) < 8:
        return zeros & False
    moves = np.abs(np.diff(rest))
    return zeros & bool(rest.min() > 100 * (usual_high(moves[moves > 0]) or 1000))


def _misreads(wh: Floats) -> Flags:
    """Return a lifetime total's readings that stray far from those on both sides of them.

    The median of a few readings running is the middle one, across a reset too.
    """
    sizes = np.abs(np.diff(wh))
    if len(wh) < 20 or not towers(wh) or wh.min() < 0.05 * np.median(wh):
        return np.zeros(len(wh), bool)
    high = min(usual_high(sizes[sizes > 0]), 10 * np.median(sizes[sizes > 0]))
    suspects = np.flatnonzero(np.maximum(np.append(sizes, 0), np.append(0, sizes)) > 10 * high)
    around = wh[(suspects[:, None] + np.arange(-3, 4)).clip(0, len(wh) - 1)]
    strays = suspects[np.abs(wh[suspects] - np.median(around, axis=1)) > 10 * high]
    return np.bincount(strays, minlength=len(wh)) > 0


def _one_total(wh: Floats) -> Floats:
    """Return one total, where a column shows whichever of two tariffs' registers is counting."""
    moves = np.diff(wh)
    high = 20 * np.median(moves[moves > 0][:5000]) if (moves > 0).any() else np.inf
    leaps = np.flatnonzero(np.abs(moves) > high)
    if len(leaps) < 4 or np.median(np.diff(leaps)) < 4 or wh.min() < high:
        return wh
    resumed = wh[leaps[1:] + 1] - wh[leaps[:-1]]  # each goes on from where it was last shown
    if not ((resumed >= 0) & (resumed <= high)).all():
        return wh
    moves[leaps] = np.append(0, resumed)
    return wh[0] + np.append(0, moves.cumsum())


def rescaled_at(wh: Floats) -> int:
    """Return the row from which a register goes on at ten times its size or more; else 0."""
    for row in np.flatnonzero((wh[1:] > 9.9 * wh[:-1]) & (wh[:-1] > 0))[-1:] + 1:
        decades, after = np.log10(wh[row] / wh[row - 1]), wh[row:]
        lasts = len(after) > _GLITCH_ROWS and after.min() >= wh[row]
        lifetime = 0 < usual_high(np.diff(after)) < 0.01 * wh[row]
        if lasts and lifetime and abs(decades - round(decades)) < 0.001:
            return int(row)
    return 0


def top_ups(wh: Floats) -> Flags:
    """Return the moves that top up a prepaid balance, which otherwise only runs down to zero."""
    moves = np.diff(wh := wh[~np.isnan(wh)])
    none = np.zeros(len(moves), bool)
    if not len(moves) or (wh.min() < 0 < wh.max()):
        return none
    moves = moves if wh.max() > 0 else -moves  # it may have been turned over
    falls, rises = -moves[moves < 0], moves[moves > 0]
    if not 0 < 2 * len(rises) <= len(falls) or len(falls) < 5:
        return none
    # Small rises, or any far from zero, would be import under a register that runs backwards.
    large = rises.min() > max(1.5 * np.median(falls), np.abs(wh).min() / 5)
    return moves > 0 if large else none


def hourly_restarts(stamps: Ticks, wh: Floats) -> Flags:
    """Return the moves in which a counter starts again, if it does so at one minute of each hour.

    It need not fall then, since the new count may already have passed the last hour's. A load on
    a timer falls as regularly, but also falls a little at other times, or repeats itself.
    """
    moves, none = np.diff(wh[:2000]), np.zeros(max(len(wh) - 1, 0), bool)
    minutes = stamps[1:2000][moves < 0] % HOUR_US // MINUTE_US
    if len(minutes) < 4 or np.mean(minutes == (minute := mode(minutes))) < 0.98 or wh.min() < 0:
        return none
    restart = np.diff((stamps - minute * MINUTE_US) // HOUR_US) > 0
    anew, rises = wh[1:][restart], np.diff(wh)[~restart]
    if not 3 < 0.9 * len(anew) <= len(rises) or len(minutes) < 0.4 * restart[:2000].sum():
        return none
    alike = rises.mean() / 2 < anew.mean() < 2 * rises.mean()  # each is one row's energy
    return restart if alike and rises.std() > 0.15 * rises.mean() else none


def monthly_restarts(stamps: Ticks, wh: Floats) -> Flags:
    """Return the moves in which a net counter starts again from zero, as each month begins.

    Its stamps may be in UTC, or give the day that a reading closes, so that is known to a day.
    """
    moves, restart = np.diff(wh), np.zeros(max(len(wh) - 1, 0), bool)
    first, last = (stamps[[0, -1]] + DAY_US // 2).view("M8[us]").astype("M8[M]")
    if first == last or np.count_nonzero(moves < 0) <= 2 * (last - first).astype(int):
        return restart
    gain, high = np.abs(moves) - np.abs(wh[1:]), usual_high(np.abs(moves[moves != 0]))
    for start in np.arange(first + 1, last + 1).astype("M8[us]").view(np.int64):
        low, end = stamps[1:].searchsorted([start - DAY_US // 2, start + DAY_US])
        near = gain[low : end + 1]
        restart[low + near.argmax()] = near.max() > 0
    # Each time it is back at zero, and once from far away. A daily reset or a dip does so again.
    leaps = np.abs(moves) > np.abs(moves[restart]).max(initial=0) / 1.5
    fresh = np.abs(wh[1:][restart]).max(initial=0) <= 2 * high
    clear = gain[restart].max(initial=0) > 1.5 * high and not (leaps & ~restart).any()
    clear |= restart.any() and moves[~restart].max(initial=0) <= 0 < moves[restart].min()
    if np.median(np.diff(stamps)) > DAY_US / 2:  # a fall over a whole day is no noise
        return restart & (fresh and (clear or odds_of_restarts(wh, restart) > 1))
    return restart & (fresh and clear and runs_backwards(unwound(wh, restart)))


def odds_of_restarts(wh: Floats, restart: Flags) -> float:
    """Return the log-odds that these moves are restarts: the reading is then like other moves."""
    moves = np.diff(wh)
    if restart.all() or not restart.any():
        return 0
    usual = np.median(moves[~restart])
    nearer = np.abs(moves - usual) - np.abs(wh[1:] - usual)
    return float(nearer[restart].mean() / (np.abs(moves[~restart] - usual).mean() or 1))


def unwound(wh: Floats, restart: Flags) -> Floats:
    """Return what a counter would show without these restarts."""
    return wh + np.append(0, np.cumsum(wh[:-1] * restart))


def usual_high(sizes: Floats) -> float:
    """Return the size that one in ten passes, or 0 if there are none."""
    some = sizes[:: 1 + 2 * (len(sizes) // 100_000)]
    return float(np.partition(some, at := (len(some) - 1) * 9 // 10)[at]) if len(some) else 0.0


def towers(values: Floats) -> bool:
    """Return whether the level is far above the moves, as a meter's lifetime total is."""
    moves = np.abs(np.diff(values))
    moves = moves[moves > 0]
    return bool(len(moves) and abs(np.nanmedian(values)) > 30 * np.median(moves))


def count(stamps: Ticks, wh: Floats, *, held: bool) -> Counted:
    """Return the power between a counter's readings, of which there are at least two."""
    falls, misread = (wh[1:] < wh[:-1]).any(), 0
    wh = _one_total(wh) if falls else wh
    if falls and (wrong := failed_reads(wh) | _misreads(wh)).any():
        stamps, wh, misread = stamps[~wrong], wh[~wrong], len(runs(wrong))
    if falls and (restart := hourly_restarts(stamps, wh)).any():
        moves, resets, glitches = np.where(restart, wh[1:], np.diff(wh)), int(restart.sum()), 0
        moves[moves < 0] = np.nan
    elif falls and (bought := top_ups(wh)).any():
        moves, resets, glitches = np.where(bought, np.nan, np.diff(wh)), int(bought.sum()), 0
    elif falls and (restart := monthly_restarts(stamps, wh)).any():
        moves, resets, glitches = np.where(restart, wh[1:], np.diff(wh)), int(restart.sum()), 0
    elif runs_backwards(wh):
        stamps, moves, resets, glitches = _net_moves(stamps, wh)
    else:
        fresh = ~stale if (stale := _stale(wh)).any() else slice(None)
        stamps, moves, resets, glitches = _rises(stamps[fresh], wh[fresh])
    waits, glitches = np.diff(stamps), glitches + misread
    found = find_spans(stamps, on_change=held)
    smallest = np.abs(moves[moves != 0]).min(initial=np.inf)
    # A counter that stood still, or moved by one count, hides nothing in the time between.
    known = found.ends[:-1] == stamps[1:]
    quiet = ~known & (np.abs(moves) <= (1.5 * smallest if held else 0)) & (waits <= 92 * DAY_US)
    known |= quiet
    grids = _trim(found.grids, int(stamps[-1]))
    coarse = []
    for step in {grid.step for grid in grids}:
        alike = [grid for grid in grids if grid.step == step]
        coarse += _coarsen(alike, stamps, np.where(known, moves, np.nan))
    watts = np.where(known, moves / (waits / HOUR_US), np.nan)
    for grid in [grid for grid in coarse if grid.step > HOUR]:  # whose rows stay hours
        rows = slice(*stamps[:-1].searchsorted([grid.start * SECOND_US, grid.end * SECOND_US]))
        block = (stamps[rows] // SECOND_US - grid.start) // grid.step
        backwards = np.nan_to_num(watts[rows]) < 0  # export is not set against import
        way = backwards[np.maximum.accumulate(np.arange(len(block)) * (moves[rows] != 0))]
        block = block + np.cumsum(np.diff(way, prepend=False))
        hours = np.where(np.isnan(watts[rows]), 0, waits[rows] / HOUR_US)
        energy, time = (np.bincount(block, w) for w in (np.nan_to_num(watts[rows]) * hours, hours))
        watts[rows] = energy[block] / np.where(hours > 0, time[block], np.nan)
    gap_wh = moves[~known & ~np.isnan(moves)]
    return Counted(Spans(stamps[:-1], stamps[1:], grids), watts, gap_wh, coarse, resets, glitches)


def flickering(wh: Floats) -> Flags:
    """Return the rows in which the total from before a reset is back, with any new count on top."""
    flickers = np.zeros(len(wh), bool)
    falls = np.flatnonzero(wh[1:] < 0.5 * wh[:-1])
    reset, again = falls[:-1], falls[1:]
    back = (wh[reset] <= wh[again]) & (wh[again] <= wh[reset] + wh[again + 1])
    for first, last in np.transpose([reset, again])[back & (again - reset <= _FLICKER_ROWS)]:
        rows = slice(first + 1, last + 1)
        old = wh[rows] >= wh[first]
        flickers[rows] = old & (wh[rows][~old] <= wh[last + 1]).all()  # the rest count on from it
    return flickers


def _stale(wh: Floats) -> Flags:
    """Return the rows that repeat an old total: after a reset, or while the counter was stuck."""
    moves = np.diff(wh)
    if len(rises := moves[moves > 0]) < 8:
        return np.zeros(len(wh), bool)
    high, stale = usual_high(rises), flickering(wh)
    still = runs(moves == 0, 3)
    still = still[still[:, 1] < len(moves)]
    for first, last in still[moves[still[:, 1]] > 10 * high].tolist():
        stale[first + 1 : last + 1] = wh[first] > 0 and moves[last] < 2 * high * (last - first)
    return stale


def _net_moves(stamps: Ticks, wh: Floats) -> tuple[Ticks, Floats, int, int]:
    """As `_rises`, for a register that runs backwards under export."""
    moves, waits = np.diff(wh), np.diff(stamps)
    high = usual_high(np.abs(moves[moves != 0]))
    to_zero = stamps[1:][(np.abs(wh[1:]) <= high) & (np.abs(moves) > 1.5 * high)]
    hours = np.bincount(to_zero % DAY_US // HOUR_US, minlength=1)
    often = max(2, 0.5 * len(to_zero), 0.2 * np.ptp(stamps) / DAY_US)
    if hours.max() >= often and np.median(np.abs(wh)) < 500 * high:
        day = (stamps - hours.argmax() * HOUR_US) // DAY_US  # it starts again each day
        restart = np.diff(day) > 0
        return stamps, np.where(restart, wh[1:], moves), int(restart.sum()), 0
    wild = np.abs(moves) > 10 * high * np.maximum(1, waits / np.median(waits))
    keep, glitches = np.ones(len(wh), bool), 0
    for out, back in pairwise(np.flatnonzero(wild).tolist()):
        if keep[out] and abs(moves[out] + moves[back]) < 0.5 * abs(moves[out]):
            keep[out + 1 : back + 1] = False
            glitches += 1
    stamps, wh = stamps[keep], wh[keep]
    moves, waits = np.diff(wh), np.diff(stamps)
    restart = (np.abs(wh[1:]) <= 2 * high) & (np.abs(moves) > 4 * high * waits / np.median(waits))
    moves[restart] = wh[1:][restart]
    swapped = _is_new_meter(np.abs(moves), waits)
    return stamps, np.where(swapped, np.nan, moves), int(np.sum(restart | swapped)), glitches


def _is_new_meter(moves: Floats, waits: Ticks) -> Flags:
    """Return the moves [Wh] that neither this site nor any home could have made in the time.

    A counter that was stuck catches up, so the time counts from its last move.
    """
    swapped = np.zeros(len(moves), bool)
    if not (moves > 20_000).any() or len(moved := np.flatnonzero(moves > 0)) < 8:
        return swapped
    hours = np.diff(waits.cumsum()[moved], prepend=0) / HOUR_US
    wh, watts = moves[moved], moves[moved] / (waits[moved] / HOUR_US)
    usual, peak = usual_high(watts), np.partition(watts, -4)[-4]
    beyond_site = wh / hours > max(10 * usual, 2 * peak)
    beyond_home = wh > np.minimum(50_000 + 5_000 * hours, np.maximum(20_000, 100_000 * hours))
    swapped[moved] = (beyond_site | (wh / hours > 200 * usual)) & beyond_home
    return swapped


def _trim(grids: list[Grid], end: int) -> list[Grid]:
    """Drop the rows after a counter's last reading."""
    sizes = [min(g.size, -((g.start * SECOND_US - end) // (g.step * SECOND_US))) for g in grids]
    return [g._replace(size=size) for g, size in zip(grids, sizes, strict=True) if size > 0]


def _rises(stamps: Ticks, wh: Floats) -> tuple[Ticks, Floats, int, int]:
    """Return the good readings' stamps, the energy between them, and the resets and glitches."""
    moves = np.diff(wh)
    rates = (moves / np.diff(stamps))[moves > 0]
    high_rate, high_rise = usual_high(rates), usual_high(moves[moves > 0])
    falls = np.flatnonzero(-moves > np.minimum(0.1 * np.abs(wh[:-1]), 20 * high_rise)) + 1
    leaps = np.flatnonzero(moves > 10 * np.maximum(high_rise, high_rate * np.diff(stamps))) + 1
    daily = _daily(stamps, falls)
    keep, restart = np.ones(len(wh), bool), np.zeros(len(wh), bool)
    for at in falls[~daily].tolist():
        fresh = 0 < wh[at] <= 3 * high_rise
        if keep[at] and keep[at - 1] and (wrong := _glitch(wh, at, leaps, fresh)):
            keep[wrong] = False
        else:
            restart[at] = keep[at]
    restart[falls[daily]] = True
    glitches = int(np.count_nonzero(np.diff(keep, prepend=True) & ~keep))
    stamps, wh, restart = stamps[keep], wh[keep], restart[keep][1:]
    moves, waits = np.diff(wh), np.diff(stamps)
    restart &= moves < 0
    # After a reset it shows what it has counted since; after a change of meter, nobody knows.
    unknown = wh[1:] > np.maximum(10 * high_rise, 2 * high_rate * waits)
    unknown |= wh[1:] > np.maximum(3 * high_rise, 0.5 * wh[:-1])  # it never went back to zero
    unknown[:-1] |= restart[1:]  # or is only on its way there
    moves[restart] = np.where(unknown, np.nan, wh[1:].clip(min=0))[restart]
    swapped = _is_new_meter(moves, waits)
    moves[swapped] = np.nan
    if (moves < 0).any():  # a small step back is noise: count only new highs
        level = np.maximum.accumulate(np.nancumsum(moves).clip(min=0))
        moves = np.where(np.isnan(moves), np.nan, np.diff(level, prepend=0).round(9))
    return stamps, moves, int(np.count_nonzero(restart | swapped)), glitches


def _daily(stamps: Ticks, falls: Ticks) -> np.ndarray:
    """Return which falls come at the time of day at which the counter starts again."""
    if len(falls) < 2:
        return np.zeros(len(falls), bool)
    if len(falls) > (stamps[-1] - stamps[0]) / HOUR_US * 0.8 > 6:
        return stamps[falls] % HOUR_US == mode(stamps[falls] % HOUR_US)  # it does so every hour
    hour = mode(stamps[falls] % DAY_US // HOUR_US) * HOUR_US
    # The last reading before the fall may be hours old, and summer time moves the hour.
    days_before = (stamps[falls - 1] - hour - 2 * HOUR_US) // DAY_US
    at_that_hour = (stamps[falls] - hour + HOUR_US) // DAY_US > days_before
    most_days = np.count_nonzero(at_that_hour) >= max(2, (stamps[-1] - stamps[0]) // DAY_US / 2)
    return at_that_hour & most_days


def _glitch(wh: Floats, at: int, leaps: Ticks, fresh: bool) -> slice | None:
    """Return the wrong rows behind the fall into row `at`: a dip, a spike, or none for a reset.

    `fresh` says that the counter could have counted that much from zero in one row.
    """
    half, near = (wh[at - 1] - wh[at]) / 2, 0 if fresh else _GLITCH_ROWS
    later, earlier = leaps[leaps.searchsorted(at, "right") :], leaps[: leaps.searchsorted(at)]
    for back in [*range(at + 1, min(at + near + 1, len(wh))), *later[:3].tolist()]:
        if wh[back] >= wh[at - 1] and wh[back] - wh[back - 1] >= half:
            return slice(at, back)
    for up in [*range(at - 1, max(at - near - 1, 0), -1), *earlier[-1:].tolist()]:
        if 0 < wh[up - 1] <= wh[at] and wh[up] - wh[up - 1] >= half:
            return slice(up, at)
    return None


def _coarsen(grids: list[Grid], stamps: Ticks, moves: Floats) -> list[Grid]:
    """Return slower clocks for these of one step, if single counts would pass for switching."""
    rows = stamps.searchsorted([(grid.start * SECOND_US, grid.end * SECOND_US) for grid in grids])
    wh = np.abs(np.concatenate([moves[low:high] for low, high in rows]))
    wh = wh[~np.isnan(wh)]
    if len(wh) < 8 or not (wh > 1e-6).any():
        return []
    step, one = grids[0].step, wh[wh > 1e-6].min()
    counts = wh / one
    whole = np.mean(np.abs(counts - counts.round()) < 0.1) > 0.9
    flickers = np.count_nonzero(np.abs(np.diff(counts.round())) == 1) > 0.1 * np.count_nonzero(wh)
    mean_watts = wh.sum() * 3600 / (step * sum(grid.size for grid in grids))
    least = one * 3600 / max(_FINE_WATTS, _FINE_SHARE * mean_watts) * 0.99
    if not (whole and flickers) or step >= least:
        return []
    fitting = (slower for slower in ROUND_STEPS if slower >= least and slower % step == 0)
    slower = next(fitting, max(step, ROUND_STEPS[-1]))
    return [grid.at_step(slower) for grid in grids]
