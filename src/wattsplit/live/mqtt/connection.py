"""The MQTT broker, and one connection to it, made again whenever it breaks. It uses no thread."""

import logging
import os
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wattsplit.errors import WattsplitError, needs_extra
from wattsplit.live.mqtt.discovery import OFFLINE, Device
from wattsplit.tls import trusting

with needs_extra("live", "`wattsplit live`"):
    from paho.mqtt.client import Client, MQTTMessage
    from paho.mqtt.enums import CallbackAPIVersion

USERNAME, PASSWORD = "WATTSPLIT_MQTT_USERNAME", "WATTSPLIT_MQTT_PASSWORD"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_KEEPALIVE_SECONDS = 30
_ANSWER_SECONDS = 10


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
        tls = trusting(ca_file) if scheme == "mqtts" else None
        return cls(url.hostname, port, tls, *_login(password_file))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"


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


class Connection:
    """Messages in and out, all at QoS 0: after a break, a fresh value is better than an old one."""

    def __init__(self, broker: Broker, device: Device, visitor: bool = False) -> None:
        """A `visitor` takes over no connection of the device, and never changes its status."""
        self.broker, self.device, self._visitor = broker, device, visitor
        self._inbox: deque[MQTTMessage] = deque()
        self._answers: list[Any] = []
        name = device.id + "-visitor" * visitor
        self._client = client = Client(CallbackAPIVersion.VERSION2, name)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)  # type: ignore[arg-type]
        if broker.tls:
            client.tls_set_context(broker.tls)
        if not visitor:
            client.will_set(device.status_topic, OFFLINE, retain=True)
        client.on_message = lambda _, __, message: self._inbox.append(message)
        client.on_connect = lambda _, __, flags, reason, ___: self._answers.append(reason)
        client.on_subscribe = lambda _, __, number, reasons, ___: self._answers.append(reasons[0])
        client.on_unsubscribe = lambda *_: self._answers.append(None)
        self.is_open = False

    def open(self) -> None:
        """Connect and log in, or raise WattsplitError with the reason."""
        self.is_open = False
        self._inbox.clear()
        broker = self.broker
        try:
            reason = self._ask(
                lambda: self._client.connect(broker.host, broker.port, _KEEPALIVE_SECONDS)
            )
        except ssl.SSLCertVerificationError as error:
            raise WattsplitError(
                f"the certificate of {broker} is not trusted: {error.verify_message.rstrip('.')}. "
                "Use the host name that it was made for, and give its authority as --ca-file."
            ) from error
        except OSError as error:
            raise WattsplitError(
                f"cannot reach the broker {broker}: {error.strerror or error}. "
                "Check that it runs, and check --broker."
            ) from error
        if reason.is_failure:
            raise WattsplitError(
                f"the broker {broker} refused the login: {reason}. Check {USERNAME} and {PASSWORD}."
            )
        self.is_open = True

    def retained(self, topic: str) -> bytes | None:
        """Return the message that the broker keeps on a topic. Call it before `subscribe`."""
        self._ask(lambda: self._client.subscribe(topic))
        self._ask(lambda: self._client.unsubscribe(topic))  # answered after what it keeps
        return bytes(self._inbox.pop().payload) if self._inbox else None

    def subscribe(self, topics: Sequence[str]) -> None:
        for topic in topics:
            if self._ask(partial(self._client.subscribe, topic)).is_failure:
                self.is_open = False
                raise WattsplitError(
                    f"the broker {self.broker} does not let this user read {topic}. Allow it there."
                )

    def receive(self, wait: float) -> Iterator[MQTTMessage]:
        """Wait up to `wait` seconds for messages, and yield all that come without a pause."""
        deadline = time.monotonic() + 1  # a flood must not keep the caller from publishing
        self._turn(0 if self._inbox else wait)
        while self._inbox and time.monotonic() < deadline:
            yield self._inbox.popleft()
            self._turn(0)

    def publish(self, topic: str, payload: str, retain: bool = False) -> None:
        if self.is_open:
            self._client.publish(topic, payload, retain=retain)

    def close(self) -> None:
        """Say that the sensors are unavailable, and leave."""
        if not self._visitor:
            self.publish(self.device.status_topic, OFFLINE, retain=True)
        self._client.disconnect()
        self.is_open = False

    def _turn(self, wait: float) -> None:
        if self.is_open and self._client.loop(wait):
            self.is_open = False
            logging.getLogger(__name__).warning("Lost the broker %s. Trying again.", self.broker)

    def _ask(self, request: Callable[[], object]) -> Any:
        """Send a request, and return the broker's answer."""
        self._answers.clear()
        request()
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not self._answers:
            broken = self._client.loop(0.1) or time.monotonic() > deadline
            if broken and not self._answers:
                self.is_open = False
                raise WattsplitError(
                    f"the broker {self.broker} does not answer. "
                    "Check its port, and whether it needs TLS (mqtts://) or not (mqtt://)."
                )
        return self._answers[0]
