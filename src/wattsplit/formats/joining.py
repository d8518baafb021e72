"""Several files of one site: those of different times join, and parts of one meter add up."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

from wattsplit.formats.options import Options, ask, listed, matching
from wattsplit.formats.overlaps import ChannelSet, Piece, agree, join_pieces, just_touch, unclear
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings.channel import Channel
from wattsplit.readings.columns import EXPORT, IMPORT, MAINS, METER


def join(tables: Sequence[ChannelSet], options: Options) -> list[Channel]:
    """Return the channels of a site that comes in several tables."""
    if len(tables) == 1:
        return tables[0].channels
    if picked := [table for table in tables if options.meter in table.accounts.values()]:
        options.used.add("meter")
        tables = [table for table in tables if not table.accounts] + picked
    tables = _name_parts(_without_gas(tables, options), options)
    has_registers = any(c.column in (IMPORT, EXPORT) for t in tables for c in t.channels)
    series: dict[tuple[str, str, int], list[Piece]] = {}
    for table in tables:
        seen: dict[tuple[str, str, int], int] = {}
        for channel in table.channels:
            if channel.column == MAINS and any(c.column == IMPORT for c in table.channels):
                continue
            key = channel.column, channel.part, channel.sign
            seen[key] = seen.get(key, 0) + 1
            key = channel.column, channel.part + "+" * (seen[key] - 1), channel.sign
            series.setdefault(key, []).append(Piece(table, channel, options.zone))
    for key in [key for key in series if key[0] == MAINS and has_registers]:
        series.setdefault((IMPORT, *key[1:]), []).extend(series.pop(key))
    _check_parts(series)
    _check_accounts(series)
    return [
        replace(channel, column=column if column in METER else channel.column)
        for (column, *_), pieces in series.items()
        for channel in join_pieces(pieces, options)
    ]


def _name_parts(tables: Sequence[ChannelSet], options: Options) -> list[ChannelSet]:
    """Let the files' names say what their headers do not: import, export, a phase, a tariff."""
    if options.meter is not None and "meter" not in options.used:
        picked = matching(options.meter, [(t.name, t.stem, t.name.split("/")[-1]) for t in tables])
        if picked:
            options.used.add("meter")
            loads = [t for t in tables if not any(c.column in METER for c in t.channels)]
            return [*(_as_part(tables[at], tables[at].name, False) for at in picked), *loads]
    meanings = [meaning_of(table.stem) for table in tables]
    # Only the words in which the names differ count: every file may be called "export".
    shared = frozenset.intersection(*(meaning.concepts for meaning in meanings))
    has_import = any(meaning.flow in ("import", "consumption") for meaning in meanings)
    named = []
    for table, meaning in zip(tables, meanings, strict=True):
        meter = [channel for channel in table.channels if channel.column in METER]
        outward = (meaning.concepts - shared) & {"export", "production"}
        inward = (meaning.concepts - shared) & {"import", "consumption"}
        paired = outward == {"production"} or has_import
        if outward and paired and not inward and all(channel.column == MAINS for channel in meter):
            table = _as_export(table, [other for other in tables if other is not table])
        if meaning.has("phase", "tariff", "controlled") and not any(c.part for c in meter):
            table = _as_part(table, meaning.part, meaning.has("phase"))
        named.append(table)
    return named


def _as_export(table: ChannelSet, others: list[ChannelSet]) -> ChannelSet:
    """Read a file's meter as export, if another file has the import of those times."""
    ours = [Piece(table, c, None) for c in table.channels if c.column == MAINS]
    theirs = [Piece(t, c, None) for t in others for c in t.channels if c.column in (MAINS, IMPORT)]
    if all(just_touch(one, other) or agree(one, other) for one in ours for other in theirs):
        return table
    own = [replace(c.positive(), column=EXPORT) if c.column == MAINS else c for c in table.channels]
    return replace(table, channels=own)


def _as_part(table: ChannelSet, part: str, phase: bool) -> ChannelSet:
    def named(channel: Channel) -> Channel:
        return replace(channel, part=f"{part} {channel.part}".strip(), phase=phase or channel.phase)

    return replace(table, channels=[named(c) if c.column in METER else c for c in table.channels])


def _check_parts(series: dict[tuple[str, str, int], list[Piece]]) -> None:
    """Ask before adding files of the same times, unless each names its phase or its register."""
    meter = [key for key in series if key[0] in METER]
    for one, other in combinations(meter, 2):
        if one[0] != other[0] or one[2] != other[2]:
            continue
        parts = [one[1].strip("+"), other[1].strip("+")]
        if any(meaning_of(part).has("controlled") for part in parts):
            continue
        for ours, theirs in product(series[one], series[other]):
            named = all(
                part and (piece.channel.phase or not part.isdigit())
                for part, piece in zip(parts, (ours, theirs), strict=True)
            )
            if not (named or ours.table is theirs.table or just_touch(ours, theirs)):
                raise unclear(ours, theirs)


def _check_accounts(series: dict[tuple[str, str, int], list[Piece]]) -> None:
    """Ask before joining the files of different supplies."""
    for (column, *_), pieces in series.items():
        labels = {label for piece in pieces for label in piece.table.accounts}
        for label in sorted(labels) if column in METER else []:
            files = {p.table.accounts[label]: p.table for p in pieces if label in p.table.accounts}
            if len(files) > 1:
                both = "+".join(dict.fromkeys(piece.table.stem for piece in pieces))
                cause = f"{listed(t.name for t in files.values())} are of different accounts"
                raise ask(cause, "meter", dict.fromkeys(files, "for that one") | {both: "for all"})


def _without_gas(tables: Sequence[ChannelSet], options: Options) -> Sequence[ChannelSet]:
    """Leave out files that only their names show to be of gas, which may be billed in kWh."""
    metered = [table for table in tables if any(c.column in METER for c in table.channels)]
    gas = [table for table in metered if meaning_of(table.stem).has("fuel")]
    if len(gas) == len(tables):
        return tables
    for table in gas:
        options.note("passed_over", f"Left out: {table.name}, by its name not electricity.")
    return [table for table in tables if all(table is not other for other in gas)]
