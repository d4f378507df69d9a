"""Chat messages against a real webhook on loopback."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fraudjob.connectors.chat import VARIABLE
from fraudjob.job.notify.alarm import send_alarm
from fraudjob.job.notify.chat import MOST_TRIES
from jobs import CARDS, configure, finding, kinds, run, state_files

pytestmark = pytest.mark.filterwarnings("ignore:'imghdr':DeprecationWarning")  # Apprise's import
SECRET = "s3cretpath"
RUN = "import sys; from fraudjob import Job; Job(sys.argv[1]).run()"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.reply(self.path)
        self.server.seen.append((self.path, status, body))
        self.send_response(status)
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hook) as server:
        server.seen, server.reply = [], lambda path: 200
        server.handle_error = lambda *_: None  # a killed run does not wait for its reply
        server.url = f"json://127.0.0.1:{server.server_port}"
        monkeypatch.setenv(VARIABLE, f"{server.url}/{SECRET}, {server.url}/second")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def job(tmp_path):
    return configure(tmp_path, CARDS, notify={"chat": True, "link": "https://example.com/out"})


def links(hook, path):
    """The runs whose message this address accepted, in order."""
    taken = [body for at, status, body in hook.seen if (at, status) == (path, 200)]
    return [body["message"].split("/")[-2] for body in taken]


def test_each_address_gets_the_verdict_and_a_link(hook, job):
    summary = run(job)
    assert links(hook, f"/{SECRET}") == links(hook, "/second") == [summary.run]
    body = hook.seen[0][2]
    assert body["title"].startswith(f"[{summary.verdict.upper()}] ")
    assert body["message"].startswith(f"{summary.verdict.upper()}. ")
    assert body["message"].endswith(f"\nhttps://example.com/out/{summary.run}/report.html")


@pytest.mark.parametrize("status", [500, 307])
def test_an_address_that_fails_catches_up_and_the_other_gets_no_copy(hook, job, status, caplog):
    hook.reply = lambda path: status if SECRET in path else 200
    first = run(job)
    assert "address 1 of" in finding(first, "chat_unsent").message
    written = [*state_files(job).values(), (job / "state/ledger.sqlite").read_bytes()]
    assert not any(SECRET in str(each) for each in [*written, first, caplog.text])
    hook.reply = lambda path: 200
    second = run(job)
    assert links(hook, f"/{SECRET}") == links(hook, "/second") == [first.run, second.run]
    assert "chat_unsent" not in kinds(second) and not links(hook, "/elsewhere")


def test_a_run_that_is_killed_while_it_posts_repeats_and_loses_nothing(hook, job):
    child = subprocess.Popen([sys.executable, "-c", RUN, job])
    hook.reply = lambda path: (child.kill(), child.wait(), 200)[-1]
    assert child.wait() == -9
    second = run(job)
    assert links(hook, f"/{SECRET}") == links(hook, "/second")
    assert len({*links(hook, "/second")}) == 2 and links(hook, "/second")[1:] == [second.run]


def test_messages_wait_for_an_address_and_old_ones_are_given_up(hook, job, monkeypatch):
    monkeypatch.delenv(VARIABLE)
    runs = [run(job) for _ in range(MOST_TRIES)]
    told = finding(runs[-1], "chat_unsent").message
    assert f"{VARIABLE} is not set" in told and f"run {runs[0].run} is given up" in told
    monkeypatch.setenv(VARIABLE, f"{hook.url}/new?rto=2 nonsense")
    runs.append(run(job))
    assert links(hook, "/new") == [each.run for each in runs[1:]]
    assert "cannot read address 2" in finding(runs[-1], "chat_unsent").message


def test_the_alarm_is_posted_and_a_name_mentions_nobody(hook, job):
    send_alarm(job, "<!channel> @everyone [x](http://example.com) is full")
    text = hook.seen[0][2]["message"]
    assert "is full" in text and not any(each in text for each in ("<!", "@e", "]("))


def test_nothing_is_posted_unless_the_settings_ask(hook, tmp_path):
    run(configure(tmp_path, CARDS))
    assert not hook.seen
