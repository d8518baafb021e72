"""How the default network is sized and trained, for each kind of data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wattsplit.methods.unet.loss import Terms
from wattsplit.methods.unet.network import Shape, UNet
from wattsplit.methods.unet.resuming import is_familiar
from wattsplit.model import NetworkCard
from wattsplit.readings import DAY, HOUR
from wattsplit.training.data import MAX_EDGE_STEP, TrainingData
from wattsplit.training.sites import Site
from wattsplit.training.windows import Augmentation

WINDOW_DAYS = 6  # the least in a window, for a network to learn to compare days


@dataclass(frozen=True)
class Regime:
    """The choices that depend on the kind of data."""

    patch: int
    widths: tuple[int, int, int]
    window: int  # steps
    batch: int  # windows
    rows_per_epoch: int  # the default length of training is one epoch for this many rows of data
    max_epochs: int
    terms: Terms
    augmentation: Augmentation
    two_layers: bool = True  # in each block
    least_energy: float = 0.0  # the share of its energy that each appliance must be given
    evenness: float = 0.5  # from 0, where every watt counts alike, to 1, where every appliance does
    twin: bool = False  # whether a second process trains a copy alongside
    calendar: bool = True  # whether it may read the clock, given enough weeks
    rates: tuple[float, float] = (0.015, 0.003)  # of Muon and of AdamW
    decays: tuple[float, float] = (0.05, 0.01)  # of the weights, likewise

    def shape(
        self,
        sites: Sequence[Site],
        card: NetworkCard,
        usual_w: Sequence[float],
        standby_w: Sequence[float],
        old: UNet | None,
    ) -> Shape:
        """Return an old network's layers and scales, and any others from the training rows."""
        values = np.hstack([site.stack_inputs(card.inputs)[:, site.trainable] for site in sites])
        known = [row[row == row] if (row == row).any() else np.zeros(1) for row in values]
        centres, spreads = (old.shape.centres, old.shape.spreads) if old else ((), ())
        new = known[len(centres) :]
        own: dict[str, Any] = {
            "centres": (*centres, *(float(row.mean(dtype=float)) for row in new)),
            "spreads": (*spreads, *(float(row.std(dtype=float)) or 1.0 for row in new)),
            "usual_w": tuple(usual_w),
            "standby_w": tuple(standby_w),
        }
        if old:
            return old.shape.model_copy(update=own)
        day = 0 if DAY % (4 * self.patch * card.step) else DAY // card.step  # of whole blocks
        return Shape(
            patch=self.patch,
            widths=self.widths,
            two_layers=self.two_layers,
            day=day if WINDOW_DAYS * day <= self.window else 0,
            **own,
        )


# One site at a fine step: learn its own devices closely.
ONE_SITE = Regime(
    patch=4,
    widths=(48, 64, 96),
    window=1280,
    batch=24,
    rows_per_epoch=5500,
    max_epochs=26,
    terms=Terms(output=0.3, level=1, runs=10, runs_high=30, missed_high=1.5),
    augmentation=Augmentation(
        untouched=0.25,
        swap=0.6,
        scale=0.04,
        pace=0.08,
        on_a_run=0.25,
        distractor_rate=0.3,
        devices=200,
    ),
)
# Several: learn what each kind of appliance has in common, to find it in other homes too.
ANY_SITE = replace(
    ONE_SITE,
    calendar=False,
    twin=True,
    widths=(48, 80, 96),
    terms=Terms(output=0.3, level=0.7, runs=14, runs_high=40, missed_high=1.2),
    rates=(0.01, 0.006),
    decays=(0.025, 0.01),
    augmentation=Augmentation(
        untouched=0.1,
        swap=0.8,
        scale=0.15,
        pace=0.2,
        on_a_run=0.3,
        together=0.5,
        unknown_loads=4,
        rest_scale=0.3,
        rest_pace=0.15,
        simulated=0.5,
        distractor_rate=0.3,
        devices=200,
        second_rest=0.25,
        volt_amps=0.35,
    ),
)
# At coarse steps a reading is a mean over many switchings: there are few rows, and no clear levels.
COARSE = Regime(
    patch=1,
    widths=(64, 64, 64),
    window=192,
    batch=16,
    rows_per_epoch=1200,
    max_epochs=16,
    terms=Terms(output=3, level=0.3, runs=1, runs_high=1, missed_high=1, energy=1.5),
    augmentation=Augmentation(untouched=0.2, swap=0.55, scale=0.1, distractor_rate=0.2),
    least_energy=0.9,
)
# By the hour, the rows are fewer still and soon learnt by heart, and a rare run is a mere guess.
HOURLY = replace(
    COARSE,
    terms=COARSE.terms._replace(output=8, energy=4),
    augmentation=replace(COARSE.augmentation, untouched=0.1, swap=0.75, scale=0.05),
    least_energy=0.7,
    evenness=0.25,
    decays=(0.2, 0.01),
)
# From a saved network that knows such appliances, there is less to learn.
ONE_SITE_RESUMED = replace(
    ONE_SITE, batch=16, rows_per_epoch=7000, max_epochs=12, rates=(0.008, 0.003), decays=(0.01, 0)
)
# At higher rates it would forget all homes but these few.
ANY_SITE_RESUMED = replace(
    ANY_SITE,
    window=2304,
    batch=16,
    max_epochs=8,
    twin=False,
    rates=(0.0007, 0.001),
    decays=(0, 0),
)


def regime_for(data: TrainingData, start: NetworkCard | None) -> Regime:
    """Return the regime that suits the data, for a new network or one that goes on from `start`."""
    if data.card.step > MAX_EDGE_STEP:
        regime = HOURLY if data.card.step >= HOUR else COARSE
    elif start and is_familiar(data.card.names, start):
        return ANY_SITE_RESUMED if data.sites[1:] else ONE_SITE_RESUMED
    else:
        regime = ANY_SITE if data.sites[1:] else ONE_SITE
    return replace(regime, max_epochs=regime.max_epochs // 2) if start else regime
