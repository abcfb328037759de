"""Episodes of the capacity rule. They run beside those of the trend, so neither hides the other."""

from dataclasses import replace

import numpy as np

from forenote.core.records import digest
from forenote.core.verdicts import NOTE_TEXT, Cause, Direction, Event, Kind, Level, Note, Rule
from forenote.detectors.course import Course
from forenote.detectors.ledger import Ledger

ESCALATION = 1.5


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
        level = course.first_level
        event = Event(
            series, 0, episode, Rule.CAPACITY, Kind.OPENED, Direction.UP, level, period, since, load.width,
            value, limit, 0.0, limit, value, (0.0, limit, limit), (Rule.CAPACITY.value,), flags,
        )  # fmt: skip
        if last is None:
            ledger.record(event)
        elif not over[column]:
            ledger.record(replace(event, kind=Kind.CLOSED, cause=Cause.RETURNED, level=last.level, detectors=()))
        elif value >= ESCALATION * last.rate:
            level = level if course.assessment.context or event.doubted else Level.SEVERE
            ledger.record(replace(event, kind=Kind.ESCALATED, level=level))
