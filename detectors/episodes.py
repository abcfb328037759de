"""Turns decisions into episodes, so that one rise is one story: opened, perhaps escalated, then closed."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from forenote.core import periods
from forenote.core.records import Bools, digest
from forenote.core.verdicts import DOUBLING_TEST, GROWTH_TEST, RANGE_TEST, Cause, Direction, Event, Kind, Level, Rule
from forenote.detectors.assessment import Assessment
from forenote.detectors.baseline import Window
from forenote.detectors.course import Course
from forenote.detectors.decision import LEAST_CHANGE
from forenote.detectors.ledger import Ledger

ESCALATION = 1.5
"""An open rise speaks again when the decision triggers on figures this many times those of its last alert."""
DOUBLING = 1.8
CREEP = 5.0
"""What it takes, in one step or gradually, when nothing triggers because the baseline has followed the rise."""
LEAP = 3.0
"""What a small rise takes within `_HUSH` months or weeks of an alert, while it is usually still unfolding. One that
grew by `_LARGE_STEP` people per 30 days takes a doubling."""
_HUSH = 3
_LARGE_STEP = 1000
_GROWTH_HUSH = 3
"""For this many quarters after a rise has closed, the level that growth is measured from may still predate it.
Growth then takes a `LEAP`."""
SEVERE_TIMES = 3
SEVERE_PEOPLE = 300
"""A rise is severe at three times the usual level and this many more people per 30 days."""


def triggers(assessment: Assessment) -> dict[Direction, Bools]:
    """Where an alert may be due. A possible data error always is one, as a rise."""
    found = {direction: decision.triggered for direction, decision in assessment.decisions.items()}
    if Direction.UP in found:
        found[Direction.UP] = found[Direction.UP] | assessment.baseline.suspect
    return {direction: where & ~assessment.grid.withheld for direction, where in found.items()}


def follow_trend(course: Course, due: Mapping[Direction, Bools], ledger: Ledger, start: int) -> None:
    """Record the trend events from column `start` on. `due` is `triggers` of the assessment."""
    alerts = sorted(
        (column, direction)
        for direction, where in due.items()
        for column in np.flatnonzero(where[course.row, : course.length]).tolist()
        if column >= start
    )
    for column, direction in alerts:
        _watch_open(course, ledger, start, column)
        start = column + _alert(course, ledger, column, direction)
    _watch_open(course, ledger, start, course.length)


def _alert(course: Course, ledger: Ledger, column: int, direction: Direction) -> bool:
    """Act on a trigger. True if an alert went out."""
    event, last = _opening(course, column, direction), ledger.latest.get(Rule.TREND)
    if last and direction is Direction.DOWN and _comes_down_from(course, event, last):
        return False
    if last and GROWTH_TEST in event.detectors and _told_lately(course, event, last):
        return False
    if last and last.is_alert and last.direction is direction:
        if not _worse(course, event, last):
            # A longer window may be the clearer one and still average a fresh doubling away.
            event = _opening(course, column, direction, course.assessment.baseline.unit)
            if not (event.observed > event.high and event.rate >= DOUBLING * last.rate and _worse(course, event, last)):
                return False
        event = replace(event, kind=Kind.ESCALATED, episode=last.episode, since=last.since, usual=last.usual)
        ledger.record(_with_level(event, last.level))
        return True
    if last and last.is_alert:
        figures = {name: getattr(event, name) for name in ("period", "window", "observed", "expected", "low", "high")}
        ledger.record(replace(last, kind=Kind.CLOSED, cause=Cause.REVERSED, detectors=(), flags=(), **figures))
    since = event.since
    if last:
        since = min(event.period, max(since, periods.after(course.series.frequency, last.period)))
    event = replace(event, since=since, episode=digest(course.series.id, Rule.TREND, direction, since))
    ledger.record(_with_level(event, event.level))
    return True


def _opening(course: Course, column: int, direction: Direction, window: Window | None = None) -> Event:
    assessment, series, at = course.assessment, course.series, (course.row, column)
    baseline = assessment.baseline
    decision, test = assessment.decisions[direction], assessment.rules.detector or RANGE_TEST
    calm = baseline.windows[baseline.scale.calm]
    if decision.growth[at]:
        window, calm, test = baseline.slow, baseline.slow, GROWTH_TEST
    window = window or (baseline.point if baseline.suspect[at] else baseline.windows[int(decision.width[at])])
    period, sums = course.period(column), course.sums(window, column)
    calm = window if np.isnan(calm.expected[at]) else calm
    low, expected, high = (float(part[at] / calm.season[at]) for part in (calm.low, calm.expected, calm.high))
    return Event(
        series=series,
        number=0,
        episode="",
        rule=Rule.TREND,
        kind=Kind.OPENED,
        direction=direction,
        level=course.first_level,
        period=period,
        since=periods.after(series.frequency, period, 1 - window.width),
        window=window.width,
        observed=sums["observed"],
        expected=sums["expected"],
        low=sums["low"],
        high=sums["high"],
        rate=sums["observed"] / float(window.season[at]),
        usual=(low, expected, high),
        detectors=tuple(dict.fromkeys([test, *course.fired(column, direction)])),
        flags=course.flags(column),
    )


def _comes_down_from(course: Course, fall: Event, last: Event) -> bool:
    """Coming down from the past year's rise is no fall, until the figures are below what was usual before it."""
    recent = course.column(fall.period) - course.column(last.period) <= course.assessment.baseline.scale.year
    rise = last.direction is Direction.UP and last.cause is not Cause.SETTLED
    return rise and recent and fall.rate * LEAST_CHANGE >= last.usual[0]


