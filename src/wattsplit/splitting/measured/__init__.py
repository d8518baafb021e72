"""What a file measures is not guessed: its circuits become parts, and only the rest is estimated.

This is the one place where sub-meters reach a `Split`. `split_readings` never looks at them, and
nothing that scores, calibrates or teaches may import this package.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from wattsplit.appliances import covers, kind_of
from wattsplit.model import Model
from wattsplit.model.survey import BUSINESS
from wattsplit.readings import MAINS, OTHER, QUARTER, Finding, Readings
from wattsplit.readings.columns import EXPORT
from wattsplit.readings.names import name_key
from wattsplit.readings.resample import Floats
from wattsplit.splitting.measured.circuits import Circuit, Meter, Names
from wattsplit.splitting.measured.columns import column_named, parse_names
from wattsplit.splitting.measured.gaps import (
    at_own_level,
    bridged,
    doubts_in_gaps,
    filled,
    gap_note,
)
from wattsplit.splitting.measured.vetting import check_wanted, find_circuits
from wattsplit.splitting.part import Part
from wattsplit.splitting.pipeline import (
    MIN_SECONDS,
    known_names,
    split_readings,
    table_type,
    told_of,
)
from wattsplit.splitting.profile import Site, SiteProfile, mean_by_step, shows_export
from wattsplit.splitting.remarks import business_remark, own_use_remark
from wattsplit.splitting.result import Split

_LONG_GAPS = 0.05  # of the time: from here on the model looks for a load while its meter is silent
_OFTEN = 0.1  # of the time
_ON_SHARE, _LEAST_ON_W = 0.1, 10.0  # of its swing, for a circuit of no known kind

__all__ = ["Names", "check_wanted", "column_named", "parse_names", "split_measured"]


def split_measured(
    readings: Readings,
    model: Model,
    has: Iterable[str] = (),
    has_not: Iterable[str] = (),
    site: Site | None = None,
    names: Names | None = None,
    mains_only: bool = False,
    unnamed: bool = True,
) -> Split:
    """Split a meter as `split_readings` does, but with its sub-meters as measured parts.

    `names` gives columns the names of their parts; None leaves a column to be estimated.
    """
    owned, lacking = known_names(model, has, has_not)
    meter = Meter(readings)
    circuits, notes, hidden = find_circuits(meter, model, names or {}, mains_only)
    if not circuits:
        result = split_readings(readings, model, owned, lacking, site=site, unnamed=unnamed)
        return replace(result, findings=(*result.findings, *notes))

    known = [bridged(circuit.watts, meter) for circuit in circuits]
    left = meter.mains - sum(np.nan_to_num(watts) for watts in known)
    stood_for = _stood_for([circuit.name for circuit in circuits], model, owned)
    seen = {*model.card.appliances_at(readings.step)} - {*model.card.renamed}
    in_gaps = [
        circuit.name
        for circuit, watts in zip(circuits, known, strict=True)
        if circuit.name in seen and meter.share(np.isnan(watts)) > _LONG_GAPS
    ]
    sources = {circuit.name for circuit in circuits if circuit.sign != "load"}
    mirages = set() if hidden else _mirages(meter, left, model) - {*owned, *lacking}
    rest = split_readings(
        _rest_of(meter, left, bool(sources), hidden or bool(sources & {*in_gaps})),
        model,
        [name for name in owned if name not in stood_for] + in_gaps,
        [name for name in (*lacking, *stood_for, *mirages) if name not in in_gaps],
        site=site or _judged(readings, model, owned, lacking),
        unnamed=unnamed,
    )

    estimated = {n: p for n, p in rest.parts.items() if n not in (*stood_for, OTHER)}
    estimated |= {n: replace(estimated[n], denied=False) for n in mirages if n in estimated}
    other = left - sum(np.nan_to_num(rest[name].to_numpy()) for name in estimated)
    columns, parts = {}, {}
    for circuit, watts in zip(circuits, known, strict=True):
        said = None
        if circuit.name in in_gaps and (part := rest.parts.get(circuit.name)):
            said = rest[part.name].to_numpy()
            said = said if part.by_hour else at_own_level(said, watts, meter)
        whole = filled(watts, said, other, meter)
        other = other - (whole - np.nan_to_num(watts))
        columns[circuit.name], parts[circuit.name] = whole, _part(circuit, whole, left, meter)
        notes += gap_note(circuit, whole, meter)
    every: dict[str, Floats | pd.Series] = {MAINS: meter.mains, **columns}
    every |= {name: rest[name] for name in estimated} | {OTHER: other}
    remarks = [
        business_remark(readings, site) if finding.name == "not_a_home" else finding
        for finding in rest.findings
        if finding.name != "own_use_only"
    ]
    if not sources and not shows_export(readings):  # the rest may, where circuits use the solar
        remarks += own_use_remark(readings, rest.profile, estimated.values())
    return replace(
        rest,
        table=_table_of(every, readings.table.index),
        readings=readings,
        parts=parts | estimated | {OTHER: rest.parts[OTHER]},
        unseen=tuple(part for part in rest.unseen if part.name not in stood_for),
        findings=(*remarks, *notes, *_disagreement(meter, left, rest)),
    )


def _table_of(columns: Mapping[str, Floats | pd.Series], index: pd.Index) -> pd.DataFrame:
    """Return the columns in one type. The estimates are most of them, and are not copied."""
    kind = np.result_type(*(table_type(np.append(own, 0)) for own in columns.values()))
    typed = {name: own.astype(kind) for name, own in columns.items()}
    return pd.DataFrame(typed, index, copy=False)


def _stood_for(measured: Sequence[str], model: Model, owned: Sequence[str]) -> list[str]:
    """Return the parts that circuits take the place of. A part counts as what the user calls it."""
    given, keys = model.card.given_names, {*map(name_key, measured)}
    names = dict.fromkeys([*(n for n in model.appliances if n not in model.card.renamed), *given])
    covered = {*covers(measured, names)} - {*owned, *given}
    return [name for name in names if name in covered or name_key(name) in keys]


def _judged(
    readings: Readings, model: Model, owned: Sequence[str], lacking: Sequence[str]
) -> Site | None:
    """Judge the site by its whole meter: what a factory's circuits leave could pass for a home."""
    if mean_by_step(readings, readings.column(MAINS)).count() * QUARTER < MIN_SECONDS:
        return None  # too short or too coarse to survey
    told = told_of(model, owned, lacking, None)
    home = BUSINESS in told or SiteProfile.of(readings, model, told).home
    return "home" if home else "business"


