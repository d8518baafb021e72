"""Which of a table's fields are the main meter, and how they add up."""

from dataclasses import replace

import numpy as np

from wattsplit.formats.fields import Field
from wattsplit.formats.options import NoReadingsError, Options, UnclearError, listed, matching
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS
from wattsplit.readings.resample import Floats

Roles = dict[Field, str]  # the column of Readings that each field goes into
GENERATION = "generation"  # taken from the site's own use, to give the mains


def choose_meter(name: str, fields: list[Field], options: Options) -> Roles:
    """Return the fields that make up the main meter."""
    if picked := _picked(name, fields, options):
        return picked
    active = _candidates(name, fields, options)
    by_flow: dict[str | None, list[Field]] = {}
    for field in active:
        by_flow.setdefault(field.meaning.flow, []).append(field)
    exports = _add_up(name, by_flow.get("export", []), options)
    flow, taken = _best_tier(by_flow, bool(exports))
    taken = _add_up(name, taken, options, sure=flow in ("import", "mains"))
    if not taken:
        made = exports or _add_up(name, by_flow.get("production", []), options)
        return dict.fromkeys(made, EXPORT) or dict.fromkeys(_add_up(name, active, options), MAINS)
    if flow != "import" and any(np.nanmin(field.amounts, initial=0) < 0 for field in taken):
        if flow == "mains" or not exports:
            return dict.fromkeys(taken, MAINS)  # signed already
    if flow not in ("import", "mains"):
        _check_largest(name, taken, by_flow.get(None, []))
    if not exports and flow != "mains" and "production" in by_flow:
        exports = _add_up(name, by_flow["production"], options)
        if _is_gross(taken, exports):
            if flow == "import":
                return dict.fromkeys(taken, IMPORT)
            message = (
                f"{name} has the site's own use and its generation, but not what crossed the "
                "meter. The mains is their difference."
            )
            options.note("gross_metering", message)
            return dict.fromkeys(taken, MAINS) | dict.fromkeys(exports, GENERATION)
    column = IMPORT if exports or flow == "import" else MAINS
    return dict.fromkeys(taken, column) | dict.fromkeys(exports, EXPORT)


def _picked(name: str, fields: list[Field], options: Options) -> Roles:
    """Return the fields that --column or --meter names."""
    narrowed = fields
    for option, wanted in (("meter", options.meter), ("column", options.column)):
        if wanted is None or option in options.used:
            continue
        names = [(f.label, *f.names, short_label(f.label)) for f in narrowed]
        if found := matching(wanted, names):
            options.used.add(option)
            narrowed = [narrowed[at] for at in found]
            exact = len(found) == 1 or (len(found) <= wanted.count("+") + 1)
            if exact and (option == "column" or options.column is None):
                return _as_told(narrowed)
        elif option == "column":
            labels = [field.label for field in narrowed]
            raise NoReadingsError(
                f'{name} has no column of numbers "{wanted}". Give --column one of {listed(labels, 12)}.'
            )
    if narrowed is fields:
        return {}
    return choose_meter(name, narrowed, replace(options, meter=None, column=None))


def _as_told(fields: list[Field]) -> Roles:
    given = [f for f in fields if f.meaning.flow == "export"]
    if len(fields) > 1:
        given += [f for f in fields if f.meaning.flow == "production"]
    return {f: EXPORT if f in given else IMPORT if given else MAINS for f in fields}


def short_label(label: str) -> str:
    """Return a label without its unit."""
    from wattsplit.formats.vocabulary import take_unit

    return take_unit(label)[1] or label


