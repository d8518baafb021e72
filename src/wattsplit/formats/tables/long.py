"""Long tables, whose rows belong to different meters, registers or entities."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from wattsplit.formats.fields import pick_meters
from wattsplit.formats.options import Options, check_limit, difference
from wattsplit.formats.tables.cells import Cells, categories, sample
from wattsplit.formats.tables.sheet import Sheet
from wattsplit.formats.tables.timing import Timing
from wattsplit.formats.vocabulary import Meaning, meaning_of, parse_unit
from wattsplit.readings.assembly.counter_evidence import is_counter
from wattsplit.readings.limits import MAX_COLUMNS
from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import DAY_US, MINUTE_US, Flags, Ticks

_MOST_REGISTERS = 60  # distinct cells in a column whose words are worth reading
_OBIS_CODE = r"(1\.[01]\.)?\d\d?\.\d\d?\.\d(\.255)?"
_WHOLE = r"[='\"]*\d+(\.0)?\"?|\d[.,]\d+E\+\d+"  # as a spreadsheet may save an id
_FLOWS = ("import", "delivered", "export", "production", "consumption", "mains")
_SAYS_WHAT = frozenset([*_FLOWS, "fuel", "reactive", "apparent", "voltage", "phase"])


class Group(NamedTuple):
    """The rows of one series, and what its cells say about it."""

    rows: Ticks | None = None  # None for all
    label: str = ""
    names: tuple[str, ...] = ()
    said: Meaning = Meaning()  # by cells that are the same in every row
    columns: tuple[int, ...] = ()  # of numbers that turned out to be labels

    def meaning(self, header: str, alone: bool) -> Meaning:
        """Return the meaning of a column of numbers within this group."""
        own, named = meaning_of(header), meaning_of(self.label)
        if own.quantity != "active" or not (self.label or self.said != Meaning()):
            return own
        concepts = named.concepts - {"other", "supply", "device", "year", "month"}
        if named.quantity is None and not named.has("appliance") and "water" in self.label.lower():
            concepts |= {"fuel"}
        # "Usage" heads every kind of row; it is the row that says export.
        concepts |= own.concepts - ({"consumption"} if named.flow or named.unknown else set())
        if not concepts & {"import", "export", "production"} and (alone or not own.flow):
            concepts |= self.said.concepts
        concepts |= self.said.concepts & {"fuel"} if own.unit is None else set()
        unit = own.unit or named.unit or self.said.unit
        if named.unit and (named.unit.quantity != "active" or alone):
            unit = named.unit
        part = f"{named.part} {own.part}".strip()
        return Meaning(frozenset(concepts), unit, named.unknown + own.unknown, part)


@dataclass(frozen=True, eq=False)
class _Column:
    """A column that may tell rows apart."""

    at: int
    header: str
    codes: Ticks
    names: list[str]

    @classmethod
    def of(cls, sheet: Sheet, at: int) -> "_Column":
        codes, names = categories(sheet.columns[at])
        bare = [re.sub(r'^="(.*)"$|^\'|^(\d+)\.0$', r"\1\2", name.strip()) for name in names]
        if {name.lower() for name in bare} == {"true", "false"}:  # of what the header says
            rest = "off peak" if meaning_of(sheet.header[at]).has("tariff") else ""
            bare = [sheet.header[at] if name.lower() == "true" else rest for name in bare]
        first: dict[str, int] = {}
        same = [first.setdefault(name.casefold(), n) for n, name in enumerate(bare)]
        return cls(at, sheet.header[at], np.array(same, int)[codes], bare)

    def take(self, rows: Ticks | Flags) -> "_Column":
        return replace(self, codes=self.codes[rows])

    @cached_property
    def present(self) -> list[str]:
        return [self.names[code] for code in np.flatnonzero(np.bincount(self.codes))]

    @property
    def is_entity(self) -> bool:
        return meaning_of(self.header).has("entity")

    @property
    def is_key(self) -> bool:
        """Whether its header alone says that rows with different cells are different series."""
        meaning = meaning_of(self.header)
        ways = meaning.has("export") and meaning.concepts <= {"import", "export"}
        codes = (ways or meaning.has("direction")) and set(meaning.unknown) <= {"is", "or"}
        codes &= len(self.present) <= 3
        return self.is_entity or (codes and all(self.present))

    @property
    def is_meter(self) -> bool:
        return not self.is_entity and _names_meter(self.header)


def _names_meter(header: str) -> bool:
    meaning = meaning_of(header)
    if meaning.unit or meaning.has("appliance", "energy", "power"):
        return False
    bare = header.strip().lower() in ("meter", "site", "house", "home", "building", "household")
    return bare or (meaning.has("supply", "device") and not meaning.has("other"))


def is_identifier(header: str, cells: Cells) -> bool:
    """Return whether a column of numbers says whose rows they are."""
    texts, meaning = sample(cells), meaning_of(header)
    if all(re.fullmatch(_OBIS_CODE, text) for text in texts):
        return True
    if meaning.unit or not all(re.fullmatch(_WHOLE, text) for text in texts):
        return False
    few = len(set(texts)) <= max(1, len(texts) // 3)
    if meaning.has("supply", "device", "entity", "direction"):
        return _names_meter(header) or (few and meaning.has("entity", "direction"))
    if len(set(texts)) == 1 < len(texts) and len(texts[0]) >= 3 and meaning.unknown:
        constant = texts[0].strip("0.") != "" and sum(map(bool, categories(cells)[1])) == 1
        return constant and (not meaning.concepts or len(texts[0]) >= 10)
    return few and (_names_meter(header) or min(map(len, texts)) >= 10)


def split_rows(
    sheet: Sheet, timing: Timing, labelled: list[int], values: dict[int, Floats], options: Options
) -> list[Group]:
    """Return the series in a table, of the meter that was asked for."""
    count = len(timing.ticks)
    labels = [_Column.of(sheet, at) for at in labelled]
    labels = [column for column in labels if len(column.names) <= max(2, count // 2)]
    if not labels and (len(values) < 2 or (np.diff(timing.ticks) > 0).all()):
        return [Group()]
    rows = _readings(sheet.name, labels, count, options)
    rows = _one_meter(sheet.name, [c.take(rows) for c in labels], timing.ticks[rows], rows, options)
    labels = [column.take(rows) for column in labels]
    same = [column for column in labels if len(column.present) == 1]
    varied = [column for column in labels if column not in same]
    keys = [column for column in varied if column.is_key or len(_gists(column)) > 1]
    marks = [c for c in varied if c not in keys and 0 < _estimates(c).mean() < 0.4]
    spare = [column for column in varied if column not in keys + marks]
    spare += [_Column.of(sheet, at).take(rows) for at in values if _could_label(sheet, at, values)]
    ticks, readings = timing.ticks[rows], next(iter(values.values()), np.zeros(count))[rows]
    keys = keys or [c for c in varied if _marks_export(c, ticks, readings)][:1]
    keys += _tie_breakers(keys, spare, ticks) or _second_rows(keys, ticks, readings)
    keys = keys or [column for column in same if column.is_entity][:1]
    said = _said([column for column in labels if len(_gists(column)) == 1])
    whole = Group(None if len(rows) == count else rows, "", tuple(c.present[0] for c in same), said)
    if marks and not (np.diff(ticks) > 0).all():
        guessed, slots = _estimates(marks[0]), ticks + _joint(keys, len(rows))  # a tick per series
        kept = ~(guessed & np.isin(slots, slots[~guessed]))
        rows, whole = rows[kept], whole._replace(rows=rows[kept])  # a reading replaces its estimate
        keys, spare = ([column.take(kept) for column in some] for some in (keys, spare))
    if not keys:
        return [whole]
    groups = _by_keys(sheet.name, whole, rows, keys, spare)
    if any(key.is_entity for key in keys):
        return groups
    return _join_tariffs(groups, timing.ticks, list(values.values()))


def _by_keys(
    name: str, whole: Group, rows: Ticks, keys: list[_Column], spare: list[_Column]
) -> list[Group]:
    code = _joint(keys, len(rows))
    check_limit(name, code.max() + 1, MAX_COLUMNS, "series")
    order = np.argsort(code, kind="stable")
    groups = []
    for part in np.split(order, np.flatnonzero(np.diff(code[order])) + 1):
        steady = [column for column in spare if np.ptp(column.codes[part]) == 0]
        cells, more = ([c.names[c.codes[part[0]]] for c in some] for some in (keys, steady))
        # A device's id says little, and the name beside it may say more.
        worded = [cell for cell, c in zip(more, steady, strict=True) if c.header.lower() == "name"]
        worded += [cell for cell, c in zip(cells, keys, strict=True) if c.header.lower() == "name"]
        if any(meaning_of(cell).flow for cell in worded):  # Sense's "mains" is "Total Usage"
            worded += [cell for cell, c in zip(cells, keys, strict=True) if not c.is_entity]
        else:
            worded += cells
        label = " ".join(dict.fromkeys(worded)).strip()
        names = (*whole.names, *more, *cells)
        groups.append(Group(rows[part], label, names, whole.said, tuple(key.at for key in keys)))
    return groups


def _estimates(column: _Column) -> Flags:
    """Return the rows that a column marks as estimated. A bare E may as well be an export's."""
    headed = meaning_of(column.header).has("estimated")
    codes = ("e", "y", "yes", "true") if headed else ("e",) * ("A" in column.present)
    said = [n.lower() in codes or meaning_of(n).has("estimated") for n in column.names[:9]]
    return np.isin(column.codes, np.flatnonzero(said))


