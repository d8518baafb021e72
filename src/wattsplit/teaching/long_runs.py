"""Taking in a water heater's long runs, where only short ones were marked.

Its tank is kept warm for minutes and refilled for an hour, at one power. For other machines such
runs are too often a look-alike's, and this does harm.
"""

import numpy as np

from wattsplit.model.judges import builtin_judges, relu
from wattsplit.readings import Array, Grid
from wattsplit.readings.runs import sums
from wattsplit.second_look.candidates import FINE_STEP, Pairs, likely_runs
from wattsplit.splitting.profile import HOME_W
from wattsplit.teaching.levels import Evidence
from wattsplit.teaching.matching import Match, Matcher

_FAR_LONGER = 3  # times the longest mark
_ALIKE = 0.15  # as a logarithm: how far from the appliance's power a run may seem
_PAIRED = 0.4  # the least chance that a rise and a fall are one run
_MOSTLY, _LEAST_CHANCE = 0.2, 0.04  # all but this share of a run's rows have that chance
_SEVERAL, _ADDED = 3, 2  # long runs that it takes, and those that become marks
_LEAST_MISSED = 0.05  # in them, as a share of the lesson's energy
_MOST_GAINED = 3  # times their energy: a lesson that gains more has taken in another machine


def with_long_runs(found: Match, seen: Array, matcher: Matcher) -> Match:
    """Return the match with some far longer runs taken for marks, if it half finds several.

    The network wavers all through such a run, and gives most other machines next to no chance.
    The model's estimate so far, `seen` in the lesson's rows, may vouch for a run too.
    """
    marked, watts = found.marked, found.trace.watts
    chance = np.maximum(found.trace.chance, seen > found.level.watts / 2)
    spans = _long_runs(found, chance) if marked.mains.step <= FINE_STEP else []
    missed = sum(relu(found.level.watts - watts[first:stop]).sum() for first, stop in spans)
    if len(spans) < _SEVERAL or missed < _LEAST_MISSED * watts.sum():
        return found
    more = marked._replace(spans=np.vstack([marked.spans, spans[:_ADDED]]))
    level = Evidence.of(more).level(matcher.level)
    signature = matcher.describe(more, level)
    trace = matcher.follow(marked.mains.watts, level, signature).only(found.observed)
    held = found.level.watts * sum(stop - first for first, stop in spans)
    if trace.watts.sum() - watts.sum() > _MOST_GAINED * held:
        return found
    gained = float(np.log((trace.watts.sum() + level.watts) / (watts.sum() + level.watts)))
    return found._replace(level=level, signature=signature, trace=trace, gained=gained)


def _long_runs(found: Match, chance: Array) -> list[tuple[int, int]]:
    """Return the rows of long runs at the appliance's power that may be its own, likeliest first.

    None overlaps a mark or another.
    """
    (mains, marks, _), level_w = found.marked, found.level.watts
    pairs = Pairs(mains.watts, Grid(0, mains.step, len(mains.watts)), level_w / HOME_W, False, [])
    runs = likely_runs(pairs, builtin_judges().pair, ())
    spans = (np.array([runs.starts, runs.ends]).T / mains.step).round().astype(int)
    alike = (np.abs(np.log(runs.level / level_w)) < _ALIKE) & (runs.chance > _PAIRED)
    alike &= np.diff(spans)[:, 0] > _FAR_LONGER * np.diff(marks).max()
    spans, paired = spans[alike], runs.chance[alike]
    likely = paired * sums(chance, *spans.T) / np.diff(spans)[:, 0]
    taken, kept = np.zeros(len(mains.watts), bool), []
    taken[np.r_[tuple(found.marked.rows)]] = True
    for first, stop in spans[np.argsort(-likely)].tolist():
        wavers = np.quantile(chance[first:stop], _MOSTLY) > _LEAST_CHANCE
        if wavers and not taken[first:stop].any():
            taken[first:stop] = True
            kept.append((first, stop))
    return kept
