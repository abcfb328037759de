"""What a message tells in full, and what takes a line. Every figure here is text, and masked."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

import numpy as np

from forenote.alerts import items
from forenote.alerts.headline import (
    Headline,
    chief_totals,
    headline_of,
    size,
)
from forenote.alerts.items import Item
from forenote.alerts.outlook import Outlook
from forenote.alerts.settings import Messaging
from forenote.core.records import Series
from forenote.core.verdicts import Cause, Direction, Event, Kind, Level, Rule
from forenote.reports import sentences
from forenote.reports.language import _
from forenote.reports.masking import Mask, levelled_figures
from forenote.reports.reasons import window_in_words
from forenote.reports.titles import name_of, name_within
from forenote.situation import Judged, Latest, Part, Shift, Situation, Story, stories

IN_FULL = 4
_SMALL = 0.05
"""A story with less than this share of the largest one's excess takes a line."""
_MOST_IN_FULL = 12
_SLIGHT = 0.01
"""A change of less than this share of the source's total is left to the workbook, unless it is severe."""
LINES = 60
"""In one table, whatever they are."""
_TABLES = ("up", "down", "retracted", "unwatched", "settled", "closed", "falls_closed")
_ROWS = {"up": 5, "down": 3, "settled": 3, "closed": 3, "falls_closed": 3}
"""How many lines of a table get a row. For severe alerts it is twice that."""
_FEW_ROWS = 2
"""So few lines are not worth a workbook."""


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
    alerted: str = ""
    """The figure and period of its alert, where the row shows a later one."""
    minor: ClassVar[bool] = False
    """Copies of earlier templates ask for this."""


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
    """Other sums of the same people that are unusual too."""
    offsets: bool = False
    """It is the rising side of a shift in the same message."""


@dataclass(frozen=True)
class Page:
    """docs/alerts.md lists these fields for those who write templates."""

    headline: Headline = field(default_factory=Headline)
    totals: list[str] = field(default_factory=list)
    largest: str = ""
    furthest: Sequence[Line] = ()
    """The same rises as in `largest`."""
    records: str = ""
    outlook: Outlook = field(default_factory=Outlook)
    troubles: list[str] = field(default_factory=list)
    corrections: list[Item] = field(default_factory=list)
    stories: list[Told] = field(default_factory=list)
    ends: Sequence[Item] = ()
    """An end that leads the message. It is told in full, and is the first row of its table too."""
    shifts: list[str] = field(default_factory=list)
    shifted: Sequence[str] = ()
    """The series whose fall or end is told as a part of these."""
    earlier_shifts: Sequence[str] = ()
    """A sentence for each shift of an earlier period that accounts for further falls or ends."""
    tables: Mapping[str, Sequence[Line]] = field(default_factory=dict)
    tails: ClassVar[Mapping[str, str]] = {}
    """Copies of earlier templates ask for this."""
    tallies: Mapping[str, int] = field(default_factory=dict)
    """Like `counts`, but a shift is no fall or end, and a derived sum counts only in place of its parts."""
    left_out: int = 0
    """How many of its changes only the workbook has."""
    unjudged: Literal["", "some", "all"] = ""
    """In a digest, the series that have too little history to be judged."""
    is_high: bool = False
    """In a digest: a total is half as high again as usual, and by many people, whether or not it has an alert."""
    not_people: str = ""
    charted: Sequence[tuple[Series, int]] = ()

    @property
    def order(self) -> list[Item | Told | Outlook]:
        """What is told in full. The outlook follows the situation, which for a lone series is its story.

        Only a correction goes before it.
        """
        told: list[Item | Told | Outlook] = [*self.corrections, *self.stories, *self.ends]
        if self.outlook.lines:
            told.insert(0 if self.totals and not self.corrections else 1, self.outlook)
        return told

    @property
    def other_tables(self) -> dict[str, list[Line]]:
        """`tables`, without the row of an end that is told in full."""
        rest = {name: [row for row in rows if row.item not in self.ends] for name, rows in self.tables.items()}
        return {name: rows for name, rows in rest.items() if rows}


def _least(situation: Situation, series: Series) -> float:
    """The size below which a change in this series is slight beside its source's total."""
    own = (total for total in situation.totals if total.series.dataset == series.dataset)
    return _SLIGHT * max((total.size for total in own if total.series.indicator == series.indicator), default=0)


def in_full(situation: Situation, ranked: Sequence[Story]) -> list[Story]:
    """The largest few, and whatever somebody must act on: a limit that is passed, or a figure to check."""
    excess = {story: story.alert.direction.sign * story.latest.excess for story in ranked}
    floor = _SMALL * max((excess[story] for story in ranked if len(story.breakdowns) < 2), default=0)
    large = [
        story
        for story in ranked
        if excess[story] >= max(floor, _least(situation, story.alert.series)) and not story.latest.is_easing
    ][:IN_FULL] or ranked[:1]
    urgent = (story for story in ranked if story in large or story.alert.doubted or story.alert.rule is Rule.CAPACITY)
    return list(urgent)[:_MOST_IN_FULL]


