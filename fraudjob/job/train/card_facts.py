"""What a model's card says that only the job knows: its labels, its settings file and its date."""

from collections.abc import Iterator

import tomlkit
from tomlkit.items import Array

from fraudjob.intake import find_name
from fraudjob.job.context import wall_clock
from fraudjob.job.dataset import Dataset
from fraudjob.privacy import mask
from fraudjob.settings import FILE_NAME
from fraudjob.store.records.card import LeftOut, ModelCard
from fraudjob.store.records.spec import ModelSpec


def with_job_facts(card: ModelCard, spec: ModelSpec, data: Dataset) -> ModelCard:
    """Add the day of training, what the labels mean, and the rest of the columns left out."""
    comments = _comments_on_ignored(data)
    left_out = [
        each.replace(reason=mask(f"{comments[each.column]} ({each.reason})"))
        if comments.get(each.column)
        else each
        for each in card.left_out
    ]
    ranked = sorted(spec.column_importance.items(), key=lambda pair: -pair[1])
    return card.replace(
        trained_at=data.settings.local(wall_clock()),
        positive_means=data.definition,
        left_out=[*left_out, *_empty_columns(card, data)],
        column_importance={mask(column): share for column, share in ranked},
    )


def _comments_on_ignored(data: Dataset) -> dict[str, str]:
    """Return the comment beside each name in columns.ignore, where `init` gives its reasons."""
    text = (data.store.folder.job_dir / FILE_NAME).read_text(encoding="utf-8-sig")
    comments = {}
    ignored = tomlkit.parse(text).get("columns", {}).get("ignore")
    for line in ignored.as_string().splitlines() if isinstance(ignored, Array) else ():
        for name in ignored:
            rest = line.strip().removeprefix(name.as_string()).lstrip(", \t")
            if line.strip().startswith(name.as_string()) and rest.startswith("#"):
                comments[find_name(name, data.settings.columns.ignore) or name] = rest.strip("#. ")
    return comments


def _empty_columns(card: ModelCard, data: Dataset) -> Iterator[LeftOut]:
    """Yield the columns that never had a value, and so have no place in the schema."""
    store, roles = data.store, data.settings.columns
    known = [*store.schema.get(), *(each.column for each in card.left_out), *roles.ignore]
    known += filter(None, [roles.id, roles.label, roles.declined, data.settings.labels.reported])
    known += filter(None, [data.settings.labels.days_past_due])
    for file in store.files.history("events")[-1:]:
        for name in store.arrivals[file.number].header:
            wanted = roles.features is None or find_name(name, roles.features)
            if wanted and not find_name(name, known):
                yield LeftOut(column=name, kind="empty", reason="it has no values")
