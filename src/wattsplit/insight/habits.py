"""When a part runs."""

from datetime import tzinfo

import pandas as pd

from wattsplit.model import Split


def runs(split: Split, part: str) -> pd.DataFrame:
    """Return a row for each run: `start`, `end`, `minutes`, `kwh`, `peak_w`."""
    raise NotImplementedError


def day_pattern(split: Split, zone: tzinfo | None = None) -> pd.DataFrame:
    """Return the mean watts of `mains` and each part (columns) in each `hour` of the day.

    `zone` places stamps that are in UTC; pass `tariff.tzinfo`. An hour with no readings is NaN.
    """
    raise NotImplementedError


def week_pattern(split: Split, zone: tzinfo | None = None) -> pd.DataFrame:
    """As `day_pattern`, in 168 rows indexed by `weekday` (Monday is 0) and `hour`."""
    raise NotImplementedError