def of_alert(
    situation: Situation,
    ranked: Sequence[Story],
    events: Sequence[Event],
    made: Mapping[str, Item],
    messaging: Messaging,
) -> Page:
    """`ranked` are the stories of the alerts among `events`, and `made` has each event's item by its id."""
    events = sorted(events, key=lambda event: items.GROUPS.index(made[event.id].group))
    mask, full = messaging.mask, in_full(situation, ranked)
    heads, here = {story.alert.series for story in full}, {event.series for event in events}
    names = sentences.distinct([*here, *(latest.series for latest in situation.rises)])
    news = {(event.series, event.direction): made[event.id] for event in events if event.is_alert}
    corrections = [
        event for event in events if not event.is_alert and (event.kind is Kind.RETRACTED or made[event.id].replaces)
    ]
    said = {event.id for story in full for event in story.alerts if _is_in(story, event)}
    said |= {event.id for event in corrections[:_MOST_IN_FULL]} | {event.id for event in events if made[event.id].shift}
    headline = headline_of(situation, ranked, events, made, messaging)
    rows: dict[str, list[Line]] = {name: [] for name in _TABLES}
    smaller = []
    for event in sorted((event for event in events if event.id not in said), key=lambda event: -size(situation, event)):
        group = event.direction.value if event.is_alert else made[event.id].group
        group = "falls_closed" if group == "closed" and event.direction is Direction.DOWN else group
        group = "unwatched" if event.cause is Cause.UNWATCHED else group
        item = made[event.id]
        if item is headline.lead or _earns_row(situation, event, item, len(rows[group]), _ROWS.get(group, LINES)):
            rows[group].append(_line(situation, event, item, names[event.series], messaging))
        else:
            smaller.append((group, event))
    if len(smaller) <= _FEW_ROWS:
        for group, event in smaller:
            rows[group].append(_line(situation, event, made[event.id], names[event.series], messaging))
        smaller = []
    largest = sentences.furthest(situation.rises)
    in_parts = {part.series for story in full[:1] for part in story.parts}
    largest = [] if heads | in_parts >= {rise.series for rise in largest} else largest
    shifts = [*filter(None, map(situation.shift_of, events)), *(shift for shift in situation.shifts if shift.is_latest)]
    shifted: dict[Shift, list[Series]] = {shift: [] for shift in shifts}
    for event in events:
        if shift := situation.shift_of(event):
            shifted[shift].append(event.series)
    # An end is declared periods after the fall, and so the same shift would fill several messages.
    shifts = [shift for shift in shifted if shift.is_latest or (headline.lead and headline.lead.shift)]
    gainers = {moved.series for shift in shifts for moved in shift.rose}
    told = [
        story_of(situation, story, made[story.alert.id], names[story.alert.series], news, messaging) for story in full
    ]
    summed = [story.alerts for story in ranked if not all(alert.series.derived for alert in story.alerts)]
    echoed = {
        member.id for own in (*summed, *(story.members for story in ranked)) for member in own if member.series.derived
    }
    totals = [(total.series, total.period) for total in chief_totals(situation)[:1]]
    in_rows = {row.item.episode for lines in rows.values() for row in lines if row.item}
    charted = [(story.alert.series, story.alert.period) for story in full]
    charted += [(event.series, event.period) for event in events if event.episode in in_rows or event in corrections]
    has_sums = any(series.derived for series in (*here, *(total.series for total in situation.totals)))
    return Page(
        headline,
        totals=[
            sentences.total(total, mask)
            for total in situation.totals
            if total.series.total or total.series not in heads
        ],
        largest=sentences.largest(largest, mask),
        furthest=[line_of(rise, names[rise.series], messaging) for rise in largest],
        records=sentences.records([latest for latest in situation.records if latest.series not in heads], mask),
        troubles=[sentences.trouble(trouble, mask) for trouble in situation.troubles],
        corrections=[made[event.id] for event in corrections[:_MOST_IN_FULL]],
        stories=[
            replace(story, offsets=ranked_story.alert.series in gainers)
            for ranked_story, story in zip(full, told, strict=True)
        ],
        ends=[headline.lead] if headline.lead and _is_plain_end(headline.lead) else [],
        shifts=[sentences.shift(shift, mask) for shift in shifts],
        shifted=[
            names[series] if series.total or len(shifts) > 1 else name_within(series, shift.whole.series)
            for shift in shifts
            for series in dict.fromkeys(shifted[shift])
        ],
        earlier_shifts=[sentences.earlier_shift(shift, own) for shift, own in shifted.items() if shift not in shifts],
        tables={name: lines[:LINES] for name, lines in rows.items() if lines},
        tallies=Counter(_tally(made[event.id]) for event in events if event.id not in echoed),
        left_out=len(smaller) + sum(max(0, len(lines) - LINES) for lines in rows.values()),
        not_people=_(sentences.NOT_PEOPLE) if has_sums else "",
        charted=[*totals, *charted] if headline.leads else [*charted[:2], *totals],
    )


