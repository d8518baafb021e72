"""A site with generation: whether a column is what it drew from the grid, or all that it used."""

from dataclasses import replace

import numpy as np

from wattsplit.formats.fields import Fields, added, on_one_clock
from wattsplit.formats.meaning.registers import side_by_side
from wattsplit.formats.options import Options, ask
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Flags


def dark_and_bright(sun: Floats) -> tuple[Flags, Flags] | None:
    """Return the rows without generation and those with the most, if there are nights."""
    dark = sun < 0.02 * sun.max(initial=0)
    if not dark.any() or np.mean(dark) < 0.2:
        return None
    return dark, sun >= np.quantile(sun[~dark], 0.75)


def is_gross(name: str, used: Fields, made: Fields, options: Options) -> bool:
    """Return whether `used` is the site's own use, and `made` all that it generated.

    Import all but stops while export is high. A site's own use goes on.
    """
    watts = np.nan_to_num(on_one_clock(name, used + made, options).dropna(how="all").to_numpy().T)
    use, sun = watts[: len(used)].sum(axis=0), np.abs(watts[len(used) :]).sum(axis=0)
    flow, light = used[0].meaning.flow, dark_and_bright(sun)
    if light is None:
        named = any("solar" in f.label.lower() or "pv" in f.label.lower() for f in made)
        named |= 0 < used[0].rows.step <= 3600 and flow != "import"  # wind, or an engine
        return bool(named and flow != "mains" and sun.any() and np.mean(use > 0) > 0.9)
    dark, bright = light
    if np.mean(dark[1:] != dark[:-1]) > 0.25:
        return False
    if flow == "import":  # solar beside import is export only if they take turns
        return bool(np.mean(use[~dark] > 0.02 * use.mean()) > 0.9)
    if flow == "mains" and np.median(sun[bright]) < 1.5 * np.median(use[bright]):
        return False  # the site may well use all that it makes
    return bool(np.mean(use[bright] <= 0.15 * np.median(use[dark])) < 0.2)


def check_no_battery(name: str, used: Fields, inner: Fields) -> None:
    """Refuse to work out the mains from use and generation, when a battery lies between."""
    for field in inner:
        if field.meaning.has("battery") and np.nan_to_num(field.values).any():
            cause = f'{name} has the site\'s own use, its generation and "{field.label}", but not '
            cause += "what it imported, so export the grid's column too if you can"
            raise ask(cause, "column", {added(used): "to read the use as the meter"})


def check_is_import(name: str, used: Fields, given: Fields, options: Options) -> None:
    """Ask if a site's load, beside its export alone, goes on as no import would."""
    own = all(f.meaning.has("place") or "load" in f.label.lower() for f in used)
    if own and is_gross(name, used, given, options):
        cause = f'{name}: "{added(used)}" goes on during export, so it looks like the site\'s own'
        cause += " use and not its import. Export the import too if you can"
        raise ask(
            cause, "column", {f"{added(used)}-{added(given)}": "if it is the import after all"}
        )


def less_own_supply(used: Fields, inner: Fields) -> Fields:
    """Return the use less its self-consumption, if the table has that as a part of it."""
    own = [f for f in inner if f.meaning.has("own_supply") and f.rows is used[0].rows]
    own = [f for f in own if f.meaning.unit == used[0].meaning.unit]
    amounts = side_by_side(used + own) if len(used) == len(own) == 1 else None
    if amounts is None or used[0].is_counter or (amounts[1] > 1.02 * amounts[0]).any():
        return used
    values = (used[0].values - np.nan_to_num(own[0].values)).clip(min=0)
    return [replace(used[0], label=f"{used[0].label} less {own[0].label}", values=values)]
