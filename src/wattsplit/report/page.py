"""A split, its bills and its findings as one page."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from wattsplit.appliances import label
from wattsplit.files import StrPath
from wattsplit.insight import (
    Bill,
    Changes,
    Insight,
    OpeningHours,
    Savings,
    Tariff,
    WhatIf,
    bill,
    find_changes,
    find_insights,
    summarise,
    things_to_do,
)
from wattsplit.insight.billing.bills import why_not_comparable
from wattsplit.insight.slots import Slots
from wattsplit.insight.usage import usage_of
from wattsplit.model import Model
from wattsplit.model.archive import BUILTIN
from wattsplit.readings import DAY, HOUR, MAINS, OTHER, describe_seconds, summary
from wattsplit.report.answer import Answer
from wattsplit.report.days import average_days
from wattsplit.report.loads import examples
from wattsplit.report.palette import INK, METER_RAMP, ramp
from wattsplit.report.periods import compare_periods
from wattsplit.report.shell import TIMELINE_SCRIPTS, render_page, write_page
from wattsplit.report.timeline import MAX_CELLS, Panel, Trace, pack, timeline
from wattsplit.splitting import Split

SCRIPTS = (*TIMELINE_SCRIPTS, ("wattsplit.report", "static/heatmaps.js"))
_MOST_MAPS = 12
# Notes that change what the whole report means. The others wait at its foot.
_WARNINGS = frozenset(
    {
        "all_zero",
        "doubtful_reading",
        "gas",
        "not_a_home",
        "one_appliance",
        "one_phase",
        "one_register",
        "only_export",
        "only_import",
        "solar_register",
        "unexplained_generation",
        "very_low",
    }
)


@dataclass(frozen=True, eq=False)
class Report:
    """The page about one split. The first bill prices its parts; any others are compared."""

    split: Split
    bills: Sequence[Bill] = ()
    insights: Sequence[Insight] = ()
    actions: Sequence[Insight] = ()  # the things to do
    what_if: WhatIf | None = None
    savings: Savings | None = None

    @classmethod
    def of(
        cls,
        split: Split,
        tariffs: Sequence[Tariff] = (),
        opening_hours: OpeningHours | str | None = None,
    ) -> "Report":
        """Price a split under each tariff, and look for its findings."""
        bills = [bill(split, tariff) for tariff in tariffs]
        insights = find_insights(split, next(iter(tariffs), None), opening_hours)
        return cls(split, bills, insights, things_to_do(split, bills, opening_hours, insights))

    def to_dict(self) -> dict[str, Any]:
        """Return what `wattsplit split --json` prints, with the bills and the findings."""
        summary = summarise(self.split, self.bills, self.insights)
        summary["changes"] = self.changes.to_dict()
        summary["things_to_do"] = [asdict(action) for action in self.actions]
        asked = {"what_if": self.what_if, "savings": self.savings}
        return summary | {name: answer.to_dict() for name, answer in asked.items() if answer}

    def html(self) -> str:
        """Return the page, which holds all that it needs."""
        return render_page("wattsplit.report", "report.html", scripts=SCRIPTS, **self.content)

    def save(self, path: StrPath) -> None:
        """Write the page, but never over a file that it was made from."""
        tariffs = (source for bill in self.bills for source in bill.tariff.sources)
        inputs = (*self.split.readings.sources, *self.split.model.sources, *tariffs)
        if self.savings and self.savings.weather:
            inputs += self.savings.weather.sources
        write_page(self.html(), path, (*inputs, *(self.what_if.sources if self.what_if else ())))

    def series(
        self, start: int | None = None, end: int | None = None, cells: int = MAX_CELLS
    ) -> dict[str, Any]:
        """Return the timeline's data, or that of one period in more detail: see `pack`."""
        return pack(self.split.readings, self._traces, self.clock, start, end, cells)

    @cached_property
    def answer(self) -> Answer:
        return Answer(self.split, self.bills[0] if self.bills else None)

    @cached_property
    def changes(self) -> Changes:
        return find_changes(self.split, self.bills[0].tariff if self.bills else None)

    @cached_property
    def clock(self) -> Slots:
        """The site's clock, as the findings take it from the file or from the first tariff."""
        zone = self.bills[0].tariff.tzinfo if self.bills else None
        return Slots.of(self.split.readings, zone).at_site(self.split.readings)

    @cached_property
    def content(self) -> dict[str, Any]:
        """What `report.html` shows."""
        split, answer, readings = self.split, self.answer, self.split.readings
        usage = usage_of(split, self.clock)
        series = self.series(cells=MAX_CELLS)
        source = summary.summarise(readings)
        notes = {note["message"]: note["name"] for note in source["findings"]}
        notes |= {n.message: n.name for n in split.findings}
        notes |= {n.message: n.name for bill in self.bills for n in bill.notes}
        start, end = self.clock.stamps(self.clock.edges[[0, -1]])
        steps = sorted({stretch.step for stretch in readings.stretches})
        extremes = "Highest and lowest reading" if answer.exports else "Highest reading"
        return {
            "answer": answer,
            "titles": answer.titles,
            "bills": self.bills,
            "why_not_comparable": why_not_comparable(self.bills),
            "insights": self.insights,
            "actions": self.actions,
            "what_if": self.what_if,
            "changes": self.changes,
            "savings": self.savings,
            "start": start,
            "last": end - pd.Timedelta(seconds=1),
            "zone": self.clock.zone,
            "source": source,
            "metered_days": usage.metered.sum() / DAY,
            "model": model_name(split.model),
            "steps": " or ".join(map(describe_seconds, steps)),
            "warnings": [message for message, name in notes.items() if name in _WARNINGS],
            "notes": [message for message, name in notes.items() if name not in _WARNINGS],
            "average_days": average_days(usage, self.clock, answer.metered_colours, answer.titles),
            "periods": compare_periods(usage, self.clock, answer.load_colours, answer.bill),
            "timeline": timeline(series, [Panel(extremes, 60, peaks=True), Panel("", 270)]),
            "loads": {n: examples(split, split.parts[n], self.clock) for n in split.described},
            "heat_maps": self._heat_maps() if series["step"] <= HOUR and answer.days >= 2 else [],
        }

    @cached_property
    def _traces(self) -> list[Trace]:
        """The parts in the order of their stack, then the meter, then its extremes."""
        answer, mains = self.answer, self.split[MAINS].to_numpy()
        traces = [
            Trace(label(self.answer.titles[part]), colour, self.split[part].to_numpy(), panel=1)
            for part, colour in answer.colours.items()
        ]
        traces.append(Trace("Meter", INK, mains, "hidden", panel=1))
        if answer.exports:
            traces.append(Trace("Lowest reading", "#8b97a2", mains, "line", "min"))
        return [*traces, Trace("Highest reading", "#5a6773", mains, "line", "max")]

    def _heat_maps(self) -> list[dict[str, Any]]:
        """Return a map of the meter, then one of each part that has a pattern of its own."""
        colours = self.answer.colours
        trace = {part: number for number, part in enumerate([*colours, MAINS])}
        meter = {"up": METER_RAMP, "down": ramp("#e29703"), "height": 220}
        maps = [{"part": MAINS, "figure": meter | {"trace": trace[MAINS]}}]
        rows = [row for row in self.answer.rows if row.part.is_appliance and row.part.by_hour]
        for row in sorted(rows, key=lambda row: -abs(row.kwh))[:_MOST_MAPS]:
            own, opposite = ramp(row.colour), ramp(colours[OTHER])
            up, down = (own, opposite) if row.kwh > 0 else (opposite, own)
            figure = {"trace": trace[row.part.name], "up": up, "down": down, "height": 140}
            maps.append({"part": row.part.name, "figure": figure})
        return maps


def model_name(model: Model) -> str:
    if model.sources == (BUILTIN,):
        return "The built-in model for homes"
    return f"Your own model, made with the {model.card.method} method"
