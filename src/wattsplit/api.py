"""`split`, `train`, `teach`, `evaluate` and `compare`: the pipeline from files to results."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields, replace
from datetime import tzinfo
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from pydantic import ValidationError

from wattsplit import splitting, wording
from wattsplit.errors import WattsplitError, needs_extra
from wattsplit.evaluation import Evaluation, describe_site, evaluate_model
from wattsplit.files import StrPath
from wattsplit.formats import Source, read_site
from wattsplit.home_assistant.door import read
from wattsplit.methods import DEFAULT, get_method
from wattsplit.model import Model, load_model
from wattsplit.readings import Readings, check_submeters
from wattsplit.readings.names import spelt_as
from wattsplit.splitting.measured import split_measured
from wattsplit.splitting.naming import with_names
from wattsplit.training.data import prepare
from wattsplit.training.validating import validated

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

    from wattsplit.formats.labels import Labels
    from wattsplit.insight import Savings, WhatIf
    from wattsplit.insight.billing.tariff_file import Tariffs
    from wattsplit.weather.tables import WeatherSource

Sites = Source | Sequence[Source]
MAX_SEED = 2**32 - 1


class Split(splitting.Split):
    """A meter's readings, divided among its appliances, with the ways to show them."""

    def between(self, start: Any = None, end: Any = None, zone: tzinfo | None = None) -> "Split":
        """Return the split of a period. An `end` such as `"2025-03"` takes in that month, or day.

        Times are on the site's clock, for which `zone` stands in if the readings name no place.
        """
        from wattsplit.insight.period import limit_to

        return limit_to(self, start, end, zone)

    def named(self, names: Mapping[str, str]) -> Model:
        """Return the model with new names for some of these parts: `{"load_4300w": "kiln"}`.

        Parts that get the same name are merged. The model then finds them in other readings.
        """
        return with_names(self, names)

    def report(
        self,
        path: StrPath,
        *,
        price: float | None = None,
        tariff: "Tariffs" = None,
        opening_hours: str | None = None,
        what_if: "WhatIf | None" = None,
        savings: "Savings | None" = None,
    ) -> None:
        """Write the report, one HTML file. The options are those of `wattsplit split`.

        `what_if` and `savings`, from `wattsplit.what_if` and `compare`, each get a section.
        """
        from wattsplit.insight import as_tariffs
        from wattsplit.report.page import Report

        report = Report.of(self, as_tariffs(tariff, price), opening_hours)
        replace(report, what_if=what_if, savings=savings).save(path)

    def plot(self, start: Any = None, end: Any = None) -> "Figure":
        """Return a Plotly figure of the parts stacked over time. A shorter period is finer."""
        from wattsplit.report.notebook import plot

        return plot(self, start, end)

    def _repr_html_(self) -> str:
        from wattsplit.report.notebook import table_html

        return table_html(self)


def split(
    meter: Source,
    model: Model | StrPath | None = None,
    *,
    has: Iterable[str] = (),
    has_not: Iterable[str] = (),
    site: splitting.Site | None = None,
    circuits: Mapping[str, str | None] | None = None,
    mains_only: bool = False,
) -> Split:
    """Split a main meter into its appliances.

    `meter` is a Series of watts indexed by time, a DataFrame with a `mains` column, a file, or
    what `read` returned. `model` is a model or its file; the default is the built-in one for homes.
    `has` and `has_not` name appliances that the site is known to own or to lack. `site` is
    `"home"` or `"business"`; by default the model judges that.

    The meter's sub-meters, solar and battery become measured parts, and only the rest is estimated.
    `circuits` names the parts of some columns, such as `{"Circuit 5": "fridge"}`; None leaves a
    column to be estimated. `mains_only` ignores them all.
    """
    readings, chosen = read(meter), _as_model(model)
    result = split_measured(readings, chosen, has, has_not, site, circuits, mains_only)
    return Split(*(getattr(result, field.name) for field in fields(result)))


