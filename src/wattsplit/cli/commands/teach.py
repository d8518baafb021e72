"""`wattsplit teach`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wattsplit.cli.commands.train import OutputOption, SeedOption, check_model_output
from wattsplit.cli.console import print_findings, print_table, progress_bar, say
from wattsplit.cli.options import ModelOption
from wattsplit.cli.reading import with_read_options


@with_read_options
def teach(
    meter: Annotated[Path, typer.Argument(metavar="METER", help="The main meter's readings.")],
    labels: Annotated[
        Path,
        typer.Argument(
            metavar="LABELS", help="Marked runs (appliance, start, end), or a smart plug's log."
        ),
    ],
    output: OutputOption,
    model: ModelOption = None,
    appliance: Annotated[
        str | None, typer.Option(metavar="NAME", help="The appliance, if LABELS does not name it.")
    ] = None,
    seed: SeedOption = 0,
    *,
    reading: dict[str, Any],
) -> None:
    """Teach a model your own appliances, from a few marked runs or a smart plug's log."""
    check_model_output(output, [meter, labels, *([model] if model else [])])

    from wattsplit import api
    from wattsplit.formats.labels import read_labels
    from wattsplit.home_assistant.door import read
    from wattsplit.model import load_model
    from wattsplit.readings.names import name_key

    start, readings = load_model(model), read(meter, **reading)
    given = read_labels(labels, readings, appliance, reading.get("date_order"))
    check_model_output(output, [*readings.sources, *given.sources, *start.sources])
    with progress_bar("Learning") as progress:
        taught = api.teach(readings, given, start, seed=seed, progress=progress)
    taught.save(output)

    keys = {name_key(name) for name in [*given.logs, *(mark.appliance for mark in given.marks)]}
    names = [name for name in taught.appliances if name_key(name) in keys]
    before, after = (api.split(readings, own, mains_only=True).energy for own in (start, taught))
    rows = [
        [
            name,
            f"{before['kwh'][name]:,.1f}" if name in before.index else "-",
            f"{after['kwh'][name]:,.1f}",
            f"{after['kwh_low'][name]:,.1f} to {after['kwh_high'][name]:,.1f}",
        ]
        for name in names
        if name in after.index
    ]
    print_table(["", "kWh before", "kWh now", "90% range"], rows)
    print_findings(taught.card.findings)
    say(f"Wrote {output}. Split with it by adding --model {output}")
