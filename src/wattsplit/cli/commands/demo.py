"""`wattsplit demo`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from wattsplit.cli.commands.split import check_report_output, print_period
from wattsplit.cli.console import figure, print_table, say

_TARIFF = {
    "name": "An example with cheap nights",
    "zone": "Europe/London",
    "currency": "£",
    "import": {"price": 0.30, "periods": [{"hours": "00:00-07:00", "price": 0.13}]},
    "standing": {"per_day": 0.50},
}


def demo(
    seed: Annotated[int, typer.Option(metavar="N", min=0, help="Simulate another home.")] = 0,
    report: Annotated[
        Path, typer.Option(metavar="FILE.html", help="Where to write its report.")
    ] = Path("wattsplit-demo.html"),
) -> None:
    """Split a simulated home, show the result beside its truth, and write its report."""
    from wattsplit import api
    from wattsplit.evaluation import tally_site
    from wattsplit.formats import read
    from wattsplit.insight import Tariff
    from wattsplit.simulate import simulate_home

    check_report_output(report)
    home = replace(read(simulate_home(days=28, seed=seed)), name="A simulated home")
    result = api.split(home, mains_only=True)
    result.report(report, tariff=Tariff.model_validate(_TARIFF))
    on_w = {name: part.on_w for name, part in result.parts.items() if part.is_appliance}
    tallies = tally_site(home, result.table, on_w)
    rows = []
    for part, (kwh, share, found) in result.energy[["kwh", "share", "found"]].iterrows():
        name = str(part)
        scores = tallies[name].scores(on_w[name]) if name in tallies else None
        if found or scores:
            true, f1 = (scores.true_kwh, scores.f1) if scores else (None, None)
            rows.append(
                (name, f"{kwh:.2f}", figure(true, ".2f"), figure(share, ".1%"), figure(f1, ".2f"))
            )
    print_period(result)
    total = f"{result.mains_kwh:.2f}"
    header = ("", "estimated kWh", "true kWh", "share", "F1")
    print_table(header, rows, ("mains", total, total, "", ""))
    say("", "F1 is 1 when every run is found at the right time; a dash has no sub-meter.")
    say("Real homes are harder than simulated ones.", "")
    say(f"Open {report} in a browser to see the report.")
    say("For your own: wattsplit split METER.csv --price 0.30 --report report.html")
