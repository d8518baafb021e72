"""What the second look has learnt of a site."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wattsplit.model.card import Name, Record, Signature, Size, Step
from wattsplit.readings import Array
from wattsplit.second_look.candidates import FINE_STEP, LONGEST, NEARBY
from wattsplit.second_look.grouping import STATISTICS
from wattsplit.second_look.tracing import MARGIN

Share = Annotated[float, Field(ge=0, le=1)]


class Load(Record):
    """A machine that is followed by its signature. Several may make up one part."""

    name: Name
    source: Literal["discovered", "estimated", "taught"]  # no name, a model's, or the user's
    group: Annotated[int, Field(ge=0)]  # its place among the signatures
    level_w: Size
    mean_w: Size  # over all the readings that it was found in
    kind: str  # the likeliest of `verdicts.KINDS`
    chance: Share  # that it is of that kind
    purity: Share  # of its energy, that is expected to be one machine's
    booked: dict[str, Share] = Field(default_factory=dict)  # of it, by each hourly appliance


class Look(Record):
    """Given this, the second look at a row depends only on the readings within its `reach`."""

    step: Step  # at which the mains is looked at; coarser stretches are left as they are
    signatures: tuple[Signature, ...]
    appliances: tuple[Signature, ...]  # one for each of `candidates.APPLIANCES`
    fridge: Signature | None = None
    fridge_weight: Share = 0.0  # of its trace, against the fine network's estimate
    fridge_gain: Size = 1.0  # on the trace
    loads: tuple[Load, ...] = ()
    # For an hourly appliance that loads stand for: the share of its other watts that still counts.
    remainders: dict[str, Share] = Field(default_factory=dict)

    @property
    def fine(self) -> bool:
        return self.step <= FINE_STEP


def reach(step: int) -> int:
    """Return the furthest [s] that a reading or a fine estimate bears on a look at that step."""
    return LONGEST + NEARBY + MARGIN * max(step, FINE_STEP)


def as_array(signatures: Sequence[Signature]) -> Array:
    """Return `[statistics, groups]`. A statistic that a stored signature lacks is 0."""
    rows = [[signature.get(name, 0) for signature in signatures] for name in STATISTICS]
    return np.array(rows, np.float32).reshape(len(STATISTICS), -1)


def as_signatures(array: Array) -> tuple[Signature, ...]:
    return tuple(dict(zip(STATISTICS, own, strict=True)) for own in array.T.tolist())
