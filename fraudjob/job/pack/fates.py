"""Say what became of each column that no check left out."""

from collections.abc import Iterator

from fraudjob.intake.schema import name_key
from fraudjob.job.dataset import Dataset
from fraudjob.privacy import mask
from fraudjob.store.records.card import ModelCard
from fraudjob.store.records.pack import ColumnFate
from fraudjob.store.records.spec import ModelSpec


def column_fates(card: ModelCard, spec: ModelSpec, data: Dataset) -> Iterator[ColumnFate]:
    """Yield the fate of each column of the latest file, schema and tables, unless left out."""
    settings, roles = data.settings, data.settings.columns
    purposes = {
        roles.id: "it identifies the row",
        roles.time: "it dates the row",
        roles.label: "it gives the outcome",
        settings.labels.reported: "it dates the outcome",
        settings.labels.days_past_due: "it says how late the loan is, which can make it bad",
        roles.weight: "it weights the row",
        roles.declined: "it marks the rows whose outcome can never be seen",
        roles.amount: "it is the amount at stake",
        **dict.fromkeys(roles.entities, "it links a row to the earlier ones of its entity"),
        **{table.key: "it joins its table to the rows" for table in data.tables.values()},
        **{table.time: "it dates its table's rows" for table in data.tables.values()},
    }
    given_role = [name for name in purposes if name]
    names = [*data.types, *given_role, *(n for table in data.tables.values() for n in table.types)]
    for file in data.store.files.history("events")[-1:]:
        known = set(map(name_key, names))
        names += [n for n in data.store.arrivals[file.number].header if name_key(n) not in known]
    left_out = {name_key(each.column) for each in card.left_out}
    chosen, shares = set(map(name_key, roles.features or ())), dict[str, float]()
    for feature, share in zip(spec.features, spec.importance, strict=True):
        shares |= {name: shares.get(name, 0.0) + share for name in feature.columns}
    importance = spec.column_importance
    for name in sorted(dict.fromkeys(names), key=lambda name: -importance.get(name, 0)):
        if name_key(mask(name)) in left_out:
            continue
        if name in shares and (name == roles.amount or name not in purposes):
            notes = {
                purposes.get(name, ""): name in purposes,
                "it is in columns.trust, so the leak guard did not judge it": name in roles.trust,
                "the trees never split on it": not shares[name],
            }
            reason = "; ".join(note for note, holds in notes.items() if holds)
            yield ColumnFate(column=name, fate="used", reason=reason)
        elif name in purposes:
            yield ColumnFate(column=name, fate="role", reason=purposes[name])
        else:
            unlisted = roles.features is not None and name_key(name) not in chosen
            why = "no feature made from it helped on the validation rows"
            why = "it is not in columns.features" if unlisted and "." not in name else why
            yield ColumnFate(column=name, fate="unused", reason=why)
