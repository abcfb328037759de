"""What a message leads with, in its subject and first line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from forenote.alerts.items import Item
from forenote.alerts.settings import Messaging
from forenote.core.records import Measure
from forenote.core.verdicts import Cause, Event, Kind, Level, excess
from forenote.reports import sentences, words
from forenote.reports.language import _
from forenote.reports.titles import is_called_total, name_of, name_within, what_of
from forenote.situation import Latest, Situation, Story
from forenote.situation.stories import ONE_PART

_NEARLY_ALL = 0.9
"""A subject leaves the total out where one series makes this much of it."""
_DWARFS = 3
"""A total that is rising leads the subject when it has this many times the excess of the largest news."""
_STILL_GRAVE = 2
"""Times its usual level, for a part at a record to head a subject."""


@dataclass(frozen=True)
class Headline:
    """The parts of a subject."""

    total: str = ""
    what: str = ""
    when: str = ""
    record: bool = False
    leads: bool = False
    """`total` goes first. It is the source's total, or a severe rise that is at a record."""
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
    about: Latest | None = None
    """Whose figure `total` is."""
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
    return _of_figure(total, what_of(total.series), messaging)


def _of_figure(latest: Latest, what: str, messaging: Messaging) -> Headline:
    return Headline(
        sentences.figure(latest, messaging.mask), what, sentences.when(latest), _sets_record(latest), about=latest
    )


def _sets_record(latest: Latest) -> bool:
    return bool(latest.event and latest.record and latest.record.is_highest)


def _with_window(figure: str, event: Event) -> str:
    """`310`, or `310 in 7 days`."""
    if event.window == 1:
        return figure
    return _("%(figure)s in %(length)s") % {
        "figure": figure,
        "length": words.length(event.series.frequency, event.window),
    }


def _severe_record(situation: Situation, beside: Event) -> Latest | None:
    """The largest severe rise of another series that is still setting records. No heading may fall below it.

    A part whose old rise only creeps on must not make a heading severe in one month and not in the next.
    """
    parts = (part for part in situation.records if part.value >= _STILL_GRAVE * part.usual)
    for latest in (*situation.totals, *parts):
        is_severe = latest.event and latest.event.level is Level.SEVERE
        if is_severe and _sets_record(latest) and not latest.doubted and latest.series != beside.series:
            return latest
    return None


def _total_leads(total: Latest, story: Story) -> bool:
    if not (total.event and total.excess > 0):
        return False
    if total.series == story.alert.series:
        return True
    # In a small source, a part that makes the whole rise says more than the total does.
    is_more = story.latest.excess < ONE_PART * total.excess
    return is_more and (_sets_record(total) or total.excess > _DWARFS * story.latest.excess)


def _opening(situation: Situation, story: Story | None, event: Event, messaging: Messaging) -> Headline:
    """What goes before or after the largest news: the total, or a severe rise at a record."""
    total = next((total for total in chief_totals(situation)[:1] if total.series.total), None)
    head = total_of(situation, messaging) if total else Headline()
    leads = bool(total and story and _total_leads(total, story))
    is_severe = event.is_alert and event.level is Level.SEVERE
    if not is_severe and event.cause is not Cause.UNWATCHED and (grave := _severe_record(situation, event)):
        if not (leads and head.record):
            what = what_of(grave.series) if is_called_total(grave.series) else name_of(grave.series)
            head = _of_figure(grave, what, messaging)
        return replace(head, leads=True, level=Level.SEVERE.value)
    if total and not leads:
        nearly_all = story and story.latest.size >= _NEARLY_ALL * total.size
        is_record = bool(total.record and total.record.is_highest)
        return Headline() if nearly_all or total.series == event.series else replace(head, record=is_record)
    return replace(head, leads=leads)


def _still_high(situation: Situation, story: Story | None, events: Sequence[Event], messaging: Messaging) -> str:
    """The largest open rise, if it dwarfs the news."""
    news = abs(story.latest.excess) if story else 0
    for rise in sentences.furthest(situation.rises)[:1]:
        if rise.series not in {told.series for told in events} and rise.excess > _DWARFS * news:
            places = {"name": name_of(rise.series), "figure": sentences.figure(rise, messaging.mask)}
            return _("%(name)s at %(figure)s") % places
    return ""


def headline_of(
    situation: Situation,
    ranked: Sequence[Story],
    events: Sequence[Event],
    made: Mapping[str, Item],
    messaging: Messaging,
) -> Headline:
    """The largest rise leads, then a fall, a correction, a shift and an end. `_opening` may go before it."""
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
    story, lead = ranked[0] if ranked else None, made[event.id]
    corrects = event.kind is Kind.RETRACTED or lead.restored
    head = Headline() if corrects else _opening(situation, story, event, messaging)
    still = "" if corrects or head.leads else _still_high(situation, story, events, messaging)
    # Where the news is the total itself, the subject has given its figure already.
    is_total = bool(head.leads and head.about and head.about.series == event.series)
    led_by = ""
    if story and story.parts and not (still or sentences.is_spread(story)):
        finest = [rise.series for rise in situation.rises if is_total and not rise.doubted]
        led_by = name_within([*finest, story.parts[0].series][0], event.series)
    severe = [
        alert for own in ranked for alert in own.alerts if alert.level is Level.SEVERE and not made[alert.id].easing
    ]
    figure = _with_window(lead.revised or lead.observed, event)
    if story and event.series.measure is Measure.STOCK:  # It is a level, and so the latest is what counts.
        figure = sentences.figure(story.latest, messaging.mask)
    level = Level.SEVERE.value if head.leads and severe else head.level
    return replace(
        head,
        lead=lead,
        figure="" if is_total else figure,
        led_by=led_by,
        still=still,
        more=sum(other.is_alert and not made[other.id].shift for other in others),
        withdrawn=sum(other.kind is Kind.RETRACTED for other in others),
        severe=0 if level or event in severe else sum(not alert.series.derived for alert in severe) or len(severe),
        level=level,
        others=len(others),
    )
