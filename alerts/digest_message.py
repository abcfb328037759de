"""A digest as a message, with its chart and workbook."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from sqlalchemy import Connection

from forenote.alerts import compose, items, wording
from forenote.alerts.digest import SECTIONS, Digest, Entry, rank
from forenote.alerts.glance import Glance
from forenote.alerts.settings import Messaging
from forenote.core.records import Series
from forenote.reports import forecast_words
from forenote.reports.masking import Mask
from forenote.reports.workbook import Sheet, workbook
from forenote.store import forecasts, messages
from forenote.store.messages import Content

LISTED = 8
"""In each section of the page. The workbook has them all."""
AT_A_GLANCE = 5
CHARTS = 4
LATE_TOTALS = 2

_FACTS = ("source", "name", "what", "direction", "level", "since", "period", "window")
_FIGURES = ("observed", "expected", "low", "high")


def digest_message(
    connection: Connection, kind: str, made: Digest, messaging: Messaging, templates: Path | None, mail: bool
) -> Content:
    """With `mail`, it has its chart and workbook."""
    by_source: dict[str, list[Glance]] = defaultdict(list)
    for one in made.glances:
        by_source[one.series.dataset].append(one)
    overview = [one for own in by_source.values() for one in own[:AT_A_GLANCE]]
    open_now = sorted((entry for name in SECTIONS[:3] for entry in made.sections[name]), key=rank)
    charted: dict[Series, int] = {entry.event.series: entry.event.period for entry in open_now[:CHARTS]}
    charted = charted or {own[0].series: own[0].period for own in list(by_source.values())[:CHARTS]}
    image = compose.picture(connection, list(charted.items()), messaging, CHARTS) if mail else None
    mask = Mask(messaging.settings.mask_below)
    values = {
        "since": made.since.astimezone(messaging.zone),
        "now": made.now.astimezone(messaging.zone),
        "sections": {name: entries[:LISTED] for name, entries in made.sections.items()},
        "counts": {name: len(entries) for name, entries in made.sections.items()},
        "overview": overview,
        "series": len(made.glances),
        "one_indicator": len({(one.series.dataset, one.what) for one in made.glances}) == 1,
        "outlooks": list(_outlooks(connection, charted, made, mask)),
        "sources": made.sources,
        "credits": list(dict.fromkeys(one.credit for one in made.sources)),
        "revised": made.revised,
        "faults": made.faults,
        "awaiting": len(messages.held(connection)) if made.whole else 0,
        "chart": f"cid:{wording.CHART_ID}" if image else None,
        "mask_below": messaging.settings.mask_below,
        "link": items.link(messaging, "/"),
    }
    content = wording.render_surely("digest", kind, values, templates)
    book = workbook(_sheets(made, mask)) if mail else None
    return replace(content, image=image, workbook=book, data={"counts": values["counts"], "credits": values["credits"]})


def _outlooks(
    connection: Connection, charted: Mapping[Series, int], made: Digest, mask: Mask
) -> Iterator[tuple[str, str]]:
    for one, period in charted.items():
        if forecast := items.ready_forecast(connection, one, period, mask):
            so_far = [forecast_words.so_far(each) for each in forecast.nowcasts if not mask.hides(each.reported)]
            yield items.name_of(one), " ".join([*so_far, forecast_words.describe(forecast)])
    for source, title, nowcast in forecasts.late_totals(connection)[:LATE_TOTALS] if made.whole else ():
        if not mask.hides(nowcast.reported):
            yield f"{title} ({source})", forecast_words.so_far(nowcast)


def _sheets(made: Digest, mask: Mask) -> list[Sheet]:
    entries = [_entry_row(name, entry, mask) for name, section in made.sections.items() for entry in section]
    source_heads = [
        "source",
        "credit",
        "state",
        "series",
        "figures to",
        "received",
        "cells rejected",
        "figures revised",
    ]
    source_rows = [
        [
            *attrgetter("name", "credit", "condition", "series", "last_day", "received", "rejected")(one),
            made.revised.get(one.name, 0),
        ]
        for one in made.sources
    ]
    fault_rows = [[one.kind, one.source or one.subject, one.text] for one in made.faults]
    return [
        Sheet("Episodes", ["section", *_FACTS, *_FIGURES, "flags", "reason", "remarks", "episode"], entries),
        Sheet("Series", Glance.HEADS, (one.row() for one in made.glances)),
        Sheet("Sources", source_heads, source_rows),
        Sheet("Overdue", ["fault", "source", "detail"], fault_rows),
    ]


def _entry_row(section: str, entry: Entry, mask: Mask) -> list[object]:
    item, figures = entry.item, map(mask.of(entry.event.series).cell, attrgetter(*_FIGURES)(entry.event))
    words = (", ".join(item.flags), item.reason, " ".join(entry.remarks), item.episode)
    return [section, *attrgetter(*_FACTS)(item), *figures, *words]
