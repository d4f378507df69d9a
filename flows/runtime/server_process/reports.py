"""The jobs' reports, served on the port of Prefect's UI and behind its password."""

import re
import secrets
from base64 import b64encode
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp

from fraudjob.store.server_home import ServerHome

# Anything else in a job's folder may hold customers' rows.
_PAGE = re.compile(
    r"out/index\.html|out/([\w-]+/)+(report|card)\.html|state/models/v\d+/card\.html", re.ASCII
)
_HEADERS = {
    # A page quotes users' text, and the UI keeps the password where its origin's scripts see it.
    "Content-Security-Policy": (
        "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
        "frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
}
_COOKIE, _COOKIE_SECONDS = "fraudjob-reports", 3600


class Reports(BaseHTTPMiddleware):
    """Answer requests for reports, and pass all others on to Prefect.

    A browser sends no password when it follows a link. So each signed-in call of the UI is given
    a cookie, which opens reports and nothing else.
    """

    def __init__(self, app: ASGIApp, home: ServerHome) -> None:
        super().__init__(app)
        self._home, self._root = home, home.reports_root()
        self._authorization = f"Basic {b64encode(home.login().encode()).decode()}"
        self._token = secrets.token_urlsafe(24)
        self._origins = re.compile(rf"http://[\d.:]+(?={self._root}/)".encode())

    async def dispatch(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        path = request.scope["path"]
        signed_in = _same(request.headers.get("Authorization"), self._authorization)
        if path.startswith(f"{self._root}/"):
            if signed_in or _same(request.cookies.get(_COOKIE), self._token):
                return await run_in_threadpool(self._page, path)
            challenge = {"WWW-Authenticate": 'Basic realm="fraudjob"'}
            return PlainTextResponse("Sign in to Prefect's UI first.", 401, challenge)
        if signed_in and path == "/api/logs/filter":
            response = await self._with_callers_origin(request, call_next)
        else:
            response = await call_next(request)
        if signed_in:
            # Cookies go to every port of a host, so the path is one that others cannot guess.
            response.set_cookie(
                _COOKIE, self._token, _COOKIE_SECONDS, path=self._root, httponly=True
            )
        return response

    def _page(self, path: str) -> Response:
        for address, job in self._home.reports_addresses().items():
            name = path.removeprefix(f"{address}/")
            if name != path and (page := _read_page(job, name)):
                return HTMLResponse(page, headers=_HEADERS)
        return PlainTextResponse(
            "There is no such page. Only reports, model cards and the list of runs are served: "
            "open other files in the job's folder. Retention may also have removed a report.",
            404,
        )

    async def _with_callers_origin(
        self, request: Request, call_next: RequestResponseEndpoint
    ) -> Response:
        """Point the log's links at the address that the browser uses, such as a tunnel's.

        The UI makes links only of whole URLs, so a relative one would not do there.
        """
        headers = request.scope["headers"]
        request.scope["headers"] = [each for each in headers if each[0] != b"accept-encoding"]
        answer = await call_next(request)
        body = b"".join([chunk async for chunk in answer.body_iterator])  # type: ignore[attr-defined]
        if re.fullmatch(r"https?://[\w.:\[\]-]+", origin := request.headers.get("Origin", "")):
            body = self._origins.sub(origin.encode(), body)
        return Response(body, answer.status_code, media_type="application/json")


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(), secret.encode())


def _read_page(job: Path, name: str) -> bytes | None:
    """Return a page that may be served. Only out/ and state/ themselves may be symbolic links."""
    if not _PAGE.fullmatch(name):
        return None
    top, _, rest = name.partition("/")
    path = (job / top).resolve() / rest
    try:
        return path.read_bytes() if path.resolve() == path else None
    except OSError:
        return None
