"""From a split to each statistic's energy by the hour, adding up to what the dashboard shows."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from wattsplit.appliances import label
from wattsplit.home_assistant.ids import GENERATED, part_ids, sign_of, statistic_id
from wattsplit.home_assistant.recorder import WH
from wattsplit.readings import HOUR, OTHER
from wattsplit.splitting import Split
from wattsplit.splitting.profile import mean_by_step

REST = statistic_id(OTHER)


def estimates_of(
    result: Split, supplies: Collection[str], in_use: Collection[str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the energy [mWh] of each estimated part by its id, and what to call each id.

    `supplies` are on the dashboard already, even where the split could not use their readings.
    """
    columns, names = dict[str, pd.Series](), {REST: label(OTHER)}
    for name, used in part_ids(result.parts, in_use).items():
        if result.parts[name].source in ("measured", "rest") or name in supplies:
            continue
        watts = np.nan_to_num(result[name].to_numpy(float))
        energy = (mean_by_step(result.readings, watts, HOUR) * WH).round()
        for id, title in ((used, label(name)), (used + GENERATED, f"{label(name)} generated")):
            names[id] = title
            if (own := (sign_of(id) * energy).clip(lower=0)).any():
                columns[id] = own
    return pd.DataFrame(columns), names


def fitted(estimates: pd.DataFrame, use: pd.Series) -> pd.DataFrame:
    """Return the estimates with `other`, so that loads less generation equal `use` in every hour.

    Loads shrink where the meter has less than they need, and none is ever negative.
    """
    table = estimates.reindex(use.index).fillna(0)
    loads = [id for id in table.columns if sign_of(id) > 0]
    room, wanted = _room(table, use), table[loads].sum(axis=1)
    share = (room / wanted).where(wanted > room, 1)
    table[loads] = np.floor(table[loads].mul(share, axis=0))
    table[REST] = room - table[loads].sum(axis=1)
    return table


def adds_up(table: pd.DataFrame, use: pd.Series) -> pd.Series:
    """Return whether each hour is as `fitted` would leave it."""
    loads = table[[id for id in table.columns if sign_of(id) > 0]].sum(axis=1)
    return ((loads - _room(table, use)).abs() <= 1) & (table >= 0).all(axis=1)


def _room(table: pd.DataFrame, use: pd.Series) -> pd.Series:
    return (use + table[[id for id in table.columns if sign_of(id) < 0]].sum(axis=1)).clip(lower=0)
