"""The ledger's table of mail and chat messages that are still to be sent."""

import json
from dataclasses import dataclass
from sqlite3 import Connection
from typing import Any, NamedTuple

from fraudjob.findings import Verdict


class QueuedMail(NamedTuple):
    run: str
    message: bytes
    recipients: list[str]  # those who have not had it yet
    tries: int = 0


class ChatMessage(NamedTuple):
    run: str
    verdict: Verdict
    title: str
    text: str
    link: str | None
    posted: tuple[str, ...] = ()  # the fingerprints of the addresses that have it
    tries: int = 0


_CHAT = "#chat"  # ends the key of a run's chat message


@dataclass(frozen=True)
class Outbox:
    """Mail and chat messages that are owed, queued in the transaction that finishes their run."""

    _db: Connection

    def __len__(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM outbox").fetchone()[0])

    def _rows(self, *, chat: bool) -> list[Any]:
        query = "SELECT run, message, recipients, tries FROM outbox WHERE (run LIKE ?) = ?"
        return self._db.execute(f"{query} ORDER BY run", [f"%{_CHAT}", chat]).fetchall()

    def unposted(self) -> list[ChatMessage]:
        """Return the queued chat messages, oldest first."""
        return [
            ChatMessage(**json.loads(fields), posted=tuple(json.loads(posted)), tries=tries)
            for _, fields, posted, tries in self._rows(chat=True)
        ]

    def save_chat(self, message: ChatMessage) -> None:
        """Queue or update a chat message."""
        fields = message._asdict()
        posted, tries = json.dumps(fields.pop("posted")), fields.pop("tries")
        values = [message.run + _CHAT, json.dumps(fields).encode(), posted, tries]
        self._db.execute("REPLACE INTO outbox VALUES (?, ?, ?, ?)", values)

    def drop_chat(self, message: ChatMessage) -> None:
        """Take a chat message out of the outbox."""
        self._db.execute("DELETE FROM outbox WHERE run = ?", [message.run + _CHAT])

    def unsent(self) -> list[QueuedMail]:
        """Return the queued mail, oldest first."""
        found = self._rows(chat=False)
        return [QueuedMail(run, text, json.loads(to), tries) for run, text, to, tries in found]

    def save(self, mail: QueuedMail) -> None:
        """Queue or update a mail. One that has reached everybody leaves the outbox."""
        if mail.recipients:
            values = [mail.run, mail.message, json.dumps(mail.recipients), mail.tries]
            self._db.execute("REPLACE INTO outbox VALUES (?, ?, ?, ?)", values)
        else:
            self._db.execute("DELETE FROM outbox WHERE run = ?", [mail.run])
