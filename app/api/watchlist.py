"""`forenote.watchlist`: from tables or the store to the countries on watch. It stores nothing."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from forenote.api.common import Input, TableLike, Tables, load, settings, several
from forenote.api.outputs import Outputs, output_table
from forenote.core import SETTINGS_FILE
from forenote.core.errors import InputError, SettingsError
from forenote.core.watchlist import MONTHS_AHEAD, CountryWatchlist, SignalKind
from forenote.forecasting.watchlist.listing import WatchlistInputs, make_watchlist
from forenote.forecasting.watchlist.months import MonthlyTable, by_month
from forenote.forecasting.watchlist.selection import UnfitTable, kind_of, select
from forenote.forecasting.watchlist.settings import SignalSettings, WatchlistSettings
from forenote.ingest.files import FRAME_DATASET
from forenote.ingest.tables.options import TableOptions
from forenote.reports import watchlist as report
from forenote.reports import watchlist_words

SignalTables = Tables | Input | Sequence[Input] | Mapping[str, TableLike]
"""One table or several, each a source of its own. A mapping gives them their names."""


class Watchlist(Outputs):
    """The tables of `forenote watchlist`, each a DataFrame under its file's name, and its report."""

    REPORT = "watchlist.html"

    watchlist = output_table("watchlist", "One row for each month in which an origin was on watch.")
    signals = output_table("signals", "Each signal, with its record on these counts.")
    attention = output_table("attention", "Each country's latest push-factor index, and its topics.")
    unresolved = output_table("unresolved", "The names that stand for no known country.")

    def __init__(self, found: CountryWatchlist, title: str, credits: Sequence[str], simulated: bool = False) -> None:
        html = partial(report.html, found, title, credits, simulated)
        super().__init__(report.tables(found).__getitem__, html, "\n".join(report.summary(found)))
        self.facts = found
        """The same as records, with every country's lines."""


def signal_table_options(kind: SignalKind | None, given: Mapping[str, Any]) -> TableOptions:
    """Tables of people often have no rows for zeros, and a flow that starts from none is the clearest signal."""
    return settings(TableOptions, {"absent": "zero" if kind is SignalKind.UPSTREAM else "missing", **given})


def watchlist(
    table: Tables | Input | None = None,
    *,
    conflict: Tables | Input | None = None,
    upstream: SignalTables = (),
    drivers: SignalTables = (),
    drivers_start_watch: bool = False,
    conflict_options: Mapping[str, Any] | None = None,
    upstream_options: Mapping[str, Any] | None = None,
    driver_options: Mapping[str, Any] | None = None,
    config: str | PathLike[str] = SETTINGS_FILE,
    **options: Any,
) -> Watchlist:
    """The origins of `table` that were on watch in each month, or without a table those of the store.

    `conflict` holds deaths by country, `upstream` counts from earlier on the way, and `drivers` news, searches or any
    other figures by country. `options` are those of `table`, and each other kind of table has its own.

    >>> import pandas as pd
    >>> months = pd.period_range("2022-01", "2024-12", freq="M").astype(str)
    >>> counts = pd.DataFrame({"month": months, "origin": "Mali", "applications": 200})
    >>> deaths = pd.DataFrame({"month": months, "country": "MLI", "deaths": [20] * 34 + [400] * 2})
    >>> watchlist(counts, conflict=deaths).watchlist[["origin", "period", "rank", "signals"]]
      origin   period  rank   signals
    0   Mali  2024-11     1  conflict
    1   Mali  2024-12     1  conflict
    """
    signals = [
        *_read([] if conflict is None else [conflict], SignalKind.CONFLICT, conflict_options),
        *_read(upstream, SignalKind.UPSTREAM, upstream_options),
        *_read(drivers, None, driver_options),
    ]
    if table is None:
        if signals or options or drivers_start_watch:
            raise SettingsError("Signal tables and table options need your counts too. For the store, give none.")
        return _from_store(Path(config))
    if not signals:
        raise SettingsError("A watchlist needs a signal. Give --conflict, --upstream or --drivers.")
    given = table if isinstance(table, Input) else load(table, settings(TableOptions, options))
    own, tables = _monthly(given.observations.series[0].dataset, None, given), list[MonthlyTable]()
    for name, kind, signal in signals:
        taken = sum(other == name for other, *_ in signals[: len(tables)])
        tables.append(_monthly(f"{name} {taken + 1}" if taken else name, kind, signal))
    starting = (
        SignalSettings(source=signal.selection.source, starts_watch=True) for signal in tables if drivers_start_watch
    )
    # Signals are often newer than the counts, and the latest of them are the ones to act on.
    until = own.last + own.span - 1 + MONTHS_AHEAD
    found = make_watchlist(WatchlistInputs(own, tables, WatchlistSettings(signal=tuple(starting)), until=until))
    readings = (reading for read in (given, *(signal for *_, signal in signals)) for reading in read.readings)
    credits = sorted({reading.credit for reading in readings} - {""})
    return Watchlist(
        found, given.title, [given.title, *credits] if credits and not given.readings[0].credit else credits
    )


def _read(
    tables: SignalTables | Sequence[Tables | Input], kind: SignalKind | None, options: Mapping[str, Any] | None
) -> Iterator[tuple[str, SignalKind, Input]]:
    """Each table with its name and its kind."""
    listed: Any = [tables] if isinstance(tables, Input) else tables
    for name, table in listed.items() if isinstance(listed, Mapping) else (("", each) for each in several(listed)):
        read = table if isinstance(table, Input) else load(table, signal_table_options(kind, options or {}))
        first = read.observations.series[0]
        own_kind = kind or kind_of(first, name)
        yield name or (own_kind.value if first.dataset == FRAME_DATASET else first.dataset), own_kind, read


def _monthly(name: str, kind: SignalKind | None, given: Input) -> MonthlyTable:
    if len({series.dataset for series in given.observations.series}) > 1:
        raise InputError(f"{given.title} do not continue each other as one table. Give one of them.")
    try:
        return by_month(select(name, kind, given.observations.series), given.observations)
    except UnfitTable as error:
        raise InputError(watchlist_words.unfit(given.title, error.why)) from None


def _from_store(path: Path) -> Watchlist:
    from forenote.settings import config
    from forenote.store import sources

    own = config.load(path)
    with own.open_store() as store, store.read() as connection:
        found = own.watchlist_keeper(store).make(connection, datetime.now(UTC))
        used = [name for name in (found.basis.source, *(signal.source for signal in found.basis.signals)) if name]
        credits = [sources.credits(connection).get(name) or name for name in used]
    if not found.basis.signals:
        remedy = 'Add a source of kind "ucdp" or a [[forecast.link]], and load it with `forenote run --once`.'
        raise InputError(" ".join([f"{store.name} holds no signals.", *watchlist_words.notes(found.basis), remedy]))
    return Watchlist(found, found.basis.source or path.name, list(dict.fromkeys(credits)))
