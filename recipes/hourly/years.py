"""Real and simulated sites as *years*: 52 weeks by the hour, on the clock and in northern seasons.

Laid out alike, any year's loads can be moved into any other. A use that is NaN throughout is not
metered, and lies in the `rest`. Zeros that the data sets do not state are model-labelled, by the
rules in `_rule_out`. WATTSPLIT_DATA names the data folder.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple
from zlib import crc32

import numpy as np
import pandas as pd
from common import data_folder
from numpy.typing import NDArray

from wattsplit.readings import Array
from wattsplit.simulate import seasonal
from wattsplit.simulate.weather import Weather, drift

HOURS = 52 * 168
FOLDS = 3
EVERY_FOLD = -1  # of sites that are never scored, and so are always trained on
USES = ("heating", "cooling", "water_heater", "ev", "solar", "fridge", "laundry")
HEATING, COOLING, WATER_HEATER, EV, SOLAR, FRIDGE, LAUNDRY = range(len(USES))
_COLUMNS = {
    "heating": ["heat_pump", "space_heater", "furnace", "furnace_fan", "air_handler"],
    "cooling": ["air_conditioner"],
    "fridge": ["fridge", "freezer"],
    "laundry": ["laundry_and_dishes", "dryer", "washing_machine", "dishwasher"],
}
_WEEK_OF = np.arange(HOURS) // 168
_WINTER, _SUMMER = (_WEEK_OF < 9) | (_WEEK_OF > 47), np.abs(_WEEK_OF - 29) < 6


@dataclass(frozen=True, eq=False)
class Year:
    site: str
    study: str
    rest: Array  # NaN in a gap
    uses: Array  # [USES, HOURS]
    heat_pump: bool = False


class Site(NamedTuple):
    rest: Array
    uses: Array  # [USES, HOURS]; a use that is NaN throughout lies in the rest
    battery: Array  # charging is positive
    heat_pump: bool
    business: bool
    unusual: bool = False

    @property
    def mains(self) -> Array:
        return self.rest + self.uses[known(self.uses)].sum(axis=0) + self.battery


def known(uses: Array) -> NDArray[np.bool_]:
    return (uses[:, ::24] == uses[:, ::24]).any(axis=1)


class Library(NamedTuple):
    """All that sites are composed from."""

    years: Sequence[Year]
    simulated: Sequence[Year]
    cars: Mapping[str, NDArray[np.float64]]  # as from `car_sessions`

    def only(self, folds: Collection[int], simulated: Sequence[Year] = ()) -> "Library":
        """Return the real sites and chargers of some folds, and perhaps other simulated homes."""
        years = [year for year in self.years if fold_of(year.site) in folds]
        cars = {name: own for name, own in self.cars.items() if fold_of(name) in folds}
        return Library(years, simulated or self.simulated, cars)


@cache
def fold_of(site: str) -> int:
    """Deal a study's sites to the folds in turn. Neighbours, and single sites, go by their name."""
    study = site.split("_")[0]
    if study in ("sgsc", "london", "resstock"):
        return EVERY_FOLD
    if study in ("rbsa", "precon", "ausgrid", "swisshp"):
        names = sorted(path.stem for path in data_folder().glob(f"*/{study}_*.parquet"))
        return names.index(site) % FOLDS
    return crc32((study if study == "citylearn" else site).encode()) % FOLDS


def read_table(folder: str, name: str) -> pd.DataFrame:
    return pd.read_parquet(data_folder() / folder / f"{name}.parquet").set_index("time")


