import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wattsplit import WattsplitError
from wattsplit.live.mqtt.discovery import Device, Sensor
from wattsplit.readings.names import slug

# Home Assistant's rule for the topic of a discovery message.
CONFIG_TOPIC = re.compile(r"homeassistant/sensor/[a-zA-Z0-9_-]+/config")


@pytest.mark.parametrize(
    ("kind", "classes"),
    [
        ("power", ("power", "measurement", "W")),
        ("energy", ("energy", "total_increasing", "kWh")),
        ("generated", ("energy", "total_increasing", "kWh")),
    ],
)
def test_the_classes_are_those_of_the_energy_dashboard(kind, classes):
    config = json.loads(Device().config(Sensor("heat_pump", kind)))
    keys = ("device_class", "state_class", "unit_of_measurement")
    assert tuple(config[key] for key in keys) == classes
    assert config["name"] == f"Heat pump {kind}"
    assert config["state_topic"] == f"wattsplit/home/heat_pump/{kind}"
    assert config["unique_id"] == f"wattsplit-home-heat_pump-{kind}"
    assert config["device"]["identifiers"] == ["wattsplit-home"]


@given(st.text(min_size=1) | st.sampled_from(["a/#", "+", "{{ 1 }}", "../x", "Küche", "冷蔵庫"]))
def test_any_name_makes_valid_topics(name):
    device, sensor = Device("Haus/Süd #2"), Sensor(name, "power")
    assert CONFIG_TOPIC.fullmatch(device.config_topic(sensor))
    assert re.fullmatch(r"wattsplit/\w+/\w+/power", device.state_topic(sensor), re.ASCII)


def test_names_that_look_alike_stay_apart():
    names = ["a b", "a_b", "a-b", "A_b", "a/b", "冷", "蔵", "x" * 50, "x" * 51]
    assert len({slug(name) for name in names}) == len(names)
    one, other = Device("a_b"), Device("a")
    assert one.config_topic(Sensor("c", "power")) != other.config_topic(Sensor("b_c", "power"))


@pytest.mark.parametrize("arguments", [("",), ("a\x1b[2J",), ("home", "ha/#")])
def test_a_bad_name_or_prefix_is_refused(arguments):
    with pytest.raises(WattsplitError):
        Device(*arguments)
