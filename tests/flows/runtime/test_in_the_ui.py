"""What a person sees and does in Prefect's UI. The tests share a server, so their order matters."""

import asyncio
import json
import re
import shutil
import threading
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from filelock import FileLock
from playwright.sync_api import sync_playwright

import small_job
from fraudjob.job.admin.status import status
from serving import Served, until

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
ODD_NAME = "<img src=x> [a](b) *www.example.com*"


@pytest.fixture(scope="module")
def served(tmp_path_factory, copy_job, start):
    root, hour = tmp_path_factory.mktemp("ui"), (datetime.now(UTC).hour + 12) % 24
    # Nothing listens for mail, so every run asks for attention.
    cards, loans = (
        copy_job(root / name, small_job.free_port(), f'[schedule]\ncron = "0 {hour} {days}"')
        for name, days in {"cards": "*/2 * 1", "loans": "* * 5"}.items()
    )
    served = Served(root=root, start=start, env={}, port=small_job.free_port())
    served.cards, served.loans = cards, loans
    try:
        served.begin(cards, loans)
        yield served
    finally:
        served.process.kill()
        served.process.communicate()


@pytest.fixture(scope="module")
def run(served, fraudjob, rows):
    path = small_job.drop(served.cards, rows, small_job.HISTORY_DAYS)
    header, *rest = path.read_text().splitlines()
    lines = [f"{header},{ODD_NAME}", *(f"{line},1" for line in rest)]
    path.write_text("\n".join([*lines, ""]))
    ended = fraudjob("trigger", "run", "--job", served.cards, "--json")
    assert ended.returncode == 0
    [run] = served.runs(served.cards)
    [verdict] = served.post("/artifacts/filter", flow_runs={"id": {"any_": [run["id"]]}})
    link = re.search(r"\[Open the report\]\((.*?)\)", verdict["data"])[1]
    return run | {"summary": json.loads(ended.stdout), "verdict": verdict, "link": link}


@pytest.fixture
def tunnel(served):
    """Another local port that leads to the server's, as with `ssh -L`."""

    async def copy(reader, writer):
        try:
            while chunk := await reader.read(2**16):
                writer.write(chunk)
        finally:
            writer.close()

    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", served.port)
        await asyncio.gather(
            copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True
        )

    async def listen():
        async with await asyncio.start_server(forward, "127.0.0.1", port):
            ready.set()
            await asyncio.to_thread(done.wait)

    port, ready, done = small_job.free_port(), threading.Event(), threading.Event()
    (thread := threading.Thread(target=lambda: asyncio.run(listen()))).start()
    ready.wait()
    yield f"http://127.0.0.1:{port}"
    done.set()
    thread.join()


def get(served, path, **options):
    return httpx.get(f"http://127.0.0.1:{served.port}{path}", trust_env=False, **options)


def test_status_reads_cron_lines_as_prefect_does(served):
    due, today = status(served.cards).next_run, datetime.now(UTC).date()
    assert due.date() - today <= timedelta(days=2) and (due.day % 2 or due.weekday() == 0)


def test_runs_are_named_and_attention_is_not_green(served, run):
    assert run["name"] == f"small {run['summary']['run']}"
    assert (run["state_name"], run["state_type"]) == ("Attention", "FAILED")
    due = f"small due {status(served.cards).next_run:%Y-%m-%d %H:%M}"
    assert due in {each["name"] for each in served.post("/flow_runs/filter")}


def test_every_parameter_has_help(served):
    schemas = [each["parameter_openapi_schema"] for each in served.post("/deployments/filter")]
    fields = [field for schema in schemas for field in schema["properties"].values()]
    assert len(fields) == 18 and all(field["description"] for field in fields)


@pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on PATH to open pages.")
def test_one_click_opens_the_report_through_a_tunnel(served, run, tunnel, tmp_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        context = browser.new_context(viewport={"width": 1280, "height": 1500})
        context.route(lambda url: not url.startswith(tunnel), lambda route: route.abort())
        page = context.new_page()
        page.goto(f"{tunnel}/runs/flow-run/{run['id']}")
        page.locator("input[type=password]").fill(served.login)
        page.keyboard.press("Enter")
        page.locator("input[type=password]").wait_for(state="detached")
        page.goto(f"{tunnel}/runs/flow-run/{run['id']}")
        with context.expect_page() as opened:
            page.get_by_role("link", name="report.html").click()
        page.screenshot(path=tmp_path / "run.png")
        opened.value.wait_for_load_state()
        assert opened.value.url == tunnel + run["link"]
        assert run["summary"]["run"] in opened.value.content()

        page.goto(f"{tunnel}/artifacts/artifact/{run['verdict']['id']}")
        verdict = page.get_by_test_id("markdown-display")
        verdict.get_by_role("link", name="All runs").wait_for()
        page.screenshot(path=tmp_path / "verdict.png")
        assert ODD_NAME in verdict.inner_text() and verdict.locator("a, img, pre").count() == 2
        assert verdict.evaluate("box => box.scrollWidth <= box.clientWidth")
        verdict.get_by_role("link", name="All runs").click()
        page.locator(f"a[href*='{run['summary']['run']}/report.html']").first.click()
        page.wait_for_url(tunnel + run["link"])
        assert run["summary"]["run"] in page.content()
        browser.close()


def test_only_pages_are_served_and_only_with_the_password(served, run):
    login, summary = tuple(served.login.split(":")), run["summary"]
    root, folder = run["link"].removesuffix(summary["report"]), f"out/{summary['run']}"
    assert get(served, run["link"]).status_code == 401
    assert get(served, run["link"], auth=("fraudjob", "guess")).status_code == 401
    for name in (summary["report"], "out/index.html", "state/models/v1/card.html"):
        page = get(served, root + name, auth=login)
        assert page.content == (served.cards / name).read_bytes()
        assert page.headers["Content-Security-Policy"].startswith("sandbox;")
    (served.cards / folder / "card.html").symlink_to("queue.csv")
    others = [summary["queue"]["path"], summary["email"], f"{folder}/card.html", "fraudjob.toml"]
    others.append(summary["queue"]["cases_path"])
    others += [file["scores"] for file in summary["files"] if file["scores"]]
    for name in [*others, "state/prefect/login", f"out/%2e%2e/{summary['report']}"]:
        assert get(served, root + name, auth=login).status_code == 404


def test_the_database_needs_no_shared_memory(served):
    names = {path.name for path in served.cards.glob("state/prefect/prefect.db*")}
    assert names == {"prefect.db", "prefect.db-wal"}


def test_a_run_does_not_wait_behind_a_comparison(served):
    def started(flow):
        run = served.post(
            f"/deployments/{served.deployment(flow, served.loans)['id']}/create_flow_run"
        )
        its = {"id": {"any_": [run["id"]]}, "state": {"type": {"any_": ["RUNNING"]}}}
        until(lambda: served.post("/flow_runs/filter", flow_runs=its), seconds=60)

    with FileLock(served.loans / "state" / "lock"):  # keeps the comparison from ending
        started("compare")
        started("run")
        assert [run["state_type"] for run in served.runs(served.loans)] == ["RUNNING"] * 2


def test_changes_history_and_password_outlive_leaving_a_job_out_and_another_order(served, run):
    cards, loans = (served.deployment("run", job) for job in (served.cards, served.loans))
    login, monthly = served.login, {"cron": "0 3 28 * *", "timezone": "UTC"}
    edited = f"/deployments/{cards['id']}/schedules/{cards['schedules'][0]['id']}"
    served.request("PATCH", edited, {"schedule": monthly | {"cron": "0 4 28 * *"}, "active": False})
    served.request("POST", f"/deployments/{cards['id']}/schedules", [{"schedule": monthly}])
    served.post(f"/deployments/{loans['id']}/pause_deployment")
    until(lambda: status(served.loans).next_run is None)

    served.restart(served.loans)  # without the job whose folder has the server
    assert served.login == login and "no run is due" in served.log.read_text()
    assert served.deployment("run", served.cards)["tags"] == ["not-served"]
    assert get(served, run["link"], auth=tuple(login.split(":"))).status_code == 200

    settings = served.loans / "fraudjob.toml"
    settings.write_text(settings.read_text().replace("* * 5", "1 1 *").replace("small", "renamed"))
    served.restart(served.loans, served.cards)
    assert served.login == login and served.runs(served.cards)[0]["deployment_id"] == cards["id"]
    cards, loans = (served.deployment("run", job) for job in (served.cards, served.loans))
    kept = {each["schedule"]["cron"]: each["active"] for each in cards["schedules"]}
    assert kept == {"0 4 28 * *": False, "0 3 28 * *": True}
    assert not cards["paused"] and not cards["tags"] and status(served.cards).next_run.day == 28
    [schedule] = loans["schedules"]
    assert loans["name"].startswith("renamed") and schedule["schedule"]["cron"].endswith("1 1 *")
    assert loans["paused"] and status(served.loans).next_run is None
