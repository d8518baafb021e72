"""A steady load that has come to use more, such as a fridge that runs ever longer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wattsplit.insight.kinds import follows_weather, is_cold, is_year_round, spoken
from wattsplit.insight.results import Insight
from wattsplit.insight.slots import DAY
from wattsplit.insight.study import Amount, Study, describe_watts
from wattsplit.insight.usage import JOULES
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Ticks

LEAST_DAYS = 21
_RISE = 1.4  # summer alone lifts a fridge by up to a third
_RISE_ON_LAST_YEAR = 1.2
_STEADY = 0.4  # the most that the middle half of the earlier days may spread, over their median
_LEAST_W = 5


class Drift(NamedTuple):
    """The days that are compared, and their median watts."""

    before: Ticks
    lately: Ticks
    before_w: float
    lately_w: float


def can_drift(part: str) -> bool:
    """Return whether a rise would say something of a load, and not of the weather or of habits."""
    return is_cold(part) or not (follows_weather(part) or is_year_round(part))


def drift_in(watts: Floats) -> Drift | None:
    """Look for a lasting rise in each day's mean watts, of which unknown ones are NaN.

    The last days are compared with the first third of the past year, and with the same weeks of
    the year before if there are any.
    """
    known = np.flatnonzero(~np.isnan(watts))
    days = known[known > known[-1] - 365] if len(known) else known
    if len(days) < LEAST_DAYS:
        return None
    before, lately = days[: len(days) // 3], days[-14 if len(days) >= 2 * LEAST_DAYS else -7 :]
    low, usual, high = np.quantile(watts[before], [0.25, 0.5, 0.75])
    least, now = np.quantile(watts[lately], [0.2, 0.5])
    last_year = known[(known >= lately[0] - 372) & (known <= lately[-1] - 358)]
    if (
        usual < _LEAST_W
        or high - low > _STEADY * usual
        or now < _RISE * usual
        or least < (1 + _RISE) / 2 * usual
        or (len(last_year) >= 14 and now < _RISE_ON_LAST_YEAR * np.median(watts[last_year]))
    ):
        return None
    return Drift(before, lately, float(usual), float(now))


def drifts(study: Study) -> Iterator[Insight]:
    """Report a rise only if the range of the last days' use lies wholly above the earlier level."""
    slots, usage = study.slots, study.usage
    for part in filter(can_drift, study.appliances):
        row = study.row(part)
        seen = np.bincount(slots.day, usage.part_seen[row])
        watts = np.bincount(slots.day, usage.kwh[row]) * JOULES / seen.clip(min=1)
        if not (drift := drift_in(np.where(seen >= 0.8 * DAY, watts, np.nan))):
            continue
        recent = (slots.day >= drift.lately[0]) & (slots.day <= drift.lately[-1])
        at = np.flatnonzero(recent)
        kwh = usage.kwh[row, at].sum()
        start, end = slots.stamps(slots.edges[[at[0], at[-1] + 1]])
        low, high = (end_kwh / kwh for end_kwh in study.split.kwh_range(part, start, end))
        if low * drift.lately_w > drift.before_w:
            yield _describe(study, part, drift, at, low, high)


def _describe(
    study: Study, part: str, drift: Drift, recent: Ticks, low: float, high: float
) -> Insight:
    row, usage = study.row(part), study.usage
    more_w = drift.lately_w - drift.before_w
    cost = (study.cost(part) if study.priced else usage.kwh[row])[recent].sum()
    total = float(cost * more_w / drift.lately_w)
    days = float(usage.part_seen[row, recent].sum() / DAY)
    per_year = total / days * 365.25 if study.same_all_year else None
    amount = Amount(total, per_year, days, low, high, extrapolated=True)
    first, last = study.slots.dates[drift.before[[0, -1]]]
    message = (
        f"{spoken(part)} now draws {describe_watts(drift.lately_w)} on average, "
        f"{more_w / drift.before_w:.0%} more than from {first} to {last}. "
        f"The rise {'costs' if study.priced else 'is'} {study.say(amount)}."
    )
    if is_cold(part):
        message += " Check its door seal, its ice and the air around it."
    return study.insight(
        "drift",
        message,
        part,
        amount,
        before_w=drift.before_w,
        lately_w=drift.lately_w,
        before_from=str(first),
        before_to=str(last),
        lately_from=str(study.slots.dates[drift.lately[0]]),
    )
