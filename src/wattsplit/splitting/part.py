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
from wattsplit.second_look.learning import coarsest_step
from wattsplit.second_look.look import Load
from wattsplit.second_look.tracing import ON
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
    holds: tuple[str, ...] = ()  # the model's appliances whose estimates it is the sum of
    loads: tuple[Load, ...] = ()  # the machines in it that the second look follows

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
    """Return each appliance of a model as a part, and the always-on load."""
    card, parts = model.card, {}
    taught = {name for network in card.networks if network.taught for name in network.names}
    for name, own in card.appliances.items():
        source: Source = "taught" if name in taught else "estimated"
        finest, coarsest = card.steps_of(name)
        parts[name] = Part(name, source, min_step=finest, max_step=coarsest, holds=(name,))
        parts[name] = parts[name].described_by(own)
    if card.for_homes:  # unless the model learnt it from a sub-meter
        parts.setdefault(ALWAYS_ON, Part(ALWAYS_ON, "floor", max_step=HOUR, spreads=card.always_on))
    return parts


def as_named(parts: Iterable[Part], model: Model, profile: SiteProfile) -> list[Part]:
    """Return the parts under the user's names, together with the site's loads."""
    card, named, parts = model.card, dict[str, Part](), [*parts]
    uses = {part.name: part.use for part in parts}
    for part in parts:
        if name := card.renamed.get(part.name):
            part = replace(part, name=name, source="taught", use=None, chance=None)
        named[part.name] = _joined(named[part.name], part, profile) if part.name in named else part
    for own in card.named:
        on_w = ON * profile.scale * math.exp(own.signature.get("level", 0))
        named.setdefault(own.name, Part(own.name, "taught", "load", coarsest_step(own), on_w))
    for name in dict.fromkeys(load.name for load in profile.loads):
        named[name] = _with_loads(named.get(name), name, profile, model.judges.spreads)
    # Once one kind of a use is no guess any more, the others do not stand for that use either.
    known = {uses[own] for part in named.values() if not part.use for own in part.holds} - {None}
    return [replace(part, use=None) if part.use in known else part for part in named.values()]


def offered(model: Model, profile: SiteProfile | None = None) -> dict[str, Part]:
    """Return every part that a model can give, at a site or at any, but for `other`."""
    parts = as_named(parts_of(model).values(), model, profile or SiteProfile())
    return {part.name: part for part in parts}


def _joined(part: Part, other: Part, profile: SiteProfile) -> Part:
    """Return two parts as one, which is described as the one that was found."""
    if not any(map(profile.has, part.holds)):
        part, other = other, part
    return replace(
        part,
        holds=(*part.holds, *other.holds),
        doubts=(*part.doubts, *other.doubts),
        min_step=min(part.min_step, other.min_step),
        max_step=max(part.max_step, other.max_step),
        denied=part.denied and other.denied,
    )


def _with_loads(
    part: Part | None, name: str, profile: SiteProfile, spreads: tuple[Spread, ...]
) -> Part:
    """Return a part as its loads describe it, but for what its appliances' estimates add."""
    assert profile.look
    loads, step = tuple(load for load in profile.loads if load.name == name), profile.look.step
    on_w = ON * min(load.level_w for load in loads)
    own = Part(name, loads[0].source, max_step=step, on_w=on_w, spreads=spreads, loads=loads)
    if part is None or not part.holds:
        return own
    own = replace(own, holds=part.holds, max_step=max(step, part.max_step))
    if own.source == "estimated":
        own = replace(own, chance=max(part.chance or 0, *(load.chance for load in loads)))
    if not any(map(profile.has, part.holds)):
        return own
    if not part.use and {profile.look.remainders.get(held) for held in part.holds} == {0}:
        return replace(own, doubts=part.doubts)
    return replace(part, loads=loads, min_step=1, max_step=own.max_step, source=own.source)


def sought(parts: Iterable[Part], profile: SiteProfile, *steps: int) -> list[Part]:
    """Return the parts that are looked for at a site that is read at these steps."""
    parts = [part for part in parts if part.source != "floor" or profile.always_on_w is not None]
    allowed = (p for p in parts if p.loads or not p.holds or {*p.holds} - {*profile.ruled_out})
    return [part for part in allowed if any(map(part.sees, steps))]
