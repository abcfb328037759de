"""A digest as a message or as files, with its chart and workbook."""

import base64
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from forenote.alerts import compose, items, layout, wording
from forenote.alerts.digest import SECTIONS, SETTLED, Digest, gather
from forenote.alerts.items import SeriesLine
from forenote.alerts.layout import Page
from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.forecasts import Nowcast
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.reports import forecast_words, sentences
from forenote.reports.files import write_files
from forenote.reports.language import _
from forenote.reports.masking import CountRange, Mask
from forenote.reports.plans import describe
from forenote.reports.titles import name_of
from forenote.reports.workbook import Sheet, workbook
from forenote.situation.figures import window_of
from forenote.store import Connection, forecasts, messages, releases, rollups
from forenote.store.database import Store
from forenote.store.faults import Trouble
from forenote.store.messages import Content

LISTED = 8
"""In each section of the page. The workbook has them all."""
LARGEST = 5
STORIES = 3
CHARTS = 4
LATE_TOTALS = 2
_OTHER_FAULTS = (Trouble.RISE, Trouble.SILENT, Trouble.DRIFT, Trouble.CHANNEL)
"""Those that the state of a source does not show."""


def for_one_digest(connection: Connection, messaging: Messaging) -> Messaging:
    """Its totals are exact wherever they can be. The latest period may be partial, so the one before counts too."""
    messaging, totals = messaging.for_one_message(connection), rollups.grand_totals(connection)
    latest = releases.latest_periods(connection, [total.id for total in totals])
    for total in totals:
        frequency = total.frequency
        for back in (0, 1, frequency.per_year) if latest.get(total.id) else ():
            messaging.mask.prefer(total, periods.after(frequency, latest[total.id], -back), window_of(frequency))
    return messaging


def digest_message(
    connection: Connection, kind: str, made: Digest, messaging: Messaging, templates: Path | None, mail: bool
) -> Content:
    """With `mail`, it has its chart and workbook. `made` was gathered with the same `for_one_digest`."""
    made = _with_masked_remarks(made, messaging.mask)
    by_source: dict[str, list[SeriesLine]] = defaultdict(list)
    for one in made.lines:
        by_source[one.series.dataset].append(one)
    page, situation, mask = _page(made, messaging), made.situation, messaging.mask
    totals = {one.series for one in situation.totals}
    overview = [one for own in by_source.values() for one in _largest(own, totals)]
    heads = {one.alert.series for one in (*situation.stories, *situation.falls)}
    # A derived sum is listed where it heads a story. A shift is told as one, and not as a fall or an end.
    sections = {
        name: [
            one
            for one in made.sections[name]
            if not one.item.shift and (not one.item.derived or one.event.series in heads)
        ]
        for name in SECTIONS
    }
    charted = {one.alert.series: one.alert.period for one in (*situation.stories, *situation.falls)[:CHARTS]}
    charted = charted or {own[0].series: own[0].latest.period for own in list(by_source.values())[:CHARTS]}
    drawn = compose.charts(connection, charted.items(), messaging, CHARTS) if mail else []
    values = {
        "since": made.since.astimezone(messaging.zone),
        "now": made.now.astimezone(messaging.zone),
        "sections": {name: entries[:LISTED] for name, entries in sections.items()},
        "counts": {name: len(entries) for name, entries in sections.items()},
        "page": page,
        "states": [sentences.state(one) for one in situation.troubles],
        "beds_at_risk": [one.name for one in made.plans if one.at_risk],
        "other_faults": [fault for fault in made.faults if fault.kind in _OTHER_FAULTS],
        "overview": overview,
        "series": sum(not one.series.derived for one in made.lines),
        "one_indicator": len({(one.series.dataset, one.what) for one in made.lines}) == 1,
        "outlooks": list(_forecasts(connection, charted, made, mask)),
        "beds": [
            (
                one.name,
                describe(one.plan) if one.plan else _("No plan could be made: %(problem)s") % {"problem": one.problem},
            )
            for one in made.plans
        ],
        "sources": made.sources,
        "credits": list(dict.fromkeys(one.credit for one in made.sources)),
        "revised": made.revised,
        "faults": made.faults,
        "awaiting": len(messages.held(connection)) if made.whole else 0,
    }
    content = compose.worded("digest", kind, values, messaging, templates, drawn)
    book = workbook(_sheets(made, messaging)) if mail else None
    data = {"counts": values["counts"], "credits": values["credits"], "since": made.since.isoformat()}
    return replace(content, workbook=book, data=data)


