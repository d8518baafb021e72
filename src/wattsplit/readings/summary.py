"""What `check` reports, as plain data."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.readings.columns import MAINS, METER_INPUTS
from wattsplit.readings.resample import Floats
from wattsplit.readings.runs import runs
from wattsplit.readings.types import Finding, Readings, describe_seconds


def summarise(readings: Readings) -> dict[str, Any]:
    """Return how a site was read, its span, its totals and what is wrong with it."""
    index = pd.DatetimeIndex(readings.table.index)
    has_mains = MAINS in readings.table
    watts = readings.column(MAINS if has_mains else str(readings.table.columns[0]))
    zone = None if index.tz is None else str(index.tz)

    starts, ends = readings.periods([[stretch] for stretch in readings.stretches])
    stretches = [
        {"start": start.isoformat(), "end": end.isoformat(), "step_seconds": stretch.step}
        for start, end, stretch in zip(starts, ends, readings.stretches, strict=True)
    ]
    findings = [*readings.findings, *_gaps(readings, watts)]
    if not has_mains:
        fix = f"{wording.add('column')} to read one as the meter"
        findings.append(Finding("no_mains", f"{readings.name} has only appliances. {fix}."))
    return {
        "name": readings.name,
        "files": [str(path) for path in readings.sources],
        "columns": [asdict(origin) for origin in readings.origins],
        "assumed_unit": readings.assumed_unit,
        "step_seconds": readings.step,
        "zone": zone,
        "start": stretches[0]["start"],
        "end": stretches[-1]["end"],
        "rows": len(index),
        "stretches": stretches,
        "coverage": readings.coverage(watts),
        "import_kwh": readings.import_kwh if has_mains else None,
        "export_kwh": readings.export_kwh if has_mains else None,
        "kwh_in_gaps": readings.gap_import_kwh + readings.gap_export_kwh,
        "inputs": [name for name in METER_INPUTS if name in readings.table],
        "submeters_kwh": {
            name: readings.kwh(readings.column(name)) for name in readings.appliances
        },
        "findings": [asdict(finding) for finding in findings],
    }


def _gaps(readings: Readings, watts: Floats) -> list[Finding]:
    seen = [
        stretch.grid.start + runs(~np.isnan(watts[stretch.rows])) * stretch.step
        for stretch in readings.stretches
    ]
    first, last = readings.stretches[0].grid.start, readings.stretches[-1].grid.end
    gaps = np.diff(np.concatenate([[first], *map(np.ravel, seen), [last]]))[::2]
    if not (count := int(np.count_nonzero(gaps))):
        return []
    total, longest = describe_seconds(gaps.sum()), describe_seconds(gaps.max())
    several = f"{count:,} gaps, {total} in all; the longest is {longest}"
    message = f"{readings.name} has {several if count > 1 else f'a gap of {total}'}."
    return [Finding("gaps", message, {"gaps": count, "longest_seconds": int(gaps.max())})]
