"""Try a request again within the server when its SQLite is busy for a moment.

Prefect would answer 503, and its client would then wait two seconds before it asked again.
"""

import asyncio
from http import HTTPStatus

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_TRIES, _PAUSE = 20, 0.01  # seconds, times the number of the try


class RetryWhenBusy:
    """ASGI middleware. A request that got a 503 has changed nothing, so it is safe to repeat."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return
        for turn in range(1, _TRIES + 1):
            if await self._answered(scope, body, receive, send, last=turn == _TRIES):
                return
            await asyncio.sleep(turn * _PAUSE)

    async def _answered(
        self, scope: Scope, body: bytes, receive: Receive, send: Send, *, last: bool
    ) -> bool:
        unread, busy = [{"type": "http.request", "body": body}], False

        async def replayed() -> Message:
            return unread.pop() if unread else await receive()

        async def unless_busy(message: Message) -> None:
            nonlocal busy
            busy |= not last and message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
            if not busy:
                await send(message)

        try:
            await self._app(dict(scope), replayed, unless_busy)
        except Exception:
            if not busy:  # Starlette raises the database's error after it has sent the 503
                raise
        return not busy
