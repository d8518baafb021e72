"""The HTTP API. The page uses nothing else."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Form, Query, Request, Response, UploadFile
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from wattsplit.report.page import Report
from wattsplit.web import limits, tariffs
from wattsplit.web.guard import UPLOAD_PATH
from wattsplit.web.job import Job
from wattsplit.web.jobs import Jobs
from wattsplit.web.schemas import (
    Changes,
    Lesson,
    Marks,
    NewNames,
    Prices,
    Role,
    Status,
    TariffFile,
    Upload,
)
from wattsplit.web.wording import from_page

router = APIRouter(prefix=UPLOAD_PATH)
tariff_router = APIRouter(prefix="/api/tariffs")
_TYPES = {"report.html": "text/html", "table.csv": "text/csv"}


def _jobs(request: Request) -> Jobs:
    return request.app.state.jobs


TheJobs = Annotated[Jobs, Depends(_jobs)]


def _job(id: str, jobs: TheJobs) -> Job:
    return jobs.get(id)


def _report(job: Annotated[Job, Depends(_job)]) -> Report:
    if (report := job.report) is None or job.busy:
        raise HTTPException(409, job.status.error or "this split is not done yet. Wait for it.")
    return report


TheJob = Annotated[Job, Depends(_job)]
Wait = Annotated[bool, Query(description="Answer when the work ends: 200 if done, or else 422.")]
Seconds = Annotated[int | None, Query(description="Seconds, counted as in the answer's `start`.")]


def _status(job: Job, request: Request) -> Status:
    return job.status.for_page() if from_page(request) else job.status


@dataclass
class _Reply:
    """How a request that starts work is answered: at once, or when the work ends."""

    request: Request
    response: Response
    wait: Wait = False

    async def about(self, job: Job) -> Status:
        self.response.headers["Location"] = f"{UPLOAD_PATH}/{job.id}"
        while self.wait and _jobs(self.request).get(job.id).busy:
            await asyncio.sleep(0.02)
        if self.wait:
            self.response.status_code = 200 if job.status.state == "done" else 422
        return _status(job, self.request)

    async def after_queuing(self, job: Job, work: Callable[[], None]) -> Status:
        _jobs(self.request).rerun(job, work)
        return await self.about(job)


Reply = Annotated[_Reply, Depends()]
_MULTIPART = Form(media_type="multipart/form-data")


@router.post("", status_code=202)
async def upload(form: Annotated[Upload, _MULTIPART], jobs: TheJobs, reply: Reply) -> Status:
    """Upload a meter's file or files, and start to split them."""
    return await reply.about(await run_in_threadpool(jobs.add, form))


@router.get("/{id}")
def status(job: TheJob, request: Request) -> Status:
    """Give the progress, the question, the error or the result."""
    return _status(job, request)


@router.patch("/{id}", status_code=202)
async def change(changes: Changes, job: TheJob, reply: Reply) -> Status:
    """Answer a question or change some settings, and split again. The others stay."""
    given = {name: getattr(changes, name) for name in changes.model_fields_set}
    return await reply.after_queuing(job, lambda: job.split(given))


@router.post("/{id}/cancel", status_code=204)
def cancel(job: TheJob, jobs: TheJobs) -> None:
    """Stop the work on a split at its next step. The last report stays."""
    jobs.cancel(job)


@router.put("/{id}/marks", status_code=204, dependencies=[Depends(_report)])
def mark(marks: Marks, job: TheJob) -> None:
    """Keep marked runs for the page to show, without teaching them."""
    job.mark(marks.marks)


@router.put("/{id}/files/{role}", status_code=204, dependencies=[Depends(_report)])
def put_file(role: Role, file: UploadFile, job: TheJob) -> None:
    """Keep a file of weather, or of solar panels' output, for the changes that follow."""
    job.put_beside(role, file)


@router.delete("/{id}/files/{role}", status_code=204, dependencies=[Depends(_report)])
def delete_file(role: Role, job: TheJob) -> None:
    """Remove such a file."""
    job.put_beside(role, None)


@router.post("/{id}/teach", status_code=202, dependencies=[Depends(_report)])
async def teach(lesson: Lesson, job: TheJob, reply: Reply) -> Status:
    """Teach the model from marked runs, and split again."""
    return await reply.after_queuing(job, lambda: job.teach(lesson.marks))


@router.delete("/{id}/teach", status_code=202, dependencies=[Depends(_report)])
async def undo_lesson(job: TheJob, reply: Reply) -> Status:
    """Split again with the model as it was before any lesson. The marks stay."""
    return await reply.after_queuing(job, job.undo_lesson)


@router.post("/{id}/names", status_code=202, dependencies=[Depends(_report)])
async def name(given: NewNames, job: TheJob, reply: Reply) -> Status:
    """Name, rename or merge parts in the model, and split again."""
    return await reply.after_queuing(job, lambda: job.name(given.names))


@router.get("/{id}/timeline")
def timeline(job: TheJob, start: Seconds = None, end: Seconds = None) -> dict[str, Any]:
    """Give a period of the timeline, packed for the page. Programs should use the table."""
    return (job.report or _report(job)).series(start, end, limits.DETAIL_CELLS)


@router.get("/{id}/{name}", response_class=FileResponse)
def download(
    id: str,
    name: Literal["report.html", "table.csv", "table.parquet", "model.wattsplit"],
    jobs: TheJobs,
) -> FileResponse:
    """Give the report, every row's watts, or the model with what it has been taught."""
    if name != "model.wattsplit" or not (path := jobs.models.get(id)):
        report = _report(job := jobs.get(id))
        writers = {"report.html": report.save, "model.wattsplit": report.split.model.save}
        path = job.download(name, writers.get(name, report.split.save))
    return FileResponse(
        path, media_type=_TYPES.get(name, "application/octet-stream"), filename=name
    )


@router.delete("/{id}", status_code=204)
def delete(job: TheJob, jobs: TheJobs) -> None:
    """Forget a split, and remove its files."""
    jobs.remove(job)


@tariff_router.post("/check")
def check_tariff(file: UploadFile) -> TariffFile:
    """Give a tariff's file as text, or say what is wrong with it."""
    return tariffs.received(file)


@tariff_router.post("/write")
def write_tariff(prices: Prices) -> TariffFile:
    """Give typed prices as a tariff's file."""
    file = tariffs.written(prices, prices.tz)
    tariffs.parsed(file)
    return file
