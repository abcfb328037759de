"""Finds the settings that give a wanted number of alerts.

For fewer alerts, the sensitivity falls and the minimum excess rises together: the sensitivity alone cannot quieten
large rises, and the minimum alone would silence every small series. For more, the sensitivity rises first.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations
from forenote.detectors.rules import Policy, Rules
from forenote.evaluation.panel import PolicyRuns, ScoringPanel, by_calendar, sample
from forenote.evaluation.tuning.spans import Span

Changes = Mapping[str, float]
"""Keys of `Rules`, with new values."""

SEARCHED_FIGURES = 400_000
_STEP = 0.25
_EXCESS_A_STEP = 2**0.25
"""So the minimum excess doubles for each point of sensitivity."""
_LEAST_EXCESS = 10.0
_QUIETER_STEPS, _KEENER_STEPS = 64, 64


@dataclass(frozen=True)
class Goal:
    alerts: float
    """A month, over all series."""
    held: Changes = field(default_factory=dict)
    check_from: int | None = None
    """The first day that the fit may not see."""


@dataclass(frozen=True)
class Found:
    changes: Changes
    sampled: int | None
    """How many series the search used, if not all."""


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
    distinct: list[Changes] = [one for one, _ in groupby(steps)]
    return distinct, distinct.index(steps[_QUIETER_STEPS])


def _rounded(people: float) -> float:
    """To two digits, and whole people."""
    return float(round(float(f"{people:.2g}")))


def search(table: Observations, span: Span, goal: Goal, present: Rules, changed: Callable[[Changes], Policy]) -> Found:
    """The settings whose alerts a month within `span` come nearest to the goal. It sees no later figure."""
    wanted, (steps, now) = goal.alerts, ladder(present, goal.held)
    table = table.take(periods.ordinal(Frequency.MONTH, table.period) < span.stop)
    count = len(table.series)
    chosen = sample(count, count * SEARCHED_FIGURES // len(table))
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
    return Found(steps[same if rate(same) == rate(best) else best], len(chosen) if len(chosen) < count else None)
