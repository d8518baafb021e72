"""Files and pandas objects to Readings."""

from pathlib import Path

import pandas as pd

from wattsplit.files import StrPath
from wattsplit.readings import MAINS, Readings, from_table

Source = Readings | pd.Series | pd.DataFrame | StrPath


def read(source: Source) -> Readings:
    """Return the readings in a file, a Series of watts, or a DataFrame."""
    if isinstance(source, Readings):
        return source
    if isinstance(source, pd.Series):
        return from_table(source.to_frame(MAINS))
    if isinstance(source, pd.DataFrame):
        return from_table(source.set_index("time") if "time" in source else source)
    return from_table(pd.read_parquet(source).set_index("time"), Path(source).name)
