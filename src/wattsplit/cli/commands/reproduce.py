"""`wattsplit reproduce`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer

from wattsplit import reproduce as papers
from wattsplit.cli.console import figure, plain, print_table, progress_bar, say, warn


def reproduce(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"{' or '.join(papers.PAPERS)}.")],
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="A folder of sites, or the data set as published.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT", help="The folder to write, or to resume in."),
    ],
    quick: Annotated[
        bool, typer.Option("--quick", help="A smoke run, in OUT/quick. Its scores mean nothing.")
    ] = False,
) -> None:
    """Rebuild a paper's tables and figures."""
    with _step_bars() as progress:
        workspace = papers.reproduce(name, data, output, quick, progress)
    for title, table in workspace.tables.items():
        say(f"{title}.csv")
        rows = table.itertuples(index=False)
        print_table([plain(column) for column in table], ([*map(_cell, row)] for row in rows))
        say()
    for note in workspace.notes:
        say(note)
    if quick:
        say("This was a smoke run: its scores mean nothing. Leave out --quick for real ones.")
    say(f"Wrote {len(workspace.written)} files in {workspace.folder}")


@contextmanager
def _step_bars() -> Iterator[Callable[[str, float], None]]:
    """Name each step as it begins, with a bar while it runs."""
    bars: dict[str, Callable[[float], None]] = {}
    with ExitStack() as running:

        def progress(step: str, done: float) -> None:
            if step not in bars:
                running.close()
                warn(f"Running {step}")
                bars[step] = running.enter_context(progress_bar(""))
            bars[step](done)

        yield progress


def _cell(value: object) -> str:
    if value is None or isinstance(value, float):
        return figure(value, ",.0f" if value and abs(value) >= 100 else "#.3g")
    return str(value)
