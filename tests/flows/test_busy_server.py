from contextlib import nullcontext
from types import SimpleNamespace

import httpx


def test_trigger_learns_of_the_report_though_the_server_was_busy(monkeypatch, tmp_path):
    # Prefect reads these as it is imported.
    monkeypatch.setenv("DO_NOT_TRACK", "1")
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    from fraudjob.flows import record

    statuses, stored = [503, 503, 204], {}

    def update(run_id, labels):
        request = httpx.Request("PATCH", "http://127.0.0.1/labels")
        httpx.Response(statuses.pop(0), request=request).raise_for_status()
        stored[run_id] = labels

    client = SimpleNamespace(update_flow_run_labels=update)
    monkeypatch.setattr(record, "get_client", lambda **_: nullcontext(client))
    record._label(SimpleNamespace(id=1, deployment_id=2), {record.REPORT_LABEL: "report.html"})
    assert stored == {1: {record.REPORT_LABEL: "report.html"}}
