"""`read`, which takes Home Assistant's address wherever it takes a file."""

import os
import re
from typing import Unpack

from wattsplit import formats, wording
from wattsplit.errors import WattsplitError
from wattsplit.formats import ReadOptions, Source
from wattsplit.readings import Readings

_ADDRESS = re.compile(r"(?is)(https?)://?([^/]*)/?(.*)")  # as a path, it loses a slash


def read(source: Source, **options: Unpack[ReadOptions]) -> Readings:
    """Return the readings of one site, as mean watts on a regular clock.

    The options say what the source itself does not. Most files need none.

    Args:
        source: A file as it was downloaded, by its path or open; a list of such files; a folder
            with `mains.*` and a file for each load; a pandas Series of watts, indexed by time; or a
            table of pandas, Polars or Arrow, laid out as a file would be. An address such as
            `"http://homeassistant.local:8123"` gives the meters of that Home Assistant's Energy
            dashboard, or the sensors that `column` names; WATTSPLIT_HA_TOKEN must hold its token.

    Keyword Args:
        unit: `"W"`, `"kW"`, `"MW"`, `"Wh"`, `"kWh"` or `"MWh"`.
        cumulative: Whether the values are a running total, as on the meter's dial.
        meter: Which meter to read, in a file that holds several. `"A+B"` adds two.
        column: Which column is the main meter. `"A+B"` adds two, and `"A-B"` takes B as export.
        tz: The site's time zone, such as `"Europe/Berlin"`.
        date_order: `"dmy"` if 01/02 is 1 February, or `"mdy"` if it is January 2.
        multiplier: What to multiply the meter's readings by; -1 if they count import as negative.
        stamps: `"start"` or `"end"`, for the edge of its interval that each stamp marks.
        kind: `"counter"` or `"interval"`, for energy that could be either.
        max_kw: The most that the site can draw or export, in kW. Readings beyond it become gaps.

    Returns:
        The main meter with any sub-meters, and notes on what was found in the source.

    Raises:
        UnclearError: The source can be read in several ways. The error names the option that
            decides, and says what each choice would come to.
        WattsplitError: The source is missing, damaged or too large, or holds no readings.
    """
    if unknown := [name for name in options if name not in ReadOptions.__annotations__]:
        known = ", ".join(ReadOptions.__annotations__)
        raise TypeError(f"there is no option {unknown[0]!r}. Those for reading are: {known}.")
    one = source[0] if isinstance(source, list | tuple) and len(source) == 1 else source
    text = os.fspath(one).replace("\\", "/") if isinstance(one, str | os.PathLike) else ""
    if match := _ADDRESS.fullmatch(text):
        source = _read_address(match[1], match[2], match[3], options)
    elif isinstance(source, Readings):
        _refuse_all_but(("tz",), options, f"{source.name} has been read already")
    return formats.read(source, **options)


def _refuse_all_but(taken: tuple[str, ...], options: ReadOptions, cause: str) -> None:
    if unused := [name for name, value in options.items() if value and name not in taken]:
        raise WattsplitError(f"{cause}. {wording.leave_out(*unused)}.")


def _read_address(scheme: str, host: str, page: str, options: ReadOptions) -> Readings:
    from wattsplit.home_assistant.connection import Server
    from wattsplit.home_assistant.folder import Folder
    from wattsplit.home_assistant.readings import read_meter

    if page:  # perhaps a file on some other server, which must not be sent the token
        raise WattsplitError(
            "wattsplit downloads no files. Save it first; or, for Home Assistant, give only "
            "its host and port: http://homeassistant.local:8123."
        )
    _refuse_all_but(("column", "tz"), options, "Home Assistant says how its meters are read")
    server, sensors = Server.at(f"{scheme}://{host}"), (options.get("column") or "").split("+")
    with wording.renamed(sensor="column", ca_file="SSL_CERT_FILE"):
        return read_meter(server, Folder.of(server), [name.strip() for name in sensors if name])[0]
