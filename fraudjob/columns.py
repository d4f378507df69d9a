"""The columns that fraudjob adds to the user's own, and the types that those can have."""

from typing import Literal

# "text" is for identifiers and free text: never an input, and never shown in a report.
ColumnType = Literal["number", "category", "date", "text"]

OWN_PREFIX = "__"

LINE = "__line"  # Int64: the line or sheet row where the row starts; from 1 in Parquet
ROW = "__row"  # Int64: the stored file's number * 2**32 + LINE, so unique within a job
ID = "__id"  # String
TIME = "__time"  # Datetime("us"), UTC without a zone; absent in a job with no time column
STATUS = "__status"  # String: the label cell, trimmed and in lower case, with 1.0 as "1"
REPORTED = "__reported"  # like TIME: the date of the label, where the file has one
DECLINED = "__declined"  # Boolean: turned down, so its outcome can never be seen
ORDER = "__order"  # Int64: the place of the row's file in the order of acceptance
ARRIVED = "__arrived"  # like TIME: no label in the row's file was known before this
LABEL = "__label"  # Int8: 1, 0, or null for a row that is not both mature and labelled
SETTLED = "__settled"  # like TIME: when the row's outcome was first known
SEEN = "__seen"  # like TIME: the date of the latest export that gave the row a status
DATED = "__dated"  # like TIME: the date of the export that brought the row, or a status
PASSED = "__passed"  # like TIME: the first export at or past its horizon that gave it a status
BAD_AT = "__bad_at"  # like TIME: when a loan went bad, within its horizon
UNDATED = "__undated"  # Boolean: it was bad when first seen, so perhaps long before BAD_AT
SINCE, UNTIL = "__since", "__until"  # like TIME: an interval in which it was known to be positive
VERDICT = "__verdict"  # Int8: an analyst's 1 for fraud or 0 for genuine, or null for unsure
LAST_VERDICT = "__last_verdict"  # String: "fraud", "genuine" or "unsure"; null if not reviewed
QUEUED_ROW = "__queued_row"  # Int64: in a verdict file's rows, the ROW that each is about
STANDS_FOR = "__stands_for"  # Int64: the rows that it counts for; see labels/thinning.py
WEIGHT = "__weight"  # Float64: what the row counts for in a figure, with any sampling made good
SCORE = "__score"  # Float64, as issued
FLAG = "__flag"  # Boolean, as issued
MODEL = "__model"  # Int32: the version that issued the score
ALERT = "__alert"  # Boolean: the score reached the threshold, whatever rules and the cap then did
REVIEWED = "__reviewed"  # Boolean: flagged for a person to look at, and not blocked outright
RULE = "__rule"  # String: the rule or attack that decided, CAP, or null where the model did
CAP = "cap"  # in place of a rule's name, for a case that the day had no room for
POINTS, RATING = "__points", "__rating"  # Int32 and String: a loan's, as issued
ATTACK = "__attack"  # Int64: among a run's flagged rows, the attack that the row is part of
ATTACK_RULE = "attack: "  # starts the RULE of a row that an attack has sent for review
CASE = "__case"  # UInt32: a flagged row's case, from 1 for the run's most urgent
KNOWN_POSITIVE = "__known_positive"  # Boolean: reported as positive by now, mature or not
# Like SCORE, FLAG and MODEL, by the model that waited for sign-off.
SHADOW_SCORE, SHADOW_FLAG, SHADOW_MODEL = "__shadow_score", "__shadow_flag", "__shadow_model"
VERSION = "__version"  # Int64: in a related table, the place of the row's file among the table's
OCCURRENCE = "__occurrence"  # Int64: counts a table file's rows that nothing else tells apart


def kept(name: str) -> str:
    """Return the column that holds a cell as the file had it, for the score files."""
    return f"__kept:{name}"
