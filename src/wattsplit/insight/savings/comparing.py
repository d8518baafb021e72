"""Choosing the days before and after a change, and working out what was saved between them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.insight.billing.tariff import Tariff
from wattsplit.insight.daily import Daily
from wattsplit.insight.period import on_clock, span_of
from wattsplit.insight.savings.baseline import (
    degree_day_terms,
    expect,
    season_terms,
    weekday_terms,
)
from wattsplit.insight.savings.counterfactual import Counterfactual, like_days
from wattsplit.insight.savings.result import Days, Savings
from wattsplit.insight.slots import Slots
from wattsplit.insight.usage import usage_of
from wattsplit.readings import DAY, OTHER, Finding
from wattsplit.readings.checks.doubt import doubts_about
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags
from wattsplit.splitting import Split
from wattsplit.weather import Weather

_YEAR, _MOST_MISSING = 365, 37  # days: CalTRACK's baseline
_LEAST_BEFORE, _LEAST_AFTER = 28, 7
_BEYOND_C, _MOST_BEYOND = 2.0, 0.1  # how far, and how often, a short baseline may be extrapolated
_SEASON_WAVES = 3


def find_savings(
    split: Split, change: Any, weather: Weather | None = None, tariff: Tariff | None = None
) -> Savings:
    """Return what was saved from the date `change` on, against the year before it."""
    slots = Slots.of(split.readings, tariff.tzinfo if tariff else None).at_site(split.readings)
    usage = usage_of(split, slots)
    daily, dates = Daily.of(usage, slots), slots.dates
    moment = np.array([on_clock(slots, span_of(change)[0])])
    date = (slots.on_wall(moment)[0] // DAY).astype("M8[D]")
    temperature = weather.daily(dates, slots.zone) if weather else np.zeros(len(dates))
    before, after = _sides(split, daily, date, ~np.isnan(temperature), weather)
    sufficient = bool(before.sum() >= _YEAR - _MOST_MISSING)

    terms, points = weekday_terms(dates), dict[str, float]()
    if weather:
        if not sufficient:
            _check_like_weather(temperature[before], temperature[after])
        degree_days, points = degree_day_terms(temperature, daily.net, terms, before)
        terms = np.hstack([terms, degree_days])
    elif sufficient:
        terms = np.hstack([terms, season_terms(dates, _SEASON_WAVES)])
    parts = daily.comparable(before | after)
    kwh = np.array([*parts.values(), daily.net])
    fitted = expect(kwh, terms, before, after)
    expected, actual = (own * daily.cover[after] for own in (fitted.kwh, kwh[:, after]))
    table = _table(
        split, [*parts], expected.sum(axis=1), actual.sum(axis=1), fitted.margin, weather
    )

    by_day = {"days": 1, "expected_kwh": expected[-1], "actual_kwh": actual[-1]}
    months = pd.Index(dates[after].astype("M8[M]").astype(str), name="month")
    savings = Savings(
        str(date),
        _days(dates[before]),
        _days(dates[after]),
        **{str(name): float(value) for name, value in table.iloc[-1].items()},  # type: ignore[arg-type]
        parts=table.iloc[:-1],
        months=pd.DataFrame(by_day, months).groupby("month").sum(),
        sufficient=sufficient,
        weather=weather,
        balance_points=points,
        notes=(),
    )
    savings = replace(savings, notes=tuple(_notes(split, savings, int(np.sum(dates >= date)))))
    if tariff is None:
        return savings
    likes = like_days(daily, temperature, before, after)
    without = Counterfactual(split, slots, usage, [*parts], np.flatnonzero(after), likes)
    return without.priced(savings, tariff)


def _sides(
    split: Split, daily: Daily, date: np.datetime64, has_weather: Flags, weather: Weather | None
) -> tuple[Flags, Flags]:
    """Return the days of the year before the change, and those from it on, that can be used."""
    read, dates = ~np.isnan(daily.net), daily.dates
    before, after = read & (dates < date) & (dates >= date - _YEAR), read & (dates >= date)
    for side, days, least in (("before", before, _LEAST_BEFORE), ("after", after, _LEAST_AFTER)):
        if days.sum() < least:
            raise WattsplitError(
                f"{split.readings.name} has {days.sum()} whole day(s) {side} {date}, and at least "
                f"{least} are needed. It runs from {dates[0]} to {dates[-1]}: check the date of "
                "the change, or export a longer period."
            )
        if weather and (known := np.sum(days & has_weather)) < max(least, days.sum() / 2):
            raise WattsplitError(
                f"the weather ({weather.name}) covers {known} of the {days.sum()} days {side} "
                f"{date}. Give weather from {dates[before][0]} to {dates[-1]}."
            )
    return before & has_weather, after & has_weather


def _check_like_weather(before: Floats, after: Floats) -> None:
    low, high = before.min(), before.max()
    if np.mean((after < low - _BEYOND_C) | (after > high + _BEYOND_C)) > _MOST_BEYOND:
        raise WattsplitError(
            f"the {len(before)} days before the change had means of {low:z.0f} to {high:z.0f} °C, "
            f"and cannot stand for those after it, of {after.min():z.0f} to {after.max():z.0f} °C. "
            "Export a full year before the change, or end the period sooner."
        )


def _table(
    split: Split,
    names: list[str],
    expected: Floats,
    actual: Floats,
    margin: Floats,
    weather: Weather | None,
) -> pd.DataFrame:
    """Return a row for each part, and a last one for the meter."""
    saved = expected - actual
    energy = split.energy.loc[names, ["kwh_low", "kwh_high", "kwh"]].to_numpy()
    # A part's saving is as doubtful as its own size, and `other` takes what the parts get wrong.
    factors = energy[:-1, :2] / np.where(energy[:-1, 2:], energy[:-1, 2:], 1) - 1
    doubts = np.abs(np.sort(saved[:-2, None] * factors)).T
    doubts = np.c_[doubts, np.linalg.norm(doubts, axis=1)[::-1], [0, 0]]
    low, high = saved + np.hypot(margin, doubts) * [[-1], [1]]
    if not weather:  # which may then be all that changed a load that follows it
        parts = (split.parts[name] for name in names)
        unsure = saved[:-1] * [part.kind.seasonal for part in parts]
        unsure = np.append(unsure, unsure.sum())
        low, high = low - unsure.clip(min=0), high - unsure.clip(max=0)
    columns = {"saved_kwh": saved, "saved_low": low, "saved_high": high}
    columns |= {"expected_kwh": expected, "actual_kwh": actual}
    return pd.DataFrame(columns, pd.Index([*names[:-1], OTHER, ""], name="part")).round(6)


def _days(dates: np.ndarray) -> Days:
    return Days(str(dates[0]), str(dates[-1]), len(dates))


def _notes(split: Split, savings: Savings, days_since: int) -> Iterator[Finding]:
    yield from doubts_about(split.readings)
    if not savings.weather:
        message = (
            "This is not adjusted for the weather: each season is compared with the same one "
            "before the change, however warm or cold it was."
            if savings.sufficient
            else "This is not adjusted for the weather or the season, and either may be the cause."
        )
        yield Finding("not_weather_adjusted", message)
    if not savings.sufficient:
        message = (
            f"Only {savings.before.days} days before the change could be used. The CalTRACK "
            f"method asks for {_YEAR - _MOST_MISSING} of the last {_YEAR}."
        )
        yield Finding("short_baseline", message, {"days": savings.before.days})
    if (missing := days_since - savings.after.days) > 1:  # the last is often cut short
        message = (
            f"{missing} days since the change lack readings{' or weather' * bool(savings.weather)}."
            " What they saved is not counted."
        )
        yield Finding("days_left_out", message, {"days": missing})
    if split.readings.export_kwh > 0.001 * split.readings.import_kwh:
        message = "The figures are net of export, and a sunnier spell counts as a saving."
        yield Finding("net_of_export", message)
