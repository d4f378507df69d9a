"""`fraudjob promote`, `release` and `discard`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fraudjob.errors import UsageError
from fraudjob.job.admin.log import record
from fraudjob.job.context import open_job
from fraudjob.privacy import file_handle, mask
from fraudjob.store import lifecycle
from fraudjob.store.ledger import Store
from fraudjob.store.records.files import FileRecord, FileState


def promote(job_dir: Path, version: int | str, by: str | None = None, reason: str = "") -> str:
    """Make any stored version the champion, which signs it off or rolls back to it."""
    from fraudjob.job.dataset import Dataset  # `release` and `discard` need not load polars
    from fraudjob.job.pack.pages import write_cards

    with open_job(job_dir) as (store, settings):
        number, before = version_number(store, version), store.champion.get()
        (data := Dataset(store, settings)).usable_model(number)
        with store.transaction():
            make_champion(store, number, by, reason)
        rolled_back = store.rolled_back.get()
        with suppress(OSError):  # the promotion stands, and the next run writes them
            write_cards(data)
    instead = f" in place of v{before}" if before not in (None, number) else ""
    said = f"v{number} is the champion{instead}, and scores from the next run on."
    if rolled_back:
        said += f" New models wait for sign-off until v{rolled_back} or a later one is promoted."
    return said


def make_champion(store: Store, version: int, by: str | None, reason: str) -> None:
    """Change the champion, and log it. Only a model as new as the one replaced ends a rollback."""
    before = store.champion.get() or 0
    newest = max(before, store.rolled_back.get() or 0)
    store.champion.set(version)
    store.rolled_back.set(newest if version < newest else None)
    if version >= (store.waiting.get() or 0):
        store.waiting.set(None)
    change = f"v{version} is the champion"
    if before not in (0, version):
        change += f", {'rolled back from' if version < before else 'in place of'} v{before}"
    record(store, "model", change, by, reason, version)


def version_number(store: Store, version: int | str) -> int:
    """Return the number of a stored model that is given as 3 or "v3"."""
    text, last = str(version).lower().removeprefix("v"), store.cards.last_number()
    if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= last):
        stored = f"the latest is v{last}" if last else "none has been trained yet"
        raise UsageError(f"There is no model {version}; {stored}. `fraudjob models` lists them.")
    return int(text)


def release(job_dir: Path, name: str, by: str | None = None, reason: str = "") -> str:
    """Have the next run accept a held or discarded file."""
    with open_job(job_dir) as (store, _):
        file = _find(store, name, "released", lifecycle.HELD, ["refused"], ["discarded"])
        if file.state == "refused":
            raise UsageError(
                f"{mask(file.name)} cannot be released, as it could not be read. "
                f"{file.findings[0].message} The next run tries again once the settings change."
            )
        if not (file.original_kept and store.folder.has_original(file.sha256)):
            raise UsageError(f"Retention has removed the original of {mask(file.name)}.")
        with store.transaction():
            store.files.save(lifecycle.release(file))
            record(store, "hold", f"{file.name} is released", by, reason)
    return f"{mask(file.name)} is released. The next `fraudjob run` takes it in."


def discard(job_dir: Path, name: str, by: str | None = None, reason: str = "") -> str:
    """Set a held or refused file aside, or withdraw an accepted one and its scores."""
    with open_job(job_dir) as (store, _):
        stuck: list[FileState] = [*lifecycle.HELD, "refused"]
        file = _find(store, name, "discarded", stuck, ["new", "pending", "done"])
        # The scores go first, so that a kill cannot leave them standing beside their successors.
        paths = [scoring.path for scoring in file.outputs.scorings] + [file.outputs.scores_to]
        withdrawn = [Path(job_dir, path) for path in paths if path and Path(job_dir, path).exists()]
        for path in withdrawn:
            (folder := path.parent.with_name("withdrawn")).mkdir(exist_ok=True)
            path.replace(folder / path.name)
        with store.transaction():
            store.files.save(lifecycle.discard(file))
            fate = "withdrawn" if file.in_history else "discarded"
            record(store, "hold", f"{file.name} is {fate}", by, reason)
            if file.in_history:
                # Later files may hold rows that were passed over as repeats of this one's.
                if file.role != "verdicts":
                    store.history_is_stale.set(True)
                if _champion_trained_on(store, file) or _advanced_the_clock(store, file):
                    store.withdrawals.set(store.withdrawals.get() + 1)
    if not file.in_history:
        return f"{mask(file.name)} is discarded."
    moved = " Its scores were moved to withdrawn/ in their run's folder." if withdrawn else ""
    return f"{mask(file.name)} is withdrawn, and a corrected file can take its place.{moved}"


def _champion_trained_on(store: Store, file: FileRecord) -> bool:
    card = store.cards.get(store.champion.get())
    return card is not None and file.sha256 in card.files and file.overlaps(None, card.trained_to)


def _advanced_the_clock(store: Store, file: FileRecord) -> bool:
    """Return whether the file's dates made young rows pass for mature at the last training."""
    last, clock, own = store.last_attempt.get(), store.files.clock(), file.contents.clock
    return bool(last and last.clock and clock and own and clock < last.clock <= own)


def _find(store: Store, name: str, verb: str, *preferred: Sequence[FileState]) -> FileRecord:
    """Find a file by its name, path or the start of its hash, in the first states that have one."""
    wanted = Path(name).as_posix()
    files = [file for file in store.files.all() if file.state != "repeat"]
    named = [
        file
        for file in files
        if wanted in (file.name, mask(file.name), file_handle(file.name))
        or (len(name) >= 8 and file.sha256.startswith(name))
    ] or [
        file
        for file in files
        if wanted.endswith(f"/{file.name}") or file.name.endswith(f"/{wanted}")
    ]
    for states in preferred:
        found = [file for file in named if file.state in states]
        if len(found) == 1:
            return found[0]
        if found:
            choices = ", ".join(
                f"{file.sha256[:12]} ("
                f"{file.contents.rows:,} rows, came {file.received:%Y-%m-%d %H:%M} UTC)"
                for file in found[-10:]
            )
            raise UsageError(f"Several files have that name. Give one of their hashes: {choices}.")
    if named:
        state = "accepted" if named[-1].in_history else named[-1].state
        raise UsageError(f"{mask(name)} cannot be {verb}: it is {state} already.")
    raise UsageError(f"The job has no file {mask(name)}. `fraudjob status` lists the held files.")
