"""The page of `fraudjob profile`, and what the profile's templates draw with."""

import math
from collections.abc import Sequence
from typing import Any

from fraudjob.report.profile import charts, grids
from fraudjob.report.rendering import render
from fraudjob.summary.profile import ColumnProfile, FileProfile, Profile
from fraudjob.terms import WORDS
from fraudjob.wording import clip, count

# The most columns in a table. Inside a run's report it is fewer.
_MOST_LISTED = 1000


def render_profile(profile: FileProfile, *, deep_link: str | None = None) -> str:
    """Return a file's profile as HTML. `deep_link` names the deep profile beside it, if any."""
    return render(
        "profile/page.html",
        profile=profile,
        deep_link=deep_link,
        words=WORDS[None],
        draw=DRAW,
        most_listed=_MOST_LISTED,
    )


def joined(names: Sequence[str], total: int = 0, most: int = 12) -> str:
    """Join up to `most` names, and count the rest. Give `total` if `names` is itself cut short."""
    shown = [clip(name, 40) for name in names[:most]]
    rest = max(total, len(names)) - len(shown)
    return ", ".join(shown) + (f" and {count(rest)} more" if rest else "")


def most_informative_first(profile: Profile) -> list[ColumnProfile]:
    """Sort the columns by information value. Without labels, only the amount moves to the front."""
    return sorted(
        profile.columns, key=lambda c: (-(c.information_value or 0), c.name != profile.amount)
    )


def sorted_means(profile: Profile, most: int) -> list[tuple[ColumnProfile, float]]:
    """Return columns by falling mean, each with its place from 0 to 1 on an asinh scale."""
    means = [(c, c.mean) for c in most_informative_first(profile) if c.mean is not None][:most]
    means.sort(key=lambda pair: -pair[1])
    places = [0, *(math.asinh(mean) for _, mean in means)]
    low, width = min(places), max(places) - min(places) or 1
    return [(column, (math.asinh(mean) - low) / width) for column, mean in means]


# What templates call as `draw.<name>`. The names are spelt out, as those of the filters are.
DRAW: dict[str, Any] = {
    "LEAST_ROWS_FOR_RATE": charts.LEAST_ROWS_FOR_RATE,
    "joined": joined,
    "most_informative_first": most_informative_first,
    "sorted_means": sorted_means,
    "histogram": charts.histogram,
    "time_charts": charts.time_charts,
    "scatter": grids.scatter,
    "correlation_map": grids.correlation_map,
}
