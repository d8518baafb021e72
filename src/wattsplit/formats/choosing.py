"""Which of a table's fields are the main meter."""

import re
from dataclasses import replace

import numpy as np

from wattsplit.formats.fields import Field
from wattsplit.formats.options import NoReadingsError, Options, UnclearError, listed, matching
from wattsplit.formats.parts import add_up, agree, fill_each_other, side_by_side, take_turns
from wattsplit.formats.vocabulary import meaning_of, short_label
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS

Roles = dict[Field, str]  # the column of Readings that each field goes into
Flows = dict[str | None, list[Field]]
GENERATION = "generation"  # taken from the site's own use, to give the mains


def choose_meter(name: str, fields: list[Field], options: Options) -> Roles:
    """Return the fields that make up the main meter."""
    if picked := _picked(name, fields, options):
        return picked
    active = _candidates(name, fields, options)
    flows = _by_flow(active)
    given = add_up(name, flows.get("export", []), options, sure=True)
    flow, taken = _best_tier(flows, bool(given))
    sure = flow in ("import", "mains")
    taken = add_up(name, taken, options, sure)
    guesses = [f for f in flows.get(None, []) if f not in taken and not f.meaning.unknown]
    taken += [f for f in guesses if f.meaning.unit and fill_each_other([*taken, f])][:1]
    if flow == "mains" and _is_net_counter(taken, flows):
        return {replace(field, counter=True): MAINS for field in taken}
    if not taken:
        given = given or add_up(name, flows.get("production", []), options)
        return dict.fromkeys(given, EXPORT) or dict.fromkeys(add_up(name, active, options), MAINS)
    if flow != "import" and _is_signed(taken) and (sure or not given):
        if _counts_export_up(taken, flows.get("production", [])):
            labels = listed(field.label for field in taken)
            message = f"{name} counts export as positive in {labels}; its sign was turned over."
            options.note("export_positive", message)
            taken = [replace(field, values=0 - field.values) for field in taken]
        return dict.fromkeys(taken, MAINS)
    _check_rivals(name, taken, flows.get(None, []), sure)
    if not sure and not given and "production" not in flows:
        _check_circuits(name, taken, flows.get("appliance", []))
    if "production" in flows and flow != "mains" and not (given and sure):
        made = add_up(name, flows["production"], options, sure=True)
        if not _is_gross(taken, made):
            given = given or made
        elif not sure:
            message = (
                f"{name} has the site's own use and its generation, but not what it imported. "
                "The mains is their difference."
            )
            options.note("gross_metering", message)
            return dict.fromkeys(taken, MAINS) | dict.fromkeys(made, GENERATION)
    column = IMPORT if given or flow == "import" else MAINS
    return dict.fromkeys(taken, column) | dict.fromkeys(given, EXPORT)


def _picked(name: str, fields: list[Field], options: Options) -> Roles:
    """Return the fields that --meter or --column names: one, `A+B`, or `A-B` for an export."""
    narrowed = fields
    for option, wanted in (("meter", options.meter), ("column", options.column)):
        if wanted is None or (option == "meter" and option in options.used):
            continue
        names = [(field.label, *field.names, short_label(field.label)) for field in narrowed]
        found, less = _difference(wanted, names)
        if not found and option == "column":
            labels = listed((field.label for field in narrowed), 12)
            raise NoReadingsError(
                f'{name} has no column "{wanted}". Give --column one of {labels}.'
            )
        if found:
            options.used.add(option)
            taken, given = [narrowed[at] for at in found], [narrowed[at] for at in less]
            last = option == "column" or options.column is None
            if last and len(found) <= wanted.count("+") + 1:
                return _as_told(taken, given)
            narrowed = taken + given
    if narrowed is fields:
        return {}
    return choose_meter(name, narrowed, replace(options, meter=None, column=None))


def _difference(wanted: str, names: list[tuple[str, ...]]) -> tuple[list[int], list[int]]:
    if found := matching(wanted, names):
        return found, []
    for at in [at for at, letter in enumerate(wanted) if letter == "-"]:
        found, less = matching(wanted[:at], names), matching(wanted[at + 1 :], names)
        if found and less:
            return found, less
    return [], []


def _as_told(taken: list[Field], given: list[Field]) -> Roles:
    outward = ("export", "production") if len(taken) > 1 else ("export",)
    given = given + [field for field in taken if field.meaning.flow in outward]
    return dict.fromkeys(taken, IMPORT if given else MAINS) | dict.fromkeys(given, EXPORT)


