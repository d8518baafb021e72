"""Home Assistant's WebSocket API: its address, the login, and one command at a time."""

import json
import logging
import os
import socket
import ssl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, connect

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.tls import trusting

TOKEN = "WATTSPLIT_HA_TOKEN"
_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_LOGIN_SECONDS = 15
_ANSWER_SECONDS = 300
_MAX_ANSWER_BYTES = 64 << 20  # also the most that the Supervisor passes on
_NO_LOG = logging.Logger("websockets", logging.CRITICAL + 1)  # its debug lines hold the token


class RefusedError(WattsplitError):
    """Home Assistant answered a command with an error, of which `code` is the kind."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Server:
    """Where Home Assistant is, and its token. TLS always checks the certificate and the name."""

    host: str
    port: int
    path: str
    tls: ssl.SSLContext | None
    token: str = field(repr=False)

    @classmethod
    def at(cls, address: str, ca_file: Path | None = None) -> "Server":
        """Read the address of any of its pages, or a `ws://` address of the API itself."""
        try:  # no message repeats the address, which may hold a token
            url = urlsplit(address)
            port = url.port or _PORTS[url.scheme]
            if url.scheme not in _PORTS or not url.hostname or "@" in url.netloc:
                raise ValueError
            url.hostname.encode("idna")
        except (ValueError, KeyError):
            raise WattsplitError(
                "cannot read Home Assistant's address. "
                "Give one like http://homeassistant.local:8123, with no login in it."
            ) from None
        secure = url.scheme in ("https", "wss")
        if ca_file and not secure:
            raise WattsplitError(
                f"{wording.option('ca_file')} is for TLS. Begin the address with https://."
            )
        if not (token := os.environ.get(TOKEN, "").strip()):
            raise WattsplitError(
                f"{TOKEN} is not set. In Home Assistant, open your profile, then Security, "
                "create a long-lived access token, and put it in that variable."
            )
        path = url.path if url.scheme.startswith("ws") and url.path[1:] else "/api/websocket"
        return cls(url.hostname, port, path, trusting(ca_file) if secure else None, token)

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls else 'http'}://{host}:{self.port}"

    @contextmanager
    def connected(self) -> Iterator["Connection"]:
        """Yield a connection that is logged in."""
        with ExitStack() as stack:
            try:
                # Given its socket, the library follows no redirect and uses no proxy.
                line = socket.create_connection((self.host, self.port), _LOGIN_SECONDS)
                stack.enter_context(line).settimeout(None)
                line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
                opening = connect(
                    str(self).replace("http", "ws", 1) + self.path,
                    sock=line,
                    ssl=self.tls,
                    compression=None,
                    open_timeout=_LOGIN_SECONDS,
                    ping_interval=None,
                    max_size=_MAX_ANSWER_BYTES,
                    logger=_NO_LOG,
                )
                websocket = stack.enter_context(opening)
                if json.loads(websocket.recv(_LOGIN_SECONDS))["type"] != "auth_required":
                    raise ValueError
                websocket.send(json.dumps({"type": "auth", "access_token": self.token}))
                accepted = json.loads(websocket.recv(_LOGIN_SECONDS))["type"] == "auth_ok"
            except (OSError, WebSocketException, ValueError, LookupError, TypeError) as error:
                raise WattsplitError(self._why_not(error)) from None
            if not accepted:
                raise WattsplitError(
                    f"{self} refused the token. Create a long-lived access token in your "
                    f"profile there, and put it in {TOKEN}."
                )
            yield Connection(websocket, str(self))

    def _why_not(self, error: Exception) -> str:
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"the certificate of {self} is not trusted: {error.verify_message.rstrip('.')}. "
                "Use the host name that it was made for, "
                f"and give its authority as {wording.option('ca_file')}."
            )
        if isinstance(error, OSError) and not isinstance(error, ssl.SSLError):
            return (
                f"cannot reach Home Assistant at {self}: {error.strerror or 'no answer'}. "
                "Check that it runs, and check the address and its port, which is usually 8123."
            )
        return (
            f"{self} does not answer as Home Assistant does. Give the address that your browser "
            "shows once it is open, with the same http or https, and the same port."
        )


class Connection:
    """Commands and their answers. Events that arrive in between gather in `events`."""

    def __init__(self, websocket: ClientConnection, name: str) -> None:
        self.name = name
        self.events: list[dict[str, Any]] = []
        self._websocket, self._sent = websocket, 0

    def call(self, command: str, **fields: Any) -> Any:
        """Return a command's result."""
        self._sent += 1
        message = {"id": self._sent, "type": command, **fields}
        try:
            self._websocket.send(json.dumps(message, separators=(",", ":"), allow_nan=False))
            while (answer := json.loads(self._websocket.recv(_ANSWER_SECONDS)))["type"] != "result":
                self.events.append(answer["event"])
        except (OSError, WebSocketException):
            raise WattsplitError(
                f"{self.name} stopped answering. Run this again when it is back."
            ) from None
        if answer["success"]:
            return answer["result"]
        code, cause = answer["error"]["code"], answer["error"]["message"][:200].rstrip(".")
        advice = {
            "unauthorized": "the token's user is no administrator, and so may not write "
            f"statistics. Create one as an administrator, and put it in {TOKEN}.",
            "unknown_command": f"{self.name} does not know {command}. "
            f"Check that its {command.partition('/')[0]} integration is loaded.",
        }
        fallback = f"{self.name} refused {command}: {cause}. Its own log may say more."
        raise RefusedError(advice.get(code, fallback), code)