def _told_lately(course: Course, growth: Event, last: Event) -> bool:
    """Steady growth opens only what nobody was told of. `_watch_open` follows a rise that is open."""
    waited = course.column(growth.period) - course.column(last.period)
    lately = waited <= _GROWTH_HUSH * course.assessment.baseline.scale.quarter
    return last.direction is Direction.UP and (last.is_alert or (lately and growth.observed < LEAP * growth.expected))


def _worse(course: Course, event: Event, last: Event) -> bool:
    if last.doubted and not event.doubted:
        return True  # The figures have stayed high, so the doubt is over.
    unit, waited = course.assessment.baseline.scale.unit, course.column(event.period) - course.column(last.period)
    times = ESCALATION
    if waited <= _HUSH * unit and not event.doubted:
        large = (event.rate - last.rate) * 30 / event.series.frequency.days >= _LARGE_STEP
        # The seven-day sum of a daily series moves for a week after a single step.
        unfolding = unit > 1 and waited < unit
        if unfolding and event.direction is Direction.DOWN:
            return False
        times = DOUBLING if large and not unfolding else LEAP
    if event.direction is Direction.UP:
        # Once the baseline has taken the last rise in, a trigger is a new step if it is any higher.
        absorbed = waited >= course.assessment.baseline.scale.year // 2 and event.usual[1] >= ESCALATION * last.usual[1]
        return event.rate >= (1 if absorbed else times) * last.rate
    drop = last.rate - event.rate
    return event.rate * times * ESCALATION <= last.rate and drop >= max(course.least, last.usual[1] / 5)


def _with_level(event: Event, least: Level) -> Event:
    usual = event.usual[1]
    people = (
        (event.observed - event.observed * usual / max(event.rate, 1e-9))
        * 30
        / (event.window * event.series.frequency.days)
    )
    severe = least is not Level.WATCH and event.rate >= SEVERE_TIMES * usual and people >= SEVERE_PEOPLE
    return replace(event, level=Level.SEVERE if severe and not event.doubted else least)


def _watch_open(course: Course, ledger: Ledger, start: int, stop: int) -> None:
    """From column `start` up to `stop`, close the open episode when it is over, or escalate it if it has doubled.

    Both compare with what was usual before the episode, since the baseline follows a lasting change.
    """
    baseline, scale, row = course.assessment.baseline, course.assessment.baseline.scale, course.row
    calm = baseline.windows[scale.calm]
    while last := ledger.open(Rule.TREND):
        alerted = course.column(last.period)
        start = max(start, alerted + calm.width)
        if start >= stop:
            return
        (low, usual, high), sign, span = last.usual, last.direction.sign, slice(start, stop)
        # Closing asks for more than being just inside the range, so that figures near its edge do not flap.
        near = max(abs((high if sign > 0 else low) - usual) / 2, usual * (1 - 1 / LEAST_CHANGE))
        margin = max(min(near, abs(last.rate - usual) / 2), course.least / 2)
        rate, age = calm.observed[row, span] / calm.season[row, span], np.arange(start, stop) - alerted
        whole = baseline.whole[row, span] & ~np.isnan(rate)
        back = whole & (sign * (rate - usual) <= margin)
        doubled = _doubled(course, last, span) & (age > _HUSH * scale.unit)
        lasted = (age >= scale.year // 2) & (age + alerted - course.column(last.since) >= scale.year)
        found = np.flatnonzero(back | doubled | (whole & lasted))
        if not len(found):
            return
        at = int(found[0])
        event = _against_usual(course, last, start + at)
        if doubled[at]:
            fired = (DOUBLING_TEST, *course.fired(start + at, Direction.UP))
            ledger.record(_with_level(replace(event, kind=Kind.ESCALATED, detectors=fired), last.level))
        else:
            ledger.record(replace(event, kind=Kind.CLOSED, cause=Cause.RETURNED if back[at] else Cause.SETTLED))


def _doubled(course: Course, last: Event, span: slice) -> Bools:
    """A rise that has doubled from a plateau, or crept up much further. Plain figures are compared, because after
    a while the season is learned from the rise itself."""
    baseline, row = course.assessment.baseline, course.row
    calm, alerted = baseline.windows[baseline.scale.calm], last.observed / last.window
    level = calm.observed[row, span] / calm.count[row, span]
    rate = calm.observed[row, span] / calm.season[row, span]
    stepped = (level >= DOUBLING * alerted) & baseline.stepped[row, span]
    further = (stepped | (level >= CREEP * alerted)) & (rate >= ESCALATION * last.rate)
    return further & (level - alerted >= course.least) & (last.direction is Direction.UP)


def _against_usual(course: Course, last: Event, column: int) -> Event:
    """The calm window ending at `column`, beside the range that held before the episode."""
    baseline = course.assessment.baseline
    calm, (low, usual, high) = baseline.windows[baseline.scale.calm], last.usual
    observed, season = float(calm.observed[course.row, column]), float(calm.season[course.row, column])
    return replace(
        last,
        period=course.period(column),
        window=calm.width,
        observed=observed,
        expected=usual * season,
        low=float(np.floor(low * season)),
        high=float(np.ceil(high * season)),
        rate=observed / season,
        detectors=(),
        flags=course.flags(column),
    )
