"""Check [[rules]] against the job's columns and features, and read their lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from fraudjob import intake
from fraudjob.columns import ID, LABEL, ROW, SCORE, TIME, WEIGHT, ColumnType
from fraudjob.errors import FileRefused, FraudjobError, UsageError, did_you_mean
from fraudjob.features.family import Available
from fraudjob.features.registry import propose
from fraudjob.job.context import wall_clock
from fraudjob.job.dataset import Dataset, stored_types
from fraudjob.policy.profit import priced
from fraudjob.policy.rules import CheckedRule, matches
from fraudjob.settings import FILE_NAME, Columns, Rule
from fraudjob.sql import Expression, parse_sql
from fraudjob.store import parts
from fraudjob.store.records.spec import Feature
from fraudjob.wording import listed

_PRICED_ROWS = 5_000  # the latest, on which a margin is checked


@dataclass(frozen=True)
class Rulebook:
    """Rules that are ready to run, and what they read besides the score."""

    rules: Sequence[CheckedRule] = ()
    features: Sequence[Feature] = ()
    columns: Sequence[str] = ()  # that they read from the stored rows
    types: Mapping[str, ColumnType] = field(default_factory=dict)


class RuleNames:
    """What a rule may read: the score, the stored columns, and every feature that needs no model.

    Features come from the registry and not from the champion, so a new model breaks no rule.
    """

    def __init__(self, data: Dataset) -> None:
        self._data, roles = data, data.settings.columns
        self.types = stored_types(data.store.schema.get(), data.settings)
        own = {roles.id: ID, roles.time: TIME}
        self.columns = {name: name for name in self.types} | {n: c for n, c in own.items() if n}

    @cached_property
    def features(self) -> dict[str, Feature]:
        """The features by their names in rules, such as card_id.count_1h."""
        data = self._data
        found = propose(Available(data.types, data.settings, tables=data.tables))
        return {_name_in_rules(each): each for each in found if each.family != "value"}

    def resolve(self, name: str) -> str | Feature:
        """Return the stored column or the feature that is meant. Raise ValueError if none is."""
        if intake.name_key(name) == "score":
            return SCORE
        if intake.name_key(name) == "input_score":  # as the score files call the user's own
            name = "score"
        if column := intake.find_name(name, self.columns):
            return self.columns[column]
        known = {each.title: each for each in self.features.values()} | self.features
        if feature := intake.find_name(name, known):
            return known[feature]
        settings = self._data.settings
        outcomes = [settings.columns.label, settings.columns.declined, settings.labels.reported]
        outcomes.append(settings.labels.days_past_due)
        if intake.find_name(name, filter(None, outcomes)):
            raise ValueError(f'"{name}" tells the outcome, which is not known when a row is scored')
        hint = did_you_mean(name, [*self.columns, *self.features, "score"])
        hint = hint or " Text goes in single quotes, and `fraudjob rules --names` lists the names."
        raise ValueError(f'"{name}" is no column or feature.{hint}')


def _name_in_rules(feature: Feature) -> str:
    statistic, *columns = feature.name.removeprefix("__").split(":")
    named_by_user = feature.family in ("sql", "derived")
    return feature.title if named_by_user else ".".join([*columns, statistic])


def load_rulebook(data: Dataset, rules: Sequence[Rule] | None = None) -> Rulebook:
    """Return the job's rules, or these. Raise UsageError if one, or the margin, cannot be run."""
    _check_margin(data)
    wanted = data.settings.rules if rules is None else rules
    if not wanted:
        return Rulebook()
    names, features, checked = RuleNames(data), dict[str, Feature](), []
    for rule in wanted:
        try:
            checked.append(_check(rule, names, features, data))
        except (ValueError, FraudjobError, pl.exceptions.PolarsError) as error:
            place = f'{FILE_NAME}, rule "{rule.name}": ' if rule in data.settings.rules else ""
            raise _mistake(place, error) from None
    read = {name for rule in checked for name in rule.columns} - {SCORE, *features}
    return Rulebook(checked, [*features.values()], sorted(read), names.types)


def _check_margin(data: Dataset) -> None:
    """Try a new margin in SQL on a made-up row, which is safe to quote, then on mature loans."""
    margin = data.settings.decision.margin
    if not isinstance(margin, str):
        return
    parsed, stored, types = parse_sql(margin), RuleNames(data).types, []
    trained = data.store.policies.get(data.store.champion.get())
    try:
        for name in parsed.columns:
            if not (found := intake.find_name(name, stored)):
                hint = did_you_mean(name, stored)
                raise ValueError(f'"{name}" is no column of a new loan.{hint}')
            types.append(parts.dtypes([found], stored)[found])
        parsed.evaluate(pl.Series([0]).cast(each) for each in types)
        if trained and trained.decision.get("margin") == margin:
            return
        rows = data.labelled().rows.drop_nulls(LABEL).select(ROW).tail(_PRICED_ROWS)
        if rows.height:
            ones = (pl.lit(1.0).alias(name) for name in (SCORE, WEIGHT))
            priced(rows.with_columns(ones), data.settings, data.widen, stored)
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise _mistake(f"{FILE_NAME}, decision.margin: ", error) from None