def _candidates(name: str, fields: list[Field], options: Options) -> list[Field]:
    """Return the fields that could be active power or energy; those with a unit, if any has."""
    active = [field for field in fields if field.meaning.quantity == "active"]
    if not fields:
        raise NoReadingsError(f"{name} has times but no readings. Export a period that has some.")
    if not active:
        raise NoReadingsError(
            f"{name} has no electric power or energy among {listed(f.label for f in fields)}. "
            "If one of them is, add --column and --unit."
        )
    united = {field.meaning.flow for field in active if field.meaning.unit}
    if united & {None, "import", "mains", "consumption"}:
        wanted = {"import", "export"} - united
        active = [field for field in active if field.meaning.unit or field.meaning.flow in wanted]
    if len(active) > 1 and options.unit and not options.unit.is_energy:
        active = [f for f in active if f.meaning.unit or not f.is_counter] or active
    return [field for field in active if not _is_bookkeeping(field)] or active


def _is_bookkeeping(field: Field) -> bool:
    """Return whether a field only numbers the rows, or the hours, or is a code."""
    meaning = field.meaning
    if _is_constant_code(field):
        return True
    if meaning.unit or meaning.flow or meaning.has("value", "energy", "power", "tariff"):
        return False
    counts = len(field.values) > 2 and bool((np.abs(np.diff(field.values)) == 1).all())
    return counts or meaning.has("time", "hour", "minute") or _is_day_number(field)


def _is_constant_code(field: Field) -> bool:
    """Return whether a column is the same in every row, and has no header or gives the step."""
    header = field.names[0] if field.names else ""
    plain = re.fullmatch(r"column \d+", header) or meaning_of(header).has("step")
    unsaid = plain and not meaning_of(header).unit
    return bool(unsaid and len(field.values) > 2 and np.ptp(field.values) == 0)


def _is_day_number(field: Field) -> bool:
    return field.meaning.has("day") and bool(np.isin(field.values, range(367)).all())


def _by_flow(fields: list[Field]) -> Flows:
    flows: Flows = {}
    for field in fields:
        flows.setdefault(field.meaning.flow, []).append(field)
    for way in ("import", "export"):  # a battery's share completes the other routes
        if way in flows and all(field.meaning.has("route") for field in flows[way]):
            flows[way] += [
                f for f in flows.get("inner", []) if {way, "route"} <= f.meaning.concepts
            ]
    delivered = [f for f in flows.get("import", []) if not f.meaning.has("import")]
    drawn = [f for f in flows.get("import", []) if f not in delivered] or flows.get("consumption")
    if delivered and drawn and "export" not in flows and not _is_within(delivered, drawn):
        flows["export"] = delivered
        flows["import"] = [field for field in flows["import"] if field not in delivered]
    return {flow: found for flow, found in flows.items() if found}


def _is_within(delivered: list[Field], drawn: list[Field]) -> bool:
    """What is delivered to a home is part of what it draws. What the home delivers is not."""
    amounts = side_by_side(delivered + drawn)
    if amounts is None:
        return False
    ours, theirs = (np.nansum(side, 0) for side in np.split(amounts, [len(delivered)]))
    return bool(np.mean(ours > 0) > 0.3 and np.mean(ours <= 1.05 * theirs) > 0.98)


def _is_signed(fields: list[Field]) -> bool:
    return any(np.nanmin(field.values, initial=0) < 0 for field in fields)


def _counts_export_up(net: list[Field], made: list[Field]) -> bool:
    """Return whether a signed meter is negative in the dark and rises with the sun."""
    amounts = side_by_side(net + made[:1]) if made and not net[0].is_counter else None
    if amounts is None or not np.nan_to_num(amounts[-1]).any():
        return False
    grid, sun = np.nansum(amounts[:-1], 0), np.abs(np.nan_to_num(amounts[-1]))
    dark = sun < 0.02 * sun.max()
    if np.mean(dark) < 0.2:
        return False
    bright = sun >= np.quantile(sun[~dark], 0.75)
    night = grid[dark]
    return bool(night.sum() < -0.6 * np.abs(night).sum() and grid[bright].mean() > night.mean())


def _is_net_counter(net: list[Field], flows: Flows) -> bool:
    """Return whether a column moves by the difference of two counters beside it."""
    used, made = flows.get("consumption", [])[:1], flows.get("production", [])[:1]
    if len(net) != 1 or not (used and made and used[0].is_counter and made[0].is_counter):
        return False
    amounts = side_by_side(net + used + made)
    if amounts is None or net[0].is_counter:
        return False
    expected = (amounts[1] - amounts[2])[1:]
    return bool(
        np.nansum(np.abs(np.diff(amounts[0]) - expected)) < 0.1 * np.nansum(np.abs(expected))
    )


