"""Dynamic prices, from a table as a supplier or an exchange hands it out."""

from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path

from wattsplit.readings.resample import Floats
from wattsplit.readings.steps import Ticks


@dataclass(frozen=True, eq=False)
class PriceSeries:
    path: Path
    starts: Ticks
    ends: Ticks
    values: Floats


def read_prices(
    path: Path, zone: tzinfo, column: str | None, unit: str | None, date_order: str | None
) -> PriceSeries:
    raise NotImplementedError
