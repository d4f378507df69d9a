"""A new job's settings as a short, commented fraudjob.toml."""

from collections.abc import Mapping
from typing import Any

import tomlkit

from fraudjob.settings import Settings
from fraudjob.settings.hints import HINTS

_ALWAYS = {"name", "kind", "timezone", "source.events", "decision.rule", "schedule.cron"}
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
        key, comment = place.rpartition(".")[2], HINTS.get(place)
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
