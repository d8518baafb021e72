"""A stream's figures as MQTT messages."""

import logging
import math
import time

from wattsplit.live.mqtt.connection import Connection
from wattsplit.live.mqtt.discovery import ENERGY, GENERATED, KINDS, OFFLINE, ONLINE, POWER, Sensor
from wattsplit.live.state import Counters
from wattsplit.live.stream import Stream
from wattsplit.readings import MAINS

log = logging.getLogger(__name__)

_RESEND_SECONDS = 15
_SUBSCRIBE_SECONDS = 2  # that Home Assistant is given to subscribe to a new sensor
_LEAST_KWH = 0.001  # below this, a part that went negative did so by rounding


class CountersCopy(Counters):
    """The broker's copy of the counters, and whose they are. The first release did not say."""

    stream: str = ""
    meter: str = ""


class Publisher:
    """Publishes what has changed, and every figure again from time to time.

    Figures are not retained: a broker that restarts from an older copy of its store would hand
    Home Assistant an older count, which that takes for a counter going back.
    """

    def __init__(self, stream: Stream, meter: str, connection: Connection) -> None:
        self._stream, self._meter = stream, meter
        self._device, self._publish = connection.device, connection.publish
        self._sensors: list[Sensor] = []
        self._logged: list[str] = []
        self._sent: dict[str, str] = {}
        self._resend_at = -math.inf

    def start_over(self) -> None:
        """Forget what was published, for a broker or a Home Assistant that has restarted."""
        self._sensors = []
        self._sent.clear()

    def update(self, available: bool) -> None:
        figures = self._figures(available)
        if list(figures) != self._sensors:
            self._announce(list(figures))
        again = time.monotonic() >= self._resend_at
        if again:
            self._resend_at = time.monotonic() + _RESEND_SECONDS
        # The broker's copy goes first, so that it is never behind what Home Assistant has seen.
        copy = CountersCopy(
            **dict(self._stream.counters), stream=self._stream.id, meter=self._meter
        )
        self._send(self._device.counters_topic, copy.model_dump_json(), True)
        for sensor, figure in figures.items():
            if figure is None:
                self._sent.pop(self._device.state_topic(sensor), None)
            else:
                self._send(self._device.state_topic(sensor), figure, again=again)
        self._send(self._device.status_topic, ONLINE if available else OFFLINE, True, again)

    def _figures(self, available: bool) -> dict[Sensor, str | None]:
        """Return each sensor's figure. Generation is positive, as Home Assistant wants it."""
        power, energy = self._stream.power if available else None, self._stream.energy
        figures: dict[Sensor, str | None] = {}
        for part, sign in self._stream.parts.items():
            generates = sign == "generation"
            watts = None if power is None else -power[part] if generates else power[part]
            figures[Sensor(part, POWER)] = None if watts is None else f"{watts:z.1f}"
            if not generates:
                figures[Sensor(part, ENERGY)] = f"{energy[part].used:.6f}"
            if generates or part == MAINS or energy[part].generated >= _LEAST_KWH:
                figures[Sensor(part, GENERATED)] = f"{energy[part].generated:.6f}"
        return figures

    def _announce(self, sensors: list[Sensor]) -> None:
        """Describe the sensors, and withdraw those of parts that were counted and are now gone."""
        for sensor in sensors:
            self._send(self._device.config_topic(sensor), self._device.config(sensor), True)
        for part in self._stream.counters.kwh.keys() - self._stream.parts.keys():
            for kind in KINDS:
                self._send(self._device.config_topic(Sensor(part, kind)), "", True)
        self._sensors = sensors
        self._resend_at = time.monotonic() + _SUBSCRIBE_SECONDS
        if list(self._stream.parts) != self._logged:
            self._logged = list(self._stream.parts)
            log.info("Publishing %s.", ", ".join(self._logged))
            if self._stream.profile.home and (later := self._stream.profile.ruled_out):
                log.info("More readings, or --history, are needed to find %s.", ", ".join(later))

    def _send(self, topic: str, payload: str, retain: bool = False, again: bool = False) -> None:
        if again or self._sent.get(topic) != payload:
            self._sent[topic] = payload
            self._publish(topic, payload, retain)
