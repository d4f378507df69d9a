import asyncio

import httpx
import pytest
from fraudjob.flows.runtime.server_process import busy_database
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Mount, Route


@pytest.mark.parametrize(("failures", "status", "calls"), [(0, 200, 1), (3, 200, 4), (99, 503, 20)])
def test_a_request_is_repeated_with_its_body_until_it_is_answered(
    monkeypatch, failures, status, calls
):
    monkeypatch.setattr(busy_database, "_PAUSE", 0)
    bodies = []

    async def echo(request):
        bodies.append(await request.body())
        if len(bodies) <= failures:
            raise OSError("database is locked")
        return Response(bodies[-1])

    handlers = {Exception: lambda *_: Response(status_code=503)}
    api = Starlette(routes=[Route("/echo", echo, methods=["POST"])], exception_handlers=handlers)
    app = busy_database.RetryWhenBusy(Starlette(routes=[Mount("/api", api)]))
    client = httpx.AsyncClient(transport=httpx.ASGITransport(app, raise_app_exceptions=False))
    answer = asyncio.run(client.post("http://in-process/api/echo", content=b"hello"))
    assert (answer.status_code, bodies) == (status, [b"hello"] * calls)
