"""The cases on which the built-in model is validated: each real site, left out, and its variants.

A site is read at its own step and at coarser ones. An appliance that it meters is also subtracted,
to see whether it is then still found. One that too few sites meter is also added, simulated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from zlib import crc32

import numpy as np
import pandas as pd

import wattsplit
from fine.sites import Home
from wattsplit.appliances import ALWAYS_ON, kind_of
from wattsplit.evaluation.calibration import Period, cut, periods, row_seconds
from wattsplit.model import Model
from wattsplit.readings import MAINS, Grid, Readings, resample
from wattsplit.readings.resample import Floats
from wattsplit.simulate import simulate_device
from wattsplit.splitting import Split, split_readings
from wattsplit.splitting.always_on import always_on_by_day
from wattsplit.splitting.ranges import Doubt, sureness

REAL, ADDED, SUBTRACTED = "real sites", "added runs", "subtracted"
TOO_FEW_SITES = ("oven", "shower")
SCORED_AT = 300  # seconds, where the meter is finer
RUNS_W = 0.5  # an appliance with a lower mean never ran
MONTH = 30
SHARES: list[Any] = np.geomspace(0.002, 2, 28).tolist()  # of the mains, as baselines


@dataclass
class Case:
    """One appliance at one site and step."""

    site: str
    fold: str
    source: str
    step: int
    own_step: bool
    part: str
    table: pd.DataFrame  # mains, true and said watts, at the step of scoring
    signs: Floats  # for the whole site and for each month: true_w, sure_w, sure_share
    running: pd.DataFrame  # at the meter's step: the share of the time that it is on, as `_running`
    days: list[Period]
    months: list[Period]

    @property
    def steady(self) -> bool:
        return kind_of(self.part).steady


def at_step(site: Readings, step: int) -> Readings:
    if step == site.step:
        return site
    return replace(wattsplit.read(site.table.resample(f"{step}s").mean()), name=site.name)


def with_runs_added(site: Readings, part: str, low_volts: bool) -> Readings:
    """Add a new simulated device for each fortnight, from local midnight."""
    rng = np.random.default_rng(crc32(f"validation {site.name} {part}".encode()))
    step, watts = min(site.step, 60), []
    for stretch in site.stretches:
        stamp = site.table.index[stretch.first_row]
        start = stretch.grid.start - int((stamp - stamp.normalize()).total_seconds())
        days = -((start - stretch.grid.end) // 86400)
        lengths = np.diff([*range(0, days, 14), days])
        runs = np.concatenate([simulate_device(part, rng, n, step, low_volts) for n in lengths])
        watts.append(resample(runs, Grid(start, step, len(runs)), stretch.grid))
    added = np.nan_to_num(np.concatenate(watts))
    own = np.nan_to_num(site.column(part))
    table = site.table.assign(**{MAINS: site.table[MAINS] - own + added, part: added})
    return replace(site, table=table)


def without(site: Readings, part: str) -> Readings:
    own = site.table[part]
    return replace(site, table=site.table.assign(**{MAINS: site.table[MAINS] - own, part: own * 0}))


def cases_of(
    home: Home, model: Model, names: Sequence[str], steps: Sequence[int]
) -> Iterator[Case]:
    """Yield every case of those appliances at one site, which `model` must never have seen."""
    site = home.read()
    low_volts = home.name.startswith(("redd", "ampds", "smartstar", "emporia"))
    metered = [name for name in site.appliances if name in names]
    # The truth of always-on is what the sub-meters leave, so a fridge must be among them.
    variants = [(REAL, site, metered + [ALWAYS_ON] * ("fridge" in site.table))]
    for part in names if home.is_home else ():
        if site.table.get(part, pd.Series([0])).abs().mean() > RUNS_W:
            variants.append((SUBTRACTED, without(site, part), [part]))
        if part in TOO_FEW_SITES and (part in site.table or part == "oven"):
            variants.append((ADDED, with_runs_added(site, part, low_volts), [part]))
    for source, variant, parts in variants:
        coarser = [step for step in steps if step > site.step and source != SUBTRACTED]
        for step in (site.step, *coarser):
            meter = at_step(variant, step)
            result = split_readings(meter, model, has=names)
            for part in parts:
                if part in result.table:
                    about = home.name, home.fold, source, step, step == site.step, part
                    yield Case(*about, *_measure(result, part))


def true_floor(site: Readings, parts: list[str]) -> Floats:
    """Return each day's floor of what the sub-meters leave, as watts for each row."""
    left = site.table[MAINS] - site.table.filter([*parts]).sum(axis=1)
    floors = always_on_by_day(replace(site, table=left.to_frame(MAINS)), [])
    return floors.reindex(row_seconds(site) // 86400).to_numpy()


def _measure(
    result: Split, part: str
) -> tuple[pd.DataFrame, Floats, pd.DataFrame, list[Period], list[Period]]:
    site, floor = result.readings, result.parts[part].source == "floor"
    true = true_floor(site, result.model.appliances) if floor else site.column(part)
    table = result.table[[MAINS]].assign(true=true, said=result[part]).dropna()
    months = [rows for rows in cut(site, MONTH) if result.ledger.days(true, rows) >= 20]
    seconds, signs = row_seconds(site), []
    for rows in [slice(0, len(true)), *(months if months[1:] else ())] if not floor else ():
        first, last = seconds[rows.start], seconds[rows.stop - 1]
        doubts = [_within(doubt, first, last) for doubt in result.parts[part].doubts]
        seen = result.ledger.days(site.column(MAINS), rows) * 86400
        signs.append((np.nanmean(np.abs(true[rows])), *sureness(doubts, seen)))
    running = pd.DataFrame() if floor else _running(table, result.model.card.appliances[part].on_w)
    if site.step < SCORED_AT:
        table = table.resample(f"{SCORED_AT}s").mean().dropna()
    days = [period for period in periods(result, part, true, cut(site, 1)) if period.days > 0.6]
    return (
        table.astype(np.float32).reset_index(drop=True),
        np.array(signs).reshape(-1, 3),
        running,
        days,
        list(periods(result, part, true, months)),
    )


def _running(table: pd.DataFrame, on_w: float) -> pd.DataFrame:
    """Return how much of the time each guess is on, and how much of it `rightly`.

    The guesses are the truth, what was `said`, and each of the `SHARES` of the mains.
    """
    mains, true, said = table[[MAINS, "true", "said"]].to_numpy().T
    guesses = {"true": true > on_w, "said": said > on_w} | {s: mains > on_w / s for s in SHARES}
    counts = {
        guess: (np.count_nonzero(on), np.count_nonzero(on & guesses["true"]))
        for guess, on in guesses.items()
    }
    return pd.DataFrame(counts, ["on", "rightly"]) / max(1, len(table))


def _within(doubt: Doubt, first: int, last: int) -> Doubt:
    starts = doubt.blocks.starts
    return doubt._replace(watts=doubt.watts * ((starts >= first) & (starts <= last)))
