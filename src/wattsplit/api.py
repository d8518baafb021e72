"""`split`, `train`, `teach`, `evaluate` and `compare`: the pipeline from files to results."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from datetime import tzinfo
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast

import pandas as pd
from pydantic import ValidationError

from wattsplit import splitting, wording
from wattsplit.errors import WattsplitError
from wattsplit.evaluation import Evaluation, describe_site, evaluate_model
from wattsplit.files import StrPath
from wattsplit.formats import ReadOptions, Source, UnclearError, read_site
from wattsplit.home_assistant.door import read
from wattsplit.inputs import Foreign, made_plain
from wattsplit.methods import DEFAULT, Method, get_method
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
    """A meter's readings, divided among its appliances, with the ways to show them.

    `split` returns it. Its figures, such as `table`, `energy` and `kwh_range`, are those of
    `wattsplit.splitting.Split`. In a notebook it shows itself as a table.
    """

    def between(self, start: Any = None, end: Any = None, zone: tzinfo | None = None) -> "Split":
        """Return the split of a period. Its rows keep the estimates that they have now.

        Args:
            start: The first day, month or time, such as `"2025-01"`. By default, the first row.
            end: `"2025-03-31"` or `"2025-03"` takes in that day or month. With a time of day, the
                period stops there. By default, the last row.
            zone: The site's time zone, where the readings name no place.

        Raises:
            WattsplitError: A time is not written year first, or the period has no readings.
        """
        from wattsplit.insight.period import limit_to

        return limit_to(self, start, end, zone)

    def named(self, names: Mapping[str, str]) -> Model:
        """Return the model with new names for some of these parts, to use on later readings.

        Args:
            names: Each part's new name, such as `{"load_4300w": "kiln"}`. Parts that get the same
                name are merged.

        Raises:
            WattsplitError: There is no such part, or it cannot take that name.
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
        """Write the report, one HTML file that works offline.

        Args:
            path: Where to write it.
            price: The price of one kWh, for the costs.
            tariff: A tariff or its file, or several to compare. The first prices the parts.
            opening_hours: When a business is open, like `"mon-fri 08:00-18:00; sat 09:00-13:00"`.
            what_if: What `wattsplit.what_if` returned, for a section of its own.
            savings: What `wattsplit.compare` returned, likewise.

        Raises:
            WattsplitError: A tariff cannot be read, or `path` is an input or cannot be written.
        """
        from wattsplit.insight import as_tariffs
        from wattsplit.report.page import Report

        report = Report.of(self, as_tariffs(tariff, price), opening_hours)
        replace(report, what_if=what_if, savings=savings).save(path)

    def plot(self, start: Any = None, end: Any = None) -> "Figure":
        """Return a Plotly figure of the parts' power, stacked over time.

        Args:
            start: The first time to show. A shorter period is drawn more finely.
            end: The time at which to stop.
        """
        from wattsplit.report.notebook import plot

        return plot(self, start, end)

    def _repr_html_(self) -> str:
        from wattsplit.report.notebook import table_html

        return table_html(self)


