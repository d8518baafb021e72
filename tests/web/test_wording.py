import pytest

from wattsplit import wording
from wattsplit.web.wording import PAGE, for_page


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (wording.add_zone, "Fill in “Time zone”, such as Europe/Berlin"),
        (lambda: wording.add("date_order", "dmy"), "Set “Dates” to Day first"),
        (lambda: wording.leave_out("meter", "cumulative"), "Clear “Meter” and “Kind of values”"),
        (
            lambda: wording.choose("multiplier", {"1": "if it is", "40": "if not"}),
            "Choose 1 if it is, or 40 if not",
        ),
        (lambda: wording.outcomes("multiplier", {"1": "9 kWh in May"}), ""),
        (lambda: wording.option("unit", "kWh"), "“Unit” at kWh"),
        (lambda: wording.add("ca_file"), "Add --ca-file"),
        (lambda: "night_price: it is -1.", "“Night price”: it is -1."),
        (lambda: "my --unit.csv: --meter is no column.", "my --unit.csv: --meter is no column."),
        (lambda: f"Train it with {wording.command('train')}.", "Train it."),
    ],
)
def test_an_option_becomes_the_field_that_sets_it(message, words):
    with wording.used(PAGE):
        assert for_page(message()) == words
