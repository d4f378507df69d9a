"""A run's findings, and the verdict that follows from them."""

import shlex
from collections.abc import Iterable
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, PlainSerializer, ValidationInfo, field_validator

from fraudjob.privacy import file_handle, mask, mask_secrets
from fraudjob.record import Record

Level = Literal["failed", "held", "attention", "info"]
Verdict = Literal["failed", "held", "attention", "ok"]
# summary.json shows these and the ledger stores them, so a kind is never renamed or removed.
FindingKind = Literal[
    # A step that failed
    "pull_failed", "take_in_failed", "profile_failed", "train_first_model_failed",
    "score_new_rows_failed", "publish_failed", "watch_failed", "review_labels_failed",
    "retrain_failed", "report_failed",
    # Stored state, and whether the model is fit for use
    "damaged", "near_chance", "miscalibrated", "overfitted", "few_training_rows",
    "settings_not_in_force",
    # Files
    "changed_rows", "still_faulty", "rows_missing", "labels_unread",
    "file_waiting", "no_file", "repeat_file", "refused", "refused_earlier", "crashes", "layout",
    "infinite", "rejected_rows", "repeated_rows", "hold_lifted", "history_read_again",
    "cut_short", "gap", "far_ahead", "few_rows", "many_rows", "late_rows",
    # Columns
    "absent_column", "missing_column", "new_columns", "more_columns", "unreadable", "blanks",
    "constant", "sign", "zeros", "shift", "unit", "new_levels", "vanished_levels",
    # Labels
    "not_a_list", "labels_undone", "unknown_status", "labels_missing", "labels_late",
    "unmatched_labels", "open_vintages", "unknown_labels",
    "unmatched_verdicts", "unknown_verdict", "no_verdicts",
    # A book of loans
    "indeterminate", "early_warning", "few_defaults", "scrambled",
    # Drift, alerts and results
    "drift", "more_drift", "score_drift", "unseen", "after_gap", "alert_surge", "alert_drop",
    "too_many_alerts", "decay", "missed", "more_positives", "adverse_impact", "unlike_booked",
    # Attacks
    "attack", "attacks_failed",
    # Training
    "no_model", "no_new_labels", "cannot_train", "promoted", "not_promoted", "alert_rate", "leak",
    "undated_horizon", "short_history", "deep_profile",
    # Policy and sign-off
    "rule_failed", "policy_changed", "rule_surge", "rule_ended", "incumbent_order",
    "challenger", "awaits_sign_off", "declines_most",
    # Related tables, and features in SQL
    "table_failed", "table_file", "table_refused", "table_missing", "table_unmatched",
    "sql_failed",
    # Mail and chat
    "mail_unsent", "mail_refused", "chat_unsent",
    # Only from `evaluate`, `drift` and `profile`
    "rejected", "blank_rows", "negated", "reversed", "too_few_rows", "not_compared", "blank",
    "time", "one_class",
]  # fmt: skip
# Masked again when written out, since `Record.replace` does not validate.
Masked = Annotated[str, AfterValidator(mask), PlainSerializer(mask)]

EXIT_STATUS: dict[Verdict, int] = {"ok": 0, "attention": 0, "failed": 1, "held": 3}
SETTINGS_MISTAKES: tuple[FindingKind, ...] = ("sql_failed", "rule_failed")  # exit with status 2


class Finding(Record):
    """`message` gives the cause first, then what was seen, what is usual and what to do."""

    level: Level
    kind: FindingKind
    message: str
    column: Masked | None = None
    file: Masked | None = None
    standing: bool = False  # an earlier run has reported it, and it still holds
    command: Masked | None = None  # the command that settles it, quoted for a shell

    @field_validator("message")
    @classmethod
    def _masked(cls, message: str, given: ValidationInfo) -> str:
        # The addresses in a finding on mail are the team's own, and are needed to mend it.
        on_mail = given.data.get("kind", "").startswith("mail_")
        return mask_secrets(message) if on_mail else mask(message)


def command_on(verb: str, file: str) -> str:
    """Return the command that applies `verb` to a file, quoted for a shell."""
    return f"fraudjob {verb} {'-- ' * file.startswith('-')}{shlex.quote(file_handle(file))}"


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort by level. Within one the given order stands, so causes stay ahead of their effects."""
    return sorted(findings, key=lambda finding: get_args(Level).index(finding.level))


def news_first(findings: Iterable[Finding]) -> list[Finding]:
    """Sort for a reader: the day's news by level, then the causes that still stand, then notes."""
    return sorted(worst_first(findings), key=lambda each: (each.level == "info", each.standing))


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    """Return the level of the worst finding, or "ok" if all are notes."""
    for finding in worst_first(findings):
        if finding.level != "info":
            return finding.level
    return "ok"
