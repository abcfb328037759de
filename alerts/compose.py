"""Alerts and notices: what their templates are given."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import groupby
from pathlib import Path

from forenote.alerts import items, layout, outlook, watch_message, wording
from forenote.alerts.headline import Headline, chief_totals, size, total_of
from forenote.alerts.health import FaultChanges
from forenote.alerts.items import Item
from forenote.alerts.routing import Update
from forenote.alerts.settings import Messaging
from forenote.alerts.source_lines import shown_faults, source_lines
from forenote.core.errors import SettingsError
from forenote.core.forecasts import Plan
from forenote.core.records import Series
from forenote.core.verdicts import Cause, Direction, Event, Kind, Level
from forenote.reports import plans, sentences, words
from forenote.reports.chart import Chart
from forenote.reports.language import _
from forenote.reports.masking import Mask
from forenote.reports.phrases import said
from forenote.reports.reasons import window_in_words
from forenote.reports.workbook import Sheet, workbook
from forenote.situation import Latest, Situation, Story, stored, stories
from forenote.store import Connection, sources
from forenote.store.faults import Trouble
from forenote.store.messages import Content

log = logging.getLogger(__name__)

LISTED = 12
"""So many of each group are among a template's `items`. The rest are counted."""
CHARTS = 3
IN_DATA = 200


@dataclass(frozen=True)
class View:
    """What differs between the recipients of the same events."""

    templates: Path | None
    mail: bool
    takes: Callable[[Series], bool]
    """The series that their routes let them hear of."""
    is_hushed: Callable[[Event], bool]
    """It is silenced, or marked as a false alarm."""


def alert(
    connection: Connection, kind: str, updates: Sequence[Update], messaging: Messaging, now: datetime, view: View
) -> Content:
    """`kind` is alert, summary or reminder."""
    names = {update.event.series.dataset for update in updates}
    told = [event for update in updates for event in (update.doubt, update.event) if event]
    alerts = [event for event in told if event.is_alert]
    situation = stored.gather(connection, now, view.takes, names).without(view.is_hushed)
    messaging = messaging.for_one_message(connection)
    for total in situation.totals:
        messaging.mask.prefer(total.series, total.period, total.window)
    made = {event.id: items.brief(event, messaging, situation) for event in told}
    for event, value in items.revisions(connection, alerts):
        mask = messaging.mask.of(event.series)
        revised = mask.show(mask.count(event.series, event.period, event.window, value))
        made[event.id] = replace(made[event.id], revised=revised)
    for event in (update.event for update in updates if update.restored):
        again = _("This alert was sent before and then withdrawn. It stands again.")
        made[event.id] = replace(made[event.id], restored=True, reason=f"{again} {made[event.id].reason}")
    shown = _without_replaced(updates, made, messaging.mask)
    ranked = stories(situation.judged, [event for event in shown if event.is_alert and not made[event.id].shift])
    in_full, credited = layout.in_full(situation, ranked), sorted(names)
    told.sort(key=lambda event: (items.GROUPS.index(made[event.id].group), event.series.total, -size(situation, event)))
    groups = {name: list(own) for name, own in groupby(told, lambda event: made[event.id].group)}
    listed = [event for own in groups.values() for event in own[:LISTED]]
    for event in {event.id: event for event in (*listed, *(story.alert for story in in_full))}.values():
        made[event.id] = items.detailed(connection, event, made[event.id], messaging, credited)
    page = layout.of_alert(situation, ranked, shown, made, messaging)
    ahead = outlook.outlook(
        connection,
        chief_totals(situation),
        [*filter(None, [page.headline.about, _lead(situation, ranked)])],
        lambda series: series.dataset in names and view.takes(series),
        messaging.mask,
    )
    page = replace(page, outlook=ahead)
    if kind == "summary" and page.headline.leads:  # Its subject calls the figure "in all", whatever leads the news.
        head = total_of(situation, messaging) if any(total.series.total for total in situation.totals) else Headline()
        page = replace(page, headline=replace(head, lead=page.headline.lead))
    drawn = charts(connection, page.charted, messaging) if view.mail else []
    countries, used = watch_message.about_origins(connection, ranked, situation)
    credited += used
    lines, credits = source_lines(connection, messaging.zone, now), sources.credits(connection)
    values = {
        "items": [made[event.id] for event in listed],
        "counts": {name: len(own) for name, own in groups.items()},
        "level": max((event.level for event in alerts), key=lambda level: level.rank, default=Level.WARNING).value,
        "page": page,
        "countries": countries,
        "sources": [replace(lines[name], detail="") for name in sorted(names) if name in lines],
        "credits": list(dict.fromkeys(credits.get(name, name) for name in credited)),
    }
    if kind == "alert" and all(event.kind is Kind.RETRACTED or made[event.id].restored for event in told):
        kind = "correction"
    content = worded("alert", kind, values, messaging, view.templates, drawn)
    rows = ([*items.as_row(event, made[event.id], messaging), event.series.measure] for event in told)
    book = workbook([Sheet(_("Alerts"), [*items.HEADS, "measure"], rows)]) if view.mail and page.left_out else None
    content = replace(content, workbook=book, data={"credits": values["credits"]})
    return with_events(content, told, messaging, made)


def _lead(situation: Situation, ranked: Sequence[Story]) -> Latest | None:
    """The first story's series or, where that is the total, the largest rise within it."""
    if ranked and ranked[0].alert.series not in {total.series for total in situation.totals}:
        return ranked[0].latest
    return next((rise for rise in sentences.furthest(situation.rises) if not rise.doubted), None)


