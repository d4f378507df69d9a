"""What a label value means: positive, negative, still open, or unknown."""

from collections.abc import Iterable, Mapping

import polars as pl

from fraudjob.errors import UsageError
from fraudjob.privacy import mask_cell
from fraudjob.settings import Labels, status_text
from fraudjob.statuses import SPELLINGS, Meaning, usual_meaning
from fraudjob.wording import listed


def meanings(status_counts: Mapping[str, int], labels: Labels) -> dict[str, Meaning]:
    """A list in the settings is complete for its meaning; without one, the usual words apply."""
    lists: dict[Meaning, list[str]] = {
        "positive": labels.positive,
        "negative": labels.negative,
        "open": labels.open,
    }
    given: dict[str, Meaning] = {}
    for meaning, statuses in lists.items():
        spellings = SPELLINGS.get("positive", set()), SPELLINGS.get("negative", set())
        for same in spellings:
            if same.intersection(statuses):
                given = dict.fromkeys(same, meaning) | given
        given |= dict.fromkeys(statuses, meaning)

    found: dict[str, Meaning] = {}
    for status in status_counts:
        usual = usual_meaning(status)
        found[status] = given.get(status) or ("unknown" if lists.get(usual) else usual)
    # Naming only the positives says that the rest are good; that is safe for the commonest value.
    others = [status for status, meaning in found.items() if meaning == "unknown"]
    if labels.positive and not labels.negative and others and "negative" not in found.values():
        found[max(others, key=status_counts.__getitem__)] = "negative"
    return found


def quoted(statuses: Iterable[str]) -> str:
    return listed(map(mask_cell, statuses), most=5)


def label_column(values: pl.Series, positive: Iterable[str] = ()) -> pl.Series:
    """A loose file's label column as 1, 0 and null. Given `positive`, the rest is negative."""
    text = values.cast(pl.String)
    cells = {cell: status_text(cell) for cell in text.drop_nulls().unique()}
    labels = Labels(positive=list(positive))
    found = meanings(dict.fromkeys(cells.values(), 1), labels)
    unknown = sorted(status for status, meaning in found.items() if meaning == "unknown")
    if len(found) > 50:
        raise UsageError(f'Column "{values.name}" has {len(found):,} values, so it is no label.')
    if unknown and not labels.positive:
        raise UsageError(
            f'Column "{values.name}" holds {quoted(unknown)}. '
            "Name the values that are positive with --positive."
        )
    numbers = {"positive": 1, "negative": 0, "unknown": 0, "open": None}
    mapping = {cell: numbers[found[status]] for cell, status in cells.items()}
    return text.replace_strict(mapping, default=None, return_dtype=pl.Int8)
