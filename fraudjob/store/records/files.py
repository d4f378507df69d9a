"""What the ledger knows of each source file. Times are naive UTC."""

from datetime import datetime
from typing import Any, Literal

from fraudjob.findings import Finding
from fraudjob.record import Record
from fraudjob.store.records.attacks import Attack
from fraudjob.store.records.policy import RuleCount

Role = Literal["events", "labels", "verdicts"]
# store/lifecycle.py says what each means, and which can follow which.
FileState = Literal["new", "pending", "done", "held", "crashed", "refused", "repeat", "discarded"]


class Contents(Record):
    """What reading the file gave. rows = accepted + repeated + rejected."""

    read_with: dict[str, Any] = {}  # the format settings under [source]
    folder: str = ""  # of its Parquet parts, under state/events
    parts: int = 0
    rows: int = 0
    accepted: int = 0
    repeated: int = 0
    rejected: int = 0
    start: datetime | None = None
    end: datetime | None = None
    clock: datetime | None = None  # its latest event or label date, strays aside
    ids: tuple[str, str] | None = None  # the least and the greatest
    statuses: dict[str, int] = {}  # rows by label value
    listed: bool = False  # a label file with no label column: a list of positives


class LabelUpdates(Record):
    """The labels that the file brought for rows of other files."""

    count: int = 0
    end: datetime | None = None  # the latest event among those rows
    changed: int | None = None  # those that replaced another status; format 1 did not count them
    unmatched: int = 0  # labels whose row had not come yet
    resolved: int = 0  # other files' unmatched labels whose rows this one brought


class Place(Record):
    """Where the file stands in the job's history."""

    order: int = 0  # in which files were accepted
    rank: int = 0  # its order when it was first read, which a hold does not change
    arrived: datetime | None = None  # its labels were not known before this
    dated: datetime | None = None  # the job's clock once it was in, which dates undated labels
    run: int = 0  # that first read it
    stray: bool = False  # dated far ahead of the history, so it does not move the clock
    history_to: datetime | None = None  # labelled rows up to here predate the first model


class Scoring(Record):
    """One score file. A second follows only if more of the source file's rows are accepted."""

    path: str
    model: int
    rows: int
    flagged: int
    value: float | None = None  # of the flagged rows
    expected_loss: float | None = None
    reasons: dict[str, int] = {}
    rules: dict[str, RuleCount] = {}  # by name
    blocked: int = 0  # of the flagged rows, by a rule
    unlike_booked: int = 0  # applicants unlike any booked loan
    capped: int = 0  # cases that the cap cut
    referred: int = 0  # of the flagged rows, by the band to refer
    rated: bool = False  # its rows have points and a rating
    attacks: list[Attack] = []  # with this file's rows of each
    shadow: int | None = None  # the waiting model that also scored the rows
    reported: bool = False
    published: bool = False
    retracted: bool = False  # deleted from the database of scores, as its file was discarded
    lost: bool = False  # its stored scores were damaged, and could not be rebuilt


class Outputs(Record):
    """What was written to out/ for the file. Paths are relative to the job."""

    rejects: str | None = None
    anomalies: str | None = None
    attacks: list[Attack] = []  # that are marked in the file of anomalies
    scores_to: str | None = None  # reserved before writing, so a second try writes the same file
    scorings: list[Scoring] = []


class RowRanges(Record):
    """Some stored rows, as the first and last ROW of each unbroken run."""

    ranges: list[tuple[int, int]] = []


class FileRecord(Record):
    number: int
    name: str
    sha256: str
    role: Role
    received: datetime  # by the wall clock
    original_kept: bool = True  # until retention removes it
    state: FileState = "new"
    released: bool = False  # by a person, so no check holds it again
    findings: list[Finding] = []
    news: Literal["all", "scores", "none"] = "all"  # what the next report has to say of it
    contents: Contents = Contents()
    updates: LabelUpdates = LabelUpdates()
    place: Place = Place()
    outputs: Outputs = Outputs()

    @property
    def in_history(self) -> bool:
        return self.state in ("pending", "done")

    @property
    def faulty_columns(self) -> list[str]:
        """The columns for which it was held, also once it has been discarded."""
        return [each.column for each in self.findings if each.level == "held" and each.column]

    @property
    def reported(self) -> bool:
        return self.news == "none"

    def overlaps(self, start: datetime | None, end: datetime | None = None) -> bool:
        """Return whether it may hold events of this period. A missing bound excludes nothing."""
        first, last = self.contents.start, self.contents.end
        return not ((start and last and last < start) or (end and first and end < first))
