"""Lay out a model's folds, test block and refit in time."""

from datetime import datetime
from typing import NamedTuple

from fraudjob.record import Span
from fraudjob.report.plot import Tone
from fraudjob.store.records.card import ModelCard


class Block(NamedTuple):
    """A span's place on the timeline, in percent of its width."""

    left: float
    width: float
    tone: Tone


class Timeline(NamedTuple):
    """The folds, the test block and the refit in time, one named lane for each."""

    start: datetime
    end: datetime
    lanes: list[tuple[str, list[Block]]]


def timeline(card: ModelCard) -> Timeline | None:
    """Lay out a model's split in time; None unless it was split by time."""
    lanes: dict[str, list[tuple[Span, Tone]]] = {
        f"Fold {index}": [(fold.train, "grey"), (fold.validation, "blue")]
        for index, fold in enumerate(card.folds, 1)
    }
    lanes["Test"] = [(card.train_span, "grey"), (card.test_span, "orange")]
    if card.refitted:
        lanes["Refit"] = [(card.fitted, "grey")]
    times = [t for lane in lanes.values() for span, _ in lane for t in (span.start, span.end) if t]
    if card.split != "time" or len(set(times)) < 2:
        return None
    start, whole = min(times), max(times) - min(times)

    def blocks(lane: list[tuple[Span, Tone]]) -> list[Block]:
        return [
            Block(100 * (span.start - start) / whole, 100 * (span.end - span.start) / whole, tone)
            for span, tone in lane
            if span.start and span.end
        ]

    return Timeline(start, max(times), [(name, blocks(lane)) for name, lane in lanes.items()])