def _mistake(place: str, error: Exception) -> UsageError:
    cause = str(error).partition("\n")[0].removesuffix(".")
    return UsageError(f"{place}{cause}{'' if cause.endswith('?') else '.'}")


def _check(
    rule: Rule, names: RuleNames, features: dict[str, Feature], data: Dataset
) -> CheckedRule:
    """Resolve a rule's names, add the features among them to `features`, and run it once."""
    condition, settings = None, data.settings
    if rule.when:
        parsed = parse_sql(rule.when)
        meant = [names.resolve(name) for name in parsed.columns]
        features |= {each.name: each for each in meant if isinstance(each, Feature)}
        condition = Expression(parsed.text, [e if isinstance(e, str) else e.name for e in meant])
    values = _read_list(rule, names, data) if rule.list else None
    # Rows with no time count as today's, so a rule that has ended gets an empty list.
    if not settings.columns.time and rule.has_ended(settings.local(wall_clock())):
        condition, values = None, pl.Series(SCORE, [], pl.Float64)
    checked = CheckedRule(rule.name, rule.action, rule.until, condition, values)
    kinds = parts.dtypes(checked.columns, names.types)
    kinds |= {n: pl.String() if f.encoding else pl.Float32() for n, f in features.items()}
    # A made-up row, so that the library's message can quote no customer's cell.
    made_up = pl.DataFrame(dict.fromkeys(kinds, 0)).cast(pl.Schema(kinds))
    matches([checked], made_up, settings.timezone)
    return checked


def _read_list(rule: Rule, names: RuleNames, data: Dataset) -> pl.Series:
    """Return a list's values, read as the job reads that column, and under its stored name."""
    path, settings = data.store.folder.job_dir / str(rule.list), data.settings
    if not path.is_file():
        raise ValueError(f"its list, {rule.list}, is not a file")
    schema, roles = data.store.schema.get(), settings.columns

    def read(columns: Columns, role: intake.Role) -> Iterator[intake.Batch]:
        own = settings.replace(columns=columns, rules=[], labels={"reported": None})
        own = own.replace(source={"header_line": None, "column_names": [], "sheet": None})
        return intake.read_rows(path, str(rule.list), own, schema, role=role, ask=False)

    # The header is read in the role of a list of labels, since only that may have no rows.
    try:
        header = list(read(Columns(ignore=[*names.columns]), "labels"))
    except FileRefused as error:
        if "header_line" in error.settings:  # which is for the feed's files, not for lists
            raise ValueError(f"{rule.list} must start with a line that names its column") from None
        raise
    name = _listed_column(rule, header[0].header, names, roles)
    stored = names.columns[name]
    dtype = parts.dtypes([stored], names.types)[stored]
    if not sum(len(batch.rows) + len(batch.rejects) for batch in header):
        return pl.Series(stored, [], dtype)
    own = Columns(id=name if stored == ID else None, features=[name], entities=roles.entities)
    batches = list(read(own, "events"))
    for batch in batches:
        if len(batch.rejects):
            raise ValueError(f"{rule.list}, {intake.first_reject(batch.rejects)}")
        if name in batch.unreadable:
            line = batch.unreadable[name][1]
            raise ValueError(f'{rule.list}, line {line}: "{name}" is rounded or cannot be read')
    filled = [batch.rows[stored] for batch in batches if stored in batch.rows]
    return pl.concat([pl.Series(stored, [], dtype), *filled]).drop_nulls()


def _listed_column(rule: Rule, header: list[str], names: RuleNames, roles: Columns) -> str:
    shared = [name for name in names.columns if intake.find_name(name, header)]
    if rule.column:
        shared = [name for name in shared if intake.find_name(name, [rule.column])]
    keys = [name for name in shared if name in (roles.id, *roles.entities)]
    found = keys or [name for name in shared if name != roles.time]
    if not found:
        # Its first line may be a value, so nothing of it is quoted.
        wanted = f'"{rule.column}"' if rule.column else "as one of the job's columns"
        raise ValueError(f"no column of {rule.list} is headed {wanted}")
    if len(found) > 1:
        raise ValueError(f"{rule.list} has {listed(found)}; say which is meant with column")
    return found[0]
