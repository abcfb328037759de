"""One evaluation: what Forenote would have sent on all series, and a comparison on as many as time allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from functools import cached_property

import numpy as np

from forenote.core.errors import InputError
from forenote.core.matrix import by_calendar
from forenote.core.records import Ints, Observations
from forenote.detectors.rules import Policy
from forenote.evaluation.backtest import injection, sending, targets
from forenote.evaluation.backtest.comparison import Comparison, compare, median
from forenote.evaluation.backtest.event_list import Listed
from forenote.evaluation.backtest.published import Published
from forenote.evaluation.backtest.scoring import false_if_alerted, score, timeliness
from forenote.evaluation.backtest.sending import Sent
from forenote.evaluation.backtest.targets import Onset, Truth
from forenote.evaluation.history import History
from forenote.evaluation.peers.base import quiet_months

COMPARED_FIGURES = 50_000
_WORTH_COMPARING = 30
"""People in 30 days. No series that stays below this has a surge."""


class Timing(StrEnum):
    IN_TIME = "in time"
    LATE = "late"
    MISSED = "missed"


class AlertFit(StrEnum):
    """On an alert."""

    FITS = "fits"
    FALSE = "false alarm"
    UNSCORED = "not scored"


@dataclass(frozen=True)
class EvaluationOptions:
    listed: Sequence[Listed] = ()
    delay: timedelta | None = None
    times: float = injection.TIMES
    most_series: int | None = None
    """In the comparison. By default as many as hold `COMPARED_FIGURES`."""


@dataclass(frozen=True)
class Case:
    """How one target fared."""

    target: Onset
    outcome: Timing
    alert: Sent | None
    """The first that counts for it."""
    before: Sent | None
    """The last one before its window, which may have left an episode open."""

    @property
    def lead(self) -> float:
        return self.target.start - self.alert.day if self.alert else float("nan")

    @property
    def excess(self) -> float:
        return self.target.level - self.target.usual


@dataclass(frozen=True)
class TruthResult:
    """Forenote's alerts against one truth."""

    truth: Truth
    cases: Sequence[Case]
    verdicts: Sequence[AlertFit]
    """One for each alert."""
    timeliness: float

    @property
    def large(self) -> list[Case]:
        return [case for case in self.cases if case.target.large]

    @property
    def untold(self) -> int:
        """Large surges without an alert."""
        return sum(case.alert is None for case in self.large)

    def having(self, outcome: Timing) -> list[Case]:
        return [case for case in self.cases if case.outcome is outcome]

    @property
    def false(self) -> int:
        return self.verdicts.count(AlertFit.FALSE)

    @property
    def lead(self) -> float:
        return median(np.array([case.lead for case in self.cases]))


@dataclass(frozen=True, eq=False)
class CalendarResult:
    """The series of one calendar."""

    published: Published
    sent: Sequence[Sent]
    accounts: Sequence[TruthResult]
    comparison: Comparison | None

    @cached_property
    def alerts(self) -> int:
        """Those in scored periods."""
        return sum(bool(self.published.scored[sent.row, sent.column]) for sent in self.sent)

    def having(self, account: TruthResult, verdict: AlertFit) -> list[Sent]:
        return [sent for sent, given in zip(self.sent, account.verdicts, strict=True) if given is verdict]


@dataclass(frozen=True)
class Evaluation:
    history: History
    options: EvaluationOptions
    parts: Sequence[CalendarResult]
    outside: Sequence[Listed]
    """Listed events that no series could be scored on."""
    too_short: int
    """Series without a scored period."""


def run(history: History, policy: Policy, options: EvaluationOptions) -> Evaluation:
    parts, too_short, scorable = [], 0, set()
    for table in by_calendar(history.final):
        published = Published.of(table, history, options.delay)
        too_short += int((~published.scored.any(axis=1)).sum())
        if published.scored.any():
            parts.append(_part(table, history, published, policy, options))
            scorable |= {event.where for event in options.listed if targets.from_list(published, [event]).targets}
    if not parts:
        raise InputError(
            f"{history.title}: no series reaches beyond its first year, which every method needs to learn. "
            "`forenote replay` shows what can be said of a shorter history."
        )
    outside = [event for event in options.listed if event.where not in scorable]
    return Evaluation(history, options, parts, outside, too_short)


def _part(
    table: Observations, history: History, published: Published, policy: Policy, options: EvaluationOptions
) -> CalendarResult:
    sent = sending.rises(table, history, published, policy)
    accounts = [_account(published, sent, truth) for truth in _truths(published, options)]
    some = published.take(_compared(published, accounts, options))
    real = [truth for truth in _truths(some, options) if truth.targets]
    quiet = quiet_months(
        sum(bool(published.scored[alert.row, alert.column]) for alert in sent) / published.series_years
    )
    injected = injection.inject(some, policy, options.times)
    return CalendarResult(published, sent, accounts, compare(some, policy, real, injected, quiet))


def _truths(published: Published, options: EvaluationOptions) -> list[Truth]:
    listed = targets.from_list(published, options.listed)
    return [*([listed] if listed.targets else []), targets.by_rule(published)]


def _compared(published: Published, accounts: Sequence[TruthResult], options: EvaluationOptions) -> Ints:
    """A random sample of the series that are ever large enough to matter, after those that listed events name."""
    most = options.most_series or max(1, COMPARED_FIGURES // len(published.final.periods))
    scored = np.asarray(published.scored.any(axis=1))
    if scored.sum() <= most:
        return np.flatnonzero(scored)
    named = np.zeros(len(scored), bool)
    for account in accounts:
        for target in account.truth.targets if account.truth.kind == targets.EVENTS else ():
            named[list(target.rows)] = True
    highest = np.nan_to_num(published.final.counts).max(axis=1) * 30 / published.frequency.days
    rank = np.where(named, 0, np.where(highest >= _WORTH_COMPARING, 1, 2))
    shuffled = np.random.default_rng(0).permutation(np.flatnonzero(scored))
    return np.sort(shuffled[np.argsort(rank[shuffled], kind="stable")][:most])


def _account(published: Published, sent: Sequence[Sent], truth: Truth) -> TruthResult:
    days = np.full(published.day.shape, np.inf)
    by_row: dict[int, list[Sent]] = {}
    for alert in sent:
        by_row.setdefault(alert.row, []).append(alert)
        if published.scored[alert.row, alert.column]:
            days[alert.row, alert.column] = min(days[alert.row, alert.column], alert.day)
    found, cases = score(days, truth), []
    for target, in_time, day in zip(truth.targets, found.in_time.tolist(), found.sent.tolist(), strict=True):
        own = [alert for row in target.rows for alert in by_row.get(row, [])]
        first = next(
            (alert for alert in own if alert.day == day and target.opens <= alert.column <= target.closes), None
        )
        before = max((alert for alert in own if alert.column < target.opens), key=lambda alert: alert.day, default=None)
        outcome = Timing.IN_TIME if in_time else Timing.LATE if first else Timing.MISSED
        cases.append(Case(target, outcome, first, before))
    false, fits = false_if_alerted(truth), truth.wanted & published.scored
    cells = [(alert.row, alert.column) for alert in sent]
    verdicts = [AlertFit.FALSE if false[at] else AlertFit.FITS if fits[at] else AlertFit.UNSCORED for at in cells]
    return TruthResult(truth, cases, verdicts, timeliness(found, truth))
