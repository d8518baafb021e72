"""The options that price a split, and how bills and findings look in a terminal."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wattsplit.cli.console import print_findings, print_table, say
from wattsplit.cli.options import number

if TYPE_CHECKING:
    from wattsplit.insight import Bill, Insight, Tariff

_ROUTINES = 3  # of the largest appliances

PriceOption = Annotated[
    float | None,
    typer.Option(
        "--price", metavar="PRICE", parser=number, help="The price of one kWh, such as 0.30."
    ),
]
TariffOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--tariff", metavar="FILE", help="A tariff in TOML. Give it again to compare tariffs."
    ),
]
OpeningHoursOption = Annotated[
    str | None,
    typer.Option(
        "--opening-hours",
        metavar="HOURS",
        help='When a business is open, such as "mon-fri 08:00-18:00; sat 09:00-13:00".',
    ),
]


def load_tariffs(price: float | None, files: Sequence[Path] | None) -> list["Tariff"]:
    """Return the tariffs, the one that prices the parts first. Call it before long work."""
    if price is None and not files:
        return []
    from wattsplit.insight import as_tariffs

    return as_tariffs(files, price)


def print_bills(bills: Sequence["Bill"]) -> None:
    """Print the first bill line by line, and how any others compare with it."""
    from wattsplit.insight.billing.bills import why_not_comparable

    if not bills:
        return
    first = bills[0]
    money = first.tariff.money
    lines = [
        (f"import, {first.import_kwh:,.1f} kWh", first.import_cost, True),
        ("demand charges", first.demand_charge, False),
        ("standing charge", first.standing_charge, False),
        (f"export, {first.export_kwh:,.1f} kWh", -first.export_credit, first.export_kwh >= 0.05),
        ("up to the minimum bill", first.minimum_charge, False),
        ("credits", -first.fixed_credit, False),
    ]
    rows = [(label, money(amount)) for label, amount, always in lines if always or amount]
    say("", f"Bill under {first.tariff.name}")
    print_table(("", "cost"), rows, ("total", money(first.total)))
    if first.avoided_import:
        say(f"Your own power also avoided {money(first.avoided_import)} of import.")
    if len(bills) > 1:
        say()
        reason = why_not_comparable(bills)
        differences = ["", *(f"{each.total - first.total:+,.2f}" for each in bills[1:])]
        print_table(
            ("tariff", "total", "" if reason else "difference"),
            [
                (each.tariff.name, each.tariff.money(each.total), "" if reason else difference)
                for each, difference in zip(bills, differences, strict=True)
            ],
        )
        if reason:
            say(reason)
    print_findings(note for each in bills for note in each.notes)


def print_insights(insights: Sequence["Insight"], actions: Sequence["Insight"] = ()) -> None:
    """Print the things to do, then each other finding's sentence, but only the first routines."""
    if actions:
        say("", "Things to do")
    for rank, action in enumerate(actions, 1):
        say(f"{rank}. {action.message}")
    folded = [insight for insight in insights if insight.name == "routine"][_ROUTINES:]
    if others := [insight for insight in insights if insight not in (*actions, *folded)]:
        say("", "Findings")
    for insight in others:
        say(f"- {insight.message}")
    if folded:
        say(f"The routines of {len(folded)} more are in --report and --json.")
