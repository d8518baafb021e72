"""Which of a table's fields are the main meter."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.formats.fields import Field, Fields, added
from wattsplit.formats.meaning import registers, signs, solar
from wattsplit.formats.meaning.candidates import candidates
from wattsplit.formats.options import NoReadingsError, Options, ask, difference, listed
from wattsplit.formats.vocabulary import short_label
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS
from wattsplit.readings.resample import DAY
from wattsplit.readings.runs import runs
from wattsplit.readings.steps import HOUR_US

Roles = dict[Field, str]  # the column of Readings that each field goes into
Flows = dict[str | None, Fields]
GENERATION = "generation"  # taken from the site's own use, to give the mains


def choose_meter(name: str, fields: Fields, options: Options) -> Roles:
    """Return the fields that make up the main meter."""
    picked = _picked(name, fields, options)
    if any(f.meaning.unit or f.meaning.unknown or not f.meaning.has("fuel") for f in picked):
        return picked
    active = candidates(name, [*picked] or fields, options)  # which refuses gas, picked or not
    flows = _by_flow(active)
    inward = flows.get("import") or flows.get("consumption", [])
    given = registers.add_up(name, flows.get("export", []), options, sure=True, taken=inward)
    if not given and len(flows.get("import", [])) == 1 and _is_signed(flows.get("mains", [])):
        given = _other_register(flows["mains"], flows["import"], -1)
    for way in (None, "consumption"):
        flows[way] = [field for field in flows.get(way, []) if not _holds_both(field, flows, given)]
    flow, taken = _best_tier(name, flows, given, options)
    sure, made = flow in ("import", "mains"), flows.get("production", [])
    if not sure and (net := signs.net_in_export(name, given, options)):
        return dict.fromkeys(net, MAINS)
    taken = registers.add_up(name, taken, options, sure, given=given or ([] if sure else made))
    guesses = [f for f in flows[None] if f not in taken and not f.meaning.unknown]
    taken += [f for f in guesses if f.meaning.unit and registers.fill_each_other([*taken, f])][:1]
    dials = flows.get("consumption", [])[:1] + made[:1]
    if flow == "mains" and [f.is_counter for f in taken + dials] == [False, True, True]:
        dial = replace(taken[0], counter=True)  # if it moves by the difference of those two
        if registers.agree([dial, dials[1]], dials[:1]):
            return {dial: MAINS}
    if not taken and given and (inner := flows.get("inner")):
        cause = f'{name} has export and no import, unless "{inner[0].label}" is that'
        fixes = {f"{inner[0].label}-{added(given)}": "if it is", added(given): "if not"}
        raise ask(cause, "column", fixes)
    if not taken:
        given = given or registers.add_up(name, made, options)
        return _registers([] if given else registers.add_up(name, active, options), given)
    others = [f for f in flows[None] + ([] if given else flows.get("mains", [])) if f not in taken]
    _check_witnesses(name, taken, flows, flow, options)
    others += [] if sure or given or "production" in flows else flows.get("appliance", [])
    taken = signs.right_way_up(name, taken, made, options)
    if _is_signed(taken) and (flow == "mains" or _holds_export(taken, given, flow)):
        drawn = _other_register(taken, given, 1)
        return _registers(drawn, given) if drawn else dict.fromkeys(taken, MAINS)
    if sure and given:  # what runs during export is no tariff
        others = [field for field in others if registers.take_turns([field], given)]
    if not given and "production" not in flows:  # which may be there without a unit
        bare = [f for f in fields if not (f.meaning.unit or f.spoilt or f in active)]
        others += [f for f in bare if f.meaning.quantity == "active" or f.meaning.has("credit")]
    _check_left_out(name, taken, others, flow == "mains" or (sure and bool(given)))
    if "production" in flows and not (given and sure):
        return _with_generation(name, flow, taken, given, flows, options)
    if not sure:
        drawn = solar.less_own_supply(taken, flows.get("inner", []))
        if given and drawn is taken:
            solar.check_is_import(name, taken, given, options)
        taken = drawn
    return _registers(taken, given, flow == "import")


def _registers(taken: Fields, given: Fields, named_import: bool = False) -> Roles:
    column = IMPORT if given or named_import else MAINS
    return dict.fromkeys(taken, column) | dict.fromkeys(given, EXPORT)


def _with_generation(
    name: str, flow: str | None, taken: Fields, given: Fields, flows: Flows, options: Options
) -> Roles:
    """Return the roles in a table whose production may be the export, or all that was made."""
    made = flows["production"]
    if not solar.is_gross(name, taken, made, options):
        made = [field for field in made if flow != "mains" or field.meaning.has("mains")]
        given = given or registers.add_up(name, made, options, sure=True, taken=taken)
    elif flow != "import":
        solar.check_no_battery(name, taken, flows.get("inner", []))
        made = registers.add_up(name, made, options, sure=True, taken=taken)
        return _less_generation(name, taken, made, options)
    return _registers(taken, given, flow == "import")


def _less_generation(name: str, used: Fields, made: Fields, options: Options) -> Roles:
    cause = f"{name} has the site's own use and its generation, but not what it imported"
    options.note("gross_metering", f"{cause}. The mains is their difference.")
    return dict.fromkeys(used, MAINS) | dict.fromkeys(made, GENERATION)


def _picked(name: str, fields: Fields, options: Options) -> Roles:
    """Return the fields that --meter or --column names: one, `A+B`, or `A-B` for an export."""
    narrowed = fields
    for option, wanted in (("meter", options.meter), ("column", options.column)):
        if wanted is None or (option == "meter" and option in options.used):
            continue
        names = [(field.label, *field.names, short_label(field.label)) for field in narrowed]
        found, less = difference(wanted, names)
        if not found and option == "column":
            fix = f"Give {wording.option(option)} one of {listed((f.label for f in narrowed), 12)}"
            raise NoReadingsError(f'{name} has no column "{wanted}". {fix}.')
        if found:
            options.used.add(option)
            taken, given = [narrowed[at] for at in found], [narrowed[at] for at in less]
            last = option == "column" or options.column is None
            if last and len(found) <= wanted.count("+") + 1:
                return _as_told(name, taken, given, options)
            narrowed = taken + given
    if narrowed is fields:
        return {}
    return choose_meter(name, narrowed, replace(options, meter=None, column=None))


def _as_told(name: str, taken: Fields, given: Fields, options: Options) -> Roles:
    outward = ("export", "production") if len(taken) > 1 else ("export",)
    given = given + [field for field in taken if field.meaning.flow in outward]
    taken = [field for field in taken if field not in given]
    if not any(field.meaning.flow in ("production", "appliance", "inner") for field in taken):
        taken = signs.right_way_up(name, taken, [], options)
    use = all(field.meaning.flow == "consumption" for field in taken)
    unnamed = [f for f in given if use and not (f.meaning.flow or f.meaning.unknown)]
    made = given and all(f.meaning.flow == "production" or f in unnamed for f in given)
    own = taken and taken[0].meaning.flow != "import" and not _is_signed(taken)
    if made and own and solar.is_gross(name, taken, given, options):
        return _less_generation(name, taken, given, options)
    return _registers(taken, given)


def _by_flow(fields: Fields) -> Flows:
    flows: Flows = {}
    for field in fields:
        flows.setdefault(field.meaning.flow, []).append(field)
    inner = flows.get("inner", [])
    for way in ("import", "export"):  # a battery's share completes the other routes
        if way in flows and all(field.meaning.has("route") for field in flows[way]):
            flows[way] += [f for f in inner if {way, "route"} <= f.meaning.concepts]
    delivered = [f for f in flows.get("import", []) if not f.meaning.has("import")]
    drawn = [f for f in flows.get("import", []) if f not in delivered] or flows.get("consumption")
    if delivered and drawn and "export" not in flows and not _is_within(delivered, drawn):
        flows["export"] = delivered
        flows["import"] = [field for field in flows["import"] if field not in delivered]
    return {flow: found for flow, found in flows.items() if found}


def _is_within(delivered: Fields, drawn: Fields) -> bool:
    """What is delivered to a home is part of what it draws. What the home delivers is not."""
    if not (both := registers.sums(delivered, drawn)):
        return False
    ours, theirs = both
    return bool(np.mean(ours > 0) > 0.3 and np.mean(ours <= 1.05 * theirs) > 0.98)


def _is_signed(fields: Fields) -> bool:
    """Return whether fields flow both ways. A site's own use only dips below zero by error."""
    for field in filter(signs.has_negatives, fields):
        flow = signs.flow_of(field)
        least = 0.005 * np.nansum(flow) if field.meaning.flow == "consumption" else 0
        if -flow[flow < 0].sum() > max(least, 0):
            return True
    return False


