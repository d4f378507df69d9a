"""Each fault ends in a clear message, and the next run releases what an undisturbed job does."""

import json
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from fraudjob.flows.cycle import cycle
from fraudjob.flows.runtime.run_flow import run_directly

import fraudjob as package
import small_job
from fraudjob.errors import UsageError
from fraudjob.job.admin.status import status
from fraudjob.job.context import open_job
from fraudjob.store.lifecycle import MOST_CRASHES
from small_job import HISTORY_DAYS, drop, message_id, released

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
needs_mounts = pytest.mark.skipif(
    not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"]).returncode != 0,
    reason="needs a mount namespace of its own (Linux)",
)


def test_killed_at_seeded_moments():
    script = Path(small_job.__file__).with_name("crashes.py")
    command = [sys.executable, script, "--kills", "4", "--commands", "1"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert ended.returncode == 0, ended.stderr
    assert "| all | 4 | 4 |" in ended.stdout


FILL_THE_DISK = """
import json, os, shutil, sys
from pathlib import Path
from small_job import released
from fraudjob.errors import explain
from fraudjob.flows.runtime.run_flow import run_directly

source, disk = map(Path, sys.argv[1:])
for free in (0, 8, 32, 64, 96, 128, 192, 256, 384):
    job = shutil.copytree(source, disk / "job")
    (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - free * 1024))
    try:
        said = [f.message for f in run_directly("run", job).findings if f.level == "failed"]
    except Exception as error:
        said = [explain(error)]
    (disk / "filler").unlink()
    print(json.dumps([free, said, run_directly("run", job).verdict, released(job)]))
    shutil.rmtree(job)
"""


@needs_mounts
def test_a_disk_that_fills_at_any_point(job, tmp_path, next_scores, mailbox):
    (disk := tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=16m tmpfs "$3" && exec "$0" -c "$1" "$2" "$3"'
    command = [*OWN_MOUNTS, "sh", "-c", script, sys.executable, FILL_THE_DISK, job, disk]
    here = Path(small_job.__file__).parent
    ended = subprocess.run(command, cwd=here, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stderr
    trials = [json.loads(line) for line in ended.stdout.splitlines()]
    for free, said, verdict, scores in trials:
        assert all("free space" in message for message in said), (free, said)
        assert verdict == "ok" and scores == next_scores, free
    failures = sum(bool(said) for _, said, *_ in trials)
    alarms = sum(mail["Subject"].startswith("[FAILED]") for _, mail in mailbox.received)
    assert 4 <= failures == alarms


@needs_mounts
def test_a_read_only_install_and_home(job, tmp_path, fraudjob, next_scores):
    for name in ("home", "temp"):
        (tmp_path / name).mkdir()
    sealed = [Path(package.__file__).parents[1], sys.prefix, tmp_path / "home"]
    script = 'for at in "$1" "$2" "$3"; do mount -o bind,ro "$at" "$at" || exit; done; '
    script += 'test ! -w "$1" && shift 3 && exec "$@"'
    env = {"HOME": tmp_path / "home", "TMPDIR": tmp_path / "temp"}
    before = [*OWN_MOUNTS, "sh", "-c", script, "sh", *sealed]
    ended = fraudjob("run", "--job", job, env=env, before=before)
    assert ended.returncode == 0 and "Warning" not in ended.stderr
    assert released(job) == next_scores


def test_a_source_that_vanishes_mid_download(job, next_scores, mailbox):
    day = max((job / "inbox").iterdir())
    content, vanishing = day.read_bytes(), threading.Event()

    class Source(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            half = content.index(b"\n", len(content) // 2) + 1  # it would pass for a whole file
            self.wfile.write(content[:half] if vanishing.is_set() else content)

    with HTTPServer(("127.0.0.1", 0), Source) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings, url = job / "fraudjob.toml", f"http://127.0.0.1:{server.server_port}/{day.name}"
        settings.write_text(settings.read_text().replace("[source]", f'[source]\nevents = "{url}"'))
        before = released(job)
        vanishing.set()
        failed = cycle(job)
        assert failed.verdict == "failed" and day.name in failed.findings[0].message
        assert released(job) == before and mailbox.ids() == [message_id(job / failed.email)]
        vanishing.clear()
        assert cycle(job).verdict == "ok"
        server.shutdown()
    assert released(job) == next_scores


def test_a_mail_server_that_refuses_one_recipient(job, next_scores, mailbox):
    mailbox.refusing["audit@example.com"] = "550 No such user"
    first = cycle(job)
    assert first.verdict == "attention" and "audit@example.com" in first.findings[0].message
    assert released(job) == next_scores and status(job).unsent_mail == 1
    mailbox.refusing.clear()
    second = cycle(job)
    both = [message_id(job / summary.email) for summary in (first, second)]
    assert second.verdict == "ok" and mailbox.ids() == mailbox.ids("audit@example.com") == both


def test_with_the_mail_server_down_scores_are_released_and_the_mail_follows(
    tmp_path, copy_job, rows, next_scores
):
    job = copy_job(tmp_path / "job", port := small_job.free_port())
    drop(job, rows, HISTORY_DAYS)
    first = cycle(job)
    assert first.findings[0].kind == "mail_unsent" and released(job) == next_scores
    with small_job.mail_server(port) as mailbox:
        cycle(job)
    assert mailbox.ids()[0] == message_id(job / first.email) and status(job).unsent_mail == 0


DIE_ON_POISON = """
import os, signal, sys
from fraudjob.flows import cycle
from fraudjob.job.ingest import step

def stage(state, settings, schema, file, usual=step.stage):
    if file.name == "a-poison.csv":
        os.kill(os.getpid(), signal.SIGKILL)
    return usual(state, settings, schema, file)

step.stage = stage
cycle.cycle(sys.argv[1])
"""


def test_a_file_that_kills_the_process_every_time_is_set_aside(job, next_scores, mailbox):
    (job / "inbox" / "a-poison.csv").write_text("payment_id,paid_at\n")
    command = [sys.executable, "-c", DIE_ON_POISON, job]
    endings = [subprocess.run(command).returncode for _ in range(MOST_CRASHES + 1)]
    assert endings == [-9] * MOST_CRASHES + [0]
    assert [file.name for file in status(job).held] == ["a-poison.csv"]
    assert released(job) == next_scores and len(mailbox.received) == 1


def test_a_mistake_in_the_settings_is_not_mailed_when_someone_typed_the_command(job, mailbox):
    with (job / "fraudjob.toml").open("a") as settings:
        settings.write("[decision]\nrul = 1\n")
    with pytest.raises(UsageError, match='"rul"'):
        run_directly("run", job)
    assert not mailbox.received


@pytest.mark.skipif(not shutil.which("flock"), reason="needs util-linux")
def test_the_documented_backup_waits_for_a_run_and_restores_elsewhere(job, tmp_path, next_scores):
    archive, restored = tmp_path / "job.tar.gz", tmp_path / "restored"
    backup = ["state/lock", "tar", "--exclude=state/prefect", "-czf", archive, "."]
    with open_job(job):
        assert subprocess.run(["flock", "--nonblock", *backup], cwd=job).returncode == 1
    subprocess.run(["flock", *backup], cwd=job, check=True)
    shutil.rmtree(job), restored.mkdir()
    subprocess.run(["tar", "-xzpf", archive, "-C", restored], check=True)
    assert cycle(restored).verdict == "ok" and released(restored) == next_scores


def test_state_of_a_newer_format_is_refused_untouched(job, in_process):
    with closing(sqlite3.connect(job / "state" / "ledger.sqlite")) as ledger:
        ledger.execute("PRAGMA user_version = 99")
    before = (job / "state" / "ledger.sqlite").read_bytes()
    ended = in_process("status", "--job", job)
    assert ended.returncode == 2 and "format 99" in ended.stderr
    with pytest.raises(UsageError, match="upgrade"):
        cycle(job)
    assert (job / "state" / "ledger.sqlite").read_bytes() == before