def _few(column: _Column) -> list[str]:
    """Return a column's cells, if they may say what kind each row is."""
    header = meaning_of(column.header)
    is_note = header.has("other") and not re.search("(?i)typ|code", column.header)
    if len(column.present) > _MOST_REGISTERS or column.is_meter or is_note:
        return []
    return [name for name in column.present if name]


def _gists(column: _Column) -> set[object]:
    """Return the kinds of row that a column names; none if it names no kind at all."""
    gists: set[object] = {_gist(name) for name in _few(column)}
    return set() if gists == {None} else gists


def _gist(name: str) -> tuple[object, ...] | None:
    """Return what a cell says about the kind of its row, if anything."""
    meaning = meaning_of(name)
    unit = meaning.unit if meaning.unit and meaning.unit.name not in ("A", "V") else None
    if not (unit or meaning.has("water", *_SAYS_WHAT)) or len(meaning.unknown) > 3:
        return None
    return unit, meaning.concepts & _SAYS_WHAT, meaning.has("phase") and meaning.part


def _said(columns: list[_Column]) -> Meaning:
    """Return what cells that all rows share say: the unit, export, gas."""
    texts = [_few(column)[0] for column in columns]
    units = [unit for text in texts if (unit := parse_unit(text))]
    units += [unit for text in texts if (unit := meaning_of(text).unit) and len(unit.name) > 1]
    # Not from names, such as those of a tariff ("Solar") or a supplier ("British Gas").
    plans = [re.search("(?i)tarif|plan|rate|name", column.header) for column in columns]
    meanings = [meaning_of(text) for text, plan in zip(texts, plans, strict=True) if not plan]
    concepts = {word for m in meanings if not m.unknown for word in m.concepts & _SAYS_WHAT}
    concepts |= {"fuel" for m in meanings if m.has("water") and not m.unknown}
    if "import" in concepts:
        concepts -= {"production", "export"}
    return Meaning(frozenset(concepts - {"mains", "phase", "voltage"}), units[0] if units else None)


