"""Join the signals that are made of the same rows into attacks."""

from collections.abc import Iterable
from typing import NamedTuple, get_args

import numpy as np

from fraudjob.features.kernels import Ints
from fraudjob.monitor.attacks.feed import Feed
from fraudjob.monitor.attacks.search import Signal
from fraudjob.store.records.attacks import AttackKind

_ALIKE_SHARE = 0.75  # of the rows of a group's first signal


class Group(NamedTuple):
    """The rows of one attack, and the signal that describes it best."""

    lead: Signal
    rows: Ints  # the ROW of each, sorted; no other group has any of them
    of_level: bool  # the lead's key is a category


def group_signals(signals: Iterable[Signal], feed: Feed) -> list[Group]:
    """Return one group for each attack, which may show on a device, a merchant and a level at once.

    The largest signals start the groups. A later one joins the group that has its value or half of
    its rows. It brings its other rows only if it is of that value, or nearly as large as the first.
    Levels come last and add nothing to a key's group, since honest rows share them too.
    """
    keys = [*feed.keys, *feed.levels]

    def rank(signal: Signal) -> tuple[int, int, float, str]:
        kind = get_args(AttackKind).index(signal.pattern.kind)
        return kind, keys.index(signal.key), -signal.surprise, signal.value

    ranked = sorted(
        signals, key=lambda each: (each.key in feed.levels, -len(each.rows), rank(each))
    )
    if not ranked:
        return []
    rows = np.unique(np.concatenate([signal.rows for signal in ranked]))
    owner, groups = np.full(len(rows), -1), list[list[Signal]]()
    by_value: dict[tuple[str, str], int] = {}
    for signal in ranked:
        at = rows.searchsorted(signal.rows)
        taken, free = owner[at][owner[at] >= 0], at[owner[at] < 0]
        if len(taken) >= len(free):
            number = int(np.bincount(taken).argmax())
        elif (number := by_value.get((signal.key, signal.value), len(groups))) == len(groups):
            groups.append([signal])
        first = groups[number][0]
        same_value = by_value.get((signal.key, signal.value)) == number
        alike = len(signal.rows) >= _ALIKE_SHARE * len(first.rows)
        if same_value or (alike and (signal.key in feed.keys or first.key in feed.levels)):
            owner[free], by_value[signal.key, signal.value] = number, number
            groups[number] += [signal] * alike
    leads = [min(group, key=rank) for group in groups]
    return [Group(lead, rows[owner == n], lead.key in feed.levels) for n, lead in enumerate(leads)]
