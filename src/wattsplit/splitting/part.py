"""A part: one column of a split, whatever its figures come from."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from wattsplit.appliances import ALWAYS_ON, Kind, kind_of
from wattsplit.model import Model
from wattsplit.model.card import Appliance, Sign, Spread
from wattsplit.readings import HOUR
from wattsplit.splitting.profile import SiteProfile
from wattsplit.splitting.ranges import Doubt

# The `floor` is the always-on load, and the `rest` is what the other parts leave of the meter.
Source = Literal["estimated", "taught", "measured", "discovered", "floor", "rest"]


@dataclass(frozen=True, eq=False)
class Part:
    """All that is known of a part but its watts. Its range follows from `doubts` and `spreads`."""

    name: str
    source: Source
    sign: Sign = "load"
    max_step: float = math.inf  # the coarsest readings [s] in which it can be seen
    on_w: float = 0.0  # above this magnitude it counts as running
    spreads: tuple[Spread, ...] = ()
    doubts: tuple[Doubt, ...] = ()  # one for each stretch that sees it
    validated_on: str | None = None
    chance: float | None = None  # that the site has it, where that is known
    denied: bool = False  # the user said that the site lacks it
    min_step: int = 1  # on finer readings, other parts stand for it
    by_hour: bool = True  # else it is right by the month, but not in when it runs
    use: str | None = None  # such as `heating`, if the part is only a guess at its kind
    columns: tuple[str, ...] = ()  # of the file, where it is measured

    @property
    def measured(self) -> bool:
        """Whether it is read from the file. Its doubts are then what its gaps may hold."""
        return self.source == "measured"

    @property
    def title(self) -> str:
        """The name by which people are told of it."""
        return self.use or self.name

    def sees(self, step: int) -> bool:
        """Return whether it has a figure where readings are this many seconds apart."""
        return self.min_step <= step <= self.max_step

    def described_by(self, own: Appliance) -> Self:
        """Return the part as the network that answers for it describes it."""
        facts = {"sign", "on_w", "spreads", "validated_on", "by_hour"}
        return replace(self, **{name: getattr(own, name) for name in facts})

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.name)

    @property
    def is_appliance(self) -> bool:
        """Whether it is a machine, with runs and a routine."""
        return self.source != "rest" and not self.kind.steady


@dataclass(frozen=True)
class PartGroup:
    """Parts whose sum is surer than any of them, and has a range of its own."""

    members: tuple[str, ...]
    spreads: tuple[Spread, ...]
    chance: float | None = None  # known where just one member is named, as the likeliest


def groups_of(model: Model, profile: SiteProfile, parts: Collection[str]) -> dict[str, PartGroup]:
    """Return the model's groups of which a site has parts."""
    chances = profile.survey.chances if profile.survey else {}
    return {
        name: PartGroup(members, group.spreads, chances.get(name))
        for name, group in model.card.groups.items()
        if (members := tuple(member for member in group.members if member in parts))
    }


def parts_of(model: Model) -> dict[str, Part]:
    """Return every part that a model can give, but for `other`."""
    card, parts = model.card, {}
    taught = {name for network in card.networks if network.taught for name in network.names}
    for name, own in card.appliances.items():
        source: Source = "taught" if name in taught else "estimated"
        finest, coarsest = card.steps_of(name)
        parts[name] = Part(name, source, min_step=finest, max_step=coarsest).described_by(own)
    if card.for_homes:  # unless the model learnt it from a sub-meter
        parts.setdefault(ALWAYS_ON, Part(ALWAYS_ON, "floor", max_step=HOUR, spreads=card.always_on))
    return parts


def sought(parts: Iterable[Part], profile: SiteProfile, *steps: int) -> list[Part]:
    """Return the parts that are looked for at a site that is read at these steps."""
    parts = [part for part in parts if part.source != "floor" or profile.always_on_w is not None]
    return [
        part for part in parts if any(map(part.sees, steps)) and part.name not in profile.ruled_out
    ]
