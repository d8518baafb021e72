"""The composer for teaching: the site's own mains, with runs and look-alikes pasted in."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from wattsplit.readings import Array
from wattsplit.readings.names import name_key
from wattsplit.readings.runs import Run, level_of
from wattsplit.simulate import OWNED, simulate_device
from wattsplit.simulate.seasonal import SEASONAL
from wattsplit.teaching.pseudo_labels import PseudoLabels
from wattsplit.teaching.subject import Subject
from wattsplit.training.data import MAX_EDGE_STEP, Rows
from wattsplit.training.donors import Donor
from wattsplit.training.sites import Site
from wattsplit.training.windows import Augmentation

T = TypeVar("T")
_AUGMENTATION = Augmentation(untouched=0.2, swap=0.3, scale=0.04, pace=0.2, coarser=0, cut_short=0)
_FILLED = 0.43  # of the runs that a window has room for: pasted in
_DECOYS = 0.3  # of those: far too strong or too weak, and so not the appliance
_DISTRACTORS = 1.5  # simulated devices in a window
_DEVICES = 10  # of each simulated kind
_SAME_LEVEL = 0.24  # as a logarithm


def simulate_distractors(subjects: Sequence[Subject], step: int, rng: Generator) -> list[Donor]:
    """Return simulated devices of other kinds: look-alikes that the home has not shown yet.

    An appliance under a name of the user's own may be of any kind, so none may share its power.
    """
    taught = {name_key(subject.name) for subject in subjects}
    levels = np.array([s.level_w for s in subjects if name_key(s.name) not in OWNED])
    coarse = step > MAX_EDGE_STEP
    devices = [
        simulate_device(kind, rng, 12 if coarse else 2, step, low_volts=bool(number % 2))
        for kind in OWNED
        if kind not in {*taught, "solar"} and (kind in SEASONAL) == coarse
        for number in range(_DEVICES)
    ]
    return [
        Donor(watts)
        for watts in devices
        if watts.any() and not (np.abs(np.log(level_of(watts) / levels)) < _SAME_LEVEL).any()
    ]


class RunPaster:
    """It works on the rows of the one site, whose step is the meter's if that is the coarser."""

    def __init__(
        self,
        site: Site,
        labels: Sequence[PseudoLabels],
        distractors: Sequence[Donor],
        rng: Generator,
    ) -> None:
        self.sites, self.augmentation, self.rng = [site], _AUGMENTATION, rng
        self.labels, self.distractors = labels, distractors
        self.watts = np.stack([own.watts for own in labels])
        self.signs = np.array([[own.subject.sign] for own in labels], np.float32)
        self.standby_w = np.array([[own.subject.standby_w] for own in labels], np.float32)
        self.anywhere = [np.flatnonzero(watts == watts) for watts in self.watts]
        self.labelled = [np.flatnonzero(~np.isnan(own.subject.known)) for own in labels]
        # Look-alikes are where the mains jumps by about as much as the appliance draws.
        jumps = np.abs(np.diff(site.mains, prepend=site.mains[0]))
        self.busy = [
            rows[jumps[rows] > 0.4 * own.subject.level_w]
            for rows, own in zip(self.anywhere, labels, strict=True)
        ]

    def recorded(self, site: int, rows: Rows) -> Array:
        return (self.watts[:, rows] + self.standby_w) * self.signs

    def compose(self, site: int, rows: Rows) -> tuple[Array, Array]:
        rng, watts = self.rng, self.watts[:, rows]
        mains = self.sites[site].mains[rows] - (np.nan_to_num(watts) * self.signs).sum(axis=0)
        mains *= rng.lognormal(0, self.augmentation.rest_scale)
        for _ in range(rng.poisson(_DISTRACTORS) if self.distractors else 0):
            mains += self._any(self.distractors).excerpt(rng, len(rows), 1, rng.random())
        for labels, own in zip(self.labels, watts, strict=True):
            truth, shown = self._stand_in(labels, own)
            mains += labels.subject.sign * shown
            np.copyto(own, truth, where=own == own)
        return mains, (watts + self.standby_w) * self.signs

    def pick_row(self, site: int) -> int:
        """Return a row of a run, of a jump that may be a look-alike's, or of any time."""
        rng = self.rng
        at, draw = int(rng.integers(len(self.labels))), rng.random()
        if draw < 0.25:
            rows = self._any(self.labels[at].subject.runs).rows
            return int(rng.integers(rows.start, rows.stop))
        pool = self.busy[at] if draw < 0.75 and len(self.busy[at]) else self.anywhere[at]
        if rng.random() < 0.7:
            pool = self.labelled[at]
        return int(rng.choice(pool))

    def _any(self, things: Sequence[T]) -> T:
        return things[int(self.rng.integers(len(things)))]

    def _stand_in(self, labels: PseudoLabels, own: Array) -> tuple[Array, Array]:
        """Return new watts for an appliance, and what the mains gains with them."""
        rng, size = self.rng, len(own)
        truth = np.nan_to_num(own) * np.float32(rng.lognormal(0, self.augmentation.scale))
        if labels.subject.sign < 0:  # the sun keeps its hours
            return truth, truth
        if rng.random() < self.augmentation.swap:
            first = self._any(labels.subject.runs).first - int(rng.uniform(0.1, 0.9) * size)
            first = max(0, min(first, len(labels.watts) - size))
            truth = np.nan_to_num(labels.watts.take(first + np.arange(size), mode="clip"))
        shown = truth.copy()
        for _ in range(rng.poisson(_FILLED * size / (labels.subject.length + size / 6))):
            run = self._varied(self._any(labels.subject.runs), labels.subject)
            first = int(rng.integers(size)) - run.shape[1] // 2
            rows = slice(max(first, 0), min(first + run.shape[1], size))
            if not truth[max(rows.start - 2, 0) : rows.stop + 2].any():
                truth[rows], shown[rows] = run[:, rows.start - first : rows.stop - first]
        return truth, shown

    def _varied(self, run: Run, subject: Subject) -> Array:
        """Return a run's truth and what it shows, stretched and scaled, with its edges kept."""
        rng, own = self.rng, run.watts
        knots = np.linspace(0, len(own), 4 if len(own) > 30 else 2)
        paces = rng.lognormal(0, self.augmentation.pace, len(knots) - 1)
        times = np.append(0, (np.diff(knots) * paces).cumsum())
        count = max(1, round(times[-1]))
        rows = np.interp((np.arange(count) + 0.5) * times[-1] / count, times, knots).astype(int)
        both = np.stack([own, own])[:, rows]
        if subject.steady and rng.random() < _DECOYS:
            both *= np.array([[0], [rng.uniform(1.3, 1.8) ** rng.choice([-1, 1])]], np.float32)
        return both * np.float32(rng.lognormal(0, self.augmentation.scale))
