"""After a revision: which alerts no longer hold. Small changes correct nothing, and a higher figure never does."""

import math
from collections.abc import Sequence

from forenote.core.records import Measure
from forenote.core.verdicts import CHANGE, LEVEL, NEW_FLOW, Cause, Event, Kind, Rule
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.ledger import Ledger, by_episode
from forenote.detectors.rules import NAMED_DETECTORS, Rules
from forenote.detectors.thresholds import THRESHOLDS

_STILL_SHARE = 0.75
"""An alert stands while this much of the excess that it reported is left."""


def correct(assessed: AssessedSeries, recorded: Sequence[Event], changed: int | None) -> Ledger:
    """The ledger of a series that is judged anew from its whole history.

    `changed` is the first period whose figure is different now, if any is.
    """
    ledger = Ledger(len(recorded))
    if changed is not None:
        for episode in sorted(by_episode(recorded), key=lambda events: events[0].number):
            alerts = [event for event in episode if event.is_alert]
            withdrawn = None
            if _rests_on_nothing(assessed, episode[-1], recorded, changed):
                withdrawn = _as_known_now(assessed, episode[-1]).replace(observed=math.nan)
            while alerts and alerts[-1].period >= changed:
                now = _as_known_now(assessed, alerts[-1])
                if _holds(assessed, alerts[-1], now, alerts[-2] if len(alerts) > 1 else None):
                    break
                alerts.pop()
                withdrawn = now
            if withdrawn:
                level = alerts[-1].level if alerts else withdrawn.level
                ledger.record(withdrawn.replace(number=ledger.count + 1, ends=not alerts, level=level))
    ledger.latest = Ledger.of([*recorded, *ledger.new]).latest
    _drop_unwatched(assessed, ledger)
    return ledger


def _rests_on_nothing(assessed: AssessedSeries, last: Event, recorded: Sequence[Event], changed: int) -> bool:
    """The series' latest event closed this episode, and the figure that ended it has been withdrawn."""
    if last.kind is not Kind.CLOSED or last.period < changed or last is not Ledger.of(recorded).latest[last.rule]:
        return False
    column = assessed.column(last.period)
    return column >= assessed.length or math.isnan(assessed.assessment.grid.values[assessed.row, column])


def _as_known_now(assessed: AssessedSeries, alert: Event) -> Event:
    """The retraction that would follow, with today's figures for the alert's window."""
    baseline, column = assessed.assessment.baseline, assessed.column(alert.period)
    # These reach back before the step, which may have begun at a checkpoint within the window.
    window = assessed.row, max(column, -1), alert.window
    counted = [value for value in baseline.reported.trailing(*window) if not math.isnan(value)]
    observed = math.fsum(counted) if counted else math.nan
    judged, in_step = baseline.windows.get(alert.window), 0 <= column < assessed.length
    if baseline.measure is not Measure.FLOW and counted:
        pooled = assessed.sums(judged, column)[0] if judged and in_step else math.nan
        observed = observed / len(counted) if math.isnan(pooled) else pooled
    retraction = alert.replace(
        kind=Kind.RETRACTED,
        cause=Cause.EXCLUDED if 1 in baseline.left_out.trailing(*window) else Cause.REVISED,
        observed=observed,
        reported=alert.observed,
        withdraws=alert.number,
        detectors=(),
        flags=(),
        doubted=False,
        unmatched=0,
        record=False,
        base=None,
    )
    if alert.rule is Rule.CAPACITY or judged is None or NEW_FLOW in alert.detectors or not in_step:
        return retraction
    _, expected, low, high = assessed.sums(judged, column)
    return retraction if math.isnan(expected) else retraction.replace(expected=expected, low=low, high=high)


def _holds(assessed: AssessedSeries, alert: Event, now: Event, before: Event | None) -> bool:
    column, sign = assessed.column(alert.period), alert.direction.sign
    if math.isnan(now.observed) or column >= assessed.length or assessed.assessment.grid.excluded[assessed.row, column]:
        return False
    excess = sign * (now.observed - now.expected)
    if alert.rule is Rule.TREND and excess >= _STILL_SHARE * sign * (alert.observed - alert.expected):
        return True
    if alert.doubted and now.observed < _STILL_SHARE * alert.observed:
        return assessed.holds_outlier(column, alert.window)
    if before and sign > 0 and now.rate < THRESHOLDS.near * before.rate and now.observed < alert.observed:
        return False
    if alert.rule is Rule.CAPACITY:
        return now.observed > now.high
    # What is left must still be clearly outside the range, or trigger by itself.
    decision = assessed.assessment.decisions.get(alert.direction)
    edge = sign * ((now.high if sign > 0 else now.low) - now.expected)
    clear = max(
        2 * edge,
        (THRESHOLDS.near - 1) * now.expected,
        assessed.least_in(alert.window),
    )
    triggers = bool(decision and decision.width[assessed.row, column])
    return triggers or (excess > clear and NEW_FLOW not in alert.detectors)


def _drop_unwatched(assessed: AssessedSeries, ledger: Ledger) -> None:
    rules = assessed.assessment.rules
    for rule in Rule:
        last = ledger.open(rule)
        is_watched = rules.capacity if rule is Rule.CAPACITY else last and last.direction in rules.directions
        if last and (not is_watched or _is_of_another_measure(last, rules)):
            closing = last.replace(kind=Kind.CLOSED, cause=Cause.UNWATCHED, detectors=(), flags=(), doubted=False)
            ledger.record(closing.replace(number=ledger.count + 1, ends=True))


def _is_of_another_measure(alert: Event, rules: Rules) -> bool:
    """The settings now call its series a stock or a rate where it was a flow, or the reverse."""
    is_flow = alert.series.measure is Measure.FLOW
    if alert.rule is Rule.CAPACITY or rules.detector or not alert.detectors or alert.detectors[0] in NAMED_DETECTORS:
        return alert.series.measure is Measure.STOCK and alert.window > 1
    return is_flow == (alert.detectors[0] in (LEVEL, CHANGE))
