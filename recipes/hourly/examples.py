"""Composed sites as files that a user might bring, and samples of windows from them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from hourly.compose import Composer
from hourly.network import TRAITS
from hourly.varying import mean_w
from hourly.years import FRIDGE, HEATING, HOURS, SOLAR, WATER_HEATER, Site, known
from wattsplit.model.habits import daily_floor, nearby_days, shown_scale, site_habits
from wattsplit.readings import Array
from wattsplit.readings.rounding import rounding_w, unrounded
from wattsplit.simulate.appliances import between

WINDOW = 8 * 24
PRESENT = 0.015  # of the energy through the meter, above which a use counts as found
WINDOWS_A_SAMPLE = 4
_SITES, _GROUPS = 10, 6  # in a draw; and the most groups of windows that a file gives
_MOST_W = 60_000  # which 16 bits hold
_TOLD = 0, 0, 0.2, 0.6, 0.9  # the share of a site's traits that the network is told


class Example(NamedTuple):
    rows: Array  # [ROWS, hours]
    site: Array  # without its traits
    truth: Array  # [OUTPUTS, heating and cooling, always-on and fridge; hours], NaN if not known
    owned: Array  # [TRAITS], as 1, -1 or 0
    shown: Array  # [heating and TRAITS]: whether each shows in this file, or NaN
    unusual: bool


class Samples(NamedTuple):
    """The first axes are `[samples, WINDOWS_A_SAMPLE]`. A sample's windows are of one long file,
    or of several short ones."""

    rows: NDArray[np.float16]  # [..., ROWS, WINDOW]
    truth: NDArray[np.float16]
    site: Array
    shown: Array
    unusual: Array
    file: NDArray[np.int64]


def draw_example(composer: Composer, rng: Generator) -> Example:
    while (example := as_file(composer.site(rng), composer, rng, _length(rng))) is None:
        pass
    return example


def _length(rng: Generator) -> int:
    """Draw a file's hours, from two to a year."""
    if rng.random() < 0.12:
        return int(24 * 14 * rng.random() ** 1.5) + 2
    return HOURS if rng.random() < 0.42 else int(24 * between(rng, 1, 364) ** 0.6 * 364**0.4)