def _holds_export(signed: Fields, given: Fields, flow: str | None) -> bool:
    """Return whether a signed meter is the net flow, to which `given` would add export twice."""
    if not given:
        return flow != "import"
    if not (both := registers.sums(signed, given)):
        return False
    net, export = both
    back, export = -net.clip(max=0), np.abs(export)  # a long row nets some of its export away
    return bool(np.minimum(back, export).sum() > max(0.02 * export.sum(), 0.5 * back.sum()))


def _other_register(net: Fields, known: Fields, sign: int) -> Fields:
    """Return the import from the net flow and the export; with sign -1, the export likewise."""
    kinds = {(f.rows.ticks.tobytes(), f.meaning.unit, f.is_counter) for f in net + known}
    if len(net) > 1 or len(kinds) > 1 or not known or net[0].is_counter:
        return []
    values = sign * net[0].values + np.nansum([np.abs(field.values) for field in known], axis=0)
    label = f"{net[0].label} {'plus export' if sign > 0 else 'less import'}"
    return [] if (values < -1e-6).any() else [replace(net[0], label=label, values=values)]


def _holds_both(total: Field, flows: Flows, given: Fields) -> bool:
    """Return whether a total is the use less or plus the export, both of which the table has."""
    tiers = ([f for f in flows.get(way, []) if f is not total] for way in ("consumption", None))
    used = [f for f in next(filter(None, tiers), []) if f.meaning.part or not total.meaning.flow]
    beside = used and given and total.meaning.has("total") and total.rows is used[0].rows
    if not beside or not (both := registers.sums(used, given)):
        return False
    apart, export = np.abs(both[0] - total.amounts), np.abs(both[1])
    return bool(np.nansum(np.abs(apart - export)) < 0.02 * export.sum())


