"""The state folder: the fine readings that Home Assistant purges, and what saves work.

Only the fine readings, and what the page was taught and told, cannot be had again.
"""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import typer
from pydantic import Field, ValidationError

from wattsplit import wording
from wattsplit.errors import WattsplitError
from wattsplit.files import atomic_output, take_lock
from wattsplit.home_assistant.connection import Server
from wattsplit.model.card import Record
from wattsplit.readings import DAY
from wattsplit.readings.names import name_key, slug
from wattsplit.splitting import Site


class Told(Record):
    """What the user has said of the site."""

    has: tuple[str, ...] = ()
    has_not: tuple[str, ...] = ()
    site: Site | None = None

    def over(self, earlier: "Told", appliances: Iterable[str]) -> "Told":
        """Add what was said `earlier` of any of the `appliances` that this leaves open."""
        free = {*map(name_key, appliances)} - {*map(name_key, self.has + self.has_not)}
        return Told(
            has=(*self.has, *(name for name in earlier.has if name_key(name) in free)),
            has_not=(*self.has_not, *(name for name in earlier.has_not if name_key(name) in free)),
            site=self.site or earlier.site,
        )


class Written(Record):
    """What the last run that finished left in Home Assistant."""

    basis: str  # a hash of the model and the settings
    found: tuple[str, ...]  # by the survey, when all hours were last split
    checked: float  # the time at which all hours were last read
    cached: int  # the end of the hours that were read then
    end: int = 0  # of the hours written
    totals: dict[str, float] = Field(default_factory=dict)  # of each statistic [mWh]


Kept = TypeVar("Kept", Told, Written)


@dataclass(frozen=True)
class Folder:
    """Every file is replaced whole. One that is damaged counts as missing."""

    path: Path

    @classmethod
    def of(cls, server: Server, path: Path | None = None) -> "Folder":
        name = f"home-assistant-{slug(server.host)}-{server.port}"
        return cls(path or Path(typer.get_app_dir("wattsplit"), name))

    @property
    def model(self) -> Path:
        """Where the page keeps what it was taught."""
        return self.path / "home.wattsplit"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Make the folder, for its owner's eyes, and keep other processes from writing to it."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / "readings").mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise WattsplitError(
                f"cannot make {self.path}: {error.strerror}. "
                f"Give another {wording.option('state')}."
            ) from error
        if not (lock := take_lock(self.path / "lock")):
            raise WattsplitError(f"another wattsplit is using {self.path}. Stop that one first.")
        with closing(lock):
            yield

    def record(self, kind: type[Kept]) -> Kept | None:
        with suppress(OSError, ValidationError):
            return kind.model_validate_json(self._json(kind).read_bytes())
        return None

    def keep(self, record: Told | Written) -> None:
        with atomic_output(self._json(type(record))) as draft:
            draft.write_text(record.model_dump_json(indent=2), "utf-8")

    def _json(self, kind: type) -> Path:
        return self.path / f"{kind.__name__.lower()}.json"

    def hours(self) -> pd.DataFrame:
        """Return the meters' hourly statistics, as they were when all were last read."""
        return _read(self.path / "hours.npz")

    def keep_hours(self, hours: pd.DataFrame) -> None:
        _write(self.path / "hours.npz", hours)

    def days(self) -> list[int]:
        """Return the start of each day, in UTC, that has fine readings."""
        names = (path.stem for path in self.path.glob("readings/????-??-??.npz"))
        return sorted(int(np.datetime64(name).astype(int)) * DAY for name in names)

    def day(self, start: int) -> pd.DataFrame:
        return _read(self._day(start))

    def keep_day(self, start: int, table: pd.DataFrame) -> None:
        _write(self._day(start), table)

    def _day(self, start: int) -> Path:
        return self.path / "readings" / f"{np.datetime64(start // DAY, 'D')}.npz"


def _read(path: Path) -> pd.DataFrame:
    """NumPy's own format takes 40 MB less memory than Parquet, and holds no pickle."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return pd.DataFrame(arrays["values"].T, arrays["index"], arrays["columns"].tolist())
    except (FileNotFoundError, BadZipFile, zlib.error, EOFError, KeyError, ValueError):
        return pd.DataFrame()
    except OSError as error:
        raise WattsplitError(f"cannot read {path}: {error.strerror}.") from error


def _write(path: Path, table: pd.DataFrame) -> None:
    with atomic_output(path) as draft:
        columns = np.array(table.columns, str)
        np.savez_compressed(draft, values=table.to_numpy().T, index=table.index, columns=columns)
