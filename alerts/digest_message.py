"""A digest as a message or as files, with its chart and workbook."""

import base64
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from operator import attrgetter
from pathlib import Path

from forenote.alerts import compose, items, layout, outlook, wording
from forenote.alerts.digest import SECTIONS, SETTLED, Digest, gather
from forenote.alerts.headline import total_of
from forenote.alerts.items import SeriesLine
from forenote.alerts.layout import Page
from forenote.alerts.settings import Messaging
from forenote.alerts.source_lines import shown_faults
from forenote.core import periods
from forenote.core.forecasts import Nowcast
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.reports import forecast_words, sentences
from forenote.reports.files import write_files
from forenote.reports.language import _, ngettext, speaking
from forenote.reports.masking import Mask
from forenote.reports.phrases import said
from forenote.reports.plans import describe
from forenote.reports.titles import name_of
from forenote.reports.words import CountRange, number
from forenote.reports.workbook import Sheet, workbook
from forenote.situation.figures import latest_window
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
HIGH, MANY = 1.5, 1000
"""A total at so many times its usual level, with so many more people a month, is not called "nothing unusual"."""
_OPEN_SECTIONS = ("new", "worsening", "continuing")
_OTHER_FAULTS = (Trouble.RISE, Trouble.SILENT, Trouble.DRIFT, Trouble.CHANNEL)
"""Those that the state of a source does not show."""


def for_one_digest(connection: Connection, messaging: Messaging) -> Messaging:
    """Its totals are exact wherever they can be. The latest period may be partial, so the one before counts too.

    A digest gets forwarded, so it has no link that only works on the monitor's own machine.
    """
    messaging = replace(messaging, link=lambda _path: None) if messaging.is_local else messaging
    messaging, totals = messaging.for_one_message(connection), rollups.grand_totals(connection)
    latest = releases.latest_periods(connection, [total.id for total in totals])
    for total in totals:
        frequency = total.frequency
        for back in (0, 1, frequency.per_year) if latest.get(total.id) else ():
            messaging.mask.prefer(total, periods.after(frequency, latest[total.id], -back), latest_window(total))
    return messaging