def _readings(name: str, labels: list[_Column], count: int, options: Options) -> Ticks:
    """Return the rows that are not marked as void, or as gas; all, if all are."""
    gas, void = np.zeros((2, count), bool)
    for column in [c for c in labels if 1 < len(c.present) <= _MOST_REGISTERS and not c.is_entity]:
        meanings = [meaning_of(cell) for cell in column.names]
        void |= np.array([m.has("void") for m in meanings])[column.codes]
        if len(_few(column)) > 1:
            gas |= np.array([m.has("fuel") and not m.unknown for m in meanings])[column.codes]
    if void.any():
        options.note("void_rows", f"{name}: left out {void.sum():,} row(s) marked as not valid.")
    return np.flatnonzero(~(gas | void) | (gas | void).all())


def _one_meter(
    name: str, labels: list[_Column], ticks: Ticks, rows: Ticks, options: Options
) -> Ticks:
    """Keep the rows of the meter that --meter names, by any of its ids; ask if need be."""
    if options.meter is not None:
        for column in sorted(labels, key=lambda column: not column.is_meter):
            picked = [*chain(*difference(options.meter, [(name,) for name in column.names]))]
            if picked and not column.is_entity and (mine := np.isin(column.codes, picked)).any():
                if len(picked) == 1:  # several are added up later, as any series are
                    options.used.add("meter")
                return rows[mine]
    meters = [c for c in labels if c.is_meter and len(list(filter(None, c.present))) > 1]
    for column in meters:
        if not meaning_of(column.header).has("supply") and _follow_on(column.codes, ticks):
            message = f'{name}: its "{column.header}" changes midway, taken as a change of meter.'
            options.note("meter_changed", message)
        else:
            pick_meters(name, [(meter,) for meter in column.present], options)
    return rows


