"""Mail that is owed. It is queued in the transaction that finishes its run."""

import json
from dataclasses import dataclass

from fraudjob.store.ledger import Ledger


@dataclass(frozen=True)
class Letter:
    run: str
    message: bytes
    recipients: list[str]  # those who have not had it yet
    tries: int = 0


def unsent(ledger: Ledger) -> list[Letter]:
    found = ledger.db.execute("SELECT run, message, recipients, tries FROM outbox ORDER BY run")
    return [Letter(run, message, json.loads(to), tries) for run, message, to, tries in found]


def count_unsent(ledger: Ledger) -> int:
    return int(ledger.db.execute("SELECT count(*) FROM outbox").fetchone()[0])


def save(ledger: Ledger, letter: Letter) -> None:
    """Queue or update a letter; one that has reached everybody leaves the outbox."""
    if letter.recipients:
        values = (letter.run, letter.message, json.dumps(letter.recipients), letter.tries)
        ledger.db.execute("REPLACE INTO outbox VALUES (?, ?, ?, ?)", values)
    else:
        ledger.db.execute("DELETE FROM outbox WHERE run = ?", (letter.run,))
