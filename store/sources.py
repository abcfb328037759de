"""How each source is doing, and what it remembers between polls."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime, timedelta
from itertools import chain, islice
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from forenote.core import phrases
from forenote.core.periods import Frequency
from forenote.core.records import Role, Series, Status
from forenote.store import bulk, lives, series
from forenote.store.tables import monitor
from forenote.store.tables.service import rejected_cells, sources

KEPT_REJECTS = 1000
CLOCK_SLACK = timedelta(hours=1)
"""Hosts' clocks may differ by this much."""
_PHRASED = ("failure", "lacking", "left_out", "newest_rejected")


@dataclass(frozen=True)
class SourceState:
    """A row of the `sources` table, without the source's memory."""

    name: str
    kind: str = ""
    credit: str = ""
    polled_at: datetime | None = None
    release_id: str | None = None
    succeeded_at: datetime | None = None
    loaded_at: datetime | None = None
    changed_at: datetime | None = None
    published_at: datetime | None = None
    failure: str | None = None
    failures: int = 0
    failing_since: datetime | None = None
    overdue_since: datetime | None = None
    rejected: int = 0
    notes: list[str] = field(default_factory=list)
    retired: bool = False
    delay_seconds: int | None = None
    newest_rejected: str | None = None
    week_shift: int | None = None
    left_out: str | None = None
    lacking: str | None = None
    declared: list[list[list[str]]] = field(default_factory=list)

    @property
    def delay(self) -> timedelta | None:
        return None if self.delay_seconds is None else timedelta(seconds=self.delay_seconds)


def states(connection: Connection) -> dict[str, SourceState]:
    """By name."""
    query = select(*(column for column in sources.columns if column.name != "memory")).order_by(sources.c.name)
    return {row.name: _state(**row._asdict()) for row in connection.execute(query)}


def _state(facts: dict[str, Any] | None, **values: Any) -> SourceState:
    facts = facts or {}
    values |= {name: phrases.of(values[name], facts.get(name)) for name in _PHRASED}
    values["notes"] = phrases.restored(values["notes"], facts.get("notes"))
    return SourceState(**values)


def state(connection: Connection, name: str) -> SourceState:
    return states(connection).get(name) or SourceState(name)


def credits(connection: Connection) -> dict[str, str]:
    """Whom to name for each dataset. A source without a credit goes by its name."""
    return {name: state.credit or name for name, state in states(connection).items()}


def save(connection: Connection, name: str, /, **values: Any) -> None:
    """Change some columns of a source, which need not exist yet."""
    texts: dict[str, Any] = {column: phrases.facts_of(values[column]) for column in _PHRASED if column in values}
    if "notes" in values:
        texts["notes"] = list(map(phrases.facts_of, values["notes"]))
    if texts:
        stored = connection.scalar(select(sources.c.facts).where(sources.c.name == name).with_for_update())
        values["facts"] = (stored or {}) | texts
    if not connection.execute(update(sources).where(sources.c.name == name).values(**values)).rowcount:
        connection.execute(insert(sources), asdict(SourceState(name)) | {"memory": {}} | values)


def register(connection: Connection, name: str, kind: str, credit: str, delay: timedelta | None) -> None:
    """Note what the settings say of a source, so that readers of the store need no settings."""
    seconds = None if delay is None else int(delay.total_seconds())
    save(connection, name, kind=kind, retired=False, delay_seconds=seconds, **({"credit": credit} if credit else {}))


def retire_all_but(connection: Connection, names: Iterable[str]) -> None:
    """Figures that other systems send are in no settings, and are never retired."""
    connection.execute(update(sources).where(sources.c.kind != "", sources.c.name.not_in(names)).values(retired=True))


def memory(connection: Connection, name: str) -> dict[str, Any]:
    return connection.scalar(select(sources.c.memory).where(sources.c.name == name)) or {}


def rejects(connection: Connection, name: str) -> list[tuple[str, str]]:
    """Where and why, for the first cells that the source's latest reading set aside."""
    query = select(rejected_cells).where(rejected_cells.c.source == name).order_by(rejected_cells.c.position)
    cells = (phrases.restored((row.place, row.reason), row.facts) for row in connection.execute(query))
    return [(place, reason) for place, reason in cells]


def replace_rejects(connection: Connection, name: str, cells: Iterable[tuple[str, str]]) -> None:
    connection.execute(delete(rejected_cells).where(rejected_cells.c.source == name))
    kept = enumerate(islice(cells, KEPT_REJECTS))
    if rows := [
        {
            "source": name,
            "position": at,
            "place": cell[0],
            "reason": cell[1],
            "facts": list(map(phrases.facts_of, cell)),
        }
        for at, cell in kept
    ]:
        connection.execute(insert(rejected_cells), rows)


def series_of(connection: Connection, name: str) -> list[Series]:
    """Those that the source publishes, without the sums that Forenote derived from them."""
    return series.find(connection, monitor.series.c.dataset == name, ~monitor.series.c.derived)


def last_periods(connection: Connection, name: str) -> dict[str, int]:
    """By id, for the series that the source publishes and that have a figure."""
    progress, table = monitor.progress.c, monitor.series.c
    query = select(progress.series_id, progress.period).join(monitor.series, table.id == progress.series_id)
    query = query.where(table.dataset == name, ~table.derived, progress.period != series.NO_FIGURE)
    return dict(chain.from_iterable(bulk.rows(connection, query)))


def first_periods(connection: Connection, name: str) -> dict[str, int]:
    """The same for each one's first figure."""
    verdicts, table = monitor.verdicts.c, monitor.series.c
    first = select(verdicts.period).where(
        verdicts.series_number == table.number, verdicts.status != int(Status.MISSING)
    )
    query = select(table.id, first.order_by(verdicts.period).limit(1).scalar_subquery())
    found = chain.from_iterable(bulk.rows(connection, query.where(table.dataset == name, ~table.derived)))
    return {key: period for key, period in found if period is not None}


def changes(connection: Connection, name: str, now: datetime, count: int) -> list[datetime]:
    """The last times that a source added or revised a figure, the latest first, but for those of a clock ahead."""
    frames = monitor.frames.c
    query = select(frames.known_at).where(frames.source == name, frames.added + frames.revised > 0)
    past = query.where(frames.known_at <= now + CLOCK_SLACK)
    return list(connection.scalars(past.distinct().order_by(frames.known_at.desc()).limit(count)))


def behind(connection: Connection, name: str, frequency: Frequency, period: int) -> list[tuple[Series, int, datetime]]:
    """The source's counts that have no figure after `period`, each with its last period and when it last changed."""
    progress, table = monitor.progress, monitor.series
    query = select(*series.COLUMNS, progress.c.period, progress.c.changed_at)
    query = query.join_from(table, progress, progress.c.series_id == table.c.id)
    alike = (table.c.dataset == name, table.c.frequency == frequency.value, table.c.role == Role.COUNT.value)
    rows = connection.execute(
        query.where(
            *alike, ~table.c.derived, ~lives.IS_RETIRED, progress.c.period.between(series.NO_FIGURE + 1, period)
        )
    )
    return [(series.from_row(row), row.period, row.changed_at) for row in rows]


def stored_figures(connection: Connection) -> dict[tuple[str, str], int]:
    """How many figures each source ever added, revised or had refused."""
    frames, results = monitor.frames.c, ("added", "revised", "refused")
    query = select(frames.source, *(func.sum(frames[result]) for result in results)).group_by(frames.source)
    return {
        (source, result): int(count)
        for source, *counts in connection.execute(query)
        for result, count in zip(results, counts, strict=True)
    }
