"""What the ledger knows of runs, and what one run leaves for the next."""

from datetime import datetime

from fraudjob.findings import Finding, Masked, Verdict
from fraudjob.record import Record, Span


class LabelCoverage(Record):
    """Of the rows in `span`, how many can be learnt from."""

    span: Span
    mature: int
    mature_to: datetime | None = None
    unknown: int = 0  # old enough, but with no usable label
    unmatched: int = 0  # labels whose row has not come
    indeterminate: int = 0  # old enough, but neither good nor bad by the definition
    definition: Masked = ""  # of bad, under today's settings


class RunEntry(Record):
    run: str
    verdict: Verdict
    started: datetime
    clock: datetime | None = None
    data_to: datetime | None = None  # the clock, or the end of a later file that was held
    headline: Masked = ""
    scored: int = 0
    flagged: int = 0
    psi: float | None = None
    model: int | None = None
    report: str | None = None  # none once retention has removed it


class RunRecord(Record):
    """Times are naive UTC."""

    number: int
    name: str
    started: datetime  # by the wall clock
    clock_before: datetime | None  # the job's clock before this run's files
    findings: list[Finding] = []  # those that a resumed run could not find again
    crashes: int = 0
    trained: int | None = None  # the version that it stored
    lasting: list[str] = []  # the lasting causes that it reported
    entry: RunEntry | None = None  # set when the run has finished


class TrainingAttempt(Record):
    """The last try at training, with fingerprints that tell whether another could end otherwise."""

    clock: datetime | None
    data: str
    settings: str
    withdrawals: int = 0  # how many files that a champion had learnt from were discarded by then
    findings: list[Finding] = []


class TrainedWith(Record):
    """A fingerprint of each table of the settings that a model was trained with."""

    tables: dict[str, str]
