"""Find the attacks among the rows that a run scores, across all its files."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import polars as pl

from fraudjob.columns import ATTACK, ATTACK_RULE, FLAG, ROW, RULE, TIME
from fraudjob.errors import explain, is_file_fault
from fraudjob.features.keys import key_column
from fraudjob.findings import Finding
from fraudjob.job.attack_search import search_attacks
from fraudjob.job.context import Run
from fraudjob.job.dataset import Dataset
from fraudjob.monitor.attacks.descriptions import counted, title
from fraudjob.monitor.attacks.grouping import Group
from fraudjob.store import parts
from fraudjob.store.records.attacks import Attack

_VALUE, _NEW = "__value", "__new"


class Attacks(NamedTuple):
    """The attacks of a run, and those of their rows that are new."""

    records: Sequence[Attack]  # with no rows counted yet
    members: pl.DataFrame  # ROW, ATTACK, the RULE that they get, and their amount

    def among(self, rows: pl.DataFrame) -> list[Attack]:
        """Return a record of each attack among these rows. They have ROW, and FLAG once scored."""
        flag = pl.col(FLAG) if FLAG in rows else pl.repeat(None, pl.len(), dtype=pl.Boolean)
        counts = (
            self.members.join(rows, ROW)
            .group_by(ATTACK)
            .agg(
                rows=pl.len(),
                flagged=flag.sum(),
                allowed=(~flag).sum(),
                value=pl.when(pl.col(_VALUE).count() > 0).then(pl.sum(_VALUE).round(4)),
            )
        )
        found = counts.rows_by_key(ATTACK, named=True, unique=True)
        return [each.replace(**found[each.number]) for each in self.records if each.number in found]


def find_attacks(run: Run, data: Dataset, skipped: Mapping[int, pl.Series]) -> Attacks:
    """Return the attacks among the new rows. If the search fails, say so and return none.

    `skipped` has, for each waiting file's number, the rows that are not new.
    """
    kinds = {ROW: pl.Int64, ATTACK: pl.Int64, RULE: pl.String, _VALUE: pl.Float64}
    try:
        new = _new_rows(data, skipped)
        if groups := search_attacks(data, data.store.files.history("events"), new):
            return _described(data, groups, new)
    except Exception as error:
        if not is_file_fault(error):
            raise
        message = f"The new rows were not searched for attacks. {explain(error)} Scoring goes on."
        run.remember(Finding(level="failed", kind="attacks_failed", message=message))
    return Attacks([], pl.DataFrame(schema=kinds))


def _new_rows(data: Dataset, skipped: Mapping[int, pl.Series]) -> pl.LazyFrame:
    """Scan ROW and TIME of the rows to be scored, and of those that a killed run has scored.

    With both, the run finds the same attacks when it is taken up.
    """
    folder = data.store.folder
    found = [parts.scan(folder, [], [ROW, TIME])]
    for file in data.store.files.history("events"):
        turns = [turn for turn, each in enumerate(file.outputs.scorings) if not each.reported]
        if turns or file.number in skipped:
            rows = parts.scan(folder, [file], [ROW, TIME])
            found += [rows.join(parts.scan_scores(folder, [file], t), ROW, "semi") for t in turns]
            if file.number in skipped:
                found.append(rows.filter(~pl.col(ROW).is_in(skipped[file.number].implode())))
    return pl.concat(found)


def _described(data: Dataset, groups: Sequence[Group], new: pl.LazyFrame) -> Attacks:
    """Number each attack by its first ROW, which a resumed run finds again, and describe it."""
    roles, local = data.settings.columns, data.settings.local
    rows = pl.concat(pl.DataFrame({ROW: each.rows, ATTACK: each.rows[0]}) for each in groups)
    fresh = parts.collect_few(new.filter(pl.col(ROW).is_in(rows[ROW].implode())))[ROW]
    levels = {each.lead.key for each in groups if each.of_level}
    names = dict.fromkeys([TIME, *levels, *roles.entities, *filter(None, [roles.amount])])
    rows = data.widen(rows, list(names)).with_columns(
        pl.col(ROW).is_in(fresh.implode()).alias(_NEW),
        (pl.col(roles.amount) if roles.amount else pl.lit(None, pl.Float64)).alias(_VALUE),
    )
    records, members = [], []
    for (lead, _, of_level), own in zip(groups, rows.partition_by(ATTACK), strict=True):
        now = own.filter(_NEW)
        start, end = own.select(start=pl.min(TIME), end=pl.max(TIME)).row(0)
        attack = Attack(
            number=own[ATTACK][0],
            kind=lead.pattern.kind,
            title=title(lead.key, lead.pattern),
            column=key_column(lead.key),
            level=data.namer.names(own[lead.key], own).get(lead.value) if of_level else None,
            start=local(start),
            end=local(end),
            earlier_rows=own.height - now.height,
            counted=counted(lead.pattern),
            peak=lead.peak,
            usual=max(lead.usual, 1),
        )
        records.append(attack)
        rule = pl.lit(ATTACK_RULE + attack.kind.replace("_", " "))
        members.append(now.select(ROW, ATTACK, rule.alias(RULE), _VALUE))
    return Attacks(records, pl.concat(members))
