"""A protocol that is written down: which sites and dates are trained on, and which tested on."""

import operator
import os
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime
from itertools import filterfalse
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, PrivateAttr, ValidationError, model_validator

from wattsplit import wording
from wattsplit.benchmark.folds import PROTOCOLS, Fold, averaged, recordings, slice_time
from wattsplit.errors import WattsplitError
from wattsplit.evaluation.calibration import row_seconds
from wattsplit.experiments.sites import find_site
from wattsplit.files import StrPath
from wattsplit.formats import read_site
from wattsplit.formats.containers.text import to_utf8
from wattsplit.insight.period import check_dates, span_of
from wattsplit.model.card import Record
from wattsplit.readings import HOUR, Readings, describe_seconds
from wattsplit.readings.names import name_key

SHIPPED = {path.stem: path for path in sorted(Path(__file__).with_name("protocols").glob("*.toml"))}
MAX_BYTES = 1 << 18


class Period(Record):
    """A site, or a part of its time.

    Attributes:
        site: Its name, such as `redd_2`, or its file or folder.
        start: The first day, month or time, on the site's clock.
        end: The last day or month, which is included. With a time of day, it stops there.
    """

    site: Annotated[str, Field(min_length=1, max_length=200)]
    start: str | int | datetime | date | None = None
    end: str | int | datetime | date | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, given: Any) -> Any:
        return {"site": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _has_dates(self) -> Self:
        check_dates(self.start, self.end)
        return self

    def of(self, site: Readings) -> Readings:
        """Return the site's rows that begin in this period."""
        if self.start is None and self.end is None:
            return site
        time, inside = pd.DatetimeIndex(site.table.index), np.ones(len(site.table), bool)
        for given, edge, keeps in ((self.start, 0, operator.ge), (self.end, 1, operator.lt)):
            if given is not None:
                limit = span_of(given)[edge]
                if limit.tz and time.tz:
                    inside &= keeps(time, limit)
                else:
                    inside &= keeps(time.tz_localize(None), limit.tz_localize(None))
        if not len(seconds := row_seconds(site)[inside]):
            raise WattsplitError(
                f"{site.name} has no readings from {self.start or 'its start'} to "
                f"{self.end or 'its end'}. Choose from {time[0]:%Y-%m-%d} to {time[-1]:%Y-%m-%d}."
            )
        return slice_time(site, seconds[0], seconds[-1] + 1)


Periods = Annotated[tuple[Period, ...], Field(min_length=1, max_length=1000)]


class Protocol(Record):
    """What a benchmark trains on and tests on. `load_protocol` reads one from a file.

    Attributes:
        name: What the results call it.
        train: The sites or periods that one model learns from.
        test: Those that it is scored on, each by itself.
        step: The seconds to which all readings are averaged. By default they stay as they are.
        appliances: Those to learn and score. The default is all that both sides meter.
        thresholds: The watts above which an appliance counts as running, for precision, recall
            and F1. One that is not named gets its threshold from the training data.
    """

    name: str = "the protocol"
    train: Periods
    test: Periods
    step: Annotated[int, Field(ge=1, le=HOUR, strict=True)] | None = None
    appliances: tuple[str, ...] = ()
    thresholds: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field(
        default_factory=dict
    )
    _file: Path | None = PrivateAttr(None)

    def read_sites(self, places: Iterable[StrPath], **options: Any) -> dict[str, Readings]:
        """Return the sites that are in any of these files or folders, or beside the protocol."""
        searched = [Path(place).expanduser() for place in places]
        if absent := [*filterfalse(os.path.exists, searched)]:
            raise WattsplitError(f"there is no file or folder {absent[0]}. Check its name.")
        searched += [self._file.parent] if self._file else []
        sites = {}
        for name in dict.fromkeys(period.site for period in (*self.test, *self.train)):
            if found := next(filter(None, (_locate(place, name) for place in searched)), None):
                sites[name] = read_site(found[0], **options | found[1])[0]
        return sites

    def departures(self, sites: Mapping[str, Readings]) -> list[str]:
        """Return how these sites fall short of it. Raise if nothing like it could be run."""
        trained, tested = ([period.site for period in side] for side in (self.train, self.test))
        if not sites.keys() & trained or not sites.keys() & tested:
            lacking = ", ".join(dict.fromkeys(n for n in (*tested, *trained) if n not in sites))
            raise WattsplitError(f"{self.name} needs {lacking}. Give the folder that holds them.")
        found = [f"{n} is missing" for n in dict.fromkeys((*trained, *tested)) if n not in sites]
        coarsest = max(sites.values(), key=lambda site: site.step)
        if self.step and coarsest.step > self.step:
            step = describe_seconds(coarsest.step)
            found.append(f"{coarsest.name} sets the step to {step} in place of {self.step} s")
        return found

    def folds(self, sites: Mapping[str, Readings]) -> list[Fold]:
        """Return a fold for each period to test on, of the sites that are there."""
        step = self.step and max(self.step, *(site.step for site in sites.values()))
        training, tests = (
            [(sites[own.site], own.of(sites[own.site])) for own in side if own.site in sites]
            for side in (self.train, self.test)
        )
        for whole, test in tests:
            _check_unseen(whole, test, training)

        def at_step(site: Readings) -> Readings:
            return averaged(site, step) if step and site.step != step else site

        learnt = tuple(at_step(site) for _, site in training)
        folds = [Fold(learnt, at_step(test), whole) for whole, test in tests]
        names = [fold.test.name for fold in folds]
        return [
            replace(fold, test=replace(fold.test, name=f"{name} ({number})"))
            if names.count(name) > 1
            else fold
            for number, (name, fold) in enumerate(zip(names, folds, strict=True), 1)
        ]

    def thresholds_for(self, metered: Iterable[str]) -> dict[str, float]:
        """Return the thresholds, under the names that the sites give their appliances."""
        spelling = {name_key(name): name for name in (*self.appliances, *metered)}
        if unknown := [name for name in self.thresholds if name_key(name) not in spelling]:
            raise WattsplitError(
                f"{self.name} has a threshold for {unknown[0]!r}, which no site meters. "
                f"Choose from: {', '.join(spelling.values())}."
            )
        return {spelling[name_key(name)]: watts for name, watts in self.thresholds.items()}


def load_protocol(source: StrPath) -> Protocol:
    """Read a protocol.

    Args:
        source: A TOML file, or the name of one that ships with wattsplit: `redd` or `ukdale`.

    Raises:
        WattsplitError: There is no such protocol, or the file is none. The message says where.
    """
    path = SHIPPED.get(str(source), Path(source).expanduser())
    try:
        if not path.is_file():
            raise WattsplitError(
                f"there is no protocol {str(source)!r}. Set {wording.option('protocol')} to "
                f"{', '.join([*PROTOCOLS, *SHIPPED])} or a file."
            )
        with path.open("rb") as file:
            if len(data := file.read(MAX_BYTES + 1)) > MAX_BYTES:
                raise WattsplitError(f"{path.name} is over {MAX_BYTES >> 10} kB. Give a protocol.")
        content = tomllib.loads(to_utf8(path.name, data).decode(errors="replace"))
        protocol = Protocol.model_validate({"name": path.stem, **content})
    except OSError as error:
        raise WattsplitError(f"cannot read {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise WattsplitError(f"{path.name} is not valid TOML: {error}. Correct it.") from None
    except ValidationError as error:
        raise WattsplitError(f"{path.name}: {_explain(error)}") from None
    protocol._file = path
    return protocol


def _explain(error: ValidationError) -> str:
    # A misspelt key also leaves the right one missing, and is the better thing to point at.
    first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key = ", ".join(f"entry {at + 1}" if isinstance(at, int) else at for at in first["loc"][:3])
    if first["type"] == "extra_forbidden":
        keys = (Period if len(first["loc"]) > 1 else Protocol).model_fields
        return f"{key} is no key. Use {', '.join(keys)}."
    if first["type"] == "tuple_type":
        return f'{key} must be a list. Write it like {key} = ["a", "b"].'
    return f"{key}: {first.get('ctx', {}).get('error') or first['msg'] + '. Correct it.'}"


def _locate(place: Path, name: str) -> tuple[Path, dict[str, str]] | None:
    """Return where a site is, in a file or folder, with any option that picks it there."""
    if name in (place.name, place.stem):
        return place, {}
    if path := find_site(place, name) or next(filter(os.path.exists, [place / name]), None):
        return path, {}
    data_set, _, number = name.rpartition("_")
    file = place if place.suffix == ".h5" else place / f"{data_set}.h5"
    is_nilmtks = data_set in ("redd", "ukdale") and data_set in file.stem.lower().replace("-", "")
    return (file, {"meter": number}) if is_nilmtks and file.is_file() else None


def _check_unseen(
    whole: Readings, test: Readings, training: Sequence[tuple[Readings, Readings]]
) -> None:
    """Refuse a test period that is trained on, under its own site's name or another."""
    first, last = row_seconds(test)[[0, -1]]
    for source, site in training:
        if source is whole:
            shared = len(slice_time(site, first, last + 1).table) > 0
        else:
            shared = len(set(recordings([site, test]))) == 1
        if shared:
            raise WattsplitError(
                f"readings of {test.name} are both tested on and trained on, in {site.name}. "
                "End the training before the test starts: a day given as an `end` is included."
            )
