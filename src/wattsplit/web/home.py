"""The split of Home Assistant's own meter. What it is told here, the hourly updates use too."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.home_assistant.folder import Told
from wattsplit.home_assistant.pricing import tariffs_for
from wattsplit.home_assistant.readings import read_meter
from wattsplit.home_assistant.sync import Sync
from wattsplit.model import Model
from wattsplit.readings import Readings
from wattsplit.web.job import Defaults, Job
from wattsplit.web.schemas import READING, Changes

_FRESH_SECONDS = 900


@dataclass(frozen=True)
class Home:
    """The hourly updates, and how to have one made at once."""

    sync: Sync
    wake: Callable[[], None]
    words: wording.Wording = field(default_factory=wording.current)  # for the options of `sync`


class HomeJob(Job):
    """A job whose readings come from Home Assistant, and whose model outlasts the server."""

    def __init__(self, root: Path, defaults: Defaults, home: Home) -> None:
        super().__init__(root, defaults)
        self._home, self._tariffs = home, defaults.tariffs
        self._meter: Readings | None = None
        self._read_at = time.monotonic()

    @property
    def is_stale(self) -> bool:
        return self.status.state != "done" or time.monotonic() - self._read_at > _FRESH_SECONDS

    def read_again(self) -> None:
        self._advance("Reading Home Assistant", 0.02)
        sync = self._home.sync.as_taught()
        with wording.used(self._home.words):
            self._meter, setup = read_meter(sync.server, sync.folder, sync.sensors)
        self._defaults = replace(self._defaults, tariffs=tariffs_for(setup, self._tariffs))
        self._read_at = time.monotonic()
        self.folder.mkdir(exist_ok=True)
        told = {"has": list(sync.told.has), "has_not": list(sync.told.has_not)}
        self.split(told | {"site": sync.told.site})

    def _read(self, settings: Changes) -> Readings:  # type: ignore[override]
        if any(settings.model_dump(include=READING).values()):
            raise WattsplitError("Home Assistant says how its meters are read. Change them there.")
        assert self._meter
        return self._meter

    def _untaught(self) -> Model:
        return super()._untaught() if self.report else self._home.sync.as_taught().model

    def _report_on(self, readings: Readings, model: Model, settings: Changes, done: float) -> None:
        super()._report_on(readings, model, settings, done)
        told = Told(**settings.model_dump(include=set(Told.model_fields)))
        if self._home.sync.remember(model, told):
            self._home.wake()
