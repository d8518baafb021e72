"""Prices for a report on a home's meter."""

from collections.abc import Sequence

from wattsplit.home_assistant.dashboard import Setup
from wattsplit.insight import Tariff


def tariffs_for(setup: Setup, given: Sequence[Tariff]) -> list[Tariff]:
    """Return those given, or else the dashboard's fixed price, in Home Assistant's currency."""
    tariffs = given or ([Tariff.flat(setup.price)] if setup.price and setup.price > 0 else [])
    return [t.model_copy(update={"currency": t.currency or setup.currency}) for t in tariffs]
