"""The demo's scenario: simulated weekly asylum applications, for places and origins that do not exist."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.evaluation import simulation
from forenote.evaluation.simulation import Shape
from forenote.reports.files import write_csv

WEEKS = 208
_SEED = 2
_SIZE = 60

Break = tuple[Shape, int, float]
"""Its shape, how many weeks before the end it starts, and what it multiplies by."""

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
