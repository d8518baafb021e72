"""Everything that a split shows, in one list."""

from wattsplit.insight.billing.tariff_file import TariffSource
from wattsplit.insight.findings.drift import drifts
from wattsplit.insight.findings.idle import always_on, out_of_hours
from wattsplit.insight.findings.load_shifting import shifts
from wattsplit.insight.findings.peaks import peaks
from wattsplit.insight.findings.routine import routines
from wattsplit.insight.findings.study import Insight, Study
from wattsplit.insight.findings.used_together import links
from wattsplit.insight.schedule import OpeningHours
from wattsplit.splitting import Split


def find_insights(
    split: Split,
    tariff: TariffSource | None = None,
    opening_hours: OpeningHours | str | None = None,
) -> list[Insight]:
    """Return what a split shows that is worth knowing, as far as its ranges support it.

    Args:
        split: What `wattsplit.split` returned.
        tariff: A `Tariff`, its file or the price of one kWh. Without it, no money is given.
        opening_hours: When a business is open, like `"mon-fri 08:00-18:00; sat 09:00-13:00"`.

    Returns:
        Findings, each with a `message`. Drift comes first, then what could be saved, the most
        money first, then what only describes.

    Raises:
        WattsplitError: The tariff or the hours cannot be read, or the readings cannot be divided
            by those hours.
    """
    hours = OpeningHours.parse(opening_hours) if isinstance(opening_hours, str) else opening_hours
    study = Study.of(split, tariff)
    closed = out_of_hours(study, hours) if hours else ()
    savings = [*closed, *always_on(study), *shifts(study), *peaks(study)]
    savings.sort(key=lambda insight: -float(insight.evidence.get("money", 0)))
    return [*drifts(study), *savings, *links(study), *routines(study)]
