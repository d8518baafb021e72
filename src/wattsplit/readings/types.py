"""The type that every file becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd

from wattsplit.readings.columns import EXPORT, IMPORT, MAINS, is_appliance
from wattsplit.readings.resample import Floats, Grid, total

KINDS = {"power": "mean power", "energy": "energy per interval", "counter": "a running total"}


@dataclass(frozen=True)
class Finding:
    """Something that the user should know.

    Attributes:
        name: Its kind, such as `no_zone`. Programs may rely on it.
        message: A sentence or two for people.
        evidence: The figures behind it.
    """

    name: str
    message: str
    evidence: dict[str, float | int | str] = field(default_factory=dict)


@dataclass(frozen=True)
class Origin:
    """How one series in the source was read."""

    label: str  # its name in the source
    column: str  # the column of Readings that it went into
    unit: str
    kind: str  # power, energy (per interval) or counter
    stamps: str  # start or end of the interval, or the instant of a counter or a held value


@dataclass(frozen=True)
class Stretch:
    """Consecutive rows of a table that share one observed step."""

    first_row: int
    grid: Grid

    @property
    def rows(self) -> slice:
        return slice(self.first_row, self.first_row + self.grid.size)

    @property
    def step(self) -> int:
        """Seconds between readings."""
        return self.grid.step


def stretches_on(grids: Sequence[Grid]) -> tuple[Stretch, ...]:
    """Return the stretches of a table whose rows lie on these clocks, one after another."""
    return tuple(map(Stretch, accumulate((grid.size for grid in grids), initial=0), grids))


@dataclass(frozen=True, eq=False)
class Readings:
    """One meter's readings, with those of any sub-meters. `read` returns it.

    Attributes:
        table: Mean watts, generation negative and NaN in gaps, indexed by the start of each
            interval. The index is zone-aware, or wall-clock time where the source names no zone.
        stretches: Cover the rows in order, each on a regular clock. A new one begins where the
            step changes, and after a gap too long to be worth rows of NaN.
        name: What messages call the source.
        sources: The files that were read, which no output may overwrite.
        findings: Notes on what was found in the source, and what was mended.
        origins: How each series in the source was read.
        gap_import_kwh: Energy that was metered but is in no row: a counter ran on across a gap.
        gap_export_kwh: The same for export.
        meter: The meter that was chosen, where the source holds several.
        assumed_unit: `"W"` if a file's `mains` named no unit and none was given; else None.
    """

    table: pd.DataFrame
    stretches: tuple[Stretch, ...]
    name: str = "the data"
    sources: tuple[Path, ...] = ()
    findings: tuple[Finding, ...] = ()
    origins: tuple[Origin, ...] = ()
    gap_import_kwh: float = 0.0
    gap_export_kwh: float = 0.0
    meter: str = ""
    assumed_unit: str | None = None

    @property
    def zone(self) -> str | None:
        """The site's time zone. Stamps in UTC, and wall-clock stamps, do not give it."""
        zone = getattr(self.table.index, "tz", None)
        return None if zone is None or str(zone) == "UTC" else str(zone)

    @property
    def import_kwh(self) -> float:
        """The energy taken from the grid, with what was counted across gaps."""
        watts = self.column(IMPORT) if IMPORT in self.table else self.column(MAINS).clip(min=0)
        return self.kwh(watts) + self.gap_import_kwh

    @property
    def exported(self) -> Floats:
        """The watts given to the grid in each row, which may have taken from it as well."""
        return self.column(EXPORT) if EXPORT in self.table else -self.column(MAINS).clip(max=0)

    @property
    def export_kwh(self) -> float:
        """The energy given to the grid, with what was counted across gaps."""
        return self.kwh(self.exported) + self.gap_export_kwh

    @property
    def appliances(self) -> list[str]:
        """The sub-metered appliances."""
        return [column for column in self.table if is_appliance(str(column))]  # type: ignore[misc]

    @property
    def step(self) -> int:
        """The step [s] that covers the most time."""
        steps = {stretch.step for stretch in self.stretches}
        return max(steps, key=lambda n: sum(s.grid.size * n for s in self.stretches if s.step == n))

    @property
    def span_seconds(self) -> int:
        """The time from the start of the first row to the end of the last."""
        return self.stretches[-1].grid.end - self.stretches[0].grid.start

    def periods(self, groups: Sequence[Sequence[Stretch]]) -> tuple[pd.Index, pd.Index]:
        """Return where each group of stretches starts, and where its last row ends."""
        starts = self.table.index[[group[0].first_row for group in groups]]
        lasts = self.table.index[[group[-1].rows.stop - 1 for group in groups]]
        return starts, lasts + np.array([group[-1].step for group in groups], "m8[s]")

    def column(self, name: str) -> Floats:
        """Return a column's values; all NaN where it was not metered."""
        if name not in self.table:
            return np.full(len(self.table), np.nan)
        return self.table[name].to_numpy()

    def observed_seconds(self, values: Floats) -> int:
        """Return the time for which `values`, one for each row, are not NaN."""
        return sum(
            s.step * int(np.count_nonzero(~np.isnan(values[s.rows]))) for s in self.stretches
        )

    def coverage(self, values: Floats) -> float:
        """Return the share of the span in which `values`, one for each row, are not NaN."""
        return self.observed_seconds(values) / self.span_seconds

    def kwh(self, watts: Floats) -> float:
        """Return the energy [kWh] of `watts`, one for each row. Gaps add nothing."""
        return sum(s.step * total(watts[s.rows]) for s in self.stretches) / 3.6e6


def describe_seconds(seconds: float) -> str:
    """Return a duration as people say it: `10 s`, `15 min`, `2.5 h`, `30 days`."""
    for unit, size, least in (("days", 86400, 2), ("h", 3600, 1), ("min", 60, 1)):
        if seconds >= least * size and not 60 < seconds < 120:
            return f"{round(seconds / size, 1):g} {unit}"
    return f"{seconds:g} s"
