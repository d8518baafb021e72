"""The `wattsplit` program: its commands, and how it ends."""

import gc
import io
import signal
import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import wattsplit
from wattsplit import wording
from wattsplit.cli.console import say, warn
from wattsplit.errors import WattsplitError

# Each is the function of its name, in the module of its name in `commands`.
_COMMANDS = {
    "Start here": ("demo", "serve", "split", "check"),
    "Costs and savings": ("compare", "what-if"),
    "Fit it to your site": ("name", "teach", "train", "evaluate"),
    "Keep it running": ("home-assistant", "live", "fleet"),
    "Research": ("benchmark", "reproduce"),
}
_BRIEF = "split", "check", "compare", "what-if", "name"  # most of their time is their imports


class _Grouped(TyperGroup):
    """Lists the commands under their headings, each with the whole of its first paragraph."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width, groups = max(map(len, self.commands)), defaultdict(list)
        for title, own in self.commands.items():
            summary = " ".join((own.help or "").partition("\n\n")[0].split())
            groups[getattr(own, "rich_help_panel", "")].append((title.ljust(width), summary))
        _write_sections(formatter, groups)


class _Command(TyperCommand):
    """Shows each argument by its `metavar` alone, where Typer adds braces and a Python type."""

    def invoke(self, ctx: Any) -> Any:
        """Start the collector that `cli.main` stopped. What is imported is never searched."""
        if not gc.isenabled():
            for package in ("formats", "splitting") if self.name in _BRIEF else ():
                import_module(f"wattsplit.{package}")
            gc.freeze()
            gc.enable()
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (own for own in self.params if own.param_type_name == "argument")
        names = (f"{own.metavar}" if own.required else f"[{own.metavar}]" for own in arguments)
        return ["[OPTIONS]", *names]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for own in self.get_params(ctx):
            if record := own.get_help_record(ctx):
                name = own.metavar if own.param_type_name == "argument" else record[0]
                heading = getattr(own, "rich_help_panel", None) or f"{own.param_type_name.title()}s"
                sections[heading].append((name, record[1]))
        _write_sections(formatter, sections)


def _write_sections(formatter: Any, sections: Mapping[str, Sequence[Any]]) -> None:
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"wattsplit {wattsplit.__version__}")
        raise typer.Exit


def _program(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """See where your electricity goes, from the readings of one main meter."""
    context.with_resource(wording.used(wording.FLAGS))


def _app_for(words: Sequence[str] = ()) -> typer.Typer:
    """Return the program. If the words begin with a command, the others are not loaded."""
    program = typer.Typer(
        cls=_Grouped,
        callback=_program,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog="For a command's options, type: wattsplit COMMAND --help",
    )
    every = [(heading, own) for heading, commands in _COMMANDS.items() for own in commands]
    named = [(heading, own) for heading, own in every if own in words[:1]]
    for heading, own in named or every:
        name = own.replace("-", "_")
        command = getattr(import_module(f"wattsplit.cli.commands.{name}"), name)
        program.command(cls=_Command, rich_help_panel=heading)(command)
    return program


def __getattr__(name: str) -> typer.Typer:
    """Give `app`, the program with every command, to the manual and the tests."""
    if name != "app":
        raise AttributeError(name)
    return _app_for()


def main() -> None:
    """Run a command. Bad input ends in one line; being stopped removes unfinished files."""
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        # A closed terminal then also reaches the commands that have their own way to stop.
        signal.signal(signal.SIGHUP, lambda number, frame: signal.raise_signal(signal.SIGTERM))
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may have letters that it cannot write
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _app_for(sys.argv[1:])(prog_name="wattsplit")
    except WattsplitError as error:
        warn(f"error: {error}")
        sys.exit(1)
