"""Post a short message to Slack, Teams or a webhook, through Apprise."""

import hashlib
import logging
import os
import re
from collections.abc import Callable
from typing import NamedTuple

from fraudjob.findings import Verdict
from fraudjob.store.outbox import ChatMessage

VARIABLE = "FRAUDJOB_NOTIFY_URLS"
_TONES: dict[Verdict, str] = {
    "ok": "success", "attention": "warning", "held": "warning", "failed": "failure",
}  # fmt: skip


class Channel(NamedTuple):
    """One address. The address itself is a secret, so it is neither shown nor stored."""

    name: str  # for findings
    fingerprint: str
    post: Callable[[ChatMessage], bool] | None  # None if Apprise cannot read the address


def channels() -> list[Channel]:
    """Return a channel for each address in the environment."""
    given = re.split(r"\s+|,(?=\s|$|\w+://)", os.environ.get(VARIABLE, ""))
    return [_channel(url, place) for place, url in enumerate(dict.fromkeys(filter(None, given)), 1)]


def _channel(url: str, place: int) -> Channel:
    import apprise  # takes a second, so only jobs with chat pay for it

    logging.getLogger("apprise").disabled = True  # its warnings quote addresses and replies
    # By default it follows redirects, and has the chat service fetch an icon from a third party.
    asset = apprise.AppriseAsset(
        app_id="fraudjob", http_redirects=False, image_url_mask="", image_url_logo=""
    )
    service = apprise.Apprise(asset=asset)

    def post(message: ChatMessage) -> bool:
        body = "\n".join(filter(None, [_plain(message.text), message.link]))
        title = _plain(message.title)
        return bool(service.notify(body, title, _TONES[message.verdict], body_format="text"))

    fingerprint = hashlib.sha256(url.encode()).hexdigest()[:16]
    return Channel(
        f"address {place} of {VARIABLE}", fingerprint, post if service.add(url) else None
    )


def _plain(text: str) -> str:
    """Break up what any service would take for a mention or a link, as in a user's file name."""
    return re.sub(r"@|<|\](?=\()", "\\g<0>\N{ZERO WIDTH SPACE}", text)
