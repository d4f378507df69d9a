"""`fraudjob run` on its own: no server set up, no trace left, and no call beyond loopback."""

import ipaddress
import json
import socket

import psutil
import small_job
from filelock import FileLock

# Python tells an audit hook of each look-up and connection before it is made.
WATCH = """
import json, os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind"):
        host = arguments[1][0] if isinstance(arguments[1], tuple) else None
    elif event.startswith(("socket.getaddrinfo", "socket.gethostby")):
        host = arguments[0]
    else:
        return
    with open(os.environ["SOCKET_LOG"], "a") as log:
        print(json.dumps([os.getpid(), event, os.fsdecode(host) if host else None]), file=log)
    if host not in (None, "127.0.0.1", b"127.0.0.1", "::1"):
        raise OSError("not loopback")

sys.addaudithook(watch)
"""


def test_a_default_run_stays_on_loopback_and_leaves_no_trace(tmp_path, fraudjob, mailbox, rows):
    job = small_job.make_job(tmp_path / "job", mailbox.port)
    settings = job / "fraudjob.toml"
    settings.write_text(settings.read_text().replace("deep = false", ""))
    small_job.drop(job, rows, 0, small_job.HISTORY_DAYS - 1)
    for name in ("home", "temp", "hook"):
        (tmp_path / name).mkdir()
    (tmp_path / "hook" / "sitecustomize.py").write_text(WATCH)
    env = {"HOME": tmp_path / "home", "TMPDIR": tmp_path / "temp", "CI": ""}
    env |= {"PYTHONPATH": tmp_path / "hook", "SOCKET_LOG": tmp_path / "sockets"}
    env |= {"http_proxy": f"http://127.0.0.1:{small_job.free_port()}", "no_proxy": ""}

    ended = fraudjob("run", "--job", job, "--json", env=env)

    summary = json.loads(ended.stdout)
    assert ended.returncode == 0 and "Prefect" not in ended.stderr
    assert summary == json.loads((job / "out" / summary["run"] / "summary.json").read_text())
    assert summary["model"]["trained"] and summary["deep_profile"] and len(mailbox.received) == 1
    calls = [json.loads(line) for line in (tmp_path / "sockets").read_text().splitlines()]
    assert len({pid for pid, *_ in calls}) >= 2  # the server was watched too
    assert all(ipaddress.ip_address(host).is_loopback for *_, host in calls if host)
    assert not (tmp_path / "home" / ".prefect").exists()
    assert not list((tmp_path / "temp").glob("fraudjob-*/prefect.db"))


def test_two_runs_at_once_score_once_though_one_loses_its_server(job, start, next_scores, mailbox):
    with FileLock(job / "state" / "lock"):
        runs = [start("run", "--job", job, "--json") for _ in range(2)]
        for run in runs:
            assert "waiting" in run.stderr.readline()
        [server] = psutil.Process(runs[0].pid).children()
        server.kill()
    printed = [run.communicate(timeout=120) for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sorted(bool(json.loads(out)["queue"]) for out, _ in printed) == [False, True]
    assert ["goes on without it" in err for _, err in printed] == [True, False]
    assert small_job.released(job) == next_scores and len(mailbox.received) == 2


def test_a_server_that_never_answers_does_not_block_the_work(job, fraudjob, next_scores):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"PREFECT_API_URL": f"http://user:hunter2@127.0.0.1:{silent.getsockname()[1]}/api"}
        ended = fraudjob("run", "--job", job, env=env | {"PREFECT_API_REQUEST_TIMEOUT": 0.3})
    assert ended.returncode == 0 and small_job.released(job) == next_scores
    assert "goes on without it" in ended.stderr and "hunter2" not in ended.stderr
