"""What the HTTP API takes and gives."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, field_validator

from wattsplit.decimals import parse_number
from wattsplit.errors import WattsplitError
from wattsplit.insight.schedule import parse_hours
from wattsplit.model.card import MAX_APPLIANCES
from wattsplit.splitting import Site
from wattsplit.web import limits
from wattsplit.web.wording import for_page

Text = Annotated[str, Field(max_length=1000)]
Number = Annotated[float, BeforeValidator(parse_number)]
Names = Annotated[list[Text], Field(max_length=256)]
READING = {"unit", "cumulative", "meter", "column", "tz", "date_order", "multiplier"}
READING |= {"stamps", "kind", "max_kw"}
EQUIPMENT = {"battery", "battery_kw", "efficiency", "solar", "tilt", "azimuth", "production_kw"}
EQUIPMENT |= {"cost"}
Role = Literal["weather", "production"]  # of a file beside the meter's


def _not_negative(amount: float) -> float:
    if amount < 0:
        raise WattsplitError(f"it is {amount:g}. Give it without a minus.")
    return amount


def _readable_hours(text: str) -> str:
    parse_hours(text)
    return text


Amount = Annotated[Number, AfterValidator(_not_negative)]


class Prices(BaseModel):
    """A simple tariff. `price` holds outside `night_hours`, which are on the clock of `tz`."""

    model_config = ConfigDict(extra="forbid")

    price: Number | None = None
    night_price: Amount | None = None
    night_hours: Annotated[Text, AfterValidator(_readable_hours)] | None = None
    export_price: Amount | None = None
    daily_charge: Amount | None = None
    currency: Annotated[str, Field(max_length=8)] | None = None
    tz: Text | None = None


class TariffFile(BaseModel):
    """A tariff in TOML."""

    name: Text
    text: str


class Settings(Prices):
    """The options of `wattsplit split`, `compare` and `what-if`, and typed prices."""

    unit: Text | None = None
    cumulative: bool = False
    meter: Text | None = None
    column: Text | None = None
    date_order: Text | None = None
    stamps: Text | None = None
    kind: Text | None = None
    multiplier: Number | None = None
    max_kw: Number | None = None
    price_first: bool = False  # typed prices give the report's costs, even beside tariff files
    site: Site | None = None
    opening_hours: Text | None = None
    has: Names = []
    has_not: Names = []
    circuit: Names = []  # each is COLUMN=NAME
    mains_only: bool = False  # the circuits' names are then kept for later
    start: Text | None = None
    end: Text | None = None
    change: Text | None = None
    place: Text | None = None
    battery: Number | None = None
    battery_kw: Number | None = None
    efficiency: Number | None = None
    solar: Number | None = None
    tilt: Number | None = None
    azimuth: Number | None = None
    production_kw: Number | None = None
    cost: Number | None = None


class Changes(Settings):
    """The settings of a split that is here. `tariffs` replace the files that it has."""

    tariffs: Annotated[list[TariffFile], Field(max_length=limits.TARIFFS)] = []


class Upload(Settings):
    """One meter's file or files, with any tariffs and a model file."""

    file: list[UploadFile]
    tariff: Annotated[list[UploadFile], Field(max_length=limits.TARIFFS)] = []
    model: UploadFile | None = None


class PageMark(BaseModel):
    """One run of an appliance. A time with no offset is on the site's own clock."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    appliance: Annotated[str, Field(max_length=100)]
    start: datetime
    end: datetime


class Marks(BaseModel):
    """All the marks of a split. They replace any earlier ones."""

    model_config = ConfigDict(extra="forbid")

    marks: Annotated[list[PageMark], Field(max_length=limits.MARKS)]


class Lesson(Marks):
    """Marks to teach: at least one, and each with a name."""

    @field_validator("marks")
    @classmethod
    def _are_named(cls, marks: list[PageMark]) -> list[PageMark]:
        if not marks or not all(mark.appliance for mark in marks):
            raise WattsplitError("mark at least one run, and name the appliance of each.")
        return marks


class NewNames(BaseModel):
    """New names for some of a split's parts. Parts that get the same name are merged."""

    model_config = ConfigDict(extra="forbid")

    names: Annotated[dict[str, str], Field(max_length=MAX_APPLIANCES)]


class Question(BaseModel):
    """What the file does not say. Answer by setting `option`, usually to one of `choices`."""

    message: str
    option: str
    choices: list[str]
    meanings: dict[str, str] = {}  # what the file comes to under a choice
    names: dict[str, str] = {}  # what else the file calls a choice


class Status(BaseModel):
    """Where a split stands. `result` is what `wattsplit split --json` prints."""

    id: str
    state: Literal["queued", "running", "question", "failed", "done"]
    stage: str = ""
    progress: float = 0
    question: Question | None = None
    error: str | None = None
    result: dict[str, Any] | None = None

    def for_page(self) -> "Status":
        """Return it in the page's words, and without the result, which the page does not read."""
        if question := self.question:
            question = question.model_copy(update={"message": for_page(question.message)})
        error = self.error and for_page(self.error)
        return self.model_copy(update={"question": question, "error": error, "result": None})
