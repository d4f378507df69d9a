"""`fraudjob check`: verify everything that the job has stored, and rebuild what can be rebuilt."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import polars as pl

from fraudjob.columns import ALERT, FLAG, MODEL, POINTS, RATING, REVIEWED, ROW, RULE, SCORE
from fraudjob.connectors import sources
from fraudjob.errors import FraudjobError, explain
from fraudjob.findings import command_on
from fraudjob.job.context import open_job
from fraudjob.job.ingest.reread import rebuild
from fraudjob.job.verify.step import describe_damage
from fraudjob.job.verify.tables import damaged_tables, repair_tables
from fraudjob.kinds import KINDS
from fraudjob.report.pages import render_card
from fraudjob.settings import Settings, load_settings
from fraudjob.settings.source import is_database
from fraudjob.store import lifecycle, models, parts
from fraudjob.store.damage import Damage, damaged_originals, find_damage
from fraudjob.store.folder import StateFolder
from fraudjob.store.ledger import LEDGER, Store, ledger_problem, restore_ledger
from fraudjob.store.records.files import FileRecord
from fraudjob.summary.check import StateCheck

_ADVICE, _RESTORE = "Run `fraudjob check --repair`.", "Restore state/ from a backup."


def check(job_dir: Path, *, repair: bool = False) -> StateCheck:
    """Verify the ledger, the originals, the stored rows, tables and scores, and the models."""
    load_settings(job_dir)
    folder, repaired = StateFolder(job_dir.resolve()), []
    way = _RESTORE if repair else _ADVICE
    if problem := ledger_problem(folder):
        if not (repair and restore_ledger(folder)):
            return StateCheck(damaged=[f"state/{LEDGER} {problem}. {way}"])
        repaired.append(f"state/{LEDGER} {problem}. It is back as the last command left it.")
    # As a writer, so that no run replaces files while they are read.
    with open_job(job_dir) as (store, settings):
        if repair:
            repaired += [*_repair(store, settings), *repair_tables(store, settings)]
        left = [*find_damage(store, thorough=True), *damaged_originals(store)]
        damaged = [
            f"{describe_damage(store, [each])} {_way_out(each) if repair else _ADVICE}"
            for each in left
        ]
        return StateCheck(
            files=len(store.files.in_state("pending", "done")),
            models=store.cards.last_number(),
            repaired=repaired,
            damaged=damaged + [f"{each} {way}" for each in damaged_tables(store)],
        )


def _way_out(damage: Damage) -> str:
    assert damage.file is not None
    if damage.what == "original":
        return "Put that file back at its source and repair again, or restore state/ from a backup."
    discard = command_on("discard", damage.file.name)
    return f"Restore state/ from a backup, or give those rows up with `{discard}`."


def _repair(store: Store, settings: Settings) -> Iterator[str]:
    found = list(find_damage(store, thorough=True))
    yield from _repair_originals(store, settings)
    rows = {each.file.number: each.file for each in found if each.what == "rows" and each.file}
    yield from _repair_rows(store, settings, list(rows.values()))
    scorings = {(d.file.number, d.number) for d in found if d.what == "scores" and d.file}
    for number, turn in sorted(scorings):
        yield _repair_scores(store, store.files.get(number), turn)
    for version in sorted({each.number for each in found if each.what == "model"}):
        names = {each.path.name for each in found if (each.what, each.number) == ("model", version)}
        yield from _repair_model(store, settings, version, names)


def _repair_originals(store: Store, settings: Settings) -> Iterator[str]:
    """Fetch damaged originals again. Give up those whose rows are safe without them."""
    if not (wanted := [each.file for each in damaged_originals(store) if each.file]):
        return
    names, source = {file.name for file in wanted}, settings.source
    for location in filter(None, [source.events, source.labels, source.verdicts]):
        if is_database(location):  # a past pull cannot be made again
            continue
        with suppress(FraudjobError):
            for found in sources.list_files(location, store.folder.job_dir, source).ready:
                if found.name in names:
                    store.folder.add_original(partial(sources.fetch, found))
    needed = {
        each.file.sha256
        for each in find_damage(store, thorough=True)
        if each.file and each.what == "rows"
    }
    lost = set()
    for file in wanted:
        if store.folder.is_sound(file.sha256):
            yield f"The original of {file.name} was fetched again."
        elif file.sha256 not in needed and file.state in ("pending", "done", "repeat", "discarded"):
            lost.add(file.sha256)
            yield f"The original of {file.name} is lost. Its stored rows stay, as after retention."
    for file in store.files.all():
        if file.sha256 in lost:
            store.files.save(file.replace(original_kept=False))


def _repair_rows(store: Store, settings: Settings, files: list[FileRecord]) -> Iterator[str]:
    for file in (file for file in files if not file.in_history):
        # A held file is read again by the next run. A discarded one only kept its rows out.
        store.files.save(
            lifecycle.retry(file) if file.state == "held" else file.replace(findings=[])
        )
    sound = [f for f in files if f.in_history and store.folder.is_sound(f.sha256)]
    if sound:
        try:
            rebuild(store, settings, sound)
        except FraudjobError as error:
            yield f"No rows were rebuilt. {explain(error)}"
            return
        yield from (f"The rows of {file.name} were rebuilt from its original." for file in sound)


def _repair_scores(store: Store, file: FileRecord, turn: int) -> str:
    """Take the scores as issued from the score file, if that is still whole."""
    scorings = list(file.outputs.scorings)
    path, sheet = store.folder.job_dir / scorings[turn].path, pl.DataFrame()
    numbers = {"score": pl.Float64, "flag": pl.Int8, "model": pl.Int32, "source_row": pl.Int64}
    with suppress(OSError, pl.exceptions.PolarsError):
        read = (
            partial(pl.read_csv, infer_schema=False) if path.suffix == ".csv" else pl.read_parquet
        )
        sheet = read(path, glob=False).cast(numbers).drop_nulls(list(numbers))  # type: ignore[arg-type]
    if lost := sheet.height != scorings[turn].rows:
        sheet = pl.DataFrame(schema=numbers)
    row = (pl.col("source_row") + file.number * parts.LINES_PER_FILE).alias(ROW)
    issued = sheet.select(row, "score", pl.col("flag") == 1, "model")
    issued.columns = [ROW, SCORE, FLAG, MODEL]
    if "rule" in sheet:
        reviews = [kind.decisions["review"] for kind in KINDS.values()]
        alert, reviewed = pl.col("band").str.ends_with("high"), pl.col("decision").is_in(reviews)
        issued = issued.hstack(
            sheet.select(pl.col("rule").alias(RULE), alert.alias(ALERT), reviewed.alias(REVIEWED))
        )
    if scorings[turn].rated and not lost:
        points = sheet["points"].cast(pl.Int32, strict=False).alias(POINTS)
        issued = issued.with_columns(points, sheet["rating"].alias(RATING))
        sheet = sheet.with_columns(points=points)
    before = file.replace(outputs={"scorings": scorings[:turn]})
    parts.clear_unfinished_scores(store.folder, before)
    parts.write_scores(store.folder, before, 0, issued)
    parts.write_flagged(store.folder, before, sheet.filter(flag=1))
    scorings[turn] = scorings[turn].replace(lost=lost)
    with store.transaction():
        store.seals.add(parts.scores_folder(store.folder, file, turn))
        store.files.save(file.replace(outputs={"scorings": scorings}))
    if lost:
        return f"The scores of {file.name} are lost, with its score file. Results leave them out."
    return f"The scores of {file.name} were rebuilt from its score file."


def _repair_model(
    store: Store, settings: Settings, version: int, damaged: set[str]
) -> Iterator[str]:
    card, test_scores = store.folder.card(version), store.folder.test_scores(version)
    applicants = store.folder.applicant_scores(version)
    if not damaged <= {card.name, test_scores.name, applicants.name}:
        store.retired_models.set(store.retired_models.get() | {version: "its files are damaged"})
        successor = " The next run trains its successor." * (version == store.champion.get())
        yield f"Model v{version} cannot be rebuilt, and is retired.{successor}"
        return
    if card.name in damaged:
        page = render_card(store.cards[version], settings.name, settings.kind)
        models.save_card(store.folder, version, page)
        yield f"The card of v{version} was drawn again."
    if test_scores.name in damaged:
        test_scores.unlink(missing_ok=True)
        yield f"The test scores of v{version} are lost. Its card keeps their figures."
    if applicants.name in damaged:
        applicants.unlink(missing_ok=True)
        yield f"v{version}'s scores of the applicants are lost. Its impact ratios stay as trained."
    store.seals.add(store.folder.model(version))
