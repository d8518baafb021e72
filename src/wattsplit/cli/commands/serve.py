"""`wattsplit serve`."""

import os
import sys
import threading
from typing import Annotated

import typer

from wattsplit.cli.console import say
from wattsplit.cli.options import ModelOption
from wattsplit.cli.pricing import PriceOption, TariffOption, load_tariffs
from wattsplit.errors import needs_extra
from wattsplit.web.limits import UPLOAD_MB


def serve(
    host: Annotated[
        str,
        typer.Option(
            metavar="ADDRESS", help="The address to listen on. Any but loopback needs a token."
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free port.")
    ] = 8765,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A further name to answer to, such as pi.local."),
    ] = None,
    max_upload_mb: Annotated[
        int, typer.Option(metavar="MB", min=1, help="The largest upload.")
    ] = UPLOAD_MB,
    browser: Annotated[bool, typer.Option(help="Open the page, if run in a terminal.")] = True,
    model: ModelOption = None,
    price: PriceOption = None,
    tariff: TariffOption = None,
) -> None:
    """Open a local page: drop a meter file on it, and read the report."""
    with needs_extra("serve", "wattsplit serve"):
        import fastapi  # noqa: F401
        import python_multipart  # noqa: F401

        from wattsplit.web import server
    from wattsplit.model import load_model
    from wattsplit.web.access import Access
    from wattsplit.web.job import Defaults

    given = os.environ.get("WATTSPLIT_TOKEN") or None
    access = Access.of(host, allow_host or (), given)
    defaults = Defaults(load_model(model), load_tariffs(price, tariff))

    def ready(address: str) -> None:
        shown = "YOUR_WATTSPLIT_TOKEN" if given else access.token  # a lasting one stays out of logs
        query = f"?token={shown}" if access.token else ""
        say(f"wattsplit is at {address}{query}")
        if host in ("0.0.0.0", "::"):
            say("On another device, use this computer's network address in that link.")
        say("Press Ctrl+C to stop it and remove all uploads.")
        if browser and sys.stdout.isatty() and not access.token:
            import webbrowser

            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    server.serve(host, port, access, defaults, max_upload_mb, ready)
