"""One quantity as a source logged it, before it is put on a clock."""

from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Literal

import numpy as np
import pandas as pd

from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Ticks

Kind = Literal["power", "energy", "counter"]


@dataclass(frozen=True, eq=False)
class Channel:
    """Stamped values in any order, and the column of Readings that they add to.

    Power is in watts; energy per interval and counters are in watt-hours. Voltage and the like
    count as power. Channels that share one `time` object are sorted together, once.
    """

    label: str  # its name in the source
    column: str
    time: pd.DatetimeIndex
    values: Floats
    kind: Kind = "power"
    lengths: Ticks | None = None  # of the rows, in microseconds, where the source states them
    end_stamps: bool = False
    held: bool = False  # logged on change
    zone: tzinfo | None = None  # of stamps that have none, where the source names it
    part: str = ""  # which phase or tariff register of its column it is
    phase: bool = False  # without it, the sum of its column is a gap
    sign: int = 1  # -1 takes it from its column
    unit: str = "W"  # in the source
    perhaps_counter: bool = False  # energy that is a counter if it only ever rises

    def positive(self) -> "Channel":
        """Return export or generation as positive, whichever way the source counts it."""
        above, below = (np.nansum(np.maximum(sign * self.values, 0)) for sign in (1, -1))
        return replace(self, values=0 - self.values) if above < 0.05 * below else self
