"""A new job's settings as a short, commented fraudjob.toml."""

from collections.abc import Mapping
from typing import Any, get_args

import tomlkit

from fraudjob.settings import Settings
from fraudjob.settings.policy import CutoffRule

_ALWAYS = {"name", "kind", "timezone", "source.events", "decision.rule", "schedule.cron"}
_COMMENTS = {
    "kind": '"cards" or "loans"',
    "timezone": "of the times that name no zone",
    "source.events": "a folder, a glob, an s3://, sftp:// or https:// URL, or a database's",
    "source.cursor": "a column that only grows",
    "source.labels": "chargeback lists and status updates, matched by id",
    "columns.entities": "each gets features from its own earlier rows",
    "columns.protected": "reported on, and never a feature",
    "columns.ignore": "to use one after all, move it to trust = [...]",
    "columns.trust": "features, however well they foretell the label",
    "labels.delay": 'a row is mature this long after its time; "0d" for a finished extract',
    "labels.open": "no outcome yet",
    "labels.horizon": "a loan is bad if it defaults within this time",
    "labels.ever": "a loan that was once bad stays so, even if it is cured",
    "labels.bad_days": "a loan is bad from this many days past due",
    "labels.reported": "the column that dates a label",
    "decision.rule": "one of " + ", ".join(get_args(CutoffRule)),
    "decision.margin": "assumed: the share of its amount that a good loan earns over its life",
    "decision.loss_given_default": "assumed: the share of its amount that a bad loan loses",
    "decision.lifetime_factor": "bad loans in all, for each one within the horizon",
    "tables.on": "the events' column that finds its rows",
    "tables.time": "when a row became known",
    "schedule.cron": "for `fraudjob serve`",
}
_VERDICTS = '# verdicts = "verdicts"  # a folder for queue.csv, once analysts have filled it in'
_MAIL = """
# To have each report mailed (the login comes from FRAUDJOB_SMTP_USER and FRAUDJOB_SMTP_PASSWORD):
# [email]
# to = ["risk@example.com"]
# sender = "fraudjob@example.com"
# host = "smtp.example.com"
"""


def _value(value: Any) -> str:
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update(value)
        return table.as_string()
    return str(tomlkit.item(value).as_string())


def _comment(text: str) -> str:
    return "  # " + "".join(c if c.isprintable() else " " for c in text)


def render(settings: Settings, reasons: Mapping[str, str]) -> str:
    """Write what differs from the defaults, and the few settings that most users change next."""
    changed = settings.model_dump(mode="json", exclude_defaults=True)
    lines = ["# Written by `fraudjob init` from what the files showed. Change what is wrong."]

    def add(place: str, value: Any) -> None:
        key, comment = place.rpartition(".")[2], _COMMENTS.get(place)
        after = _comment(comment) if comment else ""
        if place == "columns.ignore":
            lines.append(f"{key} = [{after}")
            lines.extend(f"    {_value(name)},{_comment(reasons[name])}" for name in value)
            lines.append("]")
        else:
            lines.append(f"{key} = {_value(value)}{after}")

    for name, section in settings.model_dump(mode="json").items():
        if isinstance(section, list):  # an array of tables, which goes last
            continue
        if not isinstance(section, dict):
            add(name, section)
            continue
        keys = [
            key for key in section if key in changed.get(name, ()) or f"{name}.{key}" in _ALWAYS
        ]
        if keys:
            lines += ["", f"[{name}]"]
        for key in keys:
            add(f"{name}.{key}", section[key])
        if name == "source" and settings.traits.on_alert == "review":
            lines.append(_VERDICTS)
    for table in changed.get("tables", ()):
        lines += ["", "[[tables]]"]
        for key, value in table.items():
            add(f"tables.{key}", value)
    return "\n".join(lines) + "\n" + _MAIL
