"""What a user can tell `init`. The command line reads its options and their help from here."""

from dataclasses import dataclass

from fraudjob.kinds import KindName


@dataclass(frozen=True)
class InitOptions:
    """The answers that overrule what `init` would propose.

    Parameters
    ----------
    kind
        Card transactions or loans.
    label
        The column that says how each row turned out.
    positive
        A label value that means fraud or default. Repeatable.
    time
        The column that dates each row, or "none".
    id
        The column that identifies each row, or "none".
    amount
        The column that holds the amount, or "none".
    entity
        A column that names a customer, card or terminal. Repeatable.
    label_delay
        How long a label takes to arrive, such as 7d; 0d for a finished extract.
    reported
        The column that dates each label or status, or "none".
    horizon
        A loan is bad if it defaults within this time, such as 1y; or "none".
    days_past_due
        The column that says how late each loan is, or "none".
    bad_days
        A loan is also bad once it is this many days past due, such as 90; 0 for never.
    """

    kind: KindName | None = None
    label: str | None = None
    positive: tuple[str, ...] = ()
    time: str | None = None
    id: str | None = None
    amount: str | None = None
    entity: tuple[str, ...] = ()
    label_delay: str | None = None
    reported: str | None = None
    horizon: str | None = None
    days_past_due: str | None = None
    bad_days: int | None = None


NO_OPTIONS = InitOptions()