def _best_tier(flows: Flows, exports: bool) -> tuple[str | None, list[Field]]:
    """Return the fields that are most surely the meter's, and the flow that they name."""
    plain, used, net = (flows.get(flow, []) for flow in (None, "consumption", "mains"))
    tariffs = [field for field in plain if field.meaning.has("tariff", "controlled")]
    tariffs += [f for f in plain if tariffs and f.meaning.has("day") and f not in tariffs]
    if "import" in flows and (exports or not _is_signed(net)):
        return "import", flows["import"] + [f for f in plain if f.meaning.has("controlled")]
    made = flows.get("export") or flows.get("production", [])
    if net and not (used and made and agree(net + made, used) and not _is_gross(used, made)):
        return "mains", net  # unless it is only the difference of two registers
    totals = [field for field in used + plain if field.meaning.has("total")]
    if used and not (totals and all(f.meaning.unknown for f in used if f not in totals)):
        return "consumption", used + tariffs
    parts = [field for field in plain if field.meaning.has("phase") or field in tariffs]
    if totals or len(parts) > 1:
        return None, list(dict.fromkeys(totals + parts))
    valued = [f for f in plain if f.meaning.unit or f.meaning.has("value", "energy", "power")]
    return None, valued or plain


def _check_rivals(name: str, taken: list[Field], others: list[Field], sure: bool) -> None:
    """Ask about a column with an unknown name that draws more than the meter, or takes turns."""
    unit = taken[0].meaning.unit
    for other in others:
        own = other.meaning.unit
        alike = own.is_energy == unit.is_energy if own and unit else own is unit
        if other in taken or not alike or not other.meaning.unknown:
            continue
        amounts = side_by_side([other, *taken])
        if amounts is None:
            continue
        both = np.array([amounts[0], np.nansum(amounts[1:], 0)])
        mine = "+".join(field.label for field in taken)
        if np.count_nonzero(np.nan_to_num(both[0])) >= 5 and take_turns(both):
            fix = (
                f'"{mine}-{other.label}" if it is export, "{mine}+{other.label}" if it is a tariff'
            )
        elif own and not sure and np.nansum(both[0]) > 1.2 * both[1].sum():
            fix = f'"{other.label}" if it is the main meter'
        else:
            continue
        raise UnclearError(
            f'{name} does not say what "{other.label}" is. '
            f'Add --column {fix}, or "{mine}" to leave it out.',
            "column",
            [mine, other.label, f"{mine}-{other.label}", f"{mine}+{other.label}"],
        )


def _check_circuits(name: str, taken: list[Field], circuits: list[Field]) -> None:
    """Ask if a load mostly draws more than what was taken for the meter, and so is not in it."""
    for circuit in circuits:
        alike = circuit.meaning.unit == taken[0].meaning.unit
        amounts = side_by_side([circuit, *taken]) if alike else None
        if amounts is None:
            continue
        own, meter = np.nan_to_num(amounts[0]), np.nansum(amounts[1:], 0)
        if own[own > 1.25 * meter].sum() > 0.5 * own.sum() > 0:
            mine = "+".join(field.label for field in taken)
            raise UnclearError(
                f'{name}: "{circuit.label}" draws more than "{mine}". Add --column '
                f'"{mine}+{circuit.label}" if the meter is their sum, or "{mine}" if it is not.',
                "column",
                [f"{mine}+{circuit.label}", mine],
            )


def _is_gross(used: list[Field], made: list[Field]) -> bool:
    """Return whether `made` is all that solar panels made, and not just what was exported.

    Import all but stops while export is high. A site's own use goes on.
    """
    amounts = side_by_side(used + made)
    if amounts is None:
        return any("solar" in f.label.lower() or "pv" in f.label.lower() for f in made)
    use, sun = np.nansum(amounts[: len(used)], 0), np.abs(np.nansum(amounts[len(used) :], 0))
    dark = sun < 0.02 * sun.max()
    if np.mean(dark) < 0.25 or np.mean(dark[1:] != dark[:-1]) > 0.25:
        return False
    if used[0].meaning.flow == "import":  # solar beside import is export only if they take turns
        return bool(np.mean(use[~dark] > 0.02 * use.mean()) > 0.9)
    bright = sun >= np.quantile(sun[~dark], 0.75)
    return bool(np.mean(use[bright] <= 0.15 * np.median(use[dark])) < 0.2)
