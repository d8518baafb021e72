"""Circuits that are legs of one load, repeat each other, or lie one within another."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from wattsplit.appliances import KINDS
from wattsplit.formats.options import listed
from wattsplit.readings import Finding
from wattsplit.readings.resample import Floats, total
from wattsplit.splitting.limits import by_sign
from wattsplit.splitting.measured.circuits import Circuit, Meter, response
from wattsplit.splitting.measured.columns import LeftOut

APART = 0.05  # by this share two meters of one load may differ


def joined(circuits: Sequence[Circuit]) -> list[Circuit]:
    """Add up the circuits of one name, such as the two legs of a 240 V load."""
    by_name: dict[str, Circuit] = {}
    for circuit in circuits:
        if first := by_name.get(circuit.name):
            columns, watts = first.columns + circuit.columns, first.watts + circuit.watts
            sign = first.sign if first.sign == circuit.sign else "both"
            circuit = Circuit(first.name, columns, watts, sign)
        by_name[circuit.name] = circuit
    return list(by_name.values())


def apart(
    meter: Meter, circuits: list[Circuit], left_out: LeftOut, notes: list[Finding]
) -> list[Circuit]:
    """Return the circuits so that no watt is in two. Sources come first: they give the use.

    An inverter logs its yield as power and as rounded counters, which only agree by the hour.
    """
    made = [circuit for circuit in circuits if circuit.sign == "generation"]
    sources = [circuit for circuit in circuits if circuit.sign != "load"]
    for mean in (meter.blocks, meter.hourly):
        sources = _without_overlaps(mean, sources, meter.mains, left_out, notes)
    use, loads = meter.use(sources), []
    used, yields = meter.hourly(use), {c: -meter.hourly(c.watts) for c in made}
    for circuit in (circuit for circuit in circuits if circuit.sign == "load"):
        own = meter.hourly(circuit.watts)
        if circuit.name not in KINDS and _alike(own, used):
            left_out |= dict.fromkeys(circuit.columns, "is all that the site used")
        elif same := [source for source in made if _alike(own, yields[source])]:
            left_out |= dict.fromkeys(circuit.columns, f"repeats {listed(same[0].columns)}")
        else:
            loads.append(circuit)
    return [*_without_overlaps(meter.blocks, loads, use, left_out, notes), *sources]


def _without_overlaps(
    mean: Callable[[Floats], Floats],
    circuits: list[Circuit],
    whole: Floats,
    left_out: LeftOut,
    notes: list[Finding],
) -> list[Circuit]:
    """Take each circuit out of any that holds it, and drop what has nothing of its own."""
    if len(circuits) < 2:
        return circuits
    means, whole = {circuit: mean(circuit.watts) for circuit in circuits}, mean(whole)
    sizes = {circuit: total(np.abs(own)) for circuit, own in means.items()}
    watts = {circuit: circuit.watts for circuit in circuits}
    inner: dict[Circuit, list[str]] = {circuit: [] for circuit in circuits}

    def drop(circuit: Circuit, cause: str) -> None:
        left_out.update(dict.fromkeys(circuit.columns, cause))
        del watts[circuit]

    def worth(circuit: Circuit) -> tuple[bool, int, int]:
        return circuit.name in KINDS, -np.isnan(means[circuit]).sum(), -circuits.index(circuit)

    # The smallest are cleared of their own circuits first, so that none is taken out twice.
    for outer, held in permutations(sorted(circuits, key=sizes.__getitem__), 2):
        both = outer in watts and held in watts and outer.sign == held.sign
        if not (both and _holds(means[outer], means[held], whole)):
            continue
        if not inner[outer] and _alike(means[outer], means[held]):
            worse, better = sorted((outer, held), key=worth)
            drop(worse, f"repeats {listed(better.columns)}")
        elif outer.name in KINDS and (held.name == outer.name or held.name not in KINDS):
            drop(held, f"is within {listed(outer.columns)}")  # a heat pump stays whole
        else:
            means[outer], watts[outer] = means[outer] - means[held], watts[outer] - watts[held]
            inner[outer] += held.columns
            if abs(total(means[outer])) < APART * sizes[outer]:
                drop(outer, f"is the sum of {listed(inner[outer])}")
    for outer in filter(inner.__getitem__, watts):
        watts[outer] = np.clip(watts[outer], *by_sign(outer.sign, np.inf))
        message = (
            f"{listed(outer.columns)} also feeds {listed(inner[outer])}, and is shown without."
        )
        notes.append(Finding("nested_submeters", message, {"column": outer.columns[0]}))
    return [replace(circuit, watts=own) for circuit, own in watts.items()]


def _alike(one: Floats, another: Floats) -> bool:
    return total(np.abs(one - another)) < APART * total(np.abs(one + 0 * another))


def _holds(outer: Floats, inner: Floats, whole: Floats) -> bool:
    """Return whether one circuit is within another.

    If so, the `whole` less the outer one does not move with it, as it does with a load's other leg.
    """
    over = (np.abs(inner) - np.abs(outer)).clip(min=0)
    if not total(over) < APART * total(np.abs(inner + 0 * outer)):
        return False
    return response(inner, outer)[0] > 0.6 > max(map(abs, response(inner, whole - outer)))
