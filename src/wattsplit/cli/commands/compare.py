"""`wattsplit compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.commands.split import ReportOption, check_report_output
from wattsplit.cli.console import print_findings, print_json, print_table, say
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
from wattsplit.cli.pricing import PriceOption, load_tariffs
from wattsplit.cli.reading import with_read_options

if TYPE_CHECKING:
    from wattsplit.insight import Savings


@with_read_options
def compare(
    meter: MeterFiles,
    change: Annotated[
        str, typer.Option(metavar="DATE", help="The first day after the change: 2025-03-01.")
    ],
    weather: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of time and temperature.")
    ] = None,
    place: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Ask Open-Meteo, over the internet, for this town's weather."
        ),
    ] = None,
    no_weather: Annotated[
        bool,
        typer.Option("--no-weather", help="Pass over a temperature column in the meter's file."),
    ] = False,
    price: PriceOption = None,
    tariff: Annotated[Path | None, typer.Option(metavar="FILE", help="A tariff in TOML.")] = None,
    start: FromOption = None,
    end: ToOption = None,
    report: ReportOption = None,
    model: ModelOption = None,
    has: HasOption = None,
    has_not: HasNotOption = None,
    site: SiteOption = None,
    circuit: CircuitOption = None,
    mains_only: MainsOnlyOption = False,
    as_json: JsonOption = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Say what a change has saved, adjusted for the weather."""
    from wattsplit import api
    from wattsplit.home_assistant.door import read
    from wattsplit.insight.period import check_dates
    from wattsplit.splitting.measured import parse_names

    check_dates(change, start, end)
    tariffs = load_tariffs(price, [tariff] if tariff else None)
    if report:
        check_report_output(report, [*meter, *filter(None, [weather, tariff, model])])
    whole = api.split(
        read(meter, **reading),
        model,
        has=names(has),
        has_not=names(has_not),
        site=site,
        circuits=parse_names(circuit),
        mains_only=mains_only,
    )
    result = whole.between(start, end, tariffs[0].tzinfo if tariffs else None)
    outside: Any = weather or (False if no_weather else None)
    savings = api.compare(result, change, weather=outside, place=place, tariff=tariffs)
    if report:
        result.report(report, tariff=tariffs, savings=savings)
    if as_json:
        print_json(savings.to_dict())
        return
    say(savings.message)
    say()
    _print_parts(savings)
    say()
    say(savings.method)
    print_findings((*result.findings, *savings.notes))
    if not savings.weather:
        say("To adjust for the weather, add: --weather FILE, or --place TOWN")
    if report:
        say(f"Wrote {report}")


def _print_parts(savings: "Savings") -> None:
    def cells(name: str, row: Any) -> list[str]:
        kwh = (f"{own:z,.0f}" for own in (row.expected_kwh, row.actual_kwh, row.saved_kwh))
        money = [savings.tariff.money(row.saved_money)] if savings.tariff else []
        return [name, *kwh, f"{row.saved_low:z,.0f} to {row.saved_high:z,.0f}", *money]

    header = ["kWh", "expected", "actual", "saved", "90% range", *["money"] * bool(savings.tariff)]
    rows = [cells(str(name), row) for name, row in savings.parts.iterrows()]
    print_table(header, rows, cells("mains", savings))
