"""What a model says about itself: the readable part of its file."""

from itertools import combinations
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, model_validator

from wattsplit.model.inputs import INPUTS
from wattsplit.readings import HOUR, MAINS, Finding, is_appliance

FORMAT_VERSION = 2
MAX_APPLIANCES = 256
MAX_NETWORKS = 16
MAX_NAMED_LOADS = 32

Sign = Literal["load", "generation", "both"]
Size = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Step = Annotated[int, Field(ge=1, le=86400)]
# What a machine's runs have in common: each of `second_look.grouping.STATISTICS`, by its name.
Signature = dict[str, Annotated[float, Field(ge=-100, le=100)]]


def _not_reserved(name: str) -> str:
    if not is_appliance(name):
        raise ValueError(f"{name!r} cannot be an appliance")
    return name


Name = Annotated[str, AfterValidator(_not_reserved)]


class Record(BaseModel):
    """Plain, frozen, checked data."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Spread(Record):
    """For periods this long: the doubt's factors for a 90% range (`splitting.ranges`)."""

    days: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    below: Size
    above: Size
    hidden: Size = 0.0  # added above: this share of the other parts, for a load missed altogether
    unfound: Size | None = None  # in place of `hidden`, where the part has no energy


class Appliance(Record):
    """One output of a network."""

    name: Name
    sign: Sign
    on_w: float  # above this magnitude it counts as running
    mean_w: Size = 0.0  # its mean magnitude in training
    max_step: Step | None = None  # if it cannot be seen at all the steps that its network serves
    min_step: Step = 1  # on a finer meter, other appliances of the model stand for it
    by_hour: bool = True  # else it is right by the month, but not in when it runs
    in_business: bool = False  # a model for homes looks for it in a business too
    min_sure_w: Size = 0.0  # with less of either (`splitting.ranges.sureness`), it is not found
    min_sure_share: Size = 0.0
    spreads: tuple[Spread, ...] = ()  # by length of period, shortest first
    validated_on: Literal["real sites", "added runs", "own data"] | None = None


class NamedLoad(Record):
    """A machine that the second look found at one site, and that the user gave a name."""

    name: Name
    signature: Signature


class Architecture(Record):
    """Which code can rebuild a network from its `settings` and weights. Splitting needs none."""

    name: str
    version: Annotated[int, Field(ge=1)]  # raised when older weights no longer fit that code


FROM_MARKS = Architecture(name="marks", version=1)  # that of a lesson from marked runs


class SurveyCard(Record):
    """What a network is told of a site, and says of it, after surveying the whole file."""

    traits: tuple[str, ...]  # what a site may have or be, in the order of the network's vector
    kinds: dict[str, tuple[str, ...]]  # a use that gets the name of just one of these traits
    found_above: dict[str, float]  # the chance from which each use, and each other trait, counts
    floor_spreads: tuple[Spread, ...] = ()  # for its always-on power

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        kinds = {kind for own in self.kinds.values() for kind in own}
        whole = all(self.kinds.values()) and kinds | {"business", "south"} <= {*self.traits}
        if not whole or {*self.found_above} != {*self.kinds, *self.traits} - kinds:
            raise ValueError("its survey's traits, kinds and thresholds do not match")
        return self


class Group(Record):
    """Appliances whose sum has a range of its own, since they are mistaken for each other."""

    members: tuple[str, ...]
    spreads: tuple[Spread, ...] = ()


