"""A run's summary, and the results of `status`, `models` and `backtest`."""

from datetime import date, datetime
from typing import Any, Literal

from fraudjob.findings import Finding, Masked, Verdict
from fraudjob.kinds import KindName
from fraudjob.record import Record
from fraudjob.store.records.brief import Brief
from fraudjob.store.records.card import HeadToHead, ModelCard
from fraudjob.store.records.policy import LogEntry
from fraudjob.store.records.runs import LabelCoverage, RunEntry
from fraudjob.summary.monitor import Health, Results
from fraudjob.summary.policy import RuleResults, Shadow
from fraudjob.summary.profile import Profile


class FileAccount(Record):
    """What became of one file: rows = accepted + repeated + rejected."""

    name: Masked
    role: Literal["events", "labels", "verdicts"] = "events"
    status: Literal["scored", "stored", "held", "refused", "repeat"]
    sha256: str
    rows: int = 0
    accepted: int = 0
    repeated: int = 0
    rejected: int = 0
    scored: int = 0
    start: datetime | None = None
    end: datetime | None = None
    scores: str | None = None
    rejects: str | None = None
    anomalies: str | None = None  # the ranking of a job that has no model yet
    earlier: bool = False  # held by an earlier run, and still not settled
    profile: Brief | None = None


class Queue(Record):
    """The rows that a run flagged, and where they are listed."""

    scored: int
    flagged: int
    value: float | None = None
    expected_loss: float | None = None
    path: str
    cases: int | None = None  # that the flagged rows form
    cases_path: str | None = None  # of the page that shows them
    reasons: dict[str, int] = {}  # how often each factor came first, commonest first
    by_attacks: int = 0  # of the flagged rows
    by_rules: int = 0  # of the flagged rows; the model flagged the rest
    blocked: int = 0  # of those
    unlike_booked: int = 0  # of the scored rows: applicants unlike any booked loan
    capped: int = 0  # cases that the cap cut, and that are not among the flagged


class ReportedCard(ModelCard):
    """A model's card, with the threshold that is in force and what that gives on the test block."""

    trained: bool = False  # in this run
    waiting: int | None = None  # the version that awaits sign-off in its place
    rolled_back: int | None = None  # the version that a person replaced with it


class SignedCard(ModelCard):
    """A model's card as it stands today, which out/models/ holds as a page and as JSON."""

    purpose: Masked = ""
    standing: Literal["champion", "waiting", "idle"] | None = None  # unknown to the page in state/
    sign_offs: list[LogEntry] = []  # each promotion of this version, and of its successor


class Summary(Record):
    """Everything that a run reports, which summary.json holds."""

    format: int = 1
    run: str
    verdict: Verdict
    report: str
    email: str
    name: Masked
    kind: KindName
    command: Literal["run", "train"] = "run"
    started: datetime
    seconds: float = 0.0
    clock: datetime | None = None
    findings: list[Finding] = []  # worst first
    files: list[FileAccount] = []
    queue: Queue | None = None
    labels: LabelCoverage | None = None
    model: ReportedCard | None = None  # the champion at the end of the run
    scored_with: int | None = None
    challenger: ReportedCard | None = None  # trained in this run, and not promoted
    shadow: Shadow | None = None
    next_retrain: date | None = None
    health: Health = Health()
    profile: Profile | None = None  # of the training rows, in a run that trained
    deep_profile: str | None = None
    settings: dict[str, Any] = {}
    libraries: dict[str, str] = {}


class ModelEntry(Record):
    """One line of `fraudjob models`."""

    version: int
    champion: bool
    waiting: bool = False  # for sign-off
    outcome: str
    outcome_reason: str
    trained_to: datetime | None
    threshold: float
    roc_auc: float | None
    average_precision: float | None
    ks: float | None
    card: str  # path of the model card's page


class Status(Record):
    """The result of `fraudjob status`."""

    name: str
    clock: datetime | None
    running: bool
    runs: list[RunEntry]  # latest first
    held: list[FileAccount]
    unsent_mail: int
    model: ModelEntry | None
    waiting: ModelEntry | None = None
    rolled_back: int | None = None
    labels: LabelCoverage | None
    next_retrain: date | None
    next_run: datetime | None = None


class VerdictsWorth(Record):
    """A backtest with played analysts, against the same replay with no verdicts from its start."""

    per_day: int
    given: int  # verdicts in all
    without: Results | None  # `Backtest.overall` is with them
    versus: HeadToHead | None  # with against without, when both flag equally many rows


class Backtest(Record):
    """The result of `fraudjob backtest`."""

    name: Masked
    kind: KindName
    report: str
    runs: list[RunEntry]  # oldest first; each one's mail lies beside its report
    overall: Results | None
    periods: list[Results]
    incumbent: HeadToHead | None = None
    rules: list[RuleResults] = []
    verdicts: VerdictsWorth | None = None
