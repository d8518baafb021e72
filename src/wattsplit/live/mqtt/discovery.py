"""The topics that wattsplit publishes, and how Home Assistant discovers them."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from wattsplit import __version__
from wattsplit.appliances import label
from wattsplit.errors import WattsplitError
from wattsplit.live.mqtt.messages import check_topic
from wattsplit.readings import MAINS, OTHER
from wattsplit.readings.names import slug

POWER, ENERGY, GENERATED = KINDS = ("power", "energy", "generated")
ONLINE, OFFLINE = "online", "offline"  # Home Assistant's defaults
_EXPIRE_SECONDS = 120  # for when the broker cannot send the last will, as after its own crash
_LABELS = {(MAINS, ENERGY): "Mains import", (MAINS, GENERATED): "Mains export"}
_POWER = {"device_class": "power", "state_class": "measurement", "unit_of_measurement": "W"}
_ENERGY = {
    "device_class": "energy",
    "state_class": "total_increasing",
    "unit_of_measurement": "kWh",
}


class Sensor(NamedTuple):
    """One figure of one part."""

    part: str
    kind: str


@dataclass(frozen=True)
class Device:
    """One site, as one device in Home Assistant."""

    name: str = "home"
    discovery_prefix: str = "homeassistant"

    def __post_init__(self) -> None:
        check_topic(self.discovery_prefix)
        if not 0 < len(self.name.strip()) <= 100 or not self.name.isprintable():
            raise WattsplitError("the name must be 1 to 100 printable characters, such as home.")

    @property
    def id(self) -> str:
        return f"wattsplit-{slug(self.name)}"  # a slug has no hyphen, so joined ones never clash

    @property
    def root(self) -> str:
        return f"wattsplit/{slug(self.name)}"

    @property
    def status_topic(self) -> str:
        return f"{self.root}/status"

    @property
    def counters_topic(self) -> str:
        return f"{self.root}/counters"

    @property
    def ping_topic(self) -> str:
        """Where a wattsplit that starts asks whether another serves this name."""
        return f"{self.root}/ping"

    @property
    def birth_topic(self) -> str:
        """Where Home Assistant says that it has started."""
        return f"{self.discovery_prefix}/status"

    def state_topic(self, sensor: Sensor) -> str:
        return f"{self.root}/{slug(sensor.part)}/{sensor.kind}"

    def config_topic(self, sensor: Sensor) -> str:
        return f"{self.discovery_prefix}/sensor/{self._unique_id(sensor)}/config"

    def config(self, sensor: Sensor) -> str:
        """Return the discovery message of a sensor."""
        words = "Other" if sensor.part == OTHER else label(sensor.part)
        return json.dumps(
            {
                "name": _LABELS.get(sensor, f"{words} {sensor.kind}"),
                "unique_id": self._unique_id(sensor),
                "state_topic": self.state_topic(sensor),
                "availability_topic": self.status_topic,
                "expire_after": _EXPIRE_SECONDS,
                **(_POWER if sensor.kind == POWER else _ENERGY),
                "suggested_display_precision": 0 if sensor.kind == POWER else 2,
                "device": {
                    "identifiers": [self.id],
                    "name": f"wattsplit {self.name}",
                    "manufacturer": "wattsplit",
                    "sw_version": __version__,
                },
                "origin": {"name": "wattsplit", "sw_version": __version__},
            }
        )

    def _unique_id(self, sensor: Sensor) -> str:
        return f"{self.id}-{slug(sensor.part)}-{sensor.kind}"
