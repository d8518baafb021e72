"""How well a rival reading of a meter's column fits, beside the one that was taken."""

from enum import IntEnum

from wattsplit.readings.types import Finding, Readings

DOUBTFUL = "doubtful_reading"  # the finding that states a reading which has a plausible rival


class Doubt(IntEnum):
    NONE = 0
    PLAUSIBLE = 1  # real sites give such files both ways, so the reading taken is stated
    LIKELY = 2  # so the user is asked

    @classmethod
    def of(cls, plausible: object, likely: object = False) -> "Doubt":
        return cls.LIKELY if likely else cls.PLAUSIBLE if plausible else cls.NONE


def doubts_about(readings: Readings) -> list[Finding]:
    """Return the notes that every result drawn from these readings must carry."""
    return [finding for finding in readings.findings if finding.name == DOUBTFUL]
