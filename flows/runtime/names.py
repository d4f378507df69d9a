"""The names by which `serve`, its runs and `trigger` find each other. None needs Prefect loaded."""

import hashlib
import re
import socket
from pathlib import Path

from fraudjob.privacy import mask
from fraudjob.settings import Settings

USAGE_LABEL, REPORT_LABEL = "fraudjob.wrong-usage", "fraudjob.report"


def place_mark(job: Path) -> str:
    """Return six characters that stand for this folder on this machine."""
    return hashlib.sha256(f"{socket.gethostname()}:{job.resolve()}".encode()).hexdigest()[:6]


def deployment_name(job: Path, settings: Settings) -> str:
    """Return the job's name with a mark of its place, so that a copy has a schedule of its own."""
    words = re.sub(r"\W+", "-", mask(settings.name)).strip("-")
    return f"{words or 'job'}-{place_mark(job)}"
