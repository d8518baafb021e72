"""What can be said of the hourly homes with no network."""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from common import scorecard
from sklearn.linear_model import QuantileRegressor

from hourly.years import FOLDS, fold_of
from wattsplit.model.habits import daily_floor
from wattsplit.readings import MAINS

_WARMEST_DAY = 205  # of a northern year


def print_baselines(homes: Mapping[str, pd.DataFrame]) -> None:
    """Score the energy auditor's rule, two plain fridges, and the best fixed share in hindsight."""
    guesses: dict[str, Callable[[pd.Series], pd.Series]] = {
        "auditor": _auditor,
        "60 W": lambda mains: 0 * mains + 60,
    }
    for share in (*np.geomspace(0.02, 0.8, 10), *-np.geomspace(0.1, 0.8, 4)):
        guesses[f"{share:.2f} of the mains"] = lambda mains, share=share: share * mains.abs()  # type: ignore[misc]
    by_hour = {name: scorecard()["hourly"](truth) for name, truth in homes.items()}
    fridges = _fridges_by_floor({n: own for n, own in by_hour.items() if n.startswith("rbsa")})
    rows = defaultdict(list)
    for name, whole in by_hour.items():
        hours = whole.dropna(subset=MAINS)
        months = (hours.index.year * 12 + hours.index.month).to_numpy()
        made = {how: guess(hours[MAINS]).to_numpy() for how, guess in guesses.items()}
        if name in fridges:
            made["by floor"] = fridges[name][hours.index].to_numpy()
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
    plain = table.loc[[("rbsa", "fridge", how) for how in ("60 W", "by floor")]]
    shares = table.drop(["auditor", "60 W", "by floor"], level=2)
    best = shares.loc[shares["month_error"].groupby(level=[0, 1]).idxmin()]
    print(f"\nhourly: baselines\n\n{pd.concat([rule, plain, best]).round(2).to_string()}")


def _auditor(mains: pd.Series) -> pd.Series:
    """Whatever a month uses above 1.1 times the three lowest is heating and cooling."""
    by_month = mains.resample("MS")
    excess = 1 - 1.1 * by_month.mean().nsmallest(3).mean() / by_month.transform(
        lambda own: own * 0 + own.mean()
    )
    return mains * excess.clip(0, 1)


def _fridges_by_floor(homes: Mapping[str, pd.DataFrame]) -> dict[str, pd.Series]:
    """Return each home's fridges [W] as a line in the season and the square root of its floor.

    The line has the least month error in the other folds.
    """
    tables = {}
    for name, hours in homes.items():
        if "fridge" in hours:
            floor = np.nanquantile(daily_floor(hours[MAINS].to_numpy()), 0.15)
            days = pd.DatetimeIndex(hours.index).day_of_year - _WARMEST_DAY
            tables[name] = hours.assign(floor=floor**0.5, season=np.cos(days * 2 * np.pi / 365))
    inputs, said = ["floor", "season"], {}
    for fold in range(FOLDS):
        others = (own for name, own in tables.items() if fold_of(name) != fold)
        months = pd.concat(_by_month(own[[*inputs, "fridge", MAINS]].dropna()) for own in others)
        line = QuantileRegressor(alpha=0).fit(months[inputs], months["fridge"], months["weight"])
        for name, own in tables.items():
            if fold_of(name) == fold:
                said[name] = pd.Series(line.predict(own[inputs]), own.index)
    return said


def _by_month(hours: pd.DataFrame) -> pd.DataFrame:
    months = hours.resample("MS")
    return months.mean().assign(weight=months.size() / hours[MAINS].abs().sum()).dropna()
