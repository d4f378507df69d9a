"""An open job, and the run that is in progress on it."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Literal

from fraudjob.disk import write_whole
from fraudjob.errors import FraudjobError, explain
from fraudjob.findings import Finding
from fraudjob.privacy import mask
from fraudjob.record import Record
from fraudjob.settings import Settings, load_settings
from fraudjob.store.folder import StateFolder
from fraudjob.store.ledger import Store, open_store
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.runs import RunRecord

Command = Literal["run", "train"]


def wall_clock() -> datetime:
    """Return the real time, as naive UTC."""
    return datetime.now(UTC).replace(tzinfo=None)


@contextmanager
def open_job(job_dir: Path, *, write: bool = True) -> Iterator[tuple[Store, Settings]]:
    """Yield a job's store and settings. Writers take turns; readers do not wait."""
    folder = StateFolder(Path(job_dir).resolve())
    settings = load_settings(folder.job_dir)
    try:
        with open_store(folder, write=write) as store:
            yield store, settings
    except (OSError, sqlite3.Error) as error:
        raise FraudjobError(explain(error)) from error


@dataclass(repr=False)
class Run:
    """The run in progress: its record, its findings and its folder in out/."""

    store: Store
    command: Command = "run"
    findings: list[Finding] = field(default_factory=list)  # a resumed run would find these again
    # The files that have each name, or an output of that name.
    _claims: defaultdict[str, set[int]] = field(default_factory=lambda: defaultdict(set))

    @property
    def record(self) -> RunRecord:
        return self.store.runs.latest(1)[0]

    @property
    def job_dir(self) -> Path:
        return self.store.folder.job_dir

    def save(self, **changes: Any) -> None:
        """Change fields of the run's stored record."""
        self.store.runs.save(self.record.replace(**changes))

    def remember(self, *findings: Finding) -> None:
        """Store findings with the run, so that they outlive a kill."""
        self.save(findings=list(dict.fromkeys([*self.record.findings, *findings])))

    def out(self, *names: str) -> str:
        """Return a path in the run's folder, relative to the job."""
        return "/".join(["out", self.record.name, *names])

    def output_for(self, file: FileRecord, folder: str, suffix: str) -> str:
        """Return a path named after a source file, with its number if another has that name."""
        own = _stem(file.name)
        if file.number not in self._claims[own.lower()]:
            self._note_claims([file, *self.store.files.unreported(), *self.store.files.pending()])
        if folder == "scores" and file.outputs.scorings:
            own += f"-more-{len(file.outputs.scorings)}"
        while self._claims[own.lower()] - {file.number}:
            own += f"-{file.number}"
        self._claims[own.lower()].add(file.number)
        return self.out(folder, f"{own}.{suffix}")

    def _note_claims(self, files: Iterable[FileRecord]) -> None:
        for file in files:
            outputs = file.outputs
            paths = [outputs.scores_to, outputs.rejects, outputs.anomalies]
            paths += [each.path for each in outputs.scorings]
            for stem in (_stem(file.name), *(Path(path).stem for path in paths if path)):
                self._claims[stem.lower()].add(file.number)


def _stem(name: str) -> str:
    stem = re.sub(r"(\.[A-Za-z]{2,7}){1,2}$", "", mask(Path(name).name))
    return re.sub(r'[\x00-\x1f<>:"\\|?*]', "_", stem).lstrip(".")[:60] or "file"


def start_run(
    store: Store, settings: Settings, command: Command = "run", as_of: datetime | None = None
) -> Run:
    """Start a run, or carry on under the name of one that was killed."""
    run, clock, last = Run(store, command), store.files.clock(), [*store.runs.latest(1), None][0]
    if last and last.entry is None:
        # Labels that come now were not known to the rows that the killed run has scored.
        scored = any(not s.reported for f in store.files.unreported() for s in f.outputs.scorings)
        run.save(crashes=last.crashes + 1, clock_before=clock if scored else last.clock_before)
        return run
    number, now = last.number + 1 if last else 1, wall_clock()
    name = f"{settings.local(now):%Y-%m-%d}_{number:05d}"
    before = min(clock, as_of - timedelta(days=1)) if clock and as_of else clock
    store.runs.save(RunRecord(number=number, name=name, started=now, clock_before=before))
    return run


def write_result(folder: Path, result: Record, page: str) -> None:
    """Write the report and summary.json of a backtest or a comparison."""
    write_whole(folder / "report.html", page)
    write_whole(folder / "summary.json", result.model_dump_json(indent=1))
