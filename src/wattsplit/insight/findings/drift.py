"""A steady load that has come to use more, such as a fridge that runs ever longer."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit.appliances import spoken
from wattsplit.insight.findings.study import Amount, Insight, Study, describe_watts
from wattsplit.insight.usage import JOULES
from wattsplit.readings import DAY
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Ticks
from wattsplit.splitting import Part

LEAST_DAYS = 21
_RISE = 1.4  # summer alone lifts a fridge by up to a third
_RISE_ON_LAST_YEAR = 1.2
_STEADY = 0.4  # the most that the middle half of the earlier days may spread, over their median
_LEAST_W = 5
_COLD = "refrigeration"
_COLD_ADVICE = " Check its door seal, its ice and the air around it."


class Drift(NamedTuple):
    """The days that are compared, and their median watts."""

    before: Ticks
    lately: Ticks
    before_w: float
    lately_w: float


def can_drift(part: Part) -> bool:
    """Return whether a rise would say something of a load, and not of the weather or of habits."""
    return part.kind.group == _COLD or not (part.kind.seasonal or part.kind.year_round)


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


def drifts(study: Study) -> list[Insight]:
    """Report the appliances that have drifted, or else a rise that only the meter can show."""
    return [*_of_appliances(study)] or [*_of_quiet_hours(study)]


def quiet_watts(study: Study) -> Floats:
    """Return the mean import in each day's quietest three hours; NaN where that is not known.

    At a site that generates, only the hours from 21:00 to 03:00 are looked at.
    """
    slots, usage = study.slots, study.usage
    block, size = slots.day * 8 + slots.minute // 180, len(slots.dates) * 8
    seen = np.bincount(block, usage.seen * usage.timed, size)
    watts = np.bincount(block, usage.imported * usage.timed, size) * JOULES / seen.clip(min=1)
    watts = np.where(seen >= 0.6 * 3 * 3600, watts, np.nan).reshape(-1, 8)
    if not study.generates:
        return watts.min(axis=1)
    return watts[:, [0, -1]].min(axis=1) * (np.nan if study.in_utc else 1)


def _of_appliances(study: Study) -> Iterator[Insight]:
    """A rise counts only if the range of the last days' use lies wholly above the earlier level."""
    usage = study.usage
    for part in filter(can_drift, study.appliances):
        row = study.row(part)
        if not (drift := drift_in(study.daily.of_part(part.name) * JOULES / DAY)):
            continue
        recent = _recent(study, drift)
        kwh = usage.kwh[row, recent].sum()
        low, high = (bound / kwh for bound in _range(study, part, recent))
        if low * drift.lately_w <= drift.before_w:
            continue
        cost = (study.cost(part) if study.priced else usage.kwh[row])[recent].sum()
        total = float(cost * (1 - drift.before_w / drift.lately_w))
        days = float(usage.part_seen[row, recent].sum() / DAY)
        per_year = total / days * 365.25 if study.same_all_year else None
        amount = Amount(total, per_year, days, low, high, extrapolated=True, latest=True)
        yield _report(study, drift, part, amount, _COLD_ADVICE * (part.kind.group == _COLD))


def _of_quiet_hours(study: Study) -> Iterator[Insight]:
    if not (drift := drift_in(quiet_watts(study))):
        return
    recent, usage = _recent(study, drift), study.usage
    more_kwh = (drift.lately_w - drift.before_w) * usage.seen[recent] / JOULES
    seasonal = (
        part for name in study.split.found if (part := study.split.parts[name]).kind.seasonal
    )
    if sum(max(_range(study, part, recent)[1], 0) for part in seasonal) > more_kwh.sum() / 2:
        return  # heating or cooling may explain it
    total = np.minimum(more_kwh, usage.imported[recent]) @ study.pricing.import_price[recent]
    days = float(usage.seen[recent].sum() / DAY)
    amount = Amount(float(total), None, days, 1.0, 1.0, extrapolated=False, latest=True)
    advice = " Look for something left on or running longer, such as a freezer or the heating."
    yield _report(study, drift, None, amount, advice)


def _recent(study: Study, drift: Drift) -> Ticks:
    day = study.slots.day
    return np.flatnonzero((day >= drift.lately[0]) & (day <= drift.lately[-1]))


def _range(study: Study, part: Part, at: Ticks) -> tuple[float, float]:
    start, end = study.slots.stamps(study.slots.edges[[at[0], at[-1] + 1]])
    return study.split.kwh_range(part.name, start, end - pd.Timedelta(microseconds=1))


def _report(study: Study, drift: Drift, part: Part | None, amount: Amount, advice: str) -> Insight:
    first, last, since = study.slots.dates[[*drift.before[[0, -1]], drift.lately[0]]]
    power = describe_watts(drift.lately_w)
    now = (
        f"{spoken(part.title)} now draws {power} on average"
        if part
        else f"The quietest hours of the day now draw {power}"
    )
    message = (
        f"{now}, {drift.lately_w / drift.before_w - 1:.0%} more than from {first} to {last}. "
        f"{'The rise' if part else 'Round the clock, the rise'} "
        f"{'costs' if study.priced else 'is'} {study.say(amount)}.{advice}"
    )
    watts = {"before_w": drift.before_w, "lately_w": drift.lately_w}
    dates = {"before_from": str(first), "before_to": str(last), "lately_from": str(since)}
    return study.insight("drift" if part else "base_drift", message, part, amount, **watts, **dates)
