"""The log of releases: what each source said and when, and whether it counts.

A table's latest version is kept whole. Each earlier one is kept as what differs from the next.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Text, cast, func, insert, select, update

from forenote.core import phrases
from forenote.core.flows import Span
from forenote.core.periods import Days
from forenote.core.records import NO_FIGURES, Observations, Series
from forenote.core.scopes import ALL_TIME, Extent, Scope, Window
from forenote.core.verdicts import Level
from forenote.store import bulk, packing, renames, sources
from forenote.store.packing import Details
from forenote.store.renames import Names
from forenote.store.tables import microseconds
from forenote.store.tables.monitor import frames
from forenote.store.tables.releases import publications, releases

_LISTED = 100


class ReleaseState(StrEnum):
    """Only an accepted release counts. The values are stored."""

    ACCEPTED = "accepted"
    HELD = "held"
    DISCARDED = "discarded"
    UNDONE = "undone"
    MENDED = "mended"
    """It was held, and a later version passed or the file was taken away."""
    REPLACED = "replaced"
    """It was held, and so was a later version."""
    INHERITED = "inherited"
    """A table as it stood when the log began. Its figures had come as frames, and count as those do."""


@dataclass(frozen=True)
class HeldRise:
    """An alert that a held release would raise."""

    series_id: str
    names: Names
    level: Level
    period: int
    window: int
    observed: float
    expected: float

    def series(self, source: str) -> Series:
        return self.names.series(source).with_id(self.series_id)

    @property
    def subject(self) -> str:
        """Of its fault. A higher level is another, and is told again."""
        return f"{self.series_id} {self.level}"


@dataclass(frozen=True)
class Adjustments:
    """What a decision changed besides the release's state, so that it can be taken back."""

    renamed: dict[str, tuple[Names, Names]] = field(default_factory=dict)
    """By id, each series' names before and after."""
    week_shift: tuple[int | None, int] | None = None
    """The source's, before and after."""


@dataclass(frozen=True)
class LoggedRelease:
    """A row of the `releases` table, without the figures."""

    id: str
    source: str
    name: str
    rank: int
    place: int
    state: ReleaseState
    received_at: datetime
    first_period: int
    last_period: int
    scope: Scope
    findings: tuple[tuple[str, str], ...] = ()
    renames: tuple[tuple[str, str, str], ...] = ()
    rises: tuple[HeldRise, ...] = ()
    adjustments: Adjustments | None = None
    decided_at: datetime | None = None
    decided_by: str | None = None
    publication: str | None = None
    is_delta: bool = False
    has_figures: bool = True
    """False for one that came as frames, such as from the inbox: the stored figures of its time are its own."""

    @property
    def title(self) -> str:
        return f"{self.source}, {self.name}" if self.name else self.source

    @property
    def span(self) -> Span:
        """Of the cells that it carries or withdraws."""
        days = [self.first_period, self.last_period, *(self.scope.span or ())]
        return min(days), max(days)


@dataclass(frozen=True)
class Succession:
    """What becomes of a table's latest version when another follows it."""

    release_id: str
    delta: Observations
    details: Details
    redescribed: bool
    """A series that both have is described differently."""


def lock(connection: Connection, source: str) -> None:
    """No other transaction can submit or decide a release of the source until this one ends."""
    sources.save(connection, source, name=source)


def next_place(connection: Connection, source: str, now: datetime) -> int:
    """After all that the source has published, whatever the clock says."""
    logged = (select(func.max(table.c.place)).where(table.c.source == source) for table in (releases, publications))
    framed = connection.scalar(select(func.max(frames.c.known_at)).where(frames.c.source == source))
    places = [*map(connection.scalar, logged), framed and microseconds(framed)]
    return max([microseconds(now), *(place + 1 for place in places if place)])


def of_source(connection: Connection, source: str, window: Span = ALL_TIME) -> list[LoggedRelease]:
    """Every version of its tables, and those of its other releases that reach into the window. The latest first."""
    within = (releases.c.last_period >= window[0]) & (releases.c.first_period <= window[1])
    return _find(connection, releases.c.source == source, within | (releases.c.extent != Extent.CELLS.value))


