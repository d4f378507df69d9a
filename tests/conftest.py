import gc
import os
import shutil

import pytest

# Test processes already use every core, and threads that wait for one another only slow them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from fraudjob.flows.cycle import cycle

import jobs

pytest_plugins = ["job_fixtures", "database_fixtures"]


def pytest_collection_finish():
    """Spare the collector its walks over the libraries and the tests, as the command line does."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def card_rows():
    return jobs.payments()


@pytest.fixture(scope="session")
def _trained_cards(tmp_path_factory, card_rows):
    job = jobs.configure(tmp_path_factory.mktemp("cards"), jobs.CARDS)
    jobs.send(job, "history.csv", jobs.days_of(card_rows, 0, 44))
    assert cycle(job).model.version == 1
    return job


@pytest.fixture
def card_job(_trained_cards, tmp_path):
    """A copy of a job that has been trained on the first 45 days of `card_rows`."""
    return shutil.copytree(_trained_cards, tmp_path / "cards")
