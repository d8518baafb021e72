"""Sub-meters under the labels that people and their loggers give them."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from wattsplit.appliances import plain_kind
from wattsplit.formats.vocabulary import short_label
from wattsplit.readings import Readings
from wattsplit.readings.names import spelt_as


def bare_labels(readings: Readings) -> dict[str, str]:
    """Return each sub-meter's label without its unit, or the logger's name: "Barn-", "sensor."."""
    prefixes = {re.sub(r"(?<=[-.:]).*", "", origin.label) for origin in readings.origins}
    prefix = prefixes.pop() if len(prefixes) == 1 else ""
    return {column: short_label(column).removeprefix(prefix) for column in readings.appliances}


def named_as(readings: Readings, names: Collection[str]) -> Readings:
    """Return the readings with each sub-meter that plainly is one of `names` under that name.

    The legs of one circuit are added up. A column that has such a name already is left alone.
    """
    readings, circuits = spelt_as(readings, names), defaultdict[str, list[str]](list)
    for column, label in bare_labels(readings).items():
        kind = plain_kind(label)
        if kind and kind in names and kind not in readings.table and column not in names:
            circuits[kind].append(column)
    if not circuits:
        return readings
    table = readings.table
    added = {kind: table[own].sum(axis=1, skipna=False) for kind, own in circuits.items()}
    table = table.drop(columns=[column for own in circuits.values() for column in own])
    return replace(readings, table=table.assign(**added))
