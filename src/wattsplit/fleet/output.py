"""The output folder: what lies where, and which of it a run may replace or remove."""

import re
import secrets
import tempfile
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from wattsplit.errors import WattsplitError
from wattsplit.fleet.store import Store, digest

SUMMARY = "summary.parquet"
METERS = "meters.parquet"
FAILED = "failed.csv"
REPORT = "report.html"
WATTS = "watts"
OWN = ".wattsplit-fleet"
STAGED = f"{OWN}/rows"
_DRAFTS = f"{OWN}/drafts"
_RUN = f"{OWN}/run"
_NAMES = (SUMMARY, METERS, FAILED, REPORT, WATTS)
_METER_FILE = re.compile(rf"{WATTS}/shard=x[0-9a-f]{{2}}/[\w-]+-[0-9a-f]{{24}}\.parquet")


def slug(meter: str) -> str:
    """Return as much of a name as any file system takes."""
    return re.sub(r"[^A-Za-z0-9-]+", "_", meter).strip("_-")[:40] or "meter"


def meter_file(meter: str) -> str:
    """Return where a meter's watts lie.

    The name itself is a column: as a partition, readers would take `007` for the number 7.
    """
    code = digest(meter)
    return f"{WATTS}/shard=x{code[:2]}/{slug(meter)}-{code}.parquet"


@dataclass(frozen=True)
class Output:
    """One run's hold on an output folder. The run that began last is the one that may write."""

    store: Store
    run: str = field(default_factory=secrets.token_hex)

    def check_apart(self, source: Store) -> None:
        """Refuse an input that lies where results go."""
        place = self.store.place_of(source)
        if place is not None and place.partition("/")[0] in ("", OWN, *_NAMES):
            raise WattsplitError(
                f"the results in {self.store.name} would lie on the input. "
                "Give the output a folder of its own."
            )

    def check_free(self) -> None:
        """Refuse a folder in which a result would replace someone's own file."""
        store = self.store
        with store.trying("write"):
            store.fs.invalidate_cache()
            if store.fs.isfile(store.root):
                raise WattsplitError(f"{store.name} is a file. Give a folder for the output.")
            ours = store.fs.exists(store.full(_RUN))
            for name in _NAMES:
                path = store.full(name)
                if store.fs.exists(path) and not (ours and store.fs.isdir(path) == (name == WATTS)):
                    raise WattsplitError(
                        f"{store.name} has a {name} that no fleet run wrote. "
                        "Move it, or give another folder for the output."
                    )

    def claim(self) -> None:
        with self._draft(_RUN) as draft:
            draft.write_text(self.run)

    def check_hold(self) -> None:
        """Stop the tasks of a run that was killed or overtaken from undoing the next one's work."""
        with self.store.trying("read"):
            try:
                run = self.store.fs.cat_file(self.store.full(_RUN)).decode()
            except FileNotFoundError:
                raise WattsplitError(
                    f"a worker cannot see {self.store.name}. "
                    "Keep the input and the output where every worker can reach them."
                ) from None
        if run != self.run:
            raise WattsplitError(f"another run has taken over {self.store.name}. Let it finish.")

    @contextmanager
    def writing(self, path: str) -> Iterator[Path]:
        """Yield a temporary file, which becomes `path` only if the block finishes."""
        with self._draft(path) as draft:
            yield draft
            self.check_hold()

    @contextmanager
    def _draft(self, path: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="wattsplit-") as folder:
            draft = Path(folder) / "draft"
            try:
                yield draft
            except OSError as error:
                raise WattsplitError(
                    f"cannot write in {draft.parent.parent}: {error.strerror or error}. "
                    "Make room, or set TMPDIR."
                ) from error
            self.store.put(draft, path, _DRAFTS)

    def keep_only(self, meter_files: Container[str], chunks: Container[str]) -> int:
        """Remove what earlier runs wrote and is now out of date. Return how many meters went."""
        self.check_hold()
        stale = [
            file.path
            for file in self.store.files(WATTS)
            if file.path not in meter_files and _METER_FILE.fullmatch(file.path)
        ]
        for path in stale:
            self.store.remove(path)
        for file in list(self.store.files(OWN)):
            if file.path != _RUN and file.path not in chunks:
                with suppress(WattsplitError):  # what is left does no harm
                    self.store.remove(file.path)
        return len(stale)
