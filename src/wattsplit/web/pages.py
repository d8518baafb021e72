"""The two pages: one that takes a file, and the report with its controls."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from starlette.exceptions import HTTPException

from wattsplit.appliances import label
from wattsplit.report.page import SCRIPTS
from wattsplit.report.shell import ELEMENTS, Script, render_page
from wattsplit.splitting.measured import column_named, parse_names
from wattsplit.splitting.naming import can_be_named
from wattsplit.splitting.part import offered
from wattsplit.web.guard import too_large
from wattsplit.web.home import HomeJob
from wattsplit.web.routes import TheJobs
from wattsplit.web.schemas import Changes
from wattsplit.web.wording import CHOICES, LABELS, for_page

router = APIRouter(include_in_schema=False)
_HERE = "wattsplit.web"


@router.get("/")
def start(request: Request, jobs: TheJobs, gone: str = "") -> Response:
    upload_mb = request.app.state.upload_mb
    if jobs.home and not request.url.query:
        return RedirectResponse(f"?file#{jobs.of_home().id}", 303)
    return _page(
        "start.html",
        [ELEMENTS, *_scripts("start")],
        settings=Changes(),
        questions={},
        gone=gone,
        has_home=jobs.home is not None,
        model_kept=gone in jobs.models,
        upload_mb=upload_mb,
        too_large=for_page(too_large(upload_mb)),
    )


@router.get("/splits/{id}")
def result(id: str, jobs: TheJobs) -> Response:
    try:
        job = jobs.get(id)
    except HTTPException:
        return RedirectResponse(f"../?gone={id if id in jobs.models else 'yes'}", 303)
    if (report := job.report) is None:
        return RedirectResponse(f"../{'?file' if jobs.home else ''}#{job.id}", 303)
    content, split = report.content, report.split
    estimated, named = {*split.parts} - {*split.measured}, parse_names(job.settings.circuit)
    parts = {column: name for name, part in split.parts.items() for column in part.columns}
    return _page(
        "result.html",
        [*SCRIPTS, *_scripts("result", "marks")],
        id=job.id,
        busy=job.busy,
        has_home=jobs.home is not None,
        is_home=isinstance(job, HomeJob),
        settings=job.settings,
        questions=job.questions,
        appliances={
            name: label(name)
            for name, own in offered(split.model).items()
            if name in estimated and own.is_appliance
        },
        nameable=[row.part.name for row in report.answer.rows if can_be_named(row.part)],
        circuits={column: parts.get(column, "") for column in split.readings.appliances},
        circuit_names={
            column_named(split.readings, column): name for column, name in named.items()
        },
        beside={role: path.name for role, path in job.beside.items()},
        marks=[mark.model_dump(mode="json") for mark in job.marks],
        taught=job.taught_file is not None,
        has_lesson=job.has_lesson,
        **content | {key: list(map(for_page, content[key])) for key in ("warnings", "notes")},
    )


def _scripts(*own: str) -> list[Script]:
    return [(_HERE, f"static/{name}.js") for name in ("client", "fields", *own)]


def _page(template: str, scripts: Sequence[Script], **context: Any) -> HTMLResponse:
    page = render_page(
        _HERE, template, scripts=scripts, served=True, LABELS=LABELS, CHOICES=CHOICES, **context
    )
    return HTMLResponse(page.encode(errors="replace"))
