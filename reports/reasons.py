"""The reason for an event, for a director: how many, against what, whether it is a record, and since when."""

import math
from collections.abc import Callable

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Role
from forenote.core.verdicts import NEW_FLOW, NOTE_TEXT, PARTIAL_TEXT, Cause, Direction, Event, Kind, Note, Rule
from forenote.detectors.baseline import RECORD_YEARS
from forenote.reports.words import number, percent

Figure = Callable[[float], str]

_FEW = 5
"""A usual level under this is given neither as a number nor as the base of a multiple."""


def reason(event: Event, show: Figure = number) -> str:
    """`show` writes each count, so a message can mask small ones."""
    if event.kind is Kind.RETRACTED:
        return _retracted(event, show)
    if event.kind is Kind.CLOSED:
        return _closed(event, show)
    if event.rule is Rule.CAPACITY:
        sentences = [f"{_seen(event, show)}, above {_limit(event)}.", _over_since(event)]
    elif NEW_FLOW in event.detectors:
        sentences = [f"{_seen(event, show)}, where none had been reported before {_since(event)}. This is a new flow."]
    else:
        sentences = [f"{_seen(event, show)}, {_against(event, 'usual', show)}.", _rank(event), _began(event)]
    return " ".join(filter(None, [*sentences, _caveat(event)]))


def span(event: Event) -> str:
    """`in March 2024`, `on 4 March 2024` or `in the 7 days to 4 March 2024`."""
    return window_in_words(event.series.frequency, event.period, event.window)


def window_in_words(frequency: Frequency, period: int, width: int) -> str:
    if width == 1:
        return f"{'on' if frequency is Frequency.DAY else 'in'} {periods.in_words(frequency, period)}"
    if frequency is Frequency.WEEK:
        return f"in the {width} weeks to {periods.in_words(Frequency.DAY, period + 6)}"
    return f"in the {width} {frequency}s to {periods.in_words(frequency, period)}"


def multiple(observed: float, level: float) -> str:
    """`2.6 times`, `14 times`, `40% above` or `83% below`."""
    times = observed / level
    if times >= 1.95:
        return f"{number(times, 1 if times < 9.95 else 0)} times"
    return f"{percent(min(abs(times - 1), 0.99 if observed else 1))} {'above' if times >= 1 else 'below'}"


def _seen(event: Event, show: Figure) -> str:
    so_far = " so far (partial period)" if PARTIAL_TEXT in event.flags else ""
    without = " (without the periods that an analyst left out)" if NOTE_TEXT[Note.EXCLUDED] in event.flags else ""
    return f"{show(event.observed)} {span(event)}{so_far}{without}"


def _against(event: Event, which: str, show: Figure) -> str:
    if event.expected < (_FEW if event.series.role is Role.COUNT else 1):
        return f"where {'there are usually' if which == 'usual' else 'there used to be'} few or none"
    level = f"the {which} level of about {show(event.expected)}"
    # With the multiple, a reader could work out a count that is masked.
    masked = show is not number and show(event.observed) != number(event.observed)
    return f"against {level}" if masked or not event.observed else f"{multiple(event.observed, event.expected)} {level}"


def _rank(event: Event) -> str:
    frequency, most = event.series.frequency, "highest" if event.direction is Direction.UP else "lowest"
    if not event.unmatched or event.doubted:
        return ""
    then = periods.in_words(Frequency.MONTH, periods.after(frequency, event.period, -event.unmatched))
    if event.unmatched <= frequency.per_year // 2:
        return ""
    if event.record:
        return f"It is the {most} on record, in figures from {then}."
    if event.unmatched > RECORD_YEARS * frequency.per_year:
        return f"It is the {most} in over {RECORD_YEARS} years."
    return f"It is the {most} since {then}."


def _since(event: Event) -> str:
    return periods.in_words(event.series.frequency, event.since)


def _episode(event: Event) -> str:
    preposition = {Frequency.DAY: "on"}.get(event.series.frequency, "in")
    return f"The {'rise' if event.direction is Direction.UP else 'fall'} that began {preposition} {_since(event)}"


def _began(event: Event) -> str:
    return _episode(event).replace(" that ", " ") + "." if event.kind is Kind.ESCALATED else ""


def _caveat(event: Event) -> str:
    if event.doubted:
        return "A figure is ten times the past year's record or more, a possible data error: check it at the source."
    if event.cause is Cause.CONFIRMED:
        return "The figure that was doubted is confirmed."
    if NOTE_TEXT[Note.LEARNING] in event.flags and NEW_FLOW not in event.detectors:
        return "The usual level is still learning, with under a year of figures."
    return ""


def _limit(event: Event) -> str:
    return f"the limit of {number(event.high)}"


def _over_since(event: Event) -> str:
    if event.window > 1:
        return f"First over the limit in the period ending with {_since(event)}."
    return f"Over it since {_since(event)}."


def _closed(event: Event, show: Figure) -> str:
    if event.cause is Cause.UNWATCHED:
        return f"{_episode(event)} is no longer followed, because the settings changed."
    seen = _seen(event, show)
    if event.rule is Rule.CAPACITY:
        return f"{seen}, clearly under {_limit(event)} again."
    if event.cause is Cause.REVERSED:
        return f"{seen}. {_episode(event)} has given way to a {'fall' if event.direction is Direction.UP else 'rise'}."
    if event.cause is Cause.SETTLED:
        return f"{seen}, {_against(event, 'earlier', show)}. {_episode(event)} has lasted, and this is a new level."
    earlier = f"of about {show(event.expected)}" if event.expected >= _FEW else "of few or none"
    past = event.direction.sign * (event.expected - event.observed) > max(event.expected / 4, _FEW)
    where = ("below" if event.direction is Direction.UP else "above") if past else "near"
    return f"{seen}, back {where} the earlier level {earlier}. {_episode(event)} has ended."


def _retracted(event: Event, show: Figure) -> str:
    was = f"The figure of {show(event.reported or 0)} {span(event)}"
    if event.cause is Cause.EXCLUDED:
        change = f"{was} was left out by an analyst."
    elif math.isnan(event.observed):
        change = f"{was} was withdrawn."
    elif event.rule is Rule.CAPACITY:
        change = f"{was} now reads {show(event.observed)}, against {_limit(event)}."
    elif event.expected >= _FEW:
        change = f"{was} now reads {show(event.observed)}, against a usual level of about {show(event.expected)}."
    else:
        change = f"{was} now reads {show(event.observed)}."
    return f"{change} {'The alert is withdrawn.' if event.ends else 'That is withdrawn, and the earlier alert stands.'}"
