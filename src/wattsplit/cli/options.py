"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ModelOption = Annotated[
    Path | None,
    typer.Option("--model", help="A model file. The default is the built-in model for homes."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print only JSON.")]
SitesArgument = Annotated[
    list[Path],
    typer.Argument(metavar="SITE...", help="Readings of the mains and of each appliance."),
]
