"""Listening, and saying where."""

import socket
import threading
from collections.abc import Callable

import uvicorn

from wattsplit.errors import WattsplitError
from wattsplit.web.access import Access, Ingress
from wattsplit.web.app import create_app
from wattsplit.web.home import Home
from wattsplit.web.job import Defaults
from wattsplit.web.jobs import Jobs


def serve(
    host: str,
    port: int,
    access: Access,
    defaults: Defaults,
    upload_mb: int,
    ready: Callable[[str], None],
    home: Home | None = None,
    beside: Callable[[], None] | None = None,
) -> None:
    """Serve until stopped, or until the work `beside` it ends, then remove every upload.

    `ready` gets the address, with no token.
    """
    with _listen(host, port) as listener, Jobs(defaults, home) as jobs:
        config = uvicorn.Config(
            create_app(jobs, access, upload_mb),
            log_level="warning",
            access_log=False,  # an address can hold the token
            server_header=False,
            proxy_headers=not isinstance(access, Ingress),  # which must see who really calls
            ws="none",
            limit_concurrency=200,
            timeout_graceful_shutdown=2,
        )
        name = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        ready(f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/")
        server = uvicorn.Server(config)
        if beside is None:
            return server.run([listener])
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            return beside()
        finally:
            server.should_exit = True
            thread.join(5)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise WattsplitError(
            f"cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from error
