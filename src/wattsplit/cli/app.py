"""The `wattsplit` program: its commands, and how it ends."""

import signal
import sys
from typing import Annotated

import typer

from wattsplit import wording
from wattsplit.cli.commands.benchmark import benchmark
from wattsplit.cli.commands.check import check
from wattsplit.cli.commands.compare import compare
from wattsplit.cli.commands.demo import demo
from wattsplit.cli.commands.evaluate import evaluate
from wattsplit.cli.commands.fleet import fleet
from wattsplit.cli.commands.home_assistant import home_assistant
from wattsplit.cli.commands.live import live
from wattsplit.cli.commands.name import name
from wattsplit.cli.commands.reproduce import reproduce
from wattsplit.cli.commands.serve import serve
from wattsplit.cli.commands.split import split
from wattsplit.cli.commands.teach import teach
from wattsplit.cli.commands.train import train
from wattsplit.cli.commands.what_if import what_if
from wattsplit.cli.console import err, out, plain
from wattsplit.errors import WattsplitError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
_COMMANDS = (
    demo,
    check,
    split,
    compare,
    what_if,
    serve,
    fleet,
    name,
    teach,
    train,
    evaluate,
    home_assistant,
    live,
    benchmark,
    reproduce,
)
for command in _COMMANDS:
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        out.print(f"wattsplit {version('wattsplit')}")
        raise typer.Exit


@app.callback()
def _program(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """See where your electricity goes, from the readings of one main meter."""
    context.with_resource(wording.used(wording.FLAGS))


def main() -> None:
    """Run a command. Bad input ends in one line; being stopped removes unfinished files."""
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        # A closed terminal then also reaches the commands that have their own way to stop.
        signal.signal(signal.SIGHUP, lambda number, frame: signal.raise_signal(signal.SIGTERM))
    try:
        app(prog_name="wattsplit")
    except WattsplitError as error:
        err.print(plain(f"error: {error}"))
        sys.exit(1)
