"""What a message leads with, what it tells in full and what takes a line. Every figure here is text, and masked."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from forenote.alerts import items
from forenote.alerts.items import Item
from forenote.alerts.settings import Messaging
from forenote.core.records import Series
from forenote.core.verdicts import Direction, Event, Kind, Rule
from forenote.reports.situation import Latest, Situation, Story, sentences
from forenote.reports.titles import name_of, name_within, what_of

IN_FULL = 4
_SMALL = 0.05
"""A story with less than this share of the largest one's excess takes a line."""
_MOST_IN_FULL = 12
LINES = 60
"""In one table. A mail with more has them all in a workbook."""
_NOT_NEW = 6
_DWARFS = 3
"""A total that is rising leads the subject when it has this many times the excess of the largest news."""


@dataclass(frozen=True)
class Line:
    """One row of a table."""

    name: str
    when: str
    value: str
    usual: str
    change: str
    """Against the usual figure. For a part, its share of the excess."""
    item: Item | None = None
    """The event that this message brings for it, if any."""
    link: str | None = None


@dataclass(frozen=True)
class Told:
    """A story in full."""

    item: Item
    name: str
    when: str
    breakdowns: Sequence[Sequence[Line]]
    shares: str
    spread: bool
    sums: Sequence[str]
    """Other sums of the same people that left their range too."""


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
    tallies: Mapping[str, int] = field(default_factory=dict)
    """Of what the message holds besides, by group."""


@dataclass(frozen=True)
class Page:
    """docs/alerts.md lists these fields for those who write templates."""

    headline: Headline = Headline()
    totals: list[str] = field(default_factory=list)
    largest: str = ""
    records: str = ""
    troubles: list[str] = field(default_factory=list)
    corrections: list[Item] = field(default_factory=list)
    stories: list[Told] = field(default_factory=list)
    shifts: list[str] = field(default_factory=list)
    tables: Mapping[str, Sequence[Line]] = field(default_factory=dict)
    """Of those that have rows: up, down, settled, closed, retracted, open and levels."""
    left_out: int = 0
    not_people: str = ""
    charted: Sequence[tuple[Series, int]] = ()


def in_full(ranked: Sequence[Story]) -> list[Story]:
    """The largest few, and whatever somebody must act on: a limit that is passed, or a figure to check."""
    floor = _SMALL * max((abs(one.latest.excess) for one in ranked), default=0)
    large = [one for one in ranked if abs(one.latest.excess) >= floor][:IN_FULL]
    urgent = (one for one in ranked if one in large or one.alert.doubted or one.alert.rule is Rule.CAPACITY)
    return list(urgent)[:_MOST_IN_FULL]


def of_alert(
    situation: Situation,
    ranked: Sequence[Story],
    full: Sequence[Story],
    events: Sequence[Event],
    made: Mapping[str, Item],
    messaging: Messaging,
) -> Page:
    """`ranked` are the stories of the alerts among `events`, and `made` has each event's item by its id."""
    mask, here = messaging.mask, {one.series for one in events}
    names = sentences.distinct([*here, *(one.series for one in (*situation.rises, *situation.new_levels))])
    own = {(one.series, one.direction): made[one.id] for one in events if one.is_alert}
    told = [story_of(one, made[one.alert.id], names[one.alert.series], own, messaging) for one in full]
    said = {event.id for story in full for event in story.alerts if _is_in(story, event)}
    corrections = [one for one in events if not one.is_alert and (one.kind is Kind.RETRACTED or made[one.id].replaces)]
    said |= {one.id for one in corrections[:_MOST_IN_FULL]} | {one.id for one in events if made[one.id].shift}
    rows = defaultdict(list)
    for event in sorted(events, key=lambda one: -_size(situation, one)):
        if event.id not in said:
            group = event.direction.value if event.is_alert else made[event.id].group
            rows[group].append(_line(event, made[event.id], names[event.series], messaging))
    here |= {part.series for story in full for part in story.parts}
    shifts = dict.fromkeys(
        [*filter(None, map(situation.shift_of, events)), *(one for one in situation.shifts if one.is_latest)]
    )
    for group, found in (("open", situation.rises), ("levels", situation.new_levels)):
        rest = [
            one
            for one in found
            if one.series not in here and not one.series.derived and (one.excess > 0 or group == "levels")
        ]
        rows[group] = [line_of(one, names[one.series], messaging) for one in rest[:_NOT_NEW]]
    heads = {one.alert.series for one in full}
    headline = _headline(situation, ranked, events, made, messaging)
    charted = [(one.alert.series, one.alert.period) for one in full]
    return Page(
        headline,
        [sentences.total(one, mask) for one in situation.totals if one.series.total or one.series not in heads],
        "" if heads >= {one.series for one in situation.rises[:1]} else sentences.largest(situation.rises, mask),
        sentences.records([one for one in situation.records if one.series not in heads and not mask.hides(one.value)]),
        [sentences.trouble(one) for one in situation.troubles],
        [made[one.id] for one in corrections[:_MOST_IN_FULL]],
        told,
        [sentences.shift(one, mask) for one in shifts],
        {
            name: rows[name][:LINES]
            for name in ("up", "down", "retracted", "settled", "closed", "open", "levels")
            if rows[name]
        },
        sum(max(0, len(one) - LINES) for one in rows.values()),
        sentences.NOT_PEOPLE if any(one.derived for one in (*here, *(one.series for one in situation.totals))) else "",
        [*((one.series, one.period) for one in situation.totals[:1] if headline.leads), *charted],
    )


