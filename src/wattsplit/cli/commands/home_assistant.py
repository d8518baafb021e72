"""`wattsplit home-assistant`."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit.cli.commands.split import (
    ReportOption,
    check_report_output,
    print_parts,
    print_period,
)
from wattsplit.cli.console import err, plain, print_findings, say
from wattsplit.cli.options import HasNotOption, HasOption, ModelOption, SiteOption, names
from wattsplit.cli.pricing import PriceOption, TariffOption, load_tariffs
from wattsplit.errors import WattsplitError

if TYPE_CHECKING:
    from wattsplit.home_assistant.sync import Update

_HOUR = 3600
_PAST_THE_HOUR = 120  # seconds, by which Home Assistant has compiled the hour's statistics
_RETRY_SECONDS = 600


def _option(flag: str, metavar: str | None, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text)


def home_assistant(
    url: Annotated[str, _option("--url", "ADDRESS", "Such as http://homeassistant.local:8123.")],
    once: Annotated[bool, _option("--once", None, "Update once, and not every hour.")] = False,
    dashboard: Annotated[
        bool, _option("--dashboard", None, "Add the parts to the Energy dashboard's devices.")
    ] = False,
    sensor: Annotated[
        list[str] | None,
        _option(
            "--sensor", "ID", "The grid's energy or power sensor, in place of the dashboard's."
        ),
    ] = None,
    remove: Annotated[
        bool, _option("--remove", None, "Delete all of wattsplit's statistics, and stop.")
    ] = False,
    report: ReportOption = None,
    price: PriceOption = None,
    tariff: TariffOption = None,
    model: ModelOption = None,
    has: HasOption = None,
    has_not: HasNotOption = None,
    site: SiteOption = None,
    state: Annotated[
        Path | None,
        _option("--state", "FOLDER", "Where fine readings are kept. Default: with your settings."),
    ] = None,
    ca_file: Annotated[
        Path | None, _option("--ca-file", "FILE", "The authority behind the server's certificate.")
    ] = None,
) -> None:
    """Fill Home Assistant's Energy dashboard with each appliance's hourly energy.

    The variable WATTSPLIT_HA_TOKEN must hold an administrator's long-lived access token.
    """
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # more would only take more memory
    from wattsplit.home_assistant import sync
    from wattsplit.home_assistant.connection import Server
    from wattsplit.home_assistant.folder import Folder
    from wattsplit.model import load_model

    server = Server.at(url, ca_file)
    folder = Folder.of(server, state)
    if remove:
        with folder.locked():
            ids = sync.remove(server)
        say(f"Deleted {', '.join(ids)}." if ids else f"{server} has no statistics of wattsplit's.")
        say(f"Any fine readings are still in {folder.path}.")
        return
    chosen, tariffs = load_model(model), load_tariffs(price, tariff)
    if report:
        check_report_output(report, [*chosen.sources, *(p for t in tariffs for p in t.sources)])
    told = tuple(names(sensor)), tuple(names(has)), tuple(names(has_not))
    work = sync.Sync(server, folder, chosen, *told, site, dashboard)

    def update(first: bool) -> None:
        done = work.update()
        if first:
            print_period(done.split)
            print_parts(done.split, None)
            print_findings(done.split.findings)
        _print_update(done, first and not dashboard)
        if report:
            from wattsplit.home_assistant.pricing import tariffs_for
            from wattsplit.report.page import Report

            Report.of(done.split, tariffs_for(done.setup, tariffs), None).save(report)
            say(f"Wrote {report}")

    with folder.locked():
        update(first=True)
        if not once:
            say("It is updated every hour from now on. Press Ctrl+C to stop.")
            every_hour(lambda: update(first=False), threading.Event())


def every_hour(update: Callable[[], None], wake: threading.Event) -> None:
    """Update just after each hour, and when woken. After a failure, try again sooner."""
    longest = _HOUR
    while True:
        wake.wait(min(longest, _HOUR - (time.time() - _PAST_THE_HOUR) % _HOUR))
        wake.clear()
        try:
            update()
            longest = _HOUR
        except WattsplitError as error:
            err.print(plain(f"Still trying: {error}"))
            longest = _RETRY_SECONDS


def _print_update(done: "Update", advise: bool) -> None:
    ids, hours = ", ".join(done.statistics), done.changed
    if len(hours):
        say(f"Wrote {len(hours):,} hours, up to that of {hours[-1]:%Y-%m-%d %H:%M}: {ids}.")
    else:
        say(f"Up to date: {ids}.")
    if advise:
        say("To show them on the Energy dashboard, add --dashboard.")
