"""Bring what an earlier release stored up to the current format."""

import json
from contextlib import suppress
from datetime import timedelta
from importlib.resources import files
from sqlite3 import Connection
from typing import Any

from fraudjob.store.folder import StateFolder
from fraudjob.store.records.files import FileRecord
from fraudjob.store.seals import Seals

FORMAT = 2


def migrate(db: Connection, found: int, folder: StateFolder) -> None:
    """Upgrade a ledger of format `found`, or create one, in one transaction.

    No other file changes, so a kill at any moment leaves the job as it was.
    """
    db.execute("BEGIN IMMEDIATE")
    with db:
        if found == 1:
            db.execute("ALTER TABLE files RENAME TO files_1")
        for statement in (files(__package__) / "ledger.sql").read_text().split(";"):
            db.execute(statement)
        if found == 1:
            _from_format_1(db, folder)
        db.execute(f"PRAGMA user_version = {FORMAT}")


def _from_format_1(db: Connection, folder: StateFolder) -> None:
    # Sizes only: a checksum taken now would vouch for files that may be damaged already.
    for kind in ("events", "scores", "models"):
        for path in folder.root.glob(f"{kind}/*"):
            Seals(db, folder.root).add(path, checksums=False)
    for number, text in db.execute("SELECT number, record FROM files_1").fetchall():
        old = json.loads(text)
        crashed = old["state"] == "held" and old["tries"]
        counts = {"count": old["updates"], "end": old["updates_end"]}
        # Each inner record picks its own fields from the flat one.
        new = dict.fromkeys(["contents", "place", "outputs"], old) | {"updates": old | counts}
        new["state"] = "crashed" if crashed else old["state"]
        new["original_kept"] = folder.has_original(old["sha256"])
        new["news"] = "none" if old["reported"] else "scores" if old["old_news"] else "all"
        row = number, 0 if crashed else old["tries"], FileRecord(**old | new).model_dump_json()
        db.execute("INSERT INTO files (number, crashes, record) VALUES (?, ?, ?)", row)
    for (version,) in db.execute("SELECT number FROM notes WHERE kind = 'card'").fetchall():
        with suppress(OSError, ValueError, KeyError):  # `check` names a damaged model
            then = json.loads((folder.model(version) / "model.json").read_bytes())["settings"]
            policy = json.dumps({"decision": then["decision"]})
            db.execute("INSERT INTO notes VALUES ('policy', ?, ?)", [version, policy])
    for statement in (
        "DROP TABLE files_1",
        "UPDATE runs SET record = json_set(record, '$.crashes', json_extract(record, '$.deaths'))",
        "INSERT INTO facts SELECT kind, record FROM notes WHERE kind IN ('attempt', 'coverage')",
        "REPLACE INTO notes SELECT 'monitor', json_extract(record, '$.run'), record "
        "FROM notes WHERE kind = 'watch'",
        "DELETE FROM notes WHERE kind IN ('attempt', 'coverage', 'watch')",
    ):
        db.execute(statement)


def upgrade_model(old: dict[str, Any]) -> dict[str, Any]:
    """Return model.json's content in the current format. The file itself is never rewritten."""
    if "format" in old:
        return old
    settings, roles = old["settings"], old["settings"]["columns"]
    delay = (roles["label"] or settings["source"]["labels"]) and settings["labels"]["delay"]
    kept = {"timezone": settings["timezone"], "lookback": _span(settings["features"]["lookback"])}
    kept["label_delay"] = _span(delay) if delay else None
    return old | {"features": [*map(_feature, old["inputs"])], "settings": roles | kept}


def _span(text: str) -> timedelta:
    return timedelta(seconds=int(text[:-1]) * {"d": 86400, "h": 3600, "m": 60, "s": 1}[text[-1]])


def _feature(old: dict[str, Any]) -> dict[str, Any]:
    if old["family"] == "value":
        return old | {"unit": "value"}
    if recipe := old["derived"]:
        return old | {"statistic": recipe["kind"], "parameter": recipe["divisor"]}
    statistic = old["name"][2:].partition(":")[0]
    if statistic == "first_meeting":
        return old | {"family": "pairs", "entities": old["columns"], "unit": "yes_no"}
    days = ("idle", "since_large", "run_began", "last_known", "last_good")
    units = dict.fromkeys(days, "duration") | {"weekday": "weekday", "rate": "rate"}
    unit = units.get(statistic.rstrip("_0137"), "number")
    entities = old["columns"][-1:] if old["family"] in ("history", "labels") else []
    return old | {"statistic": statistic, "entities": entities, "unit": unit}