def with_events(
    content: Content, events: Sequence[Event], messaging: Messaging, made: Mapping[str, Item] = {}
) -> Content:
    """For a webhook. Derived sums stand apart, so that a program which adds up the events counts nobody twice."""
    data: dict[str, object] = {"count": sum(not event.series.derived for event in events)}
    for name, derived in (("events", False), ("rollups", True)):
        own = [event for event in events if event.series.derived is derived][:IN_DATA]
        data[name] = [
            items.as_data(event, made.get(event.id) or items.brief(event, messaging), messaging) for event in own
        ]
    return replace(content, data=data | content.data)


def _without_replaced(updates: Sequence[Update], made: dict[str, Item], mask: Mask) -> list[Event]:
    """The events to show. A withdrawal or reversal is left out where a new alert on its series mentions it."""
    shown = [update.doubt or update.event for update in updates]
    raised = {(event.series, event.rule, event.direction): event for event in shown if event.is_alert}
    kept = []
    for update, event in zip(updates, shown, strict=True):
        old = update.replaces
        opposite = Direction.DOWN if event.direction is Direction.UP else Direction.UP
        other_way = raised.get((event.series, event.rule, opposite))
        if event.cause is Cause.REVERSED and other_way and not old and not made[other_way.id].shift:
            made[other_way.id] = replace(made[other_way.id], reverses=True)
            continue
        new = raised.get((event.series, event.rule, event.direction), event)
        if event.kind is Kind.RETRACTED and new is not event:
            old = old or event
        else:
            kept.append(new := event)
        if old:
            own, when = mask.of(old.series), window_in_words(old.series.frequency, old.period, old.window)
            figure = own.event(old).observed if update.replaces else own.event(old).reported
            replaced = _("%(figure)s %(when)s") % {"figure": own.show(figure), "when": when}
            made[new.id] = replace(made[new.id], replaces=replaced)
    return kept


def charts(
    connection: Connection, wanted: Iterable[tuple[Series, int]], messaging: Messaging, most: int = CHARTS
) -> list[Chart]:
    """Of the first few series, each shown from before the period given with it."""
    first: dict[Series, int] = {}
    for series, period in wanted:
        first.setdefault(series, period)
    return [
        chart for series in list(first)[:most] if (chart := outlook.chart(connection, series, first[series], messaging))
    ]


def worded(
    template: str,
    kind: str,
    values: Mapping[str, object],
    messaging: Messaging,
    templates: Path | None,
    drawn: Sequence[Chart] = (),
) -> Content:
    """With its picture, and with what every template is given. A broken template must not cost an alert."""
    image = _picture(drawn) if drawn else None
    given = {
        "chart": f"cid:{wording.CHART_ID}" if image else None,
        "mask_below": messaging.settings.mask_below,
        "link": items.link(messaging, "/"),
        **values,
    }
    try:
        content = wording.render(template, kind, given, templates)
    except SettingsError as error:
        log.error("%s. The built-in wording is used instead.", error)
        content = wording.render(template, kind, given, None)
    return replace(content, image=image)


def _picture(drawn: Sequence[Chart]) -> bytes | None:
    from forenote.reports.picture import png  # matplotlib takes a second to import, and chat needs none of it.

    try:
        return png(drawn)
    except Exception:  # An alert without its chart is still an alert.
        log.exception("The chart could not be drawn")
        return None


def beds(
    connection: Connection, plan: Plan, at_risk: bool, messaging: Messaging, templates: Path | None, mail: bool
) -> Content:
    drawn = [messaging.mask.chart(plans.chart(plan))] if mail else []
    data = {"plan": plan.name, "at_risk": at_risk, "chance": plan.occupancy.chance, "description": plans.describe(plan)}
    values = data | {
        "subject": plans.subject(plan, at_risk),
        "credits": [sources.credits(connection).get(plan.series.dataset, plan.series.dataset)],
    }
    return replace(worded("beds", "beds", values, messaging, templates, drawn), data=data)


def notice(fault_changes: FaultChanges, awaiting: int, messaging: Messaging, templates: Path | None) -> Content:
    """`awaiting` is how many messages have just been held for approval."""
    page = next((fault.page for fault in (*fault_changes.begun, *fault_changes.ended) if fault.page), "/")
    values = {
        "begun": shown_faults(fault_changes.begun, messaging.mask),
        "ended": shown_faults(fault_changes.ended, messaging.mask),
        "awaiting": awaiting,
        "link": items.link(messaging, "/messages" if awaiting else page),
    }
    decided = [fault for fault in fault_changes.ended if fault.kind is Trouble.DECIDED]
    ended = [fault for fault in fault_changes.ended if fault.kind is not Trouble.DECIDED]
    data = {
        name: [{"kind": fault.kind.value, "subject": fault.subject, "source": fault.source} for fault in own[:IN_DATA]]
        for name, own in (("begun", fault_changes.begun), ("ended", ended), ("decided", decided))
    }
    return replace(worded("notice", "notice", values, messaging, templates), data=data | {"awaiting": awaiting})


def outage(cause: str, since: datetime, messaging: Messaging, templates: Path | None) -> Content:
    """The notice that the store cannot be used or, without a cause, that it can again."""
    sentence = cause and _("Cause: %(cause)s.") % {"cause": said(cause).removesuffix(".")}
    values = {"cause": sentence, "since": words.moment(since, messaging.zone)}
    fault = [{"kind": "store", "subject": "store", "source": ""}]
    data = {"begun": fault if cause else [], "ended": [] if cause else fault, "decided": [], "awaiting": 0}
    return replace(worded("outage", "notice", values, messaging, templates), data=data)
