"""The gate between every source and the log: whether a table is accepted or held, and what it speaks for."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple, Protocol
from uuid import uuid4

from forenote.core.flows import Span
from forenote.core.records import NO_FIGURES, Observations, Role, Series, Status
from forenote.core.scopes import ALL_TIME, Extent, Scope
from forenote.detectors.rules import Policy
from forenote.ingest.gate import dates, renaming
from forenote.ingest.gate.beginnings import Past, beginnings
from forenote.ingest.gate.comparison import EarlierTable, SourceProfile, TableChange
from forenote.ingest.gate.judgement import NEWEST_DAYS, GateVerdict, judge
from forenote.ingest.gate.scoping import scoped
from forenote.ingest.sources.base import Source
from forenote.ingest.sources.readings import SourceTable, TextEnd
from forenote.store import Connection, figures, release_log, renames, sources
from forenote.store.packing import Details
from forenote.store.release_log import LoggedRelease, ReleaseState
from forenote.streams.held_rises import held_rises

_COMPARED_WITH = (ReleaseState.ACCEPTED, ReleaseState.INHERITED)


class Judged(NamedTuple):
    """A release as it is to be logged."""

    release: LoggedRelease
    figures: Observations
    details: Details


class Masking(Protocol):
    """Findings quote figures, and must not give a small count away."""

    def hides(self, value: float | None) -> bool: ...

    def show(self, value: float | None) -> str: ...


@dataclass
class Gate:
    """One source's gate, within one transaction."""

    connection: Connection
    source: Source
    mask: Masking
    policy: Policy
    known: list[Series] = field(init=False)
    last_periods: dict[str, int] = field(init=False)

    def __post_init__(self) -> None:
        self.last_periods = sources.last_periods(self.connection, self.source.name)
        stored = sources.series_of(self.connection, self.source.name)
        self.known = [series for series in stored if series.id in self.last_periods]
        self._unstored = NO_FIGURES

    def filed(self, given: Observations) -> Observations:
        """Under the source's name, the stored spellings and ids, and the stored weekday if an analyst chose that."""
        name = self.source.name
        if any(series.dataset != name for series in given.series):
            given = given.renamed([replace(series, dataset=name) for series in given.series])
        given = renames.resolve(self.connection, given)
        if any(key not in self.last_periods for key in given.ids):
            guessed = not getattr(self.source, "encoding", None)
            given = renames.resolve(self.connection, renaming.as_stored(given, self.known, guessed))
        return dates.shifted(given, self.last_periods, sources.state(self.connection, name).week_shift)

    def admit(self, tables: Iterator[SourceTable], now: datetime) -> list[Judged]:
        """Judge new tables that are `filed`. Each is compared with those before it too, as if they were stored."""
        admitted: list[Judged] = []
        place = release_log.next_place(self.connection, self.source.name, now)
        for table in tables:
            key, state = uuid4().hex, ReleaseState.ACCEPTED
            new = LoggedRelease(key, self.source.name, table.name, table.rank, place, state, now, 0, 0, Scope())
            admitted.append(judged := self.judge(new, table))
            if table.name and judged.release.state is ReleaseState.ACCEPTED:
                self._suppose_stored(judged.figures)
            place += 1
        return admitted

    def judge(self, release: LoggedRelease, table: SourceTable) -> Judged:
        """Compare it with what stood before its place in the log."""
        given, extent, verdict = table.figures, self._extent(table), GateVerdict()
        scope = Scope(extent)
        if self.compares(given) and not table.inherited:
            earlier = self._earlier(table, extent, release.place)
            change = TableChange(table, earlier, self._profile(extent))
            # Later files may have overridden one that is only read again.
            verdict = verdict if table.untouched and table.name and not earlier.recorded else judge(change)
            given, scope = scoped(change, verdict)
            scope = replace(scope, begins=self._beginnings(given, scope, earlier.scope))
        findings = tuple((finding.damage.value, finding.text) for finding in verdict.findings)
        passed = ReleaseState.INHERITED if table.inherited else ReleaseState.ACCEPTED
        release = replace(
            release,
            state=ReleaseState.HELD if findings else passed,
            first_period=int(given.period.min()) if len(given) else 0,
            last_period=int(given.period.max(initial=0)),
            scope=scope,
            findings=findings,
            renames=tuple((rename.column, rename.old, rename.new) for rename in verdict.renames),
            rises=held_rises(self.connection, given, verdict, self.known, self.policy) if findings else (),
        )
        return Judged(release, given, {"rejects": table.rejects, "end": asdict(table.end), "unread": [*table.unread]})

    def table_of(self, release: LoggedRelease) -> SourceTable:
        """A logged release, to be judged again."""
        given, details = release_log.figures_of(self.connection, release)
        end, unread = TextEnd(**details["end"]), frozenset(details.get("unread", ()))
        return SourceTable(release.name, self.filed(given), details["rejects"], end, unread=unread, rank=release.rank)

    def compares(self, given: Observations) -> bool:
        """News and searches are not compared, and withdraw nothing."""
        return not self.source.context and all(series.role is Role.COUNT for series in given.series)

    def _extent(self, table: SourceTable) -> Extent:
        if not self.source.whole:
            return Extent.CELLS
        return Extent.FILE if table.name else Extent.TABLE if self.compares(table.figures) else Extent.CELLS

    def _profile(self, extent: Extent) -> SourceProfile:
        return SourceProfile(
            self.known,
            self.last_periods,
            extent,
            complete=self.source.complete,
            zeros=getattr(self.source, "absent", None) == "zero",
            summed=getattr(self.source, "adds_rows", getattr(self.source, "by", None) is not None),
            show=self.mask.show,
        )

    @cached_property
    def _versions(self) -> list[LoggedRelease]:
        log = release_log.tables_of(self.connection, self.source.name)
        return [release for release in log if release.state in _COMPARED_WITH and release.last_period]

    def _earlier(self, table: SourceTable, extent: Extent, place: int) -> EarlierTable:
        for version in self._versions if extent is not Extent.CELLS else ():
            if version.name == table.name and version.place < place:
                before, details = release_log.figures_of(self.connection, version)
                return EarlierTable(before, True, details["rejects"], TextEnd(**details["end"]), version.scope)
        if not len(given := table.figures):
            return EarlierTable(given)
        chosen, span, ids = self.known, ALL_TIME, set(given.ids)
        if extent is not Extent.TABLE:
            span = int(given.period.min()) - NEWEST_DAYS, int(given.period.max())
            # Only where it has unknown series may another have been renamed, and not one that the settings still list.
            listed = {series.key for series in self.source.declared()}
            has_unknown = not ids <= self.last_periods.keys()
            chosen = [series for series in chosen if series.id in ids or (has_unknown and series.key not in listed)]
        return EarlierTable(self._stored(chosen, span), end=TextEnd(open_ended=not table.others_closed))

    def _beginnings(self, given: Observations, scope: Scope, earlier: Scope) -> dict[str, tuple[int, float]]:
        """A series that takes the place of others is no new flow either."""
        if not (self.known and len(given)):
            return {}
        firsts = dict(zip(given.ids, given.first_periods.tolist(), strict=True))
        lasting = {key: begins for key, begins in earlier.begins.items() if key in firsts}
        shapes = {renaming.shape(series) for series in self.known}
        others = (series.id for series in given.series if scope.replaces and renaming.shape(series) not in shapes)
        past = Past(
            min(self._first_periods.values()), max(self.last_periods.values()), self._first_periods, self._parts
        )
        return lasting | {key: (firsts[key], 0.0) for key in others} | beginnings(given, scope, past)

    @cached_property
    def _first_periods(self) -> dict[str, int]:
        return self.last_periods | sources.first_periods(self.connection, self.source.name)

    def _parts(self, span: Span) -> Observations:
        return self._stored([series for series in self.known if not series.total], span)

    def _stored(self, chosen: Sequence[Series], span: Span) -> Observations:
        stored, more = figures.as_of(self.connection, chosen, since=span[0], until=span[1]), self._unstored
        ids = {series.id for series in chosen}
        more = more.take((more.period >= span[0]) & (more.period <= span[1]))
        return Observations.concat([stored, more.select([key in ids for key in more.ids])])

    def _suppose_stored(self, given: Observations) -> None:
        given = given.take(given.status != Status.MISSING)
        self._unstored, firsts = Observations.concat([self._unstored, given]), self._first_periods
        self.known += [series for series in given.series if series.id not in self.last_periods]
        for key, first, last in zip(given.ids, given.first_periods.tolist(), given.last_periods.tolist(), strict=True):
            firsts[key] = min(first, firsts.get(key, first))
            self.last_periods[key] = max(last, self.last_periods.get(key, last))
