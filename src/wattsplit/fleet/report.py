"""The fleet's report: load by end use and hour, the system peak, and who has what."""

from typing import Any

import pandas as pd

from wattsplit.appliances import kind_of
from wattsplit.fleet.inputs import as_text
from wattsplit.fleet.meter_result import ONLY_MEASURED
from wattsplit.fleet.result import Fleet
from wattsplit.readings import MAINS, OTHER
from wattsplit.report.charts import Figure, bars
from wattsplit.report.palette import colours
from wattsplit.report.shell import render_page

TOP_SHARE = 0.01  # of the half-hours, which count as the system's highest


def fleet_page(fleet: Fleet) -> str:
    """Return the report as one HTML file."""
    failures = [[as_text(cell) for cell in failure] for failure in fleet.first_failures]
    context = _findings(fleet) if fleet.meters else {}
    return render_page("wattsplit.fleet", "fleet.html", fleet=fleet, failures=failures, **context)


def _findings(fleet: Fleet) -> dict[str, Any]:
    totals, energy = fleet.totals, fleet.energy
    appliances = energy.drop(OTHER).sort_values("kwh", key=abs, ascending=False)
    parts = [*appliances.index[appliances["found"] > 0], OTHER]
    palette = colours(parts)
    # What never stops lies at the bottom of a stack, so that the shapes above it can be read.
    stack = sorted(parts, key=lambda part: (not kind_of(part).steady, part != OTHER))
    day = totals.day[stack].rename(index="{:02}:00".format)
    used = energy["kwh"].clip(lower=0)
    return {
        "colours": palette,
        "energy": energy.loc[parts].assign(share=used.where(used > 0) / used.sum()),
        "used": used.sum(),
        "day_chart": bars(day, palette, "W"),
        "month_chart": _month_chart(fleet.load, stack, palette),
        "peak": _peak(fleet, parts, stack, palette),
        "equipment": appliances.loc[[not kind_of(part).steady for part in appliances.index]],
        "unseen": [
            part for part in totals.columns[1:] if part not in (*energy.index, *ONLY_MEASURED)
        ],
        "left_out": fleet.meters - sum(load.meters for load in totals.system.values()),
    }


def _month_chart(load: pd.DataFrame, stack: list[str], palette: dict[str, str]) -> Figure | None:
    months = pd.DatetimeIndex(load.index).tz_localize(None).to_period("M")
    by_month = load.groupby(months)
    sums = by_month.sum()[by_month.size() >= 48]  # not the few hours that zones add at either end
    if len(sums) < 2:
        return None
    every = pd.period_range(sums.index[0], sums.index[-1])
    watts = sums[stack].div(sums["meters"], axis=0).reindex(every)
    return bars(watts.set_axis(every.strftime("%b %Y")), palette, "W")


def _peak(
    fleet: Fleet, parts: list[str], stack: list[str], palette: dict[str, str]
) -> dict[str, Any]:
    load, peak, start = fleet.load, fleet.peak, fleet.peak_start
    top = load.nlargest(max(1, round(TOP_SHARE * len(load))), MAINS)
    # What the meters that were read at the peak would draw at a mean moment.
    usual = load.sum() / load["meters"].sum() * peak["meters"]
    table = pd.DataFrame({"peak": peak, "top": top.mean(), "usual": usual})
    table["rise"] = table["peak"] - table["usual"]
    by_part = table.loc[parts].sort_values("peak", ascending=False)
    named = by_part["rise"].where(by_part["peak"] > 0).drop(OTHER)
    that_day = load[pd.DatetimeIndex(load.index).date == start.date()]
    times = pd.DatetimeIndex(that_day.index).strftime("%H:%M")
    times = times.where(~times.duplicated(), times + " again")  # when the clock is put back
    scale, unit = (1e6, "MW") if abs(peak[MAINS]) >= 1e6 else (1e3, "kW")
    return {
        "start": start,
        "meters": int(peak["meters"]),
        "mains": table.loc[MAINS],
        "parts": by_part,
        "driver": named.idxmax() if named.max() > 0.05 * abs(peak[MAINS]) else None,
        "top_count": len(top),
        "chart": bars((that_day[stack] / scale).set_axis(times), palette, unit),
    }
