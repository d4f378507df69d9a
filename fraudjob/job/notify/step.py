"""The notify step. A message that cannot go now stays in the outbox for the next run."""

import logging
import smtplib
from collections import deque

from fraudjob.connectors import smtp
from fraudjob.connectors.smtp_replies import Cause
from fraudjob.errors import FraudjobError
from fraudjob.findings import Finding, news_first, verdict_of
from fraudjob.job.context import Run
from fraudjob.job.notify.chat import post_outbox
from fraudjob.job.report.step import write_summary
from fraudjob.settings import Email, Settings
from fraudjob.store.ledger import Store
from fraudjob.store.outbox import QueuedMail
from fraudjob.summary.run import Summary
from fraudjob.wording import plural

# A refusal that is final by its code is often a fault that someone mends within days.
MOST_REFUSALS = 5
# Any other refusal is mended in the settings or on the server, so its mail is kept until then.
_GIVEN_UP_IN_TIME = (Cause.ADDRESS, Cause.NEEDS_UTF8, Cause.UNCONFIRMED)
log = logging.getLogger("fraudjob")


def notify(run: Run, summary: Summary, settings: Settings) -> Summary:
    """Send the outbox. Trouble cannot be in the mail, so it goes to the summary and the index."""
    trouble = [*send_outbox(run.store, settings.email), *post_outbox(run.store.outbox)]
    for finding in trouble:
        log.warning("%s", finding.message)
    if trouble:
        findings = news_first([*summary.findings, *trouble])
        summary = summary.replace(findings=findings, verdict=verdict_of(findings))
        write_summary(run, summary)
        run.save(entry={"verdict": summary.verdict})
    return summary


def send_outbox(store: Store, email: Email) -> list[Finding]:
    """Send the queued mail, oldest first. A mail's Message-ID never changes."""
    queue = deque(store.outbox.unsent())
    findings: dict[str, Finding] = {}
    try:
        while queue:
            with smtp.connected(email, store.folder.job_dir) as server:
                while queue and server.sock:  # one mail that loses the connection stops no other
                    findings |= _deliver(store, server, email, queue.popleft())
    except (OSError, UnicodeError, FraudjobError) as error:
        owed = plural(len(store.outbox.unsent()), "mail waits", "mails wait")
        cause = smtp.explain_failure(error, email)
        message = f"The mail was not sent: {cause}. {owed} for the next run."
        findings[""] = Finding(level="attention", kind="mail_unsent", message=message)
    return list(findings.values())


def _deliver(
    store: Store, server: smtplib.SMTP, email: Email, mail: QueuedMail
) -> dict[str, Finding]:
    """Send one mail, and then only its text to those for whom it was too large or filtered."""
    refused = smtp.send(server, email.sender, mail.recipients, mail.message)
    store.outbox.save(mail._replace(recipients=list(refused)))
    causes = [Cause.SIZE, Cause.CONTENT]
    if mail.tries + 1 >= MOST_REFUSALS:  # a server may show either by hanging up
        causes.append(Cause.UNCONFIRMED)
    findings = {}
    if blocked := [to for to, refusal in refused.items() if refusal.cause in causes]:
        note = (
            "The mail server did not take the whole mail, so only its text was sent. "
            f"The report is in out/{mail.run}."
        )
        # On a connection of its own, since some servers hang up on a mail that is too large.
        with smtp.connected(email, store.folder.job_dir) as again:
            still = smtp.send(again, email.sender, blocked, smtp.text_only(mail.message, note))
        refused = {to: each for to, each in refused.items() if to not in blocked} | still
        if len(still) < len(blocked):
            findings[mail.run] = Finding(level="info", kind="mail_refused", message=note)
    return findings | _settle(store, mail, refused)


def _settle(store: Store, mail: QueuedMail, refused: smtp.Refusals) -> dict[str, Finding]:
    """Keep the mail for those who are still owed it, and return a finding for each of them."""
    final = {to for to, refusal in refused.items() if refusal.cause in _GIVEN_UP_IN_TIME}
    tries = mail.tries + bool(final)
    dropped = final if tries >= MOST_REFUSALS else set()
    owed = [to for to in refused if to not in dropped]
    store.outbox.save(mail._replace(recipients=owed, tries=tries))
    if sent := len(set(map(smtp.bare_address, mail.recipients))) - len(refused):
        log.info("Mailed run %s to %s.", mail.run, plural(sent, "recipient"))
    findings = {}
    for to, (cause, code) in refused.items():
        key, sequel = to, "The next run tries again"
        if to in dropped:
            key, sequel = f"{to} {mail.run}", f"After {tries} tries, run {mail.run} is given up"
        did = "did not confirm" if cause is Cause.UNCONFIRMED else "refused"
        reply = f" (code {code})" if code else ""
        message = f"The mail server {did} the mail to {to}{reply}. {cause.value}. {sequel}."
        findings[key] = Finding(level="attention", kind="mail_refused", message=message)
    return findings
