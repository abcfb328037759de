"""The news events, searches and reports about the country that a series' people come from."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, delete, insert, select

from forenote.core.records import Role, Series
from forenote.store import episodes, series
from forenote.store.episodes import Episode, Standing
from forenote.store.tables import decisions, monitor
from forenote.store.tables.service import links

LOOK_BACK_DAYS = 90
_REPORTS = 5


@dataclass(frozen=True)
class Report:
    """A link to a news report. Its address is the publisher's text: show it with care."""

    country: str
    day: int
    topic: str
    url: str
    weight: float


@dataclass(frozen=True)
class Context:
    series: list[Series]
    watches: list[Episode]
    """Their episodes that were open at some time in the span asked for, the latest first."""
    reports: list[Report]


def related(connection: Connection, subject: Series, first: int, last: int, reports: int = _REPORTS) -> Context:
    """The context from 90 days before day `first` up to day `last`."""
    if subject.origin is None:
        return Context([], [], [])
    table, start = monitor.series, first - LOOK_BACK_DAYS
    alike = (table.c.origin == subject.origin, table.c.role != Role.COUNT.value, table.c.id != subject.id)
    found = series.find(connection, *alike)
    watches = episodes.find(
        connection,
        decisions.episodes.c.series_id.in_(select(table.c.id).where(*alike)),
        decisions.episodes.c.state != Standing.RETRACTED.value,
        decisions.episodes.c.since <= last,
        decisions.episodes.c.until.is_(None) | (decisions.episodes.c.until >= start),
    )
    latest_first = sorted(watches, key=lambda watch: -watch.alert.since)
    return Context(found, latest_first, reports_on(connection, subject.origin, first - 7, last, reports))


def reports_on(connection: Connection, country: str, first: int, last: int, most: int = _REPORTS) -> list[Report]:
    """The few that weigh most, of the days from `first` to `last`."""
    query = select(links).where(links.c.country == country, links.c.day.between(first, last))
    heaviest: dict[str, Report] = {}
    for row in connection.execute(query.order_by(links.c.weight.desc(), links.c.url).limit(5 * most)):
        heaviest.setdefault(row.url, Report(row.country, row.day, row.topic, row.url, row.weight))
    return list(heaviest.values())[:most]


def save_reports(connection: Connection, reports: Iterable[Report]) -> None:
    """They replace those stored for the same country, day and topic."""
    groups = defaultdict(list)
    for report in reports:
        groups[report.country, report.day, report.topic].append(report)
    for (country, day, topic), group in groups.items():
        connection.execute(delete(links).where(links.c.country == country, links.c.day == day, links.c.topic == topic))
        connection.execute(insert(links), [vars(kept) | {"position": at} for at, kept in enumerate(group)])
