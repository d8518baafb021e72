"""One upload, and the work that turns it into a report."""

import logging
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fastapi import UploadFile

from wattsplit import api, wording
from wattsplit.errors import WattsplitError
from wattsplit.formats import UnclearError, read
from wattsplit.insight import Tariff, what_if
from wattsplit.model import Model, load_model
from wattsplit.readings import Readings
from wattsplit.readings.names import name_key
from wattsplit.report.page import Report
from wattsplit.splitting.measured import parse_names
from wattsplit.splitting.naming import with_names, with_names_of
from wattsplit.splitting.part import offered
from wattsplit.web import uploads
from wattsplit.web.marks import as_table, on_clock, on_wall
from wattsplit.web.schemas import (
    EQUIPMENT,
    READING,
    Changes,
    PageMark,
    Question,
    Role,
    Settings,
    Status,
    Upload,
)
from wattsplit.web.tariffs import received, tariffs_of

_log = logging.getLogger(__name__)


class _CancelledError(Exception):
    """Nobody is waiting for this work any more."""


@dataclass(frozen=True)
class Defaults:
    """What the server was started with, for uploads that bring none of their own."""

    model: Model = field(default_factory=load_model)
    tariffs: Sequence[Tariff] = ()


class Job:
    """Its files lie in `folder`. `status` is replaced whole, so any thread may read it.

    Work that fails or is cancelled leaves the last report, with its settings and its model.
    """

    def __init__(self, root: Path, defaults: Defaults) -> None:
        self.id = secrets.token_urlsafe(16)
        self.folder = root / self.id
        self.status = Status(id=self.id, state="queued")
        self.used = time.monotonic()
        self.settings = Changes()
        self.questions: dict[str, Question] = {}  # the first that was asked about each setting
        self.marks: Sequence[PageMark] = ()  # on the report's clock, and taught or not
        self.report: Report | None = None
        self.taught_file: Path | None = None
        self.beside: dict[Role, Path] = {}  # the files that are not the meter's
        self._defaults = defaults
        self._readings: Readings | None = None  # all of them, whatever the report's period
        self._files: list[Path] = []
        self._model_file: Path | None = None
        self._downloads = threading.Lock()
        self._cancelled = False

    @property
    def busy(self) -> bool:
        return self.status.state in ("queued", "running")

    @property
    def has_lesson(self) -> bool:
        """Whether marks have been taught to the report's model."""
        return bool(self.report and self.report.split.model.card != self._untaught().card)

    def receive(self, upload: Upload) -> None:
        """Keep an upload's settings and files."""
        given = upload.model_dump(include=set(Settings.model_fields))
        self.settings = Changes(**given, tariffs=[received(part) for part in upload.tariff])
        self._files = [uploads.keep(part, self.folder) for part in upload.file]
        if upload.model:
            self._model_file = uploads.keep(upload.model, self.folder)

    def put_beside(self, role: Role, part: UploadFile | None) -> None:
        """Replace or remove a file beside the meter's. The next report takes it in."""
        new = part and uploads.keep(part, self.folder)
        if old := self.beside.pop(role, None):
            shutil.rmtree(old.parent, ignore_errors=True)
        if new:
            self.beside[role] = new

    def split(self, changes: Mapping[str, Any] | None = None) -> None:
        """Read the files and report on them."""
        settings = self.settings.model_copy(update=changes)
        if self.report is None:  # one answer may lead to another question
            self.settings = settings
        self._advance("Reading the file", 0.05)
        model = self.report.split.model if self.report else self._untaught()
        readings, marks = self._read(settings), self.marks
        if marks and settings.tz != self.settings.tz and not self._stamps_have_a_zone(settings):
            marks = on_wall(marks)
        self._report_on(readings, model, settings, 0.35)
        self.mark(marks)

    def mark(self, marks: Sequence[PageMark]) -> None:
        assert self.report
        self.marks = on_clock(marks, self.report.clock.zone)

    def teach(self, marks: Sequence[PageMark]) -> None:
        """Teach the upload's own model, in place of any earlier lesson, and report again."""
        assert self.report and self._readings
        self._advance("Learning from your marks", 0)
        readings, zone = self._readings, self.report.clock.zone
        self.mark(marks)
        model = api.teach(
            read(readings, tz=zone),
            as_table(self.marks),
            self._untaught(),
            progress=lambda done: self._advance("Learning from your marks", 0.9 * done),
        )
        self._take_up(model, 0.9, marks)

    def name(self, names: Mapping[str, str]) -> None:
        """Give parts new names, which outlast any lesson, and report again."""
        assert self.report
        self._take_up(with_names(self.report.split, names), 0.1)

    def undo_lesson(self) -> None:
        assert self._readings
        if (model := self._untaught()).card != self._given().card:
            return self._take_up(model, 0.1)
        self._report_on(self._readings, model, _suited(self.settings, model), 0.1)
        self.taught_file = None
        return None

    def wait_for_turn(self) -> None:
        self._cancelled = False
        self.status = Status(id=self.id, state="queued", stage="Waiting for its turn")

    def run(self, work: Callable[[], None]) -> None:
        """Do some work, such as `split`, and leave the outcome in `status`."""
        outcome: dict[str, Any]
        try:
            self._advance("Starting", 0)
            work()
            assert self.report
            outcome = {"state": "done", "progress": 1, "result": self.report.to_dict()}
        except _CancelledError:
            outcome = {"state": "failed", "error": "the work was cancelled."}
        except WattsplitError as error:
            message = uploads.without_folders(str(error), self.folder)
            outcome = {"state": "failed", "error": message}
            if isinstance(error, UnclearError) and error.option in READING:
                question = Question(message=message, **vars(error))
                self.questions.setdefault(error.option, question)
                outcome |= {"state": "question", "question": question}
        except Exception:
            _log.exception("A split failed")
            outcome = {"state": "failed", "error": "wattsplit failed. Its terminal says where."}
        self.status = Status(id=self.id, **outcome)

    def download(self, name: str, write: Callable[[Path], None]) -> Path:
        """Return a file of the present report, which is written the first time it is wanted."""
        path = self.folder / "downloads" / name
        with self._downloads:
            if not path.exists():
                path.parent.mkdir(exist_ok=True)
                write(path)
        return path

    def cancel(self) -> None:
        """Stop any work at its next step."""
        self._cancelled = True

    def discard(self) -> None:
        """Stop any work, and remove its files."""
        self.cancel()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self, settings: Settings) -> Readings:
        readings = read(self._files, **settings.model_dump(include=READING))
        asked = self.questions.get("meter")
        if asked and (name := asked.names.get(readings.meter)):
            return replace(readings, meter=f"{name} ({readings.meter})")
        return readings

    def _stamps_have_a_zone(self, settings: Settings) -> bool:
        as_written = self._read(settings.model_copy(update={"tz": None}))
        return getattr(as_written.table.index, "tz", None) is not None

    def _report_on(self, readings: Readings, model: Model, settings: Changes, done: float) -> None:
        tariffs = tariffs_of(settings, readings) or self._defaults.tariffs
        self._advance("Finding the appliances", done)
        site = settings.site or ("business" if settings.opening_hours else None)
        told = settings.model_dump(include={"has", "has_not", "mains_only"})
        circuits = None if settings.mains_only else parse_names(settings.circuit)
        split = api.split(readings, model, site=site, circuits=circuits, **told)
        split = split.between(settings.start, settings.end, tariffs[0].tzinfo if tariffs else None)
        self._advance("Working out costs and patterns", (1 + done) / 2)
        report = Report.of(split, tariffs, settings.opening_hours)
        report = self._with_answers(report, settings)
        self._advance("Drawing the report", (4 + done) / 5)
        _ = report.content
        with self._downloads:
            shutil.rmtree(self.folder / "downloads", ignore_errors=True)
            self.report, self.settings, self._readings = report, settings, readings

    def _with_answers(self, report: Report, settings: Settings) -> Report:
        """Add what a change saved, and what would pay. A file counts before a place."""
        split, tariff = report.split, report.bills[0].tariff if report.bills else None
        if settings.change:
            weather = self.beside.get("weather")
            place = None if weather else settings.place
            saved = api.compare(split, settings.change, weather=weather, place=place, tariff=tariff)
            report = replace(report, savings=saved)
        if settings.battery or settings.solar:
            if tariff is None:
                raise WattsplitError(
                    f"what would pay depends on your prices. {wording.add('price')}."
                )
            given = settings.model_dump(include=EQUIPMENT, exclude_none=True)
            if settings.solar:
                production = self.beside.get("production")
                given |= {"production": production} if production else {"place": settings.place}
            report = replace(report, what_if=what_if(split, tariff, **given))
        return report

    def _take_up(self, model: Model, done: float, marks: Sequence[PageMark] = ()) -> None:
        """Report with another model, and keep it: it is the user's own work."""
        assert self._readings
        model.save(draft := self.folder / "draft.wattsplit")
        self._report_on(self._readings, model, _suited(self.settings, model, marks), done)
        self.taught_file = draft.replace(self.folder / "taught.wattsplit")

    def _untaught(self) -> Model:
        """Return the upload's model, with the names that have been given since."""
        model = self._given()
        return with_names_of(self.report.split.model, model) if self.report else model

    def _given(self) -> Model:
        return load_model(self._model_file) if self._model_file else self._defaults.model

    def _advance(self, stage: str, progress: float) -> None:
        if self._cancelled:
            raise _CancelledError
        self.status = Status(id=self.id, state="running", stage=stage, progress=progress)


def _suited(settings: Changes, model: Model, marks: Sequence[PageMark] = ()) -> Changes:
    """Drop what was said of appliances that another model lacks, or that are now marked."""
    kept = set(map(name_key, offered(model)))
    denied = kept - {name_key(mark.appliance) for mark in marks}
    has = [name for name in settings.has if name_key(name) in kept]
    has_not = [name for name in settings.has_not if name_key(name) in denied]
    return settings.model_copy(update={"has": has, "has_not": has_not})