class NetworkCard(Record):
    """How to feed one network, and what comes out.

    A network maps `[1, inputs, steps]` to watts `[1, appliances, steps]`. It is given a multiple
    of `stride` steps, starting on a multiple of it, and no output depends on an input more than
    `context` steps away. So chunks of a long file join without seams.

    With `block`, a second output `[1, 2 * appliances, steps / block]` is the network's doubt: for
    each appliance the share of its watts that it expects to be false, then the watts that it
    expects to have missed.

    With a `survey`, its inputs are those of `model.survey`, and it also takes the vector `site`.

    A `base` network was made with the model. A `taught` one was added for one site, in the model's
    `lesson` of that number: it sees the site at its true size, and is never ruled out.
    """

    step: Step
    max_step: Step  # the coarsest meter that it was trained for
    min_seconds: Annotated[int, Field(ge=0)] = 0  # of readings, for a home to be searched with it
    appliances: Annotated[tuple[Appliance, ...], Field(min_length=1, max_length=MAX_APPLIANCES)]
    role: Literal["base", "taught"] = "base"
    lesson: Annotated[int, Field(ge=0)] = 0
    architecture: Architecture | None = None
    inputs: tuple[str, ...] = (MAINS,)
    zone: str | None = None  # that of the calendar inputs in training
    context: Annotated[int, Field(ge=0, le=1 << 17)] = 0
    stride: Annotated[int, Field(ge=1, le=1 << 17)] = 1
    block: Annotated[int, Field(ge=1)] | None = None  # steps; it divides the stride
    chunk: Annotated[int, Field(ge=1, le=1 << 17)] = 1 << 15  # steps at a time
    survey: SurveyCard | None = None
    settings: dict[str, JsonValue] = Field(default_factory=dict)  # to rebuild it for training

    @property
    def names(self) -> list[str]:
        return [appliance.name for appliance in self.appliances]

    @property
    def taught(self) -> bool:
        return self.role == "taught"

    @property
    def rank(self) -> tuple[int, int]:
        """The lowest answers for an appliance: the finest network, then the latest lesson."""
        return self.step, -self.lesson

    def max_step_of(self, appliance: Appliance) -> int:
        return min(self.max_step, appliance.max_step or self.max_step)

    def sees(self, appliance: Appliance, step: int) -> bool:
        """Return whether it answers for an appliance on a meter that is read at this step."""
        return appliance.min_step <= step <= self.max_step_of(appliance)

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.survey and (self.step != HOUR or not self.block):
            raise ValueError("a network with a survey must be hourly, and give its doubt")
        if self.inputs[:1] != (MAINS,) or not set(self.inputs) <= set(INPUTS):
            raise ValueError(f"inputs must begin with mains and be among {', '.join(INPUTS)}")
        if self.block and self.stride % self.block:
            raise ValueError("the block must divide the stride")
        if self.taught != (self.lesson > 0):
            raise ValueError("a taught network, and no other, has a lesson from 1 up")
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
    networks: Annotated[tuple[NetworkCard, ...], Field(min_length=1, max_length=MAX_NETWORKS)]
    for_homes: bool = False  # made for any home: it tells homes from businesses, and has always_on
    always_on: tuple[Spread, ...] = ()
    groups: dict[str, Group] = Field(default_factory=dict)
    named: Annotated[tuple[NamedLoad, ...], Field(max_length=MAX_NAMED_LOADS)] = ()
    renamed: dict[str, Name] = Field(
        default_factory=dict
    )  # appliances, and the parts that hold them
    validation: dict[str, Scores] = Field(default_factory=dict)
    findings: tuple[Finding, ...] = ()  # about the training data
    training: tuple[TrainingSite, ...] = ()

    @property
    def appliances(self) -> dict[str, Appliance]:
        """Each appliance, as its latest lesson describes it, or else its finest network."""
        found: dict[str, Appliance] = {}
        for network in sorted(self.networks, key=lambda network: (-network.lesson, network.step)):
            for appliance in network.appliances:
                found.setdefault(appliance.name, appliance)
        return found

    @property
    def given_names(self) -> list[str]:
        """The names that the user has given to loads, and to appliances."""
        return [*dict.fromkeys([*(load.name for load in self.named), *self.renamed.values()])]

    @property
    def max_step(self) -> int:
        """The coarsest step [s] that the model can split."""
        return max(network.max_step for network in self.networks)

    def steps_of(self, name: str) -> tuple[int, int]:
        """Return the finest and the coarsest step [s] at which an appliance can be found."""
        own = [(n, a) for n in self.networks for a in n.appliances if a.name == name]
        return min(a.min_step for _, a in own), max(n.max_step_of(a) for n, a in own)

    def appliances_at(self, step: int) -> list[str]:
        """Return the appliances that can be found in readings this many seconds apart."""
        found = {a.name for n in self.networks for a in n.appliances if n.sees(a, step)}
        return [name for name in self.appliances if name in found]

    @model_validator(mode="after")
    def _peers_agree(self) -> Self:
        """Networks of one rank that share an appliance are averaged, so neither may differ."""
        for a, b in combinations(self.networks, 2):
            promises = [(n.appliances, n.max_step, n.min_seconds) for n in (a, b)]
            if a.rank == b.rank and {*a.names} & {*b.names} and promises[0] != promises[1]:
                raise ValueError("networks that are averaged must describe the same appliances")
        return self
