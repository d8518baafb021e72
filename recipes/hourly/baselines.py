"""What can be said of the hourly homes with no network."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from common import scorecard

from wattsplit.readings import MAINS


def print_baselines(homes: Mapping[str, pd.DataFrame]) -> None:
    """Score the energy auditor's rule, a plain fridge, and the best fixed share in hindsight."""
    guesses: dict[str, Callable[[pd.Series], pd.Series]] = {
        "auditor": _auditor,
        "60 W": lambda mains: 0 * mains + 60,
    }
    for share in (*np.geomspace(0.02, 0.8, 10), *-np.geomspace(0.1, 0.8, 4)):
        guesses[f"{share:.2f} of the mains"] = lambda mains, share=share: share * mains.abs()  # type: ignore[misc]
    rows = defaultdict(list)
    for name, truth in homes.items():
        hours = scorecard()["hourly"](truth).dropna(subset=MAINS)
        months = (hours.index.year * 12 + hours.index.month).to_numpy()
        made = {how: guess(hours[MAINS]).to_numpy() for how, guess in guesses.items()}
        for use, names in scorecard()["USES"].items():
            true = hours.filter(names).sum(axis=1, min_count=1).to_numpy()
            meter = hours[MAINS][true == true].abs().sum()
            for how, said in made.items() if meter else ():
                error = np.nan_to_num(said - true)
                sums = np.abs(error), np.abs(np.bincount(months - months[0], error)), np.abs(true)
                rows[name.split("_")[0], use, how].append([np.nansum(own) / meter for own in sums])
    table = pd.DataFrame(
        {key: np.sum(own, 0) for key, own in rows.items()}, ["hour", "month", "true"]
    ).T
    table = table[table["true"] > 0.1]
    table = pd.DataFrame(
        {
            "accuracy": 1 - table["hour"] / table["true"] / 2,
            "month_error": table["month"] / table["true"],
        }
    )
    rule = table.xs(("heating_and_cooling", "auditor"), level=(1, 2), drop_level=False)
    plain = table.loc[[("rbsa", "fridge", "60 W")]]
    shares = table.drop(["auditor", "60 W"], level=2)
    best = shares.loc[shares["month_error"].groupby(level=[0, 1]).idxmin()]
    print(f"\nhourly: baselines\n\n{pd.concat([rule, plain, best]).round(2).to_string()}")


def _auditor(mains: pd.Series) -> pd.Series:
    """Whatever a month uses above 1.1 times the three lowest is heating and cooling."""
    by_month = mains.resample("MS")
    excess = 1 - 1.1 * by_month.mean().nsmallest(3).mean() / by_month.transform(
        lambda own: own * 0 + own.mean()
    )
    return mains * excess.clip(0, 1)
