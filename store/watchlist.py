"""The countries on watch, as the service last made the list."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Connection, Table, delete, select

from forenote.core.watchlist import CountryLine, CountryProfile, CountryWatch, CountryWatchlist, WatchlistBasis
from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.watchlist import country_profiles, country_watches, watchlist


def basis(connection: Connection) -> WatchlistBasis:
    """Its month is None, and it has no signals, until there is a watchlist."""
    content = connection.scalar(select(watchlist.c.content))
    return WatchlistBasis() if content is None else msgspec.json.decode(content, type=WatchlistBasis)


def fingerprint(connection: Connection) -> str | None:
    found: str | None = connection.scalar(select(watchlist.c.fingerprint))
    return found


def current(connection: Connection) -> list[CountryWatch]:
    """By rank."""
    return _watches(connection, country_watches.c.month == select(watchlist.c.month).scalar_subquery())


def history(connection: Connection, country: str | None = None, since: int = 0) -> list[CountryWatch]:
    """Each month on watch from `since` on, of one country or of all, the oldest first."""
    own = [] if country is None else [country_watches.c.country == country]
    return _watches(connection, country_watches.c.month >= since, *own)


def _watches(connection: Connection, *conditions: ColumnElement[bool]) -> list[CountryWatch]:
    query = select(country_watches.c.content).where(*conditions)
    found = connection.scalars(query.order_by(country_watches.c.month, country_watches.c.rank))
    return [msgspec.json.decode(content, type=CountryWatch) for content in found]


def profiles(connection: Connection, countries: Collection[str] | None = None) -> dict[str, CountryProfile]:
    """Of these countries or of all, by name and without their lines."""
    query = select(country_profiles.c.content).order_by(country_profiles.c.name)
    query = query if countries is None else query.where(bulk.among(connection, country_profiles.c.country, countries))
    found = (msgspec.json.decode(content, type=CountryProfile) for content in connection.scalars(query))
    return {profile.country: profile for profile in found}


def profile(connection: Connection, country: str) -> CountryProfile | None:
    """With its lines."""
    row = connection.execute(select(country_profiles).where(country_profiles.c.country == country)).first()
    if row is None:
        return None
    lines = msgspec.json.decode(row.lines, type=tuple[CountryLine, ...])
    return replace(msgspec.json.decode(row.content, type=CountryProfile), lines=lines)


def save(connection: Connection, found: CountryWatchlist, made_from: str, now: datetime) -> None:
    _replace(connection, watchlist, [(made_from, microseconds(now), found.basis.month, _json(found.basis))])
    watches = [
        (watch.month, watch.country, watch.rank, watch.since, watch.matters, _sources(watch), _json(watch))
        for watch in found.history
    ]
    _replace(connection, country_watches, watches)
    _replace(connection, country_profiles, [_profile_row(profile) for profile in found.profiles])


def _sources(watch: CountryWatch) -> str:
    return ", ".join(evidence.source for evidence in watch.grounds)


def _profile_row(profile: CountryProfile) -> tuple[Any, ...]:
    own, index = profile.own, profile.attention and profile.attention.index
    content = _json(replace(profile, lines=()))
    return profile.country, profile.name, own and own.recent, own and own.usual, index, content, _json(profile.lines)


def _json(record: object) -> str:
    return msgspec.json.encode(record).decode()


def _replace(connection: Connection, table: Table, rows: Sequence[tuple[Any, ...]]) -> None:
    connection.execute(delete(table))
    bulk.insert(connection, table, rows)
