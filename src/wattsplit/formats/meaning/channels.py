"""From a table's fields to channels: the meter's, its inputs, and its circuits."""

import re
from dataclasses import replace

import numpy as np

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats.fields import Field, Fields
from wattsplit.formats.meaning.candidates import is_bookkeeping
from wattsplit.formats.meaning.main_meter import GENERATION, Roles, choose_meter
from wattsplit.formats.meaning.weighing import as_counted, with_evidence
from wattsplit.formats.options import Options, UnclearError, ask, listed
from wattsplit.formats.vocabulary import Unit, entries, meaning_of, short_label, unit_named
from wattsplit.readings.channel import Channel
from wattsplit.readings.checks.faults import MOST_STEADY_W
from wattsplit.readings.columns import EXPORT, MAINS, METER_INPUTS, OTHER, REGISTERS, is_appliance
from wattsplit.readings.steps import SECOND_US
from wattsplit.readings.types import describe_seconds

_WATTS = unit_named("W")
_OWN_COLUMNS = (MAINS, OTHER, *METER_INPUTS, *REGISTERS)
_GENERIC = entries(  # concepts that name no appliance
    "value, power, energy, total, phase, tariff, import, export, mains, main, place, consumption"
)
_OWN_UNITS = {"mains_reactive": "var", "voltage": "V", "current": "A", "power_factor": ""}


def to_channels(
    name: str, fields: Fields, options: Options, *, time_header: str = "", typed: bool = False
) -> list[Channel]:
    """Return the channels in one table."""
    if _is_own_layout(fields, time_header, typed, options):
        return _own_channels(name, fields, options)
    fields = with_evidence([field.without_sentinels() for field in fields], options)
    active = [field for field in fields if field.meaning.quantity == "active"]
    plain = options.column is None and options.meter is None
    if options.plugs and plain and active and all(f.meaning.flow == "appliance" for f in active):
        return [f.channel(_circuit_name(f), _unit(name, f, options), name, options) for f in active]
    roles = choose_meter(name, fields, options)
    channels = _meter_channels(name, roles, options)
    rest = [field for field in fields if field not in roles]
    if any(field.in_rows for field in roles) and options.meter is not None:
        return channels
    return channels + _inputs(name, rest, roles, options) + _circuits(name, rest, roles, options)


def _is_own_layout(fields: Fields, time_header: str, typed: bool, options: Options) -> bool:
    """Return whether the table is `time`, `mains` and appliances, all in watts."""
    if options.column is not None or any(field.in_rows for field in fields) or not fields:
        return False
    if options.meter is not None and "meter" not in options.used:
        return False
    mains = [field for field in fields if field.label.lower() == MAINS]
    if mains:
        return not mains[1:] and bool(time_header.lower() in ("time", "") or typed or options.unit)
    if time_header.lower() != "time" or (options.unit and not options.plugs):
        return False
    meanings = [field.meaning for field in fields if is_appliance(field.label)]
    meanings = [meaning for meaning in meanings if meaning.quantity == "active"]
    if any(m.unit or (m.has(*_GENERIC) and m.flow != "appliance") for m in meanings):
        return False
    return any(options.plugs or typed or meaning.has("appliance") for meaning in meanings)


def _own_channels(name: str, fields: Fields, options: Options) -> list[Channel]:
    channels = []
    ends = options.stamps == "end" if options.stamps else bool(fields[0].rows.ends)
    rows = replace(fields[0].rows, ends=ends)
    columns = [f.label.lower() if f.label.lower() in _OWN_COLUMNS else f.label for f in fields]
    if twice := [column for at, column in enumerate(columns) if column in columns[:at]]:
        raise WattsplitError(f'{name} has two columns named "{twice[0]}". Rename or remove one.')
    for column, field in zip(columns, fields, strict=True):
        meaning = field.meaning
        foreign = meaning.has("money", "weather", "fuel") and not meaning.has("appliance")
        foreign &= not meaning.unknown or meaning.has("money") or "temp" in column.lower()
        if foreign or re.fullmatch(r"column \d+|(?i:unnamed: \d+|index)", column):
            continue
        unit = meaning.unit if re.search(r"[(\[]", column) or column == MAINS else None
        if column in _OWN_UNITS:
            unit = Unit(_OWN_UNITS[column], column, False, 1)
        elif unit is None and options.unit:
            options.used.add("unit")
        unit = unit or options.unit or _WATTS
        if column == MAINS:
            field = as_counted(name, field.without_sentinels(), unit, [field], options)
        channels.append(replace(field, rows=rows).channel(column, unit, name, options))
    return channels


