"""What a change of settings would have done to past alerts, on every series and by the engine itself."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forenote.core import periods
from forenote.core.matrix import by_calendar
from forenote.core.records import Observations
from forenote.core.verdicts import Event
from forenote.detectors.rules import Policy, Rules
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.backtest.scoring import score, untold
from forenote.evaluation.backtest.sending import trend_events
from forenote.evaluation.backtest.targets import by_rule
from forenote.evaluation.history import History, Vintage
from forenote.evaluation.tuning.search import Changes, Fit, Goal, Span, search, whole

_NEAR_DAYS = 92


@dataclass(frozen=True)
class AlertChange:
    """An alert that only one of the two settings raises."""

    event: Event
    instead: Event | None
    """The nearest alert of the other settings on that series and in that direction, within three months."""


@dataclass(frozen=True)
class SurgeScore:
    timeliness: float
    """NaN without surges."""
    untold: int
    large: int


@dataclass(frozen=True)
class Preview:
    changes: Changes
    span: Span
    present: Sequence[Event]
    proposed: Sequence[Event]
    series: int
    unmoved: int
    """Series whose own settings override a changed key."""
    fit: Fit | None
    surges: tuple[SurgeScore, SurgeScore]
    """Under the present and the proposed settings."""

    @cached_property
    def lost(self) -> list[AlertChange]:
        return _only_in(self.present, self.proposed)

    @cached_property
    def gained(self) -> list[AlertChange]:
        return _only_in(self.proposed, self.present)

    @property
    def by_year(self) -> dict[int, tuple[int, int]]:
        """Alerts under the present and the proposed settings."""
        before, after = (
            Counter(periods.to_date(event.period).year for event in alerts) for alerts in (self.present, self.proposed)
        )
        years = [
            *before,
            *after,
            *(periods.EPOCH.year + month // 12 for month in (self.span.first, self.span.stop - 1)),
        ]
        return {year: (before[year], after[year]) for year in range(min(years), max(years) + 1)}


def tune(table: Observations, goal: Goal, present: Rules, changed: Callable[[Changes], Policy]) -> Preview:
    """`changed` gives the policy with some keys replaced, and `present` holds those keys' values now."""
    changes, fit = search(table, goal, present, changed)
    return preview(table, changes, changed, fit)


def preview(
    table: Observations, changes: Changes, changed: Callable[[Changes], Policy], fit: Fit | None = None
) -> Preview:
    policies = changed({}), changed(changes)
    present, proposed = ([event for event in trend_events(table, policy) if event.is_alert] for policy in policies)
    unmoved = sum(
        any(getattr(policies[1](series), key) != value for key, value in changes.items()) for series in table.series
    )
    surges = _against_surges(table, present, proposed)
    return Preview(changes, whole(table), present, proposed, len(table.series), unmoved, fit, surges)


def _against_surges(table: Observations, *alerts: Sequence[Event]) -> tuple[SurgeScore, SurgeScore]:
    sums = np.zeros((len(alerts), 4))
    for part in by_calendar(table):
        published = Published.of(part, History("", [Vintage(None, part)], part), None)
        truth, rows = by_rule(published), {series: at for at, series in enumerate(part.series)}
        for total, events in zip(sums, alerts, strict=True):
            marks = published.final.marked((rows[event.series], event) for event in events if event.series in rows)
            found = score(np.where(marks & published.scored, published.day, np.inf), truth)
            large = sum(onset.large for onset in truth.targets)
            total += [float(found.timeliness @ truth.weights), float(truth.weights.sum()), untold(found, truth), large]
    before, after = (
        SurgeScore(worth / weight if weight else math.nan, int(lost), int(large)) for worth, weight, lost, large in sums
    )
    return before, after


def _only_in(these: Sequence[Event], others: Sequence[Event]) -> list[AlertChange]:
    """Largest first. An alert that merely turns from an opening into an escalation is no change."""
    alike: dict[object, list[Event]] = {}
    for other in others:
        alike.setdefault((other.series, other.direction), []).append(other)
    found = []
    for event in these:
        apart = {abs(other.period - event.period): other for other in alike.get((event.series, event.direction), [])}
        nearest = min(apart, default=_NEAR_DAYS + 1)
        if nearest:
            found.append(AlertChange(event, apart[nearest] if nearest <= _NEAR_DAYS else None))
    return sorted(found, key=lambda change: -abs(change.event.excess))
