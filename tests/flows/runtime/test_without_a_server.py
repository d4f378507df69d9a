"""`fraudjob run` on its own: no server set up, no trace left, and no call beyond loopback."""

import ipaddress
import json
import socket
import sqlite3
from contextlib import closing

import psutil
from filelock import FileLock

import small_job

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
    assert any(event == "socket.connect" for _, event, _ in calls)  # to the mail server
    assert all(ipaddress.ip_address(host).is_loopback for *_, host in calls if host)
    assert not (tmp_path / "home" / ".prefect").exists()
    assert not (job / "state" / "prefect").exists()


def test_two_runs_at_once_score_once(job, start, next_scores, mailbox):
    with FileLock(job / "state" / "lock"):
        runs = [start("run", "--job", job, "--json") for _ in range(2)]
        for run in runs:
            assert "waiting" in run.stderr.readline()
        assert not psutil.Process(runs[0].pid).children()
    printed = [run.communicate(timeout=120) for run in runs]
    assert [run.returncode for run in runs] == [0, 0]
    assert sorted(bool(json.loads(out)["queue"]) for out, _ in printed) == [False, True]
    assert small_job.released(job) == next_scores and len(mailbox.received) == 2


def test_a_server_that_never_answers_does_not_block_the_work(job, fraudjob, next_scores):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"PREFECT_API_URL": f"http://user:hunter2@127.0.0.1:{silent.getsockname()[1]}/api"}
        ended = fraudjob("run", "--job", job, env=env | {"PREFECT_API_REQUEST_TIMEOUT": 0.3})
    assert ended.returncode == 0 and small_job.released(job) == next_scores
    assert "goes on without it" in ended.stderr and "hunter2" not in ended.stderr


def test_a_run_with_no_server_does_not_load_prefect(job, fraudjob):
    ended = fraudjob("run", "--job", job, env={"PYTHONPROFILEIMPORTTIME": 1})
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert ended.returncode == 0 and "polars" in imported and "prefect" not in imported


def test_a_run_that_loses_its_server_finishes_once(job, start, next_scores, mailbox):
    with start("serve", "--job", job, "--port", small_job.free_port()) as serve:
        try:
            assert any("Serving" in line for line in serve.stderr)
            with FileLock(job / "state" / "lock"):
                run = start("run", "--job", job)
                assert "waiting" in run.stderr.readline()
                serve.kill()
                serve.wait()
        finally:
            serve.kill()
    assert "goes on without it" in run.communicate(timeout=180)[1] and run.returncode == 0
    assert small_job.released(job) == next_scores and len(mailbox.received) == 1


def test_the_demo_leaves_its_runs_on_the_jobs_own_server(tmp_path, fraudjob):
    ended = fraudjob("demo", tmp_path / "demo", "--kind", "loans")
    assert ended.returncode == 0 and "has drifted" in ended.stdout and "Prefect" not in ended.stderr
    with closing(sqlite3.connect(tmp_path / "demo" / "state" / "prefect" / "prefect.db")) as db:
        runs = db.execute("SELECT state_name FROM flow_run").fetchall()
        tasks = db.execute("SELECT state_type FROM task_run WHERE name = 'notify'").fetchall()
    assert tasks == [("COMPLETED",)] * 4 and len(runs) == 4
    assert set(runs) <= {("Completed",), ("Attention",)}
