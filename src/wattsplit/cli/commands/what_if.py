"""`wattsplit what-if`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wattsplit.cli.commands.split import ReportOption, check_report_output, print_period
from wattsplit.cli.console import print_findings, print_json, print_table, say
from wattsplit.cli.options import (
    CircuitOption,
    FromOption,
    JsonOption,
    MainsOnlyOption,
    MeterFiles,
    ModelOption,
    ToOption,
    number,
)
from wattsplit.cli.pricing import PriceOption, load_tariffs
from wattsplit.cli.reading import with_read_options
from wattsplit.errors import WattsplitError


def _number(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, parser=number, help=text)


@with_read_options
def what_if(
    meter: MeterFiles,
    tariff: Annotated[
        list[Path] | None, typer.Option("--tariff", metavar="FILE", help="Your tariff, in TOML.")
    ] = None,
    price: PriceOption = None,
    battery: Annotated[float, _number("KWH", "A battery's usable size.")] = 0,
    battery_kw: Annotated[
        float | None, _number("KW", "Its power; by default half of that.")
    ] = None,
    efficiency: Annotated[float, _number("X", "Its efficiency, for the round trip.")] = 0.9,
    solar: Annotated[float, _number("KW", "The rated size of new solar panels.")] = 0,
    place: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Ask Open-Meteo, online, for the sunshine at a place."),
    ] = None,
    tilt: Annotated[float, _number("DEGREES", "The panels' slope, with --place.")] = 30,
    azimuth: Annotated[
        float | None, _number("DEGREES", "Where they face: 90 is east. By default, the equator.")
    ] = None,
    production: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or take the sunshine from panels' output.")
    ] = None,
    production_kw: Annotated[
        float | None, _number("KW", "The size of those panels, if it is not --solar.")
    ] = None,
    cost: Annotated[float | None, _number("PRICE", "What it all costs, for the payback.")] = None,
    start: FromOption = None,
    end: ToOption = None,
    model: ModelOption = None,
    circuit: CircuitOption = None,
    mains_only: MainsOnlyOption = False,
    report: ReportOption = None,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """See what a battery or solar panels would have saved."""
    from wattsplit import api, insight
    from wattsplit.home_assistant.door import read
    from wattsplit.insight.period import check_dates
    from wattsplit.splitting.measured import parse_names

    tariffs = load_tariffs(price, tariff)
    if len(tariffs) != 1:
        raise WattsplitError("what-if needs one tariff. Give --tariff FILE, or --price 0.30.")
    check_dates(start, end)
    if report:
        check_report_output(report, meter)
    circuits = parse_names(circuit)
    whole = api.split(read(meter, **reading), model, circuits=circuits, mains_only=mains_only)
    result = whole.between(start, end, tariffs[0].tzinfo)
    answer = insight.what_if(
        result,
        tariffs[0],
        battery=battery,
        battery_kw=battery_kw,
        efficiency=efficiency,
        solar=solar,
        place=place,
        tilt=tilt,
        azimuth=azimuth,
        production=production,
        production_kw=production_kw,
        cost=cost,
    )
    if report:
        result.report(report, tariff=tariffs, what_if=answer)
    if as_json:
        print_json(answer.to_dict())
        return
    print_period(result)
    say(answer.message)
    say()
    header, *rows = answer.size_table
    print_table([title.lower() for title in header], rows)
    print_findings(answer.notes)
    if report:
        say(f"Wrote {report}")
