"""The current figures of a source: a fold of its accepted releases, in the order of publication.

Each release adds its figures, and within its scope takes away the earlier ones that it lacks. The files of a folder
lie over each other in the order in which they appeared. The log is read from the latest release back, so a table that
restates its whole history is all that has to be read.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from forenote.core.records import NO_FIGURES, Observations, Status
from forenote.core.scopes import ALL_TIME, Coverage, Extent, Window, retirements
from forenote.ingest.gate.judgement import Damage
from forenote.ingest.gate.renaming import shape
from forenote.ingest.gate.succession import COMPARED_PERIODS, absorbed
from forenote.ingest.tables.absent import fill_zeros
from forenote.ingest.tables.labels import describe
from forenote.store import Connection, figures, instant, microseconds, publications, release_log, sources
from forenote.store.release_log import LoggedRelease, ReleaseState, Versions

Order = tuple[int, int, int]
"""Of two figures for one cell, the one with the higher order counts."""


@dataclass(frozen=True)
class _Layer:
    order: Order
    figures: Observations
    release: LoggedRelease | None = None


class Folded(NamedTuple):
    figures: Observations
    absorbed: Mapping[str, int]
    """The series whose people a later file counts in other rows, each with the period from which it does."""


def standing(
    connection: Connection,
    source: str,
    window: Window = (ALL_TIME,),
    supposing: Collection[LoggedRelease] = (),
    stand_ins: Mapping[str, Observations] | None = None,
) -> Folded:
    """The figures in the window. For a preview, releases can be supposed to have another state, or other figures."""
    logged = release_log.of_source(connection, source, (window[0][0], window[-1][1])) if window else []
    log = {release.id: release for release in (*logged, *supposing)}
    latest_first = sorted(log.values(), key=lambda release: -release.place)
    return _Fold(connection, source, window, latest_first, stand_ins or {}).result()


@dataclass
class _Fold:
    connection: Connection
    source: str
    window: Window
    log: Sequence[LoggedRelease]
    stand_ins: Mapping[str, Observations]

    def __post_init__(self) -> None:
        self.counted = [
            release
            for release in self.log
            if release.has_figures and release.state in (ReleaseState.ACCEPTED, ReleaseState.INHERITED)
        ]
        self.files = [release for release in self.counted if release.scope.extent is Extent.FILE]
        # A file keeps the place at which it appeared, so saving an old one again undoes no later one.
        self._appeared: dict[int, int] = {}
        place = 0
        for release in sorted(self.files, key=lambda release: (release.rank, release.place)):
            place = self._appeared.setdefault(release.rank, max(place, release.place))
        tables = defaultdict(list)
        for release in self.log:
            tables[_table_of(release)].append(release)
        self._versions = {table: Versions(self.connection, own, self.window) for table, own in tables.items()}

    def result(self) -> Folded:
        layers, ends = sorted(self._layers(), key=lambda layer: layer.order), dict[str, int]()
        extents = np.array(
            [(layer.figures.period.min(initial=ALL_TIME[1]), layer.figures.period.max(initial=0)) for layer in layers]
        )
        for at, layer in enumerate(layers):
            if (file := layer.release) and file.scope.extent is Extent.FILE and (span := file.scope.span):
                beneath = np.flatnonzero((extents[:at, 0] <= span[1]) & (extents[:at, 1] >= span[0])).tolist()
                if gone := _taken_over(file, layer.figures, [layers[each].figures for each in beneath]):
                    ends |= dict.fromkeys(gone, span[0])
                    for each in beneath:
                        layers[each] = replace(
                            layers[each], figures=_without(layers[each].figures, dict.fromkeys(gone, span[0]), span[1])
                        )
        tables = [layer.figures for layer in layers if len(layer.figures)]
        if len(tables) > 1:  # A zero that was only implied gives way to any published figure.
            implied = [table.take(table.status == Status.IMPLIED) for table in tables]
            folded = Observations.concat([*implied, *(table.take(table.status != Status.IMPLIED) for table in tables)])
            described = {series.id: series for table in tables for series in table.series}
            tables = [replace(folded, series=tuple(map(described.__getitem__, folded.ids)))]
        folded = tables[0] if tables else NO_FIGURES
        return Folded(self._completed(folded, ends) if self.files else folded, ends)

    def _layers(self) -> Iterator[_Layer]:
        """What is left of each release."""
        by_tables, by_file = Coverage(self.window), defaultdict[str, Coverage](Coverage)
        framed = list(self._framed(from_inbox=False))
        inherited = framed[0].figures if framed and framed[0].order[0] < self._log_begins else NO_FIGURES
        for release in self.counted:
            while framed and framed[-1].order[0] > release.place:
                yield _left(framed.pop(), by_tables)
            own = by_file[release.name] if release.scope.extent is Extent.FILE else by_tables
            is_inherited, narrowed = release.state is ReleaseState.INHERITED, partial(_narrowed, (by_tables, own))
            if is_inherited and own is not by_tables and len(inherited):
                # The figures are those that were stored. The table only says which of them were this file's.
                cells = self._versions[_table_of(release)].read(release)[0]
                yield _Layer(self._order(release), narrowed(inherited.take(cells.locate(inherited) >= 0)))
                framed[0] = replace(framed[0], figures=framed[0].figures.take(cells.locate(framed[0].figures) < 0))
            elif not is_inherited:
                if by_tables.has_gap_in(*release.span) and own.has_gap_in(*release.span):
                    given = self.stand_ins.get(release.id)
                    given = narrowed(given) if given else self._versions[_table_of(release)].read(release, narrowed)[0]
                    yield _Layer(self._order(release), given, release)
                own.add(release.scope)
        yield from (_left(layer, by_tables) for layer in framed)
        # Other systems may add to a source through the inbox, and no table speaks for them.
        yield from self._framed(from_inbox=True)

    @property
    def _log_begins(self) -> int:
        return min((release.place for release in self.log if release.has_figures), default=ALL_TIME[1] << 32)

    def _framed(self, from_inbox: bool) -> Iterator[_Layer]:
        """The releases that reached the store as frames alone: one layer for all that came between two logged ones."""
        undone = {
            release.place for release in self.log if release.state is ReleaseState.UNDONE and not release.has_figures
        }
        came = (
            microseconds(at) for at, inbox in publications.unlogged(self.connection, self.source) if inbox is from_inbox
        )
        if not (stamps := sorted(set(came) - undone)):
            return
        later = Coverage(self.window)
        for release in () if from_inbox else self.counted:
            if release.scope.extent is Extent.TABLE and release.place > stamps[-1]:
                later.add(release.scope)
        places = sorted(release.place for release in self.log if release.has_figures)
        between = defaultdict(list)
        for stamp, slot in zip(stamps, np.searchsorted(places, stamps).tolist(), strict=True):
            between[slot].append(instant(stamp))
        own = sources.series_of(self.connection, self.source)
        for times in between.values():
            said = (figures.said_at(self.connection, own, times, *gap) for gap in later.gaps())
            yield _Layer((microseconds(times[-1]), 0, 0), Observations.concat(said))

    def _order(self, release: LoggedRelease) -> Order:
        is_file = release.scope.extent is Extent.FILE
        return self._appeared[release.rank] if is_file else release.place, release.rank, release.place

    def _completed(self, folded: Observations, ends: Mapping[str, int]) -> Observations:
        """With what only a folder's files together show: which series are totals, and which counted nobody."""
        pairs = zip(folded.series, describe(folded.series), strict=True)
        series = (given if given.total or not seen.total else replace(given, total=True) for given, seen in pairs)
        folded = replace(folded, series=tuple(series))
        if not (len(folded) and self.files[0].scope.zeros):
            return folded
        # A period between two files may be one whose file has not come, and one that is not over implies nothing.
        final = folded.take(folded.status != Status.PARTIAL)
        shapes = [shape(series) for series in final.series]
        alike = (final.select([own == each for own in shapes]) for each in set(shapes))
        zeros = Observations.concat(fill_zeros(table, name=self.source, gaps=False) for table in alike)
        ends = {**retirements(release.scope for release in reversed(self.files)), **ends}
        return Observations.concat([_without(zeros, ends, ALL_TIME[1]), folded])


