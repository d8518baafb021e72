"""The order of writes that takes the stored statistics to new figures, and is safe to cut short.

Home Assistant stores running sums, and each message whole. So a message goes from the first hour
that changes to the last that is stored, and no hour is ever negative. Loads that fall do so before
any rises, and so no energy is ever in two of them.
"""

from collections.abc import Iterator, Mapping
from functools import reduce

import pandas as pd

from wattsplit.home_assistant.ids import sign_of
from wattsplit.home_assistant.recorder import NO_ROWS, Rows

_NEW_ROWS = 10_000  # in a message, so that the recorder is never held up for long


def revisions(stored: Mapping[str, Rows], wanted: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Yield each id with the sums to write. What is stored and not `wanted` becomes zero."""
    now = {id: stored.get(id, NO_ROWS) for id in (*wanted.columns, *stored)}
    hours = reduce(pd.Index.union, (rows.energy.index for rows in now.values()), wanted.index)
    wanted = wanted.reindex(hours, columns=list(now), fill_value=0.0)
    for id, rows in now.items():
        lower = rows.energy.clip(upper=wanted[id][rows.energy.index]).clip(lower=0)
        if sign_of(id) > 0 and not lower.equals(rows.energy):
            yield from ((id, sums) for sums in _messages(rows, lower))
            now[id] = rows._replace(energy=lower)
    for id in sorted(now, key=sign_of):
        yield from ((id, sums) for sums in _messages(now[id], wanted[id]))


def _messages(rows: Rows, wanted: pd.Series) -> Iterator[pd.Series]:
    """A statistic begins with its first energy, and from then on has a row for every hour."""
    old = rows.energy.reindex(wanted.index)
    begun = (old.notna() | (wanted != 0)).cummax() | (rows.before != 0)
    sums = (rows.before + wanted.cumsum())[((old != wanted) & begun).cummax()]
    first = max(int((sums.index <= rows.energy.index.max()).sum()), _NEW_ROWS)
    if len(sums):
        yield sums.iloc[:first]
    for at in range(first, len(sums), _NEW_ROWS):
        yield sums.iloc[at : at + _NEW_ROWS]