def _is_in(story: Story, event: Event) -> bool:
    """A story names its sums and its largest parts. Other parts take a line, as does one with more to say."""
    return event is story.alert or event.series.total or any(event.series == one.series for one in story.parts)


def _size(situation: Situation, event: Event) -> float:
    excess = situation.judged.since(event).excess if event.is_alert else event.observed / event.window
    return 0 if math.isnan(excess) else abs(excess)


def story_of(
    story: Story, item: Item, name: str, news: Mapping[tuple[Series, Direction], Item], messaging: Messaging
) -> Told:
    """`news` has the items of the alerts that the message brings."""
    mask, latest, whole = messaging.mask, story.latest, story.alert.series
    when = sentences.short_when(whole, latest.period, latest.window)
    breakdowns = [
        [
            Line(
                *(name_within(one.series, whole), when, mask.show(one.value), mask.show(one.usual)),
                change=sentences.share(one, mask),
                item=news.get((one.series, story.alert.direction)),
                link=items.link(messaging, f"/series/{one.series.id}"),
            )
            for one in breakdown
        ]
        for breakdown in story.breakdowns
    ]
    sums = [name_of(one.series) for one in story.members if one.series.total]
    return Told(item, name, when, breakdowns, sentences.parts(story, mask), sentences.is_spread(story), sums)


def _line(event: Event, item: Item, name: str, messaging: Messaging) -> Line:
    when = sentences.short_when(event.series, event.period, event.window)
    change = sentences.times(event.observed, event.expected, messaging.mask.of(event.series))
    return Line(name, when, item.observed, item.expected, change, item, item.link)


def line_of(latest: Latest, name: str, messaging: Messaging) -> Line:
    mask, when = messaging.mask, sentences.short_when(latest.series, latest.period, latest.window)
    figures = (mask.show(latest.value), mask.show(latest.usual), sentences.times(latest.value, latest.usual, mask))
    return Line(name, when, *figures, link=items.link(messaging, f"/series/{latest.series.id}"))


def total_of(situation: Situation, messaging: Messaging) -> Headline:
    """The largest total, for a subject."""
    if not situation.totals:
        return Headline()
    total = situation.totals[0]
    record = bool(total.record and total.record.is_highest and total.event)
    return Headline(messaging.mask.show(total.value), what_of(total.series), sentences.when(total), record)


def _headline(
    situation: Situation,
    ranked: Sequence[Story],
    events: Sequence[Event],
    made: Mapping[str, Item],
    messaging: Messaging,
) -> Headline:
    total = next(iter(situation.totals), None)
    rising = [one for one in ranked if one.alert.direction is Direction.UP]
    is_total = bool(total and rising and rising[0].alert.series == total.series and total.series.total)
    dwarfs = bool(
        total and total.event and rising and total.series.total and total.excess > _DWARFS * rising[0].latest.excess
    )
    others = sorted(
        events, key=lambda one: (made[one.id].shift, one.kind is not Kind.RETRACTED, -_size(situation, one))
    )
    story = next(iter(rising or ranked), None)
    event = story.alert if story else others[0]
    tallies: dict[str, int] = defaultdict(int)
    for one in (*(one.alert for one in ranked), *(one for one in events if not one.is_alert or made[one.id].shift)):
        if one is not event:
            tallies["shift" if made[one.id].shift else one.direction.value if one.is_alert else made[one.id].group] += 1
    led_by = ""
    if story and story.parts and not sentences.is_spread(story):
        finest = situation.rises[0].series if is_total and situation.rises else story.parts[0].series
        led_by = name_within(finest, event.series)
    base = (
        total_of(situation, messaging)
        if total and total.series.total and event.kind is not Kind.RETRACTED
        else Headline()
    )
    figure = made[event.id].revised or made[event.id].observed
    same = total and total.series == event.series
    return replace(
        base if not same or is_total else Headline(),
        leads=is_total or dwarfs,
        lead=made[event.id],
        figure=""
        if is_total
        else figure
        if event.window == 1
        else f"{figure} in {event.window} {event.series.frequency}s",
        led_by=led_by,
        tallies=dict(tallies),
    )
