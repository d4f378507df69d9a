import gc
import os
import shutil

import pytest

# Test processes already use every core, and threads that wait for one another only slow them.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from fraudjob.flows.cycle import cycle

import jobs
from fraudjob.report import mail, plot

pytest_plugins = ["job_fixtures", "database_fixtures"]


def pytest_collection_finish():
    """Spare the collector its walks over the libraries and the tests, as the command line does."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(autouse=True)
def _one_picture_for_all_charts(request, monkeypatch):
    """Drawing a mail's charts is a tenth of a small run's time, and only tests/report looks."""
    if request.path.parent.name != "report":
        blank = '<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>'
        monkeypatch.setattr(mail, "png", lambda _: plot.png(blank))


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
