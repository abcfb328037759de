"""Finds the settings that give a wanted number of alerts.

For fewer alerts, the sensitivity falls and the minimum excess rises together: the sensitivity alone cannot quieten
large rises, and the minimum alone would silence every small series. For more, the sensitivity rises first.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.matrix import by_calendar
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Observations
from forenote.core.verdicts import Event
from forenote.detectors.rules import Policy, Rules
from forenote.evaluation.panel import PolicyRuns, ScoringPanel

Changes = Mapping[str, float]
"""Keys of `Rules`, with new values."""

SEARCHED_FIGURES = 400_000
_STEP = 0.25
_EXCESS_A_STEP = 2**0.25
"""So the minimum excess doubles for each point of sensitivity."""
_LEAST_EXCESS = 10.0
_QUIETER_STEPS, _KEENER_STEPS = 64, 64
LEARNING_MONTHS = 12
LEAST_MONTHS = 12
"""Of history after the first year."""
_CHECKED_SHARE = 1 / 3


@dataclass(frozen=True)
class Goal:
    alerts: float
    """A month, over all series."""
    held: Changes = field(default_factory=dict)
    check_from: int | None = None
    """The first day that the fit may not see."""


@dataclass(frozen=True)
class Span:
    """Months, as `periods.ordinal` numbers them, from `first` up to `stop`."""

    first: int
    stop: int
    months: float
    """Its length, where a month counts by the share of today's series that could alert in it. So a rate holds for
    the series that are watched now, however few there were then."""

    def holds(self, day: int) -> bool:
        return self.first <= periods.number(Frequency.MONTH, day) < self.stop

    def rate(self, alerts: Iterable[Event]) -> float:
        return sum(self.holds(event.period) for event in alerts) / self.months

    def __str__(self) -> str:
        first, last = (np.datetime64(month, "M") for month in (self.first, self.stop - 1))
        return f"{first} to {last}"


@dataclass(frozen=True)
class Fit:
    wanted: float
    fitted: Span
    checked: Span
    sampled: int | None
    """How many series the search used, if not all."""


def split(table: Observations, check_from: int | None = None) -> tuple[Span, Span]:
    """The months to fit on, and those to check on: the last third, unless `check_from` gives their first day."""
    start, watched = _watched(table)
    done = np.concatenate([[0], np.cumsum(watched)])
    if np.count_nonzero(watched) < LEAST_MONTHS:
        raise InputError(
            "Fitting and checking need two years of history: one to learn each series, and one to count alerts. "
            "Until then, preview a setting with --sensitivity or --min-excess."
        )
    cut = int(np.searchsorted(done, (1 - _CHECKED_SHARE) * done[-1]))
    cut = min(cut, len(watched) - 1) if check_from is None else periods.number(Frequency.MONTH, check_from) - start
    if not 0 < cut < len(watched):
        raise InputError(f"--check-from must leave months on both sides, within {whole(table)}.")
    fitted = Span(start, start + cut, float(done[cut]))
    return fitted, Span(fitted.stop, start + len(watched), float(done[-1] - done[cut]))


def whole(table: Observations) -> Span:
    """All that follows the first year, or everything if there is no more."""
    start, watched = _watched(table)
    if len(watched):
        return Span(start, start + len(watched), float(watched.sum()))
    first, last = periods.ordinal(Frequency.MONTH, [table.period.min(), table.period.max()]).tolist()
    return Span(first, last + 1, last + 1 - first)


def _watched(table: Observations) -> tuple[int, Floats]:
    """The first month in which a series is past its first year, and from then on the share of series that are."""
    known = table.take(np.isfinite(table.value))
    months = periods.ordinal(Frequency.MONTH, known.period)
    first, last = months[known.bounds[:-1]] + LEARNING_MONTHS, months[known.bounds[1:] - 1]
    calendar = np.arange(first.min(), last.max() + 1)
    active = ((first[:, None] <= calendar) & (calendar <= last[:, None])).sum(axis=0)
    used = np.flatnonzero(active)
    if not len(used):
        return 0, np.zeros(0)
    active = active[used[0] : used[-1] + 1]
    # Sources end in different months, so today's series are the most that any of the last twelve had.
    return int(calendar[used[0]]), np.asarray(active / active[-12:].max(), np.float64)


def ladder(present: Rules, held: Changes) -> tuple[list[Changes], int]:
    """Settings from the quietest to the keenest, and where the present ones stand. Keys in `held` keep its values."""
    steps = []
    spare = 0 if "sensitivity" in held else math.ceil((10 - present.sensitivity) / _STEP)
    for step in range(-_QUIETER_STEPS, _KEENER_STEPS + 1):
        people = present.min_excess
        if step < 0:
            people = max(people, _rounded(max(people, _LEAST_EXCESS) * _EXCESS_A_STEP**-step))
        elif step > spare:
            people = min(people, _rounded(people / _EXCESS_A_STEP ** (step - spare)))
        sensitivity = min(max(present.sensitivity + _STEP * step, 0), 10)
        steps.append({"sensitivity": round(sensitivity, 6), "min_excess": people, **held})
    distinct: list[Changes] = [changes for changes, _ in groupby(steps)]
    return distinct, distinct.index(steps[_QUIETER_STEPS])


def _rounded(people: float) -> float:
    """To two digits, and whole people."""
    return float(round(float(f"{people:.2g}")))


def search(
    table: Observations, goal: Goal, present: Rules, changed: Callable[[Changes], Policy]
) -> tuple[Changes, Fit]:
    """The settings whose alerts a month in the earlier years come nearest to the goal. It sees no later figure."""
    span, checked = split(table, goal.check_from)
    wanted, (steps, now) = goal.alerts, ladder(present, goal.held)
    table = table.take(periods.ordinal(Frequency.MONTH, table.period) < span.stop)
    count = len(table.series)
    chosen = np.random.default_rng(0).permutation(count)[: max(count * SEARCHED_FIGURES // len(table), 1)]
    parts = by_calendar(table.select(np.isin(np.arange(count), chosen)))
    panels = [PolicyRuns(ScoringPanel.of(part), changed({})) for part in parts]

    @cache
    def rate(step: int) -> float:
        policy = changed(steps[step])
        return span.rate(event for runs in panels for _, event in runs.alerts(policy)) * count / len(chosen)

    above = bisect_left(range(len(steps)), wanted, key=rate)
    best = min({max(above - 1, 0), min(above, len(steps) - 1)}, key=lambda step: abs(rate(step) - wanted))
    # Many settings may give that same number. Take the one that departs least from the present settings.
    way = range(now, best + 1) if now <= best else range(now, best - 1, -1)
    same = way[bisect_left(way, True, key=lambda step: (rate(step) - rate(best)) * way.step >= 0)]
    fit = Fit(wanted, span, checked, len(chosen) if len(chosen) < count else None)
    return steps[same if rate(same) == rate(best) else best], fit