def tables_of(connection: Connection, source: str) -> list[LoggedRelease]:
    """Every version of its tables and files, the latest first."""
    return _find(connection, *_tables_of(source))


def accepted_scopes(connection: Connection, source: str) -> list[Scope]:
    """Those that say where a series begins or ends, the earliest first."""
    text = cast(releases.c.scope, Text)
    telling = ~(text.contains('"replaces": []') & text.contains('"begins": {}'))
    found = _find(connection, releases.c.source == source, releases.c.state == ReleaseState.ACCEPTED.value, telling)
    return [release.scope for release in reversed(found)]


def held(connection: Connection, source: str | None = None) -> list[LoggedRelease]:
    own = [releases.c.source == source] if source else []
    return _find(connection, releases.c.state == ReleaseState.HELD.value, *own)


def decided(connection: Connection, source: str | None = None) -> list[LoggedRelease]:
    """The latest that were held and no longer are, or were undone."""
    own = [releases.c.source == source] if source else []
    settled = releases.c.decided_at.is_not(None), releases.c.state != ReleaseState.HELD.value
    return _find(connection, *settled, *own, limit=_LISTED)


def by_id(connection: Connection, start: str) -> list[LoggedRelease]:
    """Up to two whose id starts so."""
    return _find(connection, releases.c.id.startswith(start, autoescape=True), limit=2)


def by_ids(connection: Connection, ids: Iterable[str]) -> dict[str, LoggedRelease]:
    return {release.id: release for release in _find(connection, bulk.among(connection, releases.c.id, ids))}


def published_by(connection: Connection, publication: str) -> list[LoggedRelease]:
    return _find(connection, releases.c.publication == publication)


def file_names(connection: Connection, source: str) -> set[str]:
    return set(connection.scalars(select(releases.c.name).where(*_tables_of(source)).distinct()))


def former_names(connection: Connection) -> list[Series]:
    """Each renamed series as it was called before, with its id."""
    return [
        before.series(release.source).with_id(key)
        for release in _find(connection, releases.c.adjustments.is_not(None))
        for key, (before, _) in (release.adjustments or Adjustments()).renamed.items()
    ]


def succession(connection: Connection, release: LoggedRelease, figures: Observations) -> Succession | None:
    """For a release that is about to be added. None unless it is a new version of a table."""
    query = select(releases.c.id, releases.c.figures).where(*_versions_of(release)).order_by(releases.c.place.desc())
    if release.scope.extent is Extent.CELLS or not (previous := connection.execute(query.limit(1)).first()):
        return None
    table, details = packing.unpack(previous.figures)
    described = {series.key: series.description for series in table.series}
    redescribed = any(described.get(series.key, series.description) != series.description for series in figures.series)
    return Succession(previous.id, packing.delta(table, figures), details, redescribed)


def add(
    connection: Connection,
    release: LoggedRelease,
    figures: Observations | None,
    details: Details,
    succeeds: Succession | None = None,
) -> None:
    """It must be its source's latest. Without `succeeds`, the version before it stays whole."""
    if succeeds:
        values = {"figures": packing.pack(succeeds.delta, succeeds.details, with_keys=False), "is_delta": True}
        connection.execute(update(releases).where(releases.c.id == succeeds.release_id).values(values))
    row = {column.name: getattr(release, column.name) for column in fields(release) if column.name in releases.c}
    packed_figures = None if figures is None else packing.pack(figures, details)
    connection.execute(insert(releases), _plain(row) | {"figures": packed_figures})


def change(connection: Connection, release: LoggedRelease, **values: Any) -> None:
    connection.execute(update(releases).where(releases.c.id == release.id).values(_plain(values)))


