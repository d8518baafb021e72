"""What a stream's caller hands over, as plain numbers or a one-line error."""

import math
from datetime import datetime
from numbers import Integral, Real

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wattsplit.errors import WattsplitError

Time = float | datetime


def to_seconds(time: object) -> float:
    if isinstance(time, datetime) and time.tzinfo is not None:
        return time.timestamp()
    if isinstance(time, Real) and math.isfinite(time):
        return float(time)
    raise WattsplitError(f"{time!r} is no instant. Give a time with its zone, or Unix seconds.")


def to_watts(watts: object) -> float:
    if isinstance(watts, Real):
        return float(watts)
    raise WattsplitError(f"{watts!r:.60} is no power. Give a number of watts, or NaN.")


def to_rows(
    watts: pd.Series | pd.DataFrame, phases: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the Unix seconds of each row, and the watts as `[rows, phases]`."""
    time = getattr(watts, "index", None)
    if not isinstance(time, pd.DatetimeIndex) or time.tz is None or time.hasnans:
        raise WattsplitError("each reading needs a time and zone. Give a zone-aware DatetimeIndex.")
    try:
        rows = pd.DataFrame(watts).to_numpy(np.float64, na_value=np.nan)
    except (ValueError, TypeError) as error:
        raise WattsplitError("the readings are not all numbers. Give watts, or NaN.") from error
    if rows.shape[1] != phases:
        raise WattsplitError(
            f"the readings have {rows.shape[1]} column(s), and the stream {phases} phase(s). "
            "Give a column for each phase."
        )
    return (time - pd.Timestamp(0, tz="UTC")).total_seconds().to_numpy(), rows


def check_range(name: str, value: float, least: float, most: float, kind: type = Real) -> None:
    if not (isinstance(value, kind) and least <= value <= most):
        number = "a whole number" if kind is Integral else "a number"
        raise WattsplitError(f"{name} is {value}. Give {number} from {least} to {most}.")
