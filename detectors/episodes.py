"""Turns decisions into episodes, so that one rise is one story: opened, perhaps escalated, then closed."""

import math

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, digest
from forenote.core.verdicts import NEW_FLOW, NOTE_TEXT, Cause, Direction, Event, Kind, Level, Note, Rule
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.ledger import Ledger
from forenote.detectors.severity import is_severe
from forenote.detectors.thresholds import THRESHOLDS
from forenote.detectors.transitions import (
    DOWN,
    LEVEL_TRANSITIONS,
    TRANSITIONS,
    UP,
    Condition,
    EpisodeCursor,
    Transition,
    large_step,
)
from forenote.detectors.triggers import GROWN

_ROWS = {
    measure: {condition: [row for row in table if row.condition is condition] for condition in Condition}
    for measure in Measure
    for table in [TRANSITIONS if measure is Measure.FLOW else LEVEL_TRANSITIONS]
}
_BREAK, _SAME_WAY, _RAISED, _OTHER_WAY, _DAILY_FALL, _CALM = Condition


def follow_trend(assessed: AssessedSeries, ledger: Ledger, start: int) -> None:
    """Record the trend events from column `start` on."""
    marks, opened = assessed.assessment.marks[assessed.row, start : assessed.length], ledger.open(Rule.TREND)
    if not opened and not marks[:, :2].any():
        return
    now, calm = EpisodeCursor(assessed, ledger.latest.get(Rule.TREND)), assessed.assessment.baseline.scale.calm
    way = opened.direction if opened else None
    for column, (rise, fall, raised, closable) in enumerate(zip(*marks.T.tolist(), strict=True), start):
        if not (way or rise or fall):
            continue
        trigger, found = UP if rise else DOWN if fall else None, False
        if trigger:
            found = _apply(_on_trigger(way, trigger), now.move(column, trigger), ledger)
        elif raised and way is UP:
            found = _apply(_RAISED, now.move(column, UP), ledger)
        elif way is DOWN and closable and assessed.series.frequency is Frequency.DAY:
            found = _apply(_DAILY_FALL, now.move(column, DOWN), ledger)
        if way and not found and closable and trigger is not way and column >= now.told_in + calm:
            found = _apply(_CALM, now.move(column, way), ledger)
        if found:
            way = now.before.direction if now.before.is_alert else None


def catch_up(assessed: AssessedSeries, ledger: Ledger) -> None:
    """After new settings or a new version: tell a large rise that is under way, if it never was."""
    if UP not in assessed.assessment.decisions:
        return
    grid, own = assessed.assessment.grid, (assessed.row, slice(assessed.length))
    complete = np.flatnonzero(~np.isnan(grid.values[own]) & ~grid.partial[own])
    now, opened = EpisodeCursor(assessed, ledger.latest.get(Rule.TREND)), ledger.open(Rule.TREND)
    way = opened.direction if opened else None
    for column in range(int(complete[-1]) if len(complete) else 0, assessed.length):
        now.move(column, UP)
        if now.at(now.decision.large) and not (now.last and now.age < 0) and (way is not UP or large_step(now)):
            _apply(_on_trigger(way, UP), now, ledger)
            return


def _on_trigger(opened: Direction | None, trigger: Direction) -> Condition:
    return _BREAK if opened is None else _SAME_WAY if opened is trigger else _OTHER_WAY


def _apply(condition: Condition, now: EpisodeCursor, ledger: Ledger) -> bool:
    """True if an event followed."""
    for row in _ROWS[now.assessed.series.measure][condition]:
        if row.test(now):
            if row.kind is Kind.CLOSED:
                ledger.record(_closing(now, row.cause, ledger.count + 1))
            if row.kind is not Kind.CLOSED or row.cause is Cause.REVERSED:
                ledger.record(_alert(now, row, ledger.count + 1))
            now.follow(ledger.latest[Rule.TREND])
            return True
    return False


def _alert(now: EpisodeCursor, row: Transition, number: int) -> Event:
    assessed, column, width, direction = now.assessed, now.column, now.width, now.direction
    frequency, period = assessed.series.frequency, assessed.period(column)
    window = assessed.assessment.baseline.windows[width]
    observed, expected, low, high = [0.0 if math.isnan(part) else part for part in assessed.sums(window, column)]
    trigger, last, cause = now.decision.trigger(assessed.row, column), now.last, None
    if escalates := row.kind is Kind.ESCALATED:
        episode, since, usual, cause = now.before.episode, now.before.since, now.before.usual, row.cause
    else:
        since, usual = (
            periods.after(frequency, period, 1 - _lasted(now, expected)),
            _earlier_level(now, expected, low, high),
        )
        if trigger == NEW_FLOW:
            since, usual = assessed.first_period, (0.0, 0.0, 0.0)
        if last:
            since = min(period, max(since, periods.after(frequency, last.period)))
        episode = digest(assessed.series.id, Rule.TREND, direction, since)
        if last and _resumes(now, last, since):
            since, usual, cause = last.since, last.usual, Cause.RESUMED
    unmatched, record = assessed.unmatched(column, width, direction)
    base = math.nan if window.base is None else now.at(window.base)
    alert = Event(
        series=assessed.series,
        number=number,
        episode=episode,
        rule=Rule.TREND,
        kind=Kind.ESCALATED if escalates else Kind.OPENED,
        direction=direction,
        level=assessed.first_level,
        period=period,
        since=since,
        window=width,
        observed=observed,
        expected=expected,
        low=low,
        high=high,
        usual=usual,
        detectors=tuple(dict.fromkeys([trigger, *assessed.fired(column, direction)])),
        flags=assessed.flags(column, width),
        cause=cause,
        doubted=assessed.holds_outlier(column, width),
        unmatched=unmatched,
        record=record,
        base=None if math.isnan(base) else base,
        history=int(
            now.at(assessed.assessment.start.figures if trigger == GROWN else assessed.assessment.baseline.young)
        ),
    )
    severe = not assessed.assessment.context and is_severe(alert, now.before if escalates else None, assessed.sizes)
    return alert.replace(level=Level.SEVERE) if severe else alert


