"""Everything that a split shows, in one list."""

from wattsplit.insight.results import Insight
from wattsplit.insight.schedule import OpeningHours
from wattsplit.insight.tariff import Tariff
from wattsplit.model import Split


def find_insights(
    split: Split, tariff: Tariff | None = None, opening_hours: OpeningHours | str | None = None
) -> list[Insight]:
    """Return the findings that the split's ranges support, those that matter most first."""
    return []
