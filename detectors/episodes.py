"""Turns decisions into episodes, so that one rise is one story: opened, perhaps escalated, then closed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from forenote.core import periods
from forenote.core.records import Bools, Series, digest
from forenote.core.verdicts import NOTE_TEXT, PARTIAL_TEXT, Cause, Direction, Event, Kind, Level, Note, Rule
from forenote.detectors.assessment import Assessment
from forenote.detectors.baseline import HANDFUL, Window
from forenote.detectors.ledger import Ledger

ESCALATION = 1.7
"""An open episode speaks again when its figures are this many times further out than at its last alert."""
SEVERE_TIMES = 3
SEVERE_PEOPLE = 300
"""A rise is severe at three times the usual level and this many more people per 30 days."""
RANGE_TEST = "range"


@dataclass(frozen=True)
class Course:
    """One series' row of an assessment."""

    series: Series
    assessment: Assessment
    row: int
    length: int
    remarks: Mapping[int, str]
    """The publisher's flags, by period."""

    def period(self, column: int) -> int:
        return int(self.assessment.grid.periods[self.row, column])

    def column(self, period: int) -> int:
        """May lie before or beyond the row."""
        first, this = periods.ordinal(self.series.frequency, [self.period(0), period]).tolist()
        return int(this - first)

    def sums(self, window: Window, column: int) -> dict[str, float]:
        return {
            name: float(getattr(window, name)[self.row, column]) for name in ("observed", "expected", "low", "high")
        }

    def flags(self, column: int) -> tuple[str, ...]:
        baseline, at = self.assessment.baseline, (self.row, column)
        marks = {
            self.remarks.get(self.period(column), ""): True,
            PARTIAL_TEXT: baseline.partial[at],
            f"withheld cell reckoned as {HANDFUL}": self.assessment.grid.withheld[at],
            NOTE_TEXT[Note.LEARNING]: baseline.learning[at],
            NOTE_TEXT[Note.SUSPECT]: baseline.suspect[at],
        }
        return tuple(text for text, holds in marks.items() if text and holds)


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
        _close(course, ledger, start, column)
        _alert(course, ledger, column, direction)
        start = column + 1
    _close(course, ledger, start, course.length)


def _alert(course: Course, ledger: Ledger, column: int, direction: Direction) -> None:
    event = _opening(course, ledger, column, direction)
    last = ledger.open(Rule.TREND)
    if last and last.direction is not direction:
        # Coming down from a rise is no fall, until the figures are below what was usual before it.
        if direction is Direction.DOWN and event.rate >= last.usual[0]:
            return
        figures = {name: getattr(event, name) for name in ("period", "window", "observed", "expected", "low", "high")}
        ledger.record(replace(last, kind=Kind.CLOSED, cause=Cause.REVERSED, detectors=(), flags=(), **figures))
    elif last:
        if not _worse(course, event, last):
            return
        event = replace(event, kind=Kind.ESCALATED, episode=last.episode, since=last.since, usual=last.usual)
        event = replace(event, level=last.level)
    ledger.record(replace(event, level=max(event.level, _level(course, event), key=lambda level: level.rank)))


def _opening(course: Course, ledger: Ledger, column: int, direction: Direction) -> Event:
    assessment, series, at = course.assessment, course.series, (course.row, column)
    baseline = assessment.baseline
    suspect = baseline.suspect[at]
    window = baseline.point if suspect else baseline.windows[int(assessment.decisions[direction].width[at])]
    period, sums, season = course.period(column), course.sums(window, column), float(window.season[at])
    since = periods.after(series.frequency, period, 1 - window.width)
    if before := ledger.latest.get(Rule.TREND):
        since = min(period, max(since, periods.after(series.frequency, before.period)))
    calm = baseline.windows[baseline.scale.calm]
    calm = window if np.isnan(calm.expected[at]) else calm
    low, expected, high = (float(part[at] / calm.season[at]) for part in (calm.low, calm.expected, calm.high))
    fired = (name for name, one in assessment.evidence.items() if one.towards(direction)[at] >= one.threshold)
    return Event(
        series,
        0,
        digest(series.id, Rule.TREND, direction, since),
        Rule.TREND,
        Kind.OPENED,
        direction,
        Level.WATCH if assessment.context else Level.WARNING,
        period,
        since,
        window.width,
        sums["observed"],
        sums["expected"],
        sums["low"],
        sums["high"],
        rate=sums["observed"] / season,
        usual=(low, expected, high),
        detectors=(RANGE_TEST, *fired),
        flags=course.flags(column),
    )


