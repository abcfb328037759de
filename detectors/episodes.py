"""Turns decisions into episodes, so that one rise is one story: opened, perhaps escalated, then closed."""

import math
from collections.abc import Sequence

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import digest
from forenote.core.verdicts import NOTE_TEXT, Cause, Direction, Event, Kind, Level, Note, Rule
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.ledger import Ledger
from forenote.detectors.thresholds import THRESHOLDS
from forenote.detectors.transitions import DOWN, TRANSITIONS, UP, Condition, EpisodeCursor, Transition, large_step

_BREAK, _SAME_WAY, _RAISED, _OTHER_WAY, _DAILY_FALL, _CALM = (
    [row for row in TRANSITIONS if row.condition is condition] for condition in Condition
)


def follow_trend(one: AssessedSeries, ledger: Ledger, start: int) -> None:
    """Record the trend events from column `start` on."""
    marks, opened = one.assessment.marks[one.row, start : one.length], ledger.open(Rule.TREND)
    if not opened and not marks[:, :2].any():
        return
    now, calm = EpisodeCursor(one, ledger.latest.get(Rule.TREND)), one.assessment.baseline.scale.calm
    way = opened.direction if opened else None
    for column, (rise, fall, raised, closable) in enumerate(zip(*marks.T.tolist(), strict=True), start):
        if not (way or rise or fall):
            continue
        trigger, found = UP if rise else DOWN if fall else None, False
        if trigger:
            found = _apply(_on_trigger(way, trigger), now.move(column, trigger), ledger)
        elif raised and way is UP:
            found = _apply(_RAISED, now.move(column, UP), ledger)
        elif way is DOWN and closable and one.series.frequency is Frequency.DAY:
            found = _apply(_DAILY_FALL, now.move(column, DOWN), ledger)
        if way and not found and closable and trigger is not way and column >= now.told_in + calm:
            found = _apply(_CALM, now.move(column, way), ledger)
        if found:
            way = now.before.direction if now.before.is_alert else None


def catch_up(one: AssessedSeries, ledger: Ledger) -> None:
    """After new settings or a new version: tell a large rise that is under way, if it never was."""
    grid, own = one.assessment.grid, (one.row, slice(one.length))
    complete = np.flatnonzero(~np.isnan(grid.values[own]) & ~grid.partial[own])
    now, opened = EpisodeCursor(one, ledger.latest.get(Rule.TREND)), ledger.open(Rule.TREND)
    way = opened.direction if opened else None
    for column in (
        range(int(complete[-1]) if len(complete) else 0, one.length) if UP in one.assessment.decisions else ()
    ):
        now.move(column, UP)
        if now.at(now.decision.large) and not (now.last and now.age < 0) and (way is not UP or large_step(now)):
            _apply(_on_trigger(way, UP), now, ledger)
            return


def _on_trigger(opened: Direction | None, trigger: Direction) -> Sequence[Transition]:
    return _BREAK if opened is None else _SAME_WAY if opened is trigger else _OTHER_WAY


def _apply(rows: Sequence[Transition], now: EpisodeCursor, ledger: Ledger) -> bool:
    """True if an event followed."""
    for row in rows:
        if row.test(now):
            if row.kind is Kind.CLOSED:
                ledger.record(_closing(now, row.cause, ledger.count + 1))
            if row.kind is not Kind.CLOSED or row.cause is Cause.REVERSED:
                ledger.record(_alert(now, row, ledger.count + 1))
            now.follow(ledger.latest[Rule.TREND])
            return True
    return False


def _alert(now: EpisodeCursor, row: Transition, number: int) -> Event:
    one, column, width, direction = now.one, now.column, now.width, now.direction
    frequency, period = one.series.frequency, one.period(column)
    window = one.assessment.baseline.windows[width]
    observed, expected, low, high = [0.0 if math.isnan(part) else part for part in one.sums(window, column)]
    level = Level.SEVERE if now.at(now.decision.severe) else one.first_level
    if row.kind is Kind.ESCALATED:
        last = now.before
        episode, since, usual = last.episode, last.since, last.usual
        level = Level.SEVERE if last.level is Level.SEVERE else level
    else:
        since = periods.after(frequency, period, 1 - _lasted(now, expected))
        if now.last:
            since = min(period, max(since, periods.after(frequency, now.last.period)))
        episode, usual = digest(one.series.id, Rule.TREND, direction, since), _earlier_level(now, expected, low, high)
    unmatched, record = one.unmatched(column, width, direction)
    return Event(
        series=one.series,
        number=number,
        episode=episode,
        rule=Rule.TREND,
        kind=Kind.ESCALATED if row.kind is Kind.ESCALATED else Kind.OPENED,
        direction=direction,
        level=level,
        period=period,
        since=since,
        window=width,
        observed=observed,
        expected=expected,
        low=low,
        high=high,
        usual=usual,
        detectors=tuple(dict.fromkeys([now.decision.trigger(one.row, column), *one.fired(column, direction)])),
        flags=one.flags(column, width),
        cause=row.cause if row.kind is Kind.ESCALATED else None,
        doubted=one.doubted(column, width),
        unmatched=unmatched,
        record=record,
    )


def _lasted(now: EpisodeCursor, expected: float) -> int:
    """How many periods of the reported window belong to the break: from its first that was clearly off."""
    if (width := now.width) == 1:
        return 1
    baseline, sign = now.one.assessment.baseline, now.direction.sign
    edge = expected / now.at(baseline.windows[width].count) * THRESHOLDS.near**sign
    figures = baseline.reported.trailing(now.one.row, now.column, width)
    return next((width - at for at, figure in enumerate(figures) if sign * (figure - edge) > 0), width)


def _earlier_level(now: EpisodeCursor, expected: float, low: float, high: float) -> tuple[float, float, float]:
    """For one period. The past year's mean counts if it lies further on, or the next season would keep it open."""
    baseline = now.one.assessment.baseline
    count, year = now.at(baseline.windows[now.width].count), now.at(baseline.level)
    level = expected / count
    if expected and not math.isnan(year):
        level = max(level, year) if now.direction is Direction.UP else min(level, year)
    return min(low / count, level), level, max(high / count, level)


def _closing(now: EpisodeCursor, cause: Cause | None, number: int) -> Event:
    """The calm window beside the earlier level. A reversal gives the window that broke the other way."""
    one, baseline, last = now.one, now.one.assessment.baseline, now.before
    window = baseline.windows[now.width if cause is Cause.REVERSED else baseline.scale.calm]
    count = now.at(window.count)
    low, usual, high = [part * count for part in last.usual]
    flags = one.flags(now.column, window.width)
    return Event(
        one.series, number, last.episode, Rule.TREND, Kind.CLOSED, last.direction, last.level, one.period(now.column),
        last.since, window.width, now.at(window.observed), usual, float(math.floor(low)), float(math.ceil(high)),
        last.usual, flags=flags, cause=cause, ends=True,
    )  # fmt: skip


def follow_capacity(one: AssessedSeries, ledger: Ledger, start: int) -> None:
    """The same for a capacity limit. Its episodes run beside those of the trend, so neither hides the other."""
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
            ended = event.replace(kind=Kind.CLOSED, cause=Cause.RETURNED, level=last.level, detectors=(), ends=True)
            ledger.record(ended)
        elif value >= THRESHOLDS.further * last.observed:
            level = event.level if one.assessment.context else Level.SEVERE
            ledger.record(event.replace(kind=Kind.ESCALATED, level=level))
