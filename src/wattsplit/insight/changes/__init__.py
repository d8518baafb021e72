"""What changed: months side by side, loads that came or went, and abnormal days."""

from dataclasses import asdict, dataclass
from typing import Any

from wattsplit.insight.billing.tariff_file import TariffSource
from wattsplit.insight.changes.abnormal import AbnormalDays, abnormal_days
from wattsplit.insight.changes.loads import load_changes
from wattsplit.insight.changes.months import MonthChange, month_changes
from wattsplit.insight.findings.study import Insight, Study
from wattsplit.splitting import Split


@dataclass(frozen=True)
class Changes:
    """What changed within a split's period. It is false if nothing did. Each item has a `message`.

    Attributes:
        months: Months that differ from those that they are set against.
        loads: Loads whose use changed.
        days: Abnormal days, the largest first.
    """

    months: list[MonthChange]
    loads: list[Insight]
    days: list[AbnormalDays]

    def __bool__(self) -> bool:
        return bool(self.months or self.loads or self.days)

    def to_dict(self) -> dict[str, Any]:
        """Return the changes as plain data, ready for JSON."""
        return asdict(self)


def find_changes(split: Split, tariff: TariffSource | None = None) -> Changes:
    """Return what changed within a split's period.

    Args:
        split: What `wattsplit.split` returned.
        tariff: A `Tariff`, its file or the price of one kWh, for what each load's change costs.

    Returns:
        The months that differ, the loads that changed and the abnormal days.

    Raises:
        WattsplitError: The tariff cannot be read, or cannot price this period.
    """
    study = Study.of(split, tariff)
    return Changes(month_changes(study), load_changes(study), abnormal_days(study))
