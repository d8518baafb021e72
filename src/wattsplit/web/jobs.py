"""The splits that the server holds, and the one thread that works on them in turn."""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from starlette.exceptions import HTTPException

from wattsplit import wording
from wattsplit.web import limits
from wattsplit.web.home import Home, HomeJob
from wattsplit.web.job import Defaults, Job
from wattsplit.web.schemas import Upload
from wattsplit.web.uploads import uploads_folder

_SWEEP_SECONDS = 60


class Jobs:
    """A bounded store in a private temporary folder. Leaving the `with` block removes it all."""

    def __init__(self, defaults: Defaults, home: Home | None = None) -> None:
        self._defaults, self.home = defaults, home
        self._jobs: dict[str, Job] = {}
        self.models: dict[str, Path] = {}  # taught to splits that are forgotten, by their ids
        self._waiting: dict[Job, Callable[[], None]] = {}
        self._changed = threading.Condition()
        self._closed = False
        self._folder = ExitStack()
        self.root = self._folder.enter_context(uploads_folder())
        # A daemon, since reading a huge file cannot be interrupted and must not hold up Ctrl+C.
        self._worker = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._closed = True
            for job in list(self._jobs.values()):
                self.remove(job)
            self._changed.notify()
        self._folder.close()
        self._worker.join(timeout=5)

    def add(self, upload: Upload) -> Job:
        """Keep an upload, and queue its split."""
        job = Job(self.root, self._defaults)
        try:
            job.receive(upload)
            with self._changed:
                self._make_room()
                self._jobs[job.id] = job
                self._queue(job, job.split)
        except BaseException:
            job.discard()
            raise
        return job

    def of_home(self) -> Job:
        """Return the split of the home's own meter, and queue its work if that is due."""
        assert self.home
        with self._changed:
            job = next((job for job in self._jobs.values() if isinstance(job, HomeJob)), None)
            if job is None:
                self._make_room()
                job = HomeJob(self.root, self._defaults, self.home)
                self._jobs[job.id] = job
                self._queue(job, job.read_again)
            elif job.is_stale and not job.busy:
                self._queue(job, job.read_again)
        return job

    def get(self, id: str) -> Job:
        if (job := self._jobs.get(id)) is None:
            raise HTTPException(404, "this split is no longer here. Upload the file again.")
        job.used = time.monotonic()
        return job

    def rerun(self, job: Job, work: Callable[[], None]) -> None:
        with self._changed:
            if job.busy:
                raise HTTPException(409, "this split is still being worked on. Wait for it.")
            self._queue(job, work)

    def cancel(self, job: Job) -> None:
        """Stop a split's work at its next step. The last report stays."""
        with self._changed:
            job.cancel()
            if work := self._waiting.pop(job, None):
                job.run(work)  # which ends at once

    def remove(self, job: Job) -> None:
        with self._changed:
            self._jobs.pop(job.id, None)
            self._waiting.pop(job, None)
            job.discard()

    def sweep(self) -> None:
        """Forget the splits that nobody has asked for in a long time."""
        with self._changed:
            for job in list(self._jobs.values()):
                if not job.busy and time.monotonic() - job.used > limits.IDLE_SECONDS:
                    self._push_out(job)

    def _push_out(self, job: Job) -> None:
        """Forget a split, but not what it was taught: that is the user's own work."""
        if job.taught_file:
            with suppress(OSError):  # somebody has emptied the temporary folder
                self.models[job.id] = job.taught_file.rename(self.root / f"{job.id}.wattsplit")
            if len(self.models) > limits.MODELS:
                self.models.pop(next(iter(self.models))).unlink(missing_ok=True)
        self.remove(job)

    def _make_room(self) -> None:
        if len(self._jobs) < limits.SPLITS:
            return
        if not (idle := [job for job in self._jobs.values() if not job.busy]):
            raise HTTPException(429, f"{limits.SPLITS} splits are waiting. Try again shortly.")
        self._push_out(min(idle, key=lambda job: (bool(job.marks), bool(job.report), job.used)))

    def _queue(self, job: Job, work: Callable[[], None]) -> None:
        job.wait_for_turn()
        self._waiting[job] = wording.carried(work)
        self._changed.notify()

    def _work(self) -> None:
        while not self._closed:
            self.sweep()
            self._run_next()

    def _run_next(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed, _SWEEP_SECONDS)
            if not self._waiting:
                return
            job = next(iter(self._waiting))
            work = self._waiting.pop(job)
        job.run(work)
