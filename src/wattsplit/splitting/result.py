"""The result of a split."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from wattsplit.appliances import spoken
from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath
from wattsplit.model.archive import Model
from wattsplit.readings import MAINS, OTHER, Finding, Readings
from wattsplit.splitting.descriptions import describe
from wattsplit.splitting.ledger import Ledger
from wattsplit.splitting.output import write_table
from wattsplit.splitting.part import Part, PartGroup, groups_of
from wattsplit.splitting.profile import SiteProfile

# What the mark beside a figure that is validated on "added runs" means.
ADDED_RUNS = (
    "* Too few real sites meter it, so it was checked on real homes with simulated runs added."
)
CIRCUITS = "A measured circuit is not split further: the estimates are of the rest of the meter."
_SURE = 0.95
_EXACT = 0.001  # of a measured figure: a narrower range is not worth showing


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """A meter's readings, divided among its appliances.

    Attributes:
        table: The meter's own rows, indexed by the start of each interval. Its columns are `mains`,
            each part that can be seen at this step, and `other`, in mean watts. Generation is
            negative, and an appliance that was not found is all zeros.
        readings: What was split.
        model: What split it.
        profile: What was decided about the site from all its readings.
        parts: What is known of each column of `table` after `mains`, by its name.
        unseen: The appliances for which the readings are too far apart.
        findings: Notes on the readings and the split.
    """

    table: pd.DataFrame
    readings: Readings
    model: Model
    profile: SiteProfile
    parts: dict[str, Part]
    unseen: tuple[Part, ...] = ()
    findings: tuple[Finding, ...] = ()

    def __getitem__(self, part: str) -> pd.Series:
        """Return one column of `table`."""
        return self.table[part]

    @cached_property
    def energy(self) -> pd.DataFrame:
        """A row for each part: `kwh` with its 90% range, `share`, and the period that it covers.

        Generation is negative. A share is of the energy used, the sum of the parts that consumed;
        the others have none. Where `other` holds generation too, it has no share, and the use
        counts only its positive rows, but is no less than the import.
        """
        ranges = self.ranges()
        parts, (kwh, low, high) = self.parts.values(), ranges.to_numpy().T
        used, least = np.where(kwh >= 0, kwh, np.nan), 0.0
        if self.unexplained_generation:
            used[list(self.parts).index(OTHER)], readings = np.nan, self.readings
            shown = np.nansum(used) + readings.kwh(self.table[OTHER].to_numpy().clip(min=0))
            least = max(shown, readings.import_kwh - readings.gap_import_kwh)
        every = self.readings.stretches
        seeing = [[s for s in every if part.sees(s.step)] for part in parts]
        starts, ends = self.readings.periods(seeing)
        columns = {
            "kwh": kwh,
            "kwh_low": low,
            "kwh_high": high,
            "share": used / (least or np.nansum(used) or 1),
            "found": (kwh != 0) | [part.chance == 1 for part in parts],
            "validated_on": pd.Series([p.validated_on for p in parts], ranges.index, dtype=object),
            "start": starts,
            "end": ends,
            "chance": np.array([part.chance for part in parts], float),
            "by_hour": [part.by_hour for part in parts],
            "source": [part.source for part in parts],
        }
        return pd.DataFrame(columns, ranges.index)

    @cached_property
    def part_groups(self) -> dict[str, PartGroup]:
        """The sums of parts that have ranges of their own, by name."""
        return groups_of(self.model, self.profile, self.parts)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """A row for each sum of parts that has a range of its own, such as `heating`."""
        sure = {name for name in self.found if self.parts[name].source in ("measured", "taught")}
        groups = self.part_groups.values()
        chances = np.array([1 if sure & {*own.members} else own.chance for own in groups], float)
        return self._whole.iloc[len(self.parts) :].rename_axis("group").assign(chance=chances)

    @cached_property
    def _whole(self) -> pd.DataFrame:
        return self.ledger.ranges(slice(None))

    @property
    def unexplained_generation(self) -> bool:
        """Whether `other` is net of generation that no part stands for."""
        return self.parts[OTHER].sign == "both"

    @property
    def found(self) -> list[str]:
        """The parts that were found, without `other`."""
        found = zip(self.parts, self.energy["found"].tolist(), strict=True)
        return [name for name, is_found in found if is_found and name != OTHER]

    @property
    def measured(self) -> list[str]:
        """The parts that are read from the file's own columns."""
        return [name for name, part in self.parts.items() if part.measured]

    @property
    def exact(self) -> list[str]:
        """The measured parts with no gaps to speak of."""
        energy = self.energy.loc[self.measured]
        width = energy["kwh_high"] - energy["kwh_low"]
        return list(energy.index[width <= _EXACT * energy["kwh"].abs()])

    @property
    def has_circuits(self) -> bool:
        """Whether loads are measured, so that the estimates are of the rest of the site alone."""
        return any(part.measured and part.sign == "load" for part in self.parts.values())

    @property
    def not_found(self) -> list[str]:
        """The appliances that could have been seen, and were not."""
        found, parts = self.energy["found"], self.parts.values()
        return [p.name for p in parts if p.is_appliance and not (found[p.name] or p.measured)]

    @property
    def absent(self) -> dict[str, list[str]]:
        """The appliances that could have had energy and have none, by the words for why."""
        denied = [name for name in self.not_found if self.parts[name].denied]
        missed = "Not found" + " outside the measured circuits" * self.has_circuits
        reasons = {
            "Measured, and used nothing": [n for n in self.measured if n not in self.found],
            missed: [name for name in self.not_found if name not in denied],
            "Ruled out by you": denied,
        }
        return {reason: names for reason, names in reasons.items() if names}

    @property
    def cannot_be_seen(self) -> list[str]:
        """The appliances for which the readings are too far apart. They have no figure."""
        return [part.name for part in self.unseen]

    @property
    def need_finer_readings(self) -> list[Part]:
        """Those of `unseen` that finer readings would show. A business has none."""
        return [p for p in self.unseen if self.profile.home or p.name not in self.profile.ruled_out]

    def chance_of_use(self, name: str) -> float | None:
        """Return the chance that the site has what a part stands for, whatever its kind."""
        part = self.parts[name]
        return self.part_groups[part.use].chance if part.use else part.chance

    @property
    def described(self) -> list[str]:
        """The parts that were found and have a `description`, the largest first."""
        names = [name for name in self.found if self.parts[name].loads]
        return sorted(names, key=lambda name: -self.energy["kwh"][name])

    def description(self, name: str) -> str | None:
        """Return how a part runs, in a line, if the second look follows it."""
        part = self.parts[name]
        if not part.loads:
            return None
        return describe(self.readings, self.table[name].to_numpy(), part, self.profile.home)

    def remarks_on(self, name: str) -> list[str]:
        """Return what a reader should know of a part that was found, in a few words each."""
        part, chance, remarks = self.parts[name], self.chance_of_use(name), []
        if part.measured and name not in self.exact:
            remarks.append("measured, but for its gaps")
        if part.source == "floor" and self.has_circuits:
            remarks.append("outside the measured circuits")
        limited = self.has_circuits and not self.unexplained_generation
        if part.source == "rest" and limited and self.energy["kwh"][name] < -0.005:
            remarks.append("the sub-meters read above the mains")
        if chance is not None and chance < _SURE:
            remarks.append(f"{chance:.0%} likely to be here")
        if part.use and chance and part.chance is not None:
            share = part.chance / chance
            how = "almost surely" if share >= _SURE else "probably" if share >= 0.7 else "perhaps"
            remarks.append(f"{part.use}, {how} by {spoken(name).replace('the ', 'a ')}")
        return remarks + ([] if part.by_hour else ["good by the month, not by the hour"])

    def kwh_range(self, part: str, start: Any = None, end: Any = None) -> tuple[float, float]:
        """Return the low and high ends of the 90% range of a part's energy, in kWh.

        It covers the rows of `table.loc[start:end]`. A time with no zone is on the table's clock.

        Args:
            part: The name of a part, or of a group such as `"heating"`.
            start: The first time, as a string, date or timestamp. By default, the first row's.
            end: The last time. As in pandas's `table.loc[start:end]` it is included, and
                `"2025-03-31"` or `"2025-03"` takes in that whole day or month.

        Raises:
            WattsplitError: The part has no figure, or a time cannot be read.
        """
        ranges = self._within(start, end)
        if part not in ranges.index:
            raise WattsplitError(
                f'"{part}" has no figure. Choose one of: {", ".join(ranges.index)}.'
            )
        return float(ranges["kwh_low"][part]), float(ranges["kwh_high"][part])

    def ranges(self, start: Any = None, end: Any = None) -> pd.DataFrame:
        """Return each part's `kwh`, `kwh_low` and `kwh_high` in the rows of `table.loc[start:end]`.

        The period is given as for `kwh_range`.
        """
        return self._within(start, end).iloc[: len(self.parts)]

    def _within(self, start: Any, end: Any) -> pd.DataFrame:
        if start is None and end is None:
            return self._whole
        first = 0 if start is None else self._rows_before(as_stamp(start), "left")
        last = len(self.table) if end is None else self._rows_before(_last_instant(end), "right")
        return self.ledger.ranges(slice(first, max(first, last)))

    @cached_property
    def ledger(self) -> Ledger:
        """The columns with their parts, from which ranges are worked out and calibrated."""
        columns = {str(part): values.to_numpy() for part, values in self.table.items()}
        return Ledger(self.readings, columns, self.parts, self.part_groups)

    def _rows_before(self, time: pd.Timestamp, side: Literal["left", "right"]) -> int:
        """Count the rows that begin before a time; for the `right` side, also those at it."""
        index, left = pd.DatetimeIndex(self.table.index), side == "left"
        if index.tz is None:
            time = time.tz_localize(None)
        elif time.tz is None:
            skipped: Any = "shift_forward" if left else "shift_backward"
            time = time.tz_localize(index.tz, ambiguous=left, nonexistent=skipped)
        stamps = (index.tz_convert(None) if index.tz else index).to_numpy()
        whole = time.to_datetime64().astype(stamps.dtype)
        return int(stamps.searchsorted(whole, side if whole == time.to_datetime64() else "right"))

    @cached_property
    def mains_kwh(self) -> float:
        """The meter's net energy over the rows that have readings."""
        return self.readings.kwh(self.readings.column(MAINS))

    @cached_property
    def coverage(self) -> float:
        """The share of the period that had readings."""
        return self.readings.coverage(self.readings.column(MAINS))

    @cached_property
    def period(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The start of the first row and the end of the last."""
        starts, ends = self.readings.periods([self.readings.stretches])
        return starts[0], ends[0]

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `wattsplit split --json` prints."""
        parts, groups = (
            {str(name): {key: as_json(v) for key, v in row.items()} for name, row in rows.items()}
            for rows in (self.energy.to_dict("index"), self.groups.to_dict("index"))
        )
        other = parts.pop(OTHER)
        for name in self.described:
            parts[name]["description"] = self.description(name)
        for name in self.measured:
            parts[name]["columns"] = list(self.parts[name].columns)
        return {
            "appliances": parts,
            "groups": {n: g | {"parts": [*self.part_groups[n].members]} for n, g in groups.items()},
            "site": "home" if self.profile.home else "business",
            "not_found": self.not_found,
            "cannot_be_seen": self.cannot_be_seen,
            OTHER: other,
            MAINS: {"kwh": round(self.mains_kwh, 6)},
            "start": self.period[0].isoformat(),
            "end": self.period[1].isoformat(),
            "assumed_unit": self.readings.assumed_unit,
            "step_seconds": self.readings.step,
            "coverage": round(self.coverage, 6),
            "findings": [asdict(finding) for finding in self.findings],
        }

    def save(self, path: StrPath) -> None:
        """Write `table` to a file, whole or not at all.

        Args:
            path: A name that ends in `.parquet` or `.csv`.

        Raises:
            WattsplitError: It has another ending, is an input, or cannot be written.
        """
        write_table(self.table, path, (*self.readings.sources, *self.model.sources))

    def __repr__(self) -> str:
        return f"Split of {self.readings.name}\n{self.energy.iloc[:, :4].round(3)}"


def as_stamp(time: Any) -> pd.Timestamp:
    """Return a time that a user gave."""
    try:
        stamp = pd.Timestamp(time)
    except (TypeError, ValueError):
        stamp = None
    if not isinstance(stamp, pd.Timestamp):  # NaT is none
        raise WattsplitError(f'{time!r} is no time. Write it like "2024-04-09 18:00".')
    return stamp


def _last_instant(time: Any) -> pd.Timestamp:
    """Return the end of what a time names: "2024-04" is a month, "2024-04-09 18:00" a minute."""
    stamp = as_stamp(time)
    if isinstance(time, str | date) and not isinstance(time, datetime):
        with suppress(ValueError):  # such as "now"
            return pd.Period(str(time)).end_time.tz_localize(stamp.tz)
    return stamp


def as_json(value: Any) -> Any:
    """Return a table's cell as JSON holds it."""
    if isinstance(value, pd.Timestamp):
        return value.isoformat()
    if isinstance(value, float):
        return None if np.isnan(value) else round(value, 6) + 0.0
    return value
