"""A split and a tariff to a Bill."""

from wattsplit.insight.results import Bill
from wattsplit.insight.tariff import Tariff
from wattsplit.model import Split


def bill(split: Split, tariff: Tariff) -> Bill:
    """Return what the split's period costs, and each part's share of it."""
    raise NotImplementedError
