"""Alerts and notices: what their templates are given."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from forenote.alerts import freshness, items, wording
from forenote.alerts.health import Turn
from forenote.alerts.settings import Messaging
from forenote.core.records import Role, Series
from forenote.core.verdicts import Event, Kind, Level
from forenote.store import context, sources
from forenote.store.messages import Content

log = logging.getLogger(__name__)

LISTED = 12
"""Under each heading. The rest are counted."""
CHARTS = 3
IN_DATA = 200


def alert(
    connection: Connection,
    kind: str,
    events: Sequence[Event],
    messaging: Messaging,
    now: datetime,
    templates: Path | None,
    mail: bool,
) -> Content:
    """`kind` is alert, summary or reminder."""
    pairs = items.in_order(events, messaging)
    counts, seen, listed = Counter(item.group for _, item in pairs), Counter[str](), []
    for event, item in pairs:
        seen[item.group] += 1
        if seen[item.group] <= LISTED:
            listed.append((event, items.detailed(connection, event, item, messaging)))
    image = picture(connection, [(event.series, event.period) for event, _ in listed], messaging) if mail else None
    lines = freshness.lines(connection, messaging, now)
    used = [lines[name] for name in sorted({event.series.dataset for event in events}) if name in lines]
    levels = [event.level for event in events if event.is_alert]
    values = {
        "items": [item for _, item in listed],
        "counts": dict(counts),
        "level": max(levels, key=lambda level: level.rank, default=Level.WARNING).value,
        "sources": used,
        "credits": _credits(connection, listed),
        "chart": f"cid:{wording.CHART_ID}" if image else None,
        "mask_below": messaging.settings.mask_below,
        "link": items.link(messaging, "/"),
    }
    if kind == "alert" and all(event.kind is Kind.RETRACTED for event in events):
        kind = "correction"
    data = {"count": len(pairs), "events": [items.as_data(event, item, messaging) for event, item in pairs[:IN_DATA]]}
    content = wording.render_surely("alert", kind, values, templates)
    return replace(content, image=image, data=data | {"credits": values["credits"]})


def picture(
    connection: Connection, wanted: Sequence[tuple[Series, int]], messaging: Messaging, most: int = CHARTS
) -> bytes | None:
    """The first few series, each shown from before the period given with it."""
    from forenote.reports.picture import png  # matplotlib takes a second to import, and chat needs none of it.

    first: dict[Series, int] = {}
    for series, period in wanted:
        first.setdefault(series, period)
    charts = [items.chart(connection, series, period, messaging) for series, period in list(first.items())[:most]]
    drawn = [chart for chart in charts if chart]
    try:
        return png(drawn) if drawn else None
    except Exception:  # An alert without its chart is still an alert.
        log.exception("The chart could not be drawn")
        return None


def _credits(connection: Connection, listed: Sequence[tuple[Event, items.Item]]) -> list[str]:
    """Of the counts, and of any context that is shown beside them."""
    names = [event.series.dataset for event, _ in listed]
    for event, item in listed:
        if item.context or item.reports:
            around = context.related(connection, event.series, event.since, event.period + 31)
            names += [one.alert.series.dataset for one in around.watches if item.context]
            names += [one.dataset for one in around.series if item.reports and one.role is Role.EVENT]
    known = sources.credits(connection)
    return list(dict.fromkeys(known.get(name, name) for name in names))


def notice(turn: Turn, awaiting: int, messaging: Messaging, templates: Path | None) -> Content:
    """`awaiting` is how many messages have just been held for approval."""
    values = {
        "begun": turn.begun,
        "ended": turn.ended,
        "awaiting": awaiting,
        "link": items.link(messaging, "/messages" if awaiting else "/"),
    }
    data = {
        name: [{"kind": one.kind.value, "subject": one.subject, "source": one.source} for one in faults[:IN_DATA]]
        for name, faults in (("begun", turn.begun), ("ended", turn.ended))
    }
    return replace(wording.render_surely("notice", "notice", values, templates), data=data | {"awaiting": awaiting})
