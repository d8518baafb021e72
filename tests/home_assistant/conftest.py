import os
import runpy
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def instance(tmp_path_factory):
    """A real Home Assistant. All tests that need it are in one file, so that they share one."""
    own = runpy.run_path(str(HERE / "instance.py"))
    if not own["PYTHON"].exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            "Home Assistant is not installed: run `make home-assistant`"
        )
    server = own["HomeAssistant"](tmp_path_factory.mktemp("home-assistant"))
    server.start()
    yield server
    server.stop()


@pytest.fixture
def ha(instance, tmp_path, monkeypatch):
    """That Home Assistant in London, with no statistics and an empty dashboard."""
    instance.clear(instance.ids())
    instance.call("energy/save_prefs", energy_sources=[], device_consumption=[])
    instance.act("place", time_zone="Europe/London", currency="GBP")
    monkeypatch.setenv("WATTSPLIT_HA_TOKEN", instance.token)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    return instance
