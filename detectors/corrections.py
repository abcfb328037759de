"""After a revision: which alerts no longer hold. Small changes correct nothing."""

import math
from collections.abc import Sequence
from dataclasses import replace

from forenote.core.verdicts import Cause, Event, Kind, Rule
from forenote.detectors.course import Course
from forenote.detectors.episodes import ESCALATION
from forenote.detectors.ledger import Ledger, by_episode

_STILL_SHARE = 0.75
"""An alert stands while this much of the excess that it reported is left."""


def correct(course: Course, recorded: Sequence[Event], changed: int | None) -> Ledger:
    """The ledger of a series that is judged anew from its whole history.

    `changed` is the first period whose figure is different now, if any is.
    """
    ledger = Ledger(len(recorded))
    for episode in sorted(by_episode(recorded), key=lambda events: events[0].number) if changed is not None else ():
        alerts = [event for event in episode if event.is_alert]
        withdrawn = None
        while alerts and changed is not None and alerts[-1].period >= changed:
            now = _as_known_now(course, alerts[-1])
            if _holds(course, alerts[-1], now, alerts[-2] if len(alerts) > 1 else None):
                break
            alerts.pop()
            withdrawn = now
        if withdrawn:
            ledger.record(replace(withdrawn, ends=not alerts, level=alerts[-1].level if alerts else withdrawn.level))
    ledger.latest = Ledger.of([*recorded, *ledger.new]).latest
    _drop_unwatched(course, ledger)
    return ledger


def _as_known_now(course: Course, alert: Event) -> Event:
    """The retraction that would follow, with today's figures for the alert's window."""
    assessment, column = course.assessment, course.column(alert.period)
    first = max(0, column - alert.window + 1)
    figures = assessment.grid.values[course.row, first : column + 1].tolist()
    known = [value for value in figures if not math.isnan(value)]
    observed = float(sum(known)) if known else math.nan
    excluded = assessment.grid.excluded[course.row, first : column + 1].any()
    retraction = replace(
        alert,
        kind=Kind.RETRACTED,
        cause=Cause.EXCLUDED if excluded else Cause.REVISED,
        observed=observed,
        reported=alert.observed,
        withdraws=alert.number,
        detectors=(),
        flags=(),
    )
    if alert.rule is Rule.CAPACITY or alert.against_earlier:
        return retraction
    baseline = assessment.baseline
    sums = course.sums(baseline.point if alert.window == 1 else baseline.windows[alert.window], column)
    observed = observed if math.isnan(sums["observed"]) else sums["observed"]
    return replace(retraction, observed=observed, expected=sums["expected"], low=sums["low"], high=sums["high"])


def _holds(course: Course, alert: Event, now: Event, before: Event | None) -> bool:
    baseline, column = course.assessment.baseline, course.column(alert.period)
    if math.isnan(now.observed) or course.assessment.grid.excluded[course.row, column]:
        return False
    sign = alert.direction.sign
    if alert.rule is Rule.TREND and baseline.suspect[course.row, column]:
        return sign > 0
    if math.isnan(now.expected):
        return sign * (now.observed - (alert.high if sign > 0 else alert.low)) > 0
    excess = sign * (now.observed - now.expected)
    if alert.rule is Rule.TREND and excess >= _STILL_SHARE * sign * (alert.observed - alert.expected):
        return True
    if alert.doubted and now.observed < _STILL_SHARE * alert.observed:
        return False
    if before and sign > 0 and alert.rate * now.observed < alert.observed * before.rate * math.sqrt(ESCALATION):
        return False
    if alert.rule is Rule.CAPACITY:
        return now.observed > now.high
    # What is left must still be clearly outside the range, or trigger by itself.
    decision = course.assessment.decisions.get(alert.direction)
    edge = sign * ((now.high if sign > 0 else now.low) - now.expected)
    return excess > max(2 * edge, course.least * alert.window) or bool(
        decision and decision.triggered[course.row, column]
    )


def _drop_unwatched(course: Course, ledger: Ledger) -> None:
    rules = course.assessment.rules
    for rule in Rule:
        last = ledger.open(rule)
        if last and not (rules.capacity if rule is Rule.CAPACITY else last.direction in rules.directions):
            ledger.record(replace(last, kind=Kind.CLOSED, cause=Cause.UNWATCHED, detectors=(), flags=()))
