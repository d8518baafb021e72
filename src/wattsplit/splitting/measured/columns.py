"""Which of a file's columns are circuits, which way their power flows, and what to call them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from wattsplit import wording
from wattsplit.appliances import ALWAYS_ON, KINDS, circuit_name, plain_kind
from wattsplit.errors import WattsplitError
from wattsplit.formats.circuits import bare_labels
from wattsplit.formats.options import listed
from wattsplit.formats.vocabulary import meaning_of, short_label
from wattsplit.model import Model
from wattsplit.model.card import Sign
from wattsplit.readings import Readings, is_appliance
from wattsplit.readings.names import name_key
from wattsplit.readings.resample import Floats, total
from wattsplit.readings.steps import Flags
from wattsplit.splitting.measured.circuits import Circuit, Meter, Names, response

SOLAR, BATTERY = "solar", "battery"
LeftOut = dict[str, str]  # why each column is no part, in words that follow "it"

_REMAINDER = r"(?i)(^|[-.:] ?)(other|rest|remainder|balance)$|un(track|monitor|meter)"
_STORED = r"(?i)level|state|soc|remaining|capacity|stored"
_DISCHARGE = r"(?i)discharg|entlad|ontla|(?<![a-z])out(?![a-z])|from.batt"
_BOOKKEEPING = r"(^|_)(id|is|hour|day|week|flag|count|state|level|score|soc|pct|percent)(_|$)|%"
_MOST_COUNTED = 32  # whole numbers below this are people, hours or flags
_NIGHT_HOURS = 4


def parse_names(options: Iterable[str] | None) -> dict[str, str | None]:
    """Return the names in some options of the form `COLUMN=NAME`."""
    names: dict[str, str | None] = {}
    for option in options or ():
        column, _, name = option.rpartition("=")
        if not column.strip():
            raise WattsplitError(f'"{option}" names no circuit. Write it as "COLUMN=NAME".')
        names[column.strip()] = name.strip() or None
    return names


def column_named(readings: Readings, given: str) -> str | None:
    """Return the sub-meter that a user means, whatever its case, and with or without its unit.

    What a logger puts first, as in "Barn-Other-Kitchen", may be left out if only one column fits.
    """
    columns, key = readings.appliances, name_key(short_label(given))
    if given in columns:
        return given
    if alike := [column for column in columns if name_key(short_label(column)) == key]:
        return alike[0]
    ending = [column for column in columns if key in _endings(short_label(column))]
    return ending[0] if len(ending) == 1 else None


def _endings(label: str) -> list[str]:
    return [name_key(label[mark.end() :]) for mark in re.finditer(r"[-.:]", label)]


def checked_names(readings: Readings, model: Model, names: Names) -> dict[str, str | None]:
    """Return the user's names by column, spelt as the file and the model spell them."""
    kinds = {name_key(name): name for name in (*KINDS, *model.appliances)}
    checked = {}
    for given, name in names.items():
        if not (column := column_named(readings, given)):
            choice = f"Choose from: {listed(readings.appliances, 40)}."
            raise WattsplitError(
                f'{readings.name} has no sub-meter "{given}". '
                + (
                    choice
                    if readings.appliances
                    else f"It has only the main meter. {wording.leave_out('circuits')}."
                )
            )
        name = " ".join((name or "").split())
        if name and _is_reserved(name, model):
            raise WattsplitError(f'"{name}" is taken. Give "{column}" another name.')
        checked[column] = kinds.get(name_key(name), name) or None
    return checked


def _is_reserved(name: str, model: Model) -> bool:
    key = name_key(name)
    taken = key in (ALWAYS_ON, *model.card.groups) and key not in model.appliances
    return taken or not is_appliance(key)


def circuits_in(meter: Meter, model: Model, names: Names, left_out: LeftOut) -> Iterator[Circuit]:
    """Yield a circuit for each column that holds one, under the name of its part."""
    readings = meter.readings
    for column, bare in bare_labels(readings).items():
        if column in names and names[column] is None:
            continue
        name = names.get(column) or _name(short_label(column), bare, model)
        watts = np.where(np.isnan(meter.mains), np.nan, readings.column(column))
        trusted = column in names or name in model.appliances
        if np.isnan(watts).all():
            left_out[column] = "has no readings beside the mains"
        elif not trusted and (cause := _no_circuit(meter, column, bare, watts)):
            left_out[column] = cause
        else:
            sign = _sign(meter, model, name, name if column in names else bare, watts)
            circuit = Circuit(name, (column,), watts, sign)
            yield _turned(meter, circuit if column in names else _as_source(meter, model, circuit))


