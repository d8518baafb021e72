"""What names give away: that a file is less than a site's main meter."""

from pathlib import Path

from wattsplit.formats.containers import stem_of
from wattsplit.formats.vocabulary import meaning_of
from wattsplit.readings import MAINS, Finding, Readings
from wattsplit.readings.columns import METER


def name_hints(readings: Readings, files: list[Path]) -> list[Finding]:
    """Say so when the headers, or the one file's name, suggest a phase, an appliance or solar."""
    labels = [origin.label for origin in readings.origins if origin.column in METER]
    if not labels or labels == [MAINS]:
        return []
    for names in (labels, [stem_of(file.name) for file in files if len(files) == len(labels) == 1]):
        meanings = [meaning_of(name) for name in names]
        flows = {meaning.flow for meaning in meanings}
        marks = ("phase", "letter") if names is labels else ("phase",)
        if flows == {"appliance"}:
            kind, what = "one_appliance", "one appliance"
        elif names is not labels and any(meaning.has("fuel") for meaning in meanings):
            kind, what = "gas", "gas"
        elif flows == {"production"} and names is labels and not meanings[0].has("consumption"):
            kind, what = "solar_register", "a solar register"
        elif len({m.part for m in meanings}) == 1 and all(
            m.has(*marks) and m.part not in ("3 phase", "phase", "1 phase") for m in meanings
        ):
            kind, what = "one_phase", "one phase"
        else:
            continue
        message = f'{readings.name} looks like {what} ("{names[0]}"), not the main meter.'
        return [Finding(kind, message)]
    return []
