"""What monitoring keeps between runs: counts of each file, drift references and open findings."""

from datetime import date, datetime

from fraudjob.columns import ColumnType
from fraudjob.record import Record


class ColumnTally(Record):
    type: ColumnType
    filled: int = 0
    changes: int = 0  # values that differ from the one before; none in a constant column
    zeros: int = 0
    negatives: int = 0
    # A change of unit moves every logarithm by one step, and no outlier can fake that.
    log_sum: float = 0.0
    log_squares: float = 0.0
    levels: dict[str, int] | None = None  # of a category with at most MOST_LEVELS
    names: dict[str, str] = {}  # of those levels that may be named


class Tally(Record):
    """Times are in the job's own zone; only the latest hours and days that have rows are kept."""

    rows: int = 0
    start: datetime | None = None
    end: datetime | None = None
    hours: dict[int, int] = {}  # rows by hour since 1970
    days: dict[int, int] = {}  # rows by day since 1970
    columns: dict[str, ColumnTally] = {}


class Arrival(Record):
    name: str
    header: list[str]
    rows: int  # read: new, repeated and rejected together
    repeated: int = 0
    rejected: int = 0
    unreadable: dict[str, tuple[int, int]] = {}  # how many cells, and the first one's line
    relabelled: int = 0  # repeated rows that brought a new label
    changed: dict[str, int] = {}  # repeated rows that differ from their first version, by column
    tally: Tally = Tally()  # of the new rows
    released: bool = False  # by a person, after a hold


class MonitoredFeature(Record):
    name: str  # in the frame
    title: str
    column: str  # the source column that it is folded under
    family: str = "value"
    importance: float = 0.0
    constant: bool = False  # a column that had one value in training, so that no model reads it
    filling_until: datetime | None = None  # in UTC: its window reaches back past the first row


class Bins(Record):
    """Numbers are counted between fine `edges`; PSI joins those slots into the named bins."""

    watched: MonitoredFeature
    names: list[str]
    starts: list[int]  # the first slot of each named bin
    edges: list[float] | None = None
    levels: list[str] = []  # of a category: those with a bin of their own
    rare: list[str] | None = None  # its other levels, unless they are too many to keep
    screened: bool = False  # false in references of 0.1.0, whose `names` may be people's


class Counts(Record):
    rows: int = 0
    flagged: int | None = None
    score_sum: float = 0.0
    slots: list[int] = []  # rows in each block of the week
    columns: dict[str, list[int]] = {}
    unseen: dict[str, dict[str, int]] = {}  # the commonest new levels that may be named
    sums: dict[str, list[float]] = {}  # of a number's values in each slot
    start: datetime | None = None  # in UTC


class Reference(Record):
    bins: list[Bins]
    counts: Counts
    # One for each block of the week, in named bins. Empty unless the rows cover a week.
    week: list[Counts] = []
    latest: Counts | None = None  # its last rows, which stand in for the file before the first


class MonitorState(Record):
    run: int = 0
    judged_to: int | None = None  # the time, or file order, of the last mature row that was judged
    told: dict[str, float] = {}  # standing findings, with the PSI at which drift was told
    drifting: dict[str, int] = {}  # for how many days with new scores each column has drifted
    day: date | None = None  # of the last new scores
    psi: dict[date, float] = {}  # of the score
    warned: dict[date, float] = {}  # vintages, with the excess of bad loans that was told
