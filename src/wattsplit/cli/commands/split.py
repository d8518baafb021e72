"""`wattsplit split`."""

from collections.abc import Iterable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.console import (
    coverage_figure,
    figure,
    print_findings,
    print_json,
    print_table,
    say,
)
from wattsplit.cli.options import (
    CircuitOption,
    FromOption,
    HasNotOption,
    HasOption,
    JsonOption,
    MainsOnlyOption,
    MeterFiles,
    ModelOption,
    SiteOption,
    ToOption,
    names,
)
from wattsplit.cli.pricing import (
    OpeningHoursOption,
    PriceOption,
    TariffOption,
    load_tariffs,
    print_bills,
    print_insights,
)
from wattsplit.cli.reading import with_read_options
from wattsplit.errors import WattsplitError
from wattsplit.files import atomic_output, check_output

if TYPE_CHECKING:
    from wattsplit.insight import Bill, Changes
    from wattsplit.splitting import Split

ReportOption = Annotated[
    Path | None,
    typer.Option("--report", metavar="FILE.html", help="Write a page that works offline."),
]


@with_read_options
def split(
    meter: MeterFiles,
    model: ModelOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write every row's watts to a .parquet or .csv file.",
        ),
    ] = None,
    report: ReportOption = None,
    price: PriceOption = None,
    tariff: TariffOption = None,
    opening_hours: OpeningHoursOption = None,
    start: FromOption = None,
    end: ToOption = None,
    has: HasOption = None,
    has_not: HasNotOption = None,
    site: SiteOption = None,
    circuit: CircuitOption = None,
    mains_only: MainsOnlyOption = False,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Split a main meter into its appliances."""
    from wattsplit.home_assistant.door import read
    from wattsplit.model import load_model
    from wattsplit.splitting.measured import parse_names, split_measured
    from wattsplit.splitting.output import check_table_output

    chosen, tariffs = load_model(model), load_tariffs(price, tariff)
    hours = None
    if opening_hours is not None:
        from wattsplit.insight import OpeningHours

        hours = OpeningHours.parse(opening_hours)
    if limited := start is not None or end is not None:
        from wattsplit.insight.period import check_dates, limit_to

        check_dates(start, end)
    inputs = [*meter, *chosen.sources, *(path for each in tariffs for path in each.sources)]
    if output:
        check_table_output(output, inputs)
    if report:
        check_report_output(report, inputs)
    told = names(has), names(has_not), site or ("business" if hours else None), parse_names(circuit)
    result = split_measured(read(meter, **reading), chosen, *told, mains_only)
    if limited:
        result = limit_to(result, start, end, tariffs[0].tzinfo if tariffs else None)
    priced = None
    if report or tariffs or hours:  # a bare split does not wait for findings
        from wattsplit.report.page import Report

        priced = Report.of(result, tariffs, hours)
    with ExitStack() as drafts:  # neither file is replaced until both are written
        if report and priced:
            draft = drafts.enter_context(atomic_output(report, [*inputs, *result.readings.sources]))
            draft.write_bytes(priced.html().encode(errors="replace"))
        if output:
            result.save(output)
    if as_json:
        print_json((priced or result).to_dict())
        return
    print_period(result)
    print_parts(result, priced.answer.bill if priced else None)
    print_findings(result.findings)
    if priced:
        print_bills(priced.bills)
        print_insights(priced.insights, priced.actions)
        _print_changes(priced.changes)
    else:
        say("For costs and findings, add: --price 0.30 --report report.html")
    for path in filter(None, (output, report)):
        say(f"Wrote {path}")


def check_report_output(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse any other ending: in `--report *.csv`, the first meter file would be overwritten."""
    if check_output(path, inputs).suffix.lower() not in (".html", ".htm"):
        raise WattsplitError(f"{path} is no name for a report. End it in .html.")


def print_parts(result: "Split", bill: "Bill | None", advise: bool = True) -> None:
    from wattsplit.readings import OTHER
    from wattsplit.splitting.naming import naming_command
    from wattsplit.splitting.result import ADDED_RUNS, CIRCUITS

    energy, exact = result.energy, result.exact
    rows = []
    for part in [*energy["kwh"][result.found].sort_values(ascending=False).index, OTHER]:
        kwh, low, high, share = (
            energy[key][part] for key in ("kwh", "kwh_low", "kwh_high", "share")
        )
        cost = [bill.tariff.money(float(bill.parts["cost"][part]))] if bill else []
        name = f"{part} *" if energy.loc[part, "validated_on"] == "added runs" else part
        bounds = "measured" if part in exact else f"{low:z,.2f} to {high:z,.2f}"
        rows.append([name, f"{kwh:z,.2f}", bounds, figure(share, ".1%"), *cost])
    header = ["", "kWh", "90% range", "share", *(["cost"] if bill else [])]
    print_table(header, rows, ["mains", f"{result.mains_kwh:,.2f}", "", "", ""])
    if (energy["validated_on"][result.found] == "added runs").any():
        say(ADDED_RUNS)
    if result.has_circuits:
        advice = " To estimate it all, add --mains-only." * advise
        say(CIRCUITS + advice)
    for part in result.found:
        if remarks := result.remarks_on(part):
            say(f"{part}: {'; '.join(remarks)}.")
    for part in result.described:
        say(f"{part}: {result.description(part)}.")
    if unnamed := [part for part in result.described if result.parts[part].source == "discovered"]:
        say(f"To name one: {naming_command(result, unnamed[0])}")
    partial: dict[str, list[str]] = {}
    for part in result.found:
        start, end = energy["start"][part], energy["end"][part]
        if (start, end) != result.period:
            partial.setdefault(f"Seen only from {_between(start, end)}", []).append(part)
    for title, parts in (
        *partial.items(),
        *result.absent.items(),
        ("Cannot be seen at this step", [part.name for part in result.need_finer_readings]),
    ):
        if parts:
            say(f"{title}: {', '.join(parts)}.")


def _print_changes(changes: "Changes", most_days: int = 3) -> None:
    if changes:
        say("", "What changed")
    for some in (changes.months, changes.loads, changes.days[:most_days]):
        for change in some:
            say(f"- {change.message}")
    if more := len(changes.days[most_days:]):
        say(f"- The report and --json list {more} more abnormal day{'s' * (more > 1)}.")


def _between(start: datetime, end: datetime) -> str:
    return f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"


def print_period(result: "Split") -> None:
    """Say what was split, and how much of the period had readings."""
    from wattsplit.readings import describe_seconds

    steps = sorted({stretch.step for stretch in result.readings.stretches})
    say(f"{result.readings.name}: {_between(*result.period)}")
    if result.readings.assumed_unit:
        say('"mains" names no unit, so it was read as watts.')
    covered = coverage_figure(result.coverage)
    every = " or ".join(map(describe_seconds, steps))
    span = describe_seconds(result.readings.span_seconds)
    say(f"Readings every {every} cover {covered} of these {span}.", "")
