"""What a split decides from the whole file, rather than from nearby readings."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, Self

import numpy as np
import pandas as pd

from wattsplit.model import Model, Network, builtin_model
from wattsplit.model.card import Card, Record
from wattsplit.model.network import Estimate, run_network
from wattsplit.model.survey import BUSINESS, Survey
from wattsplit.readings import DAY, HOUR, MAINS, QUARTER, Grid, Readings, Stretch, resample
from wattsplit.readings.columns import EXPORT
from wattsplit.readings.resample import Floats
from wattsplit.second_look.look import Load, Look
from wattsplit.second_look.view import View

EXPORT_W = -20.0  # below a current clamp's zero error
_EXPORT_SHARE = 0.001  # of the time; a few negative rows are glitches
_EXPORT_ROWS = 4
HOME_W = 1500.0  # the mean size at which a business is shown to a network that makes no survey
_COARSE = 0.04  # of the mean power
_HEAT_PUMP = "heat_pump"

Site = Literal["home", "business"]


class SiteProfile(Record):
    """Given this, each row of a split depends only on the readings around it."""

    generates: bool = False  # if so, the mains is no upper limit on the loads
    home: bool = True
    scale: float = 1.0  # how many times a home's size the site is
    survey: Survey | None = None
    look: Look | None = None  # what the second look learnt
    always_on_w: float | None = None  # at first; None for a model that has no such part
    always_on_changes: tuple[tuple[int, float], ...] = ()  # from which day since 1970, and to what
    absent: tuple[str, ...] = ()  # looked for and not found, or said not to be there
    ruled_out: tuple[str, ...] = ()  # not looked for: the site is no home, or the file too short

    @classmethod
    def of(cls, readings: Readings, model: Model, told: Mapping[str, bool]) -> Self:
        """Return what the whole file shows, given what the site is known to have or to be."""
        mains, generates = readings.column(MAINS), shows_export(readings)
        # A model that was taught before there were surveys still has to tell a business.
        surveyor = model.card.for_homes and (model.surveyor or builtin_model().surveyor)
        if not surveyor:
            return cls(generates=generates)
        # A taught heat pump is the site's heating, which must not be booked again as another kind.
        taught = any(n.taught and _HEAT_PUMP in n.names for n in model.card.networks)
        survey = surveyor.survey(readings, {_HEAT_PUMP: True, **told} if taught else told)
        home, quarters = BUSINESS not in survey.found, mean_by_step(readings, mains).dropna()
        return cls(
            generates=generates,
            home=home,
            scale=1.0 if home else max(1.0, float(quarters.abs().mean()) / HOME_W),
            survey=survey if model.surveyor else None,
            ruled_out=_ruled_out(model.card, readings, len(quarters) * QUARTER, home, told),
        )

    @property
    def rounded(self) -> bool:
        """Whether the readings are so coarsely rounded that a single one says little."""
        return bool(self.survey and self.survey.rounding_w > _COARSE * self.survey.size_w)

    def has(self, name: str) -> bool:
        """Return whether a part may run here."""
        return name not in self.absent and name not in self.ruled_out

    @property
    def loads(self) -> tuple[Load, ...]:
        """The machines that the second look follows."""
        return self.look.loads if self.look else ()

    def comes_first(self, load: Load) -> bool:
        """Return whether a load takes its share before the other parts, or what they leave."""
        return load.source != "discovered" or bool(self.look and self.look.fine)

    def view(
        self, mains: Floats, grid: Grid, estimates: Sequence[Estimate], step: int, model: Model
    ) -> View:
        """Return a stretch as the second look sees it here."""
        return View(mains, grid, estimates, step, self.scale, self.home, model.judges)

    def run(self, network: Network, readings: Readings, stretch: Stretch) -> Estimate:
        """Run a network here. One that learnt from the site itself sees it at its true size."""
        scale = 1.0 if network.card.taught else self.scale
        return run_network(network, readings, stretch, scale, self.survey)

    def always_on(self, grid: Grid) -> Floats | float:
        """Return the always-on power [W] in each row."""
        days, watts = zip(
            (-math.inf, self.always_on_w or 0.0), *self.always_on_changes, strict=True
        )
        first, last = np.searchsorted(days, [grid.start // DAY, (grid.end - 1) // DAY], "right") - 1
        if first == last:
            return watts[first]
        starts = np.ceil((np.array(days[first + 1 : last + 1]) * DAY - grid.start) / grid.step)
        rows = np.diff(np.r_[0, starts, grid.size]).astype(int)
        return np.repeat(np.array(watts[first : last + 1], np.float32), rows)


def shows_export(readings: Readings) -> bool:
    mains = readings.column(MAINS)
    exports = mains < EXPORT_W
    if EXPORT in readings.table:
        exports |= readings.column(EXPORT) > -EXPORT_W
    least = max(_EXPORT_ROWS, _EXPORT_SHARE * np.count_nonzero(mains == mains))
    return bool(np.count_nonzero(exports) >= least)


def _ruled_out(
    card: Card, readings: Readings, seconds: int, home: bool, told: Mapping[str, bool]
) -> tuple[str, ...]:
    """Return the appliances that no network may look for, in this long a file of such a site."""
    allowed, barred = set(), {}
    for network in card.networks:
        for own in network.appliances:
            fits = home or own.in_business or own.sign == "generation" or told.get(own.name)
            if not network.taught and not (fits and seconds >= network.min_seconds):
                barred[own.name] = True
            elif any(network.sees(own, stretch.step) for stretch in readings.stretches):
                allowed.add(own.name)
    return tuple(name for name in barred if name not in allowed)


def mean_by_step(readings: Readings, watts: Floats, step: int = QUARTER) -> pd.Series:
    """Return the mean of `watts`, one for each row, by the Unix second at which each step begins.

    Readings over an hour apart give NaN: they say nothing of the time of day, or of a floor.
    """
    grids = [stretch.grid.at_step(step) for stretch in readings.stretches]
    means = [
        resample(watts[stretch.rows], stretch.grid, grid)
        if stretch.step <= HOUR
        else np.full(grid.size, np.nan)
        for stretch, grid in zip(readings.stretches, grids, strict=True)
    ]
    return pd.Series(np.concatenate(means), np.concatenate([grid.starts for grid in grids]))