def split(
    source: Source | None = None,
    model: Model | StrPath | None = None,
    *,
    has: Iterable[str] = (),
    has_not: Iterable[str] = (),
    site: splitting.Site | None = None,
    circuits: Mapping[str, str | None] | None = None,
    mains_only: bool = False,
    **options: Unpack[ReadOptions],
) -> Split:
    """Split a main meter into its appliances.

    The source's sub-meters, solar and battery become measured parts. Only the rest is estimated.

    Args:
        source: Anything that `read` takes or returns: a file, a pandas Series of watts indexed
            by time, or a table of pandas, Polars or Arrow.
        model: A model or its file. The default is the built-in model for homes.
        has: Appliances that the site is known to own, such as `["heat_pump"]`.
        has_not: Appliances that it is known to lack.
        site: `"home"` or `"business"`. By default the model judges which it is.
        circuits: Names for the parts of some sub-meters, such as `{"Circuit 5": "fridge"}`.
            None in place of a name leaves that column's loads to be estimated.
        mains_only: Whether to ignore every column but the main meter.
        **options: Those of `read`, such as `unit="kWh"` or `tz="Europe/Berlin"`.

    Returns:
        Each part's watts in every row, and its kWh with a 90% range. The parts add up to the meter.

    Raises:
        UnclearError: The source can be read in several ways, and an option must decide.
        WattsplitError: The source or the model cannot be read, the readings are too few or too
            far apart, or a name is unknown.
    """
    if source is None:  # `meter` is a reading option beside a source, and alone is the source
        source = cast(Source, options.pop("meter", None))
    readings, chosen = read(source, **options), _as_model(model)
    result = split_measured(readings, chosen, has, has_not, site, circuits, mains_only)
    return Split(*(getattr(result, field.name) for field in fields(result)))


def compare(
    meter: splitting.Split | Source,
    change: Any,
    *,
    weather: "WeatherSource | Foreign | Literal[False] | None" = None,
    place: str | None = None,
    price: float | None = None,
    tariff: "Tariffs" = None,
) -> "Savings":
    """Say what a change, such as new insulation, has saved.

    The use before the change is carried forward, adjusted for the weather, and set against the
    use after it.

    Args:
        meter: A split, or whatever `split` takes.
        change: The first day after the change, such as `"2025-03-01"`.
        weather: A file or table of `time` and `temperature`, in °C unless it says otherwise.
            The default is a `temperature` column in the meter's own file. False adjusts for none.
        place: A town or a position, in place of `weather`. Its weather is asked of Open-Meteo
            over the internet.
        price: The price of one kWh, for the money saved.
        tariff: A tariff or its file, in place of `price`.

    Returns:
        The kWh and the money saved, in all and for each part, with a 90% range.

    Raises:
        WattsplitError: An input cannot be read, there are too few days on one side of the
            change, or two tariffs or two sources of weather are given.
    """
    from wattsplit.insight import as_tariffs, find_savings
    from wattsplit.insight.period import span_of
    from wattsplit.weather import read_weather, weather_among, weather_at

    tariffs, date = as_tariffs(tariff, price), span_of(change)[0]
    if len(tariffs) > 1:
        raise WattsplitError("a saving is priced under one tariff. Give one, or a price.")
    if place is not None and weather is not None:
        raise WattsplitError("both the weather and a place are given. Leave one out.")
    with made_plain(weather) as plain:
        outside = None if weather is None or weather is False else read_weather(plain.source)
    with made_plain(meter) as plain, _without_reading_options():
        result = meter if isinstance(meter, splitting.Split) else split(plain.source)
        if place is None and weather is None:
            table = isinstance(plain.source, pd.DataFrame)
            outside = weather_among([plain.source] if table else result.readings.sources)
    if place is not None:
        first, last = (time.date() for time in result.period)
        year_before = (date - pd.DateOffset(years=1)).date()
        outside = weather_at(place, min(max(first, year_before), last), last)
    return find_savings(result, change, outside, next(iter(tariffs), None))


def evaluate(sites: Sites, model: Model | StrPath | None = None) -> Evaluation:
    """Score a model against sub-meters, beside "always off". The model sees only the mains.

    Args:
        sites: One site or a list, each as `read` takes or returns it, with the mains and a column
            for each appliance.
        model: A model or its file. The default is the built-in model for homes.

    Returns:
        Each appliance's scores, pooled over the sites. A finding says so if the model was
        trained on any of these readings.

    Raises:
        WattsplitError: A site cannot be read, or none meters any of the model's appliances.
    """
    return evaluate_model(read_sites(sites), _as_model(model))


