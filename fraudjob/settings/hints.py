"""The comments that `init` writes beside the keys of fraudjob.toml."""

from typing import get_args

from fraudjob.settings.policy import CutoffRule

HINTS = {
    "kind": '"cards" or "loans"',
    "timezone": "of the times that name no zone",
    "source.events": "a folder, a glob, an s3://, sftp:// or https:// URL, or a database's",
    "source.cursor": "a column that only grows",
    "source.labels": "chargeback lists and status updates, matched by id",
    "columns.entities": "each gets features from its own earlier rows",
    "columns.protected": "reported on, and never a feature",
    "columns.ignore": "to use one after all, move it to trust = [...]",
    "columns.trust": "features, however well they foretell the label",
    "labels.delay": 'a row is mature this long after its time; "0d" for a finished extract',
    "labels.open": "no outcome yet",
    "labels.horizon": "a loan is bad if it defaults within this time",
    "labels.ever": "a loan that was once bad stays so, even if it is cured",
    "labels.bad_days": "a loan is bad from this many days past due",
    "labels.reported": "the column that dates a label",
    "decision.rule": "one of " + ", ".join(get_args(CutoffRule)),
    "decision.margin": "assumed: the share of its amount that a good loan earns over its life",
    "decision.loss_given_default": "assumed: the share of its amount that a bad loan loses",
    "decision.lifetime_factor": "bad loans in all, for each one within the horizon",
    "tables.on": "the events' column that finds its rows",
    "tables.time": "when a row became known",
    "schedule.cron": "for `fraudjob serve`",
}
