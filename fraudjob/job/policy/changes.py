"""Log what has changed in fraudjob.toml, and in the rules' lists, since the last run."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomlkit

from fraudjob.findings import Finding
from fraudjob.job.admin.log import owner_of, record
from fraudjob.job.context import Run
from fraudjob.privacy import mask
from fraudjob.settings import FILE_NAME, Settings
from fraudjob.settings.hints import HINTS

_UNSET = "not set"
_POLICY_KEYS = ("decision.", "points.", "rule", "list of", "training.promote")


def log_settings(run: Run, settings: Settings) -> None:
    """Add an entry for each changed key. The comment beside it, or a rule's reason, says why."""
    store, path = run.store, run.job_dir / FILE_NAME
    now, before = _flat(settings, run.job_dir), store.logged_settings.get()
    if now == before:
        return
    written = tomlkit.parse(path.read_text(encoding="utf-8-sig"))
    reasons = {_key_of(rule.name): rule.reason for rule in settings.rules}
    known = _flat(Settings(name=settings.name), run.job_dir) if before is None else before
    policy = []
    with store.transaction():
        for key in sorted({*now, *known}):
            old, new = known.get(key, _UNSET), now.get(key, _UNSET)
            if old == new:
                continue
            if is_policy := key.startswith(_POLICY_KEYS):
                policy.append(key)
            change = f"{key}: {new}" if before is None else f"{key}: {old} to {new}"
            why = reasons.get(key) or _comment(written, key)
            record(store, "policy" if is_policy else "settings", change, owner_of(path), why)
        store.logged_settings.set(now)
        if policy and before is not None:
            message = f"The policy has changed: {', '.join(policy)}. It applies from this run on."
            run.remember(Finding(level="info", kind="policy_changed", message=message))


def _key_of(rule: str) -> str:
    return f'rule "{rule}"'


def _flat(settings: Settings, job_dir: Path) -> dict[str, str]:
    """Return every setting that has a value, as text under its dotted key."""
    found = dict(_leaves(settings.model_dump(mode="json", exclude={"rules"}, exclude_none=True)))
    for rule in settings.rules:
        given = rule.model_dump(mode="json", exclude={"name", "reason"}, exclude_none=True)
        found[_key_of(rule.name)] = _as_text(given)
        with suppress(OSError):  # loading the rules reports a missing list
            if rule.list:
                digest = hashlib.sha256((job_dir / rule.list).read_bytes()).hexdigest()
                found[f"list of {_key_of(rule.name)}"] = f"SHA-256 {digest[:12]}"
    if len(settings.rules) > 1:
        found["rules' order"] = _as_text([rule.name for rule in settings.rules])
    return found


def _leaves(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        elif value != []:
            yield prefix + key, _as_text(value)


def _as_text(value: object) -> str:
    """Return a value as JSON. If it must be masked, add a short hash, so that changes show."""
    text = json.dumps(value, ensure_ascii=False)
    tag = hashlib.sha256(text.encode()).hexdigest()[:4]
    return text if mask(text) == text else f"{mask(text)} #{tag}"


def _comment(table: Any, key: str) -> str:
    with suppress(KeyError, AttributeError, TypeError):
        *path, last = key.split(".")
        for name in path:
            table = table[name]
        comment = str(table.item(last).trivia.comment).strip("# ")
        # What `init` wrote describes the key, and is nobody's reason for its value.
        return "" if comment == HINTS.get(key) else comment
    return ""
