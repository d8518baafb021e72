"""The gate that every request passes before any of its body is read."""

import asyncio
import re

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wattsplit import wording
from wattsplit.web import limits
from wattsplit.web.access import COOKIE, Access
from wattsplit.web.wording import for_page, from_page, wording_for

UPLOAD_PATH = "/api/splits"
_UPLOADING = re.compile(rf"POST {UPLOAD_PATH}|PUT {UPLOAD_PATH}/[^/]+/files/[^/]+")
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def refusal(request: Request, error: HTTPException) -> Response:
    message = for_page(error.detail) if from_page(request) else error.detail
    return JSONResponse({"error": message}, error.status_code, error.headers)


class Guard:
    """ASGI middleware that applies `Access`, and stops a body as soon as it passes its limit."""

    def __init__(self, app: ASGIApp, access: Access, upload_mb: int) -> None:
        self.app, self.access, self.upload_mb = app, access, upload_mb
        self.uploads = 0
        # Each page carries the rest of its policy.
        self.headers = _HEADERS | {"Content-Security-Policy": f"frame-ancestors {access.framers}"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self.headers)
            await send(message)

        request = Request(scope)
        uploading = bool(_UPLOADING.fullmatch(f"{request.method} {scope['path']}"))
        self.uploads += uploading
        try:
            self.access.check_source(request)
            if scope["path"] == "/" and self.access.is_token(request.query_params.get("token", "")):
                return await self._sign_in(request)(scope, receive, send_guarded)
            self.access.check_token(request)
            if uploading and self.uploads > limits.UPLOADS_AT_ONCE:
                raise HTTPException(429, "too many uploads at once. Wait for one to finish.")
            with wording.used(wording_for(request)):
                await self.app(scope, self._limited(request, receive, uploading), send_guarded)
        except HTTPException as error:
            await refusal(request, error)(scope, receive, send_guarded)
        finally:
            self.uploads -= uploading

    def _sign_in(self, request: Request) -> Response:
        """Move the token from the address to a cookie that scripts cannot read."""
        response = RedirectResponse("/", 303)
        secure = request.url.scheme == "https"
        response.set_cookie(COOKIE, request.query_params["token"], httponly=True, secure=secure)
        return response

    def _limited(self, request: Request, receive: Receive, uploading: bool) -> Receive:
        room = self.upload_mb << 20 if uploading else limits.JSON_BYTES
        message = (
            too_large(self.upload_mb) if uploading else f"the request is over {room >> 20} MB."
        )
        stated = request.headers.get("content-length", "")
        if stated.isdecimal() and int(stated) > room:
            raise HTTPException(413, message)
        more = True

        async def receive_counted() -> Message:
            nonlocal room, more
            try:
                part = await asyncio.wait_for(receive(), limits.SILENT_SECONDS if more else None)
            except TimeoutError:
                raise HTTPException(408, "the upload stalled. Send it again.") from None
            room -= len(part.get("body", b""))
            more = part.get("more_body", False)
            if room < 0:
                raise HTTPException(413, message)
            return part

        return receive_counted


def too_large(upload_mb: int) -> str:
    return (
        f"the upload is over {upload_mb:,} MB, the limit. Zip the file, export a shorter period, "
        "or start the server with a higher --max-upload-mb."
    )
