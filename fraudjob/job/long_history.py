"""Compute features from a history that is too long for memory, for a share of the keys at a time.

One pass deals the rows out to scratch files by a hash of their key, so that each file holds all the
past of its values. Each file is then a `History` of its own, and gives the values that the whole
would. Rows of a value that no asked row has are left out.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from fraudjob.columns import ROW, SETTLED, TIME
from fraudjob.features.families import recent_risk
from fraudjob.features.family import Rows
from fraudjob.features.history import History
from fraudjob.features.keys import key_column, key_values
from fraudjob.features.registry import compute, history_columns, row_columns
from fraudjob.job.label_reader import LabelReader
from fraudjob.labels.maturity import Labelled
from fraudjob.model.first_model import first_scores
from fraudjob.parallel import prefetch
from fraudjob.store import parts
from fraudjob.store.records.files import FileRecord
from fraudjob.store.records.spec import Feature, FeatureSettings, FirstModel

SHARE_ROWS = 1_000_000
_MOST_SHARES = 512  # each is an open file
_SLOTS = 2**26  # of hashes; two values in one slot cost only some needless rows
_SHARE, _ASKED = "__share", "__asked"


@dataclass(frozen=True)
class Computed:
    """Values that were computed beforehand, to be looked up by ROW."""

    by_key: Sequence[pl.LazyFrame]  # ROW and the key's features; no row where the key is blank

    def values(self, rows: pl.DataFrame, features: Sequence[Feature]) -> pl.DataFrame:
        """Return the features of these rows."""
        found, near = rows.select(ROW), pl.col(ROW).is_between(rows[ROW].min(), rows[ROW].max())
        for each in self.by_key:
            found = found.join(each.filter(near).collect(), ROW, "left", maintain_order="left")
        return found.select(pl.col(each.name).fill_null(np.nan) for each in features)


@dataclass(frozen=True)
class LongHistory:
    """The stored rows from `start` on. `intervals` and `older` are as in `History`."""

    reader: LabelReader
    known: Labelled
    files: Sequence[FileRecord]
    settings: FeatureSettings
    start: datetime
    intervals: pl.DataFrame
    older: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    own: pl.DataFrame | None = None  # rows that are not stored, with SETTLED and first scores
    replaced: pl.Series | None = None  # the ROW of each stored row whose place one of those takes
    first_models: dict[str, FirstModel] = field(default_factory=dict)  # by their column

    def add_first_model(self, model: FirstModel) -> None:
        """Have the rows scored by a first model, whenever a feature reads its scores."""
        self.first_models[model.column] = model

    def values(self, rows: pl.DataFrame, features: Sequence[Feature]) -> pl.DataFrame:
        """Return the features of these rows."""
        with self.computed(rows[ROW], features) as found:
            return found.values(rows, features)

    @contextmanager
    def computed(self, asked: pl.Series, features: Sequence[Feature]) -> Iterator[Computed]:
        """Compute the features of every asked ROW, and keep them in scratch files meanwhile."""
        asked, by_key = asked.sort(), []
        with self.reader.folder.scratch() as scratch:
            for number, key in enumerate(dict.fromkeys(each.entities[0] for each in features)):
                (folder := scratch / str(number)).mkdir()
                own = [each for each in features if each.entities[0] == key]
                by_key.append(self._of_key(key, own, asked, folder))
            yield Computed(by_key)

    def _of_key(
        self, key: str, features: Sequence[Feature], asked: pl.Series, folder: Path
    ) -> pl.LazyFrame:
        stored = sum(file.contents.accepted for file in self.files)
        shares = min(math.ceil(stored / SHARE_ROWS) or 1, _MOST_SHARES)
        older = {}
        if key in self.older:
            dealt = self.older[key].with_columns((pl.col("key").hash() % shares).alias(_SHARE))
            older = dealt.partition_by(_SHARE, as_dict=True, include_key=False)

        def of_share(dealt: tuple[int, Path]) -> Path:
            share, path = dealt
            rows = pl.read_ipc_stream(path)
            path.unlink()
            intervals = self.intervals.join(rows.select(ROW), ROW, "semi", maintain_order="left")
            past = {key: older[share,]} if (share,) in older else {}
            history = History(rows, intervals, self.settings, past)
            own = rows.filter(_ASKED).sort(ROW)
            values = compute(Rows(own, history, self.settings.timezone), features)
            # Small groups, so that a part of a file finds its rows without reading all others.
            values.with_columns(own[ROW]).write_parquet(
                path, compression="uncompressed", row_group_size=16_384
            )
            return path

        paths = _deal(self._rows(key, features, asked), key_values(key).hash() % shares, folder)
        kinds = {ROW: pl.Int64, **{each.name: pl.Float32 for each in features}}
        if not (done := list(prefetch(of_share, paths.items(), threads=2))):
            return pl.LazyFrame(schema=kinds)
        return pl.scan_parquet(done, glob=False, hive_partitioning=False)

    def _rows(
        self, key: str, features: Sequence[Feature], asked: pl.Series
    ) -> Iterator[pl.DataFrame]:
        """Yield, in batches, the rows that share a value of the key with an asked row."""
        settings, slot = self.settings, key_values(key).hash() % _SLOTS
        names = [*filter(None, [settings.amount]), *history_columns(features)]
        models = [self.first_models[n] for n in dict.fromkeys(f.scores for f in features) if n]
        taken = list(dict.fromkeys([ROW, TIME, SETTLED, *names, *(m.column for m in models)]))
        wanted, first = self._wanted(key, slot, asked)
        keep = key_values(key).is_not_null() & pl.lit(wanted).gather(slot)
        if self.own is not None:
            yield self.own.filter(keep).select(*taken, pl.lit(True).alias(_ASKED))
        keep &= pl.col(TIME) >= self.start
        if self.replaced is not None:
            keep &= ~pl.col(ROW).is_in(self.replaced.implode())
        since = first and first - recent_risk.LONGEST_WINDOW
        recent = [file for file in self.files if file.overlaps(since)]
        older = [file for file in self.files if not file.overlaps(since)]
        blanks = [pl.lit(None, pl.Float32).alias(model.column) for model in models]
        # No feature reads the first scores of older rows.
        for files, used in [(older, []), (recent, models)]:
            read = [name for model in used for name in row_columns(model.features)]
            for rows in self.reader.each_batch(self.known, files, [*names, *read], keep):
                scores = [pl.lit(first_scores(m, rows, settings.timezone)) for m in used] or blanks
                is_asked = _among(rows[ROW], asked).alias(_ASKED)
                yield rows.with_columns(scores).select(*taken, is_asked)

    def _wanted(
        self, key: str, slot: pl.Expr, asked: pl.Series
    ) -> tuple[pl.Series, datetime | None]:
        """Return for each slot whether an asked row's value is in it, and their earliest time."""
        numbers = set((asked // parts.LINES_PER_FILE).unique())
        files = [file for file in self.files if file.number in numbers]
        names = [ROW, TIME, key_column(key)]
        stored = parts.scan_in_batches(self.reader.folder, files, names, self.reader.types)
        wanted, times = np.zeros(_SLOTS, np.bool_), list[datetime]()
        for batch in [*stored, *([] if self.own is None else [self.own.lazy()])]:
            rows = batch.select(ROW, TIME, slot.alias(_SHARE)).collect()
            rows = rows.filter(_among(rows[ROW], asked))
            wanted[rows[_SHARE].to_numpy()] = True
            times.extend(rows.select(pl.min(TIME)).drop_nulls().to_series())
        return pl.Series(wanted), min(times, default=None)


def _among(rows: pl.Series, asked: pl.Series) -> pl.Series:
    """Return whether each ROW is among the `asked`, which are sorted."""
    if asked.is_empty():
        return rows.is_null()
    return asked.gather(asked.search_sorted(rows, "left").clip(0, len(asked) - 1)) == rows


def _deal(batches: Iterator[pl.DataFrame], share: pl.Expr, folder: Path) -> dict[int, Path]:
    """Write each row to the file of its share, and return the files by share."""
    import pyarrow as pa  # slow to load, and most runs have no use for it

    def split(rows: pl.DataFrame) -> list[tuple[int, pa.Table]]:
        dealt = rows.with_columns(share.alias(_SHARE))
        pieces = dealt.partition_by(_SHARE, as_dict=True, include_key=False)
        return [(number, piece.to_arrow()) for (number,), piece in pieces.items()]

    writers = {}
    with ExitStack() as stack:
        for pieces in prefetch(split, batches):
            for number, piece in pieces:
                if number not in writers:
                    sink = stack.enter_context(pa.OSFile(str(folder / str(number)), "wb"))
                    writers[number] = stack.enter_context(pa.ipc.new_stream(sink, piece.schema))
                writers[number].write_table(piece)
    return {number: folder / str(number) for number in sorted(writers)}