def _best_tier(
    name: str, flows: Flows, given: Fields, options: Options
) -> tuple[str | None, Fields]:
    """Return the fields that are most surely the meter's, and the flow that they name."""
    plain, used, net = (flows.get(flow, []) for flow in (None, "consumption", "mains"))
    tariffs = [field for field in plain if field.meaning.has("tariff", "controlled")]
    tariffs += [f for f in plain if tariffs and f.meaning.has("day") and f not in tariffs]
    if "import" in flows and (given or not _is_signed(net)):
        known = flows["import"] + given
        more = [f for f in tariffs if np.nansum(f.amounts) and registers.take_turns([f], known)]
        more = [field for field in tariffs if field in more or field.meaning.has("controlled")]
        return "import", flows["import"] + more
    made = flows.get("export") or flows.get("production", [])
    if used and "production" in flows:  # beside these two, a signed "Meter" can only be the grid
        net = net or [f for f in plain if not f.meaning.unknown and _is_signed([f])]
    difference = net and used and made and registers.agree(net + made, used)
    if net and (not difference or solar.is_gross(name, used, made, options)):
        return "mains", net  # unless it is only the difference of two registers
    totals = [field for field in used + plain if field.meaning.has("total")]
    if used and not (totals and all(f.meaning.unknown for f in used if f not in totals)):
        bare = [f for f in plain if f.meaning.unit and not (f.meaning.unknown or f.meaning.part)]
        named = all(field.meaning.unknown for field in used)  # and so perhaps only a circuit's
        return "consumption", used + tariffs + (bare if named else [])
    parts = [field for field in plain if field.meaning.has("phase") or field in tariffs]
    if totals or len(parts) > 1:
        return None, list(dict.fromkeys(totals + parts))
    valued = [f for f in plain if f.meaning.unit or f.meaning.has("value", "energy", "power")]
    return None, valued or plain


