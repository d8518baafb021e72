"""What competes in a benchmark: methods, which are trained, and models, which come trained."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from wattsplit.appliances import kind_of
from wattsplit.benchmark.folds import Fold
from wattsplit.errors import WattsplitError
from wattsplit.evaluation.fingerprint import trained_share
from wattsplit.evaluation.scoring import scored_table
from wattsplit.methods import Method, get_method
from wattsplit.model import Model, load_model
from wattsplit.readings import MAINS, Finding
from wattsplit.readings.names import name_key
from wattsplit.splitting import Split

FLOOR, BUILTIN = "always-off", "builtin"
Entrant = Method | Model
Entrants = str | Entrant | Sequence[str | Entrant] | Mapping[str, str | Entrant]


def named_entrants(given: Entrants) -> dict[str, Entrant]:
    """Return "always off" and then those given, each under the name that the results show."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        each = [given] if isinstance(given, str | Entrant) else given
        pairs = [(_name(own), own) for own in each]
    entrants: dict[str, Entrant] = {}
    for name, own in [(FLOOR, FLOOR), *pairs]:
        if name in entrants and name != own:
            raise WattsplitError(
                f"two methods are called {name!r}. Give them in a dictionary, under other names."
            )
        entrants[name] = _open(own)
    return entrants


def _name(entrant: str | Entrant) -> str:
    if isinstance(entrant, Model):
        return entrant.sources[0].name if len(entrant.sources) == 1 else "model"
    return entrant.title if isinstance(entrant, Method) else entrant


def _open(entrant: str | Entrant) -> Entrant:
    if isinstance(entrant, Entrant):
        return entrant
    if entrant == BUILTIN or str(entrant).endswith(".wattsplit"):
        return load_model(None if entrant == BUILTIN else entrant)
    return get_method(entrant)


def estimates_of(result: Split, fold: Fold) -> tuple[pd.DataFrame, list[str]]:
    """Return a ready model's watts for the fold's appliances, and those that it has none for.

    It faces the same appliances and rows as the methods, so what it cannot see counts as 0 W.
    """
    table = scored_table(result)
    own = {name_key(str(column)): column for column in table}
    zero = np.where(fold.scorable, 0, np.nan)
    columns, lacking = {}, []
    for name in fold.on_w:
        keys = [name_key(name)] if name_key(name) in own else kind_of(name).holds.split()
        if not (parts := [own[key] for key in keys if key in own]):
            lacking.append(name)
        columns[name] = zero + table[parts].sum(axis=1).to_numpy()
    return pd.DataFrame({MAINS: table[MAINS], **columns}), lacking


def trained_on_site(name: str, model: Model, fold: Fold) -> Finding | None:
    """Say so if a ready model has learnt from the test site, in this period or any other."""
    house, training = _public_house(fold.site.name), model.card.training
    by_name = house and any(_public_house(site.name) == house for site in training)
    if not (by_name or trained_share(fold.site, training)):
        return None
    message = f"{name} was trained on {fold.site.name}, so its scores there flatter it."
    return Finding("trained_on_test_site", message, {"method": name, "site": fold.test.name})


def _public_house(name: str) -> tuple[str, int] | None:
    """Return the house of REDD, UK-DALE or REFIT that a name gives.

    Fingerprints cannot tell another period of a house, nor a copy whose clock was changed.
    """
    name = re.sub(r"^(clean_)?house_?(?=\d+\.csv)", "refit", name.lower().replace(".h5", ""))
    if not (found := re.search(r"(redd|uk.?dale|refit)\D*(\d{1,2})", name)):
        return None
    data_set, number = re.sub(r"[^a-z]", "", found[1]), int(found[2])
    renumbered = data_set == "refit" and "building" in name and number >= 14  # REFIT has no 14
    return data_set, number + renumbered
