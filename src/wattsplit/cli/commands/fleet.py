"""`wattsplit fleet`."""

import logging
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.console import print_json, print_table, progress_bar, say, warn
from wattsplit.cli.options import (
    CircuitOption,
    HasNotOption,
    HasOption,
    JsonOption,
    MainsOnlyOption,
    ModelOption,
    SiteOption,
    names,
)
from wattsplit.cli.pricing import PriceOption, TariffOption, load_tariffs
from wattsplit.cli.reading import with_read_options

if TYPE_CHECKING:
    from wattsplit.fleet import Fleet

SOME_FAILED = 3  # the exit status; 1 is a run that could not be done, and 2 a wrong command


@with_read_options
def fleet(
    source: Annotated[
        str,
        typer.Argument(
            metavar="INPUT",
            help="A folder of meter files, or a Parquet data set with a meter column. "
            "A path, or a URL such as s3://bucket/meters.",
        ),
    ],
    output: Annotated[
        str,
        typer.Option("--output", "-o", metavar="OUT", help="The folder or URL for the results."),
    ],
    scheduler: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Your own Dask scheduler, such as tcp://HOST:8786."),
    ] = None,
    workers: Annotated[
        int | None,
        typer.Option(metavar="N", help="Processes on this machine. The default is one a core."),
    ] = None,
    meter_column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help='The data set\'s column of meters, if it is not "meter".'
        ),
    ] = None,
    accept_missing: Annotated[
        bool,
        typer.Option("--accept-missing", help="Split meters whose files are partly gone."),
    ] = False,
    model: ModelOption = None,
    has: HasOption = None,
    has_not: HasNotOption = None,
    site: SiteOption = None,
    circuit: CircuitOption = None,
    mains_only: MainsOnlyOption = False,
    price: PriceOption = None,
    tariff: TariffOption = None,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Split many meters, and report on them all.

    A rerun does only what is missing or has changed. The exit status is 3 if some meters failed.
    """
    from wattsplit.fleet import split_fleet
    from wattsplit.splitting.measured import parse_names

    logging.disable(logging.ERROR)  # Dask's own account of what ends in one line here
    with progress_bar("Splitting") as progress:
        result = split_fleet(
            source,
            output,
            model,
            tariffs=load_tariffs(price, tariff),
            has=names(has),
            has_not=names(has_not),
            site=site,
            circuits=parse_names(circuit),
            mains_only=mains_only,
            meter_column=meter_column,
            accept_missing=accept_missing,
            scheduler=scheduler,
            workers=workers,
            progress=progress if sys.stderr.isatty() else lambda done: None,
            **reading,
        )
    if as_json:
        print_json(result.to_dict())
    else:
        _print_fleet(result)
    if result.failed:
        for failure in result.first_failures:
            warn(f"failed: {failure.meter or failure.file}: {failure.reason}")
        warn(f"{result.failed:,} failed. failed.csv has each one's reason.")
        raise typer.Exit(SOME_FAILED)


def _print_fleet(result: "Fleet") -> None:
    from wattsplit.fleet.output import FAILED, METERS, PASSED_OVER, REMOVED, REPORT, SUMMARY, WATTS
    from wattsplit.readings.checks.doubt import DOUBTFUL

    summary = result.to_dict()
    counts = (f"{summary[name]:,} {name}" for name in ("split", "unchanged", "failed", "removed"))
    say(f"Meters: {', '.join(counts)}.")
    if result.kept:
        say(f"A file is missing, so {result.kept:,} that failed keep their earlier results.")
    if result.doubtful:
        _, example = result.totals.examples[DOUBTFUL]
        say(f"Meters that may be misread: {result.doubtful:,}, noted in {METERS}. One: {example}")
    if result.passed_over:
        say(f"Files passed over: {result.passed_over:,}. {PASSED_OVER} says why.")
    say()
    if peak := summary["peak"]:
        width, kw = 5 if result.tariffs else 4, (result.peak / 1000).map("{:z,.1f}".format)
        rows = []
        for part, row in summary["parts"].items():
            found = f"{row['found']:,}" if part != "other" else ""
            found += f" ({row['measured']:,} measured)" if row["measured"] else ""
            rows.append([part, found, f"{row['kwh']:,.1f}", kw[part], f"{row['cost'] or 0:,.2f}"])
        kwh, cost = result.unassigned
        if abs(kwh) >= 0.05 or abs(cost) >= 0.005:
            name = "gaps and fixed charges" if result.tariffs else "metered in gaps"
            rows.append([name, "", f"{kwh:z,.1f}", "", f"{cost:z,.2f}"])
        net = ["net", "", f"{result.net_kwh:,.1f}", kw["mains"], f"{sum(result.bills[:1]):,.2f}"]
        header = ["", "found in", "kWh", "kW at peak", "cost"]
        print_table(header[:width], [row[:width] for row in rows], net)
        say()
        when = f"in the half-hour from {result.peak_start:%Y-%m-%d %H:%M %Z}".rstrip()
        say(f"The peak was {kw['mains']} kW, from {peak['meters']:,} meters, {when}.")
    for tariff, total in zip(result.tariffs, result.bills, strict=False):
        say(f"All bills under {tariff.name}: {tariff.money(total)}")
    written = f"{SUMMARY}, {METERS}, {FAILED}, {WATTS}/ and {REPORT}"
    say(f"Wrote {written} in {result.out}")
    if result.removed:
        say(f"The results of meters that are gone, or now fail, were moved to {REMOVED}/.")
