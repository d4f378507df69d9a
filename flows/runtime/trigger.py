"""`fraudjob trigger`: start a run on the server, and follow it to its end."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import httpx
from pydantic_core import to_jsonable_python

from fraudjob.errors import FraudjobError, UsageError
from fraudjob.settings import load_settings
from fraudjob.store.server_home import ServerHome
from fraudjob.summary.compare import Comparison
from fraudjob.summary.run import Backtest, Summary

from .names import REPORT_LABEL, USAGE_LABEL, deployment_name
from .run_flow import FlowName, Result, prefect_trouble
from .server import announced, connect

_Request = Callable[..., httpx.Response]  # takes a method, a path and httpx's options
_FINAL_STATES = ("COMPLETED", "FAILED", "CANCELLED", "CRASHED")
_FIRST_PAUSE, _LONGEST_PAUSE, _TIMEOUT = 0.1, 0.5, 15  # seconds
log = logging.getLogger("fraudjob")


def trigger(name: FlowName, job_dir: Path, parameters: dict[str, Any]) -> Result:
    """Start the flow inside `serve`, print its log, and return its result."""
    settings = load_settings(job_dir)
    not_served = UsageError(
        f"{job_dir} is not being served. Start `fraudjob serve`, or use `fraudjob {name}`, "
        "which needs no server."
    )
    if not ServerHome(job_dir).is_served():
        raise not_served
    try:
        with _client(job_dir) as request:
            full_name = f"{name}/{deployment_name(job_dir, settings)}"
            found = _json(request("GET", f"/deployments/name/{full_name}"))
            wanted = {"parameters": to_jsonable_python(parameters), "state": {"type": "SCHEDULED"}}
            created = request("POST", f"/deployments/{found['id']}/create_flow_run", json=wanted)
            run_id = _json(created)["id"]
            log.info("Started %s on the server.", name)
            flow_run = _follow(request, run_id, job_dir)
    except (httpx.HTTPError, RuntimeError) as error:
        if isinstance(error, httpx.HTTPStatusError) and error.response.status_code == 404:
            raise not_served from None
        raise FraudjobError(
            f"The Prefect server does not answer. {prefect_trouble(error)} "
            "`fraudjob status` shows whether the run took place."
        ) from None
    labels, state = flow_run["labels"], flow_run["state"]
    report = labels.get(REPORT_LABEL)
    if report and (path := (job_dir / report).with_name("summary.json")).exists():
        shapes: dict[str, type[Result]] = {"backtest": Backtest, "compare": Comparison}
        return shapes.get(name, Summary).model_validate_json(path.read_bytes())
    refusal = UsageError if labels.get(USAGE_LABEL) else FraudjobError
    raise refusal(state["message"] or f"The run ended as {state['name']}.")


@contextmanager
def _client(job_dir: Path) -> Iterator[_Request]:
    """Yield a way to call the server's REST API. Prefect is loaded only for the user's."""
    if server := announced(job_dir):
        with server.client(_TIMEOUT) as own:
            _renew_token(own)
            yield partial(_request, own)
        return
    if not connect(job_dir):
        raise UsageError(
            "`serve` is still starting, or uses your own Prefect server: if so, set "
            "PREFECT_API_URL here too."
        )
    from prefect import get_client

    with get_client(sync_client=True) as client:
        yield client.request


def _request(client: httpx.Client, method: str, path: str, **options: Any) -> httpx.Response:
    answer = client.request(method, path, **options)
    if answer.status_code != httpx.codes.FORBIDDEN:
        return answer
    _renew_token(client)  # one lasts an hour, and a run can last longer
    return client.request(method, path, **options)


def _renew_token(client: httpx.Client) -> None:
    """Fetch the CSRF token that the server wants with each POST."""
    caller = str(uuid4())
    token = _json(client.get("/csrf-token", params={"client": caller}))["token"]
    client.headers.update({"Prefect-Csrf-Client": caller, "Prefect-Csrf-Token": token})


def _json(answer: httpx.Response) -> Any:
    return answer.raise_for_status().json()


def _follow(request: _Request, run_id: str, job_dir: Path) -> Any:
    """Print the run's log until it ends, and return the run."""
    seen, started = 0, time.monotonic()
    while True:
        flow_run = _json(request("GET", f"/flow_runs/{run_id}"))
        its_lines = {"logs": {"flow_run_id": {"any_": [run_id]}}, "offset": seen}
        for line in _json(request("POST", "/logs/filter", json=its_lines)):
            seen += 1
            if line["name"].startswith("fraudjob"):
                log.log(line["level"], "%s", line["message"])
        if flow_run["state_type"] in _FINAL_STATES:
            return flow_run
        if not ServerHome(job_dir).is_served():
            raise FraudjobError("`serve` has stopped. The next run finishes the work.")
        time.sleep(min(max(_FIRST_PAUSE, (time.monotonic() - started) / 20), _LONGEST_PAUSE))