def _candidates(name: str, fields: list[Field], options: Options) -> list[Field]:
    """Return the fields that could be active power or energy, the likeliest kind only."""
    active = [field for field in fields if field.meaning.quantity == "active"]
    if not active:
        raise NoReadingsError(
            f"{name} has no column of electric power or energy"
            + (f" among {listed(field.label for field in fields)}" if fields else "")
            + ". If one of them is, add --column and --unit." * bool(fields)
            + ". Export a period that has readings." * (not fields)
        )
    united = [field for field in active if field.meaning.unit]
    if any(field.meaning.flow in (None, "import", "mains", "consumption") for field in united):
        flows = {field.meaning.flow for field in united}
        active = [
            field
            for field in active
            if field.meaning.unit or (field.meaning.flow == "export" and "export" not in flows)
        ]
    active = [field for field in active if not _counts_rows(field)] or active
    worded = [f for f in active if f.meaning.unit or f.meaning.flow or not _is_calendar(f)]
    return worded or active


def _counts_rows(field: Field) -> bool:
    plain = not (field.meaning.unit or field.meaning.flow)
    return plain and len(field.values) > 2 and bool((np.abs(np.diff(field.values)) == 1).all())


def _is_calendar(field: Field) -> bool:
    about_time = field.meaning.has("time", "day", "hour", "minute")
    return about_time and not field.meaning.has("value", "energy", "power")


def _best_tier(
    by_flow: dict[str | None, list[Field]], exports: bool
) -> tuple[str | None, list[Field]]:
    """Return the fields that are most surely the meter's, and the flow that they name."""
    plain, used = by_flow.get(None, []), by_flow.get("consumption", [])
    tariffs = [field for field in plain if field.meaning.has("tariff", "controlled")]
    signed = [f for f in by_flow.get("mains", []) if np.nanmin(f.amounts, initial=0) < 0]
    if "import" in by_flow and (exports or not signed):
        return "import", by_flow["import"] + [f for f in plain if f.meaning.has("controlled")]
    if "mains" in by_flow and not (exports and signed and used and "production" not in by_flow):
        return "mains", by_flow["mains"]
    totals = [field for field in used + plain if field.meaning.has("total")]
    if used and not (
        totals and all(field.meaning.unknown for field in used if field not in totals)
    ):
        return "consumption", used + tariffs
    parts = [field for field in plain if field.meaning.has("phase", "tariff", "controlled")]
    if totals or len(parts) > 1:
        return None, list(dict.fromkeys(totals + parts))
    valued = [f for f in plain if f.meaning.unit or f.meaning.has("value", "energy", "power")]
    return None, valued or plain


def _add_up(name: str, fields: list[Field], options: Options, sure: bool = False) -> list[Field]:
    """Return the fields that add up to one flow, each once; ask if that is unclear."""
    fields = _one_kind(fields, options)
    if len(fields) < 2:
        return fields
    wholes = [field for field in fields if not field.meaning.part]
    parts = [field for field in fields if field.meaning.part]
    if len(wholes) > 1:
        totals = [field for field in wholes if field.meaning.has("total")]
        same = all(_agree([wholes[0]], [field]) for field in wholes[1:])
        rated = [field for field in wholes if not field.is_counter]
        if len(totals) == 1 or (same and not any(f.meaning.unknown or f.in_rows for f in wholes)):
            wholes = (rated if same and rated else totals or wholes)[:1]
        elif same and len(rated) == 1:
            wholes = rated
    if len(wholes) == 1:
        whole = wholes[0].meaning
        if not parts or whole.has("total") or _agree(wholes, parts):
            return wholes
        if all(field.meaning.has("controlled") for field in parts):
            return wholes + parts
        if all(field.meaning.has("phase") for field in parts):
            return wholes
    if not wholes and _are_parts(parts, sure):
        return parts
    labels = [field.label for field in fields]
    option = "meter" if all(field.in_rows for field in fields) else "column"
    raise UnclearError(
        f"{name} does not say which is the main meter: {listed(labels)}. "
        f'Add --{option} "{labels[0]}" for one, or --{option} "{labels[0]}+{labels[1]}" for their sum.',
        option,
        labels,
    )


