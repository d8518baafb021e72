"""The result of a split."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from wattsplit.files import StrPath
from wattsplit.model.archive import Model
from wattsplit.model.output import write_table
from wattsplit.readings import MAINS, OTHER, Finding, Readings


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """A meter's readings, divided among its appliances.

    `table` has the meter's own rows: `mains`, each appliance and `other`, in watts.
    """

    table: pd.DataFrame
    readings: Readings
    model: Model
    findings: tuple[Finding, ...] = ()
    unexplained_generation: bool = False

    def __getitem__(self, part: str) -> pd.Series:
        """Return one column of `table`."""
        return self.table[part]

    @cached_property
    def energy(self) -> pd.DataFrame:
        """Each part's `kwh`, generation negative, and its `share` of the energy used.

        The energy used is the sum of the parts that consumed. The others have no share. Where
        `other` holds generation too, only its positive rows count as used, and it has no share.
        """
        parts = self.table.columns.drop(MAINS)
        kwh = pd.Series([self.readings.kwh(self.table[part].to_numpy()) for part in parts], parts)
        used = kwh.where(kwh >= 0)
        total = used.sum()
        if self.unexplained_generation:
            used[OTHER] = float("nan")
            total = used.sum() + self.readings.kwh(self.table[OTHER].to_numpy().clip(min=0))
        return pd.DataFrame({"kwh": kwh, "share": used / (total or 1)}).rename_axis("part")

    @property
    def mains_kwh(self) -> float:
        """The meter's net energy over the rows that have readings."""
        return self.readings.kwh(self.readings.column(MAINS))

    @property
    def coverage(self) -> float:
        """The share of the period that had readings."""
        return self.readings.coverage(self.readings.column(MAINS))

    @property
    def period(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The start of the first row and the end of the last."""
        last_step = pd.Timedelta(seconds=self.readings.stretches[-1].step)
        return self.table.index[0], self.table.index[-1] + last_step

    def to_dict(self) -> dict[str, Any]:
        """Return the summary that `wattsplit split --json` prints."""
        parts = {
            part: {"kwh": round(kwh, 6), "share": None if pd.isna(share) else round(share, 6)}
            for part, kwh, share in self.energy.itertuples()
        }
        return {
            "appliances": {name: parts[name] for name in self.model.appliances},
            OTHER: parts[OTHER],
            MAINS: {"kwh": round(self.mains_kwh, 6)},
            "start": self.period[0].isoformat(),
            "end": self.period[1].isoformat(),
            "step_seconds": self.readings.step,
            "coverage": round(self.coverage, 6),
            "findings": [asdict(finding) for finding in self.findings],
        }

    def save(self, path: StrPath) -> None:
        """Write `table` as Parquet or CSV, as the name's ending says."""
        write_table(self.table, path, (*self.readings.sources, *self.model.sources))

    def __repr__(self) -> str:
        return f"Split of {self.readings.name}\n{self.energy.round(3)}"
