"""Made-up messages, to try templates and channels without a store."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from forenote.alerts import items, wording
from forenote.alerts.digest import SECTIONS, Entry
from forenote.alerts.headline import Headline
from forenote.alerts.items import SeriesLine
from forenote.alerts.layout import Line, Page, Told
from forenote.alerts.outlook import Outlook
from forenote.alerts.settings import Messaging
from forenote.alerts.source_lines import SourceLine, shown_faults
from forenote.alerts.watch_message import DigestWatchlist, WatchItem
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.core.verdicts import Cause, Direction, Event, Kind, Level, Rule
from forenote.reports.language import N_, _
from forenote.reports.masking import Mask
from forenote.store.current import LatestFigure
from forenote.store.faults import Fault, Trouble
from forenote.store.messages import Content

_CREDIT = N_("simulated figures, for a test")


def _event(now: datetime) -> Event:
    period = periods.from_date(now.date()) - now.weekday() - 7
    series = Series("test", _("applications"), Frequency.WEEK, (("origin", _("Simulated country")),))
    return Event(
        series, 1, "0" * 16, Rule.TREND, Kind.OPENED, Direction.UP, Level.WARNING, period, period, 1,
        310, 120, 95, 150, (95, 120, 150), ("jump",), (_("simulated"),),
    )  # fmt: skip


def _values(messaging: Messaging, event: Event, now: datetime, tables: bool = True) -> dict[str, object]:
    """What any of the templates may ask for."""
    item = replace(items.brief(event, messaging), link=items.link(messaging, "/"))
    last_day = periods.to_date(event.period + 6)
    source = SourceLine("test", _(_CREDIT), "fresh", 1, 0, "last week", last_day, (now.date() - last_day).days, now)
    latest = SeriesLine.of(LatestFigure(event.series, event.period, Status.OK, *[120.0] * 6), Mask(0))
    # Only the kinds that the first release had: a user's copy of words.txt may know no others.
    kinds = (Trouble.FAILING, Trouble.OVERDUE, Trouble.SILENT, Trouble.CHANNEL)
    faults = shown_faults([Fault(kind, "test", "test", _("A simulated fault."), now) for kind in kinds], messaging.mask)
    line = Line(item.name, "last week", item.observed, item.expected, "2.6 times", item, item.link)
    story = Told(item, item.name, line.when, [], "", False, [])
    listed = {"up": [line]} if tables else {}
    ahead = Outlook([(item.name, "A simulated forecast.")] if tables else [])
    page = Page(Headline(lead=item, figure=item.observed), outlook=ahead, stories=[story], tables=listed)
    watch = WatchItem("", item.name, 1, "last month", "conflict", ["A reason."], "120", "110", "100", "", item.link)
    return {
        "items": [item],
        "counts": {item.group: 1},
        "level": item.level,
        "sources": [source],
        "credits": [_(_CREDIT)],
        "chart": None,
        "mask_below": messaging.settings.mask_below,
        "link": item.link,
        "since": now,
        "now": now,
        "sections": {name: [Entry(event, item, latest, ["A remark."])] for name in SECTIONS},
        "overview": [latest],
        "page": page,
        "states": [],
        "beds": [("Reception", "A simulated plan.")],
        "beds_at_risk": [],
        "subject": "Beds may run out: Reception",
        "description": "A simulated plan.",
        "plan": "Reception",
        "at_risk": True,
        "chance": 0.5,
        "other_faults": faults,
        "series": 1,
        "workbook": True,
        "one_indicator": False,
        "outlooks": [(item.name, "A simulated forecast.")],
        "revised": {},
        "faults": faults,
        "begun": faults,
        "ended": faults,
        "awaiting": 1,
        "countries": [(item.name, "A simulated watch.")] if tables else [],
        "watchlist": DigestWatchlist("last month", [watch], 1, [item.name], ["A remark."]),
        "watches": [watch],
        "more_watches": [watch],
        "withdrawn": [(item.name, "last month")],
    }


def test_message(messaging: Messaging, templates: Path | None, now: datetime) -> Content:
    content = wording.render("alert", "test", _values(messaging, _event(now), now, tables=False), templates)
    return replace(content, subject=_("[Test] %(subject)s") % {"subject": content.subject})


def try_templates(messaging: Messaging, templates: Path, now: datetime) -> None:
    """Raises SettingsError for the first that fails."""
    opened = _event(now)
    for kind in Kind:
        event = opened.replace(kind=kind, cause=None if kind in (Kind.OPENED, Kind.ESCALATED) else Cause.REVISED)
        for occasion in ("alert", "summary", "reminder"):
            wording.render("alert", occasion, _values(messaging, event, now), templates)
    values = _values(messaging, opened, now)
    wording.render("beds", "beds", values, templates)
    wording.render("watch", "watch", values, templates)
    wording.render("notice", "notice", values, templates)
    for cause in ("A simulated fault.", ""):
        wording.render("outage", "notice", values | {"cause": cause, "since": "today"}, templates)
    wording.render("digest", "digest", values | {"counts": dict.fromkeys(SECTIONS, 1)}, templates)
