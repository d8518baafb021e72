"""The application: its routes behind the guard, and every error as one line."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from wattsplit import __version__
from wattsplit.errors import WattsplitError
from wattsplit.web import limits, pages, routes
from wattsplit.web.access import Access
from wattsplit.web.guard import Guard, refusal
from wattsplit.web.jobs import Jobs

# Newer versions of FastAPI can export traces when the environment asks. Nothing may leave here.
_SILENT: dict[str, Any] = {
    "telemetry": dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
}


def create_app(jobs: Jobs, access: Access, upload_mb: int = limits.UPLOAD_MB) -> FastAPI:
    """Return the ASGI application. It has no documentation pages, since those load from a CDN."""
    app = FastAPI(title="wattsplit", version=__version__, docs_url=None, redoc_url=None, **_SILENT)
    app.state.jobs, app.state.upload_mb = jobs, upload_mb
    app.include_router(routes.router)
    app.include_router(routes.tariff_router)
    app.include_router(pages.router)
    app.add_middleware(Guard, access=access, upload_mb=upload_mb)
    for kind in (HTTPException, RequestValidationError, WattsplitError):
        app.add_exception_handler(kind, _in_one_line)
    return app


def _in_one_line(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:]))[:100] or "the body"
        advice = f"{first['msg']}. /openapi.json describes each request."
        error = WattsplitError(f"{place}: {first.get('ctx', {}).get('error', advice)}")
    if not isinstance(error, HTTPException):
        error = HTTPException(422, str(error))
    return refusal(request, error)
