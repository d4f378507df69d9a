"""A run as a mail. Its body stands alone, because gateways drop attachments."""

import hashlib
from collections.abc import Mapping
from email.message import EmailMessage
from typing import Any
from zoneinfo import ZoneInfo

import css_inline

from fraudjob.connectors.smtp import new_message, sender_domain
from fraudjob.report.headline import findings_text, first_screen, title
from fraudjob.report.plot import Chart, png
from fraudjob.report.rendering import render, svg
from fraudjob.settings import Email, Notify
from fraudjob.summary.run import Summary

# Base64 adds a third, and many servers refuse a message of over 10 MB.
LARGEST_QUEUE = 6_000_000


def compose(
    summary: Summary,
    context: Mapping[str, Any],
    charts: Mapping[str, Chart],
    report: str,
    queue_csv: bytes | None,
) -> EmailMessage:
    """Return the mail of a run: text, HTML with its charts, and the attachments."""
    email = Email.model_validate(summary.settings.get("email", {}))
    # The same run always gets the same id, so a mail sent again after a crash is seen as a copy.
    token = hashlib.sha256(f"{summary.name} {summary.run} {summary.started}".encode()).hexdigest()
    too_large = email.attach_queue and len(queue_csv or b"") > LARGEST_QUEUE
    queue = queue_csv if email.attach_queue and not too_large else None
    ids = {name: f"{name}.{token[:12]}@{sender_domain(email)}" for name in charts}
    context = {
        **context,
        "pictures": {name: (ids[name], chart) for name, chart in charts.items()},
        "link_to": Notify.model_validate(summary.settings.get("notify", {})).link_to,
        "queue_attached": queue is not None,
        "queue_too_large": too_large,
    }

    zone = summary.started.tzinfo or ZoneInfo(summary.settings.get("timezone", "UTC"))
    sent = summary.started.replace(tzinfo=zone)
    mail = new_message(email, summary.verdict, title(summary), sent, token[:32])
    notes = findings_text([found for found in summary.findings if found.level == "info"])
    text = render("mail/run.txt", first_screen=first_screen(summary), notes=notes, **context)
    mail.set_content(text, cte="quoted-printable")
    html = css_inline.inline(render("mail/run.html", **context))
    mail.add_alternative(html, subtype="html", cte="quoted-printable")
    *_, body = mail.iter_parts()
    for name, chart in charts.items():
        picture = png(svg(chart))
        body.add_related(
            picture,
            "image",
            "png",
            filename=f"{name}.png",
            disposition="inline",
            cid=f"<{ids[name]}>",
        )
    _attach(mail, report.encode(), "html", "report.html")
    if queue is not None:
        _attach(mail, queue, "csv", "queue.csv")
    for index, part in enumerate(mail.walk()):
        if part.is_multipart():
            # "=_" occurs in neither quoted-printable nor base64, so no content can end a part.
            part.set_boundary(f"=_{index}_{token[:16]}")
    return mail


def _attach(mail: EmailMessage, content: bytes, subtype: str, name: str) -> None:
    mail.add_attachment(content, "text", subtype, filename=name, params={"charset": "utf-8"})
