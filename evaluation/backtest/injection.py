"""Steps, ramps and spikes of known onset, put into copies of the user's own series.

Each case is a stretch of one real series that ends a quarter after the break. The stretches are laid side by side
so that all breaks fall in one column, which is harmless, since no method reads the calendar.
"""

from dataclasses import dataclass, replace

import numpy as np

from forenote.core import periods
from forenote.core.matrix import Matrix
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Series, Status
from forenote.core.windows import lag, trailing_mean, trailing_sum
from forenote.detectors.rules import Policy, Rules
from forenote.evaluation import simulation
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.backtest.targets import Onset, Truth
from forenote.evaluation.panel import ScoringPanel
from forenote.evaluation.simulation import Shape

TIMES = 2.0
_PAST_QUARTERS = 14
_LEAST_ADDED = 10
"""People per 30 days, where the settings ask for less."""


@dataclass(frozen=True)
class Injected:
    panel: ScoringPanel
    rules: dict[Series, Rules]
    """For each case, those of the series that it was cut from."""
    truths: list[Truth]
    """One for each shape."""
    sources: list[int]
    """For each target of a shape, the row that it was cut from."""


def inject(published: Published, policy: Policy, times: float) -> Injected | None:
    """None if no stretch is suitable. Every shape goes into the same stretches."""
    real, frequency = published.first, published.frequency
    quarter, random = frequency.calendar.quarter, np.random.default_rng(0)
    places = np.argwhere(_suitable(published, policy, times))
    # Starts a month apart at least, or one short series would give the same case many times over.
    places = places[places[:, 1] % frequency.periods_in(1) == 0]
    if not len(places):
        return None
    rows, onsets = random.permutation(places)[: frequency.calendar.injected_cases].T
    past = min(_PAST_QUARTERS * quarter, int(onsets.max()))
    columns = onsets[:, None] + np.arange(-past, quarter)
    at, before = (rows[:, None], np.maximum(columns, 0)), columns < 0
    counts = np.where(before, np.nan, real.counts[at])
    status = np.where(before, Status.MISSING, real.matrix.status[at])
    broken = np.vstack(
        [np.rint(counts * simulation.factor(shape, frequency, past + quarter, past, times)) for shape in Shape]
    )
    series = [
        Series("injected", shape, frequency, (("case", str(case)),)) for shape in Shape for case in range(len(rows))
    ]
    calendar = periods.shift(frequency, real.periods[0], np.arange(past + quarter))
    # Episodes take most of the time, and those from over a year before a break are nearly over.
    followed_from = max(0, past - frequency.per_year)
    matrix = Matrix.of_counts(frequency, series, calendar[0], broken, np.tile(status, (len(Shape), 1)))
    panel = ScoringPanel(matrix, followed_from=followed_from)
    day: Floats = np.tile(published.day[at], (len(Shape), 1))
    empty = Truth("", [], day, periods.shift(frequency, calendar, 1), np.zeros(day.shape, bool))
    truths = []
    for number, shape in enumerate(Shape):
        due, closes = (past + periods_on - 1 for periods_on in _allowed(shape, frequency))
        targets = [
            Onset((number * len(rows) + case,), start, past, past, due, closes, closes)
            for case, start in enumerate(real.periods[onsets].tolist())
        ]
        truths.append(replace(empty, kind=f"{shape}s", targets=targets))
    rules = [policy(real.series[row]) for row in rows.tolist()] * len(Shape)
    return Injected(panel, dict(zip(series, rules, strict=True)), truths, rows.tolist())


def _allowed(shape: Shape, frequency: Frequency) -> tuple[int, int]:
    """The periods within which an alert is in time, and within which it counts at all."""
    quarter = frequency.calendar.quarter
    if shape is Shape.SPIKE:
        return frequency.calendar.unit, 2 * frequency.calendar.unit - 1
    return (frequency.periods_in(1) if shape is Shape.STEP else quarter), quarter


def _suitable(published: Published, policy: Policy, times: float) -> Bools:
    """Where a break would add the minimum excess, the next quarter is reported, and no real surge is near."""
    counts, frequency = published.first.counts, published.frequency
    quarter = frequency.calendar.quarter
    level = np.minimum(lag(trailing_mean(counts, quarter), 1), lag(trailing_mean(counts, frequency.per_year), 1))
    least = np.array([max(policy(series).min_excess, _LEAST_ADDED) for series in published.first.series])
    large = (times - 1) * level * 30 / frequency.days >= least[:, None]
    reported = lag(trailing_sum(np.isfinite(counts).astype(np.float64), quarter), 1 - quarter) >= 0.9 * quarter
    calm = lag(trailing_sum(published.final.onsets, 3 * quarter), 1 - quarter) == 0
    return np.asarray(published.scored & large & reported & calm)
