"""From an input's files to batches of meters."""

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.fleet.batch import FleetJob
from wattsplit.fleet.cluster import Cluster
from wattsplit.fleet.dataset import CHUNK_ROWS, Chunk, RowGroups, in_chunks, stage, survey
from wattsplit.fleet.inputs import (
    FailedMeter,
    Meter,
    may_hold_many,
    meter_column,
    meters_of,
    partitions,
)
from wattsplit.fleet.output import Output
from wattsplit.fleet.store import File

CRASHED = (
    "each worker that tried it died. If memory ran out, use fewer workers or a shorter period."
)
_SURVEYED = 200  # files in a task
_MOST_METERS = 100  # in a task
_TASKS_A_THREAD = 8  # so that the workers finish together


class ChunkSpan(NamedTuple):
    """A staged chunk, and the first and last of its meters."""

    path: str
    first: str
    last: str


@dataclass
class Inventory:
    """The meters of an input: those with files of their own, and those in staged chunks."""

    filed: list[Meter]
    passed_over: dict[str, str]  # each such file, and why
    staged: pa.Array = field(default_factory=lambda: pa.array([], pa.string()))
    spans: list[ChunkSpan] = field(default_factory=list)
    rows: int = 0
    failures: list[FailedMeter] = field(default_factory=list)
    owners: dict[str, str] = field(default_factory=dict)  # each file's meter; "" for many
    missing: dict[str, str] = field(default_factory=dict)  # the same, for files that are lost

    def __len__(self) -> int:
        """A meter with both files and rows counts twice."""
        return len(self.filed) + len(self.staged)

    def add(self, chunk: Chunk) -> None:
        self.failures += chunk.failures
        if chunk.rows:
            self.staged = pa.concat_arrays([self.staged, chunk.meters]).unique()
            self.spans.append(
                ChunkSpan(chunk.path, chunk.meters[0].as_py(), chunk.meters[-1].as_py())
            )
            self.rows += chunk.rows

    def only(self, name: str) -> "Inventory | None":
        """Return the inventory for one meter of a data set, if it has that meter."""
        filed = [m for m in self.filed if m.name == name and partitions(m.files[0].path)]
        staged = self.staged.filter(pc.equal(self.staged, name))
        rows = self.rows // max(1, len(self.staged))
        one = replace(self, filed=filed, staged=staged, rows=rows)
        return one if filed or len(staged) else None

    def find_missing(self, out: Output) -> None:
        """Note the last run's files that are gone or unreadable, and keep their meters in view."""
        earlier, failed = out.earlier_files(), {failure.file for failure in self.failures}
        self.missing = {
            path: owner
            for path, owner in earlier.items()
            if self.owners.get(path) != owner or path in failed
        }
        if "" in self.missing.values():
            staged = pa.array({*out.earlier_meters()} - {*earlier.values()}, pa.string())
            self.staged = pa.concat_arrays([self.staged, staged]).unique()

    def batches(self, threads: int) -> Iterator[list[Meter]]:
        """Yield meters in order of name, so that a batch's rows lie together in every chunk."""
        size = min(_MOST_METERS, len(self) // (_TASKS_A_THREAD * max(1, threads)))
        if self.rows:
            size = min(size, CHUNK_ROWS * len(self.staged) // self.rows)
        meters, lost = self._meters(), {owner: path for path, owner in self.missing.items()}
        while batch := list(islice(meters, max(1, size))):
            first, last = batch[0].name, batch[-1].name
            near = [span for span in self.spans if span.first <= last and first <= span.last]
            yield [
                meter._replace(
                    chunks=tuple(s.path for s in near if s.first <= meter.name <= s.last),
                    missing=lost.get(meter.name) or lost.get("", ""),
                )
                for meter in batch
            ]

    def _meters(self) -> Iterator[Meter]:
        staged = (Meter(name.as_py()) for name in self.staged.sort())
        for _, same in groupby(heapq.merge(self.filed, staged), key=lambda meter: meter.name):
            yield max(same)  # the one with files


def take_inventory(job: FleetJob, files: Sequence[File], cluster: Cluster) -> Inventory:
    """Have the workers look into the Parquet files, and stage those with a meter column."""
    column = job.meter_column
    unknown = [file for file in files if may_hold_many(file, column)]
    tasks = (unknown[at : at + _SURVEYED] for at in range(0, len(unknown), _SURVEYED))
    surveyed = cluster.run(partial(survey, job.source, column), tasks, lambda file: [])
    pieces = [piece for some in surveyed for piece in some]
    if column and not pieces and not any(meter_column(partitions(f.path), column) for f in files):
        raise WattsplitError(
            f'no Parquet file in {job.source.name} has a column "{column}". '
            f"Check {wording.option('meter_column')}."
        )
    shared = {piece.file for piece in pieces}
    inventory = Inventory(*meters_of([file for file in files if file not in shared], column))
    empty = shared - {piece.file for piece in pieces if piece.rows}
    inventory.passed_over |= {file.path: "a data set's file with no rows" for file in empty}
    inventory.owners = {file.path: meter.name for meter in inventory.filed for file in meter.files}
    inventory.owners |= {file.path: "" for file in shared - empty}
    if inventory.filed and not inventory.filed[0].name:
        reason = "its folder names no meter. Move it to one that does, or delete it."
        inventory.failures += [
            FailedMeter("", file.path, reason) for file in inventory.filed.pop(0).files
        ]
    for chunk in cluster.run(partial(stage, job.source, job.out), in_chunks(pieces), _crashed):
        inventory.add(chunk)
    if not (inventory or inventory.failures):
        raise WattsplitError(
            f"{job.source.name} has no rows of readings. Export a period with some."
        )
    return inventory


def _crashed(piece: RowGroups) -> Chunk:
    return Chunk(failures=[FailedMeter("", piece.file.path, CRASHED)])
