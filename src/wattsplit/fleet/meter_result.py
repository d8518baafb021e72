"""A meter's result as one Parquet file: its watts, and in the footer all else that is known of it.

One file is written whole or not at all, so no ledger can disagree with it.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wattsplit.appliances import CONTROLLED_LOAD
from wattsplit.fleet.output import meter_file, set_aside
from wattsplit.fleet.store import Store
from wattsplit.insight import Bill, day_pattern
from wattsplit.insight.billing.bills import COSTS
from wattsplit.readings import MAINS, Readings
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import SECOND_US, Ticks
from wattsplit.readings.wallclock import to_ticks
from wattsplit.splitting import Split
from wattsplit.splitting.output import arrow_column
from wattsplit.splitting.result import as_json

FORMAT_VERSION = 4
OTHER_CIRCUITS = "other_circuits"  # the sum of a meter's parts for which the fleet has no column
ONLY_MEASURED = (CONTROLLED_LOAD, OTHER_CIRCUITS)
_HOUR_US = 3600 * SECOND_US
_FOOTER = b"wattsplit"
_AS_THEY_ARE = "kwh", "kwh_low", "kwh_high", "found", "validated_on", "source"


@dataclass(frozen=True)
class MeterResult:
    """All but `time` and `watts` is the file's footer."""

    # Hashes of what it was made from. `stamp` is cheap to check, and `content` is sure.
    settings: str
    stamp: str
    content: str
    meter: dict[str, Any]  # its row of meters.parquet
    parts: list[dict[str, Any]]  # its rows of summary.parquet
    day: dict[str, list[float]]  # mean watts in each local hour
    stretches: list[tuple[int, int]]  # the step [s] and the number of rows of each
    time: pd.DatetimeIndex  # in UTC, so that all zones make one data set; or with no zone
    watts: dict[str, Floats]  # the columns that can be seen at the meter's step, `mains` first

    @classmethod
    def of(
        cls, name: str, split: Split, bills: Sequence[Bill], columns: Sequence[str], **hashes: str
    ) -> Self:
        pattern = day_pattern(split, bills[0].tariff.tzinfo if bills else None)
        day, table = (_in_columns(own, columns) for own in (pattern, split.table))
        time = pd.DatetimeIndex(split.table.index)
        return cls(
            **hashes,
            meter=_meter_row(name, split, bills),
            parts=_part_rows(name, split, bills),
            day={part: day[part].tolist() for part in table},
            stretches=[(s.step, s.grid.size) for s in split.readings.stretches],
            time=time if time.tz is None else time.tz_convert("UTC"),
            watts={part: watts.astype(np.float32, copy=False) for part, watts in table.items()},
        )

    @property
    def ticks(self) -> Ticks:
        return to_ticks(self.time)

    def has_hours_beyond(self, readings: Readings) -> bool:
        """Return whether this has a reading in an hour in which `readings` have none."""
        own = self.ticks[~np.isnan(self.watts[MAINS])]
        new = to_ticks(pd.DatetimeIndex(readings.table.index))[~np.isnan(readings.column(MAINS))]
        return not np.isin(own // _HOUR_US, new // _HOUR_US).all()

    def save(self, path: Path, columns: Sequence[str]) -> None:
        """Write all of `columns`, so that every meter's file has the same."""
        unseen = pa.nulls(len(self.time), pa.float32())
        seen = {name: arrow_column(watts) for name, watts in self.watts.items()}
        table = pa.table(
            {"meter": pa.repeat(self.meter["meter"], len(unseen)), "time": pa.array(self.time)}
            | {name: seen.get(name, unseen) for name in columns}
        )
        footer = {
            name: value for name, value in vars(self).items() if name not in ("time", "watts")
        }
        with pq.ParquetWriter(
            path,
            table.schema,
            use_dictionary=["meter"],
            column_encoding={"time": "DELTA_BINARY_PACKED"},
            write_statistics=["meter", "time"],
        ) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({_FOOTER: json.dumps(footer)})


def load_result(store: Store, path: str, settings: str | None) -> MeterResult | None:
    """Return a meter's result, unless it is missing, damaged or not made with any `settings`."""
    with suppress(Exception), store.open(path) as stream:
        file = pq.ParquetFile(stream)
        footer = json.loads(file.metadata.metadata[_FOOTER])
        own = footer["meter"]["file"]
        if settings in (None, footer["settings"]) and path in (own, set_aside(own)):
            table = file.read(["time", *footer["day"]], use_threads=False)
            time = pd.DatetimeIndex(table["time"].to_pandas())
            watts = {part: table[part].to_numpy() for part in footer["day"]}
            return MeterResult(**footer, time=time, watts=watts)
    return None


def _in_columns(table: pd.DataFrame, columns: Sequence[str]) -> dict[str, Floats]:
    """Add up the parts that are none of the `columns`, so that all meters have the same ones."""
    if own := [name for name in table if name not in columns or name == OTHER_CIRCUITS]:
        added = table[own].sum(axis=1, min_count=1)
        table = table.drop(columns=own).assign(**{OTHER_CIRCUITS: added})
    return dict(zip(table.columns.tolist(), table.to_numpy().T, strict=True))


def _meter_row(name: str, split: Split, bills: Sequence[Bill]) -> dict[str, Any]:
    zone = pd.DatetimeIndex(split.table.index).tz
    notes = (*split.findings, *(note for bill in bills for note in bill.notes))
    messages = [(note.name, note.message.encode(errors="replace").decode()) for note in notes]
    return {
        "meter": name,
        "start": split.period[0].isoformat(),
        "end": split.period[1].isoformat(),
        "step_seconds": split.readings.step,
        "zone": None if zone is None else str(zone),
        "coverage": split.coverage,
        f"{MAINS}_kwh": split.mains_kwh,
        "import_kwh": split.readings.import_kwh,
        "export_kwh": split.readings.export_kwh,
        "bills": [bill.total for bill in bills],
        "found": list(split.found),
        "measured": split.measured,
        "cannot_be_seen": list(split.cannot_be_seen),
        "notes": list(dict.fromkeys(note.name for note in notes)),
        "note_messages": [message for _, message in messages],
        "note_examples": dict(reversed(messages)),  # for the report, and not in the table
        "file": meter_file(name),
    }


def _part_rows(name: str, split: Split, bills: Sequence[Bill]) -> list[dict[str, Any]]:
    energy = split.energy
    columns = {key: energy[key].tolist() for key in _AS_THEY_ARE}
    columns |= {key: [*map(as_json, energy[key].tolist())] for key in ("chance", "start", "end")}
    columns |= {key: bills[0].parts[key].tolist() for key in COSTS if bills}
    return [
        {"meter": name, "appliance": part, **{key: own[row] for key, own in columns.items()}}
        for row, part in enumerate(split.parts)
    ]
