"""Keep the cards in out/models/ current: who signed each model off, and the cut-off in force."""

from contextlib import suppress

import polars as pl

from fraudjob.disk import write_whole
from fraudjob.errors import FraudjobError
from fraudjob.job.dataset import Dataset
from fraudjob.job.policy.in_force import card_in_force
from fraudjob.report.pages import render_card
from fraudjob.summary.run import SignedCard


def write_cards(data: Dataset) -> dict[int, str]:
    """Write each version's page and JSON if they are missing or outdated, and return the links.

    The page in state/ is never rewritten, so only these can tell of what came after the training.
    """
    store, settings = data.store, data.settings
    out, last = store.folder.job_dir / "out", store.cards.last_number()
    pages = {version: store.folder.signed_card(version) for version in range(1, last + 1)}
    changes = [entry for entry in store.log.all() if entry.kind == "model" and entry.version]
    champion, waiting = store.champion.get(), store.waiting.get()
    may_change = {champion, waiting, last - 1, *(entry.version for entry in changes[-2:])}
    for version, page in pages.items():
        record = page.with_suffix(".json")
        if version not in may_change and page.exists():
            continue
        card = store.cards[version]
        if version in (champion, waiting):
            # A run reports any damage.
            with suppress(FraudjobError, OSError, pl.exceptions.PolarsError):
                card = card_in_force(data, version)
        # Each promotion of this version, and the one that ended it.
        before = [None, *(entry.version for entry in changes)]
        own = [e for e, was in zip(changes, before, strict=False) if version in (e.version, was)]
        signed = SignedCard(
            **dict(card),
            purpose=settings.purpose,
            standing={waiting: "waiting", champion: "champion"}.get(version, "idle"),
            sign_offs=[entry.replace(at=settings.local(entry.at)) for entry in own],
        )
        text = signed.model_dump_json().encode()
        if not (page.exists() and record.exists() and record.read_bytes() == text):
            write_whole(page, render_card(signed, settings.name, settings.kind, "../index.html"))
            write_whole(record, text)
    return {version: page.relative_to(out).as_posix() for version, page in pages.items()}
