"""A whole run: from the input's files to the tables and the report."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.files import StrPath
from wattsplit.fleet.batch import BatchResult, FleetJob, run_batch
from wattsplit.fleet.cluster import connect
from wattsplit.fleet.inputs import FailedMeter, list_input
from wattsplit.fleet.inventory import CRASHED, Inventory, take_inventory
from wattsplit.fleet.output import FAILED, METERS, PASSED_OVER, REPORT, SUMMARY, Output
from wattsplit.fleet.report import fleet_page
from wattsplit.fleet.result import Fleet
from wattsplit.fleet.store import Store
from wattsplit.fleet.tables import METERS_SCHEMA, SUMMARY_SCHEMA, csv_rows, parquet_rows
from wattsplit.fleet.totals import Totals
from wattsplit.formats.options import Options
from wattsplit.insight.billing.tariff_file import Tariffs, as_tariffs
from wattsplit.model import Model, load_model
from wattsplit.splitting import Site
from wattsplit.splitting.measured import check_wanted
from wattsplit.splitting.part import offered
from wattsplit.splitting.pipeline import check_site, known_names


def split_fleet(
    source: StrPath,
    out: StrPath,
    model: Model | StrPath | None = None,
    *,
    tariffs: Tariffs = (),
    has: Sequence[str] = (),
    has_not: Sequence[str] = (),
    site: Site | None = None,
    circuits: Mapping[str, str | None] | None = None,
    mains_only: bool = False,
    meter_column: str | None = None,
    accept_missing: bool = False,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Callable[[float], None] = lambda done: None,
    **reading: Any,
) -> Fleet:
    """Split every meter in a folder or a Parquet data set, and bring `out` up to date with it.

    Args:
        source: The folder or data set, as a path or an fsspec URL.
        out: The folder for the results, likewise.
        model: A model or its file. The default is the built-in model for homes.
        tariffs: Each a `Tariff`, its file or the price of one kWh. Every meter is billed under
            all of them, and the first prices the parts.
        has: Appliances that every site owns.
        has_not: Appliances that none does.
        site: `"home"` or `"business"` for all. By default the model judges each.
        circuits: As for `split`, for the meters that have those columns.
        mains_only: Whether to ignore every column but the main meter.
        meter_column: In Parquet, the column that tells meters apart.
        accept_missing: Whether to split a meter that has lost readings with a file of the last
            run. Otherwise it fails, and keeps its earlier result.
        scheduler: The address of a Dask scheduler to run on.
        workers: Or else the number of local processes. The default is one for each core.
        progress: Called now and then with the share of the work that is done, from 0 to 1.
        **reading: The options of `wattsplit.read`, for every meter.

    Returns:
        The run's counts and the fleet's sums. A meter that fails raises nothing: see `failed`.

    Raises:
        WattsplitError: An argument is wrong, or the source, `out` or the cluster cannot be used.
    """
    if workers is not None and (scheduler is not None or workers < 1):
        raise WattsplitError(
            f"{wording.option('workers')} is for this machine. "
            f"Give 1 or more, and no {wording.option('scheduler')}."
        )
    Options.checked(**reading)
    tariffs = as_tariffs(tariffs, None)
    check_wanted(names := dict(circuits or {}), mains_only)
    model = model if isinstance(model, Model) else load_model(model)
    if taken := [name for name in offered(model) if name in ("meter", "meters")]:
        raise WattsplitError(
            f'the model has an appliance named "{taken[0]}". Train it under another name.'
        )
    owned, lacking = map(sorted, known_names(model, has, has_not))
    output = Output(Store.at(out))
    spare = [*model.sources, *(path for tariff in tariffs for path in tariff.sources)]
    store, files, passed_over = list_input(given := Store.at(source), output, spare)
    job = FleetJob(
        store,
        output,
        model,
        tariffs,
        owned,
        lacking,
        reading,
        meter_column,
        check_site(site),
        names,
        mains_only,
    )
    output.check_free()
    output.check_input(given)
    with connect(scheduler, workers) as cluster:
        output.claim(given)
        inventory = take_inventory(job, files, cluster)
        inventory.passed_over |= passed_over
        if not accept_missing:
            inventory.find_missing(output)
        if "meter" in reading and (one := inventory.only(str(reading["meter"]))):
            inventory = one
            job = replace(job, reading={k: v for k, v in reading.items() if k != "meter"})
        outcomes = cluster.run(
            partial(run_batch, job),
            inventory.batches(cluster.threads),
            lambda meter: BatchResult(Totals(job.columns), [meter.failure(CRASHED)]),
        )
        fleet = Fleet(given.name, output.store.name, Totals(job.columns), tariffs)
        outcomes = chain([BatchResult(Totals(job.columns), inventory.failures)], outcomes)
        _gather(fleet, outcomes, inventory, output, progress)
    awaited = inventory.missing if fleet.totals.whole["awaiting a file"] else {}
    output.remember_files(inventory.owners | awaited)
    return fleet


def _gather(
    fleet: Fleet,
    outcomes: Iterable[BatchResult],
    inventory: Inventory,
    output: Output,
    progress: Callable[[float], None],
) -> None:
    """Write the tables and the report. They replace the last run's only once all are complete."""
    results: set[str] = set()
    fleet.passed_over = len(inventory.passed_over)
    with (  # the files are put in place from the last to the first
        output.writing(REPORT) as page,
        parquet_rows(output, SUMMARY, SUMMARY_SCHEMA) as add_parts,
        parquet_rows(output, METERS, METERS_SCHEMA) as add_meters,
        csv_rows(output, FAILED, FailedMeter._fields) as add_failures,
        csv_rows(output, PASSED_OVER, ("file", "reason")) as pass_over,
    ):
        pass_over(sorted(inventory.passed_over.items()))
        for outcome in outcomes:
            add_parts(outcome.parts)
            add_meters(outcome.meters)
            add_failures(outcome.failures)
            fleet.add(outcome.totals, outcome.failures)
            results.update(meter["file"] for meter in outcome.meters)
            progress(
                (fleet.meters + fleet.failed - fleet.kept)
                / (len(inventory) + len(inventory.failures))
            )
        page.write_bytes(fleet_page(fleet).encode(errors="replace"))
        fleet.removed = output.keep_only(results, {span.path for span in inventory.spans})
        output.store.remove(REPORT)  # rather none than an old one beside new tables