def _resumes(now: EpisodeCursor, last: Event, since: int) -> bool:
    """The break begins within a calm window of the last one's end, and goes the same way."""
    lull = now.assessed.column(since) - now.told_in
    return last.cause is Cause.RETURNED and last.direction is now.direction and lull <= now.scale.calm


def _lasted(now: EpisodeCursor, expected: float) -> int:
    """How many periods of the reported window belong to the break: from its first that was clearly off."""
    if (width := now.width) == 1:
        return 1
    baseline, sign = now.assessed.assessment.baseline, now.direction.sign
    edge = expected
    if baseline.measure is Measure.FLOW:
        edge *= THRESHOLDS.near**sign / now.at(baseline.windows[width].count)
    figures = baseline.reported.trailing(now.assessed.row, now.column, width)
    return next((width - at for at, figure in enumerate(figures) if sign * (figure - edge) > 0), width)


def _earlier_level(now: EpisodeCursor, expected: float, low: float, high: float) -> tuple[float, float, float]:
    """The low, usual and high figure of one period, to which the series must return for the episode to close.

    For a rise it is at least the past year's mean, and for a fall at most. Otherwise the next season would keep the
    episode open.
    """
    baseline = now.assessed.assessment.baseline
    if baseline.measure is not Measure.FLOW:
        return low, expected, high
    count, year = now.at(baseline.windows[now.width].count), now.at(baseline.level)
    level = expected / count
    if expected and not math.isnan(year):
        level = max(level, year) if now.direction is Direction.UP else min(level, year)
    return min(low / count, level), level, max(high / count, level)


def _closing(now: EpisodeCursor, cause: Cause | None, number: int) -> Event:
    """The calm window beside the earlier level. A reversal gives the window that broke the other way."""
    assessed, baseline, last = now.assessed, now.assessed.assessment.baseline, now.before
    width = now.width if cause is Cause.REVERSED else 1 if baseline.measure is Measure.STOCK else baseline.scale.calm
    window = baseline.windows[width]
    count = now.at(window.count) if baseline.measure is Measure.FLOW else 1
    low, usual, high = [part * count for part in last.usual]
    flags = assessed.flags(now.column, window.width)
    return Event(
        assessed.series, number, last.episode, Rule.TREND, Kind.CLOSED, last.direction, last.level,
        assessed.period(now.column), last.since, window.width, now.at(window.observed), usual,
        float(math.floor(low)), float(math.ceil(high)), last.usual, flags=flags, cause=cause, ends=True,
    )  # fmt: skip


def follow_capacity(assessed: AssessedSeries, ledger: Ledger, start: int) -> None:
    """Record the events of a capacity limit. Its episodes run beside those of the trend, so neither hides the other."""
    load, series = assessed.assessment.load, assessed.series
    assert load is not None
    observed = load.observed[assessed.row, : assessed.length]
    over, clear = observed > load.limit, load.clear[assessed.row, : assessed.length]
    for column in np.flatnonzero(over | clear).tolist():
        last = ledger.open(Rule.CAPACITY)
        if column < start or not (last or over[column]):
            continue
        period, value, limit = assessed.period(column), float(observed[column]), load.limit
        flags = tuple(flag for flag in assessed.flags(column, load.width) if flag != NOTE_TEXT[Note.LEARNING])
        episode, since = (last.episode, last.since) if last else (digest(series.id, Rule.CAPACITY, period), period)
        event = Event(
            series, ledger.count + 1, episode, Rule.CAPACITY, Kind.OPENED, Direction.UP, assessed.first_level, period,
            since, load.width, value, limit, 0.0, limit, (0.0, limit, limit), (Rule.CAPACITY.value,), flags,
            doubted=assessed.holds_outlier(column, load.width),
        )  # fmt: skip
        if last is None:
            ledger.record(event)
        elif not over[column]:
            ended = event.replace(kind=Kind.CLOSED, cause=Cause.RETURNED, level=last.level, detectors=(), ends=True)
            ledger.record(ended)
        elif value >= (THRESHOLDS.further if series.measure is Measure.FLOW else THRESHOLDS.stock_step) * last.observed:
            level = event.level if assessed.assessment.context else Level.SEVERE
            ledger.record(event.replace(kind=Kind.ESCALATED, level=level))
