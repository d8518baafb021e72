"""The loop of `wattsplit live`: a meter's messages in, Home Assistant's sensors out."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from pydantic import ValidationError

from wattsplit.errors import WattsplitError
from wattsplit.live.clock import Clock
from wattsplit.live.connection import Connection
from wattsplit.live.discovery import ONLINE, Device
from wattsplit.live.messages import Layout, UnreadableError
from wattsplit.live.meter import MAX_PHASES
from wattsplit.live.publishing import Publisher
from wattsplit.live.state import Counters
from wattsplit.live.stream import Stream

log = logging.getLogger(__name__)

_REST_SECONDS = 0.5  # between two updates, however fast the meter is
_IDLE_SECONDS = 1
_SAVE_SECONDS = 10  # of readings that wait to be counted; counters are saved as they change
_RETRY_SECONDS = 2
_FOLLOW_SECONDS = 3600
_REPEAT_SECONDS = 600  # between two complaints of one kind


class _Leap(NamedTuple):
    """A message whose stamp jumps ahead. It is believed once the next stamp follows it."""

    stamp: float
    watts: dict[int, float]
    topic: str
    payload: bytes


class Service:
    """Feeds a stream from a broker, and publishes what it finds."""

    def __init__(
        self, stream: Stream, layout: Layout, connection: Connection, device: Device
    ) -> None:
        for topic in layout.topics:
            if topic.startswith(f"{device.root}/") or topic == device.birth_topic:
                raise WattsplitError(f"{topic} is not a meter's topic. Give that of the mains.")
        self._stream, self._layout, self._connection = stream, layout, connection
        self._device = device
        self._publisher = Publisher(stream, device, connection.publish)
        self._clock = Clock(max(0, stream.newest), stamped=layout.time_field is not None)
        self._leaps: deque[_Leap] = deque(maxlen=MAX_PHASES)
        self._last: dict[int, float] = {}  # each phase's newest watts
        self._heard = False  # the meter, since the start
        self._available = False
        self._expected = time.monotonic() + stream.timeout  # the first reading
        self._complained: dict[tuple[str, str], float] = {}

    def run(self, stopped: Callable[[], bool]) -> None:
        """Serve until `stopped`. A broker that fails at first is an error; later it is awaited."""
        self._connect()
        saved = rest_until = time.monotonic()
        news = False
        while not stopped():
            if not self._connection.is_open:
                self._reconnect()
            wait = max(0, rest_until - time.monotonic()) if news else _IDLE_SECONDS
            for message in self._connection.receive(wait):
                self._take(message.topic, bytes(message.payload), message.retain)
                news = True
            if news and time.monotonic() < rest_until:
                continue
            self._keep_time()
            self._publisher.update(self._available)
            if news:
                news, rest_until = False, time.monotonic() + _REST_SECONDS
            if time.monotonic() - saved >= _SAVE_SECONDS:
                saved = time.monotonic()
                self._stream.save()
        self._connection.close()

    def _connect(self) -> None:
        self._connection.open()
        self._recover(self._connection.retained(self._device.counters_topic))
        self._connection.subscribe([self._device.birth_topic, *self._layout.topics])
        self._publisher.start_over()
        self._publisher.update(self._available)
        log.info("Connected to %s. Reading %s.", self._connection.broker, self._named())

    def _reconnect(self) -> None:
        time.sleep(_RETRY_SECONDS)
        try:
            self._connect()
        except WattsplitError as error:
            self._complain("", str(error), f"Still trying: {error}")

    def _recover(self, kept: bytes | None) -> None:
        """Go on from the broker's copy of the counters, if the state file is lost or older."""
        try:
            if kept and self._stream.catch_up(Counters.model_validate_json(kept)):
                log.warning("The state file was behind the broker's counters. Going on from those.")
        except ValidationError:
            log.warning("Ignored %s, which holds no counters.", self._device.counters_topic)

    def _take(self, topic: str, payload: bytes, retained: bool) -> None:
        if retained:  # of any age, and perhaps counted already
            return
        if topic == self._device.birth_topic:
            if payload == ONLINE.encode():
                self._publisher.start_over()
            return
        try:
            stamp, watts = self._layout.read(topic, payload, time.time())
        except UnreadableError as error:
            self._ignore(topic, payload, str(error))
            return
        moment = self._clock.arrival() if stamp is None else stamp
        if self._leaps and (wait := moment - self._leaps[0].stamp):
            for leap in self._leaps:
                if 0 < wait <= max(self._stream.timeout, _FOLLOW_SECONDS):
                    self._push(*leap, stamped=True)
                else:
                    self._ignore(leap.topic, leap.payload, "its stamp jumps ahead of the others")
            self._leaps.clear()
        if stamp is not None and self._clock.leaps(stamp, self._stream.timeout):
            self._leaps.append(_Leap(moment, watts, topic, payload))
        else:
            self._push(moment, watts, topic, payload, stamped=stamp is not None)

    def _push(
        self, moment: float, watts: dict[int, float], topic: str, payload: bytes, stamped: bool
    ) -> None:
        before = self._stream.newest
        if (
            moment >= before
        ):  # export that is sent on change says 0 once, and then nothing all night
            watts = watts | {n: 0.0 for n in self._layout.against(watts) if self._last.get(n) == 0}
        for phase, value in watts.items():
            if cause := self._stream.push(moment, value, phase):
                self._ignore(topic, payload, cause)
            elif moment >= before or value:
                self._last[phase] = value
        if self._stream.newest > before:
            self._heard = True
            if stamped:
                self._clock.follow(moment)

    def _ignore(self, topic: str, payload: bytes, cause: str) -> None:
        self._complain(topic, cause, f"Ignored {payload[:80]!r} on {topic}: {cause}.")

    def _keep_time(self) -> None:
        """Let time pass. When the meter falls silent, count what is left: no more is coming."""
        self._stream.advance(self._clock.now())
        silent = self._stream.silent_phases
        available = self._heard and not silent
        if available and not self._available:
            log.info("The meter is read, and the sensors are available.")
        if self._available and not available:
            self._stream.flush()
        if not available and (self._available or time.monotonic() > self._expected):
            log.warning(
                "No reading on %s, so the sensors are unavailable. "
                "If it reports less often than every %g s, raise --timeout.",
                self._named(silent),
                self._stream.timeout,
            )
        if available or time.monotonic() > self._expected:
            self._expected = math.inf
        self._available = available

    def _named(self, phases: list[int] | None = None) -> str:
        return ", ".join(str(p) for n, p in enumerate(self._layout.phases) if n in (phases or [n]))

    def _complain(self, topic: str, cause: str, message: str) -> None:
        if time.monotonic() - self._complained.get((topic, cause), -math.inf) >= _REPEAT_SECONDS:
            self._complained[topic, cause] = time.monotonic()
            log.warning("%s", message)