def _one_kind(fields: list[Field], options: Options) -> list[Field]:
    """Where a flow is there as both energy and power, keep the energy, which bills are made of."""

    def is_energy(field: Field) -> bool | None:
        meaning = field.meaning
        if meaning.unit:
            return meaning.unit.is_energy
        return meaning.has("energy") if meaning.has("energy") != meaning.has("power") else None

    wanted = options.unit.is_energy if options.unit else True
    if any(is_energy(field) is wanted for field in fields):
        return [field for field in fields if is_energy(field) is not (not wanted)]
    return (
        [field for field in fields if is_energy(field) is None]
        if options.unit and any(is_energy(f) is None for f in fields)
        else fields
    )


def _are_parts(fields: list[Field], sure: bool) -> bool:
    """Return whether fields are the phases or tariff registers of one meter."""
    meanings = [field.meaning for field in fields]
    if len({meaning.part for meaning in meanings}) < len(fields):
        return False
    if all(meaning.has("tariff", "controlled", "day") for meaning in meanings):
        return True
    if len({tuple(w for w in meaning.unknown if len(w) > 1) for meaning in meanings}) > 1:
        return False
    if all(meaning.has("phase") for meaning in meanings) or sure:
        return True
    if all(m.has("letter") and not m.unknown for m in meanings) and not fields[0].in_rows:
        return all(m.unit or m.has("power", "energy") for m in meanings)
    running = _side_by_side(fields)
    return running is not None and np.mean((np.nan_to_num(running) != 0).sum(axis=0) > 1) < 0.1


def _side_by_side(fields: list[Field]) -> Floats | None:
    ticks = [np.sort(field.rows.timing.ticks) for field in fields]
    if not all(np.array_equal(ticks[0], other) for other in ticks[1:]):
        return None
    return np.array([field.amounts for field in fields])


def _agree(some: list[Field], others: list[Field]) -> bool:
    """Return whether two sets of fields add up to the same, row by row."""
    amounts = _side_by_side(some + others)
    if amounts is None:
        return False
    ours, theirs = np.nansum(amounts[: len(some)], 0)[1:], np.nansum(amounts[len(some) :], 0)[1:]
    return bool(np.abs(ours - theirs).sum() <= 0.03 * np.abs(ours).sum())


def _check_largest(name: str, taken: list[Field], others: list[Field]) -> None:
    """Ask if what its words suggest is the meter draws less than another column of its kind."""
    unit = taken[0].meaning.unit
    for other in others:
        alike = unit and other.meaning.unit and other.meaning.unit.is_energy == unit.is_energy
        if other not in taken and alike and other.meaning.unknown:
            amounts = _side_by_side([other, *taken])
            if amounts is not None and np.nansum(amounts[0]) > 1.2 * np.nansum(amounts[1:]):
                labels = [field.label for field in [*taken, other]]
                raise UnclearError(
                    f"{name} does not say which is the main meter: {listed(labels)}. "
                    f'Add --column "{other.label}", or another.',
                    "column",
                    labels,
                )


def _is_gross(used: list[Field], made: list[Field]) -> bool:
    """Return whether `made` is all that solar panels made, and not just what was exported.

    Import all but stops while export is high. A site's own use goes on.
    """
    amounts = _side_by_side(used + made)
    if amounts is None:
        return any("solar" in f.label.lower() or "pv" in f.label.lower() for f in made)
    use, sun = np.nansum(amounts[: len(used)], 0), np.abs(np.nansum(amounts[len(used) :], 0))
    if not sun.any() or np.mean(sun < 0.02 * sun.max()) < 0.25:
        return False
    if used[0].meaning.flow == "import":  # solar beside import is export only if they take turns
        return bool(np.mean(use[sun > 0] > 0.02 * use.mean()) > 0.9)
    bright = sun >= np.quantile(sun[sun > 0], 0.75)
    return bool(np.mean(use[bright] < 0.15 * np.median(use[sun < 0.02 * sun.max()])) < 0.2)
