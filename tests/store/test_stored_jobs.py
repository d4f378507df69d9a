"""A job that any released version wrote opens whole in this one."""

import itertools
import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from fraudjob.flows.cycle import cycle

import jobs
from fraudjob import Job
from fraudjob.columns import RULE
from fraudjob.features.family import Available
from fraudjob.features.registry import propose
from fraudjob.job.admin.actions import promote, release
from fraudjob.job.admin.log import read_log
from fraudjob.job.admin.status import models, status
from fraudjob.job.context import open_job
from fraudjob.job.dataset import Dataset
from fraudjob.job.train.training_rows import training_set
from fraudjob.report import render_run
from fraudjob.store.migrations import FORMAT
from fraudjob.summary.run import Summary
from jobs import train_now

RELEASED_FORMATS = [1, 2]


def unpacked(format, folder):
    with tarfile.open(
        Path(__file__).parents[1] / "fixtures" / f"format-{format}.tar.xz"
    ) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(params=RELEASED_FORMATS)
def job(request, tmp_path):
    return unpacked(request.param, tmp_path) / "job"


def holds(found, expected):
    """Later versions may add fields, but may neither drop nor change one."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


KILLED_AT_A_STATEMENT = """
import os, signal, sqlite3, sys
from fraudjob.job.context import open_job

left, connect = [int(sys.argv[2])], sqlite3.connect

def trace(statement):
    left[0] -= 1
    if not left[0]:
        os.kill(os.getpid(), signal.SIGKILL)

def traced(*args, **kwargs):
    db = connect(*args, **kwargs)
    db.execute("PRAGMA cache_size = 1")  # so that half-done changes reach the file
    db.set_trace_callback(trace)
    return db

sqlite3.connect = traced
with open_job(sys.argv[1]):
    pass
"""


def test_reading_it_changes_nothing(job):
    before = {path: path.read_bytes() for path in job.rglob("*") if path.is_file()}
    shows_and_scores_as_it_did(job)
    assert {path: path.read_bytes() for path in job.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("job", [each for each in RELEASED_FORMATS if each < FORMAT], indirect=True)
def test_its_migration_can_be_killed_at_any_statement(job):
    expected = status(job)
    for statement in itertools.count(2, 2):
        command = [sys.executable, "-c", KILLED_AT_A_STATEMENT, job, str(statement)]
        if (ended := subprocess.run(command).returncode) == 0:
            break
        assert ended == -9 and status(job) == expected
    with closing(sqlite3.connect(job / "state" / "ledger.sqlite")) as ledger:
        assert statement > 20 and ledger.execute("PRAGMA user_version").fetchone() == (FORMAT,)
    shows_and_scores_as_it_did(job)


@pytest.mark.parametrize("job", [1], indirect=True)
def test_its_features_are_among_those_that_would_be_proposed_today(job):
    with open_job(job) as opened:
        data = Dataset(*opened)
        rows = training_set(data)
        proposed = propose(Available(data.types, data.settings, rows.rows))
        words = {"phrase", "if_blank", "ordinary"}
        today = [each.model_dump(exclude=words) for each in proposed]
        assert all(each.model_dump(exclude=words) in today for each in data.model(1).spec.features)


def shows_and_scores_as_it_did(job, counts=(3, 1, 1)):
    expected = json.loads((job / "expected.json").read_text())
    now = status(job)
    assert (len(now.runs), len(now.held), now.unsent_mail) == counts
    assert holds(now.model_dump(mode="json"), expected["status"])
    assert holds([each.model_dump(mode="json") for each in models(job)], expected["models"])
    for version, scores in expected["scores"].items():
        found = Job(job).score(pl.read_csv(job / "later.csv"), model=version)
        assert found["score"].to_list() == pytest.approx(scores, rel=1e-9)
        if "decisions" in expected:  # as for the rest, format 1 had none
            assert found["decision"].to_list() == expected["decisions"][version]
    for row, told in expected.get("explained", {}).items():
        assert holds(Job(job).explain(row).model_dump(mode="json"), told)
    assert holds([each.model_dump(mode="json") for each in read_log(job)], expected.get("log", []))
    for run in now.runs:
        summary = Summary.model_validate_json((job / "out" / run.run / "summary.json").read_bytes())
        assert run.run in render_run(summary).report


def test_it_carries_on(job):
    shutil.copy(job / "later.csv", job / "inbox")
    release(job, "cents.csv")
    summary = cycle(job)
    assert jobs.statuses(summary) == {"cents.csv": "scored", "later.csv": "scored"}
    assert summary.health.drift.columns
    assert jobs.scores(job)["payment_id"].is_unique().all()
    trained = train_now(job)
    assert (trained.challenger or trained.model).version == 3


def test_format_2_has_its_table_rules_and_verdicts(tmp_path):
    job = unpacked(2, tmp_path) / "job"
    with open_job(job, write=False) as opened:
        data = Dataset(*opened)
        assert any(each.joins for each in data.champion().spec.features)
        assert data.labelled().verdicts.height > 10
        assert {*data.issued()[RULE].drop_nulls()} >= {"watched", "large"}


def test_a_loan_job_of_format_2_opens_and_its_scorecard_can_be_signed_off(tmp_path):
    job = unpacked(2, tmp_path) / "loans"
    shows_and_scores_as_it_did(job, (2, 0, 0))
    promote(job, 2)
    shutil.copy(job / "later.csv", job / "inbox")
    summary = cycle(job)
    assert summary.scored_with == 2 and summary.model.scorecard and summary.queue.scored