def as_file(site: Site, composer: Composer, rng: Generator, length: int) -> Example | None:
    """Read a site for so many hours, with one of the meters and clocks that people have."""
    if (site.uses[SOLAR] < 0).any() and rng.random() < composer.mix.import_only:
        site = import_only(site)
    if rng.random() < 0.15:
        site = with_outages(rng, site)
    mains, metered = site.mains, known(site.uses)
    if rng.random() < composer.mix.rounded:
        mains = rounded(rng, mains)
    seen = np.flatnonzero(mains == mains)
    if len(seen) < 500:
        return None
    hours = (rng.choice(seen) + np.arange(length)) % HOURS
    mains = mains[hours]
    for _ in range(rng.choice([0, 0, 0, 1, 6])):
        first = rng.integers(1, length)
        mains[first : first + int(between(rng, 1, length / 10 + 1))] = np.nan
    if np.count_nonzero(mains == mains) < max(2, length / 6):
        return None

    scale = shown_scale(mains)
    rounding = rounding_w(mains)
    mains = unrounded(mains, rounding) / scale
    nearby = nearby_days(mains)
    habits = site_habits(mains, nearby[-1], hours % 24, rounding / scale)
    south = rng.random() < 0.25
    clock = hours + (rng.integers(24) if rng.random() < 0.03 else 0)
    calendar = np.stack([clock % 24, clock // 24 % 7, (hours / HOURS + south / 2) % 1])
    calendar[2] += rng.normal(0, 0.02)
    if rng.random() < 0.15:  # stamps in UTC
        calendar[0] = np.nan
    rows = np.vstack(
        [mains, nearby, habits.typical_days[:, hours % 24], calendar], dtype=np.float32
    )

    uses, battery = site.uses[:, hours] / scale, site.battery[hours] / scale
    floor = daily_floor(site.rest[hours] / scale) if metered[HEATING] else np.nan * mains
    always_on, fridge = (floor, uses[FRIDGE]) if metered[FRIDGE] else (np.nan * floor, 0)
    flows = battery.clip(min=0), battery.clip(max=0)
    truth = np.vstack([uses, *flows, always_on, uses[0] + uses[1], floor + fridge])
    truth[:, mains != mains] = np.nan

    sizes = np.abs(np.nan_to_num(truth[:8])).sum(axis=1) / (np.nansum(np.abs(mains)) + 1)
    shows = np.where(np.r_[metered, True], sizes > PRESENT, np.nan)
    shows[FRIDGE] = not site.business
    whole = np.abs(np.nan_to_num(np.vstack([site.uses, site.battery])[:, ::5])).mean(axis=1)
    owns = np.where(np.r_[metered, True], np.where(whole > 12, 1, -1), 0)
    if site.business:
        shows[WATER_HEATER] = 0
    kinds = np.array([site.heat_pump, not site.heat_pump])
    traits = [site.business, south]
    return Example(
        rows,
        np.r_[habits.levels_w, habits.shares, np.log(scale)].astype(np.float32),
        truth.astype(np.float32),
        np.r_[np.where(kinds, owns[0], -abs(owns[0])), owns[1:], np.where(traits, 1, -1)],
        np.r_[shows[0], kinds * shows[0], shows[1:], traits].astype(np.float32),
        site.unusual,
    )


def import_only(site: Site) -> Site:
    """Hide the export, and with it that much of the solar."""
    uses = site.uses.copy()
    uses[SOLAR] = np.minimum(uses[SOLAR] - site.mains.clip(max=0), 0)
    return site._replace(uses=uses)


def with_outages(rng: Generator, site: Site) -> Site:
    """Cut the power for a few hours, now and then."""
    on = np.ones(HOURS, np.float32)
    for first in rng.integers(HOURS, size=rng.integers(1, 20)):
        on[first : first + int(between(rng, 1, 12))] = rng.choice([0, 0, 0.2])
    return site._replace(rest=site.rest * on, uses=site.uses * on, battery=site.battery * on)


def rounded(rng: Generator, mains: Array) -> Array:
    """Return the mains as a coarse register counts it, or with each reading rounded."""
    step = rng.choice([100, 100, 200, 400, 1000, 1000, 1000])
    if rng.random() < 0.3 and step < 3 * mean_w(mains):
        return (mains / step).round() * np.float32(step)
    counted = np.floor(np.nancumsum(mains, dtype=float) / step + rng.random()) * step
    return np.where(mains == mains, np.diff(counted, prepend=0), np.nan).astype(np.float32)


def draw_samples(composer: Composer, most: int, rng: Generator) -> Samples:
    """Compose some files, and cut groups of at `most` so many windows from each."""
    files = [draw_example(composer, rng) for _ in range(_SITES)]
    groups = [
        _group(example, most, rng)
        for example in files
        for _ in range(min(_GROUPS, 1 + example.rows.shape[1] // WINDOW))
    ]
    groups.sort(key=lambda group: -len(group[0]))  # so that none lies across two samples
    file = np.repeat(np.arange(len(groups)), [len(group[0]) for group in groups])
    count = len(file) // WINDOWS_A_SAMPLE
    rows, truth, *labels = (
        own[: count * WINDOWS_A_SAMPLE].reshape(count, WINDOWS_A_SAMPLE, *own.shape[1:])
        for own in (*map(np.concatenate, zip(*groups, strict=True)), file)
    )
    return Samples(_halved(rows), _halved(truth), *labels)


def _halved(watts: Array) -> NDArray[np.float16]:
    return torch.from_numpy(watts).clamp_(-_MOST_W, _MOST_W).half().numpy()


def _group(example: Example, most: int, rng: Generator) -> tuple[Array, ...]:
    """Cut 1, 2 or 4 windows, spread evenly over the readings so that they show every season."""
    mains = example.rows[0]
    seen = np.flatnonzero(mains == mains)
    count = min(2 ** round(np.log2(max(len(seen) / WINDOW, 1))), most)
    middles = seen[((np.arange(count) + rng.random(count)) / count * len(seen)).astype(int)]
    starts = (middles - WINDOW // 2).clip(*sorted([0, len(mains) - WINDOW]))
    told = rng.random(len(TRAITS)) < _TOLD[rng.integers(len(_TOLD))]
    told[-1] = rng.random() < 0.8  # the hemisphere, from the time zone
    site = np.concatenate([example.site, example.owned * told], dtype=np.float32)
    rows, truth = (_windows(own, starts) for own in (example.rows, example.truth))
    labels = site, example.shown, np.array([example.unusual], np.float32)
    return rows, truth, *(np.tile(own, (count, 1)) for own in labels)


def _windows(rows: Array, starts: NDArray[np.int64]) -> Array:
    windows = np.full((len(starts), len(rows), WINDOW), np.nan, np.float32)
    for window, first in zip(windows, starts.tolist(), strict=True):
        inside = rows[:, max(first, 0) : first + WINDOW]
        window[:, max(-first, 0) :][:, : inside.shape[1]] = inside
    return windows
