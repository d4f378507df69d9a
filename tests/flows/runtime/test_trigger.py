from types import SimpleNamespace

import httpx
from fraudjob.flows.runtime import trigger


def test_a_run_is_followed_after_the_servers_token_has_expired(monkeypatch, tmp_path):
    valid = ["first"]

    def server(request):
        if request.url.path == "/csrf-token":
            return httpx.Response(200, json={"token": valid[-1]})
        return httpx.Response(200 if request.headers["Prefect-Csrf-Token"] == valid[-1] else 403)

    client = httpx.Client(base_url="http://in-process", transport=httpx.MockTransport(server))
    monkeypatch.setattr(trigger, "announced", lambda _: SimpleNamespace(client=lambda _: client))
    with trigger._client(tmp_path) as request:
        assert request("POST", "/logs/filter", json={}).status_code == 200
        valid.append("an hour later")
        assert request("POST", "/logs/filter", json={}).status_code == 200
