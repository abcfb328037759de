"""How fresh each source is, and whether the monitor itself is running."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, select

from forenote.alerts.freshness import condition, end_of
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.ingest.sources.base import Source
from forenote.store import faults, marks, sources
from forenote.store.faults import Trouble
from forenote.store.tables.monitor import frames, progress, series

STOPPED_AFTER = timedelta(hours=26)
"""Long enough for `run --once` on a daily schedule."""


@dataclass(frozen=True)
class SourceRow:
    name: str
    kind: str
    credit: str
    condition: str
    """`fresh`, `waiting`, `failing`, `overdue`, `old` or `retired`."""
    series: int
    frequency: str | None
    period: str | None
    """The latest that any of its series has."""
    period_ends: datetime | None
    changed_at: datetime | None
    polled_at: datetime | None
    succeeded_at: datetime | None
    failures: int
    failure: str | None
    rejected: int
    silent_series: int
    notes: tuple[str, ...]

    @property
    def is_troubled(self) -> bool:
        return self.condition not in ("fresh", "retired")


@dataclass(frozen=True)
class RejectRow:
    where: str
    reason: str


@dataclass(frozen=True)
class Freshness:
    sources: list[SourceRow]
    ran_at: datetime | None
    """When `forenote run` last did its round. None if it never has on this store."""
    stopped: bool

    @property
    def troubled(self) -> list[SourceRow]:
        return [one for one in self.sources if one.is_troubled]


def freshness(connection: Connection, configured: Sequence[Source], now: datetime) -> Freshness:
    ran_at = marks.get(connection, marks.RAN)
    return Freshness(listing(connection, configured, now), ran_at, ran_at is not None and now - ran_at > STOPPED_AFTER)


def listing(connection: Connection, configured: Sequence[Source], now: datetime) -> list[SourceRow]:
    """Those in the settings and those in the store, the troubled ones first."""
    states, settings = sources.states(connection), {one.name: one for one in configured}
    silent = Counter(one.source for one in faults.current(connection) if one.kind is Trouble.SILENT)
    keys = (series.c.dataset, series.c.frequency)
    query = select(*keys, func.count(), func.max(progress.c.period), func.max(progress.c.changed_at))
    held = connection.execute(query.join(progress, progress.c.series_id == series.c.id).group_by(*keys)).all()
    rows = []
    for name in sorted({*states, *settings, *(row[0] for row in held)}):
        state, source = states.get(name) or sources.SourceState(name), settings.get(name)
        own = [row for row in held if row[0] == name]
        latest = max(((Frequency(row[1]), row[3]) for row in own), key=lambda pair: end_of(*pair), default=None)
        retired = state.kind and source is None
        rows.append(
            SourceRow(
                name=name,
                kind=source.kind if source else state.kind,
                credit=state.credit or (source.credit if source else ""),
                condition="retired" if retired else condition(state, latest, source.delay if source else None, now),
                series=sum(row[2] for row in own),
                frequency=latest[0] if latest else None,
                period=periods.label(*latest) if latest else None,
                period_ends=end_of(*latest) if latest else None,
                changed_at=max((row[4] for row in own), default=None),
                polled_at=state.polled_at,
                succeeded_at=state.succeeded_at,
                failures=state.failures,
                failure=state.failure,
                rejected=state.rejected,
                silent_series=silent[name],
                notes=tuple(state.notes),
            )
        )
    return sorted(rows, key=lambda row: not row.is_troubled)


def rejects(connection: Connection, name: str) -> list[RejectRow]:
    return [RejectRow(*cell) for cell in sources.rejects(connection, name)]


def stored_figures(connection: Connection) -> dict[tuple[str, str], int]:
    """How many figures each source ever added, revised or had refused."""
    results = ("added", "revised", "refused")
    query = select(frames.c.source, *(func.sum(frames.c[result]) for result in results)).group_by(frames.c.source)
    return {
        (source, result): int(count)
        for source, *counts in connection.execute(query)
        for result, count in zip(results, counts, strict=True)
    }
