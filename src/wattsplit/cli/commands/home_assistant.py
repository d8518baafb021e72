"""`wattsplit home-assistant`."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wattsplit import wording
from wattsplit.cli.commands.split import (
    ReportOption,
    check_report_output,
    print_parts,
    print_period,
)
from wattsplit.cli.console import print_findings, say, warn
from wattsplit.cli.options import HasNotOption, HasOption, ModelOption, SiteOption, names
from wattsplit.cli.pricing import PriceOption, TariffOption, load_tariffs
from wattsplit.errors import WattsplitError, needs_extra

if TYPE_CHECKING:
    from wattsplit.home_assistant.sync import Sync, Update
    from wattsplit.insight import Tariff

_HOUR = 3600
_PAST_THE_HOUR = 120  # seconds, by which Home Assistant has compiled the hour's statistics
_RETRY_SECONDS = 600
_APP = wording.Form(labels={"sensor": "grid_sensors", "price": "price"})  # as in config.yaml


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
    page: Annotated[
        int | None,
        typer.Option(
            "--page",
            metavar="PORT",
            min=0,
            max=65535,
            help="Serve the page on which to name loads.",
        ),
    ] = None,
    ingress: Annotated[
        str | None, _option("--ingress", "ADDRESS", "For the app: answer only this proxy.")
    ] = None,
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
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # and so would a second heap
    from wattsplit.home_assistant import sync
    from wattsplit.home_assistant.connection import Server
    from wattsplit.home_assistant.folder import Folder, Told
    from wattsplit.model import load_model

    if page is None and ingress:
        raise WattsplitError("--ingress is for the page. Add --page PORT.")
    if page is not None:
        if once:
            raise WattsplitError("--once would end the page at once. Leave out it, or --page.")
        with needs_extra("serve", "--page"):
            import fastapi  # noqa: F401
            import python_multipart  # noqa: F401
            import uvicorn  # noqa: F401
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
    told = Told(has=tuple(names(has)), has_not=tuple(names(has_not)), site=site)
    work = sync.Sync(server, folder, chosen, tuple(names(sensor)), told, dashboard)
    wake, first = threading.Event(), True

    def update() -> None:
        nonlocal first
        done = work.as_taught().update()
        if first:
            print_period(done.split)
            print_parts(done.split, None, advise=False)
            print_findings(done.split.findings)
        _print_update(done, first and not done.shown)
        first = False
        if report:
            from wattsplit.home_assistant.pricing import tariffs_for
            from wattsplit.report.page import Report

            Report.of(done.split, tariffs_for(done.setup, tariffs), None).save(report)
            say(f"Wrote {report}")

    with folder.locked(), wording.used(_APP if ingress else wording.current()):
        if page is not None:
            if ingress:  # an app waits for its meter, and its page says what is missing
                wake.set()
            else:
                update()
            _serve(work, tariffs, page, ingress, wake, lambda: every_hour(update, wake))
            return
        update()
        if not once:
            say("It is updated every hour from now on. Press Ctrl+C to stop.")
            every_hour(update, wake)


def _serve(
    work: "Sync",
    tariffs: list["Tariff"],
    port: int,
    proxy: str | None,
    wake: threading.Event,
    updating: Callable[[], None],
) -> None:
    from wattsplit.web import limits, server
    from wattsplit.web.access import Access, Ingress
    from wattsplit.web.home import Home
    from wattsplit.web.job import Defaults

    def ready(address: str) -> None:
        say(f"Loads can be named {'on the page of this app' if proxy else f'at {address}'}")

    behind = Ingress.behind(proxy) if proxy else None
    host, access = (behind.host, behind) if behind else ("127.0.0.1", Access())
    defaults, home = Defaults(work.model, tariffs), Home(work, wake.set)
    server.serve(host, port, access, defaults, limits.UPLOAD_MB, ready, home, updating)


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
            warn(f"Still trying: {error}")
            longest = _RETRY_SECONDS


def _print_update(done: "Update", advise: bool) -> None:
    ids, hours = ", ".join(done.statistics), done.changed
    if len(hours):
        say(f"Wrote {len(hours):,} hours, up to that of {hours[-1]:%Y-%m-%d %H:%M}: {ids}.")
    else:
        say(f"Up to date: {ids}.")
    if advise:
        say("To show them on the Energy dashboard, add --dashboard.")
