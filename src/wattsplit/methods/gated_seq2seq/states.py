"""Each load's states, and the one code that they combine into (equations 2 to 4)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.readings import Array
from wattsplit.training.sites import Site

Classes = NDArray[np.int64]
UNKNOWN = -1  # the state of a load with no reading; the code of a combination never seen
MOST_CHOSEN = 6  # states of one load, unless the user asks for more
_TOLERANCE = 0.15  # of a load's root-mean-square power
_MOST_POINTS = 50_000


@dataclass(frozen=True, eq=False)
class LoadStates:
    """One load's states, idlest first: `[states, 1]` of watts, or `[states, 2]` with var too."""

    name: str
    centres: Array

    @property
    def watts(self) -> Array:
        return self.centres[:, 0]

    def nearest(self, power: Array) -> Classes:
        """Return the state of each row of watts, or of watts and var. The var may be NaN."""
        width = min(power.shape[1], self.centres.shape[1])
        distances = np.nansum((power[:, None, :width] - self.centres[:, :width]) ** 2, axis=2)
        return np.where(np.isnan(power[:, 0]), UNKNOWN, distances.argmin(axis=1))


def cluster(name: str, power: Array, count: int | None, seed: int) -> LoadStates:
    """Find a load's states by K-means on rows of watts and var; on watts if most var are NaN.

    With no `count`, take the fewest states that leave an error of 15% of the load's power, both
    as root mean squares. A load never gets more states than it has different readings.
    """
    points = power[~np.isnan(power[:, 0])].astype(np.float64)
    if not len(points):
        raise WattsplitError(
            f"gated-seq2seq needs readings of {name!r} at the same times as a mains, and has none. "
            f"Leave it out of {wording.option('appliances')}, "
            "or use the method unet, which learns from plugs' logs."
        )
    both = ~np.isnan(points).any(axis=1)
    points = points[both] if both.mean() >= 0.5 else points[:, :1]
    if len(points) > _MOST_POINTS:
        points = np.random.default_rng(seed).choice(points, _MOST_POINTS, replace=False)
    most = min(count or MOST_CHOSEN, len(np.unique(points.round(1), axis=0)))
    for size in range(most if count else 1, most + 1):
        means = KMeans(size, n_init=3, random_state=seed).fit(points)
        if means.inertia_ <= _TOLERANCE**2 * np.square(points).sum():
            break
    centres = means.cluster_centers_.round(2)  # the last digits depend on the order of threads
    return LoadStates(name, centres[np.abs(centres[:, 0]).argsort()].astype(np.float32))


def find_states(
    sites: Sequence[Site], names: Sequence[str], counts: Mapping[str, int], seed: int
) -> list[LoadStates]:
    """Cluster each load's training rows. `counts` fixes the number of states of some."""
    if unknown := [name for name in counts if name not in names]:
        raise WattsplitError(
            f"{wording.option('states')} names {unknown[0]!r}, which is not among the loads to "
            f"learn. Choose from: {', '.join(names)}."
        )
    rows = (np.concatenate([_power(s, name)[s.trainable] for s in sites]) for name in names)
    pairs = zip(names, rows, strict=True)
    return [cluster(name, power, counts.get(name), seed) for name, power in pairs]


def label_site(site: Site, loads: Sequence[LoadStates]) -> Classes:
    """Return every load's state `[steps, loads]` (equation 3)."""
    return np.stack([load.nearest(_power(site, load.name)) for load in loads], axis=1)


def _power(site: Site, name: str) -> Array:
    return site.stack_watts([name, f"{name}_reactive"]).T


@dataclass(frozen=True, eq=False)
class Codebook:
    """The joint code (equation 4): a number for each combination of states seen in training."""

    states: Classes  # [codes, loads]

    @classmethod
    def of(cls, states: Classes) -> "Codebook":
        """Number the different rows of `[steps, loads]` in which every load's state is known."""
        return cls(np.unique(states[(states != UNKNOWN).all(axis=1)], axis=0))

    def __len__(self) -> int:
        return len(self.states)

    def encode(self, states: Classes) -> Classes:
        """Return the code of each row of `[steps, loads]`."""
        codes = {tuple(row): code for code, row in enumerate(self.states.tolist())}
        return np.array([codes.get(tuple(row), UNKNOWN) for row in states.tolist()], np.int64)

    def coverage(self, states: Classes) -> float:
        """Return the share of the rows with any sub-meter's reading that have a code."""
        codes = self.encode(states[(states != UNKNOWN).any(axis=1)])
        return float(np.mean(codes != UNKNOWN)) if len(codes) else 0.0
