"""New sites, composed from the parts of real and simulated ones."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from hourly.loads import battery, car, commutes, dryer, tank
from hourly.unusual import changed, ways
from hourly.varying import (
    blended,
    calm_weeks,
    in_order,
    mean_w,
    nearby_weeks,
    quantile,
    regulated,
    reweathered,
    shifted,
    stored,
    varied_rest,
    warped,
)
from hourly.years import (
    COOLING,
    EV,
    FRIDGE,
    HEATING,
    HOURS,
    LAUNDRY,
    SOLAR,
    WATER_HEATER,
    Library,
    Site,
    Year,
    known,
    simulated_business,
    weekly_means,
)
from wattsplit.readings import Array
from wattsplit.simulate.appliances import between


@dataclass(frozen=True)
class Mix:
    """How often each thing happens to a composed site."""

    untouched: float = 0.08  # it keeps all its own loads
    simulated_load: float = 0.25  # a load that it is given is simulated
    business: float = 0.05
    car: float = 0.4
    solar: float = 0.2
    battery: float = 0.07
    import_only: float = 0.2  # of those with solar
    rounded: float = 0.16
    warped: float = 0.8  # a load, or the rest, gets other habits
    tank: float = 0.25  # its water heater is simulated, from what its people do
    blended: float = 0.25  # a load, or the rest, is blended with another site's
    reseasoned: float = 0.6  # the rest's weeks are drawn anew
    regulated: float = 0.6  # heating or cooling gets another thermostat
    stored: float = 0.0  # its heating is charged at night
    reweathered: float = 0.0  # real heating or cooling follows a simulated climate
    shared: float = 0.0  # another home's people live in it on some days
    later: float = 0.0  # its people do everything an hour or two earlier or later
    unusual: float = 0.0  # it is changed in one of the ways that few labelled homes show


# The share of the homes whose rest comes from each study, and of the real loads of each use.
_RESTS = {
    "rbsa": 0.45,
    "precon": 0.08,
    "ausgrid": 0.17,
    "sgsc": 0.11,
    "london": 0.05,
    "swisshp": 0.09,
    "other": 0.04,
    "citylearn": 0.015,
    "resstock": 0.025,
}
_DONORS = {
    HEATING: {"rbsa": 0.62, "swisshp": 0.26, "other": 0.06, "resstock": 0.06},
    COOLING: {"rbsa": 0.52, "precon": 0.1, "resstock": 0.38},
    WATER_HEATER: {"rbsa": 0.94, "other": 0.02, "resstock": 0.04},
    SOLAR: {"ausgrid": 0.6, "citylearn": 0.2, "other": 0.12, "business": 0.08},
    FRIDGE: {"rbsa": 0.95, "other": 0.05},
    LAUNDRY: {"rbsa": 0.9, "other": 0.1},
}
# Fans, spas and pumps follow the weather too: how often, and from what share of a donor to what.
_FOLLOWS = {HEATING: (0.35, 0.04, 0.4), COOLING: (0.55, 0.04, 0.7)}
# How often a home keeps a load of its own, and how often it else gets another.
_KEPT = {HEATING: 0.25, COOLING: 0.25, WATER_HEATER: 0.5, FRIDGE: 0.25, LAUNDRY: 0.5}
_OWNED = {HEATING: 0.5, COOLING: 0.45, WATER_HEATER: 0.5}


def _later(rng: Generator, year: Year) -> Year:
    hours, uses = rng.choice([-2, -1, -1, 1, 1, 2]), year.uses
    uses[[WATER_HEATER, LAUNDRY]] = np.roll(uses[[WATER_HEATER, LAUNDRY]], hours, axis=1)
    return replace(year, rest=np.roll(year.rest, hours))


class Pool:
    """Years to draw from: each study with its share, and each of its sites alike."""

    def __init__(self, years: Sequence[Year], shares: Mapping[str, float]) -> None:
        self.years = [year for year in years if year.study in shares]
        per_site = Counter(year.site for year in self.years)
        per_study = Counter(study for study, _ in {(y.study, y.site) for y in self.years})
        weights = [shares[y.study] / per_study[y.study] / per_site[y.site] for y in self.years]
        self.bounds = np.cumsum(weights) / (sum(weights) or 1)

    def draw(self, rng: Generator) -> Year:
        return self.years[min(int(np.searchsorted(self.bounds, rng.random())), len(self.years) - 1)]


class Composer:
    """Draws sites. Loads move between homes only within their season."""

    def __init__(self, library: Library, mix: Mix) -> None:
        years = library.years
        self.simulated, self.cars, self.mix = library.simulated, [*library.cars.values()], mix
        self.rests, self.businesses = Pool(years, _RESTS), Pool(years, {"business": 1})
        self.plain = Pool([y for y in years if known(y.uses)[WATER_HEATER]], _RESTS)
        self.donors = {
            use: Pool([y for y in years if mean_w(y.uses[use]) > 15], shares)
            for use, shares in _DONORS.items()
        }
        self.rooms = Pool(self.donors[COOLING].years, {"precon": 1})

    def site(self, rng: Generator) -> Site:
        climate = self.simulated[int(rng.integers(len(self.simulated)))]
        return (self._business if rng.random() < self.mix.business else self._home)(rng, climate)

    def _business(self, rng: Generator, climate: Year) -> Site:
        real = rng.random() < 0.25 and self.businesses.years
        year = self.businesses.draw(rng) if real else simulated_business(rng, climate)
        rest, uses = year.rest, year.uses.copy()
        size = between(rng, 700, 300_000) / mean_w(rest)
        uses[[WATER_HEATER, EV, FRIDGE, LAUNDRY]] = 0
        if rng.random() < 0.3 and not mean_w(uses[SOLAR]):
            sun = self._donor(rng, SOLAR, climate).uses[SOLAR]
            uses[SOLAR] = sun * between(rng, 0.1, 2) * mean_w(rest) / mean_w(sun)
        site = Site(rest * size, uses * size, 0 * rest, year.heat_pump, True)
        if rng.random() < self.mix.battery:
            homes = size * mean_w(rest) / 1500
            return site._replace(battery=homes * battery(rng, site.mains / homes, True))
        return site

    def _home(self, rng: Generator, climate: Year) -> Site:
        mix, year = self.mix, self.rests.draw(rng)
        touched = rng.random() > mix.untouched
        year = self._with_other_weeks(rng, year, touched)
        if touched:
            year = self._with_other_days(rng, year) if rng.random() < mix.shared else year
            year = _later(rng, year) if rng.random() < mix.later else year
            simulated = rng.random() < mix.simulated_load
            year = self._with_other_loads(rng, year, climate, simulated)
            year = self._with_other_people(rng, year)
            self._add_car_and_solar(rng, year.uses, climate, simulated)
        size = rng.lognormal(0, 0.08) * (between(rng, 1.5, 4) if rng.random() < 0.015 else 1)
        site = Site(year.rest * size, year.uses * size, 0 * year.rest, year.heat_pump, False)
        has_solar = mean_w(year.uses[SOLAR]) > 0
        if rng.random() < mix.unusual:
            weights = ways(site)
            chances = np.array([*weights.values()]) / sum(weights.values())
            return changed(rng, site._replace(unusual=True), rng.choice([*weights], p=chances))
        if rng.random() < mix.battery * (1.8 if has_solar else 0.65):
            return site._replace(battery=battery(rng, site.mains, has_solar), unusual=True)
        return site

    def _with_other_weeks(self, rng: Generator, year: Year, touched: bool) -> Year:
        """Return a copy. Mild weeks alone make a home that is known not to heat or cool."""
        uses, weeks = year.uses.copy(), np.arange(52)
        if known(uses)[:2].all():
            # In Lahore, fans alone double a home's summer.
            weeks = calm_weeks(rng, year.rest, 1.7, 3.5 if year.study == "precon" else 1.6)
        elif year.study != "swisshp" and rng.random() < 0.75:
            weeks, uses[:2] = calm_weeks(rng, year.rest, 1.3, 1.2), 0
        if touched and known(uses)[:3].all() and rng.random() < self.mix.reseasoned:
            weeks = weeks[nearby_weeks(rng, year.rest)]
        for use in (WATER_HEATER, LAUNDRY):  # which follow what the people do
            uses[use] = in_order(uses[use], weeks)
        return replace(year, rest=in_order(year.rest, weeks), uses=uses)

    def _with_other_days(self, rng: Generator, year: Year) -> Year:
        """Make a home whose days are each real, but whose habits are those of no real home."""
        other = self._with_other_weeks(rng, self.plain.draw(rng), True)
        if not all(known(own.uses)[:3].all() and own.study != "precon" for own in (year, other)):
            return year
        rest, theirs, uses = year.rest, other.rest, year.uses
        days = np.repeat(rng.random(HOURS // 24) < rng.uniform(0.2, 0.8), 24)
        days = np.roll(days, 4) & (theirs == theirs) & (rest == rest)  # from 04:00
        floor, their_floor = quantile(rest, 0.1), quantile(theirs, 0.1)
        gain = ((abs(mean_w(rest) - floor) + 30) / (abs(mean_w(theirs) - their_floor) + 30)) ** 0.6
        for use in (WATER_HEATER, LAUNDRY):
            if mean_w(uses[use]) and mean_w(other.uses[use]):
                uses[use] = np.where(days, other.uses[use], uses[use])
        rest = np.where(days, floor + gain * (theirs - their_floor), rest)
        return replace(year, rest=rest.clip(0))

    def _with_other_loads(self, rng: Generator, year: Year, climate: Year, simulated: bool) -> Year:
        mix, rest, uses, heat_pump = self.mix, year.rest, year.uses, year.heat_pump
        metered, heats_water = known(year.uses), year.study == "swisshp"
        for use, kept in _KEPT.items():
            own_w = mean_w(uses[use])
            owned = _OWNED.get(use, 1) * (0.4 if use == WATER_HEATER and heats_water else 1)
            if use == COOLING and year.study == "precon" and self.rooms.years:
                uses[use] = self._room_cooling(rng, rest)
            elif metered[use] and rng.random() > kept * (own_w > 0):
                if rng.random() < owned:
                    donor = self._donor(rng, use, climate, simulated)
                    uses[use] = shifted(rng, donor.uses[use], use, donor is climate)
                    if use <= COOLING and donor is not climate and rng.random() < mix.reweathered:
                        uses[use] = reweathered(rng, uses[use], climate.uses[use])
                    if use == FRIDGE:  # a home with more of everything has more fridges too
                        uses[use] *= (own_w / (mean_w(uses[use]) + 1)) ** 0.5
                    if rng.random() < mix.blended:
                        second = self._donor(rng, use, climate).uses[use]
                        uses[use] = blended(rng, uses[use], shifted(rng, second, use))
                    if use == HEATING:
                        heat_pump, heats_water = donor.heat_pump, donor.study == "swisshp"
                else:
                    uses[use] = 0
            uses[use] *= rng.lognormal(0, 0.12 if use in (FRIDGE, WATER_HEATER) else 0.3)
            if use <= WATER_HEATER and mean_w(uses[use]):
                if rng.random() < mix.warped / 2:
                    uses[use] = warped(rng, uses[use])
                if use != WATER_HEATER and rng.random() < mix.regulated:
                    uses[use] = regulated(rng, uses[use])
                if use == HEATING and rng.random() < mix.stored:
                    uses[use], heat_pump = stored(rng, climate.uses[use]), False
            follows = use in _FOLLOWS and metered[use] and year.study != "precon"
            if follows and rng.random() < _FOLLOWS[use][0]:
                other = shifted(rng, self._donor(rng, use, climate, simulated).uses[use], use)
                rest = rest + np.nan_to_num(other) * np.float32(between(rng, *_FOLLOWS[use][1:]))
        return replace(year, rest=rest, heat_pump=heat_pump)

    def _room_cooling(self, rng: Generator, rest: Array) -> Array:
        """Return air conditioners in step with a rest's summer, which is fans and others like them.

        Only some of each home's are metered. If that share went with the home, a network would
        learn it by heart, and answer at random in a new one.
        """
        units = shifted(rng, self.rooms.draw(rng).uses[COOLING], COOLING)
        weekly = weekly_means(rest)
        summer_w = np.nanmean(weekly) - np.nanquantile(weekly, 0.2) + 30
        return units * np.float32(summer_w * rng.lognormal(-0.5, 0.5) / mean_w(units))

    def _with_other_people(self, rng: Generator, year: Year) -> Year:
        mix, rest, uses = self.mix, year.rest, year.uses
        if rng.random() < mix.blended:
            second = self.plain.draw(rng).rest
            weeks = calm_weeks(rng, second, 1.3, 1.2)[nearby_weeks(rng, second)]
            rest = blended(rng, rest, in_order(second, weeks))
        if not known(uses)[LAUNDRY] and rng.random() < 0.5:
            rest = rest + dryer(rng)
        if mean_w(uses[WATER_HEATER]) and rng.random() < mix.tank:
            uses[WATER_HEATER] = tank(rng, rest + np.nan_to_num(uses[LAUNDRY]))
        if rng.random() < mix.warped:
            floor = quantile(rest, 0.03)
            rest = np.minimum(rest, floor) + warped(rng, (rest - floor).clip(0))
        return replace(year, rest=varied_rest(rng, rest))

    def _add_car_and_solar(
        self, rng: Generator, uses: Array, climate: Year, simulated: bool
    ) -> None:
        if known(uses)[EV] and rng.random() < self.mix.car / (1 - self.mix.untouched):
            uses[EV] = self._car(rng, climate)
            if rng.random() < 0.1:
                uses[EV] += self._car(rng, climate)
        has_solar = mean_w(uses[SOLAR]) > 0
        if rng.random() < (0.6 if has_solar else self.mix.solar):
            donor = self._donor(rng, SOLAR, climate, simulated)
            sun = shifted(rng, donor.uses[SOLAR], SOLAR, donor is climate)
            uses[SOLAR] = sun * between(rng, 120, 1500) / mean_w(sun)
        elif has_solar and rng.random() < 0.4:
            uses[SOLAR] = 0

    def _donor(self, rng: Generator, use: int, climate: Year, simulated: bool = False) -> Year:
        pool = self.donors[use]
        return climate if (simulated and use <= SOLAR) or not pool.years else pool.draw(rng)

    def _car(self, rng: Generator, climate: Year) -> Array:
        if (kind := rng.random()) < 0.1:
            return climate.uses[EV]
        return car(rng, self.cars if self.cars and kind < 0.6 else [commutes(rng)])