def write_digest(store: Store, messaging: Messaging, since: datetime, now: datetime, folder: Path) -> list[Path]:
    """As a page that opens offline and pastes into Word, and the workbook behind it."""
    with store.read() as connection:
        messaging = for_one_digest(connection, messaging)
        made = gather(connection, messaging, since, now)
        content = digest_message(connection, "digest", made, messaging, messaging.templates, mail=True)
    picture = base64.b64encode(content.image or b"").decode()
    page = content.html.replace(f'src="cid:{wording.CHART_ID}"', f'src="data:image/png;base64,{picture}"')
    stem = f"digest-{now.astimezone(messaging.zone):%Y-%m-%d}"
    files = {f"{stem}.html": page.encode(), f"{stem}.xlsx": content.workbook or b""}
    write_files(folder, files)
    return [folder / name for name in files]


def _with_masked_remarks(made: Digest, mask: Mask) -> Digest:
    sources = [
        replace(line, detail=mask.remark(line.name, line.detail)) if line.condition in sentences.QUOTING else line
        for line in made.sources
    ]
    return replace(made, sources=sources, faults=items.shown_faults(made.faults, mask))


def _largest(lines: Sequence[SeriesLine], totals: Collection[Series]) -> list[SeriesLine]:
    """Of one source: its totals, and then its largest series."""
    rest = [one for one in lines if one.series not in totals and not one.series.derived]
    return [*(one for one in lines if one.series in totals), *rest[:LARGEST]]


def _page(made: Digest, messaging: Messaging) -> Page:
    situation, mask = made.situation, messaging.mask
    told = [one for one in situation.stories[:STORIES] if one.parts]
    names = sentences.distinct(
        [*(one.alert.series for one in told), *(one.series for one in (*situation.new_levels, *situation.rises))]
    )
    events = [one.event for entries in made.sections.values() for one in entries]
    shifts = dict.fromkeys([*situation.shifts, *filter(None, map(situation.shift_of, events))])
    fresh = {one.event.series: one.item for one in made.sections[SETTLED]}
    levels = sorted(situation.new_levels, key=lambda one: one.series not in fresh)[: max(LISTED, len(fresh))]
    lines = [replace(layout.line_of(one, names[one.series], messaging), item=fresh.get(one.series)) for one in levels]
    return Page(
        layout.total_of(situation, messaging),
        totals=[sentences.total(one, mask) for one in situation.totals],
        furthest=[layout.line_of(one, names[one.series], messaging) for one in sentences.furthest(situation.rises)],
        largest=sentences.largest(situation.rises, mask),
        records=sentences.records(situation.records, mask),
        troubles=[sentences.trouble(one, mask) for one in situation.troubles],
        stories=[
            layout.story_of(situation, one, items.brief(one.alert, messaging), names[one.alert.series], {}, messaging)
            for one in told
        ],
        shifts=[sentences.shift(one, mask) for one in shifts],
        tables={"levels": lines[: layout.LINES]} if lines else {},
        not_people=_(sentences.NOT_PEOPLE) if any(one.series.derived for one in made.lines) else "",
    )


def _forecasts(
    connection: Connection, charted: Mapping[Series, int], made: Digest, mask: Mask
) -> Iterator[tuple[str, str]]:
    for one, period in charted.items():
        if forecast := items.ready_forecast(connection, one, period, mask):
            so_far = [forecast_words.so_far(each) for each in forecast.nowcasts if _is_exact(each, one, mask)]
            yield name_of(one), " ".join([*so_far, forecast_words.describe(forecast)])
    for source, title, nowcast in forecasts.late_totals(connection)[:LATE_TOTALS] if made.whole else ():
        named = (line.series for line in made.lines if (line.series.dataset, line.series.title) == (source, title))
        if not mask.hides(nowcast.reported) and all(_is_exact(nowcast, series, mask) for series in named):
            yield f"{title} ({source})", forecast_words.so_far(nowcast)


def _is_exact(nowcast: Nowcast, series: Series, mask: Mask) -> bool:
    """Whether its figure so far may be shown. That of a daily series sums the days of a week or a month."""
    window = periods.after(nowcast.frequency, nowcast.period) - nowcast.period
    window = window if series.frequency is Frequency.DAY else 1
    last = periods.after(series.frequency, nowcast.period, window - 1)
    shown = mask.count(series, last, window, nowcast.reported)
    return not (mask.hides(shown) or isinstance(shown, CountRange))


def _sheets(made: Digest, messaging: Messaging) -> list[Sheet]:
    entries = [
        [
            name,
            *items.as_row(one.event, one.item, messaging),
            " ".join(one.remarks),
            one.item.episode,
            "yes" if one.item.derived else "no",
        ]
        for name, section in made.sections.items()
        for one in section
    ]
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
        Sheet("Episodes", ["section", *items.HEADS, "remarks", "episode", "derived sum"], entries),
        Sheet("Series", SeriesLine.HEADS, (one.row() for one in made.lines)),
        Sheet("Sources", source_heads, source_rows),
        Sheet("Overdue", ["fault", "source", "detail"], fault_rows),
    ]
