"""Money and findings: plain functions of a Split."""

from wattsplit.insight.billing import bill
from wattsplit.insight.findings import find_insights
from wattsplit.insight.habits import day_pattern, runs, week_pattern
from wattsplit.insight.results import Bill, Insight, summarise
from wattsplit.insight.schedule import OpeningHours
from wattsplit.insight.tariff import Tariff
from wattsplit.insight.tariff_file import as_tariffs, load_tariff, parse_tariff

__all__ = [
    "Bill",
    "Insight",
    "OpeningHours",
    "Tariff",
    "as_tariffs",
    "bill",
    "day_pattern",
    "find_insights",
    "load_tariff",
    "parse_tariff",
    "runs",
    "summarise",
    "week_pattern",
]
