"""What a run over a fleet found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from wattsplit.fleet.inputs import FailedMeter
from wattsplit.fleet.totals import SystemLoad, Totals
from wattsplit.formats.zones import zone_named
from wattsplit.insight import Tariff
from wattsplit.readings import MAINS
from wattsplit.readings.checks.doubt import DOUBTFUL

_FAILURES_KEPT = 5


@dataclass(eq=False, repr=False)
class Fleet:
    """A run's counts, and the fleet's sums. Each meter's own figures are in the output folder."""

    name: str  # of the input
    out: str
    totals: Totals
    tariffs: Sequence[Tariff]
    meters: int = 0  # that have a result
    unchanged: int = 0  # meters whose earlier result still held
    kept: int = 0  # meters that failed for a missing file, and stay in the tables as they were
    passed_over: int = 0  # rows of passed_over.csv
    removed: int = 0  # results set aside, of meters that are gone or now fail
    failed: int = 0  # rows of failed.csv
    first_failures: list[FailedMeter] = field(default_factory=list)

    def add(self, totals: Totals, failures: Sequence[FailedMeter]) -> None:
        self.totals.add(totals)
        self.meters += totals.whole["meters"]
        self.unchanged += totals.whole["unchanged"]
        self.kept += totals.whole["kept"]
        self.failed += len(failures)
        self.first_failures = [*self.first_failures, *failures][:_FAILURES_KEPT]

    @cached_property
    def energy(self) -> pd.DataFrame:
        """Each part's `kwh` and `cost`, and its meters: `seen`, `found`, `measured`."""
        sums = self.totals.sums
        parts = [part for part in self.totals.columns if sums["seen"][part]]
        columns = "kwh", "cost", "seen", "found", "measured"
        table = {name: [sums[name][part] for part in parts] for name in columns}
        return pd.DataFrame(table, pd.Index(parts, name="part"))

    @property
    def doubtful(self) -> int:
        """How many meters' files could also be read another way, with another total."""
        return int(self.totals.sums["notes"][DOUBTFUL])

    @property
    def bills(self) -> list[float]:
        """All meters' bills together, under each tariff."""
        return [round(total, 2) for total in self.totals.sums["bills"].values()]

    @cached_property
    def load(self) -> pd.DataFrame:
        """The system's watts in each half-hour: `mains`, each part, and how many `meters` they sum.

        It is on the clock of most of the meters that were read at the peak. Where only some meters
        have a time zone, the smaller group is left out.
        """
        system, loads = SystemLoad(self.totals.columns), self.totals.system
        for load in loads.values():
            system.add(load)
        table = system.table()[[MAINS, *self.energy.index, "meters"]]
        if None in loads or table.empty:
            return table
        peak = int(pd.DatetimeIndex(table.index)[int(table[MAINS].argmax())].timestamp())
        zone = max(sorted(map(str, loads)), key=lambda zone: loads[zone].meters_at(peak))
        if zone == "UTC" and self.tariffs:
            zone = self.tariffs[0].zone or zone
        return table.tz_localize("UTC").tz_convert(zone_named(zone) or "UTC")

    @property
    def net_kwh(self) -> float:
        """Import less export, as it is billed: with what counters metered across their gaps."""
        return self.totals.whole["import_kwh"] - self.totals.whole["export_kwh"]

    @property
    def unassigned(self) -> tuple[float, float]:
        """The kWh and the cost that the meters and the first bills have, and no part has."""
        cost = sum(self.bills[:1]) - self.energy["cost"].sum()
        return self.net_kwh - self.energy["kwh"].sum(), cost

    @property
    def peak(self) -> pd.Series:
        """The row of `load` with the highest mains."""
        return self.load.iloc[int(self.load[MAINS].argmax())]

    @property
    def peak_start(self) -> pd.Timestamp:
        return pd.DatetimeIndex(self.load.index)[int(self.load[MAINS].argmax())]

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `wattsplit fleet --json` prints."""
        parts = self.energy.round(6).astype(object).where(self.energy.notna(), None)
        counts = ("meters", "unchanged", "failed", "removed", "kept", "passed_over")
        return {
            **{name: getattr(self, name) for name in counts},
            "split": self.meters - self.unchanged - self.kept,
            **{name: round(self.totals.whole[name], 6) for name in ("import_kwh", "export_kwh")},
            "doubtful": self.doubtful,
            "parts": parts.to_dict("index"),
            "bills": self.bills,
            "peak": self._peak_dict() if self.meters else None,
        }

    def _peak_dict(self) -> dict[str, Any]:
        watts = self.peak.round(3).to_dict()
        meters = int(watts.pop("meters"))
        return {"start": self.peak_start.isoformat(), "meters": meters, "watts": watts}

    def __repr__(self) -> str:
        return f"Fleet of {self.meters:,} meters; {self.failed:,} failed\n{self.energy.round(3)}"
