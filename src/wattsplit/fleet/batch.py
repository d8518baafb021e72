"""What a worker does with a batch of meters: read, split, price and write those that need it."""

import hashlib
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from wattsplit import __version__, wording
from wattsplit.errors import WattsplitError
from wattsplit.fleet.dataset import joined, read_rows, with_partitions
from wattsplit.fleet.inputs import FailedMeter, Meter, as_text, is_parquet, meter_column, partitions
from wattsplit.fleet.meter_result import FORMAT_VERSION, ONLY_MEASURED, MeterResult, load_result
from wattsplit.fleet.output import REMOVED, Output, meter_file, set_aside, slug
from wattsplit.fleet.store import Store, describe, digest
from wattsplit.fleet.timeout import TIMEOUT_SECONDS, in_time
from wattsplit.fleet.totals import Totals
from wattsplit.formats import UnclearError, read
from wattsplit.formats.containers import damaged
from wattsplit.insight import Tariff, bill
from wattsplit.model import Model
from wattsplit.readings import MAINS, OTHER
from wattsplit.splitting import Site
from wattsplit.splitting.measured import Names, column_named, split_measured
from wattsplit.splitting.part import offered

StagedRows = Callable[[], Mapping[str, list[pa.Table]]]


@dataclass(frozen=True)
class FleetJob:
    """All that is the same for every meter of a run."""

    source: Store
    out: Output
    model: Model
    tariffs: Sequence[Tariff]
    has: Sequence[str]
    has_not: Sequence[str]
    reading: Mapping[str, Any]
    meter_column: str | None
    site: Site | None = None
    circuits: Names = field(default_factory=dict)  # for the meters that have them
    mains_only: bool = False
    version: str = __version__
    timeout: int = field(default_factory=lambda: TIMEOUT_SECONDS)

    @cached_property
    def columns(self) -> list[str]:
        return [MAINS, *dict.fromkeys([*offered(self.model), *ONLY_MEASURED]), OTHER]

    @cached_property
    def settings(self) -> str:
        """A hash of everything but the readings that a meter's result depends on."""
        return digest(
            (FORMAT_VERSION, self.version),
            self.model.digest,
            [tariff.digest for tariff in self.tariffs],
            (self.has, self.has_not, self.site, sorted(self.circuits.items()), self.mains_only),
            sorted((name, str(value)) for name, value in self.reading.items()),
        )


@dataclass
class BatchResult:
    """What a batch sends back: rows for the tables, and sums for the report."""

    totals: Totals
    failures: list[FailedMeter] = field(default_factory=list)
    meters: list[dict[str, Any]] = field(default_factory=list)
    parts: list[dict[str, Any]] = field(default_factory=list)


class _ReadingsGoneError(WattsplitError):
    """A file is missing, and a meter has lost readings that its earlier result had."""


def run_batch(job: FleetJob, meters: Sequence[Meter]) -> BatchResult:
    """Bring each meter's result up to date. A fault of the run raises; one of a meter does not."""
    if job.version != __version__:
        raise WattsplitError(
            f"a worker has wattsplit {__version__}. Install {job.version} on all of them."
        )
    job.out.check_hold()
    with job.source.trying("have a worker read"):  # else every meter would fail
        job.source.fs.info(job.source.root)
    chunks = dict.fromkeys(chunk for meter in meters for chunk in meter.chunks)
    rows = cache(partial(read_rows, job.out.store, chunks, meters[0].name, meters[-1].name))
    outcome = BatchResult(Totals(job.columns))
    counts = outcome.totals.whole
    for meter in meters:
        path = meter_file(meter.name)
        wanted = None if meter.missing else job.settings
        current = load_result(job.out.store, path, wanted)
        old = current or load_result(job.out.store, set_aside(path), wanted)
        try:
            result = in_time(partial(_up_to_date, job, meter, old, rows), job.timeout)
            counts["unchanged"] += result is old
        except Exception as error:  # whatever it is, the other meters go on
            gone = isinstance(error, _ReadingsGoneError)
            outcome.failures.append(meter.failure(_reason(error), gone))
            counts["awaiting a file"] += bool(meter.missing and old)
            if not (gone and old and old.settings == job.settings):
                continue
            result = old
            counts["kept"] += 1
        if result is not current:
            with job.out.writing(path) as draft:
                result.save(draft, job.columns)
        outcome.meters.append(result.meter)
        outcome.parts += result.parts
        outcome.totals.add_meter(result)
    return outcome


def _up_to_date(
    job: FleetJob, meter: Meter, old: MeterResult | None, rows: StagedRows
) -> MeterResult:
    stamp = digest(meter._replace(missing=""), job.meter_column)
    if old and (old.settings, old.stamp) == (job.settings, stamp):
        return old
    with tempfile.TemporaryDirectory(prefix="wattsplit-") as folder:
        files = _as_files(job, meter, rows().get(meter.name, []), Path(folder))
        content = digest(*sorted((file.name, _hash(file)) for file in files))
        if old and (old.settings, old.content) == (job.settings, content):
            return old
        readings = read(files, **job.reading) if files else None
    if meter.missing and old and (readings is None or old.has_hours_beyond(readings)):
        raise _ReadingsGoneError(
            f"{as_text(meter.missing)} is gone or unreadable, and the meter has lost readings. Its "
            f"earlier result is kept{f' in {REMOVED}/' * (old.settings != job.settings)}. "
            f"Restore the file, or set {wording.option('accept_missing')}."
        )
    if readings is None:
        raise WattsplitError("it has no rows of readings. Export a period that has some.")
    names = {own: name for own, name in job.circuits.items() if column_named(readings, own)}
    told = job.has, job.has_not, job.site, names
    split = split_measured(readings, job.model, *told, job.mains_only, unnamed=False)
    bills = [bill(split, tariff) for tariff in job.tariffs]
    hashes = {"settings": job.settings, "stamp": stamp, "content": content}
    return MeterResult.of(meter.name, split, bills, job.columns, **hashes)


def _as_files(job: FleetJob, meter: Meter, rows: list[pa.Table], folder: Path) -> list[Path]:
    """Return a meter's readings as files on this machine, which the one reader then opens."""
    files, tables = [], list(rows)
    for number, file in enumerate(meter.files):
        path = job.source.fetch(file.path, folder / f"file-{number}")
        key = meter_column(partitions(file.path), job.meter_column)
        if key and is_parquet(file) and path.is_file():
            with damaged(file.path, "Parquet"), path.open("rb") as stream:
                table = pq.ParquetFile(stream).read(use_threads=False)
            tables.append(with_partitions(table, file.path, skip=key))
        else:
            files.append(path)
    for number, table in enumerate(joined(tables)):
        files.append(folder / f"rows-{number}" / f"{slug(meter.name)}.parquet")
        files[-1].parent.mkdir()
        pq.write_table(table, files[-1], use_dictionary=False, write_statistics=False)
    return files


def _hash(path: Path) -> str:
    if not path.is_file():  # the reader will say what it is
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _reason(error: Exception) -> str:
    if isinstance(error, UnclearError) and error.option == "meter":
        option = wording.option("meter_column")
        return f"{error} In Parquet, {option} names the column that tells meters apart."
    if isinstance(error, MemoryError):
        return "it does not fit in a worker's memory. Use fewer workers, or a shorter period."
    return describe(error)
