"""The bare mail and chat message of a run that could not finish, as on a full disk."""

import logging
import re
import tomllib
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from fraudjob.connectors import smtp
from fraudjob.connectors.chat import channels
from fraudjob.errors import FraudjobError
from fraudjob.job.context import Run
from fraudjob.privacy import mask
from fraudjob.settings import FILE_NAME, Email, Notify
from fraudjob.store.lifecycle import MOST_CRASHES
from fraudjob.store.outbox import ChatMessage

log = logging.getLogger("fraudjob")


def alarm_if_crashing(run: Run) -> None:
    """Send the alarm once a run has died more often than any one file could explain."""
    if (crashes := run.record.crashes) == MOST_CRASHES + 1:
        send_alarm(run.job_dir, f"The job died {crashes} times in one run. It may lack memory.")


def send_alarm(job_dir: Path, cause: str) -> None:
    """Say that the run failed. Nothing is written, and only [email] or [notify] has to be valid."""
    try:
        given = tomllib.loads((job_dir / FILE_NAME).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError):
        return
    name = re.sub(r"\W+", " ", mask(str(given.get("name", job_dir.resolve().name))))
    subject, text = f"[FAILED] {name}: the run could not finish", f"FAILED. {mask(cause)}"
    with suppress(ValidationError):
        _mail(Email.model_validate(given.get("email", {})), job_dir, subject, text)
    with suppress(ValidationError):
        if (notify := Notify.model_validate(given.get("notify", {}))).chat:
            message = ChatMessage("", "failed", subject, text, notify.link_to("index.html"))
            for channel in channels():
                if not (channel.post and channel.post(message)):
                    log.warning("The alarm did not go to %s.", channel.name)


def _mail(email: Email, job_dir: Path, subject: str, text: str) -> None:
    if not (email.host and (to := email.recipients("failed"))):
        return
    try:
        mail = smtp.new_message(email, "failed", subject, datetime.now(UTC), uuid.uuid4().hex)
        mail.set_content(f"{text}\n\n{_latest_report(job_dir)}", cte="quoted-printable")
        with smtp.connected(email, job_dir) as server:
            refused = smtp.send(server, email.sender, to, mail.as_bytes())
    except (OSError, ValueError, FraudjobError) as error:
        why = smtp.explain_failure(error, email)
        log.warning("Nobody was told of the failure: %s.", why)
        return
    for recipient, refusal in refused.items():
        log.warning("The alarm did not go to %s. %s.", recipient, refusal.cause.value)


def _latest_report(job_dir: Path) -> str:
    """Say which report was written last, and when: a run can fail after writing its own."""
    try:
        reports = job_dir.glob("out/[0-9]*/report.html")
        written, path = max((each.stat().st_mtime, each) for each in reports)
    except ValueError:
        return "There is no report."
    except OSError:
        return "The reports in out/ cannot be read."
    moment = f"{datetime.fromtimestamp(written, UTC):%Y-%m-%d %H:%M} UTC"
    return f"The latest report is {path.relative_to(job_dir).as_posix()}, written at {moment}."