def _check_witnesses(
    name: str, taken: Fields, flows: Flows, flow: str | None, options: Options
) -> None:
    """Ask if a meter's energy is more than another column allows, or stops while that goes on."""
    mine, unit = taken[0], taken[0].meaning.unit
    if taken[1:] or not unit or mine.count < 20 or options.unit:
        return
    off_grid = flows.keys() & {"production", "inner"}  # it may do without import for days
    witnesses = [f for way in (None, flow, "consumption") for f in flows.get(way, [])]
    for other in [field for field in witnesses if field is not mine]:
        own, named = other.meaning.unit, other.meaning.unknown or other.meaning.part
        if own and not named and other.rows is mine.rows:
            waits = np.diff(mine.in_order(mine.rows.ticks), prepend=np.nan) / HOUR_US
            both = np.abs([mine.amounts, other.amounts * (1 if own.is_energy else waits)])
            ours, theirs = both[:, ~np.isnan(both).any(axis=0)].sum(axis=1)
            exact = unit.is_energy and other.is_counter == own.is_energy
            exact &= other.meaning.flow in (None, flow)
            more = exact and 1.3 * theirs < ours < 13 * theirs  # up to rows of 5 min, as hours
            values = mine.in_order(mine.values)
            moves = pd.Series(values).ffill().diff().to_numpy() if mine.is_counter else values
            stops = runs(np.nan_to_num(moves) == 0, max(3, round(DAY / (mine.rows.step or 1))))
            missed = sum(np.nansum(both[1, first:last]) for first, last in stops)
            if more or (missed > 0.1 * np.nansum(both[1]) and not off_grid):
                what = "comes to far more than" if more else "has nothing for days, unlike"
                cause = f'{name}: "{mine.label}" {what} "{other.label}"'
                raise ask(cause, "column", {other.label: "", mine.label: ""})


def _check_left_out(name: str, taken: Fields, others: Fields, settled: bool) -> None:
    """Ask about a column that the meter does not account for, as its copy or as a circuit in it."""
    for other in others:
        if _is_comparable(other, taken) and (fixes := _other_roles(other, taken, settled)):
            cause = f'{name} does not say what "{other.label}" is to "{added(taken)}"'
            raise ask(cause, "column", fixes | {added(taken): "to leave it out"})


def _are_phases(meter: Fields) -> bool:
    return len(meter) > 1 and not any(field.meaning.has("tariff") for field in meter)


def _is_comparable(other: Field, meter: Fields) -> bool:
    """Return whether a column is of the meter's kind, and is not just its total or its part."""
    meaning, own, unit = other.meaning, other.meaning.unit, meter[0].meaning.unit
    alike = not own or (unit is not None and own.is_energy == unit.is_energy)
    part = meaning.has("total", "estimated", "daily") or (meaning.part and not _are_phases(meter))
    return alike and (other.is_named_apart(meter) or not part)


def _other_roles(other: Field, meter: Fields, settled: bool) -> dict[str, str]:
    """Return what else a column may be to a meter, which its own header may have `settled`."""
    if not (both := registers.sums([other], meter)):
        return {}
    (theirs, ours), meaning, unit = both, other.meaning, meter[0].meaning.unit
    less, more = (f"{added(meter)}{sign}{other.label}" for sign in "-+")
    beyond = theirs[theirs > 1.25 * ours].sum() / (theirs.sum() or 1)  # where no circuit goes
    if meaning.flow == "appliance":
        outside = beyond > 0.5 and (meaning.unit or not unit)
        return {more: "if the meter is their sum"} if outside else {}
    # Beside a column that has a unit, one without may be a code or a price, which has few values.
    live = len(np.unique(theirs)) > 5 if unit and not meaning.unit else np.sum(theirs != 0) > 4
    is_solar = meaning.flow == "production" and meter[0].meaning.flow in (None, "consumption")
    if live and (is_solar or registers.take_turns([other], meter)):
        return {less: "if it is export or solar", more: "if it is a tariff"}
    named = other.is_named_apart(meter)
    is_peer = not named and other.is_counter == meter[0].is_counter
    is_peer = is_peer and not (registers.in_proportion(*both) or registers.agree([other], meter))
    is_reading = meaning.unit or (not unit and meaning.has("power", "energy"))
    if is_peer and is_reading and _are_phases(meter) and (meaning.part or not settled):
        return {more: "if it is another phase", other.label: "if it is their total"}
    if meaning.unit and not settled and (is_peer or (named and beyond > 0.1)):
        return {other.label: "if it is the main meter", less: "if it is export or solar"}
    return {}