def amend(connection: Connection, release: LoggedRelease, figures: Observations, details: Details) -> None:
    """Give it other figures, as when its weeks are moved."""
    query = select(releases.c.id).where(*_versions_of(release), releases.c.place < release.place)
    previous = _find(connection, releases.c.id == query.order_by(releases.c.place.desc()).limit(1).scalar_subquery())
    whole = [(version, *figures_of(connection, version, as_logged=True)) for version in previous if version.is_delta]
    for version, table, its_details in (*whole, (release, figures, details)):
        extent = {"first_period": int(table.period.min()), "last_period": int(table.period.max())} if len(table) else {}
        change(connection, version, figures=packing.pack(table, its_details), is_delta=False, **extent)


def figures_of(connection: Connection, release: LoggedRelease, as_logged: bool = False) -> tuple[Observations, Details]:
    """Under its series' present names and ids, unless `as_logged`."""
    later = _find(connection, *_versions_of(release), releases.c.place >= release.place) if release.is_delta else []
    return Versions(connection, later or [release], as_logged=as_logged).read(release)


def differing_periods(connection: Connection, version: LoggedRelease) -> Days:
    """Of the cells in which a version that `is_delta` differs from the next."""
    return packing.unpack(_packed(connection, version))[0].period


class Versions:
    """Reads one table's versions within a window, from the latest back."""

    def __init__(
        self,
        connection: Connection,
        versions: Sequence[LoggedRelease],
        window: Window = (ALL_TIME,),
        as_logged: bool = False,
    ) -> None:
        self._connection, self._window, self._as_logged = connection, window, as_logged
        self._unread = [version for version in reversed(versions) if version.has_figures]
        self._table = NO_FIGURES

    def read(
        self, release: LoggedRelease, narrowed: Callable[[Observations], Observations] = lambda table: table
    ) -> tuple[Observations, Details]:
        """Cells that `narrowed` takes out may also be missing from the earlier versions, which keeps those quick."""
        way_back: list[LoggedRelease] = []
        while not way_back or way_back[-1].id != release.id:
            version = self._unread.pop()
            way_back = [*way_back, version] if version.is_delta else [version]
        table, parts = narrowed(self._table), list[Observations]()
        for version in way_back:
            stored, details = packing.unpack(_packed(self._connection, version), self._window)
            if version.is_delta:
                parts += (narrowed(self._filed(part)) for part in packing.parts_of(stored))
            else:
                table = narrowed(self._filed(stored))
        self._table = packing.patched(table, parts)
        return self._table, details

    def _filed(self, table: Observations) -> Observations:
        return table if self._as_logged else renames.resolve(self._connection, table)


def _packed(connection: Connection, version: LoggedRelease) -> bytes:
    packed: bytes = connection.execute(select(releases.c.figures).where(releases.c.id == version.id)).scalar_one()
    return packed


def _tables_of(source: str) -> tuple[ColumnElement[bool], ...]:
    return releases.c.source == source, releases.c.extent != Extent.CELLS.value, releases.c.figures.is_not(None)


def _versions_of(release: LoggedRelease) -> tuple[ColumnElement[bool], ...]:
    same = releases.c.source == release.source, releases.c.name == release.name
    return *same, releases.c.extent == release.scope.extent.value, releases.c.figures.is_not(None)


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    extent = {"extent": values["scope"].extent.value} if "scope" in values else {}
    if "findings" in values:
        values = values | {"findings": [(kind, str(text), phrases.facts_of(text)) for kind, text in values["findings"]]}
    as_given = (bytes, datetime)
    return extent | {
        name: value if isinstance(value, as_given) else msgspec.to_builtins(value) for name, value in values.items()
    }


def _find(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[LoggedRelease]:
    columns = [column for column in releases.c if column.name not in ("figures", "extent")]
    query = select(*columns, releases.c.figures.is_not(None).label("has_figures")).where(*conditions)
    rows = connection.execute(query.order_by(releases.c.place.desc()).limit(limit))
    names = list(map(str, rows.keys()))
    return [_release(dict(zip(names, row, strict=True))) for row in rows]


def _release(values: dict[str, Any]) -> LoggedRelease:
    findings = tuple((kind, phrases.of(text, next(iter(facts), None))) for kind, text, *facts in values.pop("findings"))
    return replace(msgspec.convert(values, LoggedRelease), findings=findings)