def compare(
    meter: splitting.Split | Source,
    change: Any,
    *,
    weather: "WeatherSource | Literal[False] | None" = None,
    place: str | None = None,
    price: float | None = None,
    tariff: "Tariffs" = None,
) -> "Savings":
    """Return the energy and money saved from the date `change` on, with a 90% range.

    `meter` is a split, or whatever `split` takes. It is adjusted for the `weather`, a table of time
    and temperature; or for that of a `place`, which is asked of Open-Meteo over the internet; or
    else for a `temperature` column in the meter's own file, unless `weather` is False.
    """
    from wattsplit.insight import as_tariffs, find_savings
    from wattsplit.insight.period import span_of
    from wattsplit.weather import read_weather, weather_among, weather_at

    tariffs, date = as_tariffs(tariff, price), span_of(change)[0]
    if len(tariffs) > 1:
        raise WattsplitError("a saving is priced under one tariff. Give one, or a price.")
    if place is not None and weather is not None:
        raise WattsplitError("both the weather and a place are given. Leave one out.")
    outside = None if weather is None or weather is False else read_weather(weather)
    result = meter if isinstance(meter, splitting.Split) else split(meter)
    if place is not None:
        first, last = (time.date() for time in result.period)
        year_before = (date - pd.DateOffset(years=1)).date()
        outside = weather_at(place, min(max(first, year_before), last), last)
    elif weather is None:
        outside = weather_among(
            [meter] if isinstance(meter, pd.DataFrame) else result.readings.sources
        )
    return find_savings(result, change, outside, next(iter(tariffs), None))


def evaluate(sites: Sites, model: Model | StrPath | None = None) -> Evaluation:
    """Score a model on one or more sub-metered sites."""
    return evaluate_model(read_sites(sites), _as_model(model))


def train(
    sites: Sites,
    appliances: Sequence[str] | None = None,
    *,
    method: str = DEFAULT,
    start_from: Model | StrPath | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
    **settings: Any,
) -> Model:
    """Train a model on one or more sub-metered sites, and any smart plugs' logs.

    It learns `appliances`, by default all that the sites meter. `settings` are the method's own,
    such as `epochs`. Scores on the held-out blocks are in the model's `card.validation`.
    It starts from nothing, or from the model `start_from`, whose other appliances then stay.
    """
    chosen, start = get_method(method), None if start_from is None else _as_model(start_from)
    if start and method != DEFAULT:
        fix = wording.leave_out("start_from", "method", last="or")
        raise WattsplitError(f"{method} always starts from nothing. {fix}.")
    try:
        checked = chosen.settings(**settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise WattsplitError(
            f"{method} cannot take the setting {'.'.join(map(str, first['loc']))}: {first['msg']}. "
            f"Its settings are: {', '.join(chosen.settings.model_fields) or 'none'}."
        ) from error
    _check_seed(seed)
    known = start.appliances if start else []
    readings = [check_submeters(site) for site in spelt_alike(read_sites(sites), known)]
    names = [appliances] if isinstance(appliances, str) else appliances
    if start:
        from wattsplit.teaching.resuming import train_from

        return train_from(start, readings, names, checked, seed, progress)  # type: ignore[arg-type]
    data = prepare(readings, names, chosen.finest_step)
    network = chosen.fit(data, checked, seed, progress)
    model = Model.of(
        [network],
        (path for site in readings for path in site.sources),
        method=method,
        seed=seed,
        findings=(*(finding for site in readings for finding in site.findings), *data.findings),
        training=tuple(describe_site(site) for site in readings),
    )
    return validated(model, readings, data.spans)


def teach(
    meter: Source,
    labels: "Source | Labels",
    model: Model | StrPath | None = None,
    *,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> Model:
    """Adapt a model, by default the built-in one, to the appliances of one meter.

    `labels` is a file or DataFrame of marked runs (`appliance`, `start`, `end`), or a smart plug's
    log over part of the period. The appliances may be new to the model.
    """
    from wattsplit.formats.labels import read_labels

    with needs_extra("train", "teaching"):
        from wattsplit.teaching.lesson import teach_model

    _check_seed(seed)
    start, readings = _as_model(model), read(meter)
    return teach_model(readings, read_labels(labels, readings), start, seed, progress)


def _check_seed(seed: int) -> None:
    if not 0 <= seed <= MAX_SEED:
        raise WattsplitError(f"the seed is {seed}. Give one from 0 to {MAX_SEED}.")


def _as_model(model: Model | StrPath | None) -> Model:
    return model if isinstance(model, Model) else load_model(model)


def spelt_alike(sites: Iterable[Readings], names: Iterable[str] = ()) -> list[Readings]:
    """Return the sites with one spelling for each appliance: that in `names`, or else the first."""
    known, alike = list(names), []
    for site in sites:
        alike.append(spelt_as(site, known))
        known += alike[-1].appliances
    return alike


def read_sites(sites: Sites) -> list[Readings]:
    """Read one source or several, each of which may hold several sites."""
    several = isinstance(sites, Sequence) and not isinstance(sites, str | os.PathLike)
    sources: Any = sites if several else [sites]
    if not sources:
        raise WattsplitError("no site was given. Give at least one.")
    return [site for source in sources for site in read_site(source)]
