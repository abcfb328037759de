"""The demo's scenario: simulated asylum applications, conflict and news, for places and origins that do not exist."""

from collections.abc import Mapping
from datetime import date, timedelta
from pathlib import Path

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.evaluation import simulation
from forenote.evaluation.simulation import Shape
from forenote.ingest.publishers.cameo import GROUPS
from forenote.reports.files import write_csv

WEEKS = 208
_SEED = 2
_SIZE = 60

Break = tuple[Shape, int, float]
"""Its shape, how many periods before the end it starts, and what it multiplies by."""
_Stories = Mapping[tuple[str, ...], tuple[float, list[Break]]]
"""By its labels, each series' level and what happens."""

# Office, origin, applications a week, the season's amplitude, and what happens.
_STORIES: list[tuple[str, str, float, float, list[Break]]] = [
    ("North", "Country A", 120, 0.1, [(Shape.STEP, 3, 2.6)]),
    ("North", "Country B", 260, 0.5, []),
    ("North", "Country C", 70, 0.1, [(Shape.SPIKE, 45, 3.5)]),
    ("North", "Country D", 3, 0.0, []),
    ("South", "Country A", 60, 0.1, [(Shape.STEP, 2, 2.4)]),
    ("South", "Country B", 180, 0.45, []),
    ("South", "Country C", 340, 0.15, [(Shape.STEP, 22, 0.3)]),
    ("South", "Country D", 45, 0.1, [(Shape.RAMP, 84, 5.0), (Shape.RAMP, 62, 0.2)]),
]

MONTHS = 60
# Deaths a month. Country A's conflict worsens months before its applications rise. Country C's leads to nothing.
_CONFLICTS: dict[str, tuple[float, list[Break]]] = {
    "Country A": (60, [(Shape.STEP, 4, 6.0)]),
    "Country B": (200, []),
    "Country C": (30, [(Shape.STEP, 30, 6.0), (Shape.STEP, 27, 1 / 6)]),
    "Country D": (1, []),
}
_NEWS: dict[tuple[str, str], list[Break]] = {
    ("Country A", "conflict"): [(Shape.STEP, 4, 5.0)],
    ("Country A", "governance"): [(Shape.STEP, 2, 2.5)],
    ("Country A", "social"): [(Shape.STEP, 2, 2.0)],
}


def write(path: Path, today: date) -> None:
    """The same figures every time, dated so that they end with the last full week."""
    weekly = Frequency.WEEK
    fixed = simulation.calendar(weekly, WEEKS)
    levels, amplitudes = [story[2] for story in _STORIES], [story[3] for story in _STORIES]
    means = simulation.seasonal(weekly, fixed, levels, amplitudes, peak=0.6)
    for row, (*_, changes) in enumerate(_STORIES):
        for shape, before_end, times in changes:
            means[row] *= simulation.factor(shape, weekly, WEEKS, WEEKS - before_end, times)
    counts = simulation.draw(np.random.default_rng(_SEED), means, _SIZE).astype(int)
    first = today - timedelta(days=today.weekday(), weeks=WEEKS)
    weeks = periods.labels(weekly, simulation.calendar(weekly, WEEKS, first))
    rows = (
        [office, origin, week, count]
        for (office, origin, *_), own in zip(_STORIES, counts.tolist(), strict=True)
        for week, count in zip(weeks.tolist(), own, strict=True)
    )
    write_csv(path, [["office", "origin", "week", "simulated applications"], *rows])


def write_signals(conflict: Path, news: Path, today: date) -> None:
    """Monthly figures about the same countries, which end with the last full month."""
    write_csv(
        conflict,
        [
            ["country", "month", "simulated deaths"],
            *_monthly({(name,): own for name, own in _CONFLICTS.items()}, today),
        ],
    )
    topics: _Stories = {(name, group): (100, _NEWS.get((name, group), [])) for name in _CONFLICTS for group in GROUPS}
    write_csv(news, [["country", "group", "month", "simulated news events"], *_monthly(topics, today)])


def _monthly(stories: _Stories, today: date) -> list[list[str | int]]:
    monthly = Frequency.MONTH
    means = np.array([[float(level)] * MONTHS for level, _ in stories.values()])
    for row, (_, changes) in enumerate(stories.values()):
        for shape, before_end, times in changes:
            means[row] *= simulation.factor(shape, monthly, MONTHS, MONTHS - before_end, times)
    counts = simulation.draw(np.random.default_rng(_SEED), means, _SIZE).astype(int)
    months = periods.labels(monthly, periods.shift(monthly, periods.from_date(today), np.arange(-MONTHS, 0)))
    return [
        [*labels, month, count]
        for labels, own in zip(stories, counts.tolist(), strict=True)
        for month, count in zip(months.tolist(), own, strict=True)
    ]
