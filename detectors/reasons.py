"""The reason for an event, in a sentence or two of plain, neutral words."""

import math
from collections.abc import Callable

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.verdicts import (
    DOUBLING_TEST,
    GROWTH_TEST,
    NOTE_TEXT,
    PARTIAL_TEXT,
    RANGE_TEST,
    Cause,
    Direction,
    Event,
    Kind,
    Note,
    Rule,
)
from forenote.detectors.rules import DETECTORS

Figure = Callable[[float], str]

_TITLES = {name: one.title for name, one in DETECTORS.items()} | {
    RANGE_TEST: "the range test",
    GROWTH_TEST: "steady growth",
    DOUBLING_TEST: "the growth since the last alert",
}


def figure(value: float) -> str:
    return f"{value:,.0f}"


def reason(event: Event, show: Figure = figure) -> str:
    """`show` writes each count, so a message can mask small ones."""
    if event.kind is Kind.RETRACTED:
        return _retracted(event, show)
    if event.kind is Kind.CLOSED:
        return _closed(event, show)
    return f"{_departure(event, show)} {_grounds(event)}"


def span(event: Event) -> str:
    """`in March 2024`, `on 4 March 2024` or `in the 7 days to 4 March 2024`."""
    frequency = event.series.frequency
    if event.window == 1:
        return f"{'on' if frequency is Frequency.DAY else 'in'} {periods.in_words(frequency, event.period)}"
    if frequency is Frequency.WEEK:
        return f"in the {event.window} weeks to {periods.in_words(Frequency.DAY, event.period + 6)}"
    return f"in the {event.window} {frequency}s to {periods.in_words(frequency, event.period)}"


def _side(event: Event) -> str:
    return "above" if event.direction is Direction.UP else "below"


def _range(event: Event, show: Figure) -> str:
    if event.rule is Rule.CAPACITY:
        return f"the limit of {figure(event.high)}"
    which = "earlier expected" if event.against_earlier else "expected"
    return f"the {which} range of {show(event.low)} to {show(event.high)}"


def _departure(event: Event, show: Figure) -> str:
    so_far = " so far (partial period)" if PARTIAL_TEXT in event.flags else ""
    further = "further " if event.kind is Kind.ESCALATED else ""
    about = f" (about {show(event.expected)} expected)" if event.rule is Rule.TREND else ""
    # One detector as the trigger can fire on figures that are still inside the range.
    side = "against" if event.low <= event.observed <= event.high else f"{further}{_side(event)}"
    return f"{show(event.observed)} {span(event)}{so_far}, {side} {_range(event, show)}{about}."


def _grounds(event: Event) -> str:
    since = periods.in_words(event.series.frequency, event.since)
    if event.doubted:
        return "That is over ten times the past year's record, so it is a possible data error: check it at the source."
    if event.rule is Rule.CAPACITY:
        return (
            f"First over the limit in the period ending with {since}."
            if event.window > 1
            else f"Over it since {since}."
        )
    titles = [_TITLES[name] for name in event.detectors]
    named = " and ".join(filter(None, [", ".join(titles[:-1]), titles[-1]]))
    learning = "; the baseline is still learning" if NOTE_TEXT[Note.LEARNING] in event.flags else ""
    return f"{'Higher' if event.direction is Direction.UP else 'Lower'} since {since}, shown by {named}{learning}."


def _closed(event: Event, show: Figure) -> str:
    since = periods.in_words(event.series.frequency, event.since)
    what = f"The {'rise' if event.direction is Direction.UP else 'fall'} that began with {since}"
    if event.cause is Cause.UNWATCHED:
        return f"{what} is no longer followed, because the settings changed."
    seen = f"{show(event.observed)} {span(event)}"
    if event.rule is Rule.CAPACITY:
        return f"{seen}, clearly under {_range(event, show)} again."
    earlier = f"the earlier range of {show(event.low)} to {show(event.high)}"
    if event.cause is Cause.SETTLED:
        return f"{seen}, against {earlier}. {what} has lasted, and the new level is now taken as the usual one."
    if event.cause is Cause.REVERSED:
        return f"{seen}. {what} has given way to a break in the other direction."
    inside = event.low <= event.observed <= event.high
    return f"{seen}, {'within' if inside else 'against'} {earlier}. {what} has ended."


def _retracted(event: Event, show: Figure) -> str:
    was = f"The figure of {show(event.reported or 0)} {span(event)}"
    if event.cause is Cause.EXCLUDED:
        change = f"{was} was left out by an analyst."
    elif math.isnan(event.observed):
        change = f"{was} was withdrawn."
    elif math.isnan(event.high):
        change = f"{was} now reads {show(event.observed)}."
    else:
        change = f"{was} now reads {show(event.observed)}, against {_range(event, show)}."
    return f"{change} {'The alert is withdrawn.' if event.ends else 'That alert is withdrawn; the earlier one stands.'}"
