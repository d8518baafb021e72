"""`wattsplit split`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.console import (
    coverage_figure,
    figure,
    out,
    plain,
    print_findings,
    print_json,
    print_table,
)
from wattsplit.cli.options import HasNotOption, HasOption, JsonOption, ModelOption, names
from wattsplit.cli.reading import with_read_options

if TYPE_CHECKING:
    from wattsplit.model import Split


@with_read_options
def split(
    meter: Annotated[
        list[Path], typer.Argument(metavar="METER...", help="The main meter's file or files.")
    ],
    model: ModelOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write every row's watts to a .parquet or .csv file."),
    ] = None,
    has: HasOption = None,
    has_not: HasNotOption = None,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Split a main meter into its appliances."""
    from wattsplit.formats import read
    from wattsplit.model import load_model, split_readings
    from wattsplit.model.output import check_table_output

    chosen = load_model(model)
    if output:
        check_table_output(output, [*meter, *chosen.sources])
    result = split_readings(read(meter, **reading), chosen, names(has), names(has_not))
    if output:
        result.save(output)
    if as_json:
        print_json(result.to_dict())
        return
    print_period(result)
    energy = result.energy
    order = [*energy["kwh"].iloc[:-1].sort_values(ascending=False).index, energy.index[-1]]
    rows = [
        (part, f"{kwh:,.2f}", figure(share, ".1%"))
        for part, kwh, share in energy.loc[order, ["kwh", "share"]].itertuples()
    ]
    print_table(("", "kWh", "share"), rows, ("mains", f"{result.mains_kwh:,.2f}", ""))
    print_findings(result.findings)
    if output:
        out.print(plain(f"Wrote {output}"), soft_wrap=True)


def print_period(result: "Split") -> None:
    """Say what was split, and how much of the period had readings."""
    from wattsplit.readings import describe_seconds

    start, end = result.period
    steps = sorted({stretch.step for stretch in result.readings.stretches})
    out.print(plain(f"{result.readings.name}: {start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}"))
    covered = coverage_figure(result.coverage)
    out.print(
        f"Readings every {' or '.join(map(describe_seconds, steps))} cover {covered} "
        f"of these {describe_seconds(result.readings.span_seconds)}.\n"
    )
