"""The tariffs of an upload: its files, and the one that is typed into the form."""

import json
from typing import Any

from fastapi import UploadFile

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.formats import UnclearError
from wattsplit.formats.containers.text import to_utf8
from wattsplit.insight import Tariff, parse_tariff
from wattsplit.insight.billing.tariff_file import MAX_BYTES
from wattsplit.readings import Readings
from wattsplit.web.schemas import Changes, Prices, TariffFile
from wattsplit.web.uploads import file_name


def received(part: UploadFile) -> TariffFile:
    """Return an uploaded tariff as text, or refuse it."""
    name, data = file_name(part), part.file.read(MAX_BYTES + 1)
    parse_tariff(data, name)
    return TariffFile(name=name, text=to_utf8(name, data).decode())


def written(prices: Prices, zone: str | None) -> TariffFile:
    """Return typed prices as a tariff's file. `zone` is the clock of the night hours."""
    if prices.price is None:
        raise WattsplitError("price: fill it in too. It holds whenever the night price does not.")
    if (prices.night_price is None) != (prices.night_hours is None):
        raise WattsplitError("a night price and its hours go together. Give both, or neither.")
    if prices.night_hours and not zone:
        raise UnclearError(f"the night hours need the site's clock. {wording.add_zone()}.", "tz")
    Tariff.flat(prices.price)  # which refuses a price that cannot be one
    top = {"format_version": 1, "name": "Your prices", "currency": prices.currency}
    tables: dict[str, dict[str, Any]] = {
        "": top | {"zone": prices.night_hours and zone},
        "[import]": {"price": prices.price},
        "[[import.periods]]": {"hours": prices.night_hours, "price": prices.night_price},
        "[export]": {"price": prices.export_price},
        "[standing]": {"per_day": prices.daily_charge},
    }
    blocks = []
    for title, table in tables.items():
        given = {key: value for key, value in table.items() if value is not None}
        if lines := [f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in given.items()]:
            blocks.append("\n".join([title, *lines]).strip())
    return TariffFile(name="my-tariff.toml", text="\n\n".join(blocks) + "\n")


def parsed(file: TariffFile) -> Tariff:
    return parse_tariff(file.text.encode(errors="replace"), file.name)


def tariffs_of(settings: Changes, readings: Readings) -> list[Tariff]:
    """Return all the tariffs, first the one that prices the report."""
    files, typed = [parsed(file) for file in settings.tariffs], []
    given = settings.model_dump(include=set(Prices.model_fields) - {"tz"}, exclude_none=True)
    if set(given) == {"price"}:
        typed = [Tariff.flat(given["price"])]
    elif set(given) - {"currency"}:
        # Stamps with no zone are local time already, so any zone bills them alike.
        local = "UTC" if getattr(readings.table.index, "tz", None) is None else None
        typed = [parsed(written(settings, settings.tz or readings.zone or local))]
    return [*typed, *files] if settings.price_first else [*files, *typed]