def _table_of(release: LoggedRelease) -> tuple[str, str]:
    extent = release.scope.extent
    return extent, release.id if extent is Extent.CELLS else release.name


def _narrowed(coverages: Sequence[Coverage], table: Observations) -> Observations:
    for coverage in dict.fromkeys(coverages):
        table = table.take(coverage.leaves(table))
    return table


def _left(layer: _Layer, coverage: Coverage) -> _Layer:
    return replace(layer, figures=_narrowed([coverage], layer.figures))


def _taken_over(file: LoggedRelease, given: Observations, beneath: Sequence[Observations]) -> set[str]:
    """The series of earlier files that give way to this one: as its figures show, or as an analyst accepted."""
    carried = set(given.ids)
    accepted = set(file.scope.replaces) if any(kind == Damage.RENAMED for kind, _ in file.findings) else set()
    if not len(given) or all(carried.issuperset(table.ids) for table in beneath):
        return accepted - carried
    last = max(int(table.period.max(initial=0)) for table in beneath if not carried.issuperset(table.ids))
    days = np.unique(given.period[given.period <= last])[-COMPARED_PERIODS:]
    earlier = Observations.concat(table.take(np.isin(table.period, days)) for table in beneath)
    return (accepted - carried).union(absorbed(earlier, given.take(np.isin(given.period, days))))


def _without(table: Observations, firsts: Mapping[str, int], last: int) -> Observations:
    """Less these series' figures, from each one's period up to `last`."""
    if firsts.keys().isdisjoint(table.ids):
        return table
    first = np.array([firsts.get(key, ALL_TIME[1]) for key in table.ids])[table.row]
    return table.take((table.period < first) | (table.period > last))
