"""A job that any released version wrote opens whole in this one."""

import json
import shutil
import tarfile
from pathlib import Path

import jobs
import polars as pl
import pytest

from fraudjob import Job
from fraudjob.job.cycle import cycle, train_now
from fraudjob.job.status import models, status
from fraudjob.job.steer import release
from fraudjob.report import render_run
from fraudjob.store.ledger import FORMAT
from fraudjob.summary.run import Summary


@pytest.fixture(params=range(1, FORMAT + 1))
def job(request, tmp_path):
    with tarfile.open(
        Path(__file__).parent.parent / "fixtures" / f"format-{request.param}.tar.xz"
    ) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "job"


def holds(found, expected):
    """Later versions may add fields, but may neither drop nor change one."""
    if isinstance(expected, dict):
        return all(key in found and holds(found[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(holds, found, expected))
    return found == expected


def test_it_shows_and_scores_as_it_did(job):
    expected = json.loads((job / "expected.json").read_text())
    now = status(job)
    assert (len(now.runs), len(now.held), now.unsent_mail) == (3, 1, 1)
    assert holds(now.model_dump(mode="json"), expected["status"])
    assert holds([each.model_dump(mode="json") for each in models(job)], expected["models"])
    for version, scores in expected["scores"].items():
        found = Job(job).score(pl.read_csv(job / "later.csv"), model=version)["score"]
        assert found.to_list() == pytest.approx(scores, rel=1e-9)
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