def _is_suspect(event: Event) -> bool:
    return NOTE_TEXT[Note.SUSPECT] in event.flags


def _worse(course: Course, event: Event, last: Event) -> bool:
    if _is_suspect(last) and not _is_suspect(event):
        return True  # The figures have stayed high, so the doubt is over.
    waited = course.column(event.period) - course.column(last.period)
    # Overlapping windows of a daily series climb for a week after one step.
    soon = waited < course.assessment.baseline.scale.unit and not _is_suspect(event)
    times = ESCALATION**2 if soon else ESCALATION
    if event.direction is Direction.UP:
        return event.rate >= times * last.rate
    least = course.assessment.rules.min_excess * event.series.frequency.days / 30
    return event.rate * times**2 <= last.rate and last.rate - event.rate >= max(least, 0.1 * last.usual[1])


def _level(course: Course, event: Event) -> Level:
    if course.assessment.context:
        return Level.WATCH
    usual = event.usual[1]
    people = (event.rate - usual) * 30 / event.series.frequency.days
    severe = event.rate >= SEVERE_TIMES * usual and people >= SEVERE_PEOPLE and not _is_suspect(event)
    return Level.SEVERE if severe else Level.WARNING


def _close(course: Course, ledger: Ledger, start: int, stop: int) -> None:
    """Close the open episode at the first column from `start` up to `stop` where it is over."""
    last = ledger.open(Rule.TREND)
    if last is None:
        return
    assessment, row = course.assessment, course.row
    scale = assessment.baseline.scale
    calm, alerted = assessment.baseline.windows[scale.calm], course.column(last.period)
    start = max(start, alerted + scale.calm)
    if start >= stop:
        return
    low, usual, high = last.usual
    sign = last.direction.sign
    # Closing asks for more than being just inside the range, so that figures near its edge do not flap.
    least = 0 if assessment.context else assessment.rules.min_excess * scale.frequency.days / 30
    margin = max(min(abs((high if sign > 0 else low) - usual), abs(last.rate - usual)), least) / 2
    rate = calm.observed[row, start:stop] / calm.season[row, start:stop]
    back = sign * (rate - usual) <= margin
    lasted = np.arange(start, stop) >= alerted + scale.year
    over = np.flatnonzero((back | lasted) & assessment.baseline.whole[row, start:stop] & ~np.isnan(rate))
    if len(over):
        column = start + int(over[0])
        season = float(calm.season[row, column])
        closing = replace(
            last,
            kind=Kind.CLOSED,
            cause=Cause.RETURNED if back[over[0]] else Cause.SETTLED,
            period=course.period(column),
            window=calm.width,
            observed=float(calm.observed[row, column]),
            expected=usual * season,
            low=float(np.floor(low * season)),
            high=float(np.ceil(high * season)),
            rate=float(rate[over[0]]),
        )
        ledger.record(replace(closing, detectors=(), flags=course.flags(column)))


def follow_capacity(course: Course, ledger: Ledger, start: int) -> None:
    """Record the events of the capacity rule from column `start` on."""
    load, series = course.assessment.load, course.series
    assert load is not None
    observed = load.observed[course.row, : course.length]
    over, clear = observed > load.limit, load.clear[course.row, : course.length]
    for column in np.flatnonzero(over | clear).tolist():
        last = ledger.open(Rule.CAPACITY)
        if column < start or not (last or over[column]):
            continue
        period, value, limit = course.period(column), float(observed[column]), load.limit
        flags = tuple(flag for flag in course.flags(column) if flag != NOTE_TEXT[Note.LEARNING])
        episode, since = (last.episode, last.since) if last else (digest(series.id, Rule.CAPACITY, period), period)
        level = Level.WATCH if course.assessment.context else Level.WARNING
        event = Event(
            series, 0, episode, Rule.CAPACITY, Kind.OPENED, Direction.UP, level, period, since, load.width,
            value, limit, 0.0, limit, value, (0.0, limit, limit), (Rule.CAPACITY.value,), flags,
        )  # fmt: skip
        if last is None:
            ledger.record(event)
        elif not over[column]:
            ledger.record(replace(event, kind=Kind.CLOSED, cause=Cause.RETURNED, level=last.level, detectors=()))
        elif value >= ESCALATION * last.rate:
            level = level if course.assessment.context or _is_suspect(event) else Level.SEVERE
            ledger.record(replace(event, kind=Kind.ESCALATED, level=level))
