"""`wattsplit check`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.console import coverage_figure, print_json, say
from wattsplit.cli.options import JsonOption
from wattsplit.cli.reading import with_read_options
from wattsplit.errors import WattsplitError

if TYPE_CHECKING:
    from wattsplit.readings import Readings

_STAMPS = {
    "start": "stamps mark the start of each interval",
    "end": "stamps mark the end of each interval",
    "instant": "stamps mark the moment of each reading",
}


@with_read_options
def check(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...", help="A meter's files, a folder, or Home Assistant's address."
        ),
    ],
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how a meter file is read, its totals, and what is wrong with it."""
    from wattsplit.home_assistant.door import read
    from wattsplit.model import builtin_model
    from wattsplit.readings.summary import summarise

    readings = read(files, **reading)
    summary = summarise(_with_submeter_findings(readings))
    card = builtin_model().card
    summary["findable"] = card.appliances_at(readings.step)
    for stretch in summary["stretches"]:
        stretch["findable"] = card.appliances_at(stretch["step_seconds"])
    if as_json:
        print_json(summary)
        return
    say(summary["name"])
    for title, lines in _describe(summary, readings.zone is not None).items():
        for number, line in enumerate(lines):
            say(f"  {'' if number else title:<11}{line}")
    for finding in summary["findings"]:
        say(f"Note: {finding['message']}")


def _with_submeter_findings(readings: "Readings") -> "Readings":
    """Add what `train` would say about the sub-meters, and leave the readings as they are."""
    from wattsplit.readings import Finding, check_submeters

    try:
        findings = check_submeters(readings).findings
    except WattsplitError as error:
        findings = (*readings.findings, Finding("submeter_scale", str(error)))
    return replace(readings, findings=findings)


def _describe(summary: dict[str, Any], local: bool) -> dict[str, list[str]]:
    from wattsplit.readings import describe_seconds
    from wattsplit.readings.columns import METER
    from wattsplit.readings.types import KINDS

    meter = [column for column in summary["columns"] if column["column"] in METER]
    findable = {stretch["step_seconds"]: stretch["findable"] for stretch in summary["stretches"]}
    steps = {describe_seconds(step): findable[step] for step in sorted(findable)}
    start, end = (summary[edge][:16].replace("T", " ") for edge in ("start", "end"))
    covered = coverage_figure(summary["coverage"])
    zone = summary["zone"] or "none: wall-clock time"
    if summary["zone"] and not local:
        zone += ", which does not give the site's own; add --tz for local time"
    stamps = dict.fromkeys(_STAMPS[column["stamps"]] for column in meter or summary["columns"])
    assumed = ", since it names no unit" if summary["assumed_unit"] else ""
    flows = ("import", "export") if meter else ()
    return {
        "Columns": [
            f'"{c["label"]}" as {c["column"].removeprefix("mains_")}: '
            f"{KINDS[c['kind']]} in {c['unit']}{assumed}"
            for c in meter
        ],
        "Inputs": [", ".join(summary["inputs"])] if summary["inputs"] else [],
        "Step": [f"{', '.join(steps)}; {', or '.join(stamps)}"],
        "Zone": [zone],
        "Span": [f"{start} to {end}, {covered} with readings"],
        **{flow.title(): [f"{summary[f'{flow}_kwh']:,.3f} kWh"] for flow in flows},
        "Sub-meters": [f"{name}: {kwh:,.3f} kWh" for name, kwh in summary["submeters_kwh"].items()],
        "Can find": [
            f"at {step}: {', '.join(names) or 'no appliance, with the built-in model'}"
            for step, names in steps.items()
        ],
    }
