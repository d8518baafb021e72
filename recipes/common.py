"""What the recipes share: where the data lies, its scorer, and tables in Markdown."""

import os
import runpy
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Table = dict[str, dict[str, Any]]  # cells by row and column


def data_folder() -> Path:
    return Path(os.environ["WATTSPLIT_DATA"])


@cache
def scorecard() -> dict[str, Any]:
    return runpy.run_path(str(data_folder() / "scorecard.py"))


def show(title: str, rows: Table) -> None:
    table = pd.DataFrame.from_dict(rows, orient="index").fillna("")
    lines = [["", *table.columns], ["---"] * (len(table.columns) + 1), *table.itertuples()]
    print(f"\n{title}\n", *(f"| {' | '.join(map(str, line))} |" for line in lines), sep="\n")


def percent(share: float) -> str:
    return "" if np.isnan(share) else f"{share:.0%}"