def digest_message(
    connection: Connection,
    kind: str,
    made: Digest,
    messaging: Messaging,
    templates: Path | None,
    mail: bool,
    attached: bool = True,
) -> Content:
    """With `mail`, it has its chart and workbook, and speaks of the workbook if that is `attached`.

    `made` was gathered with the same `for_one_digest`.
    """
    made = _with_masked_remarks(made, messaging.mask)
    by_source: dict[str, list[SeriesLine]] = defaultdict(list)
    for line in made.lines:
        by_source[line.series.dataset].append(line)
    situation, mask = made.situation, messaging.mask
    totals = {total.series for total in situation.totals}
    overview = [line for own in by_source.values() for line in _largest(own, totals)]
    heads = {story.alert.series for story in (*situation.stories, *situation.falls)}
    # A shift is told as one, and not as a fall or an end.
    counted = {name: [entry for entry in made.sections[name] if not entry.item.shift] for name in SECTIONS}
    # A derived sum is listed where it heads a story, or where its section has nothing else.
    sections = {
        name: [entry for entry in entries if not entry.item.derived or entry.event.series in heads] or entries
        for name, entries in counted.items()
    }
    page = _page(made, messaging, counted=sum(len(counted[name]) for name in _OPEN_SECTIONS))
    charted = {story.alert.series: story.alert.period for story in (*situation.stories, *situation.falls)[:CHARTS]}
    charted = charted or {own[0].series: own[0].latest.period for own in list(by_source.values())[:CHARTS]}
    drawn = compose.charts(connection, charted.items(), messaging, CHARTS) if mail else []
    values = {
        "since": made.since.astimezone(messaging.zone),
        "now": made.now.astimezone(messaging.zone),
        "sections": {name: entries[:LISTED] for name, entries in sections.items()},
        "counts": {name: len(entries) for name, entries in counted.items()},
        "workbook": mail and attached,
        "page": page,
        "states": [sentences.state(trouble) for trouble in situation.troubles],
        "beds_at_risk": [plan.name for plan in made.plans if plan.at_risk],
        "other_faults": [fault for fault in made.faults if fault.kind in _OTHER_FAULTS],
        "overview": overview,
        "series": sum(not line.series.derived for line in made.lines),
        "one_indicator": len({(line.series.dataset, line.what) for line in made.lines}) == 1,
        "outlooks": list(_forecasts(connection, charted, made, mask)),
        "beds": [
            (
                plan.name,
                describe(plan.plan)
                if plan.plan
                else _("No plan could be made: %(problem)s") % {"problem": plan.problem},
            )
            for plan in made.plans
        ],
        "watchlist": made.watchlist,
        "sources": made.sources,
        "credits": list(dict.fromkeys(source.credit for source in made.sources)),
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
    with store.read() as connection, speaking(messaging.language):
        messaging = for_one_digest(connection, messaging)
        made = gather(connection, messaging, since, now)
        content = digest_message(connection, "digest", made, messaging, messaging.templates, mail=True, attached=False)
    picture = base64.b64encode(content.image or b"").decode()
    page = content.html.replace(f'src="cid:{wording.CHART_ID}"', f'src="data:image/png;base64,{picture}"')
    stem = f"digest-{now.astimezone(messaging.zone):%Y-%m-%d}"
    files = {f"{stem}.html": page.encode(), f"{stem}.xlsx": content.workbook or b""}
    write_files(folder, files)
    return [folder / name for name in files]


def _with_masked_remarks(made: Digest, mask: Mask) -> Digest:
    sources = [
        replace(
            line,
            detail=said(mask.remark(line.name, line.detail) if line.condition in sentences.QUOTING else line.detail),
        )
        for line in made.sources
    ]
    return replace(made, sources=sources, faults=shown_faults(made.faults, mask))


def _largest(lines: Sequence[SeriesLine], totals: Collection[Series]) -> list[SeriesLine]:
    """Of one source: its totals, and then its largest series."""
    rest = [line for line in lines if line.series not in totals and not line.series.derived]
    return [*(line for line in lines if line.series in totals), *rest[:LARGEST]]


def _open_counts(made: Digest, counted: int) -> list[str]:
    """`counted` is how many rises and falls the sections have, and so the subject."""
    opened, unjudged = made.situation.open, made.unjudged
    shifted = len(opened.rises) + len(opened.falls) - counted
    remark = ngettext("%(count)s is told as part of a shift.", "%(count)s are told as part of a shift.", shifted)
    texts = (
        sentences.open_counts(opened),
        remark % {"count": number(shifted)} if shifted else "",
        sentences.unjudged(unjudged),
    )
    return [" ".join(filter(None, texts))] if any(texts) else []


def _page(made: Digest, messaging: Messaging, counted: int) -> Page:
    situation, mask = made.situation, messaging.mask
    told = [story for story in situation.stories[:STORIES] if story.parts]
    names = sentences.distinct(
        [
            *(story.alert.series for story in told),
            *(latest.series for latest in (*situation.new_levels, *situation.rises)),
        ]
    )
    events = [entry.event for entries in made.sections.values() for entry in entries]
    shifts = dict.fromkeys([*situation.shifts, *filter(None, map(situation.shift_of, events))])
    fresh = {entry.event.series: entry.item for entry in made.sections[SETTLED]}
    levels = sorted(situation.new_levels, key=lambda level: level.series not in fresh)[: max(LISTED, len(fresh))]
    lines = [
        replace(layout.line_of(level, names[level.series], messaging), item=fresh.get(level.series)) for level in levels
    ]
    return Page(
        total_of(situation, messaging),
        totals=[*(sentences.total(total, mask) for total in situation.totals), *_open_counts(made, counted)],
        furthest=[layout.line_of(rise, names[rise.series], messaging) for rise in sentences.furthest(situation.rises)],
        largest=sentences.largest(situation.rises, mask),
        records=sentences.records(situation.records, mask),
        troubles=[sentences.trouble(trouble, mask) for trouble in situation.troubles],
        stories=[
            layout.story_of(
                situation, story, items.brief(story.alert, messaging), names[story.alert.series], {}, messaging
            )
            for story in told
        ],
        shifts=[sentences.shift(shift, mask) for shift in shifts],
        tables={"levels": lines[: layout.LINES]} if lines else {},
        unjudged="" if not made.unjudged else "some" if any(line.is_judged for line in made.lines) else "all",
        is_high=any(total.value >= HIGH * total.usual and total.excess >= MANY for total in situation.totals),
        not_people=_(sentences.NOT_PEOPLE) if any(line.series.derived for line in made.lines) else "",
    )


def _forecasts(
    connection: Connection, charted: Collection[Series], made: Digest, mask: Mask
) -> Iterator[tuple[str, str]]:
    for series in charted:
        if forecast := outlook.ready_forecast(connection, series, mask.of(series)):
            so_far = [
                forecast_words.so_far(nowcast) for nowcast in forecast.nowcasts if _is_exact(nowcast, series, mask)
            ]
            yield name_of(series), " ".join([*so_far, forecast_words.describe(forecast)])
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
            *items.as_row(entry.event, entry.item, messaging),
            " ".join(entry.remarks),
            entry.item.episode,
            "yes" if entry.item.derived else "no",
            entry.item.measure,
            "yes" if entry.item.easing else "no",
        ]
        for name, section in made.sections.items()
        for entry in section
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
            *attrgetter("name", "credit", "condition", "series", "last_day", "received", "rejected")(source),
            made.revised.get(source.name, 0),
        ]
        for source in made.sources
    ]
    fault_rows = [[fault.kind, fault.source or fault.subject, fault.text] for fault in made.faults]
    return [
        Sheet(
            _("Episodes"), ["section", *items.HEADS, "remarks", "episode", "derived sum", "measure", "easing"], entries
        ),
        Sheet(_("Series"), SeriesLine.HEADS, (line.row() for line in made.lines)),
        Sheet(_("Sources"), source_heads, source_rows),
        Sheet(_("Overdue"), ["fault", "source", "detail"], fault_rows),
    ]
