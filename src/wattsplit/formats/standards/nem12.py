"""NEM12, the interval data of Australia's Meter Data File Format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import islice, pairwise

import numpy as np

from wattsplit.appliances import CONTROLLED_LOAD
from wattsplit.errors import WattsplitError
from wattsplit.formats.containers import Document
from wattsplit.formats.containers.text import rows_of
from wattsplit.formats.fields import Field, pick_meters
from wattsplit.formats.options import NoReadingsError, Options
from wattsplit.formats.tables.timing import Timing
from wattsplit.formats.vocabulary import Meaning, parse_unit
from wattsplit.formats.zones import fixed_zone
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import DAY_US, HOUR_US

_MARKET_HOURS = 10  # ahead of UTC, all year and in every state
# A suffix's first letter. Check meters (C, F, L, R) and averages (A, D, J, P) repeat these.
_STREAMS = {"E": "import", "B": "export", "N": "mains", "Q": "import", "K": "export"}
_AVERAGES = {"D": "import", "A": "export"}


@dataclass
class _Stream:
    """One suffix of one NMI. A day that is sent again replaces the earlier one."""

    days: dict[int, Floats] = field(default_factory=dict)
    qualities: dict[int, str] = field(default_factory=dict)  # the flags of each day's intervals


def _records(document: Document) -> Iterable[Sequence[str]]:
    found = re.search(rb'(?m)^"?[12]00"?([,;\t|])', document.data[:2000])
    return rows_of(document.name, document.data, found[1].decode()) if found else document.rows


def is_nem12(document: Document) -> bool:
    """Return whether a file begins as the format does. Some retailers leave out the 100 record."""
    first_rows = islice(_records(document), 20)
    kinds = [[cell.strip().upper() for cell in row[:2]] for row in first_rows if any(row)]
    if any(kind in (["100", "NEM12"], ["100", "NEM13"]) for kind in kinds):
        return True
    return ["200", "300"] in ([a[0], b[0]] for a, b in pairwise(kinds))


def read_nem12(document: Document, options: Options) -> list[list[Field]]:
    """Return the streams of the NMI that was asked for."""
    name = document.name
    streams, serials = _parse(name, _records(document))
    nmis = list(serials)
    picked = pick_meters(name, [(nmi, *serials[nmi]) for nmi in nmis], options) or [0]
    chosen = {key: s for key, s in streams.items() if nmis.index(key[0]) in picked and s.days}
    letters = _STREAMS if any(key[1][:1] in "EBN" for key in chosen) else _STREAMS | _AVERAGES
    fields, general = [], {nmi for nmi, suffix, _ in chosen if suffix == "E1"}
    for (nmi, suffix, symbol), stream in chosen.items():
        unit = parse_unit(symbol)
        if suffix[:1] not in letters:
            continue
        days = sorted(stream.days.items())
        lengths = np.concatenate([np.full(len(day), DAY_US // len(day)) for _, day in days])
        ticks = np.concatenate([at + np.arange(0, DAY_US, DAY_US // len(day)) for at, day in days])
        zone = fixed_zone(_MARKET_HOURS * 3600)
        timing = Timing(ticks - _MARKET_HOURS * HOUR_US, zone, None, lengths, False)
        label = suffix if len(picked) == 1 else f"{nmi} {suffix}"
        concepts = {letters[suffix[0]], "tariff", *(["reactive"] if suffix[0] in "QK" else [])}
        meaning = Meaning(frozenset(concepts), unit, part=f"{label} {symbol}".lower())
        values = np.concatenate([day for _, day in days])
        fields.append(Field(label, meaning, timing, values, counter=False, account=nmi))
        # A second element that is mostly off is switched by the network. E1 is the general supply.
        if re.fullmatch("E[^1]", suffix) and nmi in general and np.mean(values == 0) > 0.5:
            load = Meaning(frozenset(["appliance"]), unit)
            fields.append(replace(fields[-1], label=CONTROLLED_LOAD, meaning=load))
    if not fields:
        raise NoReadingsError(f"{name} has no interval readings. Ask your retailer for them.")
    flags = [day for stream in chosen.values() for day in stream.qualities.items()]
    for what, marks in (("estimated", "E"), ("substituted", "SF")):
        if count := len({day for day, own in flags if set(own) & set(marks)}):
            message = f"{name} has {count:,} day(s) with {what} readings, which were not measured."
            options.note(f"{what}_readings", message, days=count)
    return [fields]


def _parse(
    name: str, rows: Iterable[Sequence[str]]
) -> tuple[dict[tuple[str, str, str], _Stream], dict[str, list[str]]]:
    streams: dict[tuple[str, str, str], _Stream] = {}
    serials: dict[str, list[str]] = {}
    stream, count, version, unfinished = None, 0, "NEM12", False
    for line, cells in enumerate(rows, 1):
        row = [cell.strip().removesuffix(".0") for cell in cells] or [""]
        try:
            if row[0] == "100":
                version, unfinished = row[1].upper(), True
            elif row[0] == "200":
                key = row[1], row[4].upper(), row[7].lower()
                stream = streams.setdefault(key, _Stream())
                serials.setdefault(row[1], []).append(row[6])
                count, odd = divmod(1440, int(row[8]))
                if odd or count < 1:
                    raise ValueError
            elif row[0] == "300":
                if stream is None:
                    raise ValueError
                day = _day(row, count)
                date = datetime.strptime(row[1], "%Y%m%d") - datetime(1970, 1, 1)
                stream.days[date.days * DAY_US] = day
                stream.qualities[date.days] = row[2 + count].upper()
            elif row[0] == "400" and stream and stream.days:
                stream.qualities[date.days] = stream.qualities.get(date.days, "") + row[3].upper()
                if row[3].upper().startswith("N"):
                    day[int(row[1]) - 1 : int(row[2])] = np.nan
            elif row[0] == "900":
                unfinished = False
            elif len(row) > 48 and any(row[40:]):  # a day of readings under a broken indicator
                raise ValueError
        except (ValueError, IndexError, ZeroDivisionError):
            raise WattsplitError(
                f"{name}, line {line:,}: this {row[0]} record is cut off or is not valid NEM12. "
                "Download the file again."
            ) from None
    if version != "NEM12":
        cause = f"{name} is {version}, which has only the readings on each bill"
        raise NoReadingsError(f"{cause}. Ask your retailer for NEM12 interval data.")
    if unfinished:
        raise WattsplitError(f"{name} is cut off: it has no closing 900 record. Download it again.")
    return streams, serials


def _day(row: list[str], count: int) -> Floats:
    """Return a 300 record's values, which its quality flag must follow. N means no data."""
    quality = row[2 + count].upper()
    if not re.fullmatch(r"[AEFNSV]\d*", quality):
        raise ValueError
    values = np.array([float(cell.replace(",", ".") or "nan") for cell in row[2 : 2 + count]])
    return values * np.nan if quality == "N" else values
