"""Keeping the store's watchlist current: which sources play which part, and what has changed since the last time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from forenote.core import periods
from forenote.core.records import NO_FIGURES, Observations, Role, digest
from forenote.core.watchlist import CountryWatchlist, SignalKind, Unfit, WatchlistBasis
from forenote.forecasting.settings import SourceLink
from forenote.forecasting.watchlist.listing import WatchlistInputs, make_watchlist
from forenote.forecasting.watchlist.months import MONTH, MonthlyTable, by_month
from forenote.forecasting.watchlist.selection import Selection, UnfitTable, kind_of, select
from forenote.forecasting.watchlist.settings import WatchlistSettings
from forenote.store import Connection, exclusions, forecasts, lives, sources, watchlist
from forenote.store.database import Store

METHOD = 1
"""Raised whenever the same figures would give another watchlist, so that the stored one is made anew."""


@dataclass(frozen=True)
class _Dataset:
    is_counts: bool
    mark: str
    """It changes whenever its figures do."""


@dataclass
class _Kept:
    """What one refresh leaves of a source for the next. It saves time, and never changes a result."""

    mark: str = ""
    table: MonthlyTable | Unfit = Unfit.NO_MONTH
    figures: Observations = NO_FIGURES
    serials: Mapping[str, int] = field(default_factory=dict)
    """Of the series, when their figures were read."""
    selection: Selection | None = None
    selected_from: int = 0
    """A hash of the series."""


@dataclass
class WatchlistKeeper:
    """Keep it between refreshes: it remembers the sources that have not changed."""

    store: Store
    settings: WatchlistSettings
    links: Sequence[SourceLink] = ()
    preferred: Sequence[str] = ()
    """The sources of the settings, those that are likeliest to be the unit's own counts first."""
    separate: Collection[str] = ()
    """The label columns that are never added up."""
    _kept: dict[tuple[str, SignalKind | None], _Kept] = field(default_factory=dict, init=False)

    def run(self, now: datetime) -> bool:
        """False, after a few small queries, if nothing has changed. It takes the write lock only to save."""
        with self.store.read() as connection:
            asked = METHOD, self.settings.model_dump_json(), repr((self.links, self.preferred, self.separate))
            made_from = digest(asked, repr(_datasets(connection)), _last_month(now))
            if made_from == watchlist.fingerprint(connection):
                return False
            found = self.make(connection, now)
        with self.store.write() as connection:
            watchlist.save(connection, found, made_from, now)
        return True

    def make(self, connection: Connection, now: datetime) -> CountryWatchlist:
        if not self.settings.enabled:
            return CountryWatchlist(WatchlistBasis(), (), ())
        datasets, named = _datasets(connection), {signal.source: signal.kind for signal in self.settings.signal}
        counts = [name for name, dataset in datasets.items() if dataset.is_counts and name not in named]
        context = [name for name in datasets if name not in counts]
        if not (context or self.links or len(counts) > 1):
            return CountryWatchlist(WatchlistBasis(), (), ())
        tables: dict[str, MonthlyTable | Unfit] = {}

        def read(name: str, kind: SignalKind | None) -> MonthlyTable | None:
            tables[name] = found = self._table(connection, name, kind, datasets[name].mark)
            return found if isinstance(found, MonthlyTable) else None

        own = next(filter(None, (read(name, None) for name in self._candidates(counts))), None)
        source = own.selection.source if own else ""
        kinds = {
            name: SignalKind(named.get(name) or kind_of(sources.series_of(connection, name)[0])) for name in context
        }
        kinds |= {name: SignalKind.UPSTREAM for name in self._upstream_of(source) if name in counts}
        signals = [read(name, kind) for kind in SignalKind for name in kinds if kinds[name] is kind]
        # Counts that nobody has named need no remark, unless one of them was needed.
        asked = {*kinds, *([] if own else counts)}
        unfit = [(name, found) for name, found in tables.items() if isinstance(found, Unfit) and name in asked]
        unlinked = [name for name in counts if own and name not in tables and source not in self._upstream_of(name)]
        others = [*filter(None, (read(name, SignalKind.UPSTREAM) for name in unlinked))]
        inputs = WatchlistInputs(own, [*filter(None, signals)], self.settings, others, unfit, _last_month(now))
        return make_watchlist(inputs)

    def _candidates(self, counts: Sequence[str]) -> list[str]:
        """For the unit's own counts, in order. One that is upstream of another comes last."""
        if self.settings.counts:
            return [name for name in counts if name == self.settings.counts]
        place = {name: at for at, name in enumerate(self.preferred)}
        upstream = {link.upstream for link in self.links}
        return sorted(counts, key=lambda name: (name in upstream, place.get(name, -1)))

    def _upstream_of(self, source: str) -> list[str]:
        """Also the sources that are upstream of those, the nearest first."""
        found = [source]
        for name in found:
            found += dict.fromkeys(
                link.upstream for link in self.links if link.downstream == name and link.upstream not in found
            )
        return found[1:]

    def _table(self, connection: Connection, name: str, kind: SignalKind | None, mark: str) -> MonthlyTable | Unfit:
        kept = self._kept.setdefault((name, kind), _Kept())
        if kept.mark != mark:
            try:
                kept.table = self._read(connection, name, kind, kept)
            except UnfitTable as error:
                kept.table = error.why
            kept.mark = mark
        return kept.table

    def _read(self, connection: Connection, name: str, kind: SignalKind | None, kept: _Kept) -> MonthlyTable:
        serials, carried = forecasts.serials(connection, name), lives.carried(connection, name)
        # Planning a large source's sums takes seconds, and most releases bring no new series.
        made_from = hash(tuple((series, series.id, series.description) for series in carried))
        if kept.selection is None or kept.selected_from != made_from:
            kept.selection, kept.selected_from = select(name, kind, carried, self.separate), made_from
        selection = kept.selection
        # A sum that the store holds is read in place of its many parts.
        wanted = [
            series for row in selection.rows for series in ([row.series] if row.series.id in serials else row.addends)
        ]
        ids = {series.id for series in wanted}
        earlier = kept.figures.select([key in ids for key in kept.figures.ids])
        seen = {key: kept.serials[key] for key in earlier.ids}
        kept.figures, kept.serials = forecasts.counts_since(connection, wanted, earlier, seen), serials
        return by_month(selection, kept.figures.take(~exclusions.mask(connection, kept.figures)))


def _datasets(connection: Connection) -> Mapping[str, _Dataset]:
    rows, left_out = forecasts.dataset_marks(connection)
    retired = {name for name, state in sources.states(connection).items() if state.retired}
    return {
        name: _Dataset(role == Role.COUNT, digest(number, int(changes), origins, left_out))
        for name, role, number, changes, _, origins in sorted(map(tuple, rows))
        if name not in retired
    }


def _last_month(now: datetime) -> int:
    """The number of the last one that is over."""
    return periods.number(MONTH, periods.from_date(now.date())) - 1