def _meter_channels(name: str, roles: Roles, options: Options) -> list[Channel]:
    unstated = [field for field in roles if not field.meaning.unit]
    kinds = {frozenset(field.meaning.concepts & {"power", "energy"}) for field in unstated}
    if kinds >= {frozenset(["power"]), frozenset(["energy"])}:
        cause = f"has no units, and mixes power with energy in {listed(f.label for f in unstated)}"
        fix = f"Name the meter's with {wording.option('column')}"
        raise UnclearError(f"{name} {cause}. {fix}.", "column")
    channels = []
    for field, column in roles.items():
        unit = _unit(name, field, options)
        counted = as_counted(name, field, unit, [*roles], options)
        channel = counted.channel(column, unit, name, options)
        meaning = field.meaning
        if column in (EXPORT, GENERATION):
            channel = channel.positive()
        if column == GENERATION:
            channels.append(replace(channel, column=_circuit_name(field), sign=-1))
            channel = replace(channel, column=MAINS, sign=-1)
        is_phase = meaning.has("phase", "letter") and not meaning.has("tariff")
        is_phase |= meaning.flow == "mains" and bool(meaning.part) and not meaning.has("tariff")
        channels.append(replace(channel, part=meaning.part, phase=is_phase))
    return channels


def _rival_unit(field: Field) -> Unit | None:
    """Return a unit that is easily mistaken for the header's, if a title or the stamps suggest it.

    Energy is counted on a clock. Rows at odd seconds, and beyond a home, may be samples of power.
    """
    own, other, step = field.meaning.unit, field.title_unit, field.rows.step
    odd = 60 <= step < 1800 and len(np.unique(field.rows.ticks[:500] // SECOND_US % 60)) > 10
    if own and own.is_energy and odd and not field.is_counter:
        beyond_a_home = np.nanmax(field.amounts) * 3600 / step > MOST_STEADY_W
        other = unit_named(own.name[:-1]) if beyond_a_home else other
    if not own or not other or (own.scale == other.scale) == (own.is_energy == other.is_energy):
        return None
    named = other is field.title_unit and (step == 3600 or field.meaning.has("power", "energy"))
    return None if named and own.scale == other.scale else other


def _unit(name: str, field: Field, options: Options) -> Unit:
    """Return the unit that the file or the user gives; never a guess."""
    meaning, own, step = field.meaning, field.meaning.unit, field.rows.step
    if (other := _rival_unit(field)) and own and not options.unit:
        why = "elsewhere says" if other is field.title_unit else "has the odd stamps of a log in"
        cause = f'{name} gives "{field.label}" in {own.name}, and {why} {other.name}'
        raise ask(cause, "unit", {other.name: "", own.name: ""})
    if options.unit and (own in (None, options.unit) or options.overrule or other):
        options.used.add("unit")
        if own and own != options.unit:
            message = (
                f'{name} gives "{field.label}" in {own.name}. '
                f"It was read in {options.unit.name}, as {wording.option('unit')} says."
            )
            options.note("unit_overruled", message)
        return options.unit
    if own:
        return own
    if field.title_unit and not (field.title_unit.is_energy and meaning.has("power")):
        return field.title_unit
    seen = np.abs(field.values[np.nan_to_num(field.values) != 0])
    typical = float(np.median(seen)) if len(seen) else 0
    every = f", every {describe_seconds(step)}" if step else ""
    rarer = ["W", "kW", "Wh", "kWh", "MW", "MWh"]
    if options.kind == "counter" or field.is_counter:
        what, units, rarer = "the unit of the counter", ["kWh", "Wh"], ["MWh"]
    elif meaning.has("power") != meaning.has("energy"):
        what, units = "the unit of", ["W", "kW"] if meaning.has("power") else ["kWh", "Wh"]
    else:
        what, units = "the unit of", ["kWh", "kW"] if typical < 30 else ["W", "Wh"]
    odd = re.search(r"(?i)(?<![a-z])k?w(?:att|h|min|s?\b)", field.label)
    scaled = f" For any other unit, set {wording.option('multiplier')} too." if odd else ""
    raise UnclearError(
        f'{name} does not say {what} "{field.label}" (typical reading {typical:.6g}{every}). '
        f"{wording.choose('unit', dict.fromkeys(units[:2], ''), 'whichever it is')}.{scaled}",
        "unit",
        [*units, *rarer],
    )


def _inputs(name: str, fields: Fields, roles: Roles, options: Options) -> list[Channel]:
    """Return the meter's reactive power, voltage, current and power factor."""
    meter = next(iter(roles))
    meter_unit = meter.meaning.unit or options.unit or meter.title_unit or _WATTS
    channels = []
    for column, quantity in zip(METER_INPUTS, ("reactive", *METER_INPUTS[1:]), strict=True):
        found = [f for f in fields if f.meaning.quantity == quantity and not f.spoilt]
        found = [f for f in found if f.meaning.flow not in ("appliance", "production", "inner")]
        found = [f for f in found if not f.is_named_apart(roles)] or found[: len(found) == 1]
        found = [field for field in found if not field.meaning.part] or found
        seen = set()
        for field in found:
            unit = field.meaning.unit or Unit(_OWN_UNITS[column], quantity, False, 1)
            back = quantity == "reactive" and bool(
                field.meaning.has("export") or re.search(r"(?i)[qr]-|capac|kapaz|lead", field.label)
            )
            if quantity == "reactive" and not field.meaning.unit:
                if field.meaning.has("power" if meter_unit.is_energy else "energy"):
                    continue
                unit = unit_named(meter_unit.name.replace("W", "var"))
            if (field.meaning.part, back) not in seen:
                seen.add((field.meaning.part, back))
                channel = field.channel(column, unit, name, options)
                channels.append(replace(channel, sign=-1 if back else 1))
    return channels


def _circuits(name: str, fields: Fields, roles: Roles, options: Options) -> list[Channel]:
    """Return the sub-meters: what is named as something other than the main meter."""
    meter = next(iter(roles))
    shared = None if meter.meaning.unit else options.unit or meter.title_unit
    doubted = any(map(_rival_unit, roles))  # so the answer holds for all that is headed alike
    channels: dict[str, Channel] = {}
    counted = {f.rows for f in fields if f.in_rows and f.meaning.unit and f.meaning.unit.is_energy}
    counted |= {field.rows for field in roles if field.in_rows}
    for field in fields:
        meaning, flow = field.meaning, field.meaning.flow
        unit = meaning.unit or (shared if flow in ("appliance", "production") else None)
        unit = options.unit if doubted and unit == meter.meaning.unit else unit
        named = flow in (None, "consumption", "appliance") and field.is_named_apart(roles)
        named |= flow == "production"
        named |= meaning.has("battery") and not meaning.has("inner", "route", "own_supply")
        named = named and not (meaning.has("netted") or is_bookkeeping(field))
        if meaning.quantity != "active" or not named or unit is None or field.spoilt:
            continue
        if field.in_rows and not meaning.unit and field.is_counter != unit.is_energy:
            continue  # an entity in some other unit
        if field.rows in counted and not unit.is_energy and not meaning_of(field.names[0]).flow:
            continue  # the same device's energy is there too
        channel = field.channel(_circuit_name(field), unit, name, options)
        if flow == "production":
            channel = replace(channel.positive(), sign=-1)
        while (twin := channels.get(channel.column)) and twin.label == channel.label:
            channel = replace(channel, column=f"{channel.column} (2)")
        channels.setdefault(channel.column, channel)
    return list(channels.values())


def _circuit_name(field: Field) -> str:
    label = short_label(field.label)
    return label if is_appliance(label) else f"{label} circuit"
