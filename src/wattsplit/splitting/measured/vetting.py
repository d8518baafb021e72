"""From a file's columns to circuits that count no watt twice, and that the mains bears out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.appliances import KINDS
from wattsplit.errors import WattsplitError
from wattsplit.model import Model
from wattsplit.readings import MAINS, OTHER, Finding, check_submeters
from wattsplit.readings.resample import Floats, total
from wattsplit.splitting.measured.circuits import Circuit, Meter, Names, response
from wattsplit.splitting.measured.columns import LeftOut, checked_names, circuits_in, dark_hours
from wattsplit.splitting.measured.fitting import since_fitted
from wattsplit.splitting.measured.overlaps import APART, apart, joined
from wattsplit.splitting.profile import EXPORT_W


class Vetted(NamedTuple):
    """The circuits that become parts, and notes on those that were mended or left out."""

    circuits: list[Circuit]
    notes: list[Finding]
    hidden_source: bool = False  # the site generates power that none of them measures


def check_wanted(names: Names, mains_only: bool) -> None:
    if mains_only and names:
        cause = f"{wording.option('mains_only')} ignores every circuit"
        raise WattsplitError(f"{cause}. {wording.leave_out('circuits')}.")


def find_circuits(meter: Meter, model: Model, names: Names, mains_only: bool) -> Vetted:
    readings = meter.readings
    check_wanted(names, mains_only)
    names = checked_names(readings, model, names)
    if mains_only or not readings.appliances or np.isnan(meter.mains).all():
        return Vetted([], [])
    if not names and _is_a_split(meter):
        message = (
            f"{readings.name} looks like an earlier split, so its columns are not taken as "
            "measured. If they are, remove the column `other`."
        )
        return Vetted([], [Finding("earlier_split", message)])
    left_out: LeftOut = {}
    notes: list[Finding] = []
    circuits = list(circuits_in(meter, model, names, left_out))
    circuits = _with_stores(meter, list(since_fitted(meter, circuits, notes)), left_out)
    circuits = [_through_the_night(meter, c) if c.sign == "generation" else c for c in circuits]
    circuits = joined(apart(meter, _mended(meter, circuits, notes), left_out, notes))
    sources = [circuit for circuit in circuits if circuit.sign == "generation"]
    dropped = {source: cause for source in sources if (cause := _not_netted(meter, source))}
    circuits = [circuit for circuit in circuits if circuit not in dropped]
    hidden = meter.hides_generation(circuits)
    excess = [] if hidden else list(_too_many(meter, circuits, meter.hourly))
    if dropped and (excess or meter.only_import):
        # That source feeds them, perhaps through a battery, with no more than it makes in a day.
        hidden, excess = True, list(_too_many(meter, [*circuits, *dropped], meter.daily))
    dropped |= dict.fromkeys(excess, "does not fit in the mains")
    for circuit, cause in dropped.items():
        left_out |= dict.fromkeys(circuit.columns, cause)
    circuits = [circuit for circuit in circuits if circuit not in dropped]
    return Vetted(circuits, [*_renamed(circuits), *notes, *_left_out(left_out)], hidden)


def _is_a_split(meter: Meter) -> bool:
    table = meter.readings.table
    if OTHER not in table:
        return False
    parts = table[[*meter.readings.appliances, OTHER]].sum(axis=1).to_numpy()
    return not (np.abs(parts - meter.mains) > 0.2).any()


def _with_stores(meter: Meter, circuits: list[Circuit], left_out: LeftOut) -> list[Circuit]:
    """Join a battery's charge and discharge, and count it as positive while it charges.

    It charges when the grid and the sun supply the most, and it gives back less than it takes.
    """
    kept = [circuit for circuit in circuits if circuit.sign != "both"]
    supply = meter.use(joined(kept))
    stores = [circuit for circuit in circuits if circuit.sign == "both"]
    signed = [c for c in stores if np.nanmin(c.watts) < 0 < np.nanmax(c.watts)]
    for store in [*signed, *joined([store for store in stores if store not in signed])]:
        watts = store.watts if total(store.watts * supply) >= 0 else 0 - store.watts
        if store in signed or np.nanmin(watts) < 0 < np.nanmax(watts):
            kept.append(replace(store, watts=watts))
        else:
            left_out |= dict.fromkeys(store.columns, "flows only one way, as no battery does")
    return kept


def _not_netted(meter: Meter, source: Circuit) -> str | None:
    """Return the sign, if there is one, that the mains is not net of some generation."""
    mains, made = meter.hourly(meter.mains), -meter.hourly(source.watts)
    bright = made > 0.5 * np.nanmax(made, initial=0)
    if not bright.any() or np.nanmin(mains) < EXPORT_W:
        return None
    if np.mean(mains[bright] < APART * np.nanmean(mains)) > 0.2:
        return "is partly exported, and the export is not in the file"
    # From one day to the next, the mains must fall by what a large source adds.
    sun, net = (own[: len(own) // 24 * 24].reshape(-1, 24).T.ravel() for own in (made, mains))
    if np.median(made[bright]) > np.nanmedian(mains) and response(-sun, net)[1] < 0.5:
        return "does not lower the mains by what it makes, so the mains lacks the export"
    return None


def _through_the_night(meter: Meter, source: Circuit) -> Circuit:
    """An inverter that logs nothing in the hours when it never works has no gap there."""
    asleep = np.isnan(source.watts) & dark_hours(meter, source.watts)[meter.hours]
    return replace(source, watts=np.where(asleep, 0 * meter.mains, source.watts))


def _too_many(
    meter: Meter, circuits: Sequence[Circuit], mean: Callable[[Floats], Floats]
) -> Iterator[Circuit]:
    """While the loads add up to clearly more than the site used, yield the one most to blame."""
    use = mean(meter.use(circuits)).clip(min=0) * (1 + APART)
    loads = {c: np.nan_to_num(mean(c.watts)) for c in circuits if c.sign == "load"}
    while total(excess := (sum(loads.values()) - use).clip(min=0)) > APART * total(use):
        # The excess that goes with it, weighed by the share of its own energy that this is.
        blame = {c: total(np.minimum(w, excess)) ** 2 / (w.sum() + 1) for c, w in loads.items()}
        worst = max(blame, key=lambda c: (blame[c], c.name not in KINDS))
        del loads[worst]
        yield worst


def _mended(meter: Meter, circuits: list[Circuit], notes: list[Finding]) -> list[Circuit]:
    """Mend lags and spikes as for training, and drop a circuit in the wrong unit."""
    columns = {MAINS: meter.mains} | {circuit.columns[0]: circuit.watts for circuit in circuits}
    table = pd.DataFrame(columns, meter.readings.table.index, copy=False)
    site = replace(meter.readings, table=table, findings=())
    site = check_submeters(site, for_parts=True)
    notes += site.findings
    kept = (circuit for circuit in circuits if circuit.columns[0] in site.table)
    return [replace(c, watts=site.column(c.columns[0]) + 0 * meter.mains) for c in kept]


def _renamed(circuits: Sequence[Circuit]) -> Iterator[Finding]:
    pairs = [
        f"{circuit.name} is " + " + ".join(f'"{column}"' for column in circuit.columns)
        for circuit in circuits
        if not circuit.columns[0].lower().startswith(circuit.name.lower()) or circuit.columns[1:]
    ]
    if pairs:
        message = f"Of the measured parts, {', '.join(pairs)}."
        yield Finding("circuits_named", message)


def _left_out(left_out: LeftOut) -> Iterator[Finding]:
    for column, cause in left_out.items():
        message = f'The column "{column}" is left out: it {cause}.'
        yield Finding("not_a_part", message, {"column": column})
