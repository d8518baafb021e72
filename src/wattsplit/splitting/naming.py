"""Giving parts the user's names, in a model that then finds them in other readings."""

from collections.abc import Mapping

from wattsplit import wording
from wattsplit.appliances import kind_of, label
from wattsplit.errors import WattsplitError
from wattsplit.model import Model
from wattsplit.model.archive import BUILTIN
from wattsplit.model.card import MAX_NAMED_LOADS, NamedLoad
from wattsplit.readings import is_appliance
from wattsplit.readings.names import name_key
from wattsplit.splitting.part import Part, parts_of
from wattsplit.splitting.result import Split

MAX_NAME = 60  # characters


def can_be_named(part: Part) -> bool:
    return part.is_appliance and part.sign == "load" and not part.measured


def naming_command(split: Split, part: str) -> str:
    """Return the command that names a part of this split, and keeps the names that it has."""
    flag, words = wording.FLAGS.option, ["wattsplit name METER"]
    if split.readings.appliances and not split.measured:
        words.append(flag("mains_only"))
    words.append(flag("part", f"{part}=NAME"))
    if split.model.card.given_names or split.model.sources != (BUILTIN,):
        return " ".join([*words, flag("model", "MODEL"), "-o NEW.wattsplit"])
    return " ".join([*words, "-o my.wattsplit"])


def with_names(split: Split, names: Mapping[str, str]) -> Model:
    """Return a split's model with new names for some of its parts. Those of one name are merged."""
    card, look = split.model.card, split.profile.look
    if not names:
        raise WattsplitError("no name was given. Give a part and its new name.")
    spelling = {name_key(name): name for name in (*card.appliances, *card.given_names)}
    spelling |= {name_key(own): n for n in split.parts for own in (label(n), n)}
    new: dict[str, str] = {}
    for old, text in names.items():
        name = spelling.setdefault(name_key(text), " ".join(text.split()))
        if new.setdefault(_part(split, spelling.get(name_key(old), old)).name, name) != name:
            raise WattsplitError(f"{old} is given two names. Keep one.")
        _check(name, split)

    named = [load.model_copy(update={"name": new.get(load.name, load.name)}) for load in card.named]
    # A load that joins another unnamed one must keep that one's id from changing, too.
    for old, name in ({name: name for name in new.values() if name in split.parts} | new).items():
        part = split.parts[old]
        if look and (old in new or part.source == "discovered"):
            fresh = (load for load in part.loads if load.source != "taught")
            named += [NamedLoad(name=name, signature=look.signatures[own.group]) for own in fresh]
    if len(named) > MAX_NAMED_LOADS:
        raise WattsplitError(
            f"a model holds at most {MAX_NAMED_LOADS} named loads. Keep a model for each site."
        )
    now = {appliance: card.renamed.get(appliance, appliance) for appliance in card.appliances}
    renamed = {own: new.get(name, name) for own, name in now.items() if new.get(name, name) != own}
    return split.model.with_networks(split.model.networks, named=named, renamed=renamed)


def with_names_of(named: Model, model: Model) -> Model:
    """Return `model` with the names that were given in another."""
    renamed = {own: name for own, name in named.card.renamed.items() if own in model.appliances}
    return model.with_networks(model.networks, named=named.card.named, renamed=renamed)


def _part(split: Split, name: str) -> Part:
    part = split.parts.get(name)
    if part and part.measured:
        raise WattsplitError(
            f'{name} is measured in the file. To rename it, give its column "{part.columns[0]}" '
            f"a name with {wording.option('circuits')}."
        )
    if not part or not can_be_named(part):
        choices = [own for own in split.found if can_be_named(split.parts[own])]
        raise WattsplitError(
            f"{split.readings.name} has no load {name!r} to name. "
            + (f"Choose from: {', '.join(choices)}." if choices else "None was found in it.")
        )
    return part


def _check(name: str, split: Split) -> None:
    if not (0 < len(name) <= MAX_NAME and name.isprintable() and "," not in name):
        raise WattsplitError(
            f"{name[:MAX_NAME]!r} is no name. Use 1 to {MAX_NAME} characters, with no comma."
        )
    part = split.parts.get(name) or parts_of(split.model).get(name)
    key = name_key(name)
    reserved = not is_appliance(key) or kind_of(name).steady or key in split.model.card.groups
    if reserved or (part and not can_be_named(part)):
        raise WattsplitError(f"{name!r} stands for something else here. Choose another name.")
