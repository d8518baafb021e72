"""Home Assistant's database: long-term statistics, and the states of the last days.

Times are Unix seconds, and energy is in whole milliwatt-hours, so that sums are exact.
"""

import secrets
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from wattsplit.errors import WattsplitError
from wattsplit.home_assistant.connection import Connection, RefusedError

SOURCE = "wattsplit"
KWH, WH = 1_000_000, 1_000
_CLAIM = "wattsplit_writing"
_STORING_SECONDS = 1800  # for years of hours, on a small computer


class Rows(NamedTuple):
    """A statistic's energy by the start of each row, and its sum before the first."""

    before: float
    energy: pd.Series

    @property
    def total(self) -> float:
        return self.before + float(self.energy.sum())


NO_ROWS = Rows(0.0, pd.Series([], pd.Index([], dtype=np.int64), dtype=float))


class Recorder:
    """Reads with any user's token, and writes with an administrator's, after `claim`."""

    def __init__(self, connection: Connection) -> None:
        self.call, self._connection = connection.call, connection
        self._claim = secrets.token_hex(8)
        self.config: dict[str, Any] = self.call("get_config")
        if self.config["state"] != "RUNNING":  # so some of its meters may be missing
            raise WattsplitError(f"{connection.name} is starting or stopping. Run this again soon.")
        info = self.call("recorder/info")
        if info["migration_in_progress"] or not info["recording"]:
            raise self._busy()
        self.refresh()

    def refresh(self) -> None:
        """Ask again which statistics there are."""
        listed = self.call("recorder/get_statistics_metadata")
        self.statistics: dict[str, dict[str, Any]] = {row["statistic_id"]: row for row in listed}

    @property
    def own(self) -> list[str]:
        """The ids of wattsplit's statistics."""
        return sorted(filter(is_own, self.statistics))

    def measures(self, id: str) -> str | None:
        """Return `energy` for a counter, `power` for a sensor of that, and else None."""
        about = self.statistics.get(id, {})
        kind = about.get("unit_class")
        return kind if kind == ("energy" if about.get("has_sum") else "power") else None

    def rows(self, id: str, start: int = 0, end: int | None = None, period: str = "hour") -> Rows:
        """Return a counter's rises, or the energy of a power sensor's hourly means."""
        of_power = self.measures(id) == "power"
        answer = self.call(
            "recorder/statistics_during_period",
            statistic_ids=[id],
            period=period,
            types=["mean"] if of_power else ["sum", "change"],
            units={"energy": "kWh", "power": "W"},
            **_period(start, end),
        )
        field = "mean" if of_power else "sum"
        if not (rows := [row for row in answer.get(id, ()) if row.get(field) is not None]):
            return NO_ROWS
        starts = np.array([row["start"] for row in rows], np.int64) // 1000
        values = np.array([row[field] for row in rows], float)
        if of_power:
            return Rows(np.nan, pd.Series((values * WH).round(), starts))
        before = float(round((rows[0]["sum"] - rows[0]["change"]) * KWH))
        return Rows(before, pd.Series(np.diff((values * KWH).round(), prepend=before), starts))

    def states(self, entity: str, start: int, end: int) -> pd.Series:
        """Return a sensor's values by the time at which each began; NaN where it had none."""
        answer = self.call(
            "history/history_during_period",
            entity_ids=[entity],
            minimal_response=True,
            no_attributes=True,
            significant_changes_only=False,
            **_period(start - 1, end),  # a state at the very start is left out
        )
        rows = answer.get(entity, ())
        states = pd.Series([row["s"] for row in rows], [row["lu"] for row in rows], dtype=object)
        values = pd.to_numeric(states, errors="coerce").astype(float)
        return values.where(np.isfinite(values))

    def claim(self) -> None:
        """Become the one wattsplit that writes, and wait for what any other has sent.

        Events reach everyone in one order, so the latest claim holds, and a kill leaves no lock.
        """
        self.call("subscribe_events", event_type=_CLAIM)
        self.call("fire_event", event_type=_CLAIM, event_data={"run": self._claim})
        self._wait(0)
        self.refresh()

    def write(self, id: str, name: str, sums: pd.Series) -> None:
        """Store a statistic's sums at these hours, all or none of them."""
        about = {"statistic_id": id, "source": SOURCE, "name": name, "has_sum": True}
        year, month = map(int, self.config["version"].split(".")[:2])
        if (year, month) >= (2025, 11):
            about |= {"mean_type": 0, "unit_class": "energy"}
        else:
            about |= {"has_mean": False}
        hours = np.datetime_as_string(sums.index.to_numpy().astype("M8[s]"), "h", "UTC").tolist()
        rows = [{"start": h, "sum": kwh} for h, kwh in zip(hours, sums / KWH, strict=True)]
        self._wait(_STORING_SECONDS)
        metadata = about | {"unit_of_measurement": "kWh"}
        self.call("recorder/import_statistics", metadata=metadata, stats=rows)

    def finish(self, deleting: Iterable[str] = ()) -> None:
        """Wait until all that was sent is stored, and these statistics of wattsplit's are gone."""
        self._wait(_STORING_SECONDS, list(filter(is_own, deleting)))
        self.refresh()

    def _wait(self, seconds: float, clear: list[str] | None = None) -> None:
        """Clearing is answered only after the recorder's queue, so clear an id that none has."""
        deadline = time.monotonic() + seconds
        while True:
            try:
                self.call("recorder/clear_statistics", statistic_ids=clear or [f"{SOURCE}:_"])
                break
            except RefusedError as error:
                if error.code != "timeout":
                    raise
                if time.monotonic() >= deadline:
                    raise self._busy() from None
        if any(event["data"].get("run") != self._claim for event in self._connection.events[-1:]):
            raise WattsplitError(
                f"another wattsplit has begun to write to {self._connection.name}, "
                "so this one stopped. One is enough."
            )

    def _busy(self) -> WattsplitError:
        return WattsplitError(
            f"the recorder of {self._connection.name} is busy or stopped, as in a backup or an "
            "upgrade. Run this again later."
        )


def is_own(id: str) -> bool:
    return id.startswith(f"{SOURCE}:")


def _period(start: int, end: int | None) -> dict[str, str]:
    times = {"start_time": start, "end_time": end}
    return {key: f"{np.datetime64(int(at), 's')}Z" for key, at in times.items() if at is not None}
