"""The opening of a mail or report: its subject, the verdict and the verdict's cause."""

from datetime import datetime
from typing import NamedTuple

from fraudjob.findings import Finding
from fraudjob.report.overview_lines import overview_lines
from fraudjob.summary.run import Summary
from fraudjob.wording import clip, count, day, one_line, opening, percent, plural


class Overview(NamedTuple):
    """What a mail or report opens with: the verdict, its cause, and a few labelled lines."""

    verdict: str
    lead: Finding | None  # the finding that gave the cause
    cause: str
    detail: str  # the rest of its message
    command: str | None
    lines: list[tuple[str, str]]
    others: list[Finding]  # every finding but the lead


def overview(summary: Summary) -> Overview:
    """Return a run's overview. Its cause is the first finding at the level of the verdict."""
    lines, findings = overview_lines(summary), summary.findings
    lead = next((found for found in findings if found.level != "info"), None)
    if lead is None:
        cause = "Nothing to do." if summary.verdict == "ok" else "See the report."
        return Overview(summary.verdict, None, cause, "", None, lines, findings)
    message = one_line(lead.message)
    end = len(opening(message))
    others = [found for found in findings if found is not lead]
    cause, detail = message[:end], message[end:].strip()
    return Overview(lead.level, lead, cause, detail, lead.command, lines, others)


def headline(summary: Summary) -> str:
    """Sum up a run in a few words, for the mail's subject and the list of runs."""
    if summary.verdict == "ok":
        return _days_work(summary)
    shown = overview(summary)
    cause = clip(opening(shown.cause, 100).rstrip(".:;"), 120)
    if shown.lead and shown.lead.standing:  # new findings come first, so there are none
        return f"{_days_work(summary)}; as before: {cause}"
    still_held = any(found.standing and found.level == "held" for found in summary.findings)
    return cause + "; an earlier file is still held" * still_held


def _days_work(summary: Summary) -> str:
    queue, parts = summary.queue, []
    if new := summary.health.applications:
        parts.append(f"{percent(new.approved / new.rows)} of {count(new.rows)} approved")
        parts.append(f"mean PD {percent(new.mean_pd)}")
    elif queue and queue.scored:
        reviews = queue.flagged - queue.blocked
        parts.append(f"{count(reviews) if reviews else 'nothing'} to review")
        parts += [f"{count(queue.blocked)} blocked"] * bool(queue.blocked)
    if summary.model and summary.model.trained:
        parts.append(f"new model v{summary.model.version}")
    elif summary.shadow:
        parts.append(f"v{summary.shadow.version} awaits sign-off")
    elif summary.challenger:
        parts.append(f"model v{summary.challenger.version} not promoted")
    if parts:
        return ", ".join(parts)
    for role, noun in (("events", "row"), ("labels", "label"), ("verdicts", "verdict")):
        if taken := sum(file.accepted for file in summary.files if file.role == role):
            return f"{plural(taken, noun)} stored"
    return "nothing new"


def data_date(summary: Summary) -> datetime | None:
    """Return the time that a run's data reaches, held files included."""
    # A held file does not move the clock, and its mail would bear the date of the one before.
    # One with rejected rows may be held for its very dates.
    held = [f.end for f in summary.files if f.status == "held" and not (f.earlier or f.rejected)]
    return max(filter(None, [summary.clock, *held]), default=None)


def title(summary: Summary) -> str:
    """Return the mail's subject, such as "[OK] cards 8 Aug: 96 to review"."""
    when = day(data_date(summary) or summary.started, year=False)
    return one_line(f"[{summary.verdict.upper()}] {summary.name} {when}: {headline(summary)}")


def verdict_line(summary: Summary) -> str:
    """Return the verdict and its cause, with the command that settles it."""
    shown = overview(summary)
    return _with_command(f"{shown.verdict.upper()}. {shown.cause} {shown.detail}", shown.command)


def first_screen(summary: Summary) -> str:
    """Return the overview as plain text, followed by any other findings that call for action."""
    shown, text = overview(summary), [verdict_line(summary)]
    text += [f"{name:<9}{one_line(line)}" for name, line in shown.lines]
    urgent = [found for found in shown.others if found.level != "info"]
    return "\n".join(text + (["", findings_text(urgent)] if urgent else []))


def findings_text(findings: list[Finding], most: int = 8) -> str:
    """Return the first few findings as a plain-text list, with a count of the rest."""
    text = []
    for found in findings[:most]:
        level = "Note" if found.level == "info" else found.level.capitalize()
        text.append(_with_command(f"- {level}: {found.message}", found.command))
    if len(findings) > most:
        text.append(f"- and {count(len(findings) - most)} more in the report")
    return "\n".join(text)


def _with_command(message: str, command: str | None) -> str:
    """Append the command unless the message has it, on one line so that it can be copied."""
    if command and command not in message:
        message = f"{message.strip()} Command: {command}"
    return one_line(message)