def _is_plain_end(item: Item) -> bool:
    return _tally(item) in ("closed", "settled") and not item.replaces


def _tally(item: Item) -> str:
    return "shift" if item.shift else "unwatched" if item.cause == Cause.UNWATCHED else item.group


def _earns_row(situation: Situation, event: Event, item: Item, taken: int, rows: int) -> bool:
    """`taken` of its table's `rows` have gone to larger ones. Whatever corrects or qualifies anything has a row."""
    if item.replaces or item.revised or item.restored or item.suspect or event.rule is Rule.CAPACITY or rows == LINES:
        return True
    if event.level is Level.SEVERE and not item.easing:
        return taken < (2 * rows if event.is_alert else rows)
    return taken < rows and not item.easing and size(situation, event) >= _least(situation, event.series)


def _is_in(story: Story, event: Event) -> bool:
    """A story names its sums and its largest parts. Other parts take a line, as does one with more to say."""
    return event is story.alert or event.series.total or any(event.series == part.series for part in story.parts)


def story_of(
    situation: Situation,
    story: Story,
    item: Item,
    name: str,
    news: Mapping[tuple[Series, Direction], Item],
    messaging: Messaging,
) -> Told:
    """`news` has the items of the alerts that the message brings."""
    latest, whole = story.latest, story.alert.series
    mask = messaging.mask.of(whole)
    when = sentences.short_when(whole, latest.period, latest.window)
    story = replace(story, breakdowns=_levelled_breakdowns(situation.judged, story, mask))

    def shown(part: Part) -> str:
        return mask.show(mask.count(part.series, latest.period, latest.window, part.value))

    breakdowns = [
        [
            Line(
                *(name_within(part.series, whole), when, shown(part), mask.show(part.usual)),
                change=sentences.share(part, mask),
                item=news.get((part.series, story.alert.direction)),
                link=items.link(messaging, f"/series/{part.series.id}"),
            )
            for part in breakdown
        ]
        for breakdown in story.breakdowns
    ]
    sums = [name_of(member.series) for member in story.members if member.series.total]
    within = [line.item for lines in breakdowns for line in lines if line.item]
    around = {
        name: list(dict.fromkeys(text for member_item in (item, *within) for text in getattr(member_item, name)))[:3]
        for name in ("context", "reports", "onward")
    }
    item = replace(item, context=around["context"], reports=around["reports"], onward=around["onward"])
    return Told(item, name, when, breakdowns, sentences.parts(story, mask), sentences.is_spread(story), sums)


def _levelled_breakdowns(judged: Judged, story: Story, mask: Mask) -> Sequence[Sequence[Part]]:
    """With the shares that the parts would have if all small counts were the same, since shares add up too."""
    latest, whole = story.latest, story.alert.series
    if not story.breakdowns:
        return story.breakdowns
    levelled = levelled_figures(judged, mask, whole.dataset, latest.first, latest.period)
    if np.array_equal(levelled.value, judged.value, equal_nan=True):
        return story.breakdowns

    def as_reported(part: Part) -> Part:
        return replace(
            part, value=float(judged.sums(judged.value, [part.series], [latest.period], latest.window)[0, 0])
        )

    return [list(map(as_reported, parts)) for parts in stories(levelled, [story.alert])[0].breakdowns]


def _line(situation: Situation, event: Event, item: Item, name: str, messaging: Messaging) -> Line:
    """An alert that later figures have followed shows the latest of them."""
    if event.is_alert and event.rule is Rule.TREND and (latest := situation.judged.since(event)).period > event.period:
        when = window_in_words(event.series.frequency, event.period, event.window)
        alerted = _("%(figure)s %(when)s") % {"figure": item.observed, "when": when}
        line = line_of(replace(latest, doubted=False), name, messaging)
        return replace(line, item=item, link=item.link, alerted=alerted)
    when = sentences.short_when(event.series, event.period, event.window)
    mask = messaging.mask.of(event.series)
    change = sentences.times(mask.event(event).observed, event.expected, mask)
    change = "" if item.group in ("closed", "retracted") else change
    return Line(name, when, item.observed, item.expected, change, item, item.link)


def line_of(latest: Latest, name: str, messaging: Messaging) -> Line:
    mask, when = messaging.mask, sentences.short_when(latest.series, latest.period, latest.window)
    figures = (
        sentences.figure(latest, mask),
        mask.of(latest.series).show(latest.usual),
        sentences.against_usual(latest, mask),
    )
    name = _("%(name)s (possible data error)") % {"name": name} if latest.doubted else name
    return Line(name, when, *figures, link=items.link(messaging, f"/series/{latest.series.id}"))