def real_years() -> Iterator[Year]:
    """Yield every year that may be trained on. The Swiss survey and the Honda campus are tests."""
    homes = sorted(path.stem for path in (data_folder() / "homes").glob("*.parquet"))
    tables = {name: read_table("homes", name) for name in homes}
    cools = _cooling_hours([table for name, table in tables.items() if name.startswith("rbsa")])
    for name, table in tables.items():
        study = name.split("_")[0]
        if study == "rbsa":
            table = _part_heat_pump(table, cools.reindex(table.index, fill_value=False).to_numpy())
        elif study == "precon":  # Lahore heats with gas; its few metered fridges are not all
            table = table.drop(columns="fridge", errors="ignore").assign(space_heater=0.0)
        yield from _years(name, study, table, south=study == "ausgrid")
    for study in ("sgsc", "london"):
        for meter, table in read_table("backgrounds", study).groupby("meter"):
            table = table[["mains"]].assign(solar=0.0, ev=0.0)
            yield from _years(f"{study}_{meter}", study, table, south=study == "sgsc")
    for path in sorted((data_folder() / "simulated").glob("resstock_*.parquet")):
        table = read_table("simulated", path.stem).assign(solar=0.0, ev=0.0)
        yield from _years(path.stem, "resstock", table)
    yield from _single_sites()


def _single_sites() -> Iterator[Year]:
    def site(name: str, *lacks: str) -> pd.DataFrame:
        return read_table("sites", name).assign(**dict.fromkeys(lacks, 0.0))

    folder = data_folder() / "sites"
    for path in sorted(folder.glob("swisshp_*.parquet")):
        table = site(path.stem, "solar", "air_conditioner", "ev")
        if path.stem == "swisshp_6912085":  # its rest holds 3.7 kW for hours, as a charger does
            del table["ev"]
        yield from _years(path.stem, "swisshp", table)
    for path in sorted(folder.glob("citylearn_*.parquet")):
        yield from _years(path.stem, "citylearn", site(path.stem))
    plain = "space_heater", "air_conditioner", "water_heater", "ev"
    ampds = site("ampds_hourly", "solar", "ev", "water_heater")
    rhced = site("rhced_sample", "solar", "ev")
    uci = site("uci_home", "solar", "ev", "air_conditioner").drop(columns="laundry")
    others = {
        **{name: site(name, *plain, "solar") for name in ("refit_2", "refit_20", "opsd_home_5")},
        "opsd_home_2": site("opsd_home_2", *plain, "solar").drop(columns="freezer"),
        "opsd_home_3": site("opsd_home_3", *plain),
        "opsd_home_4": site("opsd_home_4", "air_conditioner", "water_heater"),
        "ampds_hourly": _part_heat_pump(ampds, pd.DatetimeIndex(ampds.index).month.isin([7, 8])),
        "rhced_sample": _part_heat_pump(rhced, pd.DatetimeIndex(rhced.index).month >= 6),
        "uci_home": uci.rename(columns={"water_heater_and_ac": "water_heater"}),
    }
    for name, table in others.items():
        yield from _years(name, "other", table)
    for name in ("opsd_industrial_3", "nrel_rsf_office", "ucsd_trade_street", "ucsd_hopkins"):
        table = site(name)
        table["mains"] -= table.get("battery", 0)
        yield from _years(name, "business", table.filter(["mains", "solar"]))


def _cooling_hours(tables: list[pd.DataFrame]) -> pd.Series:
    """Tell when a region's heat pumps cool: its air conditioners are busier than its heaters."""
    busy = {
        name: pd.concat(
            [t[name] / t[name].quantile(0.99) for t in tables if name in t and t[name].mean() > 20],
            axis=1,
            sort=True,
        )
        .mean(axis=1)
        .rolling(5, center=True, min_periods=1)
        .mean()
        for name in ("air_conditioner", "space_heater")
    }
    return busy["air_conditioner"].sub(busy["space_heater"] + 0.01) > 0


def _part_heat_pump(table: pd.DataFrame, cools: NDArray[np.bool_]) -> pd.DataFrame:
    """Book a heat pump and its fan to cooling in the hours when it cools."""
    table = table.assign(air_conditioner=table.get("air_conditioner", 0.0))
    if table.filter(["heat_pump", "air_conditioner"]).any(axis=None):
        for name in table.filter(_COLUMNS["heating"]):
            table["air_conditioner"] += table[name] * cools
            table[name] *= ~cools
    return table


