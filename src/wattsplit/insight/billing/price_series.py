"""Dynamic prices, from a table as a supplier or an exchange hands it out."""

import re
from dataclasses import dataclass, replace
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.insight.billing.octopus import read_rates
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import MINUTE_US, SECOND_US, Ticks
from wattsplit.readings.wallclock import in_zone, on_wall, second_passes, to_index

if TYPE_CHECKING:
    from wattsplit.formats.containers import Document
    from wattsplit.formats.fields import Field
    from wattsplit.formats.tables.sheet import Sheet

_MONEY = r"pri[csxj]|preis|pre[czç]|cena|hinta|rate|tarif|cost|lmp|rrp|spot|[$€£¢]"
_HUNDREDTHS = (  # the short ones only where they stand in a unit
    r"\b(?:pence|(?:euro)?cent(?:s|imes|imos)?|rappen|[öø]re)\b|¢"
    r"|(?<![^\W\d])(?:p|c|cts?|snt|gr|rp)\.?\s*(?:/|per|pro)?\s*[km]wh"
)
_WITH_TAX = r"\binc(?:l|luding)?\b\W*(?:vat|tax|gst)"
_WITHOUT_TAX = r"\bex(?:c|cl|cluding)?\b\W*(?:vat|tax|gst)"
_OCTOPUS = ({"value exc vat", "value inc vat"}, {"unit rate excl vat", "unit rate incl vat"})
_PENCE = "p/kWh"  # Octopus's unit, which its files do not state
_ENERGY = r"([km])wh"
_IN_A_CELL = r"(?i)[^\d/]{1,12}/\s?[km]wh\s*$"


@dataclass(frozen=True, eq=False)
class PriceSeries:
    """The price of a kWh from each start to its end, which are in order, in Unix seconds."""

    path: Path
    starts: Ticks
    ends: Ticks
    values: Floats

    def adjusted(self, add: float, factor: float) -> "PriceSeries":
        return replace(self, values=(self.values + add) * factor)

    def at(self, times: Ticks) -> Floats:
        """Return the price at each time; NaN where there is none."""
        row = self.starts.searchsorted(times, "right") - 1
        return np.where((row >= 0) & (times < self.ends[row]), self.values[row], np.nan)


def read_prices(
    path: Path, zone: tzinfo, column: str | None, unit: str | None, date_order: str | None
) -> PriceSeries:
    """Read any table that would open as a meter's file. `zone` is that of stamps with none."""
    from wattsplit.formats.containers.text import to_utf8
    from wattsplit.formats.options import Options
    from wattsplit.formats.registry import sheets_in
    from wattsplit.formats.tables.series import read_table

    options, document = Options(zone=zone, date_order=date_order), _open(path)
    if re.match(rb'[\[\s]*\{\s*"', document.data[:200].translate(None, b"\0\xef\xbb\xbf\xfe\xff")):
        starts, ends, values = read_rates(path.name, to_utf8(path.name, document.data), column)
        return PriceSeries(path, starts, ends, values * _scale(path.name, _PENCE, [], unit))
    try:
        with wording.used(wording.PYTHON):  # the options are the series' keys, spelt alike in TOML
            sheets = sheets_in(document, options)
            sheet, units = _without_units(max(sheets, key=lambda sheet: len(sheet.columns[0])))
            fields = read_table(sheet, options)[0]
        field = _choose(path.name, fields, column)
    except WattsplitError as error:
        raise WattsplitError(str(error).replace("a meter file", "a table")) from None
    if field.spoilt:
        raise WattsplitError(f'{path.name} has "{field.spoilt[0][:40]}" for a price. Correct it.')
    if not (unit or units) and any(pair <= set(map(_words, fields)) for pair in _OCTOPUS):
        units = [_PENCE]
    starts, ends, values = _in_time(path.name, field, zone)
    return PriceSeries(path, starts, ends, values * _scale(path.name, field.label, units, unit))


def _open(path: Path) -> "Document":
    from wattsplit.formats.containers import open_documents

    documents = list(open_documents(path))
    if len(documents) != 1:
        raise WattsplitError(f"{path.name} holds {len(documents)} files. Give one table of prices.")
    return documents[0]


def _words(field: "Field") -> str:
    return field.label.lower().replace("_", " ")


def _without_units(sheet: "Sheet") -> tuple["Sheet", list[str]]:
    """Take units such as `ct/kWh` out of the cells, and return them with those in the titles."""
    import pyarrow.compute as pc

    from wattsplit.formats.tables.cells import is_text, sample

    texts, columns = [" ".join(row) for row in sheet.titles], []
    for cells in sheet.columns:
        own = [text for text in sample(cells) if is_text(cells) and re.search(_IN_A_CELL, text)]
        columns.append(pc.replace_substring_regex(cells, _IN_A_CELL, "") if own else cells)
        texts += own
    return replace(sheet, columns=columns), [t for t in texts if re.search(r"(?i)(/|per) ?.wh", t)]


