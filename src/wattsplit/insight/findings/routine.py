"""Each appliance's routine, in a sentence: how often, how long, how much and when."""

from collections.abc import Iterator

import numpy as np

from wattsplit.appliances import spoken
from wattsplit.insight.findings.study import Insight, Study
from wattsplit.insight.patterns import Runs
from wattsplit.insight.schedule import describe_minute
from wattsplit.readings import DAY, describe_seconds
from wattsplit.readings.runs import typical
from wattsplit.splitting import Part

_LEAST_RUNS = 3
_IN_RUNS = 0.8  # of its energy, for runs to describe an appliance
_UNLIKE = 2  # times the mean run: with most energy in larger ones, no run is typical
_LEAST_FOR_PATTERN = 10  # runs, or days
_LEAST_DAYS = 5  # for a pattern: one busy afternoon is none
_BUSY_HOURS = 6
_MOSTLY = 0.6


def routines(study: Study) -> Iterator[Insight]:
    """Describe each appliance's runs, or its daily use where no one run stands for them all."""
    for part in study.appliances:
        runs, days, current = study.runs(part), study.days(part), study.current(part)
        if days < 1 or study.is_gone(part):
            continue
        first = int(current.argmax())
        runs = Runs(*(own[runs.start >= study.slots.edges[first]] for own in runs))
        count, seconds = len(runs.start), (runs.end - runs.start).astype(float)
        kwh, endless = study.usage.kwh[study.row(part)] @ current, typical(seconds, runs.kwh) > DAY
        if count < _LEAST_RUNS and not endless:
            continue
        amount = study.amount(study.cost(part), part, 14 if part.kind.year_round else np.inf)
        if amount.per_year is not None:  # the whole sentence is then about a year, gaps and all
            days /= study.pace(study.usage.part_seen[study.row(part)] * current)
        kwh_a_day = kwh / days
        when, evidence = _when(study, part, days if endless else count)
        when += f", since {study.slots.dates[study.slots.day[first]]}" * (first > 0)
        # Means, unlike medians, multiply with the count to what was used.
        length, run_kwh = seconds.mean(), runs.kwh.mean()
        if (
            not part.loads  # whose runs are counted in their description
            and 2 * _step(study, part) <= length <= DAY
            and runs.kwh.sum() >= _IN_RUNS * kwh
            and typical(runs.kwh, runs.kwh) <= _UNLIKE * run_kwh
        ):
            message = (
                f"{spoken(part.title)} runs about {_how_often(count / days)}{when}. "
                f"A typical run takes {_how_long(length)} and {_how_much(run_kwh)}."
            )
            evidence |= {"runs": count, "run_minutes": length / 60, "run_kwh": run_kwh}
        else:
            message = f"{spoken(part.title)} uses about {_how_much(kwh_a_day)} a day{when}."
        message += f" It costs {study.say(amount)}." * study.priced
        priced = amount if study.priced else None
        yield study.insight("routine", message, part, priced, kwh_a_day=kwh_a_day, **evidence)


def _step(study: Study, part: Part) -> int:
    """Return the step that covers the most time, among those that show an appliance."""
    grids = [s.grid for s in study.split.readings.stretches if part.sees(s.step)]
    steps, seconds = np.array([(grid.step, grid.end - grid.start) for grid in grids]).T
    return int(typical(steps, seconds))


def _how_often(a_day: float) -> str:
    """Return a whole number of times, in the shortest period for which that is nearly right."""
    rates = (("day", a_day), ("week", 7 * a_day), ("month", 30.44 * a_day))
    near = ((unit, times) for unit, times in rates if abs(round(times) - times) <= 0.1 * times)
    unit, times = next(near, ("year", 365.25 * a_day))
    words = {0: "once", 1: "once", 2: "twice"}.get(round(times), f"{times:,.0f} times")
    return f"{words} a {unit}"


def _how_long(seconds: float) -> str:
    return describe_seconds(round(seconds / 60) * 60 if seconds > 90 else seconds)


def _how_much(kwh: float) -> str:
    return f"{kwh:,.{2 if kwh < 1 else 1}f} kWh" if kwh >= 0.1 else f"{kwh * 1000:.0f} Wh"


def _when(study: Study, part: Part, samples: float) -> tuple[str, dict[str, float]]:
    """Say in which hours and on which days most of its energy goes, if it has such a pattern."""
    slots, row = study.slots, study.row(part)
    kwh, seen = (own[row] * study.current(part) for own in (study.usage.kwh, study.usage.part_seen))
    hourly = np.bincount(slots.minute // 60, kwh, 24) / kwh.sum()
    weekend = slots.weekday >= 5
    weekend_share = float(kwh @ weekend / kwh.sum())
    evidence = {"busiest_hour": int(hourly.argmax()), "weekend_share": weekend_share}
    if samples < _LEAST_FOR_PATTERN or seen.sum() < _LEAST_DAYS * DAY:
        return "", evidence
    words = ""
    for length in range(1, _BUSY_HOURS + 1):
        shares = sum(np.roll(hourly, -hour) for hour in range(length))
        if np.max(shares) >= _MOSTLY:
            start = int(np.argmax(shares))
            end = study.clock(((start + length - 1) % 24 + 1) * 60)
            words = f" between {describe_minute(start * 60)} and {end}"
            break
    if min(seen @ weekend, seen @ ~weekend) >= 4 * DAY:
        words += " at weekends" * (weekend_share >= _MOSTLY) + " on weekdays" * (
            weekend_share < 0.05
        )
    return words and f", mostly{words}", evidence
