"""Where the MQTT broker is, and how to log in to it."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from wattsplit.errors import WattsplitError, needs_extra

if TYPE_CHECKING:
    from paho.mqtt.client import Client

USERNAME, PASSWORD = "WATTSPLIT_MQTT_USERNAME", "WATTSPLIT_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Broker:
    """A broker's address and login. TLS always checks the certificate and the host's name."""

    host: str
    port: int
    tls: ssl.SSLContext | None = None
    username: str | None = field(default=None, repr=False)
    password: bytes | None = field(default=None, repr=False)

    @classmethod
    def at(
        cls, address: str, ca_file: Path | None = None, password_file: Path | None = None
    ) -> "Broker":
        """Read `host`, `host:port`, `mqtt://...` or `mqtts://...`, and the login."""
        if "@" in address:  # no message repeats the address, which may hold a password
            raise WattsplitError(
                "the broker's address holds a login, which other users could see. "
                f"Put it in the variables {USERNAME} and {PASSWORD}."
            )
        try:
            url = urlsplit(address if "://" in address else f"//{address}")
            secure = url.port == _PORTS["mqtts"] or ca_file
            scheme = url.scheme or ("mqtts" if secure else "mqtt")
            port = _PORTS[scheme] if url.port is None else url.port
            if scheme not in _PORTS or not (url.hostname and port) or url.path[1:] or url.query:
                raise ValueError
            url.hostname.encode("idna")
        except (ValueError, KeyError):
            raise WattsplitError(
                "cannot read the broker's address. Give mqtt://HOST:PORT, or mqtts://HOST:PORT."
            ) from None
        if ca_file and scheme == "mqtt":
            raise WattsplitError("--ca-file is for TLS. Begin the broker's address with mqtts://.")
        tls = _trusting(ca_file) if scheme == "mqtts" else None
        return cls(url.hostname, port, tls, *_login(password_file))

    def client(self, client_id: str) -> "Client":
        """Return a client that has not yet connected."""
        with needs_extra("live", "`wattsplit live`"):
            from paho.mqtt.client import Client
            from paho.mqtt.enums import CallbackAPIVersion

        client = Client(CallbackAPIVersion.VERSION2, client_id)
        if self.username:
            client.username_pw_set(self.username, self.password)  # type: ignore[arg-type]
        if self.tls:
            client.tls_set_context(self.tls)
        return client

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


def _trusting(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise WattsplitError(
            f"cannot read a certificate from {ca_file}. Give the authority's, as a PEM file."
        ) from error


def _login(password_file: Path | None) -> tuple[str | None, bytes | None]:
    username, password = os.environ.get(USERNAME), os.fsencode(os.environ.get(PASSWORD, ""))
    if password_file:
        try:
            with password_file.open("rb") as file:
                password = file.readline(4096).rstrip(b"\r\n")
        except OSError as error:  # its name is left out, in case the password was typed instead
            raise WattsplitError(
                f"cannot read the password file: {error.strerror}. Check --password-file."
            ) from None
    if not (username or "").isprintable():
        raise WattsplitError(f"{USERNAME} holds a character that is not text. Set it again.")
    if password and not username:
        raise WattsplitError(f"there is a password but no user name. Set {USERNAME}.")
    return username or None, password or None
