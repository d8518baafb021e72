"""What a model says about itself: the readable part of its file."""

from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from wattsplit.model.inputs import INPUTS
from wattsplit.readings import MAINS, Finding, is_appliance

FORMAT_VERSION = 1
MAX_APPLIANCES = 256

Sign = Literal["load", "generation", "both"]
Step = Annotated[int, Field(ge=1, le=86400)]


class Record(BaseModel):
    """Plain, frozen, checked data."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Appliance(Record):
    """One output of a network."""

    name: str
    sign: Sign
    on_w: float  # above this magnitude it counts as running

    @field_validator("name")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if not is_appliance(name):
            raise ValueError(f"{name!r} cannot be an appliance")
        return name


class NetworkCard(Record):
    """How to feed one network, and what comes out.

    A network maps `[1, inputs, steps]` to watts `[1, appliances, steps]`. It is given a multiple
    of `stride` steps, starting on a multiple of it, and no output depends on an input more than
    `context` steps away. So chunks of a long file join without seams.
    """

    step: Step
    max_step: Step  # the coarsest meter that it was trained for
    appliances: Annotated[tuple[Appliance, ...], Field(min_length=1, max_length=MAX_APPLIANCES)]
    inputs: tuple[str, ...] = (MAINS,)
    zone: str | None = None  # that of the calendar inputs in training
    context: Annotated[int, Field(ge=0, le=1 << 17)] = 0
    stride: Annotated[int, Field(ge=1, le=1 << 17)] = 1
    chunk: Annotated[int, Field(ge=1, le=1 << 17)] = 1 << 15  # steps at a time
    settings: dict[str, JsonValue] = Field(default_factory=dict)  # to rebuild it for training

    @property
    def names(self) -> list[str]:
        return [appliance.name for appliance in self.appliances]

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.inputs[:1] != (MAINS,) or not set(self.inputs) <= set(INPUTS):
            raise ValueError(f"inputs must begin with mains and be among {', '.join(INPUTS)}")
        if len(set(self.names)) < len(self.names):
            raise ValueError("an appliance is named twice")
        if self.zone is not None:
            try:
                ZoneInfo(self.zone)
            except (ZoneInfoNotFoundError, OSError) as error:
                raise ValueError(f"unknown time zone {self.zone!r}") from error
        return self


class TrainingSite(Record):
    """One source of training data."""

    name: str
    days: float
    step: int
    appliances: tuple[str, ...]
    fingerprint: dict[int, str] = Field(default_factory=dict, repr=False)


class Scores(Record):
    """One appliance's estimate against its sub-meter. A score that is undefined is None."""

    on_w: float
    precision: float | None
    recall: float | None
    f1: float | None
    mae_w: float
    rmse_w: float
    accuracy: float | None
    energy_error: float | None
    true_kwh: float
    estimated_kwh: float
    hours: float


class Card(Record):
    """A model's description."""

    format_version: int = FORMAT_VERSION
    method: str
    seed: int
    credits: tuple[str, ...] = ()  # for the training data: who published it, on what terms
    networks: Annotated[tuple[NetworkCard, ...], Field(min_length=1, max_length=16)]
    validation: dict[str, Scores] = Field(default_factory=dict)
    findings: tuple[Finding, ...] = ()  # about the training data
    training: tuple[TrainingSite, ...] = ()

    @property
    def appliances(self) -> dict[str, Appliance]:
        return {a.name: a for network in self.networks for a in network.appliances}

    @property
    def max_step(self) -> int:
        """The coarsest step [s] that the model can split."""
        return max(network.max_step for network in self.networks)

    def appliances_at(self, step: int) -> list[str]:
        """Return the appliances that can be found in readings this many seconds apart."""
        found = (name for n in self.networks if step <= n.max_step for name in n.names)
        return list(dict.fromkeys(found))