def _choose(name: str, fields: list["Field"], column: str | None) -> "Field":
    from wattsplit.formats.options import listed, matching

    if not fields:
        raise WattsplitError(
            f"{name} has no column of prices. Give a time and a price in each row."
        )
    if column is not None:
        picked = [fields[at] for at in matching(column, [(f.label, *f.names) for f in fields])]
    elif len(fields) > 1:
        picked = [field for field in fields if re.search(f"{_MONEY}|{_WITH_TAX}", _words(field))]
        if any(re.search(_WITH_TAX, _words(field)) for field in picked):
            picked = [field for field in picked if not re.search(_WITHOUT_TAX, _words(field))]
    else:
        picked = fields
    if len(picked) != 1:
        cause = f'has no one column "{column}"' if column else "has several columns of numbers"
        raise WattsplitError(
            f"{name} {cause}: {listed(field.label for field in fields)}. "
            f'Name that of the prices, such as column = "{(picked or fields)[0].label}".'
        )
    return picked[0]


def _unit_in(text: str) -> tuple[float, float | None] | None:
    """Return the kWh that a unit such as `ct/kWh` is for, and the money, if that is said too."""
    text = text.lower().replace("_", " ")
    if not (energy := re.search(_ENERGY, text)):
        return None
    kwh = 1000.0 if energy[1] == "m" else 1.0
    if re.search(_HUNDREDTHS, text):
        return kwh, 0.01
    whole = r"[$€£¥]|\b(?:eur|euros?|usd|gbp|aud|cad|nzd|chf|sek|nok|dkk|pln|czk|kr|dollars?)\b"
    return kwh, 1.0 if re.search(whole, text) else None


def _scale(name: str, header: str, elsewhere: list[str], unit: str | None) -> float:
    """Return what turns the file's numbers into the price of a kWh."""
    shown = {_unit_in(text): text for text in ([header] if _unit_in(header) else elsewhere)}
    written, text = shown.popitem() if len(shown) == 1 else (None, header)
    said = None if unit is None else _unit_in(unit)
    examples = 'such as unit = "EUR/MWh", "EUR/kWh" or "ct/kWh"'
    if unit is not None and said is None:
        raise WattsplitError(f'"{unit}" is no unit of price. Give one {examples}.')
    if said and written and (said[0] != written[0] or written[1] not in (None, said[1] or 1.0)):
        raise WattsplitError(
            f'{name} has prices in "{text[:80]}", and the tariff says unit = "{unit}". '
            "Correct the unit, or leave it out."
        )
    # "Price per kWh" could be in cents; nobody quotes a MWh in them.
    known = said or (written if written and (written[1] or written[0] > 1) else None)
    if known is None:
        raise WattsplitError(
            f'{name} does not say what unit "{header[:80]}" is in. Give the series one, {examples}.'
        )
    return (known[1] or 1.0) / known[0]


def _in_time(name: str, field: "Field", zone: tzinfo) -> tuple[Ticks, Ticks, Floats]:
    """Return the starts, ends and values of the rows that have a price, in order."""
    timing, values = field.rows, field.values
    ticks = (timing.ticks + MINUTE_US // 2) // MINUTE_US * MINUTE_US
    lengths = timing.lengths
    rows = np.arange(len(ticks))
    if timing.zone is None:
        second = second_passes(ticks, values)
        ticks, keep, _ = in_zone(ticks, second, values, timing.named_zone or zone)
        rows = rows[keep]
    rows = rows[np.argsort(ticks[rows], kind="stable")]
    stamps, place = np.unique(ticks[rows], return_inverse=True)
    prices = np.full(len(stamps), np.nan)
    given = ~np.isnan(values[rows])
    prices[place[given]] = values[rows][given]
    if (clash := given & (prices[place] != values[rows])).any():
        when = to_index(on_wall(stamps[place[clash][:1]], zone))[0]
        raise WattsplitError(f"{name} has two prices for {when:%Y-%m-%d %H:%M}. Keep one.")
    if lengths is not None:
        starts, ends = stamps, stamps.copy()
        ends[place] += lengths[rows]
        ends[:-1] = np.minimum(ends[:-1], starts[1:])
    elif len(stamps) < 2:
        raise WattsplitError(f"{name} has only one price. Put that in the tariff as its price.")
    elif field.rows.end_stamps:
        starts, ends = stamps - _lengths(-stamps[::-1])[::-1], stamps
    else:
        starts, ends = stamps, stamps + _lengths(stamps)
    if not (priced := ~np.isnan(prices)).any():
        raise WattsplitError(f'{name} has no prices under "{field.label}". Download it again.')
    return starts[priced] // SECOND_US, ends[priced] // SECOND_US, prices[priced]


def _lengths(stamps: Ticks) -> Ticks:
    """Return how long each price holds: until the next, unless rows are missing between them.

    The usual wait is that of the neighbours, since markets change their step.
    """
    waits = np.diff(stamps)
    rolling = pd.Series(waits).rolling(9, min_periods=1, center=True)
    usual = rolling.quantile(0.5, interpolation="lower").to_numpy(np.int64)
    return np.append(np.where(waits < 1.5 * usual, waits, usual), usual[-1])
