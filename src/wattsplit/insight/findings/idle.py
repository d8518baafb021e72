"""Findings on what runs when nobody needs it: always on, and outside opening hours."""

from collections.abc import Iterator

import numpy as np

from wattsplit import wording
from wattsplit.appliances import spoken
from wattsplit.errors import WattsplitError
from wattsplit.insight.findings.study import Insight, Study, describe_watts
from wattsplit.insight.schedule import OpeningHours
from wattsplit.insight.usage import JOULES
from wattsplit.readings import DAY
from wattsplit.readings.resample import Floats

_LEAST_W = 10
_FLOOR = 0.02  # the quantile of the meter that stands for its minimum, so that an outage does not


def always_on(study: Study) -> Iterator[Insight]:
    """What the load that never stops costs. A model without that part leaves it to the meter."""
    usage, pricing = study.usage, study.pricing
    # Prices that differ by weekday need a whole week to stand for a year.
    enough_days = 7 if pricing.calendar.versions[0].tariff.imports.periods else 1
    part = next((part for part in study.split.parts.values() if part.kind.steady), None)
    if part and part in study.ranges:
        kwh = usage.kwh[study.row(part)] * study.current(part)
        amount = study.amount(study.cost(part) if study.priced else kwh, part, enough_days)
    elif not part and not study.generates and usage.seen @ usage.timed:
        seen = (usage.seen > 0) & usage.timed
        floor = np.quantile(usage.imported[seen] / usage.seen[seen], _FLOOR)
        kwh = np.minimum(floor * usage.seen, usage.imported)
        amount = study.amount(kwh * pricing.import_price, None, enough_days)
    else:
        return
    watts = kwh.sum() * JOULES / (amount.days * DAY)
    if watts >= _LEAST_W and amount.days >= 0.95:
        verb = "costs" if study.priced else "uses"
        rest = part and not part.measured and study.split.has_circuits
        what = "What is always on" + " outside the measured circuits" * bool(rest)
        message = f"{what} draws {describe_watts(watts)} and {verb} {study.say(amount)}."
        yield study.insight("always_on", message, part, amount, watts=watts, kwh=kwh.sum())


def closed_share(study: Study, hours: OpeningHours) -> Floats:
    """Return the share of each slot in which the site is known to be closed."""
    slots, usage = study.slots, study.usage
    shut = np.append(0, np.tile(~hours.week.ravel(), 2).cumsum())  # minutes, since Monday
    start = (slots.weekday * DAY + slots.wall % DAY) / 60
    before, after = (
        np.interp(minute, np.arange(len(shut)), shut)
        for minute in (start, start + slots.seconds / 60)
    )
    return usage.timed * (after - before) * 60 / slots.seconds


def out_of_hours(study: Study, hours: OpeningHours) -> Iterator[Insight]:
    """What the site imports while it is closed. The meter shows that, so it has no range."""
    if study.in_utc:
        raise WattsplitError(
            f"{study.split.readings.name} is stamped in UTC, so its opening hours cannot be "
            f"placed. {wording.add_zone()}."
        )
    usage = study.usage
    if not usage.seen @ usage.timed:
        raise WattsplitError(
            f"{study.split.readings.name} has readings over an hour apart, which cannot be "
            f"divided by opening hours. {wording.leave_out('opening_hours')}, or get finer ones."
        )
    closed = closed_share(study, hours)
    kwh = float(usage.imported @ closed)
    if kwh <= 0:
        return
    cost = usage.imported * closed * study.pricing.import_price
    amount = study.amount(cost, None, seen=usage.seen * usage.timed)
    share, watts = kwh / (usage.imported @ usage.timed), kwh * JOULES / float(usage.seen @ closed)
    message = (
        f"{share:.0%} of the energy is bought outside opening hours, at {describe_watts(watts)} "
        f"on average. That {'costs' if study.priced else 'is'} {study.say(amount)}."
    )
    evidence = {"kwh": kwh, "share": share, "watts": watts, "opening_hours": hours.text}
    shares = {part: usage.bought[study.row(part)] @ closed / kwh for part in study.appliances}
    top = max(shares, key=lambda part: shares[part], default=None)
    if top and shares[top] * study.ranges[top][0] >= 0.1:
        message += f" About {shares[top]:.0%} of it goes to {spoken(top.title)}."
        evidence |= {"largest_part": top.name, "largest_share": shares[top]}
    yield study.insight("out_of_hours", message, None, amount, **evidence)