def _follow_on(codes: Ticks, ticks: Ticks) -> bool:
    """Return whether each label has a period of its own."""
    in_order = codes[np.argsort(ticks, kind="stable")]
    return bool(np.count_nonzero(np.diff(in_order)) <= len(np.unique(codes)) + 1 < len(codes) / 4)


def _could_label(sheet: Sheet, at: int, values: dict[int, Floats]) -> bool:
    meaning, some = meaning_of(sheet.header[at]), values[at][:2000]
    plain = not (meaning.unit or meaning.flow or meaning.has("energy", "power"))
    whole = bool((some % 1 == 0).all())
    return len(values) > 1 and plain and whole and len(np.unique(some)) <= len(some) / 10


def _marks_export(column: _Column, ticks: Ticks, readings: Floats) -> bool:
    """Return whether two labels swap as a solar site's flow does: near zero, and with the sun."""
    if len(column.present) != 2 or len(turns := np.flatnonzero(np.diff(column.codes))) < 4:
        return False
    times, counts = np.unique(ticks[turns] % DAY_US, return_counts=True)
    by_clock = np.sort(counts)[-2:].sum() >= 0.8 * len(turns)  # as a tariff's do
    night = np.diff(times, append=times[0] + DAY_US).max() > DAY_US / 4
    sizes = np.abs(np.nan_to_num(readings))
    low = np.minimum(sizes[turns], sizes[turns + 1]).mean() < 0.5 * sizes.mean()
    return bool(night and low and not by_clock)


def _second_rows(keys: list[_Column], ticks: Ticks, readings: Floats) -> list[_Column]:
    """Number the rows, where two registers of one name are written one below the other."""
    again = np.append(False, (np.diff(ticks) == 0) & (np.diff(_joint(keys, len(ticks))) == 0))
    differ, thrice = again[1:] & (np.diff(readings) != 0), again[1:] & again[:-1]
    slow = np.ptp(ticks) > len(ticks) * MINUTE_US  # quicker readings may share a stamp that was cut
    pairs = slow and differ.sum() > len(ticks) / 10 > thrice.sum()
    return [_Column(-1, "", again.astype(int), ["first", "second"])] if pairs else []


def _joint(keys: list[_Column], count: int) -> Ticks:
    code = np.zeros(count, np.int64)
    for key in keys:
        code = np.unique(code * len(key.names) + key.codes, return_inverse=True)[1]
    return code


def _repeats(code: Ticks, ticks: Ticks) -> int:
    order = np.lexsort((ticks, code))
    return int(np.count_nonzero((np.diff(ticks[order]) == 0) & (np.diff(code[order]) == 0)))


def _tie_breakers(keys: list[_Column], spare: list[_Column], ticks: Ticks) -> list[_Column]:
    """Return the columns that tell apart rows which would otherwise share their stamps."""
    added: list[_Column] = []
    spare = [c for c in spare if not re.search("(?i)status|qualit|estim|valid|version", c.header)]
    while spare and (left := _repeats(_joint(keys + added, len(ticks)), ticks)) > 0.02 * len(ticks):
        after = [_repeats(_joint([*keys, *added, column], len(ticks)), ticks) for column in spare]
        wordy = [sum(len(meaning_of(name).concepts) for name in c.present[:20]) for c in spare]
        best = min(range(len(spare)), key=lambda at: (after[at], -wordy[at]))
        if after[best] > 0.7 * left:
            break
        added.append(spare.pop(best))
    return added


def _join_tariffs(groups: list[Group], ticks: Ticks, values: list[Floats]) -> list[Group]:
    """Make one series of registers that take turns, such as import by day and import by night."""
    alike: dict[object, list[Group]] = {}
    for group in groups:
        meaning = meaning_of(group.label)
        kind = _gist(group.label) or meaning.has("tariff", "day") or group.label
        alike.setdefault((kind, meaning.has("controlled")), []).append(group)
    joined = []
    for fellows in alike.values():
        parts = [group.rows for group in fellows if group.rows is not None]
        rows = np.sort(np.concatenate(parts))
        stamps = sum(len(np.unique(ticks[part])) for part in parts)
        take_turns = len(np.unique(ticks[rows])) >= 0.98 * stamps
        if take_turns and not any(is_counter(column[part]) for part in parts for column in values):
            label = " + ".join(group.label for group in fellows)
            names = tuple(name for group in fellows for name in group.names)
            fellows = [fellows[0]._replace(rows=rows, label=label, names=names)]
        joined += fellows
    return joined