def _name(label: str, bare: str, model: Model) -> str:
    """A model's own appliance keeps its name. Nothing else may take that of another part."""
    own = {name_key(name): name for name in model.appliances}
    kind = plain_kind(bare)
    if name := own.get(name_key(label)):
        # The circuit of a laundry room is not all that a model for homes calls laundry.
        room = model.card.for_homes and name in KINDS and KINDS[name].holds and not kind
        return f"{label} circuit" if room else name
    name = circuit_name(label)
    return kind or (f"{name} circuit" if _is_reserved(name, model) else name)


def _no_circuit(meter: Meter, column: str, label: str, watts: Floats) -> str | None:
    """Return why a column is no circuit. Any column of the own layout is read as watts."""
    meaning = meaning_of(label)
    if re.search(_REMAINDER, label) or name_key(label) == "other_circuit":
        return "is what the other circuits leave"
    if plain_kind(label) in KINDS and meaning.quantity == "active":
        return None
    if meaning.quantity != "active" or (meaning.has("battery") and re.search(_STORED, label)):
        return "is not active power"
    if meaning.has("inner", "own_supply", "route") or (
        meaning.flow in ("mains", "import", "export", "consumption") and not meaning.unknown
    ):
        return "is a flow of the whole site"
    origins = [origin for origin in meter.readings.origins if origin.column == column]
    stated = not origins or any(o.label != column or meaning_of(o.label).unit for o in origins)
    if stated or meaning.has("appliance", "production", "battery", "power"):
        return None
    low, high = response(meter.blocks(watts), meter.blocks(meter.mains))
    if 0.3 < low < 2.5:
        return None
    seen = watts[~np.isnan(watts)]
    counts = np.abs(seen).max() < _MOST_COUNTED and (seen % 1 == 0).all()
    if re.search(_BOOKKEEPING, name_key(label)) or counts or (np.diff(seen) >= 0).all():
        return "does not look like power"
    return "does not show in the mains" if max(-low, high) < 0.2 else None


def _sign(meter: Meter, model: Model, name: str, label: str, watts: Floats) -> Sign:
    if name in model.appliances:
        return model.card.appliances[name].sign
    meaning = meaning_of(label)
    if not meaning.has("appliance"):
        if meaning.has("battery"):
            return "both"
        if meaning.has("production") or name == "chp":
            return "generation"
    below, above = -total(watts.clip(max=0)), total(watts.clip(min=0))
    if min(below, above) > 0.25 * max(below, above) and np.nanmin(watts) < -100:
        return "both"
    if below <= above or plain_kind(label):
        return "load"
    # A negative circuit generates, unless its clamp is reversed: then the mains rises as it falls.
    reversed_ = response(meter.blocks(watts), meter.blocks(meter.mains))[1] < 0
    return "load" if reversed_ or np.nanmin(watts) > -20 else "generation"


def _as_source(meter: Meter, model: Model, circuit: Circuit) -> Circuit:
    """Call generation that rests every night `solar`, and any battery `battery`."""
    if circuit.name in model.appliances or circuit.sign == "load":
        return circuit
    if circuit.sign == "both":
        named = meaning_of(circuit.name).has("battery")
        return replace(circuit, name=BATTERY) if named else circuit
    by_day = np.count_nonzero(dark_hours(meter, circuit.watts)) >= _NIGHT_HOURS
    named = bool(re.search(r"(?i)solar|(?<![a-z])pv|photovolt", circuit.name))
    return replace(circuit, name=SOLAR) if by_day or named else circuit


def dark_hours(meter: Meter, watts: Floats) -> Flags:
    """Return for each hour of the day whether a source always rests then, or logs nothing."""
    size = np.bincount(meter.hours, np.nan_to_num(np.abs(watts)), 24)
    return size < 0.01 * size.max()


def _turned(meter: Meter, circuit: Circuit) -> Circuit:
    """Count use as positive and generation as negative, whichever way the logger does."""
    watts, above = circuit.watts, total(circuit.watts) > 0
    if circuit.sign == "load":
        return replace(circuit, watts=(watts if above else 0 - watts).clip(min=0))
    if circuit.sign == "generation":  # but for what an inverter draws at night
        return replace(circuit, watts=(0 - watts if above else watts).clip(max=0))
    if np.nanmin(watts) >= 0 and re.search(_DISCHARGE, circuit.columns[0]):
        return replace(circuit, watts=0 - watts)
    return circuit
