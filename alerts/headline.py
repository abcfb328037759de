"""What a message leads with, in its subject and first line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from forenote.alerts.items import Item
from forenote.alerts.settings import Messaging
from forenote.core.verdicts import Event, Kind, Level, excess
from forenote.reports import sentences, words
from forenote.reports.language import _
from forenote.reports.titles import name_of, name_within, what_of
from forenote.situation import Latest, Situation, Story
from forenote.situation.stories import ONE_PART

_NEARLY_ALL = 0.9
"""A subject leaves the total out where one series makes this much of it."""
_DWARFS = 3
"""A total that is rising leads the subject when it has this many times the excess of the largest news."""


@dataclass(frozen=True)
class Headline:
    """The parts of a subject."""

    total: str = ""
    what: str = ""
    when: str = ""
    record: bool = False
    leads: bool = False
    """The total goes first."""
    lead: Item | None = None
    figure: str = ""
    led_by: str = ""
    still: str = ""
    """An open rise that dwarfs the news, with its figure."""
    others: int = 0
    """How many stories, corrections and ends the message has besides."""
    more: int = 0
    """The stories among them."""
    withdrawn: int = 0
    severe: int = 0
    """How many of its alerts are severe, where the one that leads is not."""
    level: str = ""
    """Of the whole message, where the total leads it and so the heading speaks for all."""


def size(situation: Situation, event: Event) -> float:
    """In people: an alert's excess now, and otherwise the whole figure."""
    whole = excess(event.series, event.observed, event.window, event.base)
    people = event.direction.sign * situation.judged.since(event).excess if event.is_alert else whole
    return 0 if math.isnan(people) else people


def chief_totals(situation: Situation) -> list[Latest]:
    """The one with the most people in excess comes first, or else the largest."""
    return sorted(situation.totals, key=lambda total: -total.excess if total.event and total.excess > 0 else 0)


def total_of(situation: Situation, messaging: Messaging) -> Headline:
    """For a subject."""
    if not situation.totals:
        return Headline()
    total = chief_totals(situation)[0]
    record = bool(total.record and total.record.is_highest and total.event)
    figure = sentences.figure(total, messaging.mask)
    return Headline(figure, what_of(total.series), sentences.when(total), record)


def _with_window(figure: str, event: Event) -> str:
    """`310`, or `310 in 7 days`."""
    if event.window == 1:
        return figure
    return _("%(figure)s in %(length)s") % {
        "figure": figure,
        "length": words.length(event.series.frequency, event.window),
    }


def headline_of(
    situation: Situation,
    ranked: Sequence[Story],
    events: Sequence[Event],
    made: Mapping[str, Item],
    messaging: Messaging,
) -> Headline:
    """The largest rise leads, then a fall, a correction, a shift and an end. A total that dwarfs it goes before it."""
    rest = sorted(
        (event for event in events if not event.is_alert or made[event.id].shift),
        key=lambda event: (
            event.kind is not Kind.RETRACTED,
            not (made[event.id].shift and event.is_alert),
            made[event.id].shift,
            -size(situation, event),
        ),
    )
    event, *others = [*(story.alert for story in ranked), *rest]
    total = next(
        (total for total in chief_totals(situation)[:1] if total.series.total and event.kind is not Kind.RETRACTED),
        None,
    )
    is_total = bool(total and total.series == event.series)
    head = total_of(situation, messaging) if total else Headline()
    story = ranked[0] if ranked else None
    leads = False
    if story and total and total.event and total.excess > 0 and not made[event.id].restored:
        leads = head.record or total.excess > _DWARFS * story.latest.excess
        leads = leads or (is_total and event.is_alert)
        # In a small source, a part that makes the whole rise says more than the total does.
        leads = leads and (is_total or story.latest.excess < ONE_PART * total.excess)
    led_by = ""
    if story and story.parts and not sentences.is_spread(story):
        finest = [rise.series for rise in situation.rises if is_total and leads and not rise.doubted]
        led_by = name_within([*finest, story.parts[0].series][0], event.series)
    figure = _with_window(made[event.id].revised or made[event.id].observed, event)
    still = ""
    for rise in sentences.furthest(situation.rises)[:1] if not leads and event.kind is not Kind.RETRACTED else ():
        if rise.series not in {told.series for told in events} and rise.excess > _DWARFS * abs(
            story.latest.excess if story else 0
        ):
            count = sentences.figure(rise, messaging.mask)
            still, led_by = _("%(name)s at %(figure)s") % {"name": name_of(rise.series), "figure": count}, ""
    severe = [alert for own in ranked for alert in own.alerts if alert.level is Level.SEVERE]
    severe = [alert for alert in severe if not made[alert.id].easing]
    is_grave = leads and bool(severe or (head.record and total and total.event and total.event.level is Level.SEVERE))
    severe = [alert for alert in severe if not alert.series.derived] or severe
    nearly_all = bool(story and total and story.latest.size >= _NEARLY_ALL * total.size)
    return replace(
        head if leads or not (is_total or nearly_all) else Headline(),
        leads=leads,
        lead=made[event.id],
        figure="" if is_total and leads else figure,
        led_by=led_by,
        still=still,
        more=sum(other.is_alert and not made[other.id].shift for other in others),
        withdrawn=sum(other.kind is Kind.RETRACTED for other in others),
        severe=0 if is_grave or (event.level is Level.SEVERE and event.is_alert) else len(severe),
        level=Level.SEVERE.value if is_grave else "",
        others=len(others),
    )