def _years(site: str, study: str, table: pd.DataFrame, south: bool = False) -> Iterator[Year]:
    """Cut a site into years, each of which wraps round at the date on which it begins."""
    table = table.tz_localize(None).resample("h").mean()
    for name in table.filter(_COLUMNS["fridge"]):  # its plug meter often dropped out
        seen = table[name].dropna().to_numpy()
        table[name] = table[name].fillna(pd.Series(np.resize(seen, len(table)), table.index))
    metered = [table.filter(_COLUMNS.get(use, [use])) for use in USES]
    uses = np.array(
        [own.sum(axis=1, min_count=max(1, len(own.columns))) for own in metered], np.float32
    )
    known = (uses == uses).any(axis=1)
    uses[np.arange(len(USES)) != SOLAR] = uses[np.arange(len(USES)) != SOLAR].clip(0)
    rest = table["mains"].to_numpy(np.float32) - uses[known].sum(axis=0)
    rest[(rest < -200) | (rest > 30 * np.nanquantile(rest, 0.9))] = np.nan  # a meter's fault
    rows = np.vstack([rest.clip(0), np.where(rest == rest, uses, np.nan)])
    heat_pump = "heat_pump" in table and bool(table["heat_pump"].mean() > 20)
    for first in range(0, min(len(table), 3 * HOURS), HOURS):
        new_year = pd.Timestamp(table.index[first].year, 7 if south else 1, 4)
        monday = new_year - pd.Timedelta(days=new_year.weekday())
        own = rows[:, first : first + HOURS]
        own = np.pad(own, ((0, 0), (0, HOURS - own.shape[1])), constant_values=np.nan)
        own = np.roll(own, (table.index[first] - monday) // pd.Timedelta("1h"), axis=1)
        for week in (168, -168):  # short gaps are mended from the weeks beside them
            own = np.where(own[0] == own[0], own, np.roll(own, week, axis=1))
        if np.count_nonzero(own[0] == own[0]) > (0.6 * HOURS if first else 6 * 168):
            yield _rule_out(Year(site, study, own[0], own[1:], heat_pump))


def weekly_means(watts: Array) -> Array:
    return watts.reshape(52, 168).mean(axis=1)


def _rule_out(year: Year) -> Year:
    """Set a use that is not metered to zero, where the rest plainly cannot hold it."""
    rest, uses = year.rest, year.uses.copy()
    if year.study == "business":
        return year
    mild, seen = np.nanquantile(weekly_means(rest), 0.3), rest == rest

    def flat(season: NDArray[np.bool_], most: float) -> bool:
        return (season & seen).sum() > 500 and rest[season & seen].mean() < most * mild + 30

    calm = rest.reshape(52, 168)[weekly_means(rest) <= 1.3 * mild]
    night = calm.reshape(-1, 24)[:, [23, 0, 1, 2, 3, 4]]
    # A tank that is little used draws little, but it tops itself up even while all are asleep.
    peaks = (rest - np.maximum(np.roll(rest, 2), np.roll(rest, -2))).reshape(-1, 24)[:, 1:5].max(1)
    lacks = {
        HEATING: flat(_WINTER, 1.4),
        COOLING: year.study == "london" or flat(_SUMMER, 1.12),
        WATER_HEATER: np.nanmean((calm - mild - 1000).clip(0)) < 35
        and np.nanmean((night - mild - 600).clip(0)) < 15
        and np.nanquantile(peaks, 0.85) < 200,
    }
    for use, lacking in lacks.items():
        if lacking and np.isnan(uses[use]).all():
            uses[use] = 0 * rest
    return replace(year, uses=uses)


def simulated_year(seed: int) -> Year:
    """Return a simulated home's large loads, in one weather. Its rest is empty."""
    rng = np.random.default_rng(seed)
    weather, heat_pump = Weather.draw(rng, HOURS * 60, 0), rng.random() < 0.6
    devices = (
        seasonal.heat_pump if heat_pump else seasonal.electric_heating,
        seasonal.air_conditioner,
        seasonal.water_heater,
        seasonal.ev,
        seasonal.solar,
    )
    uses = np.full((len(USES), HOURS), np.nan, np.float32)
    uses[: len(devices)] = [device(rng, weather).reshape(-1, 60).mean(1) for device in devices]
    return Year(f"simulated_{seed}", "simulated", np.zeros(HOURS, np.float32), uses, heat_pump)


def simulated_business(rng: np.random.Generator, climate: Year) -> Year:
    """Return a shop, office, school or workshop, heated and cooled like `climate` while open."""
    hour, day = np.arange(HOURS) % 24 + 0.5, np.arange(HOURS) // 24
    opens, ramp = rng.uniform(5.5, 10.5), rng.uniform(0.4, 2.5)
    closes = min(23.5, opens + rng.choice([7, 8, 9, 10, 12, 15]) + rng.normal(0, 0.5))
    weekend = rng.choice(np.array([[0, 0], [0, 0], [0, 0], [0.5, 0], [1, 0], [1, 0.6], [1, 1]]))
    busy = np.tile(np.r_[np.ones(5), weekend], 52) * rng.normal(1, rng.uniform(0.02, 0.15), 364)
    busy[rng.random(364) < 0.02] = 0
    if rng.random() < 0.35:  # holidays
        for start, weeks in ((rng.integers(25, 31), rng.integers(2, 9)), (51, 1), (14, 2), (42, 1)):
            busy[7 * start : 7 * (start + weeks)] *= rng.uniform(0, 0.3)
    late = np.repeat(rng.normal(0, rng.uniform(0, 0.9), 364), 24)
    open_ = (np.minimum(hour - opens, closes + late - hour) / ramp + 0.5).clip(0, 1) * busy[day]
    hump = 1 + rng.uniform(0, 0.5) * np.exp(-(((hour - rng.uniform(10, 14)) / 2.5) ** 2))
    noise = 1 + rng.uniform(0.02, 0.2) * (drift(rng, HOURS, 1) + drift(rng, HOURS, 5))
    base = rng.uniform(0.1, 1.2) * (1 + 0.05 * drift(rng, HOURS, 300) + 0.03 * drift(rng, HOURS, 1))
    base += rng.uniform(-0.1, 0.2) * (rng.random() < 0.4) * (np.abs(hour - 12.5) > 6.5) * base
    rest = (base + open_ * hump * noise).clip(0)
    rest *= 1500 / rest.mean()
    uses = np.zeros_like(climate.uses)
    setback = rng.uniform(0, 1)
    wanted = setback + (1 - setback) * np.maximum(open_, np.roll(open_, -2)).clip(max=1)
    for use, owned in ((HEATING, 0.4), (COOLING, 0.65)):
        own = climate.uses[use]
        if rng.random() < owned and own.mean() > 20:
            many = (own + np.roll(own, 1) + np.roll(own, -1) + np.roll(own, 2)) * wanted
            uses[use] = many * rng.uniform(60, 600) / max(many.mean(), 50)
    return Year("simulated", "business", rest.astype(np.float32), uses, climate.heat_pump)


def car_sessions() -> dict[str, NDArray[np.float64]]:
    """Return each real charger's sessions `[2, sessions]`: hours since a Monday, and Wh."""
    sessions = {}
    for device, table in read_table("traces", "norway_ev").groupby("device"):
        watts, time = (
            table["watts"].fillna(0).to_numpy(),
            pd.DatetimeIndex(table.tz_localize(None).index),
        )
        starts = np.flatnonzero(np.diff(watts > 0, prepend=False) & (watts > 0))
        monday = time[0].normalize() - pd.Timedelta(days=time[0].weekday())
        if len(starts) >= 15:
            hours = ((time[starts] - monday) / pd.Timedelta("1h")).to_numpy()
            sessions[str(device)] = np.stack([hours, np.add.reduceat(watts, starts) / 12])
    return sessions