def _mirages(meter: Meter, left: Floats, model: Model) -> set[str]:
    """Return the model's sources, if the circuits often leave nothing of a mains that never rests.

    The model would take such a rest for a meter that solar or a battery holds at zero.
    """
    emptied = meter.share(left < _LEAST_ON_W) > _OFTEN > meter.share(abs(meter.mains) < _LEAST_ON_W)
    return {name for name, own in model.card.appliances.items() if emptied and own.sign != "load"}


def _rest_of(meter: Meter, left: Floats, has_source: bool, generates: bool) -> Readings:
    """Return the meter that the model sees. Sub-meters that read high must not pass for solar."""
    columns = {MAINS: left if generates else left.clip(min=0)}
    if EXPORT in meter.readings.table and not has_source:
        columns[EXPORT] = meter.readings.column(EXPORT)
    table = pd.DataFrame(columns, meter.readings.table.index, copy=False)
    return replace(meter.readings, table=table, gap_import_kwh=0.0, gap_export_kwh=0.0)


def _part(circuit: Circuit, whole: Floats, left: Floats, meter: Meter) -> Part:
    idle, peak = np.nanquantile(np.abs(whole[:: 1 + len(whole) // 200_000]), (0.1, 0.999))
    return Part(
        circuit.name,
        "measured",
        circuit.sign,
        on_w=max(kind_of(circuit.name).on_w or _ON_SHARE * (peak - idle), _LEAST_ON_W) + idle,
        doubts=doubts_in_gaps(circuit, whole, left, meter),
        chance=float(np.nan_to_num(whole).any()),
        columns=circuit.columns,
    )


def _disagreement(meter: Meter, left: Floats, rest: Split) -> list[Finding]:
    """Say where `other` is negative, if sub-meters that read above the mains make it so."""
    kwh = meter.readings.kwh(np.minimum(rest.readings.column(MAINS) - left, -left).clip(min=0))
    if kwh < max(0.05, 0.002 * meter.readings.import_kwh):
        return []
    message = (
        f"In some rows the sub-meters of {meter.readings.name} add up to more than its mains, by "
        f"{kwh:,.1f} kWh in all. They are shown as measured, and `other` is negative there."
    )
    return [Finding("submeters_above_mains", message, {"kwh": round(kwh, 6)})]
