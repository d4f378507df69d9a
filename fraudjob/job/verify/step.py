"""The verify step: no run works on damaged state."""

from collections.abc import Sequence

from fraudjob.errors import StateDamaged
from fraudjob.findings import Finding
from fraudjob.job.context import Run
from fraudjob.job.verify.tables import damaged_table_rows
from fraudjob.store.damage import Damage, find_damage
from fraudjob.store.ledger import Store
from fraudjob.wording import plural


def verify(run: Run, *, thorough: bool = False) -> bool:
    """Raise if stored rows, scores or the champion are damaged, and report other models."""
    store = run.store
    store.folder.sweep_scratch()
    found = list(find_damage(store, thorough=thorough))
    champion = store.champion.get()
    if needed := [each for each in found if each.what != "model" or each.number == champion]:
        raise StateDamaged(describe_damage(store, needed))
    if thorough and (problem := next(damaged_table_rows(store), None)):
        raise StateDamaged(problem)
    if found:
        message, command = describe_damage(store, found), "fraudjob check --repair"
        run.findings.append(
            Finding(level="attention", kind="damaged", message=message, command=command)
        )
    return True


def describe_damage(store: Store, found: Sequence[Damage]) -> str:
    """Name the first damaged file and what it holds, and count the rest."""
    first = found[0]
    holds = f"the {first.what} of {first.file.name}" if first.file else f"model v{first.number}"
    others = len(found) - 1
    more = f" {plural(others, 'more file is', 'more files are')} damaged." if others else ""
    return f"{first.path.relative_to(store.folder.job_dir)}, {holds}, {first.problem}.{more}"
