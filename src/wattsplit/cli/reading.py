"""The options that every command which reads a meter file shares."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from wattsplit.cli.options import number

_PREFIX = "read_"  # keeps them apart from the command's own parameters


def _option(name: str, kind: Any, metavar: str | None, text: str) -> inspect.Parameter:
    flag = "--" + name.replace("_", "-")
    option = typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Reading the file")
    option.parser = number if kind == float | None else None
    return inspect.Parameter(
        _PREFIX + name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind, option],
    )


_OPTIONS = (
    _option("unit", str | None, "UNIT", "The unit, if the file has none: W, kW, MW, Wh, kWh, MWh."),
    _option("cumulative", bool, None, "The values are a running total, as on the meter's dial."),
    _option("kind", str | None, "counter|interval", "Is energy a running total, or per row?"),
    _option("stamps", str | None, "start|end", "Which edge of its interval each stamp marks."),
    _option("meter", str | None, "ID", "Which meter to read, in a file that holds several."),
    _option("column", str | None, "NAME", "Which column is the main meter. A+B adds two."),
    _option("tz", str | None, "ZONE", "The site's time zone, such as Europe/Berlin."),
    _option("date_order", str | None, "dmy|mdy", "Whether 01/02 is 1 February or January 2."),
    _option(
        "multiplier", float | None, "X", "Multiply the meter by this; -1 if import is negative."
    ),
    _option("max_kw", float | None, "KW", "The most that the site can draw. More is a gap."),
)


def _is_set(value: object) -> bool:
    return value is not None and value is not False  # 0 is, and gets its own message


def with_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a Typer command the reading options. It gets those that were set as `reading`."""
    signature = inspect.signature(command, eval_str=True)
    own = [parameter for name, parameter in signature.parameters.items() if name != "reading"]

    @functools.wraps(command)
    def wrapper(*args: Any, **kwargs: Any) -> None:
        given = {
            option.name.removeprefix(_PREFIX): kwargs.pop(option.name, option.default)
            for option in _OPTIONS
        }
        reading = {name: value for name, value in given.items() if _is_set(value)}
        command(*args, **kwargs, reading=reading)

    parameters = [*own, *_OPTIONS]
    wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
