"""Episodes of the capacity rule. They run beside those of the trend, so neither hides the other."""

from dataclasses import replace

import numpy as np

from forenote.core.records import digest
from forenote.core.verdicts import NOTE_TEXT, Cause, Direction, Event, Kind, Level, Note, Rule
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.ledger import Ledger
from forenote.detectors.thresholds import THRESHOLDS


def follow_capacity(one: AssessedSeries, ledger: Ledger, start: int) -> None:
    """Record the events of the capacity rule from column `start` on."""
    load, series = one.assessment.load, one.series
    assert load is not None
    observed = load.observed[one.row, : one.length]
    over, clear = observed > load.limit, load.clear[one.row, : one.length]
    for column in np.flatnonzero(over | clear).tolist():
        last = ledger.open(Rule.CAPACITY)
        if column < start or not (last or over[column]):
            continue
        period, value, limit = one.period(column), float(observed[column]), load.limit
        flags = tuple(flag for flag in one.flags(column, load.width) if flag != NOTE_TEXT[Note.LEARNING])
        episode, since = (last.episode, last.since) if last else (digest(series.id, Rule.CAPACITY, period), period)
        event = Event(
            series, ledger.count + 1, episode, Rule.CAPACITY, Kind.OPENED, Direction.UP, one.first_level, period,
            since, load.width, value, limit, 0.0, limit, (0.0, limit, limit), (Rule.CAPACITY.value,), flags,
            doubted=one.doubted(column, load.width),
        )  # fmt: skip
        if last is None:
            ledger.record(event)
        elif not over[column]:
            ended = replace(event, kind=Kind.CLOSED, cause=Cause.RETURNED, level=last.level, detectors=(), ends=True)
            ledger.record(ended)
        elif value >= THRESHOLDS.further * last.observed:
            level = event.level if one.assessment.context else Level.SEVERE
            ledger.record(replace(event, kind=Kind.ESCALATED, level=level))
