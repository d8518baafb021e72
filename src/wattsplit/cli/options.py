"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from wattsplit.decimals import parse_number
from wattsplit.errors import WattsplitError

ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="FILE", help="A model. The default is the built-in one, for homes."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
MeterFiles = Annotated[
    list[Path],
    typer.Argument(
        metavar="METER...", help="The meter's file or files, or Home Assistant's address."
    ),
]
SitesArgument = Annotated[
    list[Path],
    typer.Argument(metavar="SITE...", help="Readings of the mains and of each appliance."),
]
EpochsOption = Annotated[
    int | None,
    typer.Option(metavar="N", help="How many epochs to train for. The default is the method's."),
]
HasOption = Annotated[
    list[str] | None,
    typer.Option("--has", metavar="A,B", help="Appliances that you own, such as heat_pump,ev."),
]
HasNotOption = Annotated[
    list[str] | None,
    typer.Option("--has-not", metavar="A,B", help="Appliances that you do not own."),
]
CircuitOption = Annotated[
    list[str] | None,
    typer.Option(
        "--circuit",
        metavar="COLUMN=NAME",
        help="Name a sub-meter's part. With no NAME, its loads are estimated instead.",
    ),
]
MainsOnlyOption = Annotated[
    bool,
    typer.Option("--mains-only", help="Ignore the file's sub-meters, solar and battery columns."),
]
FromOption = Annotated[
    str | None,
    typer.Option("--from", metavar="DATE", help="Report from this day or month on: 2025-03-01."),
]
ToOption = Annotated[
    str | None,
    typer.Option("--to", metavar="DATE", help="Report up to the end of this day or month."),
]
SiteOption = Annotated[
    Literal["home", "business"] | None,
    typer.Option(
        "--site",
        metavar="home|business",
        case_sensitive=False,
        help="What the site is. By default the model judges that.",
    ),
]


def names(options: list[str] | None) -> list[str]:
    """Return the names in an option that may be repeated, and may hold several."""
    return [name.strip() for option in options or () for name in option.split(",") if name.strip()]


def number(typed: object) -> float:
    """The `parser` of every option that takes a fraction."""
    try:
        return parse_number(typed)
    except WattsplitError as error:
        raise typer.BadParameter(str(error)) from None