def train(
    sites: Sites,
    appliances: Sequence[str] | None = None,
    *,
    method: str | Method = DEFAULT,
    start_from: Model | StrPath | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
    **settings: Any,
) -> Model:
    """Train a model on sub-metered sites. It needs the `train` extra.

    Args:
        sites: One site or a list, each as `read` takes or returns it, with the mains and a column
            for each appliance. Smart plugs' logs may be among them.
        appliances: Those to learn. The default is all that the sites meter.
        method: A `Method` or its name, such as `"cnn-bilstm"` or `"gated-seq2seq"`.
        start_from: A model or its file, to go on from. Its other appliances stay as they are.
            Without one, `unet` starts from the built-in model's weights where the sites are
            homes with fine meters. `"nothing"` prevents that.
        seed: From 0 to 2**32 - 1. The same seed gives the same model on the same kind of CPU.
        progress: Called now and then with the share of the work that is done, from 0 to 1.
        **settings: The method's own, such as `epochs`.

    Returns:
        The model. Its `card.validation` has its scores on blocks that were held out.

    Raises:
        WattsplitError: A site cannot be read or has too little to learn from, or the method, an
            appliance or a setting is unknown.
    """
    start = None if start_from in (None, "nothing") else _as_model(start_from)
    chosen, method = (
        (get_method(method), method) if isinstance(method, str) else (method, method.title)
    )
    if start and chosen is not get_method(DEFAULT):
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
    fit, origin = chosen.fit, None
    if start_from is None and method == DEFAULT:
        from wattsplit.methods import unet
        from wattsplit.methods.unet.pretrained import builtin_start

        if origin := builtin_start(data, readings):
            fit = partial(unet.fit, start=origin.networks[0])
            if data.card.step != (step := origin.networks[0].card.step):
                data = prepare(readings, names, step, exact=True)
    network = fit(data, checked, seed, progress)
    findings = [*(finding for site in readings for finding in site.findings), *data.findings]
    model = Model.of(
        [network],
        (path for site in readings for path in site.sources),
        method=method,
        seed=seed,
        credits=origin.card.credits if origin else (),
        findings=(*findings, *(origin.card.findings if origin else ())),
        training=(*map(describe_site, readings), *(origin.card.training if origin else ())),
    )
    return validated(model, readings, data.spans)


def teach(
    meter: Source,
    labels: "Source | Labels",
    model: Model | StrPath | None = None,
    *,
    appliance: str | None = None,
    seed: int = 0,
    progress: Callable[[float], None] = lambda done: None,
) -> Model:
    """Adapt a model to the appliances of one meter. A plug's log needs the `train` extra.

    Args:
        meter: The main meter, as `read` takes or returns it.
        labels: A file or table of marked runs (`appliance`, `start`, `end`), or a smart plug's
            log over part of the period. The appliances may be new to the model.
        model: The model to adapt, or its file. The default is the built-in model for homes.
        appliance: The appliance that the labels are of, if they name none.
        seed: From 0 to 2**32 - 1.
        progress: Called now and then with the share of the work that is done, from 0 to 1.

    Returns:
        A new model, which knows these appliances beside its others.

    Raises:
        WattsplitError: An input cannot be read, or the labels do not show in the mains.
    """
    from wattsplit.formats.labels import read_labels
    from wattsplit.teaching.lesson import teach_model

    _check_seed(seed)
    with _without_reading_options():
        start, readings = _as_model(model), read(meter)
    with made_plain(labels) as plain:
        shown = read_labels(plain.source, readings, appliance)
    shown = replace(shown, sources=plain.lasting(shown.sources))
    return teach_model(readings, shown, start, seed, progress)


@contextmanager
def _without_reading_options() -> Iterator[None]:
    """Say where the answer to a reader's question goes, in a function that does not take it."""
    try:
        yield
    except UnclearError as error:
        error.args = (f"{error} Give that to `wattsplit.read`, and pass on what it returns.",)
        raise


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
    with _without_reading_options():
        return [site for source in sources for site in read_site(source)]
